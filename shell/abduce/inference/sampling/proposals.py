"""Proposals that look ahead to the findings: from loopy messages, or from mini-buckets."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from math import pi, prod
from typing import NamedTuple

import numpy as np

from abduce.inference.beliefs import LOWEST, from_logs, log, log_total
from abduce.inference.exact import ordering
from abduce.inference.methods import connected, is_table, weights_of
from abduce.inference.polytree import (
    ChainFamily,
    Propagation,
    TableFamily,
    families_of,
    has_narrow_links,
)
from abduce.inference.sampling.forward import (
    Batch,
    Step,
    TableDraw,
    fix,
    weigh,
    weighted,
)
from abduce.model.arrays import Floats
from abduce.model.distributions import Table
from abduce.model.findings import Findings, in_state, known_states
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.model.worlds import Worlds
from abduce.support.caching import cached_property
from abduce.support.errors import ImpossibleEvidence, TooLarge

_CAUTION = 0.04
_SOFTENING = 0.4
"""Hints can be overconfident. So that share of the draws follows them only to this power."""

Sizes = Mapping[str, int]
_ROUNDS = 4
_DAMPED_ROUNDS = 15
_LARGEST_STAND_IN = 2**14
"""What makes no chain is multiplied out up to this size; past it, messages ignore it."""
_LARGEST_DRAW = 2**20
"""However many worlds are drawn, a larger proposal is never held whole."""
_HOPELESS = 2.0**120
"""An order with cliques this large is slow to find, and tells little once it is capped."""
_ORDERS_TRIED_TIMES_VARIABLES = 1500
_LARGEST_CHAIN = 2**10
"""Up to this size a chain is multiplied out. A larger one speaks only through its messages."""
_MOST_SOLVED = 2**23
"""The numbers that solving a group of readings may take."""


class Hint(NamedTuple):
    """Log weights that tilt a draw towards the findings, with an axis for each of `names`."""

    names: tuple[str, ...]
    logs: Floats

    def given(self, known: Mapping[str, int]) -> "Hint":
        """Without the axes of the variables whose states are known."""
        where = tuple(known.get(name, slice(None)) for name in self.names)
        return Hint(tuple(name for name in self.names if name not in known), self.logs[where])


def names_in(hints: Sequence[Hint], first: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys([first, *(name for hint in hints for name in hint.names)]))


def entries(sizes: Sizes, names: Sequence[str]) -> int:
    return prod(sizes[name] for name in names)


def merged(sizes: Sizes, names: tuple[str, ...], hints: Sequence[Hint]) -> Hint:
    """The product of the hints, over these names."""
    if len(hints) == 1 and hints[0].names == names:
        return hints[0]
    logs = np.zeros([1] * len(names))
    # The smallest first, while the product is still small.
    for hint in sorted(hints, key=lambda hint: hint.logs.size):
        axes = [hint.names.index(name) for name in names if name in hint.names]
        shape = [sizes[name] if name in hint.names else 1 for name in names]
        logs = np.add(logs, hint.logs.transpose(axes).reshape(shape), order="C")
    shape = [sizes[name] for name in names]
    return Hint(names, logs if logs.size == prod(shape) else logs + np.zeros(shape))


def packed(sizes: Sizes, name: str, hints: Sequence[Hint], most: int) -> list[Hint]:
    """The hints multiplied into a few of at most `most` entries, each with `name` first.

    The earlier hints are the likelier to stay together.
    """
    groups: list[list[Hint]] = []
    spans: list[Hint] = []
    for hint in hints:
        # Only the latest few groups are tried, so that thousands of children stay linear.
        for at in range(len(groups))[-8:]:
            names = names_in([spans[at], hint], name)
            if entries(sizes, names) <= max(most, entries(sizes, spans[at].names)):
                groups[at].append(hint)
                spans[at] = hint._replace(names=names)
                break
        else:
            groups.append([hint])
            spans.append(hint._replace(names=names_in([hint], name)))
    return [merged(sizes, span.names, group) for span, group in zip(spans, groups, strict=True)]


def cautious(own: Floats, ahead: Floats) -> Floats:
    """A proposal, from log weights that are trusted and log weights that may be overconfident."""
    proposal = np.zeros(())
    for share, logs in (1 - _CAUTION, own + ahead), (_CAUTION, own + _SOFTENING * ahead):
        # In place, since this is most of a guided draw.
        logs -= np.maximum(logs.max(axis=0), LOWEST)
        np.exp(logs, out=logs)
        logs *= share / np.maximum(logs.sum(axis=0), 1)
        proposal = np.add(logs, proposal, out=logs)
    return proposal


def drawn_for_caution(chances: Floats) -> Floats:
    """About how often `cautious` draws states of these small chances, over and above them."""
    return _CAUTION * chances**_SOFTENING


def lookup(sizes: Sizes, name: str, hints: Sequence[Hint]) -> Callable[[Worlds], Floats]:
    """The sum of several hints on one variable, world by world; one column if all are alike."""
    # The smallest first, so that a large one is not copied only to take them in.
    few = packed(sizes, name, sorted(hints, key=lambda hint: hint.logs.size), 0)
    tables = [(hint.names[1:], hint.logs.reshape(sizes[name], -1)) for hint in few]
    return lambda worlds: sum(
        (logs.take(worlds.index(given), axis=1) if given else logs for given, logs in tables),
        np.zeros((sizes[name], 1)),
    )


class HintedDraw:
    """Draws a variable `cautious`ly from tables, and weighs by the product of those in `target`.

    Worlds crowd into few rows of a large table. So only those are worked out, batch by batch,
    until that has cost as much as the whole table would.
    """

    def __init__(
        self, sizes: Sizes, name: str, own: list[Hint], ahead: list[Hint], target: list[Hint]
    ) -> None:
        self.sizes, self.name, self.hints = sizes, name, (own, ahead, target)
        self.names = names_in([*ahead, *own, *target], name)
        self.entries, self.spent = entries(sizes, self.names), 0

    def __call__(self, batch: Batch) -> None:
        self.spent += batch.count
        if self.entries <= min(self.spent, _LARGEST_DRAW):
            self._whole(batch)
        else:
            worlds, rows = batch.distinct(self.names[1:])
            draw = self._draw(*(each(worlds) for each in self._lookups))
            draw.draw(batch, rows.astype(np.uint32))
            self.spent += draw.lines.size

    @cached_property
    def _whole(self) -> TableDraw:
        tables = (merged(self.sizes, self.names, each).logs for each in self.hints)
        return self._draw(*(each.reshape(len(each), -1) for each in tables))

    @cached_property
    def _lookups(self) -> list[Callable[[Worlds], Floats]]:
        return [lookup(self.sizes, self.name, each) for each in self.hints]

    def _draw(self, own: Floats, ahead: Floats, target: Floats) -> TableDraw:
        return TableDraw(self.name, self.names[1:], cautious(own, ahead), target)


def draw(batch: Batch, name: str, proposal: Floats) -> None:
    """Draws from a proposal that differs by world, and divides the weights by its chance."""
    batch.assign(name, batch.pick(proposal, batch.random))
    forced = batch.force(name) if name in batch.forced else slice(0)
    chance = batch.entries(proposal, name)
    chance[forced] = 1
    batch.log_weights -= log(np.where(chance > 0, chance, np.inf))


class Sensors:
    """Readings that share hidden quantities, solved for each combination of discrete parents."""

    def __init__(
        self, network: Network, findings: Findings, names: list[str], parents: list[str]
    ) -> None:
        self.names, self.parents = names, parents
        self.read = [name for name in names if name in findings]
        self.readings = np.array([findings[name].reading for name in self.read])
        shape = [network.sizes[name] for name in parents]
        worlds = Worlds.every(network.sizes, parents)
        # Each variable as a constant, in the last column, plus multiples of independent noises.
        terms: dict[str, Floats] = {}
        for at, name in enumerate(names):
            own = terms[name] = np.zeros((worlds.count, len(names) + 1))
            own[:, -1], weights, own[:, at] = network.real(name).line_in(worlds)
            for parent, weight in weights.items():
                if parent in findings:
                    own[:, -1] += weight * (findings[parent].reading or 0)
                else:
                    own += weight[:, None] * terms[parent]
        self.terms = np.stack(list(terms.values()), axis=1)
        seen = self.terms[:, [names.index(name) for name in self.read]]
        # By QR, since covariances would lose a precise sensor's noise beside a vague quantity's.
        self.basis, root = np.linalg.qr(seen[..., :-1].swapaxes(1, 2))
        gaps = (self.readings - seen[..., -1])[..., None]
        self.noises = np.linalg.solve(root.swapaxes(1, 2), gaps)[..., 0]
        spreads = np.log(abs(root.diagonal(axis1=1, axis2=2)) * (2 * pi) ** 0.5)
        self.log_density = -(self.noises**2 / 2 + spreads).sum(axis=1).reshape(shape)

    def __call__(self, batch: Batch) -> None:
        """Draws the hidden quantities from their posterior, and weighs by the readings' density."""
        rows = batch.index(self.parents)
        batch.log_weights += self.log_density.take(rows)
        values = np.empty((len(self.names), batch.count))
        for row in np.unique(rows) if len(self.read) < len(self.names) else ():
            where, basis = np.flatnonzero(rows == row), self.basis[row]
            noise = batch.random.standard_normal((len(self.names), len(where)))
            noise += basis @ (self.noises[row][:, None] - basis.T @ noise)
            values[:, where] = self.terms[row, :, :-1] @ noise + self.terms[row, :, -1:]
        for name, column in zip(self.names, values, strict=True):
            if name not in self.read:
                batch.assign(name, column)


