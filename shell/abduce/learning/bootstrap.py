"""How often the search finds each link again, in cases drawn afresh from those at hand."""

import os
from collections import Counter
from collections.abc import Collection
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from abduce.learning.outcome import Confidence
from abduce.learning.search import Problem
from abduce.model.arrays import Floats
from abduce.model.distributions.fitting import distinct_lines
from abduce.support import processes

_WORTH_PROCESSES = 2e7
"""Fewer cells than this, over all the resamples, are searched before a process has started."""


def confidence(
    problem: Problem, names: list[str], found: Collection[tuple[str, str]]
) -> tuple[Confidence, ...]:
    """Surest first. A link points as in `found`, or else as it did most often."""
    settings, seen = problem.settings, Counter[tuple[str, str]]()
    cells = settings.bootstrap * problem.codes.size
    jobs = settings.jobs or (_cores() if cells > _WORTH_PROCESSES else 1)
    sendable = replace(settings, budget=replace(settings.budget, stop=None))
    # A resample is then a weight for each distinct row, and those are far fewer than the cases.
    firsts, weights = distinct_lines(problem.codes.T, problem.weights)
    work = partial(
        _links_in_resample,
        problem._replace(codes=problem.codes.take(firsts, 1), settings=sendable),
        weights,
    )
    with (
        settings.budget.task("Searching in resamples", settings.bootstrap) as advance,
        closing(processes.in_order(work, range(settings.bootstrap), jobs)) as results,
    ):
        for links in results:
            seen.update((names[parent], names[child]) for parent, child in links)
            advance(1)
    pairs: dict[frozenset[str], Confidence] = {}
    for link in (*found, *(link for link, _ in seen.most_common())):
        share = (seen[link] + seen[link[::-1]]) / settings.bootstrap
        pairs.setdefault(frozenset(link), Confidence(*link, share))
    return tuple(sorted(pairs.values(), key=lambda each: -each.confidence))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _links_in_resample(problem: Problem, weights: Floats, number: int) -> list[list[int]]:
    """Each resample has its own seed, so the result does not depend on the processes."""
    rng = np.random.default_rng([problem.settings.seed, number])
    drawn = rng.multinomial(max(1, round(min(weights.sum(), 1e18))), weights / weights.sum())
    rows = np.flatnonzero(drawn)
    resample = problem._replace(
        codes=problem.codes.take(rows, 1), weights=drawn[rows].astype(float)
    )
    return list(np.argwhere(resample.solve(lambda _: None).links).tolist())
