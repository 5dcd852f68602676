"""The labels of a block's lines: which line answers for each combination of the parents' states.

Tables and gaussians share them. Writing chooses labels, with `*` and `otherwise` where rows repeat.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from abduce.io.language.formatter import Cells, aligned, inline_block, spell_block, spell_row
from abduce.io.language.scope import Declared, Scope, Writer, spell_source
from abduce.io.language.syntax import Line, Span, Statement
from abduce.io.language.terminals import quote
from abduce.model.arrays import Ints
from abduce.model.distributions import Gaussian, Table, check_table_size
from abduce.model.variable import combination
from abduce.support import words
from abduce.support.errors import TooLarge

MOST_MATCHES = 2**26
"""The combinations that the lines of one table match, counted line by line."""
MOST_GAPS = 1000
"""The missing rows that an editor offers to write out."""

ANY = slice(None)
Pattern = tuple[int | slice, ...]
"""A line's labels: for each parent, the position of a state or `ANY`."""

Lines = list[tuple[Pattern, int]]
"""Labels and a row, for each line in order."""
_WORTH_A_GENERAL_LINE = 0.25
"""The share of lines that it must replace. For fewer, it would only hide which ones they are."""


def assign(patterns: Sequence[Pattern], shape: Sequence[int]) -> Ints:
    """The first line that matches each combination; `len(patterns)` where none does."""
    row_of = np.full(shape, len(patterns))
    could_be_slow = row_of.size * len(patterns) > MOST_MATCHES
    if could_be_slow and sum(row_of[each].size for each in patterns) > MOST_MATCHES:
        message = f"these lines match over {MOST_MATCHES:,} combinations between them"
        raise TooLarge(message, "use fewer lines with *, or a gate")
    for line in range(len(patterns) - 1, -1, -1):
        row_of[patterns[line]] = line
    return row_of


def matches(row_of: Ints, lines: int) -> Ints:
    """How many combinations each line answers for, and last how many are uncovered."""
    return np.bincount(row_of.ravel(), minlength=lines + 1)


def ambiguities(
    patterns: Sequence[Pattern], row_of: Ints, differ: Callable[[int, int], bool]
) -> Iterator[tuple[int, int]]:
    """Pairs of lines with different rows where only their order decides some combination."""
    stars: dict[int, int] = {}
    starred_so_far = 0
    for line, pattern in enumerate(patterns):
        if ANY not in pattern:
            continue
        stars[line] = mine = sum(1 << axis for axis, label in enumerate(pattern) if label is ANY)
        # A line that overlaps this one lies inside it unless it has a star where this has none.
        if starred_so_far & ~mine:
            for earlier in sorted(set(row_of[pattern].ravel().tolist())):
                if earlier < line and stars.get(earlier, 0) & ~mine and differ(earlier, line):
                    yield earlier, line
                    break
        starred_so_far |= mine


def is_sound(patterns: Sequence[Pattern], row_of: Ints, differ: Callable[[int, int], bool]) -> bool:
    *used, uncovered = matches(row_of, len(patterns)).tolist()
    return not uncovered and all(used) and not any(ambiguities(patterns, row_of, differ))


def read_parents(scope: Scope, statement: Statement) -> list[Declared] | None:
    parents: dict[str, Declared] = {}
    for token in statement.parents:
        if token.text in parents:
            message = f"{token.text} is a parent twice"
            scope.source.error("duplicate-parent", message, token, "name each parent once")
        elif declared := scope.variable(token):
            parents[token.text] = declared
    return list(parents.values()) if len(parents) == len(statement.parents) else None


def fits(scope: Scope, statement: Statement, shape: Sequence[int]) -> bool:
    try:
        check_table_size(statement.name.text, shape)
    except TooLarge as error:
        scope.source.error(error.code, error.message, statement.name, error.help)
        return False
    return scope.has_room(statement, prod(shape))


