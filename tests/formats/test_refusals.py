"""Files that must not load, each refused with its cause and its line."""

import gzip

import pytest

from abduce import storage
from abduce.support import limits
from abduce.support.errors import AbduceError, InvalidFile
from tests.formats.common import FOREIGN, edited, refusal, small, small_text
from tests.formats.test_dialects import BIF, BIF_HEAD, DNE, LAST_FASTEST, NET, UAI, XDSL, XMLBIF

TEXTS = {"bif": BIF, "xmlbif": XMLBIF, "net": NET, "xdsl": XDSL, "dne": DNE, "uai": UAI}
TRANSPOSED = "0.1 0.2 0.3 0.4 0.55 1 0.9 0.8 0.7 0.6 0.45 0"


@pytest.mark.parametrize(
    "format, old, new, line, said",
    [
        ("bif", "  (a0, b1) 0.2, 0.8;\n", "", 7, "C has no row for A = a0, B = b1"),
        ("bif", "(a0, b1)", "(a0, b0)", 10, "already has this row, on line 8"),
        ("bif", "(a0, b1)", "(a0, b7)", 10, "B has no state b7"),
        ("bif", "(a0, b1)", "(a0)", 10, "names 1 state"),
        ("bif", "(a0, b1)", "", 10, "expected a row"),
        ("bif", "0.2, 0.8;", "0.2, 0.8", 10, "semicolon"),
        ("bif", "0.2, 0.8", "0.2, 0.9", 10, "given A = a0, B = b1 add up to 1.1"),
        ("bif", "0.2, 0.8", "-0.2, 1.2", 10, "-0.2, which is not from 0 to 1"),
        ("bif", "0.2, 0.8", "nan, 1", 10, "nan"),
        ("bif", "0.2, 0.8", "0.2, O.8", 10, "O.8, given for C, is not a number"),
        ("bif", "0.2, 0.8", "0,2 0,8", 10, "decimal point"),
        ("bif", "[ 3 ]", "[ 4 ]", 3, "declares 4 states, but lists 3"),
        ("bif", "b1, b2", "b1, b1", 3, "the state b1 twice"),
        ("bif", "variable B", "variable A", 3, "already declared on line 2"),
        ("bif", "probability ( B", "probabilty ( B", 6, "misspelt"),
        ("bif", "( B )", "( A )", 6, "already has probabilities, on line 5"),
        ("bif", "| A, B", "| A, A", 7, "the parent A twice"),
        ("bif", "| A, B", "| A, D", 7, "no variable D"),
        ("bif", "( A ) { table 0.25, 0.75;", "( A | C ) { default 0.25, 0.75;", 5, "cycle"),
        ("bif", "discrete [ 3 ] { b0, b1, b2 }", "continuous", 3, "B is a continuous variable"),
        ("xmlbif", LAST_FASTEST, TRANSPOSED, 9, "transposed"),
        ("xmlbif", "0.5 0.3 0.2", "0,5 0,3 0,2", 8, "decimal point"),
        ("xmlbif", '"0.3"', '"0.5"', 3, "UnBBayes"),
        ("xmlbif", "<FOR>B</FOR>", "<FOR>B<FOR>", 8, "not well-formed"),
        ("xmlbif", "<!ELEMENT", '<!ENTITY a "aaaa"> <!ELEMENT', 2, "entity declarations"),
        ("xmlbif", "<NAME>B", "<NAME>&outside;B", 5, "undefined entity"),
        ("xdsl", "<smile", '<!DOCTYPE s [<!ENTITY % e SYSTEM "e.dtd">]><smile', 2, "entity"),
        ("xdsl", "</nodes>", '<equation id="D"/></nodes>', 9, "D is an equation node"),
        ("xdsl", "</nodes>", '<demorgan id="D"/></nodes>', 9, "D is a <demorgan> node"),
        (
            "xdsl",
            "</nodes>",
            '</nodes><dynamic><cpt id="B"/></dynamic>',
            9,
            "B is not in the plate",
        ),
        ("xdsl", '<cpt id="B"', '<cpt id="B" dynamic="anchor"', 4, "B is an anchor node"),
        ("xdsl", "0.25 0.75", "0,25 0,75", 3, "decimal point"),
        ("xdsl", "<parents>A B", "<parents>A</parents><parents>B", 7, "needs one <parents>"),
        ("net", "discrete node A", "continuous node A", 4, "A is a continuous node"),
        ("net", "discrete node A", "discrete function A", 4, "A is a function node"),
        ("net", "discrete node A", "temporal node A", 4, "A is a node of a dynamic"),
        ("net", "net {", "class Car { node X {", 1, "Car is a class"),
        ("net", " data = (0.5 0.3 0.2);", "", 8, "B is an equation node"),
        ("net", "(0.25 0.75);", "(0.25 0.75); data = (1 0);", 7, "`data` twice"),
        ("net", '"b2" );', '"b2" )', 5, "semicolon"),
        ("net", "(0.25 0.75)", "(0 0)", 7, "add up to 0"),
        ("net", LAST_FASTEST, TRANSPOSED, 2, "transposed"),
        ("dne", "(0.5, 0.3, 0.2)", "(0.8, 0.3)", 6, "add up to 1.1"),
        ("net", "(0.25 0.75)", "(0.25 0.5 0.25)", 7, "has 3 numbers, but needs 2"),
        ("dne", "NATURE", "CONSTANT", 7, "A is a constant with a link to C"),
        (
            "dne",
            "discrete = TRUE",
            'discrete = FALSE; equation = "A () = 1"',
            5,
            "an equation node",
        ),
        ("dne", "inputs", "delays = (0, 1); inputs", 7, "C is a node of a dynamic"),
        ("dne", "(A, B)", "(, B)", 7, "disconnected link"),
        ("dne", "(1, 0)))", "(1, 0))", 11, "brackets"),
        ("dne", "node B {", "node B (Three) {", 6, "Three, which is not defined"),
        ("dne", "node B {", "node B { numstates = 999999999999;", 6, "from 1 to 65,536 states"),
        ("dne", "0.75); };", "0.75);", 6, "starts inside the block of line 5"),
        ("dne", "bnet small", "bnet small (Base)", 2, "defined by inheritance"),
        ("dne", "bnet small", "bnet first { }; bnet small", 2, "a second network"),
        ("dne", "bnet small", "net other { }; bnet small", 2, "expected `bnet NAME {`"),
        ("dne", "node B {", "node B { numstates = 2;", 6, "disagree"),
        ("dne", "node B {", "node B { numcases = (1, 2);", 6, "2 counts of cases for 1 row"),
        ("dne", "parents = ();", "parents = ()", 5, "semicolon"),
        (
            "dne",
            "node B {",
            "define node X { title = a; }; define node Y { title = b; }; node B (X, Y) {",
            6,
            "two different values of `title`",
        ),
        ("net", '"a1"); }', '"a1");', 5, "starts inside the block of line 4"),
        ("net", '"a1"); }', '"a1"); inner { } }', 4, "is a brace missing?"),
        ("net", '"c1"', "“c 1”", 6, "curly quote"),
        ("xdsl", '<cpt id="B"', '<cpt\xa0id="B"', 4, "no-break space"),
        ("dne", "node C {", 'title "x"\nnode C {', 7, "equals sign"),
        ("net", "node C", "nod C", 6, "not nod C"),
        ("net", "(A |)", "(A B |)", 7, "expected `potential ( variable | parents )`"),
        ("uai", "BAYES", "MARKOV", 1, "MARKOV"),
        ("uai", "3 0 1 2", "3 2 1 0", 4, "child first"),
        ("uai", "2 3 2", "2 3 99999999999", 3, "from 1 to 65,536 states"),
        ("uai", "BAYES\n3", "BAYES\n99999999999", 12, "cut short"),
        ("uai", "0.75\n", "0.75\n1 0 1\n", 13, "more after the last table"),
        ("uai", LAST_FASTEST, TRANSPOSED, 9, "pgmpy"),
    ],
)
def test_a_mistake_is_named_with_its_line(format, old, new, line, said):
    remark = refusal(edited(TEXTS[format], old, new), format)
    assert said in str(remark)
    assert (remark.file, remark.line) == (f"file.{format}", line)


