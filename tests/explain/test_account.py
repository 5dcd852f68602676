"""The short account: against brute force on random networks, and in words on known cases."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abduce
from abduce.explain import grouping
from abduce.explain.why import why
from abduce.inference.exact.engine import ExactEngine
from abduce.model.findings import by_name, likelihood
from abduce.shell import COMMANDS
from abduce.shell.session import Session
from abduce.support.errors import AbduceError
from abduce.support.numbers import percent
from tests import oracle, synthetic
from tests.benchmarks.diagnosis import ten_findings
from tests.explain import worked
from tests.explain.test_properties import correlated_causes, random_case
from tests.explain.worked import ASIA, GRASS, binary, prose, seen, with_gate

seeds = st.integers(0, 10**6)
FLAT_BATTERY = {"NoStart": "yes", "GaugeEmpty": "yes", "Headlights": "off"}


def short(network, target, text, **manner):
    name, _, state = target.partition("=")
    return why(ExactEngine(network), seen(network, text), name, state or None, **manner)


def consult(name, findings):
    case = abduce.Consultation(abduce.load(name))
    case.observe(findings)
    return case


def chance(network, findings, name, states):
    belief = oracle.posterior(network, by_name(findings), name)
    return sum(belief[network.variables[name].states.index(state)] for state in states)


def check(network, findings, result):
    """Every figure in the text is a query's answer, and no row misleads."""

    def query(some):
        own = chance(network, some, result.variable, result.states)
        return own / (own + chance(network, some, *result.versus)) if result.versus else own

    sides = (result.variable, result.states), result.versus
    relevant = [each for step in result.account for each in step.findings]
    assert sorted(each.name for each in relevant) == sorted(findings.keys() - {*result.irrelevant})
    assert len(result.account) <= 7
    above, figures = [], [query([]), query(findings.values()), *result.chances]
    assert (result.prior, result.posterior) == pytest.approx(figures[:2], abs=1e-11)
    for at, step in enumerate(result.account):
        below = [*above, *step.findings]
        assert step.probability == pytest.approx(query(below), abs=1e-11)
        figures += step.probability, *step.chances
        if result.versus:
            own = [chance(network, some, *side) for some in ([], below) for side in sides]
            assert [*result.prior_chances, *step.chances] == pytest.approx(own, abs=1e-11)
            figures += result.prior_chances
        if cause := step.cause:
            pair = [chance(network, s, cause.variable.name, cause.states) for s in (above, below)]
            assert [cause.before, cause.after] == pytest.approx(pair, abs=1e-11)
            figures += cause.before, cause.after, cause.final
            assert {*cause.clues} <= {*step.findings}
            for clue in cause.clues:
                led = chance(network, [*above, clue], cause.variable.name, cause.states)
                assert (led - cause.before) * (cause.after - cause.before) > 0
            final = chance(network, findings.values(), cause.variable.name, cause.states)
            assert cause.final == pytest.approx(final)
            if cause.is_rival and cause.after > cause.before:
                end = chance(network, relevant, cause.variable.name, cause.states)
                assert end > (cause.before + cause.after) / 2 - 1e-9
            if cause.is_rival:
                assert {f.name for f in cause.signs} <= network.descendants([cause.variable.name])
                usual = chance(network, [], cause.variable.name, cause.states)
                for sign in cause.signs:
                    assert chance(network, [sign], cause.variable.name, cause.states) > usual
        if not step.is_rest and (step.way or not result.versus):
            assert step.way == np.sign(query(below) - query(above)) != 0
            is_dismissed = any(each.explains_away for each in result.account[at + 1 :])
            assert is_dismissed or step.way * step.last > -math.log(1.1)
        above = below
    if turn := result.turn:
        changed = [each for each in (*findings.values(), turn.new) if each not in (turn.old, None)]
        assert turn.probability == pytest.approx(query(changed), abs=1e-11)
        figures += turn.probability, *turn.chances
        if result.versus:
            own = [chance(network, changed, *side) for side in sides]
            assert turn.chances == pytest.approx(own, abs=1e-11)
    printed = set(re.findall(r"[<>]?[\d.]+%", str(result)))
    figures += result.prior, result.posterior
    assert printed <= {">99.9%" if 0.999 < each < 1 else percent(each) for each in figures}
    check_words(prose(result), result, query)


