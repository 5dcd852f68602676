"""The views of what tests a knowledge base: expectations, coverage and differences."""

from collections.abc import Iterator, Sequence
from typing import Any

from abduce.authoring.comparison import Difference, Renumbering
from abduce.consult.expectations import RELATIONS, Expectation, Lead
from abduce.diagnosis.coverage import Coverage, Estimate
from abduce.support import words
from abduce.support.numbers import percent, spelled
from abduce.views import view
from abduce.views.text import NAME, QUIET, UP, Line, Part, Wrapped, change, paragraph, table

MOST_LINES = 20
"""Of each part of a difference. JSON has them all."""


@view.register
def expectation(result: Expectation, width: int) -> Iterator[Line]:
    bound = f", {RELATIONS[result.relation][0]} {result.expected:.12g}" if result.relation else ""
    yield [("ok", UP), f": {result.said()}{bound}"]


@view.register
def lead(result: Lead, width: int) -> Iterator[Line]:
    first, second = result.leader, result.runner_up
    said = f"{first} leads at {'' if result.exact else 'an estimated '}{percent(first.total)}"
    behind = f", before {second} at {percent(second.total)}" if second else ""
    yield [("ok", UP), f": {said}{behind}"]


@view.register
def coverage(result: Coverage, width: int) -> Iterator[Line]:
    def share(estimate: Estimate) -> list[Part]:
        return [f"{estimate.value:.0%}", (f"± {max(1, 100 * estimate.stderr):.0f}", QUIET)]

    rows = [
        [
            (str(each.fault), NAME),
            *share(each.found),
            f"{each.cost.value:,.1f}",
            (f"± {each.cost.stderr:,.1f}", QUIET),
            *share(each.with_all_tests),
        ]
        for each in result.faults
    ]
    headings = ["fault", "found", "", "mean cost", "", "by all tests", ""]
    yield from table(rows, "w><><><", width, headings=headings)
    yield []
    for group in result.alike:
        yield from paragraph(
            f"No test tells {words.listing(map(str, group))} apart.", width, hang=2
        )
    for opening, tests in ("Never help", result.useless), ("Never asked", result.unasked):
        if tests:
            yield from paragraph(f"{opening}: {words.listing(tests, most=20)}.", width, hang=2)
    method = (
        f"Estimates ± standard errors, from {result.cases:,} simulated cases of each fault,"
        f" of which {result.interviews:,} were interviewed (seed {result.seed}). A fault is found"
        " if `consult` leaves it at 50% or more."
        f" All the tests together cost {result.cost_of_all:,g}."
    )
    yield from paragraph(method, width, look=QUIET)


@view.register
def difference(result: Difference, width: int) -> Iterator[Line]:
    def signed(sign: str, items: Sequence[str]) -> list[Line]:
        return [Wrapped([f"  {sign} {each}"], 4) for each in items]

    added, removed = (list(map(" -> ".join, e)) for e in (result.links_added, result.links_removed))
    revised = [
        Wrapped(["  ", (name, NAME), f"  {what}: {_value(old)} → {_value(new)}"], 4)
        for name, what, old, new in result.revisions
    ]
    moves: list[list[Part]] = [
        [f"{name} = {state}", percent(old), "→", percent(new), change(old, new)]
        for name, state, old, new in result.priors or ()
    ]
    parts: dict[str, Sequence[Line]] = {
        "Variables": signed("+", result.added) + signed("-", result.removed),
        "Links": signed("+", added) + signed("-", removed),
        "Declarations": revised,
        "Numbers": [line for each in result.numbers for line in _renumbered(each)],
        "The priors that moved most": table(moves, "w><>>", width, indent=2),
    }
    for heading, lines in parts.items():
        if lines:
            yield [(heading, NAME)]
            yield from lines[:MOST_LINES]
        if lines[MOST_LINES:]:
            yield [(f"  and {len(lines) - MOST_LINES:,} more, which --json lists", QUIET)]
    if not result:
        yield ["No difference in meaning."]
    if result.priors is None:
        yield from paragraph("The priors would take too long to compare.", width, look=QUIET)
    if result.probed:
        remark = "Written differently, too wide to list, and equal in every random probe"
        yield from paragraph(f"{remark}: {words.listing(result.probed)}.", width, look=QUIET)


def _renumbered(change: Renumbering) -> Iterator[Line]:
    for what, old, new in change.shifts:
        is_largest = isinstance(old, float) and (change.rows or 0) > 1
        aside = f"  (the largest change, in {change.rows:,} rows)" if is_largest else ""
        said = f"  {what}: {_value(old, new)} → {_value(new, old)}"
        yield Wrapped(["  ", (change.variable, NAME), said, (aside, QUIET)], 4)


def _value(value: Any, other: Any = None) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(" ".join(v) if isinstance(v, tuple) else _value(v) for v in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        is_close = isinstance(other, float) and spelled(value) == spelled(other)
        return spelled(value, 12 if is_close else 6)
    return "none" if value is None else str(value)
