"""Rare explanations are found or the answer is refused, and what can be exact is."""

import json
from math import comb

import numpy as np
import pytest

from abduce import storage
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.methods import Unreliable, choose
from abduce.model.distributions import Gaussian
from abduce.model.findings import by_name, observed
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support.budget import Budget
from abduce.support.errors import ImpossibleEvidence
from tests import synthetic
from tests.benchmarks import calibration
from tests.benchmarks.calibration import alarms, normal, outcomes, table
from tests.benchmarks.sampling import risk_factors


def case(distributions, values):
    variables = [
        Variable(each.variable, ()) if isinstance(each, Gaussian) else Variable(each.variable)
        for each in distributions
    ]
    network = Network(variables, distributions)
    return network, by_name(observed(network.variables[n], each) for n, each in values.items())


def assert_within_errors(beliefs, truth):
    assert (abs(beliefs.flat - truth.flat) <= 4 * beliefs.accuracy.stderr.flat + 1e-12).all()


def behind_wide_gates(faults):
    """Each fault's supplies have too many other causes for mini-buckets to multiply out."""
    made, seen = [], {}
    for at in range(faults):
        others = [[f"O{at}_{side}{each}" for each in range(11)] for side in "AB"]
        causes = [[f"F{at}", *each] for each in others]
        more, signs = alarms(np.random.default_rng(at), f"W{at}", causes, 1e-6)
        made += [
            table(f"F{at}", (), 1e-6),
            *(table(n, (), 1e-9) for n in np.ravel(others).tolist()),
        ]
        made, seen = made + more, seen | signs
    return made, seen


def test_a_slice_of_the_calibration():
    found = outcomes(range(21))
    answered = [each for each in found if not each.refused]
    assert not any(each.confidently_wrong for each in answered)
    assert np.mean([each.covered for each in answered]) > 0.9
    assert not any(each.refused for each in found if each.engine.startswith("adaptive"))


def test_rare_faults_that_no_proposal_expects_become_strata():
    made, seen = behind_wide_gates(2)
    network, findings = case([*made, normal("Bill", "F0", [1e6, 5], [10, 1])], seen)
    engine = ExactEngine(network)
    beliefs, truth = choose(engine, "adaptive", 5000).beliefs(findings), engine.beliefs(findings)
    assert min(truth["F0"]["yes"], truth["F1"]["yes"]) > 0.1
    assert_within_errors(beliefs, truth)
    assert beliefs.log_evidence == pytest.approx(truth.log_evidence, abs=0.03)


def test_six_independent_rare_faults_need_no_stratum_for_each_combination():
    network, findings = case(*behind_wide_gates(6))
    engine, faults = ExactEngine(network), [f"F{at}" for at in range(6)]
    beliefs = choose(engine, "adaptive", 5000).beliefs(findings, faults)
    truth = engine.beliefs(findings, faults)
    assert min(truth[name]["yes"] for name in faults) > 0.05
    assert_within_errors(beliefs, truth)
    assert beliefs.log_evidence == pytest.approx(truth.log_evidence, abs=0.1)


def test_a_pair_of_faults_is_still_sought_once_other_rare_faults_are_found():
    network, findings, _ = calibration.behind_wide_gates(np.random.default_rng(15))
    engine, faults = ExactEngine(network), ["F0", "G0", "F1", "G1", "F2"]
    beliefs = choose(engine, "adaptive", 5000, 15).beliefs(findings, faults)
    assert_within_errors(beliefs, engine.beliefs(findings, faults))


@pytest.mark.parametrize("name", ["likelihood-weighting", "systematic", "gibbs"])
def test_a_sampler_that_misses_the_rare_fault_is_refused(name):
    network, findings = case(*behind_wide_gates(1))
    with pytest.raises(Unreliable):
        choose(ExactEngine(network), name, 10_000).beliefs(findings, ["F0"])


def test_too_many_rare_explanations_are_refused(monkeypatch):
    monkeypatch.setattr("abduce.inference.sampling.adaptive._MOST_STRATA", 2)
    network, findings = case(*behind_wide_gates(2))
    with pytest.raises(Unreliable, match="missed a rare explanation"):
        choose(ExactEngine(network), "adaptive", 5000).beliefs(findings)


