"""`plan`, against sums by hand, a brute-force optimum, and the exact engine after real repairs."""

import numpy as np
import pytest

import abduce
from abduce.authoring.checker import check_text
from abduce.consult.consultation import Consultation
from abduce.consult.planning import job_of
from abduce.diagnosis.futures import Futures
from abduce.diagnosis.rollout import estimated
from abduce.io.language.reader import read
from abduce.io.language.writer import write
from abduce.shell import COMMANDS, Session, transcripts
from abduce.support.errors import AbduceError, TooLarge
from tests.diagnosis.repair_bound import least_waste
from tests.diagnosis.repair_oracle import Problem
from tests.shell.talk import Talk

LINE = """
setup Roof: 25 "Go up to the roof"
variable CableCut { fault; repair 40; needs Roof }
variable ModemDead { fault; repair 15 }
variable Down { complaint; cost 1 }
variable CableTest { cost 5; needs Roof }
prior CableCut: 0.02
prior ModemDead: 0.05
noisy-or Down { CableCut: 1; ModemDead: 1; leak: 0.001 }
noisy-or CableTest { CableCut: 0.95; leak: 0.02 }
"""
DOWN = 1 - 0.98 * 0.95 * 0.999
STILL_DOWN = (1 - 0.98 * 0.999) / DOWN


def case_of(text, *seen):
    case = Consultation(read(text))
    case.observe(seen)
    return case


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "line.kb").write_text(LINE)
    return Talk("load line.kb", "observe Down")


def test_the_costs_are_those_worked_out_by_hand(shell):
    plan = shell.do("plan")
    assert (plan["step"], plan["exact"]) == ({"kind": "repair", "variable": "ModemDead"}, True)
    assert plan["expected_cost"] == pytest.approx(16 + STILL_DOWN * 66)
    assert plan["hopeless"] == pytest.approx(0.001 / DOWN)
    (other,) = (each for each in plan["alternatives"] if each["variable"] == "CableCut")
    assert other["expected_cost"] == pytest.approx(66 + 16 * (1 - 0.95 * 0.999) / DOWN)
    assert shell.do("plan given CableTest")["cost"] == 40


def test_a_complaint_is_checked_before_anything_else():
    case = case_of(LINE)
    assert case.plan().step == ("test", "Down")
    assert case.plan().expected_cost == pytest.approx(1 + DOWN * (16 + STILL_DOWN * 66))
    case.observe("Down", False)
    assert (case.plan().step, case.plan().ending) == (None, "works")


def test_next_and_the_interview_pay_for_a_setup_once():
    text = f"{LINE}variable Frayed {{ cost 2; needs Roof }}\nnoisy-or Frayed {{ CableCut: 0.7 }}"
    case = case_of(text, "Down")
    assert {t.variable: t.cost for t in case.next().tests} == {"CableTest": 30, "Frayed": 27}
    interview = case.interview()
    assert interview.question.name == "CableTest"
    interview.answer("no")
    assert (interview.conclusion().cost, case.next().tests[0].cost) == (30, 2)
    case.undo()
    case.repair("CableCut")
    assert {t.variable: t.cost for t in case.next().tests}["Frayed"] == 2


@pytest.mark.parametrize("seed", range(6))
def test_an_exact_plan_is_the_optimum(seed):
    problem = Problem(seed, *[(3, 1), (2, 3), (3, 2)][seed % 3], setup=seed > 2)
    plan = problem.case().plan()
    assert plan.exact
    assert plan.expected_cost == pytest.approx(problem.optimum(problem.start))


@pytest.mark.parametrize("seed", [3])
def test_an_estimate_is_labelled_and_is_near_the_optimum(seed):
    problem = Problem(seed, faults=4, setup=True)
    case, optimum = problem.case(), problem.optimum(problem.start)
    plan = case.plan()
    assert not plan.exact and "estimates" in str(plan)
    assert plan.expected_cost == pytest.approx(optimum, rel=0.06)
    assert 1 - 1e-9 < problem.cost_of_following(case, problem.start) / optimum < 1.02


