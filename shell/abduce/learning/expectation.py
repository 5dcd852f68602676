"""The numbers under a fit, and what the cases are expected to have been, given those."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from abduce.io.cases import coding
from abduce.learning.outcome import note
from abduce.learning.sample import Sample
from abduce.learning.settings import Settings
from abduce.learning.tying import Tied
from abduce.model.arrays import Bools, Floats, Ints, ratio
from abduce.model.cases import MISSING, Columns
from abduce.model.distributions import (
    Discrete,
    Distribution,
    Gaussian,
    Table,
    check_table_size,
    stated_cases,
)
from abduce.model.distributions.base import Estimator, Sizes, tied
from abduce.model.distributions.fitting import Axes, Observed, Training, distinct_lines
from abduce.model.findings import by_name, in_state
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.caching import cached_property
from abduce.support.errors import Diagnostic, TooLarge

if TYPE_CHECKING:
    from abduce.inference.exact.engine import ExactEngine
    from abduce.inference.exact.gaps import Gaps

_LEAST_CHANCE = 1e-8
"""A smaller probability counts as a zero, since a nudge would be out of all proportion to it."""
LEAST_LOG_WEIGHT = -300.0
"""Keeps a far-off reading from underflowing into an impossible one."""
_PLANNING_WORK = 2e5
"""For each variable, in the engine's units: what a group's own plan costs, with room to spare."""


class Rows(Estimator):
    """The `draws` of all the distributions that have no estimator of their own, end to end.

    Their statistics are counts. With the prior's, the likeliest numbers are the posterior mean.
    Distributions that are tied have one place, where their counts add up.
    """

    def __init__(
        self, groups: list[list[Discrete]], informed: set[str], sizes: Sizes, training: Training
    ) -> None:
        """Each group is tied. Cases bear only on the variables that are `informed`."""
        self._all = {each.variable: each for group in groups for each in group}
        self.originals = {name: each for name, each in self._all.items() if name in informed}
        self._sizes, self._training = sizes, training
        parts = [group[0] for group in groups]
        self._entries = _spans(groups, [each.draws.size for each in parts])
        self._rows = _spans(groups, [len(each.draws) for each in parts])
        widths = _joined(np.full(len(each.draws), each.draws.shape[1]) for each in parts)
        self._row_of = np.repeat(np.arange(len(widths)), widths.astype(int))
        self.given = _joined(each.draws for each in parts)
        """The expert's numbers."""
        self._held = _joined(each.held_rows for each in parts).astype(bool)
        self.free: Bools = (self.given > 0) & ~self._held[self._row_of]
        self._stated = _joined(map(stated_cases, parts))
        self.worth = training.prior(self._stated)
        self.prior = self.given * self.worth[self._row_of] * self.free

    def of(self, vector: Floats, name: str) -> Floats:
        """One variable's part of a vector, as a view with a line for each row."""
        return vector[self._entries[name]].reshape(self._all[name].draws.shape)

    def totals(self, vector: Floats) -> Floats:
        """The sum of its row's free entries, for each entry."""
        return self.cases_in(vector).take(self._row_of)

    def normalised(self, weights: Floats) -> Floats:
        """Probabilities in proportion to the weights; a row with no weight stays the expert's."""
        totals = self.totals(weights)
        return np.divide(weights * self.free, totals, out=self.given.copy(), where=totals > 0)

    def observe(self, cases: Ints) -> tuple[Floats, dict[str, Observed]]:
        """The counts, and what else each distribution made of the cases, which are in order."""
        columns, weights, observed = self._training.columns, self._training.weights, {}
        columns = {n: c if len(c) == len(cases) else c[cases] for n, c in columns.items()}
        weights = None if weights is None else weights[cases]
        counts = np.zeros(len(self.given))
        for name, each in self.originals.items():
            observed[name] = each.observe(columns, self._sizes, weights)
            counts[self._entries[name]] += observed[name].counts.ravel()
        return counts, observed

    def count(self, cases: Ints) -> Floats:
        return self.observe(cases)[0]

    def cases_in(self, statistics: Floats) -> Floats:
        return np.bincount(self._row_of, statistics * self.free).astype(float)

    def log_likelihood(self, numbers: Floats, statistics: Floats) -> float:
        used = statistics > 0
        with np.errstate(divide="ignore"):
            return float((statistics[used] * np.log(numbers[used])).sum())

    def fit(self, statistics: Floats) -> Floats:
        return self.normalised(statistics + self.prior)

    def distribution(self, numbers: Floats, name: str) -> Discrete:
        original, held = self._all[name], self._held[self._rows[name], None]
        rows = original.rows_for(self.of(numbers, name))
        return original.with_rows(np.where(held, original.rows, rows))

    def stand_ins(self, numbers: Floats, cases: Ints) -> Iterator[tuple[Discrete, None]]:
        return ((self.distribution(numbers, name), None) for name in self.originals)

    def inferred(self, numbers: Floats, cases: Ints, answers: Mapping[str, Floats]) -> Floats:
        """An expected count is a probability times the derivative by it (Li, equation 28)."""
        slopes = np.zeros(len(numbers))
        for name in self.originals.keys() & answers.keys():
            self.of(slopes, name)[:] += answers[name]
        return numbers * slopes

    def shake(self, numbers: Floats, name: str, rng: "np.random.Generator", afresh: bool) -> None:
        """It leaves them to be normalised."""
        rows = self.of(numbers, name)
        rows[:] = rng.uniform(0.1 if afresh else 0.9, 1, rows.shape) * (1 if afresh else rows)

    def axes(self, numbers: Floats, statistics: Floats) -> Axes:
        """A row's are those at right angles to the square roots of its probabilities."""
        roots = np.sqrt(numbers * (self.free & (numbers > _LEAST_CHANCE)))
        order = np.lexsort((-roots, self._row_of))
        pivots = order[np.flatnonzero(np.diff(self._row_of, prepend=-1))]
        mirror, free, rest = roots.copy(), roots > 0, np.sqrt(np.maximum(1 - numbers, 0))
        mirror[pivots] += 1
        free[pivots] = False

        def reflected(vector: Floats) -> Floats:
            """Householder's reflection of each row, which swaps its roots and its pivot's axis."""
            along = self.cases_in(mirror * vector) / mirror[pivots]
            return np.asarray(vector - mirror * along[self._row_of])

        return Axes(
            self._row_of,
            free,
            {name: self._entries[name] for name in self.originals},
            nudged=lambda move: numbers * (1 + ratio(reflected(move), roots)),
            scores=lambda counts: reflected(ratio(counts, roots)),
            errors=lambda move: ratio(reflected(move), rest),
        )

    def learned(self, numbers: Floats, statistics: Floats, worth: Floats) -> Iterator[Discrete]:
        """A row that has not changed keeps what it said of its cases."""
        moved = self.cases_in(np.abs(numbers - self.given)) > 1e-9
        cases = np.where(moved | (worth > self.worth), worth, self._stated)
        for name, span in self._rows.items():
            yield replace(self.distribution(numbers, name), cases=cases[span])

    def remarks(self, numbers: Floats, statistics: Floats) -> Iterator[Diagnostic]:
        is_empty, blank = self.cases_in(statistics) == 0, self._training.unnumbered
        spans = {self._all[n].tie or n: span for n, span in self._rows.items() if n in blank}
        empty = {name: is_empty[span].sum() for name, span in spans.items()}
        if total := int(sum(empty.values())):
            names = words.listing((name for name in empty if empty[name]), most=4)
            message = f"no case matches {words.count(total, 'row')} of {names}, left evenly spread"
            yield note("unseen-row", message)
        if zeros := int(np.count_nonzero(self.free & (numbers == 0))):
            unseen = words.count(zeros, "unseen combination")
            yield note("new-zero", f"without a prior, {unseen} became impossible")
        if held := [name for name, each in self.originals.items() if each.uses]:
            message = (
                f"kept the rows of {words.listing(held)} that have a parameter or an expression"
            )
            remedy = "write a plain number in its place to have it learned"
            yield note("named-parameter", message, remedy)


