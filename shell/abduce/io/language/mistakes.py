"""Says what is wrong with a piece that the grammar refused, in the author's terms."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from abduce.io.language.grammar import EXAMPLES, OPTIONS, RESERVED, STATEMENTS
from abduce.io.language.syntax import Place, Source, Span
from abduce.io.language.terminals import quote_text, token_pattern
from abduce.support import words

_VARIABLE_OPTIONS = OPTIONS["variable"]
_PHRASES = {
    "PROBABILITY": "a probability",
    "DECIMAL": "a number",
    "WORD": "a name",
    "TEXT": "text in double quotes",
    ":": "a colon",
    "Comma": "a comma",
    "Open": "`{`",
    r"given\b": "`given`",
    **{rf"{word}\b": f"`{word}`" for word in ("sd", "if", "of")},
    "<=?": "`<` or `<=`",
    **{sign: f"`{sign}`" for sign in ("(", ")", "=", "<", "->", "..")},
}
_IN_GATE = "a gate does not list its parents", "remove this: each cause has a line in the block"
_MIXED_UP = {
    ("prior", "given"): ("a prior has no parents", "write `table` for `prior`"),
    ("table", ":"): ("a table needs parents", "write `prior` for `table`"),
    ("variable", ","): (
        "a statement declares one variable",
        "write `variable` before each name, on a line of its own",
    ),
    ("noisy-or", "given"): _IN_GATE,
    ("noisy-max", "given"): _IN_GATE,
    ("logistic", "given"): ("a logistic does not list its parents", _IN_GATE[1]),
}
"""By a statement's keyword and the word after its name: the message and the help."""
_NOISY_AND = re.compile(r"noisy[-_ ]?(?:and|min)\b", re.IGNORECASE)
_LOGIC = {"&": "and", "AND": "and", ",": "and", "|": "or", "OR": "or", "!": "not", "~": "not"}
"""What other languages write, and what a condition has for it."""
_CURLY = "“”„‘’«»"


class _Word(NamedTuple):
    text: str
    start: int
    end: int
    kind: str


_Guesses = Iterator[tuple[str, str, Place, str]]
"""A code, a message, the place and the help. Only the first guess is reported."""


class _Scene(NamedTuple):
    text: str
    block: str
    """The kind of block that the piece is an entry of; empty for the head of a statement."""
    words: list[_Word]
    at: int
    """The position in `words` at which the grammar gave up; their number if at the end."""
    expected: Sequence[str]

    def word(self, step: int = 0) -> _Word:
        if 0 <= self.at + step < len(self.words):
            return self.words[self.at + step]
        return _Word("", self.words[-1].end, self.words[-1].end + 1, "end")

    @property
    def form(self) -> str:
        first = self.words[0].text
        if first in EXAMPLES and (first in STATEMENTS) != bool(self.block):
            return f"write it like `{EXAMPLES[first][0]}`"
        if not self.block and self.words[1:] and self.words[1].text == "=":
            return "an instance is written like `P1 = Pump(Power = Mains)` or `V1 = Valve()`"
        return f"write it like `{EXAMPLES[self.block][-1] if self.block else 'Cause -> Effect'}`"


def report_mismatch(
    source: Source, piece: Span, block: str, at: int, expected: Sequence[str]
) -> None:
    found = [
        _Word(each[0], *each.span(), each.lastgroup or "")
        for each in token_pattern().finditer(source.text, *piece)
        if each.lastgroup != "comment" and each[0] != "\n"
    ] or [_Word(source.text[piece.start], piece.start, piece.start + 1, "sign")]
    scene = _Scene(source.text, block, found, at, expected)
    guessers = (
        _quotes,
        _numbers,
        _arithmetic,
        _logic,
        _foreign_sign,
        _first_word,
        _separator,
        _name,
        _missing_sign,
    )
    source.error(*next(each for guess in (*guessers, _unexpected) for each in guess(scene)))


def _quotes(scene: _Scene) -> _Guesses:
    for word in scene.words:
        if word.text in _CURLY:
            remedy = 'use straight double quotes: "like this"'
            yield "curly-quote", f"{word.text} is a curly quote", word, remedy
        if word.text == '"':
            remedy = 'add " where the text ends, on the same line'
            if any(each.text == '\\"' for each in scene.words):
                remedy = 'a backslash keeps " from ending the text: double it, or remove it'
            yield "missing-quote", "this quote is never closed", word, remedy
    if scene.word().text == "'":
        remedy = 'use double quotes: "like this"'
        yield "syntax", "single quotes do not mark text", scene.word(), remedy


