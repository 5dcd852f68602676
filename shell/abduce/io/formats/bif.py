"""BIF, the interchange format, in the dialects of JavaBayes, bnlearn, pgmpy and aGrUM.

It is written as bnlearn does: plain names, and labelled rows, whose order cannot be mistaken.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from math import inf, prod
from typing import Any, NoReturn

import numpy as np

from abduce.io.formats.ranges import to_cuts
from abduce.io.formats.reading import Family, Reader, comma_remedy, floats
from abduce.io.formats.syntax import STRING, Lines, brief, unquote, without_comments
from abduce.io.formats.writing import PLAIN, Export, Format, Spelling
from abduce.model.arrays import Floats, Ints
from abduce.model.distributions import Table
from abduce.model.variable import combination
from abduce.support import words

_LINE_STRING = r'"(?>(?:[^"\\\n]|\\.)*)"'
# Some files leave out a property's semicolon, so it also ends before a line that starts an entry.
_PROPERTY = (
    rf"property\b((?>(?:[^;\n\"{{}}]++|{_LINE_STRING}|\{{[^{{}}\n]*\}}|{STRING}"
    r"|\s++(?!(?:property|type|table|default|variable|probability)\b|[(}]))*));?"
)
_INSIDE = rf'(?>(?:[^{{}}"]++|{STRING})*)'
_BODY = rf'\{{((?>(?:[^{{}}"]++|{STRING}|\{{{_INSIDE}\}})*))\}}'
_TYPE = rf"type\s++discrete\s*+(?:\[\s*+(\w*+)\s*+\])?\s*+\{{({_INSIDE})\}}\s*+;?"
_BLOCK = re.compile(
    rf"\s*+(?:probability\s*+\(({_INSIDE})\{{({_INSIDE})\}}"
    rf"|variable\s*+({STRING}|(?<=\s)[^\s{{}}\"]++[^\n{{}}\";]{{0,200}}+)"
    rf"\s*+(?:\{{\s*+{_TYPE}\s*+\}}|{_BODY})"
    rf"|network\b((?>(?:[^{{}}\"\n]|{STRING}){{0,200}}))\s*+\{{(?>(?:\s*+{_PROPERTY})*)"
    r"|(?P<other>[{}]|[^\s{}]++))"
)
_VARIABLE_ENTRY = re.compile(rf"\s*+(?:{_TYPE}|{_PROPERTY}|;|(\S+))")
_TABLE_ENTRY = re.compile(
    rf"\s*+(?:(?:(table|default)\b|\(((?>(?:[^;\")]++|{STRING}|\)(?=[^;()\n]*+[()]))*))\)|(?=[\d.]))"
    rf"([^;()]*+)(?:;|\Z)|{_PROPERTY}|;|(\S+))"
)
# Free text may stand between blocks, but not what is left of a broken one.
_STUMP = re.compile(r"[{}]|probability\s*+(?:\(|\Z)|variable\s*+(?:\S*+\Z|\")")
_MOST_FREE_WORDS = 10_000
# A comma or a blank in brackets parts no names: Flu(A,B), (0, 5], or the French ]0,5[.
_BRACKETS = r'\((?:[^()\[\]"|\n]|\([^()\n]*\))*[)\]]|[\[\]](?![\s,])[^()\[\]"|\n]*[)\]\[]'
_NAME = re.compile(rf'{STRING}|(?:[^\s,|"()\[\]]++|{_BRACKETS}|[()\[\]])+')
_BEFORE_COMMA = re.compile(rf"(?:[^,|()\[\]]++|{_BRACKETS}|[()\[\]])+")
Row = tuple[list[str] | None, list[str], int]
"""The parents' states, or None for the default row; the numbers; and the line."""
_KEYWORDS = frozenset(
    {"network", "variable", "probability", "property", "type", "discrete", "default", "table"}
)
_NAMES = Spelling(PLAIN, _KEYWORDS)
_STATES = Spelling(f"{PLAIN}|0|[1-9][0-9]{{0,8}}", _KEYWORDS)


