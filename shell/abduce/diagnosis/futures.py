"""Simulated cases that fit the findings, each as it would be after any set of repairs.

Repairing a sound part changes nothing, so a case with k faulty parts has only 2^k futures. Each is
a row, and a repair is a step from one row to another: planning then needs no more inference.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abduce.diagnosis.plan import Job
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.sampling.adaptive import Adaptive
from abduce.model.arrays import Bools, Ints
from abduce.model.persistence import Aftermath
from abduce.model.worlds import Worlds
from abduce.support.errors import TooLarge

CASES, FEWEST_CASES = 4000, 100
_CELL_WORK, _CELL_BYTES = 40, 8
"""For one variable or link, in one row."""
_READINGS = 4
"""A real test's results are split into so many ranges, all equally likely."""


class Futures:
    def __init__(self, job: Job, engine: ExactEngine) -> None:
        network, budget = job.network, engine.budget
        needed = network.ancestors([*job.complaints, *job.tests])
        names = [name for name in network.order if name in needed]
        cells = sum(1 + len(network.parents[name]) for name in names)
        most = int(min(budget.brief.work / _CELL_WORK, budget.memory / _CELL_BYTES) / cells)
        _require_room(most)
        now = Adaptive(engine).worlds(job.findings, names, min(CASES, most))
        faulty = np.zeros((now.count, len(job.repairs)), bool)
        for at, name in enumerate(job.repairs):
            faulty[:, at] = _is_in(job, name, network.variables[name].faults, now)
        self.count = int(np.searchsorted(np.cumsum(2.0 ** faulty.sum(axis=1).clip(0, 60)), most))
        _require_room(self.count)
        now.keep(np.arange(self.count))
        faulty = faulty[: self.count]
        counts = 1 << faulty.sum(axis=1)
        self.starts: Ints = counts.cumsum() - counts
        """Each case's row before any repair."""
        self.case: Ints = np.repeat(np.arange(self.count), counts)
        self.bits: Ints = (faulty * (1 << faulty.cumsum(axis=1)) >> 1).T.astype(np.int32)
        """For each repair and case, how many rows it leads on."""
        self._made = np.arange(len(self.case)) - self.starts[self.case]

        later = Aftermath(now, self.case, now.random)
        reach, order = job.reach(*job.repairs), {name: at for at, name in enumerate(job.repairs)}
        for name in names:
            budget.check()
            later.assign(name, now.values[name][self.case])
            if name in order:
                is_made = self._made & self.bits[order[name]][self.case] > 0
                later.values[name][is_made] = job.mended(name).known
            elif name in reach:
                later.follow(network.distributions[name])
        self.fails: Bools = np.any(
            [_is_in(job, n, network.variables[n].complaints, later) for n in job.complaints], axis=0
        )
        self.outcomes: dict[str, Sequence[str]] = {}
        self.results: dict[str, Ints] = {}
        """For each test and complaint, the position of its outcome in each row."""
        for name in (*job.complaints, *job.tests):
            self.outcomes[name], self.results[name] = _results(job, name, later.values[name])
        self.cures, self.cure = self._cheapest_cures(job, faulty)
        """Sets of repairs, padded with one past the last; and for each row the cheapest set that
        would make it work. The set is empty if there is none."""

    def after(self, rows: Ints, repair: int) -> Ints:
        return np.asarray(rows + self.bits[repair][self.case[rows]])

    def _cheapest_cures(self, job: Job, faulty: Bools) -> tuple[Ints, Ints]:
        counts, none = faulty.sum(axis=1), len(job.repairs)
        width = max(1, int(counts.max()))
        parts = np.full((self.count, width), none)
        cases, which = faulty.nonzero()
        parts[cases, (faulty.cumsum(axis=1) - 1)[cases, which]] = which
        # Even a free repair is left out of a cure that does without it.
        prices = 1e-9 + np.array([*(job.network.variables[n].repair for n in job.repairs), 0])
        cost, wanted = np.where(self.fails, np.inf, 0), np.zeros(len(self.case), int)
        for at in range(width):
            rows = np.flatnonzero((counts[self.case] > at) & (self._made >> at & 1 == 0))
            through = cost[rows + (1 << at)] + prices[parts[self.case[rows], at]]
            rows, through = rows[through < cost[rows]], through[through < cost[rows]]
            cost[rows], wanted[rows] = through, wanted[rows + (1 << at)] | 1 << at
        sets = np.where(wanted[:, None] >> np.arange(width) & 1, parts[self.case], none)
        sets = np.sort(sets, axis=1)[:, : max(1, int((sets < none).sum(axis=1).max()))]
        cure = np.zeros(len(sets), int)
        for column in sets.T:
            _, firsts, cure = np.unique(cure * (none + 1) + column, True, True)
        return sets[firsts], cure


def _require_room(cases: int) -> None:
    if cases < FEWEST_CASES:
        raise TooLarge(
            "this network is too large to plan on, or too many parts may be faulty at once",
            "`next` ranks the tests and `diagnose` the faults; more findings may also help",
        )


def _is_in(job: Job, name: str, states: Sequence[str], worlds: Worlds) -> Bools:
    return np.asarray(np.isin(job.network.variables[name].states, states)[worlds.values[name]])


def _results(job: Job, name: str, values: NDArray[Any]) -> tuple[Sequence[str], Ints]:
    variable = job.network.variables[name]
    if not variable.is_real:
        return variable.states, values
    bounds = np.unique(np.quantile(values, np.arange(1, _READINGS) / _READINGS))
    ends = [variable.measure(float(f"{each:.3g}")) for each in bounds]
    between = (f"{low} to {high}" for low, high in pairwise(ends))
    return [f"under {ends[0]}", *between, f"over {ends[-1]}"], np.searchsorted(bounds, values)
