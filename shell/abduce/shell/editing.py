"""Completion, highlighting and the toolbar. Pure functions of a line, which need no terminal."""

import os
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from rich.cells import cell_len

from abduce import storage
from abduce.io.language import notation
from abduce.io.language.terminals import unquote
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.shell import COMMANDS, syntax
from abduce.shell.session import REPLIES, Command, Session, find, spell_answer
from abduce.support import words
from abduce.views.text import clipped

MOST_OFFERED = 200
"""More would never be read, and would slow the menu down."""

_NAMES_LOOKED_UP = 200
"""A pasted line may have thousands, and each miss costs a pass over the network's names."""

_GAP = " │ "


class Context(NamedTuple):
    network: Network | None = None
    entered: Collection[str] = ()
    """The variables that have a finding or an intervention."""
    asked: Variable | None = None
    """The one that an interview is asking about."""


class Offer(NamedTuple):
    text: str
    replaces: int
    """How many characters before the cursor."""
    note: str = ""


def complete(line: str, context: Context) -> list[Offer]:
    """The offers for a line that ends at the cursor."""
    line = line.lstrip()
    name, rest = syntax.split(line)
    command = find(name, COMMANDS)
    if command and command.endings and rest:
        if "about" in command.keywords and " about " in rest:
            return complete(f"beliefs {rest.partition(' about ')[2]}", context)
        return list(islice(_files(command, rest.lstrip()), MOST_OFFERED))
    tokens = list(syntax.tokens(line))
    if tokens and tokens[-1].lastgroup == "comment":
        return []
    is_open = tokens and tokens[-1].lastgroup != "sign" and tokens[-1].end() == len(line)
    typed = tokens.pop()[0] if is_open else ""
    if not tokens:
        return _first_word(typed, context)
    before = [each[0] for each in tokens]
    if command is None:
        variable = _variable(before[0], context)
        return _plain(typed, ["=", "!="]) if variable and len(before) == 1 else []
    if command.choices:
        offered = [*(command.choices() if len(before) == 1 else ()), *command.keywords]
        return [] if before[-1] in command.keywords else _plain(typed, offered)
    if not context.network or not command.counts[1]:
        return []
    return _argument(command, before if rest == line else ["(", *before[1:]], typed, context)


def highlight(line: str, context: Context) -> list[tuple[str, str]]:
    """The line in pieces, each with its kind: `command`, `variable`, `state`, ... or none."""
    name, rest = syntax.split(line.lstrip())
    command = find(name, COMMANDS) if rest != line.lstrip() else None
    variables = context.network.variables if context.network else {}
    states = context.asked.states if context.asked else ()
    keywords = notation.KEYWORDS.union(command.keywords if command else ())
    pieces, done = [], 0
    for at, token in enumerate(syntax.tokens(line)):
        text, kind = token[0], ""
        if token.lastgroup == "comment":
            kind = "comment"
        elif at == 0 and (command or (context.asked and text in REPLIES)):
            kind = "command"
        elif (command and command.endings) or at > _NAMES_LOOKED_UP:
            pass
        elif token.lastgroup == "sign" or text in keywords:
            kind = "keyword"
        elif token.lastgroup != "unclosed" and words.match(unquote(text), states):
            kind = "state"
        elif token.lastgroup != "unclosed" and (found := words.match(unquote(text), variables)):
            kind, states = "variable", variables[found].states
        elif context.network and unquote(text) in context.network.parameters:
            kind = "variable"
        pieces += [("", line[done : token.start()]), (kind, text)]
        done = token.end()
    return [piece for piece in [*pieces, ("", line[done:])] if piece[1]]


