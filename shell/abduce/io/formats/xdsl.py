"""XDSL, the format of GeNIe and SMILE. Gates are its `noisymax` nodes.

In a dynamic network, <nodes> has step 0. An entry in <dynamic> has the later steps: it lists only
the delayed parents, and its numbers run over the node's other parents and then over those.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from abduce.io.formats import multiattribute
from abduce.io.formats.markup import Places, escape, read_xml, text_of
from abduce.io.formats.ranges import filled_in, range_names, to_cuts
from abduce.io.formats.reading import Family, Reader
from abduce.io.formats.syntax import brief, numerals
from abduce.io.formats.writing import ROLES, Export, Format, Spelling, positions
from abduce.model import dynamic
from abduce.model.distributions import Gate, Table
from abduce.model.network import Network
from abduce.model.variable import Variable

_READ = {"smile", "nodes", "cpt", "deterministic", "noisymax", "state", "intervals", "parents"}
_READ |= {"probabilities", "resultingstates", "strengths", "parameters", "observationcost", "cost"}
_READ |= {"extensions", "genie", "node", "name", "comment", "question"}
_READ |= {"decision", "utility", "utilities", "mau", "maux", "weights", "expression"}
_READ |= {"dynamic", "plate"}
_CHANCE = ("cpt", "deterministic", "noisymax")
_ANCHORS, _TERMINALS = ("anchor", "init"), ("terminal", "term")
_VALUES = ("utility", "mau", "maux")
_REFUSED = {"equation": "an equation node", "noisyadder": "a noisy-adder node"}
_NAMES = Spelling(r"[^\W\d_]\w*")


def read(reader: Reader) -> None:
    root, lines = read_xml(reader)
    if root.tag != "smile":
        message = f"an XDSL file starts with <smile>, not <{brief(root.tag)}>"
        reader.fail("syntax", message, lines[root])
    nodes = root.findall("nodes/*")
    _check_nodes(reader, root, nodes, lines)
    reader.skip(_unread(root))
    genie = root.find("extensions/genie")
    about = {} if genie is None else genie.attrib
    reader.name = about.get("name") or root.get("id", "")
    drawn = {} if genie is None else {each.get("id"): each for each in genie.iter("node")}
    costs = {each.get("id"): each for each in root.findall("observationcost/node")}
    for node in nodes:
        name = node.get("id", "")
        _declare(reader, node, lines[node], drawn.get(name), costs.get(name))
    by_agrum = about.get("app", "").startswith("aGrUM")
    multiattribute.read(reader, {node: lines[node] for node in nodes if node.tag in _VALUES})
    chance = [node for node in nodes if node.tag not in _VALUES]
    for node, family in _families(reader, chance, root.findall("dynamic/*"), lines):
        if node.tag == "decision":
            reader.add_role(family, ())
        elif node.tag == "noisymax":
            _read_gate(reader, family, node)
        elif node.tag == "deterministic":
            _read_results(reader, family, text_of(node, "resultingstates").split())
        elif written := text_of(node, "probabilities").split():
            reader.add_table(family, reader.table_numbers(family, written, family.line), by_agrum)
        else:
            reader.links_only(family)


def _families(
    reader: Reader, nodes: list[Element], entries: list[Element], lines: Places
) -> Iterator[tuple[Element, Family]]:
    """Each element that has numbers, with the family whose numbers they are."""
    plate = {node: lines[node] for node in nodes if node.get("dynamic") == "plate"}
    if plate and not entries:
        message = "no link in the plate runs through time, so it was read as a single step"
        reader.warn("no-time", message, min(plate.values()))
    later = {reader.variable(each.get("id", ""), lines[each]).name: each for each in entries}
    parents: dict[str, tuple[str, ...]] = {}

    def shifted(role: str, name: str, line: int) -> str:
        variable = dynamic.shifted(role, reader.variable(name, line))
        return reader.variables.setdefault(variable.name, variable).name

    for node in nodes:
        name, now = node.get("id", ""), text_of(node, "parents").split()
        found, variable = [(node, name, now)], reader.variable(name, lines[node])
        if entries and node not in plate:
            reader.variables[variable.name] = replace(variable, is_constant=True)
        elif (entry := later.get(variable.name)) is not None:
            past = [shifted("previous", p, lines[entry]) for p in text_of(entry, "parents").split()]
            found = [(node, shifted("initial", name, lines[node]), now), (entry, name, now + past)]
        for element, child, own in found:
            family = reader.family(child, own, lines[element])
            parents[family.child.name] = family.parents
            yield element, family
    for name, flaw in dynamic.flaws(reader.variables, parents) if entries else ():
        reader.fail(flaw.code, flaw.message, reader.variables[name].line)


def _unread(root: Element) -> Iterator[str]:
    for element in root.iter():
        if element.tag not in _READ and (element.tag, element.get("id")) != ("property", "abduce"):
            yield element.tag
    if root.find("extensions//node/state") is not None:
        yield "notes on states"
    if root.find("extensions/genie/comment") is not None:
        yield "the network's description"
    for element in root.iterfind("nodes//*"):
        for key in element.attrib.keys() - {"id", "diagtype", "fault", "ranked", "dynamic"}:
            yield "statetitles" if key == "label" else key


def _check_nodes(reader: Reader, root: Element, nodes: list[Element], lines: Places) -> None:
    entries = root.findall("dynamic/*")
    for node in nodes + entries:
        name = node.get("id", "")
        if node.tag not in (*_CHANCE, "decision", *_VALUES):
            kind = _REFUSED.get(node.tag, f"a <{brief(node.tag)}> node")
            reader.unsupported(name, kind, lines[node])
        for tag in ("parents", "probabilities", "resultingstates", "strengths", "parameters"):
            found = node.findall(tag)
            if len(found) > 1 or (found and len(found[0])):
                message = f"{node.get('id', '')} needs one <{tag}>, with only text in it"
                reader.fail("syntax", message, lines[found[-1]])
    _check_time(reader, nodes, entries, lines)


def _check_time(
    reader: Reader, nodes: list[Element], entries: list[Element], lines: Places
) -> None:
    def refuse(node: Element, what: str, remedy: str = "unroll it in GeNIe, and save that") -> None:
        message = f"{brief(node.get('id', ''))} {what}, which abduce cannot hold"
        reader.fail("unsupported", message, lines[node], remedy)

    for node in nodes:
        if (place := node.get("dynamic")) in _ANCHORS + _TERMINALS:
            outside = "an anchor" if place in _ANCHORS else "a terminal"
            refuse(node, f"is {outside} node of a dynamic network")
        if node.tag not in _CHANCE and (entries or place == "plate"):
            refuse(node, f"is a {'utility' if node.tag in _VALUES else 'decision'} in time")
    for entry in entries:
        if (order := entry.get("order", "1").strip()) != "1":
            remedy = "pass the value on through one more node for each step"
            refuse(entry, f"has a link with a delay of {brief(order)} steps", remedy)
    waiting = {node.get("id") for node in nodes if node.get("dynamic") == "plate"}
    for entry in entries:
        if (name := entry.get("id", "")) not in waiting:
            message = f"{brief(name)} is not in the plate, or has two entries in <dynamic>"
            reader.fail("syntax", message, lines[entry])
        waiting.remove(name)


def _declare(
    reader: Reader, node: Element, line: int, drawn: Element | None, priced: Element | None
) -> None:
    name, listed = node.get("id", ""), node.findall("state")
    states = [each.get("id", "") for each in listed]
    about: dict[str, Any] = {}
    if written := text_of(node, "intervals").split():
        bounds = reader.numbers(written, name, line).tolist()
        states = states if any(states) else range_names(bounds)
        about["cuts"] = to_cuts(states, bounds)
    elif not any(states):
        states = filled_in(states)
    if node.get("diagtype") == "observation":
        about["cost"] = 1.0
    if written := text_of(priced, "cost").split():
        costs = reader.numbers(written, name, line)
        if 0 < costs.max() < math.inf:
            about["cost"] = float(costs.max())
        if costs.min() < costs.max():
            message = f"the cost of {name} depends on other variables; the highest is used"
            reader.warn("cost", message, line)
    for each in node.findall("property"):
        if each.get("id") == "abduce":
            about["extras"] = text_of(each)
    marked = zip(states, listed, strict=False)
    reader.declare(
        name,
        states,
        line,
        role="utility" if node.tag in _VALUES else node.tag * (node.tag in ROLES),
        label=text_of(drawn, "name").replace("\\n", "\n"),
        source=text_of(drawn, "comment").replace("\\n", "\n"),
        ask=text_of(drawn, "question").replace("\\n", "\n"),
        faults=tuple(state for state, each in marked if each.get("fault") in ("true", "1")),
        **about,
    )


def _read_results(reader: Reader, family: Family, results: list[str]) -> None:
    at = {each: reader.state(family.child, each, family.line) for each in dict.fromkeys(results)}
    states = [at[each] for each in results]
    reader.add_table(family, reader.deterministic(family, states, family.line))


def _read_gate(reader: Reader, family: Family, node: Element) -> None:
    """Each parent has a row for each state, strongest first; its last is the one that is off."""
    name, width, line = family.child.name, len(family.child.states), family.line
    numbers = reader.numbers(text_of(node, "parameters").split(), name, line)
    slots = sum(family.shape)
    if len(numbers) != (slots + 1) * width:
        message = f"{name} has {len(numbers):,} parameters, but needs {(slots + 1) * width:,}"
        reader.fail("row-length", message, line)
    rows = numbers.reshape(-1, width)
    strengths = text_of(node, "strengths").split()
    strengths = strengths or [str(state) for size in family.shape for state in range(size)]
    causes: list[tuple[str, int]] = []
    start = 0
    for parent, size in zip(family.parents, family.shape, strict=True):
        order = strengths[start : start + size]
        if len(strengths) != slots or set(order) != set(map(str, range(size))):
            message = f"the strengths of {name} do not list each state of {parent} once"
            reader.fail("syntax", message, line)
        causes += [(parent, int(state)) for state in order[:-1]]
        start += size
    off = np.cumsum(family.shape, dtype=int) - 1
    if not (np.abs(rows[off] - (np.arange(width) == width - 1)) < 1e-9).all():
        message = f"each parent's last parameters in {name} must be 0 ... 0 1, as it is then off"
        reader.fail("row-sum", message, line)
    numbers = np.delete(rows, off, axis=0).ravel()
    if not causes or width == 1:
        reader.combinations(family)
        reader.add(Table, family, numbers[-width:], row_of=np.zeros(family.shape, int))
        return
    kind = "noisy-or" if width == 2 else "noisy-max"
    levels = tuple(range(width))[::-1]
    reader.add(Gate, family, numbers, causes=tuple(causes), levels=levels, kind=kind)


def _write(export: Export) -> Iterator[str]:
    network, centres = export.network, positions(export.network)
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield f'<smile version="1.0" id="{_NAMES.title(network.name)}" numsamples="10000">'
    yield "\t<nodes>"
    for name in export.parents_first():
        yield from _node(export, name)
    yield "\t</nodes>"
    if network.is_dynamic:
        yield '\t<dynamic numslices="10">'
        for name in dynamic.with_role(network.variables.values(), "initial").values():
            now, past = _parents(network, name)
            tag, numbers = _numbers(export, name, now + past)
            yield f'\t\t<{tag} id="{name}" order="1">'
            yield from _fields([network.variables[each].plain for each in past], numbers)
            yield f"\t\t</{tag}>"
        yield "\t</dynamic>"
    if priced := [
        each
        for each in network.variables.values()
        if each.cost not in (None, 0, 1) and not each.faults
    ]:
        yield "\t<observationcost>"
        for each in priced:
            yield f'\t\t<node id="{each.name}">\n\t\t\t<cost>{each.cost!r}</cost>\n\t\t</node>'
        yield "\t</observationcost>"
    yield f'\t<extensions>\n\t\t<genie version="1.0" name="{escape(network.name)}">'
    if network.is_dynamic:
        # GeNIe takes a node's kind from where it is drawn: the constants go above the plate.
        moving = {n: centres[n] for n in network.present if not network.variables[n].is_constant}
        right, bottom = (max(each) for each in zip(*centres.values(), strict=True))
        centres |= {name: (x + 140, y + bottom) for name, (x, y) in moving.items()}
        corners = f"20 {bottom + 30} {right + 360} {2 * bottom + 60}"
        yield f'\t\t\t<plate leftwidth="120" rightwidth="120">{corners}</plate>'
    for name in network.present:
        variable, (x, y) = network.variables[name], centres[name]
        texts = export.title(name) or name, variable.source, variable.ask
        title, comment, question = (escape(text.replace("\n", "\\n")) for text in texts)
        yield f'\t\t\t<node id="{name}">\n\t\t\t\t<name>{title}</name>'
        yield '\t\t\t\t<interior color="e5f6f7" />\n\t\t\t\t<outline color="000080" />'
        yield '\t\t\t\t<font color="000000" name="Arial" size="8" />'
        yield f"\t\t\t\t<position>{x - 60} {y - 20} {x + 60} {y + 20}</position>"
        for tag, text in ("comment", comment), ("question", question):
            yield from [f"\t\t\t\t<{tag}>{text}</{tag}>"] * bool(text)
        yield "\t\t\t</node>"
    yield "\t\t</genie>\n\t</extensions>\n</smile>"


def _node(export: Export, name: str) -> Iterator[str]:
    network = export.network
    variable, parents = network.variables[name], _parents(network, name)[0]
    tag, numbers = _numbers(export, _at_first(network, name), parents)
    plate = ' dynamic="plate"' * (network.is_dynamic and not variable.is_constant)
    role = "target" if variable.faults else "observation" if variable.is_observable else ""
    yield f'\t\t<{tag} id="{name}"{plate}' + (f' diagtype="{role}" ranked="true">' if role else ">")
    for state in variable.states:
        yield f'\t\t\t<state id="{state}"' + ' fault="true"' * (state in variable.faults) + " />"
    yield from _fields(parents, numbers)
    if export.extras[name]:
        yield f'\t\t\t<property id="abduce">{escape(export.extras[name])}</property>'
    yield f"\t\t</{tag}>"


def _fields(parents: Sequence[str], numbers: dict[str, str]) -> Iterator[str]:
    fields = {"parents": " ".join(parents), **numbers}
    return (f"\t\t\t<{key}>{value}</{key}>" for key, value in fields.items() if value)


def _at_first(network: Network, name: str) -> str:
    """The variable that has this one's numbers for step 0."""
    return f"initial {name}" if network.is_dynamic and f"initial {name}" in network.sizes else name


