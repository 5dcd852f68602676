"""Real networks, wide gates, extreme evidence, and work that must be refused."""

import json

import numpy as np
import pytest

import abduce
from abduce.inference.exact import prediction
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.exact.single import SingleCase
from abduce.model import findings as finding
from abduce.model.distributions import Table
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support.budget import Budget
from tests import oracle, synthetic

NETWORKS = [
    *("asia", "cancer", "earthquake", "survey", "child", "alarm", "hepar2", "win95pts"),
    *("andes", "pathfinder", "water", "barley", "diabetes", "munin", "link", "munin1"),
]


def seen(network, states):
    return finding.by_name(finding.observed(network.variables[n], s) for n, s in states.items())


@pytest.mark.parametrize("name", NETWORKS)
def test_real_networks_match_an_independent_engine(samples, name):
    case = abduce.Consultation(abduce.load(samples / "networks" / f"{name}.bif.gz"))
    for answer in json.loads((samples / "networks" / "answers.json").read_text())[name]:
        case.reset()
        case.observe(answer["findings"])
        for beliefs in case.beliefs(*answer["beliefs"]), case.beliefs():
            assert beliefs.exact
            assert beliefs.log_evidence == pytest.approx(answer["log_evidence"], abs=1e-9)
            for variable, expected in answer["beliefs"].items():
                assert beliefs.array(variable) == pytest.approx(expected, abs=1e-9)


def test_a_gate_of_200_causes_is_planned_in_linear_space():
    strengths = {f"C{at}": 0.1 + at / 250 for at in range(200)}
    priors = [synthetic.prior(name, 0.01) for name in strengths]
    gate = synthetic.noisy_or("E", strengths, 0.02)
    network = Network(map(Variable, [*strengths, "E"]), [*priors, gate])
    engine, findings = ExactEngine(network), seen(network, {"E": "yes"})
    quiet = 0.98 * np.prod([1 - 0.01 * each for each in strengths.values()])
    beliefs = engine.beliefs(findings)
    for name, strength in strengths.items():
        given = 1 - quiet / (1 - 0.01 * strength) * (1 - strength)
        assert beliefs[name]["yes"] == pytest.approx(0.01 * given / (1 - quiet), abs=1e-12)
    assert engine.cost(findings).bytes < 2**20


@pytest.mark.parametrize("extra", [0, 1])
def test_800_findings_that_pull_both_ways_do_not_underflow(extra):
    names = [f"X{at}" for at in range(800 + extra)]
    sensor = np.array([[1000, 1], [1, 1000]]) / 1001
    tables = [synthetic.prior("Hub", 0.3), *(Table.of(name, ["Hub"], sensor) for name in names)]
    network = Network(map(Variable, ["Hub", *names]), tables)
    states = {name: "no" if 400 <= at < 800 else "yes" for at, name in enumerate(names)}
    expected = pytest.approx(0.3 * 1000**extra / (0.3 * 1000**extra + 0.7), abs=1e-9)
    case = abduce.Consultation(network)
    case.observe(states)
    assert case.query("Hub")["yes"] == expected
    assert case.beliefs()["Hub"]["yes"] == expected
    columns = {name: [state, None] for name, state in states.items()}
    assert abduce.score(network, columns, ["Hub"])["Hub"][:, 0].tolist() == [
        expected,
        pytest.approx(0.3),
    ]


def test_two_layers_of_noisy_or_match_a_fold_over_the_present_findings():
    network = synthetic.qmr(faults=60, effects=300)
    findings = synthetic.qmr_case(network, present=9, absent=15)
    beliefs = ExactEngine(network).beliefs(findings)
    total = oracle.two_layer_evidence(network, findings)
    assert np.exp(beliefs.log_evidence) == pytest.approx(total, rel=1e-11)
    for name in network.variables:
        if name[0] == "D":
            expected = oracle.two_layer_evidence(network, findings, name) / total
            assert beliefs[name]["yes"] == pytest.approx(expected, rel=1e-10)
    for name in [each for each in network.variables if each[0] == "F" and each not in findings][:9]:
        absent = oracle.two_layer_evidence(network, findings | seen(network, {name: "no"}))
        assert beliefs[name]["no"] == pytest.approx(absent / total, rel=1e-10)


def test_a_plan_grows_linearly_with_a_chain_or_a_star():
    for make in synthetic.chain, synthetic.star:
        small, large = (ExactEngine(make(size)).cost({}) for size in (200, 2000))
        assert large.work < 12 * small.work
        assert large.bytes < 12 * small.bytes


