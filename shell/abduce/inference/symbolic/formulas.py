"""A posterior as a ratio of polynomials in the parameters, with whole coefficients."""

import keyword
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from random import Random
from typing import TYPE_CHECKING, Any

import numpy as np

from abduce.inference.exact.arithmetic import Array
from abduce.inference.symbolic.polynomials import as_written
from abduce.inference.symbolic.propagation import propagate
from abduce.model.distributions import Parameter
from abduce.model.expressions import Expression, Parameters, with_new_values
from abduce.model.findings import Findings
from abduce.support import words
from abduce.support.caching import cached_property
from abduce.support.errors import AbduceError, ImpossibleEvidence
from abduce.support.result import Result

if TYPE_CHECKING:
    from abduce.inference.exact.engine import ExactEngine


Terms = dict[tuple[int, ...], int]
"""The coefficient for each combination of powers."""

_STEADY_DEGREE = 4
"""Above this, plain powers cancel each other so much that floating point would lose digits."""
_TERMS_IN_A_SUM = 200
"""Python cannot compile a much longer sum without brackets."""


@dataclass(frozen=True)
class Formula(Result):
    """Call it with new values, as in `formula(p=0.7)`; the others keep their declared ones."""

    variable: str
    state: str
    findings: Findings = field(repr=False)
    interventions: Findings = field(default_factory=dict, repr=False, kw_only=True)
    parameters: tuple[Parameter, ...]
    """Those that are left once the ratio is in lowest terms."""
    cancelled: tuple[str, ...]
    """Those that make no difference to this posterior."""
    top: Terms = field(repr=False)
    bottom: Terms = field(repr=False)
    rounded: bool
    """Whether the coefficients passed through floating point."""
    declared: Parameters = field(repr=False, compare=False)
    probabilities: Collection[Expression] = field(repr=False, compare=False)
    """The expressions that went into it, which new values must keep from 0 to 1."""

    def __call__(self, values: Mapping[str, float] | None = None, /, **named: float) -> float:
        point = {each.name: each.value for each in self.parameters}
        for name, value in {**(values or {}), **named}.items():
            if name not in point and name not in self.cancelled:
                remedy = words.suggest(name, [*point, *self.cancelled])
                raise AbduceError("unknown-parameter", f"there is no parameter {name}", remedy)
            if Expression.named(name) in self.probabilities and not 0 <= value <= 1:
                raise AbduceError("out-of-range", f"{name} = {value} is outside 0 to 1")
            if not math.isfinite(value):
                raise AbduceError("out-of-range", f"{name} = {value} is not a finite number")
            point[name] = float(value)
        if values or named:
            self._require_probabilities(point)
        exact = [as_written(float(point[each.name])) for each in self.parameters]
        top, bottom = (value_at(each, exact) for each in (self.top, self.bottom))
        if not bottom:
            raise ImpossibleEvidence("the findings are impossible at these values")
        if not 0 <= top / bottom <= 1:
            raise AbduceError("out-of-range", "these values make a row add up to more than 1")
        # Only what is certain may come out as 1.
        return 1.0 if top == bottom else min(float(top / bottom), math.nextafter(1, 0))

    def _require_probabilities(self, point: Mapping[str, float]) -> None:
        parameters = with_new_values(self.declared, point)
        try:
            for expression in self.probabilities:
                expression.probability(parameters)
        except AbduceError as error:
            raise AbduceError("out-of-range", error.message) from None

    @property
    def value(self) -> float:
        """At the declared values."""
        return self()

    @property
    def numerator(self) -> str:
        return self.written()[0]

    @property
    def denominator(self) -> str:
        return self.written()[1]

    @cached_property
    def symbols(self) -> dict[str, str]:
        """Each parameter's name in the expressions: its own, if Python allows that."""
        names = [each.name for each in self.parameters]
        symbols: dict[str, str] = {}
        for name in names:
            symbol = unicodedata.normalize("NFKC", name)
            if not symbol.isidentifier():
                symbol = re.sub(r"\W|^(?=\d)", "_", symbol, flags=re.ASCII)
            taken = [*symbols.values(), *(other for other in names if other != name)]
            while keyword.iskeyword(symbol) or symbol in taken:
                symbol += "_"
            symbols[name] = symbol
        return symbols

    def written(self, digits: int = 15) -> tuple[str, str]:
        """The numerator and denominator as Python, with that many significant digits."""
        largest = max(map(abs, self.bottom.values()))
        scale = 1 if largest < 1000 else 10 ** int(math.log10(largest))
        if not any(degrees_of(self.bottom)):
            scale = largest
        symbols = list(self.symbols.values())
        top, bottom = self.top, self.bottom
        chances = [0 <= each.value <= 1 for each in self.parameters]
        return (
            expression(top, symbols, scale, digits, chances),
            expression(bottom, symbols, scale, digits, chances),
        )

    def to_json(self) -> dict[str, Any]:
        numerator, denominator = self.written()
        return {
            "variable": self.variable,
            "state": self.state,
            "numerator": numerator,
            "denominator": denominator,
            "parameters": {self.symbols[each.name]: each.value for each in self.parameters},
            "value": self.value,
            "engine": "symbolic",
            "exact": True,
        }


