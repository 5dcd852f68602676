"""A network with its beliefs: in the terminal, as SVG, or in Graphviz's DOT language."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from math import dist
from typing import TYPE_CHECKING, Any

from markupsafe import Markup
from rich.cells import cell_len, set_cell_size

from abduce.consult.drawing import Bar, Drawing, Node, Scene
from abduce.model import graph
from abduce.model.variable import Instance, Variable
from abduce.support import words
from abduce.support.numbers import percent, steady
from abduce.views import document, view
from abduce.views.layout import layout
from abduce.views.text import NAME, Line, Part, bar, printable, prose, quiet, table

if TYPE_CHECKING:
    from jinja2 import Environment

MOST_TRACKS = 12
"""With more links side by side than this, a list of causes is easier to follow."""
_MARKS = {"observed": "●", "set": "◆"}
_SHAPES = {"decision": "□", "utility": "◇"}
_DOT_SHAPES = {
    "decision": "shape=box, style=filled, penwidth=2",
    "utility": "shape=diamond, style=filled",
}
_JOINS = {
    # Whether the track goes on down, and whether the link runs to its left and to its right.
    (True, False, True): "├",
    (True, True, False): "┤",
    (True, True, True): "┼",
    (False, False, True): "╰",
    (False, True, False): "╯",
    (False, True, True): "┴",
}
_FILLS = {"observed": "#27394d", "set": "#5b4a8c"}
_HEAD = 26
_LINE = 18
_LETTER = 7.4
"""A generous width for a letter: the reader's fonts cannot be measured from here."""
_NARROWEST, _WIDEST = 128, 200
_ARROWHEAD = 8
_DIAMOND = 84.0


@view.register
def drawing(result: Drawing, width: int) -> Iterator[Line]:
    if result.path is None:
        yield from _listed(result.scene, width)
    else:
        yield prose(f"Drew {words.count(len(result.scene.nodes), 'variable')} in {result.path}.")
    yield from map(quiet, result.scene.notes)


@document.register
def picture(result: Drawing, suffix: str) -> str:
    return svg(result.scene, captioned=True) if suffix == ".svg" else _dot(result.scene)


def _listed(scene: Scene, width: int) -> Iterator[Line]:
    """A line for each variable, with its links running down the margin."""
    order = _causes_first(scene)
    margins = list(_margins(scene, order))
    fits = all(len(margin) < 2 * MOST_TRACKS for margin in margins)
    rows: list[list[Part]] = []
    for name, margin in zip(order, margins, strict=True):
        node = scene.nodes[name]
        shown = node.headline or Bar("", "")
        chart = bar(shown.probability, 10) if shown.probability else ""
        title = f"{name} +{node.hidden}" if node.hidden else name
        last = chart if fits else words.listing(node.parents)
        rows.append(
            [margin if fits else _mark(node), (title, NAME), shown.state, shown.figure, last]
        )
    if fits:
        yield from table(rows, "<nn><", width)
    else:
        yield from table(rows, "<<<>w", width, 0, ["", "", "", "", "causes"])
    for name in order:
        shares = scene.nodes[name].confidence.items()
        if links := ", ".join(f"{parent} {share:.0%}" for parent, share in shares):
            yield quiet(f"{name} given {links}")
    roles = {node.role for node in scene.nodes.values()}
    key = ["Links run down, from cause to effect."] if fits else []
    key += [f"{mark} {role}." for role, mark in _MARKS.items() if role in roles]
    kinds = {node.kind for node in scene.nodes.values()}
    key += [f"{mark} {kind}." for kind, mark in _SHAPES.items() if kind in kinds]
    if any(node.hidden for node in scene.nodes.values()):
        key.append("+n: links not drawn.")
    if key:
        yield quiet(" ".join(key))


def _mark(node: Node) -> str:
    return _MARKS.get(node.role) or _SHAPES.get(node.kind, "○")


def _causes_first(scene: Scene) -> list[str]:
    """Each variable as soon after its causes as can be, which keeps the tracks few."""
    parents = {name: node.parents for name, node in scene.nodes.items()}
    children = graph.reverse(parents)
    above = {name: len(graph.reachable(parents, [name])) for name in parents}
    placed: dict[str, None] = {}
    pending = sorted(
        (name for name in reversed(parents) if not children[name]), key=above.__getitem__
    )
    while pending:
        name = pending.pop()
        if missing := [parent for parent in parents[name] if parent not in placed]:
            pending += [name, max(missing, key=above.__getitem__)]
        elif name not in placed:
            placed[name] = None
            ready = [each for each in children[name] if all(p in placed for p in parents[each])]
            ready.sort(key=lambda each: bool(children[each]))
            pending += reversed(ready)
    return list(placed)


def _margins(scene: Scene, order: Sequence[str]) -> Iterator[str]:
    """A variable keeps a track down to its last effect. A link crosses behind other tracks."""
    last_effect = {parent: name for name in order for parent in scene.nodes[name].parents}
    owners: list[str | None] = []
    for name in order:
        node = scene.nodes[name]
        causes = [owners.index(parent) for parent in node.parents]
        ending = [track for track in causes if last_effect[owners[track] or ""] == name]
        free = [track for track, owner in enumerate(owners) if owner is None]
        near = causes[0] if causes else 0
        own = min(ending) if ending else min([*free, len(owners)], key=lambda at: abs(at - near))
        owners += [None] * (own + 1 - len(owners))
        left, right = min([own, *causes]), max([own, *causes])
        cells = []
        for track, owner in enumerate(owners):
            if track == own:
                cell = _mark(node)
            elif track in causes:
                cell = _JOINS[track not in ending, track > left, track < right]
            else:
                cell = "│" if owner else "─" if left < track < right else " "
            cells.append(cell + ("─" if left <= track < right else " "))
        yield "".join(cells).rstrip()
        owners = [None if track in ending else owner for track, owner in enumerate(owners)]
        owners[own] = name if name in last_effect else None


