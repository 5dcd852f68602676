"""A real variable that is linear in its real parents, with normal noise."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from abduce.model.arrays import Bools, Floats, Ints
from abduce.model.distributions.base import (
    DEFAULT_CASES,
    Discrete,
    Distribution,
    Estimator,
    Persistence,
    Sizes,
    Variables,
)
from abduce.model.distributions.fitting import Axes, Training, plain
from abduce.model.distributions.table import Table, Tabular
from abduce.model.worlds import Worlds
from abduce.support import words
from abduce.support.errors import Diagnostic

_LEAST_VARIANCE = 1e-12
"""As a share of the column's own. Below this, a variance is rounding noise."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Gaussian(Tabular):
    """For each row, normal with the mean `intercept + weights · real parents`."""

    real_parents: tuple[str, ...] = ()
    intercepts: Floats
    weights: Floats
    """A line for each row, a column for each real parent."""
    sds: Floats
    row_lines: Sequence[int] = ()
    cases: Floats | None = None

    has_numbers: ClassVar[bool] = True
    persistence: ClassVar[Persistence] = "same_noise"
    number_fields: ClassVar[tuple[str, ...]] = ("row_of", "intercepts", "weights", "sds", "cases")

    @property
    def numbers(self) -> Floats:
        """A line for each row: its intercept, its weights and its standard deviation."""
        return np.column_stack([self.intercepts, self.weights, self.sds])

    @property
    def discrete_parents(self) -> tuple[str, ...]:
        return tuple(parent for parent in self.parents if parent not in self.real_parents)

    @property
    def constant(self) -> float | None:
        return None if self.parents or self.sds.any() else float(self.intercepts[0])

    def renamed(self, names: Mapping[str, str]) -> Self:
        reals = tuple(names.get(parent, parent) for parent in self.real_parents)
        return replace(super().renamed(names), real_parents=reals)

    def idle_parents(self, sizes: Sizes) -> list[str]:
        weighed = zip(self.real_parents, self.weights.T, strict=True)
        unweighted = [parent for parent, weights in weighed if not weights.any()]
        return self._constant_along(self.numbers[self.row_of]) + unweighted

    @classmethod
    def of(cls, name: str, weights: Mapping[str, float], mean: float = 0, sd: float = 0) -> Self:
        """A single row, with a weight for each real parent."""
        return cls(
            name,
            tuple(weights),
            real_parents=tuple(weights),
            row_of=np.zeros((), int),
            intercepts=np.array([mean], float),
            weights=np.array([list(weights.values())], float),
            sds=np.array([sd], float),
        )

    @classmethod
    def blank(cls, given: Distribution, sizes: Sizes) -> Self:
        """With a row for each combination, whose numbers only hold a place."""
        reals = tuple(parent for parent in given.parents if not sizes[parent])
        shape = [sizes[parent] for parent in given.parents if sizes[parent]]
        rows = math.prod(shape)
        return cls(
            given.variable,
            given.parents,
            given.source,
            real_parents=reals,
            row_of=np.arange(rows).reshape(shape),
            intercepts=np.zeros(rows),
            weights=np.zeros((rows, len(reals))),
            sds=np.ones(rows),
            cases=np.ones(rows),
        )

    def estimator(self, training: Training) -> Estimator | None:
        names = (*self.real_parents, self.variable)
        if not all(name in training.columns for name in names):
            return None
        readings = np.column_stack([training.columns[name] for name in names])
        return (
            None if np.isnan(readings).any(axis=1).all() else Regression(self, training, readings)
        )

    @property
    def row_count(self) -> int:
        return len(self.sds)

    def headings(self, variables: Variables) -> tuple[Sequence[str], Sequence[str]]:
        return self.discrete_parents, ("mean", "sd")

    def entries(self, row: int) -> list[str]:
        weights = zip(self.real_parents, self.weights[row].tolist(), strict=True)
        terms = "".join(f" {'-' if w < 0 else '+'} {abs(w):g} * {name}" for name, w in weights if w)
        return [f"{self.intercepts[row]:g}{terms}", f"{self.sds[row]:g}"]

    def line_in(self, worlds: Worlds) -> tuple[Floats, dict[str, Floats], Floats]:
        """In each world, the intercept, each real parent's weight and the standard deviation."""
        rows = self.row_of.take(worlds.index(self.discrete_parents))
        weights = dict(zip(self.real_parents, self.weights.T.take(rows, 1), strict=True))
        return self.intercepts.take(rows), weights, self.sds.take(rows)

    def draw(self, worlds: Worlds, random: "np.random.Generator") -> Floats:
        mean, sd = self._normal_in(worlds)
        return mean + sd * random.standard_normal(worlds.count)

    def log_density(self, worlds: Worlds) -> Floats:
        mean, sd = self._normal_in(worlds)
        deviations = (worlds.values[self.variable] - mean) / sd
        logs: Floats = -(deviations**2) / 2 - np.log(sd * (2 * np.pi) ** 0.5)
        return logs

    def extent(self, extents: Mapping[str, tuple[float, float]]) -> tuple[float, float]:
        """From the real parents' extents: the extreme means, and a standard deviation beyond."""
        ends = np.reshape([extents[each] for each in self.real_parents], (-1, 2))
        terms = self.weights[..., None] * ends
        low = self.intercepts + terms.min(axis=2).sum(axis=1) - self.sds
        high = self.intercepts + terms.max(axis=2).sum(axis=1) + self.sds
        return low.min(), high.max()

    def _normal_in(self, worlds: Worlds) -> tuple[Floats, Floats]:
        mean, weights, sd = self.line_in(worlds)
        for parent, weight in weights.items():
            mean += weight * worlds.values[parent]
        return mean, sd

    def fits(self, size: int, parent_sizes: Sizes) -> bool:
        reals = {parent for parent, states in parent_sizes.items() if not states}
        return (
            not size
            and set(self.real_parents) == reals
            and self.row_of.shape == tuple(filter(None, parent_sizes.values()))
            and self.weights.shape == (len(self.sds), len(reals))
            and all(np.isfinite(each).all() for each in (self.intercepts, self.weights, self.sds))
            and bool(self.sds.min() >= 0)
        )


