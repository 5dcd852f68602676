"""DNE, Netica's text format: nested blocks of `key = value;`."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from abduce.io.formats.blocks import Block, nested, read_blocks, row_lines, worth
from abduce.io.formats.ranges import filled_in, range_names, to_cuts
from abduce.io.formats.reading import Family, Reader
from abduce.io.formats.syntax import STRING, brief, items, quote, without_comments
from abduce.io.formats.writing import PLAIN, ROLES, Export, Format, Spelling, positions
from abduce.model.arrays import Floats
from abduce.model.variable import Variable
from abduce.support.words import number

_HEADER = re.compile(r'(define\s++)?(\w++)\s*+([^\s"=(]*+)\s*+(\([^"=()]*+\))?')
_EMPTY_SLOT = re.compile(rf"({STRING})|[(,]\s*+(?=,)")
_READ = {"states", "parents", "probs", "functable", "kind", "discrete", "chance", "levels", "title"}
_READ |= {"numstates", "statetitles", "numcases", "comment", "equation", "EqnDirty", "evidence"}
_READ |= {"likelihood", "abduce"}
_NODES = ("node", "param")
_DESCRIBED = {"comment": "the network's description"}
_MARK = "// ~->[DNET-1]->~"
_REFUSED = {"DISCONNECTED": "a disconnected link"}
_UNDEFINED = ("@undef", "*")
_IMPOSSIBLE = "@imposs"
_NAMES = Spelling(PLAIN, longest=30)


def _unread(node: Block) -> Iterator[str]:
    yield from (key for key in node if key not in _READ and node.listed(key))
    if node.listed("states"):
        if node.listed("statetitles") and "state." not in node.text("abduce"):
            yield "statetitles"
        if node.listed("levels") and node.text("discrete") != "FALSE":
            yield "the values of states"
    if "equation" in node and not node.keys() & {"probs", "functable"}:
        yield "equations without tables"


def _slots(node: Block, key: str) -> list[str]:
    """A flat list in which an empty entry, as in `(, b)`, keeps its place."""
    return items(_EMPTY_SLOT.sub(lambda found: found[1] or f'{found[0]}""', node.get(key, "")))


def read(reader: Reader) -> None:
    everything = _read_nodes(reader)
    # Constants are captions, or parameters of equations.
    constants = {name for name, node in everything if node.text("kind") in ("CONSTANT", "ASSUME")}
    nodes = [(name, node) for name, node in everything if name not in constants]
    reader.skip(["captions and constants"] * bool(constants))
    reader.skip(key for _, node in nodes for key in _unread(node))
    for name, node in nodes:
        _refuse_other_models(reader, name, node, constants)
    levels = [_declare(reader, name, node) for name, node in nodes]
    for (name, node), own in zip(nodes, levels, strict=True):
        _read_table(reader, name, node, own)
    reader.observed = [name for name, node in nodes if "evidence" in node or "likelihood" in node]


def _read_nodes(reader: Reader) -> list[tuple[str, Block]]:
    """With their names. Other blocks, which hold the drawing, are skipped."""
    text = without_comments(reader.text, "/")
    reader.skip(["comments"] * (len(text) + len(_MARK) * (_MARK in reader.text) < len(reader.text)))
    reader.skip(each[1] for each in re.finditer(r"\b(center|color)\s*=", text))
    nodes, defined, network = [], dict[str, Block](), None
    for outer in read_blocks(reader, text, "bnet NAME {"):
        is_class, kind, name, classes = _header(reader, outer)
        if kind == "bnet" and network is None:
            if is_class or classes:
                reader.unsupported(name, "a network defined by inheritance", outer.line)
            network, reader.name = outer, outer.text("title") or name
            reader.skip(_DESCRIBED.get(key, key) for key in network if key != "title")
        elif not (is_class and kind in _NODES):
            message = (
                "expected `bnet NAME {`" if network is None else "a second network starts here"
            )
            reader.fail("syntax", message, outer.line)
        for block in outer.inner if outer is network else [outer]:
            is_class, kind, name, bases = _header(reader, block)
            if kind not in _NODES:
                reader.skip([kind])
                continue
            for inner in block.inner:
                _header(reader, inner)
                if inner.kind == "user" and "abduce" in inner:
                    block["abduce"] = inner.pop("abduce")
                reader.skip(inner if inner.kind == "user" else [inner.kind])
            _inherit(reader, name, block, items(bases), defined)
            defined[name] = block
            nodes += [] if is_class else [(name, block)]
    return nodes


def _header(reader: Reader, block: Block) -> tuple[str, ...]:
    """`define`, the kind, the name and the classes. More would be what is left of a statement."""
    if not (found := _HEADER.fullmatch(block.header)):
        remedy = "look for a missing semicolon or equals sign"
        reader.fail("syntax", "expected `name = value;` or a block", block.line, remedy)
    return found.groups("")


def _inherit(
    reader: Reader, name: str, node: Block, bases: list[str], defined: dict[str, Block]
) -> None:
    own = set(node)
    for base in bases:
        if base not in defined:
            message = f"{name} inherits from {brief(base)}, which is not defined before it"
            reader.fail("unknown-variable", message, node.line)
        for key in defined[base].keys() - own:
            if node.setdefault(key, defined[base][key]).split() != defined[base][key].split():
                message = f"{name} inherits two different values of `{key}`"
                reader.fail("unsupported", message, node.line, "give it one of its own")
        node.offsets = defined[base].offsets | node.offsets


def _refuse_other_models(reader: Reader, name: str, node: Block, constants: set[str]) -> None:
    kind = node.text("kind") or "NATURE"
    if kind.lower() not in ("nature", *ROLES):
        reader.unsupported(name, _REFUSED.get(kind, f"of kind {brief(kind)}"), node.line)
    if any(number(delay) != 0 for delay in node.listed("delays")):
        reader.unsupported(name, "a node of a dynamic network", node.line)
    for parent in _slots(node, "parents"):
        if not parent:
            reader.unsupported(name, "a node with a disconnected link", node.line)
        if parent in constants:
            reader.unsupported(parent, f"a constant with a link to {name}", node.line)


def _declare(reader: Reader, name: str, node: Block) -> list[float]:
    """Declares the node's variable, and returns its levels."""
    line, states = node.line, _slots(node, "states")
    numeric: list[float] = reader.numbers(node.listed("levels"), name, line).tolist()
    continuous = node.text("discrete") == "FALSE"
    role = kind if (kind := node.text("kind").lower()) in ROLES else ""
    if continuous and not numeric and role != "utility":
        kind = "an equation node" if "equation" in node else "a continuous node"
        reader.unsupported(name, f"{kind} without levels", line)
    by_level = range_names(numeric) if continuous else [f"{each:.15g}" for each in numeric]
    counted = reader.count(name, node.text("numstates"), line) if "numstates" in node else 0
    titles = _slots(node, "statetitles")
    size = len(states) or len(by_level) or counted or len(titles)
    if {len(by_level), counted} - {0, size}:
        reader.fail("state-count", f"the states, levels and numstates of {name} disagree", line)
    if not all(states) or not states:
        states = _first_names(size, [states, titles, by_level])
    reader.declare(
        name,
        states,
        line,
        label=node.text("title"),
        source=node.text("comment"),
        cuts=to_cuts(states, numeric) if continuous else None,
        extras=node.text("abduce"),
        role=role,
    )
    return numeric


