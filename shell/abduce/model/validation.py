"""What every network must satisfy. Readers report most of this first, with the place."""

from collections.abc import Container, Iterable, Mapping
from typing import NoReturn

import numpy as np

from abduce.model.arrays import Floats
from abduce.model.distributions import Distribution
from abduce.model.variable import Variable
from abduce.support.errors import AbduceError


def check_variable(variable: Variable, declared: Container[str]) -> None:
    name, states = variable.name, set(variable.states)
    if name in declared:
        _refuse(f"{name} is declared twice")
    if len(states) < len(variable.states):
        _refuse(f"{name} has the same state twice")
    if not states.issuperset(variable.faults):
        _refuse(f"a fault of {name} is not one of its states")
    if not states.issuperset([*variable.complaints, *dict(variable.phrases)]):
        _refuse(f"a complaint or phrase of {name} is not for one of its states")
    if variable.cuts and sorted(variable.cuts.states) != sorted(states):
        _refuse(f"the cuts of {name} do not name each of its states once")


def check_distribution(
    distribution: Distribution, sizes: Mapping[str, int], given: Container[str]
) -> None:
    name, parents = distribution.variable, distribution.parents
    try:
        size, parent_sizes = sizes[name], {parent: sizes[parent] for parent in parents}
    except KeyError as error:
        _refuse(f"the distribution of {name} names {error.args[0]}, which is not declared")
    if name in given:
        _refuse(f"{name} has two distributions")
    if len(parent_sizes) < len(parents):
        _refuse(f"{name} has the same parent twice")
    if size and 0 in parent_sizes.values():
        _refuse(f"{name} is discrete, so it cannot have a real parent")
    if not distribution.fits(size, parent_sizes):
        _refuse(f"the numbers of {name} do not fit its states and parents")


def check_probabilities(distributions: Iterable[Distribution]) -> None:
    """Checks rows of equal width together, since a call for each table would dominate loading."""
    by_width: dict[int, dict[str, Floats]] = {}
    for each in distributions:
        if (rows := each.probabilities) is not None:
            by_width.setdefault(rows.shape[1], {})[each.variable] = rows
    for group in by_width.values():
        if not _add_up(np.concatenate(list(group.values()))):
            culprit = next(name for name, rows in group.items() if not _add_up(rows))
            _refuse(f"a row of {culprit} is not a set of probabilities that add up to 1")


def _add_up(rows: Floats) -> bool:
    return bool(rows.min() >= 0 and np.abs(rows @ np.ones(rows.shape[1]) - 1).max() < 1e-9)


def _refuse(message: str) -> NoReturn:
    raise AbduceError("invalid-network", message)
