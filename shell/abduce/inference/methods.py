"""Every way of computing beliefs, behind one interface, and the automatic choice among them."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import prod
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple

import numpy as np

from abduce.inference.beliefs import Accuracy, Beliefs, Marginals, flatten
from abduce.inference.exact.engine import ExactEngine
from abduce.model import graph
from abduce.model.arrays import Floats
from abduce.model.distributions import Distribution
from abduce.model.findings import Findings, is_settled
from abduce.model.network import Network
from abduce.support import limits, words
from abduce.support.caching import cached_property
from abduce.support.errors import AbduceError, TooLarge
from abduce.support.result import Result

Targets = Sequence[str] | None
"""The variables asked about; None for all of them."""

WORK_A_SECOND = 1e9
MOST_SAMPLES = 10**9

_CLASSES = {
    "auto": "methods:Auto",
    "junction-tree": "methods:JunctionTree",
    "polytree": "polytree:Polytree",
    "conditioning": "conditioning:Conditioning",
    "enumeration": "search:Enumeration",
    "rejection": "sampling.classic:Rejection",
    "uniform": "sampling.classic:Uniform",
    "likelihood-weighting": "sampling.classic:LikelihoodWeighting",
    "backward-forward": "sampling.classic:BackwardForward",
    "gibbs": "sampling.gibbs:Gibbs",
    "systematic": "sampling.classic:Systematic",
    "max-search": "search:MaxSearch",
    "adaptive": "sampling.adaptive:Adaptive",
    "gaussian": "methods:ConditionalGaussian",
}
NAMES = tuple(_CLASSES)


class Price(NamedTuple):
    """What an answer would cost, worked out before any of it is spent."""

    work: float
    bytes: float
    note: str = ""


class Scope(NamedTuple):
    """The part of a network that a question depends on, in the order in which to visit it."""

    targets: list[str]
    """In declared order."""
    core: list[str]
    """The findings and their ancestors, parents first. Only these affect P(findings)."""
    rest: list[str]
    """The other targets and ancestors of targets, parents first."""

    @property
    def names(self) -> list[str]:
        return self.core + self.rest


class Method:
    """One way to answer. Where it does not apply, `price` and `beliefs` both say why."""

    name: ClassVar[str]
    answer: ClassVar[str] = "exact"
    """`exact`, `estimate` or `bounds`."""
    takes_reals: ClassVar[bool] = True

    def __init__(self, engine: ExactEngine, samples: int | None = None, seed: int = 0) -> None:
        self.engine, self.network, self.budget = engine, engine.network, engine.budget
        self.samples, self.seed = samples, seed
        self._siblings: dict[str, Method] = {self.name: self}

    def price(self, findings: Findings, targets: Targets = None) -> Price:
        raise NotImplementedError

    def beliefs(self, findings: Findings, targets: Targets = None) -> Beliefs:
        raise NotImplementedError

    def scope(self, findings: Findings, targets: Targets) -> Scope:
        """What the question depends on. Refuses it if the method cannot take all of that."""
        scope = scope_of(self.network, findings, targets)
        reals = [name for name in scope.names if not self.network.sizes[name]]
        if reals and not self.takes_reals:
            listed = words.listing(self.network.shown(reals), most=3)
            raise not_applicable(self.name, f"it cannot take real variables ({listed})")
        return scope

    def require_possible(self, findings: Findings) -> None:
        """Refuses findings that the method can cheaply prove impossible."""

    def sibling(self, name: str) -> "Method":
        """Another method, with the same settings. It is kept, with whatever it remembers."""
        if name not in self._siblings:
            self._siblings[name] = choose(self.engine, name, self.samples, self.seed)
            self._siblings[name]._siblings = self._siblings
        return self._siblings[name]


class JunctionTree(Method):
    name = "junction-tree"

    def price(self, findings: Findings, targets: Targets = None) -> Price:
        self.budget.require_memory(cost := self.engine.cost(findings, targets))
        used = cost.method or ("gaussian" if self.network.reals else "junction-tree")
        return Price(cost.work, cost.bytes, "" if used == self.name else f"uses {used}")

    def beliefs(self, findings: Findings, targets: Targets = None) -> Beliefs:
        return self.engine.beliefs(findings, targets)


class ConditionalGaussian(JunctionTree):
    name = "gaussian"

    def price(self, findings: Findings, targets: Targets = None) -> Price:
        if not self.network.reals:
            raise not_applicable(self.name, "the network has no real variables")
        return super().price(findings, targets)

    def beliefs(self, findings: Findings, targets: Targets = None) -> Beliefs:
        if not self.network.reals:
            self.price(findings, targets)
        return super().beliefs(findings, targets)


class Auto(Method):
    """Exact whenever that is affordable, and otherwise an estimate that says it is one."""

    name = "auto"

    _parts: Mapping[Hashable, "Auto"] = {}
    """The methods for the parts that were lately sampled, with what they remember."""

    def pick(self, findings: Findings, targets: Targets = None) -> Method:
        """The method that would be tried first."""
        with suppress(TooLarge):
            if self.budget.allows(self.engine.cost(findings, targets)):
                return self.sibling("junction-tree")
        return self.sibling("adaptive")

    def price(self, findings: Findings, targets: Targets = None) -> Price:
        method = self.pick(findings, targets)
        price = method.price(findings, targets)
        is_routed = method.answer == "exact" and price.note
        return price if is_routed else price._replace(note=f"uses {method.name}")

    def beliefs(self, findings: Findings, targets: Targets = None) -> Beliefs:
        if not self._is_slow(findings, targets):
            with suppress(TooLarge):
                return self.engine.beliefs(findings, targets)
        return self._by_parts(findings, targets)

    def _by_parts(self, findings: Findings, targets: Targets) -> Beliefs:
        """Splits the question where the findings cut the network apart, to be exact where it can.

        A part that holds no target is never sampled. If it is too large, P(findings) is unknown.
        """
        scope = self.scope(findings, targets)
        known = {name: each for name, each in findings.items() if each.is_hard}
        asked = set(scope.targets).difference(known)
        sampled: dict[Hashable, Auto] = {}
        answers: list[Beliefs] = []
        logs: list[float | None] = []
        for group in connected(self.network, findings, scope.names):
            seen = {name: findings[name] for name in group if name in findings}
            wanted = [name for name in group if name in asked]
            key = frozenset(group), frozenset(known.values())
            part = self._parts.get(key) or self._part(findings, group)
            found = part._exactly(seen, wanted)
            if found is None and wanted:
                answers += (within := list(part._within(seen, wanted)))
                found = part._estimate(seen, list(set(wanted).difference(*within)))
                sampled[key] = part
            elif found is None:
                part.sibling("adaptive").require_possible(seen)
            answers += [found] if found else []
            logs.append(None if found is None else found.log_evidence)
        self._parts = sampled
        settled = {
            name: np.sign(each.weights) if each.weights else np.array([each.reading, 0])
            for name, each in known.items()
            if name in scope.targets
        }
        log_evidence = None if None in logs else sum(filter(None, logs), 0.0)
        return _together(self.network, answers, settled, log_evidence)

    def _part(self, findings: Findings, group: Sequence[str]) -> "Auto":
        """For a network of the group alone, with its known parents outside set by hand."""
        network = self.network
        outside = {parent for name in group for parent in network.parents[name]}.difference(group)
        names = network.in_declared_order([*outside, *group])
        own = (
            Distribution(each) if each in outside else network.distributions[each] for each in names
        )
        values = {name: findings[name].state or findings[name].reading or 0.0 for name in outside}
        part = Network((network.variables[name] for name in names), own).intervened(values)
        return Auto(ExactEngine(part, self.budget), self.samples, self.seed)

    def _within(self, findings: Findings, wanted: Sequence[str]) -> Iterator[Beliefs]:
        """Exact answers that do not need whatever wide region lies below the findings."""
        scope = self.scope(findings, wanted)
        roots = [name for name in scope.rest if not self.network.parents[name]]
        for group in connected(self.network, findings, scope.core + roots) if scope.rest else ():
            if names := list(set(wanted).intersection(group)):
                seen = {name: findings[name] for name in group if name in findings}
                if found := self._part(findings, group)._exactly(seen, names):
                    yield found

    def _exactly(self, findings: Findings, targets: Targets) -> Beliefs | None:
        """None if no exact method is affordable."""
        method = self.pick(findings, targets)
        with suppress(TooLarge):
            return method.beliefs(findings, targets) if method.answer == "exact" else None
        return None

    def _estimate(self, findings: Findings, targets: Targets) -> Beliefs:
        """A slow exact answer is better than none."""
        try:
            return self.sibling("adaptive").beliefs(findings, targets)
        except AbduceError:
            if self._is_slow(findings, targets):
                return self.engine.beliefs(findings, targets)
            with suppress(AbduceError):
                return self.sibling("gibbs").beliefs(findings, targets)
            raise

    @cached_property
    def _has_chains(self) -> bool:
        """Each gate asked about may cost a pass. Without any, memory runs out before time does."""
        return any(each.carried_states(None) for each in self.network.distributions.values())

    def _is_slow(self, findings: Findings, targets: Targets) -> bool:
        """Whether the junction tree fits, but takes too long."""
        if not (self._has_chains or self.engine.logic.applies):
            return False
        cost = self.engine.cost(findings, targets)
        return cost.work > self.budget.work and cost.bytes <= self.budget.memory


def _together(
    network: Network, answers: list[Beliefs], settled: dict[str, Floats], log: float | None
) -> Beliefs:
    """One result from those of the parts, named after the least direct method among them."""
    layout, flat = flatten(network, settled | {n: each.array(n) for each in answers for n in each})
    if sampled := [(each.engine, each.accuracy) for each in answers if each.accuracy]:
        errors = {name: 0 * each for name, each in settled.items()}
        errors |= {name: each.errors.array(name) for each in answers for name in each}
        accuracy = Accuracy(
            Marginals(*flatten(network, errors)),
            samples=sum(each.samples or 0 for _, each in sampled),
            effective_samples=min(each.effective_samples or 0 for _, each in sampled),
        )
        return Beliefs(layout, flat, sampled[0][0], log, accuracy)
    if cutsets := [each.cutset for each in answers if each.cutset is not None]:
        return Beliefs(layout, flat, "conditioning", log, cutset=sum(cutsets, ()))
    has_reals = any(each.engine == "gaussian" for each in answers)
    return Beliefs(layout, flat, "gaussian" if has_reals else "junction-tree", log)


def scope_of(network: Network, findings: Findings, targets: Targets) -> Scope:
    asked = network.in_declared_order(network.variables if targets is None else set(targets))
    network.require_numbers([*findings, *asked])
    seen: set[str] = set()
    core = _parents_first(network, network.in_declared_order(findings), seen)
    return Scope(asked, core, _parents_first(network, asked, seen))


def _parents_first(network: Network, starts: Iterable[str], seen: set[str]) -> list[str]:
    """Depth first, so that each start comes as soon as its ancestors allow."""
    order = []
    stack = [(name, False) for name in reversed(list(starts))]
    while stack:
        name, ready = stack.pop()
        if ready:
            order.append(name)
        elif name not in seen:
            seen.add(name)
            stack.append((name, True))
            stack.extend((parent, False) for parent in reversed(network.parents[name]))
    return order


def connected(network: Network, findings: Findings, names: Sequence[str]) -> list[list[str]]:
    """`names` in the groups that are left once the links out of known variables are cut."""
    free = {name for name in names if not is_settled(findings, name)}
    above = {name: [each for each in network.parents[name] if each in free] for name in names}
    place = {name: at for at, name in enumerate(names)}
    return [sorted(group, key=place.__getitem__) for group in graph.components(above)]


def weights_of(network: Network, findings: Findings, name: str) -> Floats:
    """The chance of a variable's finding in each of its states; ones if it has none."""
    return np.array(findings[name].weights) if name in findings else np.ones(network.sizes[name])


