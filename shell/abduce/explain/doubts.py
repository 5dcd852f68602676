"""What an account leaves open: what could change the answer, and what it does not explain."""

from collections.abc import Iterator
from itertools import compress
from math import exp, inf, log
from typing import Any, NamedTuple

import numpy as np

from abduce.diagnosis.faults import rank
from abduce.explain.account import LEAST_STEP, MINOR_POINTS, abnormal
from abduce.explain.grouping import can_be_named, is_costly, is_suspect, marks_faults
from abduce.explain.hypothesis import NOTABLE, Posteriors, chance, divided, largest, odds, weight
from abduce.explain.trails import is_fixed, label
from abduce.inference.exact.engine import ExactEngine
from abduce.model.arrays import Floats
from abduce.model.findings import Finding, Findings, by_name, in_state, is_settled
from abduce.model.network import Network
from abduce.model.stages import taken_out
from abduce.model.variable import Variable
from abduce.support.errors import ImpossibleEvidence, TooLarge

LEAST_TURN = 0.1
"""A smaller change of probability would not change the answer. For a mean, one deviation."""
LEAST_CHANCE = 0.02
"""A test's outcome that is rarer is not worth waiting for."""
MOST_TESTS = 200
POINTS_TO = 2
"""A finding that multiplies a fault's odds by this much is one of its signs."""
COMMON = 1 / 3
"""A state that is likelier than this to begin with is not taken for a fault."""
NOTHING_WRONG = {"no", "none", "absent", "false", "normal", "ok"}


class Turn(NamedTuple):
    """A test's outcome, or a finding put right or taken back, and where that would leave it."""

    new: Finding | None
    old: Finding | None
    probability: float
    chances: tuple[float, ...]
    """In a comparison, those of the two sides."""

    def to_json(self, value: str) -> dict[str, Any]:
        finding = self.new or self.old
        return {
            "variable": finding and finding.name,
            "state": self.new and self.new.state,
            "observed": self.old is not None,
            value: self.probability,
            **({"chances": list(self.chances)} if self.chances else {}),
        }


class Unexplained(NamedTuple):
    """Abnormal findings that are no signs of the leading fault, and the likeliest that fits."""

    findings: tuple[Finding, ...]
    fault: Variable
    states: tuple[str, ...]
    probability: float

    def to_json(self) -> dict[str, Any]:
        return {
            "findings": [each.name for each in self.findings],
            "fault": self.fault.name,
            "state": " or ".join(self.states),
            "probability": self.probability,
        }


def turn(posteriors: Posteriors, findings: Findings) -> Turn | None:
    """The change that would move it most. A test comes first if it would do half as much."""
    if not findings:
        return None
    now = posteriors.value(posteriors.everything)
    turns = list(
        _left_out(posteriors, findings) if is_costly(posteriors) else _tried(posteriors, findings)
    )
    hypothesis = posteriors.hypothesis
    least = hypothesis.unit if hypothesis.variable.is_real else LEAST_TURN
    turns = [
        each
        for each in turns
        if round(abs(each.probability - now), 9) >= least
        if not (each.old and _is_complaint(posteriors.network, each.old))
    ]
    return max(
        turns,
        key=lambda each: round(abs(each.probability - now) * (1 if each.old else 2), 9),
        default=None,
    )


def _is_complaint(network: Network, finding: Finding) -> bool:
    """Nobody doubts what they came about."""
    return finding.state in network.variables[finding.variable.plain].complaints


def _left_out(posteriors: Posteriors, findings: Findings) -> Iterator[Turn]:
    """What the account has found already, unless the finding screened another off."""
    network, relevant = posteriors.network, posteriors.everything
    for name, finding in posteriors.findings.items():
        if standing := posteriors.standings.get(relevant - {name}):
            others = by_name(each for each in findings.values() if each.name != name)
            if all(relevant.issuperset(label(network, others, n)) for n in posteriors.subjects):
                yield Turn(None, finding, standing.value, posteriors.chances(relevant - {name}))


