"""Solves real variables as sparse noisy equations, one unknown at a time: a multifrontal QR.

No variance is ever formed or subtracted, so deviations may differ by any factor, or be zero.
Each number is a float, or an array over whichever cases and discrete parents it depends on;
the arithmetic has no branches, so that it serves both.

So the order is fixed before the numbers are seen, and an equation with little or no noise may be
solved for a term that is tiny beside its others. That costs digits. They are counted, and where
they matter the same arithmetic runs again on decimals that are long enough.
"""

import decimal
import heapq
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from abduce.inference.exact.arithmetic import trapping
from abduce.model import graph
from abduce.model.arrays import Floats
from abduce.model.network import Network
from abduce.support import limits, words
from abduce.support.budget import Budget, Cost
from abduce.support.errors import AbduceError, TooLarge

Number = Any
_ROUNDING = 2.0**-48
_FAINT = 1e-4
"""The share of an equation below which a term is too small to solve for in floats."""
_MOST_DIGITS = 1500


class Equation(NamedTuple):
    """`sum(weight * unknown) = value`, give or take independent normal noise."""

    weights: dict[int, Number]
    value: Number
    sd: Number
    magnitude: Number
    """The size of the terms in `value`, which tells a rounding error from a contradiction."""


def rotate(
    first: Equation, second: Equation, unknown: int, rounding: Number
) -> tuple[Equation, Equation]:
    """Two equations with the same joint density, of which only the first has the unknown.

    This is a Givens rotation in Gentleman's weighted form, with determinant 1.
    """
    a, b = first.weights[unknown], second.weights[unknown]
    largest = (abs(a) >= abs(b)) * abs(a) + (abs(a) < abs(b)) * abs(b)
    absent = largest == 0
    a, b = (a + absent) / (largest + absent), b / (largest + absent)
    rest_sd = _hypot(a * second.sd, b * first.sd)
    exact = rest_sd == 0
    of_first, of_second = first.sd / (rest_sd + exact), second.sd / (rest_sd + exact)
    c, d, kept_sd = a * of_second * of_second, b * of_first * of_first, first.sd * of_second
    any_exact = exact if isinstance(exact, bool) else exact.any()
    if any_exact:
        share = exact / (a * a + b * b)
        c, d = c * (1 - exact) + a * share, d * (1 - exact) + b * share
        kept_sd = kept_sd + share * _hypot(a * first.sd, b * second.sd)
    kept, rest = {unknown: largest}, {}
    for other in first.weights | second.weights:
        if other != unknown:
            x, y = first.weights.get(other, 0), second.weights.get(other, 0)
            kept[other] = c * x + d * y
            rest[other] = left = a * y - b * x
            if any_exact:
                # With no noise to drown it, a rounding error would pass for a constraint.
                rest[other] = left * (abs(left) > exact * rounding * abs(a * y))
    x, y = first.magnitude, second.magnitude
    return (
        Equation(kept, c * first.value + d * second.value, kept_sd, abs(c) * x + abs(d) * y),
        Equation(rest, a * second.value - b * first.value, rest_sd, abs(a) * y + abs(b) * x),
    )


def _hypot(x: Number, y: Number) -> Number:
    if type(x) is float and type(y) is float:
        return math.hypot(x, y)
    return np.sqrt(x * x + y * y) if _is_decimal(x) else np.hypot(x, y)


def _log(x: Number) -> Number:
    # Few digits are wanted, but the number may be beyond the range of a float.
    return _floats(np.frompyfunc(decimal.Context().ln, 1, 1)(x)) if _is_decimal(x) else np.log(x)


def _is_decimal(x: Number) -> bool:
    return type(x) is not float and np.asarray(x).dtype == object


def _floats(x: Number) -> Number:
    return np.asarray(x, float)[()] if _is_decimal(x) else x


def _in_decimals(equation: Equation) -> Equation:
    convert = np.frompyfunc(Decimal, 1, 1)
    weights, *rest = equation
    return Equation({at: convert(each) for at, each in weights.items()}, *map(convert, rest))


