"""Every kind of network, through every command and interface.

A cell works and agrees with the kind's twin, or else is listed here as refused and has a remedy.
"""

import asyncio
import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

import abduce
from abduce.cli import SUBCOMMANDS, main
from abduce.inference import methods
from abduce.shell import COMMANDS, Session, filing, transcripts
from abduce.support.files import FORMATS
from abduce.support.result import json_line
from tests.kinds import LINKS, Kind

FILES = """
    tables gates rules conditions logistic reals tree gates-components tables-decisions
    reals-components-decisions gates-time rules-components-time logistic-time reals-time-drift
""".split()  # noqa: SIM905
CASES = """
    tables-set tables-repair gates-again rules-repair logistic-repair reals-sensor-repair
    tree-repair conditions-components-repair gates-decisions-repair
    conditions-components-set-time-repair
""".split()  # noqa: SIM905

HIDDEN = re.compile(r"\x00|\\x00|\\u0000|\\u\{0|\ufffd|\bnan\b|Traceback")
"""The names of helpers hold a NUL."""


def a(kind):
    return kind.chance(A=True)


def about_a(found):
    return next(each for each in found if each["variable"] in ("A", "A.Bad"))


def first(data):
    return next(iter(data["beliefs"].values()))["yes"]


def mode(kind):
    return max(kind.chance(A=x, B=y) for x in (True, False) for y in (True, False))


def likeliest(kind):
    worlds = [(x, y, z) for x in (True, False) for y in (True, False) for z in (True, False)]
    return max(kind.chance(A=x, B=y, Sign=z) for x, y, z in worlds)


def sign(kind):
    return kind.chance(Sign=True)


def after_sign(kind):
    return kind.chance(kind.twin()[1] | {"Sign": True}, A=True)


def without(kind, *names):
    seen = {name: value for name, value in kind.twin()[1].items() if name not in names}
    return kind.chance(seen, A=True)


def had_a_been_sound(kind):
    down = LINKS[kind.name.split("-")[0]][1]
    worlds = [(x, y) for x in (True, False) for y in (True, False) if down(x, y)]
    return sum(kind.chance(A=x, B=y) * down(False, y) / down(x, y) for x, y in worlds)


def by_rate(data):
    return next((each["derivative"] for each in data["entries"] if each["parameter"] == "rate"), 0)


def slope(kind):
    rate, nudge = 0.3 if kind.has("set") else 0.2, 1e-6
    high, low = (kind.chance(rate=rate + each, A=True) for each in (nudge, -nudge))
    return 0 if kind.has("tree") else (high - low) / (2 * nudge)


PAST = "time again repair"

# A line; who refuses it (`!time` is every kind without time, and `a+b` one with both); and where a
# number comes out, how to read it and what the twin makes it.
QUESTIONS = [
    ("evidence", ""),
    ("query $A", "", first, a),
    ("beliefs", "", lambda d: d["beliefs"]["Sign"]["yes"], sign),
    ("P($A, not $B)", "", "probability", lambda k: k.chance(A=True, B=False)),
    ("P(Down | do(not $A))", "decisions+!repair", "probability", had_a_been_sound),
    ("joint $A, Down", "", lambda d: d["joint"][0]["probability"], a),
    ("why", ""),
    ("why $A", "", "posterior", a),
    ("why not $A in full", "", "posterior", a),
    ("why $A vs $B", ""),
    ("independent $A, Sign", "", "independent", lambda k: False),
    ("independent $B, Sign given Down", "", "independent", lambda k: k.has("repair")),
    ("expect $A > 0.01", "", "actual", a),
    ("history $A", "!time", lambda d: d["history"][-1]["beliefs"]["yes"], a),
    ("diagnose all", "", lambda d: about_a(d["faults"])["probability"], a),
    ("next", ""),
    ("decide", "!decisions repair", "utility", lambda k: max(-4, -10 * a(k))),
    ("plan", "tree decisions+!repair"),
    ("consult", ""),
    ("mpe 2", "", lambda d: d["explanations"][0]["probability"], likeliest),
    ("map $A, $B", "", lambda d: d["explanations"][0]["probability"], mode),
    ("conflict", ""),
    ("coverage samples 5", "time again"),
    ("show", ""),
    ("show Down", ""),
    ("graph", ""),
    ("graph drawn.svg", ""),
    ("importance Sign", "again tree+repair", "probability", sign),
    ("sensitivity $A", "time", by_rate, slope),
    ("formula $A", f"{PAST} logistic", "value", a),
    (
        "bounds $A",
        f"{PAST} logistic",
        "high",
        lambda k: k.chance(rate=0.2 if k.has("tree") else 0.4, A=True),
    ),
    ("engine", ""),
    ("messages", f"{PAST} reals tree"),
    ("report case.html", ""),
    ("help", ""),
]
# Here the number is P(A) afterwards, and `undo` must then bring the case back.
CHANGES = [
    ("observe Sign", "tree+repair", after_sign),
    ("do Sign = no", "again", a),
    ("repair $A", "decisions+!repair", lambda k: 0),
    ("again Down", "decisions+!repair", None),
    ("set rate = 0.25", "tree", lambda k: k.chance(rate=0.25, A=True)),
    ("retract Down", "", lambda k: without(k, "Down")),
    ("reset", "", lambda k: 0.2),
    ("step", "!time", lambda k: 0.1 + 0.85 * a(k)),
    ("feed log.csv", "!time", lambda k: 0.1 + 0.85 * after_sign(k)),
    ("reload", "", a),
    ("load $FILE", "", lambda k: 0.2),
]
BY_THEMSELVES = {"undo", "save", "run", "resume", "quit"}
EXACT = {"auto", "junction-tree", "polytree", "conditioning", "enumeration", "gaussian"}


