"""From a line to what it says: its words, its arguments, and their meaning in a network."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from abduce.consult.record import excluding, implied_state
from abduce.io.language import notation, numbers
from abduce.io.language.grammar import Mismatch, parse_command, terminal
from abduce.io.language.terminals import quote_text, unquote
from abduce.model.findings import Finding, Findings, likelihood, observed
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.errors import AbduceError

WIDEST_TOLERANCE = 0.005

FRACTION_TOLERANCE = 1e-9
"""A fraction has no last digit: it is meant exactly."""

_HEAD = re.compile(r'(?P<name>"(?>(?:[^"\\]|\\.)*)"|[^\s(=!]*+)\s*+(?P<operator>!?=)?')

_TOKEN = re.compile(
    r'(?P<comment>#.*)|(?P<text>"(?>(?:[^"\\]|\\.)*)")|(?P<unclosed>".*)|(?P<sign>!=|==?|[,|()~!])'
    r'|(?P<word>[<>]=[^\s,|()~"]*+|[^\s,|()~"=!]++)'
)

_TIGHT_BOUND = r'(?!.*\s[<>]=?\s*[0-9.])(?:[^"#]|"[^"]*+")*(?<=[^\s=])(?=[<>]=?\s*[0-9.])'
"""Up to the last sign before a number, as in `X>0.9`, if no such sign stands apart."""

_ESCAPE = re.compile(r'\\["\\]|\\u\{[0-9a-fA-F]{1,4}\}')


class Term(NamedTuple):
    """`X`, `not X`, `X = s`, `X != s` or `X likelihood s = 0.9`, with the names as typed."""

    name: str
    operator: str = ""
    value: str = ""
    state: str = ""
    negated: bool = False
    others: tuple[str, ...] = ()
    """The rest of `X = s or t`, whose operator is `or`."""

    @property
    def is_bare(self) -> bool:
        return not self.operator and not self.negated


class Arguments(NamedTuple):
    terms: tuple[Term, ...] = ()
    names: tuple[str, ...] = ()
    path: str = ""
    """Still in its quotes."""
    given: tuple[Term, ...] = ()
    settings: tuple[Term, ...] = ()
    """What stood in `do(...)` after `given`."""
    tallies: tuple[tuple[int, str], ...] = ()
    """`3 findings` after `given`, as the number and the singular."""
    options: Mapping[str, Any] = {}
    """Whatever else the form's rule names and the line has, such as `seed`, as it was typed."""
    at: int | None = None
    """The step that the line ends in, in a network that runs through time."""

    def whole_number(self, option: str) -> int | None:
        return _whole(self.options[option], option) if option in self.options else None


# Words


def tokens(line: str) -> Iterator[re.Match[str]]:
    """Splits any line, however wrong or unfinished. `lastgroup` is each token's kind."""
    return _TOKEN.finditer(line)


def without_comment(line: str) -> str:
    start = next((each.start() for each in tokens(line) if each.lastgroup == "comment"), None)
    return line[:start].strip()


def split(line: str) -> tuple[str, str]:
    """The command's name and the rest. A line that starts `NAME =` or `not` is a finding."""
    head = _HEAD.match(line)
    assert head is not None
    if head["operator"] or head["name"].lower() == "not":
        return "observe", line
    return head["name"], line[head.end("name") :]


def without_step(text: str) -> tuple[str, int | None]:
    """The arguments without an `at N` that ends them, and that step."""
    found = re.search(r"(?<!\S)at\s+([-+.]?[0-9][^\s\"]*)$", without_comment(text), re.IGNORECASE)
    return (f" {found.string[: found.start()]}", step_number(found[1])) if found else (text, None)


def step_number(typed: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]+(?:[_,][0-9]{3})*", typed):
        raise AbduceError("not-a-number", f"a step is a whole number, and {typed[:40]} is not")
    return _whole(typed, "step")


def spell_path(text: str) -> str:
    is_bare = text.isprintable() and text == text.strip() and not {'"', "#"} & set(text)
    # A line break is spelled out, since `\n` in a path is the start of a name.
    lines = (quote_text(line)[1:-1] for line in text.split("\n"))
    return text if is_bare else '"' + r"\u{a}".join(lines) + '"'


def read_path(typed: str) -> str:
    """Backslashes stand for themselves, as in a Windows path, unless all of them are escapes."""
    if not typed.startswith('"'):
        return typed
    if "\\" in _ESCAPE.sub("", typed):
        return typed[1:-1]
    return _ESCAPE.sub(lambda found: unquote(f'"{found[0]}"'), typed[1:-1])


# Arguments


def parse(form: str, text: str, usage: str) -> Arguments:
    """`form` is the name of a rule in grammar/commands.tx, in lower case."""
    try:
        node = parse_command(form.capitalize(), text)
    except Mismatch as mismatch:
        # A name may hold < or >, so that is taken for a sign only if the line needs one.
        if form == "expectation" and (bound := re.match(_TIGHT_BOUND, text)):
            return parse(form, f"{bound[0]} {text[bound.end() :]}", usage)
        raise _mistake(text, mismatch.args[0], usage) from None
    # Where a rule has matched nothing, textX gives no object.
    said = {key: found for key in getattr(node, "_tx_attrs", ()) if (found := _listed(node, key))}
    given = said.pop("given", [])
    return Arguments(
        tuple(map(_term, said.pop("terms", []))),
        tuple(map(unquote, said.pop("names", []))),
        "".join(said.pop("path", [])),
        tuple(_term(each) for each in given if hasattr(each, "operator")),
        tuple(_term(term) for each in given for term in _listed(each, "settings")),
        tuple(
            (_whole(each.count, "count"), each.noun.lower().removesuffix("s"))
            for each in given
            if hasattr(each, "noun")
        ),
        {key: found[-1] for key, found in said.items()},
    )


