"""What every reader does: it declares variables and tables to a `Reader`, which checks them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from math import prod
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn
from unicodedata import normalize

import numpy as np

from abduce.io.formats.extras import restore
from abduce.io.formats.syntax import brief
from abduce.model.arrays import Floats
from abduce.model.distributions import (
    LARGEST_ROW_ERROR,
    ROUNDING_ROW_ERROR,
    SILENT_ROW_ERROR,
    Discrete,
    Distribution,
    Table,
    check_table_size,
)
from abduce.model.distributions.decision import Decision, Utility
from abduce.model.network import Network
from abduce.model.variable import BLANK, Variable, combination
from abduce.support import words
from abduce.support.errors import AbduceError, Cycle, Diagnostic, InvalidFile, Severity, TooLarge
from abduce.support.limits import NETWORK_ENTRIES
from abduce.support.words import number

_MOST_SHOWN = 10
_ROUNDED_BELOW_ZERO = -1e-5
"""Programs that keep 6 digits get such a number by taking the rest of a row from 1."""
_KINDS = {
    "comments": "^comments$",
    "positions": "position|^center$",
    "colours": "colou?r|^interior$|^outline$",
    "titles of states": "^statetitles$|^HR_State_",
    "captions": "^textbox$",
    "submodels": "^submodel$",
    "the program's settings": "font|^(HR_|DSLx|node_size|barchart|visual|autoupdate)|generator",
}
"""Plain words for the fields that no reader takes, by a pattern of the programs' own keys."""
_TRANSPOSED = (
    "the table adds up if it is transposed, so it was written in the wrong order,"
    " as pgmpy writes UAI: export it again as BIF"
)
_AGRUM_ORDER = (
    "aGrUM wrote this file, so its tables were read with the first parent varying fastest, which is"
    " aGrUM's order and not the format's"
)
MOST_STATES = 2**16
"""For a variable whose states a file only counts, so that a few bytes cannot fill the memory."""
DECIMAL_POINT = "write numbers with a decimal point, not a comma"
_LONGEST_EXCERPT = 200
_LINE = attrgetter("line")


class Family(NamedTuple):
    """A variable with its parents, and the line on which its distribution starts."""

    child: Variable
    members: list[Variable]
    parents: tuple[str, ...]
    shape: tuple[int, ...]
    """The numbers of states of its discrete parents."""
    line: int


class _Unchecked(NamedTuple):
    """A table or gate whose rows are still as the file gave them."""

    kind: type[Discrete]
    family: Family
    numbers: Floats
    fields: dict[str, Any]


