"""A case as the commands that lead to it: those that were typed, or the fewest that would do."""

from collections import deque
from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING

from abduce.consult.case import Case, Entry, as_entered, entries_in, excluded, weights_of
from abduce.consult.changes import Change
from abduce.consult.consultation import Consultation
from abduce.consult.notices import Exchange, Notice, Several
from abduce.io.language import notation, numbers
from abduce.model.findings import Finding
from abduce.model.network import Network
from abduce.shell import syntax

if TYPE_CHECKING:
    from abduce.consult.timeline import Span

WITH_OUTPUT = 2000
"""The latest lines keep their results. Older ones are saved as bare commands, to spare memory."""
_SINGLY = ("repair", "again")
"""The commands that take one variable at a time."""


class Journal:
    """What `save` writes: the lines that succeeded, with results whose text can wait till then."""

    def __init__(self, consultation: Consultation | None = None, left_out: int = 0) -> None:
        self.exchanges: deque[Exchange] = deque()
        self.bare = opening(consultation) if consultation else []
        """The lines that lead from a fresh `load` to the first of the exchanges."""
        self.essentials = [*self.bare]
        """All the lines but those that only ask a question."""
        self.commands = 0
        """How many were noted."""
        self.left_out = left_out
        """How many came before the journal's start, on the same case."""
        self._cases = {id(consultation.case): consultation.case} if consultation else {}
        self.case = consultation.case if consultation else None
        """Where the lines so far lead."""
        self.saved: Case | None = None
        """The case as it was last saved."""

    def note(self, exchange: Exchange) -> None:
        self.exchanges.append(exchange)
        line, command, outcome = exchange
        self.commands += bool(command)
        is_change = isinstance(outcome, Change | Several) or command in ("consult", "engine")
        if is_change or ("#" in line and syntax.without_comment(line) != line):
            self.essentials.append(line)
        if len(self.exchanges) > WITH_OUTPUT:
            self.bare.append(self.exchanges.popleft().line)

    def remark(self, comment: str) -> None:
        if comment:
            self.note(Exchange(comment, "", Notice("")))

    def follow(self, case: Case, by_undo: bool) -> None:
        """Notes where the latest line led, unless a replay of it could not get there."""
        if not by_undo or id(case) in self._cases:
            self._cases.pop(id(case), None)
            self.case = self._cases[id(case)] = case
            if len(self._cases) > WITH_OUTPUT:
                del self._cases[next(iter(self._cases))]


def opening(consultation: Consultation) -> list[str]:
    """The commands that would set a freshly loaded network up like this consultation."""
    method = consultation.method
    settings = {"samples": method.samples, "seed": method.seed}
    engine = method.name + "".join(f" {key} {value}" for key, value in settings.items() if value)
    return ([] if engine == "auto" else [f"engine {engine}"]) + commands(consultation.case)


def commands(case: Case) -> list[str]:
    """Those that would enter this case afresh."""
    lines, waited = _commands(case.entries[: len(case.base.assigned)]), 0
    for span in case.past.spans if case.past else ():
        for own, length in _steps_in(span, case.base):
            if own and waited:
                lines.append(f"step {waited}".removesuffix(" 1"))
            lines += own
            waited = length + waited * (not own)
    lines += [f"step {waited}".removesuffix(" 1")] * bool(waited)
    return lines + _commands(case.story)


def _steps_in(span: "Span", network: Network) -> Iterable[tuple[list[str], int]]:
    """The commands of each step, and how far it is to the next. Like rows are spelt once."""
    from abduce.inference.temporal.steps import distinct_rows

    stretch = span.stretch
    if span.entries or not stretch.columns:
        return [(_commands(span.entries), stretch.length)]
    examples, which = distinct_rows(stretch.columns.values(), stretch.length)
    spelt = [(_commands(entries_in(span, network, at)), 1) for at in examples]
    return map(spelt.__getitem__, which.tolist())


def _commands(listed: Iterable[Entry]) -> list[str]:
    return [
        f"{command} {', '.join(typed(each.finding) for each in line)}"
        for command, entries in groupby(listed, lambda entry: entry.command)
        for line in ([[each] for each in entries] if command in _SINGLY else [list(entries)])
    ]


def typed(entered: Finding) -> str:
    """As `observe` takes it, with every digit."""
    subject = notation.name(entered.name)
    if entered.kind == "likelihood":
        chances = weights_of(entered).items()
        pairs = ", ".join(
            f"{notation.name(state)} = {numbers.spell(each)}" for state, each in chances
        )
        return f"{subject} likelihood {pairs}"
    if entered.kind == "ruled-out":
        return ", ".join(f"{subject} != {notation.name(state)}" for state in excluded(entered))
    value = as_entered(entered)
    return f"{subject} = {notation.name(value) if isinstance(value, str) else numbers.spell(value)}"
