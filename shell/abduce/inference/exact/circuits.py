"""A query's plan with the network's numbers in it: evidence goes in, and posteriors come out.

One case has a circuit of its own, which fuses small factors and recomputes only what new evidence
changes. A single case on the case axis takes about seven times as long.
"""

from collections.abc import Collection, Mapping, Sequence
from math import log, prod

import numpy as np

from abduce.inference.beliefs import Layout
from abduce.inference.exact.arithmetic import PLAIN, Arithmetic, Array, logarithm, plain_values
from abduce.inference.exact.contraction import Contraction, Factor
from abduce.inference.exact.factors import restricted
from abduce.inference.exact.planning import CASE, Scope
from abduce.inference.exact.queries import Indicator, QueryPlan
from abduce.inference.exact.slicing import SlicedContraction
from abduce.model.arrays import Floats, Ints
from abduce.model.network import Network
from abduce.support.budget import Budget
from abduce.support.caching import cached_property

Weights = Mapping[Indicator, "tuple[float, ...] | Floats"]
"""A finding's weights for a variable; logarithms, the largest 0, for a group of variables."""

SMALLEST_PLAIN = 1e-200
"""Below this, underflow that NumPy does not report (in BLAS threads, or einsum) could matter."""


class _Circuit:
    def __init__(self, network: Network, plan: QueryPlan, arithmetic: Arithmetic) -> None:
        self.network, self.plan, self.arithmetic = network, plan, arithmetic
        first, indicators = len(plan.pieces), plan.query.indicators
        self._leaf_of = {
            indicators[at - first]: leaf
            for leaf, (_, members) in enumerate(plan.contraction.leaves)
            for at in members
            if at >= first
        }

    def _table(self, piece: int) -> Factor:
        factor = self.plan.factor(piece, self.network)
        if self.arithmetic is PLAIN:
            return factor
        return Factor(factor.scope, self.arithmetic.lift(factor.values))

    def _evidence(self, indicator: Indicator, weights: Array, *more_axes: int) -> Factor:
        position, arithmetic = self.network.position, self.arithmetic
        if isinstance(indicator, str):
            factor = Factor((position[indicator], *more_axes), arithmetic.lift(weights))
            return restricted(factor, self.plan.possible) if self.plan.possible else factor
        return Factor(
            (*map(position.__getitem__, indicator), *more_axes), arithmetic.lift_logs(weights)
        )


