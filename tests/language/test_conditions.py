"""Rules, gates with conditions and odds ratios, against tables worked out apart from them."""

import itertools
import random
from math import comb, prod

import numpy as np
import pytest

from abduce import storage
from abduce.inference.exact.engine import ExactEngine
from abduce.io.language.formatter import format_text
from abduce.io.language.grammar import metamodel
from abduce.io.language.reader import read
from abduce.io.language.writer import write
from abduce.model.distributions import Table
from abduce.model.findings import by_name, in_state
from abduce.model.network import Network
from abduce.support.errors import InvalidFile, TooLarge
from tests import oracle


def random_condition(rng, states, depth=3):
    """As a knowledge base has it, and as Python does: their precedences are the same."""
    form = rng.randrange(6) if depth else 0
    if form < 2:
        name = rng.choice(list(states))
        state, sign = rng.choice(states[name]), rng.choice(["=", "!="])
        if "yes" in states[name] and form:
            return name, f"{name} == 'yes'"
        return f"{name} {sign} {state}", f"{name} {sign.ljust(2, '=')} '{state}'"
    terms = [random_condition(rng, states, depth - 1) for _ in range(rng.randint(2, 4))]
    if form == 2:
        return tuple(f"not {each}" for each in terms[0])
    sides = list(zip(*terms, strict=True))
    if form == 3:
        needed, (ours, python) = rng.randint(1, len(terms)), map(", ".join, sides)
        return f"at least {needed} of ({ours})", f"(sum([{python}]) >= {needed})"
    layout = "{}" + "".join(rng.choice([" and {}", " or {}"]) for _ in terms[1:])
    return tuple((f"({layout})" if form == 4 else layout).format(*side) for side in sides)


def random_statement(rng, name, own, states):
    """Its text, and a function from the parents' states to its row."""
    drawn = {}
    for _ in range(rng.randint(1, 3)):
        ours, python = random_condition(rng, states, rng.randint(0, 3))
        worlds = (dict(zip(states, w, strict=True)) for w in itertools.product(*states.values()))
        code = compile(python, "", "eval")
        drawn[tuple(eval(code, world) for world in worlds)] = ours, code
    texts, codes = zip(*drawn.values(), strict=True)
    order = rng.sample(own, len(own))
    kind = rng.choice(["rule", "noisy-or", "compound", "logistic"]) if len(own) == 2 else "max"
    numbers, least = [rng.randint(20, 45) / 100 for _ in texts], rng.randint(1, 15) / 100
    head, pairs = f"{name} = {order[-1]}", list(zip(texts, numbers, strict=True))
    if kind == "rule":
        text = f"rule {head} if {texts[0]}"
    elif kind == "logistic":
        lines = "".join(f"{each}: odds * {10 * p}\n" for each, p in pairs)
        text = f"logistic {head} {{ base: {least}\n{lines}}}"
    elif kind == "max":
        lines = "".join(f"{each}: {order[1]} = {p}, {order[2]} = {p}\n" for each, p in pairs)
        text = f"noisy-max {name}: {' < '.join(order)} {{ {lines} leak: {order[1]} = {least} }}"
    else:
        lines = "".join(f"{each}: {p}\n" for each, p in pairs)
        text = f"noisy-or {head} {'compound' * (kind == 'compound')} {{ {lines} leak: {least} }}"

    def row(world):
        held = [p for p, code in zip(numbers, codes, strict=True) if eval(code, dict(world))]
        if kind == "rule":
            below = [1 - eval(codes[0], dict(world))]
        elif kind == "logistic":
            below = [1 / (1 + least / (1 - least) * prod(10 * p for p in held))]
        elif kind == "max":
            below = [(1 - least) * prod(1 - 2 * p for p in held), prod(1 - p for p in held)]
        else:
            share = 1 - least * (kind == "compound")
            below = [(1 - least) * prod((1 - p) / share for p in held)]
        by_level = np.diff([0, *below, 1])
        return [by_level[order.index(state)] for state in own]

    return text, row


def random_pair(seed):
    """A text, and the network of plain tables that it means."""
    rng, states, lines, tables = random.Random(seed), {}, [], []
    for at in range(6):
        name, own = f"V{at}", rng.choice([("yes", "no"), ("up", "down"), ("a", "b", "c")])
        lines.append(f"variable {name}: {', '.join(own)}")
        if at < 3:
            chances = (0.3, 0.7) if len(own) == 2 else (0.2, 0.5, 0.3)
            lines.append(f"prior {name}: {', '.join(map(str, chances))}")
            tables.append(Table.of(name, (), np.array(chances)))
        else:
            text, row = random_statement(rng, name, own, states)
            worlds = itertools.product(*states.values())
            values = np.array([row(dict(zip(states, each, strict=True))) for each in worlds])
            lines.append(text)
            tables.append(Table.of(name, states, values.reshape(*map(len, states.values()), -1)))
        states[name] = own
    text = "\n".join(lines) + "\n"
    return text, Network(read(text).variables.values(), tables)


