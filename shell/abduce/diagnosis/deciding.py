"""What an interview that leads to decisions says: each question, and at the end what was chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from abduce.diagnosis.decision import Recommendation, Worths
from abduce.model.findings import Finding
from abduce.model.variable import Variable
from abduce.support.result import Result


@dataclass(frozen=True)
class Prompt(Result):
    """The next decision, or something to find out before it."""

    variable: Variable
    number: int
    advice: Recommendation
    worths: Worths | None = None
    """For a test that is optional, the ranking that it leads."""

    @property
    def kind(self) -> str:
        return "decision" if self.name == self.advice.decision else "test"

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def text(self) -> str:
        return self.variable.ask or f"{self.variable.label or self.name}?"

    def reason(self) -> Result:
        """The answer to "why this question?"."""
        return self.worths or self.advice

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "variable": self.name,
            "question": self.text,
            "states": list(self.variable.states),
            **({"advice": self.advice.to_json()} if self.kind == "decision" else {}),
        }


@dataclass(frozen=True)
class Decided(Result):
    advice: Recommendation
    """As it stood at the end."""
    taken: Sequence[Finding]

    leading: ClassVar[None] = None
    """It has no diagnosis to explain."""

    @property
    def ending(self) -> str:
        return "stopped" if self.advice.decision else "decided"

    def to_json(self) -> dict[str, Any]:
        taken = {each.name: each.state for each in self.taken}
        return {**self.advice.to_json(), "ending": self.ending, "taken": taken}
