"""What the Network screen shows, in the words and places that it only has to draw."""

import zlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from weakref import WeakKeyDictionary

from abduce.consult import drawing
from abduce.consult.case import Case
from abduce.explain.account import Step
from abduce.explain.course import Course
from abduce.explain.trails import Trails
from abduce.explain.why import Explanation
from abduce.inference.beliefs import Beliefs
from abduce.io.language import notation
from abduce.model.network import Network
from abduce.model.variable import Instance, Variable
from abduce.support.numbers import number, percent
from abduce.views import account, time
from abduce.views.drawing import home, title_of
from abduce.views.layout import Link, layout
from abduce.views.text import plain_text
from abduce.web.answers import Json
from abduce.web.cases import ServedCase

WHOLE = 120
"""Of a larger network, only a neighbourhood is drawn."""
MOST_ROWS = 5
"""In a box. A variable with more states shows its likeliest."""
WIDTH, _HEAD, _ROW, _FOOT = 164, 28, 22, 6
"""As in network.css."""
_ARROWHEAD = 7
_SIDE = 44
"""The columns of text that fit beside the graph."""

_priors: WeakKeyDictionary[Network, dict[str, list[float]]] = WeakKeyDictionary()
"""They are the same for every click, and working them out again would undo the engine's work."""


def picture(served: ServedCase, asked: Json) -> Json:
    """The beliefs, and the places too unless they are those already `drawn`.

    It shows the variables `kept`, so that a click moves no box. Without any, it shows all of a
    small network, and of a large one those `around` a variable.
    """
    consultation, kept = served.session.consultation, asked.get("kept")
    kept = list(map(str, kept[:WHOLE])) if isinstance(kept, list) else []
    case = consultation.case
    diagram, utilities = case.base.diagram, case.base.utilities
    names, notes = list(case.base.present), []
    is_small, known = len(names) <= WHOLE, set(names)
    if not (near := known.intersection(kept)) and not is_small:
        near = known.intersection(
            drawing.neighbourhood(case, _anchor(case, str(asked.get("around") or "")))
        )
    if near:
        names = diagram.in_declared_order(near)
        hint = "" if is_small else " Find or select one to move there."
        notes.append(f"{len(names)} of {len(known):,} variables.{hint}")
    beliefs, remarks = drawing.at_best(case.present, names, consultation.beliefs)
    notes += remarks
    if beliefs and not beliefs.exact:
        notes.append(f"Beliefs marked ≈ are estimates ({beliefs.engine}).")
    priors = _priors_of(case, list(beliefs)) if beliefs else {}
    nodes = {name: _node(case, diagram.variables[name], beliefs, priors) for name in names}
    for name, each in drawing.utility_nodes(case, set(names), not near):
        value = "".join(f"expected {bar.figure}" for bar in each.bars)
        nodes[name] = {"name": name, "role": "", "states": [], "rows": [], "value": value}
    if case.network.followed:
        notes.append("Open decisions follow the best policy.")
    boxes = tuple((name, _box_height(own := diagram.variables[name]), home(own)) for name in nodes)
    links = tuple((one, to) for to in nodes for one in diagram.parents[to] if one in nodes)
    key, places = _places(boxes, links)
    for name, node in nodes.items():
        variable, causes = diagram.variables[name], diagram.parents[name]
        beside = [n for n in (*causes, *diagram.children[name]) if diagram.variables[n].is_present]
        kind = "decision" * (name in case.base.decisions) or "fault" * bool(variable.faults)
        node |= {
            "short": variable.short_name,
            "label": variable.label,
            "kind": "utility" if name in utilities else kind,
            "causes": [each for each in causes if not each.startswith("initial ")],
            "hidden": sum(each not in nodes for each in beside),
            "recalls": not all(diagram.variables[each].is_present for each in causes),
        }
    return {
        "key": key,
        "places": None if key == asked.get("drawn") else places,
        "small": is_small,
        "nodes": list(nodes.values()),
        "cut": [link for link in links if link[1] in case.set_by_hand],
        "entries": [
            {
                "name": entry.finding.name,
                "text": str(entry),
                "clear": None if entry.when else f"retract {notation.name(entry.finding.name)}",
            }
            for entry in case.entries
        ],
        "step": case.now if case.past else None,
        "notes": notes,
    }


def index(served: ServedCase, asked: Json) -> Json:
    """All that can be found, with its label."""
    network = served.session.consultation.case.base
    names = (*network.present, *network.utilities)
    return {"variables": [[name, network.diagram.variables[name].label] for name in names]}


