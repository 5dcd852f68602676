"""The commands that keep the case and put questions to it."""

from collections.abc import Callable

from abduce.consult.changes import Change
from abduce.consult.consultation import Consultation
from abduce.consult.record import Record, checked_setting
from abduce.shell import syntax
from abduce.shell.commands import event_of, findings_of, on_case, settings_of
from abduce.shell.session import ANY, ASK, CASE, NEEDS_TIME, Command, Session
from abduce.shell.syntax import Arguments, Term
from abduce.support.errors import AbduceError
from abduce.support.result import Result


@Command(
    "observe X = s, Y, not Z",
    CASE,
    "enter findings, all or none",
    "terms",
    examples=(
        "observe NoStart, not NoCrank",
        "Headlights = dim",
        "observe Battery != dead",
        "observe GaugeEmpty likelihood yes = 0.9, no = 0.3",
    ),
    detail="`X` and `not X` mean yes and no, and the word `observe` may be left out before `X = s`."
    " `!=` rules a state out. `likelihood` enters an uncertain report, as the chance of that"
    " report in each state. A new finding on a variable replaces the old one.",
    takes_step=True,
)
@on_case
def observe(case: Consultation, typed: Arguments) -> Result:
    return _at(case, typed, lambda then: then.enter(findings_of(then, typed.terms)))


@Command(
    "do X = s",
    CASE,
    "intervene: set X, and cut the links into it",
    "terms",
    takes=(1, ANY),
    examples=("do Battery = ok",),
    detail="Setting a variable says nothing about its causes, as seeing it would. It is refused"
    " while X's effects have findings, since those were seen before the intervention:"
    " then `repair` changes X from now on, and `P(Y | do(X = s))` asks what would have happened.",
)
@on_case
def do(case: Consultation, typed: Arguments) -> Result:
    return case.do(settings_of(case, typed.terms))


repair = Command(
    "repair X [= s]",
    CASE,
    "put a fault right, from now on",
    "terms",
    examples=("repair PumpBad", "repair Battery = ok"),
    detail="X goes into its first state that is not a fault, unless you name one. Earlier"
    " findings stay true of the time before; later findings, and every question, are about now."
    " Nothing changes unless the repair gives it a reason to.",
)


@Command(
    "again X = s",
    CASE,
    "a second, independent reading of a test",
    "terms",
    takes=(1, ANY),
    examples=("again not NoStart",),
    detail="Both readings count, whereas `observe` replaces the first. The test must have no"
    " effects.",
)
@on_case
def again(case: Consultation, typed: Arguments) -> Result:
    finding, *others = syntax.findings(case.network, typed.terms, {})
    if others:
        raise syntax.misuse("`again` takes one reading at a time", "again X = s")
    return case.again(finding)


@Command(
    "set [PARAMETER = NUMBER]",
    CASE,
    "change parameters, or list them",
    "terms",
    takes=(0, ANY),
    examples=("set",),
    detail="`set wear = 3e-5, P1.hours = 12000` works out afresh every probability and cost that"
    " depends on them, and keeps the case. The file does not change. `retract wear` goes back to"
    " the declared value.",
)
@on_case
def set_parameters(case: Consultation, typed: Arguments) -> Result:
    values: dict[str, float] = {}
    for term in typed.terms:
        if term.operator != "=" or term.negated:
            raise AbduceError("syntax", "`set` takes a number", f"write `set {term.name} = NUMBER`")
        if term.name in values:
            raise AbduceError("syntax", f"{term.name} is set twice", "give it one value")
        checked_setting(case.case.base, term.name, 0)
        values[term.name] = syntax.number(term.value)
    return case.set(values) if values else case.parameters()


@Command(
    "retract X, Y",
    CASE,
    "take back findings, interventions or repairs",
    examples=("retract NoStart",),
    takes_step=True,
)
@on_case
def retract(case: Consultation, typed: Arguments) -> Result:
    return _at(case, typed, lambda then: then.retract(*typed.names))


undo = Command("undo", CASE, "take back the latest change")


reset = Command("reset", CASE, "clear the case")


evidence = Command("evidence", CASE, "list the case")


@Command(
    "step [N]",
    CASE,
    "move the present on, in time",
    detail="Time starts at step 0. Findings and questions are about the present, unless they end"
    " in `at N`, as `observe`, `retract`, `query`, `beliefs` and `expect` may." + NEEDS_TIME,
    choices=tuple,
)
def step(session: Session, typed: Arguments) -> Result:
    return session.consultation.step(*map(syntax.step_number, typed.names))


@Command(
    "query X [= s], Y [given A = a]",
    ASK,
    "posteriors, and the kind of reasoning",
    "question",
    examples=("query Battery", "query TankEmpty = yes given GaugeEmpty"),
    detail="`given` adds findings, or `do(X = s)`, for this query only. If X's effects have"
    " findings, `do` asks what would have happened had X been s. The reasoning is causal (from"
    " causes), diagnostic (from effects), intercausal (between causes of one effect) or mixed.",
    takes_step=True,
)
@on_case
def query(case: Consultation, typed: Arguments) -> Result:
    return _posteriors(case, typed)


@Command(
    "P(X = s, Y = t | A = a)",
    ASK,
    "the probability that all of them hold",
    "probability",
    examples=(
        "P(Battery = dead | NoCrank)",
        "P(TankEmpty, not PumpBad)",
        "P(Battery != ok)",
        "P(PumpBad | do(Headlights = off))",
    ),
    takes_step=True,
)
@on_case
def probability(case: Consultation, typed: Arguments) -> Result:
    first, *others = typed.terms
    if all(term.is_bare for term in typed.terms):
        variables = [case.network.variable(term.name) for term in typed.terms]
        if not all(each.is_yes_no for each in variables):
            if not others:
                return _posteriors(case, typed)
            if typed.at is None:
                names = [each.name for each in variables]
                return case.joint(names, given=findings_of(case, typed.given))
    if others or first.operator not in ("", "=") or (first.operator and first.negated):
        return _chance(case, typed)
    focus = {first.name: syntax.state_of(case.network.variable(first.name), first)}
    return case.answer(focus, given=findings_of(case, typed.given), at=typed.at)


