"""Importance measures against enumeration and against SCRAM's."""

import json
from dataclasses import replace
from math import inf

import pytest

import abduce
from abduce import storage
from abduce.diagnosis.importance import importance
from abduce.inference.exact.engine import ExactEngine
from abduce.model.network import Network
from abduce.support.errors import AbduceError
from abduce.support.result import json_line
from tests import oracle
from tests.shell.talk import Talk


@pytest.mark.parametrize("seed", range(8))
def test_the_measures_are_those_of_enumeration(seed):
    network = oracle.random_network(seed, zeros=0)
    marked = [replace(each, faults=each.states[1:]) for each in network.variables.values()]
    network = Network(marked, network.distributions.values())
    findings = oracle.random_findings(network, seed, 1)
    event = [name for name in network.variables if name not in findings][-1]
    found = importance(ExactEngine(network), findings, event, network.variables[event].states[0])
    assert len(found.faults) >= 4
    for each in found.faults:
        joint = oracle.posterior(network, findings, each.variable, event)
        chance, fault = joint[:, 0].sum(), joint[1:].sum()
        present, absent = joint[1:, 0].sum() / fault, joint[0, 0] / joint[0].sum()
        gap = present - absent
        expected = gap, gap * fault / chance, present / chance, chance / absent
        assert each[2:] == pytest.approx((fault, present, absent, *expected))


@pytest.fixture
def case(tmp_path):
    (path := tmp_path / "tree.kb").write_text(
        "".join(f"variable {name} {{ fault }}\nprior {name}: 0.1\n" for name in "ABCD")
        + "variable Top\nrule Top if A and (B or C)\n"
    )
    return abduce.Consultation(abduce.load(path))


def test_a_fault_that_is_needed_has_an_infinite_ratio(case):
    found = case.importance("Top")
    assert found["A"].risk_reduction == inf
    assert json.loads(json_line(found.to_json()))["faults"][0]["risk_reduction"] == "inf"
    assert "infinite" in str(found)
    assert "No effect on it: D." in str(found)


def test_the_top_event_is_named_and_goes_without_saying(case):
    talk = Talk()
    assert talk.text(f"load {case.network.file}").endswith("The top event is Top.")
    assert "top event  A, B, C" in talk.text("show")
    assert talk.do("importance") == talk.do("importance Top")
    assert Talk("load car").do("importance")["variable"] == "NoStart"
    assert "top event" not in talk.text("load asia")
    assert talk.refusal("importance").help == "write `importance X`"


def test_of_several_top_events_one_must_be_chosen(case, tmp_path):
    with (tmp_path / "tree.kb").open("a") as file:
        file.write("variable Other\nrule Other if D\n")
    assert Talk(f"load {case.network.file}").refusal("importance").help.endswith("Top or Other")


def test_an_explanation_of_a_large_tree_counts_what_is_absent():
    names = [f"E{at}" for at in range(30)]
    text = "".join(f"variable {name} {{ fault }}\nprior {name}: 0.01\n" for name in names)
    tree = storage.loads(f"{text}variable Top\nrule Top if {' or '.join(names)}\n")
    case = abduce.Consultation(tree)
    assert str(case.mpe()).splitlines()[1:] == ["   all 31 variables are `no`"]
    case.observe({"E7": "yes"})
    assert str(case.mpe()).splitlines()[1:] == ["   Top = yes", "   the other 29 are `no`"]


def test_findings_settle_faults_and_events(case):
    case.observe({"B": "no"})
    found = case.importance("Top")
    assert (found.certain, found["C"].birnbaum) == (("B",), pytest.approx(0.1))
    with pytest.raises(AbduceError, match="has been observed"):
        case.importance("B")
    case.observe({"A": "no"})
    with pytest.raises(AbduceError, match="cannot happen"):
        case.importance("Top")


@pytest.mark.parametrize("name", ["baobab1", "chinese", "isp9605"])
def test_the_measures_are_scrams(samples, name):
    path = samples / "fault_trees" / f"{name}.xml.gz"
    expected = json.loads(path.with_name("expected.json").read_text())[path.name]
    found = abduce.Consultation(abduce.load(path)).importance(expected["top"])
    for fault, measures in expected["importance"].items():
        scrams = [measures[key] for key in ("MIF", "CIF", "RAW", "RRW")]
        assert found[fault][-4:] == pytest.approx(scrams, 1e-5)