def misuse(message: str, usage: str) -> AbduceError:
    return AbduceError("syntax", message, f"write `{usage}`")


def _listed(node: Any, attribute: str) -> list[Any]:
    found = getattr(node, attribute, None) or []
    return found if isinstance(found, list) else [found]


def _term(node: Any) -> Term:
    operator = (node.operator or "").lower().replace("==", "=")
    name, value, state = (unquote(part or "") for part in (node.name, node.value, node.state))
    others = tuple(map(unquote, _listed(node, "others")))
    return Term(name, "or" if others else operator, value, state, bool(node.negated), others)


def _whole(typed: str, option: str) -> int:
    if len(typed) > 30:
        raise AbduceError("out-of-range", f"the number after `{option}` is too large")
    return int(typed.replace(",", ""))


def refuse_decimal_comma(text: str) -> None:
    if not re.search(r"[0-9],[0-9]", text):
        return
    bare = re.sub(r'"(?>(?:[^"\\]|\\.)*)"', '""', without_comment(text))
    if found := re.search(r"(?<![^\s=~,(])([-+]?[0-9]++),([0-9]++)(?![./])", bare):
        raise AbduceError(
            "decimal-comma",
            f"{found[0]} could be one number or two",
            f"write {found[1]}.{found[2]}, or put a space after the comma",
        )


def _mistake(text: str, offset: int, usage: str) -> AbduceError:
    if any(token.lastgroup == "unclosed" for token in tokens(text)):
        return AbduceError("syntax", "a quote is never closed", 'end the name with "')
    if curly := re.search("[“”„‘’]", text):
        return AbduceError("syntax", f"{curly[0]} is a curly quote", 'use straight quotes: "')
    rest = without_comment(text[offset:])
    if not rest:
        return misuse("the line ends too soon", usage)
    return misuse(f"`{rest[:40]}` does not belong here", usage)


# Meaning


def findings(network: Network, terms: Iterable[Term], earlier: Findings) -> list[Finding]:
    """What the terms say. States ruled out add to what `earlier` says."""
    waiting = deque(terms)
    found: dict[int | str, Finding] = {}
    while waiting:
        term = waiting.popleft()
        variable = network.variable(term.name)
        if term.negated and term.operator not in ("", "="):
            raise AbduceError("syntax", f"`not` cannot go with `{term.operator}`")
        if term.operator == "likelihood":
            found[len(found)] = likelihood(variable, _chances(variable, term, waiting))
        elif term.operator in ("!=", "or") or (term.operator and term.negated):
            if term.others:
                kept = {variable.state_index(each) for each in (term.value, *term.others)}
                states = [each for at, each in enumerate(variable.states) if at not in kept]
                if not states:
                    message = f"those are all the states of {variable.name}, so one always holds"
                    raise AbduceError("syntax", message, "leave one out")
            else:
                states = [term.value, *_further_states(network, variable, waiting)]
            so_far = found.get(variable.name) or earlier.get(variable.name)
            found[variable.name] = excluding(variable, states, so_far)
        else:
            found[len(found)] = observed(variable, state_of(variable, term))
    return list(found.values())


def state_of(variable: Variable, term: Term) -> str:
    """The state, or number, that `X = s`, `X` or `not X` names."""
    if not term.operator:
        return implied_state(variable, term.negated)
    if term.operator != "=" or term.negated:
        subject = notation.name(variable.name)
        raise AbduceError("syntax", "this takes one state", f"write `{subject} = STATE`")
    return term.value


def focus(network: Network, term: Term) -> tuple[str, str | None]:
    """The variable asked about, with a state only if one is named."""
    variable = network.variable(term.name)
    return variable.name, None if term.is_bare else state_of(variable, term)


def number(typed: str) -> float:
    """`0.25`, `25%` or `1/4`."""
    if not re.fullmatch(terminal("PROBABILITY"), typed) or numbers.exact(typed) is None:
        raise AbduceError("not-a-number", f"{typed[:40]} is not a number that can be used here")
    return numbers.number(typed)


def tolerance(typed: str) -> float:
    """Half a unit of the last digit written."""
    if "/" in typed:
        return FRACTION_TOLERANCE
    exponent = int(Decimal(typed.rstrip("% \xa0")).as_tuple().exponent) - 2 * typed.endswith("%")
    return min(WIDEST_TOLERANCE, float(f"5e{exponent - 1}"))


def _chances(variable: Variable, first: Term, waiting: deque[Term]) -> dict[str, float]:
    chances = {variable.states[variable.state_index(first.state)]: number(first.value)}
    while len(chances) < len(variable.states) and waiting and waiting[0].operator == "=":
        at = variable.find_state(waiting[0].name)
        state = None if at is None else variable.states[at]
        if state is None or state in chances or waiting[0].negated:
            break
        chances[state] = number(waiting.popleft().value)
    return chances


def _further_states(network: Network, variable: Variable, waiting: deque[Term]) -> list[str]:
    """The b and c of `X != a, b, c`."""
    states = []
    while waiting and waiting[0].is_bare and variable.find_state(waiting[0].name) is not None:
        state = waiting[0].name
        if words.match(state, network.variables):
            if not words.match(state, variable.states):
                break
            raise AbduceError(
                "ambiguous",
                f"{state} is both a state of {variable.name} and a variable",
                f"write `{variable.name} != {state}` or `{state} = yes`",
            )
        states.append(waiting.popleft().name)
    return states