class Expected(NamedTuple):
    """The lists have an array for each estimator, the first for `Rows`."""

    numbers: list[Floats]
    statistics: list[Floats]
    log_likelihood: float
    objective: float
    """The log-likelihood of the cases and of the prior's imaginary ones."""


class Expectation:
    """Counts once the cases whose gaps do not matter, and infers the rest on every call.

    A gap matters if something below it was observed.
    """

    def __init__(self, network: Network, sample: Sample, settings: Settings) -> None:
        self.network, self.sample, self.budget = network, sample, settings.budget
        absent = np.full(sample.size, MISSING, np.int8)
        codes = {n: sample.columns.get(n, absent) for n in network.variables if network.sizes[n]}
        training = Training(
            {**sample.columns, **codes},
            sample.weights,
            settings.imaginary_cases,
            set(network.unnumbered),
            partial(_imagine, network),
        )
        given = {**network.distributions}
        given |= {
            name: _numbered(network, name) for name in network.reals if name in sample.columns
        }
        self.owners = {n: own for n, each in given.items() if (own := each.estimator(training))}
        """The estimator of each variable that some case bears on."""
        self.informed: set[str] = set()
        self.gappy: set[str] = set()
        """The variables with a gap that matters."""
        has_gaps = self._find_gaps(codes)
        self._codes = {name: codes[name] for name in codes if name in self.informed}
        self.hidden = [name for name, each in self._codes.items() if each.max() == MISSING]
        self.fitted: set[str] = set()
        """The variables that are informed, and those tied to them."""
        alone, self.owners, plain = self.owners, {}, []
        for names in tied(network.distributions.values()):
            if active := [name for name in names if name in self.informed]:
                self.fitted.update(names)
                group = {name: _numbered(network, name, settings.prior_cases) for name in names}
                if active[0] not in alone:
                    plain.append(cast("list[Discrete]", list(group.values())))
                    continue
                members = [group.pop(name) for name in active]
                own = alone[active[0]]
                if len(names) > 1:
                    own = Tied(members, [*group.values()], training, network.variables)
                self.owners |= dict.fromkeys(active, own)
        self.rows = Rows(plain, self.informed, network.sizes, training)
        self.estimators: list[Estimator] = [self.rows, *dict.fromkeys(self.owners.values())]
        self.owners |= dict.fromkeys(self.rows.originals, self.rows)

        whole = np.flatnonzero(~has_gaps)
        counts, observed = self.rows.observe(whole)
        self._counted = [counts, *(each.count(whole) for each in self.estimators[1:])]
        self.unseen_draws = {name: each.expect for name, each in observed.items() if each.expect}
        self.contradictions = {
            n: whole[o.impossible] for n, o in observed.items() if len(o.impossible)
        }
        """By variable, the cases that one of its zeros rules out."""
        self._engine: ExactEngine | None = None
        self._gaps: Gaps | None = None
        self._groups: list[slice] = []
        self.inferred = np.flatnonzero(has_gaps)
        self.impossible = self.inferred[:0]
        """The cases with gaps that the zeros rule out, however the gaps are filled."""
        if len(self.inferred) and not self.rows.given.all():
            anything = [self.rows.normalised(self.rows.given), *self.fit(self._counted)[1:]]
            self._set_aside_impossible(anything)

    def _set_aside_impossible(self, numbers: list[Floats]) -> None:
        engine, findings, _ = self._prepared(numbers, self.inferred)
        possible = engine.batch(findings).log_evidence > -np.inf
        self.impossible, self.inferred = self.inferred[~possible], self.inferred[possible]

    def entangled_with(self, name: str) -> Iterable[str]:
        """Variables whose gaps make this one's numbers less sure."""
        return (each for each in self.network.parents[name] if each in self.gappy)

    @property
    def is_closed_form(self) -> bool:
        return not (self.unseen_draws or len(self.inferred))

    def __call__(self, numbers: list[Floats]) -> Expected:
        self.budget.check()
        statistics = [each.copy() for each in self._counted]
        total = self.log_likelihood(numbers, statistics)
        for name, expect in self.unseen_draws.items():
            part, counts = expect(self.rows.of(numbers[0], name))
            self.rows.of(statistics[0], name)[:] += counts
            total += part
        if len(self.inferred):
            total += self._infer(numbers, statistics)
        prior = self.log_likelihood(numbers, [each.prior for each in self.estimators])
        return Expected(numbers, statistics, total, total + prior)

    def log_likelihood(self, numbers: list[Floats], statistics: list[Floats]) -> float:
        parts = zip(self.estimators, numbers, statistics, strict=True)
        return sum(each.log_likelihood(*arrays) for each, *arrays in parts)

    def fit(self, statistics: list[Floats]) -> list[Floats]:
        """The M-step."""
        return [each.fit(own) for each, own in zip(self.estimators, statistics, strict=True)]

    @cached_property
    def seen(self) -> list[Floats]:
        """The statistics of the cases that show a whole family."""
        if not len(self.inferred):
            return self._counted
        parts = zip(self.estimators, self._counted, strict=True)
        return [counted + each.count(self.inferred) for each, counted in parts]

    def first_guess(self) -> list[Floats]:
        """Each table from the cases that have its whole family; no free number is zero."""
        return self.fit([self.rows.given + self.seen[0], *self._counted[1:]])

    def _find_gaps(self, codes: Columns) -> Bools:
        """The cases with a gap that matters."""
        network, has_gaps = self.network, np.zeros(self.sample.size, bool)
        nothing = has_gaps.copy()
        below: dict[str, Bools] = {}
        for name in reversed(network.order):
            if name in codes:
                seen = codes[name] != MISSING
                matters = seen | below.pop(name, nothing)
                if (gaps := matters ^ seen).any():
                    has_gaps |= gaps
                    self.gappy.add(name)
            else:
                matters = self.owners[name].known if name in self.owners else nothing
            if matters.any():
                self.informed.add(name)
            for parent in network.parents[name]:
                below[parent] = below.get(parent, nothing) | matters
        return has_gaps

    @cached_property
    def _distinct(self) -> tuple[Ints, Floats]:
        """One of each kind of case to infer, and how many there are of it."""
        cases, weights = self.inferred, self.sample.weights_of(self.inferred)
        if len(self.estimators) > 1:
            return cases, weights
        lines = np.column_stack([each[cases] for each in self._codes.values()])
        firsts, counts = distinct_lines(lines, weights)
        return cases[firsts], counts

    def _infer(self, numbers: list[Floats], statistics: list[Floats]) -> float:
        """Adds to the statistics, and returns the log-likelihood."""
        cases, weights = self._distinct
        engine, findings, total = self._prepared(numbers, cases)
        answers: dict[str, Floats] = {}
        for group, log_evidence, gradient in self._gradients(engine, findings, weights):
            total += float((log_evidence * weights[group]).sum())
            answers |= {name: slopes + answers.get(name, 0) for name, slopes in gradient.items()}
        if weighed := [name for name, column in findings.items() if column.ndim > 1]:
            answers |= engine.batch(findings, weighed).beliefs
        for each, own, sums in zip(self.estimators, numbers, statistics, strict=True):
            sums += each.inferred(own, cases, answers)
        return total

    def _gradients(
        self, engine: "ExactEngine", findings: Columns, weights: Floats
    ) -> Iterator[tuple[slice, Floats, dict[str, Floats]]]:
        from abduce.inference.exact.gaps import Gaps

        if not self._groups:
            self._gaps = self._gaps or Gaps.if_quicker(engine.network, findings, self.budget)
        if self._gaps:
            with suppress(FloatingPointError):
                yield slice(None), *self._gaps.gradient(engine.network, weights)
                return
        self._groups = self._groups or groups(engine, findings, len(weights))
        for group in self._groups:
            self.budget.check()
            some = {name: column[group] for name, column in findings.items()}
            yield group, *engine.gradient(some, weights[group])

    def _prepared(self, numbers: list[Floats], cases: Ints) -> tuple["ExactEngine", Columns, float]:
        """An engine, its columns, and the logarithm that scaling took out of them."""
        from abduce.inference.exact.engine import ExactEngine

        variables = {name: self.network.variables[name] for name in self._codes}
        findings = {n: codes[cases] for n, codes in self._codes.items() if n not in self.hidden}
        distributions, offset = [], 0.0
        for estimator, own in zip(self.estimators, numbers, strict=True):
            for distribution, logs in estimator.stand_ins(own, cases):
                distributions.append(distribution)
                if logs is not None:
                    name, peaks = distribution.variable, logs.max(axis=1, keepdims=True)
                    variables[name] = Variable(name, tuple(map(str, range(logs.shape[1]))))
                    findings[name] = np.exp(np.maximum(logs - peaks, LEAST_LOG_WEIGHT))
                    offset += float(peaks[:, 0] @ self.sample.weights_of(cases))
        network, engine = Network(variables.values(), distributions), self._engine
        self._engine = engine.replacing(network) if engine else ExactEngine(network, self.budget)
        return self._engine, findings, offset


