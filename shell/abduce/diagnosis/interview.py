"""An interview: which question comes next, and when to stop. The caller does the talking.

interview = Interview(engine, targets)
while question := interview.question(findings):
    ...  # enter the answer and call `interview.answered(question)`, or `interview.skip(question)`
interview.conclusion(findings)
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from abduce.diagnosis.differential import Differential, diagnose
from abduce.diagnosis.faults import (
    Diagnosis,
    entropy,
    probability_of,
    rank,
    rounded,
    targets_of,
)
from abduce.diagnosis.information import Pairs
from abduce.diagnosis.next_test import NextTests, Test, next_tests
from abduce.model.findings import Findings
from abduce.model.graph import reachable
from abduce.model.variable import Variable
from abduce.support.result import Result

if TYPE_CHECKING:
    from abduce.inference.exact.engine import ExactEngine

WORTHWHILE_BITS = 0.05
"""A question that is expected to tell less is not asked."""
WORTHWHILE_SHARE = 0.05
"""Of the prior uncertainty. Where all faults are rare, every question tells few bits."""
CONFIDENT = 0.95
RELUCTANCE = 5
"""Once a diagnosis is `CONFIDENT`, a question must tell this many times more."""
DOUBTFUL = 0.2
"""But not about another fault of which there are signs, if it is as likely as this."""
LIKELY = 0.5
"""A conclusion names every fault from this probability up."""
RAISED = 1.25
"""The findings point to a fault if they multiply its odds by more than this."""

Ending = Literal["settled", "exhausted", "stopped"]


def wording(variable: Variable) -> str:
    """The author's question, or else one made from the label or the name."""
    subject = variable.label or variable.name
    return variable.ask or (
        f"{subject}?" if variable.is_yes_no else f"What is the value of {subject}?"
    )


@dataclass(frozen=True)
class Question(Result):
    variable: Variable
    number: int
    test: Test
    ranking: NextTests

    kind: ClassVar[str] = "test"

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def text(self) -> str:
        return wording(self.variable)

    @property
    def takes_number(self) -> bool:
        return self.variable.takes_number

    def reason(self) -> Reason:
        """The answer to "why this question?"."""
        return Reason(self)

    def to_json(self) -> dict[str, Any]:
        return {**self.test.to_json(), "question": self.text, "states": list(self.variable.states)}


@dataclass(frozen=True)
class Reason(Result):
    question: Question

    def to_json(self) -> dict[str, Any]:
        return self.question.to_json()


class Step(NamedTuple):
    name: str
    answered: bool
    """False if the question was skipped."""
    cost: float = 0.0


@dataclass(frozen=True)
class Conclusion(Result):
    differential: Differential
    ending: Ending
    answered: tuple[str, ...]
    skipped: tuple[str, ...]
    cost: float
    account: Result | None = None
    """Why the leading diagnosis leads, to be shown ahead of the differential."""

    @property
    def leading(self) -> Diagnosis:
        """The diagnosis to explain."""
        return self.differential.leading

    def explained(self, account: Result) -> Conclusion:
        return replace(self, account=account)

    @property
    def likely(self) -> list[Diagnosis]:
        """Where no faults are marked, a likely state may be a healthy one: so only the lead."""
        found = self.differential
        candidates = found.diagnoses if found.marked else [found.leading]
        return [each for each in candidates if rounded(each.total) >= LIKELY]

    def to_json(self) -> dict[str, Any]:
        return {
            **self.differential.to_json(),
            "likely": [each.to_json() for each in self.likely],
            "ending": self.ending,
            "answered": list(self.answered),
            "skipped": list(self.skipped),
            "cost": self.cost,
        }


class Interview:
    """Remembers what was asked. The findings stay with the caller, who passes them each time."""

    def __init__(self, engine: ExactEngine, targets: Iterable[str] = ()) -> None:
        self.engine = self._prior_engine = engine
        self._named = list(targets)
        self.targets = targets_of(engine.network, self._named, "consult")
        self.steps: list[Step] = []
        self._priors = priors = engine.beliefs({}, self.targets)
        self._complaint: tuple[Findings, bool] = {}, False
        uncertainty = sum(entropy(priors.array(name)) for name in self.targets)
        self.least_bits = min(WORTHWHILE_BITS, WORTHWHILE_SHARE * uncertainty)
        self._ending: Ending = "stopped"

    def question(self, findings: Findings, known: Pairs | None = None) -> Question | None:
        """The best question for its cost, or None once none is worth asking."""
        network, asked = self.engine.network, [step.name for step in self.steps]
        if self.engine is not self._prior_engine:  # after an intervention
            self._prior_engine, self._priors = self.engine, self.engine.beliefs({}, self.targets)
            self._complaint = {}, False
        suspects = self._suspects(findings)
        is_explained = max(suspects.values(), default=0) >= CONFIDENT
        aside: set[str] = set()
        # A complaint is a sign of some fault that the user brought, and was not asked for.
        brought = {name: each for name, each in findings.items() if name not in asked}
        if brought != self._complaint[0]:
            self._complaint = brought, bool(self._suspects(brought))
        if self._complaint[1]:
            causes = () if is_explained else network.ancestors(findings)
            aside = set(self.targets).difference(suspects, causes)
        ranking = next_tests(self.engine, findings, self.targets, asked, aside, known)
        is_confident = is_explained or ranking.leading.total >= CONFIDENT
        for test in ranking.tests:
            is_suspect = test.about.variable in suspects
            is_open = is_suspect and DOUBTFUL <= test.about.total < CONFIDENT
            least_bits = self.least_bits * (RELUCTANCE if is_confident and not is_open else 1)
            # With a fault in hand, screening for another may cost no more than finding it did.
            is_too_dear = is_explained and not is_suspect and test.cost > self._cost()
            if test.bits > least_bits and not is_too_dear:
                self._ending = "stopped"
                return Question(network.variables[test.variable], len(asked) + 1, test, ranking)
        self._ending = "settled" if ranking.tests else "exhausted"
        return None

    def _suspects(self, findings: Findings) -> dict[str, float]:
        """The faults of which there are signs, and those that follow from them, by probability.

        A risk factor is no sign. Targets that the user named are all pursued, so none stands out.
        """
        if self._named:
            return {}
        network, raised = self.engine.network, {}
        now = self.engine.beliefs(findings, self.targets)
        for each in reversed(rank(network, now, self.targets)):
            prior = probability_of(each, self._priors)
            if each.total * (1 - prior) > RAISED * prior * (1 - each.total):
                raised[each.variable] = each.total
        shown = reachable(network.children, raised.keys() & network.ancestors(findings))
        return {name: chance for name, chance in raised.items() if name in shown}

    def _cost(self) -> float:
        return sum(step.cost for step in self.steps)

    def answered(self, question: Question) -> None:
        self.steps.append(Step(question.name, answered=True, cost=question.test.cost))

    def skip(self, question: Question) -> None:
        self.steps.append(Step(question.name, answered=False))

    def undo(self) -> Step | None:
        """Forgets the last step. If it was answered, the caller takes that finding back."""
        return self.steps.pop() if self.steps else None

    def conclusion(self, findings: Findings) -> Conclusion:
        answered = tuple(step.name for step in self.steps if step.answered)
        return Conclusion(
            diagnose(self.engine, findings, self.targets),
            self._ending,
            answered,
            tuple(step.name for step in self.steps if not step.answered),
            self._cost(),
        )
