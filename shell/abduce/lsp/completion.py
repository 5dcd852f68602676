"""What may be typed at a place. It goes by the words before it, as the statement is unfinished."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal, NamedTuple

from abduce.io.language.documents import Documents
from abduce.io.language.grammar import OPTIONS, RESERVED, STATEMENTS, terminal
from abduce.io.language.parser import keywords_after
from abduce.io.language.syntax import Span
from abduce.io.language.terminals import quote, token_pattern, unquote
from abduce.lsp.namespaces import Namespace, namespace_at
from abduce.model.expressions import FUNCTIONS

_STATEMENT = re.compile(rf"[ \t]*(?:{'|'.join(STATEMENTS)})[ \t]")
_WORD_SO_FAR = re.compile(rf"noisy-[a-z]*|{terminal('WORD')}\.?")


class Choice(NamedTuple):
    text: str
    kind: Literal["keyword", "variable", "state", "parameter", "component"]
    detail: str = ""


def complete(documents: Documents, text: str, offset: int) -> tuple[Span, list[Choice]]:
    """The word being typed at `offset`, and all that may stand in its place."""
    head: list[str] = []
    piece: list[str] = []
    typed = Span(offset, offset)
    for token in token_pattern().finditer(text, _statement_start(text, offset), offset):
        word = token[0]
        if token.lastgroup == "comment":
            if token.end() == offset:
                return typed, []
        elif word == '"' and "\n" not in text[token.end() : offset]:
            typed = Span(token.start(), offset + text.startswith('"', offset))
            break
        elif _WORD_SO_FAR.fullmatch(text, token.start(), offset):
            typed = Span(token.start(), offset)
            break
        elif word == "{":
            head, piece = [] if piece[:1] == ["component"] else piece or head, []
        elif word == "}":
            head, piece = [], []
        elif word == ";" or (word == "\n" and piece[-1:] not in ([","], ["("])):
            # A block's brace may stand on the next line.
            if head or not text[token.end() : offset].lstrip().startswith("{"):
                piece = []
        elif word != "\n":
            piece.append(word)
    names = _Names(namespace_at(documents, text, offset))
    if piece[-1:] == ["previous"] and "previous" not in names.declared:
        return typed, names.variables()
    if head[1:]:
        options = OPTIONS.get(_timeless(head)[0], ())
        keywords = sorted(keywords_after(piece, head), key=options.__contains__)
        choices = names.in_block(_timeless(head), _timeless(piece)) + _keywords(keywords)
    else:
        choices = _keywords(keywords_after(piece)) + names.in_head(_timeless(piece))
    # It fits before any cause, but most files have no time in them.
    is_wanted = "previous" in text or text.startswith("pre", typed.start)
    return typed, [each for each in choices if is_wanted or each != Choice("previous", "keyword")]


def _timeless(words: list[str]) -> list[str]:
    """Without any `initial` or `previous` that stands before a word."""
    pairs = pairwise([*words, ","])
    is_word = re.compile(r'[\w"]').match
    return [
        w
        for w, after in pairs
        if w not in ("initial", "previous")
        or not is_word(after)
        or after in ("given", "and", "or", "if")
    ]


def _statement_start(text: str, offset: int) -> int:
    start = text.rfind("\n", 0, offset) + 1
    while start and not _STATEMENT.match(text, start, offset):
        start = text.rfind("\n", 0, start - 1) + 1
    return start


def _keywords(words: Iterable[str]) -> list[Choice]:
    return [Choice(word, "keyword") for word in words]


class _Names:
    """The declared names that can stand at a place. The grammar supplies the keywords."""

    def __init__(self, space: Namespace) -> None:
        self.space, self.declared = space, space.variables()
        self.parameters = [
            Choice(quote(name), "parameter", "argument")
            for name in space.arguments
            if name not in self.declared
        ] + [
            Choice(quote(name), "parameter", each.numbers[0].text)
            for name, each in space.names("parameter").items()
        ]
        self.setups = [Choice(quote(name), "parameter", "setup") for name in space.names("setup")]

    def variables(self, but: Iterable[str] = ()) -> list[Choice]:
        used = set(map(unquote, but))
        return [
            Choice(quote(name), "variable", ", ".join(states[:8]) or "real")
            for name, states in self.declared.items()
            if name not in used
        ] + [
            Choice(quote(name), "variable", "argument")
            for name, each in self.space.arguments.items()
            if not (each.value or name in used or name in self.declared)
        ]

    def states(self, typed: str, but: Iterable[str] = ()) -> list[Choice]:
        name, used = unquote(typed), set(map(unquote, but))
        states = self.declared.get(name, ())
        return [Choice(quote(state), "state", name) for state in states if state not in used]

    def in_head(self, words: list[str]) -> list[Choice]:
        match words:
            case []:
                return self.variables()
            case [_, "="] if words[0] not in RESERVED:
                others = (each for each in self.space.components if each != self.space.name)
                return [Choice(quote(each), "component") for each in others]
            case [_, "=", component, "(", *rest]:
                return self.in_arguments(unquote(component), rest)
            case ["component", *_]:
                return []
            case ["parameter", name, "=", *rest] | ["setup", name, ":", *rest] if "in" not in rest:
                return [each for each in self.in_expression(rest) if each[0] != name]
            case ["decision", _, *rest] if "knowing" in rest:
                return self.variables(words[1:]) if rest[-1] in ("knowing", ",") else []
            case ["decision", *_] | ["utility"]:
                return []
            case ["variable" | "parameter" | "network" | "include" | "setup", *_]:
                return []
            case [keyword] if keyword in STATEMENTS:
                return self.variables()
            case ["prior", name, ":", *row]:
                return self.in_row(name, row)
            case ["gaussian", _, *rest] if ":" in rest:
                return self.in_mean(rest)
            case ["noisy-or" | "rule" | "logistic", name, "="]:
                return self.states(name)
            case ["rule", name, "if", *rest] | ["rule", name, "=", _, "if", *rest]:
                return self.in_condition(name, rest)
            case ["noisy-max", name, *rest] if rest[-1:] in ([":"], ["<"]):
                return self.states(name, rest)
            case [*_, "given" | "," | "->"]:
                return self.variables(words)
        return []

    def in_arguments(self, component: str, words: list[str]) -> list[Choice]:
        if words[-1:] == ["="]:
            return self.variables() + self.parameters
        if words[-1:] not in ([], [","]) or words.count("(") != words.count(")"):
            return self.in_expression(words)
        given = {unquote(name) for name, sign in pairwise(words) if sign == "="}
        space = self.space.components.get(component)
        return [
            Choice(quote(name), "parameter", each.value.text if each.value else "")
            for name, each in (space.arguments if space else {}).items()
            if name not in given
        ]

    def in_block(self, head: list[str], words: list[str]) -> list[Choice]:
        keyword, name = head[:2]
        if keyword in ("variable", "amend"):
            match words:
                case ["cost" | "repair", *rest]:
                    return self.in_expression(rest)
                case ["needs"] | ["needs", *_, ","]:
                    return self.setups
                case ["fault" | "complaint" | "cuts" | "say"] | [_, *_, "," | "<" | "<="]:
                    return self.states(name, words[1:])
            return []
        if keyword == "decision" or (keyword == "utility" and ":" in words):
            return self.parameters if ":" in words else []
        if keyword == "utility" and head[2:3] != ["given"]:
            head = [*head[:2], *head[3:]]  # without its label
        if ":" in words and keyword == "gaussian":
            return self.in_mean(head[2:])
        if ":" in words:
            row = words[words.index(":") + 1 :]
            if keyword == "logistic":
                return self.in_expression(row) if row or words[0] == "base" else []
            return self.in_expression(row) if keyword == "noisy-or" else self.in_row(name, row)
        if keyword.startswith("noisy") or keyword == "logistic":
            return self.in_condition(name, words)
        parents = [each for each in head[3::2] if self.declared.get(unquote(each)) != ()]
        position = words.count(",")
        if keyword == "prior" or position >= len(parents) or words[-1:] not in ([], [","]):
            return []
        return self.states(parents[position])

    def in_condition(self, effect: str, words: list[str]) -> list[Choice]:
        match words:
            case [*_, name, "=" | "!="]:
                return self.states(name)
            case [] | [*_, "not" | "and" | "or" | "(" | ","]:
                return self.variables([effect])
        return []

    def in_row(self, name: str, row: list[str]) -> list[Choice]:
        if not row:
            return self.states(name) + self.parameters
        if row[-1] == "," and "=" in row and row.count("(") == row.count(")"):
            return self.states(name, row)
        return self.in_expression(row) if row[-1] != "," or "(" in row else []

    def in_expression(self, words: list[str]) -> list[Choice]:
        """Functions are offered once there is arithmetic, so that a plain number has no menu."""
        if not words or words[-1] == "=":
            return self.parameters
        return self.parameters + _keywords(FUNCTIONS) if words[-1] in tuple("+-*/^(,") else []

    def in_mean(self, head: list[str]) -> list[Choice]:
        names = dict.fromkeys(map(unquote, head))
        reals = [name for name in names if self.declared.get(name) == ()]
        return [Choice(quote(name), "variable", "real") for name in reals]
