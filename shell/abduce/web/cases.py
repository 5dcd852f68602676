"""The cases that a server holds: a shell session for each, kept on disk, on one knowledge base."""

import os
import re
import secrets
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from math import inf
from pathlib import Path
from threading import Event, Lock, local
from time import monotonic
from typing import Self

from abduce import storage
from abduce.consult.consultation import Consultation
from abduce.consult.notices import Exchange
from abduce.inference.exact.engine import ExactEngine
from abduce.model.network import Network
from abduce.shell import COMMANDS, Session, filing, syntax, transcripts
from abduce.support import files, limits
from abduce.support.budget import Budget
from abduce.support.errors import AbduceError, InvalidFile, TooLarge

LONGEST_WORK = 30.0
"""Seconds for one request."""
MOST_CASES = 10_000
"""On disk, for one knowledge base."""
MOST_OPEN = 200
"""In memory. The others are read again when they are next asked for."""
MOST_LINES = 10_000
"""The commands that changed one case."""
LONGEST_LINE = 10_000
"""Characters. All users share one parser, which takes a moment for so many."""
LARGEST_CASE = 2**20
"""The characters of those commands together."""

_ID = re.compile(r"[0-9a-f]{32}")
_HARMLESS = ("load", "reload", "save", "report", "graph")
"""An upload leads to the same case without these. Not so without `feed` or `run`."""
_request = local()
"""Not a context variable, as the engine runs in contexts of its own."""


class Deadline(Event):
    """Set for one thread when its request has run out of time, and for all by `set`."""

    def is_set(self) -> bool:
        return super().is_set() or monotonic() > getattr(_request, "due", inf)


