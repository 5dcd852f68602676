"""The one check of a knowledge base, for the command line, the shell and the editor."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from abduce import storage
from abduce.authoring import advice
from abduce.authoring.advice import Remark
from abduce.io.language import reader
from abduce.io.language.documents import Documents
from abduce.io.language.instances import in_full
from abduce.io.language.kinds import KINDS
from abduce.io.language.syntax import Source, Span, Statement, without_collections
from abduce.io.language.terminals import quote
from abduce.model.network import Network
from abduce.support import files, words
from abduce.support.budget import DEFAULT
from abduce.support.errors import AbduceError, Diagnostic, InvalidFile, Severity
from abduce.support.files import StrPath

PLACEHOLDER = "# TODO: made-up numbers"
"""Ends each row that the editor's quick fix writes, so that none is forgotten."""


class Report(NamedTuple):
    diagnostics: list[Diagnostic]
    """Errors and warnings in the order of the text, then advice."""
    network: Network | None = None
    """None if there is an error."""

    @property
    def failed(self) -> bool:
        return self.network is None


def check_file(path: StrPath, advise: bool = True) -> Report:
    """Checks a file in any format, or a bundled knowledge base. A bad file raises nothing."""
    try:
        path = storage.locate(path)
        if storage.format_read(path) == "kb":
            return check_text(files.read_text(path), str(path), advise)
        return _reviewed(storage.load(path), None, advise)
    except AbduceError as error:
        return Report(_diagnostics(error, str(path)))


@without_collections()
def check_text(
    text: str, file: str = "", advise: bool = True, unsaved: Mapping[str, str] | None = None
) -> Report:
    """Checks .kb text. `unsaved` has the text of included files that are open, by real path."""
    try:
        documents = Documents(files.with_newlines(text), file, defer_blocks=True, unsaved=unsaved)
    except AbduceError as error:
        return Report(_diagnostics(error, file))
    return check_parsed(documents, advise)


def check_parsed(documents: Documents, advise: bool = True) -> Report:
    """Only once for the same documents, as they keep the remarks."""
    try:
        return _reviewed(reader.build(documents), documents, advise)
    except AbduceError as error:
        return Report(_diagnostics(error, documents.main.file))


def _diagnostics(error: AbduceError, file: str) -> list[Diagnostic]:
    if isinstance(error, InvalidFile):
        return list(error.diagnostics)
    return [Diagnostic(error.code, error.message, file, help=error.help)]


def _reviewed(network: Network, documents: Documents | None, advise: bool) -> Report:
    places = _Places(network, documents)
    diagnostics = [*network.warnings, *places.of(_lacking_numbers(network), "warning")]
    for source in documents.parsers if documents else ():
        diagnostics += _placeholders(source)
    if not network.variables:
        diagnostics.append(reader.no_variables(network.file, "warning"))
    if advise:
        diagnostics += places.of(advice.advise(network), "advice")
        diagnostics += _unused_setups(network, documents) if documents else ()
    return Report(diagnostics, network)


def _unused_setups(network: Network, documents: Documents) -> Iterator[Diagnostic]:
    needed = {setup.name for each in network.variables.values() for setup in each.needs}
    for source, statement in documents.expanded:
        if statement.keyword == "setup" and (name := statement.name.text) not in needed:
            message = f"no test or repair needs the setup {name}"
            remedy = f"write `needs {quote(name)}` in those that do, or remove it"
            yield source.diagnostic("advice", "unused-setup", message, statement.name, remedy)


def _lacking_numbers(network: Network) -> Iterator[Remark]:
    if network.decisions and not network.utilities:
        message = "there are decisions, but no utility to choose by"
        yield Remark(
            "no-utility", message, "add a `utility` for the outcomes", network.decisions[0]
        )
    elif network.decisions and not network.lacking:
        from abduce.inference.decisions import Problem

        try:
            Problem(network, network, {}, DEFAULT.aside).solve()
        except AbduceError as error:
            if error.code == "unordered-decisions":
                yield Remark(error.code, error.message, error.help, network.decisions[0])
    for name in network.lacking:
        kinds = "table or a gate" if network.parents[name] else "prior"
        remedy = f"write a {kinds if network.sizes[name] else 'gaussian'} for it"
        message = f"{name} has no probabilities yet"
        yield Remark("no-numbers", message, f"{remedy}, or fit one with `abduce learn`", name)


def _placeholders(source: Source) -> Iterator[Diagnostic]:
    for found in re.finditer(PLACEHOLDER, source.text):
        message, remedy = "these numbers only hold a place", "put in yours, and delete the comment"
        yield source.diagnostic("warning", "placeholder", message, Span(*found.span()), remedy)


def _in_short(remark: Remark, statement: Statement) -> tuple[str, str, str]:
    """Its code, message and help, with names as they are written in the component."""
    short = {full: name for name, full in statement.frame.names.items()}
    message, remedy = (
        re.sub(r"\w+(?:\.\w+)*", lambda word: short.get(word[0], word[0]), text)
        for text in (remark.message, remark.help)
    )
    return remark.code, message, remedy


class _Places:
    """Puts remarks on a network at their word in .kb text, or at their line in other formats."""

    def __init__(self, network: Network, documents: Documents | None) -> None:
        self.network = network
        self.statements: dict[tuple[str, str], tuple[Source, Statement]] = {}
        for source, statement in documents.expanded if documents else ():
            if statement.keyword in ("variable", "decision"):
                self.statements[statement.name.text, "declaration"] = source, statement
            elif statement.keyword in KINDS:
                self.statements[statement.name.text, "numbers"] = source, statement
        self._copies = Counter(each.written for _, each in self.statements.values() if each.frame)

    def of(self, remarks: Iterable[Remark], severity: Severity) -> list[Diagnostic]:
        alike: dict[object, list[Remark]] = {}
        for at, remark in enumerate(remarks):
            _, statement = self.statements.get((remark.variable, remark.about), (None, None))
            is_copy = statement and statement.frame
            key = (statement.written, _in_short(remark, statement)) if statement and is_copy else at
            alike.setdefault(key, []).append(remark)
        placed = [self._once(group, severity) for group in alike.values()]
        return sorted(placed, key=lambda each: (each.file, each.line, each.column))

    def _once(self, remarks: list[Remark], severity: Severity) -> Diagnostic:
        """One for the same remark on several instances, which names them unless it is all."""
        placed = self._place(remarks[0], severity)
        if len(remarks) == 1:
            return placed
        copies = [self.statements[each.variable, each.about][1] for each in remarks]
        _, message, remedy = _in_short(remarks[0], copies[0])
        which = words.listing((each.frame.instance.name for each in copies), most=3)
        if len(copies) == self._copies[copies[0].written]:
            which = f"every {copies[0].frame.component.name}"
        return replace(placed, message=f"{message} (in {which})", help=remedy)

    def _place(self, remark: Remark, severity: Severity) -> Diagnostic:
        code, message, remedy, name, about, parent = remark
        if (name, about) not in self.statements:
            line = self.network.distributions[name].line if about == "numbers" else 0
            variable = self.network.variables[name]
            file, line = variable.file or self.network.file, line or variable.line
            return Diagnostic(code, message, file, line, help=remedy, severity=severity)
        source, statement = self.statements[name, about]
        named = statement.named_parents() if parent else ()
        token = next((e for e in in_full(statement, named) if e.text == parent), statement.name)
        return source.diagnostic(severity, code, message, token, remedy)
