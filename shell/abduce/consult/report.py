"""What goes into a report. A part that cannot be had is left out, with the reason."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from abduce.consult.case import Case
from abduce.consult.changes import Change
from abduce.consult.drawing import IN_REPORT, Scene, Standing, scene, suffix
from abduce.consult.timing import History, explained, histories
from abduce.diagnosis.decision import recommend, worth_knowing
from abduce.diagnosis.differential import Differential, diagnose
from abduce.diagnosis.faults import diagnoses, probability_of
from abduce.diagnosis.next_test import NextTests, next_tests
from abduce.explain.course import Course
from abduce.explain.doubts import leading
from abduce.explain.why import Explanation
from abduce.support import files
from abduce.support.caching import cached_property
from abduce.support.errors import AbduceError
from abduce.support.numbers import steady
from abduce.support.result import Result

MOST_RANKED = 8
RUNNERS_UP = 3
MOST_CHECKED = 100


class Ranked(NamedTuple):
    variable: str
    state: str | None
    """None for a real variable, whose figures are means."""
    prior: float
    posterior: float
    sd: float = 0.0
    to_explain: tuple[str, ...] = ()


@dataclass(eq=False, repr=False)
class Report(Result):
    case: Case
    path: str
    notes: Sequence[str] = ()
    """The user's comments on the case."""
    ranking: Sequence[Ranked] = ()
    """The likeliest faults; where none are marked, the beliefs that rose most."""
    ranks_faults: bool = False
    unranked: int = 0
    caveat: str = ""
    """Set if the ranking is an estimate."""
    differential: Differential | None = None
    explanation: Explanation | None = None
    runners_up: Sequence[Explanation] = ()
    tests: NextTests | None = None
    omissions: tuple[str, ...] = ()
    advice: Sequence[Result] = ()
    """The best option, and what further tests are worth to it."""
    histories: Sequence[History] = ()
    course: Course | None = None
    """Through time, it takes the place of the explanation."""

    @property
    def explains(self) -> str | None:
        account = self.explanation or self.course
        return self.case.plain(account.variable) if account else None

    @cached_property
    def scene(self) -> Scene:
        wanted = filter(None, [self.explains, *(each.variable for each in self.ranking[:3])])
        return scene(self.case, self.explanation, list(wanted), most=IN_REPORT)

    @cached_property
    def surprises(self) -> list[str]:
        """The notices that these findings would draw, entered one by one."""
        case, entered = self.case, list(self.case.findings.items())
        # Each takes several queries, so a very long case is asked about its latest only.
        counts = range(max(len(entered) - MOST_CHECKED, 0), len(entered) + 1)
        steps = pairwise(
            case.having({**case.premises, **dict(entered[:count])}) for count in counts
        )
        return [notice for step in steps if (notice := Change(*step).surprise())]

    def to_json(self) -> dict[str, Any]:
        return {"file": self.path, "explains": self.explains, "omissions": list(self.omissions)}

    @contextmanager
    def attempting(self, part: str) -> Iterator[None]:
        try:
            yield
        except AbduceError as error:
            self.omissions += (f"There is no {part}: {error.message}.",)


def report(
    case: Case,
    path: files.StrPath,
    targets: Sequence[str] = (),
    replace: bool = False,
    notes: Iterable[str] = (),
) -> Report:
    """About the targets, or else the faults, or else whatever the findings moved most."""
    ending = suffix(path, (".html", ".htm"), "a report")
    contents = gathered(case, path, targets, notes)
    files.write_text(path, contents.document(ending), replace)
    return contents


def gathered(
    case: Case, path: files.StrPath, targets: Sequence[str] = (), notes: Iterable[str] = ()
) -> Report:
    """The report that `report` would write there. It touches no file."""
    contents = Report(case, str(path), [notes] if isinstance(notes, str) else list(notes))
    targets = [case.network.variable(name).name for name in targets]
    network, engine, findings = case.network, case.exact, case.findings
    faults = [name for name, variable in network.variables.items() if variable.faults]
    subjects = [name for name in targets if network.sizes[name]] or faults
    if case.base.utilities and not case.stages:
        with contents.attempting("advice on the decision"):
            contents.advice = [best := recommend(case.base, engine, findings)]
            if best.decision:
                contents.advice = [best, worth_knowing(best, best.decision, [])]
    with contents.attempting("ranking"):
        _rank(contents, case, subjects, set(subjects) <= set(faults) and bool(subjects))
    if contents.ranks_faults and len(subjects) > 1:
        with contents.attempting("list of likely combinations"):
            contents.differential = diagnose(engine, findings, subjects)

    states = {each.variable: each.to_explain or each.state for each in reversed(contents.ranking)}
    names = dict.fromkeys([*targets, *(each.variable for each in contents.ranking)])
    unsettled = [n for n in names if not case.is_settled(n)]
    if case.now:
        with contents.attempting("history"):
            charted = [name for name in names if network.sizes[name]][: 1 + RUNNERS_UP]
            contents.histories = histories(case, charted)
            if subject := next(iter(unsettled or names), None):
                contents.course = explained(case, (subject, None))
    elif unsettled and findings:
        with contents.attempting("explanation"):
            if case.repairs and not targets and (fault := leading(engine, findings)):
                states[fault[0]] = fault[1]  # Perhaps the part that was taken out.
                unsettled = list(dict.fromkeys([fault[0], *unsettled]))
            first, *others = unsettled[: 1 + RUNNERS_UP]
            is_leading = contents.ranks_faults and not targets
            contents.explanation = case.why(first, states.get(first), full=True, leading=is_leading)
            if subjects and not contents.explanation.limits:
                contents.runners_up = [case.why(n, states.get(n), turns=False) for n in others]
    if network.decisions:
        return contents
    if subjects and contents.ranking:
        with contents.attempting("advice on tests"):
            contents.tests = next_tests(case.testing, findings, subjects)
    elif not subjects:
        contents.omissions += (
            "There is no differential and no advice on tests, because this network marks no"
            " faults: name the variables of interest, as in `report FILE about X, Y`.",
        )
    return contents


def _rank(contents: Report, case: Case, subjects: Sequence[str], faults: bool) -> None:
    network = case.network
    given = {*case.findings, *case.set_by_hand, *case.repairs}
    given.update(network.variables.keys() - network.present)
    # Beliefs below the findings cost most in a large network, and only repeat those above them.
    upstream = network.ancestors(case.findings) - given
    everything = network.variables.keys() - given if case.findings else set[str]()
    names = subjects or network.in_declared_order(upstream or everything)
    if not names:
        return
    standing = Standing(case, names)
    ranked = []
    for name in names:
        variable = network.variables[name]
        before, after = standing.prior.array(name), standing.posterior.array(name)
        rise, risen = standing.rise(variable)
        if variable.is_real:
            mean, sd = after.tolist()
            ranked.append((rise, Ranked(name, None, float(before[0]), mean, sd)))
        elif not faults:
            at = variable.state_index(True) if variable.is_yes_no else risen
            line = Ranked(name, variable.states[at], float(before[at]), float(after[at]))
            ranked.append((rise, line))
        else:
            for each in diagnoses(variable, after):
                grades, prior = " or ".join(each.states), probability_of(each, standing.prior)
                line = Ranked(name, grades, prior, each.total, to_explain=each.to_explain)
                ranked.append((steady(each.total), line))
    ranked.sort(key=lambda pair: -pair[0])
    kept = [line for score, line in ranked if score or subjects]
    contents.ranking, contents.unranked = kept[:MOST_RANKED], len(kept[MOST_RANKED:])
    contents.ranks_faults, contents.caveat = faults, standing.caveat
