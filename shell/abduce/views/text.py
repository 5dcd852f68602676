"""Styled lines, prose and tables, drawn directly: rich's own tables take seconds for long ones."""

import io
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.padding import Padding
from rich.segment import Segment
from rich.text import Text

from abduce.support.numbers import points, steady
from abduce.support.words import listing

NAME = "bold"
QUIET = "dim"
UP = "green"
DOWN = "red"
BAR = "cyan"
CAUTION = "yellow"

RECORDED_WIDTH = 78
"""Recorded output is indented by two, and should fit 80 columns."""
PROSE_WIDTH = 100
_BREAKS = re.compile(r"(?<![=→←±:])(?<!\d(?= →))(?<!%(?= →)) (?!!?= |± |\| |-> )")
"""The spaces that are not within `X = s`, `Fuel: low`, `20% → 38%` or `→ X`."""
_BIDI = [*range(0x202A, 0x202F), *range(0x2066, 0x206A), 0x2028, 0x2029]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in [*range(32), *range(127, 160), *_BIDI]}

Part = str | tuple[str, str]
"""Words, with or without a style."""
Cell = Part | float
"""A bare number is drawn as a bar."""


class Wrapped(NamedTuple):
    """Prose that breaks at spaces, with its later lines indented by `hang`."""

    parts: Sequence[Part]
    hang: int = 2


Line = list[Part] | Wrapped | Padding


class Lines:
    """Lines, or a function from the width to lines. Users' control codes are spelled out."""

    def __init__(self, lines: Iterable[Line] | Callable[[int], Iterable[Line]]) -> None:
        self.lines = lines if callable(lines) else list(lines)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = options.max_width
        for line in self.lines(width) if callable(self.lines) else self.lines:
            if isinstance(line, Padding):
                yield line
            elif isinstance(line, Wrapped):
                yield from _folded(line, console, width)
            elif sum(map(_length, line)) > width:
                yield from _folded(Wrapped(line), console, width)
            else:
                for look, parts in groupby(line, _look):
                    words = printable("".join(map(_words, parts)))
                    yield Segment(words, console.get_style(look) if look else None)
                yield Segment.line()


def printable(words: str) -> str:
    """Users' text with its control codes spelled out, so that it cannot drive the terminal."""
    return words if words.isprintable() else words.translate(_ESCAPES)


def prose(*parts: Part) -> Wrapped:
    return Wrapped(parts, 0)


def quiet(remark: str) -> Wrapped:
    return prose((remark, QUIET))


def policy_note(decisions: Sequence[str]) -> Iterable[Wrapped]:
    """What an answer supposes while decisions are open."""
    if decisions:
        verb = "follow" if decisions[1:] else "follows"
        yield quiet(f"This supposes that {listing(decisions, most=4)} {verb} the best policy.")


def change(before: float, after: float) -> tuple[str, str]:
    """The change in a probability, coloured by its direction."""
    return points(before, after), UP if after > before else DOWN


