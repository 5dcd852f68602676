"""The samplers' standard errors hold, and where they could not, there is no answer."""

from functools import cache

import numpy as np
import pytest

from abduce import storage
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.methods import Unreliable, choose, scope_of
from abduce.inference.sampling.importance import Simulation
from abduce.inference.sampling.proposals import Buckets, Guide, Reduced
from abduce.model.distributions import Gaussian, Table
from abduce.model.findings import by_name, in_state, observed
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.model.worlds import Worlds
from abduce.support.errors import AbduceError
from tests import oracle, synthetic
from tests.benchmarks.sampling import unlikely_findings

BLIND = ["rejection", "uniform", "likelihood-weighting", "backward-forward", "systematic"]
SAMPLERS = [*BLIND, "adaptive", "gibbs"]


def estimate(network, name, findings, samples=10_000, seed=0):
    return choose(ExactEngine(network), name, samples, seed).beliefs(findings)


def deviations(beliefs, truth):
    """The errors in standard errors. Where there is none, the estimate must be right."""
    stderr = beliefs.accuracy.stderr.flat
    assert beliefs.flat[stderr == 0] == pytest.approx(truth[stderr == 0])
    return abs(beliefs.flat - truth)[stderr > 0] / stderr[stderr > 0]


def brute_force(network, findings):
    return np.concatenate([oracle.posterior(network, findings, name) for name in network.variables])


def yes_no(*tables):
    """From (name, parents, P(yes) for each combination)."""
    return Network(
        [Variable(name) for name, _, _ in tables],
        [
            Table.of(name, parents, np.stack([p, 1 - np.array(p)], -1))
            for name, parents, p in tables
        ],
    )


@cache
def solved_case(seed, zeros):
    network = oracle.random_network(seed, zeros=zeros)
    network = network.intervened({"V2": "s0"}) if seed % 5 == 0 else network
    findings = oracle.random_findings(network, seed)
    log_evidence = np.log(oracle.joint(network, findings).sum())
    return network, findings, brute_force(network, findings), log_evidence


@pytest.mark.parametrize("name", SAMPLERS)
def test_standard_errors_cover_the_truth(name):
    errors = []
    cases, zeros = (20, 0) if name == "gibbs" else (40, 0.1)
    for seed in range(cases):
        network, findings, truth, exact = solved_case(seed, zeros)
        try:
            beliefs = estimate(network, name, findings, seed=seed)
        except Unreliable:
            continue
        assert (beliefs.engine, beliefs.exact) == (name, False)
        errors.append(deviations(beliefs, truth))
        if name != "gibbs":
            assert abs(beliefs.log_evidence - exact) < 5 / beliefs.accuracy.effective_samples**0.5
    assert len(errors) >= 0.9 * cases
    errors = np.concatenate(errors)
    assert (errors < 1.96).mean() > 0.92 and errors.max() < 4.5
    # Nor are they padded, except that stratified points do better than independent ones.
    assert np.sqrt(np.mean(errors**2)) > 0.7 or name == "systematic"


@pytest.mark.parametrize("cap", [4, 10_000])
def test_mini_buckets_are_unbiased_and_perfect_when_nothing_is_split(cap):
    for seed in range(15):
        network = oracle.random_network(seed, size=8, gates=0, zeros=0.25)
        findings = oracle.random_findings(network, seed, 4)
        scope = scope_of(network, findings, list(findings))
        buckets = Buckets(Reduced(Guide(network, findings, scope.core)), cap)
        tally = Simulation(network, scope, seed).tally(buckets.steps({}), [], 5000)
        error = tally.log_evidence - np.log(oracle.joint(network, findings).sum())
        variance = max(1 / tally.effective - 1 / tally.drawn, 0) + 1 / tally.effective**2
        assert abs(error) < 4.5 * variance**0.5
        assert cap == 4 or (buckets.is_exact and tally.effective > 4800)


@pytest.mark.parametrize("cap", [4, 2**20])
def test_working_out_only_the_rows_that_are_reached_changes_no_weight(cap, monkeypatch):
    """Yes/no variables use their random numbers alike either way, so the worlds are the same."""
    grid = synthetic.grid(5)
    findings = by_name(observed(grid.variables[name], "yes") for name in ("X4_4", "X2_1"))
    scope = scope_of(grid, findings, ())
    guide = Guide(grid, findings, scope.core)
    for source in guide, Buckets(Reduced(guide), cap):
        whole = Simulation(grid, scope, 0).draw(source.steps({}), 3000)
        with monkeypatch.context() as patch:
            patch.setattr("abduce.inference.sampling.proposals._LARGEST_DRAW", 0)
            reached = Simulation(grid, scope, 0).draw(source.steps({}), 3000)
        assert reached.log_weights == pytest.approx(whole.log_weights)


@pytest.mark.parametrize("variables", [0, 2, 9, 40])
def test_each_world_is_found_among_the_distinct_ones(variables):
    random, names = np.random.default_rng(0), [f"V{at}" for at in range(variables)]
    worlds = Worlds(dict.fromkeys(names, 5), 20_000)
    for name in names:
        worlds.assign(name, random.integers(5, size=worlds.count))
    distinct, places = worlds.distinct(names)
    assert distinct.count <= 5**variables
    for name in names:
        assert (distinct.values[name][places] == worlds.values[name]).all()


