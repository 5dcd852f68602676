"""A case at one moment. Results keep one, so that they can work out the rest when shown."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from abduce.inference.beliefs import Beliefs
from abduce.inference.exact.engine import ExactEngine
from abduce.model.findings import (
    Finding,
    Findings,
    by_name,
    is_settled,
    likelihood,
    observed,
    ruled_out,
)
from abduce.model.network import Network
from abduce.model.stages import Stages, Turn
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.budget import Budget
from abduce.support.errors import AbduceError, ImpossibleEvidence, TooLarge

if TYPE_CHECKING:
    from abduce.consult.timeline import Span, Timeline
    from abduce.explain.why import Explanation, Named


class Entry(NamedTuple):
    """One thing that was put into a case."""

    command: str
    """The one that enters it."""
    finding: Finding
    when: str = ""
    """For a finding that no longer holds: `before the repair of Battery`."""

    def __str__(self) -> str:
        said = f"{self.command} {self.finding}".removeprefix("observe ")
        return f"{said} ({self.when})" if self.when else said


class Case(NamedTuple):
    """Nothing in it is ever changed: a new finding makes a new case, and `undo` keeps the old.

    A new kind of entry is a field here, listed by `entries` and read back by `entered`.
    Saving, recovery, reloading and the toolbar go through those two.
    """

    base: Network
    """The network as it was loaded, which is its `declared`, with any parameters set."""
    exact: ExactEngine
    """On the network as the interventions leave it, with a copy of whatever has since changed."""
    interventions: Findings
    findings: Findings
    """Those that no longer hold are on the copies."""
    stages: Stages | None = None
    """None until a repair, a what-if or a second reading gives the case a past."""
    past: "Timeline | None" = None
    """In a network that runs through time, the earlier steps. All else is about the present one."""

    @classmethod
    def empty(cls, network: Network, budget: Budget) -> "Case":
        case = cls(network, ExactEngine(network, budget), {}, {})
        if network.is_dynamic:
            from abduce.consult.timeline import Timeline

            return case.after(Timeline.of(network, budget))
        return case.entered([]) if network.decisions else case

    @property
    def network(self) -> Network:
        return self.exact.network

    @property
    def present(self) -> Network:
        """The network without its past: what users name, and what is drawn."""
        return self.stages.base if self.stages else self.exact.network

    @property
    def timeline(self) -> "Timeline":
        """The past, for what makes no sense without one."""
        if self.past is None:
            remedy = "give a variable a `previous` parent, as in `table Wear given previous Wear`"
            raise AbduceError("not-dynamic", "this network does not run through time", remedy)
        return self.past

    @property
    def now(self) -> int:
        return self.past.now if self.past else 0

    @property
    def is_empty(self) -> bool:
        return not (self.now or self.entries)

    @property
    def recalled(self) -> Findings:
        """Those of the findings that stand for earlier steps."""
        return self.past.findings if self.past else {}

    @property
    def own(self) -> dict[str, Finding]:
        """The others."""
        return {name: each for name, each in self.findings.items() if name not in self.recalled}

    @property
    def premises(self) -> Findings:
        """The findings that even the prior rests on: a repair needs the decisions before it."""
        decisions = self.base.decisions if self.stages else ()
        return {**self.recalled, **{n: each for n, each in self.findings.items() if n in decisions}}

    @property
    def span(self) -> "Span":
        """The present step, as the timeline keeps it."""
        from abduce.consult.timeline import Span
        from abduce.inference.temporal.steps import Stretch

        turns = self.stages.turns if self.stages else ()
        return Span(Stretch.of(self.own), self.story, values(self.interventions), turns)

    def after(self, past: "Timeline", entries: Iterable[Entry] = ()) -> "Case":
        """The step that follows these, with its own entries. Parameters stay as they are set."""
        return self._replace(past=past).entered([*_settings(self.base.assigned), *entries])

    def then(self, spans: Iterable["Span"], entries: Iterable[Entry] = ()) -> "Case":
        """With these steps added to the past, in place of the present one."""
        return self.after(self.timeline.then(spans), entries)

    @property
    def repairs(self) -> Findings:
        """The state into which each repaired part was last put."""
        return self.stages.settings("repair") if self.stages else {}

    @property
    def set_by_hand(self) -> Findings:
        """The interventions, with those of a what-if."""
        return {**self.interventions, **(self.stages.settings("suppose") if self.stages else {})}

    @property
    def entries(self) -> list[Entry]:
        """In an order in which they could be entered again."""
        return _settings(self.base.assigned) + self.story

    @property
    def story(self) -> list[Entry]:
        """The entries but for the parameters, which belong to no step."""
        entries, waiting = [Entry("do", each) for each in self.interventions.values()], self.own
        if not (stages := self.stages):
            return entries + [Entry("observe", each) for each in waiting.values()]
        by_stage: list[list[Entry]] = [[] for _ in range(len(stages.turns) + 1)]
        for stage, (command, findings) in enumerate(stages.turns, 1):
            for each in findings:
                if command != "again":
                    by_stage[stage].append(Entry(command, each))
                elif reading := waiting.pop(stages.at(each.name, stage).name, None):
                    by_stage[stage].append(Entry(command, *stages.recalled(reading)[1:]))
        for stage, finding, when in map(stages.recalled, waiting.values()):
            by_stage[stage].append(Entry("observe", finding, when))
        return entries + [entry for each in by_stage for entry in each]

    def entered(self, entries: Iterable[Entry]) -> "Case":
        """The case that these entries make, in this order, in place of its own."""
        interventions: dict[str, Finding] = {}
        assigned: dict[str, float] = {}
        turns: list[Turn] = []
        seen: list[tuple[Finding, int]] = []
        previous = ""
        for command, finding, _ in entries:
            if command == "set":
                assigned[finding.name] = finding.reading or 0.0
            elif command == "do":
                interventions[finding.name] = finding
            elif command == previous == "suppose":
                turns[-1] = Turn(command, (*turns[-1].findings, finding))
            elif command != "observe":
                turns.append(Turn(command, (finding,)))
            if command in ("observe", "again"):
                seen.append((finding, len(turns)))
            previous = command
        base = self.base.assigning(assigned)
        past = self.past and self.past.on(base)
        network = past.present() if past else base
        network = network.intervened(values(interventions)) if interventions else network
        seen[:0] = [(each, 0) for each in past.findings.values()] if past else []
        if self.base.decisions and turns:
            network = _decided(network, by_name(finding for finding, _ in seen))
        stages = Stages(network, turns, seen) if turns else None
        findings = by_name(stages.placed(*each) if stages else each[0] for each in seen)
        network = stages.network(stages.readings(findings)) if stages else network
        exact = self.exact if self.network is network else ExactEngine(network, self.exact.budget)
        if self.base.decisions and not turns:
            from abduce.inference.decisions import Following

            exact = Following(self.base, network, findings, exact.budget)
        return Case(base, exact, interventions, findings, stages, past)

    def carried_to(self, network: Network) -> tuple["Case", list[Finding]]:
        """The same entries on another network, and those that make no sense there."""
        fitting = _that_fit(network, self.base.assigned)
        lost = [setting(*each) for each in self.base.assigned.items() if each[0] not in fitting]
        case = Case.empty(network, self.exact.budget).entered(kept := _settings(fitting))
        if self.past and self.now and not case.past:
            message = (
                f"the network no longer runs through time, and the case is at step {self.now:,}"
            )
            raise AbduceError("not-dynamic", message, "`load` it for a new case")
        for span in self.past.spans if self.past else ():
            columns = span.stretch.columns
            if not span.entries and all(_is_alike(self.base, network, name) for name in columns):
                case = case.then([span])
                continue
            for at in range(span.stretch.length):
                step = case.entered(kept + _fitting(entries_in(span, self.base, at), network, lost))
                case = case.then([step.span])
        return case.entered(kept + _fitting(self.story, network, lost)), list(dict.fromkeys(lost))

    def setting(self, interventions: Findings, findings: Findings) -> "Case":
        """With other interventions, and so with an engine of its own."""
        return self.entered(self._replace(interventions=interventions, findings=findings).entries)

    def having(self, findings: Findings) -> "Case":
        if self.base.decisions:  # The best policy depends on the findings.
            return self.setting(self.interventions, findings)
        exact = self.reading(findings) if self.stages else self.exact
        return Case(self.base, exact, self.interventions, findings, *self[4:])

    def with_roots_set(self) -> "Case":
        """Seeing a root is the same as setting it, which needs no prior. P(findings) would."""
        findings = self.findings
        bare = [name for name in self.present.unnumbered if not self.present.parents[name]]
        roots = {name: findings[name] for name in bare if is_settled(findings, name)}
        if not roots:
            return self
        rest = {name: each for name, each in findings.items() if name not in roots}
        return self.setting({**self.interventions, **roots}, rest)

    def reading(self, names: Collection[str]) -> ExactEngine:
        """The engine for findings on these variables, of which some may be read a second time."""
        stages = self.stages
        if not stages or (read := stages.readings(names)) == stages.readings(self.findings):
            return self.exact
        return ExactEngine(stages.network(read), self.exact.budget)

    @property
    def testing(self) -> ExactEngine:
        """The engine for weighing tests that are yet to be made."""
        return self.reading({*self.findings, *self.base.reals})

    def require_possible(self) -> None:
        """Refuses findings of probability zero, wherever that can be told exactly."""
        if self._is_impossible(self.findings):
            clash = _minimal(
                [], list(self.findings.values()), lambda some: self._is_impossible(by_name(some))
            )
            raise self._refusal(clash)

    def aside(self, targets: Sequence[str] | None = None) -> Beliefs | None:
        """Exact beliefs to set an answer beside, if they come cheaply."""
        try:
            if self.exact.cost(self.findings, targets).work <= self.exact.budget.aside.work:
                return self.exact.beliefs(self.findings, targets)
        except AbduceError:
            pass
        return None

    def priors(self, targets: Sequence[str] | None = None) -> Beliefs | None:
        """The beliefs before any finding; None if there is no finding, or they cost too much."""
        is_new = len(self.findings) > len(self.premises)
        return self.having(self.premises).aside(targets) if is_new else None

    def plain(self, name: str) -> str:
        """The variable of which this may be an earlier copy."""
        return self.network.variables[name].plain

    def pattern(self, targets: Iterable[str]) -> str:
        """The kind of reasoning that leads from the findings to these."""
        from abduce.explain.trails import pattern

        return pattern(self.network, self.findings, list(targets))

    def why(
        self, name: str, state: "Named", versus: "tuple[str, Named] | None" = None, **manner: bool
    ) -> "Explanation":
        """For the shell and the report alike. `manner` is that of `explain.why`."""
        from abduce.explain.why import why

        is_settled = self.is_settled(name) or (versus and self.is_settled(versus[0]))
        case, decisions = self if is_settled else self.with_roots_set(), self.base.decisions
        # A decision that was taken is set, and tells nothing.
        seen = {n: each for n, each in case.findings.items() if n not in decisions}
        return why(case.exact, seen, name, state, versus=versus, decisions=decisions, **manner)

    def is_settled(self, name: str) -> bool:
        is_set = self.network.distributions[name].is_intervention
        return is_set or is_settled(self.findings, name)

    def standing_of(self, name: str) -> str:
        """How a settled variable came to be so, in a word."""
        if name in self.set_by_hand:
            return "set"
        return "repaired" if name in self.repairs else "observed"

    def _is_impossible(self, findings: Findings) -> bool:
        try:
            return not self.exact.is_possible(findings)
        except AbduceError as error:
            if isinstance(error, TooLarge) or error.code == "no-numbers":
                return False
            raise

    def _refusal(self, clash: list[Finding]) -> ImpossibleEvidence:
        names = self.network.in_declared_order(each.name for each in clash)
        listed = words.listing(str(self.findings[name]) for name in names)
        above = self.network.ancestors(names)
        settings = [f"do {each}" for name, each in self.set_by_hand.items() if name in above]
        changed = self.present.ancestors(name for name in names if name in self.base.variables)
        settings += (f"the repair of {name}" for name in self.repairs if name in changed)
        settings += ["the findings of earlier steps"] * bool(self.now)
        verdict = "is impossible" if len(names) == 1 else "cannot hold together"
        context = f"after {words.listing(settings)}" if settings else "in this network"
        remedy = "; retract one of them, or allow for it in the network" if len(names) > 1 else ""
        return ImpossibleEvidence(
            f"{listed} {verdict} {context}", names, f"the case is as it was{remedy}"
        )


def _decided(network: Network, findings: Findings) -> Network:
    """With every decision set as it was taken: a policy cannot follow a case through changes."""
    taken = {name: findings[name].state if name in findings else None for name in network.decisions}
    if still := [name for name, option in taken.items() if option is None]:
        message = f"a repair, a what-if or a second reading must wait for {words.listing(still)}"
        raise AbduceError("open-decision", message, "take the decisions first; `decide` advises")
    return network.intervened({name: str(option) for name, option in taken.items()})


def value_of(finding: Finding) -> str | float:
    """The state or number of a hard finding."""
    return finding.reading or 0.0 if finding.state is None else finding.state


def values(findings: Findings) -> dict[str, str | float]:
    return {name: value_of(each) for name, each in findings.items()}


def setting(name: str, value: float) -> Finding:
    """A parameter's value is entered as a reading of a number with its name."""
    return Finding(Variable(name, ()), "reading", reading=value)


