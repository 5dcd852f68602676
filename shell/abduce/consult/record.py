"""Keeping the case: findings and interventions go in all or none, and can be taken back."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import copy
from numbers import Real
from types import MappingProxyType
from typing import Any

from abduce.consult.case import (
    Case,
    Entry,
    as_entered,
    require_fault,
    require_test,
    setting,
    values,
)
from abduce.consult.changes import Change, Evidence
from abduce.inference.exact.engine import ExactEngine
from abduce.model.findings import Finding, Findings, likelihood, observed, ruled_out
from abduce.model.network import Network
from abduce.model.variable import Variable, is_missing
from abduce.support import words
from abduce.support.budget import DEFAULT, Budget
from abduce.support.errors import AbduceError, ImpossibleEvidence

Value = str | float
"""A state's name, a number for a variable that is real or has cuts, or a bool for yes and no."""
Said = str | Mapping[str, Value | None] | Iterable[str | Finding]
"""Values by name, or findings of any kind. A name alone means yes, as in the shell."""
Names = str | Iterable[str]

UNDO_STEPS = 500


class Record:
    """The half of a consultation that changes."""

    def __init__(self, network: Network, budget: Budget = DEFAULT) -> None:
        if not isinstance(network, Network):
            raise TypeError("a consultation takes a network, such as abduce.load(path) returns")
        self.case = Case.empty(network, budget)
        self._earlier: deque[Case] = deque(maxlen=UNDO_STEPS)
        self._unconstrained: Case | None = None
        """A case in which no finding is ever excluded by its parents."""

    @property
    def network(self) -> Network:
        """The network, with the links cut by any interventions."""
        return self.case.present

    @property
    def exact(self) -> ExactEngine:
        return self.case.exact

    @property
    def findings(self) -> Findings:
        return MappingProxyType(self.case.findings)

    @property
    def interventions(self) -> Mapping[str, Value]:
        return values(self.case.interventions)

    @property
    def repairs(self) -> Mapping[str, Value]:
        """The state into which each repaired part was put."""
        return values(self.case.repairs)

    def observe(self, name: Said, state: Value | None = True, *, at: int | None = None) -> Change:
        """Enters a finding, or several. It replaces any earlier one on its variable.

        None and NaN mean unknown. Raises ImpossibleEvidence, and changes nothing, if the findings
        cannot hold together.
        """
        if at is not None:
            return self.at(at, lambda then: then.observe(name, state))
        case = self.case
        base, exact, interventions, findings, stages, past = case
        if not isinstance(name, str) or past or stages or base.decisions or is_missing(state):
            said = {name: state} if isinstance(name, str) else name
            return self._become(case.having(self._findings_with(said)))
        # The usual call, spelt out: on a small network the general way costs a quarter more.
        finding = observed(base.variables.get(name) or base.variable(name), state)
        name = finding.variable.name
        after = Case(base, exact, interventions, {**findings, name: finding})
        # What no state of its parents excludes can clash only through a finding below it.
        if not exact.is_never_excluded(finding):
            after.require_possible()
        elif not findings or case is self._unconstrained:
            self._unconstrained = after
        elif exact.network.children[name]:
            after.require_possible()
        return self._step(after)

    @property
    def now(self) -> int:
        """The present step, of a network that runs through time."""
        return self.case.now

    def step(self, count: int = 1) -> Change:
        """Moves the present on."""
        from abduce.consult.timing import stepped

        return self._keep(stepped(self.case, count))

    def feed(self, cases: Any) -> Change:
        """Enters the rows of a file or a table as steps, from the present one on, all or none."""
        from abduce.consult.timing import fed

        return self._keep(fed(self.case, cases))

    def at(self, step: int, edit: Callable[["Record"], Change]) -> Change:
        """Changes an earlier step: `case.at(3, lambda then: then.retract("Noise"))`."""
        from abduce.consult.timing import revised

        def edited(case: Case) -> Change:
            then = copy(self)
            then.case, then._earlier = case, deque()
            return edit(then)

        is_now = self.case.past and step == self.now
        return edit(self) if is_now else self._keep(revised(self.case, step, edited))

    def _keep(self, change: Change) -> Change:
        self._step(change.after)
        return change

    def rule_out(self, name: str, *states: str) -> Change:
        """Excludes these states, in addition to what is already known of the variable."""
        variable = self.case.base.variable(name)
        return self.enter([excluding(variable, states, self.case.findings.get(variable.name))])

    def likelihood(self, name: str, chances: Mapping[str, float]) -> Change:
        """Enters an uncertain report, as the chance of that report in each state."""
        return self.enter([likelihood(self.case.base.variable(name), chances)])

    def enter(self, findings: Iterable[Finding]) -> Change:
        """Enters findings of any kind, all or none."""
        return self._become(self.case.having({**self.case.findings, **one_each(findings)}))

    def do(self, name: str | Mapping[str, Value], state: Value = True) -> Change:
        """Sets a variable by hand, or a mapping of several, and so cuts the links into it."""
        case = self.case
        settings = one_each(self._observations({name: state} if isinstance(name, str) else name))
        findings = {name: each for name, each in case.findings.items() if name not in settings}
        for name in settings:
            if name in case.repairs:
                message = f"{name} was repaired, and cannot be set as well"
                raise AbduceError("already-set", message, f"write `repair {name} = STATE`")
            if seen := self._seen_below(name, settings):
                raise AbduceError(
                    "findings-downstream",
                    f"{name} cannot be set while its effects have findings: {words.listing(seen)}",
                    f"those were seen before; `repair {name}` changes it from now on, and"
                    f" `P(Y | do({name} = STATE))` asks what would have happened",
                )
        return self._become(case.setting({**case.interventions, **settings}, findings))

    def repair(self, name: str, state: Value | None = None) -> Change:
        """Puts a fault right from now on. Earlier findings stay true of the time before."""
        case, variable = self.case, self.case.base.variable(name)
        require_fault(case.base, name := variable.name)
        if name in case.interventions:
            message = f"{name} was set by hand, and cannot be repaired as well"
            raise AbduceError("already-set", message, f"`retract {name}` first")
        healthy = [variable.states[at] for at in variable.healthy]
        if state is None and not healthy:
            message = f"every state of {name} is a fault, so none is the one to repair it to"
            raise AbduceError("missing-state", message, f"write `repair {name} = STATE`")
        finding = observed(variable, healthy[0] if state is None else state)
        if name in case.repairs and case.repairs[name].known == finding.known:
            raise AbduceError("already-set", f"{name} has been repaired already")
        return self._step(case.entered([*case.entries, Entry("repair", finding)]))

    def again(self, name: str | Finding, state: Value = True) -> Change:
        """Enters another, independent reading of a test. The earlier ones still count."""
        entries = self.case.entries
        finding = observed(self.case.base.variable(name), state) if isinstance(name, str) else name
        require_test(self.case.base if self.case.past else self.network, finding.name)
        if all(entry.finding.name != finding.name for entry in entries):
            message = f"{finding.name} has no reading yet"
            raise AbduceError("no-finding", message, "`observe` enters the first")
        return self._become(self.case.entered([*entries, Entry("again", finding)]))

    def set(self, name: str | Mapping[str, float], value: float | None = None) -> Change:
        """Gives a parameter another value, or a mapping of several, and keeps the case.

        Refuses, and changes nothing, if some probability or cost would leave its range.
        """
        case, wanted = self.case, {name: value} if isinstance(name, str) else name
        settings = one_each(checked_setting(case.base, *each) for each in wanted.items())
        new = (Entry("set", each) for each in settings.values())
        return self._become(case.entered([*case.entries, *new]))

    def retract(self, *names: Names) -> Change:
        """Takes back the latest finding, intervention, repair or setting under each name."""
        case, named = self.case, self._names(names, entered=True)
        if case.stages or not case.base.parameters.keys().isdisjoint(named):
            entries = case.entries
            for name in named:
                if not (own := [at for at, e in enumerate(entries) if e.finding.name == name]):
                    kind = "finding on" if name in case.base.variables else "setting of"
                    raise AbduceError("no-finding", f"there is no {kind} {name} to retract")
                del entries[own[-1]]
            return self._become(case.entered(entries))
        findings, interventions = dict(case.findings), dict(case.interventions)
        for name in named:
            if [findings.pop(name, None), interventions.pop(name, None)] == [None, None]:
                raise AbduceError("no-finding", f"there is no finding on {name} to retract")
        if len(interventions) < len(case.interventions):
            return self._become(case.setting(interventions, findings))
        return self._step(case.having(findings))

    def reset(self) -> Change:
        """Clears the case. `undo` brings it back."""
        case = self.case
        fresh = Case.empty(case.base.declared, case.exact.budget) if case.past else case.entered([])
        return self._step(fresh)

    def undo(self) -> Change:
        """Takes back the latest change of any kind."""
        if not self._earlier:
            raise AbduceError("nothing-to-undo", "there is nothing to undo")
        before, self.case = self.case, self._earlier.pop()
        return Change(before, self.case)

    def evidence(self) -> Evidence:
        return Evidence(self.case)

    def switch(self, network: Network, keep: bool = True) -> list[Finding]:
        """Moves to another network, keeping the case. Returns the findings that do not fit it."""
        case, lost = (
            self.case.carried_to(network) if keep else (Case.empty(network, self.exact.budget), [])
        )
        self._become(case)
        return lost

    def _suppose(self, settings: Findings) -> None:
        """Had these been so. With nothing seen of their effects, that is just `do`."""
        case = self.case
        if any(name in case.repairs or self._seen_below(name, settings) for name in settings):
            supposed = (Entry("suppose", each) for each in settings.values())
            self._step(case.entered([*case.entries, *supposed]))
        else:
            self.do({name: as_entered(each) for name, each in settings.items()})

    def _seen_below(self, name: str, settings: Findings) -> list[str]:
        """The findings that setting a variable would come too late for."""
        below = self.network.descendants([name])
        seen = {
            each.name
            for command, each, when in self.case.entries
            if command in ("observe", "again") and each.name in below
            if when or each.name not in settings
        }
        return self.network.in_declared_order(seen)

    def _become(self, case: Case) -> Change:
        if case.findings:
            case.require_possible()
        return self._step(case)

    def _step(self, case: Case) -> Change:
        before, self.case = self.case, case
        self._earlier.append(before)
        return Change(before, case)

    def _findings_with(self, said: Said) -> dict[str, Finding]:
        """The case's findings and these, less those on variables that are said to be unknown."""
        findings = dict(self.case.findings)
        if hasattr(said, "items"):
            for name in self._names(name for name, value in said.items() if is_missing(value)):
                findings.pop(name, None)
            said = {name: value for name, value in said.items() if not is_missing(value)}
        return findings | one_each(self._observations(said))

    def _observations(self, said: Said) -> list[Finding]:
        variable = self.case.base.variable
        if isinstance(said, str):
            said = [said]
        elif hasattr(said, "items"):  # A row of a DataFrame is no Mapping.
            return [observed(variable(name), value) for name, value in said.items()]
        return [
            observed(variable(each), implied_state(variable(each)))
            if isinstance(each, str)
            else each
            for each in said
        ]

    def _names(self, typed: Iterable[Names], entered: bool = False) -> list[str]:
        """The declared names, each once, in the order given, singly or in lists."""
        base = self.case.base
        found: dict[str, None] = {}
        for each in typed:
            for name in [each] if isinstance(each, str) else each:
                parameter = entered and base.parameters and _parameter_meant(base, name)
                found[parameter or base.variable(name).name] = None
        return list(found)