def _parents(network: Network, name: str) -> tuple[list[str], list[str]]:
    """Those in the same step, which step 0 and the others must share, and the delayed ones."""
    both = dict.fromkeys(network.parents[name] + network.parents[_at_first(network, name)])
    now = [each for each in both if network.variables[each].is_present]
    return now, [each for each in both if each not in now]


def _numbers(export: Export, name: str, parents: list[str]) -> tuple[str, dict[str, str]]:
    """The tag, and the numbers over these parents, of which some may have no effect."""
    network = export.network
    if _gate(network, network.variables[name].plain):
        return "noisymax", _noisy_max(network, name, parents)
    if role := export.role(name):
        return role, {"utilities": " ".join(export.rows(name))}
    # Even for a certain table: pyAgrum and pgmpy do not know `deterministic`.
    return "cpt", {"probabilities": " ".join(export.rows(name, parents=parents))}


def _gate(network: Network, name: str) -> Gate | None:
    """The variable's distribution, if each parent draws a level apart from the others."""
    return None if network.distributions[name].lowest_state is None else network.gate(name)


def _noisy_max(network: Network, name: str, parents: list[str]) -> dict[str, str]:
    """Of a gate, or of the prior that a gate starts from, which is all leak."""
    gate, strengths, blocks = _gate(network, name), [], []
    for parent in parents:
        size = network.sizes[parent]
        acting = [state for state, _ in gate.acting.get(parent, ())] if gate else []
        order = acting + [state for state in range(size) if state not in acting]
        strengths += order
        off = np.eye(network.sizes[name])[[0] * size]
        blocks.append(gate.draws_of(parent, size)[order] if gate and acting else off)
    leak = gate.draws[-1:] if gate else network.table(name)[None, ::-1]
    rows = np.concatenate([*blocks, leak])[:, ::-1].clip(0, 1)
    return {"strengths": " ".join(map(str, strengths)), "parameters": " ".join(numerals(rows))}


def _holds(variable: Variable) -> list[str]:
    """A node is a target or an observation, not both; and a cost of 0 means that none is set."""
    return ["label", "source", "ask", "faults"] + ["cost"] * (
        not variable.faults and variable.cost != 0
    )


def _is_noisy_max(network: Network, name: str) -> bool:
    """Each parent must have a state that does not act, and a node is of one kind at all steps."""
    later = network.variables[name].plain
    first = _at_first(network, later)
    steps = [later] if network.distributions[first].keyword == "prior" else [later, first]
    own = _gate(network, name)
    return own is not None and all(
        gate is not None
        and gate.levels == own.levels
        and len(gate.levels) > 1
        and all(len(acting) < network.sizes[parent] for parent, acting in gate.acting.items())
        for gate in (_gate(network, each) for each in steps)
    )


FORMAT = Format(
    "XDSL",
    _write,
    _NAMES,
    _NAMES,
    _holds,
    {"decisions", "time"},
    _is_noisy_max,
    needs_two_states=True,
)
