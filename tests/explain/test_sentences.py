"""Sentences of the short account that its own numbers could contradict."""

import abduce
from tests.explain.worked import prose

RIVALS = """
variable A { fault }
variable B { fault }
variable C
prior A: 0.01
prior B: 0.01
noisy-or C { A: 0.9; B: 0.9; leak: 0.00001 }
"""
SIGNS = """
variable A { fault }
variable B { fault }
variable OfA
variable OfB
prior A: 0.01
prior B: 0.01
noisy-or OfA { A: 0.999; leak: 0.001 }
noisy-or OfB { B: 0.999; leak: 0.001 }
"""


def consult(network, **findings):
    case = abduce.Consultation(network)
    case.observe(findings)
    return case


def test_two_rivals_that_are_each_over_a_half_are_not_both_there():
    case = consult(abduce.loads(RIVALS), C="yes")
    assert min(case.why("A", vs="B").chances) > 0.5
    assert float(case.probability(["A", "B"])) < 0.01
    assert "both there" not in prose(case.why("A", vs="B"))
    case = consult(abduce.loads(SIGNS), OfA="yes", OfB="yes")
    assert float(case.probability(["A", "B"])) > 0.5
    assert "both there" in prose(case.why("A", vs="B"))


def test_a_label_is_not_put_on_the_state_that_denies_it():
    case = consult(abduce.loads('variable X "There is a leak"\nprior X: 0.1'))
    assert "There is a leak" in prose(case.why("X"))
    assert "There is a leak" not in prose(case.why("X", "no"))


def test_a_fault_that_was_observed_is_neither_denied_nor_in_doubt():
    said = prose(consult(abduce.loads(SIGNS), B="yes", OfB="yes").why())
    assert "No fault" not in said
    assert "Known already: B. That explains OfB = yes" in said
    said = prose(consult(abduce.loads(RIVALS), B="yes", C="yes").why())
    assert said.startswith("No other fault stands out")


def test_a_sign_is_not_put_down_to_a_fault_that_is_ruled_out():
    said = prose(consult(abduce.loads(SIGNS), B="no", OfB="yes").why())
    assert "Not explained by A: OfB = yes." in said


def test_a_figure_that_stays_the_same_has_no_arrow():
    result = consult(abduce.loads(SIGNS.replace("0.01", "0.0001")), OfA="no").why("A", "no")
    assert result.account[0].way
    assert "↑" not in str(result)


def test_a_repair_and_a_decision_are_called_by_their_names():
    case = consult(abduce.load("car"), NoStart="yes")
    case.repair("PumpBad")
    assert "because PumpBad was repaired." in prose(case.why("PumpBad"))
    said = prose(case.why("PumpBad", vs="Battery"))
    assert "PumpBad was repaired." in said and "with PumpBad repaired" in said
    assert "to begin with" not in said
    case = consult(abduce.load("throat"), Swab="no", Fever="yes")
    assert "because Swab = no was decided." in prose(case.why("Swab"))
    assert "with Swab = no decided" in prose(case.why("Course"))


def test_the_only_fault_is_not_picked_out_from_others():
    assert prose(consult(abduce.load("throat"), Fever="no").why()).startswith("“It is strep” is")


def test_the_complaint_is_never_put_in_doubt():
    case = consult(abduce.load("car"), NoStart="yes")
    case.repair("PumpBad")
    for turn in case.why("NoStart").turn, case.why("Battery").turn:
        assert not (turn and turn.old)
