"""The text that several formats share: strings, comments, lists, numbers and line numbers."""

import re
from typing import Literal

import numpy as np

from abduce.model.arrays import Floats

# Here and in the readers, a group repeats inside `(?>...)`: early Python 3.11 misreads `*+` on one.
STRING = r'"[^"\\]*+(?>(?:\\[\s\S][^"\\]*+)*)"'
# An unclosed string runs to the end, or else each quote in it would start another search.
_ANY_STRING = f"{STRING}?"
# A search is several times quicker if each alternative starts with a character, and not a group.
_PERCENT_COMMENT = re.compile(rf"{_ANY_STRING}|%.*")
_C_COMMENT = re.compile(rf"{_ANY_STRING}|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_ITEM = re.compile(rf'{_ANY_STRING}|[^\s(),"]+')
# Netica marks with `\|` where the text of a continued line starts.
_ESCAPE = re.compile(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|\n[ \t]*(?:\\\|)?|.)")
_MEANINGS = {"n": "\n", "t": "\t", "r": "", '"': '"', "'": "'", "\\": "\\"}
NOT_XML = r"\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff"
PROLOG = r"(?>(?:<!--[\s\S]*?(?:-->|\Z)|<[?!][^<>]*+|[^<]++)*)"
"""All that comes before the first element of XML."""


def unquote(written: str) -> str:
    """The text of a string; a bare word is returned as it is."""
    if written[:1] != '"':
        return written
    return _ESCAPE.sub(_meaning, written[1:-1]) if "\\" in written else written[1:-1]


def quote(text: str) -> str:
    """Control codes, which other programs' lexers may stop at, become blanks."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f]", " ", text)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def items(written: str) -> list[str]:
    """The strings and words of a list, whatever its brackets and commas."""
    if '"' in written:
        return [unquote(each) for each in _ITEM.findall(written)]
    return written.replace("(", " ").replace(")", " ").replace(",", " ").split()


def without_comments(text: str, mark: Literal["/", "%"]) -> str:
    """Those of C, or those from a percent sign on. Every line stays in its place."""

    def kept(found: re.Match[str]) -> str:
        return found[0] if found[0][0] == '"' else "\n" * found[0].count("\n") or " "

    return (
        (_C_COMMENT if mark == "/" else _PERCENT_COMMENT).sub(kept, text) if mark in text else text
    )


def _meaning(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] == "\n":
        return ""
    return chr(int(code[1:], 16)) if len(code) == 5 else _MEANINGS.get(code, escape[0])


class Lines:
    """Line numbers from offsets, counted from the last one asked for."""

    def __init__(self, text: str, first: int = 1) -> None:
        self._text = text
        self._offset = 0
        self._line = first

    def at(self, offset: int) -> int:
        if offset >= self._offset:
            self._line += self._text.count("\n", self._offset, offset)
        else:
            self._line -= self._text.count("\n", offset, self._offset)
        self._offset = offset
        return self._line


def brief(written: str) -> str:
    """Text from a file, cut to a length that suits a message."""
    return written if len(written) <= 60 else f"{written[:57]}..."


def numerals(rows: Floats, separator: str = " ") -> list[str]:
    """Each row in the fewest digits that give the same numbers back."""
    distinct, where = np.unique(rows, return_inverse=True)
    written = np.array([repr(each) for each in (distinct + 0.0).tolist()], dtype=object)
    return list(map(separator.join, written[where.reshape(rows.shape)].tolist()))
