import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from abduce.support import words
from abduce.support.errors import (
    AbduceError,
    Cycle,
    Diagnostic,
    ImpossibleEvidence,
    InvalidFile,
    TooLarge,
)
from abduce.support.limits import describe_bytes
from abduce.support.numbers import percent


def test_case_is_ignored_only_where_that_is_unambiguous():
    assert words.match("rain", ["Rain", "Wet"]) == "Rain"
    assert words.match("aa", ["AA", "Aa", "aa"]) == "aa"
    assert words.match("aA", ["AA", "Aa", "aa"]) is None
    assert words.match("Fie\u0300vre", ["Fièvre"]) == "Fièvre"


def test_a_remedy_is_the_nearest_name_or_else_the_choices():
    assert words.suggest("batery", ["Battery", "Fuel"]) == "did you mean Battery?"
    assert words.suggest("x", ["Battery", "Fuel"]) == "choose from Battery or Fuel"
    assert words.suggest("x", []) == ""


def test_a_list_is_never_cut_to_hide_one_item():
    lists = [words.listing("ABCDE"[:size], most=3) for size in range(6)]
    assert lists == ["", "A", "A and B", "A, B and C", "A, B, C and D", "A, B, C and 2 more"]


def test_counts_agree_with_their_nouns():
    assert [words.count(n, "case") for n in (0, 1, 2000)] == ["0 cases", "1 case", "2,000 cases"]


def test_sizes():
    sizes = [describe_bytes(size) for size in (12, 850 * 2**20, 999.7 * 2**20, 2**70)]
    assert sizes == ["12 bytes", "850 MB", "0.976 GB", "over a million TB"]


@given(st.floats(1, 2**62))
def test_no_size_has_an_exponent(size):
    assert "e+" not in describe_bytes(size)


def test_a_diagnostic_gives_as_much_of_its_place_as_is_known():
    assert str(Diagnostic("c", "m", "a.kb", 3, help="h")) == "a.kb:3: error[c]: m (h)"
    assert str(Diagnostic("c", "m", severity="advice")) == "advice[c]: m"


@pytest.mark.parametrize(
    "error",
    [
        AbduceError("code", "message", "help"),
        TooLarge("message"),
        Cycle(["A", "B", "A"]),
        ImpossibleEvidence("message", ["A"]),
        InvalidFile([Diagnostic("code", "message")]),
    ],
)
def test_errors_survive_the_way_to_another_process(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.to_json()) == (type(error), str(error), error.to_json())


def test_a_probability_and_its_complement_have_the_same_decimals():
    assert [percent(0.001), percent(0.999)] == ["0.1%", "99.9%"]
