"""What is being explained, and its odds under subsets of the findings."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from abduce.inference.exact.engine import ExactEngine
from abduce.model.arrays import Floats, ratio
from abduce.model.findings import Finding, Findings, in_state, is_settled
from abduce.model.variable import Variable

NOTABLE = 1.1
"""A factor between this and its inverse is flat. The value is a choice, not a measurement."""

LARGEST = 1e300
"""A finite factor is held within this and its inverse, so that it never reads as a certainty."""

Factor = float | None
"""None where it is undefined, as 0/0 is."""


def divided(above: Factor, below: Factor) -> Factor:
    if above is None or below is None or (above == below and above in (0, math.inf)):
        return None
    return float(above) / float(below) if below else math.inf


def from_logarithm(shift: float) -> Factor:
    if math.isnan(shift):
        return None
    if math.isfinite(shift) and abs(shift) >= math.log(LARGEST):
        return LARGEST if shift > 0 else 1 / LARGEST
    return math.exp(shift)


States = int | tuple[int, ...]
"""A state's position; or those of a fault's grades, which count as one."""


def _sides(belief: Floats, states: States) -> tuple[float, float]:
    """For and against. Both are summed, because 1 - p would lose the rest when p is nearly 1."""
    rest: list[float] = belief.tolist()
    own = [states] if isinstance(states, int) else sorted(states, reverse=True)
    return sum(rest.pop(at) for at in own), sum(rest)


def odds(belief: Floats, states: States) -> Factor:
    return divided(*_sides(belief, states))


def chance(belief: Floats, states: States) -> float:
    """A probability that is 1 only if it is certain, however the sums were rounded."""
    own, rest = _sides(belief, states)
    return min(own, math.nextafter(1, 0)) if rest else 1.0


def largest(changes: Floats) -> int:
    """The position of the largest; the first, among those that differ only by rounding."""
    return int((changes >= changes.max() - 1e-9 * abs(changes).max() - 1e-14).argmax())


def weight(factor: Factor) -> float:
    """The logarithm, rounded so that ties rank alike on every machine; 0 if undefined."""
    if factor is None:
        return 0.0
    return round(math.log(factor), 9) if factor else -math.inf


def side(strength: float) -> int:
    """1, 0 or -1 for a weight that is up, flat or down."""
    threshold = weight(NOTABLE)
    return (strength >= threshold) - (strength <= -threshold)


def direction(factor: Factor) -> int:
    return side(weight(factor))


def for_json(value: Any) -> Any:
    return "inf" if value == math.inf else value


_SAFE_ODDS = 1e250
"""Beyond this, or its inverse, a belief may have underflowed."""


class Standing(NamedTuple):
    """Where some findings leave the hypothesis. For a real variable, both are its mean."""

    value: float
    log_odds: float


@dataclass(frozen=True)
class Hypothesis:
    """One state of a variable, a fault in any grade, or the mean of a real one."""

    variable: Variable
    state: States
    """Its position; for a real variable 0, which is where its belief has the mean."""
    unit: float = 1.0
    """The standard deviation against which a shift of a real variable's mean is judged."""

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def states(self) -> tuple[str, ...]:
        positions = np.atleast_1d(self.state)
        return tuple(each for at, each in enumerate(self.variable.states) if at in positions)

    def supposed(self, findings: Findings, holds: bool) -> dict[str, Finding]:
        """The findings, and that the hypothesis is true or false."""
        if holds and isinstance(self.state, int):
            return {**findings, self.name: in_state(self.variable, self.state)}
        own = findings.get(self.name)
        kept = np.isin(np.arange(len(self.variable.states)), self.state) == holds
        weights = (kept * np.array(own.weights if own else 1.0)).tolist()
        return {**findings, self.name: Finding(self.variable, "likelihood", tuple(weights))}

    def standings(
        self, engine: ExactEngine, cases: Sequence[Findings], beliefs: Sequence[Floats]
    ) -> list[Standing]:
        """From the variable's belief in each case. Only logarithms tell tiny from impossible."""
        if self.variable.is_real:
            return [Standing(float(mean), float(mean)) for mean, _ in beliefs]
        standings, extreme = [], []
        for at, belief in enumerate(beliefs):
            in_favour = odds(belief, self.state) or 0
            if not 1 / _SAFE_ODDS < in_favour < _SAFE_ODDS:
                extreme.append(at)
            standings.append(Standing(chance(belief, self.state), math.log(in_favour or 1)))
        sides = [self.supposed(cases[at], holds) for at in extreme for holds in (True, False)]
        logs = engine.what_if(sides).log_evidence.reshape(-1, 2).tolist()
        for at, (true, false) in zip(extreme, logs, strict=True):
            if (own := cases[at].get(self.name)) and isinstance(self.state, int):
                true += math.log(own.weights[self.state]) if own.weights[self.state] else -math.inf
            value = standings[at].value
            if math.isfinite(true - false):
                value = float(np.clip(value, math.ulp(0), math.nextafter(1, 0)))
            standings[at] = Standing(value, true - false)
        return standings

    def effect(self, before: Standing, after: Standing) -> Factor:
        """The odds factor between two standings, or the shift of the mean."""
        shift = after.log_odds - before.log_odds
        return shift if self.variable.is_real else from_logarithm(shift)

    def strength(self, effect: Factor) -> float:
        """An effect on a signed scale that adds up."""
        if self.variable.is_real:
            return round((effect or 0) / self.unit, 9)
        return weight(effect)