def explained(served: ServedCase, asked: Json) -> Json:
    """A variable's account, with the links along which each row reaches it."""
    consultation, name = served.session.consultation, str(asked.get("variable"))
    case = consultation.case
    if name in case.base.utilities or (name in case.base.decisions and not case.is_settled(name)):
        return {"text": plain_text(consultation.decide(), _SIDE)}
    if name in case.base.variables and case.is_settled(name):
        headline = f"{name} was {case.standing_of(name)}, so it is not in doubt."
        return {"headline": headline, "closing": ["Clear it to see what the findings say of it."]}
    result = consultation.why(name)
    if isinstance(result, Course):
        return {"headline": time.headline(result), "rows": [e._asdict() for e in time.rows(result)]}
    headline, entries, closing = account.told(result)
    trails = Trails(case.network, case.findings.values(), case.network.variables)
    routes = [{}, *(_route(case, trails, result, step) for step in result.account)]
    told: list[Json] = [
        {"sign": each.sign, "value": each.value, "text": each.text, **route}
        | ({"level": each.level} if result.states else {})
        for each, route in zip(entries, routes, strict=False)
    ]
    return {"headline": headline, "rows": told, "closing": closing}


def _route(case: Case, trails: Trails, result: Explanation, step: Step) -> Json:
    """The shortest active trails that pass where the row says that they do."""
    target, through = result.variable, step.rival or step.via
    signs = [each.name for each in step.cause.signs] if step.rival and step.cause else []
    ways = []
    for each in step.findings:
        way = trails.shortest(target, each.name)
        if through and through not in way and (rest := trails.shortest(through, each.name)):
            way = (*trails.shortest(target, through)[:-1], *rest)
        ways.append(way)
    away = None
    if step.explains_away and step.rival:
        taken = [trails.shortest(target, sign) for sign in signs]
        ways += [trails.shortest(step.rival, sign) for sign in signs]
        away = {"rival": case.plain(step.rival), "links": drawing.links_along(case, taken)}
    findings = [case.plain(each.name) for each in step.findings]
    return {"findings": findings, "links": drawing.links_along(case, ways), "away": away}


def _anchor(case: Case, name: str | None) -> str | None:
    """The variable asked for, or else the latest that was observed."""
    if name and name in case.base.utilities:
        name = next(iter(case.base.utilities[name].parents), None)
    return next((n for n in (name, *reversed([*case.findings])) if n in case.base.present), None)


def _priors_of(case: Case, names: Sequence[str]) -> Mapping[str, list[float]]:
    known = _priors.setdefault(case.network, {})
    if (missing := [name for name in names if name not in known]) and case.findings:
        found = case.priors(missing)
        known |= {name: found.array(name).tolist() if found else [] for name in missing}
    return known if len(case.findings) > len(case.recalled) else {}


def _node(
    case: Case, variable: Variable, beliefs: Beliefs | None, priors: Mapping[str, list[float]]
) -> Json:
    name, subject = variable.name, notation.name(variable.name)
    finding = case.findings.get(name) or case.set_by_hand.get(name)
    role = ("observed" if finding.is_hard else "reported") if finding else ""
    if name in case.set_by_hand or name in case.repairs:
        role = case.standing_of(name)
    chances = beliefs.array(name).tolist() if beliefs and name in beliefs else []
    about = "≈" if beliefs and chances and not beliefs.is_exact(name) else ""
    node: Json = {"name": name, "role": role}
    entering = f"observe {subject} = "
    if variable.takes_number:
        node["reading"] = {"enter": entering, "extent": variable.extent}
    if finding and finding.reading is not None:
        node["value"] = variable.measure(finding.reading)
    elif variable.is_real:
        mean, sd = chances or (0, 0)
        spread = f"{about}{number(mean, sd)} ± {number(sd, sd)} {variable.unit}".rstrip()
        node["value"] = spread if chances else ""
    chosen, prior = finding.state if finding else None, priors.get(name)
    node["states"] = [
        {
            "state": state,
            "probability": chances[at] if chances else None,
            "prior": prior[at] if prior else None,
            "figure": about + percent(chances[at]) if chances else "",
            "chosen": state == chosen,
            "fault": state in variable.faults,
            "command": f"retract {subject}" if state == chosen else entering + notation.name(state),
        }
        for at, state in enumerate(variable.states)
    ]
    rows = list(range(len(variable.states)))
    if len(rows) > MOST_ROWS:
        likeliest = sorted(rows, key=lambda at: -chances[at]) if chances else rows
        rows = sorted(likeliest[: MOST_ROWS - 1])
    return node | {"rows": rows}


def _box_height(variable: Variable) -> int:
    return _HEAD + _ROW * min(len(variable.states) or 1, MOST_ROWS) + _FOOT


@lru_cache(maxsize=128)
def _places(
    boxes: tuple[tuple[str, int, tuple[Instance, ...]], ...], links: tuple[Link, ...]
) -> tuple[int, Json]:
    """With a number that tells them from others, across restarts too."""
    sizes = {name: (float(WIDTH), float(height)) for name, height, _ in boxes}
    placed = layout(sizes, links, {name: path for name, _, path in boxes})
    places = {
        "size": [placed.width, placed.height],
        "boxes": [[name, *placed.corners[name], *size] for name, size in sizes.items()],
        "links": [[*link, placed.curve(link, _ARROWHEAD)] for link in links],
        "frames": [[title_of(each), *place] for each, place in placed.frames.items()],
    }
    return zlib.crc32(ascii(places).encode()), places
