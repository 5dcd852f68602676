"""What a plan is, and the job that it is for: the tests, repairs and checks that are open."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import fsum
from typing import Any, Literal, NamedTuple

from abduce.diagnosis.faults import cost_of, open_tests, paid_setups
from abduce.model.findings import Finding, Findings, in_state
from abduce.model.graph import reachable, reverse
from abduce.model.network import Network
from abduce.model.variable import Setup, Variable
from abduce.support import words
from abduce.support.errors import AbduceError
from abduce.support.result import Result

HOPELESS = 0.99
"""A plan looks no further once it is this likely that no repair can help. What is left are long
shots, which it offers one at a time."""
SHOWN_STEPS = 3
"""How deep the tree goes in JSON."""

Kind = Literal["test", "repair"]
Ending = Literal["works", "hopeless", "unlikely"]


class Step(NamedTuple):
    kind: Kind
    variable: str

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


class Branch(NamedTuple):
    outcome: str
    """A test's result. Empty for the one branch after a repair."""
    probability: float
    then: "Course"


class Course(NamedTuple):
    """A step and all that follows it. With neither step nor ending, it was not worked out."""

    expected_cost: float
    step: Step | None = None
    cost: float = 0.0
    """Of the step alone, with any setups that it is the first to need."""
    branches: tuple[Branch, ...] = ()
    ending: Ending | None = None

    @classmethod
    def of(cls, step: Step, cost: float, branches: Iterable[Branch]) -> "Course":
        own = tuple(branches)
        return cls(cost + sum(b.probability * b.then.expected_cost for b in own), step, cost, own)

    def to_json(self, depth: int = SHOWN_STEPS) -> dict[str, Any]:
        branches = [
            {"outcome": outcome or None, "probability": chance, **then.to_json(depth - 1)}
            for outcome, chance, then in (self.branches if depth else ())
        ]
        return {
            "step": self.step and self.step.to_json(),
            "cost": self.cost,
            "expected_cost": self.expected_cost,
            "ending": self.ending,
            "branches": branches,
        }


WORKS, GIVEN_UP = Course(0.0, ending="works"), Course(0.0, ending="hopeless")
UNLIKELY = Course(0.0, ending="unlikely")


