"""Arithmetic on numbers and parameters, and the parameters themselves.

It is done in decimals of 60 digits, so that `1 - exp(-1e-20)` loses none that a float can hold,
and so that a power too large for a float is known before it is worked out.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Context, Decimal, DecimalException, Overflow, localcontext
from functools import reduce
from graphlib import TopologicalSorter
from math import nan
from typing import Any, Self

from abduce.support import words
from abduce.support.caching import cached_property
from abduce.support.errors import AbduceError
from abduce.support.numbers import spelled

_WORKING = Context(prec=60, Emax=307)
_SURE = Context(prec=50)
"""The digits that rounding along the way has not touched."""
_ROUNDING = Decimal("1e-12")


def _sum(left: Decimal, right: Decimal) -> Decimal:
    """0 if only rounding is left, as of `1 - 3 * (1 / 3)`."""
    total = _WORKING.add(left, right)
    return total if total.adjusted() > left.adjusted() - 55 or not left else Decimal()


FUNCTIONS: dict[str, Callable[..., Decimal]] = {
    "exp": _WORKING.exp,
    "log": _WORKING.ln,
    "sqrt": _WORKING.sqrt,
    "min": min,
    "max": max,
}
_OPERATIONS: dict[str, Callable[..., Decimal]] = {
    "+": _sum,
    "-": lambda left, right: _sum(left, right.copy_negate()),
    "*": _WORKING.multiply,
    "/": _WORKING.divide,
    "negative": Decimal.copy_negate,
    "^": lambda base, power: _WORKING.power(_WORKING.plus(base), power) if power else Decimal(1),
    **FUNCTIONS,
}
BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "negative": 3, "^": 4}
"""The higher, the tighter. Only `^` groups from the right."""
_UNDEFINED = {
    "/": "divides by 0",
    "log": "is the logarithm of a number that is not above 0",
    "sqrt": "is the root of a negative number",
    "^": "has no value",
}


def _slope(operator: str, values: Sequence[Decimal], at: int) -> float:
    """By one operand. There is none at the corner of a `min` or a `max`."""
    x, y = values[0], values[-1]
    try:
        with localcontext(_WORKING):
            match operator, at:
                case ("+", _) | ("-", 0):
                    return 1.0
                case ("-" | "negative", _):
                    return -1.0
                case "*", _:
                    return float(values[1 - at])
                case "/", _:
                    return float(-x / y / y if at else 1 / y)
                case "^", 0:
                    return float(y * _OPERATIONS["^"](x, y - 1)) if y else 0.0
                case "^", 1:
                    return float((+x) ** y * x.ln()) if x else 0.0
                case "exp", _:
                    return float(x.exp())
                case "log" | "sqrt", _:
                    return float(1 / (x if operator == "log" else 2 * x.sqrt()))
    except DecimalException:
        return nan
    chosen = FUNCTIONS[operator](values)
    return 0.0 if values[at] != chosen else 1.0 if values.count(chosen) == 1 else nan


@dataclass(frozen=True)
class Expression:
    operator: str
    """`number`, `name`, or a key of `BINDING` or `FUNCTIONS`."""
    operands: tuple["Expression", ...] = ()
    text: str = ""
    """A parameter's name; or a number as it was typed, such as `2e-5` or `3%`."""

    @classmethod
    def named(cls, parameter: str) -> Self:
        return cls("name", text=parameter)

    @property
    def name(self) -> str | None:
        """The parameter, if there is nothing else."""
        return self.text if self.operator == "name" else None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of the parameters in it, each once."""
        if self.operator == "name":
            return (self.text,)
        return tuple({name: None for each in self.operands for name in each.names})

    def renamed(self, names: Mapping[str, str]) -> "Expression":
        """With new names for those of its parameters that are listed."""
        if not any(name in names for name in self.names):
            return self
        if self.operator == "name":
            return Expression.named(names[self.text])
        return Expression(self.operator, tuple([each.renamed(names) for each in self.operands]))

    def __str__(self) -> str:
        return self.written(str)

    def written(self, quote: Callable[[str], str]) -> str:
        """With only the brackets that it needs."""
        if not self.operands:
            return quote(self.text) if self.operator == "name" else self.text
        texts = [each.written(quote) for each in self.operands]
        if self.operator in FUNCTIONS:
            return f"{self.operator}({', '.join(texts)})"
        own, outer = BINDING[self.operator], int(self.operator == "^")
        for at, each in enumerate(self.operands):
            is_outer = len(texts) == 2 and at == outer
            if BINDING.get(each.operator, 5) < own + (not is_outer) or (at and texts[at][0] == "-"):
                texts[at] = f"({texts[at]})"
        sign = "^" if self.operator == "^" else f" {self.operator} "
        return sign.join(texts) if len(texts) == 2 else f"-{texts[0]}"

    def value(self, parameters: "Parameters") -> Decimal:
        """Refuses what has none, or none that a float can hold."""
        value = self._value(parameters)
        if value and not float(value):
            return Decimal()
        return _SURE.plus(value) if self.operands else value

    def _value(self, parameters: "Parameters") -> Decimal:
        if self.operator == "name":
            return parameters[self.text].exact
        if self.operator == "number":
            digits = self.text.removesuffix("%")
            return Decimal(digits) if digits == self.text else _WORKING.scaleb(Decimal(digits), -2)
        operands = [each._value(parameters) for each in self.operands]
        try:
            if (value := _OPERATIONS[self.operator](*operands)).is_finite():
                return value
        except Overflow:
            raise self.refusal("bad-number", "is too large", parameters) from None
        except DecimalException:
            pass
        raise self.refusal("bad-number", _UNDEFINED[self.operator], parameters)

    def slopes(self, parameters: "Parameters") -> dict[str, float]:
        """The derivative by each parameter that it names; NaN where there is none."""
        if not self.operands:
            return dict.fromkeys(self.names, 1.0)
        values = [each._value(parameters) for each in self.operands]
        slopes = dict.fromkeys(self.names, 0.0)
        for at, operand in enumerate(self.operands):
            for name, inner in operand.slopes(parameters).items() if operand.names else ():
                slopes[name] += _slope(self.operator, values, at) * inner
        return slopes

    def probability(self, parameters: "Parameters") -> Decimal:
        if 0 <= (value := self.value(parameters)) <= 1:
            return value
        fault = f"is {shown(value)}, which is not a probability"
        remedy = "a probability is from 0 to 1"
        if self.name and 1 < value <= 100 and not parameters[self.name].inputs:
            remedy = f"did you mean {self} = {shown(value)}%?"
        raise self.refusal("probability-range", fault, parameters, remedy)

    def amount(self, parameters: "Parameters", what: str = "") -> "Amount":
        """With `what`, such as `a cost`, it cannot be negative."""
        amount = Amount(float(value := self.value(parameters)) + 0.0)
        if what and value < 0:
            fault = f"is {shown(value)}, but {what} cannot be negative"
            raise self.refusal("bad-number", fault, parameters, "use 0 or more")
        amount.expression, amount.what = self, what
        return amount

    def refusal(
        self, code: str, fault: str, parameters: "Parameters", help: str = ""
    ) -> AbduceError:
        causes = [name for name in behind(self.names, parameters) if name != self.name]
        return AbduceError(code, f"{self} {fault}{with_values(causes, parameters)}", help)


class Amount(float):
    """A cost or the like that remembers how it was worked out, to follow its parameters."""

    expression: Expression
    what: str

    def at(self, parameters: "Parameters") -> "Amount":
        return self.expression.amount(parameters, self.what)

    def renamed(self, names: Mapping[str, str]) -> "Amount":
        amount = Amount(self)
        amount.expression, amount.what = self.expression.renamed(names), self.what
        return amount


@dataclass(frozen=True)
class Parameter:
    """A named number, with the interval in which it is known to lie."""

    name: str
    value: float
    interval: tuple[float, float] | None = None
    line: int = 0
    expression: Expression | None = None
    """What it is worked out from, unless it is a plain number."""
    file: str = field(default="", compare=False)
    digits: Decimal | None = field(default=None, compare=False, repr=False)
    """The value, with those that a float drops."""

    @property
    def exact(self) -> Decimal:
        return Decimal(repr(self.value)) if self.digits is None else self.digits

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.expression.names if self.expression else ()

    def at(self, parameters: "Parameters") -> Self:
        """Worked out afresh."""
        digits = self.expression.value(parameters) if self.expression else self.exact
        return replace(self, value=float(digits) + 0.0, digits=digits)

    def set_to(self, value: float) -> Self:
        """No longer worked out from others, and with no interval that the value is outside."""
        kept = (
            self.interval
            if self.interval and self.interval[0] <= value <= self.interval[1]
            else None
        )
        return replace(self, value=value, interval=kept, expression=None, digits=None)


Parameters = Mapping[str, Parameter]


def behind(names: Iterable[str], parameters: Parameters) -> list[str]:
    """These parameters, and then all that they are worked out from."""
    found = list(seen := dict.fromkeys(names))
    for name in found:
        for each in parameters[name].inputs:
            if each not in seen:
                seen[each] = None
                found.append(each)
    return found


def in_order(names: Iterable[str], parameters: Parameters) -> list[str]:
    """The same, each after those that it is worked out from."""
    inputs = {name: parameters[name].inputs for name in behind(names, parameters)}
    return list(TopologicalSorter(inputs).static_order())


def with_new_values(parameters: Parameters, values: Mapping[str, float]) -> dict[str, Parameter]:
    """The same objects, but for those that are set and those that follow from them."""
    new = dict(parameters)
    derived = [name for name, each in parameters.items() if each.expression]
    for name in in_order([*values, *derived], parameters):
        old = parameters[name]
        if name in values:
            new[name] = old.set_to(values[name])
        elif any(new[each] is not parameters[each] for each in old.inputs):
            with within(f"the parameter {name}"):
                new[name] = old.at(new)
    return new


@contextmanager
def within(place: str) -> Iterator[None]:
    """Says where a refusal arose."""
    try:
        yield
    except AbduceError as error:
        raise AbduceError(error.code, f"in {place}, {error.message}", error.help) from None


def passed_back(slopes: Mapping[str, Any], parameters: Parameters) -> dict[str, Any]:
    """The chain rule: with each parameter's effect through those that are worked out from it."""
    total = dict(slopes)
    for name in reversed(in_order(slopes, parameters)):
        if expression := parameters[name].expression:
            for each, slope in expression.slopes(parameters).items():
                total[each] = total.get(each, 0) + slope * total[name]
    return total