def formula(
    engine: "ExactEngine",
    findings: Findings,
    name: str,
    state: str,
    free: Collection[str] | None = None,
) -> Formula:
    """P(name = state | findings) in the `free` parameters, by default all independent ones."""
    network = engine.network
    if network.variables[name].is_real:
        message = f"{name} is a real variable, and only a state's probability has a formula"
        raise AbduceError("real-variable", message)
    position = network.variables[name].state_index(state)
    network.require_numbers([name, *findings])
    if engine.log_evidence(findings) == -math.inf:
        raise ImpossibleEvidence("the findings are impossible at the parameters' declared values")
    if free is None:
        free = [each.name for each in network.parameters.values() if not each.inputs]
    joint = propagate(network, findings, name, free, engine.budget)
    top, bottom = lowest_terms(joint.by_state[position], sum(joint.by_state))
    left = [at for at, degree in enumerate(degrees_of(top, bottom)) if degree]
    parameters = tuple(network.parameters[joint.parameters[at]] for at in left)

    def terms(polynomial: Any, sign: int = 1) -> Terms:
        return {tuple(term[at] for at in left): sign * int(c) for term, c in polynomial.items()}

    declared = [as_written(each.value) for each in parameters]
    sign = 1 if value_at(terms(bottom), declared) > 0 else -1
    kept = {each.name for each in parameters}
    return Formula(
        name,
        network.variables[name].states[position],
        findings,
        parameters,
        tuple(each for each in free if each not in kept),
        terms(top, sign),
        terms(bottom, sign),
        joint.rounded,
        network.parameters,
        joint.expressions,
    )


def lowest_terms(top: Any, bottom: Any) -> tuple[Any, Any]:
    """SymPy's `cancel`, which is slow in many variables, applied to just those that need it."""
    if not top:
        return top, bottom.ring.one
    random = Random(0)
    point = [(symbol, random.randrange(2**30, 2**31)) for symbol in top.ring.gens]
    innocent = []
    for at, (symbol, _) in enumerate(point):
        others = point[:at] + point[at + 1 :]
        one, other = (each.evaluate(others) if others else each for each in (top, bottom))
        if one.gcd(other).is_ground:
            innocent.append((symbol, point[at][1]))
    if len(innocent) < len(point):
        common = top.subs(innocent).gcd(bottom.subs(innocent)).primitive()[1]
        (top_left, top_rest), (bottom_left, bottom_rest) = top.div(common), bottom.div(common)
        top, bottom = top.cancel(bottom) if top_rest or bottom_rest else (top_left, bottom_left)
    content = math.gcd(top.content(), bottom.content())
    return top.quo_ground(content), bottom.quo_ground(content)


def value_at(terms: Terms, point: Sequence[Fraction]) -> Fraction:
    degrees = degrees_of(terms)
    # Over one denominator, so that the sum is of whole numbers.
    powers = [
        [x.numerator**power * x.denominator ** (degree - power) for power in range(degree + 1)]
        for x, degree in zip(point, degrees, strict=False)
    ]
    total = sum(c * math.prod(map(list.__getitem__, powers, term)) for term, c in terms.items())
    return Fraction(total, math.prod(each[0] for each in powers))


def degrees_of(*polynomials: Terms) -> list[int]:
    return [max(each) for each in zip(*(term for p in polynomials for term in p), strict=True)]


@lru_cache(maxsize=64)
def substitution(degree: int, rising: tuple[int, int], falling: tuple[int, int]) -> Array:
    """Row k has the coefficients of `rising**k * falling**(degree - k)`, both linear."""
    ups, downs = [np.ones(1, object)], [np.ones(1, object)]
    for _ in range(degree):
        ups.append(np.convolve(ups[-1], np.array(rising, object)))
        downs.append(np.convolve(downs[-1], np.array(falling, object)))
    return np.array([np.convolve(up, down) for up, down in zip(ups, downs[::-1], strict=True)])


def expression(
    terms: Terms, symbols: Sequence[str], scale: int, digits: int, chances: Sequence[bool]
) -> str:
    """Python for the polynomial over `scale`, with `(1 - p)` for a chance if shorter or safer."""
    full = [0] * len(symbols)
    for at, degree in enumerate(degrees_of(terms)):
        other = _with_complement(terms, at, degree)
        if chances[at] and (degree > _STEADY_DEGREE or len(other) < len(terms)):
            terms, full[at] = other, degree
    parts = []
    for powers in sorted(terms, key=lambda each: (terms[each] < 0, -sum(each), [-p for p in each])):
        bases = [(symbol, power) for symbol, power in zip(symbols, powers, strict=True)]
        bases += [(f"(1 - {s})", n - p) for s, p, n in zip(symbols, powers, full, strict=True) if n]
        product = [base if power == 1 else f"{base}**{power}" for base, power in bases if power]
        size = f"{abs(terms[powers]) / scale:.{digits}g}"
        product = product if size == "1" and product else [size, *product]
        parts.append(f"{'-' if terms[powers] < 0 else '+'} {'*'.join(product)}")
    sums = [
        " ".join(parts[start : start + _TERMS_IN_A_SUM]).removeprefix("+ ")
        for start in range(0, len(parts), _TERMS_IN_A_SUM)
    ]
    return " + ".join(f"({each})" for each in sums) if len(sums) > 1 else "".join(sums) or "0"


def _with_complement(terms: Terms, at: int, degree: int) -> Terms:
    """With power k of one variable p now standing for `p**k * (1 - p)**(degree - k)`."""
    changed: Terms = defaultdict(int)
    for powers, coefficient in terms.items():
        spare = degree - powers[at]
        for extra in range(spare + 1):
            raised = (*powers[:at], powers[at] + extra, *powers[at + 1 :])
            changed[raised] += coefficient * math.comb(spare, extra)
    return {powers: coefficient for powers, coefficient in changed.items() if coefficient}
