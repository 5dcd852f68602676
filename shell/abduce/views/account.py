"""The account in words: a headline and closing lines around its rows.

The shell, the page and the report show the same sentences.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import starmap, zip_longest
from typing import NamedTuple

from abduce.explain.account import LEAST_STEP, MINOR_POINTS, MINOR_STEP, NEARLY_SURE, Step
from abduce.explain.doubts import Turn
from abduce.explain.hypothesis import side
from abduce.explain.why import Explanation
from abduce.model.stages import Copy
from abduce.support import words
from abduce.views.account_rows import (
    LARGE,
    UNCOMMON,
    VISIBLE,
    Entry,
    Rows,
    event,
    is_undone,
    mention,
    rounded,
)
from abduce.views.text import DOWN, NAME, QUIET, RECORDED_WIDTH, UP, Line, Part, paragraph, table
from abduce.views.wording import agreeing

MOST_LINES = 14
"""At 78 columns or more."""
MOST_NAMED = 4
MOST_UNEXPLAINED = 2
MUCH = 0.25
"""The headline names a setback of that share of the column's range, and any `LARGE` one."""
_EASED = "other causes have become less likely"
_BEFORE = "before the repair"
_MARKS = {"+": ("↑ to", UP), "-": ("↓ to", DOWN)}
"""A bare + or - makes the running total pass for the size of the step."""
_SOURCES = {
    "causal": "causes",
    "common cause": "shared causes",
    "diagnostic": "signs",
    "intercausal": "rivals",
}


class Told(NamedTuple):
    headline: str
    rows: list[Entry]
    """The prior first; none if no finding bears on it."""
    closing: list[str]
    """Paragraphs: what is unexplained, the pattern of reasoning, and what could change it."""


def lines(explanation: Explanation, width: int, kind: type["Teller"]) -> list[Line]:
    """Until it fits, lists are cut shorter, then rows are terse, and then the last line goes."""
    room = MOST_LINES * max(1, RECORDED_WIDTH / width)
    attempts = [(explanation, most) for most in range(MOST_NAMED, -1, -1)]
    for teller in starmap(kind, [*attempts, (replace(explanation, turn=None), 0)]):
        headline, rows, closing = teller.told()
        drawn: list[Line] = [
            *paragraph(headline, width, look=NAME),
            *teller.drawn(rows, width),
            *teller.closed(closing, width),
        ]
        if len(drawn) <= room:
            break
    return drawn


def column(rows: Iterable[tuple[str, str, str]], width: int) -> list[list[Part]]:
    """A running figure, from rows of a sign, the figure and the findings."""
    cells = [[_MARKS.get(sign, ""), at, (text, "" if sign else QUIET)] for sign, at, text in rows]
    return table(cells, "<>w", min(width, 100), 2)


def told(explanation: Explanation, most: int = MOST_NAMED) -> Told:
    return Teller(explanation, most).told()


