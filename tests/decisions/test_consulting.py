"""Decisions as a user meets them: commands, files and mistakes."""

import json
from xml.etree import ElementTree

import pytest

import abduce
from abduce import cli, storage
from abduce.authoring.checker import check_text
from abduce.io.language.formatter import format_text
from abduce.shell import COMMANDS, Session
from abduce.support.errors import AbduceError, InvalidFile
from tests.decisions.diagrams import OIL
from tests.examples import ROOT, check_examples
from tests.lsp.test_completion import offered
from tests.shell.talk import Talk

UNORDERED = """\
variable Sky
prior Sky: 0.5
decision Look knowing Sky
decision Guess
utility Prize given Sky, Guess { yes, yes: 1; no, no: 1; otherwise: 0 }
"""


def consulting(text):
    return abduce.Consultation(storage.loads(text, "kb"))


def test_the_manual(tmp_path):
    assert check_examples("docs/decisions.md", tmp_path) > 5


def test_the_bundled_consultation_replays():
    assert not cli.main(["replay", str(ROOT / "kb" / "throat.consult")])


def test_raiffas_wildcatter():
    found = consulting(OIL).decide().to_json()
    assert (found["decision"], found["utility"]) == ("Test", pytest.approx(22.5))
    assert found["options"] == pytest.approx({"yes": 22.5, "no": 20})
    rules = {rule["option"]: rule["when"] for rule in found["policy"]["Drill"]}
    assert rules == {"yes": {"Seismic": ["closed", "open"]}, "no": {"Seismic": ["diffuse"]}}


def test_the_threshold_of_a_fee_is_its_value_and_the_lead():
    entries = consulting(OIL).sensitivity("Test").entries
    assert [(e.turn, e.option) for e in entries if e.description == "Fee(Test = yes)"] == [
        (-12.5, "no")
    ]


def test_a_finding_on_an_effect_waits_for_the_decision_and_the_case_is_kept():
    case = consulting(OIL)
    with pytest.raises(AbduceError, match="Seismic depends on the decision Test"):
        case.observe("Seismic", "open")
    assert not case.findings
    case.observe({"Test": "yes", "Seismic": "open"})
    assert case.decide().options["yes"] == pytest.approx(11.5 / 0.35 - 10)
    with pytest.raises(AbduceError, match="Seismic depends"):
        case.retract("Test")
    assert list(case.findings) == ["Test", "Seismic"]
    case.undo()
    assert case.decide().utility == pytest.approx(22.5)


def test_answers_follow_the_best_policy_and_say_so():
    case = consulting(OIL)
    assert case.query("Drill")["yes"] == pytest.approx(0.59)
    assert case.query("Drill", given={"Test": "no"})["yes"] == 1
    for result in case.query("Seismic"), case.overview(), case.why("Drill"):
        assert "best policy" in str(result)
        assert result.to_json()["following"] == ["Test", "Drill"]


def test_a_decision_can_be_set_or_have_an_option_ruled_out():
    case = consulting("decision D: a, b, c\nutility U given D { a: 3; b: 2; c: 1 }")
    case.rule_out("D", "a")
    assert (case.decide().options, case.query("D")["b"]) == ({"b": 2, "c": 1}, 1)
    case.do("D", "c")
    assert (case.decide().decision, case.decide().utility) == (None, 1)


def test_gates_readings_and_hundreds_of_findings_bear_on_a_decision():
    signs = "".join(
        f"variable S{at}\nnoisy-or S{at} {{ Ill: 0.00001; leak: 0.001 }}\n" for at in range(150)
    )
    case = consulting(
        f"variable Ill\nprior Ill: 0.1\n{signs}variable T: real\ndecision Treat\n"
        "gaussian T given Ill { yes: 39 sd 1; no: 37 sd 1 }\n"
        "utility U given Treat, Ill { yes, yes: 10; yes, no: -5; no, *: 0 }"
    )
    case.observe({"T": 38.2, **{f"S{at}": "yes" for at in range(150)}})
    ill = case.query("Ill")["yes"]
    assert 0.3 < ill < 0.9
    assert case.decide().options == pytest.approx({"yes": 15 * ill - 5, "no": 0})


def test_utilities_follow_their_parameters():
    network = storage.loads("parameter fee = 5\n" + OIL.replace("-10;", "-2 * fee;"), "kb")
    assert not check_text(storage.dumps(network, "kb")[0]).diagnostics
    entries = abduce.Consultation(network).sensitivity("Test").entries
    assert [(e.turn, e.is_above) for e in entries if e.description == "fee"] == [(6.25, True)]
    assert "-2 * fee" in storage.dumps(network, "kb")[0]
    assert abduce.Consultation(
        network.with_parameters({"fee": 1})
    ).decide().utility == pytest.approx(30.5)


