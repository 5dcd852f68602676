from contextlib import nullcontext

import numpy as np
import pytest

from abduce.diagnosis import information, screening
from abduce.diagnosis.next_test import next_tests
from abduce.inference.exact.engine import ExactEngine
from abduce.model import findings as finding
from abduce.storage import loads
from abduce.support import progress
from abduce.support.budget import Budget
from tests import oracle, synthetic
from tests.diagnosis.cases import chain, faults_of, mutual_information, random_case


def check(result, network, findings, targets):
    for test in result.tests:
        bits = sum(mutual_information(network, findings, test.variable, each) for each in targets)
        assert test.bits == pytest.approx(bits, abs=1e-9)
        shares = {t: mutual_information(network, findings, test.variable, t) for t in targets}
        assert shares[test.about.variable] == pytest.approx(max(shares.values()), abs=1e-9)
        variable = network.variables[test.variable]
        belief = oracle.posterior(network, findings, variable.name)
        chances = {state: p for state, p in zip(variable.states, belief, strict=True) if p}
        assert {each.state: each.probability for each in test.outcomes} == pytest.approx(chances)
        for outcome in test.outcomes:
            then = {**findings, variable.name: finding.observed(variable, outcome.state)}
            followed = result.leading._replace(probability=outcome.leading)
            named = [followed, outcome.about, outcome.leader, outcome.riser]
            for name, state, after, *_ in filter(None, named):
                at = network.variables[name].states.index(state)
                assert after == pytest.approx(oracle.posterior(network, then, name)[at], abs=1e-9)
    assert (np.diff([test.bits / test.cost for test in result.tests]) < 1e-8).all()


