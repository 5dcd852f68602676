"""Weighs every test; or, where that would take too long, a shortlist from a rough ranking."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from abduce.diagnosis.faults import entropies, entropy, rounded
from abduce.diagnosis.information import Prospect, prospects
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.exact.prediction import CANCELLATION
from abduce.inference.methods import Unreliable
from abduce.model.arrays import Bools, Floats
from abduce.model.distributions import Table
from abduce.model.findings import Finding, Findings
from abduce.model.network import Network
from abduce.support.errors import ImpossibleEvidence, TooLarge

FEW_TARGETS = 8
"""With no more than these, each of their states can be supposed in turn."""
_PAIR_WORK, _LINK_WORK = 6e4, 3e5
"""What the engine does not count: for a test and a target, and to plan for a link into a test."""
SHORTLIST = 16
_SIMULATED_CASES, _SIMULATED_SHORTLIST = 8000, 3


def weigh(
    engine: ExactEngine,
    findings: Findings,
    tests: Sequence[str],
    targets: Sequence[str],
    place: Callable[[str, float], Any],
) -> tuple[dict[str, Prospect], int | None]:
    """`place` ranks a test by its bits. If the figures are estimates, gives `coupled` with them."""
    network = engine.network

    def best(bits: Mapping[str, float], count: int) -> list[str]:
        return sorted(tests, key=lambda name: place(name, bits[name]))[:count]

    parents = {parent for name in tests for parent in network.parents[name]}
    around = [n for n in network.in_declared_order({*parents, *targets}) if network.sizes[n]]
    if not network.reals and len(engine.logic.at_hand(findings, tests)) < len(tests):
        # In a large fault tree, each gate takes a decision diagram of its own, and seconds.
        with suppress(Unreliable):
            few = best(simulated_bits(engine, findings, tests, targets), _SIMULATED_SHORTLIST)
            return prospects(engine, findings, few, targets, {}), None
    with suppress(TooLarge):
        if _can_weigh_all(engine, findings, tests, targets, around):
            return prospects(engine, findings, tests, targets, {}), None
    if len(targets) <= FEW_TARGETS:
        rough = _rough_bits_about(engine, findings, targets, tests, around)
    else:
        rough = _rough_bits(network, _beliefs(engine, findings, around), tests)
    return _weigh_shortlist(engine, findings, best(rough, SHORTLIST), targets)


def _beliefs(engine: ExactEngine, findings: Findings, names: Sequence[str]) -> dict[str, Floats]:
    beliefs = engine.beliefs(findings, names)
    return {name: beliefs.array(name) for name in names}


def _can_weigh_all(
    engine: ExactEngine,
    findings: Findings,
    tests: Sequence[str],
    targets: Sequence[str],
    around: Sequence[str],
) -> bool:
    most = engine.budget.brief.work
    if len(targets) > FEW_TARGETS and len(tests) * len(targets) * _PAIR_WORK > most:
        return False
    links = sum(len(engine.network.parents[name]) for name in tests)
    if links > max(most / _LINK_WORK, 2 * len(tests)) and len(tests) > len(around):
        return False
    work = _work(engine, findings, [*targets, *tests])
    if work * 2 * min(len(tests), len(targets)) <= most:
        return True
    # For a few targets, drawing up a shortlist may take nearly as long.
    return len(targets) <= FEW_TARGETS and work <= 10 * _work(engine, findings, around)


def _weigh_shortlist(
    engine: ExactEngine, findings: Findings, tests: Sequence[str], targets: Sequence[str]
) -> tuple[dict[str, Prospect], int | None]:
    """On a simpler network, if the findings make each pass slow."""
    network, budget, wanted = engine.network, engine.budget, set(targets)
    upstream = network.in_declared_order(network.ancestors(findings).difference(findings))
    rivals = [name for name in upstream if name in wanted or network.variables[name].faults]
    beliefs = _beliefs(engine, findings, [*rivals, *targets])  # On the plan that exists.
    rivals.sort(key=lambda name: (name not in wanted, -rounded(entropy(beliefs[name]))))
    coupled = len(rivals)
    # An outcome can double the work of a pass, and a test has two outcomes or more.
    while (
        coupled > FEW_TARGETS
        and 4 * len(tests) * _work(engine, findings, targets) > budget.brief.work
    ):
        coupled = max(FEW_TARGETS, min(coupled // 2, 64))
        loose = {name: beliefs[name] for name in rivals[coupled:]}
        engine = ExactEngine(_loosened(network, loose, findings, [*tests, *targets]), budget)
    pairs = pairs_with_gates(engine, findings, tests, targets)
    found = prospects(engine, findings, tests, targets, pairs)
    return found, coupled if coupled < len(rivals) else None


def _work(engine: ExactEngine, findings: Findings, targets: Sequence[str]) -> float:
    return engine.cost(findings, targets).work


def simulated_bits(
    engine: ExactEngine, findings: Findings, tests: Sequence[str], targets: Sequence[str]
) -> dict[str, float]:
    """What each test tells about the targets in simulated cases that fit the findings."""
    from abduce.inference.sampling.adaptive import Adaptive

    worlds = Adaptive(engine).worlds(findings, [*tests, *targets], _SIMULATED_CASES)

    def holds(name: str) -> Bools:
        return np.asarray(worlds.values[name] == np.arange(worlds.sizes[name])[:, None])

    states = np.vstack([*map(holds, targets)]).T.astype(np.float32)
    pairs = {name: (holds(name) @ states).astype(float) / worlds.count for name in tests}
    found = prospects(engine, findings, tests, targets, pairs)
    return {name: float(each.bits.sum()) for name, each in found.items()}


def _is_gate(network: Network, name: str) -> bool:
    return network.distributions[name].lowest_state is not None


def _rough_bits(
    network: Network, beliefs: Mapping[str, Floats], tests: Sequence[str]
) -> dict[str, float]:
    """What each test would tell about its own parents, if they were independent.

    `beliefs` has the parents. A test that is among them is worth up to its own entropy.
    """
    bits, gates = {}, []
    for name in tests:
        parents = network.parents[name]
        if name in beliefs:
            bits[name] = entropy(beliefs[name])
        elif not network.sizes[name]:
            bits[name] = sum(entropy(beliefs[parent]) for parent in parents if parent in beliefs)
        elif not parents:
            bits[name] = 0.0
        elif _is_gate(network, name):
            gates.append(name)
        else:
            # A case for each state of each parent.
            weights = np.concatenate([beliefs[parent] for parent in parents])
            cases, start = {p: np.tile(beliefs[p], (len(weights), 1)) for p in parents}, 0
            for lines in cases.values():
                lines[start : (start := start + lines.shape[1])] = np.eye(lines.shape[1])
            chances = network.discrete(name).predict(cases, network.sizes)
            bits[name] = len(parents) * _information(weights / len(parents), chances)
    return bits | _rough_bits_of_gates(network, beliefs, gates) if gates else bits


def _rough_bits_of_gates(
    network: Network, beliefs: Mapping[str, Floats], gates: Sequence[str]
) -> dict[str, float]:
    """All links at once, with just two outcomes: the effect stays at its lowest, or does not."""
    forms = [network.gate(name).cumulative(network.sizes) for name in gates]
    parents = [parent for form in forms for parent in form.by_parent]
    weights = np.concatenate([beliefs[parent] for parent in parents])
    misses = np.concatenate([terms for form in forms for terms in form.by_parent.values()])[:, 0]
    link = np.repeat(np.arange(len(parents)), [network.sizes[parent] for parent in parents])
    owner = np.repeat(np.arange(len(gates)), [len(form.by_parent) for form in forms])
    harmless = np.maximum(np.bincount(link, weights * misses), 1e-300)
    quiet = np.exp(np.bincount(owner, np.log(harmless))) * [form.constant[0] for form in forms]
    given = np.minimum((quiet[owner] / harmless)[link] * misses, 1)
    before, after = (entropies(np.stack([p, 1 - p], axis=-1)) for p in (quiet[owner][link], given))
    totals = np.bincount(owner[link], weights * (before - after))
    return dict(zip(gates, totals.tolist(), strict=True))


def _information(weights: Floats, chances: Floats) -> float:
    """Between a test and some cases, from the weight of each case and the test's chances in it."""
    return entropy(weights @ chances) - float(weights @ entropies(chances))


