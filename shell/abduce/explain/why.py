"""`why`: the account at once, and the full workings when asked for.

Every probability in either is an ordinary query.
"""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from abduce.explain.account import Step, account
from abduce.explain.doubts import NOTHING_WRONG, Turn, Unexplained, turn, unexplained
from abduce.explain.hypothesis import NOTHING, Hypothesis, Posteriors
from abduce.explain.traces import Trace
from abduce.explain.trails import KINDS, Kind, Trails, is_fixed, label, pattern_of, setting
from abduce.inference.exact.engine import ExactEngine
from abduce.model.arrays import ratio
from abduce.model.findings import Finding, Findings, is_settled
from abduce.model.stages import taken_out
from abduce.model.variable import Variable
from abduce.support.caching import cached_property
from abduce.support.errors import AbduceError, TooLarge
from abduce.support.result import Result

if TYPE_CHECKING:
    from abduce.explain.ledger import Remainder, Row
    from abduce.explain.workings import Workings

Named = str | tuple[str, ...] | None
"""A state, several that count as one, or None to have one chosen."""

_OPEN_ROOTS, _MOST_ROOTS = 8, 300
"""More than an account has rows for; and as many as can be weighed in a few seconds."""


@dataclass(frozen=True)
class Explanation(Result):
    variable: str
    states: tuple[str, ...]
    """One, or a fault's grades. A real variable has none: `prior` and `posterior` are means."""
    versus: tuple[str, tuple[str, ...]] | None
    """B and its states. Every probability of A is then its share, P(A) / (P(A) + P(B))."""
    chances: tuple[float, ...]
    """P(A) and P(B) themselves, where there is a B."""
    prior_chances: tuple[float, ...]
    prior: float
    posterior: float
    strength: float
    """The whole move, on the scale of `Step.strength`."""
    pattern: str
    kinds: Mapping[str, Kind]
    """The kind of every relevant finding."""
    account: tuple[Step, ...]
    turn: Turn | None
    """What could change the answer."""
    unexplained: tuple[Unexplained, ...]
    """Looked for only if the subject is the leading fault."""
    screened_off: tuple[str, ...]
    """Findings that would matter but for other findings."""
    unlinked: tuple[str, ...]
    """The other irrelevant findings."""
    fixed: tuple[Finding, ...]
    """Causes that have one possible value, in the prior too: interventions, as a rule."""
    acts: Mapping[str, str]
    """`repaired` or `decided`, for those of them that were not simply set."""
    deviations: tuple[float, float] | None
    """A real variable's prior and posterior standard deviation."""
    irrelevant: tuple[str, ...]
    is_leading: bool
    """Whether it was chosen for the user: the leading fault, or else what moved most."""
    has_known_fault: bool
    """Whether a finding settles that some other fault is there."""
    against: bool
    """Whether the question was what speaks against it."""
    full: bool
    """Whether its text has the workings."""
    following: tuple[str, ...]
    """The open decisions, which keep to the policy that is best for the whole case."""
    variables: Mapping[str, Variable] = field(repr=False, compare=False)
    _posteriors: Posteriors = field(repr=False, compare=False)

    @property
    def state(self) -> str | None:
        return " or ".join(self.states) if self.states else None

    @cached_property
    def workings(self) -> "Workings":
        """A comparison has none."""
        from abduce.explain.workings import Workings, workings

        return Workings() if self.versus else workings(self._posteriors, self.kinds)

    @property
    def ledger(self) -> tuple["Row", ...]:
        return self.workings.ledger

    @property
    def remainder(self) -> "Remainder | None":
        return self.workings.remainder

    @property
    def traces(self) -> tuple[Trace, ...]:
        return self.workings.traces

    @property
    def limits(self) -> tuple[str, ...]:
        return self.workings.limits

    def to_json(self) -> dict[str, Any]:
        value = "mean" if self.state is None else "probability"
        spread = zip(("prior_sd", "posterior_sd"), self.deviations or (), strict=False)
        other = self.versus and {"variable": self.versus[0], "state": " or ".join(self.versus[1])}
        return {
            "variable": self.variable,
            "state": self.state,
            **({"states": list(self.states)} if len(self.states) > 1 else {}),
            **({"versus": other} if other else {}),
            "prior": self.prior,
            "posterior": self.posterior,
            **dict(spread),
            "pattern": self.pattern,
            **({"following": list(self.following)} if self.following else {}),
            **({"fixed": list(map(str, self.fixed))} if self.fixed else {}),
            "irrelevant": list(self.irrelevant),
            "account": [step.to_json(value) for step in self.account],
            "could_change": self.turn and self.turn.to_json(value),
            "unexplained": [each.to_json() for each in self.unexplained],
            **self.workings.to_json(value, self.posterior),
        }


