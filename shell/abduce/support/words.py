"""Reading the names and numbers that people type, and wording lists of them."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    ord("−"): ord("-"),
    0xA0: ord(" "),
}
"""To ASCII, from the full-width forms that East Asian keyboards type, the printer's minus and
the no-break space.
"""
_PAST_THE_SUBJECT = {"it", "they", "there", "is", "are", "was", "were", "has", "have"}
"""Where a phrase has come to one of these words, its subject is whole."""


def match(typed: str, names: Collection[str]) -> str | None:
    """The name that was meant: exactly, or else ignoring case where that is unambiguous."""
    if typed in names:
        return typed
    typed = unicodedata.normalize("NFC", typed)
    if typed in names:
        return typed
    folded = typed.casefold()
    alike = [name for name in names if name.casefold() == folded]
    return alike[0] if len(alike) == 1 else None


def squeezed(name: str) -> str:
    """Without letter case, or what parts its words. A mark that belongs to a number stays."""
    return re.sub(
        r"(?<=[^\W\d_])[\s_.-]+(?=[^\W\d_])|(?<=[^\W\d_])[\s_](?=\d)", "", name.strip()
    ).casefold()


def nearest(typed: str, names: Iterable[str]) -> str | None:
    """The closest spelling among the names, if any is close."""
    from difflib import get_close_matches

    by_fold = {name.casefold(): name for name in reversed(list(names))}
    close = get_close_matches(typed.casefold()[:200], by_fold, n=1, cutoff=0.6)
    return by_fold[close[0]] if close else None


def suggest(typed: str, names: Collection[str]) -> str:
    """A remedy for an unknown name: the nearest spelling, or else the choices."""
    if owned := [name for name in names if name.casefold().endswith(f".{typed.casefold()}")]:
        return f"did you mean {listing(owned, 'or')}?"
    if close := nearest(typed, names):
        return f"did you mean {close}?"
    return f"choose from {listing(names, 'or')}" if names else ""


def number(typed: str | float) -> float | None:
    """None for what is not a number. `inf` and `nan` are numbers."""
    try:
        return float(typed)
    except ValueError:
        return None


def listing(items: Iterable[str], joiner: str = "and", most: int = 8) -> str:
    """`A, B and C`, cut short after `most` items."""
    items = list(items)
    if len(items) > most + 1:
        items[most:] = [f"{len(items) - most:,} more"]
    return f"{', '.join(items[:-1])} {joiner} {items[-1]}" if len(items) > 1 else "".join(items)


def either(phrases: Sequence[str]) -> str:
    """`the battery is weak or flat`: a subject that all start with is said once.

    Empty if any of them is.
    """
    if not all(phrases):
        return ""
    split, shared = [phrase.split(" ") for phrase in phrases], 0
    for first, *others in zip(*(each[:-1] for each in split), strict=False):
        # `not hot or wet` would deny both.
        if set(others) != {first} or re.fullmatch(r"no\w*|never|without|cannot|.*n['’]t", first):
            break
        shared += 1
    openings = ({word.lower() for word in each[: shared + 1]} for each in split)
    has_subject = all(each & _PAST_THE_SUBJECT for each in openings)
    if not has_subject and any(each[shared + 1 :] for each in split):
        shared = 0  # `the left pump is worn or valve is stuck` would lose a subject's start.
    return listing([*phrases[:1], *(" ".join(each[shared:]) for each in split[1:])], "or", 3)


def count(amount: float, noun: str, plural: str = "") -> str:
    """`1 case`, `2,000 cases`."""
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"
