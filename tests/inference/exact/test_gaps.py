"""Sweeps over each case's own gaps, against brute force and against the case axis."""

import numpy as np
import pytest

import abduce
from abduce.inference.exact import gaps
from abduce.inference.exact.engine import ExactEngine
from abduce.model.findings import by_name, in_state
from abduce.support.budget import DEFAULT, Budget
from tests import oracle, synthetic
from tests.learning.worlds import draw


@pytest.mark.parametrize("seed", range(30))
def test_likelihoods_and_expected_counts(seed, monkeypatch):
    """Some cases are impossible, one variable is hidden, and only the first lists are kept."""
    monkeypatch.setattr(gaps, "_CHUNK_POSITIONS", 1000)
    network, random = oracle.random_network(seed), np.random.default_rng(seed)
    columns = {n: random.integers(-1, size, 20) for n, size in list(network.sizes.items())[1:]}
    counts, sweeper = random.random(20), gaps.Gaps(network, columns, Budget(memory=3000))
    _, expected = ExactEngine(network).gradient(columns, counts)
    for _ in range(2):
        logs, slopes = sweeper.gradient(network, counts)
        for name, found in slopes.items():
            draws = network.discrete(name).draws
            if name in expected:
                assert draws * found == pytest.approx(draws * expected[name], abs=1e-10)
    for at, log in enumerate(logs):
        seen = (in_state(network.variables[n], c[at]) for n, c in columns.items() if c[at] >= 0)
        total = oracle.joint(network, by_name(seen)).sum()
        assert np.exp(log) == pytest.approx(total, rel=1e-10, abs=0)


def test_cases_far_less_likely_than_the_smallest_float():
    network = synthetic.chain(2000)
    random = np.random.default_rng(0)
    columns = {name: random.integers(-1, 2, 5) for name in network.variables}
    logs, _ = gaps.Gaps(network, columns, DEFAULT).gradient(network, np.ones(5))
    assert logs.max() < -800
    assert logs == pytest.approx(ExactEngine(network).batch(columns).log_evidence)


@pytest.mark.parametrize("method", ["if_quicker", "gradient"])
def test_learning_reaches_the_same_top_without_it_or_after_an_underflow(method, monkeypatch):
    def refuse(*_):
        if method == "gradient":
            raise FloatingPointError

    network = synthetic.grid(4)
    cases = draw(network, 200, gaps=0.2)
    assert gaps.Gaps.if_quicker(network, {n: each.codes for n, each in cases.items()}, DEFAULT)
    quick = abduce.learn_parameters(network, cases)
    monkeypatch.setattr(gaps.Gaps, method, refuse)
    slow = abduce.learn_parameters(network, cases)
    for name in network.variables:
        assert quick.table(name) == pytest.approx(slow.table(name), abs=1e-9)


@pytest.mark.parametrize("seed", range(16))
def test_scoring_records_that_are_mostly_whole(seed, monkeypatch):
    monkeypatch.setattr(gaps, "_LISTING", 1e-9)
    monkeypatch.setattr(gaps, "_CHUNK_POSITIONS", 300)
    monkeypatch.delattr("abduce.inference.exact.engine.ManyCases")
    network, random = oracle.random_network(seed, gates=0), np.random.default_rng(seed)
    columns = {n: random.integers(-1, size, 8) for n, size in list(network.sizes.items())[1:]}
    batch = ExactEngine(network).batch(columns, targets := ["V3", "V0"][: seed % 3])
    for at, log in enumerate(batch.log_evidence):
        seen = (in_state(network.variables[n], c[at]) for n, c in columns.items() if c[at] >= 0)
        total = oracle.joint(network, findings := by_name(seen)).sum()
        assert np.exp(log) == pytest.approx(total, rel=1e-10, abs=0)
        for name in targets:
            expected = oracle.posterior(network, findings, name) if total else 0
            assert batch.beliefs[name][at] == pytest.approx(expected, abs=1e-12)
