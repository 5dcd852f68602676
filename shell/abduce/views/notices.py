"""Notices, scripts, help, diffs, errors, and remarks on files with the place marked."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from rich.cells import cell_len

from abduce.consult.notices import Exchanges, Manual, Notice, Several, Topic
from abduce.support import words
from abduce.support.errors import AbduceError, Diagnostic, InvalidFile
from abduce.views import view
from abduce.views.text import (
    BAR,
    CAUTION,
    DOWN,
    NAME,
    QUIET,
    UP,
    Line,
    Lines,
    Part,
    Wrapped,
    laid_out,
    printable,
    table,
)

_FIRST = {
    "observe",
    "repair",
    "query",
    "why",
    "diagnose",
    "next",
    "plan",
    "consult",
    "show",
    "save",
}
_DIFF_STYLES = {"+": UP, "-": DOWN, "@": BAR}
_COLOURS = {"error": "bold red", "warning": "bold yellow", "advice": "bold cyan"}
_GUTTER = "blue"
_EXCERPT = 70
"""The most characters of a line that are shown."""


@view.register
def notice(result: Notice, width: int) -> Iterator[Line]:
    if result.message:
        yield [result.message]
    for caution in result.cautions:
        yield [(caution, CAUTION)]


@view.register
def several(result: Several, width: int) -> Iterator[Line]:
    for at, part in enumerate(result.parts.values()):
        if at:
            yield []
        yield from view(part, width)


@view.register
def exchanges(result: Exchanges, width: int) -> Iterator[Line]:
    for line, _, outcome in result.steps:
        yield [("> ", QUIET), (line, NAME)]
        shown = error(outcome) if isinstance(outcome, AbduceError) else outcome
        yield from laid_out(shown, width, indent=2)


@view.register
def manual(result: Manual, width: int) -> Iterator[Line]:
    return _page(result.topics[0]) if len(result.topics) == 1 else _index(result.topics)


def diff(lines: Iterable[str]) -> Lines:
    """Never wrapped: its lines must stay as they are in the file."""
    return Lines([[(line, _DIFF_STYLES.get(line[:1], ""))] for line in lines], sys.maxsize)


def _index(topics: Sequence[Topic]) -> Iterator[Line]:
    """One screen: for each task, the commands to begin with, and the names of the others."""
    first = [topic for topic in topics if topic.name in _FIRST]
    rows: list[list[Part]] = [[(_brief(topic.usage), BAR), topic.summary] for topic in first]
    lines = dict(zip(first, table(rows, "<<", indent=2), strict=True))
    for group, members in groupby(topics, key=lambda topic: topic.group):
        task = list(members)
        yield [(group, NAME)]
        yield from (lines[topic] for topic in task if topic in lines)
        if others := [topic.name for topic in task if topic not in lines]:
            yield Wrapped([("  also ", QUIET), (" ".join(others), BAR)])
    yield [("`help COMMAND` explains each. Tab completes commands and names.", QUIET)]


def _brief(usage: str) -> str:
    while len(usage) > 26 and " [" in usage:
        usage = usage.rpartition(" [")[0]
    return usage


def _page(topic: Topic) -> Iterator[Line]:
    yield [(topic.usage, NAME)]
    yield Wrapped([f"  {topic.summary[0].upper()}{topic.summary[1:]}. {topic.detail}"])
    if topic.examples:
        yield []
        yield [("For example, on the bundled `car`:", QUIET)]
        for example in topic.examples:
            yield [(f"  {example}", BAR)]


def error(refusal: AbduceError) -> Lines:
    if isinstance(refusal, InvalidFile):
        return diagnostics(refusal.diagnostics)
    lines: list[Line] = [_headline("error", refusal.code, refusal.message)]
    if refusal.help:
        lines.append(Wrapped([("  help: ", BAR), refusal.help], hang=8))
    return Lines(lines)


def diagnostics(remarks: Sequence[Diagnostic]) -> Lines:
    lines = [line for remark in remarks for line in (*_remark(remark), [])]
    if len(remarks) < 2:
        return Lines(lines[:-1])
    counts: Counter[str] = Counter(remark.severity for remark in remarks)
    totals = [
        words.count(counts[severity], noun)
        for severity, noun in (("error", "error"), ("warning", "warning"), ("advice", "hint"))
        if counts[severity]
    ]
    return Lines([*lines, [(words.listing(totals), NAME)]])


def _headline(severity: str, code: str, message: str) -> Line:
    return [(f"{severity}[{code}]", _COLOURS[severity]), ": ", (message, NAME)]


def _remark(remark: Diagnostic) -> list[Line]:
    margin = " " * len(str(remark.line))
    lines = [_headline(remark.severity, remark.code, remark.message)]
    if remark.place:
        lines.append([(f"{margin}--> ", _GUTTER), remark.place])
    if remark.excerpt.strip():
        before, marked, after = _excerpt(remark)
        lines.append([(f"{remark.line} | ", _GUTTER), before + marked + after])
        if remark.column:
            carets = "^" * max(1, cell_len(marked))
            pointer = (" " * cell_len(before) + carets, _COLOURS[remark.severity])
            lines.append([(f"{margin} | ", _GUTTER), pointer])
    if remark.help:
        remedy: list[Part] = [(f"{margin} = ", _GUTTER), ("help: ", BAR), remark.help]
        lines.append(Wrapped(remedy, hang=len(margin) + 9))
    return lines


def _excerpt(remark: Diagnostic) -> list[str]:
    """The text before, at and after the place, cut to a window around it."""
    line, start = remark.excerpt.replace("\t", " "), max(remark.column - 1, 0)
    first = max(0, min(start - _EXCERPT // 3, len(line) - _EXCERPT))
    last = first + _EXCERPT
    stop = min(start + remark.length, last)
    before = ("…" if first else "") + line[first:start]
    after = line[stop:last] + ("…" if len(line) > last else "")
    return [printable(part) for part in (before, line[start:stop], after)]
