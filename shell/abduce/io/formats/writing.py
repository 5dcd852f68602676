"""Fits a network to a format, so that a writer has only to lay out text."""

import math
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple
from unicodedata import combining, normalize

import numpy as np

from abduce.io.formats.extras import PADDING, encoded, rearranged
from abduce.io.formats.syntax import NOT_XML, numerals
from abduce.model import dynamic, graph
from abduce.model.distributions import DEFAULT_CASES, Table, stated_cases
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.errors import AbduceError, Cycle, TooLarge

PLAIN = "[A-Za-z][A-Za-z0-9_]*"
ROLES = ("decision", "utility")
"""The nodes of an influence diagram that are no chance variables."""
_SIGNS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "+": "_plus", "%": "_pct"}
_FRAGILE = re.compile(rf"[\"{NOT_XML}]|\\n|\A\s|\s\Z")
"""What a label or comment may not keep in some format."""
MOST_WRITTEN = 2**23
"""The probabilities in one export. At 20 bytes each and with labels, more could not be read."""
_FEATURES = {
    "label": "labels",
    "source": "descriptions",
    "faults": "faults",
    "ask": "questions",
    "cost": "costs",
    "cuts": "cuts",
    "phrases": "phrases",
    "unit": "units",
    "range": "ranges",
    "repair": "repairs",
    "complaints": "complaints",
    "needs": "setups",
}


class Spelling(NamedTuple):
    """What a format accepts as a name."""

    pattern: str
    reserved: frozenset[str] = frozenset()
    longest: int = 200

    def respell(self, names: Iterable[str]) -> dict[str, str]:
        """New names for those that need them, distinct from all others even ignoring case."""
        names = list(names)
        unfit = [name for name in names if not self._accepts(name)]
        taken = {name.casefold() for name in names if self._accepts(name)} if unfit else set()
        counts: dict[str, int] = {}
        respelled = {}
        for name in unfit:
            candidate = stem = self._plain(name)
            while candidate.casefold() in taken or not self._accepts(candidate):
                counts[stem] = counts.get(stem, 1) + 1
                suffix = f"_{counts[stem]}"
                candidate = stem[: self.longest - len(suffix)] + suffix
            taken.add(candidate.casefold())
            respelled[name] = candidate
        return respelled

    def title(self, name: str) -> str:
        """A network's name as an identifier."""
        return self.respell([name]).get(name, name) if name else "unknown"

    def _accepts(self, name: str) -> bool:
        fits = len(name) <= self.longest and name not in self.reserved
        return fits and re.fullmatch(self.pattern, name) is not None

    def _plain(self, name: str) -> str:
        name = "".join(letter for letter in normalize("NFKD", name) if not combining(letter))
        name = re.sub(r"^-(?=\d)", "minus_", name)
        name = re.sub(r"[<>]=?|[+%]", lambda sign: _SIGNS[sign[0]], name)
        name = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
        return (name if name[:1].isalpha() else f"x{name}")[: self.longest]


class Export(NamedTuple):
    """A network as a format can hold it."""

    network: Network
    originals: Mapping[str, Variable]
    """By exported name, the variable as it was."""
    extras: Mapping[str, str]

    def role(self, name: str) -> str:
        return keyword if (keyword := self.network.distributions[name].keyword) in ROLES else ""

    def rows(self, name: str, separator: str = " ", parents: Sequence[str] = ()) -> list[str]:
        """The full table, last parent fastest; empty if the variable has no numbers.

        `parents` are its own in another order, perhaps among others that have no effect.
        """
        own: Any = self.network.distributions[name]
        if not own.has_numbers:
            return []
        if own.is_utility:
            return numerals(own.values.reshape(-1, 1))
        # Expanding a gate can round a certainty to just over 1, which bnlearn refuses.
        table = np.minimum(self.network.table(name), 1)
        if parents:
            axes = [*(each for each in parents if each not in own.parents), *own.parents, name]
            table = np.broadcast_to(table, [self.network.sizes[each] for each in axes])
            table = table.transpose([axes.index(each) for each in (*parents, name)])
        return numerals(table.reshape(-1, table.shape[-1]), separator)

    def cases(self, name: str) -> list[str]:
        """What each of the rows is worth; empty if the author does not say."""
        known: Any = self.network.distributions[name]
        if not _has_cases(known):
            return []
        cases = np.nan_to_num(stated_cases(known), nan=DEFAULT_CASES)[known.row_of]
        return numerals(np.reshape(cases, (-1, 1)))

    def title(self, name: str) -> str:
        """The label, or else the name that had to be given up."""
        original = self.originals[name]
        shown = original.name != name and not _FRAGILE.search(original.name)
        return original.label or original.name * shown

    def parents_first(self) -> Sequence[str]:
        if self.network.is_dynamic:
            return graph.parents_first(_within_a_step(self.network))
        at, links = self.network.position, self.network.parents.items()
        in_order = all(at[each] < at[name] for name, parents in links for each in parents)
        return list(at) if in_order else self.network.order


