"""Reads case files as people and spreadsheets save them, a chunk at a time or whole.

The first lines give the `Layout`. Each `Chunk` of the rest splits into a `Grid` of cells, less
the rows that are not cases.
"""

import codecs
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from abduce.io.cases.columns import Positions, text_column
from abduce.io.cases.grid import Grid, split, unclosed
from abduce.io.cases.layout import Layout, find_layout
from abduce.io.cases.summaries import adds_up, cases_in, states_like_labels
from abduce.model.cases import Cases, code_type
from abduce.support import files, progress, words
from abduce.support.errors import AbduceError, TooLarge

CHUNK_BYTES = 2**20
LONGEST_ROW = 16 * 2**20
_BYTES_A_COLUMN, _LARGEST_CHUNK = 2**14, 2**23
STANDARD_INPUT = "-"
_TITLE_LINES = 10
_NETICA_MARK = b"~->[CASE-"
_NETICA_COMMENT = re.compile(rb"(?<!\S)//.*|/\*(?>(?:[^*/]++|\*(?!/)|/(?!\*))*)\*/")
_NETICA_UNCERTAIN = re.compile(rb"(?<![^\s,])~?\{[^{}\n]*+\}")
_NETICA_POSITION = re.compile(rb"#\d{1,9}")


class CaseFile(Cases):
    """Cases that know where they came from."""

    file: str
    lines: Positions
    """The line on which each case starts."""
    notes: list[str]
    """What was left out as not being cases."""
    units: tuple[tuple[str, str], ...] = ()
    """As in its `Layout`."""
    empty_rows: int = 0
    """How many were left out."""


class Chunk(NamedTuple):
    """Some of a file's rows. It needs no other chunk, and can be sent to another process."""

    layout: Layout
    data: bytes
    line: int
    file: str
    found: Grid | None = None
    """Only rows with quotations must be split to know where they end; the others can wait."""

    def split(self) -> tuple[Grid, Counter[str]]:
        """The cases, and a count of the other rows by their note."""
        grid = self.found or split(self.data, self.layout, self.line, self.file)[0]
        return cases_in(grid, self.layout, self.file)


def read_chunks(
    path: files.StrPath,
    expected: Collection[str] = (),
    header: Sequence[str] = (),
    log: bool = False,
) -> Iterator[Chunk]:
    """At least one chunk, in constant memory. Arguments as for `read_cases`.

    A log in a pipe gives its rows as they come.
    """
    file = "standard input" if path == STANDARD_INPUT else str(path)
    is_live = log and is_pipe(path)
    stretches = _stretches(path, is_live)
    first = next(stretches, b"")
    files.require_plain(first, file)
    # A title may come first, and the header later.
    while is_live and not _has_header(first, expected) and (more := next(stretches, b"")):
        first += more
    is_netica = _NETICA_MARK in first[:500] or file.lower().endswith((".cas", ".cas.gz"))
    if is_netica:
        first, stretches = _from_netica(first, file), (_from_netica(s, file) for s in stretches)
    layout = find_layout(first.decode(), file, expected, header)._replace(is_log=log)
    if isinstance(expected, Mapping):
        layout = layout._replace(states=states_like_labels(expected))
    first = b"".join(first.split(b"\n", layout.lines_before)[layout.lines_before :])
    line = layout.lines_before + 1
    # Each column costs a little for each chunk, so wide files get larger ones.
    least = 0 if is_live else min(_BYTES_A_COLUMN * len(layout.names), _LARGEST_CHUNK)
    held = b""
    empty = not is_live
    if is_live:
        yield Chunk(layout, b"", line, file)
    for stretch in chain([first], stretches, [None]):
        data = held = held + (b"\n" * (not is_live) if stretch is None else stretch)
        if stretch is not None and len(data) < least:
            continue
        # Blank lines wait for the next row: at the end of the file they are not cases.
        filled = len(data.rstrip(b"\n"))
        end = data.rfind(b"\n", 0, filled + 1) + 1 if filled else 0
        end = data.rfind(b"\n") + 1 if is_live else end
        data, held, grid = data[:end], data[end:], None
        if is_netica and b"#" in data and isinstance(expected, Mapping):
            data = _with_state_names(data, layout, expected)
        if ord(layout.quote) in data:
            grid, unfinished = split(data, layout, line, file)
            data, held = data[: len(data) - len(unfinished)], unfinished + held
        if data:
            empty = False
            yield Chunk(layout, data, line, file, grid)
            line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        if len(held) > LONGEST_ROW:
            raise _too_long(path)
    if held.strip():
        raise unclosed(file, line)
    if empty:
        yield Chunk(layout, b"", line, file)


def is_pipe(path: files.StrPath) -> bool:
    return path == STANDARD_INPUT or files.is_device(path)


def _has_header(start: bytes, expected: Collection[str]) -> bool:
    cells = {words.squeezed(cell) for cell in re.split(r"[,;\t|\n(\[]", start.decode())}
    cells.update(map(words.squeezed, start.decode().split()))
    return start.count(b"\n") > _TITLE_LINES or not cells.isdisjoint(map(words.squeezed, expected))


