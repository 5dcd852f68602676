"""`noisy-or` and `noisy-max`: the rules NoisyOr and NoisyMax of the grammar."""

from contextlib import suppress
from operator import attrgetter
from typing import Any

import numpy as np

from abduce.io.language.conditions import (
    effect_state,
    in_row_order,
    read_lines,
    spell_condition,
    spell_labels,
    spell_notes,
)
from abduce.io.language.expressions import spell_expression
from abduce.io.language.formatter import INDENT, Cells, aligned, spell_block, spell_row
from abduce.io.language.rows import (
    Row,
    RowReader,
    changed_rows,
    edit_cases,
    edit_row,
    read_notes,
    read_plain_block,
    spell_pairs,
)
from abduce.io.language.scope import Declared, Kind, Scope, Writer
from abduce.io.language.syntax import Edit, Line, Statement
from abduce.model.arrays import Floats
from abduce.model.distributions import ConditionalGate, Gate, uses_by_row
from abduce.model.distributions.conditions import Is, variables_in
from abduce.model.distributions.gate import Noisy
from abduce.model.variable import Variable

Cause = tuple[str, int]
_STRENGTH = Declared(Variable("", ()), {}, bare=True)
"""To read a noisy-or's line in bulk: one probability, and no state's name."""


def _read(scope: Scope, statement: Statement, child: Declared) -> Noisy | None:
    source, before = scope.source, scope.source.mistakes
    is_or = statement.keyword == "noisy-or"
    levels = _or_levels(scope, statement, child) if is_or else _max_levels(scope, statement, child)
    if is_or and levels and not statement.compound:
        with suppress(KeyError, ValueError):
            labels, pairs, fields = read_plain_block(scope, statement, _STRENGTH, has_leak=True)
            acting = list(map(scope.cause, labels[:-1]))
            if len(set(acting)) == len(acting):
                plain = pairs if levels[0] else pairs[:, ::-1].copy()
                return _gate(acting, plain, fields | {"levels": levels})
    lines, conditions = read_lines(scope, statement)
    # A leak that is not written is placed at the head.
    unwritten = [Line({"start": statement.start})] * all(
        e.labels[0].kind != "keyword" for e in lines
    )
    fields = read_notes(scope, statement, lines + unwritten)
    if levels is None or not scope.has_room(statement, len(lines) * len(levels)):
        return None
    reader = RowReader(scope, child)
    rows = [
        _strength(reader, line, at, levels[1]) if is_or else reader.row(line, at, levels[0])
        for at, line in enumerate(lines)
    ]
    if unwritten:
        rows.append([float(state == levels[0]) for state in range(len(levels))])
    elif statement.compound:
        _check_compound(scope, lines, rows, levels[1])
    if source.mistakes > before or None in rows or conditions is None:
        return None
    fields |= {"kind": statement.keyword, "compound": statement.compound}
    fields |= {"levels": levels, "uses": tuple(reader.uses)}
    causes = [(each.variable, each.state) for each in conditions if isinstance(each, Is)]
    if len(causes) == len(conditions):
        return _gate(causes, np.array(rows), fields)
    parents = variables_in(conditions)
    return ConditionalGate(parents=parents, conditions=conditions, rows=np.array(rows), **fields)


def _gate(causes: list[Cause], rows: Floats, fields: dict[str, Any]) -> Gate:
    return Gate(parents=tuple(dict(causes)), causes=tuple(causes), rows=rows, **fields)


def _or_levels(scope: Scope, statement: Statement, child: Declared) -> tuple[int, ...] | None:
    present = effect_state(scope, statement, child)
    return None if present is None else (1 - present, present)


def _max_levels(scope: Scope, statement: Statement, child: Declared) -> tuple[int, ...] | None:
    states = scope.all_states(child, statement.states)
    return None if states is None else tuple(child.positions[state] for state in states)


def _strength(reader: RowReader, line: Line, index: int, present: int) -> Row | None:
    if line.values[0].state is None and len(line.values) == 1:
        return reader.either(line.values[0].value, index, present)
    remedy = "give only the chance that this cause produces the effect"
    reader.source.error("row-form", "a noisy-or line has one probability", line, remedy)
    return None


