from pathlib import Path

import pytest

from abduce.diagnosis.interview import Interview
from abduce.shell import COMMANDS, Session, session, transcripts
from tests.shell.talk import Talk


def asked(data):
    return data["question"]["variable"]


def test_it_asks_what_next_ranks_first_and_concludes(car):
    car.do("observe NoStart")
    best = car.do("next")["tests"][0]["variable"]
    assert asked(car.do("consult faults")) == best == "NoCrank"
    assert asked(car.do("n")) == "GaugeEmpty"
    end = car.do("Yes")
    end = car.do("stop") if "question" in end else end
    assert end["conclusion"]["faults"][0]["variable"] == "TankEmpty"
    assert end["explanation"]["variable"] == "TankEmpty"
    assert car.question is None


def test_skip_why_undo_and_other_commands(car):
    car.do("observe NoStart", "consult faults")
    second = asked(car.do("skip"))
    assert car.do("why")["variable"] == second != "NoCrank"
    assert asked(car.do("undo")) == "NoCrank"
    assert car.refusal("undo").code == "nothing-to-undo"
    assert "did you mean yes?" in str(car.refusal("yse"))
    assert car.do("why Battery")["command"] == "why"
    assert asked(car.do("observe BatteryOld")) == "NoCrank"
    assert asked(car.do("yes", "undo", "undo")) == "NoCrank"
    assert car.case == {"NoStart": "yes"}


def test_an_impossible_answer_is_refused_and_the_question_stands():
    Path("sure.kb").write_text(
        'variable F { fault }\nvariable T: a, b, c { ask "T?" }\nprior F: 0.5\n'
        "table T given F { yes: 0.9, 0.1, 0; no: 0.1, 0.9, 0 }\n"
    )
    shell = Talk("load sure.kb", "consult")
    assert shell.refusal("c").code == "impossible-evidence"
    assert shell.do("a")["conclusion"]["answered"] == ["T"]


def test_numbers_and_states_that_look_like_words(odd):
    odd.do("consult")
    assert odd.refusal("44,5").code == "decimal-comma"
    odd.do("44.5")
    while odd.question.name != "a b":
        odd.do("skip")
    assert session.spell_answer("skip") == '"skip"'
    odd.do('"skip"')
    assert odd.case == {"Temp": 44.5, "a b": "skip"}


def test_it_saves_as_a_consultation_that_replays(car):
    car.do(
        "observe NoStart",
        "consult faults",
        "why",
        "n",
        "undo",
        "y",
        "skip",
        "stop",
        "stop",
        "save a",
    )
    assert "> NoCrank = yes\n" in Path("a.consult").read_text("utf-8")
    replay = transcripts.replay(Session(COMMANDS), Path("a.consult"))
    assert (replay.diff(), replay.failures) == ([], [])


def test_an_interruption_keeps_the_answer_and_save_still_leads_to_the_case(car, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    car.do("observe NoStart", "consult faults")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Interview, "question", interrupt)
        car.execute("yes")
    car.do("save a")
    assert Talk("run a").case == car.case == {"NoCrank": "yes", "NoStart": "yes"}


def test_a_stored_interview_that_now_ends_sooner_leads_to_the_same_case():
    Path("two.kb").write_text(
        "variable F { fault }; variable G { fault }; variable S; variable T; variable U\n"
        "prior F: 0.1; prior G: 0.3; noisy-or S { F: 1 }; noisy-or T { G: 0.8 }\n"
        "noisy-or U { G: 0.7 }\n"
    )
    lines = ["load two.kb", "observe S", "consult", "why", "skip", "U = no", "undo", "undo"]
    Path("a.consult").write_text("".join(f"> {each}\n" for each in [*lines, "T = no", "skip"]))
    assert Talk("run a").case == {"S": "yes", "T": "no"}


def test_no_is_not_taken_for_a_misspelt_undo(car):
    car.do("observe NoStart, NoCrank, GaugeEmpty", "consult faults")
    assert car.refusal("no").help.startswith("answer bright, dim or off")
