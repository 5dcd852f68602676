"""A file and all that it includes, as statements in reading order."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from abduce.io.language.parser import Parser
from abduce.io.language.syntax import Source, Statement
from abduce.model.network import Network
from abduce.support import files, words
from abduce.support.errors import AbduceError, Diagnostic, InvalidFile

MOST_FILES = 1000
"""The main file and all that it includes."""


class Documents:
    def __init__(
        self,
        text: str,
        file: str = "",
        defer_blocks: bool = False,
        unsaved: Mapping[str, str] | None = None,
    ) -> None:
        """`unsaved` has, by real path, the text to take for files that are open in an editor."""
        self.main = Source(text, file)
        self.parsers: dict[Source, Parser] = {}
        self.statements: list[tuple[Source, Statement]] = []
        """In reading order: an included file's come just after its `include`."""
        self.expanded = self.statements
        """Once a network is built from them: the same, with each instance written out."""
        self.included: dict[tuple[Source, int], Source] = {}
        """The file that each `include` brought in, by the statement's file and offset."""
        self.imported: dict[Source, Network] = {}
        """The included files that are in other formats."""
        self.complete = True
        """Whether every included file could be read."""
        self._defer_blocks = defer_blocks
        self._unsaved = unsaved or {}
        self._seen = {os.path.realpath(file)} if file else set()
        reading = [self._open(self.main)]
        while reading:
            source, pending = reading[-1]
            for statement in pending:
                self.statements.append((source, statement))
                if statement.keyword == "include" and (other := self._include(source, statement)):
                    self.included[source, statement.start] = other
                    reading.append(self._open(other))
                    break
            else:
                reading.pop()

    def diagnostics(self) -> list[Diagnostic]:
        return [each for source in self.parsers for each in source.diagnostics()]

    def _open(self, source: Source) -> tuple[Source, Iterator[Statement]]:
        self.parsers[source] = Parser(source, self._defer_blocks)
        return source, iter(self.parsers[source].statements())

    def _include(self, source: Source, statement: Statement) -> Source | None:
        path = included_path(source.file, statement.name.text)
        try:
            real = os.path.realpath(path) if "\0" not in str(path) else ""
            # Path.is_file raises on an overlong name.
            if real not in self._unsaved and not os.path.isfile(path):  # noqa: PTH113
                raise AbduceError("unreadable", f"there is no file {path}", _remedy(path))
            if real in self._seen:
                return None
            if len(self._seen) >= MOST_FILES:
                raise AbduceError("too-large", f"at most {MOST_FILES:,} files can be included")
            self._seen.add(real)
            if files.network_format(path) not in (None, "", "kb"):
                self._open(foreign := Source("", str(path)))
                self.imported[foreign] = _read_foreign(foreign)
                return foreign
            text = self._unsaved.get(real)
            return Source(files.read_text(path) if text is None else text, str(path))
        except AbduceError as error:
            self.complete = False
            source.error(error.code, error.message, statement.name, error.help)
            return None


def included_path(file: str, name: str) -> Path:
    """Backslashes part folders on every system, unless a file has just that name."""
    path = Path(file).parent / name
    if os.path.isfile(path):  # noqa: PTH113
        return path
    return Path(file).parent / name.replace("\n", "\\n").replace("\\", "/")


def _read_foreign(source: Source) -> Network:
    """Another program's file. It stands among the others as a source with remarks but no text."""
    from abduce.io.formats.loading import load

    try:
        network, _ = load(source.file, files.network_format(source.file) or "")
    except InvalidFile as invalid:
        source.remarks += invalid.diagnostics
        raise AbduceError("invalid-file", f"{source.file} has mistakes") from None
    source.remarks += network.warnings
    return network.diagram


def _remedy(path: Path) -> str:
    try:
        beside = sorted(each.name for each in path.parent.iterdir())
        close = words.nearest(path.name, filter(files.network_format, beside))
    except (OSError, ValueError):
        close = None
    return f"did you mean {close}?" if close else "the path starts from the including file's folder"
