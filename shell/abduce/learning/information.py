"""How sure a learned number is: the cases that its row is worth, and its credible interval.

An inferred value is not a seen one. The information in the cases is that of the filled-in cases,
less the variance of what was filled in (Louis's identity), and that variance is the rate at which
the expected counts follow the numbers. Inverting the information gives each probability's
posterior variance, with every other number uncertain too; its row is worth the cases of a
Dirichlet distribution that is as wide.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from abduce.model import graph
from abduce.model.arrays import Floats, Ints
from abduce.model.distributions.fitting import Axes

if TYPE_CHECKING:
    from abduce.learning.expectation import Expectation, Expected

_TINY = 1e-300
_NORMAL_FROM = 1e7
"""With this many cases on both sides, the Beta distribution is normal to five digits."""
_NUDGE = 1e-6
_FLATTEST = 1 / 4
"""As a share of the prior's curvature. Anything flatter is a saddle, or noise."""
_FEW_NUMBERS = 150
"""Each number takes an E-step to measure. With more, well-seen rows count their whole cases."""
_WELL_SEEN = 1 / 10
"""With this share of its cases whole, a row's interval is at most about three times too wide."""
_MOST_NUMBERS = 1000


def counted_worth(expect: "Expectation", statistics: list[Floats]) -> list[Floats]:
    """As `worth`, if all the cases in these statistics had been seen. It takes no inference."""
    pairs = zip(expect.estimators, statistics, strict=True)
    return [each.worth + each.cases_in(own) for each, own in pairs]


def worth(expect: "Expectation", top: "Expected") -> list[Floats]:
    """For each estimator, the cases behind each row, the prior's included."""
    posterior = _Posterior(expect, top)
    cases, groups = posterior.seen.copy(), list(posterior.entangled())
    room = int(expect.budget.aside.memory / 8 / max(sum(map(len, groups)), 1))
    probes = [(group, posterior.worth_probing(group, min(room, _MOST_NUMBERS))) for group in groups]
    missing = [np.empty((len(group), len(some))) for group, some in probes]
    steps = max((len(some) for _, some in probes), default=0)
    with expect.budget.task("Weighing what the cases tell", steps) as advance:
        for step in range(steps):
            # No group responds to another's numbers, so one E-step serves them all.
            response = posterior.response([g[some[step]] for g, some in probes if step < len(some)])
            for group, columns in zip(groups, missing, strict=True):
                columns[:, step : step + 1] = response[group, None]
            advance(1)
    for (group, some), columns in zip(probes, missing, strict=True):
        if len(some):
            rows = np.unique(posterior.row[group[some]])
            cases[rows] = posterior.cases(rows, group[some], posterior.spread(group, some, columns))
    return np.split(cases, posterior.first_rows[1:-1])


