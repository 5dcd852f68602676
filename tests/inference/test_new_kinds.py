"""Every method works on a kind of distribution that it has never heard of."""

from dataclasses import dataclass

import numpy as np
import pytest

import abduce
from abduce.inference.methods import NAMES
from abduce.model.distributions import Discrete, Table, check_table_size
from abduce.model.distributions.base import Helper, Part
from abduce.model.network import Network
from abduce.model.variable import Variable

OR = np.array([[[1.0, 0], [1, 0]], [[1, 0], [0, 1]]])
AND = OR[::-1, ::-1, ::-1]
SAMPLERS = ["rejection", "likelihood-weighting", "backward-forward", "systematic", "adaptive"]


@dataclass(frozen=True, eq=False, kw_only=True)
class AnyPair(Discrete):
    """A noisy report that both of some pair hold. Its factors have an order of their own."""

    pairs: tuple[tuple[str, str], ...]

    def parts(self, parents, known, sizes):
        so_far = Helper(0, 2)
        parts = [Part((*self.pairs[0], so_far), AND)]
        for at, pair in enumerate(self.pairs[1:], 1):
            both, either = Helper(2 * at - 1, 2), Helper(2 * at, 2)
            parts += [Part((*pair, both), AND), Part((so_far, both, either), OR)]
            so_far = either
        return [*parts, Part((so_far, self.variable), self.rows)]

    def factor(self, key, sizes):
        return key

    def expand(self, parent_sizes):
        check_table_size(self.variable, [*parent_sizes, 2])
        holds = dict(zip(self.parents, np.indices(parent_sizes) == 0, strict=True))
        return self.rows[1 - np.any([holds[a] & holds[b] for a, b in self.pairs], axis=0)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Majority(Discrete):
    """One factor, far too large to write out."""

    def expand(self, parent_sizes):
        check_table_size(self.variable, [*parent_sizes, 2])

    def chances(self, worlds):
        votes = np.mean([worlds.values[name] == 0 for name in self.parents], axis=0)
        return self.rows[(votes < 0.5).astype(int)].T


REPORT = np.array([[0.9, 0.1], [0.2, 0.8]])


def network_of(kind, causes, prior, **more):
    priors = [Table.of(name, (), np.array([prior, 1 - prior])) for name in causes]
    effect = kind("E", tuple(causes), rows=REPORT, **more)
    return Network(map(Variable, [*causes, "E"]), [*priors, effect])


def assert_answers(network, engine, name, expected, samples=4000):
    case = abduce.Consultation(network)
    case.use_engine(engine, samples=samples)
    found = case.query(name, given={"E": "yes"})
    assert abs(found["yes"] - expected) <= 4 * (found.stderr or {"yes": 0})["yes"] + 1e-9


@pytest.mark.parametrize("engine", NAMES[:-1])
def test_parents_that_are_in_several_factors(engine):
    network = network_of(AnyPair, "ABCD", 0.3, pairs=(("C", "A"), ("B", "D"), ("A", "B")))
    with_a, without = 1 - 0.7**2, 0.3**2
    yes, no = 0.3 * (0.2 + 0.7 * with_a), 0.7 * (0.2 + 0.7 * without)
    assert_answers(network, engine, "A", yes / (yes + no))


@pytest.mark.parametrize("engine", ["junction-tree", "polytree", *SAMPLERS])
def test_a_condition_on_500_variables(engine):
    causes = [f"C{at}" for at in range(500)]
    pairs = tuple(zip(causes[:250], causes[250:], strict=True))
    network, others = network_of(AnyPair, causes, 0.06, pairs=pairs), (1 - 0.06**2) ** 249
    yes, no = 0.06 * (0.9 - 0.7 * others * 0.94), 0.94 * (0.9 - 0.7 * others)
    assert_answers(network, engine, "C7", yes / (yes + no))


@pytest.mark.parametrize("engine", [*SAMPLERS, "gibbs"])
def test_a_factor_too_large_to_write_out(engine):
    network = network_of(Majority, [f"C{at}" for at in range(33)], 0.5)
    tie = np.prod(np.arange(17, 33) / np.arange(1, 17)) / 2**32
    assert_answers(network, engine, "C7", (0.2 + 0.7 * (1 + tie) / 2) / 1.1)


def test_simulated_cases():
    network = network_of(AnyPair, "ABCD", 0.5, pairs=(("A", "B"), ("C", "D")))
    share = list(abduce.sample(network, 20_000)["E"]).count("yes") / 20_000
    assert share == pytest.approx(0.2 + 0.7 * 7 / 16, abs=0.015)