def _numbers(scene: _Scene) -> _Guesses:
    grouped = re.compile(r"/ ?([1-9][0-9]{0,2}(?:[.,][0-9]{3})+)(?![0-9./])")
    for word in scene.words:
        if found := grouped.match(scene.text, word.start):
            message = f"{found[1]} could be thousands, or a decimal"
            remedy = f"for thousands, write {re.sub('[.,]', '', found[1])}"
            yield "bad-number", message, Span(*found.span(1)), remedy
    for word in scene.words:
        if found := re.compile(r"([0-9]++),([0-9]++)(?![./])").match(scene.text, word.start):
            remedy = f"write {found[1]}.{found[2]}, or put a space after the comma for two numbers"
            if len(found[2]) == 3 and found[1] != "0":
                remedy = f"write {found[1]}.{found[2]} or {found[1]}{found[2]}"
            message = f"{found[0]} has a decimal comma"
            yield "decimal-comma", message, Span(*found.span()), remedy


def _logic(scene: _Scene) -> _Guesses:
    word, before, first = scene.word(), scene.word(-1), scene.words[0]
    typed = [each.text for each in scene.words]
    if not scene.block and (found := _NOISY_AND.match(scene.text, first.start)):
        remedy = "join the causes on one line: noisy-or Fire { Fuel and Spark: 0.9 }"
        message = f"there is no {found[0]}, since a line of a noisy-or may be a condition"
        yield "unknown-statement", message, Span(*found.span()), remedy
    if r"odds\b" in scene.expected and ":" in typed[: scene.at] and first.text != "base":
        ratio = word.text if word.kind == "number" else "1.8"
        remedy = f"write `odds * {ratio}`; only `base` has a probability"
        yield "syntax", "a line of a logistic multiplies the odds", word, remedy
    if scene.block == "logistic" and first.text == "leak":
        yield "syntax", "a logistic has a base, and no leak", first, "write `base`"
    is_rule = first.text == "rule" and not scene.block and "->" not in typed
    if is_rule and word.text in (":", "given", "when") and r"if\b" in scene.expected:
        yield "syntax", "a rule's condition follows `if`", word, scene.form
    is_line = scene.block in ("noisy-or", "noisy-max", "logistic")
    if not (is_rule or is_line) or ":" in typed[: scene.at]:
        return
    if word.text in _LOGIC and (word.text != "," or ":" in typed or is_rule):
        sign = "commas" if word.text == "," else word.text
        yield "syntax", f"a condition has no {sign}", word, f"write `{_LOGIC[word.text]}`"
    if before.text == "NOT" or before.text == word.text == "=":
        place = Span(before.start, (before if before.text == "NOT" else word).end)
        message = f"a condition has no {scene.text[place.start : place.end]}"
        yield "syntax", message, place, f"write `{before.text.lower()}`"
    if word.text in RESERVED and scene.at and "(" in scene.expected:
        remedy = f'to use it as a name, put it in quotes: "{word.text}"'
        yield "reserved-word", f"{word.text} is one of the language's own words", word, remedy
    if word.text in ("<", ">", "<="):
        remedy = "name the states that are meant, joined by `or`"
        yield "syntax", "a condition compares states only with = and !=", word, remedy
    if before.text == "at" or "least" in typed[: scene.at][-3:] or scene.word(1).text == "of":
        remedy = "write it like `at least 2 of (A, B, C)`"
        if word.text == "most":
            remedy = "for at most 1, write `not at least 2 of (A, B, C)`"
        yield "syntax", "this is not how a count is written", word, remedy
    if ")" in scene.expected and word.text in ("", ":"):
        yield "syntax", "this ( is never closed", _unclosed(scene)[-1], "add ) where that part ends"
    if word.kind == "word" and r"and\b" in scene.expected and (is_rule or ":" in typed):
        between = "`and`, `or` or a comma" if "Comma" in scene.expected else "`and` or `or`"
        message = f"{between} is missing between {before.text} and {word.text}"
        remedy = f'add one, or quote a name with a space in it: "{before.text} {word.text}"'
        yield "syntax", message, Span(before.start, word.end), remedy


def _unclosed(scene: _Scene) -> list[_Word]:
    opened: list[_Word] = []
    for each in scene.words[: scene.at]:
        opened = [*opened, each] if each.text == "(" else opened[: -1 if each.text == ")" else None]
    return opened


