"""Explanations through time: how runs of like findings moved a belief, and when a fault began."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import exp
from typing import Any, NamedTuple

import numpy as np

from abduce.explain.account import LEAST_STEP
from abduce.inference.temporal.chain import Chain
from abduce.inference.temporal.filter import run
from abduce.inference.temporal.kalman import Kalman
from abduce.inference.temporal.steps import Carrier, Stretch, nothing_seen
from abduce.model.arrays import Floats
from abduce.model.cases import as_weights
from abduce.model.findings import Finding
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support.result import Result

MOST_RUNS = 24
"""The latest that are told apart. Each takes a pass over the steps."""
MOST_NAMED, MOST_AGAINST = 4, 2
_LOOKED_BACK = 40
"""Steps, where each possible onset takes a pass of its own."""


class Run(NamedTuple):
    """The same finding at steps that follow one another; of a real variable, any readings."""

    finding: Finding
    first: int
    last: int

    def to_json(self) -> dict[str, Any]:
        return {"finding": str(self.finding), "first": self.first, "last": self.last}


class Row(NamedTuple):
    runs: Sequence[Run]
    level: float
    """The belief, once these are added to the rows before."""
    earlier: int = 0
    """How many runs came before those that are told apart, if it holds them."""


@dataclass(frozen=True, repr=False)
class Course(Result):
    """How the findings, in the order of time, led to the present belief."""

    subject: Variable
    states: tuple[str, ...]
    """Empty for a real variable, whose figures are means."""
    step: int
    prior: float
    rows: Sequence[Row]
    versus: "Course | None" = None
    """That of a rival, which it is compared with."""
    against: Sequence[Row] | None = None
    """If that was the question, the rows that speak most against it."""

    @property
    def variable(self) -> str:
        return self.subject.name

    @property
    def posterior(self) -> float:
        return self.rows[-1].level if self.rows else self.prior

    def to_json(self) -> dict[str, Any]:
        rows = [
            {"runs": [each.to_json() for each in runs], "earlier_runs": earlier, "after": level}
            for runs, level, earlier in self.rows
        ]
        figures = {"prior": self.prior, "posterior": self.posterior, "course": rows}
        if self.against is not None:
            figures["against"] = [rows[self.rows.index(each)] for each in self.against]
        return {
            "variable": self.variable,
            "states": list(self.states),
            "step": self.step,
            **figures,
            **({"versus": self.versus.to_json()} if self.versus else {}),
        }


class Onset(NamedTuple):
    """When the present spell of a fault began, if there is one."""

    variable: str
    step: int
    probability: float
    """Of that very step."""
    low: int
    high: int
    """The central 90% of the onsets lie from `low` to here."""


def runs_in(network: Network, stretches: Iterable[Stretch], most: int) -> tuple[list[Run], int]:
    """The latest, in the order in which they ended, and how many there were before them."""
    found: list[Run] = []
    start = count = 0
    for stretch in stretches:
        for name, column in stretch.columns.items():
            size = (stretch.network or network).sizes[name]
            lines = as_weights(column, size) if size else np.isnan(column)[:, None]
            firsts = np.flatnonzero(np.append(True, (lines[1:] != lines[:-1]).any(1)))
            ends, seen = np.append(firsts[1:], stretch.length), (lines[firsts] != 1).any(1)
            count += int(seen.sum())
            for first, end in zip(
                firsts[seen][-most:].tolist(), ends[seen][-most:].tolist(), strict=True
            ):
                finding = stretch._replace(columns={name: column}).findings(network, end - 1)[name]
                found.append(Run(finding, start + first, start + end - 1))
        start += stretch.length
    found = sorted(found, key=lambda each: (each.last, each.first))[-most:]
    return found, count - len(found)


def _without(stretches: Iterable[Stretch], runs: Sequence[Run]) -> list[Stretch]:
    kept, start = [], 0
    for stretch in stretches:
        columns = dict(stretch.columns)
        for finding, first, last in runs:
            if finding.name in columns and start <= first < start + stretch.length:
                column = columns[finding.name] = columns[finding.name].copy()
                size = len(finding.variable.states)
                column[first - start : last + 1 - start] = nothing_seen(size, 1, column)
        kept.append(stretch._replace(columns=columns))
        start += stretch.length
    return kept


def course(
    carrier: Carrier,
    stretches: Sequence[Stretch],
    name: str,
    states: tuple[str, ...],
    against: bool,
    full: bool,
) -> Course:
    network, now = carrier.network, sum(each.length for each in stretches) - 1
    variable = network.variables[name]
    places = [variable.states.index(each) for each in states] or [0]

    def level(given: Sequence[Stretch]) -> float:
        belief = run(carrier, given, [name], range(now, now + 1)).beliefs[name][0]
        return min(float(belief[places].sum()), 1 if states else np.inf)

    # What steers a real variable, such as a valve, is the setting and not the evidence.
    switches = {p for each in network.reals for p in network.parents[each] if network.sizes[p]}
    steering = switches if isinstance(carrier, Kalman) else set()

    def only(steers: bool) -> list[Stretch]:
        return [
            each._replace(
                columns={n: c for n, c in each.columns.items() if (n in steering) == steers}
            )
            for each in stretches
        ]

    runs, earlier = runs_in(network, only(False), MOST_RUNS)
    prior = level(only(True))
    rows = [Row((), level(_without(stretches, runs)), earlier)] if earlier else []
    for at, each in enumerate(runs, 1):
        rows.append(Row([each], level(_without(stretches, runs[at:]))))
    steps = list(pairwise([prior, *(each.level for each in rows)]))
    ranked = sorted(range(len(rows)), key=lambda at: -abs(steps[at][1] - steps[at][0]))
    falls = [at for at in ranked if against and _is_fall(*steps[at])][:MOST_AGAINST]
    ranked.sort(key=lambda at: (at not in falls, not rows[at].runs))
    shown = rows if full else _shortened(rows, ranked[:MOST_NAMED])
    objections = [rows[at] for at in sorted(falls)] if against else None
    return Course(variable, states, now, prior, shown, against=objections)


def _is_fall(before: float, after: float) -> bool:
    """By the odds, so that it counts against a rare fault too."""
    return before * (1 - after) > exp(LEAST_STEP) * after * (1 - before)


def _shortened(rows: Sequence[Row], named: Sequence[int]) -> list[Row]:
    """The named keep their rows. Those between them share one."""
    groups = groupby(enumerate(rows), lambda pair: pair[0] if pair[0] in named else -1)
    merged = ([row for _, row in group] for _, group in groups)
    return [
        Row([r for row in own for r in row.runs], own[-1].level, own[0].earlier) for own in merged
    ]


def onset(carrier: Carrier, stretches: Sequence[Stretch], name: str) -> Onset | None:
    """None where it cannot be told, as it would take a pass for each of very many steps."""
    variable, count = carrier.network.variables[name], sum(each.length for each in stretches)
    is_fault = np.isin(variable.states, variable.faults)

    def faulty(each: Stretch) -> Stretch:
        column = each.columns.get(name, nothing_seen(len(is_fault), each.length))
        return each._replace(
            columns={**each.columns, name: as_weights(column, len(is_fault)) * is_fault}
        )

    logs: Floats
    if isinstance(carrier, Chain):
        logs = carrier.switching(stretches, list(map(faulty, stretches)))
    elif count <= _LOOKED_BACK:
        steps = [each.part(at, at + 1) for each in stretches for at in range(each.length)]
        cases = ([*steps[:at], *map(faulty, steps[at:])] for at in range(count))
        logs = np.array([run(carrier, each, (), range(0)).log_evidence.sum() for each in cases])
    else:
        return None
    since = np.exp(logs - logs[-1])
    chances = np.diff(since, prepend=0)
    step, (low, high) = int(chances.argmax()), np.searchsorted(since, [0.05, 0.95])
    return Onset(name, step, float(chances[step]), int(low), int(high))
