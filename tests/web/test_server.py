"""The HTTP interface, against a server of the test's own on 127.0.0.1."""

import itertools
import json
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import uvicorn

import abduce
from abduce import cli, storage
from abduce.cli import serving
from abduce.shell import COMMANDS, Session, transcripts
from abduce.support import processes
from abduce.web import cases, server
from tests.web.client import Client

ENDLESS = "engine gibbs samples 100000000"


@pytest.fixture
def kb(tmp_path):
    (tmp_path / "private").mkdir()
    return shutil.copyfile(storage.locate("wet_grass"), tmp_path / "private" / "lawn.kb")


@pytest.fixture
def start(tmp_path, monkeypatch):
    """`start(kb)` starts a server, and gives `connect`. All keep their cases in one folder."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    running, clients = [], []

    def serve(kb):
        knowledge = cases.KnowledgeBase(storage.locate(str(kb)))
        app = server.application(cases.Cases(knowledge), "secret", "127.0.0.1")
        listener = serving._listener("127.0.0.1", 0)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token=secret"
        web = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        thread = threading.Thread(target=web.run, args=([listener],))
        thread.start()
        running.append((web, thread, knowledge))

        def connect(case=None):
            clients.append(client := Client(address, case))
            return client

        connect.knowledge = knowledge
        return connect

    yield serve
    for each in clients:
        each.close()
    for web, thread, knowledge in running:
        knowledge.deadline.set()
        web.should_exit = True
        thread.join()


def rain(user):
    node = user.post("/network")["nodes"][0]
    assert node["name"] == "Rain"
    return node["states"][0]["probability"]


def test_a_command_returns_what_json_prints(start, kb, capsys):
    lines = ["Grass = wet", "query Rain", "why Sprinkler", "next", "query Snow"]
    cli.main([str(kb), "--json", *(part for line in lines for part in ("-c", line))])
    printed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    user = start(kb)()
    assert [user.run(line) for line in lines] == printed[-len(lines) :]
    assert rain(user) == pytest.approx(0.3 * 0.82 / 0.4)


def test_nothing_is_served_without_the_token(start, kb):
    user = start(kb)()
    own = f"/api/cases/{user.case}"
    paths = ["/", "/?token=x", "/static/x/app.js", "/static/", f"{own}/report?token=secret"]
    for header, path in itertools.product(["", "Bearer ", "Bearer secre", "Bearer é"], paths):
        assert user.send(path, Authorization=header)[0] == 401
    assert user.send(own, b'{"command": "Rain = yes"}', Authorization="")[0] == 401
    assert rain(user) == pytest.approx(0.3)
    for path in ("/?token=secret", "/static/secret/app.js"):
        assert user.send(path, Authorization="")[0] == 200
        assert "default-src 'none'" in user.response.headers["content-security-policy"]
    assert user.send("/static/secret/../server.py")[0] == 404


def test_a_foreign_host_or_origin_is_refused(start, kb):
    user = start(kb)()
    own = f"127.0.0.1:{user.connection.port}"
    for host in ("example.test", "127.0.0.1.example.test", "[", ""):
        assert user.send("/api/cases", b"", Host=host)[0] == 403
    for origin in ("http://example.test", "null", "http://127.0.0.1:1", f"http://{own}.test"):
        assert user.send("/api/cases", b"", Origin=origin)[0] == 403
    assert user.send("/api/cases", b"", Origin=f"http://{own}")[0] == 200
    assert user.send("/api/cases", b"", Host=f"localhost:{user.connection.port}")[0] == 200


def test_no_command_or_upload_touches_a_file(start, kb, monkeypatch):
    monkeypatch.chdir(kb.parent)
    (kb.parent / "a.consult").write_text("Rain = yes\n")
    before = {each: each.read_bytes() for each in kb.parent.iterdir()}
    lines = ["load lawn.kb", "load car", "run a.consult", "save b.consult", "feed a.csv"]
    lines += ["reload", "resume", "report b.html", "graph b.svg", "SAVE a.consult replace"]
    named = {each.name for each in COMMANDS.values() if each.endings or each.uses_files}
    assert named <= {line.split()[0] for line in lines}
    user = start(kb)()
    for line in lines:
        assert user.run(line)["error"]["code"] == "no-files"
        reply = user.upload(f"{line}\nGrass = wet\n")
        # Without these the case would be another, so they are not passed over.
        assert ("error" in reply) == line.startswith(("run", "feed", "resume"))
        assert user.run("evidence")["findings"] == {"Grass": "wet"}
    assert {each: each.read_bytes() for each in kb.parent.iterdir()} == before


@pytest.mark.parametrize("name", ["car", "throat"])
def test_no_answer_tells_where_the_files_are(start, kb, tmp_path, name):
    shutil.copyfile(storage.locate(name), kb)
    user = start(kb)()
    lines = [line for each in COMMANDS.values() for line in each.examples]
    for line in lines if name == "car" else ["sensitivity Swab", "show Strep"]:
        reply = user.post("", command=line, text=True)
        assert tmp_path.name not in json.dumps(reply), line
        user.run("stop"), user.run("reset"), user.run("engine auto")
    kb.write_text('include "gone.kb"\nprior X: 2\n')
    status = user.get("status")
    assert "gone.kb" in status and "private" not in status.replace("\\n", "").replace(" ", "")
    assert tmp_path.name not in status + user.get("report") + user.get("consultation")


def test_a_case_that_cannot_be_stored_says_so_without_its_path(start, kb, tmp_path):
    user = start(kb)()
    shutil.rmtree(tmp_path / "state")
    error = user.run("Grass = wet")["error"]
    assert error["code"] == "unwritable" and tmp_path.name not in json.dumps(error)
    assert "Grass = wet" in user.get("consultation")


def test_bad_requests_are_refused_and_change_nothing(start, kb):
    user = start(kb)()
    own = f"/api/cases/{user.case}"
    for body in (b"", b"[]", b"{}", b'{"command": 1}', b"\xff", b"[" * 100_000):
        assert user.send(own, body)[0] == 400
    for line in ("Rain = yes\nsave x", "Rain = yes # \ud800", "Rain = yes #\0", "x" * 20_000):
        assert "error" in user.run(line)
    for other in ("0" * 32, "..", "x"):
        assert user.send(f"/api/cases/{other}", b'{"command": "reset"}')[0] == 404
    assert user.post("/account", variable=[])["error"]["code"] == "unknown-variable"
    assert len(user.post("/network", kept=[{}], around=3)["nodes"]) == 4
    assert "line 2" in user.upload("Grass = wet\nSnow = yes\n")["error"]["message"]
    assert user.upload("\n")["error"]["code"] == "empty"
    assert user.run("evidence")["findings"] == {}
    assert user.send(own, b" " * (server.LARGEST_BODY + 1))[0] == 413


def test_cases_and_their_changes_are_limited(start, kb, monkeypatch):
    for limit, value in {"MOST_CASES": 3, "MOST_OPEN": 1, "MOST_LINES": 2}.items():
        monkeypatch.setattr(cases, limit, value)
    connect = start(kb)
    first, second, _ = connect(), connect(), connect()
    assert json.loads(first.send("/api/cases", b"")[1])["error"]["code"] == "too-large"
    first.run("Grass = wet"), second.run("Grass = dry"), first.run("Neighbour = wet")
    assert first.run("reset")["error"]["code"] == "too-large"
    assert rain(second) == pytest.approx(0.3 * 0.18 / 0.6)
    assert rain(first) == pytest.approx(0.1968 / 0.2122)


def test_work_is_limited(start, kb, monkeypatch):
    user = start(kb)()
    user.run("Grass = wet")
    assert "error" not in user.run(ENDLESS)
    with monkeypatch.context() as patched:
        patched.setattr(cases, "LONGEST_WORK", 0.1)
        assert "limit of 0.1 seconds" in user.run("query Rain")["error"]["message"]
    user.run("engine auto")
    assert rain(user) == pytest.approx(0.615)


def test_a_slow_question_holds_up_nobody_else(start, kb, monkeypatch):
    monkeypatch.setattr(server, "MOST_OPEN", 2)  # Two threads.
    connect = start(kb)
    slow, other = connect(), connect()
    slow.run("Grass = wet"), slow.run(ENDLESS)
    impatient = [connect(slow.case) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        waiting = [pool.submit(each.run, "query Rain") for each in impatient]
        for _ in range(3):
            other.run("Grass = dry")
            assert rain(other) == pytest.approx(0.09)
        assert not any(each.done() for each in waiting)
        connect.knowledge.deadline.set()
    assert {each.result()["error"]["code"] for each in waiting} == {"stopping"}


def test_users_at_once_get_their_own_answers(start):
    connect, network = start("car"), abduce.load("car")
    signs = [name for name, effects in network.children.items() if not effects]
    findings = [(name, state) for name in signs for state in network.variables[name].states][:12]

    def consult(finding):
        user = connect()
        user.run("observe {} = {}".format(*finding))
        assert "error" not in user.run("why")
        return {node["name"]: node["states"] for node in user.post("/network")["nodes"]}

    with ThreadPoolExecutor(len(findings)) as pool:
        answers = list(pool.map(consult, findings))
    for finding, shown in zip(findings, answers, strict=True):
        alone = abduce.Consultation(network)
        alone.observe(*finding)
        for name, belief in alone.beliefs().items():
            assert {e["state"]: e["probability"] for e in shown[name]} == pytest.approx(belief)


def test_a_case_outlives_a_restart_in_the_middle_of_an_interview(start):
    user = start("car")()
    user.run("observe NoStart")
    first = user.run("consult")["question"]
    second = user.run("skip")["question"]
    third = user.run(abduce.load("car").variables[second["variable"]].states[0])["question"]
    assert len({each["variable"] for each in (first, second, third)}) == 3
    again = start("car")(user.case)
    for line in ("evidence", "why", "skip", "undo", "undo"):
        assert again.run(line) == user.run(line)
    assert again.run("undo")["question"] == first


def test_saving_reloads_and_keeps_the_case_or_the_old_network(start, kb):
    text, user = kb.read_text(), start(kb)()
    user.run("Grass = wet")
    kb.write_text(text.replace("Rain: 0.3", "Rain: 0.50"))
    assert rain(user) == pytest.approx(0.82 / (0.82 + 0.22))
    kb.write_text(text.replace("Rain: 0.3", "Rain: 3"))
    assert "lawn.kb:26" in json.loads(user.get("status"))["mistakes"]
    assert rain(user) == pytest.approx(0.82 / (0.82 + 0.22))
    kb.write_text(text.replace("Grass", "Turf"))
    status = json.loads(user.get("status"))
    assert not status["mistakes"] and "Grass = wet" in status["cautions"][0]
    user.run("Neighbour = wet")
    assert rain(start(kb)(user.case)) == pytest.approx(0.24 / 0.31)


def test_saving_an_included_file_reloads_too(start, kb):
    part = kb.with_name("part.kb")
    kb.write_text('include "part.kb"\nvariable Rain\nprior Rain: p\n')
    part.write_text("parameter p = 0.2\n")
    user = start(kb)()
    part.write_text("parameter p = 0.25\n")
    assert rain(user) == pytest.approx(0.25)


def test_a_download_replays_and_resumes(start, kb):
    user = start(kb)()
    for line in ("Grass = wet # at dawn", "why Rain", "Neighbour = dry", "undo", "query Snow"):
        user.run(line)
    saved = kb.with_name("case.consult")
    saved.write_text(text := user.get("consultation"), "utf-8")
    assert "61.5%" in text and cli.main(["replay", str(saved)]) == 0
    session = Session(COMMANDS)
    transcripts.run(session, saved)
    assert list(session.consultation.findings) == ["Grass"]
    before = user.case
    assert user.upload(text)["case"] != before
    assert rain(user) == pytest.approx(0.615) and "at dawn" in user.get("report")


def test_without_the_extra_it_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert cli.main(["serve", "car", "--port", "0", "--no-browser"]) != 0
    assert "'.[web]'" in capsys.readouterr().err


def test_blas_gets_its_threads_back_when_two_calls_overlap(monkeypatch):
    class Library:
        num_threads = 4

        def set_num_threads(self, count):
            self.num_threads = count

    library, entered, left = Library(), threading.Event(), threading.Event()
    monkeypatch.setattr(processes, "_blas", lambda: [library])
    second = threading.Thread(
        target=processes.on_one_thread, args=[lambda: (entered.set(), left.wait())]
    )
    processes.on_one_thread(lambda: (second.start(), entered.wait()))
    during = library.num_threads
    left.set(), second.join()
    assert (during, library.num_threads) == (1, 4)
