"""`gaussian`: the rule Gaussian of the grammar."""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from abduce.io.language.labels import fits, read_labels, read_parents, write_labelled
from abduce.io.language.rows import changed_rows, edit_cases, read_notes
from abduce.io.language.scope import Declared, Kind, Scope, Writer
from abduce.io.language.syntax import Edit, Line, Statement
from abduce.io.language.terminals import quote
from abduce.model.distributions import Gaussian
from abduce.support import words
from abduce.support.errors import AbduceError


def _read(scope: Scope, statement: Statement, child: Declared) -> Gaussian | None:
    statement.finish()
    source, before = scope.source, scope.source.mistakes
    parents = read_parents(scope, statement)
    fields = read_notes(scope, statement, statement.lines)
    if parents is None:
        return None
    discrete = [parent for parent in parents if parent.positions]
    reals = [parent.variable.name for parent in parents if not parent.positions]
    if not scope.has_room(statement, len(statement.lines) * len(reals)):
        return None
    rows = [_normal(scope, statement, line, reals) for line in statement.lines]
    if discrete and statement.lines and not statement.lines[0].labels:
        variable = discrete[0].variable
        names = words.listing(parent.variable.name for parent in discrete)
        message = f"{child.variable.name} needs a row for each state of {names}"
        remedy = f"write a block: {{ {quote(variable.states[0])}: 20 sd 1; otherwise: 25 sd 2 }}"
        source.error("missing-row", message, statement.name, remedy)
        return None
    if not fits(scope, statement, [*(len(parent.positions) for parent in discrete), 1]):
        return None
    row_of = read_labels(scope, statement, discrete, rows)
    if row_of is None or not rows or None in rows or source.mistakes > before:
        return None
    numbers = np.array(rows)
    return Gaussian(
        parents=tuple(parent.variable.name for parent in parents),
        real_parents=tuple(reals),
        row_of=row_of,
        intercepts=numbers[:, 0],
        weights=numbers[:, 1:-1],
        sds=numbers[:, -1],
        **fields,
    )


def _normal(
    scope: Scope, statement: Statement, line: Line, reals: Sequence[str]
) -> list[float] | None:
    """The intercept, the weight of each real parent, and the standard deviation."""
    source, before = scope.source, scope.source.mistakes
    weights: dict[str | None, float] = dict.fromkeys([None, *reals], 0.0)
    for term in line.terms:
        factor, variable = term.factor, term.variable
        value = (scope.number(factor) or 0.0) if factor else 1.0
        name = variable.text if variable else None
        if name in weights:
            weights[name] += -value if term.sign == "-" else value
        elif variable and (declared := scope.variable(variable)):
            message = f"{name} is not a real parent of {statement.name.text}"
            remedy = (
                "its states belong in the labels" if declared.positions else "add it after `given`"
            )
            source.error("not-a-parent", message, variable, remedy)
    sd = scope.number(line.sd) if line.sd else None
    if line.sd and sd is not None and sd <= 0:
        remedy = "for a nearly exact relation, use a small one"
        source.error("bad-number", "a standard deviation must be above 0", line.sd, remedy)
    if not all(map(isfinite, weights.values())):
        source.error("bad-number", "this mean is out of range", line, "use larger units")
    return None if sd is None or source.mistakes > before else [*weights.values(), sd]


def _write(writer: Writer, gaussian: Gaussian) -> str:
    rows = [[_spell_normal(writer, gaussian, at)] for at in range(len(gaussian.sds))]
    return write_labelled(writer, "gaussian", gaussian, gaussian.discrete_parents, rows)


def _spell_normal(writer: Writer, gaussian: Gaussian, row: int) -> str:
    number = writer.spelling.number
    if not gaussian.sds[row]:
        message = f"{gaussian.variable} is set to one number, which a knowledge base cannot say"
        raise AbduceError("unwritable", message, "write the network as it was before that")
    terms = [
        f"{'-' if weight < 0 else '+'} {number(abs(weight))} * {writer.names[parent]}"
        for parent, weight in zip(gaussian.real_parents, gaussian.weights[row], strict=True)
    ]
    return " ".join([number(gaussian.intercepts[row]), *terms, "sd", number(gaussian.sds[row])])


def _edit(writer: Writer, statement: Statement, old: Gaussian, new: Gaussian) -> list[Edit] | None:
    if not np.array_equal(old.row_of, new.row_of):
        return None
    lines = statement.lines
    return edit_cases(writer, lines, old, new) + [
        Edit(lines[at].start, (lines[at].sd or lines[at]).end, _spell_normal(writer, new, at))
        for at in changed_rows(old.numbers, new.numbers)
    ]


GAUSSIAN = Kind(Gaussian, ("gaussian",), _read, _write, _edit, is_real=True)
