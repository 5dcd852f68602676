import pytest

from abduce.consult.consultation import Consultation
from abduce.diagnosis.interview import Interview
from abduce.storage import load, loads


@pytest.fixture
def case():
    case = Consultation(load("satellite"))
    case.observe("Service", "down")
    return case


def test_an_interview_finds_a_dead_supply_and_then_stops(case):
    interview, answers = Interview(case.exact), {"PowerLight": "dark", "RxLight": "dark"}
    while question := interview.question(case.findings):
        belief = case.query(question.name)
        case.observe(question.name, answers.get(question.name) or max(belief, key=belief.get))
        interview.answered(question)
    conclusion = interview.conclusion(case.findings)
    assert conclusion.leading[:2] == ("NoPower", "yes")
    assert conclusion.ending == "settled"
    assert conclusion.cost == sum(case.network.variables[n].cost for n in conclusion.answered)
    assert "Conclusion: the modem has no power (NoPower)" in str(conclusion)


def test_a_skipped_question_comes_back_only_after_undo(case):
    interview = Interview(case.exact)
    first = interview.question(case.findings)
    assert first.name == case.next().tests[0].variable
    assert first.variable.ask in str(first)
    assert "bits for a cost" in str(first.reason())
    interview.skip(first)
    second = interview.question(case.findings)
    assert (second.name, second.number) == (case.next().tests[1].variable, 2)
    assert interview.conclusion(case.findings).ending == "stopped"
    assert interview.undo() == (first.name, False, 0)
    assert interview.question(case.findings).name == first.name
    assert interview.undo() is None


def test_a_rare_fault_is_still_asked_about_and_can_be_cleared():
    text = "variable F { fault }; variable S; prior F: 0.001; noisy-or S { F: 0.9; leak: 0.001 }"
    case = Consultation(loads(text))
    interview = Interview(case.exact)
    question = interview.question(case.findings)
    assert question.text == "S?"
    case.observe("S", "no")
    interview.answered(question)
    assert interview.question(case.findings) is None
    conclusion = interview.conclusion(case.findings)
    assert conclusion.ending == "exhausted"
    assert "Most likely there is no fault" in str(conclusion)