def _first_names(size: int, choices: list[list[str]]) -> list[str]:
    """For each state the first name that it has, passing over lists that make two alike."""
    padded = [(names + [""] * size)[:size] for names in choices]
    for start in range(len(padded)):
        firsts = [next(filter(None, names), "") for names in zip(*padded[start:], strict=True)]
        if len(set(states := filled_in(firsts))) == size:
            return states
    return filled_in([""] * size)


def _read_table(reader: Reader, name: str, node: Block, numeric: list[float]) -> None:
    family = reader.family(name, node.listed("parents"), node.line)
    key = "probs" if "probs" in node else "functable"
    entries, line = node.listed(key), node.line_of(key)
    written, equation = node.get(key, ""), node.text("equation")
    if written.count("(") != written.count(")"):
        reader.fail("syntax", f"the brackets in the table of {name} do not match", line)
    role = reader.roles.get(name)
    is_complete = bool(entries) and not any(mark in written for mark in _UNDEFINED)
    if is_complete and equation and node.text("EqnDirty") == "TRUE" and role != "decision":
        message = f"the table of {name} may be older than its equation; the table is used"
        reader.warn("stale-table", message, line)
    if role == "utility":
        entries = _utilities(reader, name, entries if is_complete else [], line)
    if reader.add_role(family, entries):
        return
    if not is_complete:
        if entries:
            reader.warn("no-table", f"the table of {name} is unfinished, and was left out", line)
        elif equation:
            remedy = "in Netica, choose Table, Equation to Table, and save the network"
            reader.warn("no-table", f"{name} has an equation, but no table", line, remedy)
        reader.links_only(family)
        return
    if key == "functable" or ("#" in written and all(each[:1] in "#@" for each in entries)):
        numbers = _results(reader, family, entries, numeric, line)
    else:
        if _IMPOSSIBLE in written:
            entries = ["0" if entry == _IMPOSSIBLE else entry for entry in entries]
        entries = _with_last_states(reader, family, entries, written, line)
        numbers = reader.table_numbers(family, entries, line)
    rows = numbers.reshape(-1, len(family.child.states))
    if _IMPOSSIBLE in written and (empty := ~rows.any(axis=1)).any():
        rows[empty] = 1 / rows.shape[1]
        message = f"{name} has rows marked as impossible, which were made uniform"
        reader.warn("impossible-row", message, line)
    lines, cases = row_lines(node, key, len(rows)), worth(reader, family, node, "numcases")
    source = equation and f"equation: {equation}"
    reader.add_table(family, numbers, row_lines=lines, cases=cases, source=source)


