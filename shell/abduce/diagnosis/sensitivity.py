"""Which of the author's numbers a posterior hangs on.

P(findings, state) is linear in any one entry of a row whose rest moves in proportion. So one
gradient for each state gives every derivative, and also every value at which two states change
places.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, takewhile
from math import isfinite
from typing import Any, NamedTuple, cast

import numpy as np

from abduce.diagnosis.faults import require_discrete, rounded
from abduce.diagnosis.moves import Move, of_the_rest, room, shifted
from abduce.inference.exact.engine import ExactEngine
from abduce.io.language import notation
from abduce.model.arrays import Floats
from abduce.model.distributions import Discrete
from abduce.model.distributions.base import tied
from abduce.model.expressions import Expression, Parameter, passed_back
from abduce.model.findings import Finding, Findings, in_state, is_settled
from abduce.model.network import Network
from abduce.model.stages import Stages
from abduce.model.variable import Variable
from abduce.support.caching import cached_property
from abduce.support.errors import AbduceError
from abduce.support.result import Result

MOST_ENTRIES = 500
SHOWN = 10
"""The turning point of a number that acts in several places takes a search; so only for these."""
_SCAN_STEPS = 16
_HALVINGS = 30
_NOISE = 1e-11
_NUDGE = 1e-7
_IMPOSSIBLE = ("impossible-evidence", "probability-range", "row-sum", "bad-number")
_FURTHEST = 2.0**20
"""A turning point of a quantity is sought up to so many times its size away."""
_WORK_OF_A_MOVE, _WORK_OF_A_VARIABLE = 100_000, 50_000
"""About the nanoseconds that it takes to make a network with other numbers."""


class Turn(NamedTuple):
    """The nearest value of a number at which another state takes the lead."""

    value: float
    state: str


class Entry(NamedTuple):
    variable: str
    line: int
    value: float
    derivative: float
    description: str
    file: str
    row: int
    state: str
    parameter: str | None
    turn: Turn | None
    turn_known: bool
    """False if no turning point was looked for."""
    per_percent: float | None = None
    """The change in the answer for 1% more, of a parameter that is not just a probability."""

    def to_json(self) -> dict[str, Any]:
        fields = {**self._asdict(), "turn": self.turn and self.turn._asdict()}
        return {k: each for k, each in fields.items() if k != "per_percent" or each is not None}


@dataclass(frozen=True)
class Sensitivity(Result):
    variable: str
    state: str
    probability: float
    leading: str
    entries: tuple[Entry, ...]
    """Largest derivative first, whatever its sign."""
    total: int
    """How many numbers have any effect."""
    gaussians: tuple[str, ...]
    """Real variables that bear on the answer. Their numbers are not probabilities, nor ranked."""
    corners: tuple[str, ...] = ()
    """Parameters by which the answer has no one slope, as at the corner of a `min`."""

    @property
    def probabilities(self) -> list[Entry]:
        return [each for each in self.entries if each.per_percent is None]

    @property
    def quantities(self) -> list[Entry]:
        """Rates, hours and the like. Their units differ, so they are ranked by a change of 1%."""
        own = [each for each in self.entries if each.per_percent is not None]
        return sorted(own, key=lambda each: -rounded(abs(each.per_percent or 0)))

    def to_json(self) -> dict[str, Any]:
        keys = ("variable", "state", "probability", "leading", "total")
        entries = [entry.to_json() for entry in self.entries]
        corners = {"corners": self.corners} if self.corners else {}
        return {**{key: getattr(self, key) for key in keys}, "entries": entries, **corners}


class _Influence(NamedTuple):
    derivative: float
    slopes: Floats
    """Of P(findings, state) / P(findings) as they are now, for each state."""
    moves: Sequence[Move]
    parameter: str | None = None
    is_quantity: bool = False
    """Whether it is a parameter that acts through an expression, or is no probability."""


def sensitivity(
    engine: ExactEngine,
    findings: Findings,
    name: str,
    state: str | None = None,
    fixed: Collection[str] = (),
    stages: Stages | None = None,
) -> Sensitivity:
    """By default about `yes`, or else the leading state. `fixed` variables were set by hand."""
    require_discrete(engine.network, [name], "sensitivity")
    variable = engine.network.variables[name]
    if is_settled(findings, name) or engine.network.distributions[name].is_intervention:
        raise AbduceError(
            "already-known",
            f"{name} is known, so no number has any effect on it",
            f"`retract {name}` first",
        )
    if stages:
        analysis: _Analysis = _AcrossStages(stages, engine, findings, name, state)
    else:
        analysis = _Analysis(engine, findings, name, state)
    numbers = analysis.influences(fixed)
    chances = [each for each in numbers if not each.is_quantity][:MOST_ENTRIES]
    quantities = sorted((e for e in numbers if e.is_quantity), key=analysis.rank)[:MOST_ENTRIES]
    entries = [
        analysis.entry(number, search=at < SHOWN)
        for kind in (chances, quantities)
        for at, number in enumerate(kind)
    ]
    upstream = engine.network.ancestors(findings) if engine.network.reals else ()
    upstream = {engine.network.variables[each].plain for each in upstream}
    return Sensitivity(
        name,
        variable.states[analysis.state],
        float(analysis.belief[analysis.state]),
        variable.states[analysis.leading],
        tuple(sorted(entries, key=lambda entry: -rounded(abs(entry.derivative)))),
        analysis.total,
        tuple(each for each in engine.network.reals if each in upstream),
        tuple(analysis.corners),
    )


class _Analysis:
    def __init__(self, engine: ExactEngine, findings: Findings, name: str, state: str | None):
        self.engine, self.network, self.findings = engine, engine.network, findings
        self.variable = variable = engine.network.variables[name]
        self.belief = engine.beliefs(findings, [name]).array(name)
        self.leading = _leader(self.belief)
        state = state or variable.yes or variable.states[self.leading]
        self.state = variable.state_index(state)
        # Not 1 - p, which has no digits left when p is nearly 1.
        self.mix = np.full(len(self.belief), -self.belief[self.state])
        self.mix[self.state] = np.delete(self.belief, self.state).sum()
        self.total = 0
        """How many numbers matter at all."""
        self.corners: list[str] = []

    @cached_property
    def _tied(self) -> dict[str, list[str]]:
        """For each variable, all that share its rows, itself included."""
        groups = tied(self.network.distributions.values())
        return {name: group for group in groups for name in group}

    def influences(self, fixed: Collection[str]) -> list[_Influence]:
        """Largest first. Of one distribution's own numbers, only those that matter most."""
        numbers: list[_Influence] = []
        expressions: dict[Expression, list[tuple[Move, Floats, Floats]]] = {}
        written: dict[str, tuple[Floats, Floats, Floats]] = {}
        for distribution, gradient in self._gradients(fixed):
            name = distribution.variable
            rest = of_the_rest(distribution.probabilities, gradient)
            slopes = np.moveaxis(gradient - rest, 0, -1)
            sizes = np.moveaxis(np.abs(gradient) + np.abs(rest), 0, -1)
            stated = np.ones(distribution.rows.shape) * distribution.stated(
                self.network.variables[name]
            )
            for expression, row, state, other in distribution.uses:
                if expression.names:
                    stated[row, [state, state if other is None else other]] = 0
                    up, down = (
                        gradient[:, row, state],
                        0 if other is None else gradient[:, row, other],
                    )
                    used = Move(name, row, state, other), up - down, np.abs(up) + np.abs(down)
                    expressions.setdefault(expression, []).append(used)
            first = self._tied[name][0]
            so_far = written.get(first, (0, 0))
            written[first] = slopes + so_far[0], sizes + so_far[1], stated
        for name, (slopes, sizes, stated) in written.items():
            derivatives = self._derivative(slopes, sizes) * stated
            places = np.flatnonzero(derivatives)
            self.total += len(places)
            if len(places) > MOST_ENTRIES:
                largest = np.argsort(-np.abs(derivatives.flat[places]), kind="stable")
                places = np.sort(places[largest[:MOST_ENTRIES]])
            for place in places.tolist():
                row, state = at = divmod(place, derivatives.shape[1])
                numbers.append(
                    _Influence(derivatives.item(at), slopes[at], [Move(name, row, state, None)])
                )
        numbers += self._by_parameter(expressions)
        return sorted(numbers, key=lambda number: -rounded(abs(number.derivative)))

    def _by_parameter(
        self, expressions: Mapping[Expression, list[tuple[Move, Floats, Floats]]]
    ) -> Iterator[_Influence]:
        """The chain rule, through each expression and each parameter that follows from others."""
        parameters = self.network.parameters
        shares: dict[str, list[tuple[Sequence[Move], Floats, Floats]]] = {}
        quantities = set()
        for expression, uses in expressions.items():
            moves, each_slope, each_size = zip(*uses, strict=True)
            slopes, sizes = np.sum(each_slope, axis=0), np.sum(each_size, axis=0)
            is_bare = all(move.rest not in (None, move.state) for move in moves)
            for name, factor in passed_back(expression.slopes(parameters), parameters).items():
                if name != expression.name or not is_bare:
                    quantities.add(name)
                if isfinite(factor):
                    shares.setdefault(name, []).append(
                        (moves, slopes * factor, sizes * abs(factor))
                    )
                elif name not in self.corners and self._derivative(slopes, sizes):
                    self.corners.append(name)
        for name, own in shares.items():
            each_moves, each_slope, each_size = zip(*own, strict=True)
            slopes = np.sum(each_slope, axis=0)
            derivative = float(self._derivative(slopes, np.sum(each_size, axis=0)))
            if derivative and name not in self.corners:
                self.total += 1
                yield _Influence(
                    derivative, slopes, [*chain(*each_moves)], name, name in quantities
                )

    def rank(self, number: _Influence) -> float:
        value = self.network.parameters[number.parameter or ""].value
        return -rounded(abs(number.derivative * value))

    def _derivative(self, slopes: Floats, sizes: Floats) -> Floats:
        """Zero where it is only what rounding left of terms of these sizes."""
        derivative = slopes @ self.mix
        is_real = np.abs(derivative) > _NOISE * (sizes @ np.abs(self.mix))
        return np.asarray(np.where(is_real, derivative, 0))

    def _gradients(self, fixed: Collection[str]) -> Iterator[tuple[Discrete, Floats]]:
        """Of P(findings, state) / P(findings) as they are now, as [state, row, column]."""
        by_state = []
        with self.engine.budget.task("Differentiating", len(self.belief)) as advance:
            for state in range(len(self.belief)):
                by_state.append(self._gradient(state))
                advance(1)
        for name in self.engine.network.in_declared_order(by_state[self.leading]):
            if name not in fixed:
                distribution = self.engine.network.discrete(name)
                gradient = np.array([each[name] for each in by_state])
                yield distribution, distribution.by_rows(gradient)

    def _gradient(self, state: int) -> Mapping[str, Floats]:
        variable = self.variable

        def of_log(finding: Finding) -> Mapping[str, Floats]:
            # Each state has a circuit of its own. Kept, they would fill the memory limit.
            self.engine.release()
            return self.engine.gradient({}, findings={**self.findings, variable.name: finding})[1]

        if self.belief[state] > 0:
            gradient = of_log(in_state(variable, state))
            return {name: self.belief[state] * each for name, each in gradient.items()}
        # An impossible state has no logarithm, but counting it twice changes the gradient as much.
        own = self.findings.get(variable.name)
        once = [weight / 2 for weight in (own.weights if own else [1.0] * len(self.belief))]
        twice = [weight * (1 + (at == state)) for at, weight in enumerate(once)]
        more, less = (of_log(Finding(variable, "likelihood", tuple(w))) for w in (twice, once))
        return {
            name: np.where(np.isclose(each, less[name], _NOISE, 0), 0, each - less[name])
            for name, each in more.items()
        }

    @cached_property
    def quoted(self) -> dict[str, Variable]:
        return {name: notation.quoted(each) for name, each in self.network.variables.items()}

    def entry(self, number: _Influence, search: bool) -> Entry:
        name, row, state, _ = number.moves[0]
        distribution = self.network.discrete(name)
        value = float(distribution.rows[row, state])
        moves, own = number.moves, distribution.number(row, state, self.quoted)
        line, description, file = distribution.line_of(row), own.description, distribution.file
        down, up = own.low - value, own.high - value
        if number.parameter:
            parameter = self.network.parameters[number.parameter]
            line, description, value = parameter.line, parameter.name, parameter.value
            file = parameter.file or file
            down, up = room(self.network, moves)
        else:
            rest = None if own.is_linear else own.rest
            moves = [Move(each, row, state, rest) for each in self._tied[name]]
            description = self._of_all(description, self._tied[name])
        known, crossings = True, []
        if len(moves) == 1 and own.is_linear and not number.is_quantity and self._acts_once(name):
            crossings = [self._crossing(number.slopes.tolist(), down, up)]
        elif not (known := search and self._can_search(name, moves)):
            pass
        elif number.is_quantity:
            crossings = [self._search_quantity(parameter, sign) for sign in (-1, 1)]
        else:
            moved = partial(shifted, self.network, moves)
            steps = (np.linspace(0, end * (1 - 1e-9), _SCAN_STEPS + 1)[1:] for end in (down, up))
            crossings = [self._search(moved, each.tolist()) for each in steps]
        crossing = min(filter(None, crossings), key=lambda each: abs(each[0]), default=None)
        return Entry(
            name,
            line,
            value,
            number.derivative,
            description,
            file,
            row,
            self.network.variables[name].states[state],
            number.parameter,
            crossing and Turn(value + crossing[0], self.variable.states[crossing[1]]),
            known,
            number.derivative * abs(value) / 100 if number.is_quantity else None,
        )

    def _of_all(self, description: str, names: Sequence[str]) -> str:
        """A number of the first of these variables, as that of them all."""
        instance, parents = self.network.variables[names[0]].instance, self.network.parents
        if not instance or len(names) == 1:
            return description
        own = f"{instance.name}."
        outside = {each for each in parents[names[0]] if not each.startswith(own)}
        if all(outside.issubset(parents[name]) for name in names):
            short = re.sub(rf"(?<![\w.]){re.escape(own)}", "", description)
            return f"{short}, in every {instance.component}"
        return f"{description}, and so in every {instance.component}"

    def _acts_once(self, name: str) -> bool:
        return True

    def _unfolded(self, network: Network) -> Network:
        """What the engine works on, given the author's numbers."""
        return network

    def _can_search(self, name: str, moves: Sequence[Move]) -> bool:
        work = self.engine.cost(self.findings, [name]).work
        work += _WORK_OF_A_MOVE * len(moves) + _WORK_OF_A_VARIABLE * len(self.network.variables)
        return work * (2 * _SCAN_STEPS + _HALVINGS) <= self.engine.budget.brief.work

    def _crossing(self, slopes: list[float], down: float, up: float) -> tuple[float, int] | None:
        """The shortest step at which another state's line crosses the leading state's."""
        belief, first = self.belief.tolist(), self.leading
        crossings = []
        for state, slope in enumerate(slopes):
            if slope != slopes[first]:
                step = (belief[first] - belief[state]) / (slope - slopes[first])
                # At the very end of the range they could only tie, or both be impossible.
                if down * (1 - 1e-9) < step < up * (1 - 1e-9):
                    crossings.append((step, state))
        return min(crossings, key=lambda each: rounded(abs(each[0])), default=None)

    def _search_quantity(self, parameter: Parameter, sign: int) -> tuple[float, int] | None:
        """Its range is wherever all that follows from it stays in range."""

        def holds(step: float) -> bool:
            self.engine.budget.check()
            try:
                return bool(self.network.revised({parameter.name: parameter.value + step}))
            except AbduceError:
                return False

        def moved(step: float) -> Network:
            return self.network.with_parameters({parameter.name: parameter.value + step})

        size = sign * (abs(parameter.value) or 1 / _FURTHEST)
        # Even steps as far as its own size, and then doublings.
        steps = [
            *np.linspace(0, size, 9).tolist(),
            *(size * np.geomspace(2, _FURTHEST, 20)).tolist(),
        ]
        sound = list(takewhile(holds, steps[1:]))
        if beyond := steps[len(sound) + 1 :]:
            sound.append(_bisected(holds, steps[len(sound)], beyond[0])[0] * (1 - 1e-9))
        return self._search(moved, sound)

    def _search(
        self, moved: Callable[[float], Network], steps: Iterable[float]
    ) -> tuple[float, int] | None:
        """Walks towards one end of the range until the lead changes, then bisects."""
        name = self.variable.name

        def leader(step: float) -> int:
            self.engine.budget.check()
            try:
                engine = self.engine.replacing(self._unfolded(moved(step)))
                # A batch reuses the plan, where `beliefs` would plan the whole network afresh.
                batch = engine.what_if([self.findings], [name])
                is_possible = batch.log_evidence[0] > -np.inf
                return _leader(batch.beliefs[name][0]) if is_possible else self.leading
            except AbduceError as error:
                if error.code not in _IMPOSSIBLE:
                    raise
                return self.leading

        near = 0.0
        for far in steps:
            if leader(far) != self.leading:
                far = _bisected(lambda step: leader(step) == self.leading, near, far)[1]
                return far, leader(far)
            near = far
        return None


