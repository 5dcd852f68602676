"""The best option and its reasons, what tests are worth to it, and where it would change."""

import math
from collections.abc import Iterator, Sequence

from abduce.diagnosis.deciding import Decided, Prompt
from abduce.diagnosis.decision import Recommendation, Rule, Worths
from abduce.diagnosis.thresholds import Thresholds
from abduce.io.language import notation
from abduce.support import words
from abduce.support.numbers import percent, steady, three_digits
from abduce.views import view
from abduce.views.interview import asking, choices
from abduce.views.text import CAUTION, NAME, QUIET, UP, Line, Part, paragraph, prose, quiet, table

MOST_RULES, MOST_ROWS, MOST_PARTS = 8, 12, 4


def amount(value: float, scale: float = 0.0, sign: str = "") -> str:
    """Five digits, and never an exponent for a sum of money. Noise beside `scale` reads 0."""
    if abs(value) <= 1e-11 * scale:
        return "0"
    return (
        f"{steady(value):{sign},.0f}" if 1e4 <= abs(value) < 1e15 else f"{steady(value):{sign}.5g}"
    )


@view.register
def recommendation(result: Recommendation, width: int) -> Iterator[Line]:
    name, scale = result.decision, result.problem.scale
    utility = amount(result.utility, scale)
    if name is None:
        yield [f"No decision is open. The expected utility is {utility}."]
        return
    policy = dict(result.policy)
    if result.best is None:
        awaited = words.listing(result.awaited)
        yield from paragraph(f"{name} is next, and may hang on {awaited}.", width, look=NAME)
        yield from paragraph(f"The best policy has an expected utility of {utility}.", width)
    else:
        del policy[name]
        yield from _best(result, width)
    for decision, rules in policy.items():
        yield []
        yield from _rules(decision, rules, "" if decision == name else "Then ", width)


def _best(result: Recommendation, width: int) -> Iterator[Line]:
    scale, options = result.problem.scale, result.options or {}
    best = notation.event(str(result.decision), str(result.best))
    yield ["Best: ", (best, NAME), f", expected utility {amount(result.utility, scale)}"]
    names = list(result.problem.network.utilities)
    names = names if 1 < len(names) <= MOST_PARTS and sum(map(len, names)) < width / 2 else []
    rows: list[list[Part]] = [
        [
            (option, NAME if option == result.best else ""),
            amount(options[option], scale),
            *((amount(result.parts[option][name], scale), QUIET) for name in names),
        ]
        for option in sorted(options, key=lambda o: (o != result.best, -steady(options[o])))
    ]
    yield from table(rows, "n>" + ">" * len(names), width, 2, ["option", "utility", *names])
    yield from ([], *paragraph(" ".join(reasons(result)), width)) if result.runner_up else ()


def reasons(result: Recommendation) -> Iterator[str]:
    name, best, other = str(result.decision), str(result.best), str(result.runner_up)
    scale, parts = result.problem.scale, result.parts
    winner, loser = notation.event(name, best), notation.event(name, other)
    if not result.lead:
        yield f"{winner} and {loser} are equally good."
        return
    leads = {each: parts[best][each] - parts[other][each] for each in parts[best]}
    ranked = sorted(leads, key=lambda each: -steady(abs(leads[each])))
    sides = [
        f"{verb} {words.listing(listed, most=3)}"
        for verb, sign in (("gains", 1), ("loses", -1))
        if (
            listed := [
                f"{amount(sign * leads[each])} on {each}"
                for each in ranked
                if sign * leads[each] > 1e-11 * scale
            ]
        )
    ]
    detail = f": it {', but '.join(sides)}" if len(leads) > 1 and sides else ""
    yield f"{winner} beats {loser} by {amount(result.lead)}{detail}."
    if gamble := result.gamble:
        variable = result.problem.network.variables[gamble.variable]
        for verb, sign in ("It is better", 1), ("It is worse", -1):
            cases = [
                f"by {amount(sign * lead)} if {variable.said(variable.states.index(state))}"
                f" ({percent(chance)})"
                for state, (chance, lead) in gamble.states.items()
                if sign * lead > 1e-11 * scale
            ]
            yield from [f"{verb} {words.listing(cases, most=3)}."] * bool(cases)


