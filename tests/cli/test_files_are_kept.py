"""No file is replaced unasked, garbled or left half written, on this or another system."""

import codecs
import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from rich import console

import abduce
from abduce.cli import main, terminal
from abduce.support import files

ABDUCE = [sys.executable, "-c", "import sys, abduce.cli; sys.exit(abduce.cli.main())"]
UNTIDY = 'variable Leak   "{0}"\nprior Leak:0.25  # {0}\n'
TIDY = 'variable Leak "{0}"\nprior Leak: 0.25  # {0}\n'
MARKED = [("utf-8", ""), ("utf-8", "\ufeff"), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff")]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cases.csv").write_text("xray\nyes\n")


def shell(command):
    return ["asia", "-c", command]


SAMPLE = ["sample", "asia", "-n", "3", "-o"]
SCORE = ["score", "asia", "cases.csv", "--target", "lung", "-o"]


@pytest.mark.parametrize(
    ("name", "call", "asking"),
    [
        ("a.csv", [*SAMPLE, "a.csv"], " --force"),
        ("a.csv.gz", [*SCORE, "a.csv.gz"], " --force"),
        ("a b.svg", shell("graph a b.svg"), " replace"),
        ("a.dot", shell('graph "a.dot"'), " REPLACE"),
        ("a.html", shell("report a"), " replace"),
        ("a.html", shell("report a.html about lung"), " replace"),
    ],
)
def test_a_file_is_replaced_only_when_asked(name, call, asking, capsys):
    Path(name).write_text("mine")
    assert main(call) == 1
    assert asking.lower() in capsys.readouterr().err
    assert Path(name).read_text() == "mine"
    asked = [*call, "--force"] if "force" in asking else [*call[:-1], call[-1] + asking]
    assert main(asked) == 0
    assert "lung" in files.read_bytes(name).decode()


def test_python_asks_in_the_same_way():
    asia = abduce.load("asia")
    case = abduce.Consultation(asia)
    writers = {
        "a.bif": lambda path, **how: abduce.save(asia, path, **how),
        "a.csv": lambda path, **how: abduce.write_cases({"lung": ["no"]}, path, **how),
        "b.csv": lambda path, **how: abduce.score_file(asia, "cases.csv", "lung", path, **how),
        "a.html": case.report,
        "a.svg": case.graph,
    }
    for name, write in writers.items():
        Path(name).touch()
        write(name)
        Path(name).write_text("mine")
        with pytest.raises(abduce.AbduceError, match="replace=True"):
            write(name)
        assert Path(name).read_text() == "mine"
        write(name, replace=True)
        assert "lung" in files.read_bytes(name).decode()


def test_a_variable_may_be_called_replace():
    Path("a.kb").write_text("variable replace\nprior replace: 0.5\n")
    Path("a.html").write_text("mine")
    assert main(["a.kb", "-c", "report a.html about replace"]) == 1
    assert main(["a.kb", "-c", "report a.html replace about replace"]) == 0


def test_a_file_that_appears_meanwhile_is_kept():
    with pytest.raises(abduce.AbduceError, match="exists"), files.writing("a.csv") as stream:
        stream.write("ours")
        Path("a.csv").write_text("theirs")
    assert Path("a.csv").read_text() == "theirs"


def test_a_consultation_that_draws_runs_again(capsys):
    Path("a.consult").write_text("> load asia\n> graph a.svg\n> P(smoke)\n")
    assert main(["replay", "a.consult", "--update"]) == main(["replay", "a.consult"]) == 0
    assert not capsys.readouterr().err
    Path("a.svg").write_text("mine")
    assert main(["replay", "a.consult"]) == main(["-c", "run a"]) == 0
    printed = capsys.readouterr()
    assert "a.svg already exists" in printed.err
    assert "was kept" in printed.out and "0.5000" in printed.out
    assert Path("a.svg").read_text() == "mine"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("codec", "mark", "word"),
    [
        *((*each, "Утечка é") for each in MARKED),
        ("cp1252", "", "Ölverlust"),
        ("cp1251", "", "Утечка"),
        ("cp1253", "", "Διαρροή"),
    ],
)
def test_fmt_writes_as_it_read(codec, mark, word, line_end):
    def saved(text):
        return (mark + text.format(word).replace("\n", line_end)).encode(codec)

    Path("A.KB").write_bytes(saved(UNTIDY))
    assert main(["fmt", "."]) == 0
    assert Path("A.KB").read_bytes() == saved(TIDY)


