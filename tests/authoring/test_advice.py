from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abduce import storage
from abduce.authoring.advice import Symptoms, advise, impossible_states
from abduce.authoring.checker import check_text
from abduce.model.distributions import Table
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support.budget import Budget
from tests import oracle, synthetic

seeds = st.integers(0, 10**6)


def said(text, code):
    return [each.message for each in advise(storage.loads(text)) if each.code == code]


def declare(names, options=""):
    return "".join(f"variable {name} {options}\n" for name in names.split())


def enumerated_zeros(network):
    found = {
        name: [
            s
            for s, p in zip(each.states, oracle.posterior(network, {}, name), strict=True)
            if not p
        ]
        for name, each in network.variables.items()
    }
    return {name: states for name, states in found.items() if states}


@given(seeds)
def test_impossible_states_are_just_those_of_enumeration(seed):
    network = oracle.random_network(seed, zeros=0.8)
    assert impossible_states(network) == enumerated_zeros(network)


def test_beyond_the_budget_fewer_states_are_found_but_no_wrong_one():
    found = 0
    for seed in range(30):
        network = oracle.random_network(seed, zeros=0.8)
        truth = enumerated_zeros(network)
        for name, states in impossible_states(network, Budget(work=0)).items():
            assert set(states) <= set(truth[name])
            found += 1
    assert found > 10


def test_a_state_that_needs_two_things_that_exclude_each_other():
    text = declare("A Opposite Both") + (
        "prior A: 0.5\ntable Opposite given A { yes: no; no: yes }\n"
        "table Both given A, Opposite { yes, yes: 0.9; otherwise: no }"
    )
    assert said(text, "impossible-state") == ["Both can never be yes"]


def test_a_probability_that_underflows_is_not_impossible():
    names = [f"X{at}" for at in range(1200)]
    both = np.array([[[0.5, 0.5], [0, 1]], [[0, 1], [0, 1]]])
    tables = [synthetic.prior("On", 0.5), synthetic.prior("X0", 0.5)]
    tables += [Table.of(name, ["On", names[at]], both) for at, name in enumerate(names[1:])]
    assert impossible_states(Network(map(Variable, ["On", *names]), tables)) == {}


@given(seeds)
def test_idle_links_are_just_those_along_which_the_full_table_is_constant(seed):
    network = oracle.random_network(seed, zeros=0.8, gates=0.6)
    for name, parents in network.parents.items():
        table = oracle.full_table(network, name)
        constant = [p for axis, p in enumerate(parents) if np.ptp(table, axis=axis).max() < 1e-14]
        assert network.distributions[name].idle_parents(network.sizes) == constant


@pytest.mark.parametrize(
    ("numbers", "idle"),
    [
        ("table E given A, B { yes, *: 0.9; no, *: 0.1 }", ["B"]),
        ("table E given A { yes: 1e-15; no: 1e-18 }", []),
        ("noisy-or E { A: 0; B: 1e-30 }", ["A"]),
        ("parameter p = 0.5\ntable E given A { yes: p; no: 0.5 }", []),
        ("gaussian Y given A, X { yes: 1 + 0 * X sd 1; no: 1 sd 2 }", ["X"]),
        ("gaussian Y given A, X { otherwise: 2 * X sd 1 }", ["A"]),
    ],
)
def test_idle_links_of_each_kind(numbers, idle):
    text = declare("A B E") + declare("X Y", ": real") + numbers
    assert [message.split()[0] for message in said(text, "idle-link")] == idle


def test_an_unconnected_variable_is_news_only_once_there_are_links():
    assert said(declare("A B C"), "unconnected") == []
    assert said(declare("A B C") + "A -> B", "unconnected") == ["C is linked to nothing"]


def gate_advice(values):
    table = Table.of("E", "ABC", np.stack([values, 1 - values], axis=-1))
    network = Network(map(Variable, "ABCE"), [table])
    return [each.message for each in advise(network) if each.code == "could-be-gate"]


def test_a_large_table_that_is_a_gate():
    values = 1 - 0.99 * np.einsum("a,b,c->abc", [0.23, 1], [0.57, 1], [0.11, 1])
    assert gate_advice(values) == ["the 8 rows of E are a noisy-or of 4 lines"]
    assert "to within" in gate_advice(values.round(4))[0]
    values[0, 0, 0] = 0.9
    assert gate_advice(values) == []


def test_tiny_numbers_are_not_taken_for_a_gate():
    assert gate_advice(np.array([1, 90, 3, 70, 50, 2, 80, 9]).reshape(2, 2, 2) * 1e-7) == []


