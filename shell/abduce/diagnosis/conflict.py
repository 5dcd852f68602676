"""Whether the findings fit together, by the conflict measure of Jensen and others (1990)."""

from dataclasses import dataclass
from math import exp, inf, log, nextafter
from typing import Any, NamedTuple

from abduce.diagnosis.faults import Diagnosis, probability_of, rank, rounded
from abduce.inference.exact.circuits import SMALLEST_PLAIN
from abduce.inference.exact.engine import ExactEngine
from abduce.model.findings import Finding, Findings
from abduce.support.errors import ImpossibleEvidence
from abduce.support.result import Result

RARE = 1e-4
"""A finding with less chance than this is surprising, whatever made it so."""
UNLIKELY = 0.02
CONTRADICTED = 10
"""A finding is also surprising if the others made it this many times rarer, and `UNLIKELY`."""
FAR_SDS = 4

_LEAST_SIGN = 0.1
_SIGN_FACTOR = 4
_NOISE_BITS = 1e-10


class Fit(NamedTuple):
    finding: Finding
    bits: float
    """log2(alone / given_rest): positive if the other findings speak against this one."""
    alone: float
    """Its probability with no other finding; for a reading, a density."""
    given_rest: float

    def to_json(self) -> dict[str, Any]:
        return {"variable": self.finding.name, **self._asdict(), "finding": str(self.finding)}


@dataclass(frozen=True)
class Conflict(Result):
    bits: float
    """log2(product of P(finding) / P(all findings)). Above 0, they are at odds."""
    findings: tuple[Fit, ...]
    """Worst fit first."""
    points_to: tuple[Diagnosis, ...] = ()
    """Faults that the worst finding points to: it may be no mistake, but the sign of one."""

    def to_json(self) -> dict[str, Any]:
        return {
            "conflict": self.bits,
            "findings": [each.to_json() for each in self.findings],
            "points_to": [each.to_json() for each in self.points_to],
        }


def conflict(engine: ExactEngine, findings: Findings) -> Conflict:
    if not findings:
        return Conflict(0.0, ())
    together = engine.log_evidence(findings)
    if together == -inf:
        raise ImpossibleEvidence
    alone, without = _alone(engine, findings), engine.leave_one_out(findings)
    fits = []
    for name in engine.network.in_declared_order(findings):
        given_rest = together - without[name]
        bits = _bits(alone[name] - given_rest)
        finding = findings[name]
        by_itself = _chance(engine, {name: finding}, name, alone[name])
        fits.append(Fit(finding, bits, by_itself, _chance(engine, findings, name, given_rest)))
    fits.sort(key=lambda fit: -round(fit.bits, 9))
    signs = _signs(engine, findings, fits[0].finding.name) if fits[0].bits >= 1 else ()
    return Conflict(_bits(sum(alone.values()) - together), tuple(fits), signs)


def surprise(engine: ExactEngine, earlier: Findings, new: Findings) -> str | None:
    """One line about the new finding that the others made least likely, if it is very unlikely."""
    findings = {**earlier, **new}
    if len(new) > 1 and engine.cost(findings, []).work * len(findings) > engine.budget.aside.work:
        return None
    advice = "; `conflict` shows how the findings fit" if len(findings) > 1 else ""
    for finding in new.values():
        if finding.kind == "reading" and (remark := _far_out(engine, findings, finding)):
            return f"{finding} is surprising: {remark}{advice}"
    discrete = [finding for finding in new.values() if finding.kind != "reading"]
    if not discrete:
        return None
    if len(new) == 1:
        without = dict.fromkeys(new, engine.log_evidence(earlier))
    else:
        without = engine.leave_one_out(findings)
    together = engine.log_evidence(findings)
    chances = {each: together - without[each.name] - _ceiling(each) for each in discrete}
    unlikely = [each for each in discrete if chances[each] < log(UNLIKELY)]
    for finding in sorted(unlikely, key=lambda each: round(chances[each], 9)):
        chance = chances[finding]
        at_first = engine.log_evidence({finding.name: finding}) - _ceiling(finding)
        if at_first - chance >= log(CONTRADICTED):
            cause = "the other findings gave it"
        elif chance < log(RARE):
            cause = "it had"
        else:
            continue
        return f"{finding} is surprising: {cause} {_odds(chance)}{advice}"
    return None


def _alone(engine: ExactEngine, findings: Findings) -> dict[str, float]:
    """log P(finding) for each. One sweep serves all but readings and the all but impossible."""
    priors = engine.beliefs({}, [name for name, each in findings.items() if each.weights])
    logs = {}
    for name, each in findings.items():
        chance = priors.array(name) @ each.weights if each.weights else 0
        logs[name] = log(chance) if chance > SMALLEST_PLAIN else engine.log_evidence({name: each})
    return logs


def _chance(engine: ExactEngine, findings: Findings, name: str, log_chance: float) -> float:
    """Of one finding given the others: 1 only if they make it certain."""
    weights = findings[name].weights
    if not weights or log_chance < -_NOISE_BITS:
        return exp(log_chance)
    belief = engine.beliefs(_without(findings, name), [name]).array(name)
    is_certain = all(weight == 1 for weight, p in zip(weights, belief, strict=True) if p)
    return 1.0 if is_certain else min(exp(log_chance), nextafter(1, 0))


def _signs(engine: ExactEngine, findings: Findings, odd: str) -> tuple[Diagnosis, ...]:
    network = engine.network
    names = [
        name
        for name in network.in_declared_order(network.ancestors(findings))
        if network.variables[name].faults and name not in findings
    ]
    if not names:
        return ()
    before, after = engine.beliefs(_without(findings, odd), names), engine.beliefs(findings, names)
    signs = []
    for fault in rank(network, after, names):
        # A sign may also tell one grade from another, of a fault that was likely already.
        grade = fault._replace(states=(fault.state,), total=fault.probability)
        for each in fault, grade:
            if each.total >= max(_LEAST_SIGN, _SIGN_FACTOR * probability_of(each, before)):
                signs.append(each)
                break
    return tuple(sorted(signs, key=lambda each: -rounded(each.total)))


def _without(findings: Findings, name: str) -> Findings:
    return {other: finding for other, finding in findings.items() if other != name}


def _far_out(engine: ExactEngine, findings: Findings, finding: Finding) -> str | None:
    rest = _without(findings, finding.name)
    mean, sd = engine.beliefs(rest, [finding.name]).array(finding.name).tolist()
    distance = abs((finding.reading or 0.0) - mean)
    return f"{mean:.4g} ± {sd:.3g} was expected" if distance > FAR_SDS * sd > 0 else None


def _ceiling(finding: Finding) -> float:
    """A report that is unlikely in every state says nothing about the case."""
    return log(max(finding.weights))


def _odds(log_chance: float) -> str:
    if log_chance < log(1e-9):
        return "less than one chance in a billion"
    return f"one chance in {float(f'{rounded(exp(-log_chance)):.2g}'):,.0f}"


def _bits(nats: float) -> float:
    return nats / log(2) if abs(nats) > _NOISE_BITS else 0.0
