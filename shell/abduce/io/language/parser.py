"""Text to syntax tree.

textX parses every statement, by grammar/kb.tx. It stops at its first error, so the text is cut into
pieces, each a statement's head or an entry of its block, and a mistake costs only its own piece.

To the grammar, one name is as good as another. So a piece goes to textX as a sentence of stand-ins,
such as `table x given x , x`, and each distinct sentence is parsed once. That keeps a file of ten
thousand statements as quick as its few shapes. tests/benchmarks/loading.py shows what it buys.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Literal

from abduce.io.language.grammar import (
    BLANKS,
    KEYWORD_OF,
    KEYWORDS,
    NEED_BLOCKS,
    OPTIONS,
    RESERVED,
    STATEMENTS,
    Mismatch,
    Statements,
    terminal,
)
from abduce.io.language.syntax import (
    Line,
    Node,
    Option,
    Source,
    Span,
    Statement,
    Term,
    Timed,
    Token,
    Value,
)
from abduce.io.language.terminals import token_pattern, unquote, unquote_text

MOST_BRACKETS = 20
"""One inside another. textX recurses, and would soon run out of stack."""

_GRAMMAR = Statements()
_HEADS: dict[tuple[str, bool], str] = {}
"""For each rule, with a row and without: a head under which the entries of all are parsed."""
_TEXT = terminal("TEXT")
# A keyword that is not reserved may be a name, in a list that runs on or in a block.
_NEW_STATEMENT = rf"(?:{'|'.join(filter(RESERVED.__contains__, STATEMENTS))})[ \t]++[\w\"]"
_GAP = re.compile(r"(?>(?:[\s;\ufeff]++|#.*)*)")
_OPEN = re.compile(r"(?>(?:[\s\ufeff]++|#.*)*)\{")
_BLOCK = re.compile(rf'\{{(?>(?:[^{{}}"#\\“„]++|{_TEXT}|#.*)*)\}}')
_NESTED = re.compile(rf"[{BLANKS}]*+(\{{)(?>(?:[^{{}}\n]*+\}})?)")
_SAME_LINE = re.compile(rf'[{BLANKS}]*+([\w"])')
# `amend` can be a name too, but no entry of a block has one of its own.
_STATEMENT_START = re.compile(rf'{_NEW_STATEMENT}|amend[ \t]++[\w"][^\n;:{{}}]*+\{{')
# A piece runs on after a comma. An unclosed or curly quotation runs to the end of its line.
# A stray \" opens none, or each of many on one line would be followed to the end of it.
_PIECE = re.compile(
    rf'(?>(?:[^\n;{{}}#",“„\\]++|\\"?|{_TEXT}|[“„][^\n”“"]*+[”“"]|["“„][^\n{{}}]*+'
    rf"|,(?>(?:[\s\ufeff]++|#.*)*)(?!{_NEW_STATEMENT}|\}}|\Z)|,)*)"
)
# A condition runs on around `and`, `or` and brackets, unless the word can be a name there.
_BREAK = r"(?>(?:[\s\ufeff]++|#.*)*)"
_CONTINUES = re.compile(rf'{_BREAK}(?=\)|(?:and|or)(?:[ \t]*+\(|[ \t]++[\w"]))')
_UNFINISHED = re.compile(r'(?:\(|[\w")][ \t]++(?:and|or|if))$')
_RULE = re.compile(r'(?:initial[ \t]++)?rule[ \t]++[\w"]')
_NEXT_LINE = re.compile(rf'{_BREAK}(?!{_NEW_STATEMENT}|{_RULE.pattern})(?=[\w"(])')
_COMPONENT = re.compile(rf'component(?:[{BLANKS}]++[\w"]|")')
_STRAY = {
    "{": ("this { follows no statement that takes a block", "remove the block"),
    "}": ("this } closes nothing", "remove it, or add the { that it should close"),
}
_BETWEEN = "  "
"""Between stand-ins. Across one space, `1 %` would be a single word."""
_NODES: dict[str, type[Node]] = {"row": Line, "values": Value, "terms": Term}
"""By the attribute that holds them."""
_TOKENS: dict[str, tuple[Literal["name", "text", "number", "keyword"], Callable[[str], str]]] = {
    "Name": ("name", unquote),
    "Text": ("text", unquote_text),
    "Number": ("number", str),
    "Probability": ("number", str),
}

_Words = list[re.Match[str]]
_Builder = Callable[[_Words], Any]
"""Makes the syntax tree of any piece with a certain sentence, from its words."""


class Parser:
    def __init__(self, source: Source, defer_blocks: bool = False) -> None:
        """With `defer_blocks`, a block of rows is only delimited, to be read in bulk."""
        self.source = source
        self.text = source.text
        self.defer_blocks = defer_blocks
        self.excused: set[str] = set()
        """Names that an unreadable statement may have declared."""
        self._searched = 0
        """How far the end of an unreadable statement has been sought, to search there once."""
        _GRAMMAR.expect(self.text)

    def statements(self) -> list[Statement]:
        """Those that could be read. Syntax errors are added to the source's remarks."""
        statements = []
        at = 0
        while (at := self._skip(at)) < len(self.text):
            statement, at = self._statement(at)
            if statement:
                statements.append(statement)
        return statements

    def _statement(self, start: int) -> tuple[Statement | None, int]:
        if stray := _STRAY.get(self.text[start]):
            self.source.error("stray-brace", stray[0], Span(start, start + 1), stray[1])
            is_closing = self.text[start] == "}"
            return None, start + 1 if is_closing else self._after_unreadable(start, start)
        piece = self._piece(start)
        opening = _OPEN.match(self.text, piece.end)
        statement = self._head(piece, bool(opening))
        if statement is None:
            return None, self._after_unreadable(*piece)
        if opening:
            brace = opening.end() - 1
            deferrable = self.defer_blocks and statement.keyword in NEED_BLOCKS
            if statement.keyword == "component":
                statement.end = self._body(statement, brace)
            elif deferrable and (closed := self._closed(brace)) > 0:
                statement.deferred, statement.end = self._block, closed
            else:
                statement.end = self._block(statement, brace)
            statement.block = Span(brace, statement.end)
            if more := _SAME_LINE.match(self.text, statement.end):
                message = "another statement starts on the same line"
                remedy = "start a new line, or put ; here"
                self.source.error("syntax", message, Span(*more.span(1)), remedy)
        return statement, statement.end

    def _body(self, component: Statement, brace: int) -> int:
        """Reads a component's statements, and returns where its block ends."""
        body: list[Statement] = []
        end, text, source, outdented = brace + 1, self.text, self.source, None
        outside, self.defer_blocks, self.excused = (self.defer_blocks, self.excused), False, set()
        while not text.startswith("}", at := self._skip(end)):
            if not outdented and text[at - 1] == "\n" and body and text[body[0].start - 1] != "\n":
                outdented = end, body.copy(), source.remarks.copy(), source.mistakes
            if at == len(text) or _COMPONENT.match(text, at):
                # It was probably meant to end where its indentation does.
                if outdented:
                    end, body, source.remarks, source.mistakes = outdented
                message = f"this {{ of {component.name.text} is never closed"
                remedy = f"add }} after line {source.line(end - 1)}"
                remedy += "; no component is declared inside another" * (at < len(text))
                self.source.error("missing-brace", message, Span(brace, brace + 1), remedy)
                at = end - 1
                break
            statement, end = self._statement(at)
            body += [statement] if statement else []
        component.body, component.damaged = tuple(body), bool(self.excused)
        self.defer_blocks, self.excused = outside[0], outside[1] | self.excused
        return at + 1

    def _block(self, statement: Statement, brace: int) -> int:
        """Reads entries into the statement, and returns where the block ends."""
        text = self.text
        end, closed = brace + 1, self._closed(brace)
        while not text.startswith("}", at := self._skip(end)):
            piece = self._piece(at)
            if at >= closed and self._is_outside(piece):
                message = f"this {{ of {statement.name.text} is never closed"
                remedy = f"add }} at the end of line {self.source.line(end - 1)}"
                self.source.error("missing-brace", message, Span(brace, brace + 1), remedy)
                return end
            if at >= closed and (nested := _NESTED.match(text, piece.end)):
                place, remedy = Span(*nested.span(1)), "blocks do not nest: remove its braces"
                self.source.error("stray-brace", "this { is inside a block", place, remedy)
                statement.damaged, end = True, nested.end()
            else:
                self._entry(statement, piece)
                end = max(piece.end, at + 1)
        return at + 1

    def _head(self, piece: Span, has_block: bool) -> Statement | None:
        words, sentence = _sentence(self.text, piece)
        if "(" in sentence and self._is_too_deep(words):
            return None
        try:
            statement: Statement = _head_builder(sentence, has_block)(words)
        except Mismatch as mismatch:
            self._report(mismatch, piece)
            return None
        statement.lines, statement.options = [statement.row] if statement.row else [], []
        if statement.start > words[0].start():
            name, statement.start = statement.name, words[0].start()
            statement.name = Timed(f"initial {name.text}", name.start, name.end)
        if statement.groups:
            statement.name = statement.groups[0].names[0]
        return statement

    def _entry(self, statement: Statement, piece: Span) -> None:
        words, sentence = _sentence(self.text, piece)
        if "(" in sentence and self._is_too_deep(words):
            statement.damaged = True
            return
        try:
            entry = _entry_builder(statement.head, sentence)(words)
        except Mismatch as mismatch:
            block = "prior" if statement.row else statement.keyword.replace("amend", "variable")
            self._report(mismatch, piece, block)
            statement.damaged = True
            return
        if isinstance(entry, Option):
            entry.keyword = Token(words[0][0], *words[0].span(), "keyword")
            statement.options.append(entry)
        else:
            line = entry.__dict__.pop("row")
            line.__dict__ = vars(entry) | vars(line)
            line.entry = Span(entry.start, entry.end)
            if condition := line.condition:
                place = Span(condition.start, condition.end)
                line.labels = (Token(self.source.typed(place), *place, "condition"),)
            statement.lines.append(line)

    def _report(self, mismatch: Mismatch, piece: Span, block: str = "") -> None:
        from abduce.io.language.mistakes import report_mismatch

        report_mismatch(self.source, piece, block, *mismatch.args)

    def _closed(self, brace: int) -> int:
        """Where the block ends, if a `}` comes before any other `{` or bad quote; otherwise -1."""
        whole = _BLOCK.match(self.text, brace)
        return whole.end() if whole else -1

    def _is_outside(self, piece: Span) -> bool:
        """Whether what starts here can only be a new statement, or the end of the file."""
        if piece.start == len(self.text) or _STATEMENT_START.match(self.text, piece.start):
            return True
        words = self._words(piece) if self.text.find("->", *piece) >= 0 else []
        return "->" in words and ":" not in words and not any(w[0] in "0123456789." for w in words)

    def _after_unreadable(self, start: int, end: int) -> int:
        """Skips the block of a head that could not be read, even if its `{` is missing."""
        words = self._words(Span(start, end))
        if words and words[0] not in ("prior", *NEED_BLOCKS) and "->" not in words:
            self.excused.update(unquote(word) for word in words[:3])
        opening = _OPEN.match(self.text, end)
        if opening and _COMPONENT.match(self.text, start):
            self.excused.update(map(unquote, words[1:2]))
            unnamed = Statement({"name": Token("".join(words[1:2]), start, end)})
            return self._body(unnamed, opening.end() - 1)
        at = self._skip(opening.end() if opening else max(end, start + 1))
        if not opening and not (words and words[0] in OPTIONS):
            return at
        at = max(at, self._searched)
        while not self.text.startswith("}", at):
            if self._is_outside(piece := self._piece(at)):
                self._searched = at
                return at if opening or words[0] in NEED_BLOCKS else end
            at = self._skip(max(piece.end, at + 1))
        return at + 1

    def _words(self, piece: Span) -> list[str]:
        return [each[0] for each in token_pattern().finditer(self.text, *piece)]

    def _piece(self, start: int) -> Span:
        text, at = self.text, start
        while True:
            found = _PIECE.match(text, at)
            end = at + len(found[0].rstrip(BLANKS)) if found else at
            more = _CONTINUES.match(text, end)
            if not more and text.endswith(("(", "and", "or", "if"), at, end):
                is_condition = _RULE.match(text, start) or text.find("(", start, end) >= 0
                if is_condition and _UNFINISHED.search(text, at, end):
                    more = _NEXT_LINE.match(text, end)
            if not more or end == at:
                return Span(start, end)
            at = more.end()

    def _is_too_deep(self, words: _Words) -> bool:
        depth = 0
        for word in words:
            if (depth := depth + (word[0] == "(") - (word[0] == ")")) > MOST_BRACKETS:
                message = f"brackets are nested more than {MOST_BRACKETS} deep"
                remedy = "give an inner part a name, with a rule or a parameter of its own"
                self.source.error("too-deep", message, Span(*word.span()), remedy)
                return True
        return False

    def _skip(self, at: int) -> int:
        gap = _GAP.match(self.text, at)
        return gap.end() if gap else at


