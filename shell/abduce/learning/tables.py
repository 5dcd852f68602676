"""Plain tables that have no numbers yet, end to end in one vector, and worked on all at once.

Shrinkage is worked out here for all learning. The classifier also fits and predicts here while
its cases are few, since building networks and planning for them would take most of its time.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from abduce.learning.sample import Sample
from abduce.learning.scores import Family
from abduce.learning.settings import Settings
from abduce.model.arrays import Bools, Floats, Ints
from abduce.model.cases import code_type
from abduce.model.distributions import Distribution, Table
from abduce.model.distributions.fitting import count_table
from abduce.model.network import Network

_WORTHS = 2.0 ** np.arange(-2, 9)[:, None]
"""The numbers of imaginary cases that are tried for the simpler table."""
_EVEN = 2.0
"""Cases spread evenly besides. Without them, small samples give overconfident tables."""
_MOST_CODES = 2**20
"""In all the completions together. With more, the engine's plan pays for itself."""
_SPARE_COMPLETIONS = 50_000
"""No case has more than its share of these, or else 32."""
_MOST_SKIPPED = 0.05
"""The gaps in this share of the cases need not be filled. They add the families that are whole."""


class Completions(NamedTuple):
    """Every way to fill the gaps of some cases. Those of a case are together."""

    cases: Ints
    firsts: Ints
    """Where each case's begin."""
    owners: Ints
    """For each, a position in `cases`."""
    codes: Ints

    def shares(self, logs: Floats) -> Floats:
        """Each one's probability given its case, from the logarithms [table, completion]."""
        joint = np.add.reduce(logs)
        weights = np.exp(joint - np.maximum.reduceat(joint, self.firsts).take(self.owners))
        return np.asarray(weights / np.add.reduceat(weights, self.firsts).take(self.owners))


class Fitted(NamedTuple):
    probabilities: Floats
    worths: Floats
    """For each row, in cases."""


