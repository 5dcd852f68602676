"""`logistic`: the rule Logistic of the grammar."""

import numpy as np

from abduce.io.language.conditions import (
    effect_state,
    in_row_order,
    read_lines,
    spell_condition,
    spell_labels,
    spell_notes,
)
from abduce.io.language.expressions import is_open_sum, parse, spell_expression
from abduce.io.language.formatter import Cells, aligned, spell_block
from abduce.io.language.rows import Row, RowReader, changed_rows, edit_cases, edit_row, read_notes
from abduce.io.language.scope import Declared, Kind, Scope, Writer
from abduce.io.language.syntax import Edit, Line, Statement
from abduce.model.distributions import Logistic, ParameterUse
from abduce.model.distributions.conditions import Is, variables_in


def _read(scope: Scope, statement: Statement, child: Declared) -> Logistic | None:
    source, before = scope.source, scope.source.mistakes
    state = effect_state(scope, statement, child)
    lines, conditions = read_lines(scope, statement)
    if all(line.condition for line in lines) and not statement.damaged:
        remedy = "add its probability when no line holds, such as `base: 2%`"
        source.error("missing-base", f"{child.variable.name} has no base", statement.name, remedy)
    fields = read_notes(scope, statement, lines)
    if state is None:
        return None
    reader = RowReader(scope, child)
    rows = [(_factor if e.condition else _base)(reader, e, at, state) for at, e in enumerate(lines)]
    if source.mistakes > before or statement.damaged or None in rows or conditions is None:
        return None
    fields |= {"conditions": conditions, "state": state, "uses": tuple(reader.uses)}
    return Logistic(parents=variables_in(conditions), rows=np.array(rows), **fields)


def _factor(reader: RowReader, line: Line, index: int, state: int) -> Row | None:
    token = line.values[0].value
    factor = reader.scope.quantity(token)
    if factor is not None and is_open_sum(token):
        message, remedy = "the odds can only be multiplied", f"write odds * ({token.text})"
        reader.source.error("row-form", message, token, remedy)
    if factor is not None and factor <= 0:
        remedy = "a line that changes nothing has odds * 1"
        reader.source.error("bad-number", "an odds ratio must be above 0", token, remedy)
    if factor and token.kind != "number":
        reader.uses.append(ParameterUse(parse(token), index, state, None))
    return [float(factor) if at == state else 1.0 for at in range(2)] if factor else None


def _base(reader: RowReader, line: Line, index: int, state: int) -> Row | None:
    if line.values[0].state or len(line.values) > 1:
        remedy = "give only the chance of the effect when no line holds"
        reader.source.error("row-form", "the base is one probability", line, remedy)
        return None
    row = reader.either(token := line.values[0].value, index, state)
    if row and not 0 < row[state] < 1:
        remedy = "no odds ratio moves a certainty: use a probability between them"
        reader.source.error("probability-range", "the base cannot be 0 or 1", token, remedy)
    return row


def _numbers(writer: Writer, logistic: Logistic) -> list[str]:
    state, named = logistic.state, {use.row: use.expression for use in logistic.uses}
    *factors, base = logistic.rows.tolist()
    texts = [writer.spelling[row[state]] for row in factors]
    texts += writer.spelling.leaving([base[state]], base[1 - state])
    return [spell_expression(named[at]) if at in named else text for at, text in enumerate(texts)]


def _write(writer: Writer, logistic: Logistic) -> str:
    *factors, base = _numbers(writer, logistic)
    sums = {use.row for use in logistic.uses if use.expression.operator in ("+", "-")}
    rows = [
        f"odds * ({each})" if at in sums else f"odds * {each}" for at, each in enumerate(factors)
    ]
    labels = [*spell_labels(writer, logistic.conditions), "base"]
    cases, notes = spell_notes(writer, logistic)
    lines = [Cells([labels[at]], [row], cases[at]) for at, row in enumerate([*rows, base])]
    head = f"logistic {spell_condition(writer, Is(logistic.variable, logistic.state))}"
    return spell_block(head, [*aligned(lines), *notes])


def _edit(writer: Writer, statement: Statement, old: Logistic, new: Logistic) -> list[Edit] | None:
    if (old.conditions, old.state, old.uses) != (new.conditions, new.state, new.uses):
        return None
    lines = in_row_order(statement)
    edits, texts = edit_cases(writer, lines, old, new), _numbers(writer, new)
    for at in changed_rows(old.rows, new.rows):
        token = lines[at].values[0].value
        if lines[at].condition:
            edits.append(Edit(token.start, token.end, texts[at]))
        else:
            edits += edit_row(writer, lines[at], new, at, [texts[at]], new.state)
    return edits


LOGISTIC = Kind(Logistic, ("logistic",), _read, _write, _edit)
