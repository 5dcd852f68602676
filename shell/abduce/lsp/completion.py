"""What may be typed at a place. It goes by the words before it, as the statement is unfinished."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal, NamedTuple

from abduce.io.language.components import DECLARING
from abduce.io.language.documents import Documents
from abduce.io.language.grammar import KEYWORDS, OPTIONS, STATEMENTS, terminal
from abduce.io.language.parser import expected_after
from abduce.io.language.syntax import Span
from abduce.io.language.terminals import quote, token_pattern, unquote
from abduce.lsp.namespaces import Namespace, namespace_at
from abduce.model.expressions import FUNCTIONS

_STATEMENT = re.compile(rf"[ \t]*(?:{'|'.join(STATEMENTS)})[ \t]")
_WORD_SO_FAR = re.compile(rf"noisy-[a-z]*|{terminal('WORD')}\.?")
_PLAIN_NUMBERS = ("noisy-or", "logistic", "utility", "setup")
"""The statements that have a number after a colon, and never a state."""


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
    head = head if head[1:] else []
    expected = expected_after(piece, head)
    keywords = _keywords(filter(KEYWORDS.__contains__, expected))
    named = names.fitting(_timeless(head), _timeless(piece), expected)
    options = OPTIONS.get(_timeless(head)[0], ()) if head else ()
    choices = (
        named + sorted(keywords, key=lambda e: e.text in options) if head else keywords + named
    )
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

    def fitting(self, head: list[str], words: list[str], expected: list[str]) -> list[Choice]:
        """It goes by the grammar and the signs, so that a new statement needs nothing here."""
        keyword, name, *_ = *head, *words, "", ""
        last, after_colon = (
            "".join(words[-1:]),
            words[words.index(":") + 1 :] if ":" in words else [],
        )
        if keyword == "gaussian" and ":" in words:
            names = dict.fromkeys(map(unquote, (head or words)[2:]))
            reals = [each for each in names if self.declared.get(each) == ()]
            return [Choice(quote(each), "variable", "real") for each in reals]
        if "WORD" not in expected and last != "not":
            return []
        if name == "=" and not head:
            return self.in_instance(words[2:])
        if "PROBABILITY" in expected and ":" in words and keyword not in _PLAIN_NUMBERS:
            return self.in_row(name, after_colon)
        if "PROBABILITY" in expected:
            is_own = keyword in ("parameter", "setup")
            return [each for each in self.in_expression(last) if not is_own or each.text != name]
        if keyword in ("variable", "amend") and head:
            return self.setups if words[0] == "needs" else self.states(name, words[1:])
        if keyword in (*DECLARING, "component") and not {"given", "knowing"} & {*head, *words}:
            return []
        if last in ("=", "!="):
            return self.states(words[-2])
        if last in (":", "<"):
            return self.states(name, after_colon)
        if "given" in head:
            listed = head[head.index("given") + 1 :: 2]
            parents = [each for each in listed if self.declared.get(unquote(each)) != ()]
            return self.states("".join(parents[words.count(",") :][:1]))
        return self.variables([name] if "not" in (last, *expected) else words)

    def in_instance(self, words: list[str]) -> list[Choice]:
        """From the component's name on."""
        if not words:
            others = (each for each in self.space.components if each != self.space.name)
            return [Choice(quote(each), "component") for each in others]
        if words[-1] == "=":
            return self.variables() + self.parameters
        if words[-1] not in ("(", ",") or words.count("(") != words.count(")") + 1:
            return self.in_expression(words[-1])
        given = {unquote(name) for name, sign in pairwise(words) if sign == "="}
        space = self.space.components.get(unquote(words[0]))
        return [
            Choice(quote(name), "parameter", each.value.text if each.value else "")
            for name, each in (space.arguments if space else {}).items()
            if name not in given
        ]

    def in_row(self, name: str, row: list[str]) -> list[Choice]:
        if not row:
            return self.states(name) + self.parameters
        if row[-1] == "," and "=" in row and row.count("(") == row.count(")"):
            return self.states(name, row)
        return self.in_expression(row[-1]) if row[-1] != "," or "(" in row else []

    def in_expression(self, last: str) -> list[Choice]:
        """Functions are offered once there is arithmetic, so that a plain number has no menu."""
        return self.parameters + _keywords(FUNCTIONS if last in tuple("+-*/^(,") else ())
