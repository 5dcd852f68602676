"""`why` and `independent`. The ledger and routes are cells of text that the report shows too."""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from abduce.explain.hypothesis import Factor, side
from abduce.explain.independence import Independence
from abduce.explain.trails import KINDS
from abduce.explain.why import Explanation
from abduce.io.language import notation
from abduce.support import words
from abduce.support.numbers import number, percent, points
from abduce.views import account, view
from abduce.views.text import (
    CAUTION,
    DOWN,
    NAME,
    QUIET,
    UP,
    Line,
    Part,
    paragraph,
    policy_note,
    prose,
    table,
    widths,
)
from abduce.views.versus import Comparison
from abduce.views.wording import Story, amount, factor, named, stories

if TYPE_CHECKING:
    from abduce.explain.ledger import Chain, Move, Row

MOST_LINES = 16
"""In a longer ledger, each run of findings that do little is folded into one line."""
MOST_ROUTES = 5
MOST_MOVES = 4
LONGEST_TRAIL = 12
_FLAGS = {
    "discounted": ("*", "says under half as much once the other findings are known"),
    "flips": ("±", "points one way or the other, depending on what else is known"),
}
_ROOM_FOR_FINDINGS = 18
"""With less than this left, the ledger does without its column of kinds."""


@view.register
def why(result: Explanation, width: int) -> Iterator[Line]:
    yield from account.lines(result, width, Comparison if result.versus else account.Teller)
    yield from policy_note(result.following)
    if not result.full:
        return
    yield []
    header, kind = answer(result), kind_of_reasoning(result)
    if len(header) + 3 + len(kind) <= width:
        yield [(header, NAME), "   ", (kind, QUIET)]
    else:
        yield from paragraph(header, width, look=NAME)
        yield from paragraph(kind, width, 2, QUIET)
    if result.kinds:
        yield from _ledger(result, width)
    for story in stories(result):
        yield []
        yield from _story(story, width)
    if told := routes(result):
        yield []
        yield [("How the findings reach it", NAME)]
        for route in told:
            yield from paragraph(route.trail, width, 2, hang=2, aside=f"({route.standing})")
            yield from paragraph(route.moves, width, 4, QUIET)
    closing = [(note, QUIET) for note in notes(result)]
    closing += [(limit, CAUTION) for limit in result.limits]
    if closing:
        yield []
    for note, look in closing:
        yield from paragraph(note, width, look=look)


@view.register
def independence(result: Independence, width: int) -> Iterator[Line]:
    verdict = "independent" if result.independent else "not independent"
    given = f", given {words.listing(result.given)}" if result.given else ""
    yield prose(f"{result.x} and {result.y} are ", (verdict, NAME), f"{given}.")
    if result.trail:
        yield prose(f"  Active trail: {drawn(result.trail, result.forwards, result.known)}")
        for effect, opener in result.openers[:3]:
            cause = "it is given" if opener == effect else f"{opener}, below it, is given"
            yield prose(f"  It passes the common effect {effect} because {cause}.")
    elif result.blocker:
        yield prose(f"  Every trail between them is blocked, the shortest at {result.blocker}.")
    else:
        yield prose("  No active trail joins them.")
    yield from (prose(f"  The finding on {name} itself is set aside.") for name in result.set_aside)


def _ledger(result: Explanation, width: int) -> Iterator[Line]:
    lines = entries(result)
    rows: list[list[Part]] = [[(each, QUIET) for each in headings(result)]]
    for line in lines:
        look = QUIET if line.is_slight else ""
        way = DOWN if line.change.startswith("-") else UP
        rows.append(
            [
                (line.finding, look),
                (line.kind, QUIET),
                (line.value, look),
                (line.change, look or way),
                *((cell, look) for cell in (line.step, line.alone, line.last)),
                (line.marks, CAUTION),
            ]
        )
    first, *others = widths(rows, 8)
    if 2 + min(first, _ROOM_FOR_FINDINGS) + sum(size + 2 for size in others if size) > width:
        rows = [[row[0], "", *row[2:]] for row in rows]
    yield from table(rows, "w<>>>>><", width, 2)
    for key in legend(result, lines):
        yield from paragraph(key, width, 2, QUIET, hang=2)


def _story(story: Story, width: int) -> Iterator[Line]:
    yield from paragraph(story.headline, width, look=NAME)
    tail = max(len(figures.split()[-1]) for _, figures, _ in story.steps)
    rows: list[list[Part]] = []
    for statement, figures, odds in story.steps:
        before, after = figures.split(" → ")
        rows.append([statement, f"{before} → {after:>{tail}}", (odds, QUIET)])
    yield from table(rows, "w><", width, 2)
    yield from paragraph(story.remarks, width, 2)
    yield from paragraph(story.small_print, width, 2, QUIET)


def answer(explanation: Explanation) -> str:
    value = amount(explanation, explanation.posterior)
    if deviations := explanation.deviations:
        return f"{explanation.variable} = {value} ± {amount(explanation, deviations[1])}"
    relation = f"{value[0]} {value[1:]}" if value[0] in "<>" else f"= {value}"
    return f"P({notation.event(explanation.variable, *explanation.states)}) {relation}"


def kind_of_reasoning(explanation: Explanation) -> str:
    """The pattern, with its parts if it is mixed."""
    text = explanation.pattern
    if text == "mixed":
        text += f" ({', '.join(kind for kind in KINDS if kind in explanation.kinds.values())})"
    if any(trace.verdict == "explained-away" for trace in explanation.traces):
        text += ", with explaining away"
    return text


