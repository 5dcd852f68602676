"""Fits the numbers of a network whose links are known (Li, sections 4.1 and 4.2).

Where the top has no closed form there are two ways up, and neither ever takes a step down.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from abduce.learning import information
from abduce.learning.expectation import Expectation, Expected, Rows
from abduce.learning.outcome import Learned, note, warning
from abduce.learning.sample import Sample, sample_for
from abduce.learning.settings import METHODS, Settings
from abduce.learning.tables import with_priors
from abduce.model.arrays import Floats, Ints, ratio
from abduce.model.distributions import Distribution
from abduce.model.network import Network
from abduce.support import words
from abduce.support.errors import AbduceError, Diagnostic

HIDDEN_RESTARTS = 4
"""Hidden variables bring local maxima, so one try is not enough."""


class Step(NamedTuple):
    reached: Expected
    gain: float
    """What a whole step gains around here, for judging convergence."""


def learn_parameters(network: Network, cases: Any, **settings: Any) -> Network:
    """A new network, with numbers that blend the given ones with the cases.

    The keywords are those of `Settings`. Anything that casts doubt on the result, such as a
    case that contradicts a zero, is a `LearningWarning`.
    """
    chosen = Settings(**settings)
    chosen.refuse_search_settings()
    return fit(network, sample_for(network, cases, chosen), chosen).announced()


def fit(network: Network, sample: Sample, settings: Settings, weigh: bool = True) -> Learned:
    """The same, with an account of how it went. Without `weigh`, only whole cases add worth."""
    if network.is_dynamic:
        if settings.shrink:
            raise AbduceError("bad-setting", "a network that runs through time cannot be shrunk")
        from abduce.learning.sequences import Sequences

        steps = Sequences(network, sample, settings)
        return steps.restored(_fit(steps, settings, weigh))
    start = with_priors(network, sample, settings.prior_cases) if settings.shrink else network
    return replace(_fit(Expectation(start, sample, settings), settings, weigh), before=network)


def _fit(expect: Expectation, settings: Settings, weigh: bool) -> Learned:
    network, sample = expect.network, expect.sample
    if expect.is_closed_form:
        method, top, steps, converged = "counting", expect(expect.fit(expect.seen)), 0, True
    else:
        method, (top, steps, converged) = settings.method, _best_of_tries(expect, settings)
    estimators, learned = expect.estimators, list[Distribution]()
    notes = [*sample.notes, *_contradictions(expect), *_unobserved(expect)]
    weigh = weigh and not expect.is_closed_form
    worths = (
        information.worth(expect, top) if weigh else information.counted_worth(expect, expect.seen)
    )
    for each, *arrays, worth in zip(estimators, top.numbers, top.statistics, worths, strict=True):
        learned += each.learned(arrays[0], arrays[1], worth)
        notes += each.remarks(*arrays)
    has_numbers = len(network.unnumbered) < len(network.variables)
    if len(sample.columns) > 1 and has_numbers and not any(network.parents.values()):
        message = "the knowledge base has no links, and none was looked for"
        remedy = "to have them found, remove its numbers so that it only declares variables"
        notes.append(note("no-links", message, remedy))
    if not converged:
        message = f"{METHODS[method]} has not converged in {words.count(steps, 'step')}"
        notes.append(warning("not-converged", message, "allow more iterations"))
    account = sample.total, method, steps, converged, top.log_likelihood, tuple(notes)
    return Learned(network.replacing(learned), *account, before=network)


def em(expect: Expectation, here: Expected) -> Iterator[Step]:
    """Expectation-maximisation, with a leap along the path of every two steps (SQUAREM)."""

    def ahead(here: Expected) -> tuple[list[Floats], float]:
        """The next numbers, and the most that they gain near a top, which saves an E-step."""
        numbers = expect.fit(here.statistics)
        parts = zip(expect.estimators, here.statistics, strict=True)
        filled = [each.prior + statistics for each, statistics in parts]
        before, after = (expect.log_likelihood(each, filled) for each in (here.numbers, numbers))
        return numbers, 2 * (after - before)

    longest, first = 4.0, expect.fit(here.statistics)
    while True:
        start, here = here, expect(first)
        second, gain = ahead(here)
        yield Step(here, gain)
        # Square roots keep a leap from ending at negative probabilities.
        a, b, c = (np.sqrt(each[0]) for each in (start.numbers, here.numbers, second))
        speed, bend = b - a, c - 2 * b + a
        stride = float(np.sqrt((speed**2).sum() / max((bend**2).sum(), 1e-300)))
        stride = min(max(stride, 1), longest)
        leap = expect.rows.normalised((a + 2 * stride * speed + stride**2 * bend) ** 2)
        landed = expect([leap, *second[1:]])
        if landed.objective >= here.objective:
            here, longest = landed, longest * (2 if stride == longest else 1)
        else:
            longest = max(1, stride / 4)
        first, gain = ahead(here)
        yield Step(here, gain)


def root_gradient(rows: Rows, expected: Expected) -> Floats:
    """The objective's derivative by β, where w = β² / Σβ² (Li, equation 25), at β = √w."""
    numbers, counts = expected.numbers[0], expected.statistics[0] + rows.prior
    slopes = 2 * np.sqrt(numbers) * (ratio(counts, numbers) - rows.totals(counts))
    return np.asarray(slopes * rows.free)