def _tried(posteriors: Posteriors, findings: Findings) -> Iterator[Turn]:
    """The best test's outcomes, and each finding in its likeliest other state or taken back."""
    changes: list[tuple[Finding | None, Finding | None]] = []
    if test := _best_test(posteriors, findings):
        changes += [(in_state(test, at), None) for at in range(len(test.states))]
    for seen in posteriors.findings.values():
        states = range(len(seen.weights) if seen.kind == "state" else 0)
        others = [in_state(seen.variable, at) for at in states if at != seen.known]
        changes += [(new, seen) for new in others] or [(None, seen)]
    cases = [
        by_name(each for each in (*findings.values(), new) if each and each is not old)
        for new, old in changes
    ]
    batch = posteriors.engine.what_if([*cases, findings], posteriors.subjects)
    logs = batch.log_evidence[:-1] - batch.log_evidence[-1]
    likeliest: dict[str, int] = {}
    chosen: list[int] = []
    for at, (_, old) in enumerate(changes):
        if old and logs[at] > (logs[likeliest[old.name]] + 1e-9 if old.name in likeliest else -inf):
            likeliest[old.name] = at
        elif not old and logs[at] >= log(LEAST_CHANCE):
            chosen.append(at)
    chosen += likeliest.values()
    beliefs = {name: lines[chosen] for name, lines in batch.beliefs.items()}
    standings = posteriors.weigh([cases[at] for at in chosen], beliefs)
    for at, standing in zip(chosen, standings, strict=True):
        new, old = changes[at]
        chances = (chance(batch.beliefs[each.name][at], each.state) for each in posteriors.sides)
        yield Turn(new, old, standing.value, tuple(chances))


def _best_test(posteriors: Posteriors, findings: Findings) -> Variable | None:
    """The one whose outcomes differ most between the hypothesis and its alternative."""
    engine, hypothesis, versus = posteriors.engine, posteriors.hypothesis, posteriors.versus
    if hypothesis.variable.is_real or not (tests := _open_tests(posteriors, findings)):
        return None
    sides = [
        hypothesis.supposed(findings, True),
        versus.supposed(findings, True) if versus else hypothesis.supposed(findings, False),
    ]
    try:
        if len(posteriors.network.variables) <= MOST_TESTS:
            lines = engine.what_if(sides, tests).beliefs
        else:  # A batch would plan for all the tests together.
            both = [engine.beliefs(each, tests) for each in sides]
            lines = {name: np.array([each.array(name) for each in both]) for name in tests}
    except (ImpossibleEvidence, TooLarge):
        return None
    gaps = np.array([abs(lines[name][0] - lines[name][1]).sum() for name in tests])
    return posteriors.network.variables[tests[largest(gaps)]]


def _open_tests(posteriors: Posteriors, findings: Findings) -> list[str]:
    """What can be asked; in a file that marks nothing, the variables without effects."""
    network = posteriors.network
    marked = [name for name, each in network.variables.items() if each.is_observable]
    tests = marked or [name for name, effects in network.children.items() if not effects]
    if len(tests) > MOST_TESTS:
        subjects = posteriors.subjects
        near = network.descendants(subjects) | network.ancestors(subjects)
        tests = [name for name in tests if name in near]
    barred = {*findings, *posteriors.subjects, *network.descendants(network.unnumbered)}
    tests = [name for name in tests if name not in barred and can_be_named(network, name)]
    is_open = (network.variables[n].is_present and not is_fixed(network, n) for n in tests)
    return list(compress(tests, is_open))[:MOST_TESTS]


def _in_doubt(network: Network, findings: Findings) -> list[str]:
    """The suspects that are neither known nor set."""
    has_faults = marks_faults(network)
    return [
        name
        for name in network.variables
        if is_suspect(network, name, has_faults) and can_be_named(network, name)
        if not is_settled(findings, name) and not is_fixed(network, name)
    ]


def leading(engine: ExactEngine, findings: Findings) -> tuple[str, tuple[str, ...]] | None:
    """The likeliest fault that is in doubt."""
    network = engine.network
    if not marks_faults(network):
        return _leading_cause(engine, findings)
    doubted = _in_doubt(network, findings)
    if not (names := [name for name in doubted if network.variables[name].is_present]):
        return None
    beliefs = engine.beliefs(findings, doubted)
    first = rank(network, beliefs, names)[0]
    parts = [part for part in taken_out(network) if part.name in doubted]
    now = (each for each in findings.values() if each.variable.is_present)
    still_fails = any(each.state in each.variable.complaints for each in now)
    if first.total < 0.5 and parts and not still_fails:
        # Nothing stands out now, which may be because the fault has been put right.
        was = {p: sum(beliefs[p.name][state] for state in p.original.faults) for p in parts}
        if was[part := max(was, key=was.__getitem__)] >= 0.5:
            return part.name, part.original.faults
    return first.variable, first.to_explain


