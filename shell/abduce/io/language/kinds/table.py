"""`prior` and `table`: the rules Prior and Table of the grammar."""

from collections.abc import Sequence
from contextlib import suppress
from math import prod

import numpy as np

from abduce.io.language.labels import (
    ANY,
    Pattern,
    assign,
    fits,
    is_sound,
    read_labels,
    read_parents,
    write_labelled,
)
from abduce.io.language.rows import (
    RowReader,
    edit_rows,
    read_notes,
    read_plain_block,
    spell_rows,
)
from abduce.io.language.scope import Declared, Kind, Scope, Writer
from abduce.io.language.syntax import Edit, Statement
from abduce.io.language.terminals import plain_name
from abduce.model.distributions import Table, uses_by_row
from abduce.support.errors import TooLarge


def _read(scope: Scope, statement: Statement, child: Declared) -> Table | None:
    source, before, room = scope.source, scope.source.mistakes, 0
    names = tuple([token.text for token in statement.parents])
    parents = read_parents(scope, statement)
    if parents is not None:
        discrete = [scope.may_be_parent(token, child.variable.name) for token in statement.parents]
        shape = [len(each.positions) for each in (*parents, child)]
        if all(discrete) and fits(scope, statement, shape):
            room = prod(shape)
    if parents and room:
        with suppress(KeyError, ValueError, TooLarge):
            labels, plain, fields = read_plain_block(scope, statement, child)
            patterns = _patterns(labels, parents)
            line_of = assign(patterns, shape[:-1])
            if is_sound(patterns, line_of, lambda a, b: not np.array_equal(plain[a], plain[b])):
                return Table(parents=names, rows=plain, row_of=line_of, **fields)
    statement.finish()
    spare = len(statement.lines) * len(child.positions) - room
    if spare > 0 and not scope.has_room(statement, spare):
        return None
    reader = RowReader(scope, child)
    rows = [reader.row(line, at) for at, line in enumerate(statement.lines)]
    fields = read_notes(scope, statement, statement.lines)
    if not room:
        return None
    # Rows with the same values still differ if a parameter stands in only one of them.
    uses = uses_by_row(reader.uses)
    meanings = [
        row and (row, [(use.expression, use.state) for use in uses.get(at, ())])
        for at, row in enumerate(rows if parents else ())
    ]
    row_of = read_labels(scope, statement, parents, meanings) if parents else np.zeros((), int)
    if row_of is None or None in rows or source.mistakes > before:
        return None
    fields["uses"] = tuple(reader.uses)
    return Table(parents=names, rows=np.array(rows), row_of=row_of, **fields)


def _patterns(labels: Sequence[str], parents: Sequence[Declared]) -> list[Pattern]:
    if labels[-1].strip(" ") == "otherwise":
        labels = [*labels[:-1], ",".join("*" * len(parents))]
    columns = zip(*[each.split(",") for each in labels], strict=True)
    states = []
    for column, parent in zip(columns, parents, strict=True):
        positions = {typed: _label(typed.strip(" "), parent) for typed in set(column)}
        states.append(map(positions.__getitem__, column))
    return list(zip(*states, strict=True))


def _label(typed: str, parent: Declared) -> int | slice:
    return ANY if typed == "*" else parent.positions[plain_name(typed)]


def _write(writer: Writer, table: Table) -> str:
    keyword = "table" if table.parents else "prior"
    return write_labelled(writer, keyword, table, table.parents, spell_rows(writer, table))


def _edit(writer: Writer, statement: Statement, old: Table, new: Table) -> list[Edit] | None:
    is_same = np.array_equal(old.row_of, new.row_of)
    return edit_rows(writer, statement.lines, old, new) if is_same else None


TABLE = Kind(Table, ("prior", "table"), _read, _write, _edit)