joint = Command(
    "joint X, Y [given A = a]", ASK, "the joint posterior", examples=("joint Battery, TankEmpty",)
)


@Command(
    "beliefs [X, Y]",
    ASK,
    "all posteriors, as bars",
    examples=("beliefs", "beliefs Battery, PumpBad"),
    takes_step=True,
)
@on_case
def beliefs(case: Consultation, typed: Arguments) -> Result:
    return case.overview(*typed.names, at=typed.at)


@Command(
    "why [not] [X [= s]] [vs Y] [in full]",
    ASK,
    "how the findings led to this belief",
    "why",
    takes=(0, 2),
    examples=(
        "why TankEmpty",
        "why not PumpBad",
        "why Battery vs StarterBad",
        "why Battery in full",
        "why",
    ),
    detail="Shows how the findings moved the belief, where one cause explains away the signs of"
    " another, and what could change the answer. `not` leads with what speaks against it, `vs`"
    " tells two apart, and `in full` adds each finding's weight and route. Alone, it explains the"
    " leading fault, and names the findings which that leaves unexplained.",
)
@on_case
def why(case: Consultation, typed: Arguments) -> Result:
    terms, full = [*map(Term, typed.names), *typed.terms], "full" in typed.options
    if not terms:
        return case.why(full=full)
    if terms[1:] and terms[1].negated:
        raise syntax.misuse("`vs` does not go with `not`", "why A vs B")

    def subject(term: Term) -> tuple[str, str | tuple[str, ...] | None]:
        if term.others:
            return term.name, (term.value, *term.others)
        return syntax.focus(case.network, term._replace(negated=False))

    first, *other = map(subject, terms)
    return case.why(*first, vs=next(iter(other), None), against=terms[0].negated, full=full)


@Command(
    "independent X, Y [given Z]",
    ASK,
    "whether X can tell anything about Y",
    takes=(2, 2),
    examples=("independent Battery, PumpBad", "independent Battery, NoStart given NoCrank"),
    detail="Reads the links alone (d-separation), given the findings and Z. If X and Y are"
    " dependent, it shows an active trail between them.",
)
@on_case
def independent(case: Consultation, typed: Arguments) -> Result:
    x, y = typed.names
    return case.independent(x, y, [term.name for term in typed.given])


@Command(
    "expect X = s ~ 0.25 [within 0.001] [given A = a]",
    ASK,
    "fail unless that holds",
    "expectation",
    examples=(
        "expect TankEmpty ~ 0.1776",
        "expect TankEmpty = yes ~ 35% within 1% given GaugeEmpty",
        "expect PumpBad < 10%",
        "expect Battery leads given NoCrank",
    ),
    detail="In place of `~`, a bound takes <, <=, > or >= with a space before it, and `leads` means"
    " first in `diagnose`."
    " The tolerance is half a unit of the last digit written, and at most 0.005, unless"
    " `within` gives one. For a real variable, the states are `mean` and `sd`.",
    takes_step=True,
)
@on_case
def expect(case: Consultation, typed: Arguments) -> Result:
    given = findings_of(case, typed.given)
    if "leads" in typed.options:
        _require_present(case, typed)
        return case.expect_leads(*syntax.focus(case.network, typed.terms[0]), given=given)
    expected, within = typed.options["expected"], typed.options.get("within")
    value = syntax.number(expected)
    if relation := typed.options.get("relation"):
        return case.expect_bound(*event_of(case, typed), relation, value, given=given, at=typed.at)
    tolerance = syntax.number(within) if within else syntax.tolerance(expected)
    return case.expect(*event_of(case, typed), value, tolerance, given=given, at=typed.at)


@Command(
    "history X [to N]",
    ASK,
    "X at every step, as a chart",
    takes=(1, 3),
    detail="It is given all the findings. Past the present, it is a prediction." + NEEDS_TIME,
)
def history(session: Session, typed: Arguments) -> Result:
    name, *rest = typed.names
    if rest and (len(rest) < 2 or rest[0].lower() != "to"):
        raise syntax.misuse("`history` takes one variable", "history X [to N]")
    return session.consultation.history(name, *map(syntax.step_number, rest[1:]))


def _posteriors(case: Consultation, typed: Arguments) -> Result:
    given = findings_of(case, typed.given)
    if typed.terms[0].operator in ("!=", "or"):
        return _chance(case, typed)
    focus: dict[str, str | None] = {}
    for term in typed.terms:
        name, state = syntax.focus(case.network, term)
        focus[name] = None if name in focus else state
    return case.answer(focus, given=given, at=typed.at)


def _at(case: Consultation, typed: Arguments, edit: Callable[[Record], Change]) -> Result:
    return edit(case) if typed.at is None else case.at(typed.at, edit)


def _require_present(case: Consultation, typed: Arguments) -> None:
    if typed.at not in (None, case.now):
        message = "at another step, each variable is asked about by itself"
        raise AbduceError("not-applicable", message, f"write `query X, Y at {typed.at}`")


def _chance(case: Consultation, typed: Arguments) -> Result:
    _require_present(case, typed)
    if any(term.operator == "likelihood" for term in typed.terms):
        raise AbduceError("syntax", "a likelihood is a finding, and has no probability")
    event = syntax.findings(case.network, typed.terms, {})
    return case.probability(event, given=findings_of(case, typed.given))
