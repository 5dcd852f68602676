"""A plan, the steps of an interview that follows it, and the bill."""

from collections.abc import Iterator

from abduce.diagnosis.plan import HOPELESS, Branch, Course, Plan, Step
from abduce.diagnosis.troubleshooting import Bill, Instruction, part_of
from abduce.support import words
from abduce.support.numbers import percent
from abduce.views import view
from abduce.views.diagnosis import differential
from abduce.views.interview import asking, choices
from abduce.views.text import CAUTION, NAME, QUIET, Line, Part, Wrapped, prose, quiet, table

_LEVELS, _BRANCHES, _RUNNERS_UP = 2, 6, 4
_NOTEWORTHY = 0.0005
BEST_HOPE = "Of the repairs that could still work, it has the best chance for its cost."
ENDINGS = {
    "works": "it works",
    "hopeless": "stop: no repair can help",
    "unlikely": "no repair is likely to help",
    None: "plan again",
}


@view.register
def plan(result: Plan, width: int) -> Iterator[Line]:
    best = result.best
    if not best.step:
        yield prose((ended(result), NAME))
        return
    variable = result.variables[best.step.variable]
    gloss = part_of(variable) if best.step.kind == "repair" else variable.ask or variable.label
    if result.long_shot:
        yield prose((ended(result), CAUTION))
    told = f"{'If you go on' if result.long_shot else 'Next'}, {_named(result, best.step)}"
    yield Wrapped([(told, NAME), f", for {best.cost:g}.", f" {gloss}" if gloss else ""])
    yield from _setups(result, 2)
    if result.long_shot:
        yield quiet(BEST_HOPE)
        return
    rows = list(_tree(result, best, 0))
    yield from table(rows, "<>w>", width, 2, ["", "Chance", "Then", "Cost to go"])
    yield []
    yield prose(f"Expected cost from here: {cost_to_go(result, best)}.")
    if others := [each for each in result.alternatives[:_RUNNERS_UP] if each.step]:
        rows = [[_named(result, c.step), f"{c.cost:g}", _figure(c)] for c in others if c.step]
        yield from table(rows, "w>>", width, 2, ["Or begin with", "Cost", "Expected in all"])
    if result.hopeless >= _NOTEWORTHY:
        yield prose(f"The chance that no repair can help is {_chance(result)}.")
    if result.exact:
        yield quiet("No other plan costs less.")
    else:
        basis = f"The figures are estimates, from {result.samples:,} simulated cases."
        yield prose((f"{basis} A cheaper plan may exist.", CAUTION))


def _tree(result: Plan, course: Course, level: int) -> Iterator[list[Part]]:
    branches = list(outcomes(result, course, "", 1.0))
    for outcome, chance, then in branches[:_BRANCHES]:
        told = _named(result, then.step) if then.step else ENDINGS[then.ending]
        to_go = "" if then.ending else _figure(then)
        yield [f"{'  ' * level}if {outcome}", (percent(chance), QUIET), told, to_go]
        if then.step and level + 1 < _LEVELS:
            yield from _tree(result, then, level + 1)
    if more := len(branches[_BRANCHES:]):
        yield [(f"{'  ' * level}{words.count(more, 'other outcome')}", QUIET), "", "", ""]


def outcomes(result: Plan, course: Course, before: str, share: float) -> Iterator[Branch]:
    """A repair and the checks after it are shown as one step."""
    assert course.step
    name, is_repair = course.step.variable, course.step.kind == "repair"
    is_check = not is_repair and name in result.job.complaints
    for outcome, chance, then in course.branches:
        said = f"{before}, {name} = {outcome}".removeprefix(", ") if is_check else outcome
        checks_on = then.step and then.step.kind == "test"
        checks_on = checks_on and then.step and then.step.variable in result.job.complaints
        if checks_on and (is_repair or is_check):
            yield from outcomes(result, then, said, share * chance)
        else:
            yield Branch(said, share * chance, then)


def _named(result: Plan, step: Step) -> str:
    is_check = step.kind == "test" and step.variable in result.job.complaints
    return f"{'check' if is_check else step.kind} {step.variable}"


def _figure(course: Course) -> str:
    cost = course.expected_cost
    return f"{cost:,.0f}" if cost >= 1000 else f"{cost:.1f}" if cost >= 10 else f"{cost:.3g}"


def cost_to_go(result: Plan, course: Course) -> str:
    return _figure(course) if result.exact else f"about {_figure(course)}"


def _chance(result: Plan) -> str:
    if result.samples and result.hopeless >= HOPELESS:
        return f"estimated at {HOPELESS:.0%} or more"
    return f"{'estimated at ' if result.samples else ''}{percent(result.hopeless)}"


def _setups(result: Plan, indent: int) -> Iterator[Line]:
    for each in result.setups:
        told = f"First: {each.text or each.name} ({each.cost:g} of that cost, paid once)."
        yield Wrapped([" " * indent + told], indent + 2)


def ended(result: Plan) -> str:
    if result.ending == "works":
        return "It works."
    if result.ending == "hopeless":
        return "It still fails, and no repair is left that could help."
    return (
        "No repair is likely to help: the chance that it would still fail after all of them is"
        f" {_chance(result)}."
    )


@view.register
def instruction(result: Instruction, width: int) -> Iterator[Line]:
    if result.plan.long_shot:
        yield prose((f"{ended(result.plan)} Type stop, or try a long shot:", CAUTION))
    replies = "then type done" if result.kind == "repair" else choices(result.variable)
    yield asking(result.number, result.text, f"{replies}; cost {result.cost:g}")
    yield from _setups(result.plan, len(f"{result.number}. "))


def verdict(result: Bill) -> str:
    is_early = result.ending == "stopped"
    return "Stopped early: it is not known to work." if is_early else ended(result.plan)


@view.register
def bill(result: Bill, width: int) -> Iterator[Line]:
    yield prose((verdict(result), NAME))
    if result.skipped:
        yield quiet(f"Skipped {words.listing(result.skipped)}.")
    if result.items:
        rows: list[list[Part]] = [
            [each.kind, (each.name, NAME), each.result, f"{each.cost:g}"] for each in result.items
        ]
        yield []
        yield from table([*rows, ["Total", "", "", (f"{result.cost:g}", NAME)]], "<nc>", width, 2)
    if result.differential and result.ending != "works":
        yield []
        if result.account:
            yield from (*view(result.account, width), [])
        yield from differential(result.differential, width, is_brief=True)
