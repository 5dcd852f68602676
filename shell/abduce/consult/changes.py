"""What became of the case. The consequences are worked out only when someone looks."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from abduce.consult.case import Case, described
from abduce.inference.beliefs import Marginals
from abduce.model.findings import Finding
from abduce.support.caching import cached_property
from abduce.support.errors import AbduceError
from abduce.support.result import Result

if TYPE_CHECKING:
    from abduce.explain.course import Run

LARGE_NETWORK = 50
"""With more variables than this, only the faults are watched."""
LEAST_MOVE = 0.005


class Edit(NamedTuple):
    """A finding, intervention or repair that came, went or was replaced."""

    old: Finding | None
    new: Finding | None
    command: str
    """The one that enters it."""


class Move(NamedTuple):
    variable: str
    state: str
    """`mean` for a real variable, and `weak or dead` for a fault in any grade."""
    before: float
    after: float
    size: float
    """The change in probability, or in a mean as a share of four standard deviations."""
    states: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Evidence(Result):
    """The findings and interventions, in the order of entry."""

    case: Case

    def runs(self, most: int = 10**6) -> "tuple[list[Run], int]":
        """The latest runs of like findings at earlier steps, and how many came before those."""
        from abduce.explain.course import runs_in
        from abduce.inference.temporal.steps import joined

        case = self.case
        stretches = (each.stretch for each in (case.past.spans if case.past else ()))
        return runs_in(case.base, joined(stretches, case.base.sizes), most)

    def to_json(self) -> dict[str, Any]:
        case, declared = self.case, self.case.base.variables
        findings, interventions = (
            described(held[name] for name in declared if name in held)
            for held in (case.findings, case.interventions)
        )
        earlier = [
            {"variable": each.name, "value": described([each])[each.name], "when": when}
            for _, each, when in case.entries
            if when
        ]
        runs = [each.to_json() for each in self.runs()[0]] if case.past else []
        past = {"repairs": described(case.repairs.values()), "earlier": earlier}
        return {
            "findings": findings,
            "interventions": interventions,
            **({"step": case.now, "runs": runs} if case.past else {}),
            **(past if case.stages else {}),
            **({"parameters": dict(case.base.assigned)} if case.base.assigned else {}),
        }


class Change(Result):
    """One step of a consultation. Not a frozen dataclass, which takes a microsecond to make."""

    remark: str | None = None
    """What became of other steps than the present."""

    def __init__(self, before: Case, after: Case) -> None:
        self.before = before
        self.after = after

    def __repr__(self) -> str:
        return f"<Change: {len(self.before.findings)} to {len(self.after.findings)} findings>"

    @cached_property
    def edits(self) -> list[Edit]:
        """A finding that has only moved into the past, or back from it, is no edit."""
        if self.before.now != self.after.now:
            return []
        before, after = (
            Counter(entry[:2] for entry in case.entries) for case in (self.before, self.after)
        )
        gone, edits = list((before - after).elements()), []
        replaced = {(command, each.name): each for command, each in gone}
        for command, new in (after - before).elements():
            if old := replaced.pop((command, new.name), None):
                gone.remove((command, old))
            edits.append(Edit(old, new, command))
        return edits + [Edit(old, None, command) for command, old in gone]

    def enters(self, name: str) -> bool:
        return any(edit.new and edit.new.name == name for edit in self.edits)

    def moves(self) -> list[Move] | None:
        """The beliefs that moved, furthest first; None where that would take long to tell."""
        return self._moves

    @cached_property
    def _moves(self) -> list[Move] | None:
        if self.before.base.declared is not self.after.base.declared:
            return None
        watched = self._watched()
        before = self.before.aside(watched) if watched else None
        after = before and self.after.aside(watched)
        if not before or not after:
            return None
        # Most hardly stir, and are told so at once.
        gaps, sizes = Marginals(after.layout, abs(after.flat - before.flat)), self.after.base.sizes
        stirred = (n for n in watched if not sizes[n] or sum(gaps[n].values()) >= LEAST_MOVE)
        moves = [self._move(name, before[name], after[name]) for name in stirred]
        moved = [move for move in moves if move.size >= LEAST_MOVE]
        return sorted(moved, key=lambda move: -move.size)

    def surprise(self) -> str | None:
        """A remark, if the new findings fit the earlier ones badly."""
        from abduce.diagnosis.conflict import surprise

        exact, findings = self.after.exact, self.after.findings
        new = {n: each for n, each in findings.items() if self.before.findings.get(n) != each}
        if not new or self.before.exact is not exact:
            return None
        earlier = {name: each for name, each in findings.items() if name not in new}
        try:
            is_cheap = exact.cost(findings, []).work <= exact.budget.aside.work
            return surprise(exact, earlier, new) if is_cheap else None
        except AbduceError:
            return None

    def to_json(self) -> dict[str, Any]:
        edits, moves = self.edits, self.moves()
        repaired = described(new for _, new, command in edits if new and command == "repair")
        keys = ("variable", "state", "before", "after")
        return {
            "entered": described(new for _, new, command in edits if new and command != "repair"),
            "replaced": described(old for old, new, _ in edits if old and new),
            "retracted": described(old for old, new, _ in edits if old and not new),
            **({"repaired": repaired} if repaired else {}),
            **({"step": self.after.now} if self.after.past else {}),
            "moved": moves and [{key: getattr(move, key) for key in keys} for move in moves],
        }

    def _watched(self) -> list[str]:
        variables = self.after.base.variables
        names = list(self.after.base.present)
        if len(names) > LARGE_NETWORK:
            names = [name for name in names if variables[name].faults] or names
        return [n for n in names if not (self.before.is_settled(n) or self.after.is_settled(n))]

    def _move(self, name: str, before: dict[str, float], after: dict[str, float]) -> Move:
        variable = self.after.base.variables[name]
        if variable.is_real:
            spread = 4 * max(before["sd"], after["sd"])
            size = abs(after["mean"] - before["mean"]) / spread if spread else 0.0
            return Move(name, "mean", before["mean"], after["mean"], round(size, 9))
        states = variable.faults or ((variable.yes,) if variable.yes else variable.states)
        sizes = {state: round(abs(after[state] - before[state]), 9) for state in states}
        state = max(sizes, key=sizes.__getitem__)
        if 1 < len(states) < len(after):
            was, now = (min(1.0, sum(each[s] for s in states)) for each in (before, after))
            whole = round(abs(now - was), 9)
            if whole >= sizes[state] + LEAST_MOVE:
                return Move(name, " or ".join(states), was, now, whole, states)
        return Move(name, state, before[state], after[state], sizes[state], (state,))
