"""Posteriors for many cases: columns in memory, or a file of any length, a chunk at a time."""

import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from abduce.inference.beliefs import MOMENTS
from abduce.inference.exact.engine import ExactEngine
from abduce.io.cases import writer
from abduce.io.cases.coding import Encoded, encode, match_columns, require_units
from abduce.io.cases.columns import GAPS, column_named, text_column
from abduce.io.cases.grid import Grid
from abduce.io.cases.layout import Layout
from abduce.io.cases.logs import names_units, require_log, require_one_unit, units_in
from abduce.io.cases.reader import Chunk, is_pipe, notes_on, read_chunks
from abduce.io.cases.summaries import empty_rows
from abduce.model.arrays import Floats
from abduce.model.cases import Column, Columns, gap_in
from abduce.model.network import Network
from abduce.support import files, processes, progress, words
from abduce.support.budget import Unaffordable
from abduce.support.errors import AbduceError, TooLarge
from abduce.support.files import StrPath

if TYPE_CHECKING:
    from abduce.inference.temporal.filter import Follower

IMPOSSIBLE = "impossible findings: together they have probability zero"
_CAUSED_BY_A_CASE = ("too-large", "exact-reading", "out-of-range")
_Answer = tuple[dict[str, Floats], Floats]
"""Each target's beliefs, and the log evidence."""
_HOPELESS = 10
"""If this many first cases are all too large, the rest are not tried."""


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Mapping[str, Floats]):
    """For each target an array with a row for each case and a column for each state.

    A real target's columns are its mean and sd. A case that has an error has NaN.
    """

    beliefs: dict[str, Floats]
    states: dict[str, tuple[str, ...]]
    log_evidence: Floats
    """Minus infinity for impossible findings."""
    errors: dict[int, str]
    """By row, counted from 0."""
    unused: list[str]
    """The columns that are not variables."""

    def __getitem__(self, name: str) -> Floats:
        return self.beliefs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.beliefs)

    def __len__(self) -> int:
        return len(self.beliefs)

    def __repr__(self) -> str:
        cases = words.count(len(self.log_evidence), "case")
        errors = words.count(len(self.errors), "error")
        unused = f"; not in the network: {words.listing(self.unused)}" if self.unused else ""
        return f"<Scores of {words.listing(self)}: {cases}, {errors}{unused}>"

    def to_frame(self, library: str | None = None) -> Any:
        """The columns that `abduce score` adds, with a row for each case."""
        from abduce.support.extras import frame

        names = [f"{name}={state}" for name, states in self.states.items() for state in states]
        columns = dict(zip([*names, "log_evidence"], self.table().T, strict=True))
        errors = [self.errors.get(row) for row in range(len(self.log_evidence))]
        return frame({**columns, "error": errors}, library)

    def table(self) -> Floats:
        """Every target's columns side by side, then `log_evidence`."""
        return np.column_stack([*self.beliefs.values(), self.log_evidence])


def score(
    network: Network, cases: Any, targets: str | Iterable[str], *, sequence: str | None = None
) -> Scores:
    """`cases` maps column names to sequences, as a DataFrame does. Other columns are ignored.

    Each target is predicted from every column but its own. For a network that runs through time
    the rows are steps, and the column `sequence` says which unit's log each belongs to.
    """
    require_log(network, sequence, cases)
    states = states_of(network, targets)
    encoded = encode(network, cases, unread(states))
    if network.is_dynamic:
        return _score_log(_follower(network), encoded, states, cases, sequence)
    return score_encoded(ExactEngine(network), encoded, states)


def unread(targets: Collection[str]) -> Collection[str]:
    """A lone target's column is no finding at all; one of several is a finding for the others."""
    return targets if len(targets) == 1 else ()


def states_of(network: Network, targets: str | Iterable[str]) -> dict[str, tuple[str, ...]]:
    variables = map(network.variable, [targets] if isinstance(targets, str) else targets)
    return {each.name: each.states or MOMENTS for each in variables}


def score_encoded(
    engine: ExactEngine, cases: Encoded, states: dict[str, tuple[str, ...]]
) -> Scores:
    """The engine keeps its plans from one chunk of cases to the next."""

    def answer(findings: Columns, targets: list[str], errors: dict[int, str]) -> _Answer:
        return _posteriors(engine, findings, cases.size, {n: states[n] for n in targets}, errors)

    return _scores(answer, cases, states)


def _follower(network: Network) -> "Follower":
    from abduce.inference.temporal.filter import Follower

    return Follower(network)