def stated_cases(distribution: Discrete | Gaussian) -> Floats:
    """What each row is worth, with NaN where the author does not say."""
    cases = distribution.cases
    return np.full(distribution.row_count, np.nan) if cases is None else cases


class Regression(Estimator):
    """Least squares for each row, on (1, real parents, variable), centred and scaled for accuracy.

    A row's statistics are the moments of those, and its numbers are its slopes, then its variance.
    The expert's row counts as imaginary cases, whose parents are spread as the expert says.
    Were they spread like the real cases, a few that lie close together could turn the line.
    """

    def __init__(self, gaussian: Gaussian, training: Training, readings: Floats) -> None:
        self._gaussian, self._training, self._name = gaussian, training, gaussian.variable
        self._weights = np.ones(len(readings)) if training.weights is None else training.weights
        self.known = ~np.asarray(np.isnan(readings).any(axis=1))
        mean = partial(np.average, axis=0, weights=self._weights[self.known])
        self._centre = centre = mean(readings[self.known])
        spread = np.sqrt(mean((readings[self.known] - centre) ** 2))
        self._scale = scale = np.where(spread > 1e-12 * np.abs(centre), spread, 1.0)
        self._points = np.column_stack([self.known, (readings - centre) / scale])
        self._points[~self.known] = 0
        rows, pooled = len(gaussian.sds), self._points.T * self._weights @ self._points
        if self._name in training.unnumbered:
            self.worth = np.zeros(rows)
            self._given = _solve(np.tile(pooled, (rows, 1, 1)), np.zeros((1, len(pooled) - 1)))
            self._gaussian = self._unscaled(self._given, np.ones(rows, bool))
        else:
            self.worth = training.prior(stated_cases(gaussian))
            offsets = gaussian.intercepts + gaussian.weights @ centre[:-1] - centre[-1]
            given = np.column_stack([offsets, gaussian.weights * scale[:-1], gaussian.sds])
            self._given = given / scale[-1]
            self._given[:, -1] = np.maximum(self._given[:, -1] ** 2, _LEAST_VARIANCE)
        inputs = np.tile(np.eye(len(pooled) - 1), (rows, 1, 1))
        lift = np.concatenate([inputs, self._given[:, None, :-1]], 1)
        self.prior = lift @ self._imagined(pooled[:-1, :-1] / pooled[0, 0]) @ lift.mT
        self.prior[:, -1, -1] += self._given[:, -1]
        self.prior *= self.worth[:, None, None]

    def count(self, cases: Ints) -> Floats:
        columns, whole = self._training.columns, cases[self.known[cases]]
        for parent in self._gaussian.discrete_parents:
            whole = whole[columns[parent][whole] >= 0]
        return self._moments(self._points, columns, whole, self._weights[whole])

    def cases_in(self, statistics: Floats) -> Floats:
        return statistics[:, 0, 0]

    def log_likelihood(self, numbers: Floats, statistics: Floats) -> float:
        squares = _squared_errors(statistics, numbers[:, :-1])
        return float(self._log_density(statistics[:, 0, 0], squares, numbers[:, -1]).sum())

    def fit(self, statistics: Floats) -> Floats:
        fitted = _solve(self.prior + statistics, self._given[:, :-1])
        return np.where(self._changed(statistics)[:, None], fitted, self._given)

    def stand_ins(self, numbers: Floats, cases: Ints) -> Iterator[tuple[Discrete, Floats]]:
        """The variable stands in as its row, and its reading as a likelihood of each row."""
        gaussian, points = self._gaussian, self._points[cases]
        rows, errors = np.eye(len(numbers)), points[:, -1:] - points[:, :-1] @ numbers[:, :-1].T
        table = Table(self._name, gaussian.discrete_parents, rows=rows, row_of=gaussian.row_of)
        yield table, self._log_density(points[:, :1], errors**2, numbers[:, -1])

    def inferred(self, numbers: Floats, cases: Ints, answers: Mapping[str, Floats]) -> Floats:
        """Hidden readings come as each case's mean over its covariance; NaN for no case."""
        if answers[self._name].ndim == 3:
            return self._expected(cases, answers[self._name])
        points, shares = self._points[cases], answers[self._name] * self._weights[cases, None]
        return np.asarray(np.einsum("cr,ca,cb->rab", shares, points, points))

    def _expected(self, cases: Ints, posteriors: Floats) -> Floats:
        used = ~np.isnan(posteriors[:, 0, 0])
        cases, means, covariances = cases[used], posteriors[used, 0], posteriors[used, 1:]
        points = np.pad((means - self._centre) / self._scale, ((0, 0), (1, 0)), constant_values=1)
        products = points[:, :, None] * points[:, None]
        products[:, 1:, 1:] += covariances / np.outer(self._scale, self._scale)
        states = tuple(self._training.columns[p][cases] for p in self._gaussian.discrete_parents)
        sums = np.zeros_like(self.prior)
        np.add.at(sums, np.broadcast_to(self._gaussian.row_of[states], cases.shape), products)
        return sums

    def shake(self, numbers: Floats, name: str, rng: "np.random.Generator", afresh: bool) -> None:
        sds = np.sqrt(numbers[:, -1]) * (self._gaussian.sds > 0)
        numbers[:, 0] += rng.normal(0, 1 if afresh else 0.05, len(numbers)) * sds

    def axes(self, numbers: Floats, statistics: Floats) -> Axes:
        """For each row, those of its line and then that of its variance."""
        slopes, variances = numbers[:, :-1], numbers[:, -1:]
        inputs = (self.prior + statistics)[:, :-1, :-1]
        sizes, directions = np.linalg.eigh(inputs / np.maximum(inputs[:, :1, :1], 1e-300))
        # Each of these moves a line by one deviation, in the mean square over its cases.
        turns = directions * np.sqrt(variances / np.where(sizes > 1e-12, sizes, np.inf))[:, None]

        def nudged(move: Floats) -> Floats:
            move = move.reshape(numbers.shape)
            line = np.einsum("rab,rb->ra", turns, move[:, :-1])
            return numbers + np.hstack([line, math.sqrt(2) * variances * move[:, -1:]])

        def scores(moments: Floats) -> Floats:
            errors = moments[:, :-1, -1] - np.einsum("rab,rb->ra", moments[:, :-1, :-1], slopes)
            line = np.einsum("rab,ra->rb", turns, errors) / variances
            spread = _squared_errors(moments, slopes) / variances[:, 0] - moments[:, 0, 0]
            return np.column_stack([line, spread / math.sqrt(2)]).ravel()

        row = np.arange(len(numbers)).repeat(numbers.shape[1])
        return Axes(
            row, self._changed(statistics)[row], {self._name: slice(0, len(row))}, nudged, scores
        )

    def learned(self, numbers: Floats, statistics: Floats, worth: Floats) -> Iterator[Gaussian]:
        changed = self._changed(statistics)
        cases = np.where(changed, worth, stated_cases(self._gaussian))
        yield replace(self._unscaled(numbers, changed), cases=cases)

    def remarks(self, numbers: Floats, statistics: Floats) -> Iterator[Diagnostic]:
        name = self._name
        if lost := self._weights[~np.isnan(self._training.columns[name]) & ~self.known].sum():
            cases = words.count(plain(lost), "case")
            message = f"{name} was fitted without {cases} lacking a real parent"
            yield Diagnostic("missing-reading", message, severity="warning")
        if thin := int(self._too_thin(statistics).sum()):
            is_blank = name in self._training.unnumbered
            instead = "the fit to all its cases" if is_blank else "the given numbers"
            message = f"too few cases for {words.count(thin, 'row')} of {name}: used {instead}"
            yield Diagnostic("few-cases", message, severity="warning")

    def _imagined(self, seen: Floats) -> Floats:
        """For each row, the moments of (1, real parents) in one imaginary case."""
        gaussian = self._gaussian
        if not gaussian.real_parents or not self.worth.any():
            return seen
        if (drawn := self._training.imagine(gaussian.parents)) is None:
            # Nobody said. But a slope is stated for a range over which it outweighs the noise.
            spreads = np.diag(seen)[1:] - seen[0, 1:] ** 2
            widest = spreads + (self._centre / self._scale)[:-1] ** 2
            telling = self._given[:, -1:] / np.maximum(self._given[:, 1:-1] ** 2, _LEAST_VARIANCE)
            lacking = np.maximum(np.minimum(telling, widest) - spreads, 0)
            return np.asarray(seen + np.pad(lacking, ((0, 0), (1, 0)))[:, None] * np.eye(len(seen)))
        readings = np.column_stack([drawn[name] for name in gaussian.real_parents])
        ones = np.ones(len(readings))
        points = np.column_stack([ones, (readings - self._centre[:-1]) / self._scale[:-1]])
        sums = self._moments(points, drawn, np.arange(len(ones)), ones)
        # A row that is hardly ever drawn borrows a few draws from the others.
        sums += sums.sum(axis=0) * DEFAULT_CASES / len(ones)
        return np.asarray(sums / sums[:, :1, :1])

    def _moments(
        self, points: Floats, codes: Mapping[str, Ints], cases: Ints, weights: Floats
    ) -> Floats:
        gaussian, columns = self._gaussian, points[cases].T
        states = tuple(codes[parent][cases] for parent in gaussian.discrete_parents)
        rows, count = np.broadcast_to(gaussian.row_of[states], cases.shape), len(gaussian.sds)
        sums = [[np.bincount(rows, a * b * weights, count) for a in columns] for b in columns]
        return np.array(sums, float).T

    def _too_thin(self, moments: Floats) -> Bools:
        """The rows with too few cases to show any spread around a fitted line."""
        return np.asarray(self.worth + moments[:, 0, 0] < moments.shape[1] - 1e-9)

    def _changed(self, moments: Floats) -> Bools:
        return (self._gaussian.sds > 0) & (moments[:, 0, 0] > 0) & ~self._too_thin(moments)

    def _log_density(self, cases: Floats, squares: Floats, variances: Floats) -> Floats:
        spread = np.log(2 * math.pi * variances * self._scale[-1] ** 2)
        return np.asarray(-(cases * spread + squares / variances) / 2)

    def _unscaled(self, numbers: Floats, rows: Bools) -> Gaussian:
        """With these rows from the numbers, and the others exactly as they were."""
        centre, scale, new = self._centre, self._scale, self._gaussian.numbers
        weights = numbers[:, 1:-1] * scale[-1] / scale[:-1]
        intercepts = numbers[:, 0] * scale[-1] + centre[-1] - weights @ centre[:-1]
        new[rows] = np.column_stack([intercepts, weights, np.sqrt(numbers[:, -1]) * scale[-1]])[
            rows
        ]
        return replace(self._gaussian, intercepts=new[:, 0], weights=new[:, 1:-1], sds=new[:, -1])


def _solve(moments: Floats, start: Floats) -> Floats:
    """Slopes and variances. What the cases cannot tell apart stays as it is in `start`."""
    inputs = moments[:, :-1, :-1]
    unexplained = moments[:, :-1, -1:] - inputs @ start[..., None]
    slopes = start + (np.linalg.pinv(inputs, rcond=1e-12, hermitian=True) @ unexplained)[..., 0]
    variances = _squared_errors(moments, slopes) / np.maximum(moments[:, 0, 0], 1e-300)
    return np.column_stack([slopes, np.maximum(variances, _LEAST_VARIANCE)])


def _squared_errors(moments: Floats, slopes: Floats) -> Floats:
    error = np.column_stack([-slopes, np.ones(len(slopes))])
    return np.asarray(np.einsum("ra,rab,rb->r", error, moments, error))
