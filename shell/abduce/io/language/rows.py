"""A row of probabilities, in any of its forms: reading, writing and changing its numbers.

A block that has a line for each row, and only plain numbers, is read in bulk with no syntax tree.
On anything else, and on any mistake, that raises ValueError or KeyError, and the block is parsed.
"""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import compress, count, repeat
from math import fsum, isnan, nan
from struct import pack
from typing import Any

import numpy as np

from abduce.io.language.expressions import parse, spell_expression
from abduce.io.language.formatter import spell_row
from abduce.io.language.grammar import terminal
from abduce.io.language.numbers import exact, number, remainder, rescaled, with_complement
from abduce.io.language.scope import Declared, Scope, Writer, argument
from abduce.io.language.syntax import Edit, Line, Source, Span, Statement, Token
from abduce.io.language.terminals import DOUBTFUL_BREAK, plain_name, quote, unquote_text
from abduce.model.arrays import Floats
from abduce.model.distributions import (
    LARGEST_ROW_ERROR,
    ROUNDING_ROW_ERROR,
    SILENT_ROW_ERROR,
    Discrete,
    Gaussian,
    ParameterUse,
    stated_cases,
    uses_by_row,
)
from abduce.model.expressions import behind, shown, sum_is_constant, with_values
from abduce.support import words

# Conversion checks the rest. Long exponents go the ordinary way, which knows what underflows.
_PLAIN_NUMBERS = re.compile(
    r"(?>(?:[0-9., ]++|e-[12]?[0-9]{1,2}+(?![0-9])|(?<=[0-9])(?:%|/[0-9]++)(?=,|$))+)"
)
_WITHOUT_COMMENT = re.compile(r'^\t*+((?>(?:[^"#\n]++|"[^"\\\n]*+")*))(?:#.*)?$', re.MULTILINE)
_CASES = re.compile(r" *+[0-9]{1,15}+(?>(?:\.[0-9]++)?)")
_NOTE = re.compile(rf"\n *+(source(?= +\")|cases(?= +\d)) ++({terminal('TEXT')}|\S++) *+(?=\n)")

Row = list[float]


