"""NET, Hugin's text format, as Hugin, SamIam, GeNIe, bnlearn, UnBBayes and aGrUM write it."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from abduce.io.formats.blocks import Block, nested, read_blocks, row_lines, worth
from abduce.io.formats.ranges import filled_in, range_names, to_cuts
from abduce.io.formats.reading import Family, Reader
from abduce.io.formats.syntax import (
    STRING,
    Lines,
    brief,
    items,
    quote,
    unquote,
    without_comments,
)
from abduce.io.formats.writing import PLAIN, Export, Format, Spelling, positions
from abduce.model.distributions import Gaussian
from abduce.support import words

_NODE = re.compile(r"(?:discrete\s+|(continuous)\s+)?(?:node|(decision|utility))\s+")
_EXPRESSION = re.compile(rf'({STRING})|\bmodel_data\s*+=(?>(?:[^;"]++|{STRING})*)')
_AGRUM_STATES = re.compile(r'(?<=\n   states = \()[^"\n]*(?=\);\n)')
_AGRUM_ROW = re.compile(r"\);?   % (\S+)")
_NORMAL = re.compile(r"\bnormal\s*+\(([^(),]*+),([^(),]*+)\)", re.IGNORECASE)
_TERM = re.compile(
    r"(?P<signs>[-+\s]*+)(?:(?P<number>(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)"
    r"(?:\s*+\*\s*+(?=[^\W\d])|(?!\w)(?!\s*+[^-+\s])))?(?P<parent>[^\W\d]\w*+)?\s*+(?=[-+]|\Z)"
)
_READ = {"states", "subtype", "state_values", "label", "HR_Desc", "abduce", "data", "experience"}
_READ |= {"diagnosistype", "DSLxEXTRA_DEFINITIONxFAULT_STATES"}
_REFUSED = {"function": "a function node", "temporal": "a node of a dynamic network"}
_KEYWORDS = frozenset(
    {"net", "node", "potential", "discrete", "continuous", "decision", "utility", "function"}
    | {"class", "instance", "temporal", "data", "states", "normal", "true", "false"}
)
_NAMES = Spelling(PLAIN, _KEYWORDS)
_STATES = Spelling(r'[^\x00-\x1f\xa0"\\]+', longest=10_000)


def read(reader: Reader) -> None:
    text = reader.text
    by_agrum = 'software = "aGrUM' in text[:1000]
    if by_agrum:
        # It writes states bare, even those like [0;0.5[.
        text = _AGRUM_STATES.sub(lambda found: " ".join(map(quote, found[0].split())), text)
    commented = text.split("\n") if by_agrum else []
    bare, reader.rows_are_weights = without_comments(text, "%").rstrip(), True
    reader.skip(["comments"] * (len(bare) < len(text)))
    for potential in _read_nodes(reader, bare):
        family = _family(reader, potential.header, potential.line)
        written, line = potential.listed("data"), potential.line_of("data")
        if "data" not in potential and "model_data" in potential:
            remedy = "in Hugin, generate the table and save the network with its tables"
            message = "is an equation node: it has an expression and no table"
            reader.fail("unsupported", f"{family.child.name} {message}", family.line, remedy)
        if family.child.name in reader.roles:
            reader.add_role(family, written)
        elif "data" not in potential:
            reader.links_only(family)
        elif family.child.is_real:
            _read_gaussian(reader, family, potential)
        else:
            first_fastest = by_agrum and _is_first_fastest(family, commented, line)
            numbers = reader.table_numbers(family, written, line)
            lines = row_lines(potential, "data", len(numbers) // len(family.child.states))
            cases = worth(reader, family, potential, "experience")
            reader.add_table(family, numbers, first_fastest, row_lines=lines, cases=cases)


def _read_nodes(reader: Reader, text: str) -> list[Block]:
    """Declares the variables, and returns the potentials, which may come before their nodes."""
    if found := re.match(r"\s*+class\s++(\w+)", text):
        line = found[0].count("\n") + 1
        reader.unsupported(found[1], "a class of an object-oriented network", line)
    if "model_data" in text:
        # Only expressions have an `=` in them; anywhere else it betrays a missing semicolon.
        text = _EXPRESSION.sub(lambda at: at[1] or "model_data=" + "\n" * at[0].count("\n"), text)
    potentials = []
    for block in read_blocks(reader, text, "node NAME {"):
        header = block.header
        reader.skip(_unread(block, header == "net"))
        for inner in block.inner:
            reader.fail("syntax", "expected `name = value;`", inner.line, "is a brace missing?")
        if node := _NODE.match(header):
            _declare(reader, unquote(header[node.end() :]), block, bool(node[1]), node[2] or "")
        elif block.kind == "potential":
            potentials.append(block)
        elif header == "net":
            reader.name = block.text("name") or block.text("label")
        else:
            *kinds, name = header.split(None, 4)
            for kind in filter(None, map(_REFUSED.get, kinds)):
                reader.unsupported(name, kind, block.line)
            found_instead = brief(header.partition("\n")[0])
            reader.fail(
                "syntax", f"expected net, node or potential, not {found_instead}", block.line
            )
    return potentials


def _unread(attributes: Block, of_network: bool) -> Iterator[str]:
    for key, value in attributes.items():
        if key == "model_data":
            yield "the expressions behind tables"
        elif key not in (("name", "label") if of_network else _READ) and any(items(value)):
            yield "the network's description" if key == "HR_Desc" else key


def _declare(reader: Reader, name: str, attributes: Block, is_real: bool, role: str) -> None:
    states, line = attributes.listed("states"), attributes.line
    if is_real and states:
        reader.fail("syntax", f"{name} is a continuous node, and so cannot have states", line)
    about: dict[str, Any] = {}
    subtype, values = attributes.text("subtype"), items(attributes.text("state_values"))
    unnamed = not states or "" in states or len(set(states)) < len(states)
    if subtype == "interval" and values:
        bounds = reader.numbers(values, name, line).tolist()
        states = range_names(bounds) if unnamed else states
        about["cuts"] = to_cuts(states, bounds)
    elif unnamed and (values or subtype == "boolean"):
        states = values or ["false", "true"]
    else:
        states = filled_in(states)
    if attributes.text("diagnosistype") == "OBSERVATION":
        about["cost"] = 1.0
    marks = items(attributes.text("DSLxEXTRA_DEFINITIONxFAULT_STATES"))
    reader.declare(
        name,
        None if is_real else states,
        line,
        label=attributes.text("label"),
        source=attributes.text("HR_Desc"),
        faults=tuple(state for state, mark in zip(states, marks, strict=False) if mark == "1"),
        extras=attributes.text("abduce"),
        role=role,
        **about,
    )


def _family(reader: Reader, header: str, line: int) -> Family:
    child, _, parents = header.partition("(")[2].removesuffix(")").partition("|")
    names = [child.strip()] if child.strip() in reader.variables else items(child)
    if len(names) != 1 or header[-1] != ")":
        reader.fail("syntax", "expected `potential ( variable | parents )`", line)
    return reader.family(names[0], items(parents), line)


def _is_first_fastest(family: Family, lines: list[str], line: int) -> bool:
    """Older versions of aGrUM vary the first parent fastest, and say so in the rows' comments."""
    firsts = _AGRUM_ROW.findall("\n".join(lines[line : line + 2]))
    return len(set(firsts)) == 2 and family.parents[:1] == (firsts[0].partition("=")[0],)