@pytest.mark.parametrize(
    ("name", "seen", "parts"),
    [
        ("satellite", {"Service": "down", "RecentLightning": "yes"}, ("NoPower", "LnbDead")),
        ("satellite", {"Service": "slow", "Weather": "downpour"}, ("Congestion", "RainFade")),
        ("station", {"LowPressure": "yes"}, ("P1.Clogged", "P2.Seized")),
    ],
)
def test_the_futures_agree_with_exact_beliefs_after_a_repair(name, seen, parts):
    case = Consultation(abduce.load(name))
    case.observe(seen)
    case.repair(parts[0])
    case.observe(*next(iter(seen.items())))
    futures = Futures(job := job_of(case.case), case.exact)
    rows = futures.after(futures.starts, job.repairs.index(parts[1]))
    case.repair(parts[1])
    beliefs = case.beliefs()
    for test, results in futures.results.items():
        shares = np.bincount(results[rows], minlength=len(beliefs[test])) / len(rows)
        assert shares == pytest.approx(beliefs.array(test), abs=0.03), test


def test_a_test_is_made_again_after_a_repair():
    case = Consultation(abduce.load("car"))
    case.observe(["NoStart", "NoCrank"])
    case.repair("Battery")
    case.observe("NoStart")
    assert case.plan().step == ("test", "NoCrank")


def test_of_two_parts_in_parallel_only_the_cheaper_is_repaired():
    parts = "".join(
        f"variable {n} {{ fault; repair {c} }}\nprior {n}: 0.1\n" for n, c in ("A9", "B4")
    )
    case = case_of(f"{parts}variable Down {{ complaint; cost 2 }}\nrule Down if A and B", "Down")
    for plan in (case.plan(), estimated(job_of(case.case), case.exact)):
        assert (plan.step, plan.expected_cost) == (("repair", "B"), 6)


def test_every_complaint_that_a_repair_reaches_is_checked():
    text = f"{LINE}variable NoTv {{ complaint; cost 3 }}\nrule NoTv if CableCut"
    case = case_of(text, "Down", "NoTv")
    for plan in (case.plan(), estimated(job_of(case.case), case.exact)):
        assert plan.step == ("repair", "CableCut")
        assert plan.expected_cost == pytest.approx(69 + 16 * (1 - 0.95 * 0.999), abs=0.2)
        assert "if Down = no, NoTv = no" in str(plan)


def test_a_real_reading_is_weighed_as_a_test():
    text = f"{LINE}variable Volts: real {{ cost 0.1 }}\n"
    text += "gaussian Volts given ModemDead { yes: 0 sd 1; no: 12 sd 1 }"
    plan = case_of(text, "Down").plan()
    assert (plan.step, plan.exact) == (("test", "Volts"), False)


def test_it_says_when_no_repair_can_help():
    text = LINE.replace("Down { CableCut", "Down { Storm: 1; CableCut")
    case = case_of(f"{text}variable Storm\nprior Storm: 0.1", "Down")
    assert case.plan().hopeless == pytest.approx(0.1009 / (1 - 0.9 * (1 - DOWN)))
    plan = case.plan(given="Storm")
    assert (plan.step, plan.ending, plan.hopeless) == (None, "hopeless", 1)
    assert case.plan(skip=["CableCut", "ModemDead"]).ending == "hopeless"


STORM = LINE.replace("Down { CableCut", "Down { Storm: 0.9995; CableCut")
STORM += "variable Storm\nprior Storm: 0.1\n"
REAL = (
    "variable Volts: real { cost 99 }\ngaussian Volts given ModemDead { yes: 0 sd 1; no: 9 sd 1 }"
)


@pytest.mark.parametrize("more", ["", REAL], ids=["searched", "simulated"])
def test_while_a_repair_could_work_there_is_a_next_step(more):
    case = case_of(STORM + more, "Down", "Storm")
    quiet = 0.0005 * 0.999
    plan = case.plan()
    assert (plan.step, plan.ending, plan.expected_cost) == (("repair", "ModemDead"), None, 16)
    assert 1 - plan.hopeless == pytest.approx(quiet * (1 - 0.98 * 0.95) / (1 - quiet * 0.98 * 0.95))
    assert plan.to_json()["long_shot"] and "No repair is likely to help" in str(plan)
    job, tried = case.troubleshoot(), []
    assert job.conclusion().ending == "unlikely"
    while step := job.question:
        if step.kind == "repair":
            assert "99.99" in str(step)
            tried.append(step.name)
        job.done() if step.kind == "repair" else job.answer("yes")
    assert (tried, job.conclusion().ending) == (["ModemDead", "CableCut"], "hopeless")