class _Posterior:
    """Its shape around the top, along the axes of all the estimators, end to end."""

    def __init__(self, expect: "Expectation", top: "Expected") -> None:
        self._expect, estimators = expect, expect.estimators
        parts = zip(estimators, top.numbers, top.statistics, strict=True)
        self._axes = [each.axes(*arrays) for each, *arrays in parts]
        self._firsts = np.cumsum([0, *(len(each.row) for each in self._axes)])
        self.first_rows = np.cumsum([0, *(len(each.worth) for each in estimators)])
        self.row: Ints = np.concatenate(
            [a.row + self.first_rows[at] for at, a in enumerate(self._axes)]
        )
        self.prior = np.concatenate([each.worth for each in estimators])
        self.seen = np.concatenate(counted_worth(expect, expect.seen))
        """For each row, with the cases that show its whole family."""
        self.filled = np.concatenate(counted_worth(expect, top.statistics))
        """For each row, if inferred values were seen ones."""
        self.slopes = self._scores(top)
        """The objective's, which are 0 at the very top."""

    def entangled(self) -> Iterator[Ints]:
        """The free axes of each set of variables that unseen draws or shared gaps tie together."""
        network, gappy = self._expect.network, self._expect.gappy
        is_free = np.concatenate([each.free for each in self._axes]) & (self.filled > 0)[self.row]
        axes = {
            name: np.arange(span.start, span.stop) + self._firsts[at]
            for at, each in enumerate(self._axes)
            for name, span in each.spans.items()
        }
        firsts = {own[0]: name for name, own in reversed(axes.items())}
        twins = {name: firsts[own[0]] for name, own in axes.items()}
        ties = {n: (twins[n], *self._expect.entangled_with(n)) for n in axes}
        for names in graph.components(ties):
            if names & gappy or names & self._expect.unseen_draws.keys():
                distinct = network.in_declared_order({twins[name] for name in names})
                group = np.concatenate([axes[name] for name in distinct])
                yield group[is_free[group]]

    def worth_probing(self, group: Ints, most: int) -> Ints:
        """Positions in the group: all of a small one, or else whole rows, the least seen first."""
        rows = self.row[group]
        shares = self.seen[rows] / self.filled[rows]
        order = np.argsort(shares, kind="stable")
        if len(group) > _FEW_NUMBERS:
            order = order[shares[order] < _WELL_SEEN]
        return order[:most][~np.isin(rows[order[:most]], rows[order[most:]])]

    def response(self, axes: list[int]) -> Floats:
        """The sum of these columns of the missing information."""
        nudged = self._expect([each.nudged(move) for each, move in self._moves(axes, _NUDGE)])
        return (self._scores(nudged) - self.slopes) / _NUDGE

    def spread(self, group: Ints, some: Ints, missing: Floats) -> Floats:
        """A square root of the covariance of some of a group's axes."""
        rows = self.row[group]
        filled = self.filled[rows]
        least = np.maximum(self.prior[rows], 1e-9 * filled)
        # A fit that stops short on a flat ridge finds a curvature there as great as its slope.
        doubt = np.linalg.norm(self.slopes[group]) / np.linalg.norm(filled)
        information = np.diag(filled[some] * (1 - doubt)) - (missing[some] + missing[some].T) / 2
        # The other rows are taken to be no surer than their whole cases make them.
        others = np.delete(missing / np.sqrt(np.maximum(self.seen[rows], least))[:, None], some, 0)
        information -= others.T @ others
        scale = 1 / np.sqrt(least[some, None])
        sizes, directions = np.linalg.eigh(scale * information * scale.T)
        # Along a ridge, which the cases say next to nothing about, only the prior bends the
        # posterior, and it is far from normal. In simulation, twice the variance is enough.
        is_ridge = (sizes < 1.5) & (sizes - 1 < (filled / least - 1)[some] @ directions**2 / 20)
        is_ridge &= (self.seen - self.prior)[rows[some]] @ directions**2 < 0.5
        return np.asarray(
            scale * directions / np.sqrt(np.maximum(sizes / (1 + is_ridge), _FLATTEST))
        )

    def cases(self, rows: Ints, axes: Ints, spread: Floats) -> Floats:
        prior = self.prior[rows]
        measured = np.clip(1 / self._variances(axes, spread)[rows], prior, self.filled[rows])
        # A fit can stop far from the top of a ridge, and the way that is left is an error too.
        way = spread @ (self.slopes[axes] @ spread)
        errors = self._variances(axes, way[:, None])[rows] * measured
        measured /= 1 + errors * (errors > 0.01)
        # Digits beyond these are the noise of the differences.
        return np.asarray(prior + [float(f"{each:.4g}") for each in (measured - prior).round(3)])

    def _variances(self, axes: Ints, spread: Floats) -> Floats:
        """For each row, 1 / cases for its least certain number."""
        shares, widest = np.zeros(len(self.row)), np.zeros(len(self.prior))
        for column in spread.T:
            shares += np.concatenate([a.errors(move) for a, move in self._moves(axes, column)]) ** 2
        np.maximum.at(widest, self.row, shares)
        return widest

    def _moves(self, axes: Ints | list[int], by: Floats | float) -> Iterator[tuple[Axes, Floats]]:
        move = np.zeros(len(self.row))
        move[axes] = by
        return zip(self._axes, np.split(move, self._firsts[1:-1]), strict=True)

    def _scores(self, expected: "Expected") -> Floats:
        parts = zip(self._axes, self._expect.estimators, expected.statistics, strict=True)
        return np.concatenate([axes.scores(each.prior + own) for axes, each, own in parts])


def credible_interval(probability: float, cases: float, mass: float = 0.95) -> tuple[float, float]:
    """The central interval of Beta(probability · cases, (1 - probability) · cases).

    That is the distribution of one entry of a Dirichlet row that is worth so many cases.
    """
    if probability <= 0 or probability >= 1:
        return probability, probability
    if cases <= 0:
        return 0.0, 1.0
    heads, tails, outside = probability * cases, (1 - probability) * cases, (1 - mass) / 2
    if min(heads, tails) >= _NORMAL_FROM:
        from statistics import NormalDist

        normal = NormalDist(probability, math.sqrt(probability * (1 - probability) / cases))
        return normal.inv_cdf(outside), normal.inv_cdf(1 - outside)
    return _quantile(outside, heads, tails), _quantile(1 - outside, heads, tails)


def _quantile(share: float, heads: float, tails: float) -> float:
    # Halving the log odds finds tiny quantiles as precisely as middling ones.
    low, high = -700.0, 36.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        chance = 1 / (1 + math.exp(-middle))
        low, high = (middle, high) if _below(chance, heads, tails) < share else (low, middle)
    return chance


def _below(x: float, a: float, b: float) -> float:
    """The Beta distribution function, from whichever tail converges quickly."""
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    front = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta)
    if x < (a + 1) / (a + b + 2):
        return front / (a * _fraction(x, a, b))
    return 1 - front / (b * _fraction(1 - x, b, a))


def _fraction(x: float, a: float, b: float) -> float:
    """The incomplete beta function's continued fraction 1 + d1/(1 + d2/...), by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for step in range(1, 100_000):
        half = step // 2
        top = -(a + half) * (a + b + half) if step % 2 else half * (b - half)
        term = top * x / ((a + step - 1) * (a + step))
        lower = 1 / (1 + term * lower or _TINY)
        upper = 1 + term / upper or _TINY
        value *= upper * lower
        if step % 2 and abs(upper * lower - 1) < 1e-13:
            break
    return value
