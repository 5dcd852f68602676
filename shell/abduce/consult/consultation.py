"""The Python API. Every shell command is a thin call of a method here.

Each method imports its subject when called, so that a query pays for none of the others.
"""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from abduce.consult.answers import (
    Answer,
    Chance,
    Focus,
    Joint,
    Moment,
    Overview,
    Posterior,
    chance_of,
)
from abduce.consult.case import Case
from abduce.consult.changes import Change
from abduce.consult.record import Names, Record, Said, Value, implied_state, one_each
from abduce.inference import methods
from abduce.inference.beliefs import MOMENTS, Beliefs
from abduce.inference.exact.engine import ExactEngine
from abduce.model.network import Network
from abduce.support import words
from abduce.support.budget import DEFAULT, Budget
from abduce.support.errors import AbduceError, TooLarge

if TYPE_CHECKING:
    from abduce.consult.dialogue import Diagnoser, Troubleshooter
    from abduce.consult.expectations import Expectation, Lead
    from abduce.consult.timing import History
    from abduce.diagnosis.conflict import Conflict
    from abduce.diagnosis.coverage import Coverage
    from abduce.diagnosis.decision import Recommendation, Worths
    from abduce.diagnosis.differential import Differential
    from abduce.diagnosis.importance import Importance
    from abduce.diagnosis.most_probable import Explanations
    from abduce.diagnosis.next_test import NextTests
    from abduce.diagnosis.plan import Plan
    from abduce.diagnosis.sensitivity import Sensitivity
    from abduce.diagnosis.thresholds import Thresholds
    from abduce.explain.course import Course
    from abduce.explain.independence import Independence
    from abduce.explain.why import Explanation, Named
    from abduce.inference.polytree import Messages
    from abduce.inference.symbolic import Bounds, Formula
    from abduce.support.files import StrPath
    from abduce.support.result import Result

_ROW_BYTES = 850
"""About what one combination of a joint posterior takes, once it is written out as JSON."""