def expected_after(words: Sequence[str], head: Sequence[str] = ()) -> list[str]:
    """The keywords and terminals that may follow these words, which begin a statement or entry."""
    typed = _BETWEEN.join([*head, "{", *words] if head else words)
    known, sentence = _sentence(typed, Span(0, len(typed)))
    try:
        _parsed("", sentence, _BETWEEN + "?")
    except Mismatch as mismatch:
        at, expected = mismatch.args
        return list(
            dict.fromkeys(each.removesuffix(r"\b") for each in expected if at == len(known))
        )
    return []


def _sentence(text: str, piece: Span) -> tuple[_Words, str]:
    """The piece's words, and the same with a stand-in for each name, text and number."""
    words, stand_ins = [], []
    for word in token_pattern().finditer(text, *piece):
        typed, kind = word[0], word.lastgroup
        if kind == "word":
            stand_ins.append(typed if typed in KEYWORDS else "x")
        elif kind == "number":
            is_ratio = "%" in typed or "/" in typed
            stand_ins.append("-" * (typed[0] in "+-") + ("1%" if is_ratio else "1"))
        elif kind == "text":
            stand_ins.append('"x"')
        elif kind == "comment" or typed == "\n":
            continue
        else:
            stand_ins.append("?" if kind == "muddle" or '"' in typed else typed)
        words.append(word)
    return words, _BETWEEN.join(stand_ins)