def check_words(said, result, query):
    """The ratio is the likelihood ratio, and each claim of a direction is true."""
    if ratio := re.search(r"(over )?([\d.,]+) times (as common|rarer) with", said):
        before, after = (p / (1 - p) for p in (query([]), query(result.account[0].findings)))
        true = after / before if ratio[3] == "as common" else before / after
        printed = float(ratio[2].replace(",", ""))
        assert true >= 999 if ratio[1] else true == pytest.approx(printed, rel=0.17)
    if result.versus:
        ways = {*np.sign(np.subtract(result.chances, result.prior_chances))}
        assert "the findings speak for both" not in said or ways == {1}
        assert "the findings speak against both" not in said or ways == {-1}
        if first := re.match(r"[^(]*\(>?([\d.]+)%\) is more likely than", said):
            assert float(first[1]) == pytest.approx(100 * max(result.chances), abs=0.11)
        return
    assert "up from" not in said or result.posterior > result.prior
    assert "down from" not in said or result.posterior < result.prior
    for stance, way in ("for", 1), ("against", -1):
        if claim := re.search(rf"(\w+) = \w+ speaks? {stance} it", said):
            [row] = [s for s in result.account if claim[1] in by_name(s.findings)]
            assert row.way == way


@pytest.mark.parametrize("is_costly", [False, True])
def test_every_printed_probability_is_a_query(is_costly, monkeypatch):
    if is_costly:
        monkeypatch.setattr(grouping, "_MOST_FINDINGS", 0)
    causes = 0
    for seed in range(150):
        network, findings, target = random_case(seed, zeros=0.2 * (seed % 2))
        result = why(ExactEngine(network), findings, target, "s0", against=seed % 3 == 0)
        check(network, findings, result)
        causes += sum(step.cause is not None for step in result.account)
    assert causes >= 2


@given(seeds)
def test_a_comparison_gives_the_share_of_the_two(seed):
    network, findings, target = random_case(seed, zeros=0)
    other = [name for name in network.order if name not in findings][-1]
    result = why(ExactEngine(network), findings, target, "s0", versus=(other, "s1"))
    check(network, findings, result)
    sides = (target, ["s0"]), (other, ["s1"])
    assert result.chances == pytest.approx([chance(network, findings.values(), *s) for s in sides])


@given(seeds, st.sampled_from(["Y", "Y=no", "E", "E=no", "E U"]), st.sampled_from(["X", "X=no"]))
def test_nothing_is_explained_away_under_zero_or_positive_synergy(seed, about_rival, target):
    rng = np.random.default_rng(seed)
    by_x, by_y, synergy = rng.uniform(1, 8, 3)
    for factor in 1, synergy:
        rows = np.array([by_x * by_y * factor, by_x, by_y, 1])
        network = correlated_causes(rng, 0.95 * rows / rows[0])
        # Without their shared cause, both are roots, and so Y could be named as a rival.
        apart = binary(U=0.5, X=0.2, Y=0.2, E=("Y", 0.9, 0.1), C=("X Y", *0.95 * rows / rows[0]))
        for each in marked(network), apart:
            assert "away" not in prose(short(each, target, f"C {about_rival}"))


def marked(network):
    return network.replacing([], [replace(network.variables[n], faults=("yes",)) for n in "XY"])


@given(seeds)
def test_a_likely_rival_of_a_noisy_or_does_explain_away(seed):
    draw = np.random.default_rng(seed).uniform
    causes = binary(X=draw(0.01, 0.2), Y=draw(0.01, 0.2), E=("Y", 0.9, 0.001))
    network = with_gate(causes, "C", {"X": draw(0.6, 1), "Y": draw(0.6, 1)}, 0.01)
    result = short(network, "X", "C E")
    assert [(s.rival, s.explains_away) for s in result.account] == [(None, False), ("Y", True)]
    assert [trace.verdict for trace in result.traces] == ["explained-away"]
    check(network, seen(network, "C E"), result)


def test_a_fall_through_correlation_is_not_explaining_away():
    result = short(marked(worked.TRAP), "X", "C Y")
    assert result.posterior < short(worked.TRAP, "X", "C").posterior
    assert "away" not in prose(result)


def test_the_rival_is_a_fault_and_not_the_variable_in_between():
    result = consult("car", FLAT_BATTERY).why("TankEmpty")
    signs, rival = result.to_json()["account"]
    assert (signs["findings"], signs["rival"]) == (["GaugeEmpty", "NoStart"], None)
    assert (rival["findings"], rival["rival"]) == (["Headlights"], "Battery")
    assert rival["explains_away"] == ["GaugeEmpty", "NoStart"]
    assert "for it, but another cause, “the battery is flat”, explains that away" in prose(result)


