"""`why A vs B` in words: a column for each side's own probability, as a share passes for one."""

from collections.abc import Iterable, Sequence

from abduce.explain.account import LEAST_STEP, MINOR_POINTS, MINOR_STEP, Cause, Step
from abduce.explain.doubts import Turn
from abduce.explain.hypothesis import NOTABLE, divided, weight
from abduce.explain.why import Explanation
from abduce.model.variable import Variable
from abduce.views.account import Teller
from abduce.views.account_rows import (
    UNCOMMON,
    VISIBLE,
    Entry,
    event,
    is_undone,
    named,
    rounded,
)
from abduce.views.text import DOWN, QUIET, UP, Cell, Part, table
from abduce.views.wording import agreeing

REMOTE = 0.005
"""To call one of two faults under this the likelier would sound like a diagnosis."""
LEVEL = 0.03
"""Shares that are this close to a half are about equal."""
_STANCES = {1: "for", -1: "against"}
_ARROWS = {1: ("↑ ", UP), 0: ("", ""), -1: ("↓ ", DOWN)}


class Comparison(Teller):
    """Once their phrases have introduced them, the sides go by the names that head the columns."""

    def __init__(self, explanation: Explanation, most: int) -> None:
        super().__init__(explanation, most)
        assert explanation.versus
        self.both = (explanation.variable, explanation.states), explanation.versus
        self.sides = [_short(explanation.variables[name], states) for name, states in self.both]
        self.pairs = [explanation.prior_chances, *(each.chances for each in self.steps)]

    def headline(self) -> str:
        result = self.result
        figures = [*map(self._introduced, (0, 1))]
        both = " and ".join(figures)
        subjects = dict.fromkeys(name for name, _ in self.both)
        if acts := _joined(map(self.act, subjects)):
            return f"There is nothing to weigh between {both}: {acts}."
        moves = _joined(self._mover(at, way) for at in (0, 1) if (way := self._net_of(at)))
        if max(result.chances) < REMOTE:
            fallen = [self.sides[at] for at in (0, 1) if self._net_of(at) < 0]
            lower = f", and the findings speak against {'both' if fallen[1:] else ''.join(fallen)}"
            if max(self.pairs[0]) < UNCOMMON:
                moves = "neither is likely to begin with" + lower * bool(fallen)
            return f"{both} are both very unlikely: {moves}."
        if sum(result.chances) > 1.5:  # Two rivals may each be over a half, and never both hold.
            return f"{both} are probably both there: {moves or 'they are common to begin with'}."
        if abs(result.posterior - 0.5) < LEVEL:
            if abs(result.strength) >= weight(NOTABLE) and abs(result.prior - 0.5) >= LEVEL:
                lower = self.sides[result.prior > 0.5]
                moves = f"{lower} started lower, but the findings bring them level"
            elif not (self._net_of(0) and self._net_of(1)):
                shown = "roughly cancel out" if any(map(self.matters, self.steps)) else ""
                moves = f"they started close, and the findings {shown or 'do little to part them'}"
            return f"{both} are about equally likely: {moves}."
        at = int(result.posterior < 0.5)
        return f"{figures[at]} is more likely than {figures[1 - at]}: {self._advantage(at)}."

    def _introduced(self, at: int) -> str:
        (name, states), figure = self.both[at], rounded(self.result.chances[at])
        if (said := event(self.result.variables[name], states)).startswith("“"):
            return f"{said} ({self.sides[at]}, {figure})"
        return f"{self.sides[at]} ({figure})"

    def _advantage(self, winner: int) -> str:
        """What puts that side ahead: its start, the findings, or both."""
        sense, loser = (-1) ** winner, 1 - winner
        start = sense * weight(divided(*self.result.prior_chances))
        gain = sense * self.result.strength
        wanted = {winner: 1, loser: -1}
        movers = (self._mover(at, way) for at, way in wanted.items() if self._went(at, way))
        helping = _joined(each for each in movers if not each.endswith(" both"))
        best = max(self.steps, key=lambda each: sense * each.strength, default=None)
        if not helping and gain >= LEAST_STEP and best and any(ways := self._ways(best)):
            stance, side = self._stance(best), self.sides[winner if ways[0] > 0 else loser]
            if ways[0] == ways[1]:
                stance += f", but more {_STANCES[ways[0]]} {side}"
            helping = self._speaks(best, stance)
        own, other = (rounded(self.pairs[0][at]) for at in wanted)
        common = f"it is more common to begin with ({own} against {other})"
        if helping:
            is_ahead = all(each[winner] > each[loser] for each in self.pairs)
            return (
                f"{common}, and {helping}"
                if is_ahead and start >= max(gain, LEAST_STEP)
                else helping
            )
        if start < LEAST_STEP:
            is_start = start > gain
            return (
                "it is slightly more common to begin with"
                if is_start
                else "the findings favour it slightly"
            )
        if (way := self._net_of(winner)) and way == self._net_of(loser):
            rows = [each for each in self.steps if set(self._ways(each)) == {way}]
            chief = max(rows, key=lambda each: way * self._moves(each)[winner], default=None)
            both = f"{_STANCES[way]} both"
            said = self._speaks(chief, both) if chief else f"the findings speak {both}"
            return f"{common}, and {said}"
        worst = min(self.steps, key=lambda each: sense * each.strength, default=None)
        if gain > -MINOR_STEP or not worst or len({*self._ways(worst)}) == 1:
            return common
        return f"{common}, although {self._speaks(worst, self._stance(worst))}"

    def _net_of(self, at: int) -> int:
        return _way(self.pairs[0][at], self.pairs[-1][at])

    def _went(self, at: int, way: int) -> bool:
        """A side that has lost most of what it had reached to a third cause has gone down too."""
        peak, end = max(each[at] for each in self.pairs), self.pairs[-1][at]
        is_beaten = any(self._usurper(each) and self._ways(each)[at] < 0 for each in self.steps)
        return self._net_of(at) == way or (way < 0 and is_beaten and end < peak / 2)

    def _mover(self, at: int, way: int) -> str:
        """The row that did most to take this side that way."""
        rows = [each for each in self.steps if self._ways(each)[at] == way]
        if not rows:
            return f"the findings together speak {_STANCES[way]} {self.sides[at]}"
        # Of those that move it so, the one that does most to part the two.
        step = max(
            rows,
            key=lambda each: min(self._moves(each)[at] * way, each.strength * way * (-1) ** at),
        )
        if (third := self._usurper(step)) and way < 0:
            rival = event(third.variable, third.states)
            role = self.explains(step) if step.explains_away else "could account for"
            whose = "both" if set(self._ways(step)) == {-1} else self.sides[at]
            return f"another cause, {rival}, {role} the signs of {whose}"
        other = self._ways(step)[1 - at]
        stance = self._stance(step) if other else f"{_STANCES[way]} {self.sides[at]}"
        parts = step.strength * way * (-1) ** at >= LEAST_STEP
        if other == way != self._net_of(1 - at) and parts:
            stance = f"{stance}, but more {_STANCES[way]} {self.sides[at]}"
        return self._speaks(step, stance)

    def _speaks(self, step: Step, stance: str) -> str:
        if step.is_rest and step.findings[1:]:
            return f"several findings together speak {stance}"
        return f"{self.listed(step.reasons, 2)} {agreeing('speak', step.reasons)} {stance}"

    def _third(self, step: Step) -> Cause | None:
        """The row's rival, unless that is the other side."""
        is_third = (
            step.cause and step.cause.is_rival and step.cause.variable.name not in dict(self.both)
        )
        return step.cause if is_third else None

    def _usurper(self, step: Step) -> Cause | None:
        third = self._third(step)
        return third if third and third.after > third.before else None

    def drawn(self, rows: Sequence[Entry], width: int) -> list[list[Part]]:
        cells: list[list[Cell]] = []
        ways = [(0, 0), *map(self._ways, self.steps)]
        for row, pair, own in zip(rows, self.pairs, ways, strict=False):
            marks = map(_ARROWS.__getitem__, own)
            figures = [
                (mark + rounded(p), look) for (mark, look), p in zip(marks, pair, strict=True)
            ]
            cells.append([*figures, (row.text, "" if any(own) else QUIET)])
        # Long names go above their states, which leaves room for the findings.
        is_short = sum(map(len, self.sides)) <= width * 0.4
        parted = [(each, "", "") if is_short else each.partition(" = ") for each in self.sides]
        headings = [[each[0] for each in parted], ["".join(each[1:]).strip() for each in parted]]
        above: list[list[Cell]] = [[(each, QUIET) for each in line] for line in headings]
        above = [[*line, ""] for line in above[: 1 + any(headings[1])]]
        return table([*above, *cells] if cells else [], ">>w", min(width, 100), 2)

    def row(self, step: Step) -> str:
        if self.is_terse and (step.is_rest or not self._third(step)):  # The arrows say the rest.
            return "the remaining findings" if step.is_rest else self.names(step.findings)
        if not any(ways := self._ways(step)):
            return self.lesser(step, "make", "little difference")
        if third := self._third(step):
            return self.about_cause(step, third)
        if step.is_rest and step.findings[1:]:
            # They are ranked by how they part the two, so none leads a row that moves both alike.
            lead = self.led_by(step) * (ways[0] != ways[1])
            return self.lesser(step, "together speak", self._stance(step) + lead)
        note = " (through other causes)" * (step.kind == "intercausal")
        if all(ways):
            speak = agreeing("speak", step.findings)
            return f"{self.listed(step.findings, 3)} {speak} {self._stance(step)}{note}"
        return self.names(step.findings) + note

    def matters(self, step: Step) -> bool:
        return any(self._ways(step))

    def _stance(self, step: Step) -> str:
        """As the arrows show it."""
        (first, one), (second, other) = sorted(zip(self._ways(step), self.sides, strict=True))
        if first == second:
            return f"{_STANCES[first]} both"
        if first and second:
            return f"for {other} and against {one}"
        return f"for {other}" if second else f"against {one}"

    def _moves(self, step: Step) -> list[float]:
        """The logarithm of the factor by which the row moves each side."""
        before = self.pairs[self.steps.index(step)]
        return [*map(weight, map(divided, step.chances, before))]

    def _ways(self, step: Step) -> tuple[int, ...]:
        """The arrows of a row. One that tells the sides apart has at least one."""
        ways = [*map(_way, self.pairs[self.steps.index(step)], step.chances)]
        moves = self._moves(step)
        most = int(abs(moves[1]) > abs(moves[0]))
        # Nor may one go without, if it moves by the greater factor or by nearly the same.
        for at in (0, 1) if any(ways) else [most] * bool(step.way):
            if abs(moves[at]) >= max(abs(moves[most]) * 0.75, weight(NOTABLE) * any(ways)):
                ways[at] = 1 if moves[at] > 0 else -1
        return tuple(ways)

    def undoes(self, step: Step) -> bool:
        sides = zip(self.pairs[0], self.pairs[self.steps.index(step)], step.chances, strict=True)
        return is_undone(*max(sides, key=lambda each: each[1] - each[2]))

    def outcome(self, turn: Turn) -> str:
        if max(*turn.chances, *self.result.chances) < MINOR_POINTS:
            return ""
        ways = [*map(_way, self.result.chances, turn.chances)]
        moved = [at for at in (0, 1) if ways[at]] or [0, 1]
        verbs = zip(moved, ["would be ", ""], strict=False)
        return " and ".join(
            f"{self.sides[at]} {verb}{rounded(turn.chances[at])}" for at, verb in verbs
        )


def _joined(clauses: Iterable[str]) -> str:
    return ", and ".join(dict.fromkeys(filter(None, clauses)))


def _short(variable: Variable, states: Sequence[str]) -> str:
    """A fault in all its grades is just its name."""
    return variable.shown if states[1:] and states == variable.faults else named(variable, states)


def _way(old: float, new: float) -> int:
    is_moved = abs(weight(divided(new, old))) >= LEAST_STEP or abs(new - old) >= VISIBLE
    return (1 if new > old else -1) * is_moved
