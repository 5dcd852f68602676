"""UAI, the format of the inference competitions. It has numbers in place of names."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, chain

from abduce.io.formats.reading import MOST_STATES, Reader
from abduce.io.formats.syntax import brief
from abduce.io.formats.writing import Export, Format

_COMMENT = re.compile(r"#.*|\nc\b.*")
_AGRUM_SCOPE = re.compile(r"   # \S")


class _Words:
    """The file's words, taken in turn."""

    def __init__(self, reader: Reader) -> None:
        text = f"\n{reader.text}"
        if "#" in text or "c" in text:
            text, found = _COMMENT.subn(lambda found: "\n" * (found[0][0] == "\n"), text)
            reader.skip(["comments"] * bool(found))
        by_line = list(map(str.split, text.split("\n")))
        self._reader = reader
        self._ends = list(accumulate(map(len, by_line)))
        self.words = list(chain.from_iterable(by_line))
        self.at = 0

    def line(self, ahead: int = 0) -> int:
        return bisect_right(self._ends, min(self.at + ahead, len(self.words) - 1))

    def take(self, count: int, what: str) -> list[str]:
        if self.at + count > len(self.words):
            self._reader.cut_short(f"before {what}", self.line(count))
        self.at += count
        return self.words[self.at - count : self.at]

    def whole(self, what: str) -> int:
        (word,) = self.take(1, what)
        if not (word.isascii() and word.isdigit() and len(word) < 16):
            self._reader.fail("syntax", f"expected {what}, not {brief(word)}", self.line(-1))
        return int(word)


def read(reader: Reader) -> None:
    words = _Words(reader)
    kind = "".join(words.words[:1]).upper()
    if kind in ("MARKOV", "SPARSEBAYES", "ID", "LIMID"):
        message = f"this is a {kind} model; abduce reads only those declared BAYES"
        reader.fail("unsupported", message, words.line())
    # Some leave the word out.
    if kind != "BAYES" and not kind.isdigit():
        reader.fail("syntax", "a UAI file starts with BAYES", words.line())
    words.at = int(kind == "BAYES")
    _declare(reader, words)
    scopes = _scopes(reader, words)
    by_agrum = "#" in reader.text and len(_AGRUM_SCOPE.findall(reader.text)) == len(scopes)
    for *parents, name in scopes:
        size, line = words.whole(f"the size of the table of {name}"), words.line(-1)
        family = reader.family(name, parents, line)
        first, last = words.line(), words.line(size - 1)
        written = words.take(size, f"the end of the table of {name}")
        numbers = reader.table_numbers(family, written, line)
        a_line_each = (last - first + 1) * len(family.child.states) == size
        lines = range(first, last + 1) if a_line_each else ()
        reader.add_table(family, numbers, by_agrum, row_lines=lines)
    if words.at < len(words.words):
        reader.fail("syntax", "there is more after the last table", words.line())


def _declare(reader: Reader, words: _Words) -> None:
    count, line = words.whole("the number of variables"), words.line()
    written = words.take(count, "the numbers of states")
    sizes = [reader.count(str(at), size, line) for at, size in enumerate(written)]
    # Each state needs a number, which bounds what a short file can make us allocate.
    if sum(sizes) > len(words.words) + MOST_STATES:
        words.take(sum(sizes), "the tables")
    numerals = list(map(str, range(max(sizes, default=0))))
    for at, size in enumerate(sizes):
        reader.declare(str(at), numerals[:size], line)


def _scopes(reader: Reader, words: _Words) -> list[list[str]]:
    count, line, scopes = words.whole("the number of tables"), words.line(-1), []
    for _ in range(count):
        scopes.append(words.take(words.whole("the size of a scope"), "the end of a scope"))
        if not scopes[-1]:
            reader.fail("syntax", "this scope has no variables", words.line(-1))
    lasts, firsts = {scope[-1] for scope in scopes}, {scope[0] for scope in scopes}
    if len(lasts) < len(firsts) == len(reader.variables):
        message = "these scopes seem to list the child first; the format has it last"
        reader.fail("unsupported", message, line)
    return scopes


def _write(export: Export) -> Iterator[str]:
    network = export.network
    yield f"BAYES\n{len(network.sizes)}\n{' '.join(map(str, network.sizes.values()))}"
    yield str(len(network.sizes))
    for name, parents in network.parents.items():
        scope = [network.position[each] for each in (*parents, name)]
        yield " ".join(map(str, [len(scope), *scope]))
    for name, size in network.sizes.items():
        rows = export.rows(name)
        yield "\n ".join([f"\n{len(rows) * size}", *rows])


FORMAT = Format("UAI", _write, None, None, can_hold=())
