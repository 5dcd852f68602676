"""A lower bound on what any policy must waste: its bill, less that of someone who knew the faults.

Each of three gifts can only lower the least expected bill. Some results may be given free. The
whole truth is told after the second repair. And the policy is fitted to the very cases on which
it is costed. What is left is solved exactly, by branch and bound. A set of cases is a bit mask.
"""

from functools import cache
from itertools import combinations

import numpy as np

from abduce.consult.planning import job_of
from abduce.diagnosis.futures import Futures
from abduce.diagnosis.plan import Step


def least_waste(case, count=1000, blind_repairs=2):
    """For a case that fails, if it can be repaired at all. It has one complaint."""
    return _Bound(case, count, blind_repairs).waste()


def _mask(flags):
    return int.from_bytes(np.packbits(flags, bitorder="little"), "little")


class _Bound:
    def __init__(self, case, count, blind_repairs):
        self.job = job = job_of(case.case)
        self.futures, self.blind_repairs = Futures(job, case.exact), blind_repairs
        (self.complaint,) = job.complaints
        self.steps = [Step("repair", name) for name in job.repairs]
        self.steps += [Step("test", name) for name in job.tests]
        self.floors = self._floors()
        starts = self.futures.starts
        self.starts = starts[np.isfinite(self.floors[job.paid][starts])][:count]
        self.moves, self.known = cache(self.moves), {}

    def waste(self):
        count = len(self.starts)
        return self.least((1 << count) - 1, frozenset(), self.job.paid, np.inf) / max(count, 1)

    def take(self, step, paid):
        cost, paid = self.job.take(step, paid)
        return cost + (step.kind == "repair") * self.job.own_cost(
            Step("test", self.complaint)
        ), paid

    def after(self, rows, repair):
        """A repair that has been made leads nowhere."""
        futures = self.futures
        start, bit = futures.starts[futures.case[rows]], futures.bits[repair][futures.case[rows]]
        return start + (rows - start | bit)

    def _floors(self):
        """By the setups that are paid, the least bill from each row for someone who knew it."""
        setups = self.job.network.setups
        sets = (each for size in range(len(setups) + 1) for each in combinations(setups, size))
        floors = {frozenset(each): np.where(self.futures.fails, np.inf, 0) for each in sets}
        rows = np.arange(len(self.futures.case))
        leads = [self.after(rows, at) for at in range(len(self.job.repairs))]
        for _ in range(int(self.futures.bits.max()).bit_length()):
            for paid, floor in floors.items():
                for step, later in zip(self.steps, leads, strict=False):
                    cost, spent = self.take(step, paid)
                    np.minimum(floor, cost + floors[spent][later], out=floor)
        return floors

    def moves(self, made, paid):
        """What each step wastes in each case; and where it leads, with its outcomes' cases."""
        futures, rows, wastes, leads = self.futures, self.starts, [], []
        for at in made:
            rows = self.after(rows, at)
        for at, step in enumerate(self.steps):
            is_repair, (cost, spent) = step.kind == "repair", self.take(step, paid)
            later = self.after(rows, at) if is_repair else rows
            with np.errstate(invalid="ignore"):
                waste = cost + self.floors[spent][later] - self.floors[paid][rows]
            wastes.append(np.nan_to_num(waste, posinf=1e12))
            results = futures.results[self.complaint if is_repair else step.variable][later]
            parts = [_mask((results == each) & futures.fails[later]) for each in set(results)]
            changed = _mask(later != rows) if is_repair else None
            leads.append((made | {at} if is_repair else made, spent, parts, changed))
        return np.array(wastes), leads

    def least(self, cases, made, paid, enough):
        """The least waste in all over these cases; or `enough`, if it is no less than that."""
        if cases.bit_count() < 2 or len(made) >= self.blind_repairs:
            return 0.0
        best, is_exact = self.known.get(key := (cases, made, paid), (0.0, False))
        if is_exact or best >= enough:
            return best
        wastes, leads = self.moves(made, paid)
        packed = np.frombuffer(cases.to_bytes(len(self.starts) // 8 + 1, "little"), np.uint8)
        wastes = wastes @ np.unpackbits(packed, count=len(self.starts), bitorder="little")
        best, first = enough, wastes[: len(self.job.repairs)].argmin()
        for at in dict.fromkeys([first, *np.argsort(wastes)]):
            waste, (*where, parts, changed) = wastes[at], leads[at]
            if waste >= best:
                continue
            parts = [cases & each for each in parts]
            if cases not in parts if changed is None else cases & changed:
                for part in sorted(parts, key=int.bit_count):
                    waste += self.least(part, *where, best - waste) if waste < best else 0
                best = min(best, waste)
        self.known[key] = best, best < enough
        return best
