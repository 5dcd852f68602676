"""Sentences of the short account that its own numbers could contradict."""

import math
from dataclasses import replace

import abduce
from tests import synthetic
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
    assert "Still unexplained: OfB = yes." in said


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


UNMARKED = """
variable Sex: female, male
variable Disease: present, absent
variable Level: high, middle, low
variable Sign; variable Itch
prior Sex: 0.6, 0.4
table Disease given Sex { female: 0.3, 0.7; male: 0.1, 0.9 }
table Level given Disease { present: 0.2, 0.3, 0.5; absent: 0.1, 0.2, 0.7 }
table Sign given Disease { present: 0.9; absent: 0.1 }
table Itch given Level { high: 0.9; middle: 0.2; low: 0.1 }
"""


def test_where_no_fault_is_marked_the_lead_is_a_disease_and_not_a_trait_or_a_level():
    network = abduce.loads(UNMARKED)
    result = consult(network, Sign="yes", Itch="yes").why()
    assert (result.variable, result.state) == ("Disease", "present")
    assert prose(result).startswith("Disease = present is")
    said = prose(consult(network, Sign="no").why())
    assert said.startswith("The findings point to no particular cause.")
    assert "against Disease = present, which is 3.0% likely, down from 22.0%" in said


def test_why_not_puts_a_rare_fault_down_to_its_rarity_and_not_to_a_weak_finding():
    text = SIGNS + "variable Weak\ntable Weak given A { yes: 0.6; no: 0.3 }"
    case = consult(abduce.loads(text.replace("leak: 0.001", "leak: 0.05")), OfA="yes", Weak="no")
    said = prose(case.why("A", against=True))
    assert "it is unlikely to begin with (1.0%), and although OfA = yes speaks for it" in said


def test_rounding_does_not_make_a_chance_of_one_in_four_unlikely():
    case = consult(abduce.loads(SIGNS.replace("A: 0.01", "A: 0.25")), OfA="no")
    result = replace(case.why("A", against=True), prior=math.nextafter(0.25, 0))
    assert "down from 25.0%" in prose(result)
    assert "unlikely to begin with" not in prose(result)


def test_a_faint_finding_is_not_named_beside_a_strong_one():
    text = SIGNS + "variable Faint\ntable Faint given A { yes: 0.6; no: 0.5 }"
    text += "\nvariable Fair\ntable Fair given A { yes: 0.9; no: 0.1 }"
    result = consult(abduce.loads(text), OfA="yes", Faint="yes", Fair="yes").why("A")
    assert [each.name for each in result.account[0].findings] == ["OfA", "Fair"]


def test_one_side_of_a_comparison_is_not_called_another_cause():
    text = RIVALS + "variable OfB\nnoisy-or OfB { B: 0.9; leak: 0.001 }"
    said = prose(consult(abduce.loads(text), C="yes", OfB="yes").why("A", vs="B"))
    assert "OfB = yes speaks for B and against A" in said
    assert "other cause" not in said


def test_a_rival_is_no_cause_of_a_sign_that_it_makes_rarer():
    text = RIVALS.replace("prior B: 0.01", "prior B: 0.2")
    text += """variable High; variable OfB
    table High given A, B { yes, yes: 0.5; yes, no: 0.9; no, yes: 0.01; no, no: 0.1 }
    noisy-or OfB { B: 0.99; leak: 0.001 }"""
    result = consult(abduce.loads(text), C="yes", High="yes", OfB="no").why("A")
    assert "speaks against B, another cause of C = yes Reasoning" in prose(result)


def test_a_finding_that_only_devalues_a_sign_is_not_called_one():
    text = """variable A { fault }; variable Mode; variable Sign; variable OfMode
    prior A: 0.2; prior Mode: 0.2
    table Sign given A, Mode { yes, yes: 0.9; no, yes: 0.9; yes, no: 0.1; no, no: 0.9 }
    noisy-or OfMode { Mode: 0.99; leak: 0.00001 }"""
    network = abduce.loads(text.replace("Mode;", "Mode { fault };", 1))
    said = prose(consult(network, Sign="yes", OfMode="yes").why("A"))
    assert "Sign = yes speaks against it, but OfMode = yes indirectly speaks for it" in said
    assert "which indirectly makes A more likely" in said


def test_a_comparison_introduces_each_side_by_its_phrase_and_its_name():
    said = prose(consult(abduce.load("car"), GaugeEmpty="yes").why("TankEmpty", vs="PumpBad"))
    assert said.startswith("“The tank is empty” (TankEmpty, 32.1%) is more likely than")


def test_long_names_make_the_rows_terse_rather_than_too_many():
    names = [f"TheLongNameOfRival{each}" for each in "ABCD"]
    text = "variable X { fault }; prior X: 0.02\n" + "".join(
        f"variable {name} {{ fault }}; variable SignOf{name}; prior {name}: 0.01\n"
        f"noisy-or SignOf{name} {{ {name}: 0.9; leak: {leak} }}\n"
        f"variable SharedWith{name}\n"
        f"noisy-or SharedWith{name} {{ X: 0.9; {name}: 0.9; leak: 0.1 }}\n"
        for name, leak in zip(names, (0.001, 0.002, 0.003, 0.004), strict=True)
    )
    seen = {kind + name: "yes" for name in names for kind in ("SignOf", "SharedWith")}
    case = consult(abduce.loads(text), **seen)
    alone, compared = case.why("X"), case.why("X", vs=names[0])
    assert f"speaks for {names[1]} instead" in prose(alone)
    assert f"for {names[1]} instead" in prose(compared)
    assert max(len(str(each).splitlines()) for each in (alone, compared)) <= 14


def test_a_common_cause_that_rose_is_not_passed_over():
    text = "variable F; variable S; prior F: 0.5; table S given F { yes: 0.9; no: 0.01 }"
    assert prose(consult(abduce.loads(text), S="yes").why()).startswith("F = yes is 98.9% likely")


def test_a_comparison_credits_no_cause_that_became_less_likely():
    case = consult(abduce.load("coldroom"), **{"TooWarm": "yes", "Veg.HeaterAmps": "none"})
    assert "could account for" not in prose(case.why("DrierBlocked", vs="Veg.Iced"))


def test_what_lowers_both_sides_is_not_said_to_favour_one():
    said = prose(consult(abduce.load("car"), NoStart="no").why("Battery", vs="StarterBad"))
    assert "“the car starts” speaks against both, but more against StarterBad." in said


def test_a_rival_that_later_findings_dismiss_is_not_given_as_the_explanation():
    case = abduce.Consultation(network := synthetic.qmr())
    case.enter(synthetic.qmr_case(network, 106_000, present=6, absent=4).values())
    # One finding by itself points to D584, until the others put it down to D267.
    assert case.query("D584")["yes"] < 0.01 and case.query("D267")["yes"] > 0.99
    assert [each.rival for each in case.why("D247").account if each.rival] == ["D267"]


def test_among_levels_the_lead_is_the_one_that_rose_however_common():
    text = """variable Air: zero, low, normal; variable Alarm; prior Air: 0.7, 0.2, 0.1
    table Alarm given Air { zero: 0.9; low: 0.01; normal: 0.01 }"""
    result = consult(abduce.loads(text), Alarm="yes").why()
    assert (result.variable, result.state) == ("Air", "zero")