class Teller(Rows):
    def told(self) -> Told:
        copies = (each for each in self.result.variables.values() if isinstance(each, Copy))
        times = {each.when for each in copies} - {""}

        def brief(text: str) -> str:
            """The only repair needs no name."""
            if len(times) == 1 and (when := min(times)).startswith(_BEFORE):
                return text.replace(f"({when})", f"({_BEFORE})")
            return text

        if (headline := self.headline()).startswith("“"):  # A name keeps its case.
            headline = f"“{headline[1].upper()}{headline[2:]}"
        rows = [row._replace(text=brief(row.text)) for row in self.rows()]
        return Told(brief(headline), rows, list(map(brief, self.closing())))

    def drawn(self, rows: Sequence[Entry], width: int) -> list[list[Part]]:
        return column(((row.sign, row.value, row.text) for row in rows), width)

    def closed(self, closing: list[str], width: int) -> list[Line]:
        """The pattern of reasoning opens the last paragraph, by name, if that saves a line."""
        reasoning = self.reasoning()
        forms = [[each for each in closing if each != reasoning or not self.is_terse]]
        if reasoning in closing[:-1]:
            forms.append([*closing[:-2], f"Reasoning: {self._pattern()}. {closing[-1]}"])
        return min(
            ([x for each in form for x in paragraph(each, width)] for form in forms), key=len
        )

    def headline(self) -> str:
        result, subject = self.result, self.subject
        variable = result.variables[result.variable]
        # The label of a yes/no variable says what its yes means.
        if variable.label and not subject.startswith("“") and result.states != (variable.no,):
            subject += f" ({variable.label})"
        stands = f"is {self.now} likely" if result.states else f"is expected to be {self.now}"
        if not self.steps:
            if act := self.act(result.variable):
                return f"{subject} {stands} whatever is seen, because {act}."
            reason = "no finding bears on it" if result.irrelevant else "there are no findings yet"
            answer = f"{stands}: {reason}."
            is_chosen = result.is_leading and variable.faults and result.irrelevant
            return self._lead(subject, answer) if is_chosen else f"{subject} {answer}"
        move = {1: f", up from {self.start}", -1: f", down from {self.start}", 0: ""}[self._net()]
        answer = f"{stands}{move}: {self._reason()}."
        if result.against:
            return self._objection(subject, answer)
        return self._lead(subject, answer) if result.is_leading else f"{subject} {answer}"

    def _objection(self, subject: str, answer: str) -> str:
        """`why not` is answered first: by what speaks against it, and by its being rare."""
        result, pro, con = self.result, self._clause(1), self._clause(-1)
        is_rare = result.prior < UNCOMMON and max(self.levels) < 0.5
        nothing = " No single finding speaks much against it." * bool(pro and not con)
        nothing *= not any(each.contrary for each in self._going(1))
        if result.posterior >= 0.5:
            return f"{subject} {answer.replace('is', 'is in fact', 1)}"
        if not is_rare:
            return f"{subject} {answer}{nothing}"
        rest = f"and {self._reason()}"
        if pro and (self._net() > 0 or self._main(-1)[1]):
            rest = f"and although {pro}, {con}" if con else f"although {pro}"
        start = f"it is unlikely to begin with ({self.start})"
        return f"{subject} is only {self.now} likely: {start}, {rest}.{nothing}"

    def _lead(self, subject: str, answer: str) -> str:
        """A bare `why` says so if its subject is no clear answer."""
        result = self.result
        faults = [each.name for each in result.variables.values() if each.faults]
        is_fault = result.variable in faults
        has_risen = result.strength >= LEAST_STEP
        is_only = faults == [result.variable] or not (
            faults or "diagnostic" in result.kinds.values()
        )
        if is_only or (result.posterior >= 0.5 and (has_risen or is_fault)):
            return f"{subject} {answer}"
        if is_fault and result.posterior >= UNCOMMON and has_risen:
            return f"The best lead so far, {subject}, {answer}"
        if is_fault:
            other = "other " * result.has_known_fault
            return f"No {other}fault stands out. The likeliest, {subject}, {answer}"
        # Unmarked causes are ranked by their change, so none may be called the likeliest.
        if has_risen:
            weak = "No cause stands out. " * (result.posterior < UNCOMMON)
            return f"{weak}The findings point most to {subject}, which {answer}"
        none = "The findings point to no particular cause"
        verb = "speak most against" if self._net() < 0 else "bear most on"
        return f"{none}. They {verb} {subject}, which {answer}"

    def act(self, name: str) -> str:
        """What holds this variable at one value, if anything does."""
        for each in self.result.fixed:
            if each.name == name:
                verb = self.result.acts.get(name)
                return f"{self.held(each)} was {verb}" if verb else f"{each} is set"
        return ""

    def _going(self, way: int) -> list[Step]:
        """The rows that go that way, led by what matters given everything else."""
        rows = [each for each in self.steps if each.way == way]
        # A row that only turns the nearly sure into the certain is not the reason.
        is_sure = way > 0 and bool(self.result.states)
        return sorted(
            rows,
            key=lambda each: (
                each.is_rest or (is_sure and self.before(each) > NEARLY_SURE),
                -way * each.last,
                -way * each.strength,
            ),
        )

    def _net(self) -> int:
        """Which way the findings take it in all, if that is worth a word."""
        result = self.result
        is_far = bool(result.states) and abs(result.posterior - result.prior) >= VISIBLE
        ways = {side(each.strength) for each in self.steps if self.shows(each)}
        is_moved = is_far or len(ways) == 1 or abs(result.strength) >= LEAST_STEP
        is_dismissed = any(each.explains_away for each in self.steps)
        if is_dismissed and not is_far and 0 < result.strength < MINOR_STEP:
            is_moved &= not self._is_back()
        return side(result.strength) * (is_moved and self.start != self.now)

    def _reason(self) -> str:
        """What takes it where it ends, and what goes the other way if that is much."""
        net, pro, con = self._net(), self._clause(1), self._clause(-1)
        span = max(self.levels) - min(self.levels)

        eased = [each for each in self._going(1) if each not in self._main(1)[0]]
        setback = sum(
            self.points(each) for each in self._going(-(net or 1)) if each.cause or not each.is_rest
        )
        is_much = setback >= min(span * MUCH, LARGE) or (self.result.against and net > 0)
        if net > 0 and eased and (not is_much or sum(map(self.points, eased)) > setback):
            return f"{pro}, and {_EASED}"
        if pro and con and ((self._main(-1)[1] and net <= 0) or (is_much and net > 0)):
            # Explaining away only takes it back to where it began, and may not be all of the fall.
            rivals = self._main(-1)[0]
            others = sum(self.points(each) for each in self._going(-1) if each not in rivals)
            is_more = others > (0 if net < 0 else sum(map(self.points, rivals)) / 2)
            return f"{pro}, but {con}" + ", and other findings speak against it" * is_more
        if pro and con and net and is_much:
            return f"{con}, although {pro}"
        if pro and con and not net:
            first, second = (pro, con)[:: next(each.way for each in self.steps if each.way)]
            return f"{first}, but {second} about as much"
        if net:
            slight = f"the findings {'raise' if net > 0 else 'lower'} it a little"
            return (pro if net > 0 else con) or slight
        if len({side(each.strength) for each in self.steps if self.shows(each)}) > 1:
            back = f"{pro or con}, but the other findings pull it back"
            return back if pro or con else "the findings roughly cancel out"
        return "the findings say little about it"

    def _main(self, way: int) -> tuple[list[Step], bool]:
        """The rows of the kind that does most that way, and whether they are about rivals.

        Ruling out a rival is no reason by itself: it only leaves the signs to this cause.
        """
        rows = self._going(way)
        rivals = [each for each in rows if each.cause and each.cause.is_rival]
        direct = [each for each in rows if each not in rivals]
        most = 2 * sum(map(self.points, rivals)) > sum(map(self.points, direct))
        is_rivals = bool(rivals) and (not direct or (way < 0 and most))
        return rivals if is_rivals else direct, is_rivals

    def _clause(self, way: int) -> str:
        """What speaks for it, or against it, in one clause."""
        rows, is_rivals = self._main(way)
        if is_rivals:
            return _EASED if way > 0 else self._dismissal(rows)
        if not rows:
            return ""
        own = [each for each in rows if not each.is_rest or not each.findings[2:]]
        own = [each for each in own if each.kind != "intercausal"] or own
        columns = zip_longest(*map(self.direct, own))
        findings = [each for column in columns for each in column if each] or rows[0].findings[:1]
        most = min(self.most, 2 if findings[0].variable.phrases else 3)
        findings = findings[:most]
        others = [f for each in rows for f in each.reasons if f not in findings]
        # A second count, beside those in the rows, only confuses.
        said = (
            [*map(mention, findings[:2]), "other findings"]
            if others[1:]
            else [*map(mention, [*findings, *others])]
        )
        verb = f"{agreeing('speak', said)} {'for' if way > 0 else 'against'}"
        if not self.result.states:
            verb = agreeing("raise" if way > 0 else "lower", said)
        elif any(each.probability == 0 for each in rows):
            return f"{words.listing(said)} {agreeing('rule', said)} it out"
        is_indirect = self.are_indirect(findings) or not (own or self.is_led(rows[0]))
        return f"{words.listing(said)} {'indirectly ' * is_indirect}{verb} it"

    def _dismissal(self, rows: Sequence[Step]) -> str:
        causes = [each.cause for each in self.steps if each.cause and each in rows]
        rivals = words.listing(event(each.variable, each.states) for each in causes)
        rivals = f"{'other causes' if causes[1:] else 'another cause'}, {rivals},"
        if causes[2:]:  # The rows name them.
            rivals = "other causes"
        signs = {f for each in self.steps if each.way > 0 for f in each.findings}
        signs = {each for each in signs if self.result.kinds[each.name] == "diagnostic"}
        taken = [*dict.fromkeys(sign for each in causes for sign in each.signs)]
        is_all = signs <= {*taken}
        if not all(each.explains_away for each in rows):
            return f"{rivals} could also account for {'that' if is_all else self.listed(taken, 2)}"
        explains = agreeing("explain", causes)
        if not all(map(self.is_whole, rows)) and not self._is_back():
            explains = f"partly {explains}"
        elif is_all and self._net() > 0:
            explains = f"largely {explains}"
        return f"{rivals} {explains} {'that away' if is_all else f'away {self.listed(taken, 2)}'}"

    def _is_back(self) -> bool:
        return is_undone(self.result.prior, max(self.levels), self.result.posterior)

    def closing(self) -> Iterator[str]:
        if self.result.unexplained:
            yield " ".join(self._unexplained())
        yield from filter(None, [self.reasoning(), self._turn()])

    def _unexplained(self) -> Iterator[str]:
        left, gaps = self.result.unexplained, []
        shown = left[: min(MOST_UNEXPLAINED, self.most)]
        for each in shown:
            name = event(each.fault, each.states)
            fault = f"{name} ({rounded(each.probability)} likely)"
            signs = self.listed(each.findings, 3)
            if each.probability == 1:
                yield f"Known already: {name}. That explains {signs}."
            elif each.probability >= 0.5:
                also = "also " * (self.result.posterior >= 0.5)
                yield f"Probably {also}{fault}, which would explain {signs}."
            else:
                gaps.append(signs + f", possibly from {fault}" * (each.probability >= MINOR_POINTS))
        if more := [each for one in left[len(shown) :] for each in one.findings]:
            gaps.append(self.listed(more, 2))
        if gaps:
            is_live = self.result.posterior >= UNCOMMON
            lead = f"Not explained by {self.subject}" if is_live else "Still unexplained"
            yield f"{lead}: {'; '.join(gaps)}."

    def _kinds(self) -> set[str]:
        """Those of the rows that matter."""
        return {
            "intercausal"
            if each.cause and not each.cause.is_upstream
            else self.result.kinds[f.name]
            for each in self.steps
            for f in (each.findings[:1] if each.is_rest else each.findings)
            if self.matters(each)
        }

    def matters(self, step: Step) -> bool:
        return bool(step.way)

    def _pattern(self) -> str:
        if len(kinds := self._kinds()) == 1:
            return min(kinds)
        return "intercausal" if kinds == {"diagnostic", "intercausal"} else "mixed"

    def reasoning(self) -> str:
        kinds = self._kinds()
        sources = words.listing(source for kind, source in _SOURCES.items() if kind in kinds)
        return sources and f"Reasoning from {sources} ({self._pattern()})."

    def _turn(self) -> str:
        if not (turn := self.result.turn) or not (outcome := self.outcome(turn)):
            return ""
        if turn.new and turn.old:
            said = mention(turn.new)
            if said.startswith("“"):
                return f"With {said} instead of {mention(turn.old)}, {outcome}."
            return f"If {said.replace(' = ', ' were ')} instead, {outcome}."
        if turn.new:
            return f"Worth checking: with {mention(turn.new)}, {outcome}."
        assert turn.old
        return f"Without {mention(turn.old)}, {outcome}."

    def outcome(self, turn: Turn) -> str:
        subject = self.subject if self.result.unexplained else "it"
        return f"{subject} would be {self.amount(turn.probability)}"