def _size(equation: Equation, scales: Sequence[Number]) -> Number:
    """Of all its terms together, when each unknown is as large as its scale."""
    return equation.magnitude + sum(abs(w) * scales[at] for at, w in equation.weights.items())


LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_AGREEMENT = 1e-10
"""How closely, for their size, readings must satisfy an equation that has no noise."""


class Solution(NamedTuple):
    log_density: Number
    point_masses: Number
    """How many of the readings were fixed by the others, and so have a mass and no density."""
    pivots: list[Equation]
    """For each unknown, its equation in later unknowns."""
    lost_digits: float


def order(groups: Iterable[Sequence[int]], size: int) -> tuple[list[int], list[list[int]]]:
    """Each unknown's rank in a minimum-degree order, and by rank the later ones tied to it.

    The unknowns of each group share an equation. Ties go to the highest number.
    """
    neighbours: list[set[int]] = [set() for _ in range(size)]
    for group in groups:
        for unknown in group:
            neighbours[unknown].update(group)
    waiting = [(len(near), -unknown) for unknown, near in enumerate(neighbours)]
    heapq.heapify(waiting)
    rank = [-1] * size
    fronts: list[set[int]] = []
    while waiting:
        degree, negated = heapq.heappop(waiting)
        unknown, near = -negated, neighbours[-negated]
        if rank[unknown] < 0 and degree == len(near):
            rank[unknown] = len(fronts)
            near.discard(unknown)
            fronts.append(near)
            for other in near:
                neighbours[other] |= near
                neighbours[other].discard(unknown)
                heapq.heappush(waiting, (len(neighbours[other]), -other))
    return rank, [sorted(rank[other] for other in front) for front in fronts]


def eliminate(
    equations: Iterable[Equation],
    size: int,
    scales: Sequence[Number] = (),
    rounding: Number = _ROUNDING,
) -> Solution:
    """Integrates out the unknowns 0, 1, ..., in that order. `scales` tell the digits lost."""
    lost = [0.0] * size
    log_density: Number = 0.0
    point_masses: Number = 0

    def settle(equation: Equation) -> None:
        nonlocal log_density, point_masses
        exact = equation.sd == 0
        sd = equation.sd + exact
        surprise = _floats(equation.value / sd)
        term = -0.5 * surprise * surprise - (_log(sd) + LOG_ROOT_TWO_PI)
        if np.any(exact):
            holds = abs(_floats(equation.value)) <= _AGREEMENT * _floats(equation.magnitude)
            term = np.where(exact, np.where(holds, 0, -np.inf), term)
            point_masses = point_masses + exact
        log_density = log_density + term

    def lead(equation: Equation, unknown: int) -> None:
        leading[unknown] = equation
        if scales:
            own, whole = abs(equation.weights[unknown]) * scales[unknown], _size(equation, scales)
            share = np.divide(own + abs(equation.sd), whole)
            least = np.min(share, initial=1, where=(own > 0) & (whole > 0))
            if least < _FAINT:
                lost[unknown] = max(lost[unknown], -np.log10(least))

    buckets: dict[int, list[Equation]] = {unknown: [] for unknown in range(size)}
    for equation in equations:
        if equation.weights:
            buckets[min(equation.weights)].append(equation)
        else:
            settle(equation)
    pivots = []
    stretch: Number = 0.0
    for unknown in range(size):
        # Kept triangular, so that no more equations move on than they have unknowns.
        leading: dict[int, Equation] = {}
        for equation in sorted(buckets.pop(unknown), key=lambda each: len(each.weights)):
            while equation.weights and (first := min(equation.weights)) in leading:
                kept, equation = rotate(leading[first], equation, first, rounding)
                lead(kept, first)
            if equation.weights:
                lead(equation, first)
            else:
                settle(equation)
        pivots.append(leading.pop(unknown))
        stretch = stretch + _log(abs(pivots[-1].weights[unknown]))
        for first, equation in leading.items():
            buckets[first].append(equation)
    return Solution(log_density - stretch, point_masses, pivots, sum(lost))


