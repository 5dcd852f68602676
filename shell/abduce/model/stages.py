"""One plain network for a case that has a past, and the way back from its names.

A turn, such as a repair, ends a stage. What it changes has a copy for the time before, and the
present keeps the plain name. A copy's name says when it held, so a finding on it reads well
wherever it is shown. A helper joins the copies of one variable, and is shown as that variable.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from abduce.model.distributions import Distribution
from abduce.model.findings import Finding
from abduce.model.network import Network
from abduce.model.persistence import Run
from abduce.model.variable import Variable


@dataclass(frozen=True, kw_only=True)
class Copy(Variable):
    """A variable as it was, or else a helper. It is no fault, and cannot be asked about."""

    original: Variable
    when: str = ""
    """`before the repair of Battery`. Empty for a helper."""
    stage: int = 0
    """The last in which it held."""

    was_repaired: bool = False
    """Whether it is the part that a repair took out."""

    is_present: ClassVar[bool] = False

    @property
    def shown(self) -> str:
        return self.name if self.when else self.original.name

    @property
    def plain(self) -> str:
        return self.original.name


class Turn(NamedTuple):
    """What ends a stage."""

    command: str
    """`repair`; `suppose` for a what-if, which also undoes damage; `again` for a new reading."""
    findings: tuple[Finding, ...]
    """The states that it sets, or the reading that it takes."""


@dataclass(eq=False)
class _Version:
    """A variable, for as long as nothing gives it a reason to change."""

    variable: Variable
    first: int
    parents: dict[str, "_Version"] = field(default_factory=dict)
    setting: Finding | None = None
    is_afresh: bool = True
    """Whether it shares no noise with the version before it."""


class Stages:
    """Which copy stands for each variable at each stage. Stage 0 is before the first turn."""

    def __init__(
        self, base: Network, turns: Sequence[Turn], seen: Iterable[tuple[Finding, int]] = ()
    ) -> None:
        """`seen` has findings by their plain names, each with the stage at which it was made."""
        self.base, self.turns = base, tuple(turns)
        self._versions = {name: [_Version(each, 0)] for name, each in base.variables.items()}
        for name, (version,) in self._versions.items():
            version.parents = {parent: self._versions[parent][0] for parent in base.parents[name]}
        self._taken = set(base.variables)
        times: Counter[tuple[str, str]] = Counter()
        for stage, turn in enumerate(turns):
            key = turn.command, turn.findings[0].name
            times[key] += 1
            self._take(turn, stage, _when(*key, times[key]))
        self.dates = {self.placed(finding, stage): stage for finding, stage in seen}
        """Those findings, each on the copy that it is about."""

    def at(self, name: str, stage: int) -> Variable:
        """The variable itself, if it has not changed since that stage, or else its copy."""
        return next(v for v in reversed(self._versions[name]) if v.first <= stage).variable

    def placed(self, finding: Finding, stage: int) -> Finding:
        return finding._replace(variable=self.at(finding.name, stage))

    def recalled(self, finding: Finding) -> tuple[int, Finding, str]:
        """The stage at which a finding was made, the finding as it was entered, and when."""
        match finding.variable:
            case Copy(original=original, stage=stage, when=when):
                return self.dates.get(finding, stage), finding._replace(variable=original), when
        return self.dates.get(finding, len(self.turns)), finding, ""

    def settings(self, command: str) -> dict[str, Finding]:
        """The latest state that turns of that kind gave to each variable."""
        turns = (turn for turn in self.turns if turn.command == command)
        return {each.name: each for turn in turns for each in turn.findings}

    def readings(self, read: Collection[str]) -> frozenset[str]:
        """The real variables among these that have copies, or are copies.

        Each reading after the first has noise of its own. Were it the old noise, the first would
        leave the second only a few exact values, and any other would be impossible.
        """
        names = ([each.variable.name for each in self._versions[n]] for n in self.base.reals)
        return frozenset(name for each in names if each[1:] for name in each if name in read)

    def network(
        self, read: Collection[str] = (), base: Network | None = None, spares_zeros: bool = False
    ) -> Network:
        """`read` is what `readings` gives. `base` has other numbers."""
        base = base or self.base
        variables = list(base.variables.values())
        variables += (each.variable for all_ in self._versions.values() for each in all_[:-1])
        distributions = [
            each
            for name, own in base.distributions.items()
            for each in self.unfolded(own, read, variables, spares_zeros)
        ]
        return base.with_only(variables, distributions)

    def unfolded(
        self,
        distribution: Distribution,
        read: Collection[str],
        helpers: list[Variable],
        spares_zeros: bool,
    ) -> Iterator[Distribution]:
        """What one distribution becomes. Its helpers are added to the list."""
        original, count = self.base.variables[distribution.variable], len(helpers)

        def helper(states: tuple[str, ...]) -> str:
            name = f"{original.name}\0{len(helpers) - count}"
            helpers.append(Copy(name, states, original.label, original=original))
            return name

        runs: list[list[_Version]] = []
        seen = [each for each in self._versions[original.name] if each.variable.name in read]
        for each in self._versions[original.name]:
            if each.is_afresh or each in seen[1:]:
                runs.append([])
            runs[-1].append(each)
        for versions in runs:
            names = [each.variable.name for each in versions]
            if setting := versions[0].setting:
                value = setting.state or setting.reading or 0.0
                yield self.base.set_to(original.name, value).renamed({original.name: names[0]})
                continue
            parents = [{p: v.variable.name for p, v in each.parents.items()} for each in versions]
            if names == [original.name] and all(p == name for p, name in parents[0].items()):
                yield distribution
                continue
            known = {
                each.variable.name: each.setting.known
                for version in versions
                for each in version.parents.values()
                if each.setting and each.setting.known is not None
            }
            run = Run(original, names, parents, self.base.sizes, known, helper, spares_zeros, read)
            yield from run.of(distribution)

    def _take(self, turn: Turn, stage: int, when: str) -> None:
        base, named = self.base, {each.name: each for each in turn.findings}
        below, new = base.descendants(named), dict[str, _Version]()
        for name in filter(below.__contains__, base.order):
            old, variable = self._versions[name][-1], base.variables[name]
            changed = {parent: new[parent] for parent in old.parents if parent in new}
            is_damage = variable.repair is not None and turn.command == "repair"
            if name in named and turn.command != "again":
                new[name] = _Version(variable, stage + 1, setting=named[name])
            elif name in named or (changed and not is_damage):
                parents = old.parents | changed
                new[name] = _Version(variable, stage + 1, parents, is_afresh=name in named)
            else:
                continue
            old.variable = self._copy(
                variable, stage, when, name in named and turn.command == "repair"
            )
            self._versions[name].append(new[name])

    def _copy(self, variable: Variable, stage: int, when: str, was_repaired: bool) -> Copy:
        name = f"{variable.name} ({when})"
        while name in self._taken:
            name += "′"
        self._taken.add(name)
        return Copy(
            name,
            variable.states,
            variable.label and f"{variable.label} ({when})",
            phrases=tuple((state, f"{text} ({when})") for state, text in variable.phrases),
            unit=variable.unit,
            original=variable,
            when=when,
            stage=stage,
            was_repaired=was_repaired,
        )


def taken_out(network: Network) -> list[Copy]:
    """The parts that repairs took out, in the order of the repairs."""
    copies = (each for each in network.variables.values() if isinstance(each, Copy))
    return sorted((each for each in copies if each.was_repaired), key=lambda each: each.stage)


def _when(command: str, name: str, times: int) -> str:
    if command == "repair":
        return f"before {f'repair {times}' if times > 1 else 'the repair'} of {name}"
    return f"reading {times}" if command == "again" else "in fact"
