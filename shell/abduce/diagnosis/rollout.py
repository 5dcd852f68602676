"""A plan from simulated cases: try each promising first step, and follow a simple rule after it.

The rule is that of Heckerman, Breese and Rommelse (1995), for any number of faults at once. With
no more tests, parts would be repaired in the order of their chance for their cost. A test is made
if it takes more off the cost of that order than it costs itself, and cannot better wait.
"""

from typing import NamedTuple

import numpy as np

from abduce.diagnosis.futures import Futures
from abduce.diagnosis.plan import HOPELESS, UNLIKELY, WORKS, Branch, Course, Job, Plan, Step
from abduce.inference.exact.engine import ExactEngine
from abduce.model.arrays import Floats, Ints, ratio
from abduce.model.variable import Setup

_FIRST_TESTS, _FIRST_REPAIRS = 4, 3
"""How many of each are tried as the first step."""
_MOST_TESTS = 64
"""Among more, a branch has too few cases to be followed, and its cost is overrated."""
_DEEPEST = 60
"""Steps, which keeps the recursion within Python's limit."""
_WEIGHING_WORK, _ENTRY_WORK = 3e5, 10

Paid = frozenset[Setup]


class _Weighing(NamedTuple):
    """What the rule sees in some cases."""

    hopeless: float
    cost: float
    """Of repairs alone."""
    repairs: Ints
    """In the order in which to make them."""
    savings: Floats
    """For each test, after its cost."""
    prices: Floats
    after: Floats
    """For each outcome of each test, the cost of repairs alone."""


def estimated(job: Job, engine: ExactEngine) -> Plan:
    return _Rollout(job, engine).plan()


