import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import abduce
from abduce import Classifier

CAR = abduce.load("car")
SIGNS = ["NoStart", "NoCrank", "Headlights", "GaugeEmpty"]
FRAME = abduce.sample(CAR, 600).to_frame().astype(object)
X, Y = FRAME[SIGNS].mask(np.random.default_rng(0).random((600, 4)) < 0.1), FRAME["Battery"]


@pytest.mark.filterwarnings("ignore")
def test_it_passes_the_checks_of_scikit_learn():
    results = check_estimator(Classifier(), on_fail=None)
    assert len(results) > 40
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []


def test_naive_bayes_is_that_of_scikit_learn():
    rng = np.random.default_rng(1)
    y = np.arange(300) % 3
    codes = (y[:, None] * (rng.random((300, 4)) < 0.5) + rng.integers(2, size=(300, 4))) % 3
    own = Classifier(search="naive", shrink=False, prior_cases=3).fit(codes, y)
    theirs = CategoricalNB().fit(codes, y)
    assert own.predict_proba(codes) == pytest.approx(theirs.predict_proba(codes))
    assert own.predict(codes).tolist() == theirs.predict(codes).tolist()


def test_a_knowledge_base_as_it_stands_answers_and_explains_as_a_consultation():
    model = Classifier("car", learn=False).fit(X, Y)
    assert model.classes_.tolist() == ["dead", "ok", "weak"]
    for row in range(5):
        case = abduce.Consultation(CAR)
        case.observe(X.iloc[row].to_dict())
        beliefs = case.query("Battery")
        assert model.predict_proba(X)[row] == pytest.approx([beliefs[c] for c in model.classes_])
        account = str(case.why("Battery", model.predict(X)[row]))
        assert str(model.explain(X, row)) == str(model.explain(X.iloc[row])) == account
        assert model.explain(X, row, "dead").posterior == pytest.approx(beliefs["dead"])


def test_a_knowledge_base_learns_as_it_does_elsewhere():
    whole = FRAME.drop(columns="Battery")
    found = Classifier(CAR).fit(whole, Y).network_
    assert found.table("Headlights") == pytest.approx(
        abduce.learn_parameters(CAR, FRAME).table("Headlights"), abs=1e-4
    )


def test_a_declared_state_that_no_case_has_is_a_class():
    model = Classifier(CAR, learn=False).fit(X[Y != "dead"], Y[Y != "dead"])
    assert model.predict({"Headlights": ["off"], "NoCrank": [True]}).tolist() == ["dead"]


def test_pipelines_searches_and_pickles():
    pipeline = make_pipeline(FunctionTransformer(lambda frame: frame[SIGNS[1:]]), Classifier())
    losses = -cross_val_score(pipeline, X, Y, cv=3, scoring="neg_log_loss", error_score="raise")
    shares = Y.value_counts(normalize=True)
    assert losses.mean() < 0.7 * -(shares * np.log(shares)).sum()
    grid = GridSearchCV(Classifier(), {"search": ["naive", "tan"]}, cv=2, error_score="raise")
    for model in grid.fit(X, Y).best_estimator_, Classifier(CAR, learn=False).fit(X, Y):
        model.explain(X, 0)
        again = pickle.loads(pickle.dumps(model))
        assert again.predict_proba(X).tolist() == model.predict_proba(X).tolist()


def test_text_numbers_and_gaps_in_any_container():
    rng = np.random.default_rng(2)
    sick = rng.random(300) < 0.4
    temperature = np.where(rng.random(300) < 0.1, None, 37 + 2 * sick + rng.normal(0, 0.5, 300))
    cough = np.where(rng.random(300) < 0.2 + 0.6 * sick, "wet", "none")
    cells = {"t": temperature.tolist(), "c": cough.tolist()}
    rows = list(map(list, zip(*cells.values(), strict=True)))
    expected = Classifier().fit(cells, sick).predict_proba(cells)
    assert np.mean((expected[:, 1] > 0.5) == sick) > 0.85
    for held in pd.DataFrame(cells), pl.DataFrame(cells), rows:
        model = Classifier().fit(held, sick)
        assert model.predict_proba(held) == pytest.approx(expected)
        assert model.explain(held, 3, True).posterior == pytest.approx(expected[3, 1])
    assert model.explain(rows[3], label=True).posterior == pytest.approx(expected[3, 1])


def test_columns_with_awkward_names():
    numbered = X.set_axis(range(4), axis=1)
    model = Classifier().fit(numbered, Y)
    assert str(model.explain(numbered.iloc[2])) == str(model.explain(numbered, 2))
    model = Classifier().fit(X.rename(columns={"NoCrank": "sample_weight"}), Y, np.ones(600))
    assert "sample_weight" in model.network_.variables


def test_no_rows_have_no_predictions():
    assert Classifier().fit(X, Y).predict_proba(X[:0]).shape == (0, 3)


def test_names_with_separate_accents():
    frame = X.rename(columns={"Headlights": "Lumie\u0300re"})
    model = Classifier().fit(frame, Y.rename("E\u0301tat"))
    assert model.target_ == "État"
    assert model.predict_proba(frame) == pytest.approx(Classifier().fit(X, Y).predict_proba(X))