def why(
    engine: ExactEngine,
    findings: Findings,
    name: str,
    state: Named = None,
    *,
    versus: tuple[str, Named] | None = None,
    against: bool = False,
    full: bool = False,
    leading: bool = False,
    turns: bool = True,
    decisions: Collection[str] = (),
) -> Explanation:
    """How the findings led from a variable's prior to its posterior.

    If it is the `leading` fault, the findings that it leaves unexplained are named too. Without
    `turns`, what could change the answer is not sought.
    """
    network = engine.network
    try:
        hypothesis = _hypothesis(engine, findings, name, state)
        other = versus and _hypothesis(engine, findings, *versus)
        sides = [(each.variable, each.states) for each in (hypothesis, other) if each]
        require_answerable(sides, against, full)
        kinds = label(network, findings, name)
        pattern = pattern_of(network, findings, name, kinds)
        if other:
            theirs = label(network, findings, other.name)
            kinds = {
                each: next(kind for kind in KINDS if kind in (kinds.get(each), theirs.get(each)))
                for each in network.in_declared_order({*kinds, *theirs})
            }
            present = set(kinds.values())
            pattern = "mixed" if len(present) > 1 else next(iter(present), "prior")
        if not engine.is_possible(findings):
            engine.beliefs(findings, [name])  # Raises, in the engine's words.
        posteriors = Posteriors(engine, {each: findings[each] for each in kinds}, hypothesis, other)
        steps = account(posteriors, kinds, findings)
        everything = posteriors.everything
        if math.isnan(posteriors.value(everything)):
            raise AbduceError("no-targets", "the findings rule out both, so neither leads")
        could_change = turn(posteriors, findings) if turns else None
        left = unexplained(posteriors, findings) if leading else ()
    except TooLarge as error:
        with suppress(TooLarge):
            if held := _lesser_roots(engine, findings, name):
                known = {each: findings[each].known or 0 for each in held}
                smaller = [each.holding(known) for each in network.distributions.values()]
                engine = ExactEngine(network.replacing(smaller).intervened(held), engine.budget)
                rest = {each: findings[each] for each in findings if each not in held}
                manner = {"against": against, "full": full, "leading": leading}
                found = why(engine, rest, name, state, versus=versus, decisions=decisions, **manner)
                fixed = {
                    each.name: each for each in (*map(findings.__getitem__, held), *found.fixed)
                }
                return replace(found, fixed=tuple(fixed.values()))
        raise TooLarge(
            f"an explanation needs exact answers, and {error.message}",
            "retract some findings, or use `query` for an estimate",
        ) from None

    subjects = posteriors.subjects
    irrelevant = network.in_declared_order(findings.keys() - kinds.keys())
    linked = Trails(network, (), [*subjects, *irrelevant]).reach(subjects)
    upstream = network.in_declared_order(network.ancestors([*subjects, *kinds]))
    before, after = (posteriors.belief(name, names) for names in (NOTHING, everything))
    explanation = Explanation(
        variable=name,
        states=hypothesis.states,
        versus=(other.name, other.states) if other else None,
        chances=tuple(
            each.standings(engine, [findings], [posteriors.belief(each.name, everything)])[0].value
            for each in ((hypothesis, other) if other else ())
        ),
        prior_chances=posteriors.chances(NOTHING),
        prior=posteriors.value(NOTHING),
        posterior=posteriors.value(everything),
        strength=posteriors.strength(everything, NOTHING),
        pattern=pattern,
        kinds=kinds,
        account=steps,
        turn=could_change,
        unexplained=left,
        irrelevant=tuple(irrelevant),
        screened_off=tuple(each for each in irrelevant if each in linked),
        unlinked=tuple(each for each in irrelevant if each not in linked),
        fixed=tuple(setting(network, each) for each in upstream if is_fixed(network, each)),
        acts={part.plain: "repaired" for part in taken_out(network)}
        | dict.fromkeys(decisions, "decided"),
        deviations=(float(before[1]), float(after[1])) if hypothesis.variable.is_real else None,
        is_leading=leading,
        has_known_fault=any(
            each.variable.is_present and each.state in each.variable.faults
            for each in findings.values()
        ),
        against=against,
        full=full,
        following=network.followed,
        variables=network.variables,
        _posteriors=posteriors,
    )
    if full:
        _ = explanation.workings  # Now, while progress is shown and a refusal is expected.
    return explanation


