import numpy as np
import pytest

from abduce import LearningWarning, learn_parameters, sample, storage
from abduce.model.cases import MISSING

BARE = "variable Fan: on, off\nvariable Load: real\nvariable Temp: real\nFan, Load -> Temp"


def engine_room(count=400, offset=0.0):
    rng = np.random.default_rng(0)
    on, load = rng.random(count) < 0.7, rng.normal(50 + offset, 10, count)
    temp = np.where(on, 20 + 0.3 * load, 45 + 0.3 * load) + rng.normal(0, 1.5, count)
    return {"Fan": np.where(on, "on", "off"), "Load": load, "Temp": temp}


@pytest.mark.parametrize("offset", [0, 1e7])
def test_each_row_is_its_least_squares_line(offset):
    cases = engine_room(offset=offset)
    fitted = learn_parameters(storage.loads(BARE), cases).distributions["Temp"]
    for row, state in enumerate(["on", "off"]):
        x, y = (cases[name][cases["Fan"] == state] for name in ("Load", "Temp"))
        slope, intercept = np.polyfit(x, y, 1)
        expected = intercept, slope, np.std(y - slope * x), len(x)
        found = fitted.intercepts[row], fitted.weights[row, 0], fitted.sds[row], fitted.cases[row]
        assert found == pytest.approx(expected, rel=1e-5)


def test_the_experts_line_counts_as_ten_cases():
    network = storage.loads("variable X: real\ngaussian X: 0 sd 1")
    fitted = learn_parameters(network, {"X": [3.0, 5.0] * 5}).distributions["X"]
    together = np.array([-1, 1, 3, 5])
    assert (fitted.intercepts[0], fitted.sds[0]) == pytest.approx((together.mean(), together.std()))


def test_a_hidden_parent_makes_a_mixture():
    cases = engine_room()
    share = np.mean(cases.pop("Fan") == "on")
    with pytest.warns(LearningWarning, match="Fan, fitted as hidden"):
        network = learn_parameters(storage.loads(BARE), cases)
    fitted = network.distributions["Temp"]
    assert sorted(fitted.intercepts) == pytest.approx([20, 45], abs=1.5)
    assert network.table("Fan").max() == pytest.approx(share, abs=0.01)


def test_a_row_with_too_few_cases_gets_no_false_precision():
    cases = engine_room(50)
    cases["Fan"] = ["off"] + ["on"] * 49
    with pytest.warns(LearningWarning, match="too few cases for 1 row of Temp"):
        assert learn_parameters(storage.loads(BARE), cases).distributions["Temp"].sds[1] > 1


def test_a_missing_real_parent_is_reported():
    cases = engine_room(50)
    cases["Load"][:3] = np.nan
    with pytest.warns(LearningWarning, match="Temp was fitted without 3 cases"):
        learn_parameters(storage.loads(BARE), cases)


PIPE = "variable Flow: real\nvariable Drop: real\ngaussian Drop given Flow: 3 + 2 * Flow sd 1\n"
CLOSE = {"Flow": [19.8, 20.2], "Drop": [43.5, 42.5]}


def test_the_experts_line_spans_the_experts_range():
    fitted = learn_parameters(storage.loads(PIPE + "gaussian Flow: 22 sd 4"), CLOSE)
    flows = np.array([18, 26] * 5)
    expected = np.polyfit([*flows, *CLOSE["Flow"]], [*3 + 2 * flows, *CLOSE["Drop"]], 1)
    line = fitted.distributions["Drop"]
    assert (line.weights[0, 0], line.intercepts[0]) == pytest.approx(expected, abs=2e-3)


def test_two_cases_do_not_undo_a_slope_whose_range_nobody_gave():
    assert learn_parameters(storage.loads(PIPE), CLOSE).distributions["Drop"].weights > 1.8


def test_many_cases_do_correct_a_slope():
    flows = np.linspace(14, 30, 2000)
    network = storage.loads(PIPE + "gaussian Flow: 22 sd 4")
    fitted = learn_parameters(network, {"Flow": flows, "Drop": 70 - flows}).distributions["Drop"]
    assert fitted.weights[0, 0] == pytest.approx(-1, abs=0.02)


def test_odds_are_learned_through_gaps_beside_a_rule():
    risks = """variable A; variable B; variable Ill
        prior A: 0.3; prior B: 0.6
        logistic Ill { base: 0.2; A: odds * 4; B: odds * 2 }
    """
    rules = "".join(f"variable R{at}; rule R{at} if Ill and A\n" for at in range(8))
    cases = sample(storage.loads(risks + rules), 200)
    cases["B"].codes[::3] = MISSING
    beside, alone = (
        learn_parameters(network, {name: cases[name] for name in network.variables})
        for network in map(storage.loads, [risks + rules, risks])
    )
    assert beside.table("Ill") == pytest.approx(alone.table("Ill"), abs=1e-4)
