import re
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abduce
from abduce import storage
from abduce.inference.conditioning import loop_cutset
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.methods import choose
from abduce.inference.polytree import messages
from abduce.model.distributions import Gate, Table
from abduce.model.findings import by_name, in_state
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support.errors import AbduceError, TooLarge
from tests import oracle

seeds = st.integers(0, 10**6)


def polytree(network, findings):
    return choose(ExactEngine(network), "polytree").beliefs(findings)


def has_loop(network, cut=()):
    """A graph is a forest when the rank of its incidence matrix is its number of links."""
    unit = dict(zip(network.variables, np.eye(len(network.variables)), strict=True))
    links = [
        unit[child] - unit[parent]
        for child, parents in network.parents.items()
        for parent in parents
        if parent not in cut
    ]
    return bool(links) and np.linalg.matrix_rank(links) < len(links)


@cache
def random_polytree(seed):
    """A random network, without the links into each variable that would close a loop."""
    full = oracle.random_network(seed, size=8, gates=0.5)
    flat = {name: Table.of(name, (), each.rows[-1]) for name, each in full.distributions.items()}
    network = full.replacing(flat.values())
    for name in sorted(full.variables, key=lambda name: -len(full.parents[name])):
        wider = network.replacing([full.distributions[name]])
        network = network if has_loop(wider) else wider
    return network


@pytest.mark.parametrize("seed", range(30))
def test_matches_brute_force(seed):
    network = random_polytree(seed)
    findings = oracle.random_findings(network, seed)
    beliefs = polytree(network, findings)
    for name in network.variables:
        assert beliefs.array(name) == pytest.approx(oracle.posterior(network, findings, name))
    assert np.exp(beliefs.log_evidence) == pytest.approx(oracle.joint(network, findings).sum())


@pytest.mark.parametrize("seed", range(30))
def test_the_two_messages_on_a_link_multiply_to_the_belief_in_its_parent(seed):
    network = random_polytree(seed)
    findings = oracle.random_findings(network, seed)
    for link in messages(network, findings).links:
        product = np.multiply(list(link.pi.values()), list(link.likelihood.values()))
        expected = oracle.posterior(network, findings, link.parent)
        assert product / product.sum() == pytest.approx(expected)


@given(seeds)
def test_the_loop_that_it_names_is_one(seed):
    network = oracle.random_network(seed, size=9)
    if not has_loop(network):
        assert polytree(network, {}).exact
        return
    with pytest.raises(AbduceError) as refusal:
        polytree(network, {})
    names = re.findall(r"V\d", refusal.value.message)
    assert names[0] == names[-1] and len(set(names)) == len(names) - 1 >= 3
    arrows = re.findall("->|<-", refusal.value.message)
    for arrow, (left, right) in zip(arrows, pairwise(names), strict=True):
        assert left in (network.parents if arrow == "->" else network.children)[right]


@given(seeds)
def test_a_loop_cutset_leaves_a_polytree_and_has_nothing_to_spare(seed):
    network = oracle.random_network(seed, size=14)
    cutset = loop_cutset(network, network.order, {"V0"})
    assert not has_loop(network, ["V0", *cutset])
    assert all(has_loop(network, {"V0", *cutset} - {name}) for name in cutset)


def test_hundreds_of_findings_each_way_cancel():
    table = Table.of("", ["Cause"], np.array([[0.999, 0.001], [0.001, 0.999]]))
    effects = [Variable(f"E{at}") for at in range(800)]
    network = Network(
        [Variable("Cause"), *effects],
        [
            Table.of("Cause", (), np.array([0.3, 0.7])),
            *(replace(table, variable=each.name) for each in effects),
        ],
    )
    beliefs = polytree(
        network, by_name(in_state(each, at // 400) for at, each in enumerate(effects))
    )
    assert beliefs["Cause"]["yes"] == pytest.approx(0.3)
    assert beliefs.log_evidence == pytest.approx(400 * np.log(0.999 * 0.001))


def test_a_gate_with_200_causes_is_not_expanded():
    causes = [f"C{at}" for at in range(200)]
    rows = np.array([[0.5, 0.5]] * 200 + [[0, 1]])
    gate = Gate("E", tuple(causes), rows=rows, causes=tuple((c, 0) for c in causes), levels=(1, 0))
    priors = [Table.of(name, (), np.array([0.01, 0.99])) for name in causes]
    network = Network(map(Variable, [*causes, "E"]), [*priors, gate])
    findings = by_name([in_state(network.variables["E"], 0)])
    expected = 0.01 * (1 - 0.5 * 0.995**199) / (1 - 0.995**200)
    assert polytree(network, findings)["C7"]["yes"] == pytest.approx(expected)
    shown = messages(network, findings, "C7")
    assert [each["child"] for each in shown.to_json()["messages"]] == ["E"]
    assert "C7 → E" in str(shown)


def at_risk(count):
    text = "".join(f"variable P{at}\nprior P{at}: 0.1\n" for at in range(count))
    lines = "; ".join(f"P{at}: odds * {1.1 + at / 7}" for at in range(count))
    case = abduce.Consultation(
        storage.loads(f"{text}variable Y\nlogistic Y {{ base: 2%; {lines} }}")
    )
    case.use_engine("polytree")
    return case


def test_messages_pass_through_a_logistic_of_many_risk_factors():
    case = at_risk(14)
    found = case.query("P3", given={"Y": "yes"})["yes"]
    case.use_engine("enumeration")
    assert found == pytest.approx(case.query("P3", given={"Y": "yes"})["yes"])


@pytest.mark.parametrize("count", [24, 30])
def test_a_logistic_past_the_budget_is_refused(count):
    with pytest.raises(TooLarge, match=r"of memory|risk factors"):
        at_risk(count).query("Y")
    with pytest.raises(TooLarge):
        at_risk(count).method.price({})
