"""The errors that users can cause. Any other exception is a bug in abduce."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

Severity = Literal["error", "warning", "advice"]


class AbduceError(Exception):
    """A refusal, with a stable code, its cause and, where there is one, a remedy."""

    def __init__(self, code: str, message: str, help: str = "") -> None:
        super().__init__(code, message, help)
        self.code = code
        self.message = message
        self.help = help

    def __str__(self) -> str:
        return f"{self.message}\nhelp: {self.help}" if self.help else self.message

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses have their own signatures, and errors must survive a process pool.
        return type(self).__new__, (type(self),), self.__dict__

    def to_json(self) -> dict[str, Any]:
        remedy = {"help": self.help} if self.help else {}
        return {"code": self.code, "message": self.message, **remedy}


class TooLarge(AbduceError):
    """Work or input beyond a stated limit, refused before it starts."""

    def __init__(self, message: str, help: str = "") -> None:
        super().__init__("too-large", message, help)


class Cycle(AbduceError):
    """Links that lead from a variable back to itself. `names` starts and ends with it."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__("cycle", f"the links form a cycle: {' -> '.join(names)}")
        self.names = tuple(names)


class ImpossibleEvidence(AbduceError):
    """Findings of probability zero. `clash` names a minimal set of them, where it is known."""

    def __init__(self, message: str = "", clash: Sequence[str] = (), help: str = "") -> None:
        message = message or "these findings cannot hold together"
        super().__init__("impossible-evidence", message, help)
        self.clash = tuple(clash)

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "clash": list(self.clash)}


@dataclass(frozen=True)
class Diagnostic:
    """One remark about a file. Lines and columns count from 1; 0 means unknown."""

    code: str
    message: str
    file: str = ""
    line: int = 0
    column: int = 0
    length: int = 1
    excerpt: str = ""
    """The text of that line."""
    help: str = ""
    severity: Severity = "error"

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part)

    def __str__(self) -> str:
        place = f"{self.place}: " if self.place else ""
        remedy = f" ({self.help})" if self.help else ""
        return f"{place}{self.severity}[{self.code}]: {self.message}{remedy}"

    def to_json(self) -> dict[str, Any]:
        keys = ("severity", "code", "file", "line", "column", "message", "help")
        return {key: getattr(self, key) for key in keys}


class InvalidFile(AbduceError):
    """A file with mistakes, all of them listed."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__("invalid-file", "\n".join(map(str, diagnostics)))
        self.diagnostics = tuple(diagnostics)

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "diagnostics": [each.to_json() for each in self.diagnostics]}
