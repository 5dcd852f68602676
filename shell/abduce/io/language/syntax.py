"""A file's text, the remarks made about places in it, and its syntax tree."""

import gc
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from abduce.support.caching import cached_property
from abduce.support.errors import Diagnostic, InvalidFile, Severity

MOST_MISTAKES = 500
"""Reading a file stops here: it is probably not a knowledge base at all."""


class Place(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


class Span(NamedTuple):
    start: int
    end: int


class Token(NamedTuple):
    text: str
    """A name or text without its quotes and escapes; anything else as typed."""
    start: int
    end: int
    kind: Literal["name", "text", "number", "keyword", "expression", "condition"] = "name"
    """`*`, `<` and `<=` count as keywords."""

    @property
    def plain(self) -> "Token":
        """Without `previous` or `initial`."""
        return self


class Timed(Token):
    """`previous X`, or the X of an `initial` statement, whose text is then `initial X`."""

    __slots__ = ()

    @property
    def role(self) -> str:
        return self.text.partition(" ")[0]

    @property
    def plain(self) -> Token:
        return Token(self.text.partition(" ")[2], self.start, self.end)


class Node:
    """What a rule of the grammar matched. It has the rule's attributes, under the same names."""

    rule: str
    start: int
    end: int

    def __init__(self, attributes: dict[str, Any]) -> None:
        self.__dict__ = attributes

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class Value(Node):
    """`0.2` or `weak = 0.2`. A name in the number's place is a parameter or a certain state."""

    state: Token | None = None
    value: Token


class Term(Node):
    """A part of a mean: `20`, `- 0.3 * Load` or `Load`."""

    sign: str = "+"
    factor: Token | None = None
    variable: Token | None = None


class Line(Node):
    """An entry that has a `row`, with the attributes of both.

    `start` and `end` are those of the row, its `cases` included.
    """

    entry: Span | None = None
    """All of it. None for the row in a statement's head."""
    labels: tuple[Token, ...] = ()
    """The parents' states; in a gate, `leak`, or the cause and perhaps its state."""
    condition: Node | None = None
    """In place of a cause. The whole of it is then the only label."""
    values: tuple[Value, ...] = ()
    terms: tuple[Term, ...] = ()
    sd: Token | None = None
    cases: Token | None = None


class Option(Node):
    """An entry that starts with a keyword, such as `cost 2`."""

    keyword: Token
    arguments: tuple[Token, ...] = ()


class Statement(Node):
    keyword: str
    """The word that it starts with; or, as in `links`, the name of its rule."""
    name: Token
    """What it is about: a variable, a parameter, the title, a path, or the first name linked."""
    states: tuple[Token, ...] = ()
    """A variable's states or `real`; a noisy-or's effect; a noisy-max's levels."""
    label: Token | None = None
    parents: tuple[Token, ...] = ()
    groups: tuple[Node, ...] = ()
    """The `names` between a link's arrows."""
    arguments: tuple[Node, ...] = ()
    """Of a component or an instance, each with a `name` and perhaps a `value`."""
    component: Token
    """That of an instance."""
    body: tuple["Statement", ...] = ()
    """A component's statements."""
    frame: Any = None
    """In a copy of one of those: the `Frame` of its instance."""
    written: "Statement"
    """In such a copy: the original."""
    compound: bool = False
    condition: Node | None = None
    row: Line | None = None
    """That of a prior, or of a gaussian on one line. It is then the only one of `lines`."""
    lines: list[Line]
    options: list[Option]
    block: Span | None = None
    """From `{` to just after `}`."""
    deferred: Callable[["Statement", int], object] | None = None
    """The parser of a block that has only been delimited, so that it may be read in bulk."""
    damaged: bool = False
    """Whether a syntax error cost it an entry, so that what it lacks is no further mistake."""

    def finish(self) -> None:
        """Parses a block that was deferred."""
        if self.deferred and self.block:
            parse, self.deferred = self.deferred, None
            parse(self, self.block.start)

    def mentions(self) -> Iterator[tuple[Token, Token | None]]:
        """The variables that its parts speak of: each `name`, with the `state` beside it if any."""
        return _mentions(self.written if self.frame else self)

    def named_parents(self) -> Sequence[Token]:
        """Those that its head lists, or else those that it mentions or labels its lines with."""
        if self.parents:
            return self.parents
        self.finish()
        causes = [each for line in self.lines for each in line.labels[:1] if each.kind == "name"]
        return sorted([*causes, *(name for name, _ in self.mentions())], key=attrgetter("start"))


def _mentions(node: Node) -> Iterator[tuple[Token, Token | None]]:
    for part in vars(node).values():
        for each in part if type(part) in (list, tuple) else [part]:
            if isinstance(each, Node):
                if name := vars(each).get("name"):
                    yield name, vars(each).get("state")
                yield from _mentions(each)


@contextmanager
def without_collections() -> Iterator[None]:
    """A syntax tree has no cycles, and searching a large one for them costs a third more time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def tokens(tree: object) -> Iterator[Token]:
    """All that a syntax tree holds; some more than once."""
    if isinstance(tree, Token):
        yield tree
    elif isinstance(tree, Node | list | tuple):
        for part in vars(tree).values() if isinstance(tree, Node) else tree:
            yield from tokens(part)


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Source:
    def __init__(self, text: str, file: str = "") -> None:
        self.text = text
        self.file = file
        self.remarks: list[Diagnostic] = []
        self.mistakes = 0
        self.gaps: dict[int, list[str]] = {}
        """By the offset of a block's name, the labels of the first rows that it lacks."""

    @property
    def home(self) -> "Source":
        """The file itself, where this is a component's view of it."""
        return self

    def choices(self, keyword: str, names: Collection[str]) -> Collection[str]:
        """What a misspelt name might have been here, given all that this keyword has declared."""
        return names

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *map(re.Match.end, re.finditer("\n", self.text)), len(self.text) + 1]

    @cached_property
    def _excerpts(self) -> list[str]:
        return [line.rstrip("\r") for line in self.text.split("\n")]

    def line(self, offset: int) -> int:
        return bisect_right(self.home._line_starts, offset)

    def span_of_line(self, line: int) -> Span:
        """Without its newline. Past the last line, it is the end of the text."""
        if line >= len(starts := self.home._line_starts):
            return Span(len(self.text), len(self.text))
        return Span(starts[line - 1], starts[line] - 1)

    def typed(self, place: Place) -> str:
        return self.text[place.start : place.end]

    def diagnostics(self) -> list[Diagnostic]:
        return sorted(self.remarks, key=lambda each: (each.line, each.column))

    def error(self, code: str, message: str, place: Place, help: str = "") -> None:
        self.add(self.diagnostic("error", code, message, place, help))

    def add(self, mistake: Diagnostic) -> None:
        self.remarks.append(mistake)
        self.mistakes += 1
        if self.mistakes >= MOST_MISTAKES:
            message = f"reading stopped after {MOST_MISTAKES} mistakes"
            remedy = "mend these first, and make sure that the file is a knowledge base"
            last = Diagnostic("too-many-mistakes", message, self.file, help=remedy)
            raise InvalidFile([*self.diagnostics(), last])

    def warn(self, code: str, message: str, place: Place, help: str = "") -> None:
        self.remarks.append(self.diagnostic("warning", code, message, place, help))

    def diagnostic(
        self, severity: Severity, code: str, message: str, at: Place, help: str = ""
    ) -> Diagnostic:
        line = self.line(at.start)
        column, excerpt = (
            at.start - self.span_of_line(line).start + 1,
            self.home._excerpts[line - 1],
        )
        length = max(1, min(at.end - at.start, len(excerpt) - column + 1))
        message, help = (re.sub(r"(?<!\S)(\S{300})\S+", r"\1…", each) for each in (message, help))
        return Diagnostic(code, message, self.file, line, column, length, excerpt, help, severity)


def edited(text: str, edits: Iterable[Edit]) -> str:
    """The edits do not overlap, and their places are those before any is made."""
    pieces: list[str] = []
    at = 0
    for start, end, replacement in sorted(edits):
        pieces += (text[at:start], replacement)
        at = end
    return "".join([*pieces, text[at:]])
