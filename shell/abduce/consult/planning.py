"""The plan for a case: from a search of every course if there are few, or else an estimate."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from math import expm1, factorial, inf, nextafter, prod

import numpy as np

from abduce.consult.case import Case, Entry
from abduce.diagnosis.faults import narrowed, rounded
from abduce.diagnosis.plan import (
    GIVEN_UP,
    HOPELESS,
    UNLIKELY,
    WORKS,
    Branch,
    Course,
    Job,
    Plan,
    Step,
)
from abduce.model.arrays import Floats
from abduce.model.findings import is_settled
from abduce.model.stages import taken_out
from abduce.model.variable import Setup
from abduce.support import words
from abduce.support.errors import AbduceError, ImpossibleEvidence, TooLarge

_MOST_REPAIRS, _MOST_HISTORIES = 4, 6000
"""A full search makes a network for each order of the repairs, and visits each history."""

Reading = tuple[str, int]
"""A variable, after so many more repairs."""
History = frozenset[tuple[Reading, int]]


def job_of(case: Case, closed: Collection[Step] = ()) -> Job:
    done = (Step("repair", name) for name in (*case.repairs, *case.set_by_hand))
    return Job(case.present, case.network, case.findings, {*closed, *done})


def plan(case: Case, skip: Collection[str] = (), closed: Collection[Step] = ()) -> Plan:
    """The variables in `skip` are neither tested nor repaired."""
    closed = [*closed, *(Step(kind, name) for name in skip for kind in ("test", "repair"))]
    job = job_of(case, closed)
    if job.works:
        return Plan(job, [WORKS], 0.0, exact=True)
    if not (job.repairs or job.due):
        return Plan(job, [GIVEN_UP], 1.0, exact=True)
    if still := case.network.decisions:
        message = f"repairs must wait for {words.listing(still)}, so there is no plan yet"
        raise AbduceError("open-decision", message, "take the decisions first; `decide` advises")
    found = _cheapest(case, job)
    if found.ending == "unlikely":
        with suppress(TooLarge):
            return _long_shots(case, job)
    return found


def _cheapest(case: Case, job: Job) -> Plan:
    if _is_searchable(job):
        with suppress(TooLarge):
            return _Search(case, job).plan()
    from abduce.diagnosis.rollout import estimated

    return estimated(job, case.exact)


def _repaired(case: Case, job: Job, parts: Iterable[str]) -> Case:
    return case.entered([*case.entries, *(Entry("repair", job.mended(name)) for name in parts)])


def _long_shots(case: Case, job: Job) -> Plan:
    """Supposes that it works after all the repairs, and asks which parts were then faulty.

    That is exact, however slight the chance. Simulated cases cannot tell a slight one from none.
    """
    later = _repaired(case, job, job.repairs)
    works, log_chance = later.findings, -inf
    with suppress(ImpossibleEvidence):
        for variable in map(job.network.variables.__getitem__, job.complaints):
            works = narrowed(works, variable, {*variable.states} - {*variable.complaints})
        log_chance = later.exact.log_evidence(works) - case.exact.log_evidence(case.findings)
    if log_chance == -inf:
        return Plan(job, [GIVEN_UP], 1.0, exact=True)
    parts = {each.plain: each for each in taken_out(later.network) if each.plain in job.repairs}
    beliefs = later.exact.beliefs(works, [each.name for each in parts.values()])
    burdens = {}
    for name, part in parts.items():
        if chance := sum(beliefs[part.name][state] for state in part.original.faults):
            step = Step("repair", name)
            cost, paid = job.take(step, job.paid)
            checks = sum(job.take(Step("test", each), paid)[0] for each in job.checks(name))
            course = Course.of(step, cost, [Branch("", 1.0, Course(checks))])
            burdens[course] = course.expected_cost / chance
    courses = sorted(burdens, key=lambda course: rounded(burdens[course]))
    hopeless = min(-expm1(log_chance), nextafter(1, 0))
    return Plan(job, courses or [UNLIKELY], hopeless, exact=False, long_shot=bool(courses))


def _is_searchable(job: Job) -> bool:
    sizes, count = job.network.sizes, len(job.repairs)
    if count > _MOST_REPAIRS or not all(sizes[name] for name in job.tests):
        return False
    # A repair that ends no complaint is never made, though it might make a test clearer.
    if not job.reach(*set(job.parts).difference(job.repairs)).isdisjoint(job.tests):
        return False
    results = prod(sizes[name] + 1 for name in job.tests)
    results *= prod(sizes[name] for name in job.complaints) - 1
    return bool(factorial(count) * results ** max(count, 1) <= _MOST_HISTORIES)


class _Search:
    """Dynamic programming over the histories, with their chances from the exact engine."""

    def __init__(self, case: Case, job: Job) -> None:
        self.case, self.job = case, job
        self._joint = cache(self._joint_of)
        self._best = cache(lambda *where: self._courses(*where)[0])

    def plan(self) -> Plan:
        findings, names = self.job.findings, (*self.job.tests, *self.job.complaints)
        known = [name for name in names if is_settled(findings, name)]
        seen = frozenset(((name, 0), findings[name].known or 0) for name in known)
        courses = self._courses((), seen, self.job.paid, self.job.due)
        return Plan(self.job, courses, self._hopeless((), seen), exact=True)

    def _courses(
        self, made: tuple[str, ...], seen: History, paid: frozenset[Setup], due: tuple[str, ...]
    ) -> list[Course]:
        job, variables = self.job, self.job.network.variables
        self.case.exact.budget.check()
        joint, axes = self._given(made, seen)

        def test(name: str) -> Course:
            cost, spent = job.take(step := Step("test", name), paid)
            axis = axes[name, len(made)]
            chances = joint.sum(axis=tuple(at for at in range(joint.ndim) if at != axis))
            reading = next(each for each in axes if axes[each] == axis)
            branches = (
                Branch(state, chance, self._best(made, seen | {(reading, at)}, spent, due[1:]))
                for at, state in enumerate(variables[name].states)
                if (chance := float(chances[at] / chances.sum()))
            )
            return Course.of(step, cost, branches)

        def repair(name: str) -> Course:
            cost, spent = job.take(step := Step("repair", name), paid)
            then = self._best((*made, name), seen, spent, job.checks(name))
            return Course.of(step, cost, [Branch("", 1.0, then)])

        if due:
            return [test(due[0])]
        if not self._failing(made, seen, len(made)):
            return [WORKS]
        if (hopeless := self._hopeless(made, seen)) >= HOPELESS:
            return [UNLIKELY if hopeless < 1 else GIVEN_UP]
        courses = [repair(name) for name in job.repairs if name not in made]
        courses += (test(name) for name in job.tests if joint.shape[axes[name, len(made)]] > 1)
        return sorted(courses, key=lambda course: round(course.expected_cost, 9))

    def _hopeless(self, made: tuple[str, ...], seen: History) -> float:
        return self._failing(made, seen, len(self.job.repairs))

    def _failing(self, made: tuple[str, ...], seen: History, stage: int) -> float:
        """The chance of a complaint at that stage."""
        joint, axes = self._given(made, seen)
        known = {axes[reading]: state for reading, state in seen}
        fails = np.zeros((), bool)
        for name in self.job.complaints:
            variable, axis = self.job.network.variables[name], axes[name, stage]
            own = np.array([state in variable.complaints for state in variable.states])
            own = own[[known[axis]]] if axis in known else own
            fails = fails | own.reshape(-1, *[1] * (joint.ndim - axis - 1))
        return float((joint * fails).sum() / joint.sum())

    def _given(self, made: tuple[str, ...], seen: History) -> tuple[Floats, dict[Reading, int]]:
        joint, axes = self._joint((*made, *(n for n in self.job.repairs if n not in made)))
        cut = [slice(None)] * joint.ndim
        for reading, state in seen:
            cut[axes[reading]] = slice(state, state + 1)
        return joint[tuple(cut)], axes

    def _joint_of(self, order: tuple[str, ...]) -> tuple[Floats, dict[Reading, int]]:
        """Of every test and complaint at every stage, with the axis of each."""
        case, job = self.case, self.job
        start = len(case.stages.turns) if case.stages else 0
        later = _repaired(case, job, order)
        copies = {
            (name, stage): later.stages.at(name, start + stage).name if later.stages else name
            for name in (*job.tests, *job.complaints)
            for stage in range(max(1, len(order) + (name in job.complaints)))
        }
        names = list(dict.fromkeys(copies.values()))
        axes = {reading: names.index(name) for reading, name in copies.items()}
        return later.exact.joint(later.findings, names), axes
