"""How numbers are spelled. Rounding never makes the doubtful look certain."""

import math
from decimal import Context


def steady(number: float) -> float:
    """Without the last digits' noise, so that a tie rounds alike on every machine."""
    return float(f"{number:.11g}")


def percent(probability: float) -> str:
    """`38.0%`. Only the impossible reads 0%, and only the certain 100%."""
    points = 100 * probability
    if probability <= 0 or probability >= 1:
        return "0%" if probability <= 0 else "100%"
    if points < 1e-4:
        return "<0.0001%"
    if points > 99.9999:
        return ">99.9999%"
    distance = steady(min(points, 100 - points))
    decimals = 1 if distance >= 0.0995 else min(4, 1 - math.floor(math.log10(distance)))
    return f"{steady(points):.{decimals}f}%"


def points(before: float, after: float) -> str:
    """`+18.0`, between the rounded percentages so that a column adds up; empty for no change."""
    shift = round(round(steady(100 * after), 1) - round(steady(100 * before), 1), 1)
    return f"{shift:+.1f}" if shift else ""


def decimal(probability: float) -> str:
    """`0.2498`. Only the impossible reads 0, and only the certain 1."""
    if probability <= 0 or probability >= 1:
        return "0" if probability <= 0 else "1"
    if probability < 0.001:
        return "<1e-300" if probability < 1e-300 else f"{steady(probability):.2e}"
    if 1 - probability < 1e-8:
        return ">0.99999999"
    places = max(4, 1 - math.floor(math.log10(steady(1 - probability) * 1.0001)))
    return f"{steady(probability):.{places if probability > 0.999 else 4}f}"


def quantity(number: float, scale: float = 0.0) -> str:
    """A real number to five digits. What is noise beside `scale` reads 0."""
    return f"{0.0 if abs(number) < 1e-9 * scale else steady(number) + 0.0:.5g}"


def number(value: float, unit: float, sign: str = "") -> str:
    """A real quantity, to about a hundredth of its standard deviation."""
    decimals = 2 - math.floor(math.log10(steady(unit))) if unit > 0 else 4
    rounded = round(steady(value), decimals) + 0.0
    return f"{rounded:{sign}.{max(decimals, 0)}f}" if decimals < 9 else f"{rounded:{sign}.6g}"


def figure(number: float, sign: str = "") -> str:
    """Three decimals; or two digits, for a number that they would show as nothing."""
    number = steady(number)
    if not number:
        return "0"
    if abs(number) >= 1000:
        return f"{number:{sign}.3g}"
    return f"{number:{sign}.3f}" if abs(number) >= 0.001 else f"{number:{sign}.1e}"


def spelled(number: float, digits: int = 6) -> str:
    """With enough digits that what is nearly 1 does not read as 1."""
    rounded = f"{float(f'{number:.{digits + 5}g}'):.{digits}g}"
    return repr(number) if rounded == "1" and number < 1 else rounded


def three_digits(probability: float) -> str:
    """Three digits, and more where they would hide the distance to 1."""
    nines = -math.floor(math.log10(1 - probability)) - 1 if 0.99 < probability < 1 else 0
    return f"{steady(probability):.{max(3, nines + 2)}g}"


def from_logarithm(logarithm: float) -> str:
    """`1.25e-400`: three digits of a number that may be too small for a float."""
    decades = logarithm / math.log(10)
    digits, carry = f"{steady(10 ** (decades % 1)):.2e}".split("e")
    return f"{digits}e{math.floor(decades) + int(carry)}"


def outward(probability: float, rounding: str) -> str:
    """A percentage rounded away from the range, so that what is shown is still a bound."""
    points = Context(10).create_decimal(100 * probability)
    digits = 4 if points < 99.9 else 8
    return f"{float(Context(digits, rounding).plus(points)):.8g}%"


def duration(seconds: float) -> str:
    if seconds < 0.001:
        return "<1 ms"
    amount, unit = (
        (seconds * 1000, "ms")
        if seconds < 1
        else (seconds, "s")
        if seconds < 120
        else (seconds / 60, "min")
    )
    return f"{float(f'{amount:.2g}'):,.0f} {unit}"
