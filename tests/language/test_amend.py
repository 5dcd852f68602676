from pathlib import Path

import pytest

import abduce
from abduce import storage
from abduce.authoring.checker import check_file, check_text
from abduce.cli import main
from abduce.io.language.formatter import format_text
from abduce.io.language.grammar import OPTIONS
from abduce.lsp import assistance, completion, symbols
from abduce.lsp.project import Project
from tests.shell.talk import Talk

BASE = """variable Pump: ok, worn, dead; variable Heat: low, high
prior Pump: 0.7, 0.2, 0.1
table Heat given Pump { ok: 0.9, 0.1; worn: 0.5, 0.5; dead: 0.2, 0.8 }
"""
MORE = """amend Pump "The pump" { fault worn, dead }
amend Heat { cost 2 }
variable Alarm
noisy-or Alarm { Heat = high: 0.9 }
"""
EVERY = (
    'fault dead; ask "Well?"; cost 2 * 3; cuts ok < 1 <= worn < 2 <= dead; source "Manual"; '
    'say dead "it is dead"; unit "mm"; range 0 .. 9; repair 40; complaint dead; needs Roof'
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    storage.save(abduce.loads(BASE), "base.xdsl")
    Path("main.kb").write_text('include "base.xdsl"\n' + MORE)


@pytest.mark.parametrize("ending", ["xdsl", "bif", "bif.gz", "net", "dne", "xmlbif", "kb"])
def test_any_format_is_included(ending):
    storage.save(abduce.loads(BASE), f"other.{ending}")
    network = abduce.loads(f'{MORE}include "other.{ending}"')
    alarm = abduce.Consultation(network).query("Alarm")["yes"]
    assert alarm == pytest.approx(0.9 * (0.7 * 0.1 + 0.2 * 0.5 + 0.1 * 0.8))
    assert network.variables["Pump"].faults == ("worn", "dead")
    assert not abduce.diff(network, abduce.loads(storage.dumps(network)[0]))


def test_every_option_means_what_it_does_in_a_declaration():
    assert {each.split()[0] for each in EVERY.split("; ")} <= set(OPTIONS["amend"])
    declared = abduce.loads("setup Roof: 5\n" + BASE.replace("dead;", f"dead {{ {EVERY} }};", 1))
    apart = "".join(f"amend Pump {{ {each} }}\n" for each in EVERY.split("; "))
    for amendment in f"amend Pump {{ {EVERY} }}", apart:
        text = f'include "base.xdsl"\nsetup Roof: 5\n{amendment}'
        assert not abduce.diff(declared, abduce.loads(text))


def test_an_amendment_replaces_only_what_it_names():
    text = 'variable A "Old" { cost 1; ask "A?"; say "on" }\namend A { cost 2; say no "off" }'
    found = abduce.loads(text).variables["A"]
    assert (found.label, found.cost, found.ask) == ("Old", 2, "A?")
    assert dict(found.phrases) == {"yes": "on", "no": "off"}


def test_an_instance_is_amended_alone():
    text = "component C() { variable X { cost 1 } }\nA = C()\nB = C()\namend A.X { cost 5 }"
    assert [each.cost for each in abduce.loads(text).variables.values()] == [5, 1]


def test_amend_is_still_a_name():
    text = "variable amend: amend, x; variable B\namend -> B\namend amend { cost 1 }\n"
    assert abduce.loads(text).parents["B"] == ("amend",)
    assert format_text("amend   A{cost  1}\n") == "amend A { cost 1 }\n"


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("amend Pomp { cost 1 }", "unknown-variable"),
        ("amend Pump { fault gone }", "unknown-state"),
        ("amend Heat { cost 1 }; amend Heat { cost 2 }", "duplicate-option"),
        ("amend Heat { repair 1 }", "bad-option"),
        ("amend Heat { cost 1\namend Pump { cost 2 }", "missing-brace"),
        ("variable Heat", "duplicate-variable"),
        ("prior Heat: 0.5, 0.5", "duplicate-distribution"),
        ("variable A; A -> Heat", "link-mismatch"),
    ],
)
def test_mistakes(line, code):
    (found,) = check_text(f'include "base.xdsl"\n{line}', "main.kb").diagnostics
    assert (found.code, found.file, found.line) == (code, "main.kb", 2)


def test_remarks_on_the_included_file_name_it():
    path = Path("base.xdsl")
    text = path.read_text()
    path.write_text(text.replace("0.7 0.2 0.1", "0.9 0.1 0"))
    assert ("impossible-state", "base.xdsl") in {(d.code, d.file) for d in check_file("main.kb")[0]}
    path.write_text(text.replace("0.7 0.2 0.1", "0.7 0.9 0.1"))
    here, there = check_file("main.kb").diagnostics
    assert (here.file, here.line, there.file) == ("main.kb", 1, "base.xdsl")
    assert there == check_file("base.xdsl").diagnostics[0]


def test_reload_reads_the_included_file_again():
    talk = Talk("load main.kb")
    storage.save(
        abduce.loads(BASE.replace("0.7, 0.2, 0.1", "0.5, 0.2, 0.3")), "base.xdsl", replace=True
    )
    assert talk.do("reload", "P(Pump = dead)")["probability"] == pytest.approx(0.3)


def test_learning_leaves_the_included_file_alone():
    before = Path("base.xdsl").read_bytes()
    Path("cases.csv").write_text("Pump,Heat,Alarm\n" + "dead,high,yes\n" * 10)
    assert main(["learn", "cases.csv", "--kb", "main.kb", "-o", "out.kb"]) == 0
    assert Path("base.xdsl").read_bytes() == before
    learned = abduce.load("out.kb")
    assert learned.table("Pump").tolist() == pytest.approx([0.35, 0.1, 0.55])
    assert learned.variables["Heat"].cost == 2


def test_the_editor_knows_included_variables():
    project, root = Project(), str(Path("main.kb").resolve())
    text = project.text(root)
    documents, at = project.documents(root), text.index("Heat")
    name = symbols.name_at(documents, root, at)
    assert "variable Heat: low, high" in assistance.describe(project, root, name)
    file, span = symbols.definition(documents, root, at)
    assert "Heat" in Path(file).read_text()[span.start :].splitlines()[0]
    assert "worn" in [c[0] for c in completion.complete(documents, text, text.index("worn"))[1]]
    with pytest.raises(abduce.AbduceError, match="another program"):
        symbols.rename(project, root, name, "Warmth")


def test_an_included_influence_diagram_keeps_its_decisions_and_utilities():
    choice = "decision Act: mend, wait knowing Heat\nutility Gain given Act { mend: -5; wait: 1 }"
    whole = abduce.loads(BASE + choice)
    storage.save(whole, "choice.xdsl")
    assert not abduce.diff(whole, abduce.loads('include "choice.xdsl"'))
