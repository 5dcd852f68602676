import pytest
from hypothesis import given
from hypothesis import strategies as st

import abduce
from abduce.shell.editing import MOST_OFFERED, Context, complete, highlight, toolbar
from tests.shell.talk import AWKWARD, Talk

CAR = Context(abduce.load("car"), ["NoStart"])
ODD = Context(abduce.loads(AWKWARD))


def completed(line, context=CAR):
    return [line[: len(line) - offer.replaces] + offer.text for offer in complete(line, context)]


@pytest.mark.parametrize(
    ("line", "endings"),
    [
        ("obs", ["observe"]),
        ("Head", ["Headlights"]),
        ("Headlights=", ["=bright", "=dim", "=off"]),
        ("Headlights = d", [" dim"]),
        ("observe NoStart, not tank", ["not TankEmpty"]),
        ("observe Battery ", [" =", " !=", " likelihood"]),
        ("observe Battery != o", [" ok"]),
        ("observe Battery likelihood ok = 1, ", [" ok", " weak", " dead"]),
        ("observe Battery likelihood ok = ", []),
        ("observe NoStart likelihood yes = 1, no = 0.5, Pu", [" PumpBad"]),
        ("query crank", [" NoCrank"]),
        ("query five", [" BatteryOld"]),
        ("query Battery = ok g", [" given"]),
        ("P(Ta", ["(TankEmpty"]),
        ("P(TankEmpty|Headlights = b", [" bright"]),
        ("independent Battery, PumpBad given Gau", [" GaugeEmpty"]),
        ("expect TankEmpty ~ 0.1 w", [" within"]),
        ("expect Battery le", [" leads"]),
        ("expect Battery leads ", [" given"]),
        ("expect Battery ~ 0.1 le", []),
        ("retract ", [" NoStart"]),
        ("engine lik", [" likelihood-weighting"]),
        ("help sens", [" sensitivity"]),
        ("report a.html about Pu", [" PumpBad"]),
        ("reset ", []),
        ("query Battery # Pu", []),
    ],
)
def test_completion(line, endings):
    offers = completed(line)
    assert len(offers) == len(endings)
    assert all(map(str.endswith, offers, endings))


def test_awkward_names_come_quoted():
    assert completed('query "a ', ODD) == completed("query a", ODD) == ['query "a b"']
    assert completed('"a b" = x', ODD) == ['"a b" = "x, y"']
    assert completed("sk", ODD._replace(asked=ODD.network.variables["a b"])) == ["skip"]


def test_show_offers_the_utilities():
    lines = "decision Go\nutility Gain given Go { yes: 1; no: 0 }"
    assert completed("show G", Context(abduce.loads(lines))) == ["show Go", "show Gain"]
    assert completed("query G", Context(abduce.loads(lines))) == ["query Go"]


def test_an_interview_offers_its_answers():
    asking = CAR._replace(asked=CAR.network.variables["Headlights"])
    assert completed("", asking) == ["bright", "dim", "off", "skip", "why", "undo", "stop"]
    assert completed("diag", asking) == ["diagnose"]


def test_files_of_the_right_kind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my cases").mkdir()
    for name in ("cart.bif.gz", "cart.txt", "cart.consult", "my cases/a#1.consult"):
        (tmp_path / name).touch()
    assert completed("load car", Context()) == ["load car", "load cart.bif.gz"]
    assert completed("run ") == ["run cart.consult", "run my cases/"]
    assert completed("run my cases/") == ['run "my cases/a#1.consult"']
    assert completed("run nowhere/\0") == []


def test_a_large_network_gets_a_short_menu():
    large = Context(abduce.loads("".join(f"variable V{at}\n" for at in range(5000))))
    assert len(completed("query ", large)) == MOST_OFFERED
    assert completed("query v4999", large) == ["query V4999"]


def test_known_names_light_up():
    pieces = highlight("observe battery = dead, Nope # why", CAR)
    kinds = [kind for kind, text in pieces if text.strip()]
    assert kinds == ["command", "variable", "keyword", "state", "keyword", "", "comment"]


@given(st.lists(st.sampled_from([*'" =,(|#\\', "query", "P", "Fan", "likelihood", "load "])))
def test_any_unfinished_line_is_taken(pieces):
    line = "".join(pieces)
    assert "".join(text for _, text in highlight(line, ODD)) == line
    assert all(offer.replaces <= len(line) for offer in complete(line, ODD))


def test_the_toolbar_keeps_the_latest_findings_in_view():
    shell = Talk("load car", "do PumpBad", "observe NoStart, NoCrank, Headlights = off")
    assert "do PumpBad = yes, NoStart = yes" in toolbar(shell, 140)
    assert toolbar(shell, 50) == " Car won't start │ 3 earlier, Headlights = off"
    assert toolbar(Talk("load car", "repair StarterBad"), 80).endswith("│ repair StarterBad")
