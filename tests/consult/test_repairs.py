"""Repairs, what-ifs and second readings, as users meet them."""

import json

import numpy as np
import pytest

from abduce import Consultation
from abduce.model.distributions import Table
from abduce.shell import COMMANDS, Session
from abduce.shell.journal import commands
from abduce.support.errors import AbduceError
from tests.examples import check_examples
from tests.shell.talk import Talk

LINE = """
variable CableCut { fault; repair 40 }
variable ModemDead { fault; repair 15 }
variable Down { complaint; cost 1 }
variable CableTest { cost 5 }
prior CableCut: 0.02
prior ModemDead: 0.05
noisy-or Down { CableCut: 1; ModemDead: 1; leak: 0.001 }
noisy-or CableTest { CableCut: 0.95; leak: 0.02 }
"""
FAULTS = """
variable A { fault }
variable B { fault }
variable C { fault }
variable Y
prior A: 0.3
prior B: 0.2
prior C: 0.4
"""
STILL_DOWN = ["observe Down", "repair ModemDead", "observe Down"]


@pytest.fixture
def opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def open_(text, *lines):
        if text:
            (tmp_path / "own.kb").write_text(text)
        session = Session(COMMANDS)
        for line in ["load own.kb"] * bool(text) + list(lines):
            outcome = session.execute(line).outcome
            assert not isinstance(outcome, AbduceError), (line, outcome)
        return session

    return open_


def chance(session, line):
    return session.execute(line).to_json()["probability"]


def test_it_still_fails(opened):
    session = opened(LINE, *STILL_DOWN)
    assert chance(session, "P(CableCut)") == pytest.approx(0.02 / (0.02 + 0.98 * 0.001))
    assert chance(session, "P(CableCut | 2 findings, 1 repair)") == chance(session, "P(CableCut)")
    # What is still wrong accounts for the first failure too, so the modem is back at its prior.
    repaired = session.execute("diagnose").to_json()["repaired"]
    assert repaired == [{"variable": "ModemDead", "probability": pytest.approx(0.05)}]
    assert "Down = yes, before the repair of ModemDead" in str(session.execute("evidence").outcome)


def test_a_what_if_leaves_the_case_and_do_points_to_it(opened):
    session = opened(LINE, "observe Down")
    case, other = session.consultation.case, 1 - 0.98 * 0.999
    expected = other / (1 - 0.95 * (1 - other))
    assert chance(session, "P(Down | do(not ModemDead))") == pytest.approx(expected)
    advice = session.execute("do not ModemDead").outcome.help
    assert "`repair ModemDead`" in advice
    assert "do(ModemDead" in advice
    assert session.consultation.case is case


def test_damage_stays_done_but_need_not_have_been(opened):
    text = """variable Surge { fault }; variable Burnt { fault; repair 9 }
    prior Surge: 0.1; noisy-or Burnt { Surge: 0.9 }"""
    session = opened(text, "observe Burnt")
    assert chance(session, "P(Burnt | do(not Surge))") == 0
    session.execute("repair Surge")
    assert chance(session, "P(Burnt)") == 1


def test_both_readings_count(opened):
    session = opened(LINE, "observe CableTest", "again CableTest")
    hit = 1 - 0.05 * 0.98
    cut, whole = 0.02 * hit**2, 0.98 * 0.02**2
    assert chance(session, "P(CableCut)") == pytest.approx(cut / (cut + whole))
    session.execute("retract CableTest")
    assert commands(session.consultation.case) == ["observe CableTest = yes"]


def test_a_gate_and_its_table_agree(opened):
    gate = opened(FAULTS + "noisy-or Y { A: 0.7; B: 0.5; C: 0.2; leak: 0.1 }").consultation.network
    table = gate.replacing([Table.of("Y", gate.parents["Y"], gate.table("Y"))])
    found = []
    for case in Consultation(gate), Consultation(table):
        for fault in "AB":
            case.observe("Y")
            case.repair(fault)
        found.append(case.beliefs().flat)
    assert found[0] == pytest.approx(found[1])


def test_rules_and_conditions_keep_their_draws(opened):
    session = opened(FAULTS + "rule Y if at least 2 of (A, B, C)", "observe Y", "repair A")
    assert chance(session, "P(Y)") == pytest.approx(0.08 / (0.08 + 0.3 * (0.12 + 0.32)))
    session = opened(FAULTS + "noisy-or Y { A or B: 0.5; A and C: 0.9 }", "observe Y", "repair A")
    first, second = 0.44 * 0.5, 0.12 * 0.9
    assert chance(session, "P(Y)") == pytest.approx(0.2 * 0.5 / (first + second * 0.5))


def test_a_logistic_changes_as_little_as_it_can(opened):
    text = FAULTS + "logistic Y { A: odds * 9; base: 0.1 }"
    session = opened(text, "observe Y, A", "repair A")
    assert chance(session, "P(Y)") == pytest.approx(0.1 / 0.5)


HEAT = """variable Fan { fault }; variable Heat: real { cost 1 }; prior Fan: 0.1
gaussian Heat given Fan { yes: 90 sd 10; no: 60 sd 5 }"""


def test_a_real_variable_keeps_its_noise_until_it_is_read_again(opened):
    case = opened(HEAT, "observe Fan, Heat = 110", "repair Fan").consultation
    assert dict(case.query("Heat")) == pytest.approx({"mean": 70, "sd": 0}, abs=1e-6)
    case = opened(HEAT, "observe Heat = 72", "repair Fan").consultation
    before = case.diagnose().repaired[0].probability
    odds = 0.1 / 10 * np.exp(-(1.8**2) / 2) / (0.9 / 5 * np.exp(-(2.4**2) / 2))
    assert before == pytest.approx(odds / (1 + odds))
    assert case.query("Heat")["mean"] == pytest.approx(before * 51 + (1 - before) * 72)
    assert case.query("Heat", given={"Heat": 61})["mean"] == 61
    case.observe("Heat", 61)
    assert case.diagnose().repaired[0].probability == pytest.approx(before)