def moments_of(
    pivots: Sequence[Equation], fronts: Sequence[Sequence[int]], wanted: Iterable[int]
) -> dict[int, tuple[Number, Number]]:
    """The mean and variance of the wanted unknowns, and of those that they are solved from."""
    needed: set[int] = set()
    for unknown in wanted:
        while unknown not in needed:
            needed.add(unknown)
            unknown = fronts[unknown][0] if fronts[unknown] else unknown
    found: dict[int, tuple[Number, Number]] = {}
    # For an unknown and its front, a matrix [..., noise, unknown] whose square is their covariance.
    roots: dict[int, Floats] = {}
    for unknown in sorted(needed, reverse=True):
        pivot, front = pivots[unknown], fronts[unknown]
        own = np.asarray(pivot.weights[unknown])
        above: Number = np.empty((0, 0))
        if front:
            place = {other: at for at, other in enumerate([front[0], *fronts[front[0]]])}
            above = roots[front[0]][..., [place[other] for other in front]]
            if above.shape[-2] > 2 * len(front) + 4:
                above = _triangular(above)
        mean, inherited = pivot.value, np.zeros(above.shape[-2], own.dtype)
        for at, other in enumerate(front):
            if other in pivot.weights:
                mean = mean - pivot.weights[other] * found[other][0]
                slope = np.asarray(pivot.weights[other] / own)
                inherited = inherited - slope[..., None] * above[..., at]
        sd = np.asarray(pivot.sd / own)
        shape = np.broadcast(sd[..., None, None], inherited[..., None], above[..., :1]).shape[:-2]
        root = roots[unknown] = np.zeros((*shape, above.shape[-2] + 1, len(front) + 1), own.dtype)
        root[..., -1, 0], root[..., :-1, 0], root[..., :-1, 1:] = sd, inherited, above
        found[unknown] = mean / own, np.square(root[..., 0]).sum(axis=-1)
    return found


def _triangular(root: Number) -> Number:
    """A square matrix with the same square. For decimals, by modified Gram-Schmidt."""
    if not _is_decimal(root):
        return np.linalg.qr(root, mode="r")
    rows = []
    for at in range(root.shape[-1]):
        column = root[..., at, None]
        length = np.sqrt(np.square(column).sum(-2, keepdims=True) + Decimal(0))
        unit = column / (length + (length == 0))
        rows.append((unit * root).sum(-2, keepdims=True))
        root = root - unit * rows[-1]
    return np.concatenate(rows, -2)


_WORK_OF_A_CUBE = 15
"""Of a front's size. A whole budget solves about 300 unread variables that are all linked."""
_NUMBERS_AT_ONCE = 2**24
_LONG_SUM = 8
_FAR_OUT = -5e11
"""The log density at a million deviations, where rounding nears the fourth digit of the odds."""