class Format(NamedTuple):
    """How a format is written, and what it can hold."""

    title: str
    write: Callable[[Export], Iterator[str]]
    names: Spelling | None
    """None for a format without names or properties."""
    states: Spelling | None
    places_for: Callable[[Variable], Sequence[str]] = lambda variable: ()
    """The fields of this variable that the format has a place for."""
    can_hold: Container[Literal["structure", "decisions", "reals", "cases", "time"]] = {"structure"}
    """`structure` is a variable without numbers."""
    keeps: Callable[[Network, str], bool] = lambda network, name: False
    """Whether this discrete distribution, which is no table, need not be written as one."""
    needs_two_states: bool = False

    def holds(self, variable: Variable) -> set[str]:
        """The fields that come back unchanged from the format's own places."""
        texts = {"label": variable.label, "source": variable.source, "ask": variable.ask}
        fragile = [key for key, text in texts.items() if _FRAGILE.search(text)]
        return set(self.places_for(variable)).difference(fragile)


def write(network: Network, format: Format) -> tuple[str, list[str]]:
    """The text, and notes on what the format could not hold."""
    network, unfolded = _with_helper_nodes(network, format)
    _refuse_unfit(network, format)
    others = [
        name
        for name, own in network.distributions.items()
        if own.has_numbers and network.sizes[name] and own.keyword not in ("prior", "table")
    ]
    kept = {name for name in others if format.keeps(network, name)}
    _refuse_large(network, format, kept)
    network, expanded = network.diagram, [name for name in others if name not in kept]
    notes = [*unfolded, *_on_numbers(network, format, expanded), *_on_variables(network, format)]
    if expanded:
        network = network.replacing(
            Table.of(name, network.parents[name], network.table(name)) for name in expanded
        )
    single = [n for n in network.present if network.sizes[n] == 1 and format.needs_two_states]
    network = rearranged(network, {}, {}, dict.fromkeys(single, PADDING))
    variables = network.variables
    names = format.names.respell(network.present) if format.names else {}
    states = {
        name: format.states.respell(variable.states) if format.states else {}
        for name, variable in variables.items()
    }
    orders = {
        variables[name].plain: levels[::-1]
        for name, each in network.distributions.items()
        if list(levels := getattr(each, "levels", ())) != sorted(levels, reverse=True)
    }
    fitted = rearranged(network, names, states, orders)
    originals = dict(zip(fitted.variables, variables.values(), strict=True))
    extras = {}
    for name, old in originals.items():
        new = fitted.variables[name]
        spelling = {state: states[old.name].get(state, state) for state in old.states}
        extras[name] = encoded(new, old.name, spelling, format.holds(new), old.name in single)
    lines = format.write(Export(fitted, originals, extras))
    changes = []
    if names:
        listed = words.listing([f"{old} to {new}" for old, new in names.items()], most=3)
        changes.append(f"renamed {listed}")
    if respelled := [
        name for name, changed in states.items() if changed and variables[name].is_present
    ]:
        was, now = next(iter(states[respelled[0]].items()))
        changes.append(f"renamed states of {_some(respelled)}, such as {was} to {now}")
    if orders:
        changes.append(f"put the states of {_some(list(orders))} highest first, as gates need")
    if single:
        changes.append(f"gave {_some(single)} a second, impossible state, as other programs need")
    notes += [f"{change}; abduce undoes this on reading" for change in changes]
    return "\n".join(lines) + "\n", notes


def _with_helper_nodes(network: Network, format: Format) -> tuple[Network, list[str]]:
    helpers: dict[str, Variable] = {}
    counts: Counter[str] = Counter()

    def declare(owner: str, size: int) -> str:
        name = owner
        while name in network.variables or name in helpers:
            counts[owner] += 1
            name = f"{owner}_step{counts[owner]}"
        helpers[name] = Variable(name, tuple(f"s{at}" for at in range(size)))
        return name

    own = network.distributions.items()
    tables = [t for n, each in own for t in each.unfolded(network.sizes, partial(declare, n)) or ()]
    if not tables:
        return network, []
    note = (
        f"{format.title} cannot hold the conditions of {_some(list(counts))}, whose tables would be"
        f" too large: they became {words.count(len(helpers), 'helper node')}, such as"
        f" {next(iter(helpers))}, and small tables"
    )
    return network.replacing(tables, helpers.values()), [note]


def _refuse_unfit(network: Network, format: Format) -> None:
    title = format.title
    if network.is_dynamic:
        _refuse_time(network, format)
    if (special := [*network.decisions, *network.utilities]) and "decisions" not in format.can_hold:
        message = f"{title} cannot hold decisions or utilities: {_some(special)}"
        raise AbduceError("cannot-export", message, "a .kb, .xdsl, .net, .dne or .bifxml file can")
    if network.reals and "reals" not in format.can_hold:
        message = f"abduce cannot write real variables as {title}: {_some(network.reals)}"
        raise AbduceError("cannot-export", message, "a .kb or .net file holds them")
    if network.lacking and "structure" not in format.can_hold:
        raise AbduceError(
            "cannot-export",
            f"{title} needs probabilities, and there are none for {_some(network.lacking)}",
            "a .kb, .bif, .xmlbif, .net or .dne file can hold a structure",
        )


