"""The bundled refrigeration plant, from the complaint to the repair."""

from itertools import product
from math import exp, prod

import pytest

import abduce
from abduce.cli import main
from tests.examples import ROOT

NETWORK = abduce.load("coldroom")
ONE_ROOM = {"TooWarm": "yes", "Dairy.Air": 9, "Meat.Air": 3}


def case_with(findings):
    case = abduce.Consultation(NETWORK)
    case.observe(findings)
    return case


def repaired():
    case = case_with(ONE_ROOM | {"Dairy.HeaterAmps": 0, "PanelLit": "yes"})
    case.repair("Dairy.HeaterDead")
    return case


def said(result):
    return " ".join(str(result).split())


def test_it_is_clean_and_its_consultation_replays():
    assert main(["check", "--strict", str(ROOT / "kb" / "coldroom.kb")]) == 0
    assert main(["replay", str(ROOT / "kb" / "coldroom.consult")]) == 0


def test_a_warm_room_by_enumeration():
    priors, warm, torn = (0.01, 0.008, 0.004, 0.005, 0.04), 0.0, 0.0
    for faults in product((0, 1), repeat=5):
        heater, fan, valve, probe, seal = faults
        clear = 0.998 * 0.1**heater * 0.6**fan * 0.75**seal
        cold = 0.9997 * 0.05**fan * 0.1**valve * 0.2**probe * 0.8**seal * (0.2 + 0.8 * clear)
        chance = prod(p if f else 1 - p for p, f in zip(priors, faults, strict=True)) * (1 - cold)
        warm, torn = warm + chance, torn + chance * seal
    case = case_with({"Dairy.Air": "9 °C", "PlantWeak": "no", "BreakerOut": "no"})
    assert case.query("Dairy.SealTorn")["yes"] == pytest.approx(torn / warm, abs=1e-12)


def test_with_the_whole_plant_weak_the_weather_is_worth_asking():
    """One compressor copes unless it is hot, so half a minute says where to look."""
    dirty, burnt = 1 - 0.994**6, [1 - exp(-1.5e-6 * hours) for hours in (20000, 8000)]
    down = [1 - (1 - each) * 0.985 for each in burnt]
    starved = 1 - (1 - 0.015 * 0.6 - 0.002) * (1 - 0.007 * 0.8)

    def blamed(hot):
        weak = first = 0.0
        for states in product((0, 1), repeat=6):
            breaker, choked, fan, short, one, two = states
            priors = zip((0.004, dirty, 0.006, starved, *down), states, strict=True)
            chance, on = prod(p if s else 1 - p for p, s in priors), 1 - breaker
            calm = (0.9 * 0.4**hot) ** (choked * on) * 0.15 ** (fan * on)
            normal = 0.995 * (0.2 * 0.4**hot) ** (choked * on) * 0 ** (fan * on)
            normal *= 0.85 ** (hot * on)
            pumping = normal + 0.8 * (calm - normal + 0.05 * (1 - calm))
            copes = on * (1 - one * two) * pumping * 0.1**short * 0.3 ** (hot * (one or two))
            weak, first = weak + chance * (1 - copes), first + chance * (1 - copes) * one
        return first / weak * burnt[0] / down[0]

    case = case_with({"TooWarm": "yes", "PlantWeak": "yes"})
    plant = case_with({"PlantWeak": "yes"})
    found = [plant.query("C1.Burnt", given={"HotDay": each})["yes"] for each in ("no", "yes")]
    assert found == pytest.approx([blamed(0), blamed(1)])
    assert found[1] > 3 * found[0]
    (asking,) = (each for each in case.plan().courses if each.step.variable == "HotDay")
    assert asking.expected_cost < case.plan(skip="HotDay").expected_cost


def test_learning_mends_a_wrong_strength_from_all_three_rooms():
    text = (ROOT / "kb" / "coldroom.kb").read_text("utf-8")
    wrong = abduce.loads(text.replace("HeaterDead: 0.9", "HeaterDead: 0.5"))
    learned = abduce.learn_parameters(wrong, abduce.sample(NETWORK, 5000))
    given = {"Veg.HeaterDead": "yes", "Veg.FanDead": "no", "Veg.SealTorn": "no"}
    iced = [abduce.Consultation(n).query("Veg.Iced", given=given)["yes"] for n in (wrong, learned)]
    assert iced == [pytest.approx(0.5, abs=0.01), pytest.approx(0.9, abs=0.08)]


def test_a_rival_that_is_ruled_out_is_no_reason_without_the_sign():
    reason = "“the dairy room is warm” speaks for it, and other causes have become less likely"
    assert reason in said(case_with(ONE_ROOM).why("Dairy.SealTorn"))


def test_after_a_repair_that_worked_why_explains_the_part_taken_out():
    case = repaired()
    case.observe("TooWarm", "no")
    assert "heater of the dairy room has failed (before the repair)” is" in said(case.why())[:90]
    assert case.why().posterior == pytest.approx(case.diagnose().repaired[0].probability)


def test_a_fault_that_stands_out_now_comes_before_the_repaired_one():
    case = repaired()
    case.observe("Veg.Mismatch")
    case.observe("Veg.Air", 12)
    assert case.why().variable == "Veg.ProbeOff"


def test_conflict_keeps_its_columns_beside_long_names():
    rows = [line for line in str(repaired().conflict()).splitlines() if "%" in line]
    assert rows
    assert {(row.count("%"), len(row)) for row in rows} == {(2, len(rows[0]))}


def test_ohms_may_be_spelt_out():
    for unit in ("MΩ", "Mohm", "MOhm"):
        assert case_with({"C1.Insulation": f"1 {unit}"}).findings["C1.Insulation"].state == "poor"
    with pytest.raises(abduce.AbduceError, match="not mohm"):
        case_with({"C1.Insulation": "1 mohm"})


def test_the_bill_gives_a_reading_with_its_unit():
    case = case_with(ONE_ROOM)
    job = case.troubleshoot()
    case.observe("Dairy.HeaterAmps", 0)
    assert [item.result for item in job.conclusion().items] == ["0 A"]


def test_the_report_of_a_finished_job_explains_the_part_taken_out(tmp_path):
    case = repaired()
    case.observe("TooWarm", "no")
    assert "explains Dairy.HeaterDead" in said(case.report(tmp_path / "job.html"))
    assert "has failed (before the repair)” is" in (tmp_path / "job.html").read_text("utf-8")


def test_the_grades_of_a_repaired_fault_are_dated_once():
    case = case_with({"TooWarm": "yes", "Bubbles": "yes", "OilStain": "yes"})
    case.repair("Charge")
    assert "leaked or the refrigerant is gone (before the repair)”" in said(case.why())
