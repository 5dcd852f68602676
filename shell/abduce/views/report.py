"""The case and its reasoning as one HTML page that needs nothing else."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from abduce.consult.report import Report
from abduce.explain.why import Explanation
from abduce.model.findings import Finding
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.numbers import figure, number, points
from abduce.views import document, time, view
from abduce.views import explanation as why
from abduce.views.account import told
from abduce.views.answers import earlier_steps
from abduce.views.drawing import fill, svg
from abduce.views.interview import caveats
from abduce.views.text import QUIET, Line, Lines, paragraph, plain_text
from abduce.views.wording import named, stories

MOST_TESTS = 5
MOST_NAMED = 8
"""Findings in one row of the account: a page has more room than a terminal."""


@view.register
def written(result: Report, width: int) -> Iterator[Line]:
    subject = f", which explains {result.explains}" if result.explains else ""
    yield from paragraph(f"Wrote {result.path}{subject}.", width)
    for omission in result.omissions:
        yield from paragraph(omission, width, look=QUIET)


@document.register
def page(report: Report, suffix: str) -> str:
    case, explanation, tests = report.case, report.explanation, report.tests
    useful = [test for test in tests.tests if test.bits][:MOST_TESTS] if tests else []
    return fill(
        "report.html",
        network=case.network,
        title=case.network.name or Path(case.base.file).name.partition(".")[0] or "Case report",
        findings=[each for name, each in case.findings.items() if name not in case.recalled],
        now=case.now,
        variables=len(case.base.present),
        earlier=case.now and earlier_steps(case),
        charts=list(map(time.chart, report.histories)),
        course=report.course and (time.headline(report.course), list(time.rows(report.course))),
        interventions=list(case.set_by_hand.values()),
        repairs=list(case.repairs),
        settings=words.listing((str(e[1]) for e in case.entries if e.command == "set"), most=50),
        contents=report,
        explanation=explanation,
        why=explanation and _explained(explanation),
        others=[told(each).headline for each in report.runners_up],
        scene=report.scene,
        drawing=svg(report.scene),
        tests=useful,
        tests_caveat=plain_text(Lines([*caveats(tests)]), 1000) if tests else "",
        named=lambda name, state: named(case.network.variables[name], state),
        phrased=_phrased,
        seen=_seen,
        figure=figure,
        number=number,
        change=points,
        count=words.count,
    )


def _phrased(variable: Variable, state: str | None) -> str:
    """The author's words for a state, or for `weak or dead`, to head a row; empty if none."""
    phrases = dict(variable.phrases)
    states = [state] if state in variable.states else (state or "").split(" or ")
    text = words.either([phrases.get(each, "") for each in states])
    # A word such as pH keeps its case.
    return text[0].upper() + text[1:] if text.partition(" ")[0].islower() else text


def _seen(finding: Finding) -> str:
    """A finding without its variable's name."""
    if finding.state is not None and finding.reading is not None:
        return f"{finding.variable.measure(finding.reading)} ({finding.state})"
    told = str(finding).removeprefix(f"{finding.name} ")
    return f"not {told[3:]}" if told.startswith("!= ") else told.removeprefix("= ")


def _bars(explanation: Explanation, rows: Sequence[Any]) -> list[tuple[Any, float, float]]:
    """Each row, with where its step starts and ends, as a percentage of the bar."""
    levels = [row.level for row in rows]
    low, high = min(levels, default=0), max(levels, default=0)
    if explanation.state is not None:
        # Rare events get the whole width too.
        low, high = 0, 1 if high > 0.3 else high
    places = [100 * (level - low) / (high - low or 1) for level in levels]
    starts = [*(places[:1] if explanation.state is None else [0.0]), *places]
    return list(zip(rows, starts, places, strict=False))


def _explained(explanation: Explanation) -> dict[str, Any]:
    account, lines = told(explanation, MOST_NAMED), why.entries(explanation)
    return {
        "summary": account.headline,
        "account": _bars(explanation, account.rows),
        "closing": account.closing,
        "answer": why.answer(explanation),
        "headings": why.headings(explanation),
        "lines": _bars(explanation, lines),
        "legend": why.legend(explanation, lines),
        "stories": stories(explanation),
        "routes": why.routes(explanation),
        "notes": list(why.notes(explanation)),
    }