class Tables:
    """Variables are positions, and the child is the last of a family. Codes have a line each."""

    def __init__(self, families: Sequence[Family], sizes: Sequence[int]) -> None:
        self._families, self._sizes = families, np.array(sizes)
        # Smaller families are padded in front, with axes of length 1.
        most = max(map(len, families))
        members = np.array([(-1,) * (most - len(each)) + each for each in families]).T
        self._is_member = members >= 0
        self._members = np.where(self._is_member, members, members[-1])
        self._shapes = np.where(self._is_member, self._sizes.take(members), 1)
        spans = self._shapes[::-1].cumprod(axis=0)[::-1]
        self._strides, lengths = spans // self._shapes, spans[0]
        self._starts = lengths.cumsum() - lengths
        # Narrow integers are several times faster.
        self._steps = (self._strides * self._is_member).astype(code_type(max(lengths.tolist()) + 1))
        self._table_of = np.arange(len(families)).repeat(lengths)
        widths = self._shapes[-1].repeat(lengths // self._shapes[-1])
        self._row_of = np.arange(len(widths)).repeat(widths)
        self._row_starts = widths.cumsum() - widths

    def prior(self, counts: Floats, shrink: bool, even: float | None) -> Floats:
        """The imaginary cases in each cell: some spread evenly, and any that shrinking borrows.

        It borrows as many as let each case be best predicted from all the others.
        """
        table_of = self._table_of
        states = self._shapes[-1].take(table_of)
        if not shrink or len(self._shapes) == 1:
            return np.asarray((1.0 if even is None else even) / states)
        has_parents = self._is_member[-2].take(table_of)
        evenly = (np.where(has_parents, _EVEN, 1) if even is None else even) / states
        mean, without = self._simpler(counts, states)
        same, others = np.maximum(counts - 1, 0), np.maximum(self._totals(counts) - 1, 0)
        chances = (same + evenly + _WORTHS * without) / (others + evenly * states + _WORTHS)
        fits = np.add.reduceat(np.log(chances, out=chances) * counts, self._starts, axis=1)
        worths = _WORTHS.take(np.rint(fits * 1e6).argmax(axis=0)) * self._is_member[-2]
        return np.asarray(evenly + worths.take(table_of) * mean)

    def _simpler(self, counts: Floats, states: Ints) -> tuple[Floats, Floats]:
        """The tables if each parent acted alone, or with a single parent, if it did not act at all.

        Also each cell as it would be without one of that cell's own cases.
        """
        table_of, less = self._table_of, np.array([[0], [1]])
        starts = self._starts.take(table_of)
        places = np.arange(len(counts)) - starts
        firsts = starts + places % states

        def pooled(cells: Ints, size: Ints) -> Floats:
            return np.asarray(np.maximum(np.bincount(cells, counts)[cells] - less, 0) + 1 / size)

        # Counts are pooled in the cell in which the other parents have their first states.
        odds = overall = pooled(firsts, states)
        for axis in range(len(self._shapes) - 1) if len(self._shapes) > 2 else ():
            stride, size = self._strides[axis].take(table_of), self._shapes[axis].take(table_of)
            alone = pooled(firsts + places // stride % size * stride, size)
            acts = self._is_member[min(axis, len(self._shapes) - 3)].take(table_of)
            odds = np.where(acts, odds * alone / (overall + 1), odds)
        whole, without = odds
        total = self._totals(whole)
        return whole / total, without / (total - whole + without)

    def fit(self, codes: Ints, weights: Floats | None, settings: Settings) -> Fitted | None:
        """By EM, if the gaps are few enough to try every way of filling them."""
        if codes.size > _MOST_CODES or settings.prior_cases == 0:
            return None
        weights = np.ones(codes.shape[1]) if weights is None else weights
        is_whole = np.bitwise_or.reduce(codes.take(self._members, 0)) >= 0
        cells = self._cells(codes) * is_whole
        seen = self._counts(cells, weights * is_whole)
        prior = self.prior(seen, settings.shrink, settings.prior_cases)
        numbers, worths = self.normalised(prior + seen)
        gappy, total = (~np.logical_and.reduce(is_whole)).nonzero()[0], np.add.reduce(weights)
        if (excess := np.add.reduce(weights.take(gappy)) - _MOST_SKIPPED * total) <= 0:
            return Fitted(numbers, worths)
        filled = self._completions(codes, gappy)
        if np.add.reduce(own := weights.take(filled.cases)) < excess:
            return None
        # Only the families with a gap tell one completion from another.
        lacks = ~is_whole.take(filled.cases, 1)
        tables = np.logical_or.reduce(lacks, 1).nonzero()[0]
        cells = self._cells(filled.codes, tables)
        own = (lacks.take(tables, 0) * own).take(filled.owners, 1)
        logs = np.log(numbers)
        for _ in range(settings.iterations):
            counts = prior + seen + self._counts(cells, own * filled.shares(logs.take(cells)))
            numbers = counts / self._totals(counts)
            before, logs = logs, np.log(numbers)
            if 2 * counts @ (logs - before) <= settings.tolerance * total:
                break
        return Fitted(numbers, worths)

    def posteriors(
        self, fitted: Fitted, codes: Ints, target: int, reaches: Bools
    ) -> tuple[Ints, Floats]:
        """The cases with few enough gaps, and for each a line of the target's probabilities.

        There must be a table for each variable. `reaches` is [ancestor, descendant], or itself.
        """
        size = self._sizes.item(target)
        if codes.size > _MOST_CODES:
            return np.empty(0, int), np.empty((0, size))
        # A variable with nothing known at or below it sums to 1, so its gap can stay.
        known = codes >= 0
        known[target] = True
        matters = reaches.astype(np.float32) @ known > 0
        filled = self._completions(codes * matters, np.arange(codes.shape[1]))
        logs = np.log(fitted.probabilities).take(self._cells(filled.codes))
        shares = filled.shares(logs * matters.take(filled.cases.take(filled.owners), 1))
        places = filled.owners * size + filled.codes[target]
        beliefs = np.bincount(places, shares, size * len(filled.cases)).astype(float, copy=False)
        return filled.cases, beliefs.reshape(-1, size)

    def named(self, fitted: Fitted, blanks: Sequence[Distribution]) -> Iterator[Table]:
        """In place of the distributions that have only the same families."""
        numbers = np.split(fitted.probabilities, self._starts[1:])
        worths = np.split(fitted.worths, self._row_of[self._starts[1:]])
        for blank, family, own, cases in zip(blanks, self._families, numbers, worths, strict=True):
            table = Table.of(blank.variable, blank.parents, own.reshape(self._sizes[[*family]]))
            yield replace(table, cases=cases, source=blank.source)

    def normalised(self, counts: Floats) -> Fitted:
        worths = np.add.reduceat(counts, self._row_starts)
        return Fitted(counts / worths.take(self._row_of), worths)

    def _totals(self, counts: Floats) -> Floats:
        """The sum of each cell's row."""
        return np.add.reduceat(counts, self._row_starts).take(self._row_of)

    def _cells(self, codes: Ints, tables: Ints | slice = slice(None)) -> Ints:
        """Where each case falls in each table."""
        places = codes.take(self._members[:, tables], 0) * self._steps[:, tables, None]
        own = np.add.reduce(places, 0, places.dtype)
        return np.asarray(own + self._starts[tables, None])

    def _counts(self, cells: Ints, weights: Floats) -> Floats:
        return np.bincount(cells.ravel(), weights.ravel(), len(self._row_of))  # type: ignore[return-value]

    def _completions(self, codes: Ints, cases: Ints) -> Completions:
        """Of those of the cases that have few."""
        most = max(32, _SPARE_COMPLETIONS // max(codes.shape[1], 1))
        ways = np.where(codes.take(cases, 1) < 0, self._sizes[:, None], 1)
        is_few = np.add.reduce(np.log(ways)) <= math.log(most + 0.5)
        ways = ways.compress(is_few, 1)
        spans = ways.cumprod(axis=0)
        ends = spans[-1].cumsum()
        count = int(ends.searchsorted(_MOST_CODES // len(codes), "right"))
        cases, counts = cases[is_few][:count], spans[-1, :count]
        firsts, owners = ends[:count] - counts, np.arange(count).repeat(counts)
        filled = codes.take(cases, 1).repeat(counts, axis=1)
        # A completion's number within its case has a digit for each gap.
        column, at = np.divmod((filled.ravel() < 0).nonzero()[0], max(len(owners), 1))
        case, sizes = owners.take(at), self._sizes.take(column)
        filled[column, at] = (at - firsts.take(case)) * sizes // spans[column, case] % sizes
        return Completions(cases, firsts, owners, filled)


def with_priors(network: Network, sample: Sample, even: float | None) -> Network:
    """Gives shrunk starting numbers to each table that has none, if all its family have columns."""
    blanks, families, counts = [], [], []
    for own in map(network.distributions.__getitem__, network.unnumbered):
        family = (*own.parents, own.variable)
        sizes = [network.sizes[name] for name in family]
        if own.parents and not own.tie and all(sizes) and sample.columns.keys() >= set(family):
            blanks.append(own)
            families.append(tuple(network.position[name] for name in family))
            counts.append(count_table([sample.columns[n] for n in family], sizes, sample.weights))
    if not blanks:
        return network
    tables = Tables(families, list(network.sizes.values()))
    prior = tables.prior(np.concatenate(counts, axis=None, dtype=float), True, even)
    return network.replacing(tables.named(tables.normalised(prior), blanks))
