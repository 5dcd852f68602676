"""The differential, conflict, the most probable explanations, and sensitivity."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from math import exp
from pathlib import PurePath

from abduce.diagnosis.conflict import Conflict, Fit
from abduce.diagnosis.differential import Differential
from abduce.diagnosis.faults import Diagnosis, probability_of
from abduce.diagnosis.most_probable import Explanation, Explanations
from abduce.diagnosis.sensitivity import SHOWN, Entry, Sensitivity
from abduce.io.language import notation
from abduce.model.network import Network
from abduce.support import words
from abduce.support.numbers import figure, from_logarithm, percent, steady, three_digits
from abduce.views import view
from abduce.views.answers import estimated, method_note, uncertainty
from abduce.views.text import (
    CAUTION,
    NAME,
    QUIET,
    Line,
    Part,
    Wrapped,
    bar,
    change,
    prose,
    quiet,
    table,
    widths,
)

_ROWS = 10
_GRADES = 4
_MOST_ABSENT = 20
_NARROWEST_GLOSS = 20


@view.register
def differential(result: Differential, width: int, is_brief: bool = False) -> Iterator[Line]:
    most = _ROWS // 2 if is_brief else _ROWS
    shown, found, priors = result.that_matter(most), result.posteriors, result.priors

    def row(name: str, title: Part, now: float, prior: float, error: str = "") -> list[Part]:
        return [
            title,
            estimated(percent(now), found, found.is_exact(name)),
            (error, QUIET),
            bar(now, 20 if width >= 100 else 10),
            (estimated(percent(prior), priors, priors.is_exact(name)), QUIET),
            change(prior, now),
        ]

    faults = iter(result.faults)
    grades_of = {each: list(islice(faults, len(each.states))) for each in result.diagnoses}
    rows: list[tuple[list[Part], str]] = []
    for each in shown:
        name, grades = each.variable, grades_of[each]
        label = grades[0].label
        if is_graded := len(grades) > 1:
            rows.append((row(name, (name, NAME), each.total, probability_of(each, priors)), label))
        is_cut = len(grades) > _GRADES + 1 and not result.everything
        for grade in grades[:_GRADES] if is_cut else grades:
            error = uncertainty(found, name, grade.state, percent)
            title = f"  {grade.state}" if is_graded else (str(each), NAME)
            gloss = dict(each.phrases).get(grade.state) or ("" if is_graded else label)
            rows.append((row(name, title, grade.probability, grade.prior, error), gloss))
        if is_cut:
            rest = grades[_GRADES:]
            now, prior = sum(g.probability for g in rest), sum(g.prior for g in rest)
            rows.append((row(name, (f"  {len(rest):,} others", QUIET), now, prior), ""))
    headings = ["Fault" if result.marked else "State", "Now", "", "", "Prior", "Change"]
    heading, *lines = glossed(rows, "<><<>>", width, headings)
    yield from chain(heading, *lines)
    if (hidden := len(listed := result.unrepaired) - len(shown)) > 0:
        first = next(each for each in listed if each not in shown)
        is_top = shown == listed[: len(shown)]
        reason = f"none above {percent(first.total)}" if is_top else "which rose less, or fell"
        yield quiet(f"and {hidden:,} more, {reason}; `diagnose all` lists them")
    if result.has_past:
        yield quiet("Prior is the belief before this step's findings.")
    if result.repaired:
        yield []
        yield [("Repaired, and the chance that it was in fact faulty", NAME)]
        parts: list[list[Part]] = [
            [estimated(percent(p), found, False), name] for name, p in result.repaired
        ]
        yield from table(parts, "><", width, 2)
    if result.subjects > 1 and not is_brief:
        yield []
        yield from _combinations(result)
    yield from method_note(found)


def glossed(
    rows: Sequence[tuple[list[Part], str]], columns: str, width: int, headings: Sequence[str]
) -> list[list[Line]]:
    """The lines of the heading and of each row, whose words wrap beside it or else below it."""
    lines = table([cells for cells, _ in rows], columns, width, 0, headings)
    sizes = widths([[*headings], *(cells for cells, _ in rows)], len(columns))
    start = sum(size + 2 for size in sizes if size)
    blocks: list[list[Line]] = []
    for line, gloss in zip(lines, ["", *(gloss for _, gloss in rows)], strict=True):
        if gloss and width - start >= _NARROWEST_GLOSS:
            gap = " " * (start - sum(widths([line], len(line))))
            blocks.append([Wrapped([*line, gap, (gloss, QUIET)], start)])
        else:
            blocks.append([line, *([Wrapped(["    ", (gloss, QUIET)], 4)] if gloss else [])])
    return blocks


def _combinations(result: Differential) -> Iterator[Line]:
    yield [("Likeliest combinations", NAME)]
    chances = [
        estimated(percent(each.probability), result.posteriors, False)
        for each in result.combinations
    ]
    room = max(map(len, chances), default=0)
    for chance, (faults, _) in zip(chances, result.combinations, strict=True):
        yield Wrapped([f"  {chance:>{room}}  ", _present(faults, result.marked)], room + 4)
    if result.searched < result.subjects:
        yield prose((_caveat(result), CAUTION))


def _present(present: Sequence[Diagnosis], marked: bool) -> str:
    faults = [
        f"{each.variable} ({_grades(each)})" if each.states[1:] else str(each) for each in present
    ]
    if len(faults) > 1 or not marked:
        return words.listing(faults, most=20)
    return f"{faults[0]} alone" if faults else "none of these faults"


def _grades(fault: Diagnosis) -> str:
    count = len(fault.states)
    return " or ".join(fault.states) if count <= _GRADES else f"any of {count:,} faults"


def _caveat(result: Differential) -> str:
    if not result.posteriors.exact:
        if not result.combinations:
            return "They are too costly to search in this case."
        return f"A combination of up to about {percent(result.missed)} may be missing."
    if not result.combinations:
        return "There are too many combinations to search; `map X, Y` takes fewer variables."
    return (
        f"Searched only the {result.searched:,} most doubtful of {result.subjects:,} variables."
        " These probabilities are exact, but a combination of up to"
        f" {percent(result.missed)} may be missing."
    )


@view.register
def conflict(result: Conflict, width: int) -> Iterator[Line]:
    if len(result.findings) < 2:
        yield ["No conflict: that takes two findings or more."]
        return
    yield Wrapped([(f"Conflict: {_bits(result.bits)} bits. ", NAME), _verdict(result)], 0)
    yield []
    shown = result.findings[:_ROWS]
    headings = ["Finding, worst fit first", "Alone", "Given the rest", "Bits"]
    yield from table(map(_fit, shown), "w>>>", width, 0, headings)
    if more := len(result.findings) - len(shown):
        yield quiet(f"and {more:,} more that fit better")
    if any(fit.finding.kind == "reading" for fit in shown):
        yield quiet("A reading has densities in place of probabilities.")
    if result.points_to:
        faults = [f"{each} ({percent(each.total)})" for each in result.points_to]
        listing = words.listing(faults[:3], "or")
        yield from ([], Wrapped([f"If {shown[0].finding} is right, it points to {listing}."], 0))


def _verdict(result: Conflict) -> str:
    if result.bits >= 1:
        return "The findings are at odds: check them, or the network may not cover this case."
    if result.findings[0].bits >= 2:
        return f"On the whole the findings fit together, but {result.findings[0].finding} does not."
    if result.bits > 0:
        return "The findings are slightly at odds."
    return "The findings fit together." if result.bits else "They neither agree nor clash."


def _fit(fit: Fit) -> list[Part]:
    is_density = fit.finding.kind == "reading"
    chances = [f"{p:.3g}" if is_density else percent(p) for p in (fit.alone, fit.given_rest)]
    return [str(fit.finding), *chances, (_bits(fit.bits), CAUTION if fit.bits >= 1 else "")]


def _bits(bits: float) -> str:
    return f"{steady(bits):+.2f}" if abs(bits) >= 0.005 else "0.00"


@view.register
def explanations(result: Explanations, width: int) -> Iterator[Line]:
    best, *others = result.explanations
    about = "≈" * result.is_estimate
    if best.states:
        yield [("1. " if others else ""), (about + _chance(best), NAME), ", given the findings"]
        yield from _all_but_the_absent(result.network, best.states, width)
    else:
        yield ["Every state is known, so there is nothing to explain."]
    for number, other in enumerate(others, 2):
        differences = {n: state for n, state in other.states.items() if state != best.states[n]}
        yield [f"{number}. ", (about + _chance(other), NAME), ", as the first but for"]
        yield from _grid(result.network, differences, width)
    if result.is_estimate:
        yield quiet("The probabilities are estimates, but their order and ratios are exact.")
    if result.unseen is not None:
        most = _chance(Explanation({}, exp(result.unseen), result.unseen))
        yield quiet(
            f"The search was cut short: an explanation that it missed may have up to {most}."
        )
    elif best.states and len(result.explanations) < result.asked:
        yield quiet("No other explanation is possible.")
    for name, step, chance, low, high in result.onsets:
        span = f", and very probably from step {low:,} to {high:,}" * (low < high)
        yield prose(
            f"The fault in {name} most likely began at step {step:,} ({percent(chance)}){span}."
        )
    if result.summed:
        yield quiet(f"Real variables are left open: {words.listing(result.summed)}.")


def _all_but_the_absent(network: Network, states: Mapping[str, str], width: int) -> Iterator[Line]:
    """Where many are simply `no`, they would hide those that are not."""
    variables = network.variables
    absent = {
        n: s for n, s in states.items() if s == variables[n].no and s not in variables[n].faults
    }
    if len(absent) <= _MOST_ABSENT:
        absent = {}
    if others := {name: state for name, state in states.items() if name not in absent}:
        yield from _grid(network, others, width)
    if absent:
        which = f"the other {len(absent):,} are" if others else f"all {len(absent):,} variables are"
        spelt = words.listing((f"`{each}`" for each in dict.fromkeys(absent.values())), "or")
        yield [(f"   {which} {spelt}", QUIET)]


def _grid(network: Network, states: Mapping[str, str], width: int) -> list[list[Part]]:
    """In as many columns as fit, with the faults first."""
    faults = {name for name, state in states.items() if state in network.variables[name].faults}
    cells: list[Part] = [
        (f"{name} = {states[name]}", NAME if name in faults else "")
        for name in sorted(states, key=lambda name: name not in faults)
    ]
    (size,) = widths([[cell] for cell in cells], 1)
    across = max(1, (width - 1) // (size + 2))
    rows = [cells[start : start + across] for start in range(0, len(cells), across)]
    return table(rows, "<" * across, indent=3)


def _chance(explanation: Explanation) -> str:
    """Complete explanations of a large network are all tiny, and must still be told apart."""
    if explanation.probability >= 1e-5:
        return percent(explanation.probability)
    return from_logarithm(explanation.log_probability)


@view.register
def sensitivity(result: Sensitivity, width: int) -> Iterator[Line]:
    subject = notation.event(result.variable, result.state)
    answer = f"P({subject}) = {percent(result.probability)}"
    yield Wrapped([(answer, NAME), f"; the leading state is {result.leading}"])
    shown, quantities = result.probabilities[:SHOWN], result.quantities[:SHOWN]
    several_files = len({entry.file for entry in shown + quantities}) > 1
    if quantities:
        cells: list[list[Part]] = [
            [
                (_place(entry, several_files), QUIET),
                entry.description,
                f"{entry.value:.6g}",
                figure(100 * (entry.per_percent or 0), "+"),
                _turn(entry),
            ]
            for entry in quantities
        ]
        yield []
        headings = ["Line", "Parameter", "Value", "1% more", "Lead changes"]
        yield from table(cells, ">w>><", width, 0, headings)
        yield quiet("1% more: the change in the answer, in percentage points.")
    if shown:
        yield []
        rows: list[list[Part]] = [
            [
                (_place(entry, several_files), QUIET),
                entry.description,
                three_digits(entry.value),
                figure(entry.derivative, "+"),
                _turn(entry),
            ]
            for entry in shown
        ]
        yield from table(
            rows, ">w>><", width, 0, ["Line", "Number", "Value", "Slope", "Lead changes"]
        )
    if more := result.total - len(shown) - len(quantities):
        yield quiet(f"and {more:,} more with less effect")
    if shown:
        yield quiet("Slope: the change in the answer for each unit of change in the number.")
    if result.corners:
        yield quiet(f"Not ranked, having no one slope here: {words.listing(result.corners)}.")
    elif not result.total:
        yield ["No probability in the network has any effect on it."]
    if result.gaussians:
        yield quiet(f"Not ranked: the means and deviations of {words.listing(result.gaussians)}.")


def _place(entry: Entry, with_file: bool) -> str:
    if not entry.line:
        return ""
    return f"{PurePath(entry.file).name}:{entry.line}" if with_file else str(entry.line)


def _turn(entry: Entry) -> Part:
    if entry.turn is None:
        return "never" if entry.turn_known else "not searched", QUIET
    value = entry.turn.value
    return f"at {three_digits(value) if value < 1000 else f'{value:.0f}'}, to {entry.turn.state}"