class RowReader:
    """Reads the rows of one distribution. A row with a mistake is reported, and gives None."""

    def __init__(self, scope: Scope, declared: Declared) -> None:
        self.scope = scope
        self.source = scope.source
        self.declared = declared
        self.name = declared.variable.name
        self.states = declared.variable.states
        self.uses: list[ParameterUse] = []

    def row(self, line: Line, index: int, rest: int | None = None) -> Row | None:
        """In a gate, the state `rest` takes what the pairs leave, and others left out are 0."""
        values = line.values
        named = [value.state for value in values if value.state]
        if len(named) == len(values):
            return self._pairs(line, named, index, rest)
        first = values[0].value
        if named:
            message = "this row names the states of only some of its probabilities"
            self.source.error("row-form", message, _numbers(line), "name all of them, or none")
        elif len(values) == 1 and first.kind == "name" and first.text not in self.scope.definitions:
            return self._certain(first)
        elif len(values) == 1 and first.kind == "expression" and first.text in self.states:
            message = f"the state {first.text} could be taken for arithmetic"
            self.source.error("bad-name", message, first, f"put it in quotes: {quote(first.text)}")
        elif rest is not None:
            example = f"{quote(self.states[rest - 1])} = {self.source.typed(first)}"
            message = "a noisy-max line names the level of each probability"
            self.source.error("row-form", message, _numbers(line), f"for example: {example}")
        elif len(values) == 1 and self.declared.bare:
            return self.either(first, index, 0)
        elif len(values) == len(self.states):
            return self._complete(line, index, list(range(len(values))))
        else:
            self._miscounted(line)
        return None

    def either(self, token: Token, index: int, state: int) -> Row | None:
        """The row of a two-state variable, from the probability of one state."""
        typed = self.scope.probability(token)
        pair = None if typed is None else with_complement(typed)
        if pair and token.kind != "number":
            self.uses.append(ParameterUse(parse(token), index, state, 1 - state))
        return None if pair is None else [pair[state], pair[1 - state]]

    def _certain(self, token: Token) -> Row | None:
        scope = self.scope
        if token.text not in self.declared.positions and (
            scope.is_excused(token.text) or scope.guess(token.text, scope.definitions)
        ):
            scope.expression(token)
            return None
        state = scope.state(self.declared, token)
        return None if state is None else [float(at == state) for at in range(len(self.states))]

    def _pairs(self, line: Line, named: list[Token], index: int, rest: int | None) -> Row | None:
        states = self.scope.distinct_states(self.declared, named)
        if states is None:
            return None
        positions = [self.declared.positions[state] for state in states]
        left_out = sorted(set(range(len(self.states))).difference(positions))
        if not left_out or rest in positions:
            return self._complete(line, index, positions)
        if rest is None and len(left_out) == 1:
            rest = left_out[0]
        row, typed = self._values(line, positions)
        if row is None:
            return None
        uses = _uses(line, index, positions, rest)
        left = remainder(typed)
        if left < -ROUNDING_ROW_ERROR:
            message = f"these probabilities add up to {1 - left:.12g}, which is more than 1"
            message += self._with_values(uses)
            remedy = "they must leave 0 or more for " + words.listing(
                self.states[at] for at in left_out
            )
            self.source.error("row-sum", message, _numbers(line), remedy)
            return None
        if rest is not None:
            row[rest] = max(left, 0.0)
            self.uses += uses
        elif names := [name for use in uses for name in use.expression.names]:
            self._misplaced(line, names[0])
            return None
        elif left > 0:
            others = words.listing(self.states[at] for at in left_out)
            message = f"this row does not say how {others} share the remaining {left:.12g}"
            remedy = "give a probability for every state but one"
            self.source.error("row-incomplete", message, _numbers(line), remedy)
            return None
        return row

    def _values(self, line: Line, positions: list[int]) -> tuple[Row | None, list[str]]:
        row, texts = [0.0] * len(self.states), []
        for value, state in zip(line.values, positions, strict=True):
            typed = self.scope.probability(value.value)
            if typed is not None and (pair := with_complement(typed)):
                row[state] = pair[0]
                texts.append(typed)
        return row if len(texts) == len(positions) else None, texts

    def _with_values(self, uses: Sequence[ParameterUse]) -> str:
        names = [name for use in uses for name in use.expression.names]
        return with_values(behind(names, self.scope.parameters), self.scope.parameters)

    def _misplaced(self, line: Line, name: str) -> None:
        message = f"with the parameter {name}, one state must take the rest"
        remedy = "write `state = probability` pairs, and leave one state out"
        place = next(each.value for each in line.values if name in parse(each.value).names)
        self.source.error("parameter-place", message, place, remedy)

    def _complete(self, line: Line, index: int, positions: list[int]) -> Row | None:
        """With parameters it must add up whatever their values are, as `p, 1 - p` does."""
        row, typed = self._values(line, positions)
        if row is None:
            return None
        total = fsum(row)
        if uses := _uses(line, index, positions, None):
            expressions = [use.expression for use in uses]
            is_whole = abs(total - 1) <= ROUNDING_ROW_ERROR
            if is_whole and sum_is_constant(expressions, self.scope.parameters):
                self.uses += [use._replace(rest=uses[-1].state) for use in uses]
                return row
            if names := [name for each in expressions for name in each.names]:
                self._misplaced(line, names[0])
                return None
            typed = [shown(number(each)) for each in typed]
        if abs(total - 1) > SILENT_ROW_ERROR + ROUNDING_ROW_ERROR:
            message = f"these probabilities add up to {total:.10g}, not 1"
            remedy = self._sum_remedy(typed, positions)
            if abs(total - 1) > LARGEST_ROW_ERROR + ROUNDING_ROW_ERROR:
                self.source.error("row-sum", message, _numbers(line), remedy)
                return None
            self.source.warn("row-sum", f"{message}, and were rescaled", _numbers(line), remedy)
        return rescaled(row)

    def _sum_remedy(self, typed: list[str], positions: list[int]) -> str:
        left = remainder(typed[:-1])
        if left < 0 or len(typed) == 1:
            return "one of the states always holds, so a row adds up to 1"
        *others, last = (self.states[at] for at in positions)
        given = words.listing(f"{p} for {state}" for p, state in zip(typed, others, strict=False))
        return f"with {given}, {last} would be {left:.10g}"

    def _miscounted(self, line: Line) -> None:
        given, first = len(line.values), self.source.typed(line.values[0].value)
        message = (
            f"{self.name} has {words.count(len(self.states), 'state')}, but this row has "
            + words.count(given, "probability", "probabilities")
        )
        remedy = f"give one for each of {words.listing(self.states)}"
        if given == 1 and len(self.states) == 2:
            remedy = f"say which state it is for: {quote(self.states[0])} = {first}"
        self.source.error("row-length", message, _numbers(line), remedy)


