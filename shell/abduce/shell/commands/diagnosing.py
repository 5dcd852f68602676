"""The commands that find the fault, and what to do about it."""

from abduce.consult.consultation import Consultation
from abduce.shell.commands import findings_of, on_case
from abduce.shell.session import DIAGNOSE, Command, Session
from abduce.shell.syntax import Arguments
from abduce.support import words
from abduce.support.errors import AbduceError
from abduce.support.result import Result


@Command(
    "diagnose [all] [X, Y] [given A = a]",
    DIAGNOSE,
    "rank the faults, and their combinations",
    examples=("diagnose", "diagnose all", "diagnose Battery, PumpBad given Headlights = dim"),
    detail="It shows the faults that matter, and with `all` every one. `given` adds findings for"
    " this question only.",
)
@on_case
def diagnose(case: Consultation, typed: Arguments) -> Result:
    names = list(typed.names)
    # Where a variable has that name, the word must come twice.
    times = sum(name.lower() == "all" for name in names)
    if everything := times > bool(words.match("all", case.network.variables)):
        names.remove(next(name for name in names if name.lower() == "all"))
    return case.diagnose(*names, given=findings_of(case, typed.given), everything=everything)


next_tests = Command(
    "next [X, Y] [given A = a]",
    DIAGNOSE,
    "rank what to observe next",
    examples=("next", "next Battery", "next given NoCrank"),
    detail="By the bits that each observation is expected to tell about the faults, or about"
    " the variables named, for its cost.",
)


decide = Command(
    "decide [given A = a]",
    DIAGNOSE,
    "the best option, and the policy after it",
    detail="For a knowledge base with decisions and utilities, such as the bundled `throat`."
    " `X = option` takes a decision. Until then other answers suppose the best policy, `next`"
    " ranks tests by what the decision would gain, and `sensitivity X` finds where it changes.",
)


plan = Command(
    "plan [given A = a]",
    DIAGNOSE,
    "the cheapest way to get it working",
    examples=("plan",),
    detail="The next test or repair, what follows from each outcome, and the runners-up. It needs a"
    " `complaint` in the knowledge base, and faults with a `repair` cost. `consult` follows it.",
)


@Command(
    "consult [faults] [X, Y]",
    DIAGNOSE,
    "be interviewed, best question first",
    examples=("consult",),
    detail="Answer with a state or a number, or type skip, why, undo or stop. Other commands"
    " still work. It ends when no question is worth much, and explains its conclusion."
    " Where the knowledge base has a complaint and repairs, it follows `plan` until the thing"
    " works: type done after each repair. Where it has decisions, it asks the tests that are worth"
    " their cost, and advises on each. With `faults`, or variables named, it only diagnoses.",
)
def consult(session: Session, typed: Arguments) -> Result:
    from abduce.consult.dialogue import dialogue_for

    case, names = session.consultation, list(typed.names)
    if not names:
        return session.interview(dialogue_for(case))
    if [name.lower() for name in names] == ["faults"]:
        names *= bool(words.match("faults", case.network.variables))
    return session.interview(case.interview(*names))


@Command(
    "mpe [K]",
    DIAGNOSE,
    "the K most probable complete explanations",
    examples=("mpe", "mpe 3"),
    choices=tuple,
)
@on_case
def mpe(case: Consultation, typed: Arguments) -> Result:
    count = typed.names[0] if typed.names else "1"
    if not (count.isascii() and count.isdigit() and len(count) < 10):
        raise AbduceError(
            "syntax",
            f"`mpe` takes a number of explanations, not {count}",
            "`map X, Y` gives the likeliest states of chosen variables",
        )
    return case.mpe(int(count))


most_probable = Command(
    "map X, Y",
    DIAGNOSE,
    "the most probable joint state of these",
    examples=("map Battery, TankEmpty",),
)


conflict = Command("conflict", DIAGNOSE, "how well the findings fit together")
