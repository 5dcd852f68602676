"""A case through time, against the same case on a network that is unrolled by hand."""

import itertools
import math

import numpy as np
import pytest

import abduce
from abduce.inference.temporal import filter as filters
from abduce.io.cases.reader import read_cases
from abduce.io.language.reader import read
from abduce.model.dynamic import unrolled
from abduce.shell import COMMANDS, Session
from abduce.shell.journal import commands
from abduce.shell.transcripts import output_of
from abduce.support import files
from abduce.support.errors import AbduceError, ImpossibleEvidence
from tests.examples import check_examples
from tests.inference.test_temporal import (
    STUCK,
    TRACK,
    brute_force,
    random_network,
    reference_kalman,
)
from tests.model.test_dynamic import KINDS, WEAR


@pytest.fixture(params=["carried", "unrolled"])
def either_way(request, monkeypatch):
    if request.param == "unrolled":
        monkeypatch.setattr(filters, "MOST_STATES", 0)


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_entries_gives_the_unrolled_answers(seed, either_way):
    rng = np.random.default_rng(seed)
    network, weights = random_network(rng), {}
    case = abduce.Consultation(network)
    for _ in range(12):
        name, step = str(rng.choice(["X", "Y", "Z"])), int(rng.integers(case.now + 1))
        states, choice = network.variables[name].states, rng.integers(5)
        if choice < 2 and case.now < 3:
            case.step(int(choice) + 1)
        elif choice == 2:
            line = weights[name, step] = rng.random(len(states))
            chances = dict(zip(states, line, strict=True))
            case.at(step, lambda then, name=name, chances=chances: then.likelihood(name, chances))
        elif choice == 3 and weights.pop((name, step), None) is not None:
            case.at(step, lambda then, name=name: then.retract(name))
        else:
            weights[name, step] = np.eye(len(states))[1]
            case.observe(name, states[1], at=step)
    steps = case.now + 2
    assert case.beliefs().log_evidence == pytest.approx(
        math.log(brute_force(network, steps, weights))
    )
    for name, step in itertools.product(network.present, range(steps)):
        expected = pytest.approx(brute_force(network, steps, weights, (name, step)), abs=1e-9)
        assert list(case.query(name, at=step).values()) == expected
        assert case.history(name, steps - 1).array[step] == expected


def worn(shaking):
    case = abduce.Consultation(read(WEAR))
    case.feed({"Vibration": shaking})
    return case


def test_a_repair_keeps_what_was_learned_of_the_make(either_way):
    case = worn(["no", "yes", "yes"])
    cheap = case.query("Make")["cheap"]
    case.repair("Wear")
    case.step()
    assert case.query("Wear")["worn"] == pytest.approx(0.05 * cheap + 0.01 * (1 - cheap))
    assert case.history("Wear")[2]["ok"] == pytest.approx(1)
    assert case.history("Wear")[1] == pytest.approx(worn(["no", "yes", "yes"]).history("Wear")[1])


def test_do_holds_for_its_step_and_says_nothing_of_causes(either_way):
    case = abduce.Consultation(read(WEAR))
    case.step(2)
    case.do("Wear", "worn")
    case.step()
    assert case.query("Wear")["failed"] == pytest.approx(0.1)
    assert case.query("Make")["cheap"] == pytest.approx(0.4)


def test_the_onset_is_that_of_enumeration(either_way):
    shaking = ["no", "no", "yes", "no", "yes", "yes", "yes"]
    case = worn(shaking)
    faulty = 1 - case.history("Wear").array[:, 0]
    chances = np.diff(faulty, prepend=0) / faulty[-1]  # Wear never heals.
    (onset,) = case.mpe().onsets
    assert (onset.step, onset.probability) == (chances.argmax(), pytest.approx(chances.max()))


def test_why_groups_runs_and_stays_short():
    case = worn(["no"] * 7 + ["yes"] * 6)
    found = case.why()
    assert "Vibration at steps 7 to 12" in str(found)
    assert found.posterior == pytest.approx(1 - case.query("Wear")["ok"])
    assert found.rows[0].level == pytest.approx(1 - worn(["no"] * 7).query("Wear", at=12)["ok"])
    assert len(str(worn(["no", "no", "yes"] * 500).why()).splitlines()) <= 13


