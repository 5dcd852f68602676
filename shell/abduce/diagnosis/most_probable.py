"""The most probable explanations: of everything unobserved (MPE), or of some variables (MAP).

One max-product pass leaves, at every node of the plan, the best that can still be had below it.
With so perfect a guide, a beam of k that walks down from the root loses none of the k best.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import exp, log, nextafter, prod
from typing import Any, NamedTuple

import numpy as np

from abduce.diagnosis.explanation_search import Found, TwoLayers, by_beam, has_two_layers
from abduce.diagnosis.faults import require_discrete
from abduce.inference.exact import ordering
from abduce.inference.exact.arithmetic import MAXIMA
from abduce.inference.exact.contraction import Contraction, prepare
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.exact.factors import connected
from abduce.inference.methods import choose
from abduce.model.arrays import Floats, Ints
from abduce.model.distributions.base import Helper
from abduce.model.findings import Findings, is_settled, known_states
from abduce.model.network import Network
from abduce.support.budget import Budget, Cost
from abduce.support.errors import AbduceError, ImpossibleEvidence, TooLarge
from abduce.support.result import Result

MOST_EXPLANATIONS = 1000

_NEARLY_CERTAIN = log(nextafter(1, 0))
_NOISE = 1e-9


class Explanation(NamedTuple):
    states: dict[str, str]
    probability: float
    """Given the findings. In a large network it may be too small for a float."""
    log_probability: float


@dataclass(frozen=True, repr=False)
class Explanations(Result):
    network: Network
    explanations: tuple[Explanation, ...]
    """Best first. Fewer than were asked for, if no more are possible."""
    asked: int
    summed: tuple[str, ...] = ()
    """The real variables that a complete explanation leaves open."""
    unseen: float | None = None
    """If a search was cut short: the logarithm of the most that what it missed can have."""
    is_estimate: bool = False
    """Whether P(findings) was sampled. That scales every probability alike."""
    onsets: tuple[Any, ...] = ()
    """Through time, when each of the faults began: see `explain/course.py`."""

    @property
    def exact(self) -> bool:
        return self.unseen is None and not self.is_estimate

    def __repr__(self) -> str:
        return f"Explanations({list(self.explanations)})"

    def to_json(self) -> dict[str, Any]:
        explanations = [each._asdict() for each in self.explanations]
        onsets = {"onsets": [each._asdict() for each in self.onsets]} if self.onsets else {}
        return {
            "explanations": explanations,
            "exact": self.exact,
            "log_unseen": self.unseen,
            **onsets,
        }


def mpe(engine: ExactEngine, findings: Findings, k: int = 1) -> Explanations:
    """The k likeliest ways to give a state to every variable whose state is not known."""
    network = engine.network
    network.require_numbers()
    if not any(network.sizes.values()):
        require_discrete(network, network.variables, "mpe")
    unknown = [name for name in network.present if not is_settled(findings, name)]
    names = [name for name in unknown if network.sizes[name]]
    remedy = "`map X, Y` and `diagnose` ask about fewer variables"
    found = _explain(engine, findings, names, k, remedy)
    return replace(found, summed=tuple(n for n in unknown if not network.sizes[n]))


def most_probable(
    engine: ExactEngine, findings: Findings, names: Sequence[str], k: int = 1
) -> Explanations:
    """The likeliest joint states of these variables, whatever the others are."""
    network = engine.network
    if not names:
        raise AbduceError("no-targets", "`map` needs variables", "name them, as in `map X, Y`")
    require_discrete(network, names, "map")
    names = network.in_declared_order(set(names))
    return _explain(engine, findings, names, k, "name fewer variables")


def _explain(
    engine: ExactEngine, findings: Findings, names: Sequence[str], k: int, remedy: str
) -> Explanations:
    if not 1 <= k <= MOST_EXPLANATIONS:
        message = f"the number of explanations must be from 1 to {MOST_EXPLANATIONS:,}, not {k:,}"
        raise TooLarge(message) if k > 0 else AbduceError("out-of-range", message)
    network = engine.network
    try:
        found = _find(engine, findings, names, k)
        if not found.best:
            raise ImpossibleEvidence
        log_evidence, is_estimate = _log_evidence(engine, findings)
    except TooLarge as refusal:
        raise TooLarge(refusal.message, remedy) from None
    explanations = []
    for chosen, log_joint in found.best:
        states = {name: network.variables[name].states[chosen[name]] for name in names}
        log_chance = min(log_joint - log_evidence, _NEARLY_CERTAIN)
        if len(found.best) == 1 and log_chance > -_NOISE:
            # Only the lack of a runner-up tells the certain from the nearly certain.
            more = found if k > 1 else _find(engine, findings, names, 2)
            log_chance = 0.0 if len(more.best) == 1 and more.is_proved else log_chance
        explanations.append(Explanation(states, exp(log_chance), log_chance))
    unseen = None if found.is_proved else min(found.unseen - log_evidence, 0.0)
    return Explanations(network, tuple(explanations), k, (), unseen, is_estimate)


def _find(engine: ExactEngine, findings: Findings, names: Sequence[str], k: int) -> Found:
    """By max-product, or where its tables are too large, by search."""
    network = engine.network
    known = known_states(findings)
    try:
        return Found(likeliest(engine, findings, names, k))
    except TooLarge:
        found = None
        if has_two_layers(network) and len({*names, *known}) == len(network.variables):
            found = TwoLayers(network, findings, engine.budget).search(k)
        elif free := [name for name in names if name not in known]:
            found = by_beam(engine, findings, free, k)
        if found is None or not (found.best or found.is_proved):
            raise
    return found._replace(best=[(known | chosen, log_joint) for chosen, log_joint in found.best])


def _log_evidence(engine: ExactEngine, findings: Findings) -> tuple[float, bool]:
    """And whether it is an estimate."""
    try:
        return engine.log_evidence(findings), False
    except TooLarge:
        beliefs = choose(engine).beliefs(findings, list(engine.network.ancestors(findings)))
        if beliefs.log_evidence is None:
            raise
        return beliefs.log_evidence, not beliefs.exact


_ENTRY_WORK = 4000
"""For each entry of the tables that a search starts from, with the cliques that join them."""
_DECIMALS = 10
"""Of a logarithm, for ranking: equal products must tie, whatever order they were taken in."""


def likeliest(
    engine: ExactEngine, findings: Findings, names: Sequence[str], k: int
) -> list[tuple[dict[str, int], float]]:
    """Up to k possible combinations, best first, each with log P(combination, findings)."""
    if (by_logic := engine.logic.likeliest(findings, names, k)) is not None:
        return by_logic
    known = known_states(findings)
    free = [name for name in names if name not in known]
    entries = _entries(*_tables_left(engine.network, findings, free))
    engine.budget.require_memory(Cost(entries, 8 * entries))
    factors = engine.sum_out(findings, free)
    constant = sum(float(values) for scope, values in factors if not scope)
    contraction = prepare([f for f in factors if f.scope], (), MAXIMA, budget=engine.budget)
    best = constant + float(contraction.forward())
    if best == -np.inf:
        return []
    indices = [engine.network.position[name] for name in free]
    indices += sorted({index for each in factors for index in each.scope}.difference(indices))
    column = {index: at for at, index in enumerate(indices)}
    states, losses = _descend(contraction, column, k, engine.budget)
    lines = zip(states[:, : len(free)].tolist(), losses.tolist(), strict=True)
    found = []
    for line, loss in sorted(lines, key=lambda each: (round(each[1], _DECIMALS), each[0])):
        chosen = {**known, **dict(zip(free, line, strict=True))}
        found.append(({name: chosen[name] for name in names}, best - loss))
    return found


def is_quick(engine: ExactEngine, findings: Findings, names: Sequence[str]) -> bool:
    """Whether `likeliest` needs only small tables, judged from the links and with no planning."""
    most = engine.budget.aside.work / _ENTRY_WORK
    scopes, sizes = _tables_left(engine.network, findings, names)
    if _entries(scopes, sizes) > most:
        return False
    return (
        ordering.greedy(ordering.interaction_graph(scopes), sizes, (), 0, 16 * most).indices
        is not None
    )


def _tables_left(
    network: Network, findings: Findings, names: Sequence[str]
) -> tuple[list[set[int]], dict[int, int]]:
    """Their scopes, and each index's size. What is summed out leaves a table on all it touches."""
    known = {name: each.known for name, each in findings.items() if each.is_hard}
    position, given = network.position, {*known, *names}
    sizes, kept = dict(enumerate(network.sizes.values())), {position[name] for name in names}
    scopes: list[tuple[int, ...]] = []
    for name in network.in_declared_order(network.ancestors([*findings, *names])):
        parents, state = network.parents[name], known.get(name)
        carried = network.distributions[name].carried_states(state)
        if carried == 1:  # It falls apart into a factor for each parent.
            continue
        index: dict[str | Helper, int] = {
            n: position[n] for n in (*parents, name) if n not in known
        }
        is_given = carried and given.issuperset(parents)
        own = {} if state is None else {name: state}
        parts = network.discrete(name).parts(parents, own, network.sizes) if is_given else []
        helpers = sorted(
            {each for part in parts for each in part.scope if isinstance(each, Helper)}
        )
        if not any(each.is_determined for each in helpers):
            scopes.append(tuple(index.values()))
            continue
        for each in helpers:
            index[each] = at = len(sizes)
            sizes[at] = each.size
        kept.update(index[each] for each in helpers if each.is_determined)
        scopes += (tuple(index[each] for each in part.scope if each in index) for part in parts)
    groups = connected(scopes, kept)
    return [kept.intersection(i for at in each for i in scopes[at]) for each in groups], sizes