def chain_of(network: Network, name: str, rank: Mapping[str, int]) -> ChainFamily | None:
    """None if it would carry too much, as when one factor takes in many parents at once."""
    parents = sorted(network.parents[name], key=rank.__getitem__)
    if has_narrow_links(network, name, parents):
        with suppress(TooLarge):
            return ChainFamily(network, name, parents)
    return None


def _as_table(network: Network, name: str) -> Table:
    parents, size = network.parents[name], network.sizes[name]
    if entries(network.sizes, parents) * size > _LARGEST_STAND_IN:
        return Table.of(name, (), np.full(size, 1 / size))
    return Table.of(name, parents, network.table(name))


def stand_in(
    network: Network, findings: Findings, names: Sequence[str]
) -> tuple[Network, Findings, list[Step]]:
    """A network that messages can pass through, with steps for the real variables among `names`.

    Yes/no findings stand in for readings. What makes no chain becomes a table or a flat prior.
    """
    sizes, reals = network.sizes, [name for name in names if not network.sizes[name]]
    rank = {name: at for at, name in enumerate(names)}
    tables = {
        name: _as_table(network, name)
        for name in filter(sizes.__getitem__, names)
        if network.distributions[name].lowest_state is None
        and not (is_table(network, name) or chain_of(network, name, rank))
    }
    if not reals and not tables:
        return network, findings, []
    variables = [network.variables[name] for name in names if sizes[name]]
    seen = {name: each for name, each in findings.items() if sizes[name]}
    steps = [fix(findings[name]) for name in reals if name in findings]
    for group in connected(network, findings, reals):
        above = dict.fromkeys(parent for name in group for parent in network.parents[name])
        parents = [name for name in above if sizes[name]]
        if entries(sizes, parents) * len(group) ** 2 > _MOST_SOLVED:
            steps += [weighted(network, findings, name) for name in group]
            continue
        steps.append(sensors := Sensors(network, findings, group, parents))
        # Never quite zero: a hint must not rule out a state that other findings may force.
        fit = from_logs(sensors.log_density.ravel()).clip(1e-300).reshape(sensors.log_density.shape)
        first, *others = sensors.read
        tables[first] = Table.of(first, parents, np.stack([fit, 1 - fit], axis=-1))
        tables |= {name: Table.of(name, (), np.array([1.0, 0])) for name in others}
        variables += map(Variable, sensors.read)
        seen |= {name: in_state(Variable(name), 0) for name in sensors.read}
    distributions = (tables.get(each.name, network.distributions[each.name]) for each in variables)
    return Network(variables, distributions), seen, steps