def _score_log(
    follower: "Follower",
    steps: Encoded,
    states: dict[str, tuple[str, ...]],
    cases: Any,
    sequence: str | None,
) -> Scores:
    """The follower goes on from the rows before. `cases` has the column `sequence`."""
    if sequence is None:
        require_one_unit(cases, steps.unused)
    units, nameless = units_in(cases, sequence, steps.size)
    lost = dict.fromkeys(nameless.tolist(), f"this row does not say which {sequence} it is about")
    tracks = count()

    def answer(findings: Columns, targets: list[str], errors: dict[int, str]) -> _Answer:
        beliefs, log_evidence = follower.follow(findings, steps.size, units, targets, next(tracks))
        for row in np.flatnonzero(log_evidence == -np.inf).tolist():
            errors.setdefault(row, IMPOSSIBLE)
        return beliefs, log_evidence

    return _scores(answer, steps._replace(problems=lost | steps.problems), states)


def _scores(
    answer: Callable[[Columns, list[str], dict[int, str]], _Answer],
    cases: Encoded,
    states: dict[str, tuple[str, ...]],
) -> Scores:
    errors = dict(cases.problems)

    def without(columns: Collection[str], targets: list[str]) -> _Answer:
        findings = {name: each for name, each in cases.columns.items() if name not in columns}
        return answer(findings, targets, errors)

    filled = [name for name in states if name in cases.columns]
    beliefs, log_evidence = without(filled, list(states)[: 1 if filled else None])
    if filled and (others := [name for name in states if name not in filled]):
        beliefs |= without((), others)[0]
    for name in filled:
        beliefs |= without([name], [name])[0]
    log_evidence[list(errors)] = [
        -np.inf if why == IMPOSSIBLE else np.nan for why in errors.values()
    ]
    for posteriors in beliefs.values():
        posteriors[list(errors)] = np.nan
    beliefs = {name: beliefs[name] for name in states}
    return Scores(beliefs, states, log_evidence, dict(sorted(errors.items())), cases.unused)


def _posteriors(
    engine: ExactEngine,
    columns: Columns,
    size: int,
    states: dict[str, tuple[str, ...]],
    errors: dict[int, str],
) -> _Answer:
    """Adds to `errors` the cases that cannot be answered."""
    log_evidence = np.zeros(size)
    beliefs = {name: np.empty((size, len(each))) for name, each in states.items()}
    waiting, too_large = [range(size)] * bool(size), 0
    while waiting:
        rows = waiting.pop()
        span = slice(rows.start, rows.stop)
        try:
            batch = engine.batch({n: c[span] for n, c in columns.items()}, tuple(states))
        except AbduceError as error:
            if error.code not in _CAUSED_BY_A_CASE:
                raise
            if len(rows) > 1:
                # Halving finds one odd reading quickly; cases near the budget run singly anyway.
                step = 1 if isinstance(error, Unaffordable) else (len(rows) + 1) // 2
                waiting += [rows[at : at + step] for at in reversed(range(0, len(rows), step))]
                continue
            errors.setdefault(rows.start, error.message)
            too_large += isinstance(error, TooLarge)
            if too_large == rows.stop == _HOPELESS:
                raise
        else:
            log_evidence[span] = batch.log_evidence
            for name, posteriors in beliefs.items():
                posteriors[span] = batch.beliefs[name]
    for row in np.flatnonzero(log_evidence == -np.inf).tolist():
        errors.setdefault(row, IMPOSSIBLE)
    return beliefs, log_evidence


LISTED_ERRORS = 5


class Scored(NamedTuple):
    """What became of a chunk's rows, or of a whole file's."""

    cases: int
    failed: int
    errors: dict[int, str]
    """The first few, by line."""
    notes: Sequence[str] = ()


