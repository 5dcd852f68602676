"""Pearl's λ and π messages (Li, section 3.1.1), in logarithms so that nothing underflows.

They are exact on a polytree. Round loops they are a guess, good enough to guide a sampler.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import prod
from string import ascii_letters
from typing import Any, NamedTuple

import numpy as np

from abduce.inference.beliefs import (
    LOWEST,
    Beliefs,
    flatten,
    from_logs,
    log,
    shares,
    short_of_certain,
)
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.methods import (
    Method,
    Price,
    Targets,
    is_table,
    not_applicable,
    weights_of,
)
from abduce.model import graph
from abduce.model.arrays import Floats, sum_product
from abduce.model.findings import Findings
from abduce.model.network import Network
from abduce.support import limits
from abduce.support.budget import Cost
from abduce.support.errors import AbduceError, ImpossibleEvidence, TooLarge
from abduce.support.result import Result

log_sum = np.logaddexp.reduce
_SETTLED = 0.02
_WORK_A_VISIT = 40_000
_BYTES_AN_ENTRY = 40
_LONGEST_LOOP_SHOWN = 12


class TableFamily:
    """A table, with its parents in the order given."""

    def __init__(self, network: Network, name: str, parents: Sequence[str]) -> None:
        self.parents = list(parents)
        axes = [*map(network.parents[name].index, parents), len(parents)]
        self.logs = log(np.ascontiguousarray(network.table(name).transpose(axes)))

    def ahead(self, pis: Sequence[Floats], likelihood: Floats) -> list[Floats]:
        """For each parent, λ as a table over it and the parents before it."""
        tables = [self.logs]
        for message in [likelihood, *reversed(pis)][: len(pis)]:
            tables.append(log_sum(tables[-1] + message, axis=-1))
        return tables[:0:-1]

    def send(self, pis: Sequence[Floats], likelihood: Floats) -> tuple[Floats, list[Floats]]:
        """The variable's own π, and the λ message for each parent."""
        return self.pi(pis), self.lambdas(pis, likelihood)

    def pi(self, pis: Sequence[Floats]) -> Floats:
        logs = self.logs
        for pi in pis:
            logs = log_sum(logs.reshape(len(pi), -1) + pi[:, None])
        return logs

    def lambdas(self, pis: Sequence[Floats], likelihood: Floats) -> list[Floats]:
        lambdas = self.ahead(pis, likelihood)
        for at, before in enumerate(accumulate(pis[:-1], np.add.outer), 1):
            lambdas[at] = log_sum(lambdas[at].reshape(before.size, -1) + before.reshape(-1, 1))
        return lambdas


