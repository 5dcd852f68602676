"""How well a set of parents explains a variable. Scores are natural logs; higher is better."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abduce.model.arrays import Floats, Ints
from abduce.model.cases import MISSING
from abduce.model.distributions.fitting import cell_numbers
from abduce.support.budget import DEFAULT, Budget
from abduce.support.caching import cached_property

Words = NDArray[np.uint64]
Counts = NDArray[Any]
"""Integers, unless the cases have weights."""
Family = tuple[int, ...]
"""Columns by position."""

BDEU_CASES = 1.0
"""The equivalent sample size."""
LARGEST_TABLE = 100_000
"""The search adds no link that would give a variable more probabilities than this."""

_BAYESIAN = ("bdeu", "k2")
_WORDS_AT_ONCE = 2**17
"""As many as stay in the processor's cache."""
_FEW_WORDS = 2**11
"""With no more in all, intersecting every one is quicker than working out which can be spared."""
_MOST_CELLS = 1024
_MOST_LOOKED_UP = 2**17
_WORDS_PER_CODE = 2
"""Intersecting this many words of bits takes as long as counting one code."""

_sum = np.add.reduce
"""The method `sum` goes through Python, which doubles its time on a small table."""
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


class Tally:
    """Crosses a family with every column at once.

    A column has a *slot* for the cases that have it at all, and then one for each of its states.
    """

    def __init__(
        self,
        columns: Sequence[Ints] | Ints,
        sizes: Sequence[int],
        weights: Floats | None = None,
        budget: Budget = DEFAULT,
    ) -> None:
        self._codes, self._weights, self._budget = np.asarray(columns), weights, budget
        self.sizes, rows = list(sizes), self._codes.shape[1]
        self.cases = rows if weights is None else float(weights.sum())
        self.is_packed = weights is None or (self.cases <= 64 * rows and not (weights % 1).any())
        """Whether the counts are integers, and can be had from bits."""
        firsts = list(accumulate([size + 1 for size in sizes], initial=0))
        self.widths, self.starts = np.add(sizes, 1), np.array(firsts[:-1])
        """The number of each column's slots, and the first."""
        self._spans = [slice(first + 1, end) for first, end in pairwise(firsts)]
        states = np.arange(-1, firsts[-1] - 1) - self.starts.repeat(self.widths)
        self.signs = np.sign(states + 0.5)
        """With these, the counts in a column's slots add up to 0."""
        self._is_whole = (np.minimum.reduce(self._codes, 1) != MISSING).tolist()
        self.has_gaps = not all(self._is_whole)
        if self.is_packed:
            self._bits, self._worths = self._packed(states.astype(self._codes.dtype))
        self._kept: dict[Family, Ints] = {}
        self._room = 0.0

    def crossed(self, family: Family) -> tuple[Counts, Counts]:
        """The family's table, and the counts [row, state, slot], perhaps without the empty rows.

        Both are over the cases that have the whole family, of which the child is last.
        """
        shape = [self.sizes[at] for at in family]
        if self._are_few(math.prod(shape)):
            masks, *others = map(self._states_by_word.__getitem__, family)
            for states in others:
                masks = masks.reshape(len(masks), -1, 1) & states
            counts = self._with_every_slot(masks)
        elif (counts := self._by_bits(family, shape)) is None:
            return self._by_codes(family, shape)
        counts = counts.reshape(-1, shape[-1], len(self.signs))
        return counts[..., self._spans[family[0]].start - 1].reshape(shape), counts

    def pairs(self) -> Counts | None:
        """The counts [slot, slot], if they are few."""
        return self._with_every_slot(self._by_word) if self._are_few(len(self.signs) // 4) else None

    def _packed(self, states: Ints) -> tuple[Words, Counts]:
        """A line for each slot with a bit for each row, and how many cases a word's bits stand for.

        A row with a weight of 5 is among the words that count once, and those that count 4 times.
        """
        parts = [self._codes]
        if self._weights is not None:
            whole = self._weights.astype(int)
            powers = range(int(whole.max()).bit_length())
            parts = [self._codes.compress(whole & 2**power > 0, axis=1) for power in powers]
        lengths = [-(-part.shape[1] // 64) for part in parts]
        bits = np.zeros((len(states), 8 * sum(lengths)), np.uint8)
        step = 8 * max(1, _WORDS_AT_ONCE // len(states))
        for part, first in zip(parts, accumulate(lengths, initial=0), strict=False):
            for at in range(0, part.shape[1], step):
                block = part[:, at : at + step].repeat(self.widths, axis=0) == states[:, None]
                block[self.starts] = ~block.take(self.starts, 0)
                packed, start = np.packbits(block, axis=1), 8 * first + at // 8
                bits[:, start : start + packed.shape[1]] = packed
        worths = np.array([2**at for at in range(len(parts))], np.min_scalar_type(int(self.cases)))
        return bits.view(np.uint64), worths.repeat(lengths)

    def _are_few(self, cells: int) -> bool:
        return self.is_packed and self._bits.size * max(cells / 32, 1) <= _FEW_WORDS

    @cached_property
    def _by_word(self) -> Words:
        """With few cases, NumPy is three times as quick along the slots as along the words."""
        return self._bits.T.copy()[:, None]

    @cached_property
    def _states_by_word(self) -> list[Words]:
        return [self._by_word[..., span] for span in self._spans]

    def _with_every_slot(self, masks: Words) -> Any:
        ones = np.bitwise_count(masks.reshape(len(masks), -1, 1) & self._by_word)
        return _sum(ones if self._weights is None else ones * self._worths[:, None, None], 0, int)

    def _cases_in(self, bits: Words) -> Any:
        if self._weights is None:
            return np.einsum("...k->...", np.bitwise_count(bits), dtype=self._worths.dtype)
        return np.einsum("...k,k->...", np.bitwise_count(bits), self._worths)

    @cached_property
    def _counted(self) -> tuple[Ints, Words]:
        """The slots that do not follow from the others, and their bits."""
        implied = [*self.starts + 1, *self.starts[self._is_whole]]
        slots = np.delete(np.arange(len(self._bits)), implied)
        return slots, self._bits[slots]

    def _by_bits(self, family: Family, shape: list[int]) -> Ints | None:
        """With an axis for each column of the family. None if the codes are quicker to count."""
        if not self.is_packed or math.prod(shape) > _MOST_CELLS:
            return None
        if self._room <= 0:
            self._kept = {(): self._cases_in(self._bits).astype(int)}
            self._room = self._budget.aside.memory / 4
        # A column's first state follows from earlier counts without it, which a search mostly has.
        implied, parts = [], []
        crossed = counted = np.zeros((*shape, len(self._bits)), int)
        for axis, column in enumerate(family):
            bits, others = self._bits[self._spans[column]], family[:axis] + family[axis + 1 :]
            if self._is_whole[column] and others in self._kept:
                implied.append((axis, self._kept[others]))
                bits, counted = bits[1:], counted[*[slice(None)] * axis, 1:]
            parts.append(bits)
        if counted[..., 0].size * self._bits.shape[1] > 8 * _WORDS_AT_ONCE:
            return None
        masks = reduce(lambda masks, bits: masks[..., None, :] & bits, parts)
        occurs = masks.any(axis=-1)
        if np.count_nonzero(occurs) * self._counted[1].size > _WORDS_PER_CODE * self._codes.size:
            return None
        counted[occurs] = self._intersect(masks[occurs])
        for axis, smaller in implied:
            first: tuple[slice | int, ...] = (*[slice(None)] * axis, 0)
            crossed[first] += smaller - _sum(crossed, axis)
        self._kept[family] = crossed
        self._room -= crossed.nbytes
        return crossed

    def _intersect(self, masks: Words) -> Ints:
        slots, bits = self._counted
        crossed = np.zeros((len(masks), len(self._bits)), int)
        crossed[:, self.starts] = self._cases_in(masks)[:, None]
        step = max(1, _WORDS_AT_ONCE // max(1, bits.size))
        for at in range(0, len(masks), step):
            crossed[at : at + step, slots] = self._cases_in(masks[at : at + step, None] & bits)
        crossed[:, self.starts + 1] = -np.add.reduceat(crossed * self.signs, self.starts, axis=1)
        return crossed

    def _by_codes(self, family: Family, shape: list[int]) -> tuple[Counts, Counts]:
        cells = cell_numbers([self._codes[at] for at in family], shape)
        kind = int if self.is_packed else float
        table = np.bincount(cells, self._weights, math.prod(shape) + 1)[:-1].astype(kind)
        # A spare last line takes the family's gaps, and a column's first slot takes its own.
        kept = np.append(table.reshape(-1, shape[-1]).any(axis=1).repeat(shape[-1]), True)
        lines, line_of = np.count_nonzero(kept), kept.cumsum() - 1
        counts = np.empty((lines, len(self.signs)), kind)
        for size in set(self.sizes):
            places = (line_of * (size + 1) + 1).take(cells)
            for at in (at for at, own in enumerate(self.sizes) if own == size):
                own = np.bincount(places + self._codes[at], self._weights, lines * (size + 1))
                counts[:, self._spans[at]] = own.reshape(lines, -1)[:, 1:]
        counts[:, self.starts] = 0
        counts[:, self.starts] = np.add.reduceat(counts, self.starts, axis=1)
        return table.reshape(shape), counts[:-1].reshape(-1, shape[-1], len(self.signs))


class Scorer:
    """Scores families of columns, by their positions."""

    def __init__(self, tally: Tally, score: str = "bic") -> None:
        self._tally, self._score = tally, score
        self._price = math.log(max(tally.cases, 1)) / 2 if score == "bic" else float(score == "aic")
        self._largest = max(tally.sizes)
        self._n_log_n: Callable[[Counts], Floats] = _n_log_n
        # Looking the terms up is several times faster, which shows unless the cases are many.
        if tally.is_packed and tally.cases <= _MOST_LOOKED_UP:
            self._n_log_n = _n_log_n(np.arange(tally.cases + 1.0)).take
        self._known: dict[tuple[int, Family], tuple[float, Floats]] = {}
        if score not in _BAYESIAN and (pairs := tally.pairs()) is not None:
            # Every column without parents at once: its first slot is its table's only row.
            fits = np.add.reduceat(self._n_log_n(pairs) * tally.signs[:, None], tally.starts)
            fits -= self._price * (tally.widths[:, None] - 2)
            scores, gains = self._by_column(fits, pairs.take(tally.starts, 0))
            gains.flat[:: len(gains) + 1] = -np.inf
            for child, own in enumerate(gains):
                self._known[child, ()] = scores.item(child, child), own

    def family(self, child: int, parents: Family) -> float:
        """The score on the cases that have the whole family, scaled up to all the cases."""
        return (self._known.get((child, parents)) or self._work_out(child, parents))[0]

    def gains(self, child: int, parents: Family) -> Floats:
        """For each column, what it gains to add it as a parent, or to drop it if it is one.

        With gaps, both sides of a comparison are scored on the same cases. Comparing averages
        over different cases would let their sampling noise outweigh any penalty.
        """
        return (self._known.get((child, parents)) or self._work_out(child, parents))[1]

    def _work_out(self, child: int, parents: Family) -> tuple[float, Floats]:
        tally, states = self._tally, self._tally.sizes[child]
        table, counts = tally.crossed((*parents, child))
        scores, gains = self._by_column(*self._fits(counts, table.size // states))
        score = scores.item(child)
        if table.size * self._largest > LARGEST_TABLE:
            gains[table.size * (tally.widths - 1) > LARGEST_TABLE] = -np.inf
        for axis, parent in enumerate(parents):
            known = self._known.get((child, parents[:axis] + parents[axis + 1 :]))
            if known and (gain := known[1].item(parent)) > -np.inf:
                gains[parent] = -gain
            else:
                smaller = _sum(table, axis).reshape(-1, states, 1)
                fit, cases = self._fits(smaller, len(smaller))
                gains[parent] = fit.item() * tally.cases / (cases.item() or 1) - score
        gains[child] = -np.inf
        self._known[child, parents] = score, gains
        return score, gains

    def _by_column(self, fits: Floats, cases: Counts) -> tuple[Floats, Floats]:
        """For each column, the score in the cases that have it, and what it adds as a parent."""
        tally = self._tally
        scores = fits.take(tally.starts, -1)
        gains = np.add.reduceat(fits * tally.signs, tally.starts, -1)
        if tally.has_gaps:
            cases = cases.take(tally.starts, -1)
            if np.count_nonzero(cases) < cases.size:
                gains[cases == 0], cases[cases == 0] = -np.inf, 1
            scale = tally.cases / cases
            scores *= scale
            gains *= scale
        return scores, gains

    def _fits(self, counts: Counts, rows: int) -> tuple[Floats, Counts]:
        """For each slot of the counts [row, state, slot], its score and its cases."""
        totals, (_, states, slots) = _sum(counts, 1), counts.shape
        if self._score not in _BAYESIAN:
            fits = _sum(self._n_log_n(counts), (0, 1)) - _sum(self._n_log_n(totals))
            return fits - self._price * (states - 1) * rows, _sum(totals)
        prior = 1.0 if self._score == "k2" else BDEU_CASES / (rows * states * self._splits[:slots])
        fits = _log_rising(prior, counts.reshape(-1, slots)) - _log_rising(prior * states, totals)
        return fits, _sum(totals)

    @cached_property
    def _splits(self) -> Ints:
        """For each slot, into how many rows it would split each row of a table."""
        return np.where(self._tally.signs < 0, 1, self._tally.widths.repeat(self._tally.widths) - 1)


def _n_log_n(counts: Counts) -> Floats:
    return np.asarray(counts * np.log(np.where(counts, counts, 1)))


def _log_rising(start: Floats | float, counts: Counts) -> Floats:
    """The sum, down each column, of log Γ(start + count) - log Γ(start)."""
    start, (lines, columns) = np.broadcast_to(start, counts.shape[1]), counts.nonzero()
    terms = _log_gamma(start[columns] + counts[lines, columns]) - _log_gamma(start)[columns]
    return np.bincount(columns, terms, len(start)).astype(float)