def bar(probability: float, width: int) -> tuple[str, str]:
    whole, eighths = divmod(round(steady(probability * width * 8)), 8)
    return ("█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()).ljust(width), BAR


def paragraph(
    words: str, width: int, indent: int = 0, look: str = "", hang: int = 0, aside: str = ""
) -> list[list[Part]]:
    """Prose at a readable width. An `aside` follows it, quietly and in one piece."""
    width = min(width, PROSE_WIDTH)
    lines: list[list[Part]] = [
        [" " * indent, (line, look)] for line in _wrapped(words, width - indent, hang)
    ]
    if aside and lines:
        fits = sum(map(_length, lines[-1])) + 2 + _length(aside) <= width
        if not fits:
            lines.append([" " * (indent + hang)])
        lines[-1] += ["  " * fits, (aside, QUIET)]
    return lines


def table(
    rows: Iterable[Sequence[Cell]],
    columns: str,
    width: int = sys.maxsize,
    indent: int = 0,
    headings: Sequence[str] = (),
) -> list[list[Part]]:
    """Rows in columns two spaces apart. A column that is empty throughout takes no room.

    `columns` has a letter for each: `<` and `>` align it, and the others say how a column of words
    gives way when the table is too wide. `n` clips long names, `c` clips any text, `r` is a remark
    that is clipped or left out, and `w` wraps. Bars take the room that is left.
    """
    cells = [*([[(each, QUIET) for each in headings]] if headings else []), *rows]
    sizes, spare = _fitted(widths(cells, len(columns)), columns, width - indent)
    length = min(30 if width > 100 else 20, spare - 2)

    def drawn(cell: Cell, size: int, kind: str) -> Part:
        if isinstance(cell, float | int):
            return bar(cell, length) if length >= 5 else ""
        if kind in "ncr" and _length(cell) > size:
            return (clipped(_words(cell), size), _look(cell)) if size else ""
        return cell

    grid = [list(map(drawn, row, sizes, columns)) for row in cells]
    if (at := columns.find("w")) >= 0:
        hang = 2 * (at < len(columns) - 1)
        grid = [line for row in grid for line in _continued(row, at, sizes[at], hang)]
    # A leading name that is too long to wrap has its line to itself, and widens nothing.
    used = widths([row for row in grid if at or _length(row[0]) <= sizes[0]], len(columns))
    return [_aligned(row, used, columns, indent) for row in grid]


def widths(rows: Sequence[Sequence[Cell]], count: int) -> list[int]:
    cells = ({row[at] for row in rows if at < len(row)} for at in range(count))
    return [max(map(_length, column), default=0) for column in cells]


def clipped(words: str, width: int) -> str:
    if _length(words) <= width:
        return printable(words)
    text = Text(printable(words))
    text.truncate(max(width, 1), overflow="ellipsis")
    return text.plain


def console(**settings: Any) -> Console:
    """A console that never reads markup, emoji codes or syntax into users' text."""
    return Console(markup=False, emoji=False, highlight=False, **settings)


def plain_text(view: RenderableType, width: int = RECORDED_WIDTH) -> str:
    lines = _recorded(view, width).export_text().splitlines()
    return "\n".join(line.rstrip() for line in lines)


def html_text(view: RenderableType) -> str:
    frame = '<pre style="font-family:monospace;line-height:1.25">{code}</pre>'
    return _recorded(view, RECORDED_WIDTH).export_html(inline_styles=True, code_format=frame)


def _recorded(view: RenderableType, width: int) -> Console:
    recorder = console(
        file=io.StringIO(),
        width=width,
        height=25,
        record=True,
        force_terminal=False,
        force_jupyter=False,
        legacy_windows=False,
    )
    recorder.print(view)
    return recorder


def _fitted(sizes: list[int], columns: str, width: int) -> tuple[list[int], int]:
    """The columns' sizes once they have given way, and the room that is left."""
    spare = width + 2 - sum(size + 2 for size in sizes if size)
    names = [at for at, kind in enumerate(columns) if kind == "n"]
    while spare < 0 and names and sizes[longest := max(names, key=sizes.__getitem__)] > 16:
        cut = min(-spare, sizes[longest] // 8)
        sizes[longest], spare = sizes[longest] - cut, spare + cut
    for at, kind in enumerate(columns):
        room = sizes[at] + spare
        if kind == "r":
            sizes[at] = min(sizes[at], room) if room >= 16 else 0
        elif kind == "w" and at == 0:
            sizes[at] = min(sizes[at], max(room, 12), 72)
        elif kind in "cw":
            sizes[at] = min(sizes[at], max(room, 24 if columns[at + 1 :] else 8))
    return sizes, spare


def _continued(row: list[Part], at: int, size: int, hang: int) -> list[list[Part]]:
    """A row over several lines. The figures follow a leading statement, or else head the row."""
    if _length(row[at]) <= size:
        return [row]
    look = _look(row[at])
    lines = _wrapped(_words(row[at]), size, hang)
    if at:
        lines = [piece for line in lines for piece in _chopped(line, size)]
    elif _length(lines[-1]) > size:
        lines.append("")
    rows: list[list[Part]] = [[*[""] * at, (line, look)] for line in lines]
    rows[0][:at] = row[:at]
    rows[0 if at else -1] += row[at + 1 :]
    return rows


def _chopped(line: str, size: int) -> list[str]:
    return (
        [line]
        if _length(line) <= size
        else [each.plain.rstrip() for each in Text(printable(line)).wrap(console(), size)]
    )


def _aligned(row: Sequence[Part], sizes: Sequence[int], columns: str, gap: int) -> list[Part]:
    line: list[Part] = []
    for cell, size, kind in zip(row, sizes, columns, strict=False):
        if length := _length(cell):
            slack = size - length
            line += [" " * (gap + slack * (kind == ">")), cell]
            gap = 2 + slack * (kind != ">")
        elif size:
            gap += size + 2
    return line


def _wrapped(words: str, width: int, hang: int) -> list[str]:
    lines: list[str] = []
    for piece in _BREAKS.split(words) if words else ():
        if lines and _length(lines[-1]) + 1 + _length(piece) <= width:
            lines[-1] += f" {piece}"
        else:
            lines.append(" " * hang + piece if lines else piece)
    return lines


def _folded(line: Wrapped, console: Console, width: int) -> Iterable[Text]:
    text = Text.assemble(*((printable(_words(part)), _look(part)) for part in line.parts))
    first = text.wrap(console, width)[0]
    rest = text[len(first) :]
    rest = rest[len(rest) - len(rest.plain.lstrip()) :]
    yield first
    if rest:
        for each in rest.wrap(console, max(width - line.hang, 1)):
            yield Text(" " * line.hang) + each


def _words(part: Part) -> str:
    return part if isinstance(part, str) else part[0]


def _look(part: Part) -> str:
    return "" if isinstance(part, str) else part[1]


@lru_cache(4096)
def _length(part: Cell) -> int:
    return 0 if isinstance(part, float | int) else cell_len(printable(_words(part)))