class ChainFamily:
    """A distribution of many factors, at a cost that grows with the number of parents.

    Each step takes in one parent, and carries on whatever the later factors still need: for a
    gate, the highest level so far. The order given is kept if the distribution allows it.
    """

    def __init__(self, network: Network, name: str, parents: Sequence[str]) -> None:
        self.parents: list[str] = []
        start, *steps = self._steps(network, name, parents)
        width = max(max(step.shape[1:]) for step in steps)
        self.size, self.sizes = network.sizes[name], [len(step) for step in steps]
        self.start = np.pad(start.ravel(), (0, width - start.size))
        self.steps = _zeros(name, [len(steps), max(self.sizes), width, width])
        """By step, the parent's state, what comes in and what goes on; padded with zeros."""
        for padded, step in zip(self.steps, steps, strict=True):
            padded[tuple(map(slice, step.shape))] = step
        self.logs, self.log_start = log(self.steps), log(self.start)

    def _steps(self, network: Network, name: str, parents: Sequence[str]) -> Iterator[Floats]:
        distribution = network.discrete(name)
        sizes: dict[Hashable, int] = {each: network.sizes[each] for each in parents}
        stages: list[list[tuple[Sequence[Hashable], Floats]]] = [[]]
        waiting = dict.fromkeys(parents, True)
        for scope, key in distribution.parts(parents, {}, network.sizes):
            for each in scope:
                if isinstance(each, str) and waiting.pop(each, False):
                    self.parents.append(each)
                    stages.append([])
            stages[-1].append((scope, values := distribution.factor(key, network.sizes)))
            sizes.update(zip(scope, values.shape, strict=True))
        self.parents += waiting
        stages += [[] for _ in waiting]
        last = {each: at for at, stage in enumerate(stages) for scope, _ in stage for each in scope}
        last[name] = len(stages)
        held: list[Hashable] = []
        for at, stage in enumerate(stages):
            parent = self.parents[at - 1 : at]
            given = [*parent, *held]
            axes = list(dict.fromkeys([*given, *(each for scope, _ in stage for each in scope)]))
            held = [each for each in axes if last.get(each, 0) > at]
            shape = [sizes[each] for each in given + held]
            step, kept = _zeros(name, shape), list(dict.fromkeys(given + held))
            # What is both given and held passes through unchanged, and so lies on a diagonal.
            labels = "".join(ascii_letters[kept.index(each)] for each in given + held)
            diagonal = np.einsum(f"{labels}->{ascii_letters[: len(kept)]}", step)
            ones = np.ones(shape[: len(given)])
            np.copyto(diagonal if kept else step, sum_product([(given, ones), *stage], kept))
            yield step.reshape(prod(shape[: len(parent)]), -1, prod(shape[len(given) :]))

    def sweep(self, pis: Sequence[Floats], likelihood: Floats) -> tuple[Floats, Floats]:
        """π of what each step takes in, and last of the variable; λ by step, state and input."""
        weights = np.full(self.logs.shape[:2], -np.inf)
        for line, pi in zip(weights, pis, strict=True):
            line[: len(pi)] = pi
        moves = np.asarray(log_sum(self.logs + weights[..., None, None], axis=1))
        runs = np.full((len(moves) + 1, 2, 1, len(self.start)), -np.inf)
        runs[0, 0, 0], runs[0, 1, 0, : self.size] = self.log_start, likelihood
        # Forwards and backwards in one loop, which halves the calls.
        for at, move in enumerate(np.stack([moves.swapaxes(1, 2), moves[::-1]], axis=1)):
            log_sum(move + runs[at], axis=-1, out=runs[at + 1, :, 0])
        return runs[:, 0], np.asarray(log_sum(self.logs + runs[-2::-1, 1, None], axis=-1))

    def send(self, pis: Sequence[Floats], likelihood: Floats) -> tuple[Floats, list[Floats]]:
        before, ahead = self.sweep(pis, likelihood)
        lambdas = np.asarray(log_sum(ahead + before[:-1], axis=-1))
        trimmed = [line[:size] for line, size in zip(lambdas, self.sizes, strict=True)]
        return before[-1, 0, : self.size], trimmed


def _zeros(name: str, shape: Sequence[int]) -> Floats:
    if len(shape) > 32 or prod(shape) > limits.TABLE_ENTRIES:
        message = f"the messages through {name} and its parents are too large"
        raise TooLarge(message, "`engine auto` needs no messages")
    return np.zeros(shape)


Families = Mapping[str, TableFamily | ChainFamily]


def families_of(network: Network, names: Sequence[str]) -> Families:
    """`names` are discrete variables, each listed after all of its parents."""
    rank = {name: at for at, name in enumerate(names)}
    families = {}
    for name in names:
        parents = sorted(network.parents[name], key=rank.__getitem__)
        kind = ChainFamily if _is_chain(network, name) else TableFamily
        families[name] = kind(network, name, parents)
    return families


def has_narrow_links(network: Network, name: str, parents: Sequence[str]) -> bool:
    """Whether no factor has more than what comes in, one parent and what goes on."""
    parts = network.discrete(name).parts(parents, {}, network.sizes)
    return all(len(scope) <= 3 for scope, _ in parts)


def _table_size(network: Network, name: str) -> int:
    return prod(network.sizes[each] for each in (*network.parents[name], name))


def _is_chain(network: Network, name: str) -> bool:
    """Where one factor takes in many parents, as in a logistic, a chain is the table squared."""
    if not (parents := network.parents[name]) or is_table(network, name):
        return False
    is_too_large = _table_size(network, name) > limits.TABLE_ENTRIES
    return is_too_large or has_narrow_links(network, name, parents)


def _entries(network: Network, name: str) -> int:
    """About how many numbers its family holds."""
    if not _is_chain(network, name):
        return _table_size(network, name)
    if has_narrow_links(network, name, parents := network.parents[name]):
        return network.discrete(name).rows.size
    return ChainFamily(network, name, parents).steps.size