def sum_is_constant(expressions: Iterable[Expression], parameters: Parameters) -> bool:
    """Whether no small change of a parameter changes it."""
    slopes = [passed_back(each.slopes(parameters), parameters) for each in expressions]
    for name in {name for each in slopes for name in each if not parameters[name].inputs}:
        terms = [each.get(name, 0.0) for each in slopes]
        if abs(sum(terms)) > 1e-12 * max(map(abs, terms)):
            return False
    return True


def completed(
    row: Sequence[float], stated: Mapping[int, Expression], rest: int, parameters: Parameters
) -> list[float]:
    """A row of probabilities with these entries worked out, and with what they leave at `rest`."""
    exact = [Decimal(repr(each)) for each in row]
    exact[rest] = Decimal()
    for at, expression in stated.items():
        exact[at] = expression.probability(parameters)
    left = reduce(_OPERATIONS["-"], exact, Decimal(1))
    if left < -_ROUNDING or (rest in stated and left > _ROUNDING):
        names = behind([name for each in stated.values() for name in each.names], parameters)
        message = f"a row adds up to {shown(1 - left)}{with_values(names, parameters)}"
        raise AbduceError("row-sum", message)
    exact[rest] = exact[rest] if rest in stated else max(left, Decimal())
    return [float(each) + 0.0 for each in exact]


def shown(value: Decimal | float) -> str:
    """With enough digits that what is just over 1 does not read as 1."""
    text = spelled(float(value), 10).replace("e-0", "e-")
    return str(value) if text == "1" and value != 1 else text


def with_values(names: Iterable[str], parameters: Parameters) -> str:
    """`, with wear = 2e-5 and hours = 4000`, to end a message."""
    values = [f"{name} = {shown(parameters[name].value)}" for name in names]
    return f", with {words.listing(values)}" if values else ""