def _rough_bits_about(
    engine: ExactEngine,
    findings: Findings,
    targets: Sequence[str],
    tests: Sequence[str],
    around: Sequence[str],
) -> dict[str, float]:
    """What each test would tell about a few targets, if its parents were independent given each.

    `around` are the tests' parents.
    """
    network, bits = engine.network, dict.fromkeys(tests, 0.0)
    for target, belief in _beliefs(engine, findings, targets).items():
        possible = np.flatnonzero(belief).tolist()
        cases = []
        for state in possible:
            # Weights other than 1 keep the variable in the plan, so one plan serves every state.
            weights = tuple(0.5 * (at == state) for at in range(len(belief)))
            supposed = Finding(network.variables[target], "likelihood", weights)
            cases.append(engine.beliefs({**findings, target: supposed}, around))
        beliefs = {name: np.array([each.array(name) for each in cases]) for name in around}
        for name in tests:
            if name in beliefs:
                bits[name] += _information(belief[possible], beliefs[name])
            elif not network.sizes[name]:
                bits[name] += entropy(belief)
            elif network.parents[name]:
                chances = network.discrete(name).predict(beliefs, network.sizes)
                bits[name] += _information(belief[possible], chances)
    return bits


def pairs_with_gates(
    engine: ExactEngine, findings: Findings, tests: Sequence[str], targets: Sequence[str]
) -> dict[str, Floats]:
    """P(a test's state, a target's state | findings), for the tests that are gates.

    "At most this level" is only weights on the parents, so the plan for the targets serves every
    test. One is left out if the difference between its levels would keep too few digits.
    """
    network, now = engine.network, engine.beliefs(findings, targets)
    above, found = network.ancestors([*findings, *targets]), {}
    gates = [name for name in tests if name not in above and _is_gate(network, name)]
    # A root without a finding stays out of a plan, so each test would get a plan of its own.
    roots = (p for name in gates for p in network.parents[name] if not network.parents[p])
    even = {
        p: Finding(network.variables[p], "likelihood", (1.0,) * network.sizes[p]) for p in roots
    }
    for name in gates:
        engine.budget.check()
        form, at_most = network.gate(name).cumulative(network.sizes), []
        for level, chance in enumerate(form.constant[:-1]):
            case = {**even, **findings}
            for parent, terms in form.by_parent.items():
                weights, seen = terms[:, level], findings.get(parent)
                if seen and seen.known is not None:
                    chance *= weights[seen.known]
                else:
                    both = tuple((weights * (seen.weights if seen else 1)).tolist())
                    case[parent] = Finding(network.variables[parent], "likelihood", both)
            try:
                then = engine.beliefs(case, targets)
            except ImpossibleEvidence:
                then, chance = now, 0
            chance *= np.exp((then.log_evidence or 0) - (now.log_evidence or 0))
            at_most.append(chance * then.arrays(targets))
        sums = np.array([*at_most, now.arrays(targets)])
        levels = np.diff(sums, axis=0, prepend=0)
        if (levels >= CANCELLATION * sums).all():
            found[name] = levels[np.argsort(form.levels)]
    return found


def _loosened(
    network: Network, loose: Mapping[str, Floats], observed: Collection[str], kept: Collection[str]
) -> Network:
    """The part above `kept`, in which the `loose` variables no longer compete for the findings.

    Each becomes a root with its posterior as its prior, and whatever leads to an `observed`
    variable feels only its average effect.
    """
    upstream = network.ancestors(observed)
    names = network.in_declared_order(network.ancestors([*observed, *kept]))
    distributions = []
    for name in names:
        distribution = network.distributions[name]
        if name in loose:
            distribution = Table.of(name, (), loose[name])
        elif name in upstream and any(parent in loose for parent in distribution.parents):
            distribution = distribution.averaged(loose)
        distributions.append(distribution)
    return Network([network.variables[name] for name in names], distributions)
