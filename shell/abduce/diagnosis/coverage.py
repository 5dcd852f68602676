"""How well the tests cover the faults: simulated cases of each, put through the real interview."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, zip_longest
from math import fsum, sqrt
from typing import Any, NamedTuple, cast

import numpy as np

from abduce.diagnosis.faults import (
    Diagnosis,
    cost_of,
    diagnoses,
    open_tests,
    paid_setups,
    probability_of,
    targets_of,
)
from abduce.diagnosis.information import foreseen
from abduce.diagnosis.interview import LIKELY, Interview, Step
from abduce.inference.beliefs import Beliefs
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.sampling.forward import Batch, forward, generator
from abduce.model import graph
from abduce.model.arrays import Floats
from abduce.model.cases import as_weights
from abduce.model.findings import Finding, Findings, by_name, is_settled, observed
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support import progress
from abduce.support.errors import AbduceError, TooLarge
from abduce.support.result import Result

CASES, MOST_CASES = 400, 100_000
"""Of each fault."""
FEWEST_INTERVIEWS, QUESTIONS = 10, 800
"""By default, interviews go on past so many of each fault until so many questions were chosen."""
MOST_FAULTS = 100
AT_ONCE = 8
"""Questions that are chosen together. Always so many, as each other number takes new arrays."""
APART = 0.05
"""A test tells two faults apart if they change the chance of some result by this much."""
HELPS = 0.01

Sample = dict[str, Any]
"""A column of state positions or readings for each test."""


class Estimate(NamedTuple):
    value: float
    stderr: float

    @classmethod
    def mean(cls, values: Sequence[float]) -> "Estimate":
        return cls(float(np.mean(values)), float(np.std(values, ddof=1)) / sqrt(len(values)))

    @classmethod
    def share(cls, hits: int, count: int) -> "Estimate":
        """With the error of Agresti and Coull, which is not 0 when all cases agree."""
        middle = (hits + 2) / (count + 4)
        return cls(hits / count, sqrt(middle * (1 - middle) / (count + 4)))


class Covered(NamedTuple):
    fault: Diagnosis
    found: Estimate
    """The chance that the interview ends with the fault at 50% or more."""
    cost: Estimate
    """Of that interview, whether or not it finds the fault."""
    with_all_tests: Estimate

    def to_json(self) -> dict[str, Any]:
        data = {"variable": self.fault.variable, "states": list(self.fault.states)}
        estimates = {key: getattr(self, key) for key in self._fields[1:]}
        values = {key: each.value for key, each in estimates.items()}
        return {**data, **values, "stderr": {key: each.stderr for key, each in estimates.items()}}


@dataclass(frozen=True)
class Coverage(Result):
    faults: tuple[Covered, ...]
    """The worst covered first."""
    alike: tuple[tuple[Diagnosis, ...], ...]
    """Groups within which no test tells any two apart. These are exact."""
    useless: tuple[str, ...]
    unasked: tuple[str, ...]
    """Tests that can help, and that no interview asked for."""
    cost_of_all: float
    cases: int
    interviews: int
    seed: int

    def to_json(self) -> dict[str, Any]:
        return {
            "faults": [each.to_json() for each in self.faults],
            "alike": [list(map(str, group)) for group in self.alike],
            "useless": list(self.useless),
            "unasked": list(self.unasked),
            **{key: getattr(self, key) for key in ("cost_of_all", "cases", "interviews", "seed")},
            "exact": False,
        }


def coverage(
    engine: ExactEngine,
    findings: Findings,
    targets: Iterable[str] = (),
    samples: int | None = None,
    seed: int = 0,
) -> Coverage:
    """Each simulated case has one fault for sure, fits the findings, and is otherwise by chance."""
    network, named = engine.network, list(targets)
    names = targets_of(network, named, "coverage")
    if not (samples is None or 2 <= samples <= MOST_CASES) or seed < 0:
        message = f"`samples` must be from 2 to {MOST_CASES:,}, and `seed` 0 or more"
        raise AbduceError("out-of-range", message)
    if len(names) > MOST_FAULTS:
        message = f"`coverage` takes at most {MOST_FAULTS} faults at a time, not {len(names):,}"
        raise TooLarge(message, "name some: `coverage X, Y`")
    beliefs = engine.beliefs(findings, names)
    faults = [
        each
        for name in names
        for each in diagnoses(network.variables[name], beliefs.array(name))
        if each.total and not is_settled(findings, name)
    ]
    tests = open_tests(network, findings, names)
    if not (faults and tests):
        lacking = "test is left to do" if faults else "fault is still in doubt"
        raise AbduceError("nothing-to-cover", f"no {lacking}", "`reset` clears the case")
    study = _Study(engine, findings, faults, tests)
    count, random = samples or CASES, generator(seed)
    cases, chances = [], []
    with engine.budget.task("Simulating faults", len(faults)) as advance:
        for fault in faults:
            with progress.hidden():
                cases.append(study.simulate(fault, count, random))
                chances.append(study.chance(fault, cases[-1]))
            advance(1)
    tree, held = _Interviews(engine, findings, named, names), 0
    with engine.budget.task("Interviewing", 1) as advance:
        done = 0.0
        while done < 1:
            rows = range(held, held := min(held + FEWEST_INTERVIEWS, count))
            with progress.hidden():
                tree.follow(
                    [_Trial(*each, row) for each in zip(faults, cases, strict=True) for row in rows]
                )
            spent = 0 if samples else len(tree.turns) / QUESTIONS
            advance((now := min(1, max(spent, held / count))) - done)
            done = now
    covered = [
        Covered(
            fault,
            Estimate.share(tree.found[fault], held),
            Estimate.mean(tree.bills[fault]),
            Estimate.share(int(_is_likely(chance).sum()), count),
        )
        for fault, chance in zip(faults, chances, strict=True)
    ]
    unasked = [name for name in tests if name not in tree.asked]
    useless = study.useless(unasked, cases, chances)
    setups = {each for name in tests for each in network.variables[name].needs}
    setups -= paid_setups(network, findings)
    return Coverage(
        tuple(sorted(covered, key=lambda each: (each.found.value, each.with_all_tests.value))),
        study.alike(),
        tuple(useless),
        tuple(name for name in unasked if name not in useless),
        sum(cost_of(network, name) for name in tests) + fsum(each.cost for each in setups),
        count,
        held,
        seed,
    )


def _is_likely(chance: Any) -> Any:
    return np.round(chance, 9) >= LIKELY


def _rounds(network: Network, part: set[str], left: set[str]) -> Iterator[list[str]]:
    """Those that are left to draw, a few at a time: any that the others keep apart share a plan.

    Once all states are drawn, what is left of each real variable is one Gaussian.
    """
    while left:
        links = {name: [*left.intersection(network.parents[name])] for name in part}
        # The most tangled goes first, as that parts the others soonest.
        ties = Counter({name: len(links[name]) for name in left})
        for parents in links.values():
            ties.update(dict.fromkeys(parents, len(parents)))
        rank = {n: (not network.sizes[n], -ties[n], network.position[n]) for n in left}
        groups = filter(None, map(left.intersection, graph.components(links)))
        yield (
            names := network.in_declared_order(min(each, key=rank.__getitem__) for each in groups)
        )
        left = left.difference(names)


@dataclass
class _Study:
    engine: ExactEngine
    findings: Findings
    faults: list[Diagnosis]
    tests: list[str]

    def simulate(self, fault: Diagnosis, count: int, random: np.random.Generator) -> Sample:
        """What lies above the findings and the fault is drawn from its exact posterior."""
        network, findings = self.engine.network, self.findings
        above = network.ancestors([*findings, fault.variable])
        batch, drawn = Batch(network.sizes, count, random), dict[str, Any]()
        settled = {name for name in above if is_settled(findings, name)}
        for name in settled:
            known = findings[name].known
            batch.assign(name, (findings[name].reading or 0) if known is None else known)
        for names in _rounds(network, above, above - settled):
            columns = {fault.variable: np.tile(self._weights(fault), (count, 1)), **drawn}
            for name, lines in self.engine.batch(columns, names, findings).beliefs.items():
                is_real = not network.sizes[name]
                drawn[name] = (
                    random.normal(*lines.T) if is_real else batch.pick(lines.T, random).astype(int)
                )
                batch.assign(name, drawn[name])
        below = network.ancestors(self.tests) - above
        batch.run(forward(network, name) for name in network.order if name in below)
        return {n: batch.values[n].astype(int if network.sizes[n] else float) for n in self.tests}

    def chance(self, fault: Diagnosis, cases: Sample) -> Floats:
        """The fault's probability in each case."""
        if not cases:
            return np.array(fault.total)
        batch = self.engine.batch(cases, [fault.variable], self.findings)
        return batch.beliefs[fault.variable] @ self._weights(fault)

    def alike(self) -> tuple[tuple[Diagnosis, ...], ...]:
        pairs = list(combinations(self.faults, 2))
        gaps = self._gaps([({a: True, b: False}, {a: False, b: True}) for a, b in pairs])
        close = {pair for pair, gap in zip(pairs, gaps, strict=True) if gap.max() < APART}
        groups: list[list[Diagnosis]] = []
        for a, b in filter(close.__contains__, pairs):
            if not any(a in group and b in group for group in groups):
                groups.append(group := [a, b])
                for other in self.faults[self.faults.index(b) + 1 :]:
                    group += [other] * all((each, other) in close for each in group)
        return tuple(map(tuple, groups))

    def useless(self, tests: list[str], cases: list[Sample], chances: list[Floats]) -> list[str]:
        """Those that show no fault by themselves, and add nothing to the others in any case."""
        alone = self._gaps([({each: True}, {each: False}) for each in self.faults]).max(axis=0)
        gaps, sizes = dict(zip(self.tests, alone, strict=True)), self.engine.network.sizes
        silent = [name for name in tests if not gaps[name] >= HELPS]

        def adds(test: str, fault: Diagnosis, own: Sample, chance: Floats) -> bool:
            blank = np.full(own[test].shape, 1.0 if sizes[test] else np.nan)
            return bool(abs(self.chance(fault, own | {test: blank}) - chance).max() >= HELPS)

        for fault, own, chance in zip(self.faults, cases, chances, strict=True):
            # As weights, they come and go on one plan.
            own = own | {name: as_weights(own[name], sizes[name]) for name in silent if sizes[name]}
            silent = [name for name in silent if not adds(name, fault, own, chance)]
        return silent

    def _gaps(self, pairs: Sequence[tuple[Mapping[Diagnosis, bool], ...]]) -> Floats:
        """For each pair of suppositions, how far each test's results differ; NaN if impossible."""
        sizes, sides = self.engine.network.sizes, [side for pair in pairs for side in pair]
        columns = {d.variable: np.ones((len(sides), sizes[d.variable])) for d in self.faults}
        for row, side in enumerate(sides):
            for fault, is_present in side.items():
                columns[fault.variable][row] *= self._weights(fault) == is_present
        batch = self.engine.batch(columns, self.tests, self.findings)
        gaps = np.empty((len(pairs), len(self.tests)))
        for at, name in enumerate(self.tests):
            one, other = batch.beliefs[name][::2], batch.beliefs[name][1::2]
            # Normals that are a little apart share all but 0.4 of that, in standard deviations.
            scale = 2 if sizes[name] else np.maximum(1.25 * (one[:, 1] + other[:, 1]), 1e-300)
            gaps[:, at] = abs(one - other).sum(axis=1) / scale
        gaps[np.isinf(batch.log_evidence).reshape(-1, 2).any(axis=1)] = np.nan
        return gaps

    def _weights(self, fault: Diagnosis) -> Floats:
        states = self.engine.network.variables[fault.variable].states
        return np.array([state in fault.states for state in states], float)


