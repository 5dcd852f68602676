"""A case that runs through time: moving on, changing an earlier step, and asking about any."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from abduce.consult.answers import Focus, Moment
from abduce.consult.case import Case, entries_in
from abduce.consult.changes import Change
from abduce.consult.timeline import ImpossibleStep, Span, require_step
from abduce.diagnosis.faults import rank
from abduce.diagnosis.most_probable import Explanations
from abduce.explain.course import Course, course, onset
from abduce.explain.why import require_answerable
from abduce.inference.beliefs import MOMENTS, Beliefs, flatten
from abduce.inference.temporal.steps import Stretch
from abduce.model.arrays import Floats
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.errors import AbduceError, ImpossibleEvidence
from abduce.support.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class History(Result):
    """One variable at every step from 0, given all the findings: `history[12]["worn"]`."""

    variable: Variable
    array: Floats
    """A line for each step: the states' probabilities, or a mean and a standard deviation."""
    now: int

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, step: int) -> dict[str, float]:
        return dict(zip(self.variable.states or MOMENTS, self.array[step].tolist(), strict=True))

    def to_frame(self, library: str | None = None) -> Any:
        """A row for each step, and a column for each state."""
        from abduce.support.extras import frame

        names = (f"{self.variable.name}={key}" for key in self.variable.states or MOMENTS)
        columns = dict(zip(names, self.array.T, strict=True))
        return frame({"step": list(range(len(self))), **columns}, library)

    def to_json(self) -> dict[str, Any]:
        history = [{"step": step, "beliefs": self[step]} for step in range(len(self))]
        return {"variable": self.variable.name, "step": self.now, "history": history}


def whole(step: int) -> int:
    try:
        require_step(number := operator.index(step))
    except TypeError:
        raise AbduceError("not-a-number", f"a step is a whole number, and {step} is not") from None
    return number


def stepped(case: Case, count: int) -> Change:
    past = case.timeline
    if isinstance(count, int) and count < 1:
        raise AbduceError("out-of-range", "`step` moves on by 1 or more", "`undo` goes back")
    return Change(case, case.after(past.then([case.span, Span(Stretch({}, whole(count) - 1))])))


def revised(case: Case, step: int, edit: Callable[[Case], Change]) -> Change:
    """With an earlier step edited as if it were the present."""
    past = case.timeline
    if whole(step) > past.now:
        message = f"step {step:,} has not come yet: the present is step {past.now:,}"
        raise AbduceError("out-of-range", message, f"`step {step - past.now}` moves on to it")
    before, span, later = past.around(step)
    change = edit(case.after(before, entries_in(span, case.base)))
    after = case.after(before.then([change.after.span, *later]), case.story)
    after.require_possible()
    lapse = Change(case, after)
    lapse.edits, lapse.remark = change.edits, f"At step {step:,}:" * bool(change.edits)
    return lapse


def fed(case: Case, cases: Any) -> Change:
    """The first row adds to the present's findings, and the last becomes the present."""
    from abduce.io.cases.coding import encode, place_of
    from abduce.io.cases.reader import read_cases

    past, network = case.timeline, case.base
    variables = [network.variables[name] for name in network.present]
    if isinstance(cases, str | PathLike):
        cases = read_cases(cases, {each.name: each.states for each in variables}, log=True)
    encoded = encode(network.with_only(variables, ()), cases)
    encoded.require_clean(cases)
    if not encoded.size:
        raise AbduceError("empty", "there are no rows to feed")
    rows = Stretch({n: np.asarray(each) for n, each in encoded.columns.items()}, encoded.size)
    step = past.now
    try:
        after = case.having({**case.findings, **rows.findings(network, 0)})
        after.require_possible()
        if rows.length > 1:
            step += rows.length - 1
            last = entries_in(Span(rows), network, rows.length - 1)
            after = case.then([after.span, Span(rows.part(1, -1))], last)
            after.require_possible()
    except ImpossibleEvidence as clash:
        step = clash.step if isinstance(clash, ImpossibleStep) else step
        message = f"{place_of(cases, step - past.now)}: {ImpossibleStep(step).message}"
        raise ImpossibleEvidence(message, [], ImpossibleStep(step).help) from None
    lapse = Change(case, after)
    lapse.edits = []
    lapse.remark = f"Entered {words.count(rows.length, 'row')}. Now at step {after.now:,}."
    if encoded.unused:
        lapse.remark += f" No variable is called {words.listing(encoded.unused, 'or', most=5)}."
    return lapse


def moment(case: Case, focus: Focus, step: int) -> Moment:
    found = case.timeline.smoothed(case.span, list(focus), range(whole(step), step + 1))
    arrays = flatten(case.base, {name: lines[0] for name, lines in found.beliefs.items()})
    method = "gaussian" if case.base.reals else "junction-tree"
    return Moment(case, Beliefs(*arrays, method, float(found.log_evidence.sum())), focus, step)


def histories(case: Case, names: Sequence[str], last: int | None = None) -> list[History]:
    steps = range((case.now if last is None else whole(last)) + 1)
    beliefs = case.timeline.smoothed(case.span, names, steps).beliefs
    return [History(case.base.variables[name], beliefs[name], case.now) for name in names]


def explained(
    case: Case, subject: Any, versus: Any = None, against: bool = False, full: bool = False
) -> Course:
    """Of a variable and its states, which may be None; or else of the leading fault."""
    sides = [_subject(case, subject), *([_subject(case, versus)] if versus else [])]
    require_answerable([(case.base.variables[name], own) for name, own in sides], against, full)
    carrier, stretches = case.timeline.carrier, case.timeline.stretches(case.span)
    found, *rival = (course(carrier, stretches, *side, against, full) for side in sides)
    return replace(found, versus=rival[0]) if rival else found


def _subject(case: Case, subject: Any) -> tuple[str, tuple[str, ...]]:
    variables = case.base.variables
    if subject and (subject[1] or variables[subject[0]].is_real):
        return subject[0], subject[1] or ()
    names = [subject[0]] if subject else [n for n in case.base.present if variables[n].faults]
    if not names:
        raise AbduceError("syntax", "no fault is marked, so name a variable", "write `why X`")
    names = [name for name in names if not case.is_settled(name)] or names
    first = rank(case.base, case.exact.beliefs(case.findings, names), names)[0]
    return first.variable, first.states


def dated(case: Case, found: Explanations) -> Explanations:
    """With the onset of each fault that the best explanation has, or that was seen."""
    past, variables = case.timeline, case.base.variables
    states = {n: each.state for n, each in case.findings.items()} | found.explanations[0].states
    faults = [
        name
        for name in case.base.present
        if states.get(name) in variables[name].faults and not variables[name].is_constant
    ]
    stretches = past.stretches(case.span)
    onsets = (onset(past.carrier, stretches, name) for name in faults)
    return replace(found, onsets=tuple(filter(None, onsets)))
