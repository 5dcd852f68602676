"""The grammar files: the keywords and patterns that they define, and textX's parsers of them.

textX takes longer to compile a grammar than to read a small file or a command by it. So it is
given only the rules that are needed: tests/benchmarks/startup.py shows what that saves.
"""

import re
from contextlib import suppress
from functools import cache
from threading import RLock
from typing import Any

from abduce.support.files import data_folder

BLANKS = (
    " \t\r\v\f\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008"
    "\u2009\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
)
"""What may stand between words: all white space but a newline, and a stray byte-order mark."""

_PARSING = RLock()
"""textX's parsers share their rules, which keep the state of a parse."""


@cache
def _text(grammar: str) -> str:
    paths = (data_folder("grammar") / f"{name}.tx" for name in (grammar, "terminals"))
    return "".join(path.read_text("utf-8") for path in paths)


def _rules(grammar: str) -> dict[str, str]:
    return dict(re.findall(r"^(\w+):\s+((?s:.*?));$", _text(grammar), re.MULTILINE))


_RULES = _rules("kb")
_KEYWORD = r"/([a-z-]+)\\b/"
_RULE_NAME = r"\b[A-Z]\w+"


def terminal(rule: str) -> str:
    """The pattern of a rule that is a single regular expression."""
    return _RULES[rule][1:-1]


def _keywords(rule: str) -> list[str]:
    """Those that the rule starts with, in one or another of its alternatives."""
    if re.fullmatch(r"[\w\s|()]+", _RULES[rule]):
        return [word for each in re.findall(_RULE_NAME, _RULES[rule]) for word in _keywords(each)]
    return [KEYWORD_OF[rule]] if rule in KEYWORD_OF else []


KEYWORD_OF = {
    rule: found[1]
    for rule, body in _RULES.items()
    if (found := re.match(f"(?:keyword=)?{_KEYWORD}", body))
}
STATEMENTS = tuple(_keywords("Statement"))
_STATEMENTS = {word: _RULES[rule] for rule, word in KEYWORD_OF.items() if word in STATEMENTS}
OPTIONS = {
    keyword: tuple(_keywords(entries[1]))
    for keyword, body in _STATEMENTS.items()
    if (entries := re.search(r"entries\*=(\w+)", body))
}
"""For each statement that takes a block, the keywords that may start an entry."""
NEED_BLOCKS = tuple(each for each, body in _STATEMENTS.items() if re.search(r"\sOpen\b", body))
EXAMPLES = {
    comment.split()[2]: re.findall("> (.*)", comment)
    for comment in re.findall(r"(?:^// > .*\n)+", _text("kb"), re.MULTILINE)
}
"""By keyword: how it is typed, and then how an entry of its block is."""
KEYWORDS = frozenset(re.findall(_KEYWORD, _text("kb")))
RESERVED = frozenset(terminal("Reserved").removeprefix("(?:").removesuffix(r")\b").split("|"))
"""The keywords that cannot be bare names."""
_OPTIONAL = {rule: [word] for rule, word in KEYWORD_OF.items()} | {
    "Instance": ["component"],
    "ConditionLine": ["and", "or", "not", "least", "!"],
}
"""Alternatives that a text can do without, unless it has one of these words."""


class Mismatch(Exception):
    """The offset in a line at which the grammar gave up, and what could have come there."""


@cache
def metamodel() -> Any:
    """That of whole knowledge bases, straight from the files."""
    from textx import metamodel_from_file

    path = data_folder("grammar") / "kb.tx"
    return metamodel_from_file(str(path), ws=BLANKS, auto_init_attributes=False)


def parse_command(rule: str, line: str) -> Any:
    """textX's object for a command's arguments, by a rule of commands.tx. Raises Mismatch."""
    return _parse(_command_metamodel(rule), line)


@cache
def _command_metamodel(rule: str) -> Any:
    return _compiled(_rules("commands"), [rule, "Comment"], ignore_case=True)


class Statements:
    """Parses by kb.tx; at first, only by the rules that the first text seems to need."""

    SMALL = 100_000
    """Characters. Beside a longer text, the whole grammar costs little."""

    def __init__(self) -> None:
        self._unused: frozenset[str] | None = None

    def expect(self, text: str) -> None:
        if self._unused is None and len(text) < self.SMALL:
            typed = set(re.findall(r'"[^"\n]*"|#.*|([a-z-]+|!)', text))
            self._unused = frozenset(r for r, words in _OPTIONAL.items() if typed.isdisjoint(words))

    def parse(self, line: str) -> Any:
        """textX's object for one statement. Raises Mismatch, but only by the whole grammar."""
        if self._unused:
            with suppress(Mismatch):
                return _parse(_statement_metamodel(self._unused), line)
        self._unused = frozenset()
        return _parse(_statement_metamodel(self._unused), line)


@cache
def _statement_metamodel(unused: frozenset[str]) -> Any:
    def without_unused(alternative: re.Match[str]) -> str:
        return "" if alternative[1] in unused else alternative[0]

    rules = {rule: re.sub(r"\| (\w+)", without_unused, body) for rule, body in _RULES.items()}
    return _compiled(rules, ["Statement"])


def _compiled(rules: dict[str, str], needed: list[str], **settings: bool) -> Any:
    """The metamodel of these rules and of all that they lead to. The first is its root."""
    from textx import metamodel_from_str

    for rule in needed:
        named = dict.fromkeys(re.findall(_RULE_NAME, rules[rule]))
        needed += [each for each in named if each in rules and each not in needed]
    text = "".join(f"{rule}: {rules[rule]};\n" for rule in needed)
    with _PARSING:
        return metamodel_from_str(text, ws=BLANKS, auto_init_attributes=False, **settings)


def _parse(compiled: Any, line: str) -> Any:
    from textx import TextXSyntaxError

    try:
        with _PARSING:
            return compiled.model_from_str(line)
    except TextXSyntaxError as error:
        # A word or sign that is no rule of its own goes by its text.
        expected = [
            getattr(rule, "to_match", "") if rule.rule_name in ("", "sep") else rule.rule_name
            for rule in error.expected_rules
        ]
        raise Mismatch(error.col - 1, expected) from None
