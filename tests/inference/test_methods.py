"""Every method against brute force, and the choice among them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abduce.inference import methods
from abduce.inference.exact.engine import ExactEngine
from abduce.io.language.reader import read
from abduce.model.distributions import Table
from abduce.model.findings import by_name, in_state
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.shell import COMMANDS, Session
from abduce.support.budget import Budget
from abduce.support.errors import AbduceError, ImpossibleEvidence, TooLarge
from tests import oracle, synthetic
from tests.examples import check_examples

seeds = st.integers(0, 10**6)


def method(network, name, samples=None, seed=0, **budget):
    return methods.choose(ExactEngine(network, budget=Budget(**budget)), name, samples, seed)


def truth(network, findings, names):
    return np.concatenate([oracle.posterior(network, findings, name) for name in names])


def first_states(network, names):
    return by_name(in_state(network.variables[name], 0) for name in names)


@pytest.mark.parametrize("name", ["auto", "junction-tree", "conditioning", "enumeration"])
@settings(max_examples=25)
@given(seed=seeds, some=st.booleans())
def test_exact_methods_match_brute_force(name, seed, some):
    network = oracle.random_network(seed)
    network = network.intervened({"V3": "s1"}) if seed % 3 == 0 else network
    findings = oracle.random_findings(network, seed, seed % 4)
    beliefs = method(network, name).beliefs(findings, ["V4", "V1"] if some else None)
    assert beliefs.exact
    assert set(beliefs) == ({"V1", "V4"} if some else set(network.variables))
    assert beliefs.flat == pytest.approx(truth(network, findings, beliefs), abs=1e-12)
    assert np.exp(beliefs.log_evidence) == pytest.approx(oracle.joint(network, findings).sum())


@given(seed=seeds, width=st.sampled_from([8, 30, 100]))
def test_max_search_bounds_hold(seed, width):
    network = oracle.random_network(seed)
    findings = oracle.random_findings(network, seed)
    beliefs = method(network, "max-search", width).beliefs(findings)
    low, high = beliefs.accuracy.low.flat, beliefs.accuracy.high.flat
    for inside in (truth(network, findings, beliefs), beliefs.flat):
        assert (low <= inside + 1e-15).all() and (inside <= high + 1e-15).all()


@given(seed=seeds)
def test_max_search_closes_in_when_it_sees_every_world(seed):
    network = oracle.random_network(seed)
    findings = oracle.random_findings(network, seed)
    beliefs = method(network, "max-search").beliefs(findings)
    assert beliefs.accuracy.high.flat - beliefs.accuracy.low.flat == pytest.approx(0, abs=1e-10)
    assert np.exp(beliefs.log_evidence) == pytest.approx(oracle.joint(network, findings).sum())


def test_max_search_refuses_bounds_that_say_nothing():
    network = synthetic.grid(10)
    with pytest.raises(methods.Unreliable):
        method(network, "max-search", 10).beliefs(first_states(network, network.order[-1:]))


@pytest.mark.parametrize("name", [name for name in methods.NAMES if name != "gaussian"])
def test_impossible_findings_are_refused(name):
    copy = np.eye(2)
    network = Network(
        map(Variable, "ABC"),
        [Table.of("A", (), np.full(2, 0.5)), Table.of("B", "A", copy), Table.of("C", "A", copy)],
    )
    findings = by_name(in_state(network.variables[each], at) for at, each in enumerate("BC"))
    with pytest.raises(ImpossibleEvidence, match=r"^these findings cannot hold together$"):
        method(network, name).beliefs(findings)


@pytest.mark.parametrize("name", methods.NAMES[:-1])
def test_the_nearly_certain_is_not_called_certain(name):
    network = Network([Variable("A")], [Table.of("A", (), np.array([1e-20, 1]))])
    belief = method(network, name, 5000).beliefs({})["A"]
    assert belief["yes"] > 0 and 0.99 < belief["no"] < 1


@pytest.mark.parametrize("used", ["junction-tree", "conditioning", "gaussian"])
def test_the_survey_names_the_method_that_then_answers(used):
    network = synthetic.grid(12)
    findings = first_states(network, network.order[-3:])
    memory = ExactEngine(network).cost(findings).bytes * (0.3 if used == "conditioning" else 9)
    if used == "gaussian":
        network, findings = read("variable T: real\ngaussian T: 0 sd 1"), {}
    auto = method(network, "auto", memory=memory)
    offers = methods.survey(auto.engine, findings, auto).offers
    assert (offers[0].note, auto.beliefs(findings).engine) == (f"uses {used}", used)


def test_auto_stays_exact_by_conditioning_when_memory_is_short():
    network = synthetic.grid(12)
    findings = first_states(network, network.order[-3:])
    roomy = ExactEngine(network)
    beliefs = method(network, "auto", memory=roomy.cost(findings).bytes / 3).beliefs(findings)
    assert (beliefs.engine, beliefs.exact) == ("conditioning", True)
    assert 0 < len(beliefs.to_json()["cutset"]) < 10
    assert beliefs.flat == pytest.approx(roomy.beliefs(findings).flat, abs=1e-12)


def test_auto_labels_its_estimate_on_a_large_grid():
    network = synthetic.grid(40)
    findings = first_states(network, network.order[-1:])
    beliefs = method(network, "auto", 5000).beliefs(findings)
    assert (beliefs.engine, beliefs.exact, len(beliefs)) == ("adaptive", False, 1600)
    # The far corner has all but no bearing on the first variable.
    root = network.order[0]
    error = beliefs.array(root) - network.table(root)
    assert (abs(error) < 5 * beliefs.accuracy.stderr.array(root)).all()


def test_auto_estimates_when_an_exact_answer_fits_but_takes_too_long():
    network = synthetic.qmr(0, faults=30, effects=40)
    findings = first_states(network, ["F0", "F1", "F2"])
    auto = method(network, "auto", 5000)
    exact = auto.beliefs(findings)
    budget = Budget(work=auto.price(findings).work / 10)
    auto = methods.choose(ExactEngine(network, budget), "auto", 5000)
    hasty = auto.beliefs(findings)
    assert (exact.exact, hasty.engine, auto.pick(findings).name) == (True, "adaptive", "adaptive")
    assert (abs(hasty.flat - exact.flat) <= 5 * hasty.accuracy.stderr.flat + 1e-12).all()


@pytest.mark.parametrize("name", methods.NAMES[:-1])
def test_the_shell_says_whether_an_answer_is_exact(name):
    session = Session(COMMANDS)
    session.execute("load burglary")
    session.execute(f"engine {name}")
    for command in ("query JohnCalls", "beliefs"):
        exchange = session.execute(command)
        described, is_exact = exchange.to_json(), name in methods.NAMES[:5]
        assert described["engine"] == ("junction-tree" if name == "auto" else name)
        assert described["exact"] is is_exact
        assert ("stderr" in described or {"low", "high"} < set(described)) != is_exact
        assert ("An estimate" in str(exchange.outcome)) != is_exact


def test_the_manual(tmp_path):
    check_examples("docs/methods.md", tmp_path)


def test_enumeration_refuses_before_it_starts():
    with pytest.raises(TooLarge, match=r"10\^30"):
        method(synthetic.grid(10), "enumeration").beliefs({})


@pytest.mark.parametrize(
    ("chosen", "words"),
    [(["gibs"], "did you mean gibbs"), (["gibbs", 0], "samples"), (["gibbs", 9, -1], "seed")],
)
def test_bad_settings_are_named(chosen, words):
    with pytest.raises(AbduceError, match=words):
        method(oracle.random_network(0), *chosen)


def test_the_survey_prices_every_method_or_says_why_not():
    network = synthetic.grid(3)
    survey = methods.survey(ExactEngine(network), {}, method(network, "gibbs"))
    offers = {each["name"]: each for each in survey.to_json()["methods"]}
    assert tuple(offers) == methods.NAMES
    assert [name for name in offers if not offers[name]["applies"]] == ["polytree", "gaussian"]
    assert offers["enumeration"]["note"] == "512 combinations"
    assert offers["conditioning"]["note"].startswith("loop cutset")
    lines = str(survey).splitlines()
    assert [line.split()[1] for line in lines if line.startswith("*")] == ["gibbs"]