def test_work_beyond_the_budget_is_refused_with_its_size():
    network = synthetic.grid(10)
    engine = ExactEngine(network, budget=Budget(memory=10_000))
    with pytest.raises(abduce.TooLarge, match=r"needs [\d.]+ .B of memory, and the budget is 9.77"):
        engine.beliefs(seen(network, {"X9_9": "yes"}))
    assert engine.beliefs({}, ["X0_1"]).exact


def test_a_network_with_no_variables_has_no_beliefs():
    assert dict(ExactEngine(Network([])).beliefs({})) == {}


def test_three_layers_of_noisy_max_need_far_less_than_their_tables():
    network = synthetic.three_layers()
    widest = sorted(network.variables, key=lambda name: -len(network.parents[name]))[:4]
    findings = seen(network, dict.fromkeys(widest, "mild"))
    assert min(len(network.parents[name]) for name in widest) > 40
    assert ExactEngine(network).cost(findings, ["D0", "D1"]).bytes < 2**24


def test_impossible_states_are_left_out_of_the_plan():
    """A grid whose variables never leave two of their six states costs what a binary one does."""
    binary, variables, tables = synthetic.grid(9), [], []
    for name, parents in binary.parents.items():
        values = np.pad(binary.table(name), [(0, 4)] * len(parents) + [(0, 0)], mode="edge")
        tables.append(Table.of(name, parents, np.pad(values, [(0, 0)] * len(parents) + [(0, 4)])))
        variables.append(Variable(name, ("yes", "no", "a", "b", "c", "d")))
    variables.append(Variable("Wide"))
    tables.append(Table.of("Wide", ["X0_0", "X0_1", "X1_0"], np.full((6, 6, 6, 2), 0.5)))
    padded = Network(variables, tables)
    assert ExactEngine(padded).cost({}).work < 2 * ExactEngine(binary).cost({}).work
    ours, plain = (ExactEngine(n).beliefs(seen(n, {"X8_8": "no"})) for n in (padded, binary))
    assert ours.array("X4_4") == pytest.approx([*plain.array("X4_4"), 0, 0, 0, 0], abs=1e-12)


def test_a_grid_is_swept_in_its_declared_order():
    """Greedy orders need terabytes here; a sweep has 2**25 numbers for each variable."""
    assert ExactEngine(synthetic.grid(24)).cost({}).bytes < 24**2 * 8 * 2**25


def test_a_gate_among_the_targets_does_not_hide_the_cost_of_the_others():
    grid = synthetic.grid(30)
    network = grid.replacing([synthetic.noisy_or("G", {"X0_0": 0.5}, 0.1)], [Variable("G")])
    assert not Budget().allows(ExactEngine(network).cost({}, ["G", "X29_29"]))


def many_risks(count, folder):
    lines = [f"variable C{at}\nprior C{at}: 0.3" for at in range(count)]
    odds = "; ".join(f"C{at}: odds * {1 + (at + 1) / 20:.2f}" for at in range(count))
    lines += ["variable E", f"logistic E {{ base: 2%; {odds} }}"]
    (path := folder / "risks.kb").write_text("\n".join(lines))
    return abduce.load(path)


def test_risk_factors_too_many_for_one_plan_are_scored_case_by_case(tmp_path):
    columns = {f"C{at}": ["no", "yes" if at == 9 else "no"] for at in range(1, 40)}
    odds = np.outer([1, 1.5], [1.05, 1]) * 2 / 98
    scores = abduce.score(many_risks(40, tmp_path), columns, "E")
    assert scores["E"][:, 0] == pytest.approx(odds / (1 + odds) @ [0.3, 0.7])


def test_messages_too_large_to_hold_are_refused(tmp_path):
    case = abduce.Consultation(many_risks(24, tmp_path))
    case.use_engine("polytree")
    with pytest.raises(abduce.TooLarge, match="of memory, and the budget is"):
        case.beliefs()


def test_a_grid_in_slices_is_swept_once_and_not_by_halves(monkeypatch):
    monkeypatch.setattr(prediction, "_WORTH_SPLITTING", 0)
    grid = synthetic.grid(9)
    roomy = ExactEngine(grid)
    engine = ExactEngine(grid, Budget(memory=roomy.cost({}).bytes / 3))
    sweeps, beliefs = [], SingleCase.beliefs
    monkeypatch.setattr(SingleCase, "beliefs", lambda *a: sweeps.append(a) or beliefs(*a))
    found = engine.beliefs({})
    monkeypatch.undo()
    assert found.cutset
    assert len(sweeps) == 1
    assert found.flat == pytest.approx(roomy.beliefs({}).flat)