class Circuit(_Circuit):
    """For one case at a time."""

    def __init__(
        self, network: Network, plan: QueryPlan, arithmetic: Arithmetic, budget: Budget
    ) -> None:
        super().__init__(network, plan, arithmetic)
        self._held: dict[int, dict[Indicator, Array]] = {at: {} for at in self._leaf_of.values()}
        given = plan.contraction, plan.sizes, arithmetic, self._held
        is_sliced = plan.contraction.sliced
        self._contraction = SlicedContraction(*given, budget) if is_sliced else Contraction(*given)
        self._contraction.wanted_values.fill(arithmetic.one)
        for leaf, (_, members) in enumerate(plan.contraction.leaves):
            if members and leaf not in self._held:
                self._contraction.write(leaf, [self._table(piece) for piece in members])
        self._entered: dict[Indicator, object] = {}
        self._joint: Floats | None = None
        self.log_evidence = 0.0
        self._has_variables = any(isinstance(each, str) for each in plan.query.indicators)

    def enter(self, weights: Weights) -> None:
        """Brings the result up to date. Raises FloatingPointError if it may have underflowed."""
        entered, arithmetic = self._entered, self.arithmetic
        changed = [
            indicator
            for indicator, values in weights.items()
            if entered.get(indicator) is not values
        ]
        if not entered.keys() <= weights.keys():
            changed += [indicator for indicator in entered if indicator not in weights]
        if entered and not changed:
            return
        leaves = set()
        for indicator in changed:
            # Marked as unknown first, so that an interrupted update is done again.
            entered[indicator] = self._joint = None
            leaf = self._leaf_of[indicator]
            leaves.add(leaf)
            if indicator in weights:
                entry = self._evidence(indicator, np.asarray(weights[indicator]))
                self._held[leaf][indicator] = entry.aligned(self._contraction.orders[leaf])
            else:
                self._held[leaf].pop(indicator, None)
        for leaf in leaves:
            self._contraction.fill(leaf, self._held[leaf].values())
        self._result = result = self._contraction.forward()
        if arithmetic is PLAIN:
            total = float(result.sum() if result.ndim else result)
            if total < SMALLEST_PLAIN:
                raise FloatingPointError
            self.log_evidence = log(total)
        else:
            self.log_evidence = float(np.logaddexp.reduce(result, axis=None))
        self._entered = dict(weights)

    def kept(self) -> Floats:
        """The joint posterior of the kept variables."""
        values = self._plain(self._result)
        return np.asarray(values / values.sum())

    @cached_property
    def layout(self) -> Layout:
        """Of the variables that have indicators."""
        return Layout(self.network, [s for s in self.plan.query.indicators if isinstance(s, str)])

    def posteriors(self) -> Floats:
        """End to end, as in `layout`."""
        if not self._has_variables:
            return np.empty(0)
        sources, runs, states, starts, owners = self._gathering
        flat: Array = np.add.reduceat(self._sweep().take(sources, mode="clip"), runs)
        if len(states) < len(owners):
            flat = np.bincount(states, flat, len(owners))
        flat /= np.add.reduceat(flat, starts).take(owners)
        if np.count_nonzero(flat) != np.count_nonzero(flat > 1e-15):
            open_to_doubt = np.add.reduceat(flat > 0, starts, dtype=int).take(owners) > 1
            flat[open_to_doubt & (flat == 1)] = np.nextafter(1, 0)
        return flat

    def group_posterior(self, group: tuple[str, ...]) -> Floats:
        if not group:
            return np.ones(())
        leaf = self._leaf_of[group]
        joint = self._contraction.in_scope_order(
            leaf, self._sweep()[self._contraction.places[leaf]]
        )
        return np.asarray(joint / joint.sum())

    def log_evidence_without(self, names: Sequence[str]) -> dict[str, float]:
        """With each one's weights taken away in turn. Their indicators must be kept apart."""
        self._contraction.backward()
        gradients = (self._contraction.gradient(self._leaf_of[name]) for name in names)
        if self.arithmetic is PLAIN:
            return {name: log(each.sum()) for name, each in zip(names, gradients, strict=True)}
        return dict(zip(names, map(float, map(np.logaddexp.reduce, gradients)), strict=True))

    def _sweep(self) -> Floats:
        """In proportion to P(scope, findings), for all the indicators' leaves."""
        if self._joint is None:
            contraction = self._contraction
            contraction.backward()
            joint = self.arithmetic.times(contraction.wanted_values, contraction.wanted_gradients)
            self._joint = self._plain(joint)
        return self._joint

    def _plain(self, values: Array) -> Floats:
        if self.arithmetic is PLAIN:
            return values
        return plain_values(values - self.log_evidence)

    @cached_property
    def _gathering(self) -> tuple[Ints, Ints, Ints, Ints, Ints]:
        """The leaves' entries in a run for each possible state, so that one call adds them all."""
        contraction, plan, network = self._contraction, self.plan, self.network
        layout, position = self.layout, network.position
        start_of = {position[name]: place.start for name, (_, place) in layout.items()}
        sources, states = [], []
        for leaf in dict.fromkeys(self._leaf_of[name] for name in layout):
            order = contraction.orders[leaf]
            entries, own_states = _grid(tuple([plan.sizes[index] for index in order]))
            sources.append(entries + contraction.places[leaf].start)
            states.append((own_states + [start_of[index] for index in order]).ravel())
        # Where some states are impossible, the others were counted from 0.
        real_state = np.arange(layout.size, dtype=np.min_scalar_type(layout.size))
        for name, possible in plan.query.possible:
            if (start := start_of.get(position[name])) is not None:
                real_state[start : start + len(possible)] = np.add(possible, start)
                if len(possible) == 1:
                    place = contraction.places[self._leaf_of[name]]
                    sources.append(np.arange(place.start, place.stop))
                    states.append(np.full(place.stop - place.start, start))
        gathered = real_state.take(np.concatenate(states).astype(int))
        ordered = np.concatenate(sources).take(gathered.argsort(kind="stable"))
        lengths = np.bincount(gathered)
        runs, (live,) = lengths.cumsum() - lengths, lengths.nonzero()
        owners = np.arange(len(layout)).repeat([len(keys) for keys, _ in layout.values()])
        return ordered, runs[live], live, np.array([*start_of.values()]), owners


def _grid(shape: tuple[int, ...]) -> tuple[Ints, Ints]:
    """Each entry's number, once for every axis, and its position on each axis."""
    size = prod(shape)
    return np.arange(size).repeat(len(shape)), np.indices(shape).reshape(len(shape), size).T


