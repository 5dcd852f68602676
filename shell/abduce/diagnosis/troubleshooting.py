"""What an interview that follows the plan says: each step, and at the end the bill."""

from dataclasses import dataclass, replace
from math import fsum
from typing import Any, Literal, NamedTuple, Self

from abduce.diagnosis.differential import Differential
from abduce.diagnosis.faults import Diagnosis
from abduce.diagnosis.interview import LIKELY, wording
from abduce.diagnosis.plan import Ending, Kind, Plan, Step
from abduce.model.variable import Variable
from abduce.support.result import Result


def part_of(variable: Variable) -> str:
    """What a repair puts right. Only a yes/no variable's label is sure to name the fault."""
    return variable.label if variable.is_yes_no else ""


@dataclass(frozen=True)
class Instruction(Result):
    """The plan's next step: a question to answer, or a repair to make."""

    step: Step
    number: int
    plan: Plan

    @property
    def kind(self) -> Kind:
        return self.step.kind

    @property
    def name(self) -> str:
        return self.step.variable

    @property
    def variable(self) -> Variable:
        return self.plan.variables[self.name]

    @property
    def cost(self) -> float:
        """With any setups that it is the first to need."""
        return self.plan.best.cost

    @property
    def text(self) -> str:
        label = part_of(self.variable)
        if self.kind == "repair":
            return f"Repair {self.name}{label and f': {label}'}"
        return wording(self.variable)

    def reason(self) -> Plan:
        """The answer to "why this step?"."""
        return self.plan

    def to_json(self) -> dict[str, Any]:
        return {
            **self.step.to_json(),
            "question": self.text,
            "states": list(self.variable.states) if self.kind == "test" else [],
            "cost": self.cost,
            "setups": [each.name for each in self.plan.setups],
            "expected_cost": self.plan.expected_cost,
            "exact": self.plan.exact,
            **({"long_shot": True, "hopeless": self.plan.hopeless} if self.plan.long_shot else {}),
        }


class Item(NamedTuple):
    kind: Literal["setup", "test", "check", "repair"]
    name: str
    result: str
    """A test's answer, or a setup's text."""
    cost: float


@dataclass(frozen=True)
class Bill(Result):
    plan: Plan
    """As it stood at the end."""
    items: tuple[Item, ...]
    """What was done since the interview began, asked for or not."""
    skipped: tuple[str, ...]
    differential: Differential | None
    """None if that is out of reach."""
    account: Result | None = None

    @property
    def leading(self) -> Diagnosis | None:
        """What to explain: the likeliest fault, if it is likely and the thing still fails."""
        found = self.differential if self.ending != "works" else None
        return found.leading if found and found.leading.total >= LIKELY else None

    def explained(self, account: Result) -> Self:
        return replace(self, account=account)

    @property
    def ending(self) -> Ending | Literal["stopped"]:
        return self.plan.ending or ("unlikely" if self.plan.long_shot else "stopped")

    @property
    def cost(self) -> float:
        return fsum(each.cost for each in self.items)

    def to_json(self) -> dict[str, Any]:
        return {
            **(self.differential.to_json() if self.differential else {}),
            "ending": self.ending,
            "hopeless": self.plan.hopeless,
            "answered": [each.name for each in self.items if each.kind in ("test", "check")],
            "skipped": list(self.skipped),
            "bill": [each._asdict() for each in self.items],
            "cost": self.cost,
        }
