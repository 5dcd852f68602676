"""Active trails (d-separation), and the kind of reasoning along them. Only the graph is read."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Literal

from abduce.model.findings import Finding, Findings, in_state, observed
from abduce.model.network import Network

Visit = tuple[str, bool]
"""A variable, and whether the trail came into it from a parent."""
_Search = tuple[dict[str, Visit], dict[Visit, Visit], deque[Visit]]
"""The first visit to each variable, where each visit came from, and those still to make."""
Rule = Callable[[Visit, Visit], bool]
"""Whether a search may take this step."""


def is_fixed(network: Network, name: str) -> bool:
    """Whether an intervention holds it at one value."""
    return network.distributions[name].is_intervention


def setting(network: Network, name: str) -> Finding:
    """The one value of a variable that is fixed."""
    variable, value = network.variables[name], network.distributions[name].constant
    if variable.is_real:
        return observed(variable, value)
    return in_state(variable, int(network.table(name).argmax()))


def as_shown(network: Network, trail: Sequence[str]) -> tuple[tuple[str, ...], tuple[bool, ...]]:
    """A trail and its `arrows`, without the helpers that join a variable's copies."""
    names: list[str] = []
    forwards: list[bool] = []
    steps = zip(
        map(network.variables.__getitem__, trail), (True, *arrows(network, trail)), strict=False
    )
    for plain, group in groupby(steps, lambda step: step[0].plain):
        own = list(group)
        kept = [(each.name, way) for each, way in own if each.shown == each.name] or [(plain, True)]
        names += (name for name, _ in kept)
        forwards += own[0][1], *(way for _, way in kept[1:])
    return tuple(names), tuple(forwards[1:])


def between(network: Network, ends: Collection[str]) -> set[str]:
    """The ends and their ancestors, without the dead ends in which a trail could only turn back."""
    neighbours = {name: set(network.parents[name]) for name in network.ancestors(ends)}
    for name in neighbours:
        for parent in network.parents[name]:
            neighbours[parent].add(name)
    loose = list(neighbours)
    while loose:
        name = loose.pop()
        if name in neighbours and len(neighbours[name]) < 2 and name not in ends:
            for other in neighbours.pop(name):
                neighbours[other].remove(name)
                loose.append(other)
    return set(neighbours)


def is_common_effect(visit: Visit, following: Visit) -> bool:
    """Whether the trail meets head to head at `visit`."""
    return visit[1] and not following[1]


