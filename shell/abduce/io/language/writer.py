"""Network to text, as an expert would have written it; or new numbers into the expert's text."""

import os
from collections import ChainMap
from collections.abc import Iterable
from copy import copy
from pathlib import Path
from textwrap import indent
from typing import Any

import numpy as np

from abduce.io.language.declarations import write_setup, write_variable
from abduce.io.language.documents import Documents
from abduce.io.language.formatter import INDENT, format_text
from abduce.io.language.kinds import KINDS
from abduce.io.language.parameters import write_parameter
from abduce.io.language.reader import build
from abduce.io.language.scope import Writer
from abduce.io.language.syntax import Edit, Source, Statement, edited, without_collections
from abduce.io.language.terminals import quote, quote_text
from abduce.model.distributions import Distribution, stated_cases
from abduce.model.dynamic import Shifted
from abduce.model.network import Network
from abduce.support.errors import AbduceError

DIGITS = 6
"""The significant digits of learned numbers."""
_BY_TYPE = {each.type: each for each in KINDS.values()}


def write(network: Network, digits: int | None = None) -> str:
    """Text that reads back as the network, or as it is with `digits` significant digits."""
    writer = Writer(network.diagram, digits)
    chosen = {
        n: _statement(writer, network.distributions[n])
        for n in network.unnumbered
        if n in network.decisions
    }
    variables = "".join(
        f"{chosen.get(name) or write_variable(each)}\n"
        for name, each in network.variables.items()
        if not isinstance(each, Shifted)
    )
    needed = (setup for each in network.variables.values() for setup in each.needs)
    setups = {each.name: each for each in (*network.setups, *needed)}.values()
    paragraphs = [
        f"network {quote_text(network.name)}\n" if network.name else "",
        "".join(f"{write_setup(each)}\n" for each in setups),
        format_text(variables) if "  #" in variables else variables,
        "".join(f"{write_parameter(each)}\n" for each in network.parameters.values()),
        _statements(
            writer, (e for n, e in writer.network.distributions.items() if n not in chosen)
        ),
    ]
    return "\n".join(filter(None, paragraphs))


def _statements(writer: Writer, distributions: Iterable[Distribution]) -> str:
    """Those of one line together, and then each block."""
    texts = [f"{text}\n" for each in distributions if (text := _statement(writer, each))]
    lines = "".join(text for text in texts if text.count("\n") == 1)
    return "\n".join(filter(None, [lines, *(text for text in texts if text.count("\n") > 1)]))


def _statement(writer: Writer, distribution: Distribution) -> str:
    """Empty for a variable with neither numbers nor parents."""
    is_initial = distribution.variable in writer.initial
    if kind := next(filter(_BY_TYPE.__contains__, type(distribution).__mro__), None):
        return "initial " * is_initial + _BY_TYPE[kind].write(writer, distribution)
    parents = "" if is_initial else writer.listed(distribution.parents)
    return parents and f"{parents} -> {writer.names[distribution.variable]}"


@without_collections()
def renumber(
    text: str, learned: Network, file: str = "", output: str = "", digits: int | None = DIGITS
) -> str:
    """The text of `file`, with the numbers of a network that has the same variables and links.

    `output` is where the result will be saved, which the paths of includes depend on. If numbers
    change in an included file, the included text takes the place of each `include`.
    """
    documents = Documents(text, file)
    before = build(documents)
    _require_same_structure(before, learned)
    writer = Writer(learned, digits)
    writer.bare &= {
        role + each.name.text
        for role in ("", "initial ")
        for _, each in documents.expanded
        if each.keyword == "variable" and not each.states
    }
    edits: dict[Source, list[Edit]] = {source: [] for source in documents.parsers}
    added = dict.fromkeys(before.unnumbered)
    for name in learned.unnumbered:
        del added[name]
    for source, copies in _by_original(documents, before):
        statement, names = copies[0], [each.name.text for each in copies]
        old, new = (each.distributions[names[0]] for each in (before, learned))
        is_one = len({learned.distributions[name].shared for name in names}) == 1
        own, short = _inside(writer, statement)
        if statement.keyword in KINDS and not is_one:
            message = f"the instances of {old.tie} have different numbers, but one {old.keyword}"
            raise AbduceError("different-structure", message, "write the network to a new file")
        if statement.keyword in KINDS:
            old, new = (each.renamed_parameters(short) for each in (old, new))
            edits[source] += _edits(own, statement, old, new)
        elif statement.frame and old.tie and is_one and all(name in added for name in names):
            # It goes last in the component, if one text will do for every instance.
            texts = {
                _statement(_inside(writer, e)[0], learned.distributions[e.name.text])
                for e in copies
            }
            if len(texts) == 1:
                end = statement.frame.component.statement.end - 1
                gap = "" if source.text[:end].rstrip(" ").endswith("\n") else "\n"
                edits[source].append(Edit(end, end, gap + indent(texts.pop(), INDENT) + "\n"))
                added = dict.fromkeys(added.keys() - names)
    for source, imported in documents.imported.items():
        source.text, has_changed = _translated(imported, writer)
        edits[source] += [Edit(0, 0, "")] * has_changed
    result = _assembled(documents, edits, output)
    if added:
        last = [learned.distributions[name] for name in learned.in_declared_order(added)]
        result = result.rstrip() + "\n\n" + _statements(writer, last)
    # New numbers have new widths, which would spoil columns that were lined up.
    return format_text(result) if format_text(text) == text else result