def read_labels(
    scope: Scope, statement: Statement, parents: Sequence[Declared], rows: Sequence[object]
) -> Ints | None:
    """The line for each combination. `rows` has what each line says, or None for a mistake."""
    read = [_pattern(scope, line, parents) for line in statement.lines]
    patterns = [pattern for pattern in read if pattern is not None]
    if len(patterns) < len(read):
        return None
    source, lines = scope.source, statement.lines
    try:
        row_of = assign(patterns, [len(parent.positions) for parent in parents])
    except TooLarge as error:
        source.error(error.code, error.message, statement.name, error.help)
        return None
    *used, uncovered = matches(row_of, len(lines)).tolist()

    def differ(earlier: int, line: int) -> bool:
        sound = used[line] and rows[earlier] is not None and rows[line] is not None
        return bool(sound) and rows[earlier] != rows[line]

    for at in (at for at, count in enumerate(used) if not count):
        earlier = int(np.max(row_of[patterns[at]]))
        place = f"line {source.line(lines[earlier].start)}"
        if patterns[earlier] == patterns[at]:
            message = f"there are two rows for {_spelled(patterns[at], parents)}"
            remedy = f"the first is on {place}: remove or relabel one of them"
            source.error("duplicate-row", message, _labels(lines[at]), remedy)
        else:
            remedy = "the lines above it cover all that it does: remove it"
            if all(
                a is ANY or a == b for a, b in zip(patterns[earlier], patterns[at], strict=True)
            ):
                remedy = f"{place} covers it: put the specific line before the general one"
            source.error("unreachable-row", "this line can never match", _labels(lines[at]), remedy)
    if not statement.damaged:
        for earlier, at in ambiguities(patterns, row_of, differ):
            pairs = zip(patterns[earlier], patterns[at], strict=True)
            both = _spelled(tuple(b if a is ANY else a for a, b in pairs), parents)
            message = (
                f"this line and line {source.line(lines[earlier].start)} give different rows"
                f" for {both}"
            )
            remedy = f"above both, add a line for `{both}`"
            source.error("ambiguous-rows", message, _labels(lines[at]), remedy)
        if uncovered:
            _report_missing(scope, statement, parents, row_of, uncovered)
    return row_of


def _report_missing(
    scope: Scope, statement: Statement, parents: Sequence[Declared], row_of: Ints, count: int
) -> None:
    cells = np.flatnonzero(row_of == len(statement.lines))[:MOST_GAPS]
    missing = [tuple(map(int, np.unravel_index(cell, row_of.shape))) for cell in cells]
    first = combination([parent.variable for parent in parents], missing[0])
    message = f"{statement.name.text} has no row" + (f" for {first}" if first else "")
    if count > 1:
        message += f", nor for {words.count(count - 1, 'other combination')}"
    labels = [f"`{_spelled(each, parents)}:`" for each in missing[:3]] + ["the rest"] * (count > 3)
    remedy = f"add a line for {words.listing(labels)}, or end with `otherwise:`"
    scope.source.error("missing-row", message, statement.name, remedy)
    scope.source.home.gaps.setdefault(statement.name.start, [_spelled(e, parents) for e in missing])


def _pattern(scope: Scope, line: Line, parents: Sequence[Declared]) -> Pattern | None:
    labels = line.labels
    if not labels or (labels[0].kind, labels[0].text) == ("keyword", "otherwise"):
        return (ANY,) * len(parents)
    if len(labels) != len(parents):
        names = words.listing(parent.variable.name for parent in parents)
        message = f"this line has {words.count(len(labels), 'label')}, but needs {len(parents)}"
        remedy = f"give a state or * for {names}" if parents else "label it `otherwise`"
        scope.source.error("label-count", message, _labels(line), remedy)
        return None
    states = [
        ANY if label.kind == "keyword" else scope.state(parent, label)
        for label, parent in zip(labels, parents, strict=True)
    ]
    pattern = tuple(state for state in states if state is not None)
    return pattern if len(pattern) == len(states) else None


def _spelled(pattern: Pattern, parents: Sequence[Declared]) -> str:
    labels = [
        quote(parent.variable.states[label]) if isinstance(label, int) else "*"
        for label, parent in zip(pattern, parents, strict=True)
    ]
    return ", ".join(labels) or "otherwise"


def _labels(line: Line) -> Span:
    return Span(line.labels[0].start, line.labels[-1].end)


def write_labelled(
    writer: Writer,
    keyword: str,
    table: Table | Gaussian,
    labelled: Sequence[str],
    rows: list[list[str]],
) -> str:
    head = f"{keyword} {writer.names[table.variable]}"
    head += f" given {writer.listed(table.parents)}" if table.parents else ""
    states = [writer.states[parent] for parent in labelled]
    return spell_labelled(head, table.row_of, states, rows, writer.cases(table), table.source)


def spell_labelled(
    head: str,
    row_of: Ints,
    states: Sequence[Sequence[str]],
    rows: list[list[str]],
    cases: list[str],
    source: str,
) -> str:
    """The statement: on one line, if there are no states to label its rows with."""
    if not states:
        at = int(row_of)
        return inline_block(f"{head}: {spell_row(rows[at], cases[at])}", spell_source(source))
    lines = [
        Cells(_typed(own, states), rows[at], cases[at]) for own, at in _lines(row_of, rows, cases)
    ]
    return spell_block(head, [*aligned(lines), *spell_source(source)])


