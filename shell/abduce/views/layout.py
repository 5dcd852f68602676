"""Where the boxes and links of a drawing go."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from graphlib import TopologicalSorter
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

from abduce.model import graph

Point = tuple[float, float]
Name = Any
"""Of a box: a variable's, or a `_Frame` or `_Port`."""
Link = tuple[Name, Name]

PAGE_WIDTH = 1150
_BETWEEN_BOXES = 18
_BETWEEN_LAYERS = 40
_BETWEEN_COLUMNS = 90
_BETWEEN_PARTS = 30
_BEND = 14
"""The room for a link that passes through a layer."""
_MARGIN, _HEADING = 12, 28
"""Inside a frame: at its sides and foot, and at its top."""
_STARTS, _SWEEPS, _PASSES = 8, 12, 24
_PATIENCE = 3
"""The sweeps without a gain after which a start is given up."""
_SWEPT_NODES = 60_000
"""All that the search for an order may visit, so that a dense drawing is quick too."""


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    corners: Mapping[Name, Point]
    """Each box's top left."""
    paths: Mapping[Link, Sequence[Point]]
    """Where each link leaves its cause, enters and leaves each layer between, and arrives."""
    sideways: bool
    """Whether links run to the right, and not down."""
    frames: Mapping[Any, tuple[float, float, float, float]] = field(default_factory=dict)
    """The left, top, width and height of each, before those inside it."""

    def curve(self, link: Link, arrowhead: float) -> str:
        """An SVG path, square to the layers at each point, that leaves room for its arrowhead."""
        *way, (x, y) = self.paths[link]
        way.append((x - arrowhead, y) if self.sideways else (x, y - arrowhead))
        steps = [f"M{way[0][0]:.1f} {way[0][1]:.1f}"]
        for (x0, y0), (x1, y1) in pairwise(way):
            x, y = (x0 + x1) / 2, (y0 + y1) / 2
            controls = (x, y0, x, y1) if self.sideways else (x0, y, x1, y)
            if (x0, y0) != (x1, y1):
                steps.append("C" + " ".join(f"{each:.1f}" for each in (*controls, x1, y1)))
        return "".join(steps) + ("h1" if self.sideways else "v1")


class _Frame(NamedTuple):
    key: Any


class _Port(NamedTuple):
    """Where the links of a cause enter a frame, or leave it."""

    cause: Name
    enters: bool


def layout(
    sizes: Mapping[str, Point],
    links: Sequence[Link],
    homes: Mapping[str, Sequence[Any]] | None = None,
) -> Layout:
    """Causes above effects; or to their left, if that fits a page much better.

    `homes` has the frames that a box stands in, from the outermost.
    """
    upright = _nested(sizes, links, homes or {}, sideways=False)
    if upright.width <= 1.3 * PAGE_WIDTH:
        return upright
    turned = _nested(sizes, links, homes or {}, sideways=True)
    return min(upright, turned, key=lambda each: each.width)