def excluding(variable: Variable, states: Iterable[str], earlier: Finding | None) -> Finding:
    """What `!=` makes of an earlier finding: it adds to it, unless it contradicts it."""
    finding = ruled_out(variable, states, earlier)
    if earlier is None or earlier.kind == "ruled-out":
        return finding
    both = [old * new for old, new in zip(earlier.weights, finding.weights, strict=True)]
    if not any(both):
        return finding
    if earlier.is_hard:
        return earlier
    return likelihood(variable, dict(zip(variable.states, both, strict=True)))


def one_each(findings: Iterable[Finding]) -> dict[str, Finding]:
    """By name. Findings that come together must not say two things about one variable."""
    named: dict[str, Finding] = {}
    for finding in findings:
        other = named.setdefault(finding.name, finding)
        if other != finding:
            raise ImpossibleEvidence(
                f"{other} and {finding} are both about {finding.name}",
                [finding.name],
                "give one finding for each variable",
            )
    return named


def implied_state(variable: Variable, negated: bool = False) -> str:
    """What `X` and `not X` mean, which is defined only for a yes/no variable."""
    if state := variable.no if negated else variable.yes:
        return state
    others = f", or {words.listing(variable.states[1:], 'or')}" if variable.states[1:] else ""
    example = variable.states[0] if variable.states else "NUMBER"
    raise AbduceError(
        "missing-state",
        f"{variable.name} needs a {'value' if variable.is_real else 'state'}",
        f"write `{variable.name} = {example}`{others}",
    )


def checked_setting(network: Network, typed: str, value: object) -> Finding:
    """A parameter's new value, under its declared name."""
    name = words.match(typed, network.parameters)
    if name is None:
        remedy = words.suggest(typed, network.parameters)
        if words.match(typed, network.variables):
            remedy = f"{typed} is a variable: `observe` enters a finding, and `do` intervenes"
        elif not network.parameters:
            remedy = "the knowledge base has none; declare one with `parameter wear = 2e-5`"
        raise AbduceError("unknown-parameter", f"there is no parameter {typed}", remedy)
    with suppress(OverflowError):
        if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
            return setting(name, float(value) + 0.0)
    raise AbduceError("not-a-number", f"{name} can only be set to a finite number")


def _parameter_meant(network: Network, typed: str) -> str | None:
    """Where a variable could be meant as well, it is, unless just that parameter was set."""
    if typed not in network.assigned and words.match(typed, network.variables):
        return None
    return words.match(typed, network.parameters)
