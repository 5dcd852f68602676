"""What the Guided screen enters, and how it is taken back. Each act becomes shell commands.

A skip is a comment among them. So it is saved, uploaded and reported with the case, and no
interview need be under way to slow down the other screen.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from abduce.consult.case import Case, Entry, entries_in
from abduce.consult.changes import Change
from abduce.diagnosis.plan import Step
from abduce.io.language import notation
from abduce.model.findings import Finding, in_state, observed
from abduce.model.variable import Variable
from abduce.shell import Session, filing, syntax
from abduce.shell.journal import typed
from abduce.support.errors import AbduceError
from abduce.web.cases import ServedCase

Json = dict[str, Any]

MOST_FOUND = 8
MOST_EARLIER_STEPS = 100

_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)(?!\d{3}(?!\d))")
"""The only mark on some phones' keypads. Not that of `1,234`, which could be a thousand."""
_SKIP = re.compile(r"(Skipped|No longer skipped): the (test|repair) (.+)")


def act(served: ServedCase, asked: Json) -> Json:
    """All or nothing: whatever could be refused is tried before the first command runs."""
    lines = _commands(served.session.consultation.case, asked)
    # An uploaded consultation may end in the middle of an interview.
    for line in ["stop"] * bool(served.session.dialogue) + lines:
        if isinstance(refusal := served.execute(line).outcome, AbduceError):
            raise refusal
    return {"commands": lines}


def _commands(case: Case, asked: Json) -> list[str]:
    new: Finding | None
    match asked:
        case {"act": "step" | "undo" as command}:
            return [command]
        case {"act": "skip" | "unskip", "kind": "test" | "repair" as kind, "variable": str(name)}:
            return [
                _skip_line(case, Step(kind, case.base.variable(name).name), asked["act"] == "skip")
            ]
        case {"act": "repair", "variable": str(name)}:
            return [f"repair {notation.name(case.base.variable(name).name)}"]
        case {"act": "observe", "variable": str(name), "state": str(state)}:
            variable = case.base.variable(name)
            new = in_state(variable, variable.state_index(state))
        case {"act": "observe", "variable": str(name), "reading": str(reading)}:
            variable = case.base.variable(name)
            syntax.refuse_decimal_comma(reading := _DECIMAL_COMMA.sub(".", reading))
            new = observed(variable, reading)
        case {"act": "retract", "variable": str(name)}:
            new = None
        case _:
            raise AbduceError("bad-request", "that is no act of the Guided screen")
    line = f"observe {typed(new)}" if new else f"retract {notation.name(name)}"
    if isinstance(step := asked.get("at"), int):
        return [f"{line} at {step}"]
    if not isinstance(at := asked.get("entry"), int):
        return [line]
    entries = case.entries
    if not 0 <= at < len(entries) or entries[at].finding.name != name:
        raise AbduceError("bad-request", "the case has changed meanwhile", "look at it again")
    if not case.stages:
        return [line]
    # A command is always about now. To reach before a repair, all since must be entered anew.
    later = [Entry(entries[at].command, new)] if new else []
    later += entries[at + 1 :]
    if any(each.command == "again" and each.finding.name == name for each in later) and not new:
        raise AbduceError("no-finding", f"{name} was read again later", "take that back first")
    case.entered([*entries[:at], *later]).require_possible()
    out = [f"retract {notation.name(each.finding.name)}" for each in reversed(entries[at:])]
    return out + [f"{each.command} {typed(each.finding)}" for each in later]


def _skip_line(case: Case, step: Step, is_skipped: bool = True) -> str:
    verb = "Skipped" if is_skipped else "No longer skipped"
    return f"# {verb}: the {step.kind} {step.variable}{_moment(case)}"


def _moment(case: Case) -> str:
    """What is skipped this week may be asked again next week."""
    return f" at step {case.now}" if case.past else ""


def skipped(session: Session) -> list[Step]:
    """Without those that were done after all."""
    case, steps = session.consultation.case, {}
    for found in filter(None, map(_SKIP.fullmatch, filing.comments(session))):
        name = found[3].removesuffix(_moment(case))
        steps[Step("repair" if found[2] == "repair" else "test", name)] = found[1] == "Skipped"
    return [
        step
        for step, holds in steps.items()
        if holds and step.variable in case.base.variables
        if step.variable not in (case.repairs if step.kind == "repair" else case.findings)
    ]


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def title(variable: Variable) -> str:
    if not variable.label:
        return variable.name
    return f"{variable.instance.title}: {variable.label}" if variable.instance else variable.label


def question(variable: Variable) -> str:
    """Above a row of buttons, a label needs no "What is the value of"."""
    return variable.ask or title(variable) + "?" * variable.is_yes_no


