"""Styled lines, prose and tables. They are laid out here, and rich only colours them: its own
tables take seconds for long ones, and a run that prints no colour need not load it."""

import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size

from abduce.support.numbers import points, steady
from abduce.support.result import Result
from abduce.support.words import listing

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions, RenderResult

NAME = "bold"
QUIET = "dim"
UP = "green"
DOWN = "red"
BAR = "cyan"
CAUTION = "yellow"

RECORDED_WIDTH = 78
"""Recorded output is indented by two, and should fit 80 columns."""
PROSE_WIDTH = 100
_BREAKS = re.compile(
    r"(?<![=→←±])(?<![^%)]:)(?<!from(?= [\d.]+%))(?<!\d(?= →))(?<!%(?= →)) (?!!?= |± |\| |-> |°)"
)
"""The spaces that are not within `X = s`, `Fuel: low`, `20% → 38%`, `3 °C` or `→ X`."""
_WORD, _WHOLE_WORDS = re.compile(r"\S"), re.compile(r".*\S(?=\s)")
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


Line = list[Part] | Wrapped


class Lines(NamedTuple):
    """Lines, or a function from the width to lines. Those that are too long get wrapped."""

    lines: Sequence[Line] | Callable[[int], Iterable[Line]]
    least_width: int = 0

    def __rich_console__(self, console: "Console", options: "ConsoleOptions") -> "RenderResult":
        from rich.segment import Segment

        for row in laid_out(self, options.max_width):
            for look, parts in groupby(row, _look):
                yield Segment(_joined(parts), console.get_style(look) if look else None)
            yield Segment.line()


def laid_out(shown: Lines | Result, width: int, indent: int = 0) -> Iterator[list[Part]]:
    """A row for each line of the screen."""
    lines, least_width = shown if isinstance(shown, Lines) else shown.__rich__()
    width = max(width - indent, least_width)
    for line in lines(width) if callable(lines) else lines:
        parts, hang = line if isinstance(line, Wrapped) else Wrapped(line)
        for row in [parts] if sum(map(_length, parts)) <= width else _folded(parts, width, hang):
            yield [" " * indent, *row]


def plain_lines(shown: Lines | Result, width: int = RECORDED_WIDTH) -> list[str]:
    return [_joined(row).rstrip() for row in laid_out(shown, width)]


def plain_text(shown: Lines | Result, width: int = RECORDED_WIDTH) -> str:
    return "\n".join(plain_lines(shown, width))


def html_text(shown: Result) -> str:
    from rich.console import Console

    recorder = Console(
        file=io.StringIO(),
        width=RECORDED_WIDTH,
        height=25,
        record=True,
        force_jupyter=False,
        legacy_windows=False,
    )
    recorder.print(shown)
    frame = '<pre style="font-family:monospace;line-height:1.25">{code}</pre>'
    return recorder.export_html(inline_styles=True, code_format=frame)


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
    words = printable(words)
    return words if cell_len(words) <= width else set_cell_size(words, max(width - 1, 0)) + "…"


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
        lines = [_joined(piece).rstrip() for line in lines for piece in _folded([line], size, 0)]
    elif _length(lines[-1]) > size:
        lines.append("")
    rows: list[list[Part]] = [[*[""] * at, (line, look)] for line in lines]
    rows[0][:at] = row[:at]
    rows[0 if at else -1] += row[at + 1 :]
    return rows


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


def _folded(parts: Sequence[Part], width: int, hang: int) -> Iterator[list[Part]]:
    """Broken at spaces, and within a word only if it is longer than a line."""
    texts = [printable(_words(part)) for part in parts]
    words, starts = "".join(texts).rstrip(), list(accumulate(map(len, texts), initial=0))
    start = indent = 0
    while True:
        room = max(width - indent, 2)
        ahead = words[start : start + 4 * room]  # Some characters take no room.
        fits = len("".join(chop_cells(ahead, room)[:1]))
        whole = start + fits < len(words) and _WHOLE_WORDS.match(ahead, 0, fits + 1)
        end = start + (whole.end() if whole else fits or 1)
        row = [
            (text[max(start - at, 0) : max(end - at, 0)], _look(part))
            for text, at, part in zip(texts, starts, parts, strict=False)
        ]
        yield [" " * indent, *row]
        if not (following := _WORD.search(words, end)):
            return
        start, indent = following.start(), hang


def _joined(parts: Iterable[Part]) -> str:
    """Users' control codes are spelled out."""
    return printable("".join(map(_words, parts)))


def _words(part: Part) -> str:
    return part if isinstance(part, str) else part[0]


def _look(part: Part) -> str:
    return "" if isinstance(part, str) else part[1]


@lru_cache(4096)
def _length(part: Cell) -> int:
    return 0 if isinstance(part, float | int) else cell_len(printable(_words(part)))