def assert_same_beliefs(beliefs, tables, findings, tolerance=1e-9):
    for name in tables.variables:
        expected = oracle.posterior(tables, findings, name)
        assert beliefs.array(name) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("seed", range(60))
def test_a_random_knowledge_base_equals_its_tables(seed):
    text, tables = random_pair(seed)
    findings = oracle.random_findings(tables, seed, seed % 4)
    for network in read(text), read(write(read(text))), read(format_text(text)):
        assert_same_beliefs(ExactEngine(network).beliefs(findings), tables, findings)
    expanded = [Table.of(n, network.parents[n], network.table(n)) for n in network.variables]
    assert oracle.joint(network.replacing(expanded)) == pytest.approx(oracle.joint(tables))
    for name in network.variables:
        alone = ExactEngine(network).beliefs(findings, [name]).array(name)
        assert alone == pytest.approx(oracle.posterior(tables, findings, name), abs=1e-9)


def plant(count, statement, chance=0.01):
    parts = "".join(f"variable P{at} {{ fault }}\nprior P{at}: {chance}\n" for at in range(count))
    every = ", ".join(f"P{at}" for at in range(count))
    return read(f"{parts}variable X {{ cost 1 }}\n{statement.replace('ALL', every)}")


def yes(network, *names):
    return by_name(in_state(network.variables[name], 0) for name in names)


def tail(count, needed, p=0.01):
    return sum(comb(count, k) * p**k * (1 - p) ** (count - k) for k in range(needed, count + 1))


def test_6_of_400_is_binomial_and_small():
    network = plant(400, "rule X if at least 6 of (ALL)")
    engine, findings = ExactEngine(network), yes(network, "X")
    assert engine.beliefs({})["X"]["yes"] == pytest.approx(tail(400, 6), rel=1e-9)
    beliefs = engine.beliefs(findings)
    assert list(beliefs) == list(network.variables)
    assert beliefs["P7"]["yes"] == pytest.approx(0.01 * tail(399, 5) / tail(400, 6), rel=1e-9)
    assert engine.cost(findings).bytes < 2**23


def test_two_counts_of_the_same_variables_go_in_step():
    backwards = ", ".join(f"P{at}" for at in reversed(range(200)))
    network = plant(200, f"rule X if at least 2 of (ALL) and not at least 4 of ({backwards})")
    expected = tail(200, 2) - tail(200, 4)
    assert ExactEngine(network).beliefs({})["X"]["yes"] == pytest.approx(expected, rel=1e-9)


def test_a_wide_logistic_is_exact_once_few_lines_are_open():
    lines = "".join(f"P{at}: odds * 1.1\n" for at in range(80))
    network = plant(80, f"logistic X {{ base: 1%\n{lines}}}", 0.3)
    engine, odds = ExactEngine(network), [1.1 ** (70 + k) / 99 for k in range(11)]
    expected = sum(comb(10, k) * 0.3**k * 0.7 ** (10 - k) * o / (1 + o) for k, o in enumerate(odds))
    beliefs = engine.beliefs(yes(network, *(f"P{at}" for at in range(70))))
    assert beliefs["X"]["yes"] == pytest.approx(expected, rel=1e-9)
    with pytest.raises(TooLarge):
        engine.beliefs({})


def test_the_new_words_are_still_names():
    names = ["rule", "logistic", "if", "not", "and", "or", "at", "least", "of", "odds", "base"]
    text = "".join(f"variable {each}\nprior {each}: 0.5\n" for each in names)
    text += "variable X\nvariable Y\nvariable Z\nrule, logistic -> Y\n"
    text += "noisy-or X {\n" + "".join(f"{each}: 0.2\n" for each in names) + "}\n"
    text += "rule Y if rule and logistic\n"
    text += 'logistic Z { base: odds * 3; "not" or "and": odds * 1; base: 0.5 }'
    for network in read(text), read(write(read(text))):
        beliefs = ExactEngine(network).beliefs({})
        assert [beliefs[name]["yes"] for name in "XYZ"] == pytest.approx([1 - 0.9**11, 0.25, 0.625])