def _read_gaussian(reader: Reader, family: Family, attributes: Block) -> None:
    """`normal (mean, variance)` for each combination of the discrete parents."""
    written, line, name = attributes["data"], attributes.line_of("data"), family.child.name
    reals = tuple(each.name for each in family.members if not each.states)
    lines, normals = Lines(written, line), list(_NORMAL.finditer(written))
    if len(normals) != (count := reader.combinations(family)) or items(_NORMAL.sub("", written)):
        message = f"{name} needs `normal (mean, variance)` {words.count(count, 'time')}"
        remedy = "give one for each combination of discrete parents"
        reader.fail("row-length", message, line, remedy)
    at = [lines.at(each.start()) for each in normals]
    rows = np.zeros((count, len(reals) + 2))
    for row, normal, line in zip(rows, normals, at, strict=True):
        row[:-1] = _linear(reader, name, normal[1].strip(), reals, line)
        row[-1:] = reader.numbers([normal[2].strip()], name, line)
        if not (np.isfinite(row).all() and row[-1] > 0):
            message = f"{name} needs a finite mean, and a variance above 0"
            reader.fail("not-a-number", message, line, "for an exact relation, give a tiny one")
    reader.distributions.append(
        Gaussian(
            name,
            family.parents,
            file=reader.file,
            line=family.line,
            real_parents=reals,
            row_of=np.arange(count).reshape(family.shape),
            intercepts=rows[:, 0],
            weights=rows[:, 1:-1],
            sds=np.sqrt(rows[:, -1]),
            row_lines=at,
            cases=worth(reader, family, attributes, "experience"),
        )
    )