def _settings(assigned: Mapping[str, float]) -> list[Entry]:
    return [Entry("set", setting(*each)) for each in assigned.items()]


def described(findings: Iterable[Finding]) -> dict[str, object]:
    """For JSON: a state, a number, or the weight of each state."""
    plain = ("state", "reading")
    return {e.name: value_of(e) if e.kind in plain else weights_of(e) for e in findings}


def weights_of(finding: Finding) -> Mapping[str, float]:
    return dict(zip(finding.variable.states, finding.weights, strict=True))


def excluded(finding: Finding) -> list[str]:
    return [state for state, weight in weights_of(finding).items() if not weight]


def as_entered(finding: Finding) -> str | float:
    """The number that was read, even if it went through cuts, or else the state."""
    return value_of(finding) if finding.reading is None else finding.reading


def entries_in(span: "Span", network: Network, at: int = 0) -> Sequence[Entry]:
    """Those of one of a span's steps."""
    return span.entries or [
        Entry("observe", e) for e in span.stretch.findings(network, at).values()
    ]


def require_fault(network: Network, name: str) -> None:
    if not network.variables[name].faults:
        faults = [each.name for each in network.variables.values() if each.faults]
        remedy = f"the faults are {words.listing(faults, most=6)}" if faults else ""
        raise AbduceError(
            "not-a-fault",
            f"{name} is not marked as a fault, so it cannot be repaired",
            remedy or "mark it `{ fault }` in the file, or ask a what-if: `P(Y | do(X = s))`",
        )