def _utilities(reader: Reader, name: str, entries: list[str], line: int) -> list[str]:
    """What the author holds impossible becomes worse than all else, so that it is not chosen."""
    possible = [entry for entry in entries if entry != _IMPOSSIBLE]
    if not possible:
        remedy = "in Netica, fill it in or choose Table, Equation to Table, and save the network"
        reader.fail("no-table", f"the utility {name} has no complete table", line, remedy)
    numbers = reader.numbers(possible, name, line)
    worst = float(numbers.min() - (np.ptp(numbers) or 1))
    if len(possible) < len(entries):
        message = f"{name} has outcomes marked as impossible, which were valued at {worst:g}"
        reader.warn("impossible-row", message, line)
    return [repr(worst) if entry == _IMPOSSIBLE else entry for entry in entries]


def _with_last_states(
    reader: Reader, family: Family, entries: list[str], written: str, line: int
) -> list[str]:
    """A row may leave out its last probability, which is then what the others leave."""
    width, count = len(family.child.states), math.prod(family.shape)
    if not count * (width - 1) <= len(entries) < count * width:
        return entries
    numbers = reader.numbers(entries, family.child.name, line)
    lengths = [len(items(row)) for row in re.findall(r"\([^()]*\)", written)]
    if len(lengths) != count:
        # No brackets mark the rows. If the numbers make whole ones, some rows are missing instead.
        whole = len(numbers) % width == 0 and np.allclose(numbers.reshape(-1, width).sum(1), 1)
        lengths = [] if whole else [width - 1] * count
    if sum(lengths) != len(numbers) or not set(lengths) <= {width - 1, width}:
        return entries
    rows = [row.tolist() for row in np.split(numbers, np.cumsum(lengths)[:-1])]
    rests = [max(round(1 - math.fsum(row), 15), 0) for row in rows]
    return [
        repr(each) for row, rest in zip(rows, rests, strict=True) for each in [*row, rest][:width]
    ]