@pytest.mark.parametrize("format", FOREIGN)
def test_a_file_cut_anywhere_never_passes_for_a_whole_one(format):
    text, whole = small_text(format).rstrip(), small()
    for length in range(len(text)):
        try:
            network = storage.loads(text[:length], format)
        except InvalidFile:
            continue
        # Between two blocks, what is left is a valid file with tables still to come.
        if not network.unnumbered:
            assert (network.table(network.order[-1]) == whole.table("C")).all()
        elif len(network.unnumbered) < len(network.variables):
            assert "cut short" in network.warnings[0].help


@pytest.mark.parametrize("format", FOREIGN)
@pytest.mark.parametrize(
    "data",
    [
        b"",
        b" \n",
        bytes(range(256)) * 40,
        gzip.compress(b"text"),
        b"a,b\n1,2\n",
        b"<html/>",
    ],
)
def test_what_is_no_network_is_refused(tmp_path, format, data):
    path = tmp_path / f"file.{format}"
    path.write_bytes(data)
    with pytest.raises(AbduceError, match=path.name):
        storage.load(path)


@pytest.mark.parametrize("format", FOREIGN)
def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, format):
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    path = tmp_path / f"file.{format}.gz"
    path.write_bytes(gzip.compress(b" " * 100_000))
    with pytest.raises(AbduceError, match="over the limit"):
        storage.load(path)


def test_a_default_row_cannot_stand_for_an_absurd_table():
    parents = [f"P{at}" for at in range(60)]
    declared = "".join(f"variable {each} {{ type discrete [2] {{a, b}}; }}" for each in parents)
    text = f"{BIF_HEAD}{declared} probability (C | {', '.join(parents)}) {{ default 1, 0; }}"
    assert refusal(text, "bif").code == "too-large"


def test_only_the_first_faulty_tables_are_listed():
    scopes = "".join(f"1 {at}\n" for at in range(50))
    with pytest.raises(InvalidFile) as caught:
        storage.loads(f"BAYES 50 {'2 ' * 50} 50 {scopes} {'2 0 0 ' * 50}", "uai")
    assert len(caught.value.diagnostics) == 11
    assert "40 more tables" in caught.value.diagnostics[-1].message


def test_a_node_without_a_table_loads_and_is_named_when_it_is_needed():
    network = storage.loads(edited(BIF, "table 0.5, 0.3, 0.2;", ""), "bif")
    network.require_numbers(["A"])
    with pytest.raises(AbduceError, match="no probabilities for B"):
        network.require_numbers(["C"])
