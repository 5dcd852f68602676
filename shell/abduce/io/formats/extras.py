"""What a format has no place for, kept so that reading an export gives the network back.

It stands in one `abduce` property of each variable. The value is a URL query string, which needs no
further quoting, with `:` for `=`, at which pgmpy splits a property. It refers to states by their
exported names, so after editing elsewhere a stale entry fits nothing.
"""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any
from unicodedata import normalize
from urllib.parse import parse_qs, urlencode

from abduce.model import dynamic
from abduce.model.network import Network
from abduce.model.variable import Cuts, Setup, Variable
from abduce.support.words import number

_TEXTS = ("label", "source", "ask", "unit")
_Entries = Mapping[str, list[str]]
PADDING = (0, 0)
"""The order that gives a variable with one state a second, which never holds."""


def encoded(
    variable: Variable, name: str, states: Mapping[str, str], held: Container[str], padded: bool
) -> str:
    """`variable` is as exported; `states` maps the original names, in their order, to its own."""
    pairs = [("name", name), ("for", variable.name)] if name != variable.name else []
    pairs += [(f"state.{new}", old) for old, new in states.items() if old != new]
    pairs += [("only", state) for state in variable.states[:padded]]
    if tuple(states.values()) != variable.states:
        pairs += [("order", state) for state in states.values()]
    pairs += [(key, getattr(variable, key)) for key in _TEXTS if key not in held]
    if "faults" not in held:
        pairs += [("fault", state) for state in variable.faults]
    if "cost" not in held and variable.cost is not None:
        pairs.append(("cost", repr(variable.cost)))
    if "cuts" not in held and (cuts := variable.cuts):
        pairs += [("range", state) for state in cuts.states]
        pairs += [("bound", repr(bound)) for bound in cuts.bounds]
        pairs += [("goes", "up" if up else "down") for up in cuts.goes_up]
    pairs += [(f"say.{state}", text) for state, text in variable.phrases]
    pairs += [("limit", repr(end)) for end in variable.range or ()]
    pairs += [("repair", repr(variable.repair))] * (variable.repair is not None)
    pairs += [("complaint", state) for state in variable.complaints]
    for setup in variable.needs:
        pairs += [(f"needs.{setup.name}", repr(setup.cost)), (f"needs.{setup.name}", setup.text)]
    return urlencode([pair for pair in pairs if pair[1]]).replace("=", ":")


def restore(network: Network, extras: Mapping[str, str]) -> Network:
    """The network that was exported, as far as the extras still apply to it."""
    variables, names, states, orders = dict(network.variables), {}, {}, {}
    taken = set(variables)
    for name, query in extras.items():
        entries, variable = parse_qs(query.replace(":", "=")), variables[name]
        original = _name(entries, "name", name)
        if entries.get("for") == [name] and original not in taken:
            names[name] = original
            taken.add(original)
        variables[name] = _described(variable, entries, original)
        spelled = {state: _name(entries, f"state.{state}", state) for state in variable.states}
        if len(set(spelled.values())) == len(spelled):
            states[name] = {new: old for new, old in spelled.items() if new != old}
        if "order" in entries and sorted(entries["order"]) == sorted(variable.states):
            orders[name] = [variable.states.index(state) for state in entries["order"]]
        if entries.get("only") == [*variable.states[:-1]] and _is_padding(network, variable):
            orders[name] = [0]
    return rearranged(network, names, states, orders, variables)


def _is_padding(network: Network, variable: Variable) -> bool:
    """Whether its second state is still unused: another program may have given it a meaning."""
    own = network.distributions[variable.name]
    below = [network.distributions[name] for name in network.children[variable.name]]
    return (
        variable.states[1:] in (("never",), ("not_ever",))
        and not (variable.cuts or variable.states[1] in variable.faults)
        and own.lowest_state is None
        and (not own.has_numbers or own.possible_states({}) == (0,))
        and not any((variable.name, 1) in getattr(each, "causes", ()) for each in below)
    )


def _name(entries: _Entries, key: str, otherwise: str) -> str:
    return normalize("NFC", entries.get(key, [otherwise])[0])


