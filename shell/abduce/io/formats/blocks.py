"""The syntax that NET and DNE share: blocks, perhaps nested, of `key = value;`."""

import re
from math import prod

import numpy as np

from abduce.io.formats.reading import Family, Reader
from abduce.io.formats.syntax import STRING, Lines, items
from abduce.model.arrays import Floats
from abduce.support import words

_VALUE = rf'(?>(?:[^;"{{}}=]++|{STRING}|\{{(?>(?:[^{{}}"]++|{STRING})*)\}})*)'
_STATEMENT = re.compile(
    rf'[\s;]*+(?:([^\s=;"{{}}]++)\s*+=(?:({_VALUE})(?:;|(?=\}})))?'
    rf'|((?>(?:[^;"{{}}]++|{STRING})+))\{{|(\}})|(\S)|\Z)'
)
_CURLY = re.compile(f"{STRING}?|“")
_OUTER = ("bnet", "node", "potential")
"""The kinds of block that stand at the top, or directly in a `bnet`."""
_ONCE = ("states", "parents", "probs", "functable", "data")
_DEEPEST = 100


class Block(dict[str, str]):
    """Its entries, as written."""

    __slots__ = ("_lines", "header", "inner", "kind", "line", "offsets")

    def __init__(self, header: str, offset: int, lines: Lines) -> None:
        self.header, self.line, self._lines = header.rstrip(), lines.at(offset), lines
        self.kind = header.replace("(", " (", 1).split(None, 1)[0]
        self.offsets: dict[str, int] = {}
        self.inner: list[Block] = []

    def line_of(self, key: str) -> int:
        """The block's own, if it has no such entry."""
        return self._lines.at(self.offsets[key]) if key in self.offsets else self.line

    def listed(self, key: str) -> list[str]:
        return items(self[key]) if key in self else []

    def text(self, key: str) -> str:
        if key not in self:
            return ""
        return "".join(items(self[key])) if '"' in self[key] else self[key].strip()


def read_blocks(reader: Reader, text: str, example: str) -> list[Block]:
    """The outermost blocks of a text without comments. `example` is how one of them starts."""
    lines = Lines(text)
    for found in _CURLY.finditer(text) if "“" in text else ():
        if found[0] == "“":
            remedy = 'use straight double quotes: "like this"'
            reader.fail("curly-quote", "“ is a curly quote", lines.at(found.start()), remedy)
    block, outer = Block("file", 0, lines), list[Block]()
    for statement in _STATEMENT.finditer(text):
        key, value, header, closing, other = statement.groups()
        if value is not None and outer:
            block.offsets[key] = statement.start(1)
            if key in block and key in _ONCE:
                reader.fail("syntax", f"this block has `{key}` twice", block.line_of(key))
            block[key] = value
        elif header:
            inner = Block(header, statement.start(3), lines)
            if (
                outer
                and "bnet" not in block.header
                and (inner.kind in _OUTER or len(outer) > _DEEPEST)
            ):
                message = f"this block starts inside the block of line {block.line}"
                reader.fail("syntax", message, inner.line, "is a closing brace missing?")
            block.inner.append(inner)
            outer.append(block)
            block = inner
        elif closing and outer:
            block = outer.pop()
        elif key or closing or other:
            if outer and text.find("}", statement.end()) < 0:
                break
            line = lines.at(statement.end() - len(statement[0].lstrip("; \t\n")))
            expected = "`name = value;` or a block" if outer else f"a block, such as `{example}`"
            remedy = "look for a missing semicolon, brace or quote"
            reader.fail("syntax", f"expected {expected}", line, remedy)
    if outer:
        reader.cut_short("inside this block", block.line)
    return block.inner


def row_lines(block: Block, key: str, count: int) -> range | tuple[()]:
    """The lines of a table, if it has one for each row."""
    written = block[key]
    first = block.line_of(key) + written.count("\n", 0, len(written) - len(written.lstrip()))
    return range(first, first + count) if written.strip().count("\n") == count - 1 else ()


def worth(reader: Reader, family: Family, block: Block, key: str) -> Floats | None:
    """The cases behind each row, from a count for each or one for all; NaN where it is not set."""
    if key not in block:
        return None
    name, count = family.child.name, prod(family.shape)
    written, line = block.listed(key), block.line_of(key)
    if len(written) not in (1, count):
        message = f"{name} has {len(written):,} counts of cases for {words.count(count, 'row')}"
        reader.fail("row-length", message, line)
    cases = reader.numbers(["0" if each[:1] in "@*" else each for each in written], name, line)
    return np.where(np.isfinite(cases) & (cases > 0), cases, np.nan) * np.ones(count)


def nested(rows: list[str], shape: list[int], separator: str) -> str:
    """For writing: the rows in a pair of brackets for each parent."""
    for size in reversed(shape):
        rows = [f"({separator.join(rows[at : at + size])})" for at in range(0, len(rows), size)]
    return rows[0]