class ChainHint(NamedTuple):
    """What a chain says to one of its parents, given those that were drawn before it."""

    child: str
    start: Floats
    likelihood: Floats
    """By the parent's state, and by what the chain carries so far."""
    moves: dict[int, Floats] | None
    """For each state that changes what is carried, [after, before]. None for the last parent."""

    def fit(self, batch: Batch) -> Floats:
        return log(self.likelihood @ batch.carried.get(self.child, self.start))

    def advance(self, name: str, batch: Batch) -> None:
        carried = batch.carried.pop(self.child, None)
        if self.moves is not None:
            carried = self.start.repeat(batch.count, axis=1) if carried is None else carried
            for state, move in self.moves.items():
                acting = batch.where(name, state)
                carried[:, acting] = move @ carried.take(acting, axis=1)
            batch.carried[self.child] = carried


class Guide:
    """A proposal that looks ahead to the findings, after Yuan and Druzdzel's EPIS-BN.

    Loopy propagation estimates how likely the findings below each variable are. Where EPIS-BN uses
    one λ vector for a variable, here each child's λ also depends on those of its parents already
    drawn. So once one cause explains a finding the others are not pushed to explain it again, and
    if none has, the last is made to.

    `names` are the findings and their ancestors, listed parents first. A guide that is `like` this
    one, but for fewer findings, saves work.
    """

    is_exact = False

    def __init__(
        self,
        network: Network,
        findings: Findings,
        names: Sequence[str],
        like: "Guide | None" = None,
    ) -> None:
        self.network, self.findings, self.names = network, findings, names
        self.hints: dict[str, list[Hint]] = {name: [] for name in names}
        self.chain_hints: dict[str, list[ChainHint]] = {name: [] for name in names}
        self.plain, seen, self.real_steps = stand_in(network, findings, names)
        self.known = known_states(seen)
        order = [name for name in names if self.plain.sizes.get(name)]
        self.is_faithful = seen.keys() == findings.keys() and all(
            self.plain.parents[name] == network.parents[name]
            for name in order
            if network.sizes[name]
        )
        """Whether the stand-in leaves nothing out."""
        families = like.messages.families if like else families_of(self.plain, order)
        self.messages: Propagation = Propagation(self.plain, seen, families)
        tables = {name: each for name, each in families.items() if isinstance(each, TableFamily)}
        if len(tables) < len(families):
            self.messages.visit(order)
            if like:
                self.messages.resume(like.messages)
            self.messages.settle(order, _DAMPED_ROUNDS)
        else:
            self.messages.sweep(tables, _ROUNDS)
        if self.messages.log_evidence() == -np.inf:
            raise ImpossibleEvidence
        rank = {name: at for at, name in enumerate(order)}
        for name in order:
            self._hint_parents(name, rank)

    def steps(self, leanings: Mapping[str, Floats]) -> list[Step]:
        """`leanings` are further log weights for some variables' states."""
        steps = []
        for name in filter(self.network.sizes.__getitem__, self.names):
            if name in self.known:
                steps.append(weighted(self.network, self.findings, name))
            else:
                leaning = [Hint((name,), leanings[name])] if name in leanings else []
                steps.append(self._draw(name, self.hints[name] + leaning))
            steps += [partial(hint.advance, name) for hint in self.chain_hints[name]]
        return steps + self.real_steps

    def _hint_parents(self, name: str, rank: Mapping[str, int]) -> None:
        family, parents = self.messages.families[name], self.messages.parents[name]
        pis, likelihood = self.messages.pis_to(name), self.messages.likelihood(name)
        if isinstance(family, TableFamily):
            for at, logs in enumerate(family.ahead(pis, likelihood)):
                hint = Hint(tuple(parents[: at + 1]), logs)
                self.hints[parents[at]].append(hint.given(self.known))
            return
        possible = np.flatnonzero(likelihood > -np.inf).tolist()
        falls_apart = all(self.plain.discrete(name).carried_states(each) == 1 for each in possible)
        if falls_apart or parents != sorted(parents, key=rank.__getitem__):
            # The parents drawn before make no difference, or cannot be followed in this order.
            for parent, message in zip(parents, family.send(pis, likelihood)[1], strict=True):
                self.hints[parent].append(Hint((parent,), message))
            return
        ahead = from_logs(family.sweep(pis, likelihood)[1], (1, 2))
        acts = (family.steps != np.eye(len(family.start))).any(axis=(2, 3)).tolist()
        for at, (parent, size) in enumerate(zip(parents, family.sizes, strict=True)):
            moves = {each: family.steps[at, each].T for each in range(size) if acts[at][each]}
            last = parent == parents[-1]
            link = ChainHint(name, family.start[:, None], ahead[at, :size], None if last else moves)
            self.chain_hints[parent].append(link)

    def _draw(self, name: str, ahead: list[Hint]) -> Step:
        network, sizes, chains = self.network, self.network.sizes, self.chain_hints[name]
        weights = weights_of(network, self.findings, name)
        if is_table(network, name) and not chains:
            family = (*network.parents[name], name)
            own = [Hint(family, log(network.table(name) * weights)).given(self.known)]
            return HintedDraw(sizes, name, own, ahead, own)
        prior = None if network.parents[name] else network.table(name)[:, None]
        tables = lookup(sizes, name, ahead)

        def step(batch: Batch) -> None:
            tilt = sum((hint.fit(batch) for hint in chains), tables(batch))
            own = network.discrete(name).chances(batch) if prior is None else prior
            target = log(np.multiply(own, weights[:, None], order="C"))
            draw(batch, name, cautious(target, tilt))
            batch.weigh(batch.entries(target, name))

        return step


