import random
from unittest.mock import patch

import numpy as np
import pytest

from abduce import storage
from abduce.authoring.checker import check_parsed
from abduce.io.language.documents import MOST_FILES, Documents
from abduce.io.language.grammar import Statements
from abduce.io.language.parser import Parser
from abduce.io.language.reader import build
from abduce.io.language.syntax import MOST_MISTAKES
from abduce.io.language.terminals import quote_text, unquote_text
from abduce.lsp.symbols import references
from abduce.model import findings
from abduce.model.distributions import Parameter
from abduce.model.expressions import Expression
from tests import oracle
from tests.language.texts import meaning, mistakes, read

ABC = "variable A\nvariable B: lo, mid, hi\nvariable C\n"


def test_the_car_by_enumeration():
    car = storage.load("car")
    seen = []
    for name, state, expected in [
        ("NoStart", "yes", 0.177638),
        ("GaugeEmpty", "yes", 0.352858),
        ("Headlights", "off", 0.039838),
    ]:
        seen.append(findings.observed(car.variables[name], state))
        belief = oracle.posterior(car, findings.by_name(seen), "TankEmpty")
        assert belief[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("typed", ["0.03", ".03", "3e-2", "3%", "3 %", "3/100", "no = 0.97"])
def test_ways_to_type_a_probability(typed):
    assert read(f"variable A\nprior A: {typed}").table("A").tolist() == [0.03, 0.97]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("mid", [0, 1, 0]),
        ("hi = 0.2, lo = 0.7", [0.7, 0.1, 0.2]),
        ("hi = 1", [0, 0, 1]),
        ("lo = 0.5, mid = 0.49999999999999999999", [0.5, 0.5, 1e-20]),
        ("1/3, 1/3,\n 1/3", [1 / 3] * 3),
        ("0.33333, 0.33333, 0.33333", [1 / 3] * 3),
    ],
)
def test_forms_of_a_row(row, expected):
    network = read(f"{ABC}prior B: {row}")
    np.testing.assert_allclose(network.table("B"), expected, rtol=1e-15)
    assert not network.warnings


def test_thirds_add_up_to_exactly_one():
    network = read("variable X: a, b, c, d, e\nprior X: a = 1/3, b = 1/3, c = 1/3")
    assert network.table("X").tolist() == [1 / 3, 1 / 3, 1 / 3, 0, 0]


def test_a_row_that_is_a_little_off_is_rescaled_with_a_warning():
    network = read(f"{ABC}prior B: 0.33, 0.33, 0.33")
    assert network.table("B") == pytest.approx([1 / 3] * 3)
    assert [(each.code, each.severity) for each in network.warnings] == [("row-sum", "warning")]


def test_the_first_matching_line_gives_the_row():
    text = "table C given A, B { yes, lo: 0.1; yes, *: 0.2; *, lo: 0.3; otherwise: 0.4 }"
    assert read(ABC + text).table("C")[..., 0].tolist() == [[0.1, 0.2, 0.2], [0.3, 0.4, 0.4]]


@pytest.mark.parametrize(("word", "alone"), [("", 1 - 0.9 * 0.2), ("compound", 0.8)])
def test_net_and_compound_strengths(word, alone):
    table = read(f"{ABC}noisy-or C {word} {{\n leak: 0.1\n A: 0.8\n}}").table("C")
    assert table[:, 0] == pytest.approx([alone, 0.1])


def test_noisy_max_levels_need_not_be_in_declared_order():
    text = "noisy-max B: hi < mid < lo { A: lo = 0.5; leak: mid = 0.2 }"
    np.testing.assert_allclose(read(ABC + text).table("B"), [[0.5, 0.1, 0.4], [0, 0.2, 0.8]])


def test_gaussians():
    text = "variable X: real\nvariable Y: real\ngaussian X: -1 sd 2\n"
    text += "gaussian Y given A, X { yes: 1 - 2 * X sd 0.5; no: X * 3 + 4 - X sd 1 cases 5 }"
    y = read(ABC + text).distributions["Y"]
    assert y.intercepts.tolist() == [1, 4]
    assert y.weights.tolist() == [[-2], [2]]
    assert y.sds.tolist() == [0.5, 1]
    np.testing.assert_array_equal(y.cases, [np.nan, 5])


