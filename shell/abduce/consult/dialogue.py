"""Interviews that enter their answers into a consultation: to diagnose, to repair or to decide.

The shell and the browser both take the one that `dialogue_for` picks.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Generic, NamedTuple, Self, TypeVar

from abduce.consult.case import Case, as_entered
from abduce.consult.changes import Change
from abduce.consult.planning import job_of, plan
from abduce.consult.record import Record, Value
from abduce.diagnosis import interview
from abduce.diagnosis.deciding import Decided, Prompt
from abduce.diagnosis.decision import Recommendation, recommend, worth_knowing
from abduce.diagnosis.differential import diagnose
from abduce.diagnosis.faults import cost_of
from abduce.diagnosis.interview import Conclusion, Interview, Question
from abduce.diagnosis.plan import Plan, Step
from abduce.diagnosis.troubleshooting import Bill, Instruction, Item
from abduce.support.errors import AbduceError, TooLarge

Asking = Question | Instruction | Prompt
Asked = TypeVar("Asked", bound=Asking)
Ended = TypeVar("Ended")


class Turn(NamedTuple):
    step: Step | None
    """The one that it dealt with. None for a change that was made out of turn."""
    is_change: bool
    """False for a skip."""


class Dialogue(Generic[Asked, Ended]):
    """`while dialogue.question: dialogue.answer(...)`, and then `dialogue.conclusion()`."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._turns: tuple[Turn, ...] = ()
        self._asked: tuple[Case, tuple[Turn, ...], Asked | None] | None = None

    @property
    def question(self) -> Asked | None:
        """None once there is nothing more to ask."""
        case, turns = self._record.case, self._turns
        if not self._asked or self._asked[0] is not case or self._asked[1] != turns:
            self._asked = case, turns, self._next(case, 1 + len(self._dealt))
        return self._asked[2]

    @property
    def ends_on_undo(self) -> bool:
        """Whether the shell's `undo` would now go back past its start."""
        return False

    def conclusion(self) -> Ended:
        raise NotImplementedError

    def answer(self, value: Value) -> Change:
        question = self._open_question()
        if question.kind == "repair":
            message = f"the step is to repair {question.name}, which takes no answer"
            raise AbduceError("not-a-test", message, "call `done()` once it is made, or `skip()`")
        return self.noted(question, self._record.observe(question.name, value))

    def noted(self, question: Asking, change: Change) -> Change:
        """Takes in a change that was made directly, which may well have answered the question."""
        self._turns += (Turn(_step(question) if change.enters(question.name) else None, True),)
        return change

    def skip(self) -> None:
        """It does without this test or repair from now on."""
        self._turns += (Turn(_step(self._open_question()), False),)

    def undo(self) -> Change | None:
        """Goes back one turn."""
        if not self._turns:
            raise AbduceError("nothing-to-undo", "the interview is at its first question")
        last, self._turns = self._turns[-1], self._turns[:-1]
        return self._record.undo() if last.is_change else None

    def taken_up(self, skipped: Iterable[Step]) -> Self:
        """As if it had led to the case as it stands, from the finding that the user came with."""
        self._turns += tuple(Turn(step, False) for step in skipped)
        return self

    def _next(self, case: Case, number: int) -> Asked | None:
        raise NotImplementedError

    @property
    def _dealt(self) -> list[tuple[Step, bool]]:
        return [(step, is_change) for step, is_change in self._turns if step]

    @property
    def _skipped(self) -> list[Step]:
        return [step for step, is_change in self._dealt if not is_change]

    def _open_question(self) -> Asked:
        if self.question is None:
            raise AbduceError("no-question", "no question is left that is worth asking")
        return self.question


def _step(question: Asking) -> Step:
    return Step("repair" if question.kind == "repair" else "test", question.name)


def dialogue_for(record: Record) -> Dialogue[Any, Any]:
    """Open decisions come first, as repairs must wait for them. Diagnosing is the last resort."""
    case = record.case
    if case.network.decisions:
        return Adviser(record)
    try:
        if not job_of(case).works or case.repairs:
            return Troubleshooter(record)
    except AbduceError as refusal:
        if refusal.code not in ("no-complaint", "no-repair"):
            raise
    return Adviser(record) if case.base.decisions and not case.stages else Diagnoser(record)