class Propagation:
    """The messages among some families, listed parents first."""

    def __init__(self, network: Network, findings: Findings, families: Families) -> None:
        self.families, names = families, list(families)
        self.parents = {name: family.parents for name, family in families.items()}
        self.children = graph.reverse(self.parents)
        self.seen = {name: log(weights_of(network, findings, name)) for name in names}
        self.slot = {
            (name, child): at for name in names for at, child in enumerate(self.children[name])
        }
        self.sent = {
            name: np.zeros((len(self.children[name]), network.sizes[name])) for name in names
        }
        """Each variable's π messages, a line for each child."""
        self.received = {name: np.zeros_like(lines) for name, lines in self.sent.items()}
        """Each variable's λ messages, a line from each child."""
        self.pi: dict[str, Floats] = {}

    def pis_to(self, name: str) -> list[Floats]:
        return [self.sent[parent][self.slot[parent, name]] for parent in self.parents[name]]

    def likelihood(self, name: str) -> Floats:
        """The variable's own λ: its finding, and what its children say."""
        likelihood: Floats = self.seen[name] + self.received[name].sum(axis=0)
        return likelihood

    def visit(self, names: Iterable[str]) -> None:
        """Has each variable in turn send all of its messages, from those that it holds."""
        for name in names:
            pi, lambdas = self.families[name].send(self.pis_to(name), self.likelihood(name))
            self._send_up(name, lambdas)
            self._send_down(name, pi)

    def sweep(self, tables: dict[str, TableFamily], rounds: int) -> None:
        """Down and up again in each round, sending only the way that it is going."""
        for _ in range(rounds):
            for name, table in tables.items():
                self._send_down(name, table.pi(self.pis_to(name)))
            for name, table in reversed(tables.items()):
                self._send_up(name, table.lambdas(self.pis_to(name), self.likelihood(name)))

    def _send_up(self, name: str, lambdas: Sequence[Floats]) -> None:
        for parent, message in zip(self.parents[name], lambdas, strict=True):
            peak = max(LOWEST, *message.tolist())
            self.received[parent][self.slot[parent, name]] = message - peak

    def _send_down(self, name: str, pi: Floats) -> None:
        self.pi[name] = pi
        if self.children[name]:
            messages = pi + self.seen[name] + _all_but_own(self.received[name])
            totals = log_sum(messages, axis=1, keepdims=True)
            self.sent[name] = messages - np.maximum(totals, LOWEST)

    def resume(self, earlier: "Propagation") -> None:
        """Starts from the messages for fewer findings, most of which will hardly move."""
        self.sent = dict(earlier.sent)
        self.received = {name: lines.copy() for name, lines in earlier.received.items()}

    def settle(self, order: Sequence[str], most_rounds: int) -> None:
        """Rounds in which each π message moves only half way, until they move little.

        Undamped, the rival causes of many gates swing together between all on and all off.
        """
        for _ in range(most_rounds):
            moved = 0.0
            for name in (*reversed(order), *order):
                old = self.sent[name]
                self.visit([name])
                if (new := self.sent[name]) is not old:
                    moved = max(moved, abs(np.exp(new) - np.exp(old)).max())
                    halfway = np.logaddexp(old, new) - np.log(2)
                    self.sent[name] = np.where(new > -np.inf, halfway, new)
            if moved < _SETTLED:
                break

    def log_evidence(self) -> float:
        """Exact on a polytree. Even round loops, -inf proves the findings impossible."""
        totals = [log_sum(pi + self.likelihood(name)) for name, pi in self.pi.items()]
        if -np.inf in totals:
            return -np.inf
        links = (log_sum(self.sent[name] + self.received[name], axis=1).sum() for name in self.pi)
        return float(sum(totals) - sum(links))


def probabilities(logs: Floats) -> Floats:
    return short_of_certain(shares(from_logs(logs)))


def _all_but_own(lines: Floats) -> Floats:
    """For each line the sum of the others, without subtracting: a line may hold -inf."""
    others = np.zeros(lines.shape)
    if len(lines) > 1:
        others[1:] = lines[:-1].cumsum(axis=0)
        others[:-1] += lines[:0:-1].cumsum(axis=0)[::-1]
    return others