def require_test(network: Network, name: str) -> None:
    """Only a reading that causes nothing, and has a cause, can be taken anew."""
    effects = network.children[name] or network.children.get(f"previous {name}", ())
    if effects or not network.parents[name] or network.variables[name].faults:
        reason = f"it affects {words.listing(effects, most=3)}" if effects else "it tests nothing"
        raise AbduceError(
            "not-a-test",
            f"{name} cannot have a second reading, as {reason}",
            "`observe` replaces the finding that it has",
        )


_CHECKS = {"repair": require_fault, "again": require_test}
"""What these commands ask of their variable."""


def _that_fit(network: Network, values: Mapping[str, float]) -> dict[str, float]:
    """All that the network still has if they hold together, or else each that can be added."""
    values = {name: value for name, value in values.items() if name in network.parameters}
    kept: dict[str, float] = {}
    for more in [values, *({name: value} for name, value in values.items())]:
        if kept != values:
            with suppress(AbduceError):
                network.revised(kept | more)
                kept |= more
    return kept


def _fitting(entries: Iterable[Entry], network: Network, lost: list[Finding]) -> list[Entry]:
    """Restated for another network. Those that make no sense there are added to `lost`."""
    kept = []
    for entry in entries:
        try:
            finding = _restated(entry.finding, network)
            if entry.command in _CHECKS:
                _CHECKS[entry.command](network, finding.name)
            kept.append(Entry(entry.command, finding))
        except AbduceError:
            lost.append(entry.finding)
    return kept


def _is_alike(old: Network, new: Network, name: str) -> bool:
    was, now = old.variables[name], new.variables.get(name)
    return now is not None and (was.states, was.range) == (now.states, now.range)


def _restated(finding: Finding, network: Network) -> Finding:
    variable = network.variable(finding.name)
    if finding.kind == "likelihood":
        return likelihood(variable, weights_of(finding))
    if finding.kind == "ruled-out":
        return ruled_out(variable, excluded(finding))
    return observed(variable, as_entered(finding))


def _minimal(
    kept: list[Finding], suspects: list[Finding], clashes: Callable[[list[Finding]], bool]
) -> list[Finding]:
    """A minimal part of the suspects that clashes beside `kept`: Junker's QuickXplain.

    Halving takes a number of tests that grows with the logarithm of the findings.
    """
    if kept and clashes(kept):
        return []
    if len(suspects) == 1:
        return suspects
    first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
    needed = _minimal(kept + first, second, clashes)
    return _minimal(kept + needed, first, clashes) + needed