@pytest.mark.parametrize(
    ("network", "target", "findings", "said"),
    [
        (GRASS, "S", "G N", "N = yes points to R = yes (92.7% likely), which partly explains"),
        (
            GRASS,
            "S",
            "G N=no",
            "by elimination: N = no speaks against R = yes (still 26.2% likely), another cause",
        ),
        (GRASS, "S", "G R", "R = yes explains away G"),
        (GRASS, "S", "G R=no", "R = no rules out another cause of G"),
        (
            GRASS,
            "G",
            "R",
            "for it. 40.0% before any findings ↑ to 82.0% R = yes Reasoning: causal. If R were "
            "no instead, it would be 22.0%.",
        ),
        (ASIA, "bronc", "xray", "points to smoke = yes (68.8% likely), which makes bronc"),
        (GRASS.intervened({"R": "yes"}), "S", "G", "before any findings, with R = yes set"),
    ],
)
def test_what_is_said(network, target, findings, said):
    assert said in prose(short(network, target, findings))


def test_a_comparison_shows_both_probabilities_and_the_rival_of_one():
    causes = binary(X=0.1, Y=0.1, Z=0.2, E=("Y", 0.9, 0.01))
    network = with_gate(causes, "C", {"X": 0.9, "Y": 0.9}, 0.01)
    result = short(network, "X", "C E", versus=("Z", None))
    check(network, seen(network, "C E"), result)
    assert "X = yes Z = yes 10.0% 20.0% before any findings" in prose(result)
    assert "E = yes points to Y = yes (98.9% likely), which explains away C = yes" in prose(result)
    assert "Y = yes, explains away the signs of X = yes" in prose(result)


def test_lesser_findings_that_add_up_name_a_rival_and_only_its_own_sign():
    rivals = {f"Y{at}": 0.03 for at in range(8)}
    signs = {f"E{at}": (f"Y{at}", 0.99, 0.001) for at in range(8)}
    causes = binary(X=0.03, **rivals | {"Y3": 0.05}, **signs)
    network = with_gate(causes, "C", dict.fromkeys(["X", *rivals], 0.9), 0.01)
    findings = " ".join(["C", *(f"{each}=no" for each in signs)])
    result = short(network, "X", findings)
    assert [step.rival for step in result.account] == [None, "Y3"]
    assert [each.name for each in result.account[1].cause.clues] == ["E3"]
    said = "E3 = no and 7 more findings speak against other causes, such as Y3"
    assert said in prose(result)


def test_a_rival_of_the_rival_is_told_in_the_same_row():
    causes = binary(X=0.05, Y=0.05, Z=0.02, F=("Z", 0.9, 0.001))
    network = with_gate(causes, "C", {"X": 0.9, "Y": 0.9}, 0.001)
    network = with_gate(network, "E", {"Y": 0.9, "Z": 0.9}, 0.001)
    assert short(network, "X", "C E").account[1].explains_away
    result = short(network, "X", "C E F")
    check(network, seen(network, "C E F"), result)
    assert "away" not in prose(result)


def test_a_weak_sign_that_points_to_a_rival_is_not_given_as_a_reason():
    network = with_gate(binary(X=0.01, Y=0.01), "C", {"X": 0.9, "Y": 0.9}, 0.001)
    network = with_gate(network, "E", {"X": 0.02, "Y": 0.9}, 0.001)
    assert short(network, "X", "E").posterior > 0.02
    result = short(network, "X", "C E")
    rows = [([each.name for each in step.findings], step.rival) for step in result.account]
    assert rows == [(["C"], None), (["E"], "Y")]
    check(network, seen(network, "C E"), result)


def test_a_report_is_named_as_one():
    report = likelihood(GRASS.variables["G"], {"yes": 0.9, "no": 0.01})
    said = prose(why(ExactEngine(GRASS), {"G": report}, "R"))
    assert "the report on G speaks for it" in said


def test_a_real_variable_has_an_account_of_its_mean():
    result = short(abduce.loads(worked.SENSORS), "Load", "Temp=41 Fan=on")
    gain = 0.3 * 100 / (0.3**2 * 100 + 1.5**2)
    assert result.to_json()["account"][-1]["mean"] == pytest.approx(50 + gain * (41 - 35))
    with pytest.raises(AbduceError, match="real variable"):
        short(abduce.loads(worked.SENSORS), "Fan=on", "Temp=41", versus=("Load", None))


def test_without_a_state_it_is_about_all_the_grades_and_never_about_absence():
    assert consult("car", FLAT_BATTERY).why("Battery").states == ("weak", "dead")
    assert short(worked.GRADED, "X", "C=no").state == "severe"  # It fell most.


def test_why_not_names_what_speaks_against_it():
    case = consult("car", {"NoStart": "yes", "GaugeEmpty": "no"})
    result = case.why("TankEmpty", against=True)
    assert result.posterior == pytest.approx(case.query("TankEmpty")["yes"])
    assert re.search(r"\(3.0%\), and “the gauge [^”]*” speaks against it", prose(result))