class _Rollout:
    def __init__(self, job: Job, engine: ExactEngine) -> None:
        self.job, self.budget = job, engine.budget
        self.futures = futures = Futures(job, engine)
        variables = job.network.variables
        self.setups = list({s: 0 for n in (*job.repairs, *job.tests) for s in variables[n].needs})
        self.fees = np.array([each.cost for each in self.setups], float)
        self.repair_needs = self._needs(job.repairs)
        self.repair_costs = np.array(
            [
                job.own_cost(Step("repair", name))
                + sum(job.own_cost(Step("test", each)) for each in job.checks(name))
                for name in job.repairs
            ]
        )
        self._weighed: dict[tuple[bytes, Paid], _Weighing] = {}
        self._work_left = 0.0
        self._use(job.tests)
        failing = futures.starts[futures.fails[futures.starts]]
        if len(self.tests) > _MOST_TESTS and len(failing):
            # The best tests tend to tell the same, so ever fewer are taken down the ranking.
            ranked = _by_worth(self._weigh(failing, job.paid))
            places = np.linspace(0, np.sqrt(len(ranked) - 1), _MOST_TESTS) ** 2
            kept = ranked[np.maximum(places.astype(int), np.arange(_MOST_TESTS))]
            self._use([self.tests[at] for at in np.unique(kept)])

    def _use(self, tests: list[str]) -> None:
        """Numbers the outcomes of all these tests in one row, after a 0 for making none."""
        futures, self.tests = self.futures, tests
        sizes = [1, *(len(futures.outcomes[name]) for name in tests)]
        self.owner = np.repeat(np.arange(len(sizes)), sizes)
        self.results = np.zeros((len(futures.case), len(sizes)), np.int32)
        for at, name in enumerate(tests, 1):
            self.results[:, at] = futures.results[name]
        self.results += np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        self.test_needs = np.vstack([np.zeros(len(self.setups)), self._needs(tests)])
        self.test_costs = np.array([self.job.own_cost(Step("test", name)) for name in tests])
        self.fewest = len(self.owner)
        """A branch is followed while it has as many cases as the tests have outcomes."""
        self._weighed.clear()

    def _needs(self, names: list[str]) -> Floats:
        variables = self.job.network.variables
        needs = [[each in variables[name].needs for each in self.setups] for name in names]
        return np.array(needs, float).reshape(len(names), len(self.setups))

    def plan(self) -> Plan:
        futures, job = self.futures, self.job
        rows, paid = futures.starts, job.paid
        is_beyond = futures.fails[rows] & (futures.cures[futures.cure[rows], 0] == len(job.repairs))
        hopeless = float(is_beyond.mean())
        share = self.budget.aside.work / (_FIRST_TESTS + _FIRST_REPAIRS + 1)
        if job.due or hopeless >= HOPELESS:
            self._work_left = share
            courses = [self._check(rows, paid, job.due, 0)]
        else:
            weighing, courses = self._weigh(rows, paid), []
            tests = dict.fromkeys(_by_worth(weighing)[:_FIRST_TESTS])
            tests |= dict.fromkeys(np.argsort(-weighing.savings, kind="stable")[:1])
            firsts = [(self._repair, at) for at in weighing.repairs[:_FIRST_REPAIRS]]
            firsts += [(self._test, at) for at in tests if np.ptp(self.results[rows, at + 1])]
            for take, at in firsts:
                self._work_left = share
                courses.append(take(rows, paid, at, 0))
            courses.sort(key=lambda course: round(course.expected_cost, 9))
        # No number of samples shows that something is certain.
        hopeless = min(hopeless, 1 - 1 / futures.count) if job.repairs else hopeless
        return Plan(job, courses, hopeless, exact=False, samples=futures.count)

    def _follow(self, rows: Ints, paid: Paid, depth: int) -> Course:
        self.budget.check()
        futures, now = self.futures, self._weigh(rows, paid)
        if now.hopeless >= HOPELESS:
            return UNLIKELY
        is_last = depth > _DEEPEST or self._work_left < 0
        if len(rows) < self.fewest or is_last:
            return Course(now.cost - now.savings.max(initial=0))
        if (savings := now.savings > 0).any():
            after = futures.after(rows, now.repairs[0])
            if len(failing := after[futures.fails[after]]):
                spent = self.job.take(Step("repair", self.job.repairs[now.repairs[0]]), paid)[1]
                savings &= (
                    now.savings > len(failing) / len(rows) * self._weigh(failing, spent).savings
                )
        if savings.any():
            return self._test(rows, paid, next(at for at in _by_worth(now) if savings[at]), depth)
        return self._repair(rows, paid, now.repairs[0], depth)

    def _test(self, rows: Ints, paid: Paid, at: int, depth: int) -> Course:
        """The outcomes with too few cases to follow have been weighed already."""
        after = self._weigh(rows, paid).after[self.owner == at + 1]
        return self._check(rows, paid, (self.tests[at],), depth, after)

    def _repair(self, rows: Ints, paid: Paid, at: int, depth: int) -> Course:
        step = Step("repair", self.job.repairs[at])
        cost, paid = self.job.take(step, paid)
        then = self._check(
            self.futures.after(rows, at), paid, self.job.checks(step.variable), depth
        )
        return Course.of(step, cost, [Branch("", 1.0, then)])

    def _check(
        self,
        rows: Ints,
        paid: Paid,
        names: tuple[str, ...],
        depth: int,
        rough: Floats | None = None,
    ) -> Course:
        """Makes these tests in turn, and then goes on by the rule."""
        if not names:
            failing = rows[self.futures.fails[rows]]
            return self._follow(failing, paid, depth + 1) if len(failing) else WORKS
        step, results = Step("test", names[0]), self.futures.results[names[0]][rows]
        cost, paid = self.job.take(step, paid)
        branches = []
        for at, outcome in enumerate(self.futures.outcomes[names[0]]):
            if len(own := rows[results == at]):
                if rough is not None and len(own) < self.fewest:
                    then = Course(float(rough[at]))
                else:
                    then = self._check(own, paid, names[1:], depth)
                branches.append(Branch(outcome, len(own) / len(rows), then))
        return Course.of(step, cost, branches)

    def _weigh(self, rows: Ints, paid: Paid) -> _Weighing:
        if (key := (rows.tobytes(), paid)) in self._weighed:
            return self._weighed[key]
        kinds, kind = np.unique(self.futures.cure[rows], return_inverse=True)
        cells = self.results[rows] * len(kinds) + kind[:, None]
        counts = np.bincount(cells.ravel(), minlength=len(self.owner) * len(kinds))
        counts = counts.reshape(len(self.owner), len(kinds))
        totals = counts.sum(axis=1)
        seen = np.flatnonzero(totals)
        shares = counts[seen] / totals[seen, None]
        fees = self.fees * [each not in paid for each in self.setups]
        cures, owner = self.futures.cures[kinds], self.owner[seen]
        costs, order, hopeless = self._in_order(shares, cures, fees * (1 - self.test_needs[owner]))
        prices = self.test_costs + self.test_needs[1:] @ fees
        after = np.bincount(owner, totals[seen] * costs)[1:] / len(rows)
        savings = (costs[0] - after - prices).round(9)
        self._work_left -= _WEIGHING_WORK + _ENTRY_WORK * (cells.size + len(seen) * cures.size)
        by_outcome = np.asarray(np.bincount(seen, costs, len(self.owner)), float)
        weighing = _Weighing(hopeless, float(costs[0]), order, savings, prices, by_outcome)
        return self._weighed.setdefault(key, weighing)

    def _in_order(self, shares: Floats, cures: Ints, fees: Floats) -> tuple[Floats, Ints, float]:
        """For each line of shares in the cures, with its unpaid fees, the cost of repairs alone.

        Also the first line's order of repairs, and its share that has no cure.
        """
        none = len(self.job.repairs)
        parts, members = np.unique(np.append(cures, none), return_inverse=True)
        parts, members = parts[:-1], members[:-1].reshape(cures.shape)
        holds = np.zeros((len(cures), len(parts) + 1))
        np.put_along_axis(holds, members, 1, 1)
        is_beyond = cures[:, 0] == none
        chances, hopeless = shares @ holds[:, :-1], shares @ is_beyond
        needs, prices = self.repair_needs[parts], self.repair_costs[parts]
        # The repairs that need a setup bear it in proportion to their chances.
        burden = ratio(np.broadcast_to(prices, chances.shape), chances, np.inf)
        burden += ratio(fees, chances @ needs) @ needs.T
        order, lines = np.argsort(burden, axis=1, kind="stable"), np.arange(len(shares))[:, None]
        needs = needs[order]
        is_first = needs.cumsum(axis=1) * needs == 1
        steps = prices[order] + (is_first * fees[:, None]).sum(axis=2)
        left = chances[lines, order][:, ::-1].cumsum(axis=1)[:, ::-1]
        steps *= left * HOPELESS > hopeless[:, None] * (1 - HOPELESS)
        until = np.zeros((len(holds.T), len(shares)))
        until[order, lines] = steps.cumsum(axis=1)
        costs = (shares * until[members.T].max(axis=0).T).sum(axis=1) + hopeless * steps.sum(axis=1)
        return costs, parts[order[0]], float(hopeless[0])


def _by_worth(weighing: _Weighing) -> Ints:
    """The tests, by what they save for their cost."""
    return np.argsort(-weighing.savings / (weighing.prices + 1e-9), kind="stable")
