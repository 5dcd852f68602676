"""An absent gate is only weights on its parents. Each route that builds on that, by brute force."""

import numpy as np
import pytest

import abduce
from abduce.diagnosis import screening
from abduce.inference.exact import planning
from abduce.inference.exact.engine import ExactEngine
from abduce.model.findings import by_name, in_state, likelihood
from abduce.support.budget import Cost, Unaffordable
from abduce.support.errors import TooLarge
from tests import oracle, synthetic


def test_a_gate_and_the_targets_together():
    checked = 0
    for seed in range(40):
        network = oracle.random_network(seed, gates=0.7)
        findings, targets = oracle.random_findings(network, seed, 2), ["V1", "V0"]
        tests = [name for name in network.variables if name not in findings]
        found = screening.pairs_with_gates(ExactEngine(network), findings, tests, targets)
        for name, pairs in found.items():
            expected = np.hstack([oracle.posterior(network, findings, name, n) for n in targets])
            assert pairs == pytest.approx(expected, rel=1e-8, abs=0)
            checked += 1
    assert checked > 20


@pytest.mark.parametrize("seed", range(30))
def test_cases_taken_one_by_one(seed, monkeypatch):
    def refuse(*_):
        raise Unaffordable(Cost(0, 1), 0)

    monkeypatch.setattr("abduce.inference.exact.engine.ManyCases", refuse)
    network, random = oracle.random_network(seed, gates=0.7), np.random.default_rng(seed)
    columns = {n: random.integers(-1, network.sizes[n], 6) for n in ("V1", "V3", "V4", "V5", "V6")}
    shared = {n: each for n, each in oracle.random_findings(network, seed, 1).items() if n == "V2"}
    batch = ExactEngine(network).batch(columns, ["V0"], shared)
    for at in range(6):
        seen = (in_state(network.variables[n], c[at]) for n, c in columns.items() if c[at] >= 0)
        findings = by_name(seen) | shared
        total = oracle.joint(network, findings).sum()
        assert np.exp(batch.log_evidence[at]) == pytest.approx(total, rel=1e-9, abs=0)
        expected = oracle.posterior(network, findings, "V0") if total else 0
        assert batch.beliefs["V0"][at] == pytest.approx(expected)


def test_scoring_with_a_column_for_every_finding():
    network = synthetic.qmr(faults=100, effects=600)
    effects = [name for name in network.variables if name[0] == "F"]
    cases = [synthetic.qmr_case(network, seed, present=6, absent=0) for seed in range(30)]
    columns = {name: ["yes" if name in each else "no" for each in cases] for name in effects}
    scores = abduce.score(network, columns, "D0")
    for at in 0, 29:
        findings = by_name(in_state(network.variables[n], int(n not in cases[at])) for n in effects)
        total = oracle.two_layer_evidence(network, findings)
        acting = oracle.two_layer_evidence(network, findings, "D0")
        assert scores.log_evidence[at] == pytest.approx(np.log(total))
        assert scores["D0"][at, 0] == pytest.approx(acting / total, rel=1e-9, abs=0)


@pytest.mark.parametrize("weight", [1e-40, 1e-150, 1e-290])
def test_tiny_weights_keep_their_digits(weight):
    network = synthetic.star(70)
    chances = {"yes": weight, "no": 1}
    findings = by_name(likelihood(network.variables[f"X{at}"], chances) for at in range(12))
    joint = network.table("Hub") * np.prod([network.table(n)[:, 1] for n in findings], axis=0)
    odds = joint @ (network.table("X0")[:, 0] / network.table("X0")[:, 1]) / joint.sum()
    belief = ExactEngine(network).beliefs(findings, ["X0"])["X0"]["yes"]
    assert belief == pytest.approx(weight * odds, rel=1e-9, abs=0)


def test_gates_that_rule_out_any_plan_are_refused_without_a_search(monkeypatch):
    network = synthetic.qmr(effects=1500)
    findings = by_name(in_state(network.variables[f"F{at}"], 0) for at in range(200))
    with monkeypatch.context() as patch, pytest.raises(TooLarge, match="memory"):
        patch.delattr(planning, "plan")
        ExactEngine(network).beliefs(findings, ["D0"])
    absent = by_name(in_state(each.variable, 1) for each in findings.values())
    total = oracle.two_layer_evidence(network, absent)
    assert ExactEngine(network).log_evidence(absent) == pytest.approx(np.log(total))


def test_causes_that_every_case_gives_untie_their_gates():
    network = synthetic.qmr(faults=60, effects=200)
    columns = {name: np.zeros(2, int) for name in network.variables}
    spared = (network.distributions[f"F{at}"].rows[:, 1].prod() for at in range(200))
    chances = [*(network.table(f"D{at}")[0] for at in range(60)), *(1 - each for each in spared)]
    logs, _ = ExactEngine(network).gradient(columns)
    assert logs == pytest.approx([np.log(chances).sum()] * 2)
