"""How well a network diagnoses cases whose answer is known."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from abduce.inference.exact.engine import ExactEngine
from abduce.io.cases.columns import as_column, as_written, column_named, named_columns
from abduce.learning.discrimination import Detection, Estimate, detection, keyed, mean_area, share
from abduce.learning.outcome import Learned, note, warning
from abduce.learning.parameters import fit
from abduce.learning.sample import Sample, sample_for
from abduce.learning.settings import Settings
from abduce.learning.structure import discover, searches, to_search
from abduce.model.arrays import Bools, Floats, Ints
from abduce.model.cases import MISSING, Cases
from abduce.model.distributions import DEFAULT_CASES
from abduce.model.distributions.fitting import plain
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.errors import AbduceError, Diagnostic
from abduce.support.result import Result

FOLDS = 10
_BANDS = 10
_MOST_DEALT = 2e6
"""More weighted cases than this are dealt into the folds several at a time."""


class Band(NamedTuple):
    """The cases whose leading state had a probability from `low` to `high`."""

    low: float
    high: float
    cases: float
    predicted: float
    observed: float


def _bands(chances: Floats, came_true: Bools, weights: Floats) -> tuple[Band, ...]:
    band = np.minimum(chances * _BANDS, _BANDS - 1).astype(int)
    sums = (np.bincount(band, weights * each).tolist() for each in (1, chances, came_true))
    return tuple(
        Band(at / _BANDS, (at + 1) / _BANDS, plain(cases), said / cases, held / cases)
        for at, (cases, said, held) in enumerate(zip(*sums, strict=True))
        if cases
    )


class Judged(NamedTuple):
    """The cases that the figures rest on. A weighted row may come once for each fold."""

    given: Any
    """All the cases, as they were passed."""
    rows: Ints
    truth: Ints
    beliefs: Floats
    weights: Floats
    folds: Ints
    """Counted from 1; all 0 without cross-validation."""


@dataclass(frozen=True)
class Evaluation(Result):
    target: str
    cases: float
    folds: int | None
    accuracy: float
    baseline: float
    """The accuracy of always guessing the commonest state."""
    log_loss: float
    """The mean of -ln P(true state)."""
    brier: float
    """The mean squared error of the probabilities, summed over the states: from 0 to 2."""
    confusion: dict[str, dict[str, float]]
    """By true state, then by leading state."""
    calibration: tuple[Band, ...]
    notes: tuple[Diagnostic, ...]
    threshold: float
    positive: str | None
    """The state to detect. With more than two states there is none, unless one was named."""
    detections: dict[str, Detection] = field(compare=False, repr=False)
    """By state, for those that some cases have and some do not."""
    area: Estimate | None
    """Under the positive state's ROC curve, or else the mean over the states."""
    judged: Judged = field(compare=False, repr=False)

    @property
    def auc(self) -> float | None:
        return self.area.value if self.area else None

    @property
    def auc_interval(self) -> tuple[float, float] | None:
        return self.area.interval if self.area else None

    @property
    def sensitivity(self) -> float | None:
        return self.shown[0].sensitivity.value if self.positive and self.shown else None

    @property
    def specificity(self) -> float | None:
        return self.shown[0].specificity.value if self.positive and self.shown else None

    @property
    def shown(self) -> list[Detection]:
        """The positive state's, or else every state's."""
        return [each for each in self.detections.values() if self.positive in (None, each.state)]

    def reliability(self, state: str) -> list[tuple[float, Estimate]]:
        """For each tenth of a state's probability, its mean and how often the state held."""
        at, judged = list(self.confusion).index(state), self.judged
        bands = _bands(judged.beliefs[:, at], judged.truth == at, judged.weights)
        return [(e.predicted, share(e.observed * e.cases, e.cases)) for e in bands if e.cases]

    def predictions(self) -> Cases:
        """Each judged row with its own cells, its fold, and the probability of each state."""
        judged = self.judged
        added: dict[str, Any] = {"row": judged.rows + 1}
        if self.folds:
            added["fold"] = judged.folds
        if (judged.weights != 1).any():
            added["cases"] = judged.weights
        for state, chances in zip(self.confusion, judged.beliefs.T, strict=True):
            added[f"{self.target}={state}"] = chances
        own = Cases()
        for name, values in named_columns(judged.given):
            column = as_written(as_column(values, name))
            while name in added or name in own:
                name = f"input {name}"
            own[name] = column[judged.rows]
        return Cases(own | added)

    def to_frame(self, library: str | None = None) -> Any:
        """The `predictions`."""
        return self.predictions().to_frame(library)

    def to_json(self) -> dict[str, Any]:
        keys = ("target", "cases", "folds", "accuracy", "baseline", "brier", "confusion")
        positive = self.detections.get(self.positive or "")
        return {
            **{key: getattr(self, key) for key in (*keys, "threshold", "positive")},
            **keyed("auc", self.area),
            **keyed("sensitivity", positive.sensitivity if positive else None),
            **keyed("specificity", positive.specificity if positive else None),
            "states": {state: each.to_json() for state, each in self.detections.items()},
            "log_loss": self.log_loss if math.isfinite(self.log_loss) else "inf",
            "calibration": [band._asdict() for band in self.calibration],
            "notes": [each.to_json() for each in self.notes],
        }