def _nested(
    sizes: Mapping[Name, Point],
    links: Sequence[Link],
    homes: Mapping[Name, Sequence[Any]],
    sideways: bool,
) -> Layout:
    """Each outermost frame is laid out alone, with ports, and is then one box among the others."""
    unit = {name: _Frame(homes[name][0]) if homes.get(name) else name for name in sizes}
    inner: dict[Name, Layout] = {}
    for frame in dict.fromkeys(each for each in unit.values() if isinstance(each, _Frame)):
        members = {name: size for name, size in sizes.items() if unit[name] == frame}
        own = [
            (
                one if one in members else _Port(one, True),
                to if to in members else _Port(one, False),
            )
            for one, to in links
            if one in members or to in members
        ]
        ports = {end: (0.0, 0.0) for link in own for end in link if end not in members}
        deeper = {name: homes[name][1:] for name in members}
        inner[frame] = _nested(members | ports, [*dict.fromkeys(own)], deeper, sideways)
    boxes = {each: sizes.get(each, (0.0, 0.0)) for each in unit.values()}
    boxes |= {f: (e.width + 2 * _MARGIN, e.height + _HEADING + _MARGIN) for f, e in inner.items()}
    between = [(unit[one], unit[to]) for one, to in links if unit[one] != unit[to]]
    outer = _flat(boxes, _forward(between, list(boxes)) if inner else between, sideways)
    corners = {name: outer.corners[name] for name in sizes if name in boxes}
    frames: dict[Any, tuple[float, float, float, float]] = {}
    ways: dict[Name, Mapping[Link, Sequence[Point]]] = {}
    for frame, placed in inner.items():
        x, y = outer.corners[frame]
        moved = _shifted(placed, x + _MARGIN, y + _HEADING)
        corners |= {name: at for name, at in moved.corners.items() if unit.get(name) == frame}
        frames |= {frame.key: (x, y, *boxes[frame]), **moved.frames}
        ways[frame] = moved.paths

    def turned(point: Point) -> Point:
        """Between x and y, and across and down."""
        return point[::-1] if sideways else point

    def edge(box: Name, axis: int, is_far: bool) -> float:
        return turned(outer.corners[box])[axis] + turned(boxes[box])[axis] * is_far

    def path(one: Name, to: Name) -> Sequence[Point]:
        start, end = unit[one], unit[to]
        if start == end:
            return ways[start][one, to]
        first = [turned(p) for p in ways[start][one, _Port(one, False)]] if start in ways else []
        last = [turned(p) for p in ways[end][_Port(one, True), to]] if end in ways else []
        if (start, end) in outer.paths:
            way = [turned(point) for point in outer.paths[start, end]]
        else:
            # A link back to an earlier box goes round the side.
            side = edge(end, 0, True) + _BETWEEN_BOXES / 2
            if edge(start, 0, False) < side < edge(start, 0, True):
                side = edge(start, 0, True) + _BETWEEN_BOXES / 2
            foot, head = edge(start, 1, True), edge(end, 1, False)
            out, back = ((edge(e, 0, False) + edge(e, 0, True)) / 2 for e in (start, end))
            way = [(out, foot), (out, foot), (side, foot + 8), (side, max(head - 24, -8))]
            way.append((back, head))
        if first:
            way[:2] = [*first, (first[-1][0], way[1][1])]
        if last:
            way[-1:] = [(last[0][0], way[-1][1]), *last]
        return [turned(point) for point in way]

    paths = {link: path(*link) for link in links}
    return Layout(outer.width, outer.height, corners, paths, sideways, frames)


def _forward(links: Sequence[Link], order: list[Name]) -> list[Link]:
    """Each once, but for those that would close a loop, as links between frames can."""
    effects: dict[Name, list[Name]] = {end: [] for link in links for end in link}
    for one, to in sorted(dict.fromkeys(links), key=lambda link: order.index(link[0])):
        if one not in graph.reachable(effects, [to]):
            effects[one].append(to)
    return [(one, to) for one, own in effects.items() for to in own]


def _shifted(placed: Layout, left: float, top: float) -> Layout:
    return replace(
        placed,
        corners={name: (x + left, y + top) for name, (x, y) in placed.corners.items()},
        paths={link: [(x + left, y + top) for x, y in way] for link, way in placed.paths.items()},
        frames={key: (x + left, y + top, w, h) for key, (x, y, w, h) in placed.frames.items()},
    )


def _flat(sizes: Mapping[Name, Point], links: Sequence[Link], sideways: bool) -> Layout:
    """The parts that no link joins, largest first, in rows as wide as the page or the widest."""
    parents: dict[Name, list[Name]] = {name: [] for name in sizes}
    for cause, effect in links:
        parents[effect].append(cause)
    place = {name: at for at, name in enumerate(sizes)}
    groups = sorted(graph.components(parents), key=lambda group: -len(group))
    parts = [_part(sorted(g, key=place.__getitem__), links, sizes, sideways) for g in groups]
    room = max([PAGE_WIDTH, *(part.width for part in parts)])
    corners: dict[str, Point] = {}
    paths: dict[Link, Sequence[Point]] = {}
    left = top = width = height = 0.0
    for part in parts:
        if left + part.width > room:
            left, top = 0, height + _BETWEEN_PARTS
        moved = _shifted(part, left, top)
        corners |= moved.corners
        paths |= moved.paths
        width, height = max(width, left + part.width), max(height, top + part.height)
        left += part.width + _BETWEEN_PARTS
    return Layout(width, height, corners, paths, sideways)