class Reader:
    """A file being read. A mistake of structure stops the reading; other remarks are collected."""

    def __init__(self, text: str, file: str) -> None:
        # DOS editors end a file with Ctrl-Z.
        self.text = text.rstrip("\x1a \t\n")
        self.file = file
        self.name = ""
        self.variables: dict[str, Variable] = {}
        self.distributions: list[Distribution] = []
        """All but the tables and gates, whose rows are checked together at the end."""
        self.roles: dict[str, str] = {}
        """`decision` or `utility`, for the nodes that are no chance variables."""
        self.observed: list[str] = []
        """The variables on which the file has saved a finding."""
        self.rows_are_weights = False
        """Whether the format lets a row add up to anything, and rescales it."""
        self.remarks: list[Diagnostic] = []
        self._tables: list[_Unchecked] = []
        self._lines: dict[str, int] = {}
        self._extras: dict[str, str] = {}
        self._skipped: list[Iterable[str]] = []
        self._by_agrum: list[int] = []
        """The lines of the tables in which aGrUM's order made a difference."""
        self._entries = 0

    def declare(
        self,
        name: str,
        states: Sequence[str] | None,
        line: int,
        extras: str = "",
        role: str = "",
        **about: Any,
    ) -> None:
        """A real variable has None for states. `extras` is the variable's `abduce` property."""
        if role:
            self.roles[_plain(name)] = role
            states = None if role == "utility" else states or ()
            about = {key: about[key] for key in ("label", "source") if key in about}
        is_real, states = states is None, states or ()
        for key in ("label", "source"):
            if about.get(key) == name:
                del about[key]
        name, states = _plain(name), tuple(map(_plain, states))
        about["faults"] = tuple(map(_plain, about.get("faults", ())))
        if cuts := about.get("cuts"):
            about["cuts"] = replace(cuts, states=tuple(map(_plain, cuts.states)))
        if not name:
            self.fail("syntax", "this variable has no name", line)
        if name in self.variables:
            first = self.variables[name].line
            self.fail("duplicate-variable", f"{name} is already declared on line {first}", line)
        if not (states or is_real) or "" in states:
            self.fail("no-states", f"{name} has no states, or one without a name", line)
        if len(set(states)) < len(states):
            self.fail("duplicate-state", f"{name} has the state {_repeated(states)} twice", line)
        about |= {"name": name, "states": states, "file": self.file, "line": line}
        self.variables[name] = BLANK.but(**about)
        if extras:
            self._extras[name] = extras

    def variable(self, name: str, line: int) -> Variable:
        variable = self.variables.get(name) or self.variables.get(_plain(name))
        if variable is None:
            remedy = words.suggest(name, self.variables)
            self.fail("unknown-variable", f"there is no variable {brief(name)}", line, remedy)
        return variable

    def state(self, variable: Variable, state: str, line: int) -> int:
        if (state := _plain(state)) not in variable.states:
            remedy = words.suggest(state, variable.states)
            self.fail("unknown-state", f"{variable.name} has no state {brief(state)}", line, remedy)
        return variable.states.index(state)

    def family(self, name: str, parents: Sequence[str], line: int) -> Family:
        """Starts the distribution of a variable."""
        child = self.variable(name, line)
        if child.name in self._lines:
            message = f"{name} already has probabilities, on line {self._lines[child.name]}"
            self.fail("duplicate-distribution", message, line)
        self._lines[child.name] = line
        members = [self.variable(parent, line) for parent in parents]
        names = tuple([member.name for member in members])
        if len(set(names)) < len(names):
            self.fail("duplicate-parent", f"{name} has the parent {_repeated(names)} twice", line)
        shape = tuple([len(each.states) for each in members if each.states])
        if len(shape) < len(names) and (child.states or child.name in self.roles):
            real = next(each.name for each in members if not each.states)
            message = f"{name} is no real variable, so {real} cannot be its parent"
            self.fail("unsupported", message, line)
        return Family(child, members, names, shape, line)

    def combinations(self, family: Family) -> int:
        """The number of rows in the family's full table, refused if that is past the limits."""
        width = len(family.child.states) or 1
        try:
            check_table_size(family.child.name, (*family.shape, width))
        except TooLarge as error:
            self.fail(error.code, error.message, family.line, error.help)
        count = prod(family.shape)
        self._entries += count * width
        if self._entries > NETWORK_ENTRIES:
            message = f"the tables are over the limit of {NETWORK_ENTRIES:,} probabilities in all"
            self.fail("too-large", message, family.line)
        return count

    def add(self, kind: type[Discrete], family: Family, numbers: Floats, /, **fields: Any) -> None:
        """Adds a table or gate, from its rows laid end to end and its other fields."""
        self._tables.append(_Unchecked(kind, family, numbers, fields))

    def add_table(
        self, family: Family, numbers: Floats, by_agrum: bool = False, **fields: Any
    ) -> None:
        """Adds a row for each combination: the last parent fastest, or in aGrUM's way the first."""
        row_of = np.arange(prod(family.shape)).reshape(family.shape, order="F" if by_agrum else "C")
        fields["row_of"] = row_of.copy() if by_agrum else row_of
        self._tables.append(_Unchecked(Table, family, numbers, fields))
        if by_agrum and len(family.parents) > 1:
            self._by_agrum.append(family.line)

    def table_numbers(self, family: Family, written: Sequence[str], line: int) -> Floats:
        """A number for each state, or one for a utility, in each combination of the parents."""
        name, width = family.child.name, len(family.child.states) or 1
        count, numbers = self.combinations(family), self.numbers(written, name, line)
        if len(numbers) != count * width:
            found, needed = words.count(len(numbers), "number"), count * width
            message = f"the table of {name} has {found}, but needs {needed:,}: "
            message += f"{words.count(count, 'row')} of {width}"
            self.fail("row-length", message, line, comma_remedy(written, needed))
        return numbers

    def deterministic(self, family: Family, states: Sequence[int], line: int) -> Floats:
        """The numbers of a deterministic table, from the state that each combination gives."""
        name, count = family.child.name, self.combinations(family)
        if len(states) != count:
            message = f"{name} has {words.count(len(states), 'result')}, but needs {count:,}"
            self.fail("row-length", message, line)
        rows: Floats = np.equal.outer(states, np.arange(len(family.child.states))).astype(float)
        return rows.ravel()

    def add_role(self, family: Family, written: Sequence[str]) -> bool:
        """Adds a decision, whose stored policy is ignored, or a utility. False for any other."""
        name, role = family.child.name, self.roles.get(family.child.name)
        if role == "decision":
            self.distributions.append(Decision(name, family.parents, "", self.file, family.line))
        elif role:
            self.add_utility(family, self.utilities(family, written))
        return bool(role)

    def utilities(self, family: Family, written: Sequence[str]) -> Floats:
        """With an axis for each parent."""
        return self.table_numbers(family, written, family.line).reshape(family.shape)

    def add_utility(self, family: Family, values: Floats) -> None:
        name, line = family.child.name, family.line
        if not np.isfinite(values).all():
            self.fail("not-a-number", f"the utility {name} is not finite throughout", line)
        amounts, row_of = values.ravel().tolist(), np.arange(values.size).reshape(values.shape)
        self.distributions.append(
            Utility(name, family.parents, "", self.file, line, amounts=amounts, row_of=row_of)
        )

    def withdraw(self, name: str) -> None:
        """Drops a node whose effect has gone into others."""
        for each in self.variables, self.roles, self._lines, self._extras:
            each.pop(name, None)

    def links_only(self, family: Family) -> None:
        name = family.child.name
        self.distributions.append(Distribution(name, family.parents, "", self.file, family.line))

    def skip(self, keys: Iterable[str]) -> None:
        """Records what is passed over. A generator is run only if someone asks, as few do."""
        self._skipped.append(keys)

    def unread(self) -> Iterator[str]:
        """What the file holds and the network does not: in plain words, or else by its key."""
        named = {
            key: next((kind for kind, keys in _KINDS.items() if re.search(keys, key, re.I)), "")
            for key in dict.fromkeys(chain.from_iterable(self._skipped))
        }
        yield from dict.fromkeys(kind or key for key, kind in named.items() if kind or " " in key)
        if others := [
            f"`{brief(key)}`" for key, kind in named.items() if not kind and " " not in key
        ]:
            yield f"the field{'s' * (len(others) > 1)} {words.listing(others, most=12)}"

    def network(self) -> Network:
        if not self.variables:
            self.fail("empty", "there are no variables in this file", 0)
        for name in [name for name in self.roles if name not in self._lines]:
            self.add_role(self.family(name, (), self.variables[name].line), ())
        lacking = [n for n, v in self.variables.items() if v.is_present and n not in self._lines]
        if self._lines and lacking:
            message = f"the file gives neither parents nor a table for {words.listing(lacking)}"
            self.warn("no-table", message, self.variables[lacking[0]].line, "was it cut short?")
        if self.observed:
            names, first = words.listing(self.observed), self.variable(self.observed[0], 0)
            message = f"the findings saved in the file, on {names}, were not entered"
            remedy = "enter them with `observe` if they belong to your case"
            self.warn("saved-findings", message, first.line, remedy)
        for line in self._by_agrum[:1]:
            self.warn("agrum-order", _AGRUM_ORDER, line, "aGrUM's BIF files leave no doubt")
        distributions = [*self.distributions, *_checked(self, self._tables)]
        try:
            network = Network(
                self.variables.values(),
                distributions,
                name="" if self.name == "unknown" else self.name,
                file=self.file,
                warnings=sorted(self.remarks, key=_LINE),
            )
            return (restore(network, self._extras) if self._extras else network).from_diagram()
        except AbduceError as error:
            line = self._lines[error.names[-1]] if isinstance(error, Cycle) else 0
            self.fail(error.code, error.message, line)

    def fail(self, code: str, message: str, line: int, help: str = "") -> NoReturn:
        written = "".join(self.text.split("\n", line)[line - 1 : line]).rstrip() if line else ""
        if not written or len(written) > _LONGEST_EXCERPT:
            raise InvalidFile([Diagnostic(code, message, self.file, line, help=help)])
        length = len(written.lstrip())
        column = len(written) - length + 1
        remark = Diagnostic(code, message, self.file, line, column, length, written, help)
        raise InvalidFile([remark])

    def warn(self, code: str, message: str, line: int, help: str = "") -> None:
        remark = Diagnostic(code, message, self.file, line, help=help, severity="warning")
        self.remarks.append(remark)

    def unsupported(self, name: str, kind: str, line: int) -> NoReturn:
        message = f"{brief(name)} is {kind}, which abduce cannot hold"
        remedy = "only chance, decision and utility nodes are read from this format"
        self.fail("unsupported", message, line, remedy)

    def cut_short(self, where: str, line: int) -> NoReturn:
        self.fail("syntax", f"the file ends {where}", line, "was it cut short?")

    def count(self, name: str, written: str, line: int) -> int:
        """The number of states that a file declares for a variable."""
        digits = written.isascii() and written.isdigit()
        if not digits or len(written) > 9 or not 0 < int(written) <= MOST_STATES:
            message = f"{name} needs from 1 to {MOST_STATES:,} states, not {brief(written)}"
            self.fail("too-large" if digits and written.strip("0") else "no-states", message, line)
        return int(written)

    def numbers(self, written: Sequence[str], name: str, line: int) -> Floats:
        try:
            return floats(written)
        except ValueError:
            culprit = next(word for word in written if number(word) is None)
            remedy = DECIMAL_POINT if number(culprit.replace(",", ".")) is not None else ""
            message = f"{brief(culprit)}, given for {name}, is not a number"
            self.fail("not-a-number", message, line, remedy)