HEAD = "variable A\nvariable B\nvariable C: low, mid, high\nvariable X\n"


def test_a_condition_may_run_over_several_lines():
    text = f"{HEAD}rule X if A and  # why\n  at least 2 of (\n A,\n B, C!=low\n )\n or not B\n"
    flat = read(f"{HEAD}rule X if A and at least 2 of (A, B, C != low) or not B")
    assert write(read(text)) == write(read(format_text(text))) == write(flat)
    assert len(metamodel().model_from_str(text).statements) == 5


@pytest.mark.parametrize(
    ("text", "marked", "said"),
    [
        ("noisy-and X { A: 0.9; B: 0.8 }", "noisy-and", "{ Fuel and Spark: 0.9 }"),
        ("rule X: A and B", ":", "follows `if`"),
        ("rule X if A && B", "&", "write `and`"),
        ("rule X if C == low", "==", "write `=`"),
        ("rule X if A B", "A B", "`and` or `or` is missing"),
        ("rule X if (A and (B or A)", "(", "never closed"),
        ("rule X if at most 1 of (A, B)", "most", "not at least 2"),
        ("rule X if at least 3 of (A, B)", "3", "can never hold"),
        ("rule X if at least 1.5 of (A, B)", "1.5", "whole number"),
        ("rule X if A and\n  C = hihg", "hihg", "did you mean high?"),
        ("rule X if A or not C", "C", "write C = low"),
        ("rule C = low if A", "C", "two states"),
        ("rule X if A or not X", "X", "cycle"),
        (f"rule X if {'(' * 5000}A{')' * 5000}", "(", "more than 20 deep"),
        ("noisy-or X { A, B: 0.9 }", ",", "write `and`"),
        ("noisy-or X { A and B: 0.9; (A and B): 0.1 }", "(A and B)", "two lines"),
        ("logistic X { base: 1%; A: 3.1 }", "3.1", "odds * 3.1"),
        ("logistic X { A: odds * 2 }", "X", "has no base"),
        ("logistic X { base: 0 }", "0", "cannot be 0 or 1"),
        ("logistic X { base: 1%; A: odds * -2 }", "-2", "above 0"),
    ],
    ids=lambda each: each[:30],
)
def test_a_mistake_is_reported_once_at_its_place(text, marked, said):
    with pytest.raises(InvalidFile) as caught:
        read(HEAD + text)
    (found,) = caught.value.diagnostics
    assert found.excerpt[found.column - 1 :][: found.length] == marked
    assert said in f"{found.message} {found.help}"


@pytest.mark.parametrize("ending", ["bif", "xdsl", "net"])
def test_other_formats_get_helper_nodes(tmp_path, ending):
    network = plant(40, "noisy-or X { at least 3 of (ALL): 0.9; not P1: 0.1 }", 0.05)
    notes = storage.save(network, path := tmp_path / f"plant.{ending}")
    assert any("helper nodes" in each for each in notes)
    quiet = 0.05 * (1 - 0.9 * tail(39, 2, 0.05)) + 0.95 * 0.9 * (1 - 0.9 * tail(39, 3, 0.05))
    assert ExactEngine(storage.load(path)).beliefs({})["X"]["no"] == pytest.approx(quiet, rel=1e-9)


def test_lines_that_a_component_makes_alike_both_count():
    network = read(
        "component Part(A, B) {\n variable X\n variable Y\n"
        " logistic X { base: 0.5; A: odds * 2; B: odds * 4.5 }\n"
        " noisy-or Y { not A: 0.5; not B: 0.5 }\n}\n"
        "variable C\nprior C: 0.5\nP = Part(A = C, B = C)"
    )
    for each in network, read(write(network)):
        beliefs = ExactEngine(each).beliefs({})
        assert [beliefs[name]["yes"] for name in ("P.X", "P.Y")] == pytest.approx([0.7, 0.375])


def test_a_double_denial_is_written_as_a_line_of_its_own():
    text = "variable A\nvariable B\nprior A: 0.5\nnoisy-or B { A: 0.5; not (not A): 0.2 }"
    assert read(write(read(text))).table("B")[:, 0] == pytest.approx([1 - 0.5 * 0.8, 0])


def test_an_export_with_huge_counters_is_refused_before_it_is_built(tmp_path):
    with pytest.raises(TooLarge, match="helper nodes for X"):
        storage.save(plant(1000, "rule X if at least 500 of (ALL)"), tmp_path / "plant.bif")
