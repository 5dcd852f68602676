import math
from collections import Counter
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abduce.learning.scores import Scorer, Tally
from abduce.learning.settings import SCORES


def textbook(score, rows, sizes, child, parents, all_cases):
    cells = Counter((tuple(row[p] for p in parents), row[child]) for row in rows)
    totals = Counter(tuple(row[p] for p in parents) for row in rows)
    r, q = sizes[child], math.prod(sizes[p] for p in parents)
    if score in ("bic", "aic", "log-likelihood"):
        fit = sum(n * math.log(n / totals[key]) for (key, _), n in cells.items())
        return fit - {"bic": math.log(all_cases) / 2, "aic": 1}.get(score, 0) * q * (r - 1)
    a = 1 if score == "k2" else 1 / (q * r)
    return sum(math.lgamma(a + n) - math.lgamma(a) for n in cells.values()) - sum(
        math.lgamma(a * r + n) - math.lgamma(a * r) for n in totals.values()
    )


@given(
    st.integers(0, 10**6),
    st.sampled_from(list(SCORES)),
    st.sampled_from([0, 0.2]),
    st.sampled_from([3, 14]),
    st.integers(0, 2),
    st.sampled_from([1, 6, 200]),
    st.sampled_from([0, 2**11]),
)
def test_every_gain_is_the_textbook_difference_on_the_same_cases(
    seed, score, gaps, most, count, heaviest, few
):
    rng = np.random.default_rng(seed)
    sizes, cases = rng.integers(1, most + 1, 5).tolist(), int(rng.integers(40, 300))
    data = rng.integers(0, sizes, (cases, 5)).astype("i1")
    data[:, 1:][rng.random((cases, 4)) < gaps] = -1
    child, *parents = rng.permutation(5)[: count + 1].tolist()
    data = data[: 40 if heaviest > 6 else None]
    weights = rng.integers(1, heaviest + 1, len(data))
    with mock.patch("abduce.learning.scores._FEW_WORDS", few):
        scorer = Scorer(Tally(data.T, sizes, weights * 1.0 if heaviest > 1 else None), score)
        # As in a search, which then has the smaller families' counts to go by.
        for size in range(count + 1):
            gains = scorer.gains(child, tuple(parents[:size]))
    data, cases = data.repeat(weights, axis=0), weights.sum()
    for other in set(range(5)) - {child}:
        rows = [
            row for row in data.tolist() if min(row[at] for at in (child, other, *parents)) >= 0
        ]
        after = textbook(score, rows, sizes, child, sorted({*parents} ^ {other}), cases)
        before = textbook(score, rows, sizes, child, parents, cases)
        assert gains[other] == pytest.approx((after - before) * cases / len(rows), abs=1e-6)


def test_k2_score_of_cooper_and_herskovits_example():
    """Their ten cases give x1 -> x2 -> x3 a likelihood of 2.23e-9."""
    data = np.array(
        [
            [int(bit) for bit in each]
            for each in ["100", "111", "001", "111", "000", "011", "111", "000", "111", "000"]
        ]
    )
    scorer = Scorer(Tally(list(data.T), [2, 2, 2]), "k2")
    score = scorer.family(0, ()) + scorer.family(1, (0,)) + scorer.family(2, (1,))
    assert math.exp(score) == pytest.approx(2.23e-9, rel=2e-3)