class Trails:
    """The trails that are active, given findings and further variables `known` for certain.

    Every search is linear. `ends` are the variables without findings at which one may finish.
    """

    def __init__(
        self,
        network: Network,
        findings: Collection[Finding],
        ends: Iterable[str] = (),
        known: Collection[str] = (),
    ) -> None:
        self.network = network
        self.known = {each.name for each in findings if each.is_hard}.union(known)
        self.opened = network.ancestors([*(each.name for each in findings), *known])
        self._within = self.opened | network.ancestors(ends)
        self._searches: dict[str, _Search] = {}
        """By start, as far as each has gone, so that the trails to all findings take only one."""

    def reach(self, starts: Iterable[str], rule: Rule | None = None) -> set[str]:
        """The starts, and every variable that an active trail joins to one of them."""
        origins = set(starts)
        frontier = [(name, False) for name in origins]
        seen = set(frontier)
        while frontier:
            visit = frontier.pop()
            for following in self._steps(visit, leaving=visit[0] in origins):
                if following not in seen and (rule is None or rule(visit, following)):
                    seen.add(following)
                    frontier.append(following)
        return {name for name, _ in seen}

    def shortest(self, start: str, goal: str, rule: Rule | None = None) -> tuple[str, ...]:
        """The shortest active trail, the first by name among equals; empty if there is none."""
        first = (start, False)
        search: _Search = {}, {first: first}, deque([first])
        arrivals, came_from, queue = search if rule else self._searches.setdefault(start, search)
        while queue and goal not in arrivals:
            visit = queue.popleft()
            arrivals.setdefault(visit[0], visit)
            for following in sorted(self._steps(visit, leaving=visit == first)):
                fresh = following not in came_from and following[0] != start
                if fresh and (rule is None or rule(visit, following)):
                    came_from[following] = visit
                    queue.append(following)
        visits = [arrivals[goal]] if goal in arrivals else []
        while visits and visits[-1] != first:
            visits.append(came_from[visits[-1]])
        return tuple(name for name, _ in reversed(visits))

    def is_only(self, trail: Sequence[str]) -> bool:
        """Whether no other active trail has the same ends.

        The trail's links are admitted one by one. There is another trail exactly when the search
        can take a later link, or reach the goal, before the current link is admitted.
        """
        place = {link: at for at, link in enumerate(pairwise(trail))}
        seen: set[Visit] = set()
        for at, name in enumerate(trail[:-1]):
            frontier = [(name, at > 0 and trail[at - 1] in self.network.parents[name])]
            while frontier:
                visit = frontier.pop()
                for following in self._steps(visit, leaving=visit[0] == trail[0]):
                    link = place.get((visit[0], following[0]), -1)
                    if link == at or following in seen or following[0] == trail[0]:
                        continue
                    if link > at or following[0] == trail[-1]:
                        return False
                    seen.add(following)
                    frontier.append(following)
        return True

    def _steps(self, visit: Visit, leaving: bool) -> Iterator[Visit]:
        name, from_parent = visit
        passes = leaving or name not in self.known
        if leaving or (name in self.opened if from_parent else passes):
            for parent in self.network.parents[name]:
                yield parent, False
        if passes and not is_fixed(self.network, name):
            for child in self.network.children[name]:
                if child in self._within:
                    yield child, True


def arrows(network: Network, trail: Sequence[str]) -> tuple[bool, ...]:
    """For each link of a trail, whether it points forwards."""
    return tuple(first in network.parents[second] for first, second in pairwise(trail))


Kind = Literal["causal", "diagnostic", "common cause", "intercausal"]
KINDS: tuple[Kind, ...] = ("causal", "diagnostic", "common cause", "intercausal")

_TRAILS: dict[Kind, Rule] = {
    "causal": lambda visit, following: not following[1],
    "diagnostic": lambda visit, following: following[1],
    "common cause": lambda visit, following: not is_common_effect(visit, following),
}


def label(network: Network, findings: Findings, target: str) -> dict[str, Kind]:
    """The kind of each finding that bears on the target. The others can be dropped together."""
    kinds: dict[str, Kind] = {}
    if target in findings:
        # A report on the target itself acts as an observed effect of it.
        kinds[target] = "diagnostic"
        if findings[target].is_hard:
            return kinds
    trails = Trails(network, findings.values(), [target])
    relevant = trails.reach([target]) & findings.keys()
    for kind, rule in _TRAILS.items():
        if len(kinds) < len(relevant):
            for name in trails.reach([target], rule) & relevant:
                kinds.setdefault(name, kind)
    return {name: kinds.get(name, "intercausal") for name in network.in_declared_order(relevant)}


def pattern_of(network: Network, findings: Findings, target: str, kinds: Mapping[str, Kind]) -> str:
    """The pattern of a query on one variable, from the kinds of its findings."""
    present = set(kinds.values())
    if not present:
        return "prior"
    if present in ({"causal"}, {"diagnostic"}):
        return present.pop()
    if present == {"diagnostic", "intercausal"}:
        trails = Trails(network, [findings[name] for name in kinds], known=[target])
        contested = trails.reach(name for name, kind in kinds.items() if kind == "intercausal")
        if target not in kinds and contested.issuperset(kinds):
            return "intercausal"
    return "mixed"


def pattern(network: Network, findings: Findings, targets: Iterable[str]) -> str:
    """`prior`, `causal`, `diagnostic`, `intercausal` or `mixed`."""
    shared = "prior"
    for target in targets if findings else ():
        own = pattern_of(network, findings, target, label(network, findings, target))
        if own != "prior":
            if own == "mixed" or shared not in ("prior", own):
                return "mixed"
            shared = own
    return shared
