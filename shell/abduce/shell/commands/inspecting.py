"""The commands about the knowledge base itself, and how it is worked out."""

from abduce.consult.consultation import Consultation
from abduce.consult.notices import Notice
from abduce.inference import methods
from abduce.shell import filing
from abduce.shell.commands import on_case
from abduce.shell.session import MODEL, Command, Session
from abduce.shell.syntax import Arguments
from abduce.support.result import Result


@Command(
    "coverage [X, Y] [samples N] [seed S]",
    MODEL,
    "how well the tests find each fault",
    "simulation",
    examples=("coverage", "coverage Battery, TankEmpty samples 100 seed 1"),
    detail="Simulates cases of each fault that fit the findings, and interviews them as `consult`"
    " would. It also lists the faults that no test tells apart, and the tests that never help.",
)
@on_case
def coverage(case: Consultation, typed: Arguments) -> Result:
    samples, seed = typed.whole_number("samples"), typed.whole_number("seed")
    return case.coverage(*typed.names, samples=samples, seed=seed or 0)


show = Command(
    "show [X]", MODEL, "the variables, or one with its numbers", examples=("show", "show Battery")
)


@Command(
    "graph [FILE] [replace] [about X, Y]",
    MODEL,
    "draw the network, here or in .svg or .dot",
    "graph",
    examples=("graph", "graph about TankEmpty", "graph car.svg"),
    detail="`about` draws only what bears on those variables."
    " A file that holds something else is kept, unless you write `replace`.",
    endings=(".svg", ".dot"),
)
def graph(session: Session, typed: Arguments) -> Result:
    if not typed.path:
        return session.consultation.graph(about=typed.names)
    with filing.drawing(session, typed, "graph") as path:
        return session.consultation.graph(
            path, about=typed.names, replace="replaces" in typed.options
        )


importance = Command(
    "importance [X [= s]]",
    MODEL,
    "how much each fault matters to an event",
    "terms",
    examples=("importance NoStart",),
    detail="Gives each fault's Birnbaum importance, criticality, risk achievement and risk"
    " reduction. With no X, the event is a fault tree's top event, or the complaint.",
)


sensitivity = Command(
    "sensitivity X [= s]",
    MODEL,
    "the numbers that this belief hangs on",
    "terms",
    examples=("sensitivity Battery = dead",),
    detail="Each comes with its line in the file, and the value at which the leading state"
    " changes.",
)


formula = Command(
    "formula X [= s]",
    MODEL,
    "the posterior in terms of the parameters",
    "terms",
    examples=("formula TankEmpty",),
)


bounds = Command(
    "bounds X [= s]",
    MODEL,
    "its range over the parameters' intervals",
    "terms",
    examples=("bounds TankEmpty",),
)


@Command(
    "engine [NAME] [samples N] [seed S]",
    MODEL,
    "list the inference methods, or pick one",
    "engine",
    examples=("engine", "engine likelihood-weighting samples 50000 seed 1", "engine auto"),
    detail="The engine answers `query`, `beliefs` and `expect`. The other commands are exact.",
    choices=lambda: methods.NAMES,
)
@on_case
def engine(case: Consultation, typed: Arguments) -> Result:
    if typed == Arguments():
        return case.engines()
    samples, seed = typed.whole_number("samples"), typed.whole_number("seed")
    if typed.names:
        case.use_engine(typed.names[0], samples, seed or 0)
    else:
        old = case.method
        samples = old.samples if samples is None else samples
        case.use_engine(old.name, samples, old.seed if seed is None else seed)
    method = case.method
    settings = f", with {method.samples:,} samples" if method.samples else ""
    settings += f" {'and' if settings else 'with'} seed {method.seed}" if method.seed else ""
    data = {"engine": method.name, "samples": method.samples, "seed": method.seed}
    return Notice(f"The engine is {method.name}{settings}.", data)


messages = Command("messages [X]", MODEL, "the λ and π messages of a polytree")