def read(reader: Reader) -> None:
    text = without_comments(reader.text, "/").rstrip()
    reader.skip(["comments"] * (len(text) < len(reader.text)))
    lines, blocks, open_networks, free_words = Lines(text), [], 0, 0
    for block in _BLOCK.finditer(text):
        header, body, name, count, states, entries, title, _, other = block.groups()
        if header is not None:
            blocks.append((header, body, lines.at(block.start(1))))
        elif name is not None:
            name, line = unquote(name.rstrip()), lines.at(block.start(3))
            if entries is None:
                reader.declare(name, _states(reader, name, count, states, line), line)
            else:
                _read_variable(reader, name, entries, line)
        elif title is not None:
            reader.name = " ".join(_names(title))
            reader.skip(
                ["the network's properties"] * ("property" in text[block.end(7) : block.end()])
            )
            open_networks += 1
        elif other == "}" and open_networks:
            open_networks -= 1
        elif _STUMP.match(text, block.start("other")):
            _fail_block(reader, text, block.end(), lines.at(block.end()))
        elif (free_words := free_words + 1) > _MOST_FREE_WORDS:
            reader.fail("syntax", "this is text, and not BIF", lines.at(block.end()))
    if open_networks:
        reader.cut_short("before the network's }", lines.at(len(text)))
    reader.skip(["text between the blocks"] * bool(free_words))
    # Most tables of a large network have the labels of an earlier one.
    row_of = cache(_row_of)
    for header, body, line in blocks:
        family = _family(reader, header, line)
        line += header.count("\n")
        if not _read_regular(reader, family, body, line, row_of):
            _read_entries(reader, family, body, line)


def _fail_block(reader: Reader, text: str, offset: int, line: int) -> NoReturn:
    if text.find("}", offset - 1) < 0 or text.count("{", offset - 1) > text.count("}", offset - 1):
        reader.fail("syntax", "this block is never closed", line, "was the file cut short?")
    reader.fail(
        "syntax",
        "this is not a whole network, variable or probability block",
        line,
        "look for a misspelt word, or a missing brace, bracket or quote",
    )


def _names(written: str) -> list[str]:
    return [*map(unquote, _NAME.findall(written))]


def _names_of(written: str, count: int) -> list[str]:
    """A list that should have `count` names, which some programs write bare, blanks and all."""
    if written.count(",") == count - 1 and '"' not in written:
        names = [name.strip() for name in written.split(",")]
        if all(names):
            return names
    names, phrases = _names(written), _between_commas(written)
    return phrases if len(names) != count == len(phrases) and '"' not in written else names


def _between_commas(written: str) -> list[str]:
    return [name.strip() for name in _BEFORE_COMMA.findall(written) if name.strip()]


def _states(reader: Reader, name: str, count: str | None, listed: str, line: int) -> list[str]:
    states = _names(listed)
    if count and count != str(len(states)):
        states = _names_of(listed, size := reader.count(name, count, line))
        if len(states) != size:
            message = f"{name} declares {words.count(size, 'state')}, but lists {len(states):,}"
            reader.fail("state-count", message, line)
    return states


def _read_variable(reader: Reader, name: str, body: str, line: int) -> None:
    types, written = [], []
    for entry in _VARIABLE_ENTRY.finditer(body.rstrip()):
        count, listed, said, other = entry.groups()
        if other:
            if re.match(r"type\s+continuous", body[entry.start(4) :]):
                reader.unsupported(name, "a continuous variable", line)
            at = line + body.count("\n", 0, entry.end())
            reader.fail("syntax", f"expected `type discrete [ n ] {{ ... }}` in {name}", at)
        elif listed is not None:
            types.append((count, listed))
        elif said:
            written.append(said)
    if len(types) != 1:
        reader.fail("no-states", f"{name} needs one `type discrete [ n ] {{ ... }}`", line)
    declare(reader, name, _states(reader, name, *types[0], line), written, line)


