"""What to say about the name under the pointer, and the edits that mend a mistake."""

import re
from typing import NamedTuple

from abduce.authoring.checker import PLACEHOLDER
from abduce.inference.exact.engine import ExactEngine
from abduce.io.language.components import NODES
from abduce.io.language.declarations import write_variable
from abduce.io.language.documents import Documents
from abduce.io.language.syntax import Span
from abduce.io.language.terminals import quote
from abduce.lsp.namespaces import namespace_at, namespaces
from abduce.lsp.project import Project
from abduce.lsp.symbols import Reference, statement_at
from abduce.model.network import Network
from abduce.support import limits, words
from abduce.support.budget import DEFAULT
from abduce.support.errors import AbduceError, Diagnostic, TooLarge
from abduce.support.numbers import percent
from abduce.views.text import bar, printable

_MISSPELLINGS = (
    "unknown-variable",
    "unknown-state",
    "unknown-parameter",
    "unknown-component",
    "unknown-setup",
)


def describe(project: Project, root: str, name: Reference) -> str:
    """Lines of plain text; none for a name that is not declared."""
    subject = name.owner or name.token.text
    keyword = "variable" if name.kind == "state" else name.kind
    file, *_ = namespaces(project.documents(root))
    if keyword == "argument":
        keyword, subject, name = "component", name.home, name._replace(home="")
    declared = [
        source.typed(each).splitlines()[0].removesuffix("{").rstrip()
        for source, each in file.components.get(name.home, file).statements
        if each.name.text == subject
        and each.keyword in (NODES if keyword == "variable" else [keyword])
    ]
    if declared and declared[0].startswith(("decision", "utility")) and keyword == "variable":
        return printable(declared[0].partition("{")[0].strip())
    if keyword == "variable" and not name.home and (foreign := file.imported.get(subject)):
        declared = write_variable(foreign).replace(" {\n", "\n").splitlines()
    lines = declared[:1]
    if keyword == "parameter" and (network := project.report(root).network):
        own = network.parameters.get(subject)
        lines += [f"Value: {own.value:g}"] if own and own.expression else []
    if lines and keyword == "variable":
        network = project.report(root).network
        if network and name.home:
            if not (subject := _in_an_instance(network, name)):
                return printable(lines[0])
            lines.append(f"As {quote(subject)}:")
        lines += _prior(network, subject) if network else ["No prior until the errors are mended."]
        lines += _links(network, subject) if network else []
        if network and (variable := network.variables.get(subject)):
            lines += [f"{quote(state)}: {text}" for state, text in variable.phrases]
            lines += [f"Readings: {variable.extent}"] * bool(variable.extent)
    return "\n".join(map(printable, lines))


def _in_an_instance(network: Network, name: Reference) -> str:
    """The full name that is typed there; or else that in the component's first instance."""
    own = name.home, name.owner or name.token.text
    names = [
        full
        for full, each in network.variables.items()
        if each.instance and (each.instance.component, each.short_name) == own
    ]
    before = name.source.text[max(name.token.start - limits.INSTANCE_NAME, 0) : name.token.end]
    typed = re.split(r"[^\w.]", before)[-1]
    return next((each for each in names if f".{each}".endswith(f".{typed}")), "".join(names[:1]))


def _prior(network: Network, name: str) -> list[str]:
    engine = ExactEngine(network, budget=DEFAULT.aside)
    try:
        if engine.cost({}, [name]).work > limits.ASIDE_WORK:
            raise TooLarge("it would take too long here, so ask the shell")
        prior = engine.beliefs({}, [name])[name]
    except AbduceError as error:
        return [f"No prior: {error.message}."]
    if network.variables[name].is_real:
        return [f"Prior: mean {prior['mean']:.4g}, sd {prior['sd']:.4g}"]
    width = max(len(quote(state)) for state in prior)
    rows = [
        f"  {quote(state):<{width}} {percent(chance):>7}  {bar(chance, 20)[0]}".rstrip()
        for state, chance in prior.items()
    ]
    return ["Prior:", *rows]


def _links(network: Network, name: str) -> list[str]:
    sides = (("Causes", network.parents[name]), ("Effects", network.children[name]))
    return [f"{side}: {words.listing(map(quote, names))}" for side, names in sides if names]


class Fix(NamedTuple):
    title: str
    span: Span
    text: str


def fix(documents: Documents, file: str, remark: Diagnostic, place: Span) -> Fix | None:
    if remark.code == "missing-row":
        return _add_rows(documents, file, place.start)
    nearest = re.fullmatch(r"did you mean (.+)\?", remark.help)
    if nearest and remark.code in _MISSPELLINGS:
        return Fix(f"Change to {nearest[1]}", place, nearest[1])
    return None


def _add_rows(documents: Documents, file: str, offset: int) -> Fix | None:
    """They go last, where they cannot take a combination from a line that is already there."""
    if not (around := statement_at(documents, file, offset)):
        return None
    source, statement = around
    text, block, labels = source.text, statement.block, source.gaps.get(offset)
    if not labels or block is None or text[block.end - 1] != "}":
        return None
    size = len(namespace_at(documents, text, offset).states(statement.name.plain.text) or ())
    even = ", ".join([f"1/{size}"] * size)
    row = {"gaussian": "0 sd 1", "utility": "0"}.get(statement.keyword, even)
    inside = text[block.start : block.end - 1]
    indent = re.search(r"\n([ \t]+)\S", inside)
    width = max(map(len, labels)) + 1
    lines = "".join(
        f"\n{indent[1] if indent else '  '}{label + ':':<{width}} {row}  {PLACEHOLDER}"
        for label in labels
    )
    gap = Span(block.start + len(inside.rstrip()), block.end - 1)
    return Fix(f"Write out {words.count(len(labels), 'missing row')}", gap, f"{lines}\n")