def is_table(network: Network, name: str) -> bool:
    """Whether a variable's distribution is one factor, small enough to write out."""
    sizes, parents = network.sizes, network.parents[name]
    if not sizes[name] or (distribution := network.discrete(name)).carried_states(None):
        return False
    fits = prod(sizes[each] for each in (*parents, name)) <= limits.TABLE_ENTRIES
    return fits and len(distribution.parts(parents, {}, sizes)) == 1


class Unreliable(AbduceError):
    """An estimate that failed its own checks, and so is not given."""

    def __init__(self, method: str, reason: str, help: str) -> None:
        super().__init__("unreliable", f"no reliable answer from {method}: {reason}", help)


def not_applicable(method: str, reason: str) -> AbduceError:
    return AbduceError(
        "not-applicable", f"{method} does not apply: {reason}", "`engine auto` picks one that does"
    )


def choose(
    engine: ExactEngine, name: str = "auto", samples: int | None = None, seed: int = 0
) -> Method:
    """The method of that name. Without `samples`, each takes the number that suits it."""
    if samples is not None and not 1 <= samples <= MOST_SAMPLES:
        raise AbduceError("out-of-range", f"samples must be from 1 to {MOST_SAMPLES:,}")
    check_seed(seed)
    if name == "auto":
        return Auto(engine, samples, seed)
    known = words.match(name, NAMES)
    if known is None:
        raise AbduceError(
            "unknown-engine", f"there is no engine {name}", words.suggest(name, NAMES)
        )
    kind: type[Method] = resolve_name(f"abduce.inference.{_CLASSES[known]}")
    return kind(engine, samples, seed)


