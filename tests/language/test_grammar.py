"""textX is given only the rules that a text needs, and that changes nothing but the time."""

from unittest.mock import patch

import pytest
import textx

from abduce.io.language.grammar import EXAMPLES, STATEMENTS, Mismatch, Statements, metamodel

LINES = [
    *(EXAMPLES[keyword][0] for keyword in STATEMENTS),
    "noisy-or A { B != x: 0.5; C = y: 0.1; cases 3 }",
    "noisy-or A { (B): 0.5 }",
    "P = Pump(rate = 1)",
    "rule -> amend",
]


def tree(node):
    if isinstance(node, list):
        return list(map(tree, node))
    if hasattr(node, "_tx_attrs"):
        return type(node).__name__, {name: tree(getattr(node, name)) for name in node._tx_attrs}
    return node


def expecting(text):
    statements = Statements()
    statements.expect(text)
    return statements


@pytest.mark.parametrize("line", LINES)
def test_a_statement_is_parsed_alike_whatever_was_expected(line):
    (whole,) = metamodel().model_from_str(line).statements
    for first in (line, "variable A"):
        assert tree(expecting(first).parse(line)) == tree(whole)


def test_rules_that_are_not_needed_are_not_compiled():
    text = 'variable A "no gaussian" { unit "m"; constant }  # and no rule'
    with patch("textx.metamodel_from_str", wraps=textx.metamodel_from_str) as compiling:
        expecting(text).parse(text.partition("#")[0])
    (((grammar,), _),) = compiling.call_args_list
    assert "Unit:" in grammar
    assert not any(f"{rule}:" in grammar for rule in ("Gaussian", "Rule", "Condition", "Cuts"))


def test_a_mistake_is_described_by_the_whole_grammar():
    with pytest.raises(Mismatch) as refusal:
        expecting("variable A").parse("variable A { ? }")
    offset, expected = refusal.value.args
    assert offset == len("variable A { ")
    assert r"cuts\b" in expected
