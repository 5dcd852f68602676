"""`.consult` files: reading and writing them, running them, and comparing with what they record.

A command stands after `>`, with its recorded output indented below.
"""

import contextlib
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from abduce.consult.notices import Exchange, Notice
from abduce.shell import syntax
from abduce.shell.session import Command, Session
from abduce.shell.syntax import Arguments
from abduce.support import files, words
from abduce.support.errors import AbduceError, Diagnostic, InvalidFile
from abduce.support.files import network_format
from abduce.support.result import Result

ENDING = ".consult"
INDENT = "  "
DEEPEST = 8
"""Scripts that run scripts."""

_PROMPT = re.compile(r">(?:\s+|(?=[^\W\d]|[\"#])|$)")


@dataclass
class Step:
    """A command, or else a comment or a blank line."""

    number: int
    text: str
    prompted: bool = False
    output: list[str] = field(default_factory=list)

    @property
    def is_command(self) -> bool:
        return bool(self.text) and not self.text.startswith("#")

    @property
    def recorded(self) -> str:
        return tidied("\n".join(self.output))

    @property
    def expects_refusal(self) -> bool:
        return self.recorded.startswith("error") and not self.text.lower().startswith("expect")

    def lines(self) -> list[str]:
        prompt = "> " if self.is_command and (self.prompted or self.output) else ""
        return [prompt + self.text, *self.output]


def read(lines: Iterable[str]) -> Iterator[Step]:
    """Yields each step as soon as its own line is read; its output is added as that follows."""
    latest: Step | None = None
    depth = 0
    blanks: list[Step] = []
    for number, line in enumerate(lines, 1):
        # Joined files leave byte-order marks inside, and DOS's `copy` a Ctrl-Z at the end.
        line = line.lstrip("\ufeff").rstrip("\x1a")
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        if not text:
            blanks.append(Step(number, ""))
        elif latest and latest.prompted and indent > depth and not _is_stray(line[depth:], latest):
            latest.output += [""] * len(blanks) + [line.rstrip()]
            blanks.clear()
        else:
            yield from blanks
            blanks.clear()
            prompt = _PROMPT.match(text)
            step = Step(number, text[prompt.end() :] if prompt else text, bool(prompt))
            if step.is_command:
                latest, depth = step, indent
            yield step


def written(steps: Iterable[Step]) -> str:
    return "".join(f"{line}\n" for step in steps for line in step.lines())


def recording(exchange: Exchange, number: int = 0) -> Step:
    """The step that records this. An expectation that is met has said it all already."""
    is_quiet = exchange.command == "expect" and not isinstance(exchange.outcome, AbduceError)
    output = "" if is_quiet else output_of(exchange)
    return Step(number, exchange.line, True, textwrap.indent(output, INDENT).splitlines())


def output_of(exchange: Exchange) -> str:
    from abduce.views import notices
    from abduce.views.text import plain_text

    outcome = exchange.outcome
    return plain_text(notices.error(outcome) if isinstance(outcome, AbduceError) else outcome)


def tidied(output: str) -> str:
    """Without what editors change: the margin, end blanks, tabs, and the form of accents."""
    output = unicodedata.normalize("NFC", output)
    lines = [line.replace("\xa0", " ").expandtabs().rstrip() for line in output.split("\n")]
    return textwrap.dedent("\n".join(lines)).strip("\n")


def _is_stray(line: str, above: Step) -> bool:
    """A command that was indented by mistake must not pass for output, and so never run."""
    if re.match(r"\s*> +[^\W\d]| [^\W\d]", line):
        return True
    shows_examples = above.text.lower().startswith(("help", "?"))
    return not shows_examples and bool(
        re.match(r"\s*expect\s.*(?:[~<>]|\sleads\b)", line, re.IGNORECASE)
    )


# Running a file


@dataclass
class Replay:
    path: Path
    old: list[Step]
    new: list[Step]
    """With today's output wherever it differs from the recorded, or none was recorded."""
    failures: list[Diagnostic]
    warnings: list[Diagnostic]

    @property
    def commands(self) -> int:
        return sum(step.is_command for step in self.old)

    @property
    def expectations(self) -> int:
        return sum(syntax.split(step.text)[0].lower() == "expect" for step in self.old)

    @property
    def changed(self) -> list[Step]:
        """The steps whose recorded output is not today's."""
        pairs = zip(self.old, self.new, strict=True)
        return [old for old, new in pairs if old.output and new is not old]

    def diff(self) -> list[str]:
        """Of the recorded output only: a command with none is just run."""
        from difflib import unified_diff

        now = [new if old.output else old for old, new in zip(self.old, self.new, strict=True)]
        before, after = (written(steps).split("\n") for steps in (self.old, now))
        names = f"{self.path} (recorded)", f"{self.path} (now)"
        lines = unified_diff(before[:-1], after[:-1], *names, lineterm="")
        # The mark takes a column of the output's margin, so that a full line still fits 80.
        return [re.sub(r"^([-+ ]) ", r"\1", line) for line in lines]