def _family(reader: Reader, header: str, line: int) -> Family:
    inside, bracket, after = header.rpartition(")")
    # pgmpy writes names with blanks in them bare, and JavaBayes separates names by blanks alone.
    names = [name.strip() for name in inside.replace("|", ",").split(",")]
    for split in (_between_commas, _names):
        if all(map(reader.variables.__contains__, names)):
            break
        names = split(inside)
    if not names or not bracket or after.strip():
        reader.fail("syntax", "expected `probability ( variable | parents ) {`", line)
    return reader.family(names[0], names[1:], line)


def _read_regular(
    reader: Reader, family: Family, body: str, line: int, row_of: Callable[..., Ints | None]
) -> bool:
    """Reads a block in a few passes if it has just a row for each combination, as programs write.

    That takes under half the time of `_read_entries`, which gets all else, mistakes included.
    """
    width = len(family.child.states)
    parts = (body if family.parents else body.replace("table", "()")).replace(")", "(").split("(")
    labels, count = parts[1::2], len(parts) // 2
    if count != prod(family.shape) or parts[0].strip():
        return False
    written = " ".join(parts[2::2]).replace(",", " ").replace(";", " ; ").split()
    if len(written) != count * (width + 1) or written[width :: width + 1].count(";") != count:
        return False
    reader.combinations(family)
    if (rows := row_of(tuple(labels), *[parent.states for parent in family.members])) is None:
        return False
    del written[width :: width + 1]
    try:
        numbers = floats(written)
    except ValueError:
        return False
    before = parts[0].count("\n")
    a_line_each = count == body.count("\n") - before and "\n\n" not in body
    lines = range(line + before, line + before + count) if a_line_each else ()
    reader.add(Table, family, numbers, row_of=rows, row_lines=lines)
    return True


def _row_of(labels: tuple[str, ...], *states: tuple[str, ...]) -> Ints | None:
    """None unless the labels name each combination of these states."""
    wanted = list(map(", ".join, product(*states)))
    row = dict(zip(labels, range(len(labels)), strict=True))
    if wanted[-1] not in row:
        row = {", ".join(label.replace(",", " ").split()): at for label, at in row.items()}
    try:  # There are as many labels as combinations, so none is left over.
        return np.fromiter(map(row.pop, wanted), np.intp).reshape([*map(len, states)])
    except KeyError:
        return None


def _read_entries(reader: Reader, family: Family, body: str, first_line: int) -> None:
    """Reads any block: rows in any order, `default`, `table` and properties."""
    name, lines = family.child.name, Lines(body, first_line)
    whole, rows, remedy = None, list[Row](), ""
    for entry in _TABLE_ENTRY.finditer(body.rstrip()):
        keyword, label, numbers, said, other = entry.groups()
        line = lines.at(entry.end() - len(entry[0].lstrip()))
        if other or (numbers and family.parents and keyword is None and label is None):
            found = brief(other or numbers)
            message = f"expected a row such as `(a, b) 0.1, 0.9;` for {name}, not {found}"
            reader.fail("syntax", message, line, "each row ends with a semicolon")
        if said:
            reader.skip(["the properties of tables"])
        if said and said.split()[:1] == ["function"]:
            remedy = "`property function` does not say how to fill it in"
        if numbers is None:
            continue
        if whole is not None or (rows and keyword == "table"):
            reader.fail("duplicate-row", f"{name} has a whole table and other numbers too", line)
        written = numbers.replace(",", " ").split()
        if keyword == "table":
            whole = reader.table_numbers(family, written, line)
        else:
            states = None if label is None else _names_of(label, len(family.parents))
            rows.append((states, written, line))
    if whole is not None:
        reader.add_table(family, from_child_slowest(family, whole))
    elif rows:
        add_labelled_rows(reader, family, rows, remedy)
    else:
        reader.links_only(family)