def form(variable: Variable) -> Json:
    """How it is asked."""
    phrases = dict(variable.phrases)
    states = (variable.yes, variable.no) if variable.is_yes_no else variable.states
    number = {
        "unit": variable.unit,
        "range": variable.range and variable.extent,
        "signed": not variable.range or variable.range[0] < 0,
    }
    return {
        "variable": variable.name,
        "text": question(variable),
        "choices": [
            {"state": state, "label": _label(state), "note": capitalised(phrases.get(state, ""))}
            for state in map(str, states)
        ],
        "number": number if variable.takes_number else None,
    }


def _label(state: str) -> str:
    return capitalised(state.replace("_", " "))


def _value(finding: Finding) -> str:
    if finding.reading is not None:
        return finding.variable.measure(finding.reading)
    return _label(finding.state) if finding.state else str(finding)


def _listed(entry: Entry, place: Json) -> Json:
    command, finding, when = entry
    variable, is_seen = finding.variable, command in ("observe", "again")
    phrase = dict(variable.phrases).get(finding.state or "") if finding.reading is None else ""
    values = {"repair": "Repaired", "do": f"Set by hand: {_value(finding)}"}
    return {
        "text": question(variable) if is_seen else variable.name,
        "value": values.get(command) or capitalised(phrase or "") or _value(finding),
        "when": when,
        "state": finding.state,
        "reading": finding.reading,
        "form": form(variable) if is_seen else None,
        "place": place,
        "take_back": {"act": "retract", "variable": variable.name, **place},
    }


def so_far(session: Session) -> Json:
    """The entries and the skips, each with the act that takes it back."""
    case, skips = session.consultation.case, skipped(session)
    listed = [_listed(each, {"entry": at}) for at, each in enumerate(case.entries)]
    listed += [
        {
            "text": question(case.base.variables[name]) if kind == "test" else name,
            "value": "Skipped" if kind == "test" else "Repair skipped",
            "take_back": {"act": "unskip", "kind": kind, "variable": name},
        }
        for kind, name in skips
    ]
    keys = [*(each.finding.name for each in case.entries), *(_skip_line(case, e) for e in skips)]
    acts = {key: each["take_back"] for key, each in zip(keys, listed, strict=True)}
    return {"answers": listed, "earlier": list(_earlier(case)), "back": _back(session, acts)}


def _back(session: Session, acts: dict[str, Json]) -> Json | None:
    """Of these acts, by variable or by skip, the one for what was given last and still stands.

    The entries cannot tell: they are in the order of what they are about.
    """
    exchanges = session.journal.exchanges
    if exchanges and exchanges[-1].command == "step":
        return {"act": "undo"}
    taken_back: Counter[str] = Counter()
    for line, _, outcome in reversed(exchanges):
        if line.startswith("#") and line in acts:
            return acts[line]
        for old, new, _ in outcome.edits if isinstance(outcome, Change) else ():
            if finding := old or new:
                taken_back[finding.name] += bool(old) - bool(new)
                if taken_back[finding.name] < 0 and finding.name in acts:
                    return acts[finding.name]
    return next(reversed(acts.values()), None)


def _earlier(case: Case) -> Iterator[Json]:
    """Those of the latest steps in time, latest first."""
    end, first = case.now, case.now - MOST_EARLIER_STEPS
    for span in reversed(case.past.spans) if case.past else ():
        start = end - span.stretch.length
        for step in reversed(range(max(start, first), end)):
            for entry in entries_in(span, case.base, step - start):
                when = f"step {step:,}, {entry.when}".removesuffix(", ")
                yield _listed(entry._replace(when=when), {"at": step})
        end = start


def search(served: ServedCase, asked: Json) -> Json:
    """The variables that have all these words in their names, labels, questions or phrases."""
    case, wanted = served.session.consultation.case, str(asked.get("words", "")).casefold().split()
    found, tests = [], set(case.base.observable)
    for variable in map(case.base.variables.__getitem__, case.base.present):
        named = f"{variable.name} {title(variable)}".casefold()
        text = f"{named} {variable.ask} {' '.join(dict(variable.phrases).values())}".casefold()
        if all(word in text for word in wanted):
            missed = sum(word not in named for word in wanted)
            is_seen = variable.name in tests or bool(variable.complaints)
            found.append(((not is_seen, missed), variable))
    found.sort(key=lambda pair: pair[0])
    return {
        "found": [
            form(each) | {"repairable": bool(each.faults) and each.name not in case.repairs}
            for _, each in found[:MOST_FOUND]
        ],
        "more": len(found[MOST_FOUND:]),
    }