def _uses(line: Line, index: int, positions: list[int], rest: int | None) -> list[ParameterUse]:
    return [
        ParameterUse(parse(each.value), index, state, rest)
        for each, state in zip(line.values, positions, strict=True)
        if each.value.kind != "number"
    ]


def read_notes(scope: Scope, statement: Statement, lines: Sequence[Line]) -> dict[str, Any]:
    """The fields that every kind of distribution has, when its rows are on these lines."""
    source = scope.source
    row_lines = [source.line(line.start) for line in lines]
    options = scope.options(statement)
    tokens = [argument(options, "cases"), *[line.cases for line in lines]]
    amounts = [token and scope.amount(token, "a number of cases") for token in tokens]
    cases = [nan if amount is None else amount for amount in amounts]
    origin = scope.text(argument(options, "source"))
    return _fields(source, statement, origin, row_lines, cases[0], cases[1:])


def _fields(
    source: Source,
    at: Statement,
    origin: str,
    row_lines: list[int],
    default: float,
    own: Sequence[float],
) -> dict[str, Any]:
    is_stated = not (isnan(default) and all(map(isnan, own)))
    return {
        "variable": at.name.text,
        "source": origin,
        "file": source.file,
        "line": source.line(at.start),
        "row_lines": row_lines,
        "cases": np.where(np.isnan(own), default, own) if is_stated else None,
    }


def _numbers(line: Line) -> Span:
    return Span(line.start, line.values[-1].value.end)


def read_plain_block(
    scope: Scope, statement: Statement, child: Declared, has_leak: bool = False
) -> tuple[Sequence[str], Floats, dict[str, Any]]:
    """Each line's labels as typed, its row, and what `read_notes` gives."""
    source, block = scope.source, statement.block
    if not block or not statement.deferred:
        raise ValueError(statement.keyword)
    text = source.text[block.start + 1 : block.end - 1]
    if "#" in text or "\n\t" in text:
        text = _WITHOUT_COMMENT.sub(r"\1", text)
    origin, default = "", nan
    if "source" in text or "cases" in text:
        text, origin, default = _without_notes(text)
    is_inline = "\n" not in text and '"' not in text
    filled = list(map(str.lstrip, text.split(";" if is_inline else "\n")))
    entries = list(map(str.rpartition, filter(None, filled), repeat(":")))
    row_lines = list(compress(count(source.line(block.start), int(not is_inline)), filled))
    if has_leak and entries and entries[-1][0].rstrip(" ") != "leak":
        entries.append(("leak", ":", "0"))
        row_lines.append(source.line(statement.start))
    labels, _, texts = zip(*entries, strict=True)
    known = scope.plain_rows.setdefault((child.variable.states, child.bare), {})
    for each in set(texts).difference(known):
        known[each] = _plain_row(each, child)
    rows, cases = zip(*map(known.__getitem__, texts), strict=True)
    numbers = np.frombuffer(b"".join(rows)).reshape(len(rows), -1)
    return labels, numbers, _fields(source, statement, origin, row_lines, default, cases)


def _without_notes(text: str) -> tuple[str, str, float]:
    """The block with those lines blank, its source, and its cases."""
    parts = _NOTE.split(text)
    notes = dict(zip(parts[1::3], parts[2::3], strict=True))
    origin = unquote_text(notes.get("source", ""))
    if len(notes) < len(parts) // 3 or DOUBTFUL_BREAK.search(origin):
        raise ValueError(origin)
    return "\n".join(parts[::3]), origin, _plain_cases(notes["cases"]) if "cases" in notes else nan


def _plain_row(text: str, child: Declared) -> tuple[bytes, float]:
    """Its numbers, packed as in an array, and its cases."""
    text, has_cases, cases = text.rstrip(" ").partition(" cases ")
    if not _PLAIN_NUMBERS.fullmatch(text):
        row = [0.0] * len(child.positions)
        row[child.positions[plain_name(text.strip(" "))]] = 1.0
    elif child.bare and "," not in text and (pair := with_complement(text)):
        row = list(pair)
    else:
        row = list(map(number if "/" in text or "%" in text else float, text.split(", ")))
        error = abs(fsum(row) - 1) if max(row) <= 1 else nan
        if len(row) != len(child.positions) or not error <= SILENT_ROW_ERROR + ROUNDING_ROW_ERROR:
            raise ValueError(text)
        row = rescaled(row) if error > ROUNDING_ROW_ERROR else row
    return pack(f"{len(row)}d", *row), _plain_cases(cases) if has_cases else nan


