"""Numbers, to and from the way that they are typed.

Complements are taken exactly, so that 0.9 leaves 0.1 and 0.999999999999 leaves 1e-12.
"""

import math
from collections.abc import Iterable, Sequence
from decimal import Context, Decimal, DecimalException
from functools import cache, reduce
from math import isclose, isnan

import numpy as np

from abduce.model.arrays import Bools, Floats
from abduce.model.distributions import ROUNDING_ROW_ERROR, SILENT_ROW_ERROR

_EXACT = Context(prec=400)
"""With so many digits, what three thirds leave of 1 is less than any float."""

_FRACTIONS = {
    top / bottom: f"{top}/{bottom}"
    for bottom in range(12, 2, -1)
    for top in range(1, bottom)
    if len(repr(top / bottom)) > 12
}
_TYPED_DIGITS = 11
"""A number with more significant digits than this was computed, not typed."""
_PLACES = np.tile(10.0 ** np.arange(4, 10), 5)
_NUDGES = np.repeat([0, -1, 1, -2, 2], 6)


def exact(typed: str) -> Decimal | None:
    """The value of `0.03`, `3e-2`, `3%` or `3/100`; None for `1/0` and what no float can hold."""
    top, _, bottom = typed.replace("%", "/100").partition("/")
    try:
        value = _EXACT.divide(Decimal(top), Decimal(bottom)) if bottom else Decimal(top)
        return value if not value or 0 < abs(float(value)) < math.inf else None
    except (DecimalException, ValueError):
        return None


def number(typed: str) -> float:
    """The nearest float, or NaN where there is none."""
    value = exact(typed)
    return math.nan if value is None else float(value) + 0.0


def with_complement(typed: str) -> tuple[float, float] | None:
    """A probability and 1 minus it; None if it is not a probability."""
    value = exact(typed)
    if value is None or not 0 <= value <= 1:
        return None
    return float(value) + 0.0, float(_EXACT.subtract(1, value))


def remainder(typed: Iterable[str]) -> float:
    """What these probabilities leave of 1."""
    return float(_left(typed)) + 0.0


def _left(typed: Iterable[str]) -> Decimal:
    return reduce(_EXACT.subtract, [exact(each) or Decimal() for each in typed], Decimal(1))


def rescaled(row: list[float]) -> list[float]:
    """Summed by NumPy, so as to agree to the last bit with tables that are rescaled whole."""
    if abs(math.fsum(row) - 1) <= ROUNDING_ROW_ERROR:
        return row
    total = float(np.add.reduce(row))
    return [each / total for each in row]


def spell(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value) + 0.0).removesuffix(".0").replace("e-0", "e-").replace("e+", "e")


class Spelling(dict[float, str]):
    """The text of each probability. With `digits`, it is rounded to so many significant ones."""

    def __init__(self, digits: int | None = None) -> None:
        self.digits = digits
        self.alone = cache(lambda chance, rest: self.leaving([chance], rest))
        """`leaving` for one probability. The lines of gates repeat a few strengths."""

    def __missing__(self, value: float) -> str:
        self[value] = text = _FRACTIONS.get(value) or self.number(value)
        return text

    def number(self, value: float) -> str:
        return spell(value if self.digits is None else float(f"{value:.{self.digits}g}"))

    def count(self, cases: float) -> str:
        """A number of cases, never rounded to the left of its point. Empty if it is not stated."""
        if isnan(cases):
            return ""
        is_rounded = self.digits is not None and cases >= 10**self.digits
        return spell(round(cases)) if is_rounded else self.number(cases)

    def rows(self, rows: Floats) -> list[list[str]]:
        numbers = rows.tolist() if self.digits else _before_rescaling(rows)
        texts = [list(map(self.__getitem__, row)) for row in numbers]
        for at in [at for at, row in enumerate(numbers) if not _FRACTIONS.keys().isdisjoint(row)]:
            # Among long numbers, a fraction is a coincidence.
            if max(map(len, texts[at])) > _TYPED_DIGITS:
                texts[at] = list(map(self.number, numbers[at]))
        return texts

    def leaving(self, chances: Sequence[float], rest: float) -> list[str]:
        """Probabilities whose texts leave `rest` for one more state, however small it is."""
        texts = [self[chance] for chance in chances]
        largest = max(range(len(chances)), key=chances.__getitem__)
        if rest >= chances[largest]:
            return texts
        if self.digits is None and isclose(remainder(texts), rest, rel_tol=ROUNDING_ROW_ERROR):
            return texts
        texts = [self.number(chance) for chance in chances]
        texts[largest] = self.number(rest)
        texts[largest] = f"{_EXACT.normalize(_left(texts)):f}"
        return texts

    def firsts_alone(self, rows: Sequence[Sequence[float]]) -> list[list[str]] | None:
        """Only the first probability of each pair, if every second is what the first leaves."""
        if self.digits:
            return [self.alone(first, second) for first, second in rows]
        if all(with_complement(self[first]) == (first, second) for first, second in rows):
            return [[self[first]] for first, _ in rows]
        return None


def _before_rescaling(rows: Floats) -> list[list[float]]:
    """The rows, but with short numbers that rescale to a row in place of its long ones.

    A file's `0.1234, 0.8765` was divided by 0.9999 when it was read. Guessing how its largest
    number was typed gives that divisor, and the other numbers then confirm the guess.
    """
    numbers: list[list[float]] = rows.tolist()
    pending = np.flatnonzero(~_are_short(rows).all(axis=1))
    if not len(pending):
        return numbers
    largest = rows[pending].max(axis=1, keepdims=True)
    totals = ((largest * _PLACES).round() + _NUDGES) / _PLACES / largest
    plausible = (np.abs(totals - 1) <= SILENT_ROW_ERROR + ROUNDING_ROW_ERROR) & _are_short(totals)
    for at, guess in zip(*np.nonzero(plausible), strict=True):
        row = rows[pending[at]].tolist()
        if numbers[pending[at]] == row and not all(each in _FRACTIONS for each in row if each):
            typed = [float(f"{each * totals[at, guess]:.{_TYPED_DIGITS}g}") for each in row]
            if max(typed) <= 1 and rescaled(typed) == row:
                numbers[pending[at]] = typed
    return numbers


def _are_short(numbers: Floats) -> Bools:
    """Whether each ends within 12 decimal places."""
    scaled = numbers * 1e12
    return np.less(np.abs(scaled - scaled.round()), 0.001)