def _rules(name: str, rules: Sequence[Rule], lead: str, width: int) -> Iterator[Line]:
    if not rules[0].when:
        yield [lead, (notation.event(name, rules[0].option), NAME), " in any case."]
        return
    likeliest = sorted(rules, key=lambda rule: -steady(rule.probability))[:MOST_RULES]
    rows: list[list[Part]] = [
        [
            (rule.option, NAME),
            "if " + " and ".join(notation.event(n, *states) for n, states in rule.when.items()),
            (percent(rule.probability), QUIET),
        ]
        for rule in rules
        if rule in likeliest
    ]
    yield [lead, (notation.name(name), NAME), ":"]
    yield from table(rows, "nw>", width, 2)
    if (rest := 1 - math.fsum(rule.probability for rule in likeliest)) > 1e-9 or rules[MOST_RULES:]:
        yield [(f"  and more rules, for {percent(max(rest, 1e-9))} of cases: see --json", QUIET)]


@view.register
def worths(result: Worths, width: int) -> Iterator[Line]:
    best = result.tests[0] if result.tests and result.tests[0].net > 0 else None
    if best:
        yield [f"Before deciding {result.decision}, find out ", (best.variable, NAME), "."]
        yield from paragraph(best.question, width, 2, QUIET)
        by_option: dict[str, list[str]] = {}
        for state, option in best.choices.items():
            by_option.setdefault(option, []).append(state)
        for option, states in by_option.items() if len(by_option) > 1 else ():
            choice = notation.event(result.decision, option)
            yield from paragraph(
                f"If {notation.event(best.variable, *states)}: {choice}.", width, 2
            )
    elif result.tests:
        yield [f"No test is worth its cost before deciding {result.decision}."]
    else:
        yield [f"There is no further test to make before deciding {result.decision}."]
    rows: list[list[Part]] = [
        [
            test.variable,
            amount(test.gain),
            amount(test.cost),
            (amount(test.net, 0, "+"), UP if test.net > 0 else QUIET),
        ]
        for test in result.tests[:MOST_ROWS]
    ]
    if rows:
        yield []
        yield from table(rows, "n>>>", width, 2, ["test", "gain", "cost", "net"])
        more = f" --json has all {len(result.tests):,}." * (len(result.tests) > MOST_ROWS)
        yield quiet(f"Gains are in expected utility, which is now {amount(result.utility)}.{more}")
    if result.awaited:
        yield quiet(f"Known by then in any case: {words.listing(result.awaited)}.")


@view.register
def prompt(result: Prompt, width: int) -> Iterator[Line]:
    if result.kind == "decision":
        advice = result.advice
        yield from _best(advice, width) if advice.options else [prose(no_advice(advice))]
        yield []
    cost = f"; cost {result.worths.tests[0].cost:g}" if result.worths else ""
    yield asking(result.number, result.text, choices(result.variable) + cost)


def no_advice(advice: Recommendation) -> str:
    return f"There is no advice without {words.listing(advice.awaited)}, on which the choice hangs."


@view.register
def decided(result: Decided, width: int) -> Iterator[Line]:
    headline, lines = outcome(result)
    yield from (prose((headline, NAME)), *map(prose, lines))


def outcome(result: Decided) -> tuple[str, list[str]]:
    """A headline, and the lines below it."""
    advice = result.advice
    lines = [f"{e.variable.label or e.name}: you chose {e.state}." for e in result.taken]
    lines.append(f"The expected utility is {amount(advice.utility, advice.problem.scale)}.")
    if advice.decision:
        return "Stopped early: a decision is still open.", lines
    return lines.pop(-2) if result.taken else "No decision is open.", lines


@view.register
def thresholds(result: Thresholds, width: int) -> Iterator[Line]:
    choice = (notation.event(result.variable, result.leading), NAME)
    if not result.entries:
        yield [choice, " stays best, whichever one number is changed."]
    else:
        yield [choice, " is best. Any one of these changes would alter that:"]
    rows: list[list[Part]] = [
        [
            each.description,
            _figure(each.value),
            f"{'above' if each.is_above else 'below'} {_figure(each.turn)}",
            each.option,
            (str(each.line or ""), QUIET),
        ]
        for each in result.entries[:MOST_ROWS]
    ]
    if rows:
        yield from table(rows, "w><<>", width, 2, ["number", "now", "if", "best", "line"])
    if more := len(result.entries) - len(rows):
        yield quiet(f"The nearest come first; --json has {more:,} more.")
    if result.examined < result.total:
        note = f"Only {result.examined:,} of the {result.total:,} numbers could be examined."
        yield [(note, CAUTION)]


def _figure(value: float) -> str:
    return three_digits(value) if 0 < value < 1 else amount(value)