def _arithmetic(scene: _Scene) -> _Guesses:
    word, before = scene.word(), scene.word(-1)
    wants_operand, wants_operator = "PROBABILITY" in scene.expected, "Operator" in scene.expected
    if wants_operator and scene.text.startswith("**", word.start):
        yield "syntax", "a power is written with ^", Span(word.start, word.start + 2), "type ^"
    for each in scene.words[: scene.at] if wants_operand or wants_operator else ():
        if scene.text.startswith("-- ", each.start):
            yield "syntax", "this is not how a comment starts", each, "use #"
    opened = _unclosed(scene)
    if wants_operator and opened and word.kind == "end":
        yield "missing-bracket", "this ( is never closed", opened[-1], "add )"
    if wants_operator and not opened and word.text == ")":
        yield "missing-bracket", "this ) closes nothing", word, "remove it, or add its ("
    is_product = word.text == "(" or (word.text == "x" and scene.word(1).kind == "number")
    if wants_operator and (is_product or (opened and word.kind in ("word", "number"))):
        message = f"an operator is missing after {before.text}"
        yield "syntax", message, Span(before.start, word.end), "to multiply, write *"
    if wants_operand and word.kind == "end" and before.text not in (":", ",", "="):
        yield "syntax", f"a number should follow `{before.text}`", before, scene.form


def _foreign_sign(scene: _Scene) -> _Guesses:
    word = scene.word()
    if scene.text.startswith(("//", "/*", "--", "%"), word.start) and "->" not in scene.expected:
        yield "syntax", "this is not how a comment starts", word, "use #"
    if word.kind == "sign" and not (word.text.isascii() and word.text.isprintable()):
        plain = {"−": "-", "–": "-", "→": "->", "≤": "<=", "，": ",", "：": ":", "×": "*"}
        remedy = (
            f"type {plain[word.text]}" if word.text in plain else "remove it, or quote the name"
        )
        shown = word.text if word.text.isprintable() else "that cannot be seen"
        message = f"the character {shown} (U+{ord(word.text):04X}) has no meaning here"
        yield "syntax", message, word, remedy


def _first_word(scene: _Scene) -> _Guesses:
    first, typed = scene.words[0], [word.text for word in scene.words]
    if scene.block == "variable" and first.text not in _VARIABLE_OPTIONS:
        remedy = words.suggest(first.text, _VARIABLE_OPTIONS)
        message = f"{first.text} is not an option of a variable"
        yield "unknown-option", message, first, remedy
    if scene.block or first.text in STATEMENTS or ("->" in typed and scene.word().text != "-"):
        return
    if typed[1:2] == ["="] and scene.words[2:] and scene.words[2].kind in ("word", "text"):
        return
    if typed[1:3] == ["=", ">"]:
        remedy = "write it like `Cause -> Effect`"
        yield "syntax", "a link is written with ->", scene.words[1], remedy
    if {"<", ">", "->"} & set(typed[:3]):
        yield "syntax", "a link is written with ->", scene.word(), scene.form
    head = re.compile(r"[\w-]+").match(scene.text, first.start)
    name = head[0] if head else first.text
    longer = (each for each in STATEMENTS if len(name) > 2 and each.startswith(name.lower()))
    close = words.nearest(name, STATEMENTS) or next(longer, None)
    remedy = f"start with {words.listing(STATEMENTS, 'or')}, or write a link: Cause -> Effect"
    remedy = f"did you mean {close}?" if close else remedy
    place = Span(first.start, first.start + len(name))
    yield "unknown-statement", f"no statement starts with {name}", place, remedy


def _separator(scene: _Scene) -> _Guesses:
    word, earlier = scene.word(), [each.text for each in scene.words[: scene.at]]
    mixed_up = _MIXED_UP.get((scene.words[0].text, word.text))
    if mixed_up and (scene.at == 2 or word.text == "given"):
        yield "syntax", mixed_up[0], word, mixed_up[1]
    for comma, following in zip(scene.words, [*scene.words[1:], None], strict=True):
        if comma.text == "," and (
            not following or (word.text == ":" and "\n" in scene.text[comma.end : following.start])
        ):
            yield "syntax", "nothing follows this comma", comma, "remove it"
    follows = scene.word(1).text if word.text == "," else word.text
    if scene.block == "variable" and scene.at > 1 and follows in _VARIABLE_OPTIONS:
        message = f"{follows} starts another option"
        yield "syntax", message, word, "options are parted by ; or a new line"
    if scene.block and ":" in earlier and _starts_another_row(scene):
        remedy = "rows are parted by ; or a new line"
        yield "syntax", "this row runs into the next", word, remedy
    if word.text == ":" and ":" in earlier and scene.word(-1).kind in ("word", "text"):
        remedy = f"write `{scene.word(-1).text} = {scene.word(1).text or 0.2}`"
        yield "syntax", "a state takes its probability with =", word, remedy
    if word.text == "=" and scene.block in ("table", "gaussian") and ":" in scene.expected:
        colons = [each for each in scene.words if each.text == ":"]
        if colons and colons[0].start > word.start:
            place = Span(scene.word(-1).start, word.end)
            remedy = "remove this, and keep the parents' order"
            yield "syntax", "a label is a state alone", place, remedy