def test_fmt_takes_no_part_of_a_letter_for_a_space(capsys):
    mixed = "variable   A  # voilà\n".encode() + "# é\n".encode("cp1252")
    Path("a.kb").write_bytes(mixed)
    assert main(["fmt", "a.kb"]) == 1
    assert "save it as UTF-8" in capsys.readouterr().err
    assert Path("a.kb").read_bytes() == mixed


@pytest.mark.parametrize(("codec", "mark"), [*MARKED, ("cp1251", "")])
def test_update_writes_as_it_read(codec, mark):
    text = f"{mark}# Утечка\r\n> load asia\r\n  Old.\r\n> P(smoke)\r\n"
    Path("a.CONSULT").write_bytes(text.encode(codec))
    assert main(["replay", ".", "--update"]) == 0
    now = Path("a.CONSULT").read_bytes().decode(codec)
    assert now.startswith(f"{mark}# Утечка\r\n> load asia\r\n")
    assert now.endswith("= 0.5000   prior\r\n")


def test_update_leaves_a_file_that_cannot_hold_the_bars(capsys):
    Path("a.consult").write_bytes(data := "# Утечка\n> load asia\n> beliefs\n".encode("cp1251"))
    assert main(["replay", "a.consult", "--update"]) == 1
    assert "save it as UTF-8" in capsys.readouterr().err
    assert Path("a.consult").read_bytes() == data


def test_learn_keeps_the_experts_words():
    Path("a.kb").write_bytes(TIDY.format("Утечка").encode("cp1251"))
    Path("leaks.csv").write_text("Leak\nyes\nno\n")
    assert main(["learn", "leaks.csv", "--kb", "a.kb", "-o", "a.kb", "--force"]) == 0
    assert Path("a.kb").read_text("cp1251").count("Утечка") == 2


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_no_draft_survives_a_signal(name):
    with subprocess.Popen([*ABDUCE, "sample", "asia", "-n", "1000000000", "-o", "a.csv"]) as run:
        while run.poll() is None and not list(Path().glob(".a.csv*")):
            time.sleep(0.01)
        run.send_signal(signal.Signals[name])
    assert run.returncode == -signal.Signals[name]
    assert [each.name for each in Path().iterdir()] == ["cases.csv"]


def test_output_can_be_thrown_away():
    assert main([*SAMPLE, os.devnull]) == main([*SCORE, os.devnull]) == 0
    assert main(["learn", "cases.csv", "--kb", "asia", "-o", os.devnull]) == 0
    assert Path(os.devnull).is_char_device()


def test_a_terminal_with_no_size_is_no_screen(monkeypatch):
    with Path("out").open("w") as nul:
        monkeypatch.setattr(nul, "isatty", lambda: True)
        monkeypatch.setattr(sys, "stdout", nul)
        monkeypatch.setattr(sys, "stderr", nul)
        assert main(shell("P(smoke)")) == 0
    assert Path("out").read_text() == "P(smoke = yes) = 0.5000   prior\n"


@posix
@pytest.mark.parametrize("is_legacy", [False, True])
def test_an_old_console_gets_no_codes(is_legacy, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(console, "detect_legacy_windows", lambda: is_legacy)
    reader, writer = os.openpty()
    with os.fdopen(reader, "rb", 0) as screen, os.fdopen(writer, "w", encoding="utf-8") as stream:
        terminal.show(abduce.Consultation(abduce.load("asia")).query("smoke"), stream)
        assert (b"\x1b" in screen.read(4096)) != is_legacy


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF16_LE + "# 上\r\nlung = yes\r\nevidence\r\n".encode("utf-16-le"),
        codecs.BOM_UTF16_BE + "lung = yes\nevidence".encode("utf-16-be"),
        b"lung = yes\r\n" + codecs.BOM_UTF8 + b"evidence\r\n\x1a",
    ],
)
def test_commands_as_windows_saves_them(data, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert main(["asia", "--json"]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["findings"] == {"lung": "yes"}
    Path("a.consult").write_bytes(data)
    assert main(["asia", "-c", "run a", "-c", "expect lung ~ 1"]) == 0


def test_the_language_server_exits_cleanly():
    calls = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}}},
        {"id": 2, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = (json.dumps({"jsonrpc": "2.0", **each}) for each in calls)
    sent = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    run = subprocess.run([*ABDUCE, "lsp"], input=sent.encode(), capture_output=True, timeout=60)
    assert (run.returncode, run.stderr) == (0, b"")
    assert b"capabilities" in run.stdout