class ChunkScorer:
    """Turns any chunk of one file into its rows of output. Each process needs its own."""

    def __init__(
        self,
        network: Network,
        layout: Layout,
        targets: str | Iterable[str],
        ignore: Iterable[str],
        sequence: str | None = None,
    ) -> None:
        self._engine, self._layout = ExactEngine(network), layout
        self._states = states_of(network, targets)
        self._follower = _follower(network) if network.is_dynamic else None
        if not self._follower:
            network.require_numbers(self._states)
        self._sequence = None if sequence is None else column_named(sequence, layout.names)
        self._ignored = {column_named(typed, layout.names) for typed in ignore}
        matched = match_columns(network, filter(None, layout.names))
        self._matched = {n: each for n, each in matched.items() if n not in self._ignored}
        require_units(network, self._matched, layout.units)
        self._variables = {n: v for n, v in self._matched.items() if v not in unread(self._states)}

    def header(self) -> str:
        added = [f"{name}={state}" for name, states in self._states.items() for state in states]
        added += ["log_evidence", "error"]
        taken, passed = {*added, *self._layout.names}, []
        for name in self._layout.names:
            if name in added:
                while name in taken:
                    name = f"input {name}"
                taken.add(name)
            passed.append(name)
        return writer.header_text([*passed, *added])

    def notes(self) -> list[str]:
        """What could otherwise go unnoticed: a misspelt column, or one that is held back."""
        notes, used = [], set(self._matched.values())
        absent = [name for name in self._engine.network.present if name not in used]
        known = {"", self._sequence, *self._matched, *self._ignored}
        if others := [name for name in self._layout.names if name not in known]:
            close = [words.nearest(name, absent) for name in others[:9]]
            for at, variable in enumerate(close):
                others[at] += f" (did you mean {variable}?)" if variable else ""
            notes.append(f"not in the network, so only passed through: {words.listing(others)}")
        return notes + [
            f"{name} is predicted without its own column"
            for name in self._matched.values()
            if name in self._states
        ]

    def __call__(self, chunk: Chunk) -> tuple[str, Scored, Counter[str], int]:
        """The rows of output, an account of them and of those skipped, and the bytes read."""
        (grid, skipped), names = chunk.split(), self._layout.names
        if self._sequence:
            # An empty row is no unit's step.
            grid = grid.without(empty := empty_rows(grid))
            skipped[""] += len(empty)
        size = len(grid.lines)
        given = {n: self._findings(grid, at) for at, n in enumerate(names) if n in self._variables}
        cases = encode(self._engine.network, given)
        cases = cases._replace(size=size, problems=cases.problems | grid.ragged)
        if self._follower:
            for column in cases.columns.values():
                # Their cells may be under the wrong headings, and would mislead the later steps.
                column[list(grid.ragged)] = gap_in(column)
            spare = [
                n for n in names if names_units(n) and n not in {*self._matched, *self._ignored}
            ]
            cases = cases._replace(unused=spare)
            units = {
                n: text_column(*grid.column(names.index(n))) for n in [self._sequence, *spare] if n
            }
            scores = _score_log(self._follower, cases, self._states, units, self._sequence)
        else:
            scores = score_encoded(self._engine, cases, self._states)

        pieces = [","] * (4 * size)
        if (written := grid.as_written()) is None:
            pieces[::4] = writer.each_row(
                [text_column(*grid.column(at)) for at in range(len(names))]
            )
        else:
            pieces[::4] = written.split("\n")[:-1]
        pieces[2::4] = writer.numbers_text(scores.table())
        pieces[3::4] = [",\n"] * size
        endings = {why: f",{writer.cell_text(why)}\n" for why in set(scores.errors.values())}
        for row, why in scores.errors.items():
            pieces[4 * row + 3] = endings[why]
        first = list(scores.errors.items())[:LISTED_ERRORS]
        errors = {int(grid.lines[row]): why for row, why in first}
        return (
            "".join(pieces),
            Scored(size, len(scores.errors), errors),
            skipped,
            len(chunk.data),
        )

    def _findings(self, grid: Grid, at: int) -> Column | Floats:
        variable = self._engine.network.variables[self._variables[self._layout.names[at]]]
        mark = self._layout.decimal_mark
        if variable.takes_number:
            numbers = grid.numbers(at, mark, GAPS.difference(variable.states))
            if numbers is not None:
                return numbers
        return text_column(*grid.column(at), mark)


def score_file(
    network: Network,
    path: StrPath,
    targets: str | Iterable[str],
    output: StrPath | None = None,
    *,
    ignore: Iterable[str] = (),
    sequence: str | None = None,
    jobs: int = 1,
    replace: bool = False,
) -> Scored:
    """Writes to `output` whole or not at all, or else to standard output.

    The columns in `ignore` pass through without being findings. `jobs` is a number of processes.
    A log takes one, as each row needs the one before; from a pipe, it is answered as it comes.
    """
    require_log(network, sequence)
    jobs = 1 if network.is_dynamic else jobs
    chunks = read_chunks(path, network.variables, log=network.is_dynamic)
    first = next(chunks)
    scorer = ChunkScorer(network, first.layout, targets, ignore, sequence)
    size = None if files.is_packed(path) or is_pipe(path) else Path(path).stat().st_size or None
    cases, failed, errors = 0, 0, dict[int, str]()
    skipped = Counter[str]()
    with (
        writer.output(output, replace) as write,
        progress.task(f"Scoring {path}", size) as advance,
        # With several chunks, the engine's own bar would keep replacing this one.
        nullcontext() if size and size < 2 * len(first.data) else progress.hidden(),
        closing(processes.in_order(scorer, chain([first], chunks), jobs)) as results,
    ):
        for at, (text, scored, others, read) in enumerate(results):
            write(text if at else scorer.header() + text)
            if output is None:
                sys.stdout.flush()
            cases, failed = cases + scored.cases, failed + scored.failed
            errors = dict([*errors.items(), *scored.errors.items()][:LISTED_ERRORS])
            skipped += others
            advance(read)
    return Scored(cases, failed, errors, notes_on(first.layout, skipped) + scorer.notes())
