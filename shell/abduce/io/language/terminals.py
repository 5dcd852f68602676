"""Words: splitting a text into them, and names to and from their typing."""

import re
import unicodedata
from functools import cache, lru_cache

from abduce.io.language.grammar import BLANKS, RESERVED, terminal

_ESCAPE = r'\\(["\\n])|\\u\{([0-9a-fA-F]{1,4})\}'
_WINDOWS_PATH = r"""(?x)
      ^[A-Za-z]:\\(?![\\"])                     # C:\new
    | (?<!\w)[A-Za-z]:\\(?![\\"n]|u\{)          # see C:\docs\new
    | (?<!\w)[A-Za-z]:\\n[\w-]*\.[A-Za-z]{2,4}\b # see C:\new.pdf
    | [\w:%]\\n[\w.-]*\\(?![\\"n]|u\{)\w          # My files\new\x
    | [\w%]\\(?![\\"n]|u\{)[\w.-]+\\n            # My files\x\new
    | ^(?:\.\.?|\\\\[\w.$-]+)\\(?![\\"]|u\{)    # ..\new and \\server\new
    | ^[\w.-]+(?:\\[\w.-]+)+\.[A-Za-z]{2,4}$    # docs\new.pdf"""
DOUBTFUL_BREAK = re.compile(
    r"""(?<!\w)[A-Za-z]:\n\w             # see C:\new
    | \w\n[\w-]*\.[A-Za-z]{2,4}\b        # see manuals\new.pdf
    | \w\n[aeiouy][\w-]*+(?:$|,)         # manuals\new, where n and a vowel can start a word""",
    re.VERBOSE,
)
"""A line break that may be a path's `\\n`: compare `see C:\\new` and `Plan B:\\nreplace`."""
_UNSAFE = r'["\\\x00-\x1f\x7f-\x9f\u2028\u2029]'
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n"}


@cache
def token_pattern() -> re.Pattern[str]:
    """Splits any text, however wrong, into words, numbers, texts, comments and signs."""
    return re.compile(
        rf"(?! )(?:(?P<word>{terminal('Reserved')}|{terminal('WORD')})|(?P<comment>#.*)"
        rf"|(?P<text>{terminal('TEXT')})|(?P<number>{terminal('PROBABILITY')})|(?P<muddle>[0-9][\w.]*+)"
        rf"|(?P<sign>->|<=|!=|\.\.|\\\"|[^{BLANKS}]))"
    )


def quote(name: str) -> str:
    """The name as it must be typed: bare if it can be, or else in double quotes."""
    if name.isascii():
        parts = name.split(".")
        bare = all(map(str.isidentifier, parts)) and parts[0] not in RESERVED
    else:
        # The grammar sees a reserved word in `in` with a combining accent after it.
        is_word = re.fullmatch(terminal("WORD"), name) is not None
        bare = is_word and re.split(r"\W", name)[0] not in RESERVED
    return name if bare else quote_text(name)


def quote_text(text: str) -> str:
    """Any text in double quotes, on one line and without control characters."""
    escaped = re.sub(
        _UNSAFE, lambda found: _SHORT_ESCAPES.get(found[0], f"\\u{{{ord(found[0]):x}}}"), text
    )
    if re.search(_WINDOWS_PATH, escaped) or DOUBTFUL_BREAK.search(text):
        escaped = re.sub(r"\\.", lambda each: r"\u{a}" if each[0] == r"\n" else each[0], escaped)
    return f'"{escaped}"'


def unquote(typed: str) -> str:
    """What a bare or quoted name stands for. A backslash that starts no escape is kept."""
    if typed.startswith('"'):
        typed = re.sub(_ESCAPE, _unescape, typed[1:-1]) if "\\" in typed else typed[1:-1]
    return typed if typed.isascii() else unicodedata.normalize("NFC", typed)


@lru_cache(maxsize=4096)
def plain_name(typed: str) -> str:
    """For reading in bulk: raises ValueError unless it is typed just as `quote` would have it."""
    name = typed.strip('"')
    if typed != quote(name):
        raise ValueError(typed)
    return name


def unquote_text(typed: str) -> str:
    """As `unquote`, but in a Windows path `\\n` is the start of a name, not a line break."""
    if "\\" in typed and re.search(_WINDOWS_PATH, typed[1:-1]):
        typed = re.sub(r"\\.", _as_in_a_path, typed)
    return unquote(typed)


def _as_in_a_path(escape: re.Match[str]) -> str:
    starts_a_share = escape.start() == 1 and escape[0] == "\\\\" and escape.string[3] != "\\"
    return escape[0].replace("\\", "\\\\") if starts_a_share or escape[0] == r"\n" else escape[0]


def _unescape(found: re.Match[str]) -> str:
    if found[1]:
        return "\n" if found[1] == "n" else found[1]
    character = chr(int(found[2], 16))
    return found[0] if unicodedata.category(character) == "Cs" else character
