"""The Guided screen: what it is told to show, and then the page itself in Chromium."""

import random
import re

import pytest
from playwright.sync_api import expect

from abduce import storage
from abduce.cli import main
from abduce.shell import COMMANDS, Session
from abduce.support.errors import AbduceError
from abduce.views.account import told
from abduce.web import answers, guide
from abduce.web.cases import KnowledgeBase, ServedCase

PHONE = 390, 844
LINE = """
network "Line <b>one</b>"
variable CableCut { fault; repair 40; say "the cable is cut" }
variable ModemDead { fault; repair 15; say "the modem is dead" }
variable Down { complaint; cost 1; say "the line is down" }
variable CableTest "<img src=x onerror=alert(1)>" { cost 5 }
variable Level: low, fine "Signal level" { cuts low < -20 <= fine; unit "dBm"; range -90 .. 0 }
prior CableCut: 0.02
prior ModemDead: 0.05
noisy-or Down { CableCut: 1; ModemDead: 1; leak: 0.001 }
noisy-or CableTest { CableCut: 0.95; leak: 0.02 }
table Level given CableCut { yes: 0.9, 0.1; no: 0.1, 0.9 }
"""
DOWN = 1 - 0.98 * 0.95 * 0.999


@pytest.fixture
def line(tmp_path):
    (path := tmp_path / "line.kb").write_text(LINE, "utf-8")
    return path


@pytest.fixture
def case(tmp_path):
    return lambda kb: ServedCase(KnowledgeBase(storage.locate(str(kb))), tmp_path / "case.consult")


def act(served, act, variable=None, **more):
    answers.act(served, {"act": act, "variable": variable, **more})
    return guide.guide(served, {})


def entries(served):
    return [str(each) for each in served.session.consultation.case.entries]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kb", "complaint"), [("car", "NoStart"), ("asia", "dysp"), ("throat", "Nodes")]
)
def test_it_asks_what_the_shell_asks_and_ends_as_that_does(case, kb, complaint, seed):
    served, shell, chance = case(kb), Session(COMMANDS), random.Random(seed)
    for each in f"load {kb}", f"observe {complaint}", "consult":
        reply = shell.execute(each)
    step = act(served, "observe", complaint, state="yes")["step"]
    assert shell.question
    while asked := shell.question:
        assert step["variable"] == asked.name
        if chance.random() < 0.2 and asked.kind != "decision":
            said, shown = "skip", act(served, "skip", asked.name, kind=asked.kind)
        elif asked.kind == "repair":
            said, shown = "done", act(served, "repair", asked.name)
        else:
            said = chance.choice(step["choices"])["state"]
            shown = act(served, "observe", asked.name, state=said)
        reply, step = shell.execute(said), shown["step"]
    ending = reply.to_json()["conclusion"]
    assert step["ending"] == ending["ending"]
    if "bill" in ending:
        assert float(step["total"]) == ending["cost"]


@pytest.mark.parametrize("more", ["", "variable Hum { complaint }\nprior Hum: 0.5"])
def test_where_no_repair_has_a_cost_or_can_help_both_go_on_diagnosing(case, line, more):
    line.write_text(LINE + more if more else re.sub(r"repair \d+;", "", LINE), "utf-8")
    served = case(line)
    act(served, "observe", "Hum" if more else "Down", state="yes")
    act(served, "repair", "ModemDead")
    step = act(served, "observe", "Down", state="yes")["step"]
    asked = served.execute("consult").to_json()["question"]
    assert step["variable"] == asked["variable"] == "CableTest"
    assert "bits" in asked


def test_the_account_is_the_shells(case):
    served = case("car")
    shown = act(served, "observe", "NoStart", state="yes")
    headline, rows, closing = told(served.session.consultation.why())
    assert (shown["why"]["text"], shown["why"]["closing"]) == (headline, closing)
    assert [each["text"] for each in shown["why"]["rows"]] == [each.text for each in rows]


def test_an_answer_from_before_a_repair_is_changed_in_its_place(case, line):
    served = case(line)
    served.execute("# Mrs Lee, flat 4")
    act(served, "observe", "Down", state="yes")
    act(served, "repair", "ModemDead")
    act(served, "observe", "Down", state="yes")
    before = entries(served)
    with pytest.raises(AbduceError, match="cannot hold together"):
        act(served, "observe", "Down", state="no", entry=0)
    with pytest.raises(AbduceError, match="changed meanwhile"):
        act(served, "retract", "Down", entry=1)
    assert entries(served) == before
    shown = act(served, "retract", "Down", entry=0)
    assert entries(served) == ["repair ModemDead = no", "Down = yes"]
    assert shown["leading"]["rows"][0]["level"] == pytest.approx(0.02 / (1 - 0.98 * 0.999))
    assert "# Mrs Lee, flat 4" in served.lines and "reset" not in served.lines