def _part(
    names: Sequence[Name], links: Sequence[Link], sizes: Mapping[Name, Point], sideways: bool
) -> Layout:
    """One connected part. It is worked out upright, and turned at the end."""
    if len(names) == 1:
        return Layout(*sizes[names[0]], {names[0]: (0, 0)}, {}, sideways)
    place = {name: at for at, name in enumerate(names)}
    ports = tuple((at, name.enters) for name, at in place.items() if isinstance(name, _Port))
    layers = _layers(len(names), tuple((place[a], place[b]) for a, b in links if a in place), ports)
    boxes = [sizes[name][::-1] if sideways else sizes[name] for name in names]
    bends = sum(map(len, layers.rows)) - len(boxes)
    centre = layers.centres([breadth + _BETWEEN_BOXES for breadth, _ in boxes] + [_BEND] * bends)
    span: dict[int, tuple[float, float]] = {}
    top = 0.0
    gap = _BETWEEN_COLUMNS if sideways else _BETWEEN_LAYERS
    for row in layers.rows:
        depth = max((boxes[at][1] for at in row if at < len(names)), default=0)
        # A row of ports needs less room than one of boxes.
        is_ports = not depth and row[0] < len(names)
        top -= gap * 0.6 * (is_ports and top > 0)
        span |= dict.fromkeys(row, (top, top + depth))
        top += depth + gap * (0.5 if is_ports and not top else 1)
    half = [breadth / 2 for breadth, _ in boxes] + [_BEND / 2] * bends
    left = min(centre[at] - half[at] for at in span)
    breadth = max(centre[at] + half[at] for at in span) - left

    def point(across: float, down: float) -> Point:
        return (down, across - left) if sideways else (across - left, down)

    arriving = defaultdict(list)
    for way in sorted(layers.ways, key=lambda way: centre[way[-2]]):
        arriving[way[-1]].append(way)
    paths = {}
    for end, ways in arriving.items():
        spacing = min(14, 1.6 * half[end] / len(ways))
        for slot, (start, *between, _) in enumerate(ways):
            paths[names[start], names[end]] = [
                point(centre[start], span[start][0] + boxes[start][1]),
                point(centre[start], span[start][1]),
                *(point(centre[at], down) for at in between for down in span[at]),
                point(centre[end] + spacing * (slot - (len(ways) - 1) / 2), span[end][0]),
            ]
    corners = {name: point(centre[at] - half[at], span[at][0]) for at, name in enumerate(names)}
    return Layout(*point(breadth + left, top - gap), corners, paths, sideways)


@lru_cache(maxsize=64)
def _layers(boxes: int, links: Sequence[Link], ports: Sequence[tuple[int, bool]]) -> "Layers":
    """They are the same upright and turned, in every instance, and whatever the findings."""
    return Layers(boxes, links, dict(ports))