def _entries(scopes: list[set[int]], sizes: dict[int, int]) -> float:
    return float(min(sum(prod(sizes[index] for index in each) for each in scopes), 2**200))


def _descend(
    contraction: Contraction, column: dict[int, int], k: int, budget: Budget
) -> tuple[Ints, Floats]:
    """A line of states for each combination, and how far its logarithm is below the best."""
    states, losses = np.zeros((1, len(column)), np.int32), np.zeros(1)
    for left, right, scope in reversed(contraction.plan.steps):
        chosen = sorted(set(contraction.orders[left]) - scope)
        if not chosen:
            continue
        operands = []
        for node in left, right:
            order = contraction.orders[node]
            above = [index for index in order if index in scope]
            values = contraction.value(node).transpose([*map(order.index, above + chosen)])
            operands.append((values, [column[index] for index in above]))
        shape = values.shape[len(above) :]
        size = prod(shape)
        places, kept = np.empty(0, int), np.empty(0)
        # In blocks of about a million entries, which bounds the memory.
        lines = max(1, int(budget.aside.work / 1000 / size))
        for start in range(0, len(states), lines):
            budget.check()
            some = slice(start, start + lines)
            one, other = (values[tuple(states[some, above].T)] for values, above in operands)
            scores = (one + other).reshape(-1, size)
            grown = (losses[some, None] + (scores.max(axis=1, keepdims=True) - scores)).ravel()
            places = np.concatenate([places, start * size + np.arange(len(grown))])
            kept = np.concatenate([kept, grown])
            least = _least(kept, k)
            places, kept = places[least], kept[least]
        states, losses = states[places // size], kept
        picked = np.unravel_index(places % size, shape)
        states[:, [column[index] for index in chosen]] = np.transpose(picked)
    return states, losses


def _least(losses: Floats, k: int) -> Ints:
    """Where the k smallest finite ones are; among equals, the first."""
    level = losses.round(_DECIMALS)
    bound = np.partition(level, k - 1)[k - 1] if len(level) > k else np.inf
    near = np.flatnonzero((level <= bound) & (level < np.inf))
    return near[np.argsort(level[near], kind="stable")[:k]]
