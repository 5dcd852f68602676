"""What a drawing shows: the whole network if it is small, and otherwise the part that matters."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from abduce.consult.case import Case
from abduce.explain.trails import Trails, is_fixed
from abduce.explain.why import Explanation
from abduce.inference.methods import choose
from abduce.learning.outcome import stated_confidence
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support import files, words
from abduce.support.errors import AbduceError
from abduce.support.numbers import number, percent, quantity, steady
from abduce.support.result import Result

WHOLE = 24
"""A network of up to this many variables is drawn in full."""
WHOLE_IN_TEXT = 80
WHOLE_IN_SVG = 150
PART = 28
"""The variables that are drawn of a larger one."""
IN_REPORT = 18
"""Fewer, so that they fit a page at a size that can be read."""
MOST_BARS = 4

Link = tuple[str, str]
Found = TypeVar("Found")


class Bar(NamedTuple):
    state: str
    figure: str
    probability: float | None = None
    """None for a real variable's mean or reading."""
    prior: float | None = None


class Node(NamedTuple):
    variable: Variable
    parents: tuple[str, ...]
    """Those that are drawn too."""
    hidden: int
    """The neighbours that are not."""
    role: str
    """`observed`, `set`, `target` or nothing."""
    bars: tuple[Bar, ...]
    """Empty where there are no numbers."""
    headline: Bar | None
    """The one bar to show where there is room for only one."""
    kind: str = ""
    """`decision`, `utility` or nothing."""
    confidence: Mapping[str, float] = {}
    """By parent, how often a bootstrap found the link."""


@dataclass(frozen=True)
class Scene:
    title: str
    nodes: Mapping[str, Node]
    """In declared order."""
    route: frozenset[Link]
    """The links, from parent to child, along which the explanation runs."""
    notes: tuple[str, ...]

    @property
    def links(self) -> list[Link]:
        return [(parent, name) for name, node in self.nodes.items() for parent in node.parents]


@dataclass(frozen=True)
class Drawing(Result):
    scene: Scene
    path: str | None = None
    """The file that it was written to."""

    def to_json(self) -> dict[str, Any]:
        return {
            "variables": list(self.scene.nodes),
            "links": [list(each) for each in self.scene.links],
            "notes": list(self.scene.notes),
            **({} if self.path is None else {"file": self.path}),
        }

    def _repr_html_(self) -> str:
        return super()._repr_html_() if self.path else self.document(".svg")


def graph(
    case: Case, path: files.StrPath | None = None, replace: bool = False, about: Sequence[str] = ()
) -> Drawing:
    """The network with its beliefs, or what bears on `about`. A DOT file has all, however large."""
    if path is None:
        return Drawing(scene(case, whole=WHOLE_IN_TEXT, about=about))
    ending = suffix(path, (".svg", ".dot", ".gv"), "a graph")
    whole = WHOLE_IN_SVG if ending == ".svg" else len(case.present.variables)
    drawing = Drawing(scene(case, whole=whole, about=about), str(path))
    files.write_text(path, drawing.document(ending), replace)
    return drawing


def suffix(path: files.StrPath, allowed: Sequence[str], what: str) -> str:
    """The file's ending. Insisting on it also keeps a knowledge base from being overwritten."""
    ending = Path(path).suffix.lower()
    if ending not in allowed:
        raise AbduceError(
            "unknown-format",
            f"cannot write {what} to {path}",
            f"give a file name that ends in {words.listing(allowed, 'or')}",
        )
    return ending


class Standing:
    """The prior and posterior of some variables, by the best method that is affordable."""

    def __init__(self, case: Case, names: Sequence[str]) -> None:
        method = choose(case.exact)
        self.posterior = method.beliefs(case.findings, names)
        self.prior = method.beliefs(case.premises, names) if case.findings else self.posterior

    @property
    def caveat(self) -> str:
        estimates = [each.engine for each in (self.posterior, self.prior) if not each.exact]
        return f"These beliefs are estimates ({estimates[0]})." if estimates else ""

    def rise(self, variable: Variable) -> tuple[float, int]:
        """The largest gain among its states, and that state; for a mean, its shift, up to 1."""
        before, after = self.prior.array(variable.name), self.posterior.array(variable.name)
        if variable.is_real:
            shift = abs(after[0] - before[0])
            return round(float(shift / (shift + before[1])), 9) if shift else 0.0, 0
        gains = (after - before).round(9)
        return float(gains.max()), int(gains.argmax())