def gradient_ascent(expect: Expectation, here: Expected) -> Iterator[Step]:
    """The adaptive probabilistic network (Li, section 4.2), with a step that adapts its size."""
    rows, rate = expect.rows, 1.0
    while True:
        slopes = root_gradient(rows, here)
        # A rare row has a gentle slope, and would hardly move at a common row's rate.
        step = slopes / np.maximum(4 * rows.totals(here.statistics[0] + rows.prior), 1e-300)
        numbers = rows.normalised((np.sqrt(here.numbers[0]) + rate * step) ** 2)
        tried = expect([numbers, *expect.fit(here.statistics)[1:]])
        gain = max(tried.objective - here.objective, float((slopes * step).sum()))
        here, rate = (tried, rate * 1.25) if tried.objective >= here.objective else (here, rate / 2)
        yield Step(here, gain)


def _best_of_tries(expect: Expectation, settings: Settings) -> tuple[Expected, int, bool]:
    """The top, the steps that it took, and whether they converged."""
    restarts = HIDDEN_RESTARTS if settings.restarts is None else settings.restarts
    tries, total = 1 + restarts * bool(expect.hidden), expect.sample.total
    method = em if settings.method == "em" else gradient_ascent
    # Gates alone take steps that cost next to nothing, and that are small long before the top.
    enough = settings.tolerance * total * (1 if len(expect.inferred) else 1e-3)
    rng, fits = np.random.default_rng(settings.seed), []
    for attempt in range(tries):
        which = f", try {attempt + 1} of {tries}" * (tries > 1)
        with settings.budget.task(f"Fitting by {METHODS[settings.method]}{which}") as advance:
            path = method(expect, expect(_start(expect, rng, attempt > 0)))
            steps = 0
            for step in islice(path, settings.iterations):
                steps += 1
                advance(1)
                if step.gain <= enough:
                    break
        fits.append((step.reached, steps, step.gain <= enough))
    # Tries that differ only in how far they converged go to the first, the expert's own start.
    good_enough = max(each[0].objective for each in fits) - 1e-5 * total
    return next(each for each in fits if each[0].objective >= good_enough)


def _start(expect: Expectation, rng: np.random.Generator, afresh: bool) -> list[Floats]:
    """Numbers that treat a hidden variable's states alike would never come to tell them apart."""
    network, numbers, blank = expect.network, expect.first_guess(), set(expect.network.unnumbered)
    touched = {each for name in expect.hidden for each in (name, *network.children[name])}
    for name in network.in_declared_order(touched & expect.owners.keys()):
        owner = expect.owners[name]
        owner.shake(numbers[expect.estimators.index(owner)], name, rng, afresh or name in blank)
    return [expect.rows.normalised(numbers[0]), *numbers[1:]]


def _contradictions(expect: Expectation) -> Iterator[Diagnostic]:
    network, sample = expect.network, expect.sample
    remedy = "correct the cases, or replace the zero with a small number"

    def some(cases: Ints) -> str:
        places = ", ".join(sample.place(int(at)) for at in cases[:3]) + ", ..." * (len(cases) > 3)
        return f"{words.count(sample.cases_in(cases), 'case')} ({places})"

    for name, cases in expect.contradictions.items():
        own, *given = (
            f"{each} = {network.variables[each].states[sample.columns[each][cases[0]]]}"
            for each in (name, *network.parents[name])
        )
        example = f"{own} with {words.listing(given)}" if given else own
        message = (
            f"a zero of {name} is contradicted by {some(cases)}, the first with {example};"
            f" the zero stays, and {name} learns nothing from such a case"
        )
        yield warning("contradiction", message, remedy)
    if len(expect.impossible):
        message = (
            f"the zeros are contradicted by {some(expect.impossible)}, however the gaps are filled;"
            " such a case is left out"
        )
        yield warning("contradiction", message, remedy)


def _unobserved(expect: Expectation) -> Iterator[Diagnostic]:
    if hidden := [name for name in expect.hidden if name in expect.network.present]:
        yield warning(
            "hidden-variable",
            f"no case observes {words.listing(hidden)}, fitted as hidden: the cases alone"
            " cannot tell which state is which",
            "check that the states still mean what their names say",
        )
    elif len(expect.inferred):
        cases = words.count(expect.sample.cases_in(expect.inferred), "case")
        yield note("gaps", f"inferred the gaps in {cases}, taking them to be missing at random")
    blank, why = set(expect.network.unnumbered), "no case bears on them"
    untouched = [name for name in expect.network.variables if name not in expect.fitted]
    if kept := words.listing(name for name in untouched if name not in blank):
        yield note("not-learned", f"kept the numbers of {kept}: {why}")
    if lacking := words.listing(name for name in untouched if name in blank):
        yield warning("not-learned", f"there are still no numbers for {lacking}: {why}")
