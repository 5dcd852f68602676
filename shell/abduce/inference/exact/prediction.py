"""Many posteriors in a network too tangled to be swept at once.

The findings' ancestors are swept together, and any other root keeps its prior. An unobserved gate
costs one more case for each level: P(at most that level, findings) / P(findings).
"""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from abduce.inference.beliefs import Beliefs, Layout, short_of_certain
from abduce.inference.exact.many import Batch
from abduce.inference.exact.single import SingleCase
from abduce.model.arrays import Floats
from abduce.model.cases import Columns
from abduce.model.findings import Findings
from abduce.support.budget import Cost, Unaffordable

_FEW_GATES, _GATES_AT_ONCE = 4, 256
_SHARE_OF_MEMORY = 1 / 4
_WORTH_SPLITTING = 3e8
CANCELLATION = 1e-7
"""A level rarer than this has lost too many digits to the subtraction, and is redone directly."""


class Prediction:
    def __init__(self, single: SingleCase, findings: Findings, targets: Collection[str]) -> None:
        network = self._network = single.network
        self._single, self._budget, self._findings = single, single.budget, findings
        self._core = network.ancestors(findings)
        below = self._below(targets)
        gates = [name for name in below if network.distributions[name].lowest_state is not None]
        self._gates = gates if len(gates) > _FEW_GATES else []
        network.require_numbers(targets)
        outside = set(targets).difference(self._core, below)
        self._roots = [name for name in outside if network.sizes[name]]
        self._swept = network.in_declared_order(set(targets).difference(self._gates, self._roots))
        self._found: dict[str, Floats] = {}

    def cost(self) -> Cost:
        each = swept = self._single.cost(self._findings, self._swept)
        if self._gates and self._below(self._swept):
            each = self._single.cost(self._findings, self._core.intersection(self._swept))
        return swept._replace(work=3 * swept.work + len(self._gates) * each.work)

    def beliefs(
        self, layout: Layout, batch: Callable[[Columns, Sequence[str], Findings], Batch]
    ) -> Beliefs:
        """`layout` is that of the targets."""
        network, gates, swept = self._network, self._gates, self._sweep(self._swept)
        self._found.update({name: short_of_certain(network.table(name)) for name in self._roots})
        parents = {parent for name in gates for parent in network.parents[name]}
        at_once = _GATES_AT_ONCE
        if parents and not self._below(parents):  # Then one plan for all is no wider than any.
            line = 8 * sum(network.sizes[name] for name in parents)
            at_once = max(at_once, int(_SHARE_OF_MEMORY * self._budget.aside.memory / line))

        def ratios(columns: Columns) -> Floats:
            logs = batch(columns, (), self._findings).log_evidence
            return np.exp(logs - (swept.log_evidence or 0))

        with self._budget.task("Predicting findings", len(gates)) as advance:
            for start in range(0, len(gates), at_once):
                self._predict(some := gates[start : start + at_once], ratios)
                advance(len(some))
        flat = np.concatenate([np.empty(0), *map(self._found.__getitem__, layout)])
        return Beliefs(layout, flat, swept.engine, swept.log_evidence, cutset=swept.cutset)

    def _below(self, names: Collection[str]) -> list[str]:
        return [name for name in names if name not in self._core and self._network.parents[name]]

    def _sweep(self, names: Sequence[str]) -> Beliefs:
        """All together if that is affordable; else the core, then the rest by halves."""
        outside = self._below(names)
        later = dict.fromkeys(outside[len(outside) // 2 :])
        if len(outside) > 1 and self._is_better_split(names, later):
            self._sweep([name for name in names if name not in later])
            return self._sweep(list(later))
        beliefs = self._single.beliefs(self._findings, Layout(self._network, names))
        self._found.update({name: beliefs.array(name) for name in names})
        return beliefs

    def _is_better_split(self, names: Sequence[str], later: Collection[str]) -> bool:
        if (cost := self._single.cost(self._findings, names)).work < _WORTH_SPLITTING:
            return False
        self._budget.require_memory(least := self._single.cost(self._findings, ()))
        # In a grid the later half rests on all the others, and so costs as much as the whole.
        prunes = not self._network.ancestors(later).issuperset(self._below(names))
        return cost.bytes > self._budget.memory or (prunes and cost.work > 4 * least.work)

    def _predict(self, gates: Sequence[str], ratios: Callable[[Columns], Floats]) -> None:
        """`ratios` gives the factor by which more weights change P(findings), for each case."""
        network = self._network
        ends = np.cumsum([network.sizes[name] - 1 for name in gates]).tolist()
        places = list(map(slice, [0, *ends], ends))
        forms = [network.gate(name).cumulative(network.sizes) for name in gates]
        columns: dict[str, Floats] = {}
        for form, place in zip(forms, places, strict=True):
            for parent, terms in form.by_parent.items():
                if parent not in columns:
                    columns[parent] = np.ones((ends[-1], len(terms)))
                columns[parent][place] = terms[:, :-1].T
        try:
            found = ratios(columns)
        except Unaffordable:
            if len(gates) == 1:
                raise
            self._predict(gates[: len(gates) // 2], ratios)
            self._predict(gates[len(gates) // 2 :], ratios)
            return
        for name, form, place in zip(gates, forms, places, strict=True):
            at_most = np.array([0, *(found[place] * form.constant[:-1]), 1])
            levels = at_most[1:] - at_most[:-1]
            self._found[name] = levels[np.argsort(form.levels)]
            if levels[1:].min(initial=1) < CANCELLATION:
                self._sweep([name])
