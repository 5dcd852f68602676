"""Many assignments of the variables at once.

Arrays of probabilities here have a line for each state and a column for each world.
"""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from abduce.model.arrays import Floats, Ints

_SLOTS = 65_521
"""A prime."""


class Worlds:
    """A column of state positions, or of real values, for each variable assigned so far."""

    def __init__(self, sizes: Mapping[str, int], count: int) -> None:
        self.sizes = sizes
        self.count = count
        self.values: dict[str, NDArray[Any]] = {}
        self._where: dict[str, dict[int, Ints]] = {}

    @classmethod
    def every(cls, sizes: Mapping[str, int], names: Sequence[str]) -> Self:
        """One for each combination of these variables' states, in the order of `index`."""
        shape = [sizes[name] for name in names]
        worlds = cls(sizes, prod(shape))
        for name, states in zip(names, np.indices(shape, sparse=True), strict=True):
            worlds.assign(name, np.broadcast_to(states, shape).ravel())
        return worlds

    def assign(self, name: str, values: NDArray[Any] | float) -> None:
        """A column, or one value for every world."""
        kind = np.min_scalar_type(self.sizes[name] - 1) if self.sizes[name] else float
        column = np.asarray(values, kind)
        self.values[name] = column if column.ndim else np.full(self.count, column)
        self._where.pop(name, None)

    def keep(self, chosen: Ints) -> None:
        self.count = len(chosen)
        self.values = {name: column.take(chosen) for name, column in self.values.items()}
        self._where = {}

    def where(self, name: str, state: int) -> Ints:
        """The worlds with that state. Kept, since a cause has many effects and is often rare."""
        known = self._where.setdefault(name, {})
        if state not in known:
            known[state] = np.flatnonzero(self.values[name] == state)
        return known[state]

    def index(self, names: Sequence[str], room: int = 1) -> Ints:
        """The flat position of these variables' states, in a type that holds `room` times it."""
        sizes = self.sizes
        kind = np.min_scalar_type(prod(sizes[name] for name in names) * room)
        if not names:
            return np.zeros(self.count, kind)
        # Bytes are the quickest to add up, so the states are first packed into those.
        digits = [(self.values[names[0]], sizes[names[0]])]
        for name in names[1:]:
            digit, base = digits[-1]
            if base * sizes[name] < 256:
                digit = digit * sizes[name]
                digit += self.values[name]
                digits[-1] = digit, base * sizes[name]
            else:
                digits.append((self.values[name], sizes[name]))
        index = digits[0][0].astype(kind)
        for digit, base in digits[1:]:
            index *= base
            index += digit
        return index

    def distinct(self, names: Sequence[str]) -> tuple["Worlds", Ints]:
        """The combinations of these variables' states that occur, and which one each world has.

        By hashing, as sorting takes five times as long. Those that collide are listed again.
        """
        firsts = places = np.arange(self.count)
        if (combinations := prod(self.sizes[name] for name in names)) < 2**63:
            keys, holders = self.index(names, 1 + _SLOTS // combinations), np.empty(_SLOTS, np.intp)
            slots = (keys - keys // _SLOTS * _SLOTS).astype(np.intp)
            holders[slots] = places
            alike = holders.take(slots)
            alike = np.where(keys.take(alike) == keys, alike, places)
            firsts = np.flatnonzero(alike == places)
            places[firsts] = np.arange(len(firsts))
            places = places.take(alike)
        worlds = Worlds(self.sizes, len(firsts))
        worlds.values = {name: self.values[name].take(firsts) for name in names}
        return worlds, places

    def pick(self, lines: Floats, random: "np.random.Generator") -> Ints:
        """A state for each world, in proportion to its column. Never one of weight zero."""
        return locate(lines, (1 - random.random(self.count)) * lines.sum(axis=0))[0]

    def entries(self, lines: Floats, name: str) -> Floats:
        """For each world, the entry in the line of its state. One column serves every world."""
        if lines.shape[1] == 1:
            return lines.take(self.values[name])
        places: Ints = self.values[name] * np.intp(self.count) + np.arange(self.count)
        return lines.take(places)


def locate(lines: Floats, points: Floats) -> tuple[Ints, Floats]:
    """With the states laid end to end, the one that each point falls in, and where it starts."""
    states = np.zeros(len(points), np.min_scalar_type(len(lines) - 1))
    start = np.zeros(len(points))
    past = np.ones(len(points), bool)
    for line in lines[:-1]:
        past &= start + line < points
        start += line * past
        states += past
    return states, start