def test_the_past_is_saved_reloaded_and_taken_back(opened):
    lines = ["observe Down = yes, CableTest = no", "repair ModemDead = no", "observe Down = yes"]
    session = opened(LINE, *lines, "again CableTest", "save it.consult")
    case, expected = session.consultation.case, chance(session, "P(CableCut)")
    assert commands(case) == [*lines, "again CableTest = yes"]
    for other in opened(LINE, "run it.consult"), opened(LINE, *commands(case), "reload"):
        assert chance(other, "P(CableCut)") == pytest.approx(expected)
    for line in "retract ModemDead", "reset":
        session.execute(line)
        assert session.consultation.repairs == {}
        session.execute("undo")
        assert session.consultation.case is case


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("repair Down", "not-a-fault"),
        ("repair Modem", "unknown-variable"),
        ("repair CableCut = fine", "unknown-state"),
        ("repair ModemDead", "already-set"),
        ("do ModemDead", "already-set"),
        ("observe ModemDead", "impossible-evidence"),
        ("again CableTest", "no-finding"),
        ("again CableCut", "not-a-test"),
        ("formula CableCut", "not-applicable"),
    ],
)
def test_bad_input_keeps_the_case(opened, line, code):
    session = opened(LINE, *STILL_DOWN)
    case = session.consultation.case
    assert session.execute(line).outcome.code == code
    assert session.consultation.case is case


CAR = ["load car", "observe NoStart, NoCrank", "repair Battery", "observe NoStart, not NoCrank"]


@pytest.mark.parametrize(
    "line",
    [
        "beliefs",
        "mpe 2",
        "diagnose",
        "next",
        "consult",
        "conflict",
        "why",
        "why StarterBad",
        "why TankEmpty",
        "why PlugsBad",
        "independent StarterBad, TankEmpty",
        "sensitivity TankEmpty",
        "graph",
        "graph car.svg",
        "report car.html",
    ],
)
def test_no_helper_or_copy_shows_as_a_variable(opened, tmp_path, line):
    session = opened("", *CAR, "repair PumpBad", "observe NoStart")
    exchange = session.execute(line)
    assert not isinstance(exchange.outcome, AbduceError), exchange.outcome
    files = "".join(path.read_text() for path in tmp_path.glob("car.*"))
    shown = str(exchange.outcome) + json.dumps(exchange.to_json(), default=str) + files
    assert [each for each in ("\0", "u0000", "u{0}", "x00", "␀") if each in shown] == []
    if line.split()[0] in ("beliefs", "mpe", "next", "sensitivity"):
        assert "(before" not in shown


def test_sensitivity_agrees_with_moving_each_number(opened):
    lines = ["observe NoStart, Headlights = dim", "repair Battery", "observe GaugeEmpty"]
    case = opened("", "load car", *lines, "again not GaugeEmpty").consultation
    network, entries = case.case.base, case.sensitivity("StarterBad").entries
    assert {"NoCrank", "Battery", "Headlights", "GaugeEmpty"} <= {each.variable for each in entries}
    for entry in [each for each in entries if not each.parameter]:
        own = network.discrete(entry.variable)
        rows, at = own.rows.copy(), network.variables[entry.variable].state_index(entry.state)
        step = 1e-6 if entry.value < 1 else -1e-6
        rest = np.delete(rows[entry.row], at)
        rest -= step * (rest / rest.sum() if rest.any() else 1 / len(rest))
        rows[entry.row] = np.insert(rest, at, entry.value + step)
        moved = Consultation(network)
        moved.case = case.case.carried_to(network.replacing([own.with_rows(rows)]))[0]
        change = moved.query("StarterBad")["yes"] - case.query("StarterBad")["yes"]
        assert entry.derivative == pytest.approx(change / step, rel=2e-3, abs=1e-7), entry


def test_ten_repairs_under_a_gate_of_200_causes(opened):
    text = "".join(f"variable F{at} {{ fault }}; prior F{at}: 0.01\n" for at in range(200))
    text += f"variable Y; noisy-or Y {{ {'; '.join(f'F{at}: 0.8' for at in range(200))} }}"
    case = opened(text).consultation
    for at in range(10):
        case.observe("Y")
        case.repair(f"F{at}")
    case.observe("Y")
    expected = 0.01 * (1 - 0.2 * 0.992**189) / (1 - 0.992**190)
    assert case.beliefs().exact
    assert case.query("F50")["yes"] == pytest.approx(expected)


def test_the_page(tmp_path):
    assert check_examples("docs/actions.md", tmp_path) > 3


def test_a_repaired_part_is_explained_only_once_the_complaint_has_gone(tmp_path):
    case = Talk("load satellite").consultation
    case.observe({"Service": "down", "RecentLightning": "yes", "PowerLight": "dark"})
    case.repair("NoPower")
    case.observe({"Service": "down"})
    assert case.why().variable == case.report(tmp_path / "down.html").explains == "LnbDead"
    case.observe({"Service": "normal"})
    assert case.report(tmp_path / "up.html").explains == "NoPower"


def test_a_label_in_the_list_of_findings_wraps_in_its_column():
    case = Talk("load satellite").consultation
    case.observe({"PowerLight": "dark"})
    case.repair("NoPower")
    *_, first, second = str(case.evidence()).splitlines()
    assert second.index("failed") == first.index("The modem")
