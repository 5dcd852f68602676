import errno
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from abduce.cli import main
from abduce.shell import COMMANDS, Session, journal, session, transcripts
from tests.shell.talk import Talk

SCRIPT = "# A note.\n> load wet_grass\n\n> Grass = wet\n> P(Rain)\n"
ANSWER = "  P(Rain = yes | Grass = wet) = 0.6150   diagnostic\n"


def write(name, text):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def replays(name):
    replay = transcripts.replay(Session(COMMANDS), Path(name))
    return not replay.diff() and not replay.failures


STEPS = [
    *("Temp = 44.123456789012345", '"a b" != <5', '"a b" != "x, y"', "Fever = 38.2", "query = no"),
    *("observe query likelihood yes = 1/3, no = 0.2", "do Fan = off", "retract Fan", "undo"),
    *("undo", "reset", "reload", "load odd.kb", "query Fan", "consult", "skip", "stop", "# note"),
]


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(STEPS), min_size=3, max_size=10))
def test_whatever_was_done_the_saved_file_replays_and_restores_the_case(odd, lines):
    shell = Talk("load odd.kb")
    for line in lines:
        shell.execute(line)
    shell.do("save any replace")
    assert replays("any.consult")
    assert Talk("run any").do("evidence") == shell.do("evidence")


def test_a_saved_file_moves_with_its_knowledge_base(odd, folder):
    Path("cases").mkdir()
    odd.do("engine rejection samples 500 seed 2", "reload", "query Fan", "save cases/a b.consult")
    assert Path("cases/a b.consult").read_text("utf-8").startswith("> load ../odd.kb\n")
    shutil.copytree("cases", "moved/cases")
    shutil.move("odd.kb", "moved")
    assert replays("moved/cases/a b.consult")
    assert Path.cwd() == folder


def test_a_long_journal_starts_again_from_the_case(car, monkeypatch):
    monkeypatch.setattr(session, "LONGEST_JOURNAL", 3)
    car.do("observe NoStart", *["evidence"] * 9)
    assert car.do("save long")["commands"] < 7
    assert "omits" in car.text("save long")
    assert Talk("run long").case == {"NoStart": "yes"}


def test_saving_after_a_log_says_what_is_kept():
    write("log.csv", "Hot\nyes\nno\n")
    talk = Talk("load bearing", "diagnose", "feed log.csv")
    assert "every finding, but omits the output of your first command." in talk.text("save fed")
    assert Talk("run fed").do("history Grease") == talk.do("history Grease")


def test_a_difference_is_no_wider_than_the_file(capsys):
    write("wide.consult", f"> load car\n  {'x' * 78}\n")
    assert main(["replay", "wide.consult"]) == 1
    assert f"- {'x' * 78}" in capsys.readouterr().out.splitlines()


@pytest.mark.parametrize(
    "vary",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.encode("utf-16"),
        lambda text: "\ufeff" + text.rstrip(),
        lambda text: text.replace("\n", "  \n"),
        lambda text: text.replace("\n  ", "\n\t"),
        lambda text: text.replace("> ", ">"),
        lambda text: "".join(f"    {line}\n" for line in text.splitlines()),
        lambda text: text.replace("> Grass", "  > Grass"),
    ],
)
def test_a_file_as_editors_save_it(vary):
    assert replays(write("a.consult", vary(SCRIPT + ANSWER)))
    assert not replays(write("a.consult", vary(SCRIPT + ANSWER.replace("6150", "6151"))))


def test_a_bare_script_is_only_run():
    assert replays(write("a.consult", "load car\n  observe NoStart\nexpect TankEmpty ~ 0.1776\n"))


def test_replay_shows_a_diff_and_update_accepts_it(capsys):
    path = write("a.consult", SCRIPT + ANSWER.replace("6150", "7000"))
    assert main(["replay", "a.consult"]) == 1
    assert f"\n+{ANSWER[1:]}" in capsys.readouterr().out
    assert main(["replay", "--update", "a.consult"]) == main(["replay", "."]) == 0
    text = path.read_text("utf-8")
    assert text.startswith("# A note.\n> load wet_grass\n  Wet grass")
    assert text.endswith(ANSWER)


