"""What each method would cost, polytree messages, and a posterior's formula and bounds."""

from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR

from abduce.inference.methods import WORK_A_SECOND, Offer, Survey
from abduce.inference.polytree import Messages
from abduce.inference.symbolic import Bounds, Formula
from abduce.io.language import notation
from abduce.support import limits, words
from abduce.support.numbers import duration, outward, percent
from abduce.views import view
from abduce.views.answers import conditions
from abduce.views.text import CAUTION, NAME, QUIET, Line, Lines, Part, laid_out, prose, quiet, table

_LONGEST_FRACTION = 72
_LONGEST_GIVEN = 40
_LONGEST_SHOWN = 1500


@view.register
def survey(result: Survey, width: int) -> Iterator[Line]:
    rows = []
    for offer in result.offers:
        chosen, look = offer.name == result.chosen, "" if offer.price else QUIET
        rest = ((cell, look) for cell in (*_cost(offer), offer.note))
        rows.append([("*" if chosen else " ", look), (offer.name, NAME if chosen else look), *rest])
    yield from table(rows, "<<<>>w", width, 0, ["", "Engine", "Answer", "Time", "Memory", ""])
    yield quiet("Rough costs of all beliefs in this case. `engine NAME` picks a method.")


@view.register
def messages(result: Messages, width: int) -> Iterator[Line]:
    if result.links:
        rows = [
            row
            for each in result.links
            for row in _by_state(f"{each.parent} → {each.child}", each.pi, each.likelihood)
        ]
        yield from table(rows, "w<>>", width, 0, ["Link", "Parent's state", "π down", "λ up"])
        yield []
    rows = [
        row
        for each in result.variables
        for row in _by_state(each.variable, each.pi, each.likelihood, each.belief)
    ]
    yield from table(rows, "w<>>>", width, 0, ["Variable", "State", "π", "λ", "Belief"])
    yield quiet("π comes from causes and λ from effects; each is scaled to add up to 100%.")


@view.register
def formula(result: Formula, width: int) -> Iterator[Line]:
    top, bottom = result.written(6)
    size = max(len(top), len(bottom))
    if bottom == "1":
        body = [prose(_shortened(top))]
    elif size <= _LONGEST_FRACTION:
        body = [prose(top.center(size)), prose("─" * size), prose(bottom.center(size))]
    else:
        body = [prose(_shortened(top)), quiet("divided by"), prose(_shortened(bottom))]
    yield from (prose(_subject(result), " ="), [])
    yield from laid_out(Lines([*body, []]), width, indent=2)
    if result.parameters:
        values = words.listing(f"{result.symbols[p.name]} = {p.value:g}" for p in result.parameters)
        yield prose("That is ", (percent(result.value), NAME), f" at {values}.")
    yield from (
        quiet(f"{symbol} stands for {n}.") for n, symbol in result.symbols.items() if symbol != n
    )
    if result.cancelled:
        yield quiet(f"It does not depend on {words.listing(result.cancelled, 'or')}.")
    elif not result.parameters:
        yield quiet("No parameter is declared. Name one with `parameter p = 0.8`.")
    if (top, bottom) != result.written() or size > _LONGEST_SHOWN:
        yield quiet("Shortened for the screen; --json gives the formula in full.")


@view.register
def bounds(result: Bounds, width: int) -> Iterator[Line]:
    low, high = outward(result.low, ROUND_FLOOR), outward(result.high, ROUND_CEILING)
    subject, value = _subject(result), percent(result.value)
    present = "declared" if result.is_declared else "set"
    if result.parameters:
        yield prose(
            subject,
            " is between ",
            (low, NAME),
            " and ",
            (high, NAME),
            f", and {value} as {present}.",
        )
        yield []
        rows = []
        for each in result.parameters:
            interval = " .. ".join(f"{end:g}" for end in each.interval or ())
            values = each.value, result.low_at[each.name], result.high_at[each.name]
            rows.append([each.name, interval, *(f"{v:.4g}" for v in values)])
        headings = ["parameter", "interval", present, "lowest at", "highest at"]
        yield from table(rows, "w>>>>", width, 0, headings)
    else:
        yield prose(subject, f" is {value}: no parameter's interval moves it.")
    if result.gap > 1e-6:
        note = f"The bounds hold, but may each be up to {100 * result.gap:.2g} points too wide."
        yield prose((note, CAUTION))
    if result.held:
        held = words.listing(result.held)
        yield quiet(f"Held at the {present} value, for want of an interval: {held}.")


def _by_state(heading: str, *columns: dict[str, float]) -> Iterator[list[Part]]:
    for at, state in enumerate(columns[0]):
        yield ["" if at else (heading, NAME), state, *(percent(each[state]) for each in columns)]


def _cost(offer: Offer) -> tuple[str, str, str]:
    if offer.price is None:
        return "none", "", ""
    memory = offer.price.bytes
    return (
        offer.answer,
        duration(offer.price.work / WORK_A_SECOND),
        "<1 MB"
        if memory < 2**20
        else limits.describe_bytes(float(f"{memory / 2**20:.2g}") * 2**20),
    )


def _subject(result: Formula | Bounds) -> Part:
    condition = conditions(result.findings, result.interventions, _LONGEST_GIVEN)
    return (f"P({notation.event(result.variable, result.state)}{condition})", NAME)


def _shortened(expression: str) -> str:
    cut = expression[:_LONGEST_SHOWN].rpartition(" + ")[0]
    return expression if len(expression) <= _LONGEST_SHOWN else f"{cut} + …"
