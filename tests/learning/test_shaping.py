"""Searches that the analyst shapes: by a target, tiers or a draft; and the bootstrap."""

import json
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.metrics import mutual_info_score

import abduce
from abduce.cli import main
from abduce.model.cases import Column

CAR = abduce.load("car")
CASES = abduce.sample(CAR, 3000)
LAWNS = abduce.sample(abduce.load("wet_grass"), 150, seed=3)


def links(network):
    return {(each, name) for name, parents in network.parents.items() for each in parents}


def test_naive_bayes_links_the_target_to_everything():
    found = abduce.learn_structure(CASES, search="naive", target="battery")
    assert links(found) == {("Battery", name) for name in CASES if name != "Battery"}


def test_tan_is_the_tree_of_most_conditional_information():
    found = abduce.learn_structure(CASES, search="tan", target="Battery")
    names, classes = [name for name in CASES if name != "Battery"], CASES["Battery"].codes
    information = np.zeros((len(names), len(names)))
    for a, b in combinations(range(len(names)), 2):
        first, second = CASES[names[a]].codes, CASES[names[b]].codes
        for rows in (classes == state for state in range(3)):
            information[a, b] += rows.sum() * mutual_info_score(first[rows], second[rows])
    tree = [sorted(map(names.index, link)) for link in links(found) if "Battery" not in link]
    total = sum(information[a, b] for a, b in tree)
    assert total == pytest.approx(-minimum_spanning_tree(-information).sum())
    assert {len(found.parents[name]) for name in names} == {1, 2}


@pytest.mark.parametrize("search", ["hill-climbing", "tabu", "tan"])
@pytest.mark.parametrize(
    "tiers", ["NoStart < Headlights, NoCrank < *", [["NoStart"], "Headlights, NoCrank", ["*"]]]
)
def test_no_link_points_to_an_earlier_tier(search, tiers):
    target = "NoStart" if search == "tan" else None
    found = links(abduce.learn_structure(CASES, search=search, target=target, tiers=tiers))
    rank = {"NoStart": 0, "Headlights": 1, "NoCrank": 1}
    assert all(rank.get(a, 2) <= rank.get(b, 2) for a, b in found)
    assert found & {("Headlights", "Battery"), ("NoCrank", "Battery")}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"search": "tan"}, "needs a target"),
        ({"target": "Rain"}, "a target has no effect"),
        ({"search": "naive", "target": "Rain", "forbid": "Rain -> Grass"}, "naive needs it"),
        ({"search": "naive", "target": "Rain", "tiers": "Grass < Rain"}, "against the tiers"),
        ({"tiers": "Rain, Grass"}, "two or more groups"),
        ({"tiers": "Rain < Grass < rain"}, "Rain is in two tiers"),
        ({"tiers": "Rain < Gras"}, "no usable column Gras"),
        ({"bootstrap": -1}, "0 or more"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(abduce.AbduceError, match=message):
        abduce.learn_structure(LAWNS, **settings)


def test_a_draft_keeps_its_links_numbers_and_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    abduce.write_cases(abduce.sample(abduce.load("wet_grass"), 3000), "lawns.csv")
    Path("draft.kb").write_text(
        "variable Rain  # mine\nvariable Sprinkler: on, off\nvariable Grass: wet, dry\n"
        "prior Rain: 0.2\nSprinkler -> Grass\n"
    )
    assert not main(["learn", "lawns.csv", "--kb", "draft.kb", "--search", "tabu", "-o", "o.kb"])
    found = abduce.load("o.kb")
    assert found.parents == {"Rain": (), "Sprinkler": (), "Grass": ("Sprinkler", "Rain")}
    expected = abduce.load("wet_grass").table("Grass").transpose(1, 0, 2)
    assert found.table("Grass") == pytest.approx(expected, abs=0.08)
    assert "# mine" in Path("o.kb").read_text()


def test_confidence_is_the_share_of_searches_that_link_a_pair():
    lines = np.column_stack([each.codes for each in LAWNS.values()])
    _, firsts, counts = np.unique(lines, axis=0, return_index=True, return_counts=True)
    seen = Counter()
    for number in range(20):
        rows = firsts.repeat(np.random.default_rng([0, number]).multinomial(150, counts / 150))
        drawn = {name: Column(each.states, each.codes[rows]) for name, each in LAWNS.items()}
        seen.update(map(frozenset, links(abduce.learn_structure(drawn))))
    found = abduce.bootstrap(LAWNS, 20)
    assert {frozenset(e[:2]): round(20 * e.confidence) for e in found.confidence} == seen
    assert min(seen.values()) < 20
    assert abduce.bootstrap(LAWNS, 20, jobs=2).confidence == found.confidence
    assert found.to_frame().kept.sum() == len(found.links)


def test_weighted_rows_are_resampled_as_their_cases():
    table = LAWNS.to_frame().value_counts().reset_index()
    rows, counts = (abduce.bootstrap(LAWNS, 150), abduce.bootstrap(table, 150, weight="count"))
    shares = {frozenset(each[:2]): each.confidence for each in counts.confidence}
    for each in rows.confidence:
        assert shares.get(frozenset(each[:2]), 0) == pytest.approx(each.confidence, abs=0.17)


@pytest.mark.parametrize("options", [[], ["--kb", "declared.kb"]])
def test_a_saved_network_is_drawn_with_its_confidence(options, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    abduce.write_cases(LAWNS, "lawns.csv")
    Path("declared.kb").write_text("variable Rain\nvariable Grass: wet, dry\n")
    assert not main(["learn", "lawns.csv", "--bootstrap", "20", "-o", "o.kb", "--json", *options])
    listed = json.loads(capsys.readouterr().out)["confidence"]
    shares = {(each["cause"], each["effect"]): each["confidence"] for each in listed}
    drawing = abduce.Consultation(network := abduce.load("o.kb")).graph()
    assert drawing.document(".svg").count('class="confidence"') == len(links(network)) > 1
    for a, b in links(network):
        assert f'"{a}" -> "{b}" [label="{shares[a, b]:.0%}"]' in drawing.document(".dot")
        assert f"{a} {shares[a, b]:.0%}" in str(drawing)


def test_aic_charges_one_for_each_free_number():
    found = abduce.bootstrap(LAWNS, 0, score="aic", maximum_likelihood=True)
    free = sum(found.network.table(name).size // 2 for name in LAWNS)
    assert found.structure.value == pytest.approx(found.log_likelihood - free)


def test_shrinking_brings_sparse_rows_nearer_the_truth():
    causes = list("ABCDE")
    logits = np.indices([2] * 5).sum(axis=0) - 2.5
    truth = np.stack([1 / (1 + np.exp(logits)), 1 / (1 + np.exp(-logits))], axis=-1)
    tables = {name: [0.3, 0.7] for name in causes} | {"X": truth}
    cases = abduce.sample(abduce.build([*causes, "X"], {"X": causes}, tables), 300)
    bare = abduce.build([*causes, "X"], {"X": causes})
    plain, shrunk = (abduce.learn_parameters(bare, cases, shrink=each) for each in (False, True))
    errors = [np.mean((each.table("X") - truth) ** 2) for each in (plain, shrunk)]
    assert errors[1] < errors[0] / 2