class KnowledgeBase:
    """The network, read again whenever one of its files is saved."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.deadline = Deadline()
        self.budget = Budget(stop=self.deadline)
        """One for all cases, since a plan that they share holds its budget."""
        self.mistakes = ""
        """Why the files as last saved are not the network."""
        self.version = 0
        self._lock = Lock()
        self._saved = _stamps([str(self.path)])
        self._load()

    @property
    def network(self) -> Network:
        return self.planner.network

    def current(self) -> Network:
        with self._lock:
            if (saved := _stamps(self._saved)) != self._saved:
                self._saved = saved
                try:
                    self._load()
                except AbduceError as error:
                    self.mistakes = transcripts.output_of(Exchange("", "", self._private(error)))
                    if isinstance(error, InvalidFile):
                        self._watch(each.file for each in error.diagnostics)
                self.version += 1
            return self.network

    def warm_up(self) -> None:
        """Makes the plan and the parser that the first user would wait for."""
        syntax.parse("names", "x", "")
        with suppress(AbduceError, KeyboardInterrupt):
            consultation = Consultation(self.network, self.budget)
            self.lend_plans(consultation.exact)
            consultation.exact.cost({})

    def lend_plans(self, engine: ExactEngine) -> None:
        if engine.network is (planner := self.planner).network:
            engine.share_plans(planner)

    def _load(self) -> None:
        network = storage.load(self.path)
        self.planner, self.mistakes = ExactEngine(network, self.budget), ""
        parts = (network.variables, network.distributions, network.parameters, network.utilities)
        self._watch(each.file for part in parts for each in part.values())

    def _private(self, error: AbduceError) -> AbduceError:
        """Without the folders of the server."""

        def short(text: str) -> str:
            for folder in (self.path.parent.resolve(), self.path.parent):
                text = text.replace(f"{folder}{os.sep}", "")
            return text

        if not isinstance(error, InvalidFile):
            return AbduceError(error.code, short(error.message), short(error.help))
        return InvalidFile(
            [
                replace(e, file=Path(e.file).name, message=short(e.message), help=short(e.help))
                for e in error.diagnostics
            ]
        )

    def _watch(self, names: Iterable[str]) -> None:
        self._saved = _stamps(set(names)) | self._saved


def _stamps(names: Iterable[str]) -> dict[str, tuple[int, int] | None]:
    stamps: dict[str, tuple[int, int] | None] = dict.fromkeys(filter(None, names))
    for name in stamps:
        with suppress(OSError):
            found = os.stat(name)  # noqa: PTH116
            stamps[name] = found.st_mtime_ns, found.st_size
    return stamps


class ServedCase:
    """A session that touches no file, and the lines that lead to its case."""

    def __init__(self, knowledge: KnowledgeBase, file: Path) -> None:
        self.knowledge, self.file = knowledge, file
        self.session = Session(COMMANDS, knowledge.budget, files=False)
        self.network = knowledge.current()
        self.session.open(self.network, knowledge.path)
        self.cautions: list[str] = []
        """What the case lost when the knowledge base changed."""
        self.held_bytes = 0.0
        self._written: list[str] | None = None
        """The lines in its file, if they are known."""

    @property
    def lines(self) -> list[str]:
        """Questions are not kept, as they need not be asked again after a restart."""
        return self.session.journal.essentials

    def execute(self, line: str) -> Exchange:
        if len(self.lines) >= MOST_LINES or sum(map(len, self.lines)) > LARGEST_CASE:
            raise TooLarge(f"a case holds at most {MOST_LINES:,} changes, or 1 MB", "start another")
        before = [*self.lines]
        try:
            return self._run(line)
        finally:
            if self.lines != before:
                self.keep()

    def resume(self, steps: Iterable[transcripts.Step]) -> Iterator[tuple[int, Exchange]]:
        """Yields each refused line, with its number."""
        for step in steps:
            exchange = self._run(step.text)
            if not isinstance(refusal := exchange.outcome, AbduceError) or step.expects_refusal:
                continue
            if exchange.command == "load" and self.lines:
                self.session.open(self.network, self.knowledge.path)
            is_harmless = refusal.code == "no-files" and exchange.command in _HARMLESS
            if not is_harmless and exchange.command != "expect":
                yield step.number, exchange

    def read(self) -> Self:
        refused = self.resume(transcripts.read(files.read_text(self.file).split("\n")))
        self.cautions = [f"Dropped `{each.line}`, which no longer fits." for _, each in refused]
        return self

    def follow(self) -> None:
        """Moves to the knowledge base as it was last saved."""
        if (network := self.knowledge.current()) is not self.network:
            try:
                self.cautions = list(filing.reloaded(self.session, network).cautions)
            except AbduceError as refusal:
                self.cautions = [f"This case stays on the older network: {refusal.message}."]
            self.network = network
        self.knowledge.lend_plans(self.session.consultation.exact)

    def keep(self) -> None:
        """Adds to the file where that will do, as replacing it takes longer than a finding."""
        written, self._written = self._written, None
        try:
            if written is not None and self.lines[: len(written)] == written:
                with suppress(OSError), self.file.open("r+b") as file:
                    file.seek(0, os.SEEK_END)
                    file.write(_as_file(self.lines[len(written) :]).encode())
                    file.flush()
                    self._written = [*self.lines]
            if self._written is None:
                files.write_text(self.file, _as_file(self.lines), replace=True)
        except AbduceError as error:
            reason = error.message.rpartition(": ")[2]
            message = f"the server cannot store this case: {reason}"
            raise AbduceError("unwritable", message, "download it, or a restart loses it") from None
        self._written = [*self.lines]

    def _run(self, line: str) -> Exchange:
        if re.search(r"[\r\n\0\ud800-\udfff]", line := line.strip()):
            return Exchange(line, "", AbduceError("syntax", "give one line of text at a time"))
        if len(line) > LONGEST_LINE:
            refusal = TooLarge(f"a line is limited to {LONGEST_LINE:,} characters")
            return Exchange(line, "", refusal)
        self.knowledge.lend_plans(self.session.consultation.exact)
        return self.session.execute(line)


def _as_file(lines: Iterable[str]) -> str:
    return "".join(f"> {line}\n" for line in lines)


class Cases:
    """The server lets only one request at a time use each."""

    def __init__(self, knowledge: KnowledgeBase) -> None:
        self.knowledge = knowledge
        key = zlib.crc32(os.fsencode(knowledge.path.resolve()))
        self.folder = filing.state_folder(create=True) / "served" / f"{key:08x}"
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._idle: dict[str, ServedCase] = {}
        """Those in memory that nobody is using, from the longest unused."""
        self._count = len(list(self.folder.iterdir()))
        self._lock = Lock()

    def new(self, upload: bytes | None = None) -> str:
        """An empty case, or the one that a .consult file leads to."""
        if self._count >= MOST_CASES:
            remedy = "whoever runs it can delete old ones from its state folder, and restart it"
            raise TooLarge(f"this server holds its limit of {MOST_CASES:,} cases", remedy)
        name = secrets.token_hex(16)
        with _in_time():
            case = ServedCase(self.knowledge, self._file(name))
            for number, (line, _, refusal) in case.resume(() if upload is None else _steps(upload)):
                assert isinstance(refusal, AbduceError)
                place = f"line {number} of the upload, `{line[:60]}`"
                raise AbduceError(refusal.code, f"{place}: {refusal.message}", refusal.help)
        case.keep()
        with self._lock:
            self._count += 1
        self._put_back(name, case)
        return name

    @contextmanager
    def using(self, name: str) -> Iterator[ServedCase]:
        """The case, for a limited time."""
        with self._lock:
            case = self._idle.pop(name, None)
        if not (case or (_ID.fullmatch(name) and self._file(name).is_file())):
            raise AbduceError("unknown-case", "there is no such case", "start a new one")
        try:
            with _in_time():
                # It is held only once it is whole, or half of it could be written over the file.
                case = case or ServedCase(self.knowledge, self._file(name)).read()
                case.follow()
                yield case
        finally:
            if case:
                self._put_back(name, case)

    def _put_back(self, name: str, case: ServedCase) -> None:
        """To make room, the others give up their arrays, and then their places."""
        case.held_bytes = case.session.consultation.exact.held_bytes
        with self._lock:
            if len(self._idle) >= MOST_OPEN:
                del self._idle[next(iter(self._idle))]
            excess = sum(e.held_bytes for e in (case, *self._idle.values())) - limits.MEMORY_BYTES
            for other in self._idle.values():
                if excess <= 0:
                    break
                other.session.consultation.exact.release()
                excess, other.held_bytes = excess - other.held_bytes, 0
            self._idle[name] = case

    def _file(self, name: str) -> Path:
        return self.folder / f"{name}{transcripts.ENDING}"


def _steps(upload: bytes) -> list[transcripts.Step]:
    text = files.with_newlines(files.decode(upload, "the upload"))
    steps = [each for each in transcripts.read(text.split("\n")) if each.text]
    if not any(step.is_command for step in steps):
        raise AbduceError("empty", "the upload has no commands", "choose a .consult file")
    if len(steps) > MOST_LINES:
        raise TooLarge(f"the upload is over the limit of {MOST_LINES:,} commands")
    return steps


@contextmanager
def _in_time() -> Iterator[None]:
    _request.due = monotonic() + LONGEST_WORK
    try:
        yield
    except KeyboardInterrupt:
        if monotonic() < _request.due:
            raise AbduceError("stopping", "the server is stopping", "your case is kept") from None
        message = f"that takes over the limit of {LONGEST_WORK:g} seconds"
        raise TooLarge(message, "the findings are kept; the shell has no such limit") from None
    finally:
        _request.due = inf
