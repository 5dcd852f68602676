"""The answers to questions about probabilities."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from operator import getitem
from typing import Any

import numpy as np

from abduce.consult.case import Case, described
from abduce.inference.beliefs import Beliefs
from abduce.model.arrays import Floats
from abduce.model.findings import Finding, Findings
from abduce.support.caching import cached_property
from abduce.support.result import Result

Focus = Mapping[str, str | None]
"""The variables asked about, each with the state of interest if there is one."""


@dataclass(frozen=True, eq=False, repr=False)
class Overview(Result):
    """Beliefs with their case, so that they can be shown beside the priors."""

    case: Case
    beliefs: Beliefs

    @cached_property
    def priors(self) -> Beliefs | None:
        return self.case.priors(list(self.beliefs))

    def to_frame(self, library: str | None = None) -> Any:
        return self.beliefs.to_frame(library)

    def to_json(self) -> dict[str, Any]:
        return {**self.beliefs.to_json(), **_when(self.case)}


@dataclass(frozen=True, eq=False, repr=False)
class Answer(Result):
    """The posteriors of some variables, and the kind of reasoning behind them."""

    case: Case
    beliefs: Beliefs
    focus: Focus

    @cached_property
    def priors(self) -> Beliefs | None:
        """To set beside a whole distribution; a single state is shown alone."""
        return self.case.priors(list(self.beliefs)) if None in self.focus.values() else None

    @property
    def pattern(self) -> str:
        """`prior`, `causal`, `diagnostic`, `intercausal` or `mixed`."""
        return self.case.pattern(self.focus)

    def to_json(self) -> dict[str, Any]:
        (name, state), *others = self.focus.items()
        single = {} if others or state is None else {"probability": self.beliefs[name][state]}
        return {**self.beliefs.to_json(), "pattern": self.pattern, **single, **_when(self.case)}


@dataclass(frozen=True, eq=False, repr=False)
class Moment(Answer):
    """Beliefs about a step other than the present, given all the findings."""

    step: int

    @property
    def pattern(self) -> str:
        return "smoothing" if self.step < self.case.now else "prediction"

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "step": self.step}


class Posterior(Mapping[str, float], Result):
    """One variable's probabilities by state, or the `mean` and `sd` of a real variable."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer
        (self.variable,) = answer.focus
        self._numbers = answer.beliefs[self.variable]

    def __getitem__(self, state: str) -> float:
        return self._numbers[state]

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def __repr__(self) -> str:
        return repr(self._numbers) + ("" if self.exact else " (not exact)")

    @property
    def pattern(self) -> str:
        return self.answer.pattern

    @property
    def exact(self) -> bool:
        return self.answer.beliefs.exact

    @property
    def stderr(self) -> dict[str, float] | None:
        """The standard error of each number, if they were sampled."""
        accuracy = self.answer.beliefs.accuracy
        return accuracy.stderr[self.variable] if accuracy and accuracy.stderr else None

    def to_frame(self, library: str | None = None) -> Any:
        return self.answer.beliefs.to_frame(library)

    def to_json(self) -> dict[str, Any]:
        return self.answer.to_json()


@dataclass(frozen=True, eq=False, repr=False)
class Chance(Result):
    """The probability that several things all hold. Always exact."""

    case: Case
    event: Findings
    log_probability: float

    @property
    def probability(self) -> float:
        """Tiny is not impossible, however far below the smallest float."""
        is_possible = self.log_probability > -math.inf
        return max(math.exp(self.log_probability), is_possible * math.ulp(0.0))

    @property
    def pattern(self) -> str:
        return self.case.pattern(self.event)

    def __float__(self) -> float:
        return self.probability

    def __repr__(self) -> str:
        return repr(self.probability)

    def to_json(self) -> dict[str, Any]:
        return {
            **self.case.exact.beliefs(self.case.findings, list(self.event)).to_json(),
            "pattern": self.pattern,
            "event": described(self.event.values()),
            "probability": self.probability,
        }


def chance_of(case: Case, event: Findings) -> Chance:
    """P(event | findings), as a ratio of two probabilities of evidence."""
    both = dict(case.findings)
    for name, part in event.items():
        case.network.discrete(name)
        earlier = case.findings.get(name, part).weights
        weights = tuple(weight * kept for weight, kept in zip(earlier, part.weights, strict=True))
        possible = [at for at, weight in enumerate(weights) if weight]
        if not possible:
            return Chance(case, event, -math.inf)
        known = possible[0] if len(possible) == 1 else None
        both[name] = Finding(part.variable, "likelihood", weights, known)
    ratio = case.exact.log_evidence(both) - case.exact.log_evidence(case.findings)
    if ratio > -1e-9:
        # Rounding cannot tell the certain from the nearly so, but the states left out can.
        beliefs = case.exact.beliefs(case.findings, list(event))
        doubt = sum(beliefs.array(n) @ np.equal(each.weights, 0) for n, each in event.items())
        ratio = min(ratio, -np.finfo(float).eps) if doubt else 0.0
    return Chance(case, event, float(ratio))


@dataclass(frozen=True, eq=False, repr=False)
class Joint(Result):
    """A joint posterior: `joint["yes", "on"]`. Always exact."""

    case: Case
    variables: tuple[str, ...]
    array: Floats
    """An axis for each variable, in the order asked."""

    def __getitem__(self, states: str | tuple[str, ...]) -> float:
        pairs = zip(self.variables, [states] if isinstance(states, str) else states, strict=True)
        place = tuple(self.case.base.variables[name].state_index(state) for name, state in pairs)
        return float(self.array[place])

    def items(self) -> Iterator[tuple[tuple[str, ...], float]]:
        """Each combination of states with its probability, the last variable changing fastest."""
        states = [self.case.base.variables[name].states for name in self.variables]
        return zip(itertools.product(*states), self.array.ravel().tolist(), strict=True)

    def likeliest(self, count: int) -> list[tuple[tuple[str, ...], float]]:
        # Single precision, so that ties stay ties whatever the order of the sums.
        best = np.argsort(-self.array.ravel().astype(np.float32), kind="stable")[:count]
        states = [self.case.base.variables[name].states for name in self.variables]
        places = zip(*np.unravel_index(best, self.array.shape), strict=True)
        return [(tuple(map(getitem, states, at)), float(self.array[at])) for at in places]

    @property
    def pattern(self) -> str:
        return self.case.pattern(self.variables)

    def to_json(self) -> dict[str, Any]:
        rows = [
            {"states": dict(zip(self.variables, states, strict=True)), "probability": probability}
            for states, probability in self.items()
        ]
        return {"variables": list(self.variables), "joint": rows, "pattern": self.pattern}


def _when(case: Case) -> dict[str, Any]:
    """For JSON: the present step, or the open decisions that are to follow the best policy."""
    if case.past:
        return {"step": case.now}
    return {"following": list(case.network.followed)} if case.network.followed else {}
