"""The front door: picks the way of carrying the past that suits a network, and follows logs."""

from collections.abc import Hashable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from abduce.inference.temporal.chain import MOST_STATES, Chain
from abduce.inference.temporal.kalman import HiddenSwitch, Kalman
from abduce.inference.temporal.steps import Carrier, Pass, Stretch
from abduce.inference.temporal.unrolling import Unrolling
from abduce.model.arrays import Floats, Ints
from abduce.model.cases import Columns, gap_in
from abduce.model.dynamic import carried
from abduce.model.network import Network
from abduce.support.budget import DEFAULT, Budget
from abduce.support.errors import TooLarge

Units = Mapping[Any, Ints]
"""Each unit's rows, in order."""
_STEPS_AT_ONCE = 2**14
"""The budget is for one call, and a log of any length must stay within it."""


def carrier_for(network: Network, budget: Budget) -> Carrier:
    sizes = [network.sizes[name] for name in carried(network)]
    if not any(sizes):
        return Kalman(network, budget)
    if 0 < prod(sizes) <= MOST_STATES:
        return Chain(network, budget)
    message = f"each step depends on over {MOST_STATES:,} combinations of earlier states"
    message = message if all(sizes) else "each step depends on both earlier states and real values"
    remedy = "take fewer steps, or let fewer variables be `previous` or `constant`"
    return Unrolling(network, budget, TooLarge(message, remedy))


def run(
    carrier: Carrier,
    stretches: Sequence[Stretch],
    targets: Sequence[str],
    wanted: range,
    after: Any = None,
    smooth: bool = True,
) -> Pass:
    """As `Carrier.run`; but from step 0 it unrolls, if a hidden switch leaves no other way."""
    try:
        return carrier.run(stretches, after, targets, wanted, smooth)
    except HiddenSwitch as obstacle:
        if after is not None:
            raise
        unrolling = Unrolling(carrier.network, carrier.budget, obstacle)
        return unrolling.run(stretches, None, targets, wanted, smooth)


class Follower:
    """Filters a log a piece at a time, for one unit or for several whose rows may be mixed.

    It keeps only what each unit's last step carries forward.
    """

    def __init__(self, network: Network, budget: Budget = DEFAULT) -> None:
        network.require_numbers(network.lacking)
        self.network, self._carrier = network, carrier_for(network, budget)
        self._last: dict[Hashable, tuple[Carrier, Any]] = {}
        self._read: dict[Hashable, float] = {}

    def follow(
        self,
        columns: Columns,
        size: int,
        units: Units,
        targets: Sequence[str],
        track: Hashable = (),
    ) -> tuple[dict[str, Floats], Floats]:
        """Each row's beliefs given the rows so far, and its log evidence given those before it.

        Each `track` has a memory of its own, for going through the same rows with other columns.
        """
        beliefs, log_evidence = self._carrier.blank(targets, size), np.zeros(size)
        for unit, own in units.items():
            for rows in np.split(own, range(_STEPS_AT_ONCE, len(own), _STEPS_AT_ONCE)):
                some = {name: column[rows] for name, column in columns.items()}
                clashes = self._read_once(some, (track, unit))
                carrier, after = self._last.get((track, unit), (self._carrier, None))
                steps = [Stretch(some, len(rows))]
                found = run(carrier, steps, targets, range(len(rows)), after, smooth=False)
                self._last[track, unit] = found.carrier, found.last
                log_evidence[rows] = found.log_evidence
                log_evidence[rows[clashes]] = -np.inf
                for name, lines in found.beliefs.items():
                    beliefs[name][rows] = lines
        # An empty step's is 0 but for rounding.
        log_evidence[np.abs(log_evidence) < 1e-14] = 0
        return beliefs, log_evidence

    def _read_once(self, columns: dict[str, Any], key: Hashable) -> list[int]:
        """A real constant that is given again is no new reading. Returns the rows that differ."""
        clashes: list[int] = []
        for name in columns.keys() & self.network.reals:
            if self.network.variables[name].is_constant:
                column = columns[name]
                given = np.flatnonzero(~np.isnan(column))
                if len(given) and (key, name) not in self._read:
                    self._read[key, name], given = column[given[0]], given[1:]
                clashes += given[column[given] != self._read.get((key, name))].tolist()
                column[given] = np.nan
        for column in columns.values():
            column[clashes] = gap_in(column)
        return clashes