class CaseCircuit(_Circuit):
    """For a chunk of cases. Leaf i is factor i. With `wanted` None, gradients are by the pieces."""

    def __init__(
        self,
        network: Network,
        plan: QueryPlan,
        arithmetic: Arithmetic,
        chunk: int,
        wanted: Collection[Indicator] | None,
    ) -> None:
        super().__init__(network, plan, arithmetic)
        pieces, sizes = range(len(plan.pieces)), {**plan.sizes, CASE: chunk}
        leaves = pieces if wanted is None else [self._leaf_of[each] for each in wanted]
        self._contraction = contraction = Contraction(plan.contraction, sizes, arithmetic, leaves)
        self._views = {each: contraction.leaf(leaf) for each, leaf in self._leaf_of.items()}
        name_of = {network.position[name]: name for name in plan.query.complete}
        self._looked_up: dict[int, tuple[Array, list[str], Array]] = {}
        """For a piece with complete variables: its table with those flattened last; its leaf."""
        self._rows: dict[int, Ints] = {}
        for leaf in pieces:
            scope, values = factor = self._table(leaf)
            if names := [name_of[index] for index in scope if index in name_of]:
                table = np.ascontiguousarray(values.transpose(self._complete_last(leaf, scope)))
                table = table.reshape(*table.shape[: -len(names)], -1)
                self._looked_up[leaf] = table, names, contraction.leaf(leaf)
            else:
                contraction.write(leaf, [factor])

    def enter(self, columns: Mapping[Indicator, Array]) -> Floats:
        """Each case's log P(findings); NaN where that is too small for plain arithmetic."""
        contraction, arithmetic, states = self._contraction, self.arithmetic, self.network.sizes
        codes = {name: columns[name].astype(np.intp) for name in self.plan.query.complete}
        for leaf, (table, names, view) in self._looked_up.items():
            rows = codes[names[0]]
            for name in names[1:]:
                rows = rows * states[name]
                rows += codes[name]
            table.take(rows, -1, view, "clip")
            self._rows[leaf] = rows
            contraction.touch(leaf)
        for indicator, view in self._views.items():
            if (column := columns.get(indicator)) is None:
                view[...] = arithmetic.one
            elif column.ndim > 1:
                view[...] = self._evidence(indicator, np.moveaxis(column, 0, -1), CASE).values
            else:
                # The last column is all ones, and a missing value's -1 wraps round to it.
                size = states[str(indicator)]
                choices = np.eye(size, size + 1) + (np.arange(size + 1) == size)
                self._evidence(indicator, choices, CASE).values.take(column, -1, view, "wrap")
            contraction.touch(self._leaf_of[indicator])
        self._result = result = contraction.forward()
        lines = result.reshape(-1, result.shape[-1])
        if arithmetic is PLAIN:
            total = lines.sum(axis=0)
            self._log_evidence = np.log(np.where(total < SMALLEST_PLAIN, np.nan, total))
        else:
            self._log_evidence = np.logaddexp.reduce(lines, axis=0)
        return self._log_evidence

    def kept(self) -> Floats:
        """The posterior of the kept variables, cases first."""
        return self._normalised(self._result)

    def posteriors(self, indicators: Sequence[Indicator]) -> list[Floats]:
        contraction = self._contraction
        if indicators:
            contraction.backward()
        times = self.arithmetic.times
        return [
            self._normalised(
                times(self._views[indicator], contraction.gradient(self._leaf_of[indicator]))
            )
            for indicator in indicators
        ]

    def gradients(self, counts: Floats) -> list[Floats]:
        """The derivative of sum(counts * log P) by each piece, over the cases that have a log P."""
        contraction, plain = self._contraction, self.arithmetic is PLAIN
        usable = np.isfinite(self._log_evidence)
        if plain:
            seed = np.divide(counts, self._result, np.zeros(len(counts)), where=usable)
        else:
            seed = logarithm(counts * usable) - np.where(usable, self._result, 0)
        contraction.backward(seed)
        gradients: list[Array] = []
        for leaf, piece in enumerate(self.plan.pieces):
            gradient = contraction.gradient(leaf)
            gradient = gradient.copy() if plain else plain_values(gradient)
            if leaf in self._looked_up:
                table = self._looked_up[leaf][0]
                lines = np.arange(0, table.size, table.shape[-1])[:, None] + self._rows[leaf]
                gradient = np.bincount(lines.ravel(), gradient.ravel(), table.size)
                axes = self._complete_last(leaf, piece.scope)
                shape = [self.plan.sizes[piece.scope[axis]] for axis in axes]
                gradient = gradient.reshape(shape).transpose(np.argsort(axes).tolist())
            gradients.append(gradient)
        return gradients

    def _complete_last(self, leaf: int, scope: Scope) -> list[int]:
        free = self.plan.scopes[leaf]
        return sorted(range(len(scope)), key=lambda axis: scope[axis] not in free)

    def _normalised(self, joint: Array) -> Floats:
        if self.arithmetic is not PLAIN:
            joint = plain_values(
                joint - np.where(self._log_evidence > -np.inf, self._log_evidence, 0)
            )
        lines = joint.reshape(prod(joint.shape[:-1]), -1)
        total = np.maximum(lines.sum(axis=0), np.finfo(float).tiny)
        return np.asarray((lines / total).T.reshape(-1, *joint.shape[:-1]))