def scene(
    case: Case,
    explanation: Explanation | None = None,
    wanted: Sequence[str] = (),
    whole: int = WHOLE,
    about: Sequence[str] = (),
    most: int = PART,
) -> Scene:
    """The case's network with its beliefs. If only a part is drawn, `wanted` has a place in it."""
    network = case.present
    routes, bearing = _bearing_on(case, about) if about else ([], set(network.variables))
    # What sums up the earlier steps is no part of the picture.
    own = case.base.variables if case.past else network.variables
    bearing = {name for name in bearing if name in own and network.variables[name].shown == name}
    names, is_whole = network.in_declared_order(bearing), len(bearing) <= whole
    anchors = [*wanted, *_plain(case, case.findings), *case.set_by_hand, *case.repairs]
    if not is_whole and about:
        names = _around(network, routes[:PART], bearing)
    elif not is_whole:
        names = network.in_declared_order(network.ancestors(anchors)) or _hub(network)
    standing, notes = at_best(network, names, lambda numbered: Standing(case, numbered))
    notes += [standing.caveat] if standing and standing.caveat else []
    total = len(network.variables)
    if about:
        part = f"the {len(names)} nearest of " * (not is_whole) + f"{len(bearing):,}"
        whole_network = f"the network's {words.count(total, 'variable')}"
        notes.insert(0, f"About {words.listing(about)}: {part} of {whole_network}.")
    elif not is_whole:
        names = _first(_by_importance(case, explanation, wanted, standing, names), most)
        names = _without_strays(network, names, {*anchors})
        part = "that matter most here" if anchors else "around the most connected one"
        notes.insert(0, f"These are the {len(names)} variables {part}, of {total:,}.")
    shown, nodes = set(names), {}
    for name in network.in_declared_order(names):
        is_asked = name in about and name not in case.findings
        role = "target" if is_asked or (explanation and explanation.variable == name) else ""
        role = "set" if is_fixed(case.network, name) else role
        is_decision = name in case.base.decisions
        parents = (case.base if is_decision else network).parents[name]
        nodes[name] = Node(
            network.variables[name],
            tuple(parent for parent in parents if parent in shown),
            sum(each in own and each not in shown for each in _neighbours(network, name)),
            role or ("observed" if name in case.findings else ""),
            *_bars(case, network.variables[name], standing, explanation),
            "decision" * is_decision,
            stated_confidence(network.distributions[name]),
        )
    nodes |= dict(utility_nodes(case, shown, is_whole))
    if any(node.confidence for node in nodes.values()):
        notes.append("A link's figure is how often resampled cases gave it.")
    if network.followed:
        notes.append("Open decisions follow the best policy.")
    if case.past:
        notes.append(f"This is step {case.now:,}.")
    if case.repairs:
        notes.append(f"This is after the repair of {words.listing(case.repairs)}.")
    route = frozenset(links_along(case, _trails(explanation)))
    return Scene(network.name, nodes, route, tuple(notes))


def links_along(case: Case, trails: Iterable[Sequence[str]]) -> list[Link]:
    """From cause to effect. Those that join a variable to its earlier copies are not drawn."""
    pairs = (pair for trail in trails for pair in pairwise(trail))
    turned = ((a, b) if a in case.network.parents[b] else (b, a) for a, b in pairs)
    plain = dict.fromkeys((case.plain(a), case.plain(b)) for a, b in turned)
    return [(a, b) for a, b in plain if a in case.base.parents.get(b, ())]


def utility_nodes(case: Case, shown: set[str], is_whole: bool) -> Iterator[tuple[str, Node]]:
    """Those next to what is drawn, each with its expectation where that can be had."""
    for name, utility in case.base.utilities.items():
        parents = tuple(filter(shown.__contains__, utility.parents))
        bar = None
        with suppress(AbduceError):
            chances = case.exact.joint(case.findings, utility.parents) if utility.parents else 1
            mean = float((chances * utility.values).sum())
            bar = Bar("expected", quantity(mean, float(abs(utility.values).max())))
        if parents or is_whole:
            variable = case.base.diagram.variables[name]
            hidden = len(utility.parents) - len(parents)
            yield name, Node(variable, parents, hidden, "", (bar,) if bar else (), bar, "utility")


