from functools import partial

import numpy as np
import pytest

from abduce import LearningWarning, evaluate, learn_parameters, learn_structure, storage
from abduce.learning.sample import sample_for
from abduce.learning.settings import SCORES, Settings
from abduce.learning.structure import discover
from abduce.learning.variables import variables_in
from abduce.support.errors import AbduceError
from tests import oracle
from tests.learning.worlds import draw

PUMP = "variable Worn\nvariable Loud\nWorn -> Loud"
TABLE = {"Worn": ["yes", "yes", "no", "no"], "Loud": ["yes", "no", "yes", "no"]}
COUNTS = [14, 6, 10, 70]


def both_ways(cases, seed=0):
    """With a column of weights, and with each row written out that often."""
    columns = {name: np.asarray(column) for name, column in cases.items()}
    weights = np.random.default_rng(seed).integers(0, 6, len(next(iter(columns.values()))))
    return {**columns, "W": weights}, {n: each.repeat(weights) for n, each in columns.items()}


@pytest.mark.parametrize("method", ["em", "gradient"])
@pytest.mark.parametrize(("seed", "gaps"), [(0, 0), (1, 0), (2, 0.3), (3, 0.3)])
def test_weights_equal_repeated_rows(seed, gaps, method):
    network = oracle.random_network(seed, 5)
    weighted, repeated = both_ways(draw(network, 60, seed, gaps))
    one = learn_parameters(network, weighted, weight="W", method=method)
    two = learn_parameters(network, repeated, method=method)
    for name in network.variables:
        np.testing.assert_allclose(one.table(name), two.table(name), atol=1e-6)
        np.testing.assert_allclose(one.discrete(name).cases, two.discrete(name).cases, rtol=2e-3)


def test_so_they_do_in_a_regression_with_gaps():
    rng = np.random.default_rng(0)
    on, load = rng.random(80) < 0.5, rng.normal(5, 2, 80)
    fan = np.where(rng.random(80) < 0.3, "?", np.where(on, "yes", "no"))
    cases = {"Fan": fan, "Load": load, "Heat": rng.normal(load - 3 * on)}
    network = storage.loads(
        "variable Fan\nvariable Load: real\nvariable Heat: real\nFan, Load -> Heat"
    )
    weighted, repeated = both_ways(cases)
    one = learn_parameters(network, weighted, weight="W").distributions["Heat"]
    two = learn_parameters(network, repeated).distributions["Heat"]
    np.testing.assert_allclose(one.numbers, two.numbers, atol=1e-6)
    np.testing.assert_allclose(one.cases, two.cases, rtol=2e-3)


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_so_they_do_in_cuts_and_links(score, gaps):
    cases = draw(oracle.random_network(4, 5), 200, gaps=gaps)
    weighted, repeated = both_ways({**cases, "Size": np.random.default_rng(0).normal(size=200)})
    one, two = (
        discover(*variables_in(each, chosen), chosen, weigh=False)
        for each, chosen in [
            (weighted, Settings(score=score, weight="W", iterations=1)),
            (repeated, Settings(score=score, iterations=1)),
        ]
    )
    assert one.network.variables == two.network.variables
    assert (one.links, one.cases) == (two.links, two.cases)
    assert one.structure.value == pytest.approx(two.structure.value)


@pytest.mark.parametrize("folds", [None, 5])
def test_so_they_do_in_evaluation_and_its_folds(folds):
    network = oracle.random_network(1, 4)
    weighted, repeated = both_ways(draw(network, 50))
    one = evaluate(network, weighted, "V0", folds, weight="W")
    two = evaluate(network, repeated, "V0", folds)
    assert (one.cases, one.confusion) == (two.cases, two.confusion)
    assert (one.log_loss, one.brier) == pytest.approx((two.log_loss, two.brier))
    np.testing.assert_allclose(one.calibration, two.calibration)


@pytest.mark.parametrize("name", ["NumCases", "_weight"])
def test_other_programs_weights_need_no_option(name):
    found = learn_structure(
        {**TABLE, name: [3.5, 1.5, 2.5, 17.5]}, maximum_likelihood=True, max_parents=0
    )
    assert list(found.variables) == ["Worn", "Loud"]
    assert (found.table("Worn")[0], found.discrete("Worn").cases[0]) == (0.2, 25)


@pytest.mark.parametrize("name", ["Freq", "Frequency", "n", "count", "No. of cases", "case weight"])
@pytest.mark.parametrize("counts", [COUNTS, [0.14, 0.06, 0.1, 0.7]])
def test_counts_and_measurements_in_a_factorial_table_must_be_told_apart(name, counts):
    cases, network = {name: counts, **TABLE}, storage.loads(PUMP)
    for learn in learn_structure, partial(learn_parameters, network):
        with pytest.raises(AbduceError, match=f"(?s){name} could be how many.*--weight ''"):
            learn(cases)
    assert name in learn_structure(cases, weight="").variables
    assert learn_parameters(network, cases, weight="").table("Worn")[0] == 0.5
    found = learn_parameters(network, {name: COUNTS, **TABLE}, weight=name)
    assert found.table("Worn")[0] == pytest.approx(20.5 / 101)


@pytest.mark.parametrize(("name", "repeats"), [("Pumps", 1), ("Count", 3)])
def test_what_may_be_counts_is_pointed_out(name, repeats):
    cases = {key: each * repeats for key, each in {**TABLE, name: COUNTS}.items()}
    with pytest.warns(LearningWarning, match=f"give --weight {name}"):
        assert learn_parameters(storage.loads(PUMP), cases).table("Worn")[0] == 0.5
    with pytest.warns(LearningWarning, match=f"give --weight {name}"):
        learn_structure(cases)


def test_a_variable_is_never_taken_for_weights():
    network = storage.loads(PUMP + "\nvariable Count: few, many { cuts few < 12 <= many }")
    assert learn_parameters(network, {**TABLE, "Count": COUNTS}).table("Count")[0] == 0.5


@pytest.mark.parametrize("bad", [-1, None, "lots", float("inf"), float("nan"), "?"])
def test_a_bad_weight_is_refused_with_its_place(bad):
    with pytest.raises(AbduceError, match="case 3: the weight W is"):
        learn_structure({**TABLE, "W": [1, 2, bad, 4]}, weight="W")


def test_weights_hide_no_identifier_and_make_none():
    parts = {"Part": list("abcdefgh"), "NumCases": [9] * 8}
    assert len(learn_structure(parts).variables["Part"].states) == 8
    with pytest.warns(LearningWarning, match="Part: it looks like an identifier"):
        learn_structure({**parts, "Worn": ["yes", "no"] * 4})


def test_counts_may_come_first_but_row_numbers_are_none():
    with pytest.warns(LearningWarning, match="give --weight Pumps"):
        learn_parameters(storage.loads(PUMP), {"Pumps": COUNTS, **TABLE})
    numbered = sample_for(storage.loads(PUMP), {"Row": [1, 2, 3, 4], **TABLE})
    assert [each.code for each in numbered.notes] == ["unused-column"]


def test_a_weight_that_could_be_thousands_says_so():
    with pytest.raises(AbduceError, match="is 1,081, which could be thousands or a decimal"):
        learn_structure({"Part": ["a", "b"], "NumCases": ["3", "1,081"]})