def check_seed(seed: int) -> None:
    if seed < 0:
        raise AbduceError("out-of-range", "a seed must be a whole number, 0 or more")


class Offer(NamedTuple):
    """One line of the survey: a price, or the reason why there is none."""

    name: str
    answer: str
    price: Price | None
    note: str

    def to_json(self) -> dict[str, Any]:
        cost = self.price and {
            "seconds": self.price.work / WORK_A_SECOND,
            "bytes": self.price.bytes,
        }
        described = {"name": self.name, "answer": self.answer, "note": self.note}
        return {**described, "applies": self.price is not None, **(cost or {})}


@dataclass(frozen=True)
class Survey(Result):
    """What each method would cost for all beliefs, given the findings."""

    chosen: str
    offers: tuple[Offer, ...]

    def to_json(self) -> dict[str, Any]:
        return {"engine": self.chosen, "methods": [offer.to_json() for offer in self.offers]}


def survey(engine: ExactEngine, findings: Findings, chosen: Method) -> Survey:
    engine.network.require_numbers()
    return Survey(chosen.name, tuple(offer(chosen.sibling(name), findings) for name in NAMES))


def offer(method: Method, findings: Findings) -> Offer:
    try:
        price = method.price(findings)
    except AbduceError as refusal:
        reason = refusal.message.removeprefix(f"{method.name} does not apply: ")
        reason = reason.removeprefix("the exact answer ")
        return Offer(method.name, method.answer, None, reason)
    answer = method.pick(findings).answer if isinstance(method, Auto) else method.answer
    return Offer(method.name, answer, price, price.note)
