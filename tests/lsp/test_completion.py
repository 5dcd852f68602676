import pytest

from abduce import storage
from abduce.io.language.documents import Documents
from abduce.io.language.grammar import OPTIONS
from abduce.lsp.completion import complete

DECLARED = """variable Rain
variable Arm: "left arm", right
variable Level: low, mid, high
variable Load: real
parameter p = 0.5
"""
VARIABLES = ["Rain", "Arm", "Level", "Load"]
ARM = ['"left arm"', "right"]


def offered(typed):
    text = DECLARED + typed.replace("|", "")
    span, choices = complete(Documents(text), text, len(DECLARED) + typed.index("|"))
    return text[span.start : span.end], [each.text for each in choices]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("prior |", VARIABLES),
        ("table Rain |", ["given"]),
        ("table Rain given Arm, L|", ["Level", "Load"]),
        ("table Rain given Arm,\n  |", ["Level", "Load"]),
        ("prior Rain: 0.1\nRain -> |", VARIABLES[1:]),
        ("table Rain given Arm, Level {\n  |\n}", [*ARM, "otherwise", "source", "cases"]),
        ("table Rain given Arm, Level {\n  right, low: 0.1\n  *, m|", ["low", "mid", "high"]),
        ("table Rain given Arm, Level\n{ right, |", ["low", "mid", "high"]),
        ("table Rain given Arm { right, |", []),
        ("table Level given Rain { yes: |", ["low", "mid", "high", "p"]),
        ("table Level given Rain { yes: low = 0.1, |", ["mid", "high"]),
        ("table Level given Rain { yes: 0.1, |", []),
        ("prior Level: low = |", ["p"]),
        ("noisy-or Rain { Arm = |", ARM),
        (
            "noisy-or Rain { Arm = right: 1; |",
            [*VARIABLES[1:], "leak", "not", "at", "source", "cases"],
        ),
        ("noisy-or Arm = |", ARM),
        ("noisy-max Level: low < |", ["mid", "high"]),
        ("gaussian X given Load, Arm { |", [*ARM, "otherwise", "source", "cases"]),
        ("gaussian X given Load: 2 * |", ["Load"]),
        ("gaussian X given Load: 2 * Load |", ["sd", "Load"]),
        ("prior Rain: 0.1 |", ["cases"]),
        ("variable X: a, b { fault a, |", ["b"]),
        ("variable X { |", list(OPTIONS["variable"])),
        ("variable X: a, b { say |", ["a", "b"]),
        ("setup Roof: 1\nvariable X { needs |", ["Roof"]),
        ('variable X { ask "Is it |', []),
        ('variable X "a label|"', []),
        ("variable |", []),
        ("prior Rain: 0.1 # Ra|", []),
        ("table Rain given Nobody { yes: 1; |", ["otherwise", "source", "cases"]),
    ],
)
def test_what_is_offered(typed, expected):
    assert offered(typed)[1] == expected


def test_a_statement_starts_with_a_keyword_or_a_link():
    assert {"noisy-or", "variable", "Rain"} < set(offered("noisy-or Rain { leak: 0 }\n|")[1])


@pytest.mark.parametrize(
    ("typed", "replaced"),
    [
        ("prior Ra|", "Ra"),
        ('prior Arm: "left a|', '"left a'),
        ('prior Arm: "le|"', '"le"'),
        ("noisy-|", "noisy-"),
        ("noisy-o|", "noisy-o"),
    ],
)
def test_what_is_replaced(typed, replaced):
    word, choices = offered(typed)
    assert word == replaced
    assert any(each.startswith(word.rstrip('"')) for each in choices)


def test_every_name_of_a_real_file_is_offered_where_it_stands():
    from abduce.lsp.symbols import references

    text = storage.locate("car").read_text()
    documents = Documents(text)
    used = [each.token for each in references(documents) if not each.declares]
    assert len(used) > 40
    for token in used:
        _, choices = complete(documents, text, token.start + 1)
        assert token.text in [each.text for each in choices]
