"""Forward simulation: the steps that every sampler is made of, and cases drawn from the prior.

A step assigns or weighs one variable in all worlds. A draw from a proposal h adds log(p / h) to
the weight, as in section 3.2 of Li's report.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abduce.inference.beliefs import log, shares
from abduce.inference.methods import (
    MOST_SAMPLES,
    check_seed,
    is_table,
    weights_of,
)
from abduce.model import dynamic
from abduce.model.arrays import Floats, Ints
from abduce.model.cases import Cases, Column, code_type
from abduce.model.findings import Finding, Findings
from abduce.model.network import Network
from abduce.model.worlds import Worlds
from abduce.support import limits, words
from abduce.support.budget import DEFAULT
from abduce.support.caching import cached_property
from abduce.support.errors import AbduceError, TooLarge

MOST_BYTES = 4 * 2**30
"""The cases that `sample` will hold at once."""
TICKS = 2**31
"""Tables are drawn from with whole numbers below this: half the price of drawing floats."""
_LATER_BITS = 23
_UNSETTLED = 255
_LARGEST_BATCH = 2**15
_WORLDS_A_ROW = 16
"""In a batch, to repay a table of first bytes."""
_WORLDS_A_CALL = 512
"""Drawing in about so many worlds costs as much as the calls themselves."""


class Batch(Worlds):
    """Worlds being simulated, with their weights and their source of chance."""

    def __init__(self, sizes: Mapping[str, int], count: int, random: np.random.Generator) -> None:
        super().__init__(sizes, count)
        self.random = random
        self.log_weights = np.zeros(count)
        self.carried: dict[str, Floats] = {}
        """For chains whose parents are partly drawn, the chances of what they carry so far."""
        self.forced: dict[str, Ints] = {}
        """For some variables, the state that each world must take in place of a draw; or -1."""

    def run(self, steps: Iterable["Step"]) -> None:
        for step in steps:
            step(self)

    def keep(self, chosen: Ints) -> None:
        super().keep(chosen)
        self.log_weights = self.log_weights.take(chosen)

    def force(self, name: str) -> Ints:
        """Overrides the draw just made in the worlds that are forced, and returns those."""
        where = np.flatnonzero(self.forced[name] >= 0)
        self.values[name][where] = self.forced[name][where]
        return where

    def weigh(self, logs: Floats) -> None:
        self.log_weights += logs

    def bits(self, kind: type[np.unsignedinteger], count: int) -> NDArray[np.unsignedinteger]:
        words = -(-count * np.dtype(kind).itemsize // 8)
        return self.random.bit_generator.random_raw(words).view(kind)[:count]


Step = Callable[[Batch], None]


def generator(seed: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(seed))


def batch_size(variables: int, most: int = _LARGEST_BATCH) -> int:
    """Enough to spread the cost of a NumPy call, and few enough to stay in cache and memory."""
    return min(most, max(2**8, 2**26 // max(variables, 1)))


class TableDraw:
    """Draws from `proposal`, whose axes are this variable and then the `given` ones.

    It bisects the running totals in all worlds at once: one look-up for each bit of the state. In
    a small table the first byte of the random number nearly always settles the state, in one.
    """

    def __init__(
        self,
        name: str,
        given: Sequence[str],
        proposal: Floats,
        target: Floats | float | None = None,
    ) -> None:
        """`target` is in logarithms, with a line for each state. Without it, nothing is weighed."""
        self.name, self.given, size = name, given, len(proposal)
        self.width = 1 << (size - 1).bit_length()
        self.lines = lines = shares(proposal.reshape(size, -1), 0)
        self.rows = lines.shape[1]
        ends = np.full((self.rows, self.width), TICKS, np.uint32)
        ends[:, : size - 1] = np.rint(lines[:-1].cumsum(axis=0) * TICKS).T
        halves = [self.width >> depth for depth in range(1, self.width.bit_length())]
        self.middles = [ends[:, half - 1 :: 2 * half].ravel() for half in halves]
        self.ends = ends[:, :size]
        self.log_ratios: Floats | None = None
        """log(target / proposal); -inf along a row of the proposal that allows no state."""
        if target is not None:
            self.log_ratios = (target - np.log(np.where(lines > 0, lines, np.inf))).ravel()

    def __call__(self, batch: Batch) -> None:
        self.draw(batch, batch.index(self.given, max(self.width, 256 * self._is_by_byte(batch))))

    def draw(self, batch: Batch, rows: Ints) -> None:
        """From these rows, which are of a type with room for the state or the byte as well."""
        if self._is_by_byte(batch):
            at = rows << 8
            at |= batch.bits(np.uint8, batch.count)
            states: Ints = self._by_first_byte.take(at, mode="wrap")
            unsettled = (states == _UNSETTLED).nonzero()[0]
            at = at.take(unsettled).astype(np.uint32)
            later = batch.bits(np.uint32, len(at)) >> (32 - _LATER_BITS)
            states[unsettled] = self._bisect(at >> 8, (at & 255) << _LATER_BITS | later)
        else:
            states = self._bisect(rows.copy(), batch.bits(np.uint32, batch.count) >> 1)
        batch.assign(self.name, states)
        if self.log_ratios is not None:
            forced = batch.force(self.name) if self.name in batch.forced else None
            entries = np.multiply(batch.values[self.name], self.rows, dtype=rows.dtype)
            entries += rows
            batch.weigh(self.log_ratios.take(entries, mode="wrap"))
            if forced is not None:
                batch.log_weights[forced] += log(self.lines.take(entries[forced]))

    def _is_by_byte(self, batch: Batch) -> bool:
        """A proposal may serve one small batch and no more, which would not repay the table."""
        worlds = _LARGEST_BATCH if self.log_ratios is None else batch.count
        return 2 < len(self.lines) < _UNSETTLED and self.rows * _WORLDS_A_ROW <= worlds

    def _bisect(self, at: Ints, ticks: Ints) -> Ints:
        for middle in self.middles:
            above = ticks >= (middle[0] if len(middle) == 1 else middle.take(at, mode="wrap"))
            at += at
            at += above.view(np.uint8)
        at &= self.width - 1
        return at

    @cached_property
    def _by_first_byte(self) -> NDArray[np.uint8]:
        """For each row and first byte, the state; or `_UNSETTLED` if a state ends in that byte."""
        stops = (self.ends >> _LATER_BITS) + 256 * np.arange(self.rows)[:, None]
        states = np.empty(stops.shape, np.uint8)
        states[:] = np.arange(len(self.lines))
        lengths = stops.flatten()
        lengths[1:] -= stops.ravel()[:-1]
        table = states.repeat(lengths)
        table[stops[self.ends % 2**_LATER_BITS > 0]] = _UNSETTLED
        return table


def forward(network: Network, name: str) -> Step:
    """Draws a variable from its own distribution, given its parents."""
    if is_table(network, name):
        return TableDraw(name, network.parents[name], np.moveaxis(network.table(name), -1, 0))
    return lambda batch: batch.assign(name, network.distributions[name].draw(batch, batch.random))


def weighted(network: Network, findings: Findings, name: str) -> Step:
    """Draws only what the finding allows, and weighs by the chance of the finding."""
    if (finding := findings.get(name)) is None:
        return forward(network, name)
    if finding.is_hard:
        steps = fix(finding), weigh(network, findings, name)
        return lambda batch: batch.run(steps)

    def step(batch: Batch) -> None:
        lines = network.discrete(name).chances(batch) * np.array(finding.weights)[:, None]
        batch.assign(name, batch.pick(lines, batch.random))
        batch.log_weights += log(lines.sum(axis=0))

    return step


def fix(finding: Finding) -> Step:
    """Assigns the value that a hard finding gives."""
    value = finding.reading if finding.known is None else finding.known
    return lambda batch: batch.assign(finding.name, value or 0)


def weigh(network: Network, findings: Findings, name: str) -> Step:
    """Weighs by P(variable | parents) and by its finding, once the family is assigned."""
    if not network.sizes[name]:
        return lambda batch: batch.weigh(network.real(name).log_density(batch))
    weights = weights_of(network, findings, name)
    if is_table(network, name):
        logs, family = log(network.table(name)) + log(weights), (*network.parents[name], name)
        return lambda batch: batch.weigh(logs.take(batch.index(family), mode="wrap"))
    chances = network.discrete(name).chances
    if name in findings and (state := findings[name].known) is not None:
        return lambda batch: batch.weigh(log(chances(batch)[state] * weights[state]))
    return lambda batch: batch.weigh(log(batch.entries(chances(batch) * weights[:, None], name)))


def sample(network: Network, n: int, seed: int = 0, *, sequences: int | None = None) -> Cases:
    """`n` independent cases. The same seed gives the same cases.

    For a network that runs through time they are `n` steps, of one log or of each of `sequences`.
    """
    _check(network, n, seed, sequences)
    sizes = {name: network.sizes[name] for name in network.present}
    kinds = {name: code_type(size) if size else np.dtype(float) for name, size in sizes.items()}
    batches, steps, n = _batches(network, n, seed, sequences), n, n * (sequences or 1)
    size = n * sum(kind.itemsize for kind in kinds.values())
    if size > MOST_BYTES:
        raise TooLarge(
            f"{n:,} cases would take {limits.describe_bytes(size)} of memory",
            "`abduce sample` writes them to a file without holding them",
        )
    columns = {name: np.empty(n, kind) for name, kind in kinds.items()}
    start = 0
    for batch in batches:
        for name, column in columns.items():
            column[start : start + batch.count] = batch.values[name]
        start += batch.count
    return _cases(network, columns, sequences and steps)


def stream(
    network: Network, n: int, seed: int = 0, *, sequences: int | None = None
) -> Iterator[Cases]:
    """The cases of `sample`, a few thousand at a time."""
    _check(network, n, seed, sequences)

    def chunks(done: int = 0) -> Iterator[Cases]:
        for batch in _batches(network, n, seed, sequences):
            yield _cases(network, batch.values, sequences and n, done)
            done += batch.count

    return chunks()


def _check(network: Network, n: int, seed: int, sequences: int | None) -> None:
    if sequences is not None and not network.is_dynamic:
        message = "only a knowledge base that runs through time has sequences"
        raise AbduceError("not-dynamic", message, "leave them out")
    counts = n, 1 if sequences is None else sequences
    if (
        not all(isinstance(e, int | np.integer) and e >= 1 for e in counts)
        or prod(counts) > MOST_SAMPLES
    ):
        raise AbduceError(
            "out-of-range", f"the number of cases must be a whole number from 1 to {MOST_SAMPLES:,}"
        )
    check_seed(seed)
    network.require_numbers(network.lacking if network.is_dynamic else None)


def _batches(network: Network, n: int, seed: int, sequences: int | None) -> Iterator[Worlds]:
    if network.is_dynamic:
        yield from _logs(network, n, sequences or 1, generator(seed))
        return
    steps = [forward(network, name) for name in network.order]
    random, size = generator(seed), batch_size(len(steps))
    with DEFAULT.task("Sampling", n) as advance:
        for start in range(0, n, size):
            batch = Batch(network.sizes, min(size, n - start), random)
            batch.run(steps)
            yield batch
            advance(batch.count)


def _logs(network: Network, n: int, units: int, random: np.random.Generator) -> Iterator[Worlds]:
    """Each unit's steps together. Short logs are drawn side by side, and a long one in pieces."""
    carried, size = dynamic.carried(network), 8 * batch_size(len(network.present))
    parts = dynamic.first_step(network), dynamic.later_step(network)
    first, later = (
        [forward(e, name) for name in e.order if name not in e.unnumbered] for e in parts
    )
    width, length, batch = max(1, size // n), min(n, size), None
    pasts = prod(network.sizes[name] for name in carried)
    if 0 < pasts * units <= _WORLDS_A_CALL and n > units:
        for _ in range(units):
            yield from _long_log(network, first, later, n, random)
        return
    with DEFAULT.task("Sampling", n * units) as advance:
        for unit, start in product(range(0, units, width), range(0, n, length)):
            count, steps = min(width, units - unit), range(start, min(start + length, n))
            drawn: dict[str, NDArray[Any]] = {}
            for step in steps:
                before, batch = batch, Batch(network.sizes, count, random)
                if step and before:
                    batch.values = {name: before.values[source] for name, source in carried.items()}
                batch.run(later if step else first)
                for name in network.present:
                    if name not in drawn:
                        drawn[name] = np.empty((count, len(steps)), batch.values[name].dtype)
                    drawn[name][:, step - start] = batch.values[name]
                advance(count)
            rows = Worlds(network.sizes, count * len(steps))
            rows.values = {name: values.ravel() for name, values in drawn.items()}
            yield rows


def _long_log(
    network: Network, first: list[Step], later: list[Step], n: int, random: np.random.Generator
) -> Iterator[Worlds]:
    """Draws many steps at once for every past that they could have, and keeps the true ones."""
    carried, batch = dynamic.carried(network), Batch(network.sizes, 1, random)
    pasts, outlets = Worlds.every(network.sizes, list(carried)), list(carried.values())
    count = pasts.count
    batch.run(first)
    yield batch
    state, most = int(batch.index(outlets)[0]), 1 + batch_size(len(later)) // count
    with DEFAULT.task("Sampling", n) as advance:
        for start in range(1, n, most):
            batch, path = Batch(network.sizes, count * min(most, n - start), random), []
            for name, states in pasts.values.items():
                batch.assign(name, np.tile(states, batch.count // count))
            batch.run(later)
            following = batch.index(outlets).tolist()
            for at in range(0, batch.count, count):
                path.append(at + state)
                state = following[at + state]
            batch.keep(np.array(path))
            yield batch
            advance(batch.count)


def _cases(
    network: Network, columns: dict[str, NDArray[Any]], steps: int | None, done: int = 0
) -> Cases:
    """With `steps` in each sequence, a first column numbers them. `done` rows came before."""
    cases = Cases()
    if steps:
        units = (done + np.arange(len(columns[network.present[0]]))) // steps
        heading = "sequence"
        while words.match(heading, network.variables):
            heading += "_number"
        labels = tuple(map(str, range(units[0] + 1, units[-1] + 2)))
        cases[heading] = Column(labels, units - units[0])
    for name in network.present:
        variable = network.variables[name]
        values, states = columns[name], variable.states
        if variable.range and not states:
            # A gaussian has no ends, but a reading beyond these would be refused as a slip.
            values = np.where(values == np.clip(values, *variable.range), values, np.nan)
        cases[name] = (
            Column(states, values.astype(code_type(len(states)), copy=False)) if states else values
        )
    return cases