FAULTS = declare("A B", "{ fault }") + declare("S T", "{ cost 1 }") + "prior A: 0.1\nprior B: 0.2\n"
FUNNEL = "A and B show only through {}, so no test singles one out"
TWINS = "A and B have just the same effects, so no test tells them apart"


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ("noisy-or S { A: 0.9; B: 0.6 }", [FUNNEL.format("S")]),
        ("noisy-or S { A: 0.9; B: 0.9 }", [FUNNEL.format("S")]),
        ("variable M\nnoisy-or M { A: 0.9; B: 0.6 }\nM -> S, T", [FUNNEL.format("M")]),
        ("variable M\nnoisy-or M { A: 0.9 }\nnoisy-or S { M: 1; B: 0.5 }", [FUNNEL.format("S")]),
        ("table S given A, B { no, no: 0.1; otherwise: 0.8 }", [FUNNEL.format("S")]),
        ("noisy-or S { A: 0.9; B: 0.9 }\nnoisy-or T { A: 0.2; B: 0.2 }", [TWINS]),
        (
            "noisy-or S { A: 0.9; B: 0.9 }\ntable T given A, B { no, no: 0; otherwise: 0.7 }",
            [TWINS],
        ),
        ("noisy-or S { A: 0.9; B: 0.1 }\nnoisy-or T { A: 0.1; B: 0.9 }", []),
        ("noisy-or S { A: 0.9; B: 0.6 }\nnoisy-or T { A: 0.5 }", []),
        ("table S given A, B { yes, no: 0.9; no, yes: 0.1; otherwise: 0.5 }", []),
        ("table S given T, A, B { yes, yes, *: 0.9; no, *, yes: 0.9; otherwise: 0.1 }", []),
    ],
)
def test_faults_that_look_alike(numbers, expected):
    assert said(FAULTS + numbers, "indistinguishable-faults") == expected


def test_a_risk_factor_that_can_be_observed_tells_faults_apart():
    text = FAULTS.replace("prior A: 0.1", "noisy-or A { T: 0.5 }") + "noisy-or S { A: 0.9; B: 0.9 }"
    assert said(text, "indistinguishable-faults") == []


def test_two_faulty_states_of_one_variable():
    text = "variable V: ok, a, b { fault a, b }\nvariable S\ntable S given V { ok: 0; *: 0.5 }"
    assert said(text, "indistinguishable-faults") == [TWINS.replace("A and B", "V = a and V = b")]


def test_a_fault_that_nothing_observable_depends_on():
    text = FAULTS + "variable Hidden\nA -> S\nB -> Hidden"
    assert said(text, "unobservable-fault") == ["nothing observable depends on B"]


def coarse_diagnostic_network(seed):
    """Roots are faults, and rows come from a small set, so that lookalikes are common."""
    rng = np.random.default_rng(seed)
    network = oracle.random_network(seed, 6, gates=0.7, most_states=2 + seed % 2)
    network = network.replacing(
        Table.of(name, (), np.full(size, 1 / size))
        for name, size in network.sizes.items()
        if name in ("V1", "V2")
    )
    coarse = []
    for name, each in network.distributions.items():
        rows = rng.dirichlet(np.ones(network.sizes[name]), 2)
        coarse.append(each.with_rows(rows[(rng.random(len(each.rows)) < 0.3).astype(int)]))
    roles = [
        replace(each, cost=1 if rng.random() < 0.6 else None)
        if network.parents[name]
        else replace(each, faults=each.states[1:])
        for name, each in network.variables.items()
    ]
    return network.replacing(coarse, roles)


def given_all(network, conditions, names):
    """P(names | conditions), with the conditions' axes first and then one for all the names."""
    joint = oracle.posterior(network, {}, *conditions, *names)
    joint = joint.reshape(*joint.shape[: len(conditions)], -1)
    return joint / joint.sum(axis=-1, keepdims=True)


def test_every_claim_about_faults_holds_under_enumeration():
    claims = {"unseen": 0, "twins": 0, "funnels": 0}
    for seed in range(250):
        network = coarse_diagnostic_network(seed)
        symptoms = Symptoms(network)
        seen = sorted(symptoms.observable)
        for name in symptoms.unseen():
            assert np.ptp(given_all(network, [name], seen), axis=0).max() < 1e-12
            claims["unseen"] += 1
        for faults in symptoms.twins():
            names = list(dict.fromkeys(fault.variable for fault in faults))
            chances = given_all(network, names, seen)
            alone = [chances[tuple(s * (n == v) for n in names)] for v, s in faults]
            assert np.ptp(alone, axis=0).max() < 1e-12
            claims["twins"] += 1
        for through, faults in symptoms.funnels():
            # With the variable set by hand, the faults leave no other trace.
            names = list(dict.fromkeys(fault.variable for fault in faults))
            cut = given_all(network.intervened({through: "s0"}), names, seen)
            assert np.ptp(cut.reshape(-1, cut.shape[-1]), axis=0).max() < 1e-12
            rises = []
            for name, state in faults:
                chances = given_all(network, [name], [through])[:, 0]
                rises.append(chances[state] - chances[0])
            assert min(rises) > -1e-12 or max(rises) < 1e-12
            claims["funnels"] += 1
    assert min(claims.values()) >= 5, claims


@pytest.mark.parametrize(
    "network",
    [lambda: synthetic.qmr(faults=60, effects=400), lambda: synthetic.chain(2000)],
)
def test_sound_networks_get_no_advice(network):
    assert list(advise(network())) == []


def test_a_label_that_became_the_only_state():
    (remark,) = check_text('variable Rain: "It is raining"\nprior Rain: 1').diagnostics
    assert (remark.code, remark.line) == ("one-state", 1)


@pytest.mark.parametrize(("options", "count"), [("fault", 1), ('ask "Leaking?"', 0)])
def test_a_carried_real_variable_needs_its_discrete_parents_at_every_step(options, count):
    text = (
        f"variable Leak {{ {options} }}\nprior Leak: 0.1\nvariable Level: real\n"
        "initial gaussian Level: 5 sd 1\ngaussian Level given Leak, previous Level {\n"
        "yes: 0.9 * previous Level sd 1; no: 1 * previous Level sd 1 }\n"
    )
    messages = said(text, "much-to-carry")
    assert ["unless Leak is known at each" in each for each in messages] == [True] * count
