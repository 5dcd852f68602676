"""The filter against networks that are unrolled here, and against a textbook Kalman filter."""

import itertools

import numpy as np
import pytest

from abduce.inference.temporal.filter import carrier_for, run
from abduce.inference.temporal.steps import Stretch
from abduce.io.language.reader import read
from abduce.model.distributions import Table
from abduce.model.dynamic import shifted
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support.budget import DEFAULT
from abduce.support.errors import TooLarge

TRACK = """
variable Place: real; variable Speed: real; variable Seen: real; variable Push
prior Push: 0.5
initial gaussian Place: 0 sd 3
initial gaussian Speed: 1 sd 2
gaussian Place given previous Place, previous Speed: previous Place + 0.5 * previous Speed sd 0.1
gaussian Speed given previous Speed, Push {
  yes: 1 + 0.9 * previous Speed sd 0.3
  no: 0.9 * previous Speed sd 0.3
}
gaussian Seen given Place: Place sd 1.5
"""


class Filter:
    def __init__(self, network):
        self.carrier = carrier_for(network, DEFAULT)

    def forward(self, columns, count, after, targets):
        return run(self.carrier, [Stretch(columns, count)], targets, range(count), after, False)

    def smooth(self, columns, count, targets):
        return run(self.carrier, [Stretch(columns, count)], targets, range(count))


def random_network(rng):
    """Three variables that change, and perhaps a constant."""
    own = [Variable(n, tuple("abc"[: rng.integers(2, 4)]), is_constant=n == "K") for n in "KXYZ"]
    own = own[rng.integers(2) :]
    variables, tables = {each.name: each for each in own}, []

    def table(name, parents):
        shape = [len(variables[each].states) for each in (*parents, name)]
        tables.append(Table.of(name, parents, rng.dirichlet(np.ones(shape[-1]), shape[:-1])))

    for at, each in enumerate(own):
        now = [other.name for other in own[:at] if rng.random() < 0.6]
        back = [v for v in own[-3:] if rng.random() < 0.3 or v.name == each.name == "X"]
        back = [] if each.is_constant else [shifted("previous", other) for other in back]
        variables |= {other.name: other for other in back}
        table(each.name, now + [other.name for other in back])
        if back:
            variables[f"initial {each.name}"] = shifted("initial", each)
            table(f"initial {each.name}", now[:1])
    return Network(variables.values(), tables)


def brute_force(network, steps, weights, target=None):
    """One einsum over every step's tables. `weights` are by name and step."""
    index = {}

    def axis(name, step):
        step -= name.startswith("previous ")
        name = name.split()[-1]
        return index.setdefault((name, 0 if name == "K" else step), len(index))

    operands = []
    for step, name in itertools.product(range(steps), network.present):
        if step == 0 or name != "K":
            own = f"initial {name}" if not step and f"initial {name}" in network.variables else name
            operands += network.table(own), [axis(n, step) for n in (*network.parents[own], name)]
    for (name, step), line in weights.items():
        operands += np.array(line, float), [axis(name, step)]
    found = np.einsum(*operands, [axis(*target)] if target else [], optimize="greedy")
    return found / found.sum() if target else found


@pytest.mark.parametrize("seed", range(12))
def test_random_networks_equal_their_unrolling(seed):
    rng = np.random.default_rng(seed)
    network, steps = random_network(rng), 5
    codes, soft = rng.integers(-1, 2, steps), rng.random((steps, network.sizes["Y"]))
    weights = {("Z", t): np.eye(network.sizes["Z"])[c] for t, c in enumerate(codes) if c >= 0}
    weights |= {("Y", t): line for t, line in enumerate(soft)}
    columns, names = {"Z": codes, "Y": soft}, network.present
    forward = Filter(network).forward(columns, steps, None, names)
    smooth = Filter(network).smooth(columns, steps, names)
    assert forward.log_evidence.sum() == pytest.approx(np.log(brute_force(network, steps, weights)))
    for name, step in itertools.product(names, range(steps)):
        so_far = {key: line for key, line in weights.items() if key[1] <= step}
        for found, given in ((forward, so_far), (smooth, weights)):
            expected = brute_force(network, steps, given, (name, step))
            assert found.beliefs[name][step] == pytest.approx(expected, abs=1e-9)


def test_a_long_log_equals_the_textbook_recursion_and_can_come_in_parts():
    network = read(
        "variable X; variable Y; initial prior X: 0.3\n"
        "table X given previous X { yes: 0.9; no: 0.2 }; table Y given X { yes: 0.8; no: 0.1 }"
    )
    codes = np.random.default_rng(0).integers(0, 2, 3000)
    moves, seen = network.table("X"), network.table("Y")
    belief, forward, later, backward = np.array([0.3, 0.7]), [], np.ones(2), []
    for code, last in zip(codes, codes[::-1], strict=True):
        forward.append(belief * seen[:, code] / (belief @ seen[:, code]))
        backward.append(later)
        belief, later = forward[-1] @ moves, moves @ (later * seen[:, last]) / later.sum()
    both = np.array(forward) * backward[::-1]
    filter_ = Filter(network)
    first = filter_.forward({"Y": codes[:1234]}, 1234, None, ["X"])
    second = filter_.forward({"Y": codes[1234:]}, 1766, first.last, ["X"])
    assert np.allclose([*first.beliefs["X"], *second.beliefs["X"]], forward, 0, 1e-9)
    smooth = filter_.smooth({"Y": codes}, 3000, ["X"]).beliefs["X"]
    assert np.allclose(smooth, both / both.sum(1, keepdims=True), 0, 1e-9)