@pytest.mark.parametrize("name, count", [("adaptive", 12), ("adaptive", 40), ("gibbs", 12)])
def test_a_rare_effect_of_many_risk_factors(name, count):
    network = risk_factors(count)
    findings = {"E": observed(network.variables["E"], "yes")}
    beliefs = choose(ExactEngine(network), name, 10_000).beliefs(findings, ["R0"])
    present = np.arange(count + 1)
    chances = [comb(count, k) * 0.1**k * 0.9 ** (count - k) / (1 + 1e12 / 4.0**k) for k in present]
    error = beliefs["R0"]["yes"] - np.average(present, weights=chances) / count
    assert abs(error) < 4 * beliefs.errors["R0"]["yes"] < 0.05


def test_precise_sensors_on_a_vague_quantity():
    made = [table("F", (), 1e-4), normal("M", "F", [0, 0], [1e4, 1])]
    made += [normal(name, "M", [0], [1e-3]) for name in ("S", "T")]
    network, findings = case(made, {"S": 6.0, "T": 6.001})
    engine = ExactEngine(network)
    truth = engine.beliefs(findings, ["F", "M"])
    assert 0.1 < truth["F"]["yes"] < 0.9
    assert_within_errors(choose(engine, "adaptive").beliefs(findings, ["F", "M"]), truth)


@pytest.mark.parametrize("name", ["adaptive", "likelihood-weighting"])
def test_the_error_of_a_mean_allows_for_a_rare_and_huge_value(name):
    network, _ = case([table("F", (), 1e-8), normal("Loss", "F", [1e10, 0], [1, 1])], {})
    engine = ExactEngine(network)
    assert_within_errors(choose(engine, name).beliefs({}), engine.beliefs({}))


@pytest.mark.parametrize("link", ["none", "through a finding", "below the findings"])
def test_auto_is_exact_for_what_a_wide_region_does_not_bear_on(link):
    more, seen = alarms(np.random.default_rng(0), "W", [["F"], ["F"]], 1e-6)
    small = [table("F", (), 1e-6), *more]
    truth = ExactEngine((alone := case(small, seen))[0]).beliefs(alone[1], ["F"])["F"]
    grid = dict(synthetic.grid(12).distributions)
    if link != "none":
        grid["X0_0"] = table("X0_0", ["WS0" if link == "through a finding" else "F"], [0.9, 0.1])
    seen |= {} if link == "below the findings" else {"X11_11": "yes"}
    network, findings = case([*small, *grid.values()], seen)
    auto = choose(ExactEngine(network, budget=Budget(memory=5000)), "auto", 2000)
    one, everything = auto.beliefs(findings, ["F"]), auto.beliefs(findings)
    assert one.exact and one["F"] == pytest.approx(truth)
    assert not everything.exact and everything["F"] == pytest.approx(truth)
    assert everything.accuracy.stderr["F"]["yes"] == 0
    assert everything.is_exact("F") and not everything.is_exact("X5_5")
    figures = {line.split()[0]: line for line in str(everything).splitlines()}
    assert "≈" not in figures["F"] and "≈" in figures["X5_5"]
    whole = ExactEngine(network).beliefs(findings)
    assert_within_errors(everything, whole)
    assert everything.log_evidence == pytest.approx(whole.log_evidence, abs=0.05)
    assert (one.log_evidence is None) == (link != "below the findings")


def test_findings_that_are_impossible_in_another_part_are_refused():
    made = [table("F", (), 0.1), *synthetic.grid(12).distributions.values()]
    made += [table(name, ["X11_11"], [1, 0]) for name in "AB"]
    network, findings = case(made, {"A": "yes", "B": "no"})
    with pytest.raises(ImpossibleEvidence):
        choose(ExactEngine(network, budget=Budget(memory=5000))).beliefs(findings, ["F"])


def test_the_published_answer_for_a_pedigree(samples):
    published = json.loads((samples / "hard" / "expected.json").read_text())["linkage_23.uai.gz"]
    network = storage.load(samples / "hard" / published["name"])
    findings = by_name(observed(network.variables[n], s) for n, s in published["evidence"].items())
    beliefs = choose(ExactEngine(network), "adaptive", 20_000).beliefs(findings, ["737"])
    error = beliefs["737"]["1"] - published["beliefs"]["737"][1]
    assert abs(error) < 4 * beliefs.accuracy.stderr["737"]["1"] < 0.1