def test_the_present_of_reals_is_the_kalman_filters():
    readings, case = [0.5, 1.0, math.nan, 4.0], abduce.Consultation(read(TRACK))
    case.feed({"Seen": readings, "Push": ["yes", "no", "yes", "no"]})
    filtered, smoothed, _ = reference_kalman(readings, [0, 1, 0, 1])
    for step, (mean, cov) in ((3, filtered[3]), (1, smoothed[1])):
        expected = {"mean": mean[1], "sd": cov[1, 1] ** 0.5}
        assert dict(case.query("Speed", at=step)) == pytest.approx(expected, abs=1e-9)
    assert case.why("Speed").posterior == pytest.approx(filtered[3][0][1])
    case.step(2)  # Push is now hidden.
    assert case.query("Speed")["mean"] == pytest.approx(0.81 * filtered[3][0][1] + 0.95)
    with pytest.raises(AbduceError, match="depends on Push"):
        case.step(1000)
    assert case.now == 5


@pytest.mark.parametrize("seed", range(10))
def test_the_present_of_random_reals_is_the_unrolled_networks(seed):
    rng, text = np.random.default_rng(seed), "variable Y: real\ngaussian Y given A, C: A - C sd 1\n"
    for name in "ABC":
        parents = [f"previous {each}" for each in "ABC" if each == name or rng.random() < 0.5]
        mean = " ".join(f"{rng.normal():+.2f} * {each}" for each in parents)
        text += f"variable {name}: real\ninitial gaussian {name}: 1 sd 2\n"
        text += f"gaussian {name} given {', '.join(parents)}: 1 {mean} sd {10 ** rng.normal():f}\n"
    case, plain = (abduce.Consultation(each) for each in (read(text), unrolled(read(text), 5)))
    for step, reading in enumerate(rng.normal(size=5)):
        for each, name in ((case, "Y"), (plain, f"Y_{step}")):
            each.observe(name, reading)
            if step == 2:
                each.observe(name.replace("Y", "B"), 0.5)
        for name in "ABC":
            expected = dict(plain.query(f"{name}_{step}"))
            assert dict(case.query(name)) == pytest.approx(expected, abs=1e-9)
        case.step()


def test_every_kind_of_distribution_steps():
    case = abduce.Consultation(read(KINDS))
    case.observe("T", 10)
    case.step()
    assert case.query("T")["mean"] == pytest.approx(11)
    assert case.query("D")["yes"] == pytest.approx(0.1 * 0.5 * 0.5)


def test_what_is_possible_stays_possible_however_long_the_log():
    case = abduce.Consultation(read(STUCK))
    case.feed({"Y": ["no"] * 3000})
    case.observe("Z")
    assert case.query("X")["yes"] == 1
    case.step()
    assert case.beliefs().log_evidence == pytest.approx(math.log(0.35) + 3000 * math.log(0.1))


def test_an_impossible_row_is_named_and_nothing_is_entered():
    case = abduce.Consultation(read(WEAR))
    for rows, place in (
        (["ok", "worn", "ok", "ok"], 3),
        (["ok", "worn", "ok"], 3),
        (["failed"], 1),
    ):
        with pytest.raises(ImpossibleEvidence, match=f"case {place}: .* step {place - 1} "):
            case.feed({"Wear": rows})
    assert case.case.is_empty


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wear.kb").write_text(
        "parameter leak_ = 0.05\n" + WEAR.replace("leak: 0.05", "leak: leak_")
    )
    (tmp_path / "log.csv").write_text("Vibration\nno\n\nyes\nyes\n")
    session = Session(COMMANDS)
    for line in ("load wear.kb", "feed log.csv", "repair Wear", "step 3", "observe Vibration at 5"):
        assert not isinstance(session.execute(line).outcome, AbduceError)
    return session


def test_a_case_is_saved_reloaded_and_undone(session):
    def history():
        return session.consultation.history("Wear").array

    before = history()
    assert commands(session.consultation.case)[:2] == ["observe Vibration = no", "step 2"]
    for lines in (["save a", "reset", "run a"], ["reload"], ["set leak_ = 0.3", "undo"]):
        for line in lines:
            assert not isinstance(session.execute(line).outcome, AbduceError)
        assert history() == pytest.approx(before)
    session.execute("set leak_ = 0.3")
    assert history()[2, 0] > 2 * before[2, 0]