def _steps_in(path: Path) -> list[Step]:
    if network_format(path):
        remedy = "`load` opens it; in the shell, `save` writes a consultation"
        raise AbduceError("unknown-format", f"{path} is a network, not a consultation", remedy)
    steps = list(read(files.read_text(path).split("\n")))
    if not any(step.is_command for step in steps):
        raise AbduceError("empty", f"{path} has no commands")
    return steps


def run(session: Session, path: Path) -> list[Exchange]:
    """Stops at a refusal, unless the file records it."""
    done: list[Exchange] = []
    steps = _steps_in(path)
    with _inside(session, path):
        for step, exchange in _played(session, steps):
            if kept := _kept(step, exchange):
                notice = Notice("", {}, [f"{kept.message}, and was kept; {kept.help}."])
                exchange = exchange._replace(outcome=notice)
            if isinstance(exchange.outcome, AbduceError) and not step.expects_refusal:
                *inner, here = _placed(exchange.outcome, path, step)
                ran = f"; the file ran up to here ({words.count(len(done), 'command')})"
                here = replace(here, message=here.message + ran * bool(done))
                raise InvalidFile([*inner, here])
            done.append(exchange)
    return done


def replay(session: Session, path: Path, kb: Path | None = None) -> Replay:
    """Goes on after a failed `expect`; after any other refusal the rest would mean nothing.

    `kb` takes the place of the first knowledge base that the file loads.
    """
    old = _steps_in(path)
    if kb:
        _substitute(session, kb)
    new = {step.number: step for step in old}
    failures: list[Diagnostic] = []
    warnings: list[Diagnostic] = []
    with _inside(session, path):
        for step, exchange in _played(session, old):
            outcome = exchange.outcome
            if kept := _kept(step, exchange):
                warnings += [
                    replace(each, severity="warning") for each in _placed(kept, path, step)
                ]
            elif isinstance(outcome, AbduceError) and not step.expects_refusal:
                failures += _placed(outcome, path, step)
                if outcome.code != "expectation-failed":
                    break
            elif kb and step.expects_refusal and not isinstance(outcome, AbduceError):
                accepted = AbduceError(
                    "not-refused", "the file records a refusal, and this now runs"
                )
                failures += _placed(accepted, path, step)
                break
            elif not step.output or step.recorded != tidied(output_of(exchange)):
                new[step.number] = recording(exchange._replace(line=step.text))
            if session.finished:
                unreached = [each for each in old if each.is_command and each.number > step.number]
                refusal = AbduceError("unreached", "this comes after `quit`, and so never runs")
                failures += _placed(refusal, path, unreached[0]) if unreached else []
    return Replay(path, old, list(new.values()), failures, warnings)


def _substitute(session: Session, kb: Path) -> None:
    """It is loaded now, for scripts that load nothing. No page or case of the old one is lost."""
    commands, spelt = session.commands, syntax.spell_path(str(kb.absolute()))
    first: list[str] = []

    def load(session: Session, typed: Arguments) -> Result:
        first.append(name := syntax.read_path(typed.path))
        is_replaced = Path(name) == Path(first[0])
        return commands["load"].handler(
            session, typed._replace(path=spelt) if is_replaced else typed
        )

    def skipping_files(command: Command) -> Command:
        def handler(session: Session, typed: Arguments) -> Result:
            return Notice("") if typed.path else command.handler(session, typed)

        return command(handler)

    commands["load"].handler(session, Arguments(path=spelt))
    writers = {name: skipping_files(commands[name]) for name in ("save", "report", "graph")}
    session.commands = {**commands, **writers, "load": commands["load"](load)}


@contextlib.contextmanager
def _inside(session: Session, path: Path) -> Iterator[None]:
    """Paths are relative to the script, in what it does and in what it prints."""
    script = path.absolute().parent.resolve() / path.name
    if script in session.scripts or len(session.scripts) >= DEEPEST:
        problem = "runs itself" if script in session.scripts else f"is over {DEEPEST} scripts deep"
        raise AbduceError("recursion", f"{path} {problem}")
    session.scripts.append(script)
    try:
        with contextlib.chdir(script.parent):
            yield
    finally:
        session.scripts.pop()
        session.finished = False


def _played(session: Session, steps: Iterable[Step]) -> Iterator[tuple[Step, Exchange]]:
    for step in steps:
        exchange = session.execute(step.text)
        if step.is_command:
            yield step, exchange
        if session.finished:
            return


def _kept(step: Step, exchange: Exchange) -> AbduceError | None:
    """The refusal to replace a page or drawing that the file records having written.

    It stops nothing: that earlier run's own file is to be expected, and no answer depends on it.
    """
    outcome = exchange.outcome
    is_recorded = (
        exchange.command in ("graph", "report") and step.output and not step.expects_refusal
    )
    if is_recorded and isinstance(outcome, AbduceError) and outcome.code == "exists":
        return outcome
    return None


def _placed(refusal: AbduceError, path: Path, step: Step) -> list[Diagnostic]:
    inner = list(refusal.diagnostics) if isinstance(refusal, InvalidFile) else []
    message = "this command met the mistakes above" if inner else refusal.message
    here = Diagnostic(
        refusal.code, message, str(path), step.number, excerpt=step.text, help=refusal.help
    )
    return [*inner, here]