def _bisected(holds: Callable[[float], bool], near: float, far: float) -> tuple[float, float]:
    for _ in range(_HALVINGS):
        middle = (near + far) / 2
        near, far = (middle, far) if holds(middle) else (near, middle)
    return near, far


class _AcrossStages(_Analysis):
    """After a repair, one of the author's numbers acts in all the copies that are made from it."""

    def __init__(
        self, stages: Stages, engine: ExactEngine, findings: Findings, name: str, state: str | None
    ):
        self.stages, self.read = stages, stages.readings(findings)
        engine = ExactEngine(self._unfolded(stages.base), engine.budget)
        super().__init__(engine, findings, name, state)
        self.network = stages.base

    def _unfolded(self, network: Network) -> Network:
        return self.stages.network(self.read, network, spares_zeros=True)

    def _acts_once(self, name: str) -> bool:
        is_same = self.engine.network.distributions[name] is self.network.distributions[name]
        return is_same and self.stages.at(name, 0).is_present

    def _gradients(self, fixed: Collection[str]) -> Iterator[tuple[Discrete, Floats]]:
        by_copy = {each.variable: gradient for each, gradient in super()._gradients(fixed)}
        plain = {self.engine.network.variables[name].plain for name in by_copy}
        for name in self.network.in_declared_order(plain):
            own = self.network.discrete(name)
            yield own, by_copy[name] if self._acts_once(name) else self._chained(own, by_copy)

    def _chained(self, own: Discrete, by_copy: Mapping[str, Floats]) -> Floats:
        """The chain rule, with a small step to see how the copies' rows follow the author's."""
        gradient = np.zeros((len(self.belief), *own.rows.shape))
        for row, state in np.ndindex(own.rows.shape):
            self.engine.budget.check()
            rows = own.rows.copy()
            rows[row] *= 1 if own.probabilities is None else 1 - _NUDGE
            rows[row, state] += _NUDGE
            for each in self.stages.unfolded(own.with_rows(rows), self.read, [], True):
                if (name := each.variable) in by_copy:
                    step = cast("Discrete", each).rows - self.engine.network.discrete(name).rows
                    gradient[:, row, state] += np.tensordot(by_copy[name], step) / _NUDGE
        # The steps keep each row's sum, which hides the size of the terms that `_NOISE` goes by.
        return gradient + self.belief[:, None, None] * (own.probabilities is not None)


def _leader(belief: Floats) -> int:
    return int(belief.round(12).argmax())
