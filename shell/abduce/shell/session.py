"""What a command is, and the one `execute` behind the prompt, pipes, `-c`, `run` and replay."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from abduce import storage
from abduce.consult.case import Case
from abduce.consult.changes import Change
from abduce.consult.consultation import Consultation
from abduce.consult.notices import Exchange, Notice, Several
from abduce.io.language import notation
from abduce.io.language.terminals import quote_text, unquote
from abduce.model.network import Network
from abduce.shell import syntax
from abduce.shell.journal import Journal
from abduce.shell.syntax import Arguments
from abduce.support import words
from abduce.support.budget import DEFAULT, Budget
from abduce.support.errors import AbduceError, TooLarge
from abduce.support.result import Result

if TYPE_CHECKING:
    from abduce.consult.dialogue import Asking, Dialogue

Handler = Callable[["Session", Arguments], Result]

ANY = 10**9
GROUPS = CASE, ASK, DIAGNOSE, MODEL, FILES = (
    "Say what you saw or did",
    "Ask how likely, and why",
    "Find the fault and fix it",
    "Study the knowledge base",
    "Open, keep and hand over",
)
REPLIES = {
    "skip": "leave this question out",
    "why": "why this question?",
    "undo": "go back one question",
    "stop": "conclude now",
}
"""What an interview takes in place of an answer."""
DONE = "done"
"""The answer to a step that is a repair."""
NEEDS_TIME = " It needs a network with `previous` in it."

LONGEST_LINE = 1_000_000
LONGEST_JOURNAL = 1_000_000
"""Lines kept for `save`. Past that, it starts again from the case, and memory stays bounded."""

_ALIASES = {"exit": "quit", "?": "help"}
_ELSEWHERE = {
    **{
        name: f"`abduce {name}` runs outside the shell"
        for name in ("replay", "score", "sample", "learn", "evaluate", "convert", "diff", "fmt")
    },
    "skip": "it is a reply in an interview, and none is under way",
    "check": "`reload` lists the file's mistakes; `abduce check`, outside the shell, adds advice",
}


@dataclass(frozen=True)
class Command:
    """All that dispatch, help, completion and highlighting know of it.

    It decorates its handler. Without one, it calls the method of `Consultation` that has its name.
    """

    usage: str
    """The first word is its name, and the other words in lower case are its keywords."""
    group: str
    summary: str
    form: str = "names"
    """The rule in grammar/commands.tx that reads its arguments, in lower case."""
    takes: tuple[int, int] | None = None
    """The fewest and the most terms, names and paths, where the usage does not show that."""
    examples: tuple[str, ...] = ()
    """On the bundled `car`."""
    detail: str = ""
    choices: Callable[[], Iterable[str]] | None = None
    """What to offer for its argument, if that is not a variable."""
    endings: tuple[str, ...] = ()
    """Those of the file that it takes first, if it takes one."""
    uses_files: bool = False
    """Whether it reads or writes a file even when it is given none."""
    is_saved: bool = True
    """Whether `save` records it. It never records a line that touched a file."""
    takes_step: bool = False
    """Whether it may end in `at N`."""
    handler: Handler = field(default=NotImplemented, repr=False)

    def __call__(self, handler: Handler) -> Self:
        return replace(self, handler=handler)

    @property
    def name(self) -> str:
        return self.usage.replace("(", " ").partition(" ")[0]

    @property
    def keywords(self) -> list[str]:
        return re.findall(r"(?<=[ \[])(?:[a-z]{2,}|[~|])", self.usage)

    @property
    def takes_given(self) -> bool:
        return "given" in self.usage or "|" in self.usage

    @property
    def counts(self) -> tuple[int, int]:
        """`X, Y` stands for any number, and what is in brackets may be left out."""
        own = self.usage.partition(" [given")[0].partition(" ")[2]
        return self.takes or (int(own[:1] not in ("", "[")), ANY if "," in own else int(bool(own)))

    def touches_files(self, typed: Arguments) -> bool:
        return self.uses_files or bool(typed.path)

    def arguments(self, text: str, is_dynamic: bool = False) -> Arguments:
        fewest, most = self.counts
        text, step = syntax.without_step(text) if is_dynamic and not self.endings else (text, None)
        if step is not None and not self.takes_step:
            remedy = f"`beliefs at {step}` and `history X` tell of other steps"
            raise AbduceError("syntax", f"`{self.name}` is always about the present", remedy)
        if not self.endings and self.form != "engine":
            syntax.refuse_decimal_comma(text)
        is_empty = not syntax.without_comment(text)
        typed = Arguments() if is_empty else syntax.parse(self.form, text, self.usage)
        count = len(typed.terms) + len(typed.names) + bool(typed.path)
        if count < fewest:
            raise syntax.misuse(f"`{self.name}` needs more than that", self.usage)
        if count > most:
            allowed = f"only {words.count(most, 'argument')}" if most else "no arguments"
            raise syntax.misuse(f"`{self.name}` takes {allowed}", self.usage)
        if (typed.given or typed.settings or typed.tallies) and not self.takes_given:
            raise syntax.misuse(f"`{self.name}` takes no `given`", self.usage)
        if step is not None and (typed.given or typed.settings):
            raise AbduceError("syntax", "`given` does not go with `at`", "`observe` it, and `undo`")
        return typed._replace(at=step)


def find(typed: str, commands: Mapping[str, Command]) -> Command | None:
    return commands.get(words.match(_ALIASES.get(typed.lower(), typed), commands) or "")


def unknown(typed: str, commands: Iterable[str]) -> AbduceError:
    close = words.nearest(typed, commands)
    remedy = f"did you mean {close}?" if close else "`help` lists the commands"
    remedy = _ELSEWHERE.get(typed.lower(), remedy)
    return AbduceError("unknown-command", f"there is no command {typed[:40]}", remedy)


class Session:
    """A consultation, with what the shell keeps around it."""

    def __init__(
        self, commands: Mapping[str, Command], budget: Budget = DEFAULT, files: bool = True
    ) -> None:
        """Without `files`, every line that would read or write one is refused."""
        self.commands, self.budget, self.files = commands, budget, files
        self.opened: Consultation | None = None
        self.sources: dict[Network, Path] = {}
        """Where each network came from. `undo` can go back to an earlier one."""
        self.journal = Journal()
        self.dialogue: Dialogue[Any, Any] | None = None
        self.scripts: list[Path] = []
        """Those being run, outermost first."""
        self.finished = False
        self._late_skips: list[Case | None] = []

    @property
    def consultation(self) -> Consultation:
        if self.opened is None:
            remedy = f"`load` a file, or {words.listing(storage.bundled(), 'or', most=20)}"
            raise AbduceError("no-network", "no knowledge base is loaded", remedy)
        return self.opened

    @property
    def source(self) -> Path:
        return self.sources[self.consultation.case.base.declared]

    @property
    def question(self) -> Asking | None:
        """What the interview is waiting to be told, if there is one."""
        return self.dialogue.question if self.dialogue else None

    def open(self, network: Network, source: Path) -> None:
        """Starts a new case. `undo` goes back to the old one."""
        self.sources[network] = source.absolute()
        if self.opened:
            self.opened.switch(network, keep=False)
        else:
            self.opened = Consultation(network, self.budget)
        self.start_afresh(is_new_case=True)

    def execute(self, line: str) -> Exchange:
        """Runs one line. A refusal is an outcome like any other, and has changed nothing."""
        line = line.strip()
        if not line or line.startswith("#"):
            self.journal.remark(line)
            return Exchange(line, "", Notice(""))
        dialogue, lines = self.dialogue, self.journal.commands
        try:
            return self._dispatch(line)
        finally:
            # Whatever happened, an interruption included, `save` must lead to the same case.
            ended_unseen = dialogue and not self.dialogue and lines == self.journal.commands
            is_full = lines >= LONGEST_JOURNAL and not self.dialogue
            case = self.opened and self.opened.case
            if case and (case is not self.journal.case or ended_unseen or is_full):
                self.start_afresh()

    def start_afresh(self, is_new_case: bool = False) -> None:
        """From here on the saved consultation starts with the case as it stands."""
        self.dialogue = None
        left_out = 0 if is_new_case else self.journal.left_out + self.journal.commands
        self.journal = Journal(self.consultation, left_out)

    def interview(
        self, dialogue: Dialogue[Any, Any], done: Result | None = None, stop: bool = False
    ) -> Result:
        """What was just done, and then the next question or the conclusion."""
        parts = {"": done} if done else {}
        # Should the search be interrupted, the interview is over and its answers are kept.
        self.dialogue = None
        try:
            if not stop and (question := dialogue.question):
                self.dialogue = dialogue
                return Several({**parts, "question": question})
            conclusion = parts["conclusion"] = dialogue.conclusion()
        except AbduceError as refusal:
            if not done:
                raise
            cautions = [f"The interview cannot go on: {refusal.message}."]
            return Several({**parts, "ended": Notice("", refusal.to_json(), cautions)})
        has_findings = self.consultation.findings or self.consultation.now
        if has_findings and (leading := conclusion.leading):
            with suppress(AbduceError):
                why = self.consultation.why(leading.variable, leading.to_explain)
                parts["conclusion"] = conclusion.explained(why)
                return Several(parts, beside={"explanation": why})
        return Several(parts)

    def _dispatch(self, line: str) -> Exchange:
        name = ""
        try:
            if len(line) > LONGEST_LINE:
                raise line_too_long()
            said, question = syntax.without_comment(line), self.question
            if self.dialogue and said.lower() == "undo" and self.dialogue.ends_on_undo:
                self.dialogue = question = None
            if question and (word := said.lower()) in REPLIES:
                name = "consult"
                return self._noted(Exchange(word, name, self._reply(word, question)))
            if self._is_too_late(said.lower()):
                return Exchange(line, "consult", Notice("No interview is under way."))
            line = (question and _as_finding(said, question)) or line
            name, text = syntax.split(line)
            if not (command := find(name, self.commands)):
                raise self._unknown(name, line)
            name = "query" if command.name == "P" else command.name
            typed = command.arguments(text, bool(self.opened and self.opened.case.past))
            if command.touches_files(typed) and not self.files:
                raise AbduceError("no-files", f"`{name}` cannot read or write files here")
            result = command.handler(self, typed)
            if command.touches_files(typed) or not command.is_saved:
                return Exchange(line, name, result)
            if self.dialogue and question and isinstance(result, Change):
                self.dialogue.noted(question, result)
                result = self.interview(self.dialogue, result)
            return self._noted(Exchange(line, name, result))
        except AbduceError as refusal:
            return Exchange(line, name, refusal)
        except MemoryError:
            return Exchange(line, name, TooLarge("this needs more memory than the machine has"))

    def _reply(self, word: str, question: Asking) -> Result:
        dialogue = self.dialogue
        assert dialogue is not None
        if word == "why":
            return question.reason()
        if word == "skip":
            dialogue.skip()
        return self.interview(dialogue, dialogue.undo() if word == "undo" else None, word == "stop")

    def _is_too_late(self, word: str) -> bool:
        """A stored interview may end sooner than it did: its other words must then do no harm."""
        case = self.opened.case if self.opened else None
        if word == "skip":
            self._late_skips.append(case)
        elif word == "undo" and self._late_skips and self._late_skips[-1] is case:
            self._late_skips.pop()
            return True
        return word in ("skip", "stop")

    def _noted(self, exchange: Exchange) -> Exchange:
        self.journal.note(exchange)
        self.journal.follow(self.consultation.case, by_undo=exchange.command == "undo")
        return exchange

    def _unknown(self, name: str, line: str) -> AbduceError:
        if question := self.question:
            return _not_an_answer(line, question)
        variables = self.opened.network.variables if self.opened else {}
        if found := words.match(name, variables):
            variable, subject = variables[found], notation.name(found)
            state = words.match(line[len(name) :].strip(), variable.states)
            entering = f"{subject} = {notation.name(state) if state else 'STATE'}"
            if variable.is_yes_no and not state:
                entering = f"observe {subject}"
            return AbduceError(
                "unknown-command",
                f"{found} is a variable, and there is no such command",
                f"`{entering}` enters a finding, and `query {subject}` asks about it",
            )
        return unknown(name or line, self.commands)


def line_too_long() -> TooLarge:
    return TooLarge(f"a line is over the limit of {LONGEST_LINE:,} characters")


def spell_answer(state: str) -> str:
    """A state as an answer: quoted if it would be taken for one of `REPLIES`."""
    return quote_text(state) if state.lower() in REPLIES else notation.name(state)


def _as_finding(line: str, question: Asking) -> str | None:
    """The finding that a bare answer stands for. Saved like that, it cannot change its meaning."""
    if question.kind == "repair":
        return f"repair {notation.name(question.name)}" if line.lower() == DONE else None
    parts = list(syntax.tokens(line))
    answer = unquote(line) if len(parts) == 1 and parts[0].lastgroup == "text" else line
    variable = question.variable
    is_number = variable.takes_number and answer[:1] in set("+-.0123456789")
    # Where there are cuts, 1 is a reading and not a yes.
    at = None if is_number and answer not in variable.states else variable.find_state(answer)
    state = None if at is None else variable.states[at]
    if state is None and not is_number:
        return None
    return f"{notation.name(question.name)} = {line if state is None else notation.name(state)}"


def _not_an_answer(line: str, question: Asking) -> AbduceError:
    if question.kind == "repair":
        message = f"the step is to repair {question.name}, and `{line[:40]}` is no reply to that"
        remedy = f"type {DONE} once it is; or {words.listing(REPLIES, 'or')}"
        return AbduceError("unknown-state", message, remedy)
    states = [spell_answer(state) for state in question.variable.states]
    choices = words.listing(
        [*states, *(["a number"] if question.variable.takes_number else [])], "or"
    )
    # `no` is near `undo` and `snow`, but it is no slip for either.
    close = line.lower() not in ("yes", "no") and words.nearest(line, [*states, *REPLIES])
    remedy = f"answer {choices}; or type {words.listing(REPLIES, 'or')}"
    return AbduceError(
        "unknown-state",
        f"`{line[:40]}` is not an answer about {question.name}",
        f"did you mean {close}?" if close else remedy,
    )