class Reduced:
    """The tables over the states that are still possible, and an order to eliminate them in."""

    def __init__(self, guide: Guide, enough: float = 0) -> None:
        """The search for an order ends at one whose cliques have no more entries than `enough`."""
        self.guide, messages = guide, guide.messages
        self.states = {
            name: np.flatnonzero(pi + messages.likelihood(name) > -np.inf)
            for name, pi in messages.pi.items()
        }
        self.sizes = {name: len(states) for name, states in self.states.items()}
        self.settled = {name: 0 for name, size in self.sizes.items() if size == 1}
        self.tables: dict[str, Hint] = {}
        for name, family in messages.families.items():
            names = (*messages.parents[name], name)
            if not isinstance(family, TableFamily):
                if entries(guide.plain.sizes, names) > _LARGEST_CHAIN:
                    continue
                family = TableFamily(guide.plain, name, names[:-1])
            logs = family.logs[np.ix_(*(self.states[each] for each in names))]
            self.tables[name] = Hint(names, logs)
        self.order, self.cliques = self._order(enough)

    @cached_property
    def weighed(self) -> dict[str, Hint]:
        """The tables that are the network's own and no stand-ins, each times its finding."""
        guide, seen = self.guide, self.guide.messages.seen
        return {
            name: Hint(names, logs + seen[name][self.states[name]]).given(self.settled)
            for name, (names, logs) in self.tables.items()
            if guide.plain.distributions[name] is guide.network.distributions[name]
        }

    def factors(self, trust: float) -> tuple[dict[str, Floats], list[Hint]]:
        """Beliefs and tables. Messages to the power `trust` move from the tables to the beliefs."""
        messages = self.guide.messages
        beliefs = {name: messages.seen[name][states] for name, states in self.states.items()}
        tables = []
        for name, parents in messages.parents.items():
            sent = {each: messages.received[each][messages.slot[each, name]] for each in parents}
            table, moved = self.tables.get(name), []
            for each, message in {**sent, name: messages.pi[name]}.items():
                logs = (trust if table else 1) * message[self.states[each]]
                beliefs[each] += logs
                moved.append(Hint((each,), -logs))
            if table:
                whole = merged(self.sizes, table.names, [table, *moved])
                tables.append(whole.given(self.settled))
        return beliefs, tables

    def _order(self, enough: float) -> tuple[list[str], float]:
        """Empty if there is none worth using; and the entries of its cliques."""
        names = list(self.sizes)
        index = {name: at for at, name in enumerate(names)}
        scopes = [*(each.names for each in self.tables.values()), *zip(names)]
        graph = ordering.interaction_graph(
            [index[name] for name in scope if name not in self.settled] for scope in scopes
        )
        peeled, sizes = ordering.peel(graph, ()), dict(enumerate(self.sizes.values()))
        best, bound = [], _HOPELESS
        for trial in range(min(1 + _ORDERS_TRIED_TIMES_VARIABLES // (1 + len(graph)), 20)):
            order = ordering.greedy(graph, sizes, (), trial, bound)
            if order.indices is not None:
                best, bound = peeled + order.indices, order.cliques
            if bound <= enough:
                break
        return [names[at] for at in best], bound


class Buckets:
    """A proposal from variable elimination with a cap on its tables: Dechter's mini-buckets.

    Tables full of zeros tie variables together more tightly than messages about single variables
    can say. Elimination keeps those ties, and if no table passes the cap it samples the posterior
    itself. Where one would, the bucket is split, and each part averages the variable out under its
    belief from loopy propagation.
    """

    def __init__(self, reduced: Reduced, cap: int, trust: float = 0.9) -> None:
        """`trust` is under 1 because loopy messages count evidence twice."""
        self.reduced = reduced
        self.beliefs, tables = reduced.factors(trust)
        self.parts: dict[str, list[Hint]] = {}
        place = {name: at for at, name in enumerate(reduced.order)}
        waiting: dict[str, list[Hint]] = {name: [] for name in place}

        def file(hint: Hint) -> None:
            if hint.names:
                waiting[min(hint.names, key=place.__getitem__)].append(hint)

        for table in tables:
            file(table)
        for name in place:
            self.parts[name] = packed(reduced.sizes, name, waiting.pop(name), cap)
            for part in self.parts[name]:
                belief = self.beliefs[name].reshape(-1, *[1] * (part.logs.ndim - 1))
                file(Hint(part.names[1:], log_total(part.logs + belief, 0)))

    @property
    def is_split(self) -> bool:
        return any(len(parts) > 1 for parts in self.parts.values())

    @property
    def is_exact(self) -> bool:
        """Whether this proposal is the posterior itself."""
        reduced = self.reduced
        has_all = len(reduced.tables) == len(reduced.states) and reduced.guide.is_faithful
        return has_all and not self.is_split

    @property
    def entries(self) -> int:
        return sum(part.logs.size for parts in self.parts.values() for part in parts)

    def steps(self, leanings: Mapping[str, Floats]) -> list[Step]:
        reduced, guide = self.reduced, self.reduced.guide
        network, sizes = guide.network, guide.network.sizes
        # A table is weighed by the draw of its last variable, in the same look-up.
        place = {name: at for at, name in enumerate(reduced.order)}
        targets: dict[str, list[Hint]] = {name: [] for name in place}
        weighing = []
        for name in filter(sizes.__getitem__, guide.names):
            if (table := reduced.weighed.get(name)) and table.names:
                targets[min(table.names, key=place.__getitem__)].append(table)
            else:
                weighing.append(weigh(network, guide.findings, name))
        draws = []
        for name, parts in reversed(self.parts.items()):
            leaning = leanings[name][reduced.states[name]] if name in leanings else 0
            ahead = [*parts, Hint((name,), self.beliefs[name] + leaning)]
            draws.append(HintedDraw(reduced.sizes, name, [], ahead, targets[name]))

        def draw_all(batch: Batch) -> None:
            narrow = Batch(reduced.sizes, batch.count, batch.random)
            for name in reduced.settled:
                narrow.assign(name, 0)
            narrow.run(draws)
            batch.log_weights += narrow.log_weights
            for name in filter(sizes.__getitem__, reduced.states):
                states, drawn = reduced.states[name], narrow.values[name]
                batch.assign(name, drawn if len(states) == sizes[name] else states.take(drawn))

        return [draw_all, *weighing, *guide.real_steps]