class Job:
    """What can still be done about the complaints, and at what price."""

    def __init__(
        self, network: Network, past: Network, findings: Findings, closed: Collection[Step]
    ) -> None:
        """`past` has the copies that repairs made. The steps in `closed` cannot be taken."""
        self.network, self.findings, variables = network, findings, network.variables
        self.complaints = [name for name, each in variables.items() if each.complaints]
        self.paid = paid_setups(past, findings)
        # Damage stays done, so a repair does not reach past another part that needs one.
        self._links = {
            name: [child for child in children if variables[child].repair is None]
            for name, children in network.children.items()
        }
        self._causes = reverse(self._links)
        self._require_remedies()
        behind = reachable(self._causes, self.complaints)
        self.parts = [
            name
            for name, each in variables.items()
            if each.repair is not None and len(each.faults) < len(each.states)
            if Step("repair", name) not in closed
        ]
        self.repairs = [name for name in self.parts if name in behind]
        """The parts whose repair could end a complaint."""
        self.tests = [
            name
            for name in open_tests(network, {}, self.complaints)
            if not variables[name].complaints and Step("test", name) not in closed
        ]
        self.due = tuple(name for name in self.complaints if self.fails(name) is None)
        """The complaints that have yet to be checked."""
        self._checks: dict[str, tuple[str, ...]] = {}

    def fails(self, complaint: str) -> bool | None:
        """None until a finding says."""
        if not (finding := self.findings.get(complaint)):
            return None
        pairs = zip(finding.variable.states, finding.weights, strict=True)
        verdicts = {state in finding.variable.complaints for state, weight in pairs if weight}
        return verdicts.pop() if len(verdicts) == 1 else None

    @property
    def works(self) -> bool:
        return all(self.fails(name) is False for name in self.complaints)

    def reach(self, *repairs: str) -> set[str]:
        """What these repairs may change."""
        return reachable(self._links, repairs)

    def checks(self, repair: str) -> tuple[str, ...]:
        """The complaints that must be checked after it."""
        if repair not in self._checks:
            self._checks[repair] = tuple(filter(self.reach(repair).__contains__, self.complaints))
        return self._checks[repair]

    def mended(self, name: str) -> Finding:
        variable = self.network.variables[name]
        return in_state(variable, variable.healthy[0])

    def setups(self, name: str, paid: Collection[Setup]) -> list[Setup]:
        return [each for each in self.network.variables[name].needs if each not in paid]

    def own_cost(self, step: Step) -> float:
        if step.kind == "test":
            return cost_of(self.network, step.variable)
        return self.network.variables[step.variable].repair or 0.0

    def take(self, step: Step, paid: frozenset[Setup]) -> tuple[float, frozenset[Setup]]:
        """Its cost, and the setups that are paid for afterwards."""
        setups = self.setups(step.variable, paid)
        return self.own_cost(step) + fsum(each.cost for each in setups), paid.union(setups)

    def _require_remedies(self) -> None:
        variables = self.network.variables
        if not self.complaints:
            raise AbduceError(
                "no-complaint",
                "this network marks no complaint, so there is nothing to get working",
                "mark the symptom `{ complaint }`, and give each fault a `repair COST`",
            )
        beyond = [
            name
            for name in self.complaints
            if all(variables[each].repair is None for each in reachable(self._causes, [name]))
        ]
        stuck = beyond if beyond == self.complaints else list(filter(self.fails, beyond))
        if stuck:
            above = self.network.in_declared_order(self.network.ancestors(stuck))
            faults = [name for name in above if variables[name].faults]
            raise AbduceError(
                "no-repair",
                f"no repair can end {words.listing(stuck, 'or')}: no cause has a `repair` cost",
                f"give one to {words.listing(faults, 'or', 5)}, as in `{{ fault; repair 10 }}`"
                if faults
                else "mark a cause `{ fault; repair 10 }`, and link it to the complaint",
            )


@dataclass(frozen=True)
class Plan(Result):
    job: Job
    courses: Sequence[Course]
    """One for each first step that was weighed, cheapest first."""
    hopeless: float
    """The chance that the complaint would outlast every repair that is left."""
    exact: bool
    """Whether every course was searched."""
    samples: int = 0
    """The simulated cases from which the figures come, if they do."""
    long_shot: bool = False
    """Whether each course is one try, at a repair that is unlikely to help."""

    @property
    def best(self) -> Course:
        return self.courses[0]

    @property
    def step(self) -> Step | None:
        """None if it works, or if no repair can help: `ending` says which."""
        return self.best.step

    @property
    def ending(self) -> Ending | None:
        return self.best.ending

    @property
    def expected_cost(self) -> float:
        return self.best.expected_cost

    @property
    def alternatives(self) -> Sequence[Course]:
        """The runners-up."""
        return self.courses[1:]

    @property
    def variables(self) -> Mapping[str, Variable]:
        return self.job.network.variables

    @property
    def setups(self) -> list[Setup]:
        """Those that the step is the first to need."""
        return self.job.setups(self.step.variable, self.job.paid) if self.step else []

    def to_json(self) -> dict[str, Any]:
        return {
            **self.best.to_json(),
            "setups": [each.name for each in self.setups],
            "hopeless": self.hopeless,
            "exact": self.exact,
            **({"samples": self.samples} if self.samples else {}),
            **({"long_shot": True} if self.long_shot else {}),
            "alternatives": [
                {**each.step.to_json(), "cost": each.cost, "expected_cost": each.expected_cost}
                for each in self.alternatives
                if each.step
            ],
        }