def _check_compound(scope: Scope, lines: list[Line], rows: list[Row | None], present: int) -> None:
    leak = rows[-1]
    for line, row in zip(lines, rows, strict=True):
        if row and leak and row[present] < leak[present]:
            message = f"this strength is below the leak, {lines[-1].values[0].value.text}"
            remedy = "a compound strength includes the leak: raise it, or remove `compound`"
            scope.source.error("below-leak", message, line.values[0].value, remedy)


def _head(writer: Writer, gate: Noisy) -> str:
    if gate.kind == "noisy-or":
        effect = spell_condition(writer, Is(gate.variable, gate.levels[1]))
        return f"noisy-or {effect}" + " compound" * gate.compound
    levels = (writer.states[gate.variable][level] for level in gate.levels)
    return f"noisy-max {writer.names[gate.variable]}: {' < '.join(levels)}"


def _write(writer: Writer, gate: Gate | ConditionalGate) -> str:
    rows, (cases, notes) = _rows(writer, gate), spell_notes(writer, gate)
    labels = spell_labels(writer, gate.conditions)
    lines = [Cells([label], rows[at], cases[at]) for at, label in enumerate(labels)]
    idle = ["0" if gate.kind == "noisy-or" else writer.states[gate.variable][gate.levels[0]]]
    if (named := variables_in(gate.conditions)) != gate.parents:
        # The lines are all that says which the parents are, and in what order.
        extra = [Is(parent, 0) for parent in set(gate.parents).difference(named)]
        harmless = rows[-1] if gate.compound else idle
        lines += [Cells([label], harmless) for label in spell_labels(writer, extra)]
        position = {parent: at for at, parent in enumerate(gate.parents)}
        places = [position[variables_in([each])[0]] for each in (*gate.conditions, *extra)]
        lines = [lines[at] for at in np.argsort(places, kind="stable")]
    if rows[-1] != idle or cases[-1] or not lines:
        lines.append(Cells(["leak"], rows[-1], cases[-1]))
    return spell_block(_head(writer, gate), [*aligned(lines), *notes])


def _rows(writer: Writer, gate: Noisy) -> list[list[str]]:
    states, (lowest, *higher) = writer.states[gate.variable], gate.levels
    rows, uses = [], uses_by_row(gate.uses)
    for at, row in enumerate(gate.rows.tolist()):
        if gate.kind == "noisy-or" and at in uses:
            rows.append([spell_expression(uses[at][0].expression)])
        elif gate.kind == "noisy-or":
            rows.append(writer.spelling.alone(row[higher[0]], row[lowest]))
        elif at not in uses and row.count(0) == len(row) - 1:
            rows.append([states[row.index(max(row))]])
        else:
            named = {use.state for use in uses.get(at, ())}
            drawn = [level for level in higher if row[level] or level in named]
            if at in uses and uses[at][0].rest in named:
                drawn = list(gate.levels)
            rows.append(spell_pairs(writer, states, row, drawn, lowest, uses.get(at, ())))
    return rows


def _edit(writer: Writer, statement: Statement, old: Noisy, new: Noisy) -> list[Edit] | None:
    kept = attrgetter("conditions", "levels", "kind", "compound", "uses")
    if kept(old) != kept(new):
        return None
    lines = in_row_order(statement)
    edits, afresh = edit_cases(writer, lines, old, new), _rows(writer, new)
    first = new.levels[1] if new.kind == "noisy-or" else 0
    for at in changed_rows(old.rows, new.rows):
        if at < len(lines):
            edits += edit_row(writer, lines[at], new, at, afresh[at], first, new.levels[0])
        else:
            leak, inside = spell_row(afresh[at], writer.cases(new)[at]), statement.end - 1
            edits.append(Edit(inside, inside, f"\n{INDENT}leak: {leak}\n"))
    return edits


GATE = Kind(Noisy, ("noisy-or", "noisy-max"), _read, _write, _edit)
