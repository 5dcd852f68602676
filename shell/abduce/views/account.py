"""The account in words. The shell, the page and the report show the same sentences.

An author's phrase may be a clause or a noun, so inside a sentence it is quoted and never inflected.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from abduce.explain.account import LEAST_STEP, MINOR_POINTS, NEARLY_SURE, Cause, Step
from abduce.explain.doubts import Turn
from abduce.explain.hypothesis import divided, side, weight
from abduce.explain.why import NOTHING_WRONG, Explanation
from abduce.model.findings import Finding
from abduce.model.stages import Copy
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.numbers import percent
from abduce.views.text import DOWN, NAME, QUIET, UP, Line, Part, paragraph, table
from abduce.views.wording import agreeing, amount

MOST_LINES = 14
MOST_NAMED = 4
MOST_UNEXPLAINED = 2
MOST = 0.6
"""Of the whole move, for a reason to be the main one."""
VISIBLE = 0.03
"""Nobody calls a step of so many points little difference."""
LARGE = 0.1
"""A setback of so many points is named in the headline."""
UNCOMMON, RARE = 0.25, 0.02
_BEFORE = "before the repair"
_MARKS = {"+": ("↑ to", UP), "-": ("↓ to", DOWN)}
"""A bare + or - makes the running total pass for the size of the step."""
_SOURCES = {
    "causal": "causes",
    "common cause": "shared causes",
    "diagnostic": "signs",
    "intercausal": "rivals",
}


class Entry(NamedTuple):
    sign: str
    """`+`, `-`, or nothing."""
    level: float
    value: str
    text: str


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


def event(variable: Variable, states: Sequence[str]) -> str:
    """The author's phrase for a state, or else its name as the shell takes it."""
    phrases = dict(variable.phrases)
    if states and all(each in phrases for each in states):
        when = f" ({variable.when})" if isinstance(variable, Copy) and variable.when else ""
        return f"“{words.either([phrases[each].removesuffix(when) for each in states])}{when}”"
    return named(variable, states)


def named(variable: Variable, states: Sequence[str]) -> str:
    is_yes = tuple(states) == variable.faults == (variable.yes,)
    is_plain = not states or (is_yes and not variable.shown.islower())
    return variable.shown if is_plain else f"{variable.shown} = {' or '.join(states)}"


def _mention(finding: Finding) -> str:
    """Always with its state, since a bare `PrtFile` does not say what was seen."""
    variable, state = finding.variable, finding.state
    if finding.kind == "likelihood":
        return f"the report on {variable.shown}"
    if state is not None and state in dict(variable.phrases):
        return event(variable, [state])
    if finding.reading is not None:
        return f"{variable.shown} = {variable.measure(finding.reading)}"
    return variable.shown + str(finding).removeprefix(variable.name)


def _sounds_fine(finding: Finding) -> bool:
    """Given as a sign of a fault, such a finding looks like a slip."""
    return not finding.variable.phrases and (finding.state or "").casefold() in NOTHING_WRONG


def _is_live(cause: Cause) -> bool:
    return max(cause.before, cause.after) >= UNCOMMON


def rounded(probability: float) -> str:
    return ">99.9%" if 0.999 < probability < 1 else percent(probability)


def is_undone(start: float, peak: float, end: float) -> bool:
    return end - start < (peak - start) / 10