def _leading_cause(engine: ExactEngine, findings: Findings) -> tuple[str, tuple[str, ...]] | None:
    """Where no fault is marked: the uncommon cause that rose most, or else that moved most.

    Those whose odds doubled come first, and among them the root causes.
    """
    network = engine.network
    causes = {*_in_doubt(network, findings), *network.ancestors(findings)}
    names = [
        name
        for name in network.in_declared_order(causes)
        if can_be_named(network, name) and network.variables[name].is_present
        if not is_settled(findings, name) and not is_fixed(network, name)
    ]
    if not names:
        return None
    priors, beliefs = (engine.beliefs(each, names) for each in ({}, findings))
    ranks = {}
    for name in names:
        variable, prior, belief = network.variables[name], priors.array(name), beliefs.array(name)
        is_root = not network.parents[name]
        if (at := _ailment(variable, is_root, prior, belief)) is None:
            continue
        if abs(move := weight(divided(odds(belief, at), odds(prior, at)))) >= LEAST_STEP:
            is_doubled, rise = move >= weight(POINTS_TO), round(belief[at] - prior[at], 9)
            standing = is_doubled, is_doubled and is_root, rise >= MINOR_POINTS
            ranks[name, (variable.states[at],)] = *standing, abs(rise)
    return max(ranks, key=ranks.__getitem__, default=None)


def _ailment(variable: Variable, is_root: bool, prior: Floats, belief: Floats) -> int | None:
    """The state that may pass for a fault, where the author marks none."""
    fine = [at for at, each in enumerate(variable.states) if each.casefold() in NOTHING_WRONG]
    [at], gainer = abnormal(variable, prior, prior, belief), largest(belief - prior)
    if len(prior) > 2 and gainer not in (at, *fine):
        # That low has fallen is no good news if zero has risen, however common zero is.
        return gainer if fine else None
    # A patient's sex is a root cause too, and a band of a lab value has effects.
    is_wrong = (is_root and prior[at] < COMMON) or (fine and at not in fine)
    return at if is_wrong and prior[at] < 0.5 else None


def unexplained(posteriors: Posteriors, findings: Findings) -> tuple[Unexplained, ...]:
    """A finding is abnormal if it points to a fault that can cause it."""
    engine, network, hypothesis = posteriors.engine, posteriors.network, posteriors.hypothesis
    leader, has_faults = hypothesis.name, marks_faults(network)
    reached = network.ancestors(findings) - network.ancestors([leader])
    suspects = {
        n for n in reached if can_be_named(network, n) and is_suspect(network, n, has_faults)
    }
    if not suspects or hypothesis.variable.is_real:
        return ()
    # With the targets that found the leader, its plan serves again.
    targets = {leader, *suspects, *_in_doubt(network, findings)}
    priors, final = (engine.beliefs(each, targets) for each in ({}, findings))
    states = {leader: hypothesis.state} | {
        name: abnormal(
            network.variables[name], *(each.array(name) for each in (priors, priors, final))
        )
        for name in suspects
    }
    chances = {name: round(chance(final.array(name), states[name]), 12) for name in suspects}
    by_fault: dict[str, list[Finding]] = {}
    for name in network.in_declared_order(findings):
        finding, above = findings[name], network.ancestors(network.parents[name])
        if finding.known is not None and finding.known == network.distributions[name].lowest_state:
            continue
        causes = sorted(above & suspects, key=lambda each: (-chances[each], each))
        if not causes:
            continue
        # A weak link to the leader will do, unless another of its causes is probably there.
        least = {leader: POINTS_TO if chances[causes[0]] >= 0.5 else NOTABLE}
        causes = [leader] * (leader in above) + causes
        if finding.weights:  # What was to be expected anyway cannot point far, and needs no sweep.
            usual = exp(engine.log_evidence({name: finding})) / max(finding.weights)
            before = {each: chance(priors.array(each), states[each]) for each in causes}
            if all(1 - p < least.get(each, POINTS_TO) * (usual - p) for each, p in before.items()):
                continue
        alone = engine.beliefs({name: finding}, causes)
        for each in causes:
            factor = divided(*(odds(one.array(each), states[each]) for one in (alone, priors)))
            if (factor or 0) >= least.get(each, POINTS_TO):
                by_fault.setdefault(each, []).append(finding)
                break
    by_fault.pop(leader, None)
    return tuple(
        Unexplained(
            tuple(by_fault[name]),
            network.variables[name],
            tuple(network.variables[name].states[at] for at in np.atleast_1d(states[name])),
            chance(final.array(name), states[name]),
        )
        for name in sorted(by_fault, key=lambda each: (-chances[each], each))
    )
