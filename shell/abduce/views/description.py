"""What a knowledge base holds, as `show` and `set` give it."""

import math
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from abduce.consult.description import Contents, Description, ParameterList, instances
from abduce.io.language.declarations import spell_cuts
from abduce.model.expressions import Amount, Parameter
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support import words
from abduce.views import view
from abduce.views.text import BAR, NAME, QUIET, Line, Part, Wrapped, clipped, table, widths

MOST_ROWS = 250
MOST_PARAMETERS = 60
Rows = list[list[Part]]


@view.register
def contents(result: Contents, width: int) -> Iterator[Line]:
    network = result.network
    roles = {name: _role(network, name) for name in network.variables}
    rows: Rows = [
        [
            (name, NAME),
            clipped(_states(variable), 24) * (roles[name] != "utility"),
            (roles[name], BAR),
            ", ".join(network.parents[name][:50]),
        ]
        for name, variable in result.variables.items()
    ]
    has_roles = any(roles.values())
    instance = result.instance
    if instance:
        yield [(instance.name, NAME), f"  {instance.label}", (f"  ({instance.component})", QUIET)]
    elif network.name:
        yield [(network.name, NAME)]
    yield from table(rows, "<<<c", width, 0, ["variable", "states", "role" * has_roles, "causes"])
    prefix = f"{instance.name}." if instance else ""
    made: dict[str, list[str]] = {}
    for name, each in instances(network).items():
        if name.startswith(prefix):
            made.setdefault(each.component, []).append(name)
    for component, names in made.items():
        yield Wrapped(
            [(f"instances of {component}: ", QUIET), words.listing(names, most=12)], hang=2
        )
    if parameters := [p for name, p in network.parameters.items() if name.startswith(prefix)]:
        named = (f"{p.name} = {p.value:g}" for p in parameters)
        yield [("parameters: ", QUIET), words.listing(named, most=20)]
    yield [("`show X` gives a variable's label and numbers.", QUIET)]


@view.register
def description(result: Description, width: int) -> Iterator[Line]:
    network, name = result.network, result.name
    variable, distribution = network.variables[name], network.distributions[name]
    instance = variable.instance
    kin = {*network.parents[name], *network.children[name]}
    facts = {
        "part of": f"{instance.title} ({instance.component})" if instance else "",
        "states": "" if distribution.is_utility else _states(variable),
        "faults": ", ".join(variable.faults),
        "complaint": ", ".join(variable.complaints),
        "say": "; ".join(f"{state}: {text}" for state, text in variable.phrases),
        "constant": "the same at every step" * variable.is_constant,
        "ask": variable.ask,
        "cost": "" if variable.cost is None else _cost(variable.cost),
        "repair": "" if variable.repair is None else _cost(variable.repair),
        "needs": ", ".join(f"{each.name} (cost {_cost(each.cost)})" for each in variable.needs),
        "range" if variable.range else "unit": variable.extent,
        "cuts": spell_cuts(variable.cuts) if variable.cuts else "",
        "knowing" if distribution.is_decision else "causes": words.listing(
            network.parents[name], most=30
        ),
        "effects": words.listing(network.children[name], most=30),
        # Without rival causes, the two lines above say it all.
        "blanket": words.listing(result.blanket, most=30) if set(result.blanket) - kin else "",
        "source": "; ".join(filter(None, dict.fromkeys([variable.source, distribution.source]))),
    }
    yield [(name, NAME), f"  {variable.label}"]
    yield from (Wrapped([(f"  {k:<8} ", QUIET), v], hang=11) for k, v in facts.items() if v)
    included = f" of {PurePath(distribution.file).name}" * (distribution.file != network.file)
    place = f", line {distribution.line}{included}" if distribution.line else ""
    yield []
    yield [(distribution.title, NAME), (place, QUIET)]
    if distribution.has_numbers:
        yield from _numbers(result, width)
    if (initial := result.initial) and (first := network.distributions[initial.name]).has_numbers:
        yield []
        yield [(f"initial {first.title}", NAME), (f", line {first.line}" * bool(first.line), QUIET)]
        yield from _numbers(initial, width)


