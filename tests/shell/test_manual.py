"""The manual's pages, the help and the bundled consultations all say what really happens."""

import os
import subprocess
import sys

import pytest

from abduce.shell import COMMANDS, Session
from abduce.support.errors import AbduceError
from tests.examples import ROOT, check_examples

BUNDLED = [ROOT / "kb" / f"{name}.consult" for name in ("wet_grass", "burglary", "asia", "car")]


@pytest.mark.parametrize("page", ["shell", "python"])
def test_the_examples_of_a_page(page, tmp_path):
    assert check_examples(f"docs/{page}.md", tmp_path) > 3


def test_a_wrong_example_is_noticed(tmp_path, monkeypatch):
    monkeypatch.delenv("ABDUCE_UPDATE", raising=False)
    page = tmp_path / "page.md"
    page.write_text("```console\n$ abduce asia\n> P(smoke)\n  P(smoke = yes) = 0.4 ...\n```\n")
    with pytest.raises(AssertionError, match=r"0\.5000"):
        check_examples(page, tmp_path)


def test_the_manual_names_every_command():
    text = (ROOT / "docs" / "shell.md").read_text("utf-8")
    assert [name for name in COMMANDS if f"`{name}" not in text] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_in_the_help_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = Session(COMMANDS)
    start = ["load car", "save monday"] + ["observe NoStart"] * (name not in ("do", "importance"))
    for line in [*start, f"help {name}", *COMMANDS[name].examples]:
        outcome = session.execute(line).outcome
        assert not isinstance(outcome, AbduceError), (line, outcome)
        assert str(outcome)


@pytest.mark.parametrize(
    "setting",
    [
        {"PYTHONHASHSEED": "1", "OPENBLAS_NUM_THREADS": "1", "COLUMNS": "30", "LC_ALL": "C"},
        {"PYTHONHASHSEED": "2", "OPENBLAS_NUM_THREADS": "2", "FORCE_COLOR": "1", "TERM": "dumb"},
    ],
)
def test_bundled_consultations_replay_in_any_setting(setting, tmp_path):
    program = "import sys, abduce.cli; sys.exit(abduce.cli.main())"
    done = subprocess.run(
        [sys.executable, "-c", program, "replay", *BUNDLED],
        cwd=tmp_path,
        env=os.environ | setting,
        capture_output=True,
        encoding="utf-8",
    )
    assert (done.returncode, done.stdout.count(": ok")) == (0, 4), done.stdout + done.stderr
    assert "\x1b" not in done.stdout


def test_help_names_every_command_on_one_screen():
    lines = str(Session(COMMANDS).execute("help").outcome).splitlines()
    assert len(lines) <= 21  # The line that was typed, the prompt and the toolbar take three.
    assert max(map(len, lines)) <= 80
    assert set(COMMANDS) <= set(" ".join(lines).split())