class System:
    """The equations of some real variables, with what every case has read filled in."""

    def __init__(
        self,
        network: Network,
        names: Sequence[str],
        parents: tuple[str, ...],
        readings: Mapping[str, Floats],
        states: Mapping[str, int],
    ) -> None:
        self.states = states
        self.network, self.names, self.parents, self.readings = network, names, parents, readings
        self.shape = tuple(network.sizes[parent] for parent in parents)
        if len(parents) > 28 or math.prod(self.shape) > limits.TABLE_ENTRIES:
            raise self._too_large()
        self.known = {name for name, each in readings.items() if not np.isnan(each).any()}
        hidden = [name for name in names if name not in self.known]
        number = {name: at for at, name in enumerate(hidden)}
        families = [self._family(name, number) for name in names]
        scales = self._scales(dict(zip(names, families, strict=True)), hidden)
        size = _shorten_sums(families, scales)
        rank, self.fronts = order([list(each.weights) for each, _ in families], size)
        self.unknown = {name: rank[at] for name, at in number.items()}
        self.families = [
            (each._replace(weights={rank[at]: w for at, w in each.weights.items()}), read)
            for each, read in families
        ]
        # Only an equation whose noise is faint beside its unknowns can cost digits.
        is_stiff = any(
            np.any(each.sd < _FAINT * _size(each, scales))
            for each, _ in families
            if len(each.weights) > 1
        )
        self.scales = [scales[at] for at in np.argsort(rank)] if is_stiff else []

    def cases_at_once(self, cases: int, targets: int, budget: Budget) -> int:
        combinations = math.prod(self.shape)
        working = combinations * (16 + sum(3 * (len(each) + 2) ** 2 for each in self.fronts))
        results = combinations * cases * (1 + 2 * targets)
        work = _WORK_OF_A_CUBE * sum(len(each) ** 3 for each in self.fronts)
        if not budget.allows(Cost(work, 8 * (working + results))):
            raise self._too_large()
        return max(1, _NUMBERS_AT_ONCE // working // (16 if self.scales else 1))

    def solve(self, part: slice, targets: list[str]) -> tuple[Number, list[tuple[Number, Number]]]:
        """The log density of these cases, and each target's mean and variance."""
        readings = {
            name: _plain(each[part].reshape(-1, *[1] * len(self.shape)))
            for name, each in self.readings.items()
        }
        wanted = [self.unknown[name] for name in targets if name in self.unknown]
        solution, solved = trapping(lambda: self._solved(readings, wanted), all="ignore")
        log_density = solution.log_density
        if not np.all(log_density < np.inf) or not all(
            np.isfinite(sum(solved[unknown])).all() for unknown in wanted
        ):
            message = f"the numbers of {words.listing(self.names)} are too large to compute with"
            raise AbduceError("out-of-range", message, "measure them in larger units")
        if np.ndim(solution.point_masses):
            self._check_comparable(log_density, solution.point_masses)
        if self.parents and np.min(log_density) < _FAR_OUT:
            self._check_distinguishable(log_density)
        moments = []
        for name in targets:
            mean, variance = solved[self.unknown[name]] if name in self.unknown else (0.0, 0.0)
            if name in readings:
                missing = np.isnan(readings[name])
                mean, variance = np.where(missing, mean, readings[name]), variance * missing
            moments.append((mean, variance))
        return log_density, moments

    def _solved(
        self, readings: Mapping[str, Number], wanted: list[int]
    ) -> tuple[Solution, dict[int, tuple[Number, Number]]]:
        size = len(self.fronts)
        solution = eliminate(self._equations(readings), size, self.scales)
        if not solution.lost_digits:
            return solution, moments_of(solution.pivots, self.fronts, wanted)
        digits = int(min(60 + 4 * solution.lost_digits, _MOST_DIGITS))
        with decimal.localcontext(decimal.Context(digits, traps=[])):
            equations = map(_in_decimals, self._equations(readings))
            solution = eliminate(equations, size, rounding=Decimal(10) ** (-digits * 2 // 3))
            solved = moments_of(solution.pivots, self.fronts, wanted)
        return solution, {at: (_floats(mean), _floats(var)) for at, (mean, var) in solved.items()}

    def _scales(self, families: Mapping[str, "_Family"], hidden: list[str]) -> list[Number]:
        """How large each unknown is expected to be, from its parents alone."""
        scales = {name: float(np.abs(self.readings[name]).max(initial=0)) for name in self.known}
        above = {name: self.network.real(name).real_parents for name in hidden}
        for name in graph.parents_first(dict.fromkeys(self.known, ()) | above):
            if name in above:
                equation, read = families[name]
                terms = read | {hidden[at]: weight for at, weight in equation.weights.items()}
                parts = (terms[parent] * scales[parent] for parent in above[name])
                scales[name] = reduce(_hypot, parts, _hypot(equation.value, equation.sd))
        return [scales[name] for name in hidden]

    def _family(self, name: str, number: Mapping[str, int]) -> "_Family":
        gaussian = self.network.real(name)
        parents = gaussian.discrete_parents
        row_of = gaussian.row_of[tuple(self.states.get(each, slice(None)) for each in parents)]
        axes = [self.parents.index(each) for each in parents if each not in self.states]
        shape = [size if axis in axes else 1 for axis, size in enumerate(self.shape)]
        rows = row_of.transpose(np.argsort(axes).tolist()).reshape(1, *shape) if axes else None

        def by_row(numbers: Floats) -> Number:
            return float(numbers[row_of]) if rows is None else _plain(numbers[rows])

        terms = {name: 1.0}
        for at, parent in enumerate(gaussian.real_parents):
            terms[parent] = -by_row(gaussian.weights[:, at])
        weights = {number[each]: weight for each, weight in terms.items() if each not in self.known}
        intercept = by_row(gaussian.intercepts)
        read = {each: weight for each, weight in terms.items() if each in self.known}
        return Equation(weights, intercept, by_row(gaussian.sds), abs(intercept)), read

    def _equations(self, readings: Mapping[str, Number]) -> Iterator[Equation]:
        for (weights, value, sd, magnitude), read in self.families:
            for name, weight in read.items():
                term = weight * readings[name]
                value, magnitude = value - term, magnitude + abs(term)
            yield Equation(weights, value, sd, magnitude)
        for name, reading in readings.items():
            if name in self.unknown:
                # Where it is missing the equation reads 0 = 0, with the noise whose density is 1.
                missing = np.isnan(reading)
                value = np.where(missing, 0, reading)
                sd = missing * np.exp(-LOG_ROOT_TWO_PI)
                yield Equation({self.unknown[name]: 1.0 - missing}, value, sd, abs(value))

    def _check_comparable(self, log_density: Number, point_masses: Number) -> None:
        """A mass under one combination of parents cannot be weighed against a density."""
        possible, axes = log_density > -np.inf, tuple(range(1, len(self.shape) + 1))
        most = np.where(possible, point_masses, 0).max(axis=axes, keepdims=True)
        if (possible & (point_masses < most)).any():
            raise AbduceError(
                "exact-reading",
                f"a reading of {words.listing(self.readings, 'or')} is exactly the value that a"
                " row with sd 0 gives, and that cannot be weighed against the other rows",
                "give that row a small sd, such as the resolution of the instrument",
            )

    def _check_distinguishable(self, log_density: Number) -> None:
        """Far out, rounding decides between combinations unless one is well ahead of the rest."""
        by_case = np.reshape(log_density, (len(np.atleast_1d(log_density)), -1))
        best = by_case.max(axis=1, keepdims=True)
        contenders = (by_case > best * (1 + 1e-12) - 40).sum(axis=1, keepdims=True)
        if ((best < _FAR_OUT) & (contenders > 1)).any():
            raise AbduceError(
                "out-of-range",
                f"a reading of {words.listing(self.readings, 'or')} is over a million deviations"
                f" from every mean, too far to weigh the states of {words.listing(self.parents)}",
                "check the reading and its units",
            )

    def _too_large(self) -> TooLarge:
        parents = f", with {words.count(len(self.parents), 'discrete parent')}," * bool(
            self.parents
        )
        return TooLarge(
            f"the linked real variables {words.listing(self.names, most=3)}{parents} are too many"
            " to solve exactly",
            "observe what links them or some of those parents, or choose a sampling engine",
        )


_Family = tuple[Equation, dict[str, Number]]
"""A variable's equation in the unknowns, and the weights of the readings to take from it."""


def _plain(numbers: Floats) -> Number:
    """A float in place of an array that holds just one value, as that is far quicker."""
    return float(numbers.flat[0]) if (numbers == numbers.flat[0]).all() else numbers


def _shorten_sums(families: list[_Family], scales: list[Number]) -> int:
    """Adds up loosely linked terms through running totals, so that a long sum stays linear.

    Returns the number of unknowns, the totals included, and adds the totals' scales.
    """
    size = len(scales)
    uses = [0] * size
    for equation, _ in families:
        for unknown in equation.weights:
            uses[unknown] += 1
    for weights in [each.weights for each, _ in families if len(each.weights) > _LONG_SUM]:
        loose = [unknown for unknown in weights if uses[unknown] <= 4]
        if len(loose) > _LONG_SUM:
            total: dict[int, Number] = {}
            for unknown in loose:
                step = Equation({**total, unknown: weights.pop(unknown)}, 0.0, 0.0, 0.0)
                scales.append(_size(step, scales))
                step.weights[size] = -1.0
                families.append((step, {}))
                total = {size: 1.0}
                size += 1
            weights |= total
    return size
