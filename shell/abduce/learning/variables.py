"""Decides what each column is: states, numbers to cut into ranges, or an identifier."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any
from unicodedata import normalize

import numpy as np

from abduce.io.cases import coding
from abduce.io.cases.columns import TextColumn, as_column, as_text, count_of, numbers_of
from abduce.learning.outcome import note, warning
from abduce.learning.sample import (
    Sample,
    columns_of,
    no_cases,
    readings_of,
    refuse_decisions,
    sample_of,
)
from abduce.learning.scores import Counts
from abduce.learning.settings import Settings
from abduce.model.arrays import Floats
from abduce.model.cases import Column, is_filled
from abduce.model.distributions.fitting import plain
from abduce.model.network import Network
from abduce.model.variable import BLANK, YES_NO, Cuts, Variable, yes_and_no
from abduce.support import words
from abduce.support.errors import AbduceError, Diagnostic

MOST_STATES = 100
MOST_NUMBERED_STATES = 12
"""Up to this many whole numbers, such as a rating or a month, are states as they stand."""
_FEWEST_IDENTIFIERS = 6
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|idnum|no|nr|key|index|uuid)\.?$|^id[\W_])|[a-z]I[Dd]$|#"
)
_SPREADSHEET_ERRORS = {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
_DATE = re.compile(r"(\d{1,4}[-./]\w{1,3}[-./]\d{2,4}|\d\d?:\d\d)([ T:].*)?")
_QUANTITY = re.compile(r"[-+]?[$€£¥]? ?[-+]?\d[\d,.' ]*(?:[%‰$€£¥]|°[CF]?| [^\d\s]+|[kmc]?[gml])?")
_WHOLE = re.compile(r"(?<=\d)(\.0+|,00?)$")
"""What pandas adds to whole numbers once their column has a gap."""
_RANGE_NAMES = {
    2: ("low", "high"),
    3: ("low", "medium", "high"),
    4: ("very_low", "low", "high", "very_high"),
    5: ("very_low", "low", "medium", "high", "very_high"),
}
_DIGITS = re.compile(r"([0-9]+)")
_RARE = 20
"""A state this many times rarer than one spelled almost alike may be a slip."""


def variables_in(
    cases: Any, settings: Settings, declared: Network | None = None, target: str = ""
) -> tuple[Network, Sample]:
    """A network without links: any declared variables, and one for each other usable column."""
    new, sample = new_variables(cases, settings, declared, target)
    return declared.replacing(variables=new) if declared else Network(new), sample


def new_variables(
    cases: Any, settings: Settings, declared: Network | None, target: str
) -> tuple[list[Variable], Sample]:
    """One for each usable column that is not declared. The sample has the declared ones too."""
    if declared:
        refuse_decisions(declared)
    known = declared.variables if declared else {}
    given, weights = columns_of(cases, settings, [*known, target])
    columns = {name: as_column(values, name) for name, values in given.items()}
    if not (size := count_of(columns)):
        raise no_cases(cases)
    counts = weights.values if weights.values is not None and len(weights.values) == size else None
    matched = coding.match_columns(declared, columns) if declared else {}
    pairs = [(known[own], columns[name]) for name, own in matched.items()]
    variables, notes = [], []
    for name, column in columns.items():
        if name in matched:
            continue
        for found in _examine(name, column, counts, settings.bins, cases, len(columns) == 1):
            if isinstance(found, Variable):
                variables.append(found)
            else:
                notes.append(found)
    if not variables and not matched:
        reasons = "; ".join(each.message for each in notes[:3])
        raise AbduceError("no-columns", f"no column can be learned from: {reasons}")
    if cut := [each.name for each in variables if each.cuts]:
        message = f"cut {words.listing(cut)} into ranges with about equally many cases"
        notes.append(note("cuts", message, "the bounds are in each variable's `cuts`"))
    if constant := [each.name for each in variables if len(each.states) == 1]:
        notes.append(note("constant", f"every case has the same {words.listing(constant)}"))
    pairs += [(each, columns[each.name]) for each in variables]
    return variables, sample_of(cases, coding.encode_columns(pairs, size), weights, notes)


def _examine(
    name: str,
    column: Column | Floats,
    weights: Floats | None,
    bins: int | None,
    cases: Any,
    is_alone: bool,
) -> Iterator[Variable | Diagnostic]:
    """Beside its weights alone, a column differs in every row without being an identifier."""
    if isinstance(column, Column) and not isinstance(column, TextColumn):
        yield BLANK.but(name=name, states=column.states)
        return
    texts, numbers, counts = _values_in(column, weights)
    filled = rows = np.add.reduce(counts).item()
    if weights is not None:
        filled, rows = plain(filled), _values_in(column, None)[2].sum()
    finite = len(np.isfinite(numbers).nonzero()[0])
    if not filled:
        yield warning("empty-column", f"left out {name}: it is empty")
    elif _is_identifier(name, numbers, max(filled * is_alone, rows)):
        message = f"left out {name}: it looks like an identifier, with {len(numbers):,} values"
        yield warning("identifier", f"{message} in {words.count(filled, 'case')}")
    elif finite == len(numbers):
        bins = bins or (3 if filled < 1000 else 5)
        yield from _numeric(name, texts, numbers, counts, bins)
    elif isinstance(column, Column) and (failed := _SPREADSHEET_ERRORS.intersection(texts)):
        row = min(map(column.index, failed))
        raise AbduceError(
            "not-a-number",
            f"{coding.place_of(cases, row)}: {name} holds the spreadsheet error {column[row]}",
            "correct the cell, or leave it empty if the value is unknown",
        )
    elif finite >= 0.8 * len(numbers) and finite > (
        5 if (numbers[np.isfinite(numbers)] % 1).any() else MOST_NUMBERED_STATES
    ):
        cells = column.codes if isinstance(column, Column) else column
        row = int(np.argmax(~np.isfinite(readings_of(column)) & is_filled(cells)))
        place = coding.place_of(cases, row)
        raise AbduceError(
            "not-a-number",
            f"{place}: {name} is a column of numbers, but this case has {column[row]}",
            "correct the cell, or leave it empty if the value is unknown",
        )
    elif len(texts) <= MOST_NUMBERED_STATES:  # A few dates or doses are states like any others.
        yield from _worded(name, texts, counts.tolist())
    elif _is_mostly(_DATE, texts):
        remedy = "add a column for what matters in them, such as the month"
        yield warning("dates", f"left out {name}: it holds dates or times", remedy)
    elif _is_mostly(_QUANTITY, texts):
        message = f"left out {name}: its numbers carry units or marks, as in {texts[0]}"
        yield warning("units", message, "save them as plain numbers to have them cut into ranges")
    elif len(texts) > MOST_STATES:
        message = f"left out {name}: {len(texts):,} states are over the limit of {MOST_STATES}"
        yield warning("too-many-states", message)
    else:
        yield from _worded(name, texts, counts.tolist())


def _values_in(
    column: Column | Floats, weights: Floats | None
) -> tuple[tuple[str, ...], Floats, Counts]:
    """The text, the number and the cases of each. Of many numbers, only the first get a text."""
    if isinstance(column, Column):
        counts = np.bincount(np.add(column.codes, 1, dtype=int), weights, len(column.states) + 1)
        return column.states, numbers_of(column), counts[1:]
    known = ~np.isnan(column)
    numbers, counts = np.unique(column[known], return_counts=True)
    if weights is not None:
        counts = np.bincount(numbers.searchsorted(column[known]), weights[known])
    return tuple(map(as_text, numbers[: MOST_STATES + 1].tolist())), numbers, counts


def _is_mostly(pattern: re.Pattern[str], texts: tuple[str, ...]) -> bool:
    return sum(bool(pattern.fullmatch(e[:100])) for e in texts[:200]) >= 0.8 * len(texts[:200])


def _is_identifier(name: str, numbers: Floats, filled: float) -> bool:
    kinds = len(numbers)
    if (kinds > MOST_NUMBERED_STATES or kinds == filled > 2) and _IDENTIFIER_NAME.search(name):
        return True
    if kinds < _FEWEST_IDENTIFIERS or kinds < 0.9 * filled:
        return False
    if np.isfinite(numbers).mean() < 0.8:
        return True
    # Whole measurements can all differ too, but they do not crowd together as serial numbers do.
    return bool((np.floor(numbers) == numbers).all() and np.ptp(numbers) < 1.5 * kinds)


def _numeric(
    name: str, texts: tuple[str, ...], numbers: Floats, counts: Counts, bins: int
) -> Iterator[Variable | Diagnostic]:
    values = set(numbers[: MOST_STATES + 1].tolist())
    if len(values) > (MOST_NUMBERED_STATES if all(map(float.is_integer, values)) else min(bins, 5)):
        cuts = _cuts(numbers, counts.astype(float), min(bins, MOST_STATES))
        yield Variable(name, cuts.states, cuts=cuts)
        return
    spellings: dict[float, list[str]] = {value: [] for value in sorted(values)}
    for value, text in zip(numbers.tolist(), texts, strict=True):
        spellings.setdefault(value, []).append(text)
    for alike in (each for each in spellings.values() if len(each) > 1):
        yield note("same-number", f"took {words.listing(alike)} to be one state of {name}")
    states = tuple(_WHOLE.sub("", each[0]) for each in spellings.values())
    yield BLANK.but(name=name, states=states)


def _worded(
    name: str, texts: tuple[str, ...], counts: list[float]
) -> Iterator[Variable | Diagnostic]:
    seen, everything = dict(zip(texts, counts, strict=True)), "".join(texts)
    if not everything.isascii() or len(set(map(str.lower, texts))) < len(texts):
        alike: dict[str, Counter[str]] = defaultdict(Counter)
        for text, count in seen.items():
            alike[_spelling(text)][normalize("NFC", text)] += count  # type: ignore[assignment]
        seen = {}
        for group in alike.values():
            spellings = [text for text, _ in group.most_common()]
            seen[spellings[0]] = group.total()
            if len(group) > 1:
                yield note(
                    "letter-case", f"took {words.listing(spellings)} to be one state of {name}"
                )
    yield from _slips(name, seen)
    key = _natural if _DIGITS.search(everything) else str.casefold
    yield BLANK.but(name=name, states=_as_yes_no(list(seen)) or tuple(sorted(seen, key=key)))


def _spelling(text: str) -> str:
    """The same for `High` and `high`. Short codes such as the genotypes Aa and aa differ."""
    text = normalize("NFC", text).translate(words.NARROW)
    is_word = len(text) > 2 or text.casefold() in ("no", "ok", "on", "up")
    is_plain = text in (text.lower(), text.upper(), text.capitalize(), text.title())
    return text.casefold() if is_word and is_plain else text


def _as_yes_no(spellings: list[str]) -> tuple[str, str] | None:
    """The states, if every cell is a yes or a no, even where only one of the two occurs."""
    if pair := yes_and_no(spellings):
        return YES_NO if pair[0].casefold() == "yes" else pair
    # `N` alone could be north.
    has_word = max(map(len, ["", *filter(str.isalpha, spellings)])) > 1
    return YES_NO if has_word and None not in map(BLANK.find_state, spellings) else None


def _slips(name: str, seen: dict[str, float]) -> Iterator[Diagnostic]:
    most = max(seen.values())
    for state, count in seen.items():
        if state[-1] == "." and (bare := state.rstrip(".")) in seen:
            message = f"{name} has both {bare} and {state}, which were taken as two states"
            yield warning("rare-state", message, "if they are one, spell them alike")
        # Codes and ranges, such as `stage 3`, are meant to differ in one character.
        elif most >= _RARE * count and len(state) > 2 and not _DIGITS.search(state):
            common = [other for other in seen if seen[other] >= _RARE * count]
            for close in get_close_matches(normalize("NFKC", state[:100]), common, 1, 0.8):
                # `abnormal` is no slip for `normal`.
                if not state.endswith(close) and not close.endswith(state):
                    message = f"{name} is {state} in only {words.count(plain(count), 'case')}"
                    yield warning("rare-state", message, f"is it a misspelling of {close}?")


def _natural(state: str) -> list[Any]:
    """Sorts `5-9` before `10-14`."""
    parts: list[Any] = _DIGITS.split(state.casefold())
    parts[1::2] = map(float, parts[1::2])
    return parts


def _cuts(readings: Floats, weights: Floats, bins: int) -> Cuts:
    bounds = _bounds(readings[weights > 0], weights[weights > 0], bins)
    ranges = len(bounds) + 1
    states = _RANGE_NAMES.get(ranges) or tuple(f"range_{at + 1}" for at in range(ranges))
    return Cuts(states, bounds, (True,) * len(bounds))


def _bounds(readings: Floats, weights: Floats, bins: int) -> tuple[float, ...]:
    """Round numbers near the quantiles. Every range holds a reading, however many are equal."""
    order = readings.argsort(kind="stable")  # They mostly are in order.
    is_last = readings[order] != np.append(readings[order][1:], np.nan)
    values, below = readings[order][is_last], weights[order].cumsum()[is_last][:-1]
    bounds, first, taken = [], 0, 0
    for left in range(bins, 1, -1):
        if first == len(below):
            break
        share = (weights.sum() - taken) / left
        misses = np.abs(below[first:] - taken - share)
        near = first + np.flatnonzero(misses <= misses.min() + share / 20)
        bounds.append(_roundest(float(values[near[0]]), float(values[near[-1] + 1])))
        first = int(np.searchsorted(values, bounds[-1]))
        taken = below[first - 1]
    return tuple(bounds)


def _roundest(above: float, at_most: float) -> float:
    middle = above / 2 + at_most / 2
    tries = (float(f"{each:.{digits}g}") for digits in range(1, 18) for each in (middle, at_most))
    return next(each for each in (0.0, *tries) if above < each <= at_most)