def _dot(scene: Scene) -> str:
    lines = [
        f"digraph {_quoted(scene.title or 'network')} {{",
        '  node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica];',
    ]
    if scene.notes:
        lines.append(f"  label={_label(*scene.notes)};")
    within: tuple[Instance, ...] = ()
    homes = {name: home(node.variable) for name, node in scene.nodes.items()}
    first = {each: at for at, path in reversed([*enumerate(homes.values())]) for each in path}
    place = {name: [*(first[each] for each in homes[name]), at] for at, name in enumerate(homes)}
    for name in sorted(scene.nodes, key=place.__getitem__):
        node, path = scene.nodes[name], homes[name]
        lines += ["  }" for each in within if each not in path]
        lines += [
            f"  subgraph {_quoted('cluster ' + each.name)} {{"
            f" label={_label(title_of(each))}; style=rounded;"
            ' color="#9aa6b2"; fontname=Helvetica;'
            for each in path
            if each not in within
        ]
        within = path
        beliefs = (f"{bar.state} {bar.figure}".rstrip() for bar in node.bars)
        attributes = [f"label={_label(node.variable.short_name, *beliefs)}"]
        if node.variable.label:
            attributes.append(f"tooltip={_label(node.variable.label)}")
        if node.kind:
            attributes.append(_DOT_SHAPES[node.kind])
        if node.role in _FILLS:
            attributes.append(f'fillcolor="{_FILLS[node.role]}", fontcolor=white')
        lines.append(f"  {_quoted(name)} [{', '.join(attributes)}];")
    lines += ["  }"] * len(within)
    for parent, name in scene.links:
        share = scene.nodes[name].confidence.get(parent)
        label = "" if share is None else f' [label="{share:.0%}"]'
        lines.append(f"  {_quoted(parent)} -> {_quoted(name)}{label};")
    return "\n".join([*lines, "}", ""])


def home(variable: Variable) -> tuple[Instance, ...]:
    """The instances that it stands in, from the outermost."""
    return variable.instance.path if variable.instance else ()


def title_of(instance: Instance) -> str:
    own = instance.name.removeprefix(f"{instance.outer.name}." if instance.outer else "")
    return f"{own}: {instance.label or instance.component}"


def _quoted(*lines: str) -> str:
    escaped = (printable(line).replace("\\", "\\\\").replace('"', '\\"') for line in lines)
    return '"' + "\\n".join(escaped) + '"'


def _label(*lines: str) -> str:
    """Graphviz reads HTML entities in a label, even a quoted one."""
    return _quoted(*(line.replace("&", "&amp;") for line in lines))


def svg(scene: Scene, captioned: bool = False) -> Markup:
    texts = [
        *(node.variable.short_name for node in scene.nodes.values()),
        *(bar.state + bar.figure for n in scene.nodes.values() for bar in n.bars),
    ]
    width = min(max([_NARROWEST, *(_LETTER * _letters(text) + 24 for text in texts)]), _WIDEST)
    sizes = {
        name: (1.25 * width, _DIAMOND)
        if node.kind == "utility"
        else (width, float(_HEAD + _LINE * len(node.bars) + (4 if node.bars else 0)))
        for name, node in scene.nodes.items()
    }
    placed = layout(sizes, scene.links, {name: home(n.variable) for name, n in scene.nodes.items()})
    curves, figures = [], []
    for link in sorted(scene.links, key=lambda link: link in scene.route):
        share = scene.nodes[link[1]].confidence.get(link[0])
        curves.append((placed.curve(link, _ARROWHEAD), link in scene.route, share))
        if share is not None:
            (x0, y0), (x1, y1) = max(pairwise(placed.paths[link]), key=lambda ends: dist(*ends))
            figures.append(((x0 + x1) / 2, (y0 + y1) / 2, f"{share:.0%}"))
    captions = scene.notes if captioned else ()
    return fill(
        "network.svg",
        scene=scene,
        placed=placed,
        sizes=sizes,
        curves=curves,
        figures=figures,
        captions=captions,
        width=max([placed.width, *(6.5 * len(caption) for caption in captions)]),
        height=placed.height + _LINE * len(captions) + (10 if captions else 0),
        on_route={name for link in scene.route for name in link},
        heading=title_of,
        head=_HEAD,
        line=_LINE,
        fitted=_fitted,
        breadth=lambda text: _LETTER * _letters(text),
    )


def _letters(text: str) -> float:
    return cell_len(text) + 0.25 * sum(letter.isupper() for letter in text)


def _fitted(text: str, room: float) -> str:
    text = printable(text)
    share = room / _LETTER / max(_letters(text), 1)
    if share > 0.999:
        return text
    return set_cell_size(text, max(int(cell_len(text) * share) - 1, 1)).rstrip() + "…"


def fill(template: str, **values: Any) -> Markup:
    """A template filled in, so that users' text always stays text."""
    return Markup(_environment().get_template(template).render(values))


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("abduce.views"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_printable,
    )
    environment.filters["percent"] = percent
    return environment


def _printable(value: Any) -> Any:
    """XML has no way to hold a control code, and coordinates need only one decimal."""
    if isinstance(value, float):
        return f"{steady(value):.1f}".removesuffix(".0")
    return printable(value) if type(value) is str else value