@pytest.mark.parametrize(
    "failing", ["> expect Rain ~ 0.5\n", "> expect Rain ~ 0.5\n  error\n", "> query Rian\n  0.3\n"]
)
def test_update_never_accepts_a_failure(failing, capsys):
    path = write("a.consult", SCRIPT + failing)
    assert main(["replay", "--update", "a.consult"]) == 1
    assert "a.consult:6" in capsys.readouterr().err
    assert path.read_text() == SCRIPT + failing


def test_a_recorded_refusal_must_still_be_one():
    write("a.consult", "> load asia\n> observe lung, not either\n  error\n> observe smoke\n")
    assert main(["replay", "--update", "a.consult"]) == 0
    assert Talk("run a").case == {"smoke": "yes"}
    write("a.consult", Path("a.consult").read_text("utf-8").replace("not either", "either"))
    assert not replays("a.consult")


def test_run_stops_at_a_mistake_and_names_its_line(car):
    write("a.consult", "observe NoStart\nobserve Nonsense\nobserve NoCrank\n")
    assert "a.consult:2" in str(car.refusal("run a"))
    assert car.case == {"NoStart": "yes"}


def test_an_empty_file_does_not_pass(car):
    write("a.consult", "# nothing\n")
    assert (car.refusal("run a").code, main(["replay", "a.consult"])) == ("empty", 1)


def test_quit_ends_only_the_script(car):
    write("a.consult", "observe NoStart\nquit\nreset\n")
    car.do("run a")
    assert (car.finished, car.case) == (False, {"NoStart": "yes"})


@pytest.mark.parametrize(
    "line",
    [
        *("save ../out", "graph ../out.svg", "report ../out.html", "save link/out"),
        *("save {}/out", "run ../inner", "run a", "save a", "resume"),
    ],
)
def test_a_script_stays_in_its_folder(car, folder, line):
    write("inner.consult", "save out\n")
    text = line.format(folder) + "\n"
    path = write("box/a.consult", text)
    Path("box/link").symlink_to(folder)
    car.refusal("run box/a")
    assert (list(folder.glob("out*")), path.read_text()) == ([], text)


@pytest.mark.parametrize("line", ["save odd.kb", "save link.consult", "graph link.svg"])
def test_no_command_overwrites_a_knowledge_base(odd, line):
    before = Path("odd.kb").read_text()
    for name in ("link.consult", "link.svg"):
        Path(name).symlink_to("odd.kb")
    odd.refusal(line)
    assert Path("odd.kb").read_text() == before


def test_a_failed_save_leaves_the_old_file_and_the_case(car, folder, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write("a.consult", "old")
    car.do("observe NoStart")
    assert car.refusal("save nowhere/a").code == "unwritable"
    monkeypatch.setattr(Path, "replace", full)
    assert "no space" in car.refusal("save a replace").message
    assert (list(folder.iterdir()), path.read_text()) == ([folder / path], "old")


@given(st.lists(st.text(">#\t ab9", max_size=6)))
def test_writing_what_was_read_changes_no_command(lines):
    def commands(lines):
        return [step.text for step in transcripts.read(lines) if step.is_command]

    again = transcripts.written(list(transcripts.read(lines)))
    assert commands(again.split("\n")) == commands(lines)


def test_old_lines_lose_their_output_and_nothing_else(car, monkeypatch):
    monkeypatch.setattr(journal, "WITH_OUTPUT", 2)
    car.do("# why", "expect TankEmpty ~ 0.03", "observe NoStart", *["evidence"] * 5, "undo")
    assert car.do("save long")["commands"] == 9
    assert "# why\n> expect TankEmpty ~ 0.03\n" in Path("long.consult").read_text("utf-8")
    assert replays("long.consult")


def test_saving_loses_no_line_unless_told_to(car):
    path = write("notes.consult", "# mine\n> load car\n")
    assert car.refusal("save notes").code == "exists"
    assert path.read_text() == "# mine\n> load car\n"
    car.do("save notes replace  # gone", "expect TankEmpty ~ 0.03", "save notes", "reload")
    assert car.refusal("save notes").code == "exists"
    assert "expect" in path.read_text("utf-8")
    assert car.do("save replace")["file"] == "replace.consult"


@pytest.mark.parametrize("lead", [" ", "  ", "\t", "> quit\n> "])
def test_an_expectation_is_never_passed_over(lead):
    text = f"> load car\n> observe NoStart\n{lead}expect TankEmpty ~ 0.9\n"
    path = write("a.consult", text)
    assert main(["replay", "a.consult"]) == main(["replay", "--update", "a.consult"]) == 1
    assert path.read_text() == text
