"""What learning found, and what the expert should know about it."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, cast

from abduce.model.arrays import Floats
from abduce.model.distributions import Distribution
from abduce.model.network import Network
from abduce.support import words
from abduce.support.caching import cached_property
from abduce.support.errors import Diagnostic
from abduce.support.extras import frame_of_rows
from abduce.support.result import Result


class LearningWarning(UserWarning):
    """The API's way of saying what the command line prints as a warning."""


class Structure(NamedTuple):
    search: str
    score: str
    value: float
    undecided: tuple[tuple[str, str], ...]
    """The links whose direction the cases cannot decide."""


class Confidence(NamedTuple):
    cause: str
    effect: str
    confidence: float
    """The share of the resamples in which the two were linked, in either direction."""


class Revision(NamedTuple):
    """One of the expert's probabilities, and what the cases made of it."""

    variable: str
    state: str
    row: str
    before: float
    after: float


@dataclass(frozen=True)
class Learned(Result):
    network: Network
    cases: float
    method: str
    """`counting`, `em` or `gradient`."""
    iterations: int
    converged: bool
    log_likelihood: float
    notes: tuple[Diagnostic, ...]
    structure: Structure | None = None
    before: Network | None = None
    """The expert's network, if there was one."""
    file: str = ""
    """Where the result was written."""
    confidence: tuple[Confidence, ...] = ()
    """Of each link that is in the network or was found in a resample."""
    resamples: int = 0

    @property
    def links(self) -> list[tuple[str, str]]:
        return [(each, name) for name, parents in self.network.parents.items() for each in parents]

    @cached_property
    def revisions(self) -> list[Revision]:
        """The number that moved most in each distribution, if visibly; furthest first."""
        found, variables = [], self.network.variables
        told: set[str] = set()
        for name, old in self.before.distributions.items() if self.before else ():
            if (was := old.comparable_rows) is None or old.tie in told:
                continue
            told.update(filter(None, [old.tie]))
            new = self.network.discrete(name)
            now = cast("Floats", new.comparable_rows)
            shifts = abs(now - was).round(9)
            if old.lowest_state is not None:
                shifts[:, old.lowest_state] = 0
            row, state = at = divmod(int(shifts.argmax()), shifts.shape[1])
            if shifts[at] >= 0.0005:
                caption, instance = new.caption(row, variables), variables[name].instance
                if old.tie and instance:
                    caption = re.sub(rf"(?<![\w.]){re.escape(instance.name)}\.", "", caption)
                place = old.tie or name, variables[name].states[state], caption
                found.append(Revision(*place, float(was[at]), float(now[at])))
        return sorted(found, key=lambda each: -round(abs(each.after - each.before), 9))

    def written(self, file: str, losses: list[str]) -> Self:
        """`losses` are what the file's format could not hold."""
        notes = (*self.notes, *(warning("format", each) for each in losses))
        return replace(self, file=file, notes=notes)

    def announced(self) -> Network:
        """The network alone, once its warnings have gone to Python's own machinery."""
        announce(self.notes)
        return self.network

    def to_frame(self, library: str | None = None) -> Any:
        """A row for each link; after a bootstrap, with its confidence and whether it was kept."""
        kept = set(self.links)
        rows = [{**each._asdict(), "kept": each[:2] in kept} for each in self.confidence]
        return frame_of_rows(rows or [{"cause": a, "effect": b} for a, b in self.links], library)

    def to_json(self) -> dict[str, Any]:
        keys = ("file", "cases", "method", "iterations", "converged", "log_likelihood", "links")
        confidence = [each._asdict() for each in self.confidence]
        return {
            **{key: getattr(self, key) for key in keys},
            **({"resamples": self.resamples, "confidence": confidence} if self.resamples else {}),
            **({"structure": self.structure._asdict()} if self.structure else {}),
            "notes": [each.to_json() for each in self.notes],
        }


def confidence_source(name: str, resamples: int, links: Iterable[Confidence]) -> str:
    """For the `source` of a variable's table, so that a saved network keeps the figures."""
    shares = ", ".join(f"{each.cause} -> {name} {whole_percent(each.confidence)}" for each in links)
    return shares and f"found in {words.count(resamples, 'resample')}: {shares}"


def whole_percent(share: float) -> str:
    """Only always is 100%."""
    return f"{min(round(100 * share), 99 + (share == 1))}%"


def stated_confidence(distribution: Distribution) -> dict[str, float]:
    """By parent, what `confidence_source` wrote."""
    stated = re.search(r"found in [\d,]+ resamples?:(.*)", distribution.source)
    if not stated:
        return {}
    found = {
        parent: re.search(
            rf"(?:^|,) {re.escape(f'{parent} -> {distribution.variable}')} (\d{{1,3}})%", stated[1]
        )
        for parent in distribution.parents
    }
    return {parent: min(int(each[1]) / 100, 1) for parent, each in found.items() if each}


def announce(notes: Iterable[Diagnostic]) -> None:
    for each in notes:
        if each.severity == "warning":
            warnings.warn(each.message, LearningWarning, stacklevel=4)


def warning(code: str, message: str, help: str = "") -> Diagnostic:
    """Something that was left out, or that casts doubt on the result."""
    return Diagnostic(code, message, help=help, severity="warning")


def note(code: str, message: str, help: str = "") -> Diagnostic:
    """A choice that was made for the user."""
    return Diagnostic(code, message, help=help, severity="advice")
