"""The account in words: a headline and closing lines around its rows.

The shell, the page and the report show the same sentences.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from abduce.explain.account import LEAST_STEP, MINOR_POINTS, NEARLY_SURE, Step
from abduce.explain.doubts import Turn
from abduce.explain.hypothesis import side
from abduce.explain.why import Explanation
from abduce.model.stages import Copy
from abduce.support import words
from abduce.views.account_rows import UNCOMMON, Entry, Rows, event, is_undone, mention, rounded
from abduce.views.text import DOWN, NAME, QUIET, UP, Line, Part, paragraph, table
from abduce.views.wording import agreeing

MOST_LINES = 14
MOST_NAMED = 4
MOST_UNEXPLAINED = 2
MOST = 0.6
"""Of the whole move, for a reason to be the main one."""
LARGE = 0.1
"""A setback of so many points is named in the headline."""
RARE = 0.02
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
    """Long lists of findings are cut shorter until it all fits, and then the pattern goes."""
    for most in range(MOST_NAMED, -1, -1):
        teller = kind(explanation, max(most, 1))
        headline, rows, closing = teller.told()
        closing = [each for each in closing if most or each != teller.reasoning()]
        drawn: list[Line] = [
            *paragraph(headline, width, look=NAME),
            *column(((row.sign, row.value, row.text) for row in rows), width),
            *(line for each in closing for line in paragraph(each, width)),
        ]
        if len(drawn) <= MOST_LINES:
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
            return f"{subject} {stands}: {reason}."
        if result.against:
            return self._objection(subject)
        answer = f"{stands}{self._reason()}."
        is_only = [each.name for each in result.variables.values() if each.faults] == [
            variable.name
        ]
        if not result.is_leading or is_only or (result.is_suspect and result.posterior >= 0.5):
            return f"{subject} {answer}"
        if result.is_suspect and result.posterior >= UNCOMMON and result.strength > 0:
            return f"The best lead so far, {subject}, {answer}"
        if variable.faults:
            other = "other " * result.has_known_fault
            return f"No {other}fault stands out. The likeliest, {subject}, {answer}"
        if result.is_suspect and result.strength > 0:
            return f"No cause stands out. The best lead, {subject}, {answer}"
        return f"{subject} {answer} The findings change nothing else as much."

    def act(self, name: str) -> str:
        """What holds this variable at one value, if anything does."""
        for each in self.result.fixed:
            if each.name == name:
                verb = self.result.acts.get(name)
                return f"{self.held(each)} was {verb}" if verb else f"{each} is set"
        return ""

    def strongest(self, way: int) -> Step | None:
        """What matters given everything else, and not what happens to come first."""
        rows = [each for each in self.steps if side(each.strength) == way]
        rows = [each for each in rows if each.way] or rows
        most = max((way * each.strength for each in rows), default=0)
        rows = [each for each in rows if not each.is_rest or way * each.strength == most]
        if way > 0 and self.result.states:
            # A row that only turns the nearly sure into the certain is not the reason.
            rows = [each for each in rows if self.before(each) <= NEARLY_SURE] or rows
        return max(rows, key=lambda each: (way * each.last, way * each.strength), default=None)

    def _because(self, step: Step) -> str:
        """That row; and if it is not most of the move, the other direct ones that go its way."""
        alike = [each for each in self.steps if side(each.strength) == side(step.strength)]

        def is_most(rows: Sequence[Step]) -> bool:
            """Both in odds and in the points that the reader sees."""
            strength, points = sum(each.strength for each in rows), sum(map(self.points, rows))
            is_longest = points >= sum(map(self.points, alike)) * MOST
            return is_longest and abs(strength) >= abs(self.result.strength) * MOST

        rows = [step]
        if step.cause or not is_most(rows):
            rows += (each for each in alike if each.way and each is not step)
        # Ruling out a rival is no reason by itself: it only leaves the signs to this cause.
        eased = [each for each in rows if each.way > 0 and each.cause and each.cause.is_rival]
        direct = [each for each in rows if each not in eased and not each.is_rest]
        if not direct and step.is_rest and len(step.findings) > 2:
            return f"as small effects add up, the largest from {mention(step.findings[0])}"
        columns = zip_longest(*map(self.direct, direct or [step]))
        findings = [each for column in columns for each in column if each]
        most = min(self.most, 2 if self.subject.startswith("“") else 3)
        reasons = self.listed(findings, most)
        is_all = len(alike) <= max(len(direct), 1)
        is_main = is_all or is_most(direct)
        # A second count, beside those in the rows, only confuses.
        if len(findings) > most or not (is_main or eased):
            reasons = f"{self.listed(findings[: min(most, 2)], 2)}, among others"
        if eased and direct:
            return f"because of {reasons}, and because other causes have become less likely"
        return (
            f"{'mainly ' * (is_main and not is_all and len(findings) <= most)}because of {reasons}"
        )

    def _reason(self, despite: bool = True) -> str:
        result = self.result
        pro, con = self.strongest(1), self.strongest(-1)
        is_far = bool(result.states) and abs(result.posterior - result.prior) >= MINOR_POINTS
        is_unopposed = len({side(each.strength) for each in self.steps if self.shows(each)}) == 1
        is_moved = is_far or is_unopposed or abs(result.strength) >= LEAST_STEP
        way = side(result.strength) * is_moved
        is_halved = result.posterior < (result.prior + max(self.levels)) / 2
        is_lost = way <= 0 or (is_halved and result.posterior < LARGE)
        if con and con.explains_away and result.posterior < 0.5 and is_lost:
            return f": {self._dismissal()}"
        if main := pro if way > 0 else con if way < 0 else None:
            moved = f"{'up' if way > 0 else 'down'} from {self.start}"
            reason = f", {moved}, {self._because(main)}"
            if despite and main is pro and con and self.points(con) > LARGE:
                if con.explains_away:
                    reason += f", although {self._dismissal(is_introduced=True)}"
                elif not con.cause and not con.is_rest:
                    reason += f", despite {self.listed(con.reasons, 1)}"
            return reason if self.start != self.now else ", as before"
        if pro and con and self.shows(pro) and self.shows(con):
            return ": the findings for and against it about cancel out"
        return ": the findings say little about it"

    def _objection(self, subject: str) -> str:
        result, con = self.result, self.strongest(-1)
        is_likely = result.posterior >= 0.5
        stands = f"{subject} is {'in fact ' * is_likely}{self.now} likely"
        if not con or not con.way:
            sequel = "; it was just unlikely to begin with" * (
                result.posterior < 0.5 and result.prior < UNCOMMON
            )
            return f"{stands}{self._reason()}. Nothing speaks strongly against it{sequel}."
        reason = f"{self.listed(con.reasons, 2)} {agreeing('speak', con.reasons)} against it"
        if con.explains_away:
            reason = self._dismissal(is_introduced=is_likely)
        if is_likely:
            return f"{stands}{self._reason(despite=False)}, although {reason}."
        start = f"it is uncommon to begin with ({self.start}), and " * (result.prior < UNCOMMON)
        if start and result.posterior > (result.prior + max(self.levels)) / 2 > result.prior:
            return f"{stands}: {start}the signs are not enough."
        if abs(result.strength) < LEAST_STEP and not con.explains_away:
            return f"{stands}: {start}the findings for and against it about cancel out."
        is_rare = max(self.levels) < RARE
        return f"{stands}: {'it is rare to begin with, and ' * is_rare}{reason}."

    def _dismissal(self, is_introduced: bool = False) -> str:
        causes = [each.cause for each in self.steps if each.cause and each.explains_away]
        taken = [*dict.fromkeys(sign for each in causes for sign in each.signs)]
        signs = {f for each in self.steps if each.way > 0 for f in each.findings}
        signs = {each for each in signs if self.result.kinds[each.name] == "diagnostic"}
        whole = (each.cause for each in self.steps if each.explains_away and self.is_whole(each))
        is_whole = signs <= {sign for each in whole if each for sign in each.signs}
        is_whole |= is_undone(self.result.prior, max(self.levels), self.result.posterior)
        rivals = words.listing(event(each.variable, each.states) for each in causes)
        if not rivals.startswith("“"):
            rivals = f"{'other causes' if causes[1:] else 'another cause'}, {rivals},"
        explains = f"{rivals} {'partly ' * (not is_whole)}{agreeing('explain', causes)}"
        if is_introduced:
            return f"{explains} that away"
        named = sorted(signs.union(taken), key=lambda each: (each not in taken, each.name))
        if len(named) > 1 and (named[2:] or rivals.startswith("“")):
            return f"there are signs of it, but {explains} them away"
        return f"{self.listed(named, 2)} would suggest it, but {explains} that away"

    def closing(self) -> Iterator[str]:
        if self.result.unexplained:
            yield " ".join(self._unexplained())
        yield from filter(None, [self.reasoning(), self._turn()])

    def _unexplained(self) -> Iterator[str]:
        left = self.result.unexplained
        shown = left[: min(MOST_UNEXPLAINED, self.most)]
        for at, each in enumerate(shown):
            name = event(each.fault, each.states)
            fault = f"{name} ({rounded(each.probability)} likely)"
            signs = self.listed(each.findings, 3)
            gap = f", which {self.subject} does not" * (not at)
            if each.probability == 1:
                yield f"Known already: {name}. That explains {signs}{gap}."
            elif each.probability >= 0.5:
                yield f"Probably also {fault}: that would explain {signs}{gap}."
            else:
                due = f", which may be due to {fault}" * (each.probability > 0)
                yield f"Not explained by {self.subject}: {signs}{due}."
        if more := sum(len(each.findings) for each in left[len(shown) :]):
            yield f"That leaves {words.count(more, 'more abnormal finding')}."

    def reasoning(self) -> str:
        """The pattern of the rows that matter."""
        kinds = {
            "intercausal"
            if each.cause and not each.cause.is_upstream
            else self.result.kinds[f.name]
            for each in self.steps
            for f in (each.findings[:1] if each.is_rest else each.findings)
            if each.way
        }
        sources = words.listing(source for kind, source in _SOURCES.items() if kind in kinds)
        pattern = "intercausal" if kinds == {"diagnostic", "intercausal"} else "mixed"
        return (
            sources and f"Reasoning from {sources} ({min(kinds) if len(kinds) == 1 else pattern})."
        )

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
