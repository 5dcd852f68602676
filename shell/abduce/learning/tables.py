"""Plain tables that have no numbers yet, end to end in one vector, and worked on all at once.

Shrinkage is worked out here for all learning. The classifier also fits and predicts here while
its cases are few, since building networks and planning for them would take most of its time.
"""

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


class Completions(NamedTuple):
    """Every way to fill the gaps of some cases. Those of a case are together."""

    firsts: Ints
    """Where each case's begin."""
    owners: Ints
    """The case of each."""
    codes: Ints
    cells: Ints
    """The probabilities that tell the completions of a case apart."""
    users: Ints
    """The completion that each of those is a factor of."""

    def shares(self, logs: Floats) -> Floats:
        """Each one's probability given its case, from the logarithms of the tables."""
        joint = _sums(self.users, logs.take(self.cells), len(self.owners))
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
        self.code_type = code_type(max(sizes))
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
        table_of, less = self._table_of, np.array([[[0]], [[1]]])
        starts = self._starts.take(table_of)
        places = np.arange(len(counts)) - starts
        firsts = starts + places % states

        def pooled(cells: Ints, size: Ints) -> Floats:
            sums = _sums(cells, counts[None].repeat(len(cells), 0))
            return np.asarray(np.maximum(sums.take(cells) - less, 0) + 1 / size)

        # Counts are pooled in the cell in which the other parents have their first states.
        odds = overall = pooled(firsts[None], states)
        if (axes := len(self._shapes) - 1) > 1:
            stride, size = self._strides[:-1].take(table_of, 1), self._shapes[:-1].take(table_of, 1)
            apart = len(counts) * np.arange(axes)[:, None]
            alone = pooled(firsts + apart + places // stride % size * stride, size)
            acts = self._is_member[:-1] & self._is_member[-3]
            odds = odds * np.multiply.reduce(
                alone / (overall + 1), 1, where=acts.take(table_of, 1), keepdims=True
            )
        whole, without = odds[:, 0]
        total = self._totals(whole)
        return whole / total, without / (total - whole + without)

    def fit(
        self, codes: Ints, weights: Floats | None, reaches: Bools, settings: Settings
    ) -> Fitted | None:
        """By EM, if the gaps are few enough to try every way of filling them.

        There must be a table for each variable. `reaches` is [ancestor, descendant], or itself.
        """
        if codes.size > _MOST_CODES or settings.prior_cases == 0:
            return None
        weights = np.ones(codes.shape[1]) if weights is None else weights
        is_whole = np.bitwise_or.reduce(codes.take(self._members, 0)) >= 0
        cells = self._cells(codes) * is_whole
        seen = _sums(cells, weights * is_whole, len(self._row_of))
        seen += self.prior(seen, settings.shrink, settings.prior_cases)
        numbers, worths = self.normalised(seen)
        acts = _matters(reaches, codes >= 0) > is_whole
        if not len(gappy := np.logical_or.reduce(acts).nonzero()[0]):
            return Fitted(numbers, worths)
        if not (filled := self._completions(codes.take(gappy, 1), acts.take(gappy, 1))):
            return None
        own, logs = weights.take(gappy).take(filled.owners), np.log(numbers)
        least = settings.tolerance * np.add.reduce(weights) / 2
        for _ in range(settings.iterations):
            expected = (own * filled.shares(logs)).take(filled.users)
            counts = seen + _sums(filled.cells, expected, len(seen))
            numbers = counts / self._totals(counts)
            before, logs = logs, np.log(numbers)
            if np.add.reduce(counts * (logs - before)) <= least:
                break
        return Fitted(numbers, worths)

    def posteriors(self, fitted: Fitted, codes: Ints, target: int, reaches: Bools) -> Floats | None:
        """For each case a line of the target's probabilities, on the same terms as `fit`."""
        if not 0 < codes.size <= _MOST_CODES:
            return None
        known, size = codes >= 0, self._sizes.item(target)
        known[target] = True
        if not (filled := self._completions(codes, _matters(reaches, known))):
            return None
        shares = filled.shares(np.log(fitted.probabilities))
        return _sums(filled.owners * size + filled.codes[target], shares).reshape(-1, size)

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

    def _cells(self, codes: Ints) -> Ints:
        """Where each case falls in each table."""
        places = codes.take(self._members, 0) * self._steps[..., None]
        return np.asarray(np.add.reduce(places, 0, places.dtype) + self._starts[:, None])

    def _completions(self, codes: Ints, acts: Bools) -> Completions | None:
        """`acts` is [table, case], and other gaps stay. None if there are too many ways."""
        gaps = (codes < 0) & acts
        spans = np.where(gaps, self._sizes[:, None], 1).cumprod(axis=0)
        counts, most = spans[-1], _MOST_CODES // len(codes)
        ends = counts.cumsum()
        # A product that overflows has passed the limit on its way.
        if spans.item(spans.argmax()) > most or ends.item(-1) > most:
            return None
        firsts, owners = ends - counts, np.arange(len(counts)).repeat(counts)
        filled = codes.take(owners, 1)
        # A completion's number within its case has a digit for each gap.
        column, at = np.divmod(gaps.take(owners, 1).ravel().nonzero()[0], len(owners))
        case, sizes = owners.take(at), self._sizes.take(column)
        filled[column, at] = (at - firsts.take(case)) * sizes // spans[column, case] % sizes
        used = acts.take(owners, 1).ravel().nonzero()[0]
        return Completions(
            firsts, owners, filled, self._cells(filled).take(used), used % len(owners)
        )


def _sums(places: Ints, terms: Floats, size: int = 0) -> Floats:
    return np.bincount(places.ravel(), terms.ravel(), size)  # type: ignore[return-value]


def _matters(reaches: Bools, known: Bools) -> Bools:
    """By variable and case. With nothing known at or below it, a variable's table sums to 1."""
    return np.asarray(reaches.astype(np.float32).dot(known.astype(np.float32)) > 0)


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