def test_decisions_in_no_order_are_named_and_the_rest_still_works():
    case = consulting(UNORDERED)
    for ask in case.decide, lambda: case.query("Guess"):
        with pytest.raises(AbduceError, match="Guess and Look are in no order"):
            ask()
    assert case.query("Sky")["yes"] == 0.5
    assert [each.code for each in check_text(UNORDERED).diagnostics] == ["unordered-decisions"]
    case.observe("Sky")
    assert case.decide().utility == 1


def test_a_policy_too_large_to_hold_is_refused():
    signs = [f"S{at}" for at in range(40)]
    case = consulting(
        "variable Ill\nprior Ill: 0.1\n"
        + "".join(f"variable {s}\ntable {s} given Ill {{ yes: 0.8; no: 0.3 }}\n" for s in signs)
        + f"decision Treat knowing {', '.join(signs)}\n"
        + "utility U given Treat, Ill { yes, yes: 10; yes, no: -5; no, *: 0 }"
    )
    with pytest.raises(AbduceError, match="the policy for Treat is too large to hold"):
        case.decide()
    case.observe(signs)
    assert (case.decide().best, case.query("Treat")["yes"]) == ("yes", 1)


@pytest.mark.parametrize(
    "old, new, line, said",
    [
        ("yes: -10", "yes: -10, 3", 12, "one number"),
        ("; no: 0 }", " }", 12, "no row for Test = no"),
        ("Test, Seismic", "Test, Sismic", 4, "no variable Sismic"),
        ("Test, Seismic", "Fee", 4, "Fee has none"),
        ("utility Fee", "utility Oil", 12, "declared twice"),
        ("Test: yes, no", "Test: yes, no knowing Drill", 6, "cycle"),
        ("prior Oil", "prior Test: 0.5, 0.5\nprior Oil", 5, "already has a decision"),
    ],
)
def test_mistakes_are_placed(old, new, line, said):
    with pytest.raises(InvalidFile) as caught:
        storage.loads(OIL.replace(old, new, 1), "kb")
    first = caught.value.diagnostics[0]
    assert (first.line, said in first.message) == (line, True), first


def test_the_new_words_are_still_names():
    text = "variable decision: utility, knowing\nvariable utility\ndecision -> utility\n"
    network = storage.loads(text + "decision knowing: decision, b knowing utility", "kb")
    assert dict(network.parents) == {
        "decision": (),
        "utility": ("decision",),
        "knowing": ("utility",),
    }


def test_check_and_fmt_leave_a_sound_diagram_alone():
    assert (check_text(OIL).diagnostics, format_text(OIL)) == ([], OIL)


@pytest.mark.parametrize(
    "typed, expected",
    [
        ("decision D knowing |", "Rain"),
        ("decision D: a, b knowing Rain, |", "Level"),
        ("decision D: a, b |", "knowing"),
        ('utility U "A label" given Rain, Level { yes, |', "low"),
    ],
)
def test_what_the_editor_offers(typed, expected):
    assert expected in offered(typed)[1]


def test_a_test_pays_for_its_setup_once():
    signs = "".join(
        f"variable {s} {{ cost 1; needs Trip }}\ntable {s} given Oil {{ dry: 0.2; *: 0.7 }}\n"
        for s in "AB"
    )
    case = consulting(f"setup Trip: 4\n{OIL}{signs}")
    assert [test.cost for test in case.next().tests] == [5, 5]
    case.observe("A")
    assert [test.cost for test in case.next().tests] == [1]


def test_a_component_may_hold_a_decision():
    well = OIL.replace("\n", "\n  ")
    case = consulting(f"component Well {{\n  {well}\n}}\nA = Well()\nB = Well()\n")
    assert case.decide().utility == pytest.approx(45)


def test_drawings_and_the_report(tmp_path):
    case = consulting(OIL)
    drawing = case.graph()
    assert ["Seismic", "Drill"] in drawing.to_json()["links"]
    assert drawing.document(".dot").count("diamond") == 2
    shapes = list(ElementTree.fromstring(drawing.document(".svg")).iter())
    assert sum(each.tag.endswith("polygon") for each in shapes) == 2
    assert sum(each.get("rx") == "0" for each in shapes) == 2
    case.report(tmp_path / "case.html")
    page = (tmp_path / "case.html").read_text()
    assert "expected utility 22.5\n  option" in page


