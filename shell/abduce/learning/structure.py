"""Finds the links as well as the numbers (Li, section 4.3)."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress, pairwise, product
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from abduce.io.cases.columns import column_named
from abduce.learning.bootstrap import confidence
from abduce.learning.outcome import Confidence, Learned, Structure, confidence_source, note, warning
from abduce.learning.parameters import fit
from abduce.learning.sample import Sample, sample_for
from abduce.learning.scores import Family
from abduce.learning.search import Problem, Rules, Search
from abduce.learning.settings import Links, Settings
from abduce.learning.variables import variables_in
from abduce.model import graph
from abduce.model.arrays import Bools, Floats
from abduce.model.cases import MISSING
from abduce.model.distributions import check_table_size
from abduce.model.network import Network
from abduce.support import words
from abduce.support.errors import AbduceError, TooLarge

UNPENALISED_PARENTS = 3
"""The log-likelihood never objects to a link, so it needs a limit even if none is given."""
MOST_COLUMNS = 5000
"""The search weighs every pair of them."""

Link = tuple[str, str]


def learn_structure(cases: Any, variables: Network | None = None, **settings: Any) -> Network:
    """A network with a variable for each column, and links and numbers from the cases.

    `variables` is a knowledge base that declares some, to choose their states or cuts. If it has
    links or numbers too, those stay, and more links are found among its own variables.
    The keywords are those of `Settings`. A column that is left out is a `LearningWarning`.
    """
    chosen = Settings(**settings)
    if variables and not is_open(variables):
        message = "a knowledge base that gives the variables must have some with no numbers"
        raise AbduceError("bad-setting", message, "learn_parameters updates one that has them")
    return discover(*to_search(variables, cases, chosen), chosen).announced()


def bootstrap(
    cases: Any, resamples: int = 200, variables: Network | None = None, **settings: Any
) -> Learned:
    """As `learn_structure`, with the `confidence` of every link that any resample gave."""
    chosen = Settings(bootstrap=resamples, **settings)
    return discover(*to_search(variables, cases, chosen), chosen)


def searches(network: Network | None, settings: Settings) -> bool:
    """Whether links are to be found. Beside an expert's own, that has to be asked for."""
    if network is None or only_declares(network) or (settings.search and is_open(network)):
        return True
    settings.refuse_search_settings()
    return False


def to_search(
    network: Network | None, cases: Any, settings: Settings, target: str = ""
) -> tuple[Network, Sample]:
    """The variables and the cases, as `discover` takes them."""
    if network is None or only_declares(network):
        return variables_in(cases, settings, network, target or settings.target or "")
    return network, sample_for(network, cases, settings)


def is_open(network: Network) -> bool:
    """A variable that has its numbers keeps its parents, so some must have none."""
    return bool(network.unnumbered) and not network.is_dynamic


def only_declares(network: Network) -> bool:
    """With no link and no number, a knowledge base leaves both to be found."""
    return len(network.unnumbered) == len(network.variables) and not any(network.parents.values())


class Found(NamedTuple):
    """What a search found among the variables that have states and a column, by position."""

    names: list[str]
    parents: list[Family]
    reaches: Bools
    """Whether one is the other, or its ancestor."""
    rules: Rules

    @property
    def links(self) -> list[Link]:
        pairs = zip(self.names, self.parents, strict=True)
        return [(self.names[at], name) for name, parents in pairs for at in parents]

    def undecided(self) -> list[Link]:
        at, rules = {name: place for place, name in enumerate(self.names)}, self.rules
        is_settled, links = rules.required | rules.forbidden.T, self.links
        parents = {n: [self.names[each] for each in self.parents[at[n]]] for n in at}
        return undecided_links(parents, {(a, b) for a, b in links if is_settled[at[a], at[b]]})

    def linked(
        self, unlinked: Network, shares: Sequence[Confidence] = (), resamples: int = 0
    ) -> Network:
        """With the links, and in each `source` what is unsure about them."""
        share_of, loose = {each[:2]: each for each in shares}, set(self.undecided())
        distributions = []
        for name, parents in zip(self.names, self.parents, strict=True):
            own, new = unlinked.distributions[name], [(self.names[at], name) for at in parents]
            unsure = ", ".join(" -> ".join(link) for link in new if link in loose)
            sources = (
                own.source,
                unsure and f"the cases cannot decide the direction of {unsure}",
                confidence_source(name, resamples, filter(None, map(share_of.get, new))),
            )
            given = tuple(dict.fromkeys([*own.parents, *(parent for parent, _ in new)]))
            source = "; ".join(filter(None, sources))
            if not own.has_numbers:
                distributions.append(replace(own, parents=given, source=source))
        return unlinked.replacing(distributions)