def _plain_cases(typed: str) -> float:
    if not _CASES.fullmatch(typed):
        raise ValueError(typed)
    return float(typed)


def spell_pairs(
    writer: Writer,
    states: Sequence[str],
    row: Sequence[float],
    named: Sequence[int],
    rest: int,
    uses: Sequence[ParameterUse] = (),
) -> list[str]:
    """`state = p` for the states named, which leave the state `rest` its share."""
    if uses:
        parameters = {use.state: spell_expression(use.expression) for use in uses}
        named = [*named, *[rest] * (rest in parameters and rest not in named)]
        texts = [parameters.get(state) or writer.spelling[row[state]] for state in named]
    else:
        texts = writer.spelling.leaving([row[state] for state in named], row[rest])
    return [f"{states[state]} = {text}" for state, text in zip(named, texts, strict=True)]


def spell_rows(writer: Writer, table: Discrete) -> list[list[str]]:
    """Each row of probabilities in the shortest form that reads back as it."""
    states, is_bare = writer.states[table.variable], table.variable in writer.bare
    numbers = table.rows.tolist()
    alone = writer.spelling.firsts_alone(numbers) if is_bare else None
    rows = alone or writer.spelling.rows(table.rows)
    for at, row in enumerate(numbers):
        if row.count(0) == len(row) - 1:
            rows[at] = [states[row.index(max(row))]]
    for at, uses in uses_by_row(table.uses).items():
        rest = uses[0].rest or 0
        others = [state for state in range(len(states)) if state != rest]
        if is_bare and others == [0] == [use.state for use in uses]:
            rows[at] = [spell_expression(uses[0].expression)]
        else:
            rows[at] = spell_pairs(writer, states, numbers[at], others, rest, uses)
    return rows


def changed_rows(old: Floats, new: Floats) -> list[int]:
    return np.flatnonzero((old != new).any(axis=1)).tolist()


def edit_cases(
    writer: Writer, lines: Sequence[Line], old: Discrete | Gaussian, new: Discrete | Gaussian
) -> list[Edit]:
    return [
        Edit(line.cases.start, line.end, typed)
        if line.cases
        else Edit(line.end, line.end, f" cases {typed}")
        for line, was, now in zip(lines, stated_cases(old), stated_cases(new), strict=False)
        if now != was and (typed := writer.spelling.count(now))
    ]


def edit_rows(writer: Writer, lines: Sequence[Line], old: Discrete, new: Discrete) -> list[Edit]:
    """For a kind that has a row of probabilities on each line."""
    edits, afresh = edit_cases(writer, lines, old, new), spell_rows(writer, new)
    for at in changed_rows(old.rows, new.rows):
        edits += edit_row(writer, lines[at], new, at, afresh[at])
    return edits


def edit_row(
    writer: Writer,
    line: Line,
    new: Discrete,
    at: int,
    afresh: list[str],
    first: int = 0,
    rest: int | None = None,
) -> list[Edit]:
    """Keeps the line's form if the new row can be said in it, and else writes `afresh`.

    `first` is the state of a first number that names none, and `rest` is a gate's lowest level.
    """
    row, tokens = new.rows[at].tolist(), [each.value for each in line.values]
    states = writer.network.variables[new.variable].states
    named = [
        states.index(each.state.text) if each.state else position
        for position, each in enumerate(line.values, first)
    ]
    left_out = [state for state in range(len(row)) if state not in named]
    takers = [each for each in left_out if each == rest or (rest is None and len(left_out) == 1)]
    is_lost = any(row[state] for state in left_out if state not in takers)
    if is_lost or any(token.kind != "number" for token in tokens):
        return [Edit(line.start, tokens[-1].end, spell_row(afresh))]
    chances = [row[state] for state in named]
    texts = [writer.spelling[chance] for chance in chances]
    if left_out:
        texts = writer.spelling.leaving(chances, sum(row[state] for state in takers))
    return [
        Edit(token.start, token.end, _in_same_style(token, typed))
        for token, typed in zip(tokens, texts, strict=True)
    ]


def _in_same_style(token: Token, typed: str) -> str:
    """A number that has not changed stays as it was typed, and a percentage stays one."""
    if exact(token.text) == exact(typed):
        return token.text
    if token.text.endswith("%") and "/" not in typed:
        sign, digits, exponent = Decimal(typed).as_tuple()
        return f"{Decimal((sign, digits, int(exponent) + 2)):f}%"
    return typed
