"""`diagnose`, `next` and `graph` keep to what matters, and give everything when asked."""

from pathlib import Path

import pytest

import abduce
from abduce.io.language.reader import read
from abduce.shell import COMMANDS
from abduce.shell.session import Session
from abduce.support import words


def shell(network, *lines):
    session = Session(COMMANDS)
    session.open(abduce.load(network) if network.isalpha() else read(network), Path("a.kb"))
    for line in lines:
        session.execute(line)
    return lambda line: session.execute(line).outcome


@pytest.mark.parametrize("command", ["diagnose", "diagnose Battery", "next", "next PumpBad"])
def test_given_is_observing_for_one_question(command):
    supposing, seeing = shell("car", "observe NoStart"), shell("car", "observe NoStart, NoCrank")
    before = supposing(command).to_json()
    assert supposing(f"{command} given NoCrank").to_json() == seeing(command).to_json()
    assert supposing(command).to_json() == before


@pytest.mark.parametrize("marks", ["", "{ fault %s }"])
def test_sixty_three_states_are_not_listed(marks):
    states = [f"d{n}" for n in range(63)]
    prior = ", ".join(f"{n + 1}/2016" for n in range(63))
    options = marks and marks % ", ".join(states[1:])
    ask = shell(f"variable D: {', '.join(states)} {options}\nprior D: {prior}")
    short, whole = str(ask("diagnose D")), str(ask("diagnose all D"))
    assert len(short.splitlines()) <= 12
    assert "d62" in short
    assert all(f"{state} " in whole for state in states[1:])
    assert ask("diagnose D").to_json() == ask("diagnose all D").to_json()


def test_among_unmarked_states_those_that_rose_are_shown():
    names = [f"V{n}" for n in range(9)]
    text = "".join(f"variable {n}: a, b, c\nprior {n}: 0.9, 0.09, 0.01\n" for n in names)
    ask = shell(text, "observe V7 likelihood a = 0.1, b = 0.1, c = 0.9")
    _, row, more, *_ = str(ask(f"diagnose {', '.join(names)}")).splitlines()
    assert row.startswith("V7 = c  8.3%")
    assert more.startswith("and 26 more, which rose less, or fell")


@pytest.mark.parametrize("name", ["F", "F" * 30])
def test_labels_wrap_whole(name):
    label = "The seal between the impeller and the rear bearing housing has worn right through"
    text = str(shell(f'variable {name} "{label}" {{ fault }}\nprior {name}: 0.1')("diagnose"))
    assert label in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= 78


def test_phrases_word_the_diagnosis_and_the_conclusion():
    ask = shell("car", "observe NoStart, NoCrank, GaugeEmpty, Headlights = off")
    assert ask("diagnose").to_json()["faults"][0]["phrase"] == "the battery is flat"
    ended = ask("consult faults")
    parts = "Conclusion: the battery is flat (Battery)", "before any findings", "Prior"
    places = [str(ended).index(part) for part in parts]
    assert places == sorted(places)
    assert ended.to_json()["explanation"]["variable"] == "Battery"


def test_graph_about_leaves_out_what_cannot_bear_on_it():
    def drawn(*lines):
        return set(shell("car", *lines)("graph about TankEmpty").to_json()["variables"])

    assert drawn("do TankEmpty") == drawn()
    assert drawn() == drawn("Headlights = off") == {"TankEmpty", "GaugeEmpty", "NoStart"}
    assert drawn("observe GaugeEmpty, Headlights = off") == {*drawn(), "Battery", "Headlights"}


def test_graph_about_a_hub_draws_the_nearest():
    text = "variable H\nprior H: 0.5\n" + "".join(
        f"variable E{n}\nnoisy-or E{n} {{ H: 0.5 }}\n" for n in range(100)
    )
    drawing = shell(text, "observe E99")("graph about H").to_json()
    assert len(drawing["variables"]) == 28
    assert {"H", "E99"} < set(drawing["variables"])


def test_all_and_about_are_still_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ask = shell(
        "variable all { fault }\nvariable about { fault }\nprior all: 0.1\nprior about: 0.2"
    )
    assert [each.variable for each in ask("diagnose all").faults] == ["all"]
    assert ask("diagnose all all").everything
    assert ask("graph about about").to_json()["variables"] == ["about"]
    for name in "about.svg", "about all.dot", "notes about all.svg":
        assert ask(f"graph {name}").to_json()["variables"] == ["all", "about"]
        assert ask(f"graph {name} replace about all # again").to_json()["variables"] == ["all"]
        assert "about" not in Path(name).read_text()


@pytest.mark.parametrize(
    ("phrases", "joined"),
    [
        (["the battery is weak", "the battery is flat"], "the battery is weak or flat"),
        (["it is not hot", "it is not wet"], "it is not hot or not wet"),
        (["it leaks", "it leaks badly"], "it leaks or leaks badly"),
        (["it leaks"], "it leaks"),
        (["the seal drips", "the pipe is split"], "the seal drips or the pipe is split"),
        (
            ["the left pump is worn", "the left fan is bent"],
            "the left pump is worn or the left fan is bent",
        ),
        (
            ["the left pump leaks", "the left fan sticks"],
            "the left pump leaks or the left fan sticks",
        ),
        (["the pump is worn", "the pump seal is cut"], "the pump is worn or the pump seal is cut"),
        (["the pump is worn", "the pump has seized"], "the pump is worn or has seized"),
        (["the pump leaks", "the pump sticks"], "the pump leaks or sticks"),
    ],
)
def test_the_phrases_of_grades_are_joined(phrases, joined):
    assert words.either(phrases) == joined