def test_reloading_follows_states_by_name(session, tmp_path):
    before = session.consultation.history("Wear").array
    text = (tmp_path / "wear.kb").read_text()
    (tmp_path / "wear.kb").write_text(
        text.replace("variable Vibration", "variable Vibration: no, yes")
    )
    session.execute("reload")
    assert session.consultation.history("Wear").array == pytest.approx(before)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("step 1000000000", "past the limit"),
        ("step 0", "1 or more"),
        ("step 1.5", "whole number"),
        ("observe Vibration at -1", "no step -1"),
        ("observe Vibration at 7", "has not come yet"),
        ("observe Wear = ok at 4, Wear = failed at 5", "at"),
        ("query Wear at 1000000000", "past the limit"),
        ("history Wear to -3", "no step -3"),
        ("diagnose at 2", "about the present"),
        ("sensitivity Wear = ok", "through time"),
        ('observe "previous Wear" = ok', "no variable"),
    ],
)
def test_a_refusal_keeps_the_case(session, line, said):
    case = session.consultation.case
    assert said in session.execute(line).outcome.message
    assert session.consultation.case is case


@pytest.mark.parametrize(
    "name", [n for n in COMMANDS if n not in ("help", "resume", "quit", "engine")]
)
def test_every_command_answers_or_refuses(session, name, either_way):
    session.execute("reload")
    for rest in ("", " Wear", " Wear = worn", " Wear, Make", " Vibration"):
        outcome = session.execute(name + rest).outcome
        assert "the past" not in str(outcome) + str(outcome.to_json())


def test_the_report_charts_the_fault(session, tmp_path):
    session.execute("report a.html")
    page = (tmp_path / "a.html").read_text()
    assert "<polyline" in page and "Vibration at step 5" in page and "\0" not in page


def test_the_manual(tmp_path):
    assert check_examples("docs/time.md", tmp_path) > 3


def test_diagnose_says_what_its_prior_is():
    found = worn(["yes", "yes"]).diagnose("Wear")
    assert "before this step's findings" in str(found)
    before = worn(["yes"]).query("Wear", at=1)
    assert [f.prior for f in found.faults] == pytest.approx([before[f.state] for f in found.faults])
    assert "this step" not in str(worn(["yes"]).diagnose("Wear"))


def test_a_drawings_prior_is_from_before_this_step(either_way):
    case = worn(["yes", "yes", "no"])
    before = abduce.Consultation(unrolled(read(WEAR), 3))
    before.observe(["Vibration_0", "Vibration_1"])
    bar = case.graph().scene.nodes["Wear"].headline
    assert bar.prior == pytest.approx(before.query("Wear_2")[bar.state])


def test_another_steps_answer_has_units_and_quotes_names():
    case = abduce.Consultation(
        read("""
        variable "Oil, low"
        variable Level: real { unit "m" }
        prior "Oil, low": 0.25
        initial gaussian Level: 2 sd 1
        gaussian Level given previous Level: 3 + previous Level sd 1
        """)
    )
    assert "5 m" in str(case.query("Level", at=1))
    said = str(case.answer({"Oil, low": "yes"}, at=1))
    assert said.startswith('P("Oil, low" = yes at step 1) = 0.2500')


def test_why_names_a_test_once_though_it_was_read_before_a_repair():
    case = abduce.Consultation(abduce.load("bearing"))
    case.feed({"Hot": ["no", "yes"] * 4})
    case.repair("Bearing")
    case.step()
    case.feed({"Hot": ["no", "yes"] * 4})
    rows = [line for line in str(case.why("Grease")).splitlines() if "other findings" in line]
    assert rows
    assert all("other findings on Hot at" in row for row in rows)


def test_why_is_about_the_likeliest_state_where_all_are_faults():
    text = """variable Mode: drip, block { fault drip, block }
    initial prior Mode: 0.3, 0.7
    table Mode given previous Mode { drip: 0.9, 0.1; block: 0.1, 0.9 }"""
    case = abduce.Consultation(abduce.loads(text))
    case.step()
    found = case.why("Mode")
    assert (found.states, found.posterior) == (("block",), pytest.approx(0.3 * 0.1 + 0.7 * 0.9))