@lru_cache(maxsize=1024)
def _head_builder(sentence: str, has_block: bool) -> _Builder:
    node, starts = _parsed("", sentence, _BETWEEN + "{}" if has_block else "")
    rule = type(node).__name__
    head = _HEADS.setdefault((rule, bool(getattr(node, "row", None))), sentence)
    return _builder(node, starts, Statement, head=head, keyword=KEYWORD_OF.get(rule, rule.lower()))


@lru_cache(maxsize=4096)
def _entry_builder(head: str, sentence: str) -> _Builder:
    node, starts = _parsed(head + " { ", sentence, _BETWEEN + "}")
    (entry,) = node.entries
    return _builder(entry, starts, Line if hasattr(entry, "row") else Option)


def _parsed(before: str, sentence: str, after: str) -> tuple[Any, list[int]]:
    """textX's object for the statement, and where each word of the sentence starts.

    A Mismatch has the position of the word, in place of its offset.
    """
    spans = [word.span() for word in re.finditer("[^ ]+", " " * len(before) + sentence)]
    try:
        return _GRAMMAR.parse(before + sentence + after), [start for start, _ in spans]
    except Mismatch as mismatch:
        offset, expected = mismatch.args
        raise Mismatch(sum(end <= offset for _, end in spans), expected) from None