def _described(variable: Variable, entries: _Entries, original: str) -> Variable:
    label, source, ask, unit = (entries.get(key, [getattr(variable, key)])[0] for key in _TEXTS)

    def marked(key: str) -> tuple[str, ...]:
        return tuple(
            each for each in dict.fromkeys(entries.get(key, [])) if each in variable.states
        )

    def amount(key: str, otherwise: float | None = None) -> float | None:
        return next((each for each in _numbers(entries.get(key, [])[:1]) if each >= 0), otherwise)

    def under(prefix: str) -> list[str]:
        return [key.removeprefix(prefix) for key in entries if key.startswith(prefix)]

    faults = marked("fault") or variable.faults
    cuts = _cuts(variable, entries) or variable.cuts
    is_read = cuts or variable.is_real
    ends = _numbers(entries.get("limit", []))
    return variable.but(
        label="" if label == original else label,
        source=source,
        ask=ask,
        faults=faults,
        cost=amount("cost", variable.cost),
        cuts=cuts,
        phrases=tuple((s, entries[f"say.{s}"][0]) for s in under("say.") if s in variable.states),
        unit=unit if is_read else "",
        range=(ends[0], ends[1]) if is_read and len(ends) == 2 and ends[0] < ends[1] else None,
        repair=amount("repair") if faults else None,
        complaints=marked("complaint"),
        needs=tuple(
            Setup(name, amount(f"needs.{name}") or 0.0, "".join(entries[f"needs.{name}"][1:]))
            for name in under("needs.")
        ),
    )


def _cuts(variable: Variable, entries: _Entries) -> Cuts | None:
    states, bounds = entries.get("range", []), _numbers(entries.get("bound", []))
    goes_up = [each == "up" for each in entries.get("goes", [])]
    fits = sorted(states) == sorted(variable.states)
    fits &= len(bounds) == len(goes_up) == len(states) - 1
    rising = all(low <= high for low, high in pairwise(bounds))
    return Cuts(tuple(states), tuple(bounds), tuple(goes_up)) if fits and rising else None


def _numbers(written: Sequence[str]) -> list[float]:
    """Empty unless all are finite."""
    found = [each for each in map(number, written) if each is not None and math.isfinite(each)]
    return found if len(found) == len(written) else []


def rearranged(
    network: Network,
    names: Mapping[str, str],
    states: Mapping[str, Mapping[str, str]],
    orders: Mapping[str, Sequence[int]],
    described: Mapping[str, Variable] | None = None,
) -> Network:
    """All by the present names. An order lists the present positions of a variable's states.

    The `described` variables take the place of the network's own.
    """
    variables = described or network.variables
    copies = {n: v for n, v in variables.items() if isinstance(v, dynamic.Shifted)}
    names = {**names} | {
        n: f"{v.role} {names[v.plain]}" for n, v in copies.items() if v.plain in names
    }
    orders = {**orders} | {n: orders[v.plain] for n, v in copies.items() if v.plain in orders}

    def variable(old: Variable) -> Variable:
        if copy := copies.get(old.name):
            return dynamic.shifted(copy.role, variable(variables[copy.plain]))

        def spelled(listed: Iterable[str]) -> tuple[str, ...]:
            return tuple(states.get(old.name, {}).get(state, state) for state in listed)

        order = orders.get(old.name, range(len(old.states)))
        own = spelled(old.states[at] for at in order)
        cuts = old.cuts and replace(old.cuts, states=spelled(old.cuts.states))
        if order == PADDING:
            own, cuts = (own[0], "never" if own[0] != "never" else "not_ever"), None
        name = names.get(old.name, old.name)
        texts = dict(old.phrases)
        return old.but(
            name=name,
            states=own,
            faults=spelled(old.faults),
            complaints=spelled(old.complaints),
            phrases=tuple(zip(spelled(texts), texts.values(), strict=True)),
            cuts=cuts,
        )

    def distribution(old: Any) -> Any:
        new = old.reordered(orders)
        if orders.get(old.variable) == PADDING and old.has_numbers:
            new = new.with_rows(new.rows * (1, 0))
        return new.renamed(names)

    distributions = network.distributions.values()
    if not (names or orders or any(states.values())):
        return network.with_only(variables.values(), distributions) if described else network
    return network.with_only(map(variable, variables.values()), map(distribution, distributions))