def test_back_retraces_answers_skips_and_repairs(case, line):
    served = case(line)
    seen = [guide.guide(served, {}), act(served, "observe", "Down", state="yes")]
    seen.append(act(served, "skip", "CableTest", kind="test"))
    seen.append(act(served, "repair", "ModemDead"))
    seen.append(act(served, "observe", "Down", state="yes"))
    seen.append(act(served, "observe", "Level", reading="-30"))
    while back := seen.pop()["back"]:
        assert act(served, **back) == seen[-1]
    assert not seen and not entries(served)


@pytest.mark.parametrize("typed", ["-30.5", "-30,5", " -30.50 dBm "])
def test_a_reading_as_people_type_it(case, line, typed):
    (answer,) = act(case(line), "observe", "Level", reading=typed)["answers"]
    assert (answer["value"], answer["state"]) == ("-30.5 dBm", "low")


def test_an_upload_may_end_in_an_interview(case, line):
    served = case(line)
    for each in "observe Down", "consult":
        served.execute(each)
    assert act(served, "repair", "ModemDead")["step"]["kind"] == "check"
    assert not served.session.dialogue


def test_earlier_steps_can_be_changed_and_a_skip_lasts_one_step(case):
    served = case("bearing")
    first = guide.guide(served, {})["step"]["variable"]
    assert act(served, "skip", first, kind="test")["step"]["variable"] != first
    shown = act(served, "step")
    assert (shown["now"], shown["answers"], shown["back"]) == (1, [], {"act": "undo"})
    act(served, "observe", "Vibration", state="severe")
    (earlier,) = act(served, "step")["earlier"]
    assert earlier["when"] == "step 1"
    shown = act(served, "observe", "Vibration", state="rough", **earlier["place"])
    assert [each["state"] for each in shown["earlier"]] == ["rough"]
    assert act(served, **earlier["take_back"])["earlier"] == []


def test_a_network_without_faults_shows_what_moved(case, tmp_path):
    (path := tmp_path / "plain.kb").write_text(
        "variable Rain\nvariable Wet\nprior Rain: 0.2\ntable Wet given Rain { yes: 0.9; no: 0.1 }"
    )
    shown = act(case(path), "observe", "Wet", state="yes")
    assert shown["step"] == {"kind": "open"}
    assert shown["leading"]["rows"][0]["level"] == pytest.approx(0.18 / (0.18 + 0.08))


@pytest.mark.parametrize(
    "asked",
    [
        {},
        {"act": "load", "variable": "car"},
        {"act": "observe", "variable": "Level", "reading": "-30, Down"},
        {"act": "observe", "variable": "Level", "reading": "nan"},
        {"act": "observe", "variable": "Level", "reading": "-1,234"},
        {"act": "observe", "variable": "Down", "state": ["yes"]},
        {"act": "observe", "variable": "Down", "state": "yes", "at": 3},
        {"act": "skip", "kind": "test", "variable": "Down\nreset"},
        {"act": "retract", "variable": "Down", "entry": -1},
    ],
)
def test_a_bad_act_is_refused_and_changes_nothing(case, line, asked):
    with pytest.raises(AbduceError):
        answers.act(served := case(line), asked)
    assert served.lines == []


def press(page, name):
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    page.get_by_role("button", name=re.compile(f"^{name}")).click()


def asks(page, text):
    expect(page.locator("#step-title")).to_have_text(text)


def fetched(page, item):
    press(page, "Case")
    with page.expect_download() as saving:
        page.locator("#menu").get_by_text(item).click()
    return saving.value.path().read_text("utf-8")


def test_a_job_from_complaint_to_bill_through_a_restart(serve, visit, line):
    served = serve(line)
    page = visit(served.address, PHONE)
    press(page, "The line is down")
    asks(page, "Repair ModemDead")
    expect(page.locator(".fault").first).to_contain_text(f"The modem is dead {0.05 / DOWN:.1%}")
    press(page, "The cable is cut")
    expect(page.locator(".why .headline")).to_contain_text(f"cut” is {0.02 / DOWN:.1%} likely")
    press(page, "Skip this repair")
    page.reload()
    expect(page.locator(".answer").last).to_contain_text("Repair skipped")

    served.stop()
    expect(page.locator("#notices")).to_contain_text("The server does not answer")
    page.goto(serve(line).address)
    press(page, "ModemDead Repair skipped")
    press(page, "Take this back")
    for part, verdict in ("ModemDead", "It still fails"), ("CableCut", "It works"):
        asks(page, f"Repair {part}")
        press(page, "I have done it")
        asks(page, "Did the repair work?")
        press(page, verdict)
    asks(page, "It works.")
    expect(page.locator(".bill tfoot td")).to_have_text(str(15 + 1 + 40 + 1))
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE[0]

    assert "ModemDead" in fetched(page, "Download the report")
    (saved := line.with_suffix(".consult")).write_text(fetched(page, "Download as"), "utf-8")
    assert main(["replay", str(saved)]) == 0
    press(page, "Start a new case")
    asks(page, "What is wrong?")
    press(page, "Case")
    press(page, "Back to the previous case")
    asks(page, "It works.")

    other = visit(page.url, PHONE)
    asks(other, "What is wrong?")
    other.locator("#file").set_input_files(line)
    expect(other.locator("#notices")).to_contain_text("upload")
    other.locator("#file").set_input_files(saved)
    asks(other, "It works.")


