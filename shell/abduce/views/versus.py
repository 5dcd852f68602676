"""`why A vs B` in words. It shows each side's own probability, as a share passes for one."""

from collections.abc import Iterable, Iterator, Sequence

from abduce.explain.account import LEAST_STEP, MINOR_POINTS, MINOR_STEP, Step
from abduce.explain.doubts import Turn
from abduce.explain.hypothesis import divided, side, weight
from abduce.explain.why import Explanation
from abduce.model.variable import Variable
from abduce.views.account import RARE, Teller
from abduce.views.account_rows import VISIBLE, Entry, event, is_undone, named, rounded
from abduce.views.wording import agreeing

REMOTE = 0.005
"""To call one of two faults under this the likelier would sound like a diagnosis."""
LEVEL = 0.05
"""Shares that are this close to a half are about equal."""
_STANCES = {1: "for", -1: "against"}


class Comparison(Teller):
    def __init__(self, explanation: Explanation, most: int) -> None:
        super().__init__(explanation, most)
        assert explanation.versus
        both = (explanation.variable, explanation.states), explanation.versus
        self.events = [event(explanation.variables[name], states) for name, states in both]
        self.sides = [_short(explanation.variables[name], states) for name, states in both]
        self.pairs = [explanation.prior_chances, *(each.chances for each in self.steps)]

    def headline(self) -> str:
        result = self.result
        first, second = map("{} ({})".format, self.events, map(rounded, result.chances))
        lead, more = (1, "more") if result.posterior > 0.5 else (-1, "less")
        clauses = {at: clause for at in (0, 1) if (clause := self._clause(at))}
        subjects = dict.fromkeys([result.variable, *(result.versus or ())[:1]])
        if acts := self._joined(filter(None, map(self.act, subjects))):
            return f"There is nothing to weigh between {first} and {second}: {acts}."
        if max(result.chances) < REMOTE:
            rare = ["both are rare to begin with"] * (max(self.pairs[0]) < RARE)
            fallen = [self.sides[at] for at in (0, 1) if self._net(at) < 0]
            lower = f"the findings speak against {'both' if fallen[1:] else ''.join(fallen)}"
            reason = self._joined([*rare, *[lower] * bool(fallen)])
            return f"{first} and {second} are both very unlikely{f': {reason}' * bool(reason)}."
        if sum(result.chances) > 1.5:  # Two rivals may each be over a half, and never both hold.
            reason = self._joined(clauses.values())
            return f"{first} and {second} are probably both there{f': {reason}' * bool(reason)}."
        if abs(result.posterior - 0.5) < LEVEL:
            verdict = f"{first} and {second} are about equally likely"
            if not clauses or abs(result.prior - 0.5) < LEVEL / 2:
                reason = self._joined(clauses.values()) if len(clauses) > 1 else ""
                return f"{verdict}: {reason or self._no_reason()}."
            behind = self.sides[result.prior > 0.5]
            reason = self._joined(clauses.values())
            return f"{verdict}. {behind} started lower and caught up: {reason}."
        verdict = f"{first} is {more} likely than {second}"
        head_start, gain = lead * weight(divided(*result.prior_chances)), lead * result.strength
        # A rise of the first side goes with the first side's lead, as does a fall of the second.
        widens = {at for at in clauses if self._net(at) * (-1) ** at == lead}
        helping = self._joined(clauses[at] for at in sorted(widens, key=self._net, reverse=True))
        best = self.strongest(lead)
        if " both" in helping and best and best.way and not best.is_rest and not best.cause:
            helping = self.row(best)
        winner = int(lead < 0)
        start, end = (divided(p[winner], 1 - p[winner]) for p in (self.pairs[0], result.chances))
        is_ahead = head_start >= max(gain, LEAST_STEP)
        if helping and (not is_ahead or weight(divided(end, start)) >= MINOR_STEP):
            also = f" {self.sides[winner]} is also more common to begin with."
            return f"{verdict}: {helping}.{also * is_ahead}"
        if is_ahead and (way := self._net(0)) and way == self._net(1):
            both = f"the findings speak {_STANCES[way]} both"
            return f"{verdict}: {both}, and {self.sides[winner]} is more common to begin with."
        if is_ahead:
            also = f" Besides, {helping}." * bool(helping and gain > 0)
            return f"{verdict}, mainly because it is {more} common to begin with.{also}"
        if gain >= MINOR_STEP and (way := self._net(0)) and way == self._net(1):
            stance, most = _STANCES[way], self.sides[winner if way > 0 else 1 - winner]
            return f"{verdict}: the findings speak {stance} both, but more {stance} {most}."
        return f"{verdict}; {self._no_reason()}."

    def _no_reason(self) -> str:
        if not self._net(0) and not self._net(1):
            return "the findings leave both about where they were"
        return "they started close, and no finding parts them by much"

    def _joined(self, clauses: Iterable[str]) -> str:
        return ", and ".join(dict.fromkeys(clauses))

    def _net(self, at: int) -> int:
        return _way(self.pairs[0][at], self.pairs[-1][at])

    def _clause(self, at: int) -> str:
        """The row that did most to take this side where it ends, if it moved."""
        if not (way := self._net(at)):
            return ""
        moves = (self._moves(step)[at] * way for step in self.steps)
        # Of those that move it so, the one that does most to part the two.
        rows = [
            (min(by, step.strength * way * (-1) ** at), by, step)
            for by, step in zip(moves, self.steps, strict=True)
        ]
        *_, step = max(rows, key=lambda row: (row[1] > 0, row[0]))
        if step.cause and step.explains_away:
            rival = event(step.cause.variable, step.cause.states)
            return f"a third cause, {rival}, {self.explains(step)} the signs of {self.sides[at]}"
        stance = self._stance(step)
        if stance.endswith("both") or not step.way:
            return ""
        stance = stance if "both" in stance else f"{_STANCES[way]} {self.sides[at]}"
        if step.is_rest:
            return f"the lesser findings speak {stance}"
        return f"{self.listed(step.reasons, 2)} {agreeing('speak', step.reasons)} {stance}"

    def rows(self) -> Iterator[Entry]:
        room = max(len(rounded(second)) for _, second in self.pairs)
        texts = [f"{' vs '.join(self.sides)}, {self.beginning()}", *map(self.row, self.steps)]
        for level, (first, second), text in zip(self.levels, self.pairs, texts, strict=True):
            if self.steps:
                yield Entry("", level, f"{rounded(first)} vs {rounded(second):>{room}}", text)

    def row(self, step: Step) -> str:
        if not (stance := self._stance(step)):
            return self.lesser(step, "make", "little difference")
        if step.is_rest:
            return self.lesser(step, "together speak" if step.findings[1:] else "speak", stance)
        subject = self.listed(step.reasons, 2 if step.cause else 3)
        if (cause := step.cause) and cause.is_rival:
            rival, signs = event(cause.variable, cause.states), self.listed(cause.signs, 2)
            rose = cause.after > cause.before
            own = self.sides[self._most_moved(step)]
            if not rose:
                counts = agreeing("count", step.reasons)
                return (
                    f"{subject} {counts} against a third cause ({rival}), leaving {own} more likely"
                )
            role = self.explains(step) if step.explains_away else "could also have caused"
            points = agreeing("point", step.reasons)
            return f"{subject} {points} to {rival}, which {role} {signs}, making {own} less likely"
        note = ", by way of other causes" * (step.kind == "intercausal")
        if contrary := step.findings[len(step.reasons) :]:
            note += f", outweighing {self.listed(contrary, 1)}"
        return f"{subject} {agreeing('speak', step.reasons)} {stance}{note}"

    def _moves(self, step: Step) -> list[float]:
        """The logarithm of the factor by which the row moves each side."""
        before = self.pairs[self.steps.index(step)]
        return [*map(weight, map(divided, step.chances, before))]

    def _most_moved(self, step: Step) -> bool:
        first, second = map(abs, self._moves(step))
        return second > first

    def _stance(self, step: Step) -> str:
        """As the two columns show it."""
        before = self.pairs[self.steps.index(step)]
        first, second = map(_way, before, step.chances)
        moves = self._moves(step)
        if side(moves[0]) == side(moves[1]) != 0 and not side(step.strength):
            # They move alike, even if only one moves enough to show.
            first = second = first or second
        if first and first == second:
            # One side is singled out only if it moves more both in points and by factor.
            gaps = [abs(new - old) for old, new in zip(before, step.chances, strict=True)]
            at = gaps[1] > gaps[0]
            more = f", but more {_STANCES[first]} {self.sides[at]}"
            return f"{_STANCES[first]} both" + more * (step.way * first == (-1 if at else 1))
        if step.way and not first and not second:
            most = self._most_moved(step)
            return f"{_STANCES[1 if moves[most] > 0 else -1]} {self.sides[most]}"
        ways = sorted(zip((first, second), self.sides, strict=True), reverse=True)
        return " and ".join(f"{_STANCES[way]} {name}" for way, name in ways if way)

    def undoes(self, step: Step) -> bool:
        sides = zip(self.pairs[0], self.pairs[self.steps.index(step)], step.chances, strict=True)
        return is_undone(*max(sides, key=lambda each: each[1] - each[2]))

    def outcome(self, turn: Turn) -> str:
        is_telling = max(*turn.chances, *self.result.chances) >= MINOR_POINTS
        return f"it would be {' vs '.join(map(rounded, turn.chances))}" * is_telling


def _short(variable: Variable, states: Sequence[str]) -> str:
    """What the rows call a side. A fault in all its grades is just its name."""
    return variable.shown if states[1:] and states == variable.faults else named(variable, states)


def _way(old: float, new: float) -> int:
    is_moved = abs(weight(divided(new, old))) >= LEAST_STEP or abs(new - old) >= VISIBLE
    return (1 if new > old else -1) * is_moved