def find_links(
    sizes: Mapping[str, int], sample: Sample, settings: Settings, given: Network | None = None
) -> tuple[Found, Problem, Search]:
    """Among the variables with these sizes. Also the problem, and the search that solved it."""
    if len(sizes) > MOST_COLUMNS:
        raise TooLarge(f"{len(sizes):,} columns are over the limit of {MOST_COLUMNS:,}")
    rules = rules_for(given, sizes, settings)
    codes = np.array([sample.columns[name] for name in sizes])
    problem = Problem(codes, list(sizes.values()), sample.weights, rules, settings)
    with settings.budget.task("Searching for links") as advance:
        search = problem.solve(advance)
    return Found(list(sizes), search.parents, search.reaches, rules), problem, search


def discover(unlinked: Network, sample: Sample, settings: Settings, weigh: bool = True) -> Learned:
    """As `learn_structure`, with an account of how it went. Takes what `to_search` returns."""
    sizes = {name: size for name, size in unlinked.sizes.items() if size and name in sample.columns}
    names, notes = list(sizes), list(sample.notes)
    if apart := words.listing(unlinked.in_declared_order(unlinked.variables.keys() - names)):
        message = f"looked for no links to {apart}: that takes states and a column"
        remedy = "write such links into the knowledge base, or give a real variable cuts"
        notes.append(warning("no-links", message, remedy))
    if gappy := [name for name in names if sample.columns[name].min() == MISSING]:
        message = (
            f"with gaps in {words.listing(gappy, most=4)}, each link was scored on the cases that"
            f" have its whole family, scaled up to all {sample.total:,}; no case was dropped"
        )
        notes.append(note("gaps", message))
    sample = sample._replace(notes=tuple(notes))
    if not names:
        return fit(unlinked, sample, settings, weigh)
    found, problem, search = find_links(sizes, sample, settings, unlinked)
    shares = confidence(problem, names, found.links) if settings.bootstrap else ()
    learned = fit(found.linked(unlinked, shares, settings.bootstrap), sample, settings, weigh)
    how = settings.search_name, settings.score_name
    structure = Structure(*how, search.fresh_score, tuple(found.undecided()))
    return replace(
        learned, structure=structure, before=None, confidence=shares, resamples=settings.bootstrap
    )


def rules_for(given: Network | None, sizes: Mapping[str, int], settings: Settings) -> Rules:
    """Among these variables. `given` has the links and numbers that the expert wrote."""
    names = list(sizes)
    required, forbidden = _matrix(settings.require, names), _matrix(settings.forbid, names)
    if given and not only_declares(given):
        for at, name in enumerate(names):
            own = np.array([each in given.parents[name] for each in names])
            required[:, at] |= own
            forbidden[:, at] |= ~own & given.distributions[name].has_numbers
            # A route through a variable without a column is one that the search cannot see.
            for unseen in set(given.parents[name]).difference(names):
                above = given.ancestors([unseen])
                forbidden[at] |= [each in above for each in names]
    _refuse(required & forbidden, names, "is both required and forbidden")
    if settings.has_hub:
        if not settings.target:
            message = f"the search {settings.search} needs a target"
            raise AbduceError("bad-setting", message, "name the variable to diagnose with --target")
        required |= _matrix([(settings.target, "*")], names)
        _refuse(required & forbidden, names, f"is forbidden, but {settings.search} needs it")
    elif settings.target:
        message = f"{settings.search_name} treats all variables alike, so a target has no effect"
        raise AbduceError("bad-setting", message, "it is for the searches naive and tan")
    if settings.tiers:
        rank = _ranks(settings.tiers, names)
        forbidden |= rank[:, None] > rank
        _refuse(required & forbidden, names, "is required, but goes against the tiers")
    if settings.order or settings.search == "k2":
        order = [column_named(each, names) for each in settings.order] or names
        if len(set(order)) < len(order):
            raise AbduceError("bad-setting", "the order names a variable twice")
        if settings.search == "k2" and (lacking := [each for each in names if each not in order]):
            raise AbduceError("bad-setting", f"the order leaves out {words.listing(lacking)}")
        place = {name: at for at, name in enumerate(order)}
        rank = np.array([place.get(name, np.nan) for name in names])
        forbidden |= rank[:, None] > rank
        _refuse(required & forbidden, names, "is required, but goes against the order")
    if np.count_nonzero(required):
        _check_required(required, sizes, settings.max_parents)
    limit = settings.max_parents
    if limit is None:
        limit = UNPENALISED_PARENTS if settings.score == "log-likelihood" else len(names)
    return Rules(required, forbidden, limit, settings.least_gain)