def comma_remedy(written: Sequence[str], needed: int) -> str:
    """Commas separate numbers, so decimal commas leave too many, and all of them whole."""
    split = needed < len(written) <= 2 * needed and not any("." in each for each in written)
    return DECIMAL_POINT * split


def floats(written: Sequence[str]) -> Floats:
    """Raises ValueError."""
    return np.fromiter(map(float, written), float, len(written))


@np.errstate(all="ignore")
def _checked(reader: Reader, unchecked: Sequence[_Unchecked]) -> list[Discrete]:
    """Rows of one width are checked together: a call for each table would dominate loading."""
    by_width: dict[int, list[_Unchecked]] = {}
    for each in unchecked:
        by_width.setdefault(len(each.family.child.states), []).append(each)
    built, remarks = [], []
    for width, group in by_width.items():
        rows = np.concatenate([each.numbers for each in group]).reshape(-1, width)
        if (least := rows.min()) < 0:
            rows[(rows < 0) & (rows >= _ROUNDED_BELOW_ZERO)] = 0
        errors = np.abs(rows @ np.ones(width) - 1)
        worst, scaled, own = errors.max(), rows, slice(0, 0)
        if worst > ROUNDING_ROW_ERROR:
            # Dividing a sound row would turn the author's 0.1 into 0.10000000000000002.
            # The sums are the .kb reader's to the last bit, so that its writer finds the digits.
            scaled = rows / np.where(errors > ROUNDING_ROW_ERROR, rows.sum(axis=1), 1)[:, None]
        scaled = np.minimum(scaled, 1)
        for table in group:
            kind, (child, _, parents, _, line), numbers, fields = table
            own = slice(own.stop, own.stop + len(numbers) // width)
            if not (worst <= SILENT_ROW_ERROR and least >= 0):
                remarks += _remarks(reader, table, rows[own])
            built.append(
                kind(child.name, parents, file=reader.file, line=line, rows=scaled[own], **fields)
            )
    mistakes = sorted((each for each in remarks if each.severity == "error"), key=_LINE)
    if len(mistakes) > _MOST_SHOWN + 1:
        message = f"{len(mistakes) - _MOST_SHOWN:,} more tables have such rows"
        mistakes[_MOST_SHOWN:] = [Diagnostic("row-sum", message, reader.file)]
    if mistakes:
        raise InvalidFile(mistakes)
    reader.remarks += remarks
    return built


def _remarks(reader: Reader, table: _Unchecked, rows: Floats) -> list[Diagnostic]:
    """What is wrong with the table's first faulty row."""
    file, family = reader.file, table.family
    sums = rows.sum(axis=1)
    errors = np.abs(sums - 1) - ROUNDING_ROW_ERROR
    scalable = errors <= LARGEST_ROW_ERROR
    if reader.rows_are_weights and not _is_transposed(rows):
        scalable = (sums > 0) & np.isfinite(sums)
    wrong = ~(scalable & (rows >= 0).all(axis=1))
    faulty = np.flatnonzero(wrong if wrong.any() else errors > SILENT_ROW_ERROR)
    if not len(faulty):
        return []
    row, lines = int(faulty[0]), table.fields.get("row_lines")
    line = lines[row] if lines else family.line
    subject = f"the probabilities of {family.child.name}"
    if family.parents and (row_of := table.fields.get("row_of")) is not None:
        where = np.unravel_index(np.argmax(row_of == row), row_of.shape)
        subject += f" given {combination(family.members, where)}"
    others = f" (and {words.count(len(faulty) - 1, 'more row')})" * (len(faulty) > 1)
    if (outside := rows[row][~(np.isfinite(rows[row]) & (rows[row] >= 0))]).size:
        message = f"{subject} include {outside[0]:g}, which is not from 0 to 1{others}"
        return [Diagnostic("not-a-probability", message, file, line)]
    message = f"{subject} add up to {rows[row].sum():.6g}, not 1{others}"
    remedy = _TRANSPOSED * _is_transposed(rows) if wrong.any() else "they were rescaled"
    severity: Severity = "error" if wrong.any() else "warning"
    return [Diagnostic("row-sum", message, file, line, help=remedy, severity=severity)]


def _is_transposed(rows: Floats) -> bool:
    others = rows.reshape(rows.shape[::-1]).T, rows.T.reshape(rows.shape)
    return any(np.abs(each.sum(axis=1) - 1).max() <= SILENT_ROW_ERROR for each in others)


def _plain(name: str) -> str:
    """As it would be typed: accents composed, and no-break spaces as spaces."""
    return normalize("NFC", name).replace("\xa0", " ")


def _repeated(names: Sequence[str]) -> str:
    return Counter(names).most_common(1)[0][0]
