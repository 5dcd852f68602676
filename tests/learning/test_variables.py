import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abduce import LearningWarning, learn_structure
from abduce.learning.settings import Settings
from abduce.learning.variables import variables_in
from abduce.support.errors import AbduceError

SICK = ["yes", "no", "no"] * 20


def variable(values, name="X", **options):
    return variables_in({name: values}, Settings(**options))[0].variables[name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Row", list(range(60))),
        ("Row", np.arange(60.0)),
        ("Name", [f"person {at}" for at in range(60)]),
        ("PatientID", [7919 * (at // 2) for at in range(60)]),
    ],
)
def test_an_identifier_is_named_and_left_out(name, values):
    with pytest.warns(LearningWarning, match=f"{name}: it looks like an identifier"):
        network = learn_structure({name: values, "Sick": SICK})
    assert list(network.variables) == ["Sick"]


def test_measurements_that_all_differ_are_cut_at_round_numbers():
    cuts = variable([1000 * at + 7 for at in range(60)], "Paid").cuts
    assert (cuts.states, cuts.bounds) == (("low", "medium", "high"), (20000, 40000))


@given(
    st.lists(st.floats(-1e9, 1e9), min_size=14, unique=True), st.integers(0, 200), st.integers(2, 9)
)
def test_no_range_is_empty(values, repeats, bins):
    readings = np.array(values + values + values[:1] * repeats)
    cuts = variable(readings, bins=bins).cuts
    assert 2 <= len(cuts.states) <= bins
    assert set(cuts.ranges(readings).tolist()) == set(range(len(cuts.states)))


def test_states_come_in_the_order_that_people_expect():
    assert variable(SICK).states == ("yes", "no")
    assert variable(["10", "9", "9.0", None, "2"] * 3).states == ("2", "9", "10")
    assert variable(["10-14", "5-9", "0-4"] * 3).states == ("0-4", "5-9", "10-14")


def test_leading_zeros_do_not_change_the_order():
    assert variable(["bay 3", "bay 10", "bay 02"] * 9).states == ("bay 02", "bay 3", "bay 10")


def test_letter_case_is_merged_in_words_but_not_in_codes():
    assert variable(["Yes", "yes", "yes", "NO", "no", "no"]).states == ("yes", "no")
    assert variable(["caf\u00e9", "cafe\u0301", "tea"] * 3).states == ("caf\u00e9", "tea")
    assert len(variable(["AA", "Aa", "aa"] * 3).states) == 3


def test_a_word_among_numbers_is_refused():
    with pytest.raises(AbduceError, match=r"case 41: X is a column of numbers.* high"):
        variable([str(at / 4) for at in range(40)] + ["high"])


def test_blank_rows_change_nothing():
    clean = learn_structure({"A": SICK, "B": SICK})
    padded = learn_structure({"A": [*SICK, None], "B": [*SICK, ""]})
    assert (clean.table("B") == padded.table("B")).all()


@pytest.mark.parametrize("cases", [{}, {"A": []}, {"A": [None, None]}, [1, 2]])
def test_nothing_to_learn_from(cases):
    with pytest.raises(AbduceError):
        learn_structure(cases)


@pytest.mark.parametrize(
    ("form", "complaint"),
    [
        ("2026-03-{:02}", "dates"),
        ("{}/3/26 10:15", "dates"),
        ("{} kg", "units"),
        ("${}.50", "units"),
        ("{}%", "units"),
    ],
)
def test_dates_and_numbers_with_units_are_named_and_left_out(form, complaint):
    values = [form.format(1 + at % 20) for at in range(60)]
    with pytest.warns(LearningWarning, match=f"left out X: .*{complaint}"):
        assert list(learn_structure({"X": values, "Sick": SICK}).variables) == ["Sick"]


@pytest.mark.parametrize("form", ["{0}-{0}9", "ward {}", "{}b"])
def test_ranges_and_codes_are_states(form):
    assert len(variable([form.format(at % 20) for at in range(60)]).states) == 20


def test_a_likely_misspelling_is_named_but_a_rare_opposite_is_not():
    notes = variables_in({"X": ["normal"] * 60 + ["nromal", "abnormal"]}, Settings())[1].notes
    assert [each.message for each in notes] == ["X is nromal in only 1 case"]


def test_two_spellings_of_a_number_are_merged_with_a_note():
    network, sample = variables_in({"Code": ["01", "1", "2"] * 9}, Settings())
    assert network.variables["Code"].states == ("01", "2")
    assert [each.message for each in sample.notes] == ["took 01 and 1 to be one state of Code"]


@pytest.mark.parametrize(
    "values", [[True, False, None], np.zeros(3, bool), ["absent", "present"], ["TRUE", "no", "Yes"]]
)
def test_a_column_of_yes_and_no_is_a_yes_no_variable(values):
    found = variable(values)
    assert [found.state_index(each) for each in (True, "no")] == [0, 1]


def test_whole_numbers_lose_the_decimals_that_pandas_gave_them():
    assert variable(["10.0", "2.0", "", "2.0"] * 3).states == ("2", "10")


def test_short_words_are_one_state_in_any_letter_case_and_short_codes_are_not():
    assert variable(["OK", "ok", "ok", "worn"] * 9).states == ("ok", "worn")
    assert len(variable(["Aa", "aa", "AA"] * 9).states) == 3


def test_a_stray_full_stop_is_pointed_out():
    with pytest.warns(LearningWarning, match="both worn and worn., which were taken as two"):
        learn_structure({"X": ["worn", "worn.", "new"] * 20, "Sick": SICK})


def test_a_name_with_a_separate_accent_is_the_name_as_typed():
    assert "Fièvre" in learn_structure({"Fie\u0300vre": SICK}).variables