def evaluate(
    network: Network | None,
    cases: Any,
    target: str,
    folds: int | None = None,
    *,
    positive: Any = None,
    threshold: float = 0.5,
    **settings: Any,
) -> Evaluation:
    """Hides the target in each case, and compares its posterior with the truth.

    With `folds`, each share of the cases is judged after fitting the network to the others.
    Without a network, each fold learns the links too. A case is called `positive` if that
    state's probability reaches the `threshold`. The other keywords are those of `Settings`.
    """
    chosen = Settings(**settings)
    if not 0 <= threshold <= 1:
        raise AbduceError("bad-setting", f"the threshold must be from 0 to 1, not {threshold:g}")
    if chosen.bootstrap:
        raise AbduceError("bad-setting", "a bootstrap is for learning links, not for judging them")
    if network is None or (folds is not None and searches(network, chosen)):
        network, sample = to_search(network, cases, chosen, target)
        target = _usable(target, network, sample)
        chosen = replace(chosen, target=target if chosen.has_hub else None)
        folds = FOLDS if folds is None else folds
        learn = partial(discover, network, settings=chosen, weigh=False)
    else:
        chosen.refuse_search_settings()
        sample, target = sample_for(network, cases, chosen), network.variable(target).name
        if folds is None:
            _refuse_learning(network, chosen)
        learn = partial(fit, network, settings=chosen, weigh=False)
    truth = _truth(network, sample, target)
    variable = network.variables[target]
    if positive is not None:
        positive = variable.states[variable.state_index(positive)]
    known, notes = np.flatnonzero(truth != MISSING), list(sample.notes)
    if unknown := sample.cases_in(np.flatnonzero(truth == MISSING)):
        message = f"did not judge {words.count(unknown, 'case')} with no {target}"
        notes.append(note("no-answer", message))
    if _may_have_seen(network, target, sample):
        message = "the numbers may have been learned from these same cases, which flatters them"
        remedy = "judge on other cases, or cross-validate what the learning started from"
        notes.append(warning("already-learned", message, remedy))
    if network.is_dynamic:
        message = "steps resemble their neighbours, so the intervals are narrower than is warranted"
        notes.append(warning("dependent-steps", message))
    dealt: Ints
    if folds is None:
        judged = sample.subset(known)
        beliefs, dealt = _predict(network, sample, known, target, chosen), np.zeros_like(known)
    elif network.is_dynamic:
        message = "the steps of a log depend on one another, so they cannot be dealt into folds"
        raise AbduceError("bad-setting", message, "learn from some units, and evaluate on others")
    else:
        judged, beliefs, dealt = _cross_validate(learn, sample, known, target, folds, chosen, notes)
    possible = beliefs.sum(axis=1) > 0
    if not possible.any():
        raise AbduceError("impossible-evidence", "the network rules out every one of the cases")
    if len(impossible := np.flatnonzero(~possible)):
        some = words.count(judged.cases_in(impossible), "case")
        message = (
            f"the network rules out the findings of {some}, first"
            f" {judged.place(int(impossible[0]))}; the figures leave such cases out"
        )
        notes.append(warning("contradiction", message))
    weights = judged.weights_of(np.flatnonzero(possible))
    assert judged.origins is not None
    rows, truth = judged.origins[possible], judged.columns[target][possible]
    found = Judged(cases, rows, truth, _tied(beliefs[possible]), weights, dealt[possible])
    return _measure(variable, found, folds, notes, positive, threshold)