class _Trial(NamedTuple):
    """One simulated case."""

    fault: Diagnosis
    sample: Sample
    row: int

    def answer(self, test: Variable) -> Finding:
        value = self.sample[test.name][self.row].item()
        if test.range and not test.states:
            value = float(np.clip(value, *test.range))
        return observed(test, test.states[value] if test.states else value)


Answers = tuple[Finding, ...]


class _Interviews:
    """Many cases start alike, so each question is chosen once for all that come to it."""

    def __init__(
        self, engine: ExactEngine, findings: Findings, named: list[str], targets: list[str]
    ) -> None:
        self.engine, self.findings, self.targets = engine, findings, targets
        self.interview = Interview(engine, named)
        self.turns: dict[Answers, Step | Beliefs] = {}
        """The next question, or the final beliefs."""
        self.asked: set[str] = set()
        self.found: Counter[Diagnosis] = Counter()
        self.bills: dict[Diagnosis, list[float]] = defaultdict(list)

    def follow(self, trials: list[_Trial]) -> None:
        waiting: dict[Answers, list[_Trial]] = {(): trials}
        while waiting:
            some = list(islice(waiting, AT_ONCE if len(waiting) >= AT_ONCE else 1))
            self._choose([answers for answers in some if answers not in self.turns])
            for answers in some:
                turn, own = self.turns[answers], waiting.pop(answers)
                for trial in own:
                    if isinstance(turn, Step):
                        answer = trial.answer(self.engine.network.variables[turn.name])
                        waiting.setdefault((*answers, answer), []).append(trial)
                    else:
                        self.found[trial.fault] += bool(
                            _is_likely(probability_of(trial.fault, turn))
                        )
                        self.bills[trial.fault].append(
                            sum(each.cost for each in self._steps(answers))
                        )

    def _steps(self, answers: Answers) -> list[Step]:
        return [cast("Step", self.turns[answers[:at]]) for at in range(len(answers))]

    def _choose(self, histories: list[Answers]) -> None:
        cases = [{**self.findings, **by_name(answers)} for answers in histories]
        known = foreseen(self.engine, cases, self.targets) if len(cases) == AT_ONCE else []
        for answers, findings, pairs in zip_longest(histories, cases, known):
            self.engine.budget.check()
            self.interview.steps = self._steps(answers)
            if question := self.interview.question(findings, pairs):
                self.turns[answers] = Step(question.name, True, question.test.cost)
                self.asked.add(question.name)
            else:
                self.turns[answers] = self.engine.beliefs(findings, self.targets)
