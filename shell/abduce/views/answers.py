"""Beliefs, the answers to `query`, `P(...)`, `joint` and `expect`, and changes to the case."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from rich.cells import cell_len

from abduce.consult.answers import Answer, Chance, Joint, Overview, Posterior
from abduce.consult.case import Case
from abduce.consult.changes import Change, Edit, Evidence, Move
from abduce.inference.beliefs import MOMENTS, Beliefs
from abduce.io.language import notation
from abduce.model.findings import Finding, Findings
from abduce.model.network import Network
from abduce.model.variable import yes_and_no
from abduce.support import words
from abduce.support.numbers import decimal, percent, quantity
from abduce.views import view
from abduce.views.text import (
    BAR,
    CAUTION,
    NAME,
    QUIET,
    Cell,
    Line,
    Part,
    Wrapped,
    change,
    policy_note,
    table,
)

MOST_ROWS = 64
"""Of a joint posterior. Past it, only the likeliest are shown."""
MOST_MOVES = 5
MOST_RUNS = 20
_VERBS = {
    "set": "Changed",
    "do": "Set",
    "suppose": "Supposed",
    "repair": "Repaired",
    "observe": "Observed",
    "again": "Observed again",
}


@view.register
def beliefs(
    found: Beliefs,
    width: int,
    network: Network | None = None,
    case: Case | None = None,
    priors: Beliefs | None = None,
) -> Iterator[Line]:
    rows = (row for name in found for row in _rows(name, found, network, case, priors))
    yield from table(rows, "nn>><>", width)
    if priors:
        yield [("Changes are from the prior, in points.", QUIET)]
    yield from method_note(found)
    yield from policy_note(case.network.followed if case else ())
    yield from _step_note(case, bool(priors))


@view.register
def overview(result: Overview, width: int) -> Iterator[Line]:
    return beliefs(result.beliefs, width, result.case.base, result.case, result.priors)


@view.register
def answer(result: Answer, width: int) -> Iterator[Line]:
    for name in result.beliefs:
        yield from _one(result, name, width)
    yield from method_note(result.beliefs)
    yield from policy_note(result.case.network.followed)
    yield from _step_note(result.case, bool(result.case.now and result.priors))


@view.register
def posterior(result: Posterior, width: int) -> Iterator[Line]:
    yield from view(result.answer, width)


@view.register
def chance(result: Chance, width: int) -> Iterator[Line]:
    event = ", ".join(map(notation.shown, result.event.values()))
    yield _heading(event, result.case, decimal(result.probability), result.pattern, width)
    yield from policy_note(result.case.network.followed)


@view.register
def joint(result: Joint, width: int) -> Iterator[Line]:
    names, count = result.variables, result.array.size
    listed = list(result.items()) if count <= MOST_ROWS else result.likeliest(MOST_ROWS // 2)
    yield _heading(", ".join(map(notation.name, names)), result.case, "", result.pattern, width)
    rows: list[list[Cell]] = [[*states, decimal(p), p] for states, p in listed]
    yield from table(rows, "n" * len(names) + "><", width, 2, names)
    yield from policy_note(result.case.network.followed)
    if len(listed) < count:
        note = f"The likeliest {len(listed)} of {count:,} combinations; --json gives them all."
        yield [(note, QUIET)]


@view.register
def evidence(result: Evidence, width: int) -> Iterator[Line]:
    rows: list[list[Part]] = [
        [_entry(command, each) + f", {when}" * bool(when), (each.variable.label, QUIET)]
        for command, each, when in result.case.entries
    ]
    if now := result.case.now:
        for line in earlier_steps(result.case):
            yield [line]
        yield [(f"Now, at step {now:,}:", NAME), " no findings" * (not rows)]
    yield from table(rows, "<w", width) or [["There are no findings."]] * (not now)


def earlier_steps(case: Case) -> list[str]:
    """The latest runs of like findings before the present step, and what was done among them."""
    runs, earlier = Evidence(case).runs(MOST_RUNS)
    done, step = [], 0
    for span in case.past.spans if case.past else ():
        acts = (each for each in span.entries if each.command in ("repair", "do"))
        done += [(step, f"{_entry(each.command, each.finding)} at step {step:,}") for each in acts]
        step += span.stretch.length
    dated = [*((each.last, told(*each)) for each in runs), *done[-MOST_RUNS:]]
    lines = [line for _, line in sorted(dated, key=lambda each: each[0])]
    return [f"{words.count(earlier, 'earlier run')} of findings, and then:"] * bool(earlier) + lines


def steps(first: int, last: int) -> str:
    return f"step {first:,}" if first == last else f"steps {first:,} to {last:,}"


def told(finding: Finding, first: int, last: int) -> str:
    """`Vibration at steps 7 to 12`."""
    what = str(finding) if finding.known is None else finding.variable.said(finding.known)
    if finding.kind == "reading" and first < last:
        what = f"the readings of {finding.name}"
    return f"{what} at {steps(first, last)}"


def _step_note(case: Case | None, has_prior: bool) -> Iterator[Line]:
    if case and case.now:
        note = "; the prior is from before this step" * has_prior
        yield Wrapped([(f"This is step {case.now:,}, given all findings{note}.", QUIET)])


def _lapse(result: Change) -> list[str]:
    before, after = result.before, result.after
    if result.remark is not None:
        return [result.remark] * bool(result.remark)
    if before.now != after.now:
        return [f"{'Now' if before.now < after.now else 'Back'} at step {after.now:,}."]
    is_undone = after.now and before.past is not after.past and not result.edits
    return ["The earlier steps are as they were before."] if is_undone else []


@view.register
def changed(result: Change, width: int) -> Iterator[Line]:
    if result.before.base.declared is not result.after.base.declared:
        count = words.count(len(result.after.findings), "finding")
        yield [f"Back to the network as it was before, with {count}."]
    elif said := [*_lapse(result), *_sentences(result.edits, result.after.base.decisions)]:
        moves = result.moves() or []
        shown = moves if len(moves) <= MOST_MOVES + 1 else moves[:MOST_MOVES]
        yield [" ".join(said)]
        yield from table((_move(move, result) for move in shown), "n>>><>", width, 2)
        if len(moves) > len(shown):
            yield [(f"  and {len(moves) - MOST_MOVES:,} more that moved less", QUIET)]
        if surprise := result.surprise():
            yield [(surprise, CAUTION)]
    else:
        yield ["Nothing changed."]


def uncertainty(found: Beliefs, name: str, state: str, spell: Callable[[float], str]) -> str:
    """What stands beside a number that is not exact."""
    accuracy = found.accuracy
    if accuracy and accuracy.low and accuracy.high:
        return f"{spell(accuracy.low[name][state])} to {spell(accuracy.high[name][state])}"
    if accuracy and accuracy.stderr and (error := accuracy.stderr[name][state]):
        return f"± {spell(error)}"
    return ""


def estimated(figure: str, found: Beliefs, is_settled: bool) -> str:
    return figure if found.exact or is_settled else f"≈{figure}"


def method_note(found: Beliefs) -> Iterator[Line]:
    """Names the method, unless it is the usual exact one."""
    accuracy = found.accuracy
    if accuracy is None:
        if found.engine not in ("junction-tree", "gaussian", "decision-diagram"):
            on = f" on {words.listing(found.cutset)}" if found.cutset else ""
            yield Wrapped([(f"Exact, by {found.engine}{on}.", QUIET)])
        return
    note = f"An estimate, by {found.engine}"
    if accuracy.samples and accuracy.stderr:
        note += f" from {accuracy.samples:,} samples"
    if accuracy.effective_samples:
        worth = min(float(f"{accuracy.effective_samples:.2g}"), accuracy.samples or math.inf)
        note += f" (worth {worth:,.0f})"
    note += "; the ranges are guaranteed." if accuracy.low else "; ± is one standard error."
    yield Wrapped([(note, CAUTION)])


def _rows(
    name: str, found: Beliefs, network: Network | None, case: Case | None, priors: Beliefs | None
) -> Iterator[list[Cell]]:
    numbers = found[name]
    is_settled = bool(case and case.is_settled(name))
    mark = (case.standing_of(name) if case else "", QUIET)
    heading = (name, NAME)
    is_sure = is_settled or found.is_exact(name)
    if not network.sizes[name] if network else tuple(numbers) == MOMENTS:
        for key in MOMENTS[: 1 if is_settled else 2]:
            figure = estimated(quantity(numbers[key], numbers["sd"]), found, is_sure)
            was = f"was {quantity(priors[name][key], priors[name]['sd'])}" if priors else ""
            error = uncertainty(found, name, key, quantity)
            figure += _unit(network, name)
            yield [heading, key, figure, error, "", mark if is_settled else (was, QUIET)]
            heading = ("", "")
        return
    states = list(numbers)
    if is_settled:
        states = [max(states, key=numbers.__getitem__)]
    elif pair := yes_and_no(states):
        states = [pair[0]]
    for state in states:
        p = float(numbers[state])
        moved = change(priors[name][state], p) if priors else ""
        figure = estimated(percent(p), found, is_sure)
        error = "" if is_settled else uncertainty(found, name, state, percent)
        yield [heading, state, figure, (error, QUIET), p, mark if is_settled else moved]
        heading = ("", "")


def _unit(network: Network | None, name: str) -> str:
    return f" {network.variables[name].unit}".rstrip() if network else ""


def _one(result: Answer, name: str, width: int) -> Iterator[Line]:
    case, found, state, priors = result.case, result.beliefs, result.focus[name], result.priors
    is_settled, is_real, numbers = case.is_settled(name), not case.base.sizes[name], found[name]

    def spell(numbers: Mapping[str, float], key: str) -> str:
        if is_real:
            return quantity(numbers[key], numbers["sd"]) + _unit(case.base, name)
        return decimal(numbers[key])

    def cells(key: str) -> tuple[str, str]:
        error = uncertainty(found, name, key, quantity if is_real else decimal)
        figure = estimated(spell(numbers, key), found, is_settled or found.is_exact(name))
        return figure, "" if is_settled else error

    if state is not None and not is_real:
        value = " ".join(cells(state)).strip()
        yield _heading(notation.event(name, state), case, value, case.pattern([name]), width)
        return
    yield _heading(notation.name(name), case, "", case.pattern([name]), width)
    rows: list[list[Cell]] = []
    for key, p in numbers.items():
        before = f"prior {spell(priors[name], key)}" if priors else ""
        rows.append([key, *cells(key), "" if is_real else p, (before, QUIET)])
    yield from table(rows, "n><<<" if is_real else "n<<<<", width, 2)


def conditions(findings: Findings, interventions: Findings, room: int, repairs: int = 0) -> str:
    """` | do(A = a), B = b`, with the findings counted if they are too many to list."""
    settings = [f"do({notation.shown(each)})" for each in interventions.values()]
    seen = [notation.shown(each) for each in islice(findings.values(), max(room, 1))]
    past = [words.count(repairs, "repair")] * bool(repairs)
    is_now = all(each.variable.is_present for each in findings.values())
    if seen and not (is_now and cell_len(", ".join(settings + seen + past)) <= room):
        seen = [words.count(len(findings), "finding")]
    seen += past
    if cell_len(", ".join(settings + seen)) > room and settings:
        settings = [words.count(len(settings), "intervention")]
    return f" | {', '.join(settings + seen)}" if settings or seen else ""


def _heading(subject: str, case: Case, figure: str, pattern: str, width: int) -> Line:
    """`P(X = s | A = a) = 0.25`, and the kind of reasoning."""
    room = width - cell_len(f"P({subject} | ) = {figure}   {pattern}")
    given = conditions(case.findings, case.set_by_hand, room, len(case.repairs))
    return equation(subject, given, figure, pattern)


def equation(subject: str, given: str, figure: str, remark: str) -> Line:
    sign = figure[0] if figure[:1] in ("<", ">", "≈") else "="
    equals: list[Part] = [f" {sign} ", (figure.removeprefix(sign), NAME)] if figure else []
    return ["P(", (subject, NAME), f"{given})", *equals, "   ", (remark, BAR)]


def _sentences(edits: list[Edit], decisions: tuple[str, ...]) -> Iterator[str]:
    said: dict[str, list[str]] = {verb: [] for verb in ("Decided", *_VERBS.values(), "Retracted")}
    for old, new, command in edits:
        if new:
            replaced = f" (in place of {_phrase(old)})" if old else ""
            is_choice = command == "observe" and new.name in decisions
            said["Decided" if is_choice else _VERBS[command]].append(
                _entry(command, new).removeprefix(f"{command} ") + replaced
            )
        elif old:
            said["Retracted"].append(_entry(command, old))
    return (f"{verb} {words.listing(items)}." for verb, items in said.items() if items)


def _entry(command: str, finding: Finding) -> str:
    """As it is typed. A repair's state goes without saying, if the part has just one that works."""
    variable = finding.variable
    is_plain = command == "repair" and {*variable.states} - {*variable.faults} == {finding.state}
    return f"{command} {variable.name if is_plain else _phrase(finding)}".removeprefix("observe ")


def _phrase(finding: Finding) -> str:
    went_through_cuts = finding.reading is not None and finding.kind == "state"
    measure = finding.variable.measure(finding.reading or 0.0)
    return f"{finding} (from {measure})" if went_through_cuts else str(finding)


def _move(move: Move, result: Change) -> list[Cell]:
    variable = result.after.base.variables[move.variable]
    arrow = ("→", QUIET)
    if variable.is_real:
        scale = abs(move.after - move.before)
        before, after = quantity(move.before, scale), quantity(move.after, scale)
        unit = _unit(result.after.base, move.variable)
        return [f"mean of {move.variable}", (before, QUIET), arrow, after + unit]
    return [
        move.variable if move.state == variable.yes else f"{move.variable} = {move.state}",
        (percent(move.before), QUIET),
        arrow,
        percent(move.after),
        move.after,
        change(move.before, move.after),
    ]
