import json
from contextlib import nullcontext
from math import log

import numpy as np
import pytest

import abduce
from abduce.inference.exact import queries
from abduce.inference.exact.contraction import Factor
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.exact.reduction import reduce
from abduce.model.distributions import Table
from abduce.model.findings import Finding, by_name, in_state
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support import progress
from abduce.support.budget import DEFAULT, Budget
from tests import oracle, synthetic


@pytest.fixture
def always_reduced(monkeypatch):
    monkeypatch.setattr(queries, "_WORTH_REDUCING", 0)
    monkeypatch.setattr("abduce.inference.exact.single.SingleCase.whole", None)


def summed(factors, sizes, keep):
    operands = [each for scope, values in factors for each in (values, list(scope))]
    operands += [each for index in keep for each in (np.ones(sizes[index]), [index])]
    return np.einsum(*operands, keep, optimize="greedy")


@pytest.mark.parametrize("seed", range(200))
def test_the_sum_is_unchanged(seed):
    rng = np.random.default_rng(seed)
    sizes, factors = rng.choice([1, 2, 3, 3], 7).tolist(), []
    for _ in range(8):
        scope = tuple(rng.permutation(7)[: rng.integers(1, 4)].tolist())
        shape = [sizes[index] for index in scope]
        values = rng.choice([0, 0.5, 0.5, 0.5, 0.5, 0.3], shape)
        if len(shape) == 2 and shape[0] == shape[1]:
            values = rng.permutation(np.diag(rng.random(shape[0])))
        factors.append(Factor(scope, values))
    reduced, possible = reduce(factors, {0}, {1}, DEFAULT)
    states, found = list(possible.get(0, range(sizes[0]))), np.zeros(sizes[:2])
    found[states] = summed(reduced, [len(states), sizes[1]], [0, 1])
    assert found == pytest.approx(summed(factors, sizes, [0, 1]), rel=1e-12, abs=0)


@pytest.mark.parametrize("seed", range(40))
def test_every_question_agrees_with_enumeration(seed, always_reduced):
    network = oracle.random_network(seed, 9, zeros=0.55)
    findings = oracle.random_findings(network, seed)
    engine, total = ExactEngine(network), oracle.joint(network, findings).sum()
    assert engine.log_evidence(findings) == pytest.approx(log(total), abs=1e-12)
    names = list(network.variables)[:2]
    beliefs, batch = engine.beliefs(findings, names), engine.what_if([findings, {}], names)
    for name in names:
        expected = oracle.posterior(network, findings, name)
        assert beliefs.array(name) == pytest.approx(expected)
        assert batch.beliefs[name][0] == pytest.approx(expected)
        assert batch.beliefs[name][1] == pytest.approx(oracle.posterior(network, {}, name))
    assert engine.joint(findings, names) == pytest.approx(
        oracle.posterior(network, findings, *names)
    )
    for name, without in engine.leave_one_out(findings).items():
        others = {each: finding for each, finding in findings.items() if each != name}
        assert without == pytest.approx(log(oracle.joint(network, others).sum()), abs=1e-12)
    if free := [name for name in names if name not in findings]:
        states = np.arange(network.sizes[free[0]])
        shares = np.exp(engine.batch({free[0]: states}, (), findings).log_evidence) / total
        assert shares == pytest.approx(oracle.posterior(network, findings, free[0]))


def test_a_reduced_plan_is_not_kept_for_other_numbers(always_reduced):
    def pair(rows):
        tables = Table.of("A", (), np.array([0.3, 0.7])), Table.of("B", "A", np.array(rows))
        return Network(map(Variable, "AB"), tables)

    engine = ExactEngine(pair([[1, 0], [0, 1]]))
    findings = {"B": in_state(engine.network.variables["B"], 0)}
    assert engine.log_evidence(findings) == pytest.approx(log(0.3))
    other = engine.replacing(pair([[0.5, 0.5], [0.1, 0.9]]))
    assert other.log_evidence(findings) == pytest.approx(log(0.22))