def _refuse_large(network: Network, format: Format, kept: Container[str]) -> None:
    entries = {
        name: math.prod(network.sizes[each] or 1 for each in (*parents, name))
        for name, parents in network.parents.items()
        if network.distributions[name].has_numbers and name not in kept
    }
    if sum(entries.values()) > MOST_WRITTEN:
        largest = max(entries, key=entries.__getitem__)
        raise TooLarge(
            f"{format.title} needs full tables, and these would be over the limit of"
            f" {MOST_WRITTEN:,} probabilities; the largest is that of {largest}, with"
            f" {words.count(len(network.parents[largest]), 'parent')}",
            "a .kb or .xdsl file holds gates with any number of causes",
        )


def _refuse_time(network: Network, format: Format) -> None:
    reason = ""
    if "time" not in format.can_hold:
        reason = "a network that runs through time"
    elif network.reals:
        reason = (
            f"real variables in time: {_some([n for n in network.reals if n in network.present])}"
        )
    elif any(dynamic.flaws(network.variables, network.parents)):
        reason = "such large conditions on the step before"
    else:
        try:
            graph.parents_first(_within_a_step(network))
        except Cycle:
            reason = "links that point one way at step 0 and the other way later"
    if reason:
        remedy = "write a .kb file, or a number of steps with `abduce convert --steps N`"
        raise AbduceError("cannot-export", f"{format.title} cannot hold {reason}", remedy)


def _within_a_step(network: Network) -> dict[str, tuple[str, ...]]:
    """The links of step 0 and of the later steps together."""
    links = dict.fromkeys(network.present, tuple[str, ...]())
    for name, parents in network.parents.items():
        links[network.variables[name].plain] += tuple(each for each in parents if each in links)
    return {name: tuple(dict.fromkeys(parents)) for name, parents in links.items()}


def _some(names: Sequence[str]) -> str:
    return words.listing(names, most=4)


def _has_cases(distribution: Any) -> bool:
    has_rows = distribution.has_numbers and not distribution.is_utility
    return has_rows and not np.isnan(stated_cases(distribution)).all()


def _on_numbers(network: Network, format: Format, expanded: Sequence[str]) -> Iterator[str]:
    title, own = format.title, network.distributions
    for kind in dict.fromkeys(type(own[name]) for name in expanded):
        names = _some([name for name in expanded if type(own[name]) is kind])
        plural = re.sub(r"\B(?=[A-Z])", " ", kind.__name__).lower() + "s"
        yield f"{title} cannot hold the {plural} of {names}: they became full tables"
    if len(network.decisions) > 1:
        yield "a decision knows all that earlier ones did: other programs may have to be told so"
    if network.parameters:
        yield f"{title} has no parameters: {_some(list(network.parameters))} became numbers"
    written = {n: each.expressions + own[n].expressions for n, each in network.variables.items()}
    if worked := [name for name, each in written.items() if any(e.operands for e in each)]:
        yield f"{title} has no expressions: those of {_some(worked)} became numbers"
    uncounted = expanded if "cases" in format.can_hold else own
    if counted := [name for name in uncounted if _has_cases(own[name])]:
        yield f"{title} cannot hold the `cases` of {_some(counted)}: they were left out"
    if sourced := [name for name, each in network.distributions.items() if each.source]:
        yield f"the sources of the numbers of {_some(sourced)} were left out"


def _on_variables(network: Network, format: Format) -> Iterator[str]:
    title, variables = format.title, network.variables.values()
    features = [
        feature
        for key, feature in _FEATURES.items()
        if any(
            getattr(each, key) not in ("", (), None) and key not in format.places_for(each)
            for each in variables
        )
    ]
    if format.names is None:
        lists = [list(network.variables), *(each.states for each in variables)]
        named = any(list(each) != list(map(str, range(len(each)))) for each in lists)
        if lost := ["names"] * named + features:
            yield (
                f"{title} cannot hold {words.listing(lost, 'or')}: variables and states are"
                " only numbered, from 0 in declared order"
            )
    elif features:
        yield (
            f"{title} cannot hold these {words.listing(features)}: they are kept in a property"
            " that only abduce reads"
        )


def positions(network: Network) -> dict[str, tuple[int, int]]:
    """A centre for each node, below its parents, so that an editor does not pile them up."""
    depth: dict[str, int] = {}
    for name in network.order:
        above = (each for each in network.parents[name] if network.variables[each].is_present)
        depth[name] = max((depth[parent] + 1 for parent in above), default=0)
    widest = max(12, 2 * math.isqrt(len(depth)))
    centres, line, column, level = {}, -1, 0, -1
    for name in sorted(network.present, key=depth.__getitem__):
        if depth[name] != level or column == widest:
            line, column, level = line + 1, 0, depth[name]
        centres[name] = 110 + 190 * column, 70 + 130 * line
        column += 1
    return centres
