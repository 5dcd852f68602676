import numpy as np
import pandas as pd
import pytest

import abduce
from abduce.cli import main
from abduce.model.variable import Variable

PAIRS = [("yes", "no"), ("Yes", "No"), ("TRUE", "FALSE"), ("Present", "absent"), ("Y", "N")]
WET_GIVEN_RAIN = 0.27 / 0.41


def garden(yes, no, order=1):
    states = ", ".join([yes, no][::order])
    return f"""
    variable Rain: {states} {{ fault {yes} }}
    variable Wet: {states} {{ ask "Is it wet?" }}
    variable Mud: {states}
    prior Rain: {yes} = 0.3
    table Wet given Rain {{ {yes}: {yes} = 0.9; {no}: {yes} = 0.2 }}
    table Mud given Wet {{ {yes}: {yes} = 0.6; {no}: {yes} = 0.1 }}
    """


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("yes", "no"), PAIRS)
def test_every_spelling_of_yes_and_no_is_taken_alike_everywhere(yes, no, order):
    network = abduce.loads(garden(yes, no, order))
    for values, expected in [
        ([True, np.True_, 1, 1.0, "1.0", "yes", "True", "y", "PRESENT"], WET_GIVEN_RAIN),
        ([False, np.False_, 0, 0.0, "0", "No", "false", "N", "absent"], 0.03 / 0.59),
    ]:
        for value in values:
            answer = abduce.Consultation(network).query("Rain", given={"Wet": value})
            scores = abduce.score(network, {"Wet": [value]}, "Rain")
            assert [answer[yes], scores["Rain"][0, ::order][0]] == pytest.approx([expected] * 2)


@pytest.mark.parametrize(("yes", "no"), PAIRS[1:])
def test_the_shell_says_the_same_however_yes_is_spelt(yes, no, tmp_path, capsys):
    def said(*spelling):
        (tmp_path / "a.kb").write_text(garden(*spelling))
        commands = ["observe Mud", "why Rain", "P(not Wet)", "observe not Wet", "beliefs"]
        assert main([str(tmp_path / "a.kb"), *(f"-c{each}" for each in commands)]) == 0
        plain = dict(zip(spelling, ["yes", "no"], strict=False))
        text = capsys.readouterr().out.translate(str.maketrans("().,", "    "))
        return [plain.get(word, word) for word in text.split() if word.isascii()]

    assert said(yes, no, -1) == said("yes", "no")


@pytest.mark.parametrize(
    ("states", "value", "position"),
    [
        (("1.0", "2.0"), 2, 1),
        (("01", "02", "other"), "2.0", 1),
        (("0,5", "1,5"), np.float32(1.5), 1),
        (("1", "1.0"), "1.0", 1),
        (("1", "1.0"), "01", None),
        (("1,000", "2"), 1, None),
        (("9007199254740992", "x"), 9007199254740993, None),
        (("low", "high"), "ＨＩＧＨ", 1),
        (("Aa", "AA"), "aa", None),
        (("0", "1"), True, 1),
        (("0", "1", "2"), True, None),
        (("maybe", "True", "False"), False, 2),
        (("yes", "absent"), "no", None),
        (("yes", "no"), 2, None),
    ],
)
def test_a_value_finds_a_state_only_where_it_is_unambiguous(states, value, position):
    assert Variable("X", states).find_state(value) == position


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_missing_value_is_unknown(gap):
    case = abduce.Consultation(abduce.loads(garden("yes", "no")))
    case.observe(pd.Series({"Wet": True, "Mud": gap}))
    assert case.query("Rain")["yes"] == pytest.approx(WET_GIVEN_RAIN)
    assert case.query("Rain", given={"Wet": gap})["yes"] == pytest.approx(0.3)
    case.observe("Wet", gap)
    assert not case.findings
    with pytest.raises(abduce.AbduceError, match="needs a value"):
        case.do("Wet", gap)


def test_a_long_run_of_digits_is_passed_over_only_once():
    assert Variable("Level", ("1", "2")).find_state("1" * 200_000 + "x") is None


def test_a_no_break_space_finds_a_space():
    assert Variable("Heat", ("cool", "very hot")).find_state("very\xa0hot") == 1