def test_a_grid_whose_findings_cut_its_links():
    """In odd columns, a cell follows the one above only while the one to its left is on."""
    side, follows, ignores = 50, [[0.9, 0.1], [0.2, 0.8]], [[0.4, 0.6]] * 2
    tables, seen = [], []
    for row, column in np.ndindex(side, side):
        name, parents = f"X{row}_{column}", [f"X{row}_{column - 1}", f"X{row - 1}_{column}"]
        if not row or not column:
            tables.append(Table.of(name, (), np.array([0.4, 0.6])))
        elif column % 2:
            tables.append(Table.of(name, parents, np.array([follows, ignores])))
        else:  # On if either is, so a column that is off at its foot is off throughout.
            tables.append(Table.of(name, parents, np.array([[[1, 0]] * 2, [[1, 0], [0, 1]]])))
        seen += [name] * (row == side - 1 and not column % 2 and column > 0)
    network = Network([Variable(each.variable) for each in tables], tables)
    findings = by_name(in_state(network.variables[name], 1) for name in seen)
    engine = ExactEngine(network, Budget(memory=2**24))
    # The first odd column is a chain, beside a column that nothing fixes.
    step = 0.4 * np.array(follows) + 0.6 * np.array(ignores)
    expected = log(0.6) * (len(seen) + (len(seen) - 1) * (side - 1))
    expected += log(step[0, 1] * 0.4 + step[1, 1] * 0.6) + log(step[1, 1]) * (side - 2)
    assert engine.log_evidence(findings) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["BN_30", "BN_34", "BN_69"])
def test_competition_networks(samples, name):
    facts = json.loads((samples / "hard/expected.json").read_text())[f"{name}.uai.gz"]
    case = abduce.Consultation(abduce.load(samples / f"hard/{name}.uai.gz"))
    case.observe(facts["evidence"])
    assert case.exact.log_evidence(case.findings) / log(10) == pytest.approx(
        facts["log10_evidence"]
    )


@pytest.mark.parametrize("weight", [1, 1e-250])
def test_slices_add_up_to_the_whole(weight):
    """The tiny weight sends the work into logarithms."""
    network = synthetic.grid(10)
    findings = {"X9_9": Finding(network.variables["X9_9"], "likelihood", (weight, weight / 3))}
    roomy, tight = ExactEngine(network), ExactEngine(network, Budget(memory=2**17))
    names = ["X8_8", "X7_9"]
    assert roomy.cost(findings, names).bytes > 2**17
    expected, found = roomy.beliefs(findings, names), tight.beliefs(findings, names)
    assert found.log_evidence == pytest.approx(expected.log_evidence)
    assert found.arrays(names) == pytest.approx(expected.arrays(names))
    assert tight.joint(findings, names) == pytest.approx(roomy.joint(findings, names))
    other = {"X9_9": findings["X9_9"]._replace(weights=(0.1, 0.9))}
    assert tight.beliefs(other, names).arrays(names) == pytest.approx(
        roomy.beliefs(other, names).arrays(names)
    )


@pytest.mark.parametrize("gates", [False, True])
def test_the_sliced_variables_have_posteriors_too(gates):
    network = synthetic.grid(12)
    if gates:
        links = [(name, parents) for name, parents in network.parents.items() if parents]
        network = network.replacing(
            synthetic.noisy_or(n, dict.fromkeys(p, 0.6), 0.1) for n, p in links
        )
    findings = {"X11_11": in_state(network.variables["X11_11"], 0)}
    roomy = ExactEngine(network)
    tight = ExactEngine(network, Budget(memory=roomy.cost(findings).bytes / 3))
    shown = []
    with progress.shown_by(lambda _, total: nullcontext(shown.append)):
        found = tight.beliefs(findings)
    assert len(shown) >= 2 ** len(found.cutset)
    assert found.cutset and set(found.cutset) < set(found)
    assert found.flat == pytest.approx(roomy.beliefs(findings).flat, abs=1e-12)