def test_parameters():
    network = read(f"{ABC}prior B: hi = p, lo = 0.1\nparameter p = 80% in 0.6..0.9")
    assert network.parameters["p"] == Parameter("p", 0.8, (0.6, 0.9), 5)
    assert network.table("B").tolist() == [0.1, 0.1, 0.8]
    assert network.distributions["B"].uses == ((Expression.named("p"), 0, 2, 1),)


def test_options_and_names():
    text = 'variable "a \\"b\\"\\n": बुखार, e\u0301 "L" { fault é; cost 2; cuts é <= 1 < बुखार }'
    (variable,) = read(text).variables.values()
    assert (variable.name, variable.states, variable.label) == ('a "b"\n', ("बुखार", "é"), "L")
    assert (variable.faults, variable.cost, variable.cuts.state_of(1)) == (("é",), 2, "é")


def test_an_empty_file_is_refused():
    assert [each.code for each in mistakes("# to do\n")] == ["empty"]


def test_a_structure_loads():
    network = read(f"{ABC}variable D\nA, B -> C -> D")
    assert network.parents == {"A": (), "B": (), "C": ("A", "B"), "D": ("C",)}
    assert network.unnumbered == ("A", "B", "C", "D")


def test_clean_blocks_need_no_syntax_tree():
    text = "table C given A { # a\n\tyes: 1/10, 90% # b\n\n no: no\n}"
    text += "\nnoisy-or A {\n B = hi: 0.5 cases 3\n}"
    documents = Documents(ABC + text, defer_blocks=True)
    assert build(documents).distributions["A"].causes == (("B", 2),)
    assert not any(statement.lines for _, statement in documents.statements)


def test_statements_of_one_shape_are_parsed_once():
    text = "".join(f"variable V{n} {{ cost {n} }}\nprior V{n}: {n}%\n" for n in range(100))
    with patch.object(Statements, "parse", autospec=True, side_effect=Statements.parse) as parse:
        network = read(text)
    assert parse.call_count <= 3
    assert (network.variables["V37"].cost, network.table("V37")[0]) == (37, 0.37)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_files_as_people_save_them(tmp_path, encoding, line_end):
    text = 'variable Fièvre "Température élevée"\nprior Fièvre: 3%\n'
    typed = text.replace(": ", "\xa0:\t").replace("\n", f" {line_end}")
    (tmp_path / "a.kb").write_bytes(typed.encode(encoding))
    assert meaning(storage.load(tmp_path / "a.kb")) == meaning(read(text))