def _compound(text: str, start: int, end: int) -> Token:
    return Token(text[start:end], start, end, "expression")


def _builder(node: Any, starts: list[int], kind: type[Node] = Node, **fixed: object) -> _Builder:
    if isinstance(node, list):
        items = [_builder(each, starts, kind) for each in node]
        return lambda words: tuple([item(words) for item in items])
    rule = type(node).__name__
    first = bisect_left(starts, node._tx_position)
    last = bisect_left(starts, node._tx_position_end) - 1
    if rule == "Previous":
        return lambda words: Timed(
            f"previous {unquote(words[last][0])}", words[first].start(), words[last].end()
        )
    if rule == "Expression" and first < last:
        return lambda words: _compound(words[first].string, words[first].start(), words[last].end())
    if rule == "Expression":
        rule = "Number" if node.text.lstrip("-").startswith("1") else "Name"
    if hasattr(node, "text"):
        token, meaning = _TOKENS.get(rule, ("keyword", str))

        def read(words: _Words) -> Token:
            word = words[first]
            return tuple.__new__(Token, (meaning(word[0]), word.start(), word.end(), token))

        return read
    fixed["rule"], parts = rule, []
    for name in node._tx_attrs:
        value = getattr(node, name)
        if isinstance(value, str | bool):
            fixed[name] = value
        elif not value and not hasattr(kind, name):
            fixed[name] = None if value is None else ()
        elif value:
            # An attribute that may hold several words always holds a tuple.
            is_alone = getattr(kind, name, None) == () and not isinstance(value, list)
            held = [value] if is_alone else value
            parts.append((name, _builder(held, starts, _NODES.get(name, Node))))

    def build(words: _Words) -> Node:
        attributes = fixed.copy()
        attributes["start"], attributes["end"] = words[first].start(), words[last].end()
        for name, part in parts:
            attributes[name] = part(words)
        return kind(attributes)

    return build
