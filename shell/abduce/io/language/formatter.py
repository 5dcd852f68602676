"""The standard layout, and laying out a file in it. Only the space between its words changes."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from abduce.io.language.grammar import BLANKS, KEYWORDS
from abduce.io.language.parser import Parser
from abduce.io.language.syntax import (
    Line,
    Place,
    Source,
    Span,
    Statement,
    Value,
    without_collections,
)
from abduce.io.language.terminals import token_pattern
from abduce.support import files
from abduce.support.errors import InvalidFile

INDENT = "  "
WIDEST_COLUMN = 40
"""A longer cell sticks out, so that it does not push all its neighbours aside."""

_CONTINUATION = 2 * INDENT


class Cells(NamedTuple):
    """A line of a block, as typed."""

    labels: Sequence[str]
    values: Sequence[str]
    cases: str = ""


class _Row(NamedTuple):
    """A line of the result."""

    code: str = ""
    comment: str = ""


class _Part(NamedTuple):
    """A statement or an entry: where it was, and how it is now laid out."""

    place: Span
    rows: list[_Row]


@without_collections()
def format_text(text: str, file: str = "") -> str:
    """Raises InvalidFile on a syntax error. Other mistakes, and included files, are left alone."""
    line_end = "\r\n" if "\r\n" in text else "\n"
    source = Source(files.with_newlines(text), file)
    statements = Parser(source).statements()
    if source.mistakes:
        raise InvalidFile(source.diagnostics())
    parts = [_Part(Span(each.start, each.end), _statement(source, each)) for each in statements]
    rows = _with_gaps(source.text, Span(0, len(source.text)), parts, [], "")
    return "".join(line + line_end for line in _lines(rows))


def _statement(source: Source, statement: Statement) -> list[_Row]:
    text, block = source.text, statement.block
    head = _respaced(
        text, Span(statement.start, block.start if block else statement.end), statement.row
    )
    if block is None:
        return head
    # Comments between the head and its brace move into the block.
    last = max(at for at, row in enumerate(head) if row.code)
    head, (code, comment), strays = head[:last], head[last], head[last + 1 :]
    is_inline = text.find("\n", *block) < 0 and not strays and not comment
    entries = _entries(source, statement, is_aligned=not is_inline)
    if is_inline:
        line = inline_block(code, [each.rows[0].code for each in entries])
        return [*head, _Row(line if entries else f"{code} {{}}")]
    rows = [*head, _Row(f"{code} {{", comment), *(_Row("", INDENT + c.lstrip()) for _, c in strays)]
    return [
        *_with_gaps(text, Span(block.start + 1, block.end - 1), entries, rows, INDENT),
        _Row("}"),
    ]


def _entries(source: Source, statement: Statement, is_aligned: bool) -> list[_Part]:
    text = source.text
    places: dict[Span, Line | None] = {Span(e.start, e.end): None for e in statement.options}
    cells: dict[Span, Cells] = {}
    for line in statement.lines:
        if line.entry and is_aligned and (own := _cells(source, line, line.entry)):
            cells[line.entry] = own
        elif line.entry:
            places[line.entry] = line
    columns = zip(cells, aligned(list(cells.values())), strict=True)
    return sorted(
        [_Part(place, _respaced(text, place, line)) for place, line in places.items()]
        + [_Part(place, [_Row(code)]) for place, code in columns]
        + [_Part(Span(each.start, each.end), _statement(source, each)) for each in statement.body]
    )


def _cells(source: Source, line: Line, entry: Span) -> Cells | None:
    """None unless it is `labels: row` on one line. A side that is no plain list is one cell."""
    text, typed = source.text, source.typed
    colon = text.rfind(":", entry.start, line.start)
    is_labelled = colon > 0 and not text[colon + 1 : line.start].strip(BLANKS)
    if not is_labelled or line.end < entry.end or text.find("\n", *entry) >= 0:
        return None
    labels = list(map(typed, line.labels))
    if line.condition or _packed(",".join(labels)) != _packed(text[entry.start : colon]):
        labels = [_respaced(text, Span(entry.start, colon), None)[0].code]
    if line.rule == "Row":
        values = [_tidy(text, each) for each in line.values]
    else:
        end = text.rindex("cases", line.start, line.cases.start) if line.cases else line.end
        values = [_respaced(text, Span(line.start, end), line)[0].code]
    return Cells(labels, values, typed(line.cases) if line.cases else "")


def _packed(text: str) -> str:
    return "".join(text.replace("\ufeff", "").split())


def _tidy(text: str, value: Value) -> str:
    state, own = value.state, value.value
    typed = (
        _respaced(text, own, None)[0].code
        if own.kind == "expression"
        else text[own.start : own.end]
    )
    return f"{text[state.start : state.end]} = {typed}" if state else typed


def _respaced(text: str, place: Place, line: Line | None) -> list[_Row]:
    """Its words with single spaces between them, and with its line breaks where they were."""
    rows, code, comment, is_call = [], "", "", False
    last, follows_operand, is_open = "", False, False
    operators = {term.start for term in line.terms[1:]} if line else set()
    for found in token_pattern().finditer(text, place.start, place.end):
        word = found[0]
        if word == "\n":
            rows.append(_Row(code, comment))
            code = comment = ""
        elif found.lastgroup == "comment":
            comment = word.rstrip() if code else _CONTINUATION + word.rstrip()
        else:
            is_number, is_mean = found.lastgroup == "number", bool(line and line.terms)
            if is_number and last in ("/", "^"):
                # Closed up, `x / 2/3` would look like x over two thirds.
                word = " / ".join(each.strip() for each in word.split("/"))
            is_binary = found.start() in operators if is_mean else follows_operand
            if is_number and word[0] in "+-" and is_binary:
                word = f"{word[0]} {word[1:]}"
            if code:
                touches = word in (",", ":", ")", "^") or last in ("(", "^")
                touches |= (is_call and word == "(") or (is_open and not is_number)
                code += word if touches else f" {word}"
            else:
                code = _CONTINUATION + word if rows else word
            is_call = found.lastgroup in ("word", "text") and word not in KEYWORDS
            is_open = word in ("+", "-") and not follows_operand and not is_mean
            is_name = found.lastgroup == "word" and last in (*"=:(,+-*/^", "cost", "repair")
            last, follows_operand = word, is_call or is_name or is_number or word == ")"
    return [row for row in (*rows, _Row(code, comment)) if any(row)]


def _with_gaps(
    text: str, whole: Span, parts: Sequence[_Part], rows: list[_Row], indent: str
) -> list[_Row]:
    """Adds the parts to `rows`, with the comments and single blank lines that lie between them."""
    opening, at = len(rows), whole.start
    for (start, end), own in (*parts, _Part(Span(whole.end, whole.end), [])):
        gap = text[at:start].split("\n")
        for number, line in enumerate(gap):
            comment = line[line.index("#") :].rstrip() if "#" in line else ""
            if comment and not number and rows and not rows[-1].comment:
                rows[-1] = _Row(rows[-1].code, comment)
            elif comment:
                rows.append(_Row("", indent + comment))
            elif 0 < number < len(gap) - 1 and len(rows) > opening and any(rows[-1]):
                rows.append(_Row())
        rows += [_indented(row, indent) for row in own] if indent else own
        at = end
    return rows[:-1] if rows and not any(rows[-1]) else rows


def _indented(row: _Row, indent: str) -> _Row:
    if row.code:
        return _Row(indent + row.code, row.comment)
    return _Row("", row.comment and indent + row.comment)


def _lines(rows: Sequence[_Row]) -> Iterator[str]:
    """Comments that end neighbouring lines start in one column."""
    for is_commented, group in groupby(rows, all):
        run = list(group)
        if is_commented:
            codes = padded([row.code for row in run], " ")
            run = [_Row(code, row.comment) for code, row in zip(codes, run, strict=True)]
        yield from map("".join, run)


def spell_row(values: Sequence[str], cases: str = "") -> str:
    return ", ".join(values) + (cases and f" cases {cases}")


def aligned(lines: Sequence[Cells]) -> list[str]:
    """The lines, with their labels, their values and their `cases` in columns."""
    labels = padded([f"{each}:" for each in _columns([line.labels for line in lines])])
    rows = _columns([line.values for line in lines])
    if counted := [at for at, line in enumerate(lines) if line.cases]:
        for at, text in zip(counted, padded([rows[at] for at in counted]), strict=True):
            rows[at] = f"{text}cases {lines[at].cases}"
    return [label + values for label, values in zip(labels, rows, strict=True)]


def spell_block(head: str, entries: Sequence[str]) -> str:
    return f"\n{INDENT}".join([f"{head} {{", *entries]) + "\n}"


def inline_block(head: str, entries: Sequence[str]) -> str:
    return f"{head} {{ {'; '.join(entries)} }}" if entries else head


def _width(text: str) -> int:
    """In the columns of a terminal or an editor."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _columns(lists: Sequence[Sequence[str]]) -> list[str]:
    """Each list joined by commas, and lined up with the others of its length and form."""
    alike: dict[tuple[int, bool], list[int]] = {}
    for at, cells in enumerate(lists):
        alike.setdefault((len(cells), " = " in cells[0]), []).append(at)
    joined = [""] * len(lists)
    for group in alike.values():
        *firsts, last = zip(*[lists[at] for at in group], strict=True)
        columns = [padded(column, ",") for column in firsts]
        for at, text in zip(group, map("".join, zip(*columns, last, strict=True)), strict=True):
            joined[at] = text
    return joined


def padded(cells: Sequence[str], sign: str = "") -> list[str]:
    """Each cell with the sign after it, and with spaces up to the next column."""
    widths = {cell: _width(cell) for cell in set(cells)}
    limit = max(WIDEST_COLUMN, 2 * min(widths.values(), default=0))
    widest = max((each for each in widths.values() if each <= limit), default=0)
    texts = {cell: f"{cell}{sign} {' ' * (widest - own)}" for cell, own in widths.items()}
    return list(map(texts.__getitem__, cells))