def test_includes_are_relative_and_read_once(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/a.kb").write_text('network "Part"; include "b.kb"; variable A')
    (tmp_path / "parts/b.kb").write_text('include "../main.kb"; include "a.kb"; variable B')
    (tmp_path / "main.kb").write_text('include "parts/a.kb"; include "parts/b.kb"; A -> B')
    network = storage.load(tmp_path / "main.kb")
    assert (network.name, list(network.variables)) == ("", ["B", "A"])


def test_a_mistake_names_its_own_file(tmp_path):
    (tmp_path / "part.kb").write_text("\n\nprior A: 2\nvariable A")
    found = mistakes('variable A\ninclude "part.kb"\nprior A 1', str(tmp_path / "main.kb"))
    assert [(each.file.removeprefix(str(tmp_path))[1:], each.line) for each in found] == [
        ("main.kb", 3),
        ("part.kb", 3),
        ("part.kb", 4),
    ]
    assert "main.kb" in found[-1].help


def test_a_missing_include_excuses_unknown_names(tmp_path):
    (tmp_path / "part.kb").write_text("variable A")
    (only,) = mistakes('include "prat.kb"\nprior A: 0.1', str(tmp_path / "main.kb"))
    assert (only.code, only.help) == ("unreadable", "did you mean part.kb?")


def test_an_editors_text_stands_in_for_the_file(tmp_path):
    part = tmp_path.resolve() / "part.kb"
    unsaved = {str(part): "variable Typed"}
    documents = Documents('include "part.kb"', str(tmp_path / "main.kb"), unsaved=unsaved)
    assert list(build(documents).variables) == ["Typed"]


def test_includes_nest_as_deep_as_the_limit_on_files(tmp_path):
    for at in range(MOST_FILES + 1):
        (tmp_path / f"{at}.kb").write_text(f'include "{at + 1}.kb"')
    assert [each.code for each in mistakes('include "1.kb"', str(tmp_path / "0.kb"))] == [
        "too-large"
    ]


def wide(parents, *blocks):
    names = [f"P{at}" for at in range(parents)]
    tables = [
        f"variable T{at}\ntable T{at} given {', '.join(names)} {{\n{block}\n}}"
        for at, block in enumerate(blocks)
    ]
    return "\n".join([*(f"variable {name}" for name in names), *tables])


@pytest.mark.parametrize(
    ("limit", "text"),
    [
        (None, wide(40, "otherwise: 0.5")),
        ("scope.MOST_NUMBERS", wide(5, "otherwise: 0.5", "otherwise: 0.5")),
        ("labels.MOST_MATCHES", wide(5, "\n".join(["*, *, *, *, *: 0.5"] * 4))),
        (
            "reader.MOST_LINKS",
            wide(1) + f"\nvariable Q\n{', '.join(['P0'] * 11)} -> {', '.join('Q' * 10)}",
        ),
    ],
)
def test_limits(monkeypatch, limit, text):
    if limit:
        monkeypatch.setattr(f"abduce.io.language.{limit}", 100)
    assert [each.code for each in mistakes(text)] == ["too-large"]


def test_reading_stops_after_too_many_mistakes():
    found = mistakes("}\n" * 10_000)
    assert (len(found), found[-1].code) == (MOST_MISTAKES + 1, "too-many-mistakes")


@pytest.mark.parametrize("text", ["x {" + '\\"{' * 5000, "a" * 10**6], ids=["escapes", "word"])
def test_a_long_line_of_rubbish_gets_one_short_message(text):
    (only,) = mistakes(text)
    assert len(only.message) < 400


def test_references_survive_mistakes():
    text = "variable B: lo, hi\nparameter p = 1\n???\nnoisy-or A { B = hi: p }\nprior B: lo"
    found = [(r.token.text, r.kind, r.owner, r.declares) for r in references(Documents(text))]
    assert found == [
        ("B", "variable", "", True),
        ("lo", "state", "B", True),
        ("hi", "state", "B", True),
        ("p", "parameter", "", True),
        ("A", "variable", "", False),
        ("B", "variable", "", False),
        ("hi", "state", "B", False),
        ("p", "parameter", "", False),
        ("B", "variable", "", False),
        ("lo", "state", "B", False),
    ]


def test_missing_rows():
    documents = Documents(ABC + "table C given A, B { yes, *: 0.1; no, mid: 0.2 }")
    assert check_parsed(documents).failed
    assert list(documents.main.gaps.values()) == [["no, lo", "no, hi"]]


@pytest.mark.parametrize(
    "states",
    [
        '"cold", "warm" "hot"',
        '"Very cold", Warm "Very hot"',
        'small, medium "extra large"',
        'Low, High "Very high"',
        'none, some "10+"',
        '"<5" ">=5"',
        'Out, Away "in"',
    ],
)
def test_a_label_that_may_lack_its_comma(states):
    (only,) = mistakes(f"variable Size: {states}")
    assert (only.code, only.severity) == ("missing-comma", "warning")
    assert only.excerpt[only.column - 1 :][: only.length].endswith(states[-4:])


@pytest.mark.parametrize(
    "rest",
    [
        ': "<5", ">=5" "Age"',
        ': low, high "level"',
        ': "a", "b" "the size"',
        ': low, high "Diameter"',
        ': low, high "how wide the part is"',
        ': real "mm"',
        ' "big"',
    ],
)
def test_a_plain_label_is_not_questioned(rest):
    assert not mistakes(f"variable Size{rest}")


def test_a_label_that_is_vouched_for_is_written_so():
    network = read('variable A: "x 1", b "x 2"  # label\nvariable Bee: lo, hi "very hi" {} # label')
    written = storage.dumps(network)[0]
    assert not network.warnings
    assert not mistakes(written)
    assert meaning(read(written)) == meaning(network)


def test_using_a_label_as_a_state_points_to_the_comma():
    (only,) = mistakes('variable A: low, mid "Top"\nprior A: Top = 1')
    assert "comma before it, on line 1" in only.help


@pytest.mark.parametrize(
    "path",
    [
        r"D:\notes\n1.pdf",
        r"see C:\docs\new",
        r"..\notes",
        r"\\nas\notes\x",
        r"docs\notes.pdf",
        r"see C:\new.pdf, p. 3",
        r"My files\new\x",
        r"%HOME%\x\new",
    ],
)
def test_a_windows_path_is_read_as_typed(path):
    network = read(f'variable A {{ source "{path}" }}')
    assert network.variables["A"].source == path
    assert storage.loads(storage.dumps(network)[0]).variables["A"].source == path


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (r"Plan B:\nreplace", "Plan B:\nreplace"),
        (r"one\ntwo", "one\ntwo"),
        (r"C:\\new\\x", r"C:\new\x"),
        (r"\\\\nas\\notes", r"\\nas\notes"),
        (r"A:\u{a}b", "A:\nb"),
        (r"see\u{a}x.pdf", "see\nx.pdf"),
    ],
)
def test_escapes_keep_their_meaning(typed, meant):
    network = read(f'variable A {{ source "{typed}" }}')
    assert network.variables["A"].source == meant
    assert len(network.warnings) == typed.startswith("Plan")
    assert storage.loads(storage.dumps(network)[0]).variables["A"].source == meant