@view.register
def parameters(result: ParameterList, width: int) -> Iterator[Line]:
    network = result.network
    # Those that were set are never among the ones left out.
    listed = sorted(network.parameters.values(), key=lambda each: each.name not in network.assigned)
    rows: Rows = [
        [(each.name, NAME), f"{each.value:g}", (_remark(each, result), QUIET)]
        for each in listed[:MOST_PARAMETERS]
    ]
    yield from table(rows, "<<w", width)
    if not rows:
        yield ["The knowledge base has no parameters."]
    if more := len(listed) - len(rows):
        yield [(f"and {more:,} more; --json has all", QUIET)]


def _remark(parameter: Parameter, result: ParameterList) -> str:
    declared = result.network.declared.parameters[parameter.name]
    if parameter.name in result.network.assigned:
        return f"set; declared as {declared.expression or format(declared.value, 'g')}"
    if parameter.interval:
        return "in {:g} .. {:g}".format(*parameter.interval)
    return f"= {parameter.expression}" if parameter.expression else ""


def _cost(cost: float) -> str:
    return f"{cost.expression} = {cost:g}" if isinstance(cost, Amount) else f"{cost:g}"


def _numbers(result: Description, width: int) -> Iterator[Line]:
    """The rows as the author wrote them, each with what it is worth."""
    distribution, variables = result.network.distributions[result.name], result.network.variables
    heads, columns = distribution.headings(variables)
    shown = min(distribution.row_count, MOST_ROWS)
    rows: Rows = [[(word, QUIET) for word in [*heads, *columns]]]
    for row in range(shown):
        worth = distribution.worth(row)
        cases = "" if math.isnan(worth) else f"{worth:,.6g} cases"
        rows.append(
            [*distribution.labels(row, variables), *distribution.entries(row), (cases, QUIET)]
        )
        if intervals := result.intervals(row):
            ranges = [(f"{low:.2g}–{high:.2g}", QUIET) for low, high in intervals]
            rows.append([*[""] * len(heads), *ranges])
    yield from _in_blocks(heads, rows, "<" * len(rows[0]) + ">", width)
    if len(rows) > shown + 1:
        yield [("  The ranges are central 95% credible intervals.", QUIET)]
    if more := distribution.row_count - shown:
        yield [(f"  and {more:,} more rows; --json has all", QUIET)]


def _in_blocks(heads: Sequence[str], rows: Rows, align: str, width: int) -> Iterator[Line]:
    """A table under its first row, whose first columns are the `heads`.

    If it is too wide, leading causes become headings over groups of rows, and then the numbers
    continue in further blocks.
    """
    sizes = [size and size + 2 for size in widths(rows, len(align))]
    numbers = sum(sizes[len(heads) :])
    folded = 0
    while folded < len(heads) - 1 and sum(sizes[folded : len(heads)]) + numbers > width:
        folded += 1
    room = width - sum(sizes[folded : len(heads)])
    blocks: list[list[int]] = [[]]
    for at in range(len(heads), len(align)):
        if blocks[-1] and sizes[at] + sum(sizes[each] for each in blocks[-1]) > room:
            blocks.append([])
        blocks[-1].append(at)
    for block in blocks:
        kept = [*range(folded, len(heads)), *block]
        cells = [[row[at] for at in kept if at < len(row)] for row in rows]
        heading, *lines = table(cells, "".join(align[at] for at in kept), indent=2)
        yield from [[]] * (block is not blocks[0])
        yield from [heading] * (not folded)
        group: list[Part] = []
        for row, line in zip(rows[1:], lines, strict=True):
            if any(row[:folded]) and row[:folded] != group:
                yield from [[]] * bool(group)
                group = row[:folded]
                given = ", ".join(map("{} = {}".format, heads, group))
                yield from (Wrapped([(f"  given {given}", NAME)], hang=4), heading)
            yield line


def _role(network: Network, name: str) -> str:
    variable, own = network.variables[name], network.distributions[name]
    if own.is_decision or own.is_utility:
        return own.keyword
    if name in network.top_events:
        return "top event"
    return "fault" if variable.faults else "test" if variable.is_observable else ""


def _states(variable: Variable) -> str:
    return ", ".join(variable.states) or "real"
