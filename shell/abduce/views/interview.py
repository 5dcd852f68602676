"""The tests worth making, and an interview's questions, reasons and conclusion."""

from collections.abc import Iterator, Sequence

from abduce.diagnosis.faults import Diagnosis
from abduce.diagnosis.interview import LIKELY, Conclusion, Question, Reason
from abduce.diagnosis.next_test import NextTests, Outcome, Test
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.numbers import figure, percent
from abduce.views import view
from abduce.views.diagnosis import differential, glossed
from abduce.views.text import (
    CAUTION,
    DOWN,
    NAME,
    QUIET,
    UP,
    Line,
    Part,
    Wrapped,
    prose,
    quiet,
    table,
)

_TESTS = 12
_DETAILED = 3
_OUTCOMES = 8
ENDINGS = {
    "settled": "No other question is worth asking.",
    "exhausted": "There is nothing left to ask.",
    "stopped": "Stopped early: another question could still change this.",
}


@view.register
def next_tests(result: NextTests, width: int) -> Iterator[Line]:
    leading = result.leading
    yield Wrapped(["Leading: ", (_said(leading), NAME), f", at {percent(leading.total)}"])
    useful = [test for test in result.tests if test.bits]
    shown = useful if len(useful) <= _TESTS + 2 else useful[:_TESTS]
    if shown:
        rows: list[tuple[list[Part], str]] = [
            ([(t.variable, NAME), figure(t.bits), f"{t.cost:g}", _worth(t)], t.question)
            for t in shown
        ]
        heading, *lines = glossed(rows, "<>>>", width, ["Test", "Bits", "Cost", "Bits/cost"])
        yield from ([], *heading)
        details = outcomes(shown[:_DETAILED], leading)
        for at, line in enumerate(lines):
            yield from line
            yield from details[at] if at < len(details) else ()
    if rest := useful[len(shown) :]:
        yield quiet(f"and {len(rest):,} more, from {rest[0].variable} down")
    if not result.tests:
        yield ["There is nothing left to observe."]
    elif useless := [test.variable for test in result.tests if not test.bits]:
        yield quiet(f"Nothing to learn, each by itself, from {words.listing(useless, 'or', 5)}.")
    yield from caveats(result)


def outcomes(tests: Sequence[Test], leading: Diagnosis) -> list[list[Line]]:
    """For each test, where its outcomes would take the diagnosis that it is about."""
    rows: list[list[Part]] = []
    for test in tests:
        for outcome in test.outcomes[:_OUTCOMES]:
            state, chance, after = outcome.state, outcome.probability, outcome.about.total
            rows.append(
                [
                    f"if {state}",
                    ("" if chance is None else f"({percent(chance)})", QUIET),
                    "→",
                    (percent(after), UP if after > test.about.total else DOWN),
                    _rival(leading, outcome),
                ]
            )
    lines = iter(table(rows, "<><><", indent=2))
    blocks = []
    for test in tests:
        heading = f"  about {test.about}, now at {percent(test.about.total)}"
        block: list[Line] = [
            Wrapped([heading], 4),
            *(next(lines) for _ in test.outcomes[:_OUTCOMES]),
        ]
        if more := len(test.outcomes[_OUTCOMES:]):
            block.append(quiet(f"  and {words.count(more, 'other outcome')}"))
        blocks.append(block)
    return blocks


def caveats(result: NextTests) -> Iterator[Line]:
    remarks = []
    if len(result.tests) < result.candidates:
        remarks.append(
            f"Weighed only a shortlist: the {len(result.tests):,} most promising of"
            f" {result.candidates:,} tests."
        )
    if result.coupled is not None:
        remarks.append(
            f"The figures are estimates: only the {result.coupled:,} most doubtful faults were"
            " left to compete for the findings."
        )
    if remarks:
        yield prose((" ".join(remarks), CAUTION))


def _rival(leading: Diagnosis, outcome: Outcome) -> Part:
    leader, riser = outcome.leader, outcome.riser
    if str(leader) != str(leading):
        is_shown = leader == outcome.about
        return "and leads" if is_shown else f"{leader} leads, at {percent(leader.total)}"
    if riser and riser != outcome.about:
        return f"{riser} rises to {percent(riser.total)}", QUIET
    return ""


def _said(diagnosis: Diagnosis) -> str:
    return f"{diagnosis.said} ({diagnosis.variable})" if diagnosis.said else str(diagnosis)


def _worth(test: Test) -> str:
    return figure(test.bits / test.cost) if test.cost else "free"


def choices(variable: Variable) -> str:
    measure = f"a number {'from' if variable.range else 'in'} {variable.extent}"
    number = [measure if variable.extent else "a number"] * variable.takes_number
    return words.listing([*variable.states, *number], "or")


def asking(number: int, text: str, hint: str) -> Line:
    return Wrapped([f"{number}. ", (text, NAME), (f" ({hint})", QUIET)], len(f"{number}. "))


@view.register
def question(result: Question, width: int) -> Iterator[Line]:
    variable = result.variable
    cost = "" if variable.cost is None and not variable.needs else f"; cost {result.test.cost:g}"
    yield asking(result.number, result.text, choices(variable) + cost)
    yield from caveats(result.ranking)


@view.register
def reason(result: Reason, width: int) -> Iterator[Line]:
    test, ranking = result.question.test, result.question.ranking
    leading = ranking.leading
    summary = (
        f"{test.variable} should tell {figure(test.bits)} bits for a cost of {test.cost:g}."
        f" Leading: {_said(leading)}, at {percent(leading.total)}. The question is"
    )
    yield prose(summary)
    yield from outcomes([test], leading)[0]
    later = ranking.tests[ranking.tests.index(test) + 1 :]
    if later and (other := later[0]).bits:
        worth = f"{figure(other.bits)} bits for {other.cost:g}"
        yield quiet(f"The next best is {other.variable}: {worth}.")


@view.register
def conclusion(result: Conclusion, width: int) -> Iterator[Line]:
    asked = f" {words.count(len(result.answered), 'answer')}, at a cost of {result.cost:g}."
    skipped = f" Skipped {words.listing(result.skipped)}." if result.skipped else ""
    yield prose(ENDINGS[result.ending], ((asked if result.answered else "") + skipped, QUIET))
    yield from (prose((concluded(result), NAME)), [])
    if result.account:
        yield from (*view(result.account, width), [])
    yield from differential(result.differential, width, is_brief=True)


def concluded(result: Conclusion) -> str:
    found, leading = result.differential, result.leading
    labels = {fault.variable: f" ({fault.label})" for fault in found.faults if fault.label}

    def named(each: Diagnosis) -> str:
        # A grade that is all but the whole fault speaks for it.
        if each.probability >= max(LIKELY, 0.99 * each.total):
            each = each._replace(states=(each.state,), total=each.probability)
        if each.said:
            return f"{_said(each)}, at {percent(each.total)}"
        return f"{each}{labels.get(each.variable, '')}, at {percent(each.total)}"

    if result.likely:
        return f"Conclusion: {'; and '.join(map(named, result.likely))}."
    for states, chance in found.combinations[:1]:
        if not states and chance >= leading.total:
            healthy = percent(chance)
            return f"Most likely there is no fault, at {healthy}. Next likeliest: {named(leading)}."
    return f"No clear conclusion. The best guess: {named(leading)}."