@pytest.mark.parametrize(
    "path", [r"see C:\new", r"see manuals\new.pdf, p. 3", r"manuals\new", r"My files\notes, p. 3"]
)
@pytest.mark.parametrize(
    "form",
    ['variable D { source "%s" }', 'variable D "%s"', 'noisy-or A {\n leak: 0.1\n source "%s"\n}'],
)
def test_a_line_break_that_may_be_a_path_is_questioned(form, path):
    network = storage.loads(ABC + form % path)
    assert [each.code for each in network.warnings] == ["backslash"]
    again = storage.loads(text := storage.dumps(network)[0])
    assert path.replace(r"\n", r"\u{a}") in text
    assert not again.warnings


def test_many_unreadable_statements_are_searched_once():
    with patch.object(Parser, "_piece", autospec=True, side_effect=Parser._piece) as cutting:
        assert "stopped after 500 mistakes" in mistakes("variable\n" * 2000)[-1].message
    assert cutting.call_count < 2 * 2000


def test_a_line_of_a_noisy_or_is_no_row():
    (only,) = mistakes(ABC + "noisy-or C {\n A: 0.2, 0.8\n}")
    assert only.code == "row-form"


def test_a_block_with_notes_needs_no_syntax_tree():
    text = 'table C given A {\n cases 4\n yes: no cases 2\n source "p: #3" # a\n no: yes\n}'
    documents = Documents(ABC + text, defer_blocks=True)
    table = build(documents).distributions["C"]
    assert (table.source, table.cases.tolist()) == ("p: #3", [2, 4])
    assert table.row_lines[1] - table.row_lines[0] == 2
    assert not any(statement.lines for _, statement in documents.statements)


def test_any_text_reads_back():
    rng = random.Random(0)
    parts = ["\\", "\\", "\n", "\n", "n", "C:", "x", ".", ".pdf", " ", '"', "u{a}"]
    for _ in range(5000):
        text = "".join(rng.choices(parts, k=rng.randint(1, 7)))
        assert unquote_text(quote_text(text)) == text


@pytest.mark.parametrize("folder", ["parts", "my parts"])
def test_an_include_with_backslashes(tmp_path, folder):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "new.kb").write_text("variable A")
    assert list(read(rf'include "{folder}\new.kb"', str(tmp_path / "a.kb")).variables) == ["A"]


@pytest.mark.parametrize("states", ["No, Yes", "absent, present", "FALSE, TRUE"])
def test_any_yes_no_variable_needs_no_state_named(states):
    text = f"variable A: {states} {{ fault }}\nvariable B: {states}\nnoisy-or B {{\n A: 0.7\n}}"
    network = read(text)
    assert network.variables["A"].faults == (states.split()[1],)
    assert storage.dumps(network)[0].split() == text.split()
    np.testing.assert_allclose(network.table("B"), [[1, 0], [0.3, 0.7]])
