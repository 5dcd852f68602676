"""Expectations: a number within a tolerance or a bound, and the lead in a diagnosis.

An estimate meets a bound, or leads, only if all of its range does, so that none passes by luck.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from abduce.diagnosis.faults import Diagnosis, rank, rounded
from abduce.inference.beliefs import Beliefs
from abduce.io.language import notation
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.errors import AbduceError
from abduce.support.numbers import percent, spelled
from abduce.support.result import Result

RELATIONS = {
    "<": ("below", operator.lt),
    "<=": ("at most", operator.le),
    ">": ("above", operator.gt),
    ">=": ("at least", operator.ge),
}
STANDARD_ERRORS = 4
UNSEEN = 10
"""A state may be due this many times in a sample and still not turn up, once in 20,000 runs."""
_SHARPEN = "use an exact engine, or more `samples`"
_failed = partial(AbduceError, "expectation-failed")


@dataclass(frozen=True)
class Expectation(Result):
    """A probability, or a real variable's `mean` or `sd`, beside what was expected of it."""

    beliefs: Beliefs = field(repr=False)
    variable: Variable = field(repr=False)
    key: str
    at: int | None
    expected: float
    tolerance: float | None = None
    relation: str | None = None
    """For a bound."""

    @property
    def actual(self) -> float:
        return self.beliefs[self.variable.name][self.key]

    @property
    def exact(self) -> bool:
        return self.beliefs.exact

    def said(self, digits: int = 6) -> str:
        name, is_real = self.variable.name, self.variable.is_real
        subject = f"the {self.key} of {name}" if is_real else f"P({notation.event(name, self.key)})"
        when = "" if self.at is None else f" at step {self.at:,}"
        verb = "is" if self.exact else "is estimated as"
        return f"{subject}{when} {verb} {spelled(self.actual, digits)}"

    def to_json(self) -> dict[str, Any]:
        keys = ("relation", "expected", "actual", "tolerance", "exact")
        return {key: getattr(self, key) for key in keys if getattr(self, key) is not None}

    def near(self, within: float) -> Self:
        value = self.expected
        # The slack lets a value that lies on the boundary pass, whichever way floats round it.
        if not abs(self.actual - value) <= within + 1e-12 * max(abs(value), within):
            digits = min(15, max(6, 2 - math.floor(math.log10(within or 1e-15))))
            raise _failed(f"{self.said(digits)}, not {value:.12g} within {within:.3g}")
        return replace(self, tolerance=within)

    def bounded(self, relation: str) -> Self:
        if relation not in RELATIONS:
            raise AbduceError("syntax", f"{relation} is no comparison", "use <, <=, > or >=")
        (phrase, compare), limit = RELATIONS[relation], self.expected

        def holds(number: float) -> bool:
            # What lies on the limit is on it, whichever way floats round it. Only certainty is 1.
            is_on = limit != 1 and abs(number - limit) <= 1e-12 * abs(limit)
            return bool(compare(limit if is_on else number, limit))

        if not holds(self.actual):
            raise _failed(f"{self.said()}, not {phrase} {limit:.12g}")
        low, high = _range(self.beliefs, self.variable.name, [self.key], self.variable.is_real)
        if not (holds(low) and holds(high)):
            doubt = f"but may be anywhere from {spelled(low, 4)} to {spelled(high, 4)}"
            raise _failed(f"{self.said()}, {doubt}: not surely {phrase} {limit:g}", _SHARPEN)
        return replace(self, relation=relation)


@dataclass(frozen=True)
class Lead(Result):
    """A diagnosis that is first, as was expected."""

    leader: Diagnosis
    runner_up: Diagnosis | None
    exact: bool

    def to_json(self) -> dict[str, Any]:
        return {
            "relation": "leads",
            "actual": self.leader.total,
            "runner_up": self.runner_up and self.runner_up.to_json(),
            "exact": self.exact,
        }


def lead(network: Network, beliefs: Beliefs, name: str, state: str | None) -> Lead:
    """`beliefs` are those of the faults. With a `state`, that must be the likeliest grade."""
    ranked = rank(network, beliefs, beliefs)
    own = next((d for d in ranked if d.variable == name and state in (None, *d.states)), None)
    if own is None:
        subject = f"{name} = {state}" if state else name
        remedy = f"the faults are {words.listing(map(str, ranked))}"
        raise AbduceError("not-a-fault", f"{subject} is not a fault, so it cannot lead", remedy)
    others = [each for each in ranked if each is not own]
    _require_first(beliefs, own, others, "lead")
    if state:
        variable, belief = network.variables[name], beliefs.array(name).tolist()
        grades = {each: Diagnosis.of(variable, (each,), belief) for each in own.states}
        _require_first(beliefs, grades.pop(state), list(grades.values()), "lead among its grades")
    return Lead(own, others[0] if others else None, beliefs.exact)


def _require_first(beliefs: Beliefs, own: Diagnosis, others: list[Diagnosis], verb: str) -> None:
    lowest = _range(beliefs, own.variable, own.states)[0]
    for other in sorted(others, key=lambda each: -rounded(each.total)):
        if rounded(lowest) <= rounded(_range(beliefs, other.variable, other.states)[1]):
            is_close = rounded(own.total) > rounded(other.total)
            message = (
                f"{own} does not {'surely ' * is_close}{verb}:"
                f" it is {'' if beliefs.exact else 'estimated '}at {percent(own.total)},"
                f" and {other} at {percent(other.total)}"
            )
            raise _failed(message, _SHARPEN * is_close)


def _range(
    beliefs: Beliefs, name: str, keys: Sequence[str], is_real: bool = False
) -> tuple[float, float]:
    """Where the sum of these entries surely lies."""

    def total(marginals: Any) -> float:
        return float(sum(marginals[name][key] for key in keys))

    middle, accuracy = total(beliefs), beliefs.accuracy
    if accuracy is None:
        return middle, middle
    if accuracy.low and accuracy.high:
        return total(accuracy.low), total(accuracy.high)
    margin = STANDARD_ERRORS * total(beliefs.errors)
    if is_real:
        return middle - margin, middle + margin
    margin += UNSEEN / (accuracy.effective_samples or accuracy.samples or 1)
    return max(0, middle - margin), min(1, middle + margin)
