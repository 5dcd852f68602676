"""What the Guided screen shows: the next step or the conclusion, the leading faults, and why.

It follows from the case and its skips alone, and is what `consult` would say.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from abduce.consult.case import Case
from abduce.consult.changes import Change
from abduce.consult.consultation import Consultation
from abduce.consult.dialogue import dialogue_for
from abduce.diagnosis.deciding import Decided, Prompt
from abduce.diagnosis.decision import Recommendation
from abduce.diagnosis.faults import Diagnosis, probability_of
from abduce.diagnosis.interview import Conclusion, Question, wording
from abduce.diagnosis.plan import Course as PlanCourse
from abduce.diagnosis.plan import Step
from abduce.diagnosis.troubleshooting import Bill, Instruction
from abduce.explain.course import Course
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.errors import AbduceError
from abduce.support.numbers import percent
from abduce.views import account, decisions, plan, time
from abduce.views.answers import estimated
from abduce.views.interview import ENDINGS, concluded
from abduce.web.answers import Json, capitalised, form, skipped, so_far, title
from abduce.web.cases import ServedCase

MOST_FAULTS = 5
MOST_OUTCOMES = 6


def guide(served: ServedCase, asked: Json) -> Json:
    """With `stop`, it concludes though there is more to ask."""
    session = served.session
    consultation, skips = session.consultation, skipped(session)
    case, is_stopped = consultation.case, "stop" in asked
    step = _attempt(lambda: _step(consultation, skips, is_stopped))
    is_open = not case.is_empty and step.get("ending") != "works"
    return {
        "title": case.base.name,
        "step": step,
        "now": case.now if case.past else None,
        "surprise": _surprise(case),
        "leading": _attempt(lambda: _leading(consultation)) if is_open else None,
        "why": _attempt(lambda: _why(consultation)) if is_open else None,
        **so_far(session),
    }


def why(served: ServedCase, asked: Json) -> Json:
    """Of one of the leading faults."""
    consultation = served.session.consultation
    match asked:
        case {"variable": str(name), "states": list(states)}:
            return _attempt(lambda: _why(consultation, name, [str(each) for each in states]))
    raise AbduceError("bad-request", "name a variable and its states")


def _attempt(part: Callable[[], Json]) -> Json:
    """One part that cannot be had leaves the others standing."""
    try:
        return part()
    except AbduceError as refusal:
        return {"refusal": refusal.to_json()}


def _step(consultation: Consultation, skips: Sequence[Step], is_stopped: bool) -> Json:
    case = consultation.case
    variables = [case.base.variables[name] for name in case.base.present]
    complaints = [each for each in variables if each.complaints]
    if complaints and case.is_empty and not skips:
        return {"kind": "opening", "complaints": [c for v in complaints for c in _complaints(v)]}
    if not (case.base.decisions or any(each.faults for each in variables)):
        return {"kind": "open"}
    dialogue = dialogue_for(consultation).taken_up(skips)
    said = (not is_stopped and dialogue.question) or dialogue.conclusion()
    return _CARDS[type(said)](case, said)


def _complaints(variable: Variable) -> list[Json]:
    phrases, name = dict(variable.phrases), title(variable)
    return [
        {
            "variable": variable.name,
            "state": state,
            "label": capitalised(phrases.get(state, ""))
            or (name if state == variable.yes else f"{name}: {state}"),
        }
        for state in variable.complaints
    ]


def _asking(case: Case, variable: Variable, **more: Any) -> Json:
    """Without the answers that cannot be."""
    asked = form(variable)
    if variable.states and (beliefs := case.aside([variable.name])):
        asked["choices"] = [c for c in asked["choices"] if beliefs[variable.name][c["state"]]]
    return {"kind": "test", **asked, **more}


def _named(case: Case, diagnosis: Diagnosis) -> str:
    variable = case.base.variables[diagnosis.variable]
    states = "" if diagnosis.states == (variable.implied,) else " or ".join(diagnosis.states)
    return diagnosis.said or ": ".join(filter(None, [title(variable), states]))


def _diagnosis(case: Case, ending: Conclusion) -> Json:
    headline = concluded(ending).removeprefix("Conclusion: ")
    if ending.likely:
        said = (f"{_named(case, each)}, at {percent(each.total)}" for each in ending.likely)
        headline = f"{'; and '.join(said)}."
    return _conclusion(ending.ending, capitalised(headline), [ENDINGS[ending.ending]])


def _question(case: Case, question: Question) -> Json:
    test, variable, ranking = question.test, question.variable, question.ranking
    about = f"It bears most on “{_named(case, test.about)}”, now at {percent(test.about.total)}."
    is_rough = ranking.coupled is not None
    reason = {
        "lines": [about, *["The figures are estimates."] * is_rough],
        "outcomes": [
            {
                "if": each.state,
                "chance": "" if each.probability is None else percent(each.probability),
                "then": f"it goes to {percent(each.about.total)}",
            }
            for each in test.outcomes[:MOST_OUTCOMES]
        ],
    }
    cost = f"{test.cost:g}" if variable.cost or variable.needs else ""
    return _asking(case, variable, cost=cost, reason=reason)


def _instruction(case: Case, step: Instruction) -> Json:
    found, variable, best = step.plan, step.variable, step.plan.best
    lines = [
        "It begins the cheapest plan found.",
        f"Expected cost from here: {plan.cost_to_go(found, best)}.",
    ]
    if found.long_shot:
        lines = [plan.BEST_HOPE]
    if found.samples:
        lines.append(f"The figures are estimates, from {found.samples:,} simulated cases.")

    def then(course: PlanCourse) -> str:
        if not (later := course.step):
            return plan.ENDINGS[course.ending]
        subject = found.variables[later.variable]
        is_test = later.kind == "test"
        return f"ask “{wording(subject)}”" if is_test else f"repair {subject.name}"

    outcomes = [
        {"if": outcome, "chance": percent(chance), "then": then(course)}
        for outcome, chance, course in list(plan.outcomes(found, best, "", 1.0))[:MOST_OUTCOMES]
        if not found.long_shot
    ]
    shared = {
        "cost": f"{step.cost:g}",
        "setups": [each.text or each.name for each in found.setups],
        "reason": {"lines": lines, "outcomes": outcomes},
    }
    if step.kind == "repair":
        faults = words.either([dict(variable.phrases).get(each, "") for each in variable.faults])
        note = f"In case {faults}." if faults else variable.label
        note = f"{plan.ended(found)} This is a long shot." if found.long_shot else note
        text = f"Repair {variable.name}"
        return {"kind": "repair", "variable": variable.name, "text": text, "note": note, **shared}
    asked = _asking(case, variable, **shared)
    if any(each.when and each.finding.name == variable.name for each in case.entries):
        asked["note"] = "Look again: the repair may have changed it."
    if variable.complaints and case.repairs:
        asked |= {"kind": "check", "text": "Did the repair work?", "note": variable.ask}
        for choice in asked["choices"]:
            verdict = "It still fails" if choice["state"] in variable.complaints else "It works"
            choice |= {"label": verdict, "note": choice["note"] or choice["label"]}
    return asked


def _bill(case: Case, bill: Bill) -> Json:
    repaired = [each.name for each in bill.items if each.kind == "repair"]
    lines = [f"Repaired: {words.listing(repaired, most=20)}."] * bool(repaired)
    items = [
        {"kind": kind, "name": name, "result": result, "cost": f"{cost:g}"}
        for kind, name, result, cost in bill.items
    ]
    card = _conclusion(bill.ending, plan.verdict(bill), lines)
    return card | {"bill": items, "total": f"{bill.cost:g}"}


def _conclusion(ending: str, headline: str, lines: list[str]) -> Json:
    return {"kind": "conclusion", "ending": ending, "text": headline, "lines": lines}


def _decided(case: Case, ending: Decided) -> Json:
    return _conclusion(ending.ending, *decisions.outcome(ending))


def _prompt(case: Case, prompt: Prompt) -> Json:
    if prompt.kind == "decision":
        return _decision(prompt.advice, prompt.variable)
    name = str(prompt.advice.decision)
    decision = f"“{title(case.base.variables[name])}”"
    reason: Json = {"lines": [f"The best choice for {decision} may hang on it."]}
    if prompt.worths:
        best = prompt.worths.tests[0]
        gain, cost = decisions.amount(best.gain), decisions.amount(best.cost)
        line = (
            f"Before deciding {decision}, it is worth {gain} in expected utility, and costs {cost}."
        )
        outcomes = [
            {"if": state, "then": f"{name} = {then}"} for state, then in best.choices.items()
        ]
        reason = {"lines": [line], "outcomes": outcomes}
    return _asking(case, prompt.variable, reason=reason)


def _decision(advice: Recommendation, variable: Variable) -> Json:
    asked: Json = {**form(variable), "kind": "decision"}
    if not (options := advice.options):
        return asked | {"note": decisions.no_advice(advice)}
    scale = advice.problem.scale
    asked["choices"] = [each for each in asked["choices"] if each["state"] in options]
    for each in asked["choices"]:
        each["note"] = f"Expected utility {decisions.amount(options[each['state']], scale)}"
        each["best"] = each["state"] == advice.best
    return asked | {"reason": advice.runner_up and {"lines": list(decisions.reasons(advice))}}


_CARDS: dict[type, Callable[[Case, Any], Json]] = {
    Question: _question,
    Conclusion: _diagnosis,
    Instruction: _instruction,
    Bill: _bill,
    Prompt: _prompt,
    Decided: _decided,
}


def _surprise(case: Case) -> str | None:
    if case.stages or case.base.decisions or len(case.findings) <= len(case.recalled):
        return None
    return Change(case.having(dict(list(case.findings.items())[:-1])), case).surprise()


def _leading(consultation: Consultation) -> Json:
    case = consultation.case

    def row(each: Diagnosis, states: Sequence[str], now: float, value: str, prior: str) -> Json:
        return {
            "variable": each.variable,
            "states": states,
            "text": capitalised(_named(case, each)),
            "level": now,
            "value": value,
            "prior": prior,
        }

    rows = []
    if not any(each.faults for each in case.base.variables.values()):
        moves = Change(case.having(case.recalled), case).moves() or []
        for name, _, before, after, _, states in (each for each in moves if each.states):
            variable = case.base.variables[name]
            moved = Diagnosis.of(variable, states, [0.0] * len(variable.states))
            rows.append(row(moved, states, after, percent(after), percent(before)))
        return {"title": "What moved most", "rows": rows[:MOST_FAULTS]}
    found = consultation.diagnose()
    for at, each in enumerate(found.that_matter(MOST_FAULTS)):
        if at < MOST_FAULTS or each.total >= 0.1:
            value = estimated(percent(each.total), found.posteriors, False)
            prior = estimated(percent(probability_of(each, found.priors)), found.priors, False)
            rows.append(row(each, each.to_explain, each.total, value, prior))
    note = "" if found.posteriors.exact else f"These are estimates, by {found.posteriors.engine}."
    return {"title": "Leading faults", "rows": rows, "note": note}


def _why(consultation: Consultation, name: str | None = None, states: Sequence[str] = ()) -> Json:
    told = consultation.why(name, tuple(states) or None)
    if not isinstance(told, Course):
        headline, entries, closing = account.told(told)
        rows = [{"sign": e.sign, "value": e.value, "text": e.text} for e in entries]
        return {"variable": told.variable, "text": headline, "rows": rows, "closing": closing}
    rows = [each._asdict() for each in time.rows(told)]
    course: Json = {"variable": told.variable, "text": time.headline(told), "rows": rows}
    with suppress(AbduceError):
        if told.states:
            course["chart"] = time.chart(consultation.history(told.variable))
    return course | {"closing": ["Each row adds its findings to those above it."]}