class Polytree(Method):
    name = "polytree"
    takes_reals = False

    def price(self, findings: Findings, targets: Targets = None) -> Price:
        _outwards(network := self.network)
        names = self.scope(findings, targets).names
        entries = sum(_entries(network, name) for name in names)
        cost = Cost(2 * _WORK_A_VISIT * len(names) + 200 * entries, _BYTES_AN_ENTRY * entries)
        self.budget.require_memory(cost)
        return Price(*cost)

    def beliefs(self, findings: Findings, targets: Targets = None) -> Beliefs:
        passed, log_evidence = self.propagate(findings, targets)
        asked = self.scope(findings, targets).targets
        arrays = {name: probabilities(passed.pi[name] + passed.likelihood(name)) for name in asked}
        return Beliefs(*flatten(self.network, arrays), self.name, log_evidence if findings else 0.0)

    def propagate(self, findings: Findings, targets: Targets) -> tuple[Propagation, float]:
        """One pass inwards, and one back out."""
        self.price(findings, targets)
        order = _outwards(self.network)
        families = families_of(self.network, self.scope(findings, targets).names)
        order = [name for name in order if name in families]
        propagation = Propagation(self.network, findings, families)
        propagation.visit([*reversed(order), *order])
        if (log_evidence := propagation.log_evidence()) == -np.inf:
            raise ImpossibleEvidence
        return propagation, log_evidence


class Message(NamedTuple):
    """What passes along one link. Both are over the parent's states, and add up to 1."""

    parent: str
    child: str
    pi: dict[str, float]
    likelihood: dict[str, float]


class Support(NamedTuple):
    """A variable's own π and λ, and their product."""

    variable: str
    pi: dict[str, float]
    likelihood: dict[str, float]
    belief: dict[str, float]


@dataclass(frozen=True)
class Messages(Result):
    links: tuple[Message, ...]
    variables: tuple[Support, ...]

    def to_json(self) -> dict[str, Any]:
        def keyed(entry: Message | Support) -> dict[str, Any]:
            fields = entry._asdict().items()
            return {"lambda" if key == "likelihood" else key: value for key, value in fields}

        return {
            "messages": [keyed(link) for link in self.links],
            "variables": [keyed(variable) for variable in self.variables],
        }


def messages(network: Network, findings: Findings, name: str | None = None) -> Messages:
    """The messages on every link, or on the links of one variable."""
    try:
        propagation, _ = Polytree(ExactEngine(network)).propagate(findings, None)
    except AbduceError as refusal:
        if refusal.code != "not-applicable":
            raise
        help = "messages pass only in a discrete network without loops; `why X` explains any"
        raise AbduceError(refusal.code, refusal.message, help) from None

    def by_state(variable: str, logs: Floats) -> dict[str, float]:
        return dict(
            zip(network.variables[variable].states, probabilities(logs).tolist(), strict=True)
        )

    def link(parent: str, child: str) -> Message:
        slot = propagation.slot[parent, child]
        pi, likelihood = propagation.sent[parent][slot], propagation.received[parent][slot]
        return Message(parent, child, by_state(parent, pi), by_state(parent, likelihood))

    def support(variable: str) -> Support:
        pi, likelihood = propagation.pi[variable], propagation.likelihood(variable)
        return Support(
            variable, *(by_state(variable, logs) for logs in (pi, likelihood, pi + likelihood))
        )

    links = [
        link(parent, child)
        for child, parents in network.parents.items()
        for parent in parents
        if name in (None, parent, child)
    ]
    return Messages(tuple(links), tuple(map(support, [name] if name else network.variables)))


def _outwards(network: Network) -> list[str]:
    """Every variable, each after the neighbour that leads to it. Refuses a loop, naming it."""
    came_from: dict[str, str | None] = {}
    for start in network.variables:
        if start in came_from:
            continue
        came_from[start] = None
        queue = [start]
        for name in queue:
            for neighbour in (*network.parents[name], *network.children[name]):
                if neighbour not in came_from:
                    came_from[neighbour] = name
                    queue.append(neighbour)
                elif neighbour != came_from[name]:
                    loop = _describe(network, _loop(came_from, name, neighbour))
                    raise not_applicable(Polytree.name, f"there is a loop, {loop}")
    return list(came_from)


def _loop(came_from: dict[str, str | None], first: str, second: str) -> list[str]:
    """From the last variable that the ways to these two share, through both, and back to it."""
    ways = [first], [second]
    for way in ways:
        while (previous := came_from[way[-1]]) is not None:
            way.append(previous)
    shared = len(set(ways[0]) & set(ways[1])) - 1
    there, back = (way[: len(way) - shared] for way in ways)
    return [*reversed(there), *back]


def _describe(network: Network, loop: Sequence[str]) -> str:
    steps = [
        f"{'->' if before in network.parents[name] else '<-'} {network.variables[name].shown}"
        for before, name in pairwise(loop)
    ]
    if len(steps) > _LONGEST_LOOP_SHOWN:
        steps[_LONGEST_LOOP_SHOWN - 2 : -2] = ["..."]
    return " ".join([network.variables[loop[0]].shown, *steps])