def _by_original(documents: Documents, network: Network) -> list[tuple[Source, list[Statement]]]:
    """Each statement about one variable: itself, or in a component its copy in each instance."""
    copies: dict[Statement, tuple[Source, list[Statement]]] = {}
    for source, each in documents.expanded:
        is_wanted = each.keyword in KINDS or (each.frame and each.keyword == "variable")
        if is_wanted and each.name.text in network.variables:
            copies.setdefault(each.written if each.frame else each, (source.home, []))[1].append(
                each
            )
    return list(copies.values())


def _inside(writer: Writer, statement: Statement) -> tuple[Writer, dict[str, str]]:
    """One that types names as they are where the statement stands; and those that differ there."""
    if not statement.frame:
        return writer, {}
    own, short = copy(writer), {full: name for name, full in statement.frame.names.items()}
    typed = {full: quote(name) for full, name in short.items()}
    for token in statement.frame.component.timed[statement.written]:
        word = "previous " * (token.role == "previous")
        typed[statement.frame.renamed(token).text] = word + quote(token.plain.text)
    own.names = ChainMap(typed, writer.names)  # type: ignore[assignment]
    own.labels = {}
    return own, short


def _translated(imported: Network, writer: Writer) -> tuple[str, bool]:
    """Another program's file as text with the learned numbers, and whether any of them is new."""
    old, new = imported.from_diagram(), writer.network.distributions
    learned = [
        new[name]
        for name, each in old.distributions.items()
        if each.has_numbers and _statement(writer, each) != _statement(writer, new[name])
    ]
    text = write(old.replacing(learned))
    return text.removeprefix(f"network {quote_text(old.name)}\n"), bool(learned)


def _require_same_structure(before: Network, learned: Network) -> None:
    def structure(network: Network) -> dict[str, object]:
        return {
            name: (variable.states, variable.cuts, set(network.parents[name]))
            for name, variable in network.variables.items()
        }

    if structure(before) != structure(learned) or set(learned.unnumbered) - set(before.unnumbered):
        message = f"{before.file or 'the text'} has other variables or links than the new numbers"
        raise AbduceError("different-structure", message, "write the network to a new file")


def _edits(writer: Writer, statement: Statement, old: Any, new: Any) -> list[Edit]:
    """Only the numbers that changed, if the lines are the same; otherwise the whole statement."""
    edits = None
    if (type(old), old.parents, old.source) == (type(new), new.parents, new.source):
        was, now = np.isnan(stated_cases(old)), np.isnan(stated_cases(new))
        if len(was) == len(now) and not (now > was).any():
            edits = KINDS[statement.keyword].edit(writer, statement, old, new)
    return (
        [Edit(statement.start, statement.end, _statement(writer, new))] if edits is None else edits
    )


def _assembled(documents: Documents, edits: dict[Source, list[Edit]], output: str) -> str:
    main = documents.main
    includes = [each for each in documents.statements if each[1].keyword == "include"]
    others_change = any(edits[source] for source in edits if source is not main)
    if not others_change and len(includes) == len(documents.included):
        for source, statement in includes:
            if source is main and output and Path(output).parent != Path(main.file).parent:
                path = Path(documents.included[source, statement.start].file).resolve()
                moved = Path(os.path.relpath(path, Path(output).resolve().parent)).as_posix()
                edits[main].append(Edit(statement.name.start, statement.end, quote_text(moved)))
        return edited(main.text, edits[main])
    # Backwards, each file is complete before the one that includes it needs it.
    for source, statement in reversed(documents.statements):
        if statement.keyword == "network" and source is not main:
            edits[source].append(Edit(statement.start, statement.end, ""))
        elif statement.keyword == "include":
            inlined = ""
            if other := documents.included.get((source, statement.start)):
                body = edited(other.text, edits[other]).strip()
                name = quote_text(statement.name.text)
                inlined = f"# From {name}:\n{body}\n"
            edits[source].append(Edit(statement.start, statement.end, inlined))
    return edited(main.text, edits[main])