def _tied(beliefs: Floats) -> Floats:
    """To 13 digits, so that rounding noise does not rank cases that are equally likely."""
    scale = 10 ** (12 - np.floor(np.log10(np.maximum(beliefs, 1e-290))))
    return np.asarray(np.where(beliefs > 1e-290, np.round(beliefs * scale) / scale, beliefs))


def _positive(variable: Variable, cases: Floats) -> str | None:
    """Of two states: the fault, the yes, the 1 beside a 0, or else the rarer."""
    if len(variable.states) != 2:
        return None
    if len(variable.faults) == 1:
        return variable.faults[0]
    yes = variable.find_state(True) if variable.find_state(False) is not None else None
    return variable.states[int(cases.argmin()) if yes is None else yes]


def _usable(target: str, network: Network, sample: Sample) -> str:
    if words.match(target, network.variables) is None:
        for each in sample.notes:
            if each.message.casefold().startswith(f"left out {target.casefold()}:"):
                raise AbduceError("unknown-variable", each.message, each.help)
    return column_named(target, list(network.variables))


def _refuse_learning(network: Network, settings: Settings) -> None:
    """Without folds, the network is judged as it stands."""
    remedy = "give a number of folds to learn the numbers and cross-validate them"
    if replace(settings, ignore=(), weight=None, sequence=None) != Settings(budget=settings.budget):
        raise AbduceError("bad-setting", "nothing is learned, so its settings do nothing", remedy)
    if len(network.unnumbered) == len(network.variables):
        raise AbduceError("no-numbers", "the knowledge base has no numbers yet", remedy)


def _truth(network: Network, sample: Sample, target: str) -> Ints:
    if network.variables[target].is_real:
        raise AbduceError("real-variable", f"{target} is a real variable, and has no states")
    if target not in sample.columns or sample.columns[target].max() == MISSING:
        message = f"no case gives {target}, so there is nothing to compare with"
        raise AbduceError("no-answer", message, f"add a column {target} with the true states")
    return np.asarray(sample.columns[target])


def _may_have_seen(network: Network, target: str, sample: Sample) -> bool:
    """Whether the target's table, or a prior above it, is worth just these cases and a little."""
    priors = (name for name in network.ancestors([target]) if not network.parents[name])
    for name in {target, *priors} & sample.columns.keys():
        table = None if name in network.unnumbered else network.discrete(name)
        if table and table.cases is not None and table.full_table is not None:
            worth = table.cases[~np.isnan(table.cases)]
            seen = sample.cases_in(np.flatnonzero(sample.columns[name] != MISSING))
            if -0.5 <= worth.sum() - seen <= DEFAULT_CASES * len(worth) + 0.5:
                return True
    return False


def _predict(
    network: Network, sample: Sample, rows: Ints, target: str, settings: Settings
) -> Floats:
    """For these rows. In a log, each is given the steps up to it."""
    findings = {**sample.columns, target: np.full(sample.size, MISSING, np.int8)}
    if sample.starts is not None:
        from abduce.inference.temporal.filter import Follower

        units = np.split(np.arange(sample.size), np.flatnonzero(sample.starts)[1:])
        follow = Follower(network, settings.budget).follow
        return follow(findings, sample.size, dict(enumerate(units)), [target])[0][target][rows]
    findings = {name: column[rows] for name, column in findings.items()}
    return ExactEngine(network, settings.budget).batch(findings, [target]).beliefs[target]