def neighbourhood(case: Case, name: str | None) -> list[str]:
    """The variables nearest to this one, and to the trails by which findings bear on it."""
    network = case.present
    if name is None:
        return _hub(network)
    near = _first([name, *_neighbours(network, name)], PART // 2)
    return _around(network, _first([*near, *_bearing_on(case, [name])[0]], PART), network.variables)


def _bearing_on(case: Case, names: Sequence[str]) -> tuple[list[str], set[str]]:
    """The names with each finding's shortest trail to them; and those with their causes and
    effects, as far as no finding blocks the way."""
    network, routes, kin = case.network, dict.fromkeys(names), set[str]()
    trails = Trails(network, case.findings.values(), network.variables)
    for name in names:
        active = trails.reach([name])
        kin |= active & (network.ancestors([name]) | network.descendants([name]))
        if is_fixed(network, name):  # Nothing bears on it, but it bears on its effects.
            kin.update(case.present.children[name])
        for seen in filter(active.__contains__, case.findings):
            routes |= dict.fromkeys(trails.shortest(name, seen))
    return list(_plain(case, routes)), set(_plain(case, kin.union(routes)))


def at_best(
    network: Network, names: Sequence[str], believe: Callable[[list[str]], Found]
) -> tuple[Found | None, list[str]]:
    """Whatever beliefs can be had, and notes on the rest: links are worth drawing without them."""
    unnumbered = network.descendants(network.unnumbered)
    notes = [f"No probabilities yet: {words.listing(network.unnumbered)}."] if unnumbered else []
    numbered = [name for name in names if name not in unnumbered]
    try:
        return believe(numbered) if numbered else None, notes
    except AbduceError as error:
        return None, [*notes, f"The beliefs are left out: {error.message}."]


def _plain(case: Case, names: Iterable[str]) -> tuple[str, ...]:
    """A variable is drawn once, however many earlier copies it has."""
    return tuple(dict.fromkeys(map(case.plain, names)))


def _trails(explanation: Explanation | None) -> list[Sequence[str]]:
    rows = sorted(explanation.ledger if explanation else (), key=lambda row: -abs(row.strength))
    return [row.chain.trail for row in rows if row.chain]


def _by_importance(
    case: Case,
    explanation: Explanation | None,
    wanted: Sequence[str],
    standing: Standing | None,
    pool: Sequence[str],
) -> Iterator[str]:
    network = case.network
    yield from wanted[:1]
    for trail in (_plain(case, each) for each in _trails(explanation)):
        yield from trail if len(trail) <= PART // 2 else (*trail[:4], trail[-1])
    yield from wanted
    yield from (*case.set_by_hand, *case.repairs)
    moved = list(pool)
    if standing and case.findings:
        rise = {name: standing.rise(network.variables[name])[0] for name in standing.posterior}
        moved = sorted(rise, key=lambda name: -rise[name])
    findings = [name for name in moved if name in case.findings]
    others = [name for name in moved if name not in case.findings]
    yield from findings[: PART // 2]
    yield from others[: PART // 4]
    if explanation:
        trails = Trails(network, case.findings.values(), [explanation.variable])
        for row in explanation.ledger[:PART]:
            yield from _plain(case, trails.shortest(explanation.variable, row.variable))
    yield from others
    yield from findings


def _without_strays(network: Network, names: Sequence[str], kept: Container[str]) -> list[str]:
    """A box that is linked to no other tells little, unless it was asked for or observed."""
    shown = set(names)
    return [
        name for name in names if name in kept or not shown.isdisjoint(_neighbours(network, name))
    ] or list(names)


def _hub(network: Network) -> list[str]:
    """The variable with most links, and those nearest to it."""
    hub = max(network.variables, key=lambda name: len(_neighbours(network, name)))
    return _around(network, [hub], network.variables)


def _around(network: Network, found: list[str], within: Container[str]) -> list[str]:
    for at in range(PART):
        if at < len(found):
            near = (name for name in _neighbours(network, found[at]) if name in within)
            found = _first(chain(found, near), PART)
    return found


def _neighbours(network: Network, name: str) -> tuple[str, ...]:
    return *network.parents[name], *network.children[name]


def _first(names: Iterable[str], most: int) -> list[str]:
    distinct: dict[str, None] = {}
    for name in names:
        distinct[name] = None
        if len(distinct) == most:
            break
    return list(distinct)


def _bars(
    case: Case, variable: Variable, standing: Standing | None, explanation: Explanation | None
) -> tuple[tuple[Bar, ...], Bar | None]:
    """The likeliest few states, always with the one that is of most interest."""
    if standing is None or variable.name not in standing.posterior:
        return (), None
    after = standing.posterior.array(variable.name).tolist()
    finding = case.findings.get(variable.name)
    if variable.is_real:
        mean, sd = after
        figure = f"{number(mean, sd)} ± {number(sd, sd)}" if sd and not finding else f"{mean:.12g}"
        bar = Bar("mean" if sd and not finding else "value", f"{figure} {variable.unit}".rstrip())
        return (bar,), bar
    before = standing.prior.array(variable.name).tolist()
    about = "" if standing.posterior.is_exact(variable.name) else "≈"
    bars = [
        Bar(state, about + percent(probability), probability, prior)
        for state, probability, prior in zip(variable.states, after, before, strict=True)
    ]
    likeliest = sorted(range(len(bars)), key=lambda at: -steady(after[at]))
    if case.is_settled(variable.name):
        known = bars[likeliest[0]]._replace(figure="", probability=None, prior=None)
        return (known,), known
    notable = [
        at for at in likeliest if variable.states[at] in (variable.faults or (variable.implied,))
    ]
    lead = (notable or likeliest)[0]
    if explanation and explanation.variable == variable.name and explanation.state:
        lead = next(at for at in likeliest if variable.states[at] in explanation.states)
    if variable.is_yes_no:
        return (bars[lead],), bars[lead]
    kept = [lead, *(at for at in likeliest if at != lead)][:MOST_BARS]
    return tuple(bars[at] for at in sorted(kept)), bars[lead]