def toolbar(session: Session, width: int) -> str:
    """The latest findings are the ones that stay in view."""
    if not session.opened:
        return clipped(" No knowledge base │ `load` one; Tab lists them", width)
    case, method = session.opened.case, session.opened.method
    parts = [clipped(case.base.name or session.source.name, width // 3)]
    parts += [f"step {case.now:,}"] if case.past else []
    parts += [method.name] if method.name != "auto" else []
    latest, total = case.entries[-width:], len(case.entries)
    entries = [
        f"repair {each.finding.name}" if each.command == "repair" else str(each) for each in latest
    ]
    room = width - cell_len(_GAP.join(parts) + _GAP) - 2
    listed = ", ".join(entries) or "no findings"
    while len(entries) > 1 and cell_len(listed) > room:
        entries.pop(0)
        listed = f"{total - len(entries):,} earlier, {', '.join(entries)}"
    return clipped(f" {_GAP.join([*parts, listed])}", width)


def _first_word(typed: str, context: Context) -> list[Offer]:
    commands = _matching(typed, ((c.name, c.summary) for c in COMMANDS.values()))
    offers = [Offer("P(" if n == "P" else n, len(typed), note) for n, note in commands]
    if context.asked:
        replies = [(spell_answer(state), "") for state in context.asked.states]
        found = _matching(typed.lstrip('"'), [*replies, *REPLIES.items()], inside=True)
        return [Offer(reply, len(typed), note) for reply, note in found] or offers
    if typed and context.network:
        offers += _variables(typed, context.network, context.network.present)
    return offers


def _argument(command: Command, before: list[str], typed: str, context: Context) -> list[Offer]:
    network, last = context.network, before[-1]
    assert network is not None
    if command.name == "set":
        if last == "," or len(before) == 1:
            return _variables(typed, network, network.parameters)
        return [] if "=" in before[-2:] else _plain(typed, ["="])
    if last in ("=", "==", "!=", "likelihood") and len(before) > 1:
        subject = None if _reporting(before[:-1], context) else _variable(before[-2], context)
        return _states(typed, subject, command.name) if subject else []
    if last == "," and (reported := _reporting(before, context)):
        return _states(typed, reported, command.name)
    keywords = _still_to_come(command, before)
    if command.takes_step and network.is_dynamic and len(before) > 1:
        if last == "at":
            return []
        keywords = [*keywords, "at"]
    wants_name = last in ("(", ",", "|", "given", "not")
    if wants_name or command.form == "names":
        names = context.entered if command.name == "retract" else network.present
        names = [*names, *network.utilities] if command.name == "show" else names
        offers = _plain(typed, [] if wants_name else keywords) + _variables(typed, network, names)
        is_condition = last in ("|", "given", ",") and bool({"given", "|"} & set(before))
        return offers or _plain(typed, ["do("] * is_condition)
    if last in command.keywords or (last == ")" and command.name != "expect"):
        return []
    signs = []
    if before[-2:-1] not in (["="], ["!="], ["=="], ["~"]) and _variable(last, context):
        signs = ["=", "!=", "likelihood"] if command.name == "observe" else ["="]
    return _plain(typed, signs + keywords)


def _still_to_come(command: Command, before: list[str]) -> list[str]:
    """The keywords of its usage that could follow a name or a value."""
    done = {"not", *before}
    if done & {"given", "|"}:
        done |= {"given", "|"}
    if "~" not in done:
        done.add("within")
    is_open = command.name == "expect" and done.isdisjoint({"~", "leads"})
    done |= {"~"} if "leads" in done else set()
    return [word for word in (*command.keywords, *["leads"] * is_open) if word not in done]


def _reporting(before: list[str], context: Context) -> Variable | None:
    """The variable whose likelihood is being given, while some of its states are still to come."""
    at = next((at for at in range(len(before) - 1, 0, -1) if before[at] == "likelihood"), None)
    variable = None if at is None else _variable(before[at - 1], context)
    return variable if variable and before[at:].count("=") < len(variable.states) else None


def _variable(typed: str, context: Context) -> Variable | None:
    variables = context.network.variables if context.network else {}
    return variables.get(words.match(unquote(typed), variables) or "")


def _variables(typed: str, network: Network, names: Iterable[str]) -> list[Offer]:
    """Or utilities; or parameters, each with its value."""
    known, values = network.diagram.variables, network.parameters
    named = ((n, known[n].label if n in known else f"{values[n].value:g}") for n in names)
    found = _matching(typed.strip('"'), named, inside=True)
    return [Offer(notation.name(name), len(typed), label) for name, label in found]


def _states(typed: str, variable: Variable, command: str) -> list[Offer]:
    states = variable.states or (("mean", "sd") if command == "expect" else ())
    found = _matching(typed.strip('"'), ((state, "") for state in states), inside=True)
    return [Offer(notation.name(state), len(typed)) for state, _ in found]


def _plain(typed: str, choices: Iterable[str]) -> list[Offer]:
    return [Offer(word, len(typed)) for word, _ in _matching(typed, ((c, "") for c in choices))]


def _matching(
    typed: str, choices: Iterable[tuple[str, str]], inside: bool = False
) -> list[tuple[str, str]]:
    """Those that start with what was typed; failing that, those with it in the name or note."""
    folded, listed = typed.casefold(), list(choices)
    starting = (each for each in listed if each[0].casefold().startswith(folded))
    holding = (each for each in listed if inside and folded in " ".join(each).casefold())
    return list(islice(starting, MOST_OFFERED)) or list(islice(holding, MOST_OFFERED))


def _files(command: Command, typed: str) -> Iterator[Offer]:
    folder, start = os.path.split(typed.removeprefix('"'))
    try:
        entries = sorted(os.scandir(Path(folder).expanduser()), key=lambda entry: entry.name)
    except (OSError, ValueError, RuntimeError):
        entries = []
    is_load = command.name == "load"
    endings = (*command.endings, *(f"{each}.gz" for each in command.endings if is_load))
    fitting = (e for e in entries if e.name.startswith(start) and (start or e.name[0] != "."))
    names = (
        (entry.name + "/" * is_folder, "")
        for entry in fitting
        if (is_folder := os.path.isdir(entry)) or entry.name.lower().endswith(endings)  # noqa: PTH112
    )
    bundled = storage.bundled() if is_load and not folder else []
    for name, note in chain(_matching(start, ((each, "bundled") for each in bundled)), names):
        whole = syntax.spell_path(typed.removeprefix('"').removesuffix(start) + name)
        if typed.startswith('"') or whole.startswith('"'):
            yield Offer(whole, len(typed), note)
        else:
            yield Offer(name, len(start), note)