def _results(
    reader: Reader, family: Family, entries: list[str], numeric: list[float], line: int
) -> Floats:
    """The table of a deterministic node, whose entries are states, `#positions` or values."""
    child = family.child
    positions = {state: at for at, state in enumerate(child.states) if number(state) is None}
    positions |= {f"#{at}": at for at in range(len(child.states))} | {_IMPOSSIBLE: -1}
    for entry in dict.fromkeys(entries):
        if entry in positions:
            continue
        value = number(entry)
        if value is not None and len(numeric) == len(child.states) and value in numeric:
            positions[entry] = numeric.index(value)
        elif value is not None and len(numeric) > len(child.states):
            if (at := _range_of(value, numeric)) is None:
                message = f"{brief(entry)} is outside the levels of {child.name}"
                reader.fail("unknown-state", message, line)
            positions[entry] = at
        else:
            positions[entry] = reader.state(child, entry, line)
    return reader.deterministic(family, [positions[entry] for entry in entries], line)


def _range_of(value: float, levels: Sequence[float]) -> int | None:
    """The position of the range that holds the value. The highest also holds its upper end."""
    cuts = to_cuts([f"#{at}" for at in range(len(levels) - 1)], levels)
    if not min(levels) <= value <= max(levels) or (cuts is None and len(levels) > 2):
        return None
    return int(cuts.state_of(value)[1:]) if cuts else 0


def _levels(variable: Variable) -> list[float] | None:
    """The boundaries in the order of the states, if they say just what the cuts do."""
    if variable.cuts:
        rising = [-math.inf, *variable.cuts.bounds, math.inf]
        for levels in (rising, rising[::-1]):
            if to_cuts(variable.states, levels) == variable.cuts:
                return levels
    return None


def _write(export: Export) -> Iterator[str]:
    network, centres = export.network, positions(export.network)
    yield f"{_MARK}\n\nbnet {_NAMES.title(network.name)} {{"
    if network.name:
        yield f"title = {quote(network.name)};"
    yield "\nvisual V1 {\n\tdefdispform = BELIEFBARS;\n\tnodelabeling = TITLE;\n\t};"
    for name in export.parents_first():
        variable, original = network.variables[name], export.originals[name]
        parents, bounds = network.parents[name], _levels(variable)
        shape = [network.sizes[parent] for parent in parents]
        role = export.role(name)
        yield f"\nnode {name} {{\n\tkind = {role.upper() or 'NATURE'};"
        yield f"\tdiscrete = {'FALSE' if bounds or variable.is_real else 'TRUE'};"
        yield f"\tchance = {'DETERMIN' if role else 'CHANCE'};"
        if variable.states:
            yield f"\tstates = ({', '.join(variable.states)});"
        if original.states != variable.states:
            yield f"\tstatetitles = ({', '.join(map(quote, original.states))});"
        if bounds:
            yield f"\tlevels = ({', '.join(map(repr, bounds)).replace('inf', 'INFINITY')});"
        yield f"\tparents = ({', '.join(parents)});"
        if rows := export.rows(name, ", "):
            key, rows = ("functable", rows) if role else ("probs", [f"({row})" for row in rows])
            yield f"\t{key} =\n\t\t" + nested(rows, shape, ",\n\t\t") + ";"
        if cases := export.cases(name):
            yield "\tnumcases = " + nested(cases, shape, ", ") + ";"
        for key, value in (("title", export.title(name)), ("comment", variable.source)):
            if value:
                yield f"\t{key} = {quote(value)};"
        if export.extras[name]:
            yield f'\tuser U1 {{\n\t\tabduce = "{export.extras[name]}";\n\t\t}};'
        yield f"\tvisual V1 {{\n\t\tcenter = {centres[name]};\n\t\t}};\n\t}};"
    yield "};"


def _holds(variable: Variable) -> list[str]:
    return ["label", "source"] + ["cuts"] * bool(_levels(variable))


FORMAT = Format("DNE", _write, _NAMES, _NAMES, _holds, {"structure", "decisions", "cases"})