def test_an_estimate_gives_up_only_on_proof():
    plan = case_of(STORM.replace("0.9995", "1") + REAL, "Down", "Storm").plan()
    assert (plan.step, plan.ending, plan.hopeless, plan.exact) == (None, "hopeless", 1, True)


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_on_waste_is_below_the_optimum_and_near_it(seed):
    problem = Problem(seed, faults=3, tests=2)
    problem.leaks[-1], problem.strengths[-1] = 0, 1
    floor = problem.prior @ problem.present @ (problem.repairs + problem.costs[-1])
    waste = problem.optimum(problem.start) - floor / (1 - problem.prior[0])
    bounds = [least_waste(problem.case(), 4000, blind) for blind in (1, 3)]
    assert bounds[0] <= bounds[1] == pytest.approx(waste, rel=0.06)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (LINE.replace("complaint; ", ""), "no-complaint"),
        (LINE.replace("; repair 40", "").replace("; repair 15", ""), "no-repair"),
        (f"{LINE}variable Hum {{ complaint }}\nprior Hum: 1", "no-repair"),
    ],
)
def test_a_plan_needs_a_complaint_that_a_repair_can_end(text, code):
    case = case_of(text, "Down", *["Hum"] * ("Hum" in text))
    with pytest.raises(AbduceError) as refusal:
        case.plan()
    assert refusal.value.code == code


def wide(count, prior):
    names = [f"F{at}" for at in range(count)]
    text = "".join(f"variable {n} {{ fault; repair 9 }}\nprior {n}: {prior}\n" for n in names)
    return f"{text}variable Down {{ complaint }}\nnoisy-or Down {{ {': 1; '.join(names)}: 1 }}"


def test_too_many_faults_at_once_are_refused():
    with pytest.raises(TooLarge, match="faulty at once"):
        case_of(wide(60, 0.5), "Down").plan()


def test_the_interview_ends_with_the_bill_and_replays(shell, tmp_path):
    assert shell.do("consult")["question"]["kind"] == "repair"
    assert shell.refusal("yes").code == "unknown-state"
    assert shell.do("why")["step"]["variable"] == "ModemDead"
    assert shell.do("skip")["question"]["variable"] == "CableCut"
    assert shell.do("undo", "done", "no", "reset", "observe Down", "consult", "done", "undo")
    assert shell.do("evidence").get("repairs") is None
    end = shell.do("done", "yes", "done", "no")["conclusion"]
    assert (end["ending"], end["cost"]) == ("works", 15 + 1 + 25 + 40 + 1)
    assert [each["kind"] for each in end["bill"]] == ["repair", "check", "setup", "repair", "check"]
    shell.do("save a")
    assert "> repair CableCut\n" in (tmp_path / "a.consult").read_text("utf-8")
    replay = transcripts.replay(Session(COMMANDS), tmp_path / "a.consult")
    assert (replay.diff(), replay.failures) == ([], [])


@pytest.mark.parametrize(
    ("replies", "ending", "cost"),
    [("stop", "stopped", 0), ("done skip", "stopped", 15), ("done yes done yes", "hopeless", 82)],
)
def test_the_other_endings(shell, replies, ending, cost):
    end = shell.do("consult", *replies.split())["conclusion"]
    assert (end["ending"], end["cost"], shell.question) == (ending, cost, None)


def test_undo_at_the_first_step_leaves_the_interview(shell):
    shell.do("consult", "undo")
    assert (shell.case, shell.question) == ({}, None)


def test_the_interview_in_python_refuses_the_wrong_kind_of_reply():
    job = case_of(LINE, "Down").troubleshoot()
    with pytest.raises(AbduceError, match="takes no answer"):
        job.answer("yes")
    job.done()
    with pytest.raises(AbduceError, match="needs an answer"):
        job.done()
    job.answer("no")
    assert (job.question, job.conclusion().cost) == (None, 16)


def test_a_setup_that_nothing_needs_gets_advice_and_is_kept():
    text = f'{LINE}setup Van: 30 "Fetch the van"\n'
    (advice,) = (each for each in check_text(text).diagnostics if each.code == "unused-setup")
    assert ("Van" in advice.message, advice.line) == (True, text.count("\n"))
    assert 'setup Van: 30 "Fetch the van"' in write(read(text).replacing())