def _lines(row_of: Ints, rows: list[list[str]], cases: list[str]) -> Lines:
    """Which combinations share a line matters to learning, so an author's choice is kept."""
    is_authored = len(rows) < row_of.size or any(cases)
    if is_authored and (lines := one_for_each_row(row_of, len(rows))):
        return lines
    firsts: dict[tuple[str, ...], int] = {}
    alike = [firsts.setdefault((*row, cases[at]), at) for at, row in enumerate(rows)]
    return few(np.array(alike)[row_of])


def _typed(pattern: Sequence[int | slice], states: Sequence[Sequence[str]]) -> list[str]:
    labels = [
        names[label] if isinstance(label, int) else "*"
        for label, names in zip(pattern, states, strict=True)
    ]
    return ["otherwise"] if labels.count("*") == len(labels) else labels


def one_for_each_row(row_of: Ints, count: int) -> Lines | None:
    """The lines that an author gave these rows, or None if no such lines exist."""
    cells = np.argsort(row_of, axis=None, kind="stable")
    rows, starts = np.unique(row_of.ravel()[cells], return_index=True)
    if len(rows) != count:
        return None
    if not row_of.ndim:
        return [((), 0)]
    states = np.stack(np.unravel_index(cells, row_of.shape), axis=1)
    lowest = np.minimum.reduceat(states, starts)
    stars = lowest < np.maximum.reduceat(states, starts)
    patterns = list(map(_starred, lowest.tolist(), stars.tolist()))
    # A general line may be left with one state of a parent, yet need its `*` to be unambiguous.
    while clash := next(ambiguities(patterns, row_of, lambda a, b: True), None):
        earlier, line = clash
        stars[line] |= stars[earlier]
        patterns[line] = _starred(lowest[line].tolist(), stars[line].tolist())
    if not np.array_equal(assign(patterns, row_of.shape), row_of):
        return None
    return list(zip(patterns, range(count), strict=True))


def few(row_of: Ints) -> Lines:
    """Few lines that give each combination its row, and that are nested or do not overlap.

    One `otherwise` would be simpler, but leaves up to twice as many: tests/benchmarks/loading.py.
    """
    lines: Lines = []
    _collect(_split(row_of, (ANY,) * row_of.ndim), None, lines)
    return lines


def _starred(states: list[int], stars: list[bool]) -> Pattern:
    return tuple([ANY if star else state for state, star in zip(states, stars, strict=True)])


class _Region(NamedTuple):
    """The combinations that a pattern matches: smaller regions, or else lines that tile it."""

    pattern: Pattern
    parts: list["_Region"]
    lines: Lines
    rows: Counter[int]
    """How many lines within it give each row."""


def _split(block: Ints, pattern: Pattern) -> _Region:
    """`block` has the region's rows. An axis that is fixed, or makes no difference, has size 1."""
    for axis in range(block.ndim):
        if block.shape[axis] > 1 and (block == (first := block.take([0], axis))).all():
            block = first
    axes = [axis for axis, size in enumerate(block.shape) if size > 1]
    rows = block.ravel().tolist()
    if len(axes) < 2 or len(set(rows)) == len(rows):
        labels = [range(n) if n > 1 else [own] for n, own in zip(block.shape, pattern, strict=True)]
        return _Region(pattern, [], list(zip(product(*labels), rows, strict=True)), Counter(rows))
    axis = max(axes, key=lambda each: _settled_by(block, each))
    parts = [
        _split(block.take([state], axis), (*pattern[:axis], state, *pattern[axis + 1 :]))
        for state in range(block.shape[axis])
    ]
    counts: Counter[int] = Counter()
    for part in parts:
        counts.update(part.rows)
    return _Region(pattern, parts, [], counts)


def _settled_by(block: Ints, axis: int) -> float:
    """The share of this parent's states in which the other parents make no difference."""
    slices = block.swapaxes(0, axis).reshape(block.shape[axis], -1)
    return float(np.count_nonzero((slices == slices[:, :1]).all(axis=1)) / len(slices))


def _collect(region: _Region, outer: int | None, lines: Lines) -> bool:
    """Adds the region's lines. Returns whether it leaves any to a later line for `outer`."""
    ((general, count),) = region.rows.most_common(1)
    saved = count - (0 if outer is None else region.rows[outer])
    is_worthwhile = saved >= 2 and count >= _WORTH_A_GENERAL_LINE * region.rows.total()
    default = general if is_worthwhile else outer
    specific = [line for line in region.lines if line[1] != default]
    lines += specific
    leaving = [_collect(part, default, lines) for part in region.parts]
    leaves_some = len(specific) < len(region.lines) or any(leaving)
    if is_worthwhile and leaves_some:
        lines.append((region.pattern, general))
    return leaves_some and not is_worthwhile