def _check_required(required: Bools, sizes: Mapping[str, int], limit: int | None) -> None:
    families = {
        name: tuple(compress(sizes, own))
        for name, own in zip(sizes, required.T.tolist(), strict=True)
    }
    graph.parents_first(families)  # It refuses a cycle, and prints it.
    for child, parents in filter(itemgetter(1), families.items()):
        check_table_size(child, [sizes[each] for each in (*parents, child)])
        if limit is not None and len(parents) > limit:
            message = f"{child} has {words.count(len(parents), 'required parent')}"
            raise AbduceError("bad-setting", f"{message}, over the limit of {limit}")


def _ranks(tiers: Sequence[Sequence[str] | str], names: list[str]) -> Floats:
    """Each variable's tier, or NaN for one that may stand anywhere."""
    groups: list[Sequence[str]] = []
    for each in tiers:
        is_text = isinstance(each, str)
        groups += [g.split(",") for g in re.split("->|[<;]", str(each))] if is_text else [each]
    if len(groups) < 2 or not all(name.strip() for group in groups for name in group):
        remedy = "write them as 'Age, Sex < Disease < *', in quotes on the command line"
        raise AbduceError("bad-setting", "tiers are two or more groups of variables", remedy)
    rank: dict[str, float] = {}
    for at, group in enumerate(groups):
        for name in ("*" if each.strip() == "*" else column_named(each, names) for each in group):
            if rank.setdefault(name, at) != at:
                raise AbduceError("bad-setting", f"{name} is in two tiers")
    return np.array([rank.get(name, rank.get("*", np.nan)) for name in names])


def _matrix(links: Links, names: list[str]) -> Bools:
    matrix = np.zeros((len(names), len(names)), bool)
    for parent, child in chain.from_iterable(map(_pairs, links)):
        ends = [
            slice(None) if each.strip() == "*" else names.index(column_named(each, names))
            for each in (parent, child)
        ]
        if ends[0] == ends[1] != slice(None):
            raise AbduceError("bad-setting", f"{parent.strip()} cannot be its own parent")
        matrix[ends[0], ends[1]] = True
    matrix.flat[:: len(names) + 1] = False
    return matrix


def _pairs(link: Link | str) -> list[Link]:
    """Text is read as a knowledge base reads it: `A, B -> C -> D`."""
    if not isinstance(link, str):
        return [link]
    groups = [group.split(",") for group in link.split("->")]
    if len(groups) < 2 or not all(name.strip() for group in groups for name in group):
        remedy = "write it as 'Cause -> Effect', in quotes on the command line"
        raise AbduceError("bad-setting", f"{link} is not a link", remedy)
    return [pair for parents, children in pairwise(groups) for pair in product(parents, children)]


def _refuse(clashes: Bools, names: list[str], reason: str) -> None:
    if np.count_nonzero(clashes):
        parent, child = np.argwhere(clashes)[0]
        raise AbduceError("bad-setting", f"{names[parent]} -> {names[child]} {reason}")


def undecided_links(parents: graph.Links, settled: Container[Link] = ()) -> list[Link]:
    """The links that no collider orients, nor the expert's `settled` ones, by Meek's rules."""
    children = graph.reverse(parents)
    near = {name: {*parents[name], *children[name]} for name in parents}
    # The parents whose links are known to point this way: at first, those in a collider.
    into = {
        name: {each for each in family if {*family} - near[each] - {each}}
        for name, family in parents.items()
    }

    def loose(name: str) -> set[str]:
        return {other for other in near[name] - into[name] if name not in into[other]}

    def is_forced(parent: str, child: str) -> bool:
        if parent in into[child] or (parent, child) in settled or into[parent] - near[child]:
            return True
        if any(parent in into[middle] for middle in into[child]):
            return True
        # The third and fourth rules: the other direction would force a new collider or a cycle.
        beside = into[child] & loose(parent)
        return any(beside - near[other] - {other} for other in beside) or any(
            (into[middle] & near[parent]) - near[child] - {child}
            for middle in into[child] & near[parent]
        )

    links = [(parent, child) for child in parents for parent in parents[child]]
    while True:
        remaining = []
        for parent, child in links:
            if is_forced(parent, child):
                into[child].add(parent)
            else:
                remaining.append((parent, child))
        if len(remaining) == len(links):
            return links
        links = remaining
