"""Other steps than the present: their beliefs, a history, and the course of the findings."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from abduce.consult.answers import Moment
from abduce.consult.timing import History
from abduce.diagnosis.faults import diagnoses
from abduce.explain.course import Course, Row
from abduce.io.language import notation
from abduce.model.arrays import Floats
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.numbers import decimal, percent, quantity
from abduce.views import view
from abduce.views.account import column
from abduce.views.account_rows import event
from abduce.views.answers import beliefs, equation, steps, told
from abduce.views.text import BAR, NAME, QUIET, Cell, Line, prose, quiet, table

_LEVELS = " ▁▂▃▄▅▆▇█"
_WIDEST_STEP = 4
_CHART_POINTS = 400


class Told(NamedTuple):
    sign: str
    value: str
    """The belief so far."""
    text: str


@view.register
def moment(result: Moment, width: int) -> Iterator[Line]:
    (name, state), *others = result.focus.items()
    kind = "a prediction" if result.pattern == "prediction" else "with hindsight"
    if state is not None and not others and result.case.base.sizes[name]:
        subject = f"{notation.event(name, state)} at step {result.step:,}"
        yield equation(subject, "", decimal(result.beliefs[name][state]), kind)
        return
    yield [(f"At step {result.step:,}", NAME), f", {kind} from step {result.case.now:,}"]
    yield from beliefs(result.beliefs, width, network=result.case.base)


@view.register
def history(result: History, width: int) -> Iterator[Line]:
    variable, array, last = result.variable, result.array, len(result) - 1
    yield [(variable.name, NAME), f" at {steps(0, last)}, given all the findings"]
    if variable.is_real:
        low, high = array[:, 0].min(), array[:, 0].max()
        lines = {"mean": (0.125 + 0.875 * (array[:, 0] - low) / (high - low or 1), array[:, 0])}
    else:
        shown = [variable.yes] if variable.yes else variable.states
        lines = {state: (array[:, variable.states.index(state)],) * 2 for state in shown}

    def spell(step: int, values: Floats) -> str:
        return _figure(variable, values[step], array[step, -1])

    room = max(10, min(width - 26 - min(max(map(len, lines)), 16), 100))
    count = min(room, len(result))
    wide = min(room // count, _WIDEST_STEP)
    cells: list[list[Cell]] = []
    for label, (heights, values) in lines.items():
        chart = "".join(
            _LEVELS[round(8 * each)] * wide for each in _binned(heights, count).tolist()
        )
        cells.append([label, (spell(0, values), QUIET), (chart, BAR), spell(last, values)])
    axis = f"0{last:>{count * wide - 1},}" if last else "0"
    yield from table([*cells, ["", ("step", QUIET), (axis, QUIET)]], "n><>", width, 2)
    if variable.is_real:
        extent = " to ".join(_figure(variable, each, array[-1, 1]) for each in (low, high))
        yield quiet(f"The chart runs from {extent}. The last is ± {spell(last, array[:, 1])}.")
    if last > result.now:
        yield quiet(f"After step {result.now:,}, it is a prediction.")


@view.register
def course(result: Course, width: int) -> Iterator[Line]:
    yield prose((headline(result), NAME))
    yield from column(rows(result), width)
    if result.versus:
        yield from ([], *course(result.versus, width))
    elif result.rows[1:]:
        yield quiet("Each row adds its findings to those above it.")


def headline(result: Course) -> str:
    variable = result.subject
    figure = _figure(variable, result.posterior, abs(result.posterior - result.prior))
    if not result.states:
        return f"At step {result.step:,}, the mean of {variable.name} is {figure}."
    subject, against = event(variable, result.states), result.against
    is_likely = against is not None and result.posterior >= 0.5
    stands = f"At step {result.step:,}, {subject} is {'in fact ' * is_likely}{figure} likely"
    if against is None:
        return f"{stands}."
    if not against:
        return f"{stands}. No one finding speaks strongly against it."
    return f"{stands}. Against it: {'; '.join(map(_told, against))}."


def rows(result: Course) -> Iterator[Told]:
    scale, before = abs(result.posterior - result.prior), result.prior
    was = _figure(result.subject, before, scale)
    yield Told("", was, "by now, with no findings")
    for row in result.rows:
        figure = _figure(result.subject, row.level, scale)
        yield Told("+-"[row.level < before] * (figure != was), figure, _told(row))
        before, was = row.level, figure


def _figure(variable: Variable, value: float, scale: float) -> str:
    return (
        f"{quantity(value, scale)} {variable.unit}".strip() if variable.is_real else percent(value)
    )


def _told(row: Row) -> str:
    if not row.earlier and len(row.runs) <= 2:
        return ", and ".join(told(*each) for each in row.runs)
    if not row.runs:
        return "the earlier findings"
    first, last = min(each.first for each in row.runs), row.runs[-1].last
    if row.earlier:
        return f"the earlier findings, up to step {last:,}"
    names = dict.fromkeys(each.finding.variable.plain for each in row.runs)
    about = f" on {words.listing(names)}" * (len(names) <= 2)
    return f"other findings{about} at {steps(first, last)}"


def _binned(values: Floats, count: int) -> Floats:
    """The means of so many stretches."""
    starts = np.arange(count) * len(values) // count
    means: Floats = np.add.reduceat(values, starts) / np.diff(starts, append=len(values))
    return means


def chart(result: History) -> dict[str, Any]:
    """For a report: the chance of a fault, in a frame of 100 by 100."""
    variable = result.variable
    states = max(diagnoses(variable, result.array[-1]), key=lambda each: each.total).states
    chances = result.array[:, np.isin(variable.states, states)].sum(1)
    heights = _binned(chances, min(len(chances), _CHART_POINTS))
    points = zip(np.linspace(0, 100, len(heights)), 100 - 100 * heights, strict=True)
    return {
        "name": variable.name,
        "state": " or ".join(states),
        "points": " ".join(f"{x:.2f},{y:.1f}" for x, y in points),
        "now": min(float(chances[-1]), 1.0),
    }
