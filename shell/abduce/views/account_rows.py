"""The rows of an account in words.

An author's phrase may be a clause or a noun, so inside a sentence it is quoted and never inflected.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from abduce.explain.account import LEAST_STEP, NEARLY_SURE, Cause, Step
from abduce.explain.hypothesis import divided, side, weight
from abduce.explain.why import Explanation
from abduce.model.findings import Finding
from abduce.model.stages import Copy
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.numbers import percent
from abduce.views.wording import agreeing, amount

VISIBLE = 0.03
"""Nobody calls a step of so many points little difference."""
LARGE = 0.1
"""A move of so many points must not go unmentioned."""
UNCOMMON = 0.25 - 1e-9
"""One of four even chances is not under this, however its sum was rounded."""
MOST_TIMES = 1000


class Entry(NamedTuple):
    sign: str
    """`+`, `-`, or nothing."""
    level: float
    value: str
    text: str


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


def mention(finding: Finding) -> str:
    """Always with its state, since a bare `PrtFile` does not say what was seen."""
    variable, state = finding.variable, finding.state
    if finding.kind == "likelihood":
        return f"the report on {variable.shown}"
    if state is not None and state in dict(variable.phrases):
        return event(variable, [state])
    if finding.reading is not None:
        return f"{variable.shown} = {variable.measure(finding.reading)}"
    return variable.shown + str(finding).removeprefix(variable.name)


def _is_evident(sign: Finding, way: int) -> bool:
    """Nobody asks why a sign that is there speaks for its cause, or one that the author words."""
    variable = sign.variable
    return bool(variable.phrases) or sign.state == (variable.yes if way > 0 else variable.no)


def _is_live(cause: Cause) -> bool:
    return max(cause.before, cause.after) >= UNCOMMON


def rounded(probability: float) -> str:
    return ">99.9%" if 0.999 < probability < 1 else percent(probability)


def is_undone(start: float, peak: float, end: float) -> bool:
    return end - start < (peak - start) / 10


class Rows:
    """`most` is the number of findings that a list may name. At 0 that is one, in terse rows."""

    def __init__(self, explanation: Explanation, most: int) -> None:
        self.result, self.steps = explanation, explanation.account
        self.most, self.is_terse = max(most, 1), not most
        self.subject = event(explanation.variables[explanation.variable], explanation.states)
        self.start, self.now = map(self.amount, (explanation.prior, explanation.posterior))
        self.levels = [explanation.prior, *(each.probability for each in self.steps)]

    def amount(self, value: float) -> str:
        return rounded(value) if self.result.states else amount(self.result, value)

    def listed(self, findings: Sequence[Finding], most: int) -> str:
        """For a sentence."""
        most = min(most, self.most)
        is_few = len(findings) <= max(most, 2 * (self.most > 1))
        said = [*map(mention, findings[: max(1, most - 1)])]
        whole = words.listing(map(mention, findings))
        cut = words.listing([*said, words.count(len(findings) - len(said), "more finding")])
        return whole if is_few else min(whole, cut, key=len)

    def held(self, setting: Finding) -> str:
        return setting.name if self.result.acts.get(setting.name) == "repaired" else str(setting)

    def before(self, step: Step) -> float:
        return self.levels[self.steps.index(step)]

    def direct(self, step: Step) -> Sequence[Finding]:
        """Listed beside a sign, a finding about another cause would pass for one."""
        return [each for each in step.reasons if not self.are_indirect([each])] or step.reasons

    def are_indirect(self, findings: Sequence[Finding]) -> bool:
        return all(self.result.kinds[each.name] == "intercausal" for each in findings)

    def points(self, step: Step) -> float:
        return abs(step.probability - self.before(step))

    def shows(self, step: Step) -> bool:
        """Whether a reader sees the column move there, by itself or beside the other rows."""
        before = self.before(step)
        if step.way or not self.result.states:
            return bool(step.way)
        if self.points(step) >= VISIBLE or min(before, step.probability) > NEARLY_SURE:
            return self.points(step) >= VISIBLE
        is_much = self.points(step) >= (max(self.levels) - min(self.levels)) / 4
        is_beside = is_much and any(each.way for each in self.steps)
        return bool(side(step.strength)) and (is_beside or abs(step.strength) >= LEAST_STEP)

    def is_whole(self, step: Step) -> bool:
        """Whether the signs keep under a quarter of their force, or next to none of their rise."""
        left = (step.cause and step.cause.left) or 0
        return left <= 0.25 or self.undoes(step)

    def undoes(self, step: Step) -> bool:
        return is_undone(self.result.prior, self.before(step), step.probability)

    def explains(self, step: Step) -> str:
        return f"{'partly ' * (not self.is_whole(step))}explains away"

    def rows(self) -> Iterator[Entry]:
        if self.steps:
            yield Entry("", self.result.prior, self.start, self.beginning())
        for step in self.steps:
            before, after = map(self.amount, (self.before(step), step.probability))
            sign = ("+" if step.strength > 0 else "-") * (self.shows(step) and before != after)
            yield Entry(sign, step.probability, after, self.row(step))

    def beginning(self) -> str:
        by_verb: dict[str, list[str]] = {}
        for each in self.result.fixed:
            by_verb.setdefault(self.result.acts.get(each.name, "set"), []).append(self.held(each))
        held = words.listing(f"{words.listing(n, most=2)} {verb}" for verb, n in by_verb.items())
        return "before any findings" + f", with {held}" * bool(held)

    def row(self, step: Step) -> str:
        if not self.shows(step):
            return self.lesser(step, "make", "little difference")
        # A shared cause that stays unlikely is only the route, and no reason.
        is_about = step.kind == "intercausal" or (step.cause and step.cause.is_upstream)
        if (cause := step.cause) and (cause.is_rival or (is_about and _is_live(cause))):
            return self.about_cause(step, cause)
        verb = "raise" if step.strength > 0 else "lower"
        if not step.way:
            is_little = abs(weight(divided(step.probability, self.before(step)))) < LEAST_STEP
            extent = "a little" if is_little else f"somewhat{self.led_by(step)}"
            return self.lesser(step, verb, f"it {extent}")
        if step.is_rest and len(step.findings) > 2:
            return self.lesser(step, f"together {verb}", f"it{self.led_by(step)}")
        if step.kind == "intercausal":
            return f"{self.listed(step.findings, 3)} indirectly {agreeing(verb, step.findings)} it"
        if step.contrary and self.are_indirect(step.reasons):
            return f"{self.listed(step.findings, 3)} {verb} it, but only in combination"
        said = self.names(step.reasons) + self._note(step)
        if contrary := step.findings[len(step.reasons) :]:
            said += f", outweighing {self.listed(contrary, 1)}"
        return said

    def _note(self, step: Step) -> str:
        """Where the link is not evident, its route, or the likelihood ratio behind the step.

        Below the first row that ratio would depend on the rows above, which is slow to read.
        """
        via = f"through {self.result.variables[step.via].shown}" if step.via else ""
        if any(self.are_indirect([each]) for each in step.reasons):
            return " (partly indirect)"
        is_plain = step.kind == "causal" or all(_is_evident(f, step.way) for f in step.reasons)
        if is_plain or step.contrary or self.most == 1:
            return ""
        if step is not self.steps[0] or not self.result.states or math.isinf(step.strength):
            return f" ({via})" * bool(via and not self.result.states)
        times = math.exp(min(abs(step.strength), math.log(MOST_TIMES)))
        figure = f"{times:.1f}" if times < 2.95 else f"{float(f'{round(times):.2g}'):,.0f}"
        often = f"{'over ' * (round(times) == MOST_TIMES)}{figure} times"
        often += " as common" if step.way > 0 else " rarer"
        together = "together " * (len(step.findings) > 1)
        return f" ({together}{often} with {'it' if self.subject.startswith('“') else self.subject})"

    def led_by(self, step: Step) -> str:
        if not step.findings[1:]:
            return ""
        return f", led by {mention(step.findings[0])}" if self.is_led(step) else ", indirectly"

    def is_led(self, step: Step) -> bool:
        """Among many weak findings, only a cause or a sign is worth singling out."""
        return self.result.kinds[step.findings[0].name] in ("causal", "diagnostic")

    def lesser(self, step: Step, verb: str, how: str) -> str:
        """The last row counts the findings that have no bearing too."""
        count = len(step.findings) + len(self.result.irrelevant) * (step is self.steps[-1])
        if count == 1:
            return f"{mention(step.findings[0])} {verb}s {how}"
        return f"the {'remaining ' * (len(self.steps) > 1)}{count:,} findings {verb} {how}"

    def names(self, findings: Sequence[Finding]) -> str:
        """A list that stands by itself, where phrases need no quotes."""
        said = list(map(mention, findings))
        names = [each[1:-1] if each.startswith("“") else each for each in said]
        joint = ", " if names == said else "; "
        if len(names) <= max(self.most, 2):
            return joint.join(names)
        shown = max(1, self.most - 1)
        return f"{joint.join(names[:shown])}{joint.strip(', ')} and {len(names) - shown:,} more"

    def about_cause(self, step: Step, cause: Cause) -> str:
        name, rose = event(cause.variable, cause.states), cause.after > cause.before
        # A cause that was seen needs no other clue.
        seen = [each for each in cause.clues if each.name == cause.variable.name and each.is_hard]
        findings = (*seen,) or cause.clues or step.findings
        others = [each for each in step.findings if each not in findings]
        # Findings that each pull the row's way speak against some rival, if not against this one.
        if cause.is_rival and not (rose or seen or step.is_rest or step.contrary):
            findings = (*findings, *others)
        subject = self.listed(findings, 2 if others else 3)
        also = ""
        if others and others[0] not in findings:
            # They are no signs of this cause, so they are not listed as such.
            more = f"{len(others)} more findings" if others[1:] else mention(others[0])
            also = f" (this step also counts {more})"
        signs, speaks = self._signs(step, cause), agreeing("speak", findings)
        is_seen = (
            not findings[1:] and findings[0].name == cause.variable.name and findings[0].is_hard
        )
        if cause.is_rival and not rose:
            if cause.final >= UNCOMMON:
                name += f" (still {rounded(cause.final)} likely)"
            rival = f"{speaks} against {name}, another cause of {signs}"
            if is_seen:
                rival = f"rules out another cause of {signs}"
            elif cause.is_one_of_many or (others and not also):
                rival = f"{speaks} against other causes, such as {name}"
            return f"by elimination: {subject}" + f" {rival}{also}" * (not self.is_terse)
        if self.is_terse and cause.is_rival and not is_seen:
            speaks = f"{'indirectly ' * (not cause.clues)}{speaks}"
            return f"{subject} {speaks} for {name} instead{also}"
        if step.explains_away:
            role = f"which {self.explains(step)} {signs}"
        elif cause.is_rival:
            role = f"which could also have caused {signs}"
        else:
            # A row that is no sign and no cause only changes what the rows above say.
            how = "indirectly " * (not cause.is_upstream)
            role = f"{how}makes {self.subject} {'more' if step.way > 0 else 'less'} likely"
            role = f"which {role}" if rose or is_seen else f"and that {role}"
        if is_seen:
            return subject + role.removeprefix("which") + also
        verb = f"{agreeing('point', findings)} to" if rose else f"{speaks} against"
        if not cause.clues:
            verb = f"indirectly {speaks} {'for' if rose else 'against'}"
        figure = f"{rounded(cause.after)} likely"
        if abs(cause.final - cause.after) >= LARGE:
            figure = f"{rounded(cause.final)} likely with all the findings"
        return f"{subject} {verb} {name} ({figure}), {role}{also}"

    def _signs(self, step: Step, cause: Cause) -> str:
        if len(cause.signs) < 2:
            return self.listed(cause.signs, 1)
        above = {f for each in self.steps[: self.steps.index(step)] for f in each.findings}
        above = {f for f in above if self.result.kinds[f.name] == "diagnostic"}
        return "the signs above" if above == set(cause.signs) else self.listed(cause.signs, 2)