def declare(
    reader: Reader, name: str, states: list[str], written: list[str], line: int, role: str = ""
) -> None:
    """With the variable's properties: `key = value`, `key value` or either in quotes."""
    pairs = [re.match(r"(?s)(\w+)\s*=?\s*(.*)", _plain(each)) for each in written]
    said = {pair[1].lower(): _plain(pair[2]) for pair in pairs if pair}
    if not said:
        reader.declare(name, states, line, role=role)
        return
    faults, cost = re.split(r"[\s,()]+", said.pop("fault", "")), words.number(said.pop("cost", ""))
    if cost is not None and not 0 < cost < inf:
        cost = None
    if "observable" in said:
        cost = (cost or 1.0) if said.pop("observable").lower() == "true" else None
    # aGrUM gives the boundaries of a discretised variable as `fast = name[0,0.5,3]`.
    ticks = said.pop("fast", "").rpartition("[")[2].removesuffix("]").split(",")
    bounds = [bound for tick in ticks if (bound := words.number(tick)) is not None]
    about: dict[str, Any] = {key: said.pop(key, "") for key in ("label", "ask")}
    about["source"] = said.pop("source", "") or said.pop("description", "")
    about["faults"] = tuple(state for state in states if state in faults)
    about |= {"cost": cost, "cuts": to_cuts(states, bounds)}
    reader.declare(name, states, line, said.pop("abduce", ""), role, **about)
    reader.observed += [name] * (said.pop("observed", None) is not None)
    reader.skip(filter(said.get, said))


def _plain(written: str) -> str:
    written = written.strip()
    if written[:1] + written[-1:] == "“”":
        return written[1:-1]
    return unquote(written) if written[:1] == '"' and re.fullmatch(STRING, written) else written


def add_labelled_rows(reader: Reader, family: Family, rows: list[Row], remedy: str = "") -> None:
    """Rows that name their parents' states, in any order. `remedy` is for a missing one."""
    name, width, count = family.child.name, len(family.child.states), reader.combinations(family)
    found: dict[tuple[int, ...] | None, tuple[Floats, int]] = {}
    for states, written, line in rows:
        if states is not None and len(states) != len(family.parents):
            named, needed = words.count(len(states), "state"), len(family.parents)
            message = f"this row names {named}, but {name} has {words.count(needed, 'parent')}"
            reader.fail("row-labels", message, line)
        labels = zip(family.members, states or (), strict=False)
        where = None if states is None else tuple([reader.state(*each, line) for each in labels])
        if where in found:
            message = f"{name} already has this row, on line {found[where][1]}"
            reader.fail("duplicate-row", message, line)
        found[where] = reader.numbers(written, name, line), line
        if len(written) != width:
            message = (
                f"this row has {words.count(len(written), 'number')}, but {name} needs {width}"
            )
            reader.fail("row-length", message, line, comma_remedy(written, width))
    default = found.pop(None, None)
    row_of = np.full(family.shape, len(found))
    for at, where in enumerate(found):
        row_of[where] = at
    if lacking := count - len(found):
        if default is None:
            first = combination(family.members, np.unravel_index(row_of.argmax(), family.shape))
            others = f" (and {lacking - 1:,} more)" * (lacking > 1)
            reader.fail(
                "missing-row", f"{name} has no row for {first}{others}", family.line, remedy
            )
        found[None] = default
    numbers, lines = zip(*found.values(), strict=True)
    reader.add(Table, family, np.concatenate(numbers), row_of=row_of, row_lines=lines)


def from_child_slowest(family: Family, numbers: Floats) -> Floats:
    """BIF's `table` and XMLBIF 0.2 vary the variable's own state slowest."""
    return numbers.reshape(len(family.child.states), -1).T.ravel()


def _write(export: Export) -> Iterator[str]:
    network = export.network
    yield f"network {_NAMES.title(network.name)} {{\n}}"
    for name, variable in network.variables.items():
        yield f"variable {name} {{"
        yield f"  type discrete [ {len(variable.states)} ] {{ {', '.join(variable.states)} }};"
        if export.extras[name]:
            yield f'  property abduce = "{export.extras[name]}";'
        yield "}"
    for name, parents in network.parents.items():
        rows = export.rows(name, ", ")
        if parents:
            yield f"probability ( {name} | {', '.join(parents)} ) {{"
            labels = map(", ".join, product(*(network.variables[each].states for each in parents)))
            yield from map("  ({}) {};".format, labels, rows)
        else:
            yield f"probability ( {name} ) {{"
            yield from map("  table {};".format, rows)
        yield "}"


FORMAT = Format("BIF", _write, _NAMES, _STATES, needs_two_states=True)