def read_cases(
    path: files.StrPath,
    expected: Collection[str] = (),
    *,
    header: Sequence[str] = (),
    log: bool = False,
) -> CaseFile:
    """A whole case file, as columns by name.

    `expected` names help to tell the header from titles; `header` is for a file that has none.
    In a `log` an empty row is kept, as a step at which nothing was seen, except at the end.
    """
    lines, skipped = [], Counter[str]()
    code_of: dict[int, dict[str, int]] = {}
    parts: dict[int, list[np.ndarray]] = {}
    with progress.task(f"Reading {path}") as advance:
        for chunk in read_chunks(path, expected, header, log):
            grid, others = chunk.split()
            for row, reason in grid.ragged.items():
                remedy = "put quotation marks round any cell that holds the separator"
                raise AbduceError("ragged-row", f"{path}:{grid.lines[row]}: {reason}", remedy)
            for at in range(len(chunk.layout.names)):
                found, codes = grid.column(at)
                known = code_of.setdefault(at, {})
                lookup = [known.setdefault(cell, len(known)) for cell in found]
                parts.setdefault(at, []).append(np.array(lookup, code_type(len(known))).take(codes))
            lines.append(grid.lines)
            skipped += others
            advance(len(grid.lines))
    layout = chunk.layout
    cases = CaseFile()
    cases.units, cases.empty_rows = layout.units, skipped[""]
    cases.file, cases.lines = str(path), np.concatenate(lines)
    columns = [(list(code_of.pop(at)), np.concatenate(parts.pop(at))) for at in sorted(parts)]
    end, last = len(cases.lines), [found[codes[-1]] for found, codes in columns if len(codes)]
    if log:
        # Spreadsheets pad a table with empty rows, which would move the present on.
        filled = (np.array(list(map(bool, found)), bool).take(codes) for found, codes in columns)
        end = max(int(np.flatnonzero(each).max(initial=-1)) + 1 for each in filled)
        if padding := len(cases.lines) - end:
            skipped[f"{words.count(padding, 'empty row')} at the end"] += 1
    elif len(lines) > 1 and adds_up(last, columns.__getitem__):
        # No one chunk of a long file can tell that its last row holds the sums.
        skipped[f"the total row on line {cases.lines[-1]}"] += 1
        end -= 1
        for found, codes in columns:
            found[codes[-1]] = ""
    cases.lines = cases.lines[:end]
    cases.notes = notes_on(layout, skipped)
    for at, name in enumerate(layout.names):
        found, codes = columns.pop(0)
        column = text_column(found, codes[:end], layout.decimal_mark)
        if name:
            cases[name] = column
        elif column.states:
            cases.notes.append(f"column {at + 1} has no name, and was left out")
    return cases


def notes_on(layout: Layout, skipped: Counter[str]) -> list[str]:
    summaries = words.listing(filter(None, skipped), most=3)
    empty = f"{words.count(skipped[''], 'row')} with no values"
    notes = [*layout.remarks, summaries, skipped[""] and empty]
    return [f"skipped {each}" for each in notes if each]


def _stretches(path: files.StrPath, is_live: bool) -> Iterator[bytes]:
    """The file in whole lines, as UTF-8 with newlines for line ends."""
    stream: Any
    with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else files.reading(path) as stream:
        held, read = stream.read(4), stream.read1 if is_live else stream.read
        # Every stretch of a UTF-16 file needs the mark, and must end between two characters.
        mark = held[:2] if held[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else b""
        held = held[len(mark) :]
        after_return = False
        while data := held + (more := read(CHUNK_BYTES)):
            end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            goes_on = bool(more) if is_live else len(more) == CHUNK_BYTES
            end = end + bool(mark) * (end % 2) if goes_on else len(data)
            data, held = mark + data[:end], data[end:]
            if len(held) > LONGEST_ROW:
                raise _too_long(path)
            if not end:
                continue
            if not data.isascii() or b"\0" in data:
                data = files.decode(data, path).encode()
            # `copy a+b` on Windows ends a file with Ctrl-Z.
            data = data.removeprefix(b"\n" * after_return).removesuffix(b"\x1a")
            after_return = data.endswith(b"\r")
            if b"\r" in data:
                data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if is_live and not (goes_on or data.endswith(b"\n")):
                data += b"\n"
            if data or not is_live:
                yield data


def _from_netica(data: bytes, file: str) -> bytes:
    """Without its comments, and with one tab where blanks line the columns up."""
    data = _NETICA_COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), data)
    if b"{" in data and (cell := _NETICA_UNCERTAIN.search(data)):
        message = f"{file} has the uncertain value {cell[0].decode()}, but a cell takes one state"
        raise AbduceError("uncertain-cell", message, "write the state, or * for unknown")
    lines = data.split(b"\n")
    tabs = {line.count(b"\t") for line in lines if line.strip()}
    if (len(tabs) == 1 and tabs != {0}) or any(mark in data for mark in b',;"'):
        return data
    return b"\n".join(b"\t".join(line.split()) for line in lines)


def _with_state_names(data: bytes, layout: Layout, variables: Mapping[str, object]) -> bytes:
    """Netica's `#0` is a variable's first state."""
    separator = layout.separator.encode()
    rows = [line.split(separator) for line in data.split(b"\n")]
    for at, name in enumerate(layout.names):
        states = getattr(variables.get(words.match(name, variables) or ""), "states", ())
        for row in (row for row in rows if len(row) == len(layout.names)):
            cell = row[at].strip()
            is_position = _NETICA_POSITION.fullmatch(cell) and cell.decode() not in states
            if is_position and int(cell[1:]) < len(states):
                state = states[int(cell[1:])].replace(layout.quote, layout.quote * 2)
                row[at] = f"{layout.quote}{state}{layout.quote}".encode()
    return b"\n".join(map(separator.join, rows))


def _too_long(path: files.StrPath) -> TooLarge:
    return TooLarge(f"{path} has a row over the limit of {LONGEST_ROW // 2**20} MB")