def notes(explanation: Explanation) -> Iterator[str]:
    """What was left out, and why."""
    if names := explanation.screened_off:
        yield f"Irrelevant, as screened off by other findings: {words.listing(names)}."
    if names := explanation.unlinked:
        yield f"Irrelevant, with no active link to {explanation.variable}: {words.listing(names)}."
    if fixed := [str(each) for each in explanation.fixed if each.name != explanation.variable]:
        yield f"Held fixed throughout, in the prior too: {words.listing(fixed)}."
    if untold := len(explanation.traces) - sum(len(each.traces) for each in stories(explanation)):
        yield f"Not shown: {words.count(untold, 'lesser interaction')} between causes."


class Entry(NamedTuple):
    finding: str
    kind: str
    level: float
    """The value as a number."""
    value: str
    change: str = ""
    step: str = ""
    alone: str = ""
    last: str = ""
    marks: str = ""
    is_slight: bool = False
    """Whether the finding does little, wherever it stands."""


def headings(explanation: Explanation) -> tuple[str, ...]:
    if explanation.state is None:
        return "finding", "kind", "mean", "change", "", "alone", "last"
    return "finding", "kind", "P", "change", "odds ×", "alone", "last"


def entries(explanation: Explanation) -> list[Entry]:
    """The prior, then the findings. Changes are between rounded values, so that they add up."""
    shown = [Entry("(prior)", "", explanation.prior, amount(explanation, explanation.prior))]

    def line(finding: str, kind: str, value: float, *effects: Factor) -> Entry:
        change = _change(explanation, shown[-1].level, value)
        cells = [_effect(explanation, each) for each in effects]
        step, alone, last = cells + [""] * (3 - len(cells))
        step = "" if explanation.state is None else step
        return Entry(finding, kind, value, amount(explanation, value), change, step, alone, last)

    for run in _runs(explanation.ledger):
        row = run[-1]
        if len(run) > 1:
            shown.append(line(f"({len(run)} weaker findings)", row.kind, row.value))
            continue
        own = line(str(row.finding), row.kind, row.value, row.step, row.alone, row.last)
        marks = "".join(_FLAGS[flag][0] for flag in row.flags)
        shown.append(own._replace(marks=marks, is_slight=not side(row.strength) and not marks))
    if rest := explanation.remainder:
        others = f"({words.count(len(rest.findings), 'other finding')})"
        shown.append(line(others, "", explanation.posterior, rest.step))
    return shown


def legend(explanation: Explanation, shown: Sequence[Entry]) -> list[str]:
    effect = "change" if explanation.state is None else "odds ×"
    columns = [f"alone, last: its {effect} with no other finding, and with all the others"]
    return (columns if len(explanation.ledger) > 1 else []) + [
        f"{mark} {flag}: {meaning}"
        for flag, (mark, meaning) in _FLAGS.items()
        if any(mark in line.marks for line in shown)
    ]


def _runs(rows: Sequence["Row"]) -> Iterator[list["Row"]]:
    """Each row by itself, but for neighbours of one kind that are too many and too weak to show."""
    strongest = sorted(rows, key=lambda row: -abs(row.strength))[:MOST_LINES]
    kept = {
        row.variable
        for row in strongest
        if len(rows) <= MOST_LINES or side(row.strength) or row.flags
    }
    run: list[Row] = []
    for row in rows:
        if run and (
            run[-1].kind != row.kind or not kept.isdisjoint((run[-1].variable, row.variable))
        ):
            yield run
            run = []
        run.append(row)
    if run:
        yield run


def _change(explanation: Explanation, before: float, after: float) -> str:
    if explanation.state is not None:
        return points(before, after)
    shift = float(amount(explanation, after)) - float(amount(explanation, before))
    return amount(explanation, shift, "+") if shift else ""


def _effect(explanation: Explanation, effect: Factor) -> str:
    if explanation.state is not None:
        return factor(effect)
    shift = amount(explanation, effect or 0, "+")
    return shift if float(shift) else "0"


class Route(NamedTuple):
    trail: str
    standing: str
    """Whether it is the only one."""
    moves: str
    """What happens along it, from the finding to the target."""


def routes(explanation: Explanation) -> list[Route]:
    """The trails of the strongest findings, in the ledger's order. A lone link needs no telling."""
    rows = [row for row in explanation.ledger if row.chain and len(row.chain.trail) > 2]
    strongest = sorted(rows, key=lambda row: -abs(row.strength))[:MOST_ROUTES]
    return [_route(explanation, row.chain) for row in rows if row.chain and row in strongest]


def drawn(trail: Sequence[str], forwards: Sequence[bool], known: Collection[str]) -> str:
    """`Sprinkler → [Grass] ← Rain`, with the observed variables in brackets."""
    names = [f"[{name}]" if name in known else name for name in trail]
    links = [f"{'→' if on else '←'} {name}" for on, name in zip(forwards, names[1:], strict=True)]
    if len(links) > LONGEST_TRAIL:
        links[4:-4] = [f"… {len(links) - 8:,} more …"]
    return " ".join([names[0], *links])


def _route(explanation: Explanation, chain: "Chain") -> Route:
    moves = [told for move in reversed(chain.moves) if (told := _move(explanation, move))]
    if len(moves) > MOST_MOVES:
        moves[MOST_MOVES - 1 :] = [f"further on {moves[-1]}"]
    standing = "the only route" if chain.only else "one of several routes"
    return Route(drawn(chain.trail, chain.forwards, chain.known), standing, ", then ".join(moves))


def _move(explanation: Explanation, move: "Move") -> str:
    before, after = (
        number(value, move.unit) if move.state is None else percent(value)
        for value in (move.before, move.after)
    )
    subject = named(explanation.variables[move.variable], move.state)
    return "" if before == after else f"{subject} {before} → {after}"
