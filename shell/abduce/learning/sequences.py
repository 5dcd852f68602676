"""The E-step for logs: Baum-Welch over whatever is carried, or the Kalman smoother.

Each step is a case, with columns for `previous X` and `initial X` beside X's own. So whole families
are counted, and numbers are fitted, just as for independent cases.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from math import prod

import numpy as np

from abduce.inference.temporal.chain import MOST_STATES
from abduce.inference.temporal.kalman import Kalman
from abduce.inference.temporal.sequences import Chains
from abduce.inference.temporal.steps import Array, Stretch, nothing_seen
from abduce.learning.expectation import LEAST_LOG_WEIGHT, Expectation
from abduce.learning.outcome import Learned, warning
from abduce.learning.sample import Sample
from abduce.learning.settings import Settings
from abduce.model import dynamic, graph
from abduce.model.arrays import Bools, Floats
from abduce.model.cases import MISSING, Columns, gap_in, is_filled
from abduce.model.distributions import Distribution, Table
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.errors import AbduceError, Diagnostic, TooLarge


class Sequences(Expectation):
    """A constant's numbers move to `initial C`, so that a unit counts once and not at each step."""

    def __init__(self, network: Network, log: Sample, settings: Settings) -> None:
        assert log.starts is not None
        self._given, self._starts, self.budget = network, log.starts, settings.budget
        self._unit = log.starts.cumsum() - 1
        self._carried = dynamic.carried(network)
        constants = [network.variables[name] for name in self._carried if name in network.present]
        copies = [dynamic.shifted("initial", each) for each in constants]
        self._constants = {each.name: each.plain for each in copies}
        moved = [replace(network.distributions[c], variable=n) for n, c in self._constants.items()]
        working = network.replacing([*moved, *map(Distribution, self._constants.values())], copies)
        self._first = dynamic.with_role(working.variables.values(), "initial")
        self._seen = {n: c for n, c in log.columns.items() if is_filled(c).any()}
        self._seen |= {e.name: self._spread(e.name, log) for e in constants if e.name in self._seen}
        above: dict[str, tuple[str, ...]] = {n: working.parents[n] for n in working.variables}
        above |= {n: (x,) for n, x in self._carried.items() if n != x}
        above |= {x: (*above[x], n) for n, x in self._first.items()}
        self._relevant = graph.reachable(above, self._seen)
        self._causes = {
            working.variables[p].plain for n in self._relevant for p in working.parents[n]
        }
        columns = self._shifted(self._seen, working)
        unread = [n for n in working.present if n in working.reals and n in self._causes]
        unread = [n for n in unread if n not in self._seen or np.isnan(self._seen[n]).any()]
        self._is_smoothed = bool(unread) and not any(network.sizes[n] for n in self._carried)
        unseen = [name for name in unread if name not in self._seen]
        if self._is_smoothed:
            columns |= self._guessed(working)
        elif unseen:
            message = f"{words.listing(unseen)} is hidden and real, beside states that are carried"
            raise TooLarge(message, "give it a column of readings, or states in place of a number")
        self._chains: Chains | None = None
        super().__init__(working, log._replace(columns=columns), settings)
        plain = {name: each.plain for name, each in working.variables.items()}
        hidden = self._relevant - {name for name in plain if plain[name] in self._seen}
        self.hidden = working.in_declared_order(name for name in hidden if working.sizes[name])
        self._unseen = unseen
        self.fitted |= self._carried.keys()

    def _spread(self, name: str, log: Sample) -> Array:
        """A constant that is given in any row of a sequence holds in all of them."""
        column = self._seen[name]
        rows = np.flatnonzero(is_filled(column))
        values = nothing_seen(self._given.sizes[name], self._unit[-1] + 1).astype(column.dtype)
        values[self._unit[rows[::-1]]] = column[rows[::-1]]
        for row in rows[column[rows] != values[self._unit[rows]]][:1]:
            message = f"{log.place(int(row))}: {name} is constant, but changes here"
            remedy = "if the log has several units, name their column with --sequence"
            raise AbduceError("not-constant", message, remedy)
        return np.asarray(values[self._unit])

    def _shifted(self, seen: Columns, network: Network) -> dict[str, Array]:
        columns, starts = dict(seen), self._starts
        for name, variable in network.variables.items():
            if not variable.is_present and variable.plain in seen:
                own, is_first = seen[variable.plain], name in self._first
                columns[name] = own.copy() if is_first else np.roll(own, 1)
                columns[name][~starts if is_first else starts] = gap_in(own)
        return columns

    def _applies(self, name: str) -> Bools:
        """The steps at which this variable's numbers are used."""
        if name in self._first:
            return self._starts
        return ~self._starts if name in self._first.values() else np.ones_like(self._starts)

    def _used(self, name: str) -> Bools:
        """The same among the inferred steps, less the impossible ones."""
        return self._applies(name)[self.inferred] & ~np.isin(self.inferred, self.impossible)

    def _find_gaps(self, codes: Columns) -> Bools:
        """One gap that matters makes all of its sequence a matter of inference."""
        learned = self._relevant - self._carried.keys()
        self.informed = {name for name in learned if name in codes or name in self.owners}
        gaps = np.full(len(self._starts), self._is_smoothed)
        for name in self._causes & codes.keys():
            gaps |= codes[name] == MISSING
        self.gappy = set(self.informed) if gaps.any() else set()
        return np.isin(self._unit, self._unit[gaps])

    def entangled_with(self, name: str) -> Iterable[str]:
        return sorted(self.gappy)[:1]

    def _set_aside_impossible(self, numbers: list[Floats]) -> None:
        """A step that the zeros rule out counts as empty, and its sequence goes on."""
        rows, found = self.inferred, []
        for is_first in True, False:
            chains, findings, _ = self._chained(numbers)
            if is_first:
                own = {name: column[self._starts[rows]] for name, column in findings.items()}
                logs = chains.engine(chains.first).batch(own).log_evidence if own else np.empty(0)
                impossible = rows[self._starts[rows]][np.flatnonzero(logs == -np.inf)]
            else:
                impossible = rows[chains.apart(findings, self._starts[rows])[0] == -np.inf]
            found.append(impossible)
            self.impossible = np.sort(np.concatenate(found))

    def _chained(self, numbers: list[Floats]) -> tuple[Chains, dict[str, Array], float]:
        """The states alone, their columns, and the logarithm that scaling took out of those."""
        network, rows = self.network, self.inferred
        findings = {n: c[rows] for n, c in self._seen.items() if network.sizes[n]}
        variables = {n: v for n, v in network.variables.items() if n in self._relevant and v.states}
        variables = {n: v for n, v in variables.items() if n not in self._constants}
        distributions, offset = [], 0.0
        for estimator, own in zip(self.estimators, numbers, strict=True):
            for each, logs in estimator.stand_ins(own, rows):
                if logs is None:
                    distributions.append(self._put_back(each))
                elif not self._is_smoothed:
                    # A reading stands in as a leaf that tells nothing where it does not apply.
                    name, leaf = each.variable, _leaf(each.variable)
                    logs[~self._used(name)] = 0
                    peaks = logs.max(axis=1, keepdims=True)
                    findings[leaf] = np.exp(np.maximum(logs - peaks, LEAST_LOG_WEIGHT))
                    offset += float(peaks.sum())
                    variables[leaf] = Variable(leaf, tuple(map(str, range(logs.shape[1]))))
                    distributions.append(replace(each, variable=leaf))
                    if not all(network.variables[p].is_present for p in each.parents):
                        start = dynamic.shifted("initial", variables[leaf])
                        variables[start.name] = start
                        distributions.append(Table.of(start.name, (), np.eye(logs.shape[1])[0]))
        for column in (each for each in findings.values() if each.ndim == 1):
            column[rows.searchsorted(self.impossible)] = MISSING
        states = Network(variables.values(), distributions)
        if prod(states.sizes[name] for name in dynamic.carried(states)) > MOST_STATES:
            message = f"each step depends on over {MOST_STATES:,} combinations of earlier states"
            raise TooLarge(f"{message}, too many to infer gaps", "learn from a log without gaps")
        self._chains = Chains(states, self.budget, self._chains)
        return self._chains, findings, offset

    def _infer(self, numbers: list[Floats], statistics: list[Floats]) -> float:
        has_states = bool(self.rows.originals) or not self._is_smoothed
        total, answers = self._baum_welch(numbers) if has_states else (0.0, {})
        if self._is_smoothed:
            parts = zip(self.estimators, numbers, self.seen, strict=True)
            now = [d for each, own, seen in parts for d in each.learned(own, seen, each.worth)]
            total, moments = self._moments(self._given.replacing(map(self._put_back, now)))
            answers |= moments
        for each, own, sums in zip(self.estimators, numbers, statistics, strict=True):
            sums += each.inferred(own, self.inferred, answers)
        return total

    def _baum_welch(self, numbers: list[Floats]) -> tuple[float, dict[str, Floats]]:
        """The log-likelihood, and the answers that the estimators ask for."""
        chains, findings, offset = self._chained(numbers)
        starts = self._starts[self.inferred]
        logs, parts = chains.apart(findings, starts)
        reals = {_leaf(name): name for name in self.network.reals if _leaf(name) in findings}
        answers = {name: np.zeros(findings[leaf].shape) for leaf, name in reals.items()}
        for rows, engine, columns in parts:
            owner = {x: name for name, x in self._first.items() if starts[rows][0]}
            for name, slopes in engine.gradient(columns)[1].items():
                answers[owner.get(name, name)] = slopes + answers.get(owner.get(name, name), 0)
            for leaf, lines in (engine.batch(columns, [*reals]).beliefs if reals else {}).items():
                answers[reals[leaf]][rows] = lines * self._used(reals[leaf])[rows, None]
        return offset + float(logs.sum()), answers

    def _moments(self, network: Network) -> tuple[float, dict[str, Floats]]:
        """The log-likelihood, and each real family's mean over its covariance at each step."""
        smoother, total, parts = Kalman(network, self.budget), 0.0, []
        for start, stop in pairwise([*np.flatnonzero(self._starts), len(self._starts)]):
            columns = {name: column[start:stop] for name, column in self._seen.items()}
            for name in self._constants.values():
                if name in columns:
                    columns[name] = np.append(columns[name][:1], np.full(stop - start - 1, np.nan))
            stretch = Stretch(columns, stop - start)
            logs = smoother.run([stretch], None, (), range(0), False).log_evidence
            total += float(logs[logs > -np.inf].sum())
            names, means, covariances = smoother.moments(stretch)
            parts.append(np.concatenate([means[:, None], covariances], 1))
        whole, found = np.concatenate(parts), {}
        for name in (*network.reals, *self._constants):
            own = network.distributions[self._constants.get(name, name)]
            if name not in self._carried:
                family = (*network.real(own.variable).real_parents, own.variable)
                at = [names.index(self._first.get(each, each)) for each in family]
                found[name] = whole[:, [0, *np.add(at, 1)]][:, :, at]
                found[name][~self._applies(name)] = np.nan
        return total, found

    def _guessed(self, working: Network) -> dict[str, Array]:
        """Readings as the expert's numbers fill them in, which give the fit its scale."""
        if lacking := self._given.lacking:
            message = f"readings are missing, and there are no numbers for {words.listing(lacking)}"
            raise AbduceError("no-numbers", message, "write rough ones for the fit to start from")
        means: dict[str, Array] = {}
        for name, own in self._moments(self._given)[1].items():
            plain = working.variables[name].plain
            means[plain] = np.where(self._applies(name), own[:, 0, -1], means.get(plain, np.nan))
        for name in self._constants.values():
            means[name] = means[name][self._starts][self._unit]
        return self._shifted(means, working)

    def _put_back(self, distribution: Distribution) -> Distribution:
        name = self._constants.get(distribution.variable)
        return replace(distribution, variable=name) if name else distribution

    def restored(self, result: Learned) -> Learned:
        """In terms of the network that was given."""
        moved = self._constants.values()
        own = [e for n, e in result.network.distributions.items() if n not in moved]
        notes = [each for each in result.notes if each.code != "missing-reading"]
        network = self._given.replacing(map(self._put_back, own))
        return replace(result, network=network, before=self._given, notes=(*notes, *self._doubts()))

    def _doubts(self) -> Iterator[Diagnostic]:
        if self._unseen:
            message = f"no step reads {words.listing(self._unseen)}, fitted as hidden"
            remedy = "check that its scale still means what it should"
            yield warning("hidden-variable", f"{message}: the log cannot fix its scale", remedy)
        columns, network = self.sample.columns, self.network
        for name in (n for n in network.reals if n in self.informed and not self._is_smoothed):
            gaps = [np.isnan(columns[p]) for p in network.parents[name] if not network.sizes[p]]
            if lost := int(
                (np.any(gaps, 0) & is_filled(columns[name]) & self._applies(name)).sum()
            ):
                message = f"{name} was fitted without {words.count(lost, 'step')}"
                yield warning("missing-reading", f"{message} lacking a real parent")


def _leaf(name: str) -> str:
    return f"the reading of {name}\0"