def test_no_weight_passes_the_bound_that_spares_backward_forward_its_check():
    for seed in range(40):
        network = oracle.random_network(seed, size=8, gates=0.2, zeros=0.2)
        findings = oracle.random_findings(network, seed, 4)
        method = choose(ExactEngine(network), "backward-forward")
        scope = method.scope(findings, ())
        batch = Simulation(network, scope, seed).draw(method._steps(findings, scope)[0], 2000)
        assert batch.log_weights.max() <= method._log_heaviest(findings) + 1e-9


@pytest.mark.parametrize("name", SAMPLERS)
def test_the_seed_decides_the_answer(name):
    network = oracle.random_network(1, zeros=0)
    findings = oracle.random_findings(network, 1, 1)
    first, again, other = (estimate(network, name, findings, seed=seed).flat for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


def test_a_rare_fault_that_is_never_drawn_is_not_ruled_out():
    network = yes_no(("Fault", (), 1e-8), ("Alarm", ["Fault"], [0.9, 1e-9]))
    findings = by_name([observed(network.variables["Alarm"], "yes")])
    for name in ("rejection", "likelihood-weighting", "systematic", "backward-forward"):
        with pytest.raises(Unreliable):
            estimate(network, name, findings)
    assert estimate(network, "adaptive", findings)["Fault"]["yes"] == pytest.approx(0.9, abs=0.02)


def test_an_unseen_state_is_not_called_impossible():
    beliefs = estimate(yes_no(("Fault", (), 1e-7)), "likelihood-weighting", {})
    assert 0 < beliefs["Fault"]["yes"] < beliefs.accuracy.stderr["Fault"]["yes"] < 1e-3


def test_collapsed_weights_are_refused():
    network = synthetic.grid(10)
    findings = by_name(in_state(network.variables[name], 0) for name in network.order[::2])
    with pytest.raises(Unreliable, match="effective sample size"):
        estimate(network, "uniform", findings)


def test_chains_trapped_by_a_deterministic_table_are_refused():
    network = yes_no(("A", (), 0.999), ("Copy", ["A"], [1, 0]), ("Seen", ["Copy"], [0.9, 0.2]))
    with pytest.raises(Unreliable, match="disagree about A and Copy"):
        estimate(network, "gibbs", by_name([observed(network.variables["Seen"], "yes")]))


def sensor():
    def normal(name, parent, **numbers):
        return Gaussian(name, (parent,), **{key: np.array(each) for key, each in numbers.items()})

    temp = normal(
        "Temp", "Flu", row_of=[0, 1], intercepts=[39.0, 37], weights=[[], []], sds=[1.0, 1]
    )
    pulse = Gaussian(
        "Pulse",
        ("Temp",),
        real_parents=("Temp",),
        row_of=np.array(0),
        intercepts=np.array([1e9]),
        weights=np.array([[2.0]]),
        sds=np.array([3.0]),
    )
    return yes_no(("Flu", (), 0.2)).replacing(
        [temp, pulse], [Variable("Temp", ()), Variable("Pulse", ())]
    )


@pytest.mark.parametrize("name", [*BLIND[1:], "adaptive"])
def test_readings_move_faults(name):
    network = sensor()
    beliefs = estimate(network, name, by_name([observed(network.variables["Temp"], 38.5)]))
    odds = 0.25 * np.exp((1.5**2 - 0.5**2) / 2)
    truth = np.array([odds / (1 + odds), 1 / (1 + odds), 38.5, 0, 1e9 + 77, 3])
    assert deviations(beliefs, truth).max() < 4


@pytest.mark.parametrize("name", ["rejection", "gibbs", "polytree", "enumeration", "max-search"])
def test_methods_that_cannot_take_a_reading_say_so(name):
    network = sensor()
    with pytest.raises(AbduceError, match=r"does not apply.*Temp"):
        estimate(network, name, by_name([observed(network.variables["Temp"], 38.5)]))


def test_adaptive_on_gates_when_many_faults_are_needed():
    """Findings at random, so that undamped messages would swing between their rival causes."""
    network = synthetic.qmr(0, faults=60, effects=24)
    engine, faults = ExactEngine(network), [name for name, up in network.parents.items() if not up]
    findings = by_name(in_state(network.variables[f"F{at}"], int(at > 19)) for at in range(24))
    beliefs = choose(engine, "adaptive", 20_000).beliefs(findings, faults)
    assert deviations(beliefs, engine.beliefs(findings, faults).flat).max() < 4.5
    assert beliefs.accuracy.effective_samples > 4000


def test_an_adaptive_answer_does_not_depend_on_the_questions_before():
    network, findings, _, _ = solved_case(1, 0)
    used = choose(ExactEngine(network), "adaptive", 5000)
    for seen, asked in ((findings, "V0"), (findings, "V1"), (findings, "V5"), ({}, "V5")):
        fresh = choose(ExactEngine(network), "adaptive", 5000).beliefs(seen, [asked])
        assert used.beliefs(seen, [asked]).to_json() == fresh.to_json()


def test_adaptive_on_andes_with_unlikely_findings(samples):
    network = storage.load(samples / "networks" / "andes.bif.gz")
    findings = unlikely_findings(network, 25, 0)
    beliefs = estimate(network, "adaptive", findings, 50_000)
    assert deviations(beliefs, ExactEngine(network).beliefs(findings).flat).max() < 4.5
    assert beliefs.accuracy.effective_samples > 10_000