STUCK = """variable X; variable Y; variable Z; initial prior X: 0.5; rule X if previous X
table Y given X { yes: 0.9; no: 0.1 }; table Z given X { yes: 0.7; no: 0 }"""


def test_a_state_comes_back_from_far_below_the_smallest_float():
    codes = np.repeat([0, 1], [2000, 2001])
    found = Filter(read(STUCK)).smooth({"Y": codes}, len(codes), ["X", "Z"])
    assert np.allclose(found.beliefs["X"][:, 0], 0.1, 0, 1e-9)
    assert np.allclose(found.beliefs["Z"][:, 0], 0.07, 0, 1e-9)


def test_an_impossible_row_is_passed_over():
    columns = {"X": np.array([1, -1, -1] * 20), "Z": np.array([-1, 0, 1] * 20)}
    found = Filter(read(STUCK)).forward(columns, 60, None, ["X"])
    assert np.isneginf(found.log_evidence).tolist() == [False, True, False] * 20
    assert found.beliefs["X"][-2:].tolist() == [[0, 0], [0, 1]]


def reference_kalman(readings, pushes):
    """Filtered and smoothed means and covariances, and the log-likelihood."""
    move, noise = np.array([[1, 0.5], [0, 0.9]]), np.diag([0.01, 0.09])
    mean, cov, ahead, filtered, total = np.array([0.0, 1]), np.diag([9.0, 4]), [], [], 0
    for step, (reading, push) in enumerate(zip(readings, pushes, strict=True)):
        if step:
            mean, cov = move @ mean + [0, push == 0], move @ cov @ move.T + noise
        ahead.append((mean, cov))
        if not np.isnan(reading):
            variance, error = cov[0, 0] + 2.25, reading - mean[0]
            total -= (np.log(2 * np.pi * variance) + error**2 / variance) / 2
            mean, cov = mean + cov[0] * error / variance, cov - np.outer(cov[0], cov[0]) / variance
        filtered.append((mean, cov))
    smoothed = [filtered[-1]]
    for (mean, cov), (next_mean, next_cov) in zip(filtered[-2::-1], ahead[:0:-1], strict=True):
        gain, (later, wide) = cov @ move.T @ np.linalg.inv(next_cov), smoothed[-1]
        smoothed.append(
            (mean + gain @ (later - next_mean), cov + gain @ (wide - next_cov) @ gain.T)
        )
    return filtered, smoothed[::-1], total


def test_reals_give_the_kalman_filter_and_smoother():
    rng = np.random.default_rng(1)
    readings, pushes = np.cumsum(rng.normal(2, 1, 200)), rng.integers(0, 2, 200)
    readings[rng.random(200) < 0.2] = np.nan
    filtered, smoothed, total = reference_kalman(readings, pushes)
    columns, names, filter_ = (
        {"Seen": readings, "Push": pushes},
        ["Place", "Speed"],
        Filter(read(TRACK)),
    )
    forward = filter_.forward(columns, 200, None, names)
    assert forward.log_evidence.sum() == pytest.approx(total + 200 * np.log(0.5), abs=1e-8)
    for found, expected in ((forward, filtered), (filter_.smooth(columns, 200, names), smoothed)):
        for at, name in enumerate(names):
            lines = [(mean[at], cov[at, at] ** 0.5) for mean, cov in expected]
            assert np.allclose(found.beliefs[name], lines, 0, 1e-9)
    order, _, covariances = filter_.carrier.moments(Stretch(columns, 200))
    assert covariances[7, order.index("Place"), order.index("Speed")] == pytest.approx(
        smoothed[7][1][0, 1]
    )


def test_a_hidden_switch_is_unrolled_while_that_is_cheap():
    readings, filter_ = np.array([0.5, 1.0, 3.0, 4.0]), Filter(read(TRACK))
    runs = [reference_kalman(readings, (0, *each)) for each in itertools.product((0, 1), repeat=3)]
    expected = np.average(
        [each[1][1][0][1] for each in runs], weights=np.exp([each[2] for each in runs])
    )
    found = filter_.smooth({"Seen": readings}, 4, ["Speed"])
    assert found.beliefs["Speed"][1, 0] == pytest.approx(expected, abs=1e-9)
    with pytest.raises(TooLarge, match="depends on Push"):
        filter_.smooth({"Seen": np.zeros(500)}, 500, ["Speed"])