def _cross_validate(
    learn: Callable[[Sample], Learned],
    sample: Sample,
    known: Ints,
    target: str,
    folds: int,
    settings: Settings,
    notes: list[Diagnostic],
) -> tuple[Sample, Floats, Ints]:
    """The rows as they were judged, their beliefs and their folds. A row may be in several."""
    weights = sample.weights_of(np.arange(sample.size))
    pieces = np.maximum(weights * min(1, _MOST_DEALT / weights.sum()), 1).astype(int)
    units = known.repeat(pieces[known])
    if not 2 <= folds <= len(units):
        message = f"folds must be from 2 to the number of cases, {len(units):,}, not {folds:,}"
        raise AbduceError("bad-setting", message)
    # Dealing the cases out state by state gives each fold the same mix.
    shuffled = np.random.default_rng(settings.seed).permutation(units)
    dealt = shuffled[np.argsort(sample.columns[target][shuffled], kind="stable")]
    parts, shares, beliefs = [], [], []
    doubts: dict[str, Diagnostic] = {}
    with settings.budget.task("Cross-validating", folds) as advance:
        for fold in range(folds):
            held = np.bincount(dealt[fold::folds], minlength=sample.size) / pieces
            rest = (
                sample if sample.weights is None else sample._replace(weights=weights * (1 - held))
            )
            learned = learn(rest.subset(np.flatnonzero(held < 1)))
            doubts |= {each.code: each for each in learned.notes if each.severity == "warning"}
            parts.append(np.flatnonzero(held))
            shares.append((weights * held)[parts[-1]])
            beliefs.append(_predict(learned.network, sample, parts[-1], target, settings))
            advance(1)
    notes += [warning(code, f"in a fold, {each.message}") for code, each in doubts.items()]
    rows = np.concatenate(parts)
    order = np.argsort(rows, kind="stable")
    judged = sample.subset(rows[order])._replace(weights=np.concatenate(shares)[order])
    numbers = np.arange(1, folds + 1).repeat(list(map(len, parts)))
    return judged, np.concatenate(beliefs)[order], numbers[order]


def _measure(
    target: Variable,
    judged: Judged,
    folds: int | None,
    notes: list[Diagnostic],
    positive: str | None,
    threshold: float,
) -> Evaluation:
    states, beliefs, truth, weights = target.states, judged.beliefs, judged.truth, judged.weights
    mean = partial(np.average, weights=weights)
    rounded = beliefs.round(11)
    leading, confidence = rounded.argmax(axis=1), rounded.max(axis=1)
    right, of_truth = leading == truth, beliefs[np.arange(len(truth)), truth]
    confusion = np.zeros((len(states), len(states)))
    np.add.at(confusion, (truth, leading), weights)
    positive = positive or _positive(target, confusion.sum(axis=1))
    detections = {
        state: detection(state, beliefs[:, at], truth == at, weights, threshold)
        for at, state in enumerate(states)
        if 0 < np.count_nonzero(truth == at) < len(truth)
    }
    rankings = [each.ranking for each in detections.values() if positive in (None, each.state)]
    return Evaluation(
        target.name,
        plain(weights.sum()),
        folds,
        float(mean(right)),
        float(confusion.sum(axis=1).max() / weights.sum()),
        abs(float(mean(np.log(of_truth)))) if of_truth.all() else math.inf,
        float(mean(((beliefs - np.eye(len(states))[truth]) ** 2).sum(axis=1))),
        {
            state: dict(zip(states, map(plain, line), strict=True))
            for state, line in zip(states, confusion.tolist(), strict=True)
        },
        _bands(confidence, right, weights),
        tuple(notes),
        threshold,
        positive,
        detections,
        mean_area(rankings, weights) if rankings else None,
        judged,
    )
