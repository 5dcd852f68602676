"""Odds ratios: the odds of an effect are those of a base, times a factor for each line that holds.

No small count sums up what has held, so exact work doubles with each line that is still open.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from abduce.model.arrays import Bools, Floats, Ints
from abduce.model.distributions.base import (
    Estimator,
    Number,
    Orders,
    Part,
    Sizes,
    Variables,
)
from abduce.model.distributions.conditions import Member, Wiring, spelled, variables_in
from abduce.model.distributions.fitting import Axes, Training
from abduce.model.distributions.rule import Conditional
from abduce.model.expressions import Parameters
from abduce.model.variable import Variable
from abduce.model.worlds import Worlds
from abduce.support import limits, words
from abduce.support.errors import AbduceError, Diagnostic, TooLarge

MOST_LINES_WITH_GAPS = 20
"""Learning through gaps weighs every set of lines that can hold."""
_SEARCHED = 100
"""`sensitivity` looks for a change of the answer up to this many times a factor."""
_MOST_LOG_ODDS = 20.0
"""Where a fit stops, if the cases would take it to infinity."""


class Open(NamedTuple):
    """The key of the part that has the variable: which lines hold, in each of its cells."""

    held: list[int]
    """Those that are known to, and the base."""
    axes: list[tuple[list[int], Floats]]
    """For each member of the scope, the lines that it decides, and [line, state] if they hold."""

    def total(self, by_line: Any) -> Any:
        total = by_line[self.held].sum()
        for lines, holds in self.axes:
            total = np.add.outer(total, np.where(holds, by_line[lines, None], 0).sum(axis=0))
        return total


@dataclass(frozen=True, eq=False, kw_only=True)
class Logistic(Conditional):
    """There is a row for each condition, with its factor, and a last one for the base.

    Only the column of `state` counts. The other has 1 beside a factor, and what the base leaves.
    """

    state: int
    """The position of the one whose odds these are."""

    number_fields: ClassVar[tuple[str, ...]] = ("rows", "conditions", "cases")

    @property
    def probabilities(self) -> None:
        return None

    @property
    def comparable_rows(self) -> Floats:
        """The risk when that line alone holds."""
        logs = self.log_odds
        return self.from_odds(np.append(logs[:-1], 0) + logs[-1])

    @property
    def log_odds(self) -> Floats:
        """What each row adds."""
        if self.rows.dtype == object:
            raise AbduceError(
                "not-polynomial",
                f"the answer depends on the odds ratios of {self.variable}, which have no formula",
                "`sensitivity` says how much each number matters",
            )
        own = self.rows[:, self.state]
        with np.errstate(divide="ignore"):
            logs = np.append(np.log(own[:-1]), np.log(own[-1]) - np.log1p(-own[-1]))
        return logs.clip(-1e4, 1e4)

    def with_log_odds(self, logs: Floats) -> Self:
        rows = np.ones(self.rows.shape)
        rows[:, self.state], rows[-1] = np.exp(logs), self.from_odds(logs[-1])
        return self.with_rows(rows)

    def from_odds(self, log_odds: Any) -> Floats:
        """Probabilities, with a last axis for the variable."""
        signs = (1, -1) if self.state else (-1, 1)
        return np.asarray(np.exp(-np.logaddexp(0, np.multiply.outer(log_odds, signs))))

    def fits(self, size: int, parent_sizes: Sizes) -> bool:
        return (
            super().fits(size, parent_sizes)
            and self.rows.shape == (len(self.conditions) + 1, 2)
            and bool(self.rows.min() >= 0 and self.rows[-1].max() <= 1)
        )

    def headings(self, variables: Variables) -> tuple[Sequence[str], Sequence[str]]:
        return ["when"], [variables[self.variable].states[self.state]]

    def caption(self, row: int, variables: Variables) -> str:
        return spelled(self.conditions[row], variables) if row < len(self.conditions) else "base"

    def entries(self, row: int) -> list[str]:
        return ["odds × " * (row < len(self.conditions)) + super().entries(row)[self.state]]

    def reordered(self, orders: Orders) -> Self:
        order = orders.get(self.variable, range(2))
        return replace(super().reordered(orders), state=order.index(self.state))

    def holding(self, known: Mapping[str, int]) -> Self:
        """The first of the lines that hold takes the factors of the others."""
        logs, left = self.log_odds, [each.given(known) for each in self.conditions]
        held = [line for line, each in enumerate(left) if each is True]
        kept = {line: each for line, each in enumerate(left) if not isinstance(each, bool)}
        for line in held[:1]:
            kept[line], logs[line] = self.conditions[line], logs[held].sum()
        conditions, lines = tuple(kept.values()), [*kept, len(left)]
        return type(self)(
            self.variable,
            variables_in(conditions),
            rows=self.rows[lines],
            conditions=conditions,
            state=self.state,
        ).with_log_odds(logs[lines])

    def parts(self, parents: Sequence[str], known: Mapping[str, int], sizes: Sizes) -> list[Part]:
        """A line that is known to hold, or not to, takes up no room."""
        wiring, held = Wiring(parents, sizes), [len(self.conditions)]
        deciding: dict[Member, dict[int, Sequence[int]]] = {}
        for line, condition in enumerate(self.conditions):
            if not isinstance(left := condition.given(known), bool):
                member, truth = wiring.signal(left)
                deciding.setdefault(member, {})[line] = truth
            elif left:
                held.append(line)
        axes = [(list(each), np.array(list(each.values()))) for each in deciding.values()]
        wiring.add((*deciding, self.variable), Open(held, axes))
        return wiring.parts

    def own_factor(self, key: Open, sizes: Sizes) -> Floats:
        if 2 * prod(holds.shape[1] for _, holds in key.axes) > limits.TABLE_ENTRIES:
            raise TooLarge(
                f"{len(key.axes)} of the risk factors of {self.variable} are unknown, which is"
                " too many to work with exactly",
                "observe some of them, or use `query` for an estimate",
            )
        return self.from_odds(key.total(self.log_odds))

    def add_own_gradient(self, key: Open, by_factor: Floats, total: Floats) -> None:
        slopes = by_factor[..., self.state] - by_factor[..., 1 - self.state]
        slopes = slopes * self.factor(key, {}).prod(axis=-1)
        by_log = np.zeros(len(self.rows))
        by_log[key.held] = slopes.sum()
        for lines, holds in key.axes:
            by_log[lines] = holds @ slopes.reshape(len(slopes), -1).sum(axis=1)
            slopes = slopes.sum(axis=0)
        own = self.rows[:, self.state]
        scale = np.append(own[:-1], own[-1] * (1 - own[-1]))
        total[:, self.state] += by_log / np.where(scale > 0, scale, np.inf)

    def chances(self, worlds: Worlds) -> Floats:
        *factors, base = self.log_odds
        total = np.full(worlds.count, base)
        for condition, factor in zip(self.conditions, factors, strict=True):
            total += factor * condition.holds(worlds.values)
        return self.from_odds(total).T

    def always_allows(self, weights: Sequence[float]) -> bool:
        return any(weights) and bool(np.abs(self.log_odds).sum() < 700)

    def stated(self, variable: Variable) -> Bools:
        return np.array([not self.state, self.state], bool)

    def number(self, row: int, state: int, variables: Mapping[str, Variable]) -> Number:
        effect = variables[self.variable].phrase(state)
        if row == len(self.conditions):
            return Number(f"base -> {effect}", is_linear=False)
        high = _SEARCHED * float(self.rows[row, state])
        return Number(f"{self.caption(row, variables)} -> odds of {effect}", 0.0, high, False)

    def with_parameters(self, parameters: Parameters) -> Self:
        new = super().with_parameters(parameters)
        for use in self.uses:
            value, is_base = new.rows[use.row, use.state], use.rest is not None
            if value <= 0 or (is_base and value >= 1):
                limit = (
                    "a base must be between 0 and 1" if is_base else "an odds ratio must be above 0"
                )
                raise use.expression.refusal("bad-number", f"is {value:g}, but {limit}", parameters)
        return new

    def estimator(self, training: Training) -> Estimator:
        return Regression(self, training)


@dataclass(frozen=True, eq=False, kw_only=True)
class _ByPattern(Logistic):
    """A row of probabilities for each set of lines that hold, so that the engine counts those."""

    def fits(self, size: int, parent_sizes: Sizes) -> bool:
        return True

    def always_allows(self, weights: Sequence[float]) -> bool:
        return any(weights)

    def chances(self, worlds: Worlds) -> Floats:
        return Conditional.chances(self, worlds)  # From its parts, as its rows are no odds.

    def _row_of(self, key: Open) -> Ints:
        return np.asarray(key.total(np.append(2 ** np.arange(len(self.conditions)), 0)))

    def own_factor(self, key: Open, sizes: Sizes) -> Floats:
        return self.rows[self._row_of(key)]

    def add_own_gradient(self, key: Open, by_factor: Floats, total: Floats) -> None:
        np.add.at(total, self._row_of(key).ravel(), by_factor.reshape(-1, 2))


class Regression(Estimator):
    """The numbers are `log_odds`, and the statistics count each state in each pattern of lines.

    The prior has, for each line, imaginary cases in which it alone holds, and for the base none.
    """

    def __init__(self, given: Logistic, training: Training) -> None:
        self._given, self._weights, codes = given, training.weights, training.columns
        lines, self._effect = len(given.conditions), codes[given.variable]
        self.known = self._effect >= 0
        self._whole = np.all([self.known, *(codes[name] >= 0 for name in given.parents)], axis=0)
        holding = np.array([each.holds(codes) for each in given.conditions], bool)
        holding = holding.reshape(lines, len(self.known)).T
        patterns = np.vstack([np.eye(lines + 1, lines, dtype=bool), holding])
        has_gaps = any(each.dtype.kind == "i" and (each < 0).any() for each in codes.values())
        if has_gaps and lines <= MOST_LINES_WITH_GAPS:
            bits = 2 ** np.arange(lines, dtype=np.int32)
            places, patterns = (
                patterns @ bits,
                np.arange(2**lines, dtype=np.int32)[:, None] & bits > 0,
            )
        else:
            packed = np.packbits(np.pad(patterns, ((0, 0), (0, 1))), axis=1)
            keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
            _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
            patterns = patterns[firsts]
        self._design = np.column_stack([patterns, np.ones(len(patterns), bool)])
        alone, self._place = np.split(places, [lines + 1])
        self._stated = np.array([given.worth(row) for row in range(lines + 1)])
        self.worth, self._free = training.prior(self._stated), ~given.held_rows
        self.prior = np.zeros((len(patterns), 2))
        expected = given.from_odds(self._design[alone] @ given.log_odds)
        self.prior[alone] = expected * (self.worth * self._free)[:, None]

    def count(self, cases: Ints) -> Floats:
        cases = cases[self._whole[cases]]
        cells = 2 * self._place[cases] + self._effect[cases]
        weights = None if self._weights is None else self._weights[cases]
        return np.bincount(cells, weights, self.prior.size).astype(float).reshape(-1, 2)

    def _occurring(self, statistics: Floats) -> tuple[Floats, Floats]:
        used = statistics.any(axis=1)
        return self._design[used].astype(float), statistics[used]

    def cases_in(self, statistics: Floats) -> Floats:
        """Those in which the line holds; for the base, those in which none does."""
        design, counts = self._occurring(statistics)
        design[:, -1] = design.sum(axis=1) == 1
        return np.asarray(counts.sum(axis=1) @ design * self._free)

    def log_likelihood(self, numbers: Floats, statistics: Floats) -> float:
        design, counts = self._occurring(statistics)
        chances = np.maximum(self._given.from_odds(design @ numbers), 1e-300)
        return float((counts * np.log(chances)).sum())

    def _slopes(self, numbers: Floats, statistics: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood's derivatives by the free numbers, and its curvature."""
        design, counts = self._occurring(statistics)
        chances, totals, state = (
            self._given.from_odds(design @ numbers),
            counts.sum(axis=1),
            self._given.state,
        )
        design *= self._free
        slopes = (counts[:, state] - totals * chances[:, state]) @ design
        return slopes, (design.T * (totals * chances.prod(axis=1))) @ design

    def fit(self, statistics: Floats) -> Floats:
        """Newton's method, from the expert's numbers. What the cases leave open stays theirs."""
        counts, numbers = statistics + self.prior, self._given.log_odds
        low, high = np.minimum(numbers, -_MOST_LOG_ODDS), np.maximum(numbers, _MOST_LOG_ODDS)
        reached = self.log_likelihood(numbers, counts)
        for _ in range(200):
            slopes, curvature = self._slopes(numbers, counts)
            step = np.linalg.lstsq(curvature, slopes, rcond=1e-13)[0] * self._free
            step /= max(1, np.abs(step).max() / 4)
            while np.abs(step).max() > 1e-10:
                tried = (numbers + step).clip(low, high)
                if (value := self.log_likelihood(tried, counts)) > reached:
                    numbers, reached = tried, value
                    break
                step /= 2
            else:
                break
        return numbers

    def stand_ins(self, numbers: Floats, cases: Ints) -> Iterator[tuple[Logistic, None]]:
        given = self._given
        if len(given.conditions) > MOST_LINES_WITH_GAPS:
            raise TooLarge(
                f"the logistic of {given.variable} has {len(given.conditions)} lines, and at most"
                f" {MOST_LINES_WITH_GAPS} can be learned from cases with gaps",
                "fill the gaps, or leave out those cases: whole cases can teach any number",
            )
        rows = given.from_odds(self._design @ numbers)
        fields: dict[str, Any] = {"conditions": given.conditions, "state": given.state}
        yield _ByPattern(given.variable, given.parents, rows=rows, **fields), None

    def inferred(self, numbers: Floats, cases: Ints, answers: Mapping[str, Floats]) -> Floats:
        slopes = answers.get(self._given.variable, 0.0)
        return self._given.from_odds(self._design @ numbers) * slopes

    def shake(self, numbers: Floats, name: str, rng: "np.random.Generator", afresh: bool) -> None:
        numbers += rng.normal(0, 1 if afresh else 0.05, len(numbers)) * self._free

    def axes(self, numbers: Floats, statistics: Floats) -> Axes:
        """Each is as near to one line's number as it can be while they share no information."""
        filled = self.worth + self.cases_in(statistics)
        curvature = self._slopes(numbers, statistics + self.prior)[1]
        scale = 1 / np.sqrt(np.where(curvature.diagonal() > 0, curvature.diagonal(), np.inf))
        sizes, directions = np.linalg.eigh(scale[:, None] * curvature * scale)
        root = directions / np.sqrt(np.where(sizes > 1e-12, sizes, np.inf)) @ directions.T
        turns = scale[:, None] * root * np.sqrt(filled)
        return Axes(
            np.arange(len(numbers)),
            self._free & (scale > 0),
            {self._given.variable: slice(0, len(numbers))},
            nudged=lambda move: numbers + turns @ move,
            scores=lambda counts: self._slopes(numbers, counts)[0] @ turns,
        )

    def learned(self, numbers: Floats, statistics: Floats, worth: Floats) -> Iterator[Logistic]:
        given = self._given
        moved = np.abs(numbers - given.log_odds) > 1e-9
        rows = np.where(moved[:, None], given.with_log_odds(numbers).rows, given.rows)
        cases = np.where(moved | (worth > self.worth), worth, self._stated)
        yield replace(given, rows=rows, cases=cases)

    def remarks(self, numbers: Floats, statistics: Floats) -> Iterator[Diagnostic]:
        given = self._given
        if (np.abs(numbers - given.log_odds) > _MOST_LOG_ODDS / 2).any():
            message = (
                f"some lines of {given.variable} settle every case, so their odds have no bound"
            )
            remedy = "learn with a prior, or from more cases"
            yield Diagnostic("separation", message, help=remedy, severity="warning")
        if held := int(given.held_rows.sum()):
            message = f"kept {words.count(held, 'line')} of {given.variable} with a named parameter"
            remedy = "write a plain number in its place to have it learned"
            yield Diagnostic("named-parameter", message, help=remedy, severity="advice")