def test_keyboard_readings_text_and_a_saved_knowledge_base(serve, visit, line):
    page = visit(serve(line).address, color_scheme="dark")
    keys, sheet = page.keyboard, page.get_by_role("dialog")
    asks(page, "What is wrong?")
    for key in "Tab", "Tab", "Tab", "Enter":
        keys.press(key)
    asks(page, "Repair ModemDead")
    expect(page.locator("#step-title")).to_be_focused()
    expect(page.locator("#spoken")).to_contain_text("Leading: The modem is dead")

    for key in *["Tab"] * 5, "Enter":
        keys.press(key)
    expect(sheet.locator(".found")).to_contain_text("<img src=x onerror=alert(1)>")
    expect(page.locator("#title")).to_have_text("Line <b>one</b>")
    assert page.locator("main img, b").count() == 0
    keys.type("SIGNAL\n")
    expect(sheet.get_by_label("Reading, from -90 to 0 dBm")).to_be_focused()
    keys.type("35\n")
    expect(sheet.get_by_role("alert")).to_contain_text("outside its range")
    keys.press("Home")
    keys.type("-\n")
    expect(page.locator(".answer").last).to_contain_text("-35 dBm")
    expect(page.locator("#step-title")).to_be_focused()
    cut = 0.02 * 0.9 / (0.02 * 0.9 + (DOWN - 0.02) * 0.1)
    expect(page.locator(".fault").first).to_contain_text(f"The cable is cut {cut:.1%}")

    line.write_text(LINE.replace("CableCut: 0.02", "CableCut: 2"), "utf-8")
    expect(page.locator("#notices")).to_contain_text("line.kb:8")
    expect(page.locator(".fault").first).to_contain_text(f"{cut:.1%}")
    line.write_text(LINE.replace("the cable is cut", "the wire is broken"), "utf-8")
    expect(page.locator(".fault").first).to_contain_text(f"The wire is broken {cut:.1%}")
    expect(page.locator("#notices")).to_be_empty()


def test_decisions(serve, visit):
    page = visit(serve("throat").address, PHONE)
    asks(page, "Is there a cough?")
    page.get_by_role("button", name="Yes").dblclick(delay=150)
    for question in "exudate", "fever", "Do a rapid antigen test":
        asks(page, re.compile(question))
        press(page, "Yes")
    # Once the test is made, `not_done` cannot be its result.
    expect(page.locator(".step .choice")).to_contain_text(["Positive", "Negative"])
    expect(page.locator(".step .choice")).to_have_count(2)
    press(page, "Positive")
    expect(page.locator(".choice.best")).to_contain_text("Antibiotic")
    strep, other = 0.15 * 0.2 * 0.6 * 0.7 * 0.85, 0.85 * 0.6 * 0.2 * 0.3 * 0.05
    expect(page.locator(".fault")).to_contain_text(f"{strep / (strep + other):.1%}")
    press(page, "The rapid antigen test The swab is positive")
    press(page, "Negative")
    expect(page.locator(".choice.best")).to_contain_text("Watch")
    press(page, "Finish now")
    asks(page, "Stopped early: a decision is still open.")
    press(page, "Carry on")
    press(page, "Watch")
    asks(page, "Antibiotic, or watchful waiting: you chose watch.")


def test_time(serve, visit):
    page = visit(serve("bearing").address, PHONE)
    press(page, "Rough")
    press(page, "Move on to step 1")
    expect(page.locator(".clock")).to_contain_text("Now at step 1")
    expect(page.locator(".chart")).to_contain_text("from step 0 to step 1")
    page.get_by_text("Earlier steps").click()
    page.locator(".answer").click()
    page.get_by_role("dialog").get_by_role("button", name="Severe").click()
    expect(page.locator(".why")).to_contain_text("it shakes hard at step 0")
