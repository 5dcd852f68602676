"""XDSL's value nodes, which may weigh or combine one another, as utilities that just add up."""

import ast
import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from abduce.io.formats.markup import Places, text_of
from abduce.io.formats.reading import Family, Reader
from abduce.io.formats.syntax import brief
from abduce.model.arrays import Floats
from abduce.support.errors import Cycle

_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_Tables = dict[str, tuple[Family, Floats]]
_Sum = dict[str, float]
"""The weight of each table."""


@np.errstate(all="ignore")  # What is not finite is refused in the end.
def read(reader: Reader, lines: Places) -> None:
    """Weights go into the tables below them. A `maux` becomes one table over all its outcomes."""
    nodes = {reader.variable(node.get("id", ""), line).name: node for node, line in lines.items()}
    parents = {
        name: [reader.variable(each, lines[node]).name for each in text_of(node, "parents").split()]
        for name, node in nodes.items()
    }
    below = {name: [] if node.tag == "utility" else parents[name] for name, node in nodes.items()}
    for name, other in [(n, p) for n in below for p in below[n] if p not in nodes]:
        message = f"{name} combines utilities, and {other} is none"
        reader.fail("unsupported", message, lines[nodes[name]])
    try:
        order = list(TopologicalSorter(below).static_order())
    except CycleError as error:
        reader.fail("cycle", Cycle(error.args[1]).message, lines[nodes[error.args[1][0]]])
    tables: _Tables = {}
    sums: dict[str, _Sum] = {name: {name: 1.0} for name in nodes}
    for name in order:
        node, line = nodes[name], lines[nodes[name]]
        terms = [sums[parent] for parent in below[name]]
        if node.tag == "utility":
            family = reader.family(name, parents[name], line)
            tables[name] = family, reader.utilities(family, text_of(node, "utilities").split())
        elif node.tag == "mau":
            weights = reader.numbers(text_of(node, "weights").split(), name, line).tolist()
            if len(weights) != len(terms):
                reader.fail("row-length", f"{name} needs a weight for each of its parents", line)
            sums[name] = _weighted(terms, weights)
        else:
            given = [p for term in terms for each in term for p in tables[each][0].parents]
            reader.combinations(family := reader.family(name, list(dict.fromkeys(given)), line))
            values = {p: _tabulated(sums[p], tables, family) for p in below[name]}
            tables[name] = family, _evaluated(reader, family, text_of(node, "expression"), values)
    combined = {parent for each in below.values() for parent in each}
    last = [sums[name] for name in nodes if name not in combined]
    total = _weighted(last, [1.0] * len(last))
    for name in nodes:
        if name in total:
            reader.add_utility(tables[name][0], np.asarray(total[name] * tables[name][1]))
        else:
            reader.withdraw(name)
    reader.skip(
        ["the nodes that combine utilities, whose effect is in the tables"] * bool(combined)
    )


def _weighted(terms: list[_Sum], weights: list[float]) -> _Sum:
    total: Counter[str] = Counter()
    for term, weight in zip(terms, weights, strict=True):
        total.update({name: weight * own for name, own in term.items()})
    return dict(total)


def _tabulated(term: _Sum, tables: _Tables, family: Family) -> Floats:
    states = dict(zip(family.parents, np.indices(family.shape, sparse=True), strict=True))
    total = np.zeros(family.shape)
    for name, weight in term.items():
        own, values = tables[name]
        total += weight * values[tuple(states[parent] for parent in own.parents)]
    return total


def _evaluated(reader: Reader, family: Family, written: str, values: dict[str, Floats]) -> Floats:
    """Python's parser gives the tree, and only arithmetic on the parents is carried out.

    It runs on whole tables: an `Expression`, in decimals, would have to take each outcome in turn.
    """
    aliases = {name: f"v{at}" for at, name in enumerate(values)}
    named = dict(zip(aliases.values(), values.values(), strict=True))

    def value(node: ast.expr) -> Any:
        match node:
            case ast.BinOp(left, operator, right):
                return _OPERATORS[type(operator)](value(left), value(right))
            case ast.UnaryOp(operator, operand):
                return _OPERATORS[type(operator)](value(operand))
            case ast.Constant(int(number) | float(number)):
                return float(number)
            case ast.Name(alias):
                return named[alias]
        raise KeyError(node)

    try:
        text = re.sub(r"(?<![\w.])[^\W\d]\w*", lambda word: aliases[word[0]], written)
        tree = ast.parse(" ".join(text.replace("^", "**").split()), mode="eval")
        return np.asarray(value(tree.body) + np.zeros(family.shape))
    except (KeyError, SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        message = f"the expression of {family.child.name}, {brief(written)}, cannot be read"
        remedy = "it may have numbers, its parents, brackets and + - * / ^"
        reader.fail("unsupported", message, family.line, remedy)