@pytest.mark.parametrize("seed", range(40))
def test_bits_and_outcomes_agree_with_brute_force(seed, monkeypatch):
    monkeypatch.setattr(information, "SMALL_VARIABLES", 100 * (seed // 20))
    engine, findings = random_case(seed, 6)
    network = engine.network
    targets = list(network.variables)[: seed % 3]
    result = next_tests(engine, findings, targets)
    check(result, network, findings, targets or faults_of(network))
    settled = {name for name, each in findings.items() if each.is_hard}
    observable = {name for name, each in network.variables.items() if each.cost}
    assert {test.variable for test in result.tests} == observable - settled
    assert result.exact


@pytest.mark.parametrize("seed", range(6))
def test_cases_that_are_foreseen_together_agree_with_brute_force(seed):
    engine, findings = random_case(seed, 6)
    targets = faults_of(engine.network)
    cases = [dict(list(findings.items())[:count]) for count in range(len(findings) + 1)]
    for case, known in zip(cases, information.foreseen(engine, cases, targets), strict=True):
        check(next_tests(engine, case, known=known), engine.network, case, targets)


def test_with_no_marks_every_other_variable_is_observable():
    network = oracle.random_network(3, 6)
    result = next_tests(ExactEngine(network), {}, ["V1", "V4"], skip=["V0"])
    assert {test.variable for test in result.tests} == {"V2", "V3", "V5"}
    check(result, network, {}, ["V1", "V4"])


@pytest.mark.parametrize("seed", range(12))
def test_a_shortlist_is_labelled_and_weighed_exactly(seed, monkeypatch):
    monkeypatch.setattr(screening, "_can_weigh_all", lambda *_: False)
    monkeypatch.setattr(screening, "FEW_TARGETS", 8 * (seed % 2))
    monkeypatch.setattr(screening, "SHORTLIST", 2)
    engine, findings = random_case(seed, 8)
    result = next_tests(engine, findings)
    check(result, engine.network, findings, faults_of(engine.network))
    assert ("shortlist" in str(result)) == (result.candidates > 2) == (not result.exact)


def test_a_shortlist_for_a_named_target_has_the_best_test():
    network = synthetic.qmr(faults=40, effects=100)
    findings = synthetic.qmr_case(network, present=2, absent=6)
    best = next_tests(ExactEngine(network), findings, ["D7"]).tests[:3]
    short = next_tests(ExactEngine(network, Budget(work=3e8)), findings, ["D7"])
    assert not short.exact
    assert {t.variable: t.bits for t in short.tests[:3]} == pytest.approx(
        {t.variable: t.bits for t in best}
    )


def test_estimates_are_labelled_and_still_pick_a_good_test():
    network = synthetic.qmr(faults=40, effects=100)
    findings = synthetic.qmr_case(network, present=4, absent=6)
    shortlist = next_tests(ExactEngine(network, Budget(work=2.3e9)), findings).tests
    exact = {test.variable: test.bits for test in shortlist}
    rough = next_tests(ExactEngine(network, Budget(work=0)), findings)
    assert "estimates" in str(rough)
    assert not rough.to_json()["exact"]
    # The worst setting: an ambiguous case, and the fewest faults that are ever left to compete.
    assert rough.coupled == screening.FEW_TARGETS
    assert {test.variable: test.bits for test in rough.tests} == pytest.approx(exact, rel=0.4)
    assert exact[rough.tests[0].variable] >= 0.9 * max(exact.values())


def test_gates_that_are_slow_to_weigh_are_ranked_by_simulation(monkeypatch):
    events = [f"E{at}" for at in range(6)]
    text = "".join(
        f"variable {n} {{ fault }}\nprior {n}: 0.{at + 1}\n" for at, n in enumerate(events)
    )
    gates = {f"G{at}": f"{events[at]} {['and', 'or'][at % 2]} {events[at - 1]}" for at in range(6)}
    gates["Top"] = f"at least 2 of ({', '.join(gates)})"
    network = loads(text + "".join(f"variable {n}\nrule {n} if {r}\n" for n, r in gates.items()))
    findings = {"Top": finding.observed(network.variables["Top"], "yes")}
    engine = ExactEngine(network)
    every = next_tests(engine, findings).tests
    monkeypatch.setattr(engine.logic, "at_hand", lambda *_: [])
    few = next_tests(engine, findings)
    assert [t.bits for t in few.tests] == pytest.approx([t.bits for t in every[:3]])
    assert [t.variable for t in few.tests] == [t.variable for t in every[:3]] and not few.exact


def test_a_free_test_comes_first_unless_it_tells_nothing():
    network = loads("""
        variable F { fault }
        variable Idle { cost 0 }
        variable Sharp { cost 0.01 }
        variable Free { cost 0 }
        prior F: 0.5; prior Idle: 0.5
        noisy-or Sharp { F: 1 }
        noisy-or Free { F: 0.1; leak: 0.5 }
    """)
    result = next_tests(ExactEngine(network), {})
    assert [test.variable for test in result.tests] == ["Free", "Sharp", "Idle"]
    assert result.tests[1].bits == pytest.approx(1)


@pytest.mark.parametrize(("prior", "shift"), [(0.3, 1.5), (0.001, 40), (0.5, 300)])
def test_a_real_reading_is_weighed_by_integration(prior, shift):
    network = loads(f"""
        variable F {{ fault }}
        variable T: real {{ cost 1 }}
        prior F: {prior}
        gaussian T given F {{ yes: {shift} sd 2; no: 0 sd 1 }}
    """)
    grid, step = np.linspace(-20, shift + 20, 400_001, retstep=True)
    densities = [np.exp(-(((grid - m) / sd) ** 2) / 2) / sd for m, sd in [(shift, 2), (0, 1)]]
    densities = np.array(densities) / np.sqrt(2 * np.pi) + 1e-300
    weights = np.array([[prior], [1 - prior]])
    bits = (weights * densities * np.log2(densities / (weights * densities).sum(0))).sum() * step
    (test,) = next_tests(ExactEngine(network), {}).tests
    assert test.bits == pytest.approx(bits, abs=1e-6)


def test_a_chain_of_readings_takes_one_propagation_and_shows_progress(monkeypatch):
    batches, done, batch = [], [], ExactEngine.batch
    monkeypatch.setattr(ExactEngine, "batch", lambda *a: batches.append(a) or batch(*a))
    with progress.shown_by(lambda title, _: nullcontext(lambda _: done.append(title))):
        tests = next_tests(ExactEngine(chain(40)), {}).tests
    assert (len(batches), done.count("Weighing readings")) == (1, 40)
    grid, step = np.linspace(-40, 40, 8001, retstep=True)
    for at in 0, 7, 39:
        variance, weights = 1 + at / 4, np.array([[0.2], [0.8]])
        own = np.exp(-((grid - [[2], [0]]) ** 2) / 2 / variance) / np.sqrt(2 * np.pi * variance)
        own += 1e-300
        bits = (weights * own * np.log2(own / (weights * own).sum(0))).sum() * step
        assert (tests[at].variable, tests[at].bits) == (f"T{at}", pytest.approx(bits, abs=1e-6))


def test_a_mixture_agrees_with_propagating_each_reading():
    network = chain(6)
    findings = {"T3": finding.observed(network.variables["T3"], 1.5)}
    mixed = next_tests(ExactEngine(network), findings).tests
    each = next_tests(ExactEngine(network, Budget(memory=1e6)), findings).tests
    for one, other in zip(mixed, each, strict=True):
        assert one.bits == pytest.approx(other.bits, abs=1e-9)
        assert [each.leading for each in one.outcomes] == pytest.approx(
            [each.leading for each in other.outcomes]
        )