def _lesser_roots(engine: ExactEngine, findings: Findings, name: str) -> dict[str, str]:
    """The states of the causeless findings that matter least, which may be held in the prior too.

    To see such a variable is to set it, so the answer stays the same. But the prior of a logistic
    doubles in work with each risk factor that is left open.
    """
    network = engine.network
    roots = {
        root: finding.variable.states[finding.known]
        for root, finding in findings.items()
        if finding.known is not None and not network.parents[root]
    }
    if not _OPEN_ROOTS < len(roots) <= _MOST_ROOTS:
        return {}
    now = engine.beliefs(findings, [name]).array(name)

    def sway(root: str) -> float:
        others = {each: findings[each] for each in findings if each != root}
        return float(f"{abs(engine.beliefs(others, [name]).array(name) - now).max():.9g}")

    return {root: roots[root] for root in sorted(roots, key=sway, reverse=True)[_OPEN_ROOTS:]}


def _hypothesis(engine: ExactEngine, findings: Findings, name: str, state: Named) -> Hypothesis:
    """By default a fault in any grade, `yes`, or the abnormal state that rose, or fell, most."""
    variable = engine.network.variables[name]
    if is_settled(findings, name):
        raise AbduceError(
            "observed-target",
            f"there is nothing to explain: {findings[name]} is a finding",
            f"`retract {name}` to see what the other findings say about it",
        )
    faults = variable.faults if len(variable.faults) < len(variable.states) else ()
    if (state := (faults or variable.implied) if state is None else state) is not None:
        positions = tuple(map(variable.state_index, state if isinstance(state, tuple) else [state]))
        return Hypothesis(variable, positions if len(positions) > 1 else positions[0])
    posterior, prior = (engine.beliefs(each, [name]).array(name) for each in (findings, {}))
    if variable.is_real:
        return Hypothesis(variable, 0, float(posterior[1] or prior[1] or 1))
    is_abnormal = np.array([each.casefold() not in NOTHING_WRONG for each in variable.states])
    gain = np.where(is_abnormal, ratio(posterior, prior), -1)
    if gain.max() < 1:
        gain = np.where(is_abnormal, prior - posterior, -1)
    return Hypothesis(variable, int(np.argmax(gain >= gain.max() - 1e-9 * abs(gain.max()))))


def require_answerable(sides: list[tuple[Variable, Any]], against: bool, full: bool) -> None:
    """Each side is a variable with its states, and `vs` makes two."""
    if sides[1:] and (against or full):
        message = "`vs` goes with neither `not` nor `in full`"
        raise AbduceError("syntax", message, "write `why A vs B`")
    real = next((variable.name for variable, _ in sides if variable.is_real), None)
    if real and (against or sides[1:]):
        reason = "nothing speaks against it" if against else "`vs` has no probability to compare"
        message = f"{real} is a real variable, so {reason}"
        raise AbduceError("real-variable", message, f"`why {real}` explains its mean")
    if sides[0] in sides[1:]:
        message = "both sides of `vs` are the same"
        raise AbduceError("syntax", message, "name two variables, or two states of one")