def is_refused(kind, rule):
    return any(
        all(kind.has(word.lstrip("!")) != word.startswith("!") for word in each.split("+"))
        for each in rule.split()
    )


@pytest.fixture
def kind(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    kind = Kind(request.param)
    Path(kind.file).write_text(kind.text)
    Path("log.csv").write_text("Sign\nyes\n?\n")
    return kind


every_file = pytest.mark.parametrize("kind", FILES, indirect=True)
every_case = pytest.mark.parametrize("kind", FILES + CASES, indirect=True)


def checked(kind, line, rule, data, text):
    assert not HIDDEN.search(text + json.dumps(data)), line
    assert ("error" in data) == is_refused(kind, rule), (line, text)
    if "error" in data:
        assert data["error"].get("help"), line
        return None
    return data


def say(session, kind, line, rule=""):
    exchange = session.execute(kind.spelt(line).replace("$FILE", kind.file))
    data = json.loads(json_line(exchange.to_json()))
    return checked(kind, line, rule, data, transcripts.output_of(exchange))


def opened(kind):
    session = Session(COMMANDS)
    for line in ("load $FILE", *kind.story):
        say(session, kind, line)
    return session


def agrees(kind, line, data, read=None, expected=None):
    if data and read:
        assert (data[read] if isinstance(read, str) else read(data)) == approx(expected(kind)), line


def test_no_command_is_left_out():
    tried = {re.split("[ (]", line)[0] for line, *_ in QUESTIONS + CHANGES}
    assert tried | BY_THEMSELVES == set(COMMANDS)
    tried = {"check", "fmt", "convert", "diff", "score", "sample", "learn", "evaluate", "replay"}
    assert tried | {"serve", "lsp"} == set(SUBCOMMANDS)


@every_case
def test_the_shell(kind):
    session = opened(kind)
    for line, rule, *number in QUESTIONS:
        agrees(kind, line, say(session, kind, line, rule), *number)
        for reply in ("why", "stop") if session.dialogue else ():
            say(session, kind, reply)
    assert not HIDDEN.search(Path("case.html").read_text() + Path("drawn.svg").read_text())
    assert not HIDDEN.search(transcripts.output_of(session.execute("query Pest")))

    say(session, kind, "save case.consult")
    assert main(["replay", "case.consult"]) == 0
    for line, rule, expected in CHANGES:
        if say(session, kind, line, rule):
            after = say(session, kind, "query $A")
            if expected:
                agrees(kind, line, after, first, expected)
            say(session, kind, "undo")
        agrees(kind, line, say(session, kind, "query $A"), first, a)

    # After a `load`, what is saved is the case itself and no longer the lines that were typed.
    say(session, kind, "save afresh.consult")
    other = Session(COMMANDS)
    say(other, kind, "run afresh.consult")
    agrees(kind, "run", say(other, kind, "query $A"), first, a)
    filing.keep_unsaved(other)
    say(other, kind, "quit")
    resumed = Session(COMMANDS)
    say(resumed, kind, "resume")
    agrees(kind, "resume", say(resumed, kind, "query $A"), first, a)


@every_case
def test_every_engine(kind):
    case, answered = opened(kind).consultation, set()
    for name in methods.NAMES:
        try:
            case.use_engine(name, None if name in EXACT else 3000)
            found = case.query(kind.spelt("$A"))
        except abduce.AbduceError as refusal:
            assert refusal.code in ("not-applicable", "unreliable"), name
            assert refusal.help and not HIDDEN.search(refusal.message), name
            continue
        assert found["yes"] == approx(a(kind), abs=1e-9 if found.exact else 0.07), name
        assert not HIDDEN.search(str(found) + json_line(found.to_json())), name
        answered.add(name)
    assert answered >= {"auto", "junction-tree", "conditioning", "likelihood-weighting", "adaptive"}


@every_case
def test_frames_and_notebooks(kind):
    pytest.importorskip("pandas")
    case, name = opened(kind).consultation, kind.spelt("$A")
    for result in (
        case.beliefs(),
        case.query(name),
        case.overview(),
        case.diagnose(everything=True),
    ):
        frame = result.to_frame()
        assert set(frame.variable) <= set(abduce.load(kind.file).present)
        assert frame[frame.variable == name].probability.iloc[0] == approx(a(kind))
    for drawn in (case, case.network, abduce.load(kind.file)):
        page = drawn._repr_html_()
        assert "<svg" in page and "Down" in page and not HIDDEN.search(page)


@every_case
def test_the_server(kind):
    pytest.importorskip("starlette")
    from abduce.web.cases import Cases, KnowledgeBase
    from abduce.web.server import application

    async def post(app, path, **body):
        headers = [(b"host", b"localhost"), (b"authorization", b"Bearer key")]
        scope = {"type": "http", "method": "POST", "path": path, "query_string": b""}
        asked, sent = asyncio.Queue(), asyncio.Queue()
        asked.put_nowait({"type": "http.request", "body": json.dumps(body).encode()})
        await app(scope | {"headers": headers}, asked.get, sent.put)
        assert sent.get_nowait()["status"] == 200
        return json.loads(sent.get_nowait()["body"])

    def started():
        return application(Cases(KnowledgeBase(Path(kind.file))), "key", "localhost")

    async def talk():
        app = started()
        path = f"/api/cases/{(await post(app, '/api/cases'))['case']}"
        for line in kind.story:
            assert "error" not in await post(app, path, command=line), line
        app = started()  # The case outlives the server.
        for line, rule, *number in QUESTIONS:
            if line != "consult":
                data = await post(app, path, command=kind.spelt(line))
                if line.endswith((".svg", ".html")):
                    assert data["error"]["code"] == "no-files"
                else:
                    agrees(kind, line, checked(kind, line, rule, data, ""), *number)

    asyncio.run(talk())


@pytest.fixture
def run(kind, capsys):
    def run(line, rule="", status=0):
        found = main(kind.spelt(line).replace("$FILE", kind.file).split())
        out, err = capsys.readouterr()
        assert not HIDDEN.search(out + err), line
        if is_refused(kind, rule):
            assert found == 1 and err.startswith("error[") and "help:" in err, (line, err)
            return None
        assert found == status, (line, out, err)
        return out or True

    return run


CANNOT_HOLD = {
    "kb": "",
    "bif": "reals time decisions",
    "xmlbif": "reals time",
    "net": "time",
    "xdsl": "reals",
    "dne": "reals time",
    "uai": "reals time decisions",
}


@every_file
def test_checking_and_converting(kind, run):
    run("check $FILE")
    if run("fmt $FILE", "tree"):
        run("fmt --check $FILE")
    for format, (ending, *_) in FORMATS.items():
        if not run(f"convert $FILE there{ending}", CANNOT_HOLD[format]):
            continue
        run(f"convert there{ending} {format}.kb")
        # UAI has numbers in place of names.
        run(f"diff $FILE {format}.kb", status=int(format == "uai"))
        if format != "uai":
            lines = [f"load {format}.kb", *kind.story, "query $A"]
            session = Session(COMMANDS)
            agrees(kind, format, [say(session, kind, line) for line in lines][-1], first, a)
    run("convert $FILE unrolled.kb --steps 2", "!time")


@every_file
def test_files_of_cases(kind, run):
    rows = [kind.readings, *[{"Down": "yes"}] * kind.has("time")]
    with Path("seen.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, kind.readings)
        table.writeheader()
        table.writerows(rows)
    *_, last = csv.DictReader(run("score $FILE seen.csv --target $A").splitlines())
    assert float(last[kind.spelt("$A=yes")]) == approx(a(kind))

    units = "-n 2 --sequences 1000" if kind.has("time") else "-n 2000"
    if not run(f"sample $FILE {units} -o drawn.csv", "decisions"):
        run("learn seen.csv --kb $FILE -o learnt.kb", "decisions")
        run("evaluate $FILE seen.csv --target Down", "decisions")
        return
    drawn = list(csv.DictReader(Path("drawn.csv").read_text().splitlines()))
    drawn = drawn[1::2] if kind.has("time") else drawn
    share = sum(row["Down"] == "yes" for row in drawn) / len(drawn)
    assert share == approx(kind.chance({}, Down=True), abs=0.05)

    units = "--sequence sequence" * kind.has("time")
    run(f"learn drawn.csv --kb $FILE -o learnt.kb {units}")
    session = Session(COMMANDS)
    learnt = [say(session, kind, line) for line in ("load learnt.kb", *kind.story, "query $A")]
    assert first(learnt[-1]) == approx(a(kind), abs=0.07)
    judged = json.loads(run(f"evaluate $FILE drawn.csv --target $A --json {units}"))
    assert judged["accuracy"] > 0.8


@pytest.mark.parametrize("kind", ["gates-time"], indirect=True)
def test_the_joint_belief_about_the_past_is_no_trail(kind):
    session = Session(COMMANDS)
    say(session, kind, "load $FILE")
    assert say(session, kind, "independent A, B")["independent"]
    say(session, kind, "step")
    say(session, kind, "independent A, B", "time")


def test_an_ascii_locale_takes_utf8(tmp_path):
    (tmp_path / "t.kb").write_text('variable T: real { unit "°C" }\ngaussian T: 37 sd 1', "utf-8")
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    start = "import sys; from abduce.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", start, "t.kb", "-c", "T = 38 °C", "-c", "save é"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | plain, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "T = 38 °C" in (tmp_path / "é.consult").read_text("utf-8")