class Diagnoser(Dialogue[Question, Conclusion]):
    """Asks the best question for its cost, until none is worth asking."""

    def __init__(self, record: Record, targets: Iterable[str] = ()) -> None:
        super().__init__(record)
        self._interview = Interview(record.exact, targets)
        self._costs: dict[str, float] = {}
        """Of each question as it was asked, with any setups that it was the first to need."""

    def conclusion(self) -> Conclusion:
        _ = self.question  # The interview learns how it ended by looking for one more.
        return self._interview.conclusion(self._record.case.findings)

    def taken_up(self, skipped: Iterable[Step]) -> Self:
        case = self._record.case
        for command, finding, _ in case.entries[1:]:
            if command == "observe":
                self._turns += (Turn(Step("test", finding.name), True),)
                self._costs[finding.name] = cost_of(case.base, finding.name)
        return super().taken_up(skipped)

    def _next(self, case: Case, number: int) -> Question | None:
        self._interview.engine = case.testing
        self._interview.steps = [
            interview.Step(name, is_answered, self._costs[name] if is_answered else 0.0)
            for (_, name), is_answered in self._dealt
        ]
        if question := self._interview.question(case.findings):
            self._costs[question.name] = question.test.cost
        return question


class Adviser(Dialogue[Prompt, Decided]):
    """Before each decision, asks what it hangs on, and the tests that are worth their cost."""

    def conclusion(self) -> Decided:
        case = self._record.case
        taken = [case.findings[name] for name in case.base.decisions if name in case.findings]
        return Decided(self._advice(), [each for each in taken if each.is_hard])

    def _advice(self) -> Recommendation:
        case = self._record.case
        return recommend(case.base, case.exact, case.findings)

    def _next(self, case: Case, number: int) -> Prompt | None:
        advice, variables = self._advice(), case.base.variables
        skipped = [step.variable for step in self._skipped]
        if advice.decision is None or advice.decision in skipped:
            return None
        if awaited := [name for name in advice.awaited if name not in skipped]:
            return Prompt(variables[awaited[0]], number, advice)
        worths = worth_knowing(advice, advice.decision, skipped)
        if worths.tests and worths.tests[0].net > 0:
            return Prompt(variables[worths.tests[0].variable], number, advice, worths)
        return Prompt(variables[advice.decision], number, advice)


class Troubleshooter(Dialogue[Instruction, Bill]):
    """Follows the plan until the thing works: `answer(...)` a test, or say a repair is `done()`."""

    def __init__(self, record: Record) -> None:
        super().__init__(record)
        self._start = record.case
        """Where the bill starts."""
        self._planned: tuple[Case, list[Step], Plan] | None = None

    @property
    def plan(self) -> Plan:
        """For the case as it stands, without the steps that were skipped."""
        case, skipped = self._record.case, self._skipped
        if not self._planned or self._planned[0] is not case or self._planned[1] != skipped:
            self._planned = case, skipped, plan(case, closed=skipped)
        return self._planned[2]

    @property
    def ends_on_undo(self) -> bool:
        """A consultation that was stored before its file had repairs counts on one that ends."""
        return not self._turns

    def done(self) -> Change:
        """Says that the repair has been made."""
        question = self._open_question()
        if question.kind == "test":
            message = f"the step is to test {question.name}, which needs an answer"
            raise AbduceError("missing-state", message, "call `answer(...)`, or `skip()`")
        return self.noted(question, self._record.repair(question.name))

    def conclusion(self) -> Bill:
        case, differential = self._record.case, None
        with suppress(TooLarge):
            differential = diagnose(case.exact, case.findings, [])
        skipped = tuple(step.variable for step in self._skipped)
        return Bill(self.plan, tuple(self._items()), skipped, differential)

    def taken_up(self, skipped: Iterable[Step]) -> Self:
        case = self._record.case
        self._start = case.entered(e for e in case.entries[:1] if e.finding.variable.complaints)
        return super().taken_up(skipped)

    def _next(self, case: Case, number: int) -> Instruction | None:
        """None once it works, or no repair can help, or a check of the complaint was skipped."""
        step = self.plan.step
        return Instruction(step, number, self.plan) if step and step not in self._skipped else None

    def _items(self) -> Iterator[Item]:
        job = self.plan.job
        earlier = Counter((each.command, each.finding.name) for each in self._start.entries)
        paid = set(job_of(self._start).paid)
        for command, finding, _ in self._record.case.entries:
            name = finding.name
            earlier[command, name] -= 1
            if earlier[command, name] >= 0 or command in ("set", "do"):
                continue
            for setup in job.setups(name, paid):
                paid.add(setup)
                yield Item("setup", setup.name, setup.text, setup.cost)
            if command == "repair":
                yield Item("repair", name, "", job.own_cost(Step("repair", name)))
            elif name in job.complaints or name in job.network.observable:
                result = str(as_entered(finding)) if finding.is_hard else "uncertain"
                if finding.reading is not None:
                    result = finding.variable.measure(finding.reading)
                cost = job.own_cost(Step("test", name))
                yield Item("check" if name in job.complaints else "test", name, result, cost)