def _linear(reader: Reader, name: str, mean: str, reals: tuple[str, ...], line: int) -> list[float]:
    """The intercept and each parent's weight, from a sum such as `0.7 + 0.3 * C - D`."""
    weights, offset = dict.fromkeys([None, *reals], 0.0), 0
    while not offset or offset < len(mean):
        term = _TERM.match(mean, offset)
        if not term or not (term["number"] or term["parent"]):
            message = f"the mean of {name}, {brief(mean)}, is not a sum such as 0.7 + 0.3 * Parent"
            reader.fail("syntax", message, line)
        if term["parent"] not in weights:
            message = f"{brief(term['parent'])} is not a continuous parent of {name}"
            reader.fail("unknown-variable", message, line)
        weights[term["parent"]] += (-1) ** term["signs"].count("-") * float(term["number"] or 1)
        offset = term.end()
    return list(weights.values())


def _normals(gaussian: Gaussian) -> list[str]:
    normals = []
    for intercept, *weights, sd in gaussian.numbers.tolist():
        terms = zip(weights, gaussian.real_parents, strict=True)
        mean = "".join(f" {'-+'[by >= 0]} {abs(by)!r} * {parent}" for by, parent in terms)
        normals.append(f"normal ( {intercept!r}{mean}, {sd * sd!r} )")
    return [normals[row] for row in gaussian.row_of.flat]


def _write(export: Export) -> Iterator[str]:
    network, centres = export.network, positions(export.network)
    yield "net\n{\n    node_size = (120 40);"
    if network.name:
        yield f"    name = {_quote(network.name)};"
    yield "}"
    bottom = max((y for _, y in centres.values()), default=0) + 50
    for name, variable in network.variables.items():
        kind = export.role(name) or "continuous " * variable.is_real + "node"
        yield f"\n{kind} {name}\n{{"
        yield f"    position = ({centres[name][0]} {bottom - centres[name][1]});"
        if variable.states:
            yield f"    states = ({' '.join(map(quote, variable.states))});"
        texts = export.title(name), variable.source, export.extras[name]
        for key, value in zip(("label", "HR_Desc", "abduce"), texts, strict=True):
            if value:
                yield f"    {key} = {_quote(value)};"
        yield "}"
    for name in export.parents_first():
        # Hugin lists the discrete parents first.
        parents = sorted(network.parents[name], key=lambda parent: not network.sizes[parent])
        shape = [size for parent in parents if (size := network.sizes[parent])]
        yield f"\npotential ({' '.join([name, '|', *parents] if parents else [name])})\n{{"
        if network.distributions[name].keyword == "gaussian":
            rows = _normals(network.real(name))
        elif export.role(name) and parents:
            rows = export.rows(name)
        else:
            rows = [f"( {row} )" for row in export.rows(name)]
        if rows:
            data = nested(rows, shape, "\n    ")
            yield f"    data =\n    {data};"
        if cases := export.cases(name):
            yield "    experience = " + nested(cases, shape, " ") + ";"
        yield "}"


def _quote(text: str) -> str:
    """pyAgrum ends a string at any double quote, escaped or not."""
    return quote(text.replace('"', "'"))


FORMAT = Format(
    "NET",
    _write,
    _NAMES,
    _STATES,
    lambda _: ["label", "source"],
    can_hold={"structure", "decisions", "reals", "cases"},
    needs_two_states=True,
)
