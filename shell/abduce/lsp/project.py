"""The files that an editor has open, and the knowledge bases that they are part of."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from abduce.authoring.checker import Report, check_parsed
from abduce.io.language.documents import Documents, included_path
from abduce.io.language.grammar import terminal
from abduce.io.language.syntax import without_collections
from abduce.io.language.terminals import unquote_text
from abduce.model import graph
from abduce.support import files
from abduce.support.errors import AbduceError, InvalidFile

MOST_FOLDERS = 2000
"""How many of a workspace's folders are searched for files that include an open one."""
_INCLUDE = re.compile(rf"include[ \t]*({terminal('TEXT')})")


class Project:
    """Files are known by their real paths. An open file's text stands in for what is on disk."""

    def __init__(self) -> None:
        self.open: dict[str, str] = {}
        self._on_disk: dict[str, tuple[int, list[str]]] = {}
        """When each .kb file nearby was changed, and what it may include."""
        self._parsed: dict[str, Documents] = {}
        self._reports: dict[str, Report] = {}

    def edit(self, file: str, text: str | None) -> None:
        """With None, the file is closed."""
        if text is None:
            self.open.pop(file, None)
        else:
            self.open[file] = files.with_newlines(text)
        self._forget()

    def survey(self, workspace: list[str]) -> None:
        """Looks for including files in the workspace's folders, and beside the open files."""
        known, self._on_disk = self._on_disk, {}
        beside = {Path(file).parent for file in self.open}
        for path in _knowledge_bases(workspace, beside):
            with suppress(OSError, AbduceError):
                file, changed = os.path.realpath(path), path.stat().st_mtime_ns
                if file in known and known[file][0] == changed:
                    self._on_disk[file] = known[file]
                elif path.is_file():
                    self._on_disk[file] = changed, _includes(file, files.read_text(file))
        self._forget()

    def text(self, file: str) -> str:
        return self.open[file] if file in self.open else files.read_text(file)

    def roots(self, file: str) -> list[str]:
        """The outermost files that include this one, or else itself. A part is not read alone."""
        includes = {each: paths for each, (_, paths) in self._on_disk.items()}
        includes.update({each: _includes(each, text) for each, text in self.open.items()})
        everything = chain([file], includes, *includes.values())
        includers = graph.reverse({each: includes.get(each, []) for each in everything})
        outer = sorted(graph.reachable(includers, [file]) - {file})
        # The search above is by pattern, so an `include` in a comment has to be weeded out.
        holders = {each: held for each in outer if file in (held := self._files_of(each))}
        inner = {path for each, held in holders.items() for path in held - {each}}
        return [each for each in holders if each not in inner] or [file]

    def documents(self, root: str) -> Documents:
        """The syntax trees, with the blocks of tables left for when they are needed."""
        if root not in self._parsed:
            self._parsed[root] = Documents(self.text(root), root, True, self.open)
        return self._parsed[root]

    @without_collections()
    def report(self, root: str) -> Report:
        if root not in self._reports:
            try:
                self._reports[root] = check_parsed(self.documents(root))
            except InvalidFile as hopeless:
                self._reports[root] = Report(list(hopeless.diagnostics))
        return self._reports[root]

    def _files_of(self, root: str) -> set[str]:
        try:
            return {os.path.realpath(source.file) for source in self.documents(root).parsers}
        except AbduceError:
            return set()

    def _forget(self) -> None:
        self._parsed.clear()
        self._reports.clear()


def _includes(file: str, text: str) -> list[str]:
    names = [unquote_text(typed) for typed in _INCLUDE.findall(text)]
    return [os.path.realpath(included_path(file, name)) for name in names if "\0" not in name]


def _knowledge_bases(workspace: list[str], beside: set[Path]) -> Iterator[Path]:
    for folder in beside:
        yield from folder.glob("*.kb")
    for top in workspace:
        for inside, folders, names in islice(os.walk(top), MOST_FOLDERS):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            yield from (Path(inside, name) for name in names if name.endswith(".kb"))