def _starts_another_row(scene: _Scene) -> bool:
    """The grammar stops at the colon after a name, but before a label that is a keyword."""
    if scene.word().text == ":":
        return scene.word(-1).kind in ("word", "text") and scene.word(-2).text != ":"
    label = int(scene.word().text == ",")
    return scene.word(label).text in ("leak", "otherwise") and scene.word(label + 1).text == ":"


def _name(scene: _Scene) -> _Guesses:
    word, before = scene.word(), scene.word(-1)
    wants_name = "WORD" in scene.expected or set(scene.expected) <= {"", r"real\b"}
    misplaced = scene.at == 1 and scene.block and before.text in RESERVED - set(_VARIABLE_OPTIONS)
    lacks_colon = before.text in ("leak", "otherwise") and all(w.text != ":" for w in scene.words)
    if misplaced and word.text in (":", ",", "=") and before.text != "cases" and not lacks_colon:
        word = before
    elif not (word.text in RESERVED and (wants_name or "" in scene.expected)):
        word = word if word.text not in RESERVED else scene.word(len(scene.words))
    if word.text in RESERVED:
        message = f"{word.text} is one of the language's own words"
        remedy = f'to use it as a name, put it in quotes: "{word.text}"'
        yield "reserved-word", message, word, remedy
    if word.kind == "muddle" and {"PROBABILITY", "DECIMAL"} & set(scene.expected):
        remedy = "write a number like 0.03, 3e-2, 3% or 3/100"
        yield "bad-number", f"{word.text} is not a number", word, remedy
    glued = before.kind == "word" and before.end == word.start and word.text[:1] in tuple("-./'+&")
    if glued or (wants_name and word.kind in ("number", "muddle") and ":" not in scene.expected):
        start = before.start if glued else word.start
        name = re.split(r"[\s,:;{}=]", scene.text[start : scene.words[-1].end])[0]
        reason = f"cannot have {word.text[0]} in it" if glued else "cannot start with a digit"
        place, remedy = Span(start, start + len(name)), f"put it in quotes: {quote_text(name)}"
        if glued or not scene.block or any(each.text == ":" for each in scene.words):
            yield "bad-name", f"a bare name {reason}", place, remedy


def _missing_sign(scene: _Scene) -> _Guesses:
    word, before = scene.word(), scene.word(-1)
    has_colon = any(each.text == ":" for each in scene.words)
    if "Open" in scene.expected and (word.kind == "end" or scene.text[word.start] == "}"):
        message = f"a {{ is missing after {before.text}"
        yield "missing-brace", message, before, scene.form
    if ":" in scene.expected and not has_colon and r"given\b" not in scene.expected:
        message = f"a colon is missing after {before.text}"
        remedy, following = scene.form, scene.word(word.text in ("=", "->"))
        if following.kind in ("word", "number", "text"):
            start, end = scene.words[0].start, scene.words[-1].end
            mended = f"{scene.text[start : before.end]}: {scene.text[following.start : end]}"
            remedy = f"write `{mended}`" if len(mended) < 70 and "\n" not in mended else remedy
        if scene.words[0].text == "variable" and word.kind == "word" and len(scene.words) == 3:
            remedy = f'add one, or quote a name with a space in it: "{before.text} {word.text}"'
        yield "missing-colon", message, before, remedy
    if word.kind in ("word", "number") and word.text not in RESERVED and "Comma" in scene.expected:
        if word.text == "and":
            yield "missing-comma", "a list has no `and`", word, "use a comma"
        remedy = "add one"
        if word.kind == before.kind == "word":
            remedy += f', or quote a name with a space in it: "{before.text} {word.text}"'
        if scene.block and sum(each.text == ":" for each in scene.words) > 1:
            remedy += "; a new row needs a new line or a ;"
        message = f"a comma is missing between {before.text} and {word.text}"
        yield "missing-comma", message, Span(before.start, word.end), remedy


def _unexpected(scene: _Scene) -> _Guesses:
    word = scene.word()
    expected = set(scene.expected) - ({"TEXT"} if "WORD" in scene.expected else set())
    wanted = words.listing([phrase for rule, phrase in _PHRASES.items() if rule in expected], "or")
    if word.kind == "end" and wanted:
        word = scene.words[-1]
        message = f"{wanted} should follow `{word.text}`"
    elif wanted and not expected & {r"[\n;#}]", "}", "EOF"} and (scene.at or scene.block):
        message = f"{wanted} should come here, not `{word.text}`"
    else:
        message = f"`{scene.text[word.start : word.end].strip()}` does not belong here"
    yield "syntax", message, word, scene.form