def _share(own: Standing, other: Standing) -> Standing:
    """P(A) / (P(A) + P(B)); undefined if both are ruled out."""
    log_odds = float(np.logaddexp(0, -other.log_odds)) - float(np.logaddexp(0, -own.log_odds))
    in_favour = from_logarithm(log_odds)
    if in_favour is None:
        return Standing(math.nan, math.nan)
    value = 1.0 if in_favour == math.inf else chance(np.array([in_favour, 1]) / (1 + in_favour), 0)
    return Standing(value, log_odds)


Names = frozenset[str]
NOTHING: Names = frozenset()


class WhatIf(NamedTuple):
    """Some of the findings, and perhaps that the hypothesis is true or false."""

    names: Names
    holds: bool | None = None


class Posteriors:
    """Beliefs under subsets of the findings. `prepare` computes them; the rest looks them up."""

    def __init__(
        self,
        engine: ExactEngine,
        findings: Findings,
        hypothesis: Hypothesis,
        versus: Hypothesis | None = None,
    ) -> None:
        """With `versus`, a standing is the hypothesis' share of the two probabilities."""
        self.engine = engine
        self.versus = versus
        self.sides = (hypothesis, versus) if versus else ()
        self.subjects = [each.name for each in (hypothesis, versus) if each]
        self.network = engine.network
        self.findings = findings
        self.hypothesis = hypothesis
        self.everything: Names = frozenset(findings)
        self.standings: dict[Names, Standing] = {}
        self._answers: dict[WhatIf, list[tuple[dict[str, Floats], int]]] = defaultdict(list)

    def prepare(self, questions: Iterable[WhatIf], targets: Sequence[str]) -> None:
        """The targets include the `subjects`."""
        cases = {question: self.case(question) for question in dict.fromkeys(questions)}
        beliefs = self.engine.what_if(list(cases.values()), targets).beliefs
        for at, question in enumerate(cases):
            self._answers[question].append((beliefs, at))
        fresh = {
            at: names
            for at, (names, holds) in enumerate(cases)
            if holds is None and names not in self.standings
        }
        standings = self.weigh(
            [cases[WhatIf(names)] for names in fresh.values()],
            {name: beliefs[name][list(fresh)] for name in self.subjects},
        )
        self.standings.update(zip(fresh.values(), standings, strict=True))

    def require(self, questions: Iterable[WhatIf], targets: Sequence[str]) -> None:
        """As `prepare`, for those that have no answer yet."""
        wanted, known = set(targets), self._answers
        if missing := [q for q in questions if wanted.difference(*(each for each, _ in known[q]))]:
            self.prepare(missing, targets)

    def weigh(self, cases: Sequence[Findings], beliefs: Mapping[str, Floats]) -> list[Standing]:
        """The standing in each case, from the subjects' beliefs in it."""
        own, *other = (
            each.standings(self.engine, cases, list(beliefs[each.name]))
            for each in (self.hypothesis, self.versus)
            if each
        )
        return list(map(_share, own, *other)) if other else own

    def case(self, question: WhatIf) -> dict[str, Finding]:
        case = {name: self.findings[name] for name in sorted(question.names)}
        return case if question.holds is None else self.hypothesis.supposed(case, question.holds)

    def belief(self, name: str, names: Names, holds: bool | None = None) -> Floats:
        answers = self._answers[WhatIf(names, holds)]
        line: Floats = next(beliefs[name][at] for beliefs, at in answers if name in beliefs)
        return line

    def covers(self, name: str, names: Names) -> bool:
        return any(name in beliefs for beliefs, _ in self._answers[WhatIf(names)])

    def value(self, names: Names) -> float:
        """The probability of the hypothesis, or the mean."""
        return self.standings[names].value

    def chances(self, names: Names) -> tuple[float, ...]:
        """Those of the two sides, in a comparison."""
        return tuple(chance(self.belief(each.name, names), each.state) for each in self.sides)

    def pull(self, added: Names, context: Names) -> tuple[float, tuple[int, ...]]:
        """Their strength; in a comparison, on the side that they move most.

        With it come the sides that they move, that one first.
        """
        if not self.versus:
            return self.strength(added, context), (0,)
        moves = [*map(weight, map(divided, self.chances(context | added), self.chances(context)))]
        most = int(abs(moves[1]) > abs(moves[0]))
        return moves[most] * (-1) ** most, (most, 1 - most) if side(moves[1 - most]) else (most,)

    def effect(self, added: Names, context: Names) -> Factor:
        """What these findings do to the hypothesis, once those of the context are known."""
        return self.hypothesis.effect(self.standings[context], self.standings[context | added])

    def strength(self, added: Names, context: Names) -> float:
        return self.hypothesis.strength(self.effect(added, context))

    def shifts(self, context: Names, moved: Mapping[str, Floats]) -> dict[str, float]:
        """How far each new belief would move the hypothesis: Σ_y ΔP(y) P(h | y, context).

        It is the less likely side that moves, as that keeps its digits near certainty.
        """
        holds, own = self.value(context) <= 0.5, self.belief(self.hypothesis.name, context)
        start = _sides(own, self.hypothesis.state)[not holds]
        shifts = {}
        for name, after in moved.items():
            before = self.belief(name, context)
            given_state = ratio(self.belief(name, context, holds) * start, before)
            shifts[name] = float((after - before) @ given_state)
        return shifts

    def shares(self, context: Names, changed: Names, names: Sequence[str]) -> dict[str, float]:
        """The share of the move from one case to the other that passes through each variable."""
        moved = {each: self.belief(each, changed) for each in [self.hypothesis.name, *names]}
        shifts = self.shifts(context, moved)
        whole = shifts[self.hypothesis.name]
        return {each: round(shifts[each] / whole, 6) for each in names if whole}

    def is_known(self, name: str) -> bool:
        return is_settled(self.findings, name)
