"""Carrying discrete variables: their joint state is a Markov chain.

The exact engine gives each distinct row of findings its matrix, P(carried out, row | carried in),
and the messages are running products of those. They stay in logarithms, since a long log can
take a state far below the smallest float, and later findings can bring it back.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from abduce.inference.beliefs import LOWEST, from_logs, log, log_total, shares
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.temporal.steps import Array, Carrier, Pass, Stretch, distinct_rows, helper
from abduce.model.arrays import Floats, Ints
from abduce.model.distributions import Table
from abduce.model.findings import Findings
from abduce.model.network import Network
from abduce.model.worlds import Worlds
from abduce.support.budget import Budget, Cost
from abduce.support.errors import TooLarge

PAST, FUTURE = "the past\0", "the future\0"
"""The joint state that a step takes in, and the one that it hands on."""
MOST_STATES = 1024

_CHUNK_ENTRIES = 2**22
_IN_BLOCKS = 8
"""Up to so many states, it pays to multiply matrices in order to save calls."""
_ENTRY_WORK = 8


class _Chunk(NamedTuple):
    """Steps whose matrices are in memory together."""

    network: Network
    stretch: Stretch
    start: int
    before: Floats
    """The message that enters its first step."""
    messages: Floats
    log_evidence: Floats


class Chain(Carrier):
    def __init__(self, network: Network, budget: Budget) -> None:
        super().__init__(network, budget)
        pasts = Worlds.every(network.sizes, list(self.carried))
        self.size, self._states = pasts.count, pasts.values
        """Each carried variable's state in each joint state."""
        self.engine = lru_cache(32)(self._engine)
        self._single = lru_cache(max(2, min(4096, _CHUNK_ENTRIES // self.size**2)))(self._matrix)
        self._template = self._fed(self.later)

    def _fed(self, network: Network) -> Network:
        inlets = self.inlets(network)
        size = self.size if inlets else 1
        tables = [Table.of(PAST, (), np.full(size, 1 / size))]
        tables += (
            Table(name, (PAST,), rows=np.eye(network.sizes[name]), row_of=self._states[key])
            for key, name in inlets.items()
        )
        return network.replacing(tables, [helper(PAST, tuple(map(str, range(size))))])

    def _engine(self, network: Network) -> ExactEngine:
        outlets = tuple(self.carried.values())
        row_of = np.arange(self.size).reshape([network.sizes[name] for name in outlets])
        future = Table(FUTURE, outlets, rows=np.eye(self.size), row_of=row_of)
        states = tuple(map(str, range(self.size)))
        whole = self._fed(network).replacing([future], [helper(FUTURE, states)])
        return ExactEngine(whole, self.budget)

    def present(self, after: Floats) -> tuple[Network, Findings]:
        return self._template.replacing([Table.of(PAST, (), _in_range(after))]), {}

    def _matrices(self, network: Network, columns: dict[str, Array], count: int) -> Floats:
        engine = self.engine(network)
        size = engine.network.sizes[PAST]
        cases = {name: column.repeat(size, 0) for name, column in columns.items()}
        batch = engine.batch({**cases, PAST: np.tile(np.arange(size), count)}, [FUTURE])
        logs: Floats = log(batch.beliefs[FUTURE]) + (batch.log_evidence + np.log(size))[:, None]
        return logs.reshape(count, size, self.size)

    def _matrix(self, network: Network, row: tuple[tuple[str, Any], ...]) -> Floats:
        return self._matrices(network, {name: np.array([value]) for name, value in row}, 1)

    def _links(self, network: Network, stretch: Stretch) -> tuple[Floats, Ints]:
        """The distinct matrices, and which of them each step has."""
        if stretch.length == 1 or not stretch.columns:
            row = [(n, tuple(c[0]) if c.ndim == 2 else c[0]) for n, c in stretch.columns.items()]
            return self._single(network, tuple(row)), np.zeros(stretch.length, int)
        examples, which = distinct_rows(stretch.columns.values(), stretch.length)
        columns = {name: column[examples] for name, column in stretch.columns.items()}
        return self._matrices(network, columns, len(examples)), which

    def _forward(self, stretches: Sequence[Stretch], after: Floats | None) -> Iterator[_Chunk]:
        count = sum(each.length for each in stretches)
        if not self.budget.allows(Cost(count * self.size**2 * _ENTRY_WORK, 32 * count * self.size)):
            message = f"{count:,} steps would take too long, with {self.size:,} states to carry"
            raise TooLarge(message, "take fewer at a time")
        start, most = 0, max(1, _CHUNK_ENTRIES // self.size**2)
        before = np.zeros(1) if after is None else after
        for network, whole in self.placed(stretches, after):
            for at in range(0, whole.length, most):
                self.budget.check()
                stretch = whole.part(at, at + most)
                matrices, which = self._links(network, stretch)
                messages, logs = self._scanned(before, matrices, which, stretch, False)
                if np.isneginf(logs).any():
                    messages, logs = _in_turn(before, matrices, which, self._single(network, ())[0])
                yield _Chunk(network, stretch, start, before, messages, logs)
                start, before = start + stretch.length, messages[-1].copy()

    def _scanned(
        self, message: Floats, matrices: Floats, which: Ints, stretch: Stretch, backward: bool
    ) -> tuple[Floats, Floats]:
        return _scan(message, matrices, which)

    def _step_links(self, chunk: _Chunk) -> tuple[Floats, Ints]:
        """As `_links`, with an empty step in place of an impossible one."""
        matrices, which = self._links(chunk.network, chunk.stretch)
        if (is_impossible := np.isneginf(chunk.log_evidence)).any():
            which = np.where(is_impossible, len(matrices), which)
            matrices = np.concatenate([matrices, self._single(chunk.network, ())])
        return matrices, which

    def _backward(self, chunks: Sequence[_Chunk]) -> Iterator[tuple[_Chunk, Floats]]:
        """Last first: log P(later steps | carried out) at each step, but for a scale."""
        later = np.zeros(self.size)
        for chunk in reversed(chunks):
            self.budget.check()
            matrices, which = self._step_links(chunk)
            turned = matrices.transpose(0, 2, 1)
            messages, _ = self._scanned(later, turned, which[::-1], chunk.stretch, True)
            yield chunk, _entering(later, messages)[::-1]
            later = messages[-1]

    def run(
        self,
        stretches: Sequence[Stretch],
        after: Any,
        targets: Sequence[str],
        wanted: range,
        smooth: bool,
    ) -> Pass:
        chunks = list(self._forward(stretches, after))
        beliefs = self.blank(targets, len(wanted))
        needed = [c for c in chunks if targets and c.start + c.stretch.length > wanted.start]
        alone = ((each, np.zeros_like(each.messages)) for each in needed)
        for chunk, futures in self._backward(needed) if smooth else alone:
            first = max(wanted.start - chunk.start, 0)
            last = min(wanted.stop - chunk.start, chunk.stretch.length)
            if first < last:
                offset = chunk.start - wanted.start
                for name, lines in self._beliefs(chunk, futures, targets, first, last).items():
                    beliefs[name][first + offset : last + offset] = lines
        logs = np.concatenate([np.empty(0), *(each.log_evidence for each in chunks)])
        return Pass(logs, beliefs, chunks[-1].messages[-1].copy() if chunks else after, self)

    def _beliefs(
        self, chunk: _Chunk, futures: Floats, targets: Sequence[str], first: int, last: int
    ) -> dict[str, Floats]:
        joint = shares(from_logs((chunk.messages + futures)[first:last]))
        joint[np.isneginf(chunk.log_evidence[first:last])] = 0
        beliefs = {
            name: joint @ np.eye(self.network.sizes[name])[self._states[key]]
            for key, name in self.carried.items()
            if name in targets
        }
        if others := [name for name in targets if name not in beliefs]:
            columns = self._apart(chunk, futures, first, last)
            beliefs |= self.engine(chunk.network).batch(columns, others).beliefs
        return beliefs

    def _apart(self, chunk: _Chunk, futures: Floats, first: int, last: int) -> dict[str, Array]:
        """Columns that make each step a case of its own, with the other steps as weights."""
        matrices, which = self._step_links(chunk)
        pasts = _entering(chunk.before, chunk.messages)
        pasts, futures, links = pasts[first:last], futures[first:last], matrices[which[first:last]]
        future = _weights(futures, chunk.messages[first:last] + futures)
        joint = pasts + log_total(links + futures[:, None], 2)
        # Where the future's weights had to be brought into range, the past's make up for it.
        reach = np.maximum(log_total(links + log(future)[:, None], 2), LOWEST)
        past = _weights(np.where(reach > LOWEST, joint - reach, -np.inf), joint)
        return {**chunk.stretch.part(first, last).columns, PAST: past, FUTURE: future}

    def switching(self, stretches: Sequence[Stretch], others: Sequence[Stretch]) -> Floats:
        """For each step, log P(`stretches` before it, and `others` from it on)."""
        chunks = list(self._forward(stretches, None))
        own = list(self._chunked(others, chunks))
        ahead = np.cumsum([0, *np.concatenate([each.log_evidence for each in chunks])])
        found, scale, later = np.empty(len(ahead) - 1), 0.0, np.zeros(self.size)
        for chunk, stretch in zip(reversed(chunks), reversed(own), strict=True):
            matrices, which = self._links(chunk.network, stretch)
            messages, logs = _scan(later, matrices.transpose(0, 2, 1), which[::-1])
            scales, place = scale + np.cumsum(logs), slice(chunk.start, chunk.start + len(which))
            pasts = _entering(chunk.before, chunk.messages)
            found[place] = ahead[place] + scales[::-1] + log_total(pasts + messages[::-1], 1)
            scale, later = scales[-1], messages[-1]
        return found

    def _chunked(self, stretches: Sequence[Stretch], like: Sequence[_Chunk]) -> Iterator[Stretch]:
        lengths = (each.stretch.length for each in like)
        for whole in stretches:
            at = 0
            while at < whole.length:
                yield whole.part(at, at := at + next(lengths))


def _entering(first: Floats, messages: Floats) -> Floats:
    """What enters each step, from what leaves it. Only step 0's differ in size."""
    return np.vstack([first, messages[:-1]]) if len(messages) > 1 else first[None]


def _in_turn(
    message: Floats, matrices: Floats, which: Ints, empty: Floats | None = None
) -> tuple[Floats, Floats]:
    """The message after each step, scaled to add up to 1, and the logarithm of that scale."""
    messages, logs = np.empty((len(which), matrices.shape[2])), np.empty(len(which))
    for at, each in enumerate(which.tolist()):
        new = log_total(message[:, None] + matrices[each], 0)
        scale = logs[at] = np.logaddexp.reduce(new)
        if scale == -np.inf and empty is not None:
            new, scale = log_total(message[:, None] + empty, 0), 0.0
        messages[at] = message = new - max(scale, LOWEST)
    return messages, logs


def _scan(message: Floats, matrices: Floats, which: Ints) -> tuple[Floats, Floats]:
    """As `_in_turn`, but many blocks of steps run side by side, once their starts are known."""
    count, size = len(which), len(message)
    if count < 32 or size > _IN_BLOCKS:
        return _in_turn(message, matrices, which)
    length = isqrt(count // 8) + 1
    steps = np.resize(which, (-(-count // length), length)).T
    by_entry = np.ascontiguousarray(matrices.transpose(1, 2, 0))
    product = by_entry.take(steps[0], 2)
    for each in steps[1:]:
        product = log_total(product[:, :, None] + by_entry.take(each, 2), 1)
    ends = _scan(message, product.transpose(2, 0, 1), np.arange(steps.shape[1]))[0]
    return side_by_side(
        np.vstack([message, ends[:-1]]), matrices, which, np.arange(0, count, length)
    )


def side_by_side(
    entering: Floats, matrices: Floats, which: Ints, firsts: Ints
) -> tuple[Floats, Floats]:
    """As `_in_turn`, in runs that start at these steps, each with the message that enters it."""
    by_entry, current = np.ascontiguousarray(matrices.transpose(1, 2, 0)), entering.T
    messages, logs = np.empty((len(which), len(current))), np.empty(len(which))
    at, ends = firsts, np.append(firsts[1:], len(which))
    while len(at):
        current = log_total(current[:, None] + by_entry.take(which[at], 2), 0)
        logs[at] = scales = log_total(current, 0)
        current -= np.maximum(scales, LOWEST)
        messages[at] = current.T
        if not (goes_on := (at := at + 1) < ends).all():
            at, ends, current = at[goes_on], ends[goes_on], current.compress(goes_on, 1)
    return messages, logs


def _weights(logs: Floats, posterior: Floats) -> Floats:
    """Lines of weights within a float's range, scaled to suit the states that matter."""
    matters = posterior >= posterior.max(1, keepdims=True) - 40
    logs = logs - np.maximum(np.where(matters, logs, -np.inf).max(1, keepdims=True), LOWEST)
    return from_logs(
        np.where(matters & (logs > -np.inf), np.maximum(logs, -500), np.minimum(logs, 100))
    )


def _in_range(logs: Floats) -> Floats:
    """Probabilities that keep every possible state possible: the widest gaps narrow to fit."""
    order = np.argsort(-logs)[: np.count_nonzero(logs > -np.inf)]
    gaps = -np.diff(logs[order], prepend=logs[order[0]])
    while gaps.sum() > 700:
        gaps = np.minimum(gaps, 0.9 * min(gaps.max(), 700))
    chances = np.zeros(len(logs))
    chances[order] = np.exp(-gaps.cumsum())
    return shares(chances)