def test_alone_it_names_what_the_leading_fault_leaves_unexplained():
    causes = binary(X=0.05, Y=0.02, A=("X", 0.9, 0.01), B=("Y", 0.9, 0.01), N=("Y", 0.6, 0.5))
    case = abduce.Consultation(marked(causes))
    case.observe({"A": "yes", "B": "yes", "N": "no"})
    result = case.why()
    expected = {"findings": ["B"], "fault": "Y", "state": "yes"}
    expected["probability"] = pytest.approx(case.query("Y")["yes"])
    assert (result.variable, result.to_json()["unexplained"]) == ("X", [expected])
    said = "Probably also Y (59.5% likely), which would explain B = yes."
    assert said in prose(result)


def test_where_no_fault_is_marked_it_is_about_a_root_cause():
    case = abduce.Consultation(GRASS)
    case.observe({"N": "yes"})
    assert case.why().variable == "R"


def test_the_short_account_does_not_pay_for_the_workings():
    result = consult("car", FLAT_BATTERY).why("TankEmpty")
    assert "explains away" in prose(result)
    assert "workings" not in vars(result)


def test_large_cases_stay_short_and_exact():
    satellite, qmr = abduce.load("satellite"), synthetic.qmr(1, faults=40, effects=150)
    cases = [(satellite, ten_findings(satellite, seed)) for seed in range(8)]
    cases += [(qmr, synthetic.qmr_case(qmr, seed, present=14, absent=20)) for seed in range(2)]
    for network, findings in cases:
        case = abduce.Consultation(network)
        case.enter(findings.values())
        result, above = case.why(), {}
        assert len(str(result).splitlines()) <= 14
        for step in result.account:
            above |= by_name(step.findings)
            belief = ExactEngine(network).beliefs(above, [result.variable])[result.variable]
            assert step.probability == pytest.approx(sum(belief[each] for each in result.states))


@pytest.mark.parametrize(
    ("line", "asked"),
    [
        ("why not", ("not", None, False, False)),
        ("why not not", ("not", None, True, False)),
        ("why not vs", ("vs", None, True, False)),
        ("why not in full", ("not", None, False, True)),
        ("why not vs in full", ("vs", None, True, True)),
        ("why not vs full", ("not", "full", False, False)),
        ("why vs vs in", ("vs", "in", False, False)),
        ("why in vs not", ("in", "not", False, False)),
        ("why in in full", ("in", None, False, True)),
        ("why full in full # note", ("full", None, False, True)),
        ("why not in = yes", ("in", None, True, False)),
        ("why in full", ("not", None, False, True)),
    ],
)
def test_its_keywords_stay_usable_as_names(line, asked, tmp_path):
    names = ["not", "vs", "in", "full"]
    text = "".join(f'variable "{name}"\nprior "{name}": 0.1\n' for name in names)
    (tmp_path / "odd.kb").write_text(f'{text}variable E\nnoisy-or E {{ "not": 0.9; leak: 0.1 }}')
    session = Session(COMMANDS)
    session.execute(f"load {tmp_path / 'odd.kb'}")
    session.execute("observe E")
    result = session.execute(line).outcome
    assert (
        result.variable,
        result.versus and result.versus[0],
        result.against,
        result.full,
    ) == asked


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("why PumpBad vs PumpBad", "the same"),
        ("why PumpBad vs PlugsBad in full", "neither"),
        ("why PumpBad vs not PlugsBad", "does not go"),
        ("why PumpBad vs NoStart", "is a finding"),
        ("why PumpBad vs Pump", "no variable Pump"),
        ("why PumpBad vs", "too soon"),
    ],
)
def test_a_bad_comparison_is_refused(line, said):
    session = Session(COMMANDS)
    session.execute("load car")
    session.execute("observe NoStart")
    assert said in session.execute(line).outcome.message


def test_among_very_many_findings_a_state_and_a_reading_point_to_their_rivals():
    text = """variable A { fault }; variable B { fault }; variable C { fault }
    prior A: 0.01; prior B: 0.01; prior C: 0.01
    variable Down; noisy-or Down { A: 0.9; B: 0.9; C: 0.9; leak: 0.001 }
    variable Lamp; table Lamp given B { yes: 0.9; no: 0.01 }
    variable Heat: real; gaussian Heat given C { yes: 3 sd 1; no: 0 sd 1 }"""
    faint = {f"W{at}": True for at in range(70)}
    text += "".join(
        f"\nvariable {n}; table {n} given Down {{ yes: 0.5; no: 0.499 }}" for n in faint
    )
    for finding, rival in ({"Lamp": True}, "B"), ({"Heat": 3.2}, "C"):
        case = abduce.Consultation(abduce.loads(text))
        case.observe(faint | finding)
        case.likelihood("Down", {"yes": 1, "no": 0.001})
        steps = case.why("A").to_json()["account"]
        assert [step["rival"] for step in steps if step["rival"]] == [rival]