def test_consult_carries_a_person_to_the_decisions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hidden = OIL.replace("Oil: dry, wet, soaking", "Oil: dry, wet, soaking { fault dry }")
    (tmp_path / "oil.kb").write_text(hidden)
    shell = Talk("load oil.kb")
    asked = shell.do("consult")["question"]
    assert (asked["kind"], asked["variable"], asked["advice"]["best"]) == (
        "decision",
        "Test",
        "yes",
    )
    assert shell.do("why")["utility"] == pytest.approx(22.5)
    assert shell.do("yes")["question"]["variable"] == "Seismic"
    assert "no advice without Seismic" in shell.text("skip")
    assert shell.do("skip")["conclusion"]["ending"] == "stopped"
    assert shell.do("consult", "diffuse")["question"]["advice"]["best"] == "no"
    assert "Best: Drill = yes" in shell.text("Seismic = closed")
    shell.do("no", "retract Drill", "consult", "yes", "save a")
    end = shell.do("consult")["conclusion"]
    assert (end["ending"], end["taken"]) == ("decided", {"Test": "yes", "Drill": "yes"})
    assert end["utility"] == pytest.approx((0.05 * -70 + 0.09 * 50 + 0.1 * 200) / 0.24 - 10)
    assert not cli.main(["replay", "a.consult"])


def test_consult_asks_the_tests_that_are_worth_their_cost_first():
    shell = Talk("load throat")
    best = shell.do("next")["tests"]
    assert shell.do("consult")["question"]["variable"] == best[0]["variable"] == "Cough"
    assert shell.do("why")["tests"] == best
    assert shell.do("skip")["question"]["variable"] == best[1]["variable"]
    assert shell.do("undo", "no")["question"]["variable"] == "Swab"
    assert "bits" in shell.do("stop", "consult faults")["question"]


def test_a_report_does_not_count_a_decision_among_the_findings(tmp_path):
    case = Talk("load throat", "Fever = yes", "Swab = yes", "Result = positive").consultation
    told = case.report(tmp_path / "case.html").explanation
    assert [row.variable for row in told.ledger] == ["Result", "Fever"]
    assert told.to_json() == case.why(full=True).to_json()


def test_no_command_fails_but_in_words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = Session(COMMANDS)
    asked = "diagnose;mpe;conflict;next Strep;why;engine;show Illness;graph;joint Course, Swab"
    asked += ";sensitivity Course = long;formula Reaction;independent Swab, Strep;decide;next"
    asked += ";P(Course = long | do(Treatment = watch));again Fever;repair Strep;plan;consult;stop"
    for line in ["load throat", "Fever = yes", "Swab = yes", "Treatment = watch", "Course = long"]:
        assert not isinstance(session.execute(line).outcome, AbduceError)
        for question in asked.split(";"):
            before = session.consultation.case
            outcome = session.execute(question).outcome
            assert str(outcome)
            assert outcome.to_json() is not None
            session.consultation.case = before


@pytest.mark.parametrize(
    "arguments",
    [
        "sample throat -n 5",
        "score throat c.csv --target Course",
        "learn --kb throat c.csv -o new.kb",
        "convert throat t.bif",
        "convert throat t.uai",
    ],
)
def test_what_cannot_hold_a_decision_says_so(arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.csv").write_text("Fever,Course\nyes,long\n")
    assert cli.main(arguments.split())
    assert "decision" in capsys.readouterr().err


XDSL = """<smile><nodes><decision id="D"><state id="a"/><state id="b"/></decision>
<utility id="U"><parents>D</parents><utilities>2 3</utilities></utility>
<utility id="V"><utilities>4</utilities></utility>
<mau id="W"><parents>U V</parents><weights>-1 2</weights></mau>
<maux id="X"><parents>W U</parents><expression>W^2 / (U - 1)</expression></maux></nodes></smile>"""


def test_xdsl_weighs_and_combines_utilities():
    assert abduce.Consultation(storage.loads(XDSL, "xdsl")).decide().options == {"a": 36, "b": 12.5}


@pytest.mark.parametrize(
    "old, new, said",
    [
        ("2 3<", "2<", "has 1 number, but needs 2"),
        ("-1 2", "-1", "a weight for each"),
        ("U - 1", "U - 2", "not finite"),
        ("W^2", "Max(W, 2)", "cannot be read"),
        ("U V<", "U D<", "D is none"),
        ("U V<", "U X<", "cycle"),
    ],
)
def test_unsound_utilities_in_xdsl_are_refused(old, new, said):
    with pytest.raises(InvalidFile, match=said):
        storage.loads(XDSL.replace(old, new), "xdsl")


def test_other_peoples_diagrams_have_their_known_answers(samples):
    folder = samples / "decisions"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        if "refuse" in expected:
            with pytest.raises(AbduceError):
                abduce.Consultation(abduce.load(folder / name)).decide()
            continue
        network = abduce.load(folder / name)
        for format in ("kb", "xdsl", "net", "dne", "xmlbif"):
            copy = storage.loads(storage.dumps(network, format)[0], format)
            assert abduce.Consultation(copy).decide().utility == pytest.approx(expected["utility"])
        advice = abduce.Consultation(network).decide()
        assert advice.utility == pytest.approx(expected["utility"]), name
        assert str(advice)
        if first := expected.get("first"):
            assert advice.decision == first["decision"]
            assert advice.options == pytest.approx(first["options"])