def test_why_compares_two_through_time(either_way):
    case = worn(["no", "yes", "yes"])
    found = case.why("Wear", "worn", vs=("Wear", "failed"))
    beliefs = case.query("Wear")
    assert found.posterior == pytest.approx(beliefs["worn"])
    assert found.to_json()["versus"]["posterior"] == pytest.approx(beliefs["failed"])
    assert "Wear = failed is" in str(found)


@pytest.mark.parametrize("full", [False, True])
def test_why_not_names_what_speaks_against_it(either_way, full):
    case = worn(["yes"] * 2 + ["no"] * 4)
    found = case.why("Wear", against=True, full=full)
    assert "Against it: Vibration = no at steps 2 to 5." in " ".join(str(found).split())
    (row,) = found.to_json()["against"]
    weights = {("Vibration", at): np.eye(2)[int(at > 1)] for at in range(6)}
    healthy = brute_force(read(WEAR.replace("Make", "K")), 6, weights, ("Wear", 5))[0]
    assert row["after"] == pytest.approx(1 - healthy)
    assert "against" not in case.why("Wear").to_json()
    found = worn(["yes"] * 4).why("Wear", against=True)
    assert found.against == [] and "in fact" in str(found)


def test_why_not_keeps_a_row_for_a_fall_that_larger_rises_would_hide():
    case = worn(["no", "yes"] * 6)
    found = case.why("Wear", against=True)
    assert len(found.against) == 2 and all(row in found.rows for row in found.against)
    assert {run.finding.state for row in found.against for run in row.runs} == {"no"}


@pytest.mark.parametrize("steps", [0, 2])
@pytest.mark.parametrize(
    ("text", "name", "asked", "refusal"),
    [
        (WEAR, "Wear", {"vs": "Make", "against": True}, "goes with neither"),
        (WEAR, "Wear", {"vs": "Make", "full": True}, "goes with neither"),
        (WEAR, "Wear", {"vs": "Wear"}, "are the same"),
        (TRACK, "Speed", {"against": True}, "nothing speaks against it"),
        (TRACK, "Speed", {"vs": "Push"}, "no probability to compare"),
    ],
)
def test_why_refuses_the_same_at_every_step(steps, text, name, asked, refusal):
    case = abduce.Consultation(read(text))
    for _ in range(steps):
        case.step()
    with pytest.raises(AbduceError, match=refusal):
        case.why(name, **asked)


def test_an_interview_ends_with_the_course_of_its_leading_fault():
    session = Session(COMMANDS)
    for line in ("load bearing", "observe Growl", "step", "consult"):
        session.execute(line)
    assert "it growls at step 0" in output_of(session.execute("stop"))


def test_the_end_of_a_long_interview_fits_a_screen_in_the_authors_words():
    session = Session(COMMANDS)
    for line in (
        "load bearing",
        f"feed {files.data_folder('kb') / 'bearing.csv'}",
        "step",
        "consult",
    ):
        session.execute(line)
    said = output_of(session.execute("stop"))
    assert "At step 14, “the races are pitted” is 93.1% likely." in said
    assert len(said.splitlines()) <= 24


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("Week,Vibration\n0,no\n,\n2,\n,\n,\n", 2),
        ("Week;Vibration\r\n0;no\r\n1;yes\r\n;\r\n", 1),
        ("Week,Vibration\n0,no\n,?\n", 1),
    ],
)
def test_a_spreadsheets_padding_is_no_step(text, last, tmp_path):
    (tmp_path / "log.csv").write_bytes(text.encode())
    case = abduce.Consultation(read(WEAR))
    case.feed(read_cases(tmp_path / "log.csv", log=True))
    assert case.now == last


def test_a_repair_at_an_earlier_step_is_listed(tmp_path):
    case = abduce.Consultation(abduce.load("bearing"))
    case.feed({"Growl": ["yes", "yes"]})
    case.step(2)
    case.repair("Bearing")
    case.step(5)
    lines = str(case.evidence()).splitlines()
    assert lines[:2] == ["it growls at steps 0 to 1", "repair Bearing at step 3"]
    case.report(tmp_path / "case.html")
    assert "<li>repair Bearing at step 3</li>" in (tmp_path / "case.html").read_text()