class Consultation(Record):
    """One case on one network. Names match exactly, or ignoring case if that is unambiguous."""

    def __init__(self, network: Network, budget: Budget = DEFAULT) -> None:
        """Every question that is put to it keeps to the budget."""
        super().__init__(network, budget)
        self._method: methods.Method = methods.Auto(self.case.exact)

    def __repr__(self) -> str:
        findings = words.count(len(self.case.findings), "finding")
        return f"<Consultation of {self.case.base.name!r}: {findings}>"

    def _repr_html_(self) -> str:
        return self.graph()._repr_html_()

    @property
    def method(self) -> methods.Method:
        """What computes the beliefs; `use_engine` picks it."""
        self._method = _moved(self._method, self.case.exact)
        return self._method

    def use_engine(self, name: str = "auto", samples: int | None = None, seed: int = 0) -> None:
        """Picks the method behind `beliefs`, `query` and `expect`."""
        self._method = methods.choose(self.case.exact, name, samples, seed)

    def engines(self) -> methods.Survey:
        """Every method, with what it would cost on this case."""
        return methods.survey(self.exact, self.case.findings, self.method)

    def intervened(self, settings: Mapping[str, Value]) -> Consultation:
        """A copy of this consultation had these variables been so. This one stays as it is."""
        other = copy.copy(self)
        other._earlier = self._earlier.copy()
        wanted = one_each(self._observations(settings))
        new = {n: each for n, each in wanted.items() if self.case.interventions.get(n) != each}
        if new:
            other._suppose(new)
        return other

    def beliefs(self, *names: Names, at: int | None = None) -> Beliefs:
        """The posteriors of these variables, or of all: `beliefs()["Battery"]["dead"]`."""
        if self._is_other(at):
            return self.overview(*names, at=at).beliefs
        everything = list(self.case.base.present) if self.case.stages or self.case.past else None
        return self._posteriors(self.case, self._targets(names) if names else everything)

    def overview(self, *names: Names, at: int | None = None) -> Overview | Moment:
        """The same beliefs, shown with their change from the prior."""
        if self._is_other(at):
            return self._moment(dict.fromkeys(self._targets(names) or self.case.base.present), at)
        return Overview(self.case, self.beliefs(*names))

    def query(self, name: str, *, given: Said = (), at: int | None = None) -> Posterior:
        """One variable's posterior. `given` adds findings for this question only."""
        return Posterior(self.answer({name: None}, given=given, at=at))

    def answer(self, focus: Focus, *, given: Said = (), at: int | None = None) -> Answer:
        """The posteriors of several variables, each with a state to single out, or None."""
        named = dict(self._focus(*each, moments=True) for each in focus.items())
        case = self._supposing(given)
        if self._is_other(at):
            return self._moment(named, at, case)
        return Answer(case, self._posteriors(case, self._targets(named)), named)

    def history(self, name: str, to: int | None = None) -> History:
        """A variable at every step up to the present, or up to another, given all the findings."""
        from abduce.consult.timing import histories

        return histories(self.case, [self._name(name)], to)[0]

    def probability(self, event: Said, *, given: Said = ()) -> Chance:
        """The probability that all of the event holds: `float(probability({"A": "yes", ...}))`."""
        with _exactly():
            return chance_of(self._supposing(given), one_each(self._observations(event)))

    def joint(self, *names: Names, given: Said = ()) -> Joint:
        """The probability of each combination of these variables' states."""
        case, named = self._supposing(given), self._names(names)
        if not named:
            raise AbduceError("no-targets", "`joint` needs variables", "name one or more")
        for name in named:
            case.network.discrete(name)
        most = int(case.exact.budget.memory // _ROW_BYTES)
        if math.prod(case.network.sizes[name] for name in named) > most:
            raise TooLarge(
                f"these variables have over {most:,} combinations of states",
                "`map` finds the likeliest, and P(X = s, Y = t, ...) gives any one of them",
            )
        with _exactly():
            array = case.exact.joint(case.findings, named)
        if np.count_nonzero(array) > 1:
            array = np.minimum(array, math.nextafter(1, 0))
        return Joint(case, tuple(named), array)

    def expect(
        self,
        name: str,
        state: str | None,
        value: float,
        within: float,
        *,
        given: Said = (),
        at: int | None = None,
    ) -> Expectation:
        """Raises unless the probability, or a real variable's `mean` or `sd`, is that close."""
        return self._expected(name, state, value, given, at).near(within)

    def expect_bound(
        self,
        name: str,
        state: str | None,
        relation: str,
        value: float,
        *,
        given: Said = (),
        at: int | None = None,
    ) -> Expectation:
        """Raises unless that number is surely `<`, `<=`, `>` or `>=` the value."""
        return self._expected(name, state, value, given, at).bounded(relation)

    def expect_leads(self, name: str, state: str | None = None, *, given: Said = ()) -> Lead:
        """Raises unless this fault is surely first in `diagnose`, and alone there."""
        from abduce.consult.expectations import lead
        from abduce.diagnosis.faults import targets_of

        name, state = self._name(name), state and self._state(name, state)
        faults = targets_of(self.network, (), "diagnose")
        beliefs = self.method.sibling("auto").beliefs(self._supposing(given).findings, faults)
        return lead(self.network, beliefs, name, state)

    def coverage(self, *names: Names, samples: int | None = None, seed: int = 0) -> Coverage:
        """For each fault, estimates of the chance that the tests find it, and of their cost."""
        from abduce.diagnosis.coverage import coverage

        self._at_start("coverage")
        return coverage(self.case.testing, self.case.findings, self._names(names), samples, seed)

    def why(
        self,
        name: str | None = None,
        state: Named = None,
        *,
        vs: str | tuple[str, Named] | None = None,
        against: bool = False,
        full: bool = False,
    ) -> Explanation | Course:
        """How the findings led from the prior to the posterior; by default, of the leading fault.

        `vs` compares it with a variable, or with a variable and its state. `against` leads with
        what speaks against it, and `full` adds the workings to the text.
        """
        other = vs if vs is None else self._subject(*((vs, None) if isinstance(vs, str) else vs))
        if self.now:
            from abduce.consult.timing import explained

            return explained(self.case, name and self._subject(name, state), other, against, full)
        leading = name is None
        name, state = self._leading() if name is None else self._subject(name, state)
        return self.case.why(name, state, other, against=against, full=full, leading=leading)

    def independent(self, x: str, y: str, given: Names = ()) -> Independence:
        """Whether the links separate x from y, given the findings and the named variables."""
        from abduce.explain.independence import independent

        network, x, y = self.case.network, self._name(x), self._name(y)
        found = independent(network, x, y, self._names([given]), self.case.findings)
        # Earlier steps are carried as one joint belief, which seems to join everything.
        if self.now and not network.variables.keys() >= set(found.trail):
            message = f"that hangs on the links of the steps before step {self.now:,}"
            remedy = f"those are not kept; `joint {x}, {y}` shows whether they go together"
            raise AbduceError("not-applicable", message, remedy)
        return found

    def diagnose(self, *names: Names, given: Said = (), everything: bool = False) -> Differential:
        """The faults by probability, and their likeliest combinations. It holds them all, but
        shows only those that matter, unless asked for `everything`."""
        from abduce.diagnosis.differential import diagnose

        method = self.method.sibling("auto")
        found = diagnose(self.exact, self._supposing(given).findings, self._names(names), method)
        return dataclasses.replace(found, everything=everything)

    def mpe(self, k: int = 1) -> Explanations:
        """The k most probable complete explanations."""
        from abduce.diagnosis.most_probable import mpe

        found = mpe(self.exact, self.case.findings, k)
        if self.now:
            from abduce.consult.timing import dated

            return dated(self.case, found)
        return found

    def map(self, *names: Names) -> Explanations:
        """The most probable joint state of these variables."""
        from abduce.diagnosis.most_probable import most_probable

        return most_probable(self.exact, self.case.findings, self._names(names))

    def decide(self, *, given: Said = ()) -> Recommendation:
        """The best option of the next open decision, and the best policy for those after it."""
        from abduce.diagnosis.decision import recommend

        case = self._supposing(given)
        if case.stages and case.base.utilities:
            message = (
                "`decide` cannot weigh a case that has a repair, a what-if or a second reading"
            )
            raise AbduceError("not-decidable", message, "`undo` goes back to before it")
        return recommend(case.base, case.exact, case.findings)

    def next(self, *names: Names, skip: Names = (), given: Said = ()) -> NextTests | Worths:
        """What to observe next, to learn most about these variables or else about the faults.

        While a decision is open and none is named, it is by what the decision would gain.
        """
        from abduce.diagnosis.next_test import next_tests

        case = self._supposing(given).with_roots_set()
        skipped = self._names([skip])
        if not names and case.network.decisions:
            from abduce.diagnosis.decision import worth_knowing

            advice = self.decide(given=given)
            return worth_knowing(advice, str(advice.decision), skipped)
        return next_tests(case.testing, case.findings, self._names(names), skipped)

    def interview(self, *names: Names) -> Diagnoser:
        """Questions in the order of their worth, whose answers go into this case."""
        from abduce.consult.dialogue import Diagnoser

        return Diagnoser(self, self._names(names))

    def plan(self, *, skip: Names = (), given: Said = ()) -> Plan:
        """The cheapest way to end the complaint, without the tests and repairs in `skip`."""
        from abduce.consult.planning import plan

        return plan(self._supposing(given), self._names([skip]))

    def troubleshoot(self) -> Troubleshooter:
        """An interview that follows the plan until the thing works. Its steps go into this case."""
        from abduce.consult.dialogue import Troubleshooter

        return Troubleshooter(self)

    def conflict(self) -> Conflict:
        """How well the findings fit together, and which fit worst."""
        from abduce.diagnosis.conflict import conflict

        return conflict(self.exact, self.case.findings)

    def importance(self, name: str | None = None, state: str | None = None) -> Importance:
        """How much each fault matters to this event, or to the top event, given the findings."""
        from abduce.diagnosis.importance import importance, main_event

        name = main_event(self.case.base) if name is None else name
        return importance(self.exact, self.case.findings, *self._focus(name, state))

    def sensitivity(self, name: str, state: str | None = None) -> Sensitivity | Thresholds:
        """The numbers that this probability depends on most, or that would change this decision."""
        from abduce.diagnosis.sensitivity import sensitivity

        self._at_start("sensitivity")
        if self._name(name) in self.case.base.decisions:
            from abduce.diagnosis.thresholds import thresholds

            return thresholds(self.decide(), self._name(name))
        case = self.case.with_roots_set()
        fixed = {*case.interventions, *case.base.decisions}
        return sensitivity(case.exact, case.findings, *self._focus(name, state), fixed, case.stages)

    def formula(self, name: str, state: str | None = None) -> Formula:
        """The posterior as a function of the named parameters."""
        from abduce.inference.symbolic import formula

        engine = self._without_past("formula")
        found = formula(engine, self.case.findings, *self._event(name, state))
        return dataclasses.replace(found, interventions=self.case.interventions)

    def bounds(self, name: str, state: str | None = None) -> Bounds:
        """The posterior's range over the parameters' intervals."""
        from abduce.inference.symbolic import bounds

        found = bounds(self._without_past("bounds"), self.case.findings, *self._event(name, state))
        interventions, is_declared = self.case.interventions, not self.case.base.assigned
        return dataclasses.replace(found, interventions=interventions, is_declared=is_declared)

    def messages(self, name: str | None = None) -> Messages:
        """The λ and π messages of polytree propagation, all or those of one variable."""
        from abduce.inference.polytree import messages

        name = None if name is None else self._name(name)
        return messages(self._without_past("messages").network, self.case.findings, name)

    def show(self, name: str | None = None) -> Result:
        """The variables and links, those of one instance, or one variable with its numbers."""
        from abduce.consult.description import describe

        return describe(self.case.base.diagram, name)

    def parameters(self) -> Result:
        from abduce.consult.description import ParameterList

        return ParameterList(self.case.base)

    def graph(
        self, path: StrPath | None = None, *, about: Names = (), replace: bool = False
    ) -> Result:
        """A drawing of the network, or of what bears on some variables, as text or in a file."""
        from abduce.consult.drawing import graph

        return graph(self.case, path, replace, self._names([about]))

    def report(
        self, path: StrPath, *names: Names, notes: Iterable[str] = (), replace: bool = False
    ) -> Result:
        """Writes the case and its reasoning, about these or else the faults, as one HTML page."""
        from abduce.consult.report import report

        return report(self.case, path, self._names(names), replace, notes)

    def _expected(
        self, name: str, state: str | None, value: float, given: Said, at: int | None
    ) -> Expectation:
        from abduce.consult.expectations import Expectation

        variable = self.case.base.variable(name)
        key = self._state(name, state or ("mean" if variable.is_real else None), moments=True)
        if not variable.is_real and not 0 <= value <= 1:
            message = f"{value:g} is not a probability"
            raise AbduceError("out-of-range", message, "write 25% or 0.25, not 25")
        beliefs = self.answer({name: None}, given=given, at=at).beliefs
        return Expectation(beliefs, variable, key, at, value)

    def _subject(self, name: str, state: Named) -> tuple[str, Named]:
        states = [state] if isinstance(state, str | bool | int) else state or ()
        spelt = dict.fromkeys(self._state(name, each) for each in states)
        return self._name(name), tuple(spelt) or None

    def _leading(self) -> tuple[str, Named]:
        """The likeliest fault that is still in doubt, or else the belief that moved furthest."""
        from abduce.explain.doubts import leading

        if not self.case.findings:
            remedy = "`observe` something first, or name a variable: `why X`"
            raise AbduceError("no-finding", "there is no finding, so no belief has moved", remedy)
        case = self.case.with_roots_set()
        with _exactly():
            if fault := leading(case.exact, case.findings):
                return fault
        if not (moves := Change(self.case.having(self.case.premises), self.case).moves()):
            self.network.require_numbers()
            message = "no belief stands out as having moved, so name one"
            raise AbduceError("syntax", message, "write `why X [= s]`")
        return moves[0].variable, None

    def _is_other(self, step: int | None) -> TypeGuard[int]:
        return step is not None and not (self.case.past and step == self.now)

    def _moment(self, focus: Focus, step: int, case: Case | None = None) -> Moment:
        from abduce.consult.timing import moment

        return moment(case or self.case, focus, step)

    def _at_start(self, command: str) -> None:
        if self.now:
            message = f"`{command}` does not work through time"
            remedy = "use it at step 0, or on the steps unrolled by `abduce convert --steps N`"
            raise AbduceError("not-applicable", message, remedy)

    def _without_past(self, command: str) -> ExactEngine:
        self._at_start(command)
        if self.case.stages:
            message = f"`{command}` does not work across repairs, what-ifs or second readings"
            raise AbduceError("not-applicable", message, "`retract` those first")
        return self.exact

    def _posteriors(self, case: Case, targets: list[str] | None) -> Beliefs:
        rooted = case.with_roots_set()
        beliefs = _moved(self.method, rooted.exact).beliefs(rooted.findings, targets)
        if rooted is not case:
            beliefs.log_evidence = None
        elif case.past and not case.recalled and beliefs.log_evidence is not None:
            beliefs.log_evidence += case.past.log_evidence
        return beliefs

    def _supposing(self, given: Said) -> Case:
        if (findings := self._findings_with(given)) == self.case.findings:
            return self.case
        case = self.case.having(findings)
        case.require_possible()
        return case

    def _targets(self, typed: Iterable[Names]) -> list[str]:
        return self.case.base.in_declared_order(self._names(typed))

    def _name(self, typed: str) -> str:
        return self.case.base.variable(typed).name

    def _focus(self, name: str, state: str | None, moments: bool = False) -> tuple[str, str | None]:
        return self._name(name), None if state is None else self._state(name, state, moments)

    def _event(self, name: str, state: str | None) -> tuple[str, str]:
        return self._name(name), self._state(name, state)

    def _state(self, name: str, typed: str | None, moments: bool = False) -> str:
        variable = self.case.base.variable(name)
        if variable.is_real:
            if moments and (moment := words.match(typed or "", MOMENTS)):
                return moment
            raise AbduceError(
                "real-variable",
                f"{variable.name} is a real variable, and has no states",
                f"`query {variable.name}` gives its mean and standard deviation",
            )
        state = implied_state(variable) if typed is None else typed
        return variable.states[variable.state_index(state)]


def _moved(method: methods.Method, engine: ExactEngine) -> methods.Method:
    is_there = method.engine is engine
    return method if is_there else methods.choose(engine, method.name, method.samples, method.seed)


@contextmanager
def _exactly() -> Iterator[None]:
    try:
        yield
    except TooLarge as refusal:
        remedy = refusal.help or "`query X, Y` estimates each variable by itself"
        raise TooLarge(refusal.message, remedy) from None