@pytest.mark.parametrize("kind", ["category", "string", "Int64", "Float64", "boolean"])
def test_each_kind_of_column_in_pandas(kind):
    plain = X.drop(columns="Headlights").map({"yes": 1, "no": 0}.get)
    frame = plain.astype("Int64").astype(kind)
    expected = Classifier().fit(plain, Y).predict_proba(plain)
    assert Classifier().fit(frame, Y).predict_proba(frame[:9]) == pytest.approx(expected[:9])


def test_an_unseen_state_is_a_gap_unless_an_expert_listed_the_states():
    model = Classifier().fit(X, Y)
    with pytest.warns(abduce.LearningWarning, match="no state purple"):
        chances = model.predict_proba({"Headlights": ["purple", None], "NoCrank": [True, True]})
    assert chances[0] == pytest.approx(chances[1])
    with pytest.raises(abduce.AbduceError, match="case 1: Headlights has no state purple"):
        Classifier(CAR, learn=False).fit(X, Y).predict({"Headlights": ["purple"]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Classifier().fit(FRAME, Y), "gives the answer away"),
        (lambda: Classifier(CAR).fit(X, list(Y)), "say which variable"),
        (lambda: Classifier(CAR, "Batery").fit(X, Y), "no variable Batery"),
        (lambda: Classifier(CAR).fit(X.to_numpy(), Y), "need the names"),
        (lambda: Classifier("bearing").fit(X, Y), "runs through time"),
        (lambda: Classifier(learn=False).fit(X, Y), "a network must be given"),
        (lambda: Classifier().fit(X, Y.mask(Y == "weak")), "y has gaps"),
        (lambda: Classifier().fit(X, Y).explain(X), "which of the 600 rows"),
        (lambda: Classifier().fit(X, Y).predict({"Headlight": ["dim"]}), "no column Headlight"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((abduce.AbduceError, ValueError), match=message):
        call()


def random_cases(seed, count, gaps):
    """Chains of noisy copies, so that there are links to find. Returns columns and classes."""
    rng = np.random.default_rng(seed)
    sizes, codes = rng.integers(2, 5, 7), [rng.integers(3, size=count)]
    for size in sizes:
        causes = sum(codes[at] for at in rng.integers(len(codes), size=2))
        codes.append(
            np.where(rng.random(count) < 0.3, rng.integers(size, size=count), causes % size)
        )
    cells = np.where(
        rng.random((7, count)) < gaps, None, np.char.add("s", np.array(codes[1:], str))
    )
    return pd.DataFrame(cells.T, columns=list("ABCDEFG")), codes[0]


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.1, 0.6]), st.sampled_from([None, "tan"]))
def test_every_prediction_is_the_engines_on_the_learned_network(seed, gaps, search):
    model = Classifier(search=search).fit(*random_cases(seed, 200, gaps / 6))
    rows = random_cases(seed, 200, gaps)[0]
    expected = abduce.score(model.network_, rows, "target")["target"]
    assert model.predict_proba(rows) == pytest.approx(expected, abs=1e-12)
    # So many ways to fill the gaps may be left to the engine.
    many = model.predict_proba(pd.concat([rows] * 8))
    assert many == pytest.approx(np.tile(expected, (8, 1)), abs=1e-12)


def test_more_ways_to_fill_the_gaps_than_an_integer_can_count():
    rng = np.random.default_rng(0)
    flips = rng.random((70, 400)) < 0.05
    y, *chain = np.where(np.logical_xor.accumulate(flips) ^ (rng.random(400) < 0.5), "a", "b")
    cases = {f"X{at}": cells for at, cells in enumerate(chain)}
    names = ["target", *cases]
    model = Classifier(require=[" -> ".join(names)], max_parents=1).fit(cases, y)
    last = {names[-1]: ["a", "b"]}
    expected = abduce.score(model.network_, last, "target")["target"]
    assert model.predict_proba(last) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("shrink", [False, True])
@pytest.mark.parametrize("gaps", [0, 0.003, 0.04, 0.7])
def test_its_numbers_are_those_that_learning_gives_the_same_links(gaps, shrink, monkeypatch):
    monkeypatch.setattr("abduce.consult.classifier._TOLERANCE", 1e-10)
    cases, classes = random_cases(3, 300, gaps)
    weights = np.random.default_rng(0).integers(1, 4, 300)
    found = Classifier(shrink=shrink).fit(cases, classes, weights).network_
    bare = abduce.build({n: each.states for n, each in found.variables.items()}, found.parents)
    cases = cases.assign(target=classes, w=weights)
    expected = abduce.learn_parameters(bare, cases, shrink=shrink, weight="w", tolerance=1e-10)
    assert found.link_count > 3
    for name in found.variables:
        assert found.table(name) == pytest.approx(
            expected.table(name), abs=(1e-3 if gaps > 0.1 else 1e-4) if gaps else 1e-12
        )
        if not gaps:
            assert found.discrete(name).cases == pytest.approx(expected.discrete(name).cases)