def groups(engine: "ExactEngine", findings: Columns, count: int) -> list[slice]:
    """A plan for all cases must sum over every variable that has a gap in any of them.

    In a densely linked network that is ruinous, while a few cases leave little to sum over.
    """
    variables = engine.network.variables
    gaps = {name: np.mean(each == MISSING) for name, each in findings.items() if each.ndim == 1}
    whole = by_name(in_state(variables[n], int(findings[n][0])) for n in gaps if not gaps[n])
    if len(whole) == len(gaps):
        return [slice(None)]
    # With half a gap to a column on average, most of a group's columns have none.
    size = max(1, int(0.5 / np.mean([each for each in gaps.values() if each])))
    try:
        work = engine.cost(whole, [name for name in variables if name not in whole]).work
    except TooLarge:
        work = np.inf
    if size >= count or work <= _PLANNING_WORK * len(variables) / min(size, 16):
        return [slice(None)]
    return [slice(start, start + size) for start in range(0, count, size)]


def _numbered(network: Network, name: str, prior_cases: float | None = None) -> Distribution:
    """Where the expert gave no numbers, each row of a table starts from one case, spread evenly."""
    given, sizes = network.distributions[name], network.sizes
    if given.has_numbers:
        return given
    shape = [sizes[each] for each in (*given.parents, name) if sizes[each]]
    check_table_size(name, shape)
    if network.variables[name].is_real:
        return replace(Gaussian.blank(given, sizes), tie=given.tie)
    even = Table.of(name, given.parents, np.full(shape, 1 / shape[-1]))
    cases = np.full(len(even.rows), 1.0 if prior_cases is None else prior_cases)
    return replace(even, source=given.source, tie=given.tie, cases=cases)


def _imagine(network: Network, names: Sequence[str]) -> Columns | None:
    from abduce.inference.sampling.forward import sample

    above = network.in_declared_order(network.ancestors(names))
    if set(above) & set(network.unnumbered) & set(network.reals):
        return None
    variables = [network.variables[name] for name in above]
    given = [_numbered(network, name) for name in above]
    drawn = sample(Network(variables, given, parameters=network.parameters.values()), 20_000)
    return coding.encode(network, {name: drawn[name] for name in names}).columns


def _spans(groups: list[list[Discrete]], lengths: list[int]) -> dict[str, slice]:
    places = zip(groups, pairwise(accumulate(lengths, initial=0)), strict=True)
    return {each.variable: slice(*ends) for group, ends in places for each in group}


def _joined(arrays: Iterable[Floats | Bools]) -> Floats:
    return np.concatenate([np.zeros(0), *arrays], axis=None)