class Layers:
    """Sugiyama's method for a connected graph: layers, an order in each, and places along it.

    Nodes are numbered, boxes first. A link that passes through a layer has a node there, its bend.
    """

    def __init__(
        self, boxes: int, links: Sequence[tuple[int, int]], ports: Mapping[int, bool]
    ) -> None:
        """The `ports` are boxes that go above all the others, if true, or else below them."""
        self._boxes = boxes
        level = _levels(boxes, links)
        if ports:
            used = sorted({each for at, each in enumerate(level) if at not in ports})
            rank = {each: at for at, each in enumerate(used, any(ports.values()))}
            ends = {True: 0, False: rank[used[-1]] + 1}
            level = [ends[ports[at]] if at in ports else rank[e] for at, e in enumerate(level)]
        self.ways: list[list[int]] = []
        """For each link, its cause, its bends and its effect."""
        for cause, effect in links:
            passed = range(level[cause] + 1, level[effect])
            self.ways.append([cause, *range(len(level), len(level) + len(passed)), effect])
            level += passed
        self._level = level
        self._above, self._below = _neighbours(
            len(level), [step for way in self.ways for step in pairwise(way)]
        )
        starts = max(1, min(_STARTS, boxes, _SWEPT_NODES // (_SWEEPS * len(level))))
        found = []
        for at in range(starts):
            found.append(self._untangled(at * boxes // starts))
            if not found[-1][0]:
                break
        self.crossings, self.rows = min(found)

    def centres(self, rooms: Sequence[float]) -> list[float]:
        """Each node as near its neighbours as the room of those beside it allows."""
        centre, boxes = [0.0] * len(rooms), self._boxes
        # Bends pull hardest, to keep links straight.
        pulls = [
            [(other, (1, 2, 8)[(node >= boxes) + (other >= boxes)]) for other in above + below]
            for node, (above, below) in enumerate(zip(self._above, self._below, strict=True))
        ]

        weights = [sum(pull for _, pull in own) for own in pulls]
        # Each node's distance from the start of its row, were the row packed tight.
        offsets = {
            node: edge - rooms[node] / 2
            for row in self.rows
            for node, edge in zip(row, accumulate(rooms[node] for node in row), strict=True)
        }
        for turn in range(_PASSES):
            for row in self.rows[:: -1 if turn % 2 else 1]:
                # The least-squares places, in order and without overlap: pool adjacent violators.
                pools: list[tuple[float, int, list[int]]] = []
                for node in row:
                    total, weight, nodes = 0.0, weights[node], [node]
                    for other, pull in pulls[node]:
                        total += pull * centre[other]
                    shift = total / weight - offsets[node]
                    while pools and pools[-1][0] > shift:
                        its_shift, its_weight, its_nodes = pools.pop()
                        shift = (shift * weight + its_shift * its_weight) / (weight + its_weight)
                        weight, nodes = weight + its_weight, its_nodes + nodes
                    pools.append((shift, weight, nodes))
                for shift, _, nodes in pools:
                    for node in nodes:
                        centre[node] = shift + offsets[node]
        return centre

    def _untangled(self, start: int) -> tuple[int, list[list[int]]]:
        """The fewest crossings that sweeps find, from a depth-first order, and those rows."""
        rows: list[list[int]] = [[] for _ in range(max(self._level) + 1)]
        place, waiting = [-1] * len(self._level), [start]
        while waiting:
            if place[node := waiting.pop()] < 0:
                place[node] = len(rows[self._level[node]])
                rows[self._level[node]].append(node)
                waiting += reversed(self._below[node] + self._above[node])
        found: list[tuple[int, list[list[int]]]] = []
        for turn in range(max(2, min(_SWEEPS, _SWEPT_NODES // len(place)))):
            side, step = (self._below, -1) if turn % 2 else (self._above, 1)
            for row in rows[::step]:
                _sort_by_neighbours(row, side, place)
            for row in rows[::step] + rows[::-step]:
                self._swap_neighbours(row, place)
            found.append((self._crossings(rows, place), [row.copy() for row in rows]))
            if not found[-1][0] or min(found)[0] in (each for each, _ in found[:-_PATIENCE]):
                break
        return min(found)

    def _swap_neighbours(self, row: list[int], place: list[int]) -> None:
        above, below, left = self._above, self._below, row[0]
        for at, right in enumerate(row[1:]):
            gain = 0
            for side in above, below:
                for one in side[left]:
                    for other in side[right]:
                        if place[one] > place[other]:
                            gain += 1
                        elif one != other:
                            gain -= 1
            if gain >= 0:
                row[at], row[at + 1] = right, left
                place[right], place[left] = at, at + 1
            else:
                left = right

    def _crossings(self, rows: Sequence[Sequence[int]], place: list[int]) -> int:
        count = 0
        for uppers, lowers in pairwise(rows):
            # Listed by their upper ends, links cross where their lower ends are out of order.
            leaving: list[list[int]] = [[] for _ in uppers]
            for end, node in enumerate(lowers):
                for upper in self._above[node]:
                    leaving[place[upper]].append(end)
            ends: list[int] = []
            for end in chain.from_iterable(leaving):
                at = bisect_right(ends, end)
                count += len(ends) - at
                ends.insert(at, end)
        return count


def _sort_by_neighbours(row: list[int], side: Sequence[Sequence[int]], place: list[int]) -> None:
    """By the mean place of those on one side. A node that has none keeps its own."""
    means, slots = [], []
    for at, node in enumerate(row):
        if others := side[node]:
            total = 0
            for other in others:
                total += place[other]
            means.append((total / len(others), at, node))
            slots.append(at)
    for at, (_, _, node) in zip(slots, sorted(means), strict=True):
        row[at], place[node] = node, at


def _neighbours(count: int, links: Sequence[tuple[int, int]]) -> tuple[list[list[int]], ...]:
    above: list[list[int]] = [[] for _ in range(count)]
    below: list[list[int]] = [[] for _ in range(count)]
    for upper, lower in links:
        above[lower].append(upper)
        below[upper].append(lower)
    return above, below


def _levels(count: int, links: Sequence[tuple[int, int]]) -> list[int]:
    """Each node under its causes; then lowered, with all it pushes, while links get shorter."""
    above, below = _neighbours(count, links)
    order = list(TopologicalSorter(dict(enumerate(above))).static_order())
    level = [0] * count
    for node in order:
        level[node] = max((level[cause] + 1 for cause in above[node]), default=0)
    has_moved = True
    while has_moved:
        has_moved = False
        tight = {n: [m for m in below[n] if level[m] == level[n] + 1] for n in order}
        for node in reversed(order):
            group = graph.reachable(tight, [node])
            if sum(len(below[n]) - len(above[n]) for n in group) > 0:
                has_moved = True
                for each in group:
                    level[each] += 1
                for n in group.union(*(above[each] for each in group)):
                    tight[n] = [m for m in below[n] if level[m] == level[n] + 1]
    top = min(level)
    return [each - top for each in level]
