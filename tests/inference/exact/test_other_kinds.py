"""Kinds of distribution that the engine has never heard of need no change to it."""

from dataclasses import dataclass, replace
from math import comb

import numpy as np
import pytest

import abduce
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.symbolic import formula
from abduce.model import findings as finding
from abduce.model.distributions import Discrete, Table
from abduce.model.distributions.base import Helper, Part
from abduce.model.network import Network
from abduce.model.variable import Variable
from tests import oracle, synthetic


@dataclass(frozen=True, eq=False, kw_only=True)
class Vote(Discrete):
    """Row 1 if `needed` of the parents are in their first state, and else row 0."""

    needed: int

    def carried_states(self, state):
        return self.needed + 1

    def parts(self, parents, known, sizes):
        counts = [Helper(at, self.needed + 1, is_determined=True) for at in range(len(parents) + 1)]
        links = [Part(scope, "link") for scope in zip(parents, counts, counts[1:], strict=False)]
        return [Part((counts[0],), "start"), *links, Part((counts[-1], self.variable), "end")]

    def factor(self, key, sizes):
        same = np.eye(self.needed + 1, dtype=self.rows.dtype)
        if key == "link":
            return np.stack([same[[*range(1, len(same)), -1]], same])
        return same[0] if key == "start" else self.rows[[0] * self.needed + [1]]

    def add_gradient(self, key, by_factor, total):
        if key == "end":
            total += [by_factor[:-1].sum(axis=0), by_factor[-1]]


ROWS = np.array([[0.1, 0.9], [0.8, 0.2]])


def voting(voters, needed, chance, written_out=False):
    names = tuple(f"P{at}" for at in range(voters))
    vote = Vote("V", names, rows=ROWS, needed=needed)
    if written_out:
        row_of = (voters - np.indices([2] * voters).sum(axis=0) >= needed).astype(int)
        vote = Table("V", names, rows=ROWS, row_of=row_of)
    priors = [synthetic.prior(name, chance) for name in names]
    return Network(map(Variable, [*names, "V"]), [*priors, vote])


def yes(network, *names):
    return {name: finding.in_state(network.variables[name], 0) for name in names}


def test_a_chain_of_400_counters_is_binomial_and_small():
    def passes(voters, needed):
        short = sum(comb(voters, k) * 0.01**k * 0.99 ** (voters - k) for k in range(needed))
        return 0.1 * short + 0.8 * (1 - short)

    network = voting(400, 6, 0.01)
    engine, findings = ExactEngine(network), yes(network, "V")
    assert engine.beliefs({})["V"]["yes"] == pytest.approx(passes(400, 6))
    posterior = engine.beliefs(findings, ["P7"])["P7"]["yes"]
    assert posterior == pytest.approx(0.01 * passes(399, 5) / passes(400, 6))
    assert engine.cost(findings).bytes < 2**23


def test_it_has_the_cases_gradients_and_formulas_of_its_table():
    network, table = voting(5, 2, 0.3), voting(5, 2, 0.3, written_out=True)
    engine, findings = ExactEngine(network), yes(network, "V", "P1")
    cases = [findings, yes(network, "P2"), yes(network, "V")]
    for case, line in zip(cases, engine.what_if(cases, ["P0"]).beliefs["P0"], strict=True):
        assert line == pytest.approx(oracle.posterior(table, case, "P0"))
    columns = {"V": np.array([0, 1, 0]), "P3": np.array([-1, 0, 1])}
    ours, expected = (ExactEngine(each).gradient(columns)[1] for each in (network, table))
    for name in network.variables:
        assert ours[name] == pytest.approx(expected[name])
    exactly = formula(engine, findings, "P0", "yes").value
    assert exactly == pytest.approx(oracle.posterior(table, findings, "P0")[0])


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_it_learns_what_its_table_does(gaps):
    network, table = voting(4, 2, 0.4), voting(4, 2, 0.4, written_out=True)
    truth = table.replacing([table.discrete("V").with_rows(np.array([[0.4, 0.6], [0.5, 0.5]]))])
    random, drawn = np.random.default_rng(0), abduce.sample(truth, 500)
    cases = {n: [None if random.random() < gaps else s for s in drawn[n]] for n in truth.variables}
    ours, theirs = (abduce.learn_parameters(e, cases).discrete("V") for e in (network, table))
    assert abs(theirs.rows - ROWS).min() > 0.2
    assert ours.rows == pytest.approx(theirs.rows, abs=1e-3)
    assert ours.cases == pytest.approx(theirs.cases, rel=0.01)


def test_a_case_that_contradicts_its_zero_is_reported():
    network = voting(2, 2, 0.4)
    network = network.replacing(
        [replace(network.discrete("V"), rows=np.array([[0, 1.0], ROWS[1]]))]
    )
    cases = {"P0": ["no", "yes"], "P1": ["yes", "yes"], "V": ["yes", "no"]}
    with pytest.warns(abduce.LearningWarning, match="contradicted by 1 case"):
        learned = abduce.learn_parameters(network, cases)
    assert learned.discrete("V").rows == pytest.approx(np.array([[0, 1], [8 / 11, 3 / 11]]))


def test_it_is_shown_with_its_rows():
    shown = abduce.Consultation(voting(3, 2, 0.3)).show("V")
    assert (shown.to_json()["kind"], shown.to_json()["rows"].tolist()) == ("vote", ROWS.tolist())
    assert str(shown).splitlines()[-1].split() == ["row", "2", "0.8", "0.2"]