class Teller:
    """`most` is the number of findings that a list may name."""

    def __init__(self, explanation: Explanation, most: int) -> None:
        self.result, self.most, self.steps = explanation, most, explanation.account
        self.subject = event(explanation.variables[explanation.variable], explanation.states)
        self.start, self.now = map(self.amount, (explanation.prior, explanation.posterior))
        self.levels = [explanation.prior, *(each.probability for each in self.steps)]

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

    def amount(self, value: float) -> str:
        return rounded(value) if self.result.states else amount(self.result, value)

    def listed(self, findings: Sequence[Finding], most: int, joiner: str = "and") -> str:
        """For a sentence."""
        most = min(most, self.most)
        is_few = len(findings) <= max(most, 2 * (self.most > 1))
        said = [*map(_mention, findings if is_few else findings[: max(1, most - 1)])]
        if more := len(findings) - len(said):
            said.append(words.count(more, "more finding"))
        return words.listing(said, joiner)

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
                return f"{self._held(each)} was {verb}" if verb else f"{each} is set"
        return ""

    def _held(self, setting: Finding) -> str:
        return setting.name if self.result.acts.get(setting.name) == "repaired" else str(setting)

    def strongest(self, way: int) -> Step | None:
        """What matters given everything else, and not what happens to come first."""
        rows = [each for each in self.steps if side(each.strength) == way]
        rows = [each for each in rows if each.way] or rows
        most = max((way * each.strength for each in rows), default=0)
        rows = [each for each in rows if not each.is_rest or way * each.strength == most]
        if way > 0 and self.result.states:
            # A row that only turns the nearly sure into the certain is not the reason.
            rows = [each for each in rows if self._before(each) <= NEARLY_SURE] or rows
        return max(rows, key=lambda each: (way * each.last, way * each.strength), default=None)

    def _before(self, step: Step) -> float:
        return self.levels[self.steps.index(step)]

    def _direct(self, step: Step) -> Sequence[Finding]:
        """Listed beside a sign, a finding about another cause would pass for one."""
        kinds = self.result.kinds
        return [each for each in step.reasons if kinds[each.name] != "intercausal"] or step.reasons

    def _points(self, step: Step) -> float:
        return abs(step.probability - self._before(step))

    def _because(self, step: Step) -> str:
        """That row; and if it is not most of the move, the other direct ones that go its way."""
        alike = [each for each in self.steps if side(each.strength) == side(step.strength)]

        def is_most(rows: Sequence[Step]) -> bool:
            """Both in odds and in the points that the reader sees."""
            strength, points = sum(each.strength for each in rows), sum(map(self._points, rows))
            is_longest = points >= sum(map(self._points, alike)) * MOST
            return is_longest and abs(strength) >= abs(self.result.strength) * MOST

        rows = [step]
        if step.cause or not is_most(rows):
            rows += (each for each in alike if each.way and each is not step)
        # Ruling out a rival is no reason by itself: it only leaves the signs to this cause.
        eased = [each for each in rows if each.way > 0 and each.cause and each.cause.is_rival]
        direct = [each for each in rows if each not in eased and not each.is_rest]
        if not direct and step.is_rest and len(step.findings) > 2:
            return f"as small effects add up, the largest from {_mention(step.findings[0])}"
        columns = zip_longest(*map(self._direct, direct or [step]))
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
            if despite and main is pro and con and self._points(con) > LARGE:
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

    def shows(self, step: Step) -> bool:
        """Whether a reader sees the column move there, by itself or beside the other rows."""
        before = self._before(step)
        if step.way or not self.result.states:
            return bool(step.way)
        if self._points(step) >= VISIBLE or min(before, step.probability) > NEARLY_SURE:
            return self._points(step) >= VISIBLE
        is_much = self._points(step) >= (max(self.levels) - min(self.levels)) / 4
        is_beside = is_much and any(each.way for each in self.steps)
        return bool(side(step.strength)) and (is_beside or abs(step.strength) >= LEAST_STEP)

    def _dismissal(self, is_introduced: bool = False) -> str:
        causes = [each.cause for each in self.steps if each.cause and each.explains_away]
        taken = [*dict.fromkeys(sign for each in causes for sign in each.signs)]
        signs = {f for each in self.steps if each.way > 0 for f in each.findings}
        signs = {each for each in signs if self.result.kinds[each.name] == "diagnostic"}
        whole = (each.cause for each in self.steps if each.explains_away and self._is_whole(each))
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

    def _is_whole(self, step: Step) -> bool:
        """Whether the signs keep under a quarter of their force, or next to none of their rise."""
        left = (step.cause and step.cause.left) or 0
        return left <= 0.25 or self.undoes(step)

    def undoes(self, step: Step) -> bool:
        return is_undone(self.result.prior, self._before(step), step.probability)

    def explains(self, step: Step) -> str:
        return f"{'partly ' * (not self._is_whole(step))}explains away"

    def rows(self) -> Iterator[Entry]:
        if self.steps:
            yield Entry("", self.result.prior, self.start, self.beginning())
        for step in self.steps:
            before, after = map(self.amount, (self._before(step), step.probability))
            sign = ("+" if step.strength > 0 else "-") * (self.shows(step) and before != after)
            yield Entry(sign, step.probability, after, self.row(step))

    def beginning(self) -> str:
        by_verb: dict[str, list[str]] = {}
        for each in self.result.fixed:
            by_verb.setdefault(self.result.acts.get(each.name, "set"), []).append(self._held(each))
        held = words.listing(f"{words.listing(n, most=2)} {verb}" for verb, n in by_verb.items())
        return "before any findings" + f", with {held}" * bool(held)

    def row(self, step: Step) -> str:
        if not self.shows(step):
            return self.lesser(step, "make", "little difference")
        # A shared cause that stays unlikely is only the route, and no reason.
        if (cause := step.cause) and (cause.is_rival or (cause.is_upstream and _is_live(cause))):
            return self._about_cause(step, cause)
        verb = "raise" if step.strength > 0 else "lower"
        if not step.way:
            is_little = abs(weight(divided(step.probability, self._before(step)))) < LEAST_STEP
            extent = "a little" if is_little else "somewhat"
            return self.lesser(step, verb, f"it {extent}")
        if step.is_rest and len(step.findings) > 2:
            return self.lesser(step, f"together {verb}", f"it{self._led_by(step)}")
        note, fit = "", "better" if step.way > 0 else "less well"
        if cause and cause.signs:
            signs = f"{self._signs(step, cause)} {agreeing('fit', cause.signs)}"
            note = f"in that light, {signs} it {fit}"
        elif step.contrary == len(step.findings):
            note = "taken together" * (step.contrary > 1)
        elif step.kind == "intercausal":
            note = f"in that light, the signs above fit it {fit}"
        elif step.kind == "diagnostic" and step.way > 0 and all(map(_sounds_fine, step.reasons)):
            note = f"more common with {self.subject}"
        elif step.via and step.kind == "common cause":
            note = f"through {self.result.variables[step.via].shown}, which affects both"
        elif step.via and self.most > 1 and not step.findings[0].variable.phrases:
            note = f"through {self.result.variables[step.via].shown}"
        said = self._names(self._direct(step)) + f" ({note})" * bool(note)
        if indirect := len(step.reasons) - len(self._direct(step)):
            said += f", helped by {words.count(indirect, 'finding')} about other causes"
        if contrary := step.findings[len(step.reasons) :]:
            said += f", outweighing {self.listed(contrary, 1)}"
        return said

    def _led_by(self, step: Step) -> str:
        if self.result.kinds[step.findings[0].name] == "intercausal":
            return ", by what they say of other causes"
        return f", led by {_mention(step.findings[0])}"

    def lesser(self, step: Step, verb: str, how: str) -> str:
        """The last row counts the findings that have no bearing too."""
        count = len(step.findings) + len(self.result.irrelevant) * (step is self.steps[-1])
        if count == 1:
            return f"{_mention(step.findings[0])} {verb}s {how}"
        return f"{'the remaining ' * (len(self.steps) > 1)}{count:,} findings {verb} {how}"

    def _names(self, findings: Sequence[Finding]) -> str:
        """A list that stands by itself, where phrases need no quotes."""
        said = list(map(_mention, findings))
        names = [each[1:-1] if each.startswith("“") else each for each in said]
        joint = ", " if names == said else "; "
        if len(names) <= self.most:
            return joint.join(names)
        shown = max(1, self.most - 1)
        return f"{joint.join(names[:shown])}{joint.strip(', ')} and {len(names) - shown:,} more"

    def _about_cause(self, step: Step, cause: Cause) -> str:
        name, rose = event(cause.variable, cause.states), cause.after > cause.before
        moved = f"{name} ({rounded(cause.after)} likely)"
        is_few = len(cause.clues) == len(step.findings) <= min(2, self.most)
        clues = cause.clues if is_few else cause.clues[:1] or step.findings
        signs, subject = self._signs(step, cause), self.listed(clues, 2)
        if others := len(step.findings) - len(clues):
            subject += f" and {words.count(others, 'more finding')} together"
        elif not cause.clues:
            subject = (
                f"{len(clues):,} other findings together" if clues[2:] else f"{subject} indirectly"
            )
        is_seen = (
            len(step.findings) == 1 and clues[0].name == cause.variable.name and clues[0].is_hard
        )
        if step.explains_away:
            role = f"which {self.explains(step)} {signs}"
        elif cause.is_rival and rose:
            role = f"which could also have caused {signs}"
        elif cause.is_rival and is_seen:
            return f"{subject} rules out another cause of {signs}"
        elif cause.is_rival:
            rival = (
                f"other causes (such as {name})"
                if cause.is_one_of_many
                else f"another cause ({name})"
            )
            counts = agreeing("count", step.findings)
            own = "this one" if self.subject.startswith("“") else self.subject
            return f"{subject} {counts} against {rival}, leaving {own} more likely"
        else:
            role = f"which makes {self.subject}" if rose or is_seen else f"so {self.subject} is"
            role += f" {'more' if step.way > 0 else 'less'} likely"
        if is_seen and role.startswith("which"):
            return subject + role.removeprefix("which")
        if not is_seen:
            verb, how = ("point", "to") if rose else ("speak", "against")
            subject += f" {agreeing(verb, step.findings)} {how} {moved}"
        return f"{subject}, {role}"

    def _signs(self, step: Step, cause: Cause) -> str:
        if len(cause.signs) < 2:
            return self.listed(cause.signs, 1)
        above = {f for each in self.steps[: self.steps.index(step)] for f in each.findings}
        above = {f for f in above if self.result.kinds[f.name] == "diagnostic"}
        return "the signs above" if above == set(cause.signs) else self.listed(cause.signs, 2)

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
            said = _mention(turn.new)
            if said.startswith("“"):
                return f"With {said} instead of {_mention(turn.old)}, {outcome}."
            return f"If {said.replace(' = ', ' were ')} instead, {outcome}."
        if turn.new:
            return f"Worth checking: with {_mention(turn.new)}, {outcome}."
        assert turn.old
        return f"Without {_mention(turn.old)}, {outcome}."

    def outcome(self, turn: Turn) -> str:
        subject = self.subject if self.result.unexplained else "it"
        return f"{subject} would be {self.amount(turn.probability)}"
