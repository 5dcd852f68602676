import itertools
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import abduce
from abduce.io.language import notation
from abduce.shell import COMMANDS, syntax, transcripts
from abduce.shell.journal import typed as typed_finding
from abduce.support.result import json_line
from abduce.views.text import plain_text
from tests import oracle
from tests.shell.talk import Talk


def test_the_papers_numbers():
    shell = Talk("load wet_grass", "Grass = wet")
    assert shell.do("P(Sprinkler = on)")["probability"] == pytest.approx(0.38)
    answer = shell.do("query Rain, Sprinkler given Neighbour = wet")
    assert answer["beliefs"]["Rain"]["yes"] == pytest.approx(984 / 1061)
    assert answer["beliefs"]["Sprinkler"]["on"] == pytest.approx(265 / 1061)
    assert shell.case == {"Grass": "wet"}


@pytest.mark.parametrize(
    ("line", "pattern"),
    [
        ("query Sprinkler given Neighbour = wet", "prior"),
        ("query Grass given Rain", "causal"),
        ("P(Rain | Grass = wet)", "diagnostic"),
        ("P(Sprinkler = on | Grass = wet, Neighbour = wet)", "intercausal"),
        ("query Neighbour given Grass = wet", "mixed"),
    ],
)
def test_a_query_names_its_pattern(line, pattern):
    shell = Talk("load wet_grass")
    assert shell.do(line)["pattern"] == pattern
    assert pattern in shell.text(line)


@pytest.mark.parametrize("seed", range(8))
def test_typed_findings_of_every_kind_give_the_enumerated_answer(seed):
    network = oracle.random_network(seed)
    findings = oracle.random_findings(network, seed, soft=0.6)
    abduce.save(network, "random.kb")
    shell = Talk("load random.kb", "observe " + ", ".join(map(typed_finding, findings.values())))
    for name, belief in shell.do("beliefs")["beliefs"].items():
        assert list(belief.values()) == pytest.approx(oracle.posterior(network, findings, name))
    expected = oracle.posterior(network, findings, "V5", "V1")
    rows = shell.do("joint V5 V1")["joint"]
    assert [row["probability"] for row in rows] == pytest.approx(expected.ravel())
    x, y = (notation.name(network.variables[name].states[0]) for name in ("V5", "V1"))
    chance = shell.do(f"P(V5 = {x}, V1 != {y})")["probability"]
    assert chance == pytest.approx(expected[0, 1:].sum())


@pytest.mark.parametrize(
    ("line", "case"),
    [
        ("OBSERVE nostart, NOT nocrank", {"NoCrank": "no", "NoStart": "yes"}),
        ("battery==DEAD  # flat", {"Battery": "dead"}),
        ('"Battery"\xa0=\t"dead"', {"Battery": "dead"}),
        ("not NoStart", {"NoStart": "no"}),
        ("Battery != ok", {"Battery": {"ok": 0, "weak": 1, "dead": 1}}),
        ("observe not Battery = ok", {"Battery": {"ok": 0, "weak": 1, "dead": 1}}),
        (
            "Battery != ok, weak, NoStart",
            {"Battery": {"ok": 0, "weak": 0, "dead": 1}, "NoStart": "yes"},
        ),
        (
            "observe NoCrank likelihood no = 1/4, yes = 90%, NoStart = yes",
            {"NoCrank": {"yes": 0.9, "no": 0.25}, "NoStart": "yes"},
        ),
    ],
)
def test_ways_to_write_findings(car, line, case):
    car.do(line)
    assert car.case == case


def test_awkward_names(odd):
    odd.do("query = yes", '"a b" = >=7.5', "Fever = 38.2", "Temp=-1e1", 'observe not "not"')
    assert odd.case == {"Temp": -10, "a b": ">=7.5", "Fever": "fever", "query": "yes", "not": "no"}


def test_ruling_out_adds_up_and_a_new_finding_says_what_it_replaces(car):
    car.do("Battery != ok", "Battery != weak")
    assert car.do("P(Battery = dead)")["probability"] == 1
    assert "in place of Battery = dead" in car.text("Battery = ok")


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("qeury Battery", "unknown-command", "did you mean query?"),
        ("query Batery", "unknown-variable", "did you mean Battery?"),
        ("Battery = daed", "unknown-state", "did you mean dead?"),
        ("engine gibs", "unknown-engine", "did you mean gibbs?"),
        ("help wy", "unknown-command", "did you mean why?"),
        ("load wetgrass", "unreadable", "wet_grass"),
        ("Battery", "unknown-command", "query Battery"),
        ("NoStart", "unknown-command", "`observe NoStart`"),
        ("battery weak", "unknown-command", "`Battery = weak`"),
        ("check", "unknown-command", "abduce check"),
        ("why", "no-finding", "`observe` something"),
        ("observe Battery", "missing-state", "`Battery = ok`, or weak or dead"),
        ("observe NoStart, Nonsense", "unknown-variable", "Nonsense"),
        ("observe NoStart, not NoStart", "impossible-evidence", "both about NoStart"),
        ("observe NoStart likelihood yes = 0.9", "missing-state", "leaves out no"),
        ("observe NoStart likelihood yes = nan, no = 1", "not-a-number", "nan"),
        ("observe NoStart likelihood yes = 90, no = 1", "out-of-range", "0 to 1"),
        ("expect NoStart ~ 0,17", "decimal-comma", "0.17"),
        ("expect NoStart ~ 17", "out-of-range", "17 is not a probability"),
        ("expect NoStart ~ 1/0", "not-a-number", "1/0"),
        ('observe "NoStart', "syntax", "never closed"),
        ("query Battery dead", "syntax", "`dead` does not belong"),
        ("P(Battery", "syntax", "ends too soon"),
        ("do Battery != ok", "syntax", "one state"),
        ("beliefs Battery given NoStart", "syntax", "no `given`"),
        ("independent Battery", "syntax", "independent X, Y"),
        ("reset now", "syntax", "no arguments"),
        ("mpe ²", "syntax", "a number"),
        ("engine seed " + "9" * 5000, "out-of-range", "too large"),
        ('load "\\u{0}"', "syntax", "name of a file"),
        ("retract Battery", "no-finding", "Battery"),
        ("undo", "nothing-to-undo", ""),
        ("x" * 1_000_001, "too-large", "limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_and_changes_nothing(car, line, code, words):
    refusal = car.refusal(line)
    assert refusal.code == code
    assert words in str(refusal)


def test_impossible_findings_name_the_minimal_clash():
    shell = Talk("load asia", "observe smoke, lung, dysp")
    assert shell.refusal("observe asia, not either").to_json()["clash"] == ["lung", "either"]
    assert shell.refusal("query tub given not either").clash == ("lung", "either")


def test_a_surprising_finding_is_remarked_on(car):
    assert "surprising" not in car.text("Battery = ok")
    car.do("observe not StarterBad")
    assert "surprising" in car.text("observe NoCrank")


def test_why_alone_explains_what_moved_most():
    assert Talk("load wet_grass", "Grass = wet").do("why")["variable"] == "Rain"


def test_doing_is_not_seeing(car):
    car.do("do Battery = dead")
    assert car.do("P(LightsLeftOn)")["probability"] == pytest.approx(0.05)
    assert car.do("P(Headlights = off)")["probability"] == pytest.approx(0.95)
    car.do("retract Battery", "observe NoStart")
    assert "NoStart" in car.refusal("do Battery = ok").message


@pytest.mark.parametrize(
    ("typed", "tolerance"),
    [("0.2498", 5e-5), ("0.3", 0.005), ("1", 0.005), ("35.3%", 5e-4), ("1.5e-7", 5e-9)],
)
def test_the_default_tolerance(typed, tolerance):
    assert syntax.tolerance(typed) == tolerance


def test_expectations():
    shell = Talk("load wet_grass", "expect P(Rain | Grass = wet, Neighbour = wet) ~ 984/1061")
    shell.do("expect not Rain ~ 70%", "expect Rain ~ 0.6 within 0.02 given Grass = wet")
    assert "is 0.615," in shell.refusal("expect Rain given Grass = wet ~ 0.616").message


def test_the_nearly_certain_is_not_shown_as_certain(odd):
    assert "1.00e-20" in odd.text('P("not")')
    for line in ('P("not" = no)', 'P("not" != yes)', 'query "not"', 'joint "not"'):
        assert "0.99999999" in odd.text(line)
    assert "<0.0001%" in odd.text('beliefs "not"')
    assert ") = 1 " in odd.text("P(Fever != high | Fan = on, query)")


def test_an_estimate_is_labelled(car):
    car.do("observe NoStart", "engine likelihood-weighting samples 2,000 seed 3")
    assert car.do("query Battery")["exact"] is False
    for line in ("query Battery", "P(TankEmpty)", "beliefs"):
        assert all(sign in car.text(line) for sign in ("≈", "±", "An estimate"))


def test_reload_keeps_the_case_and_survives_a_broken_file():
    source = Path("two.kb")
    source.write_text("variable A\nvariable B\nprior A: 0.1\nprior B: 0.2\n")
    shell = Talk("load two.kb", "observe A, B")
    source.write_text("variable A\nprior A: 5\n")
    assert shell.refusal("reload").code == "invalid-file"
    source.write_text("variable A\nvariable B\nprior A: 0\nprior B: 0.2\n")
    assert shell.refusal("reload").code == "impossible-evidence"
    source.write_text("variable A\nprior A: 0.3\n")
    assert shell.do("reload")["dropped"] == ["B"]
    assert shell.case == {"A": "yes"}
    shell.do("load asia", "undo", "undo")
    assert shell.case == {"A": "yes", "B": "yes"}


LINES = [
    *("evidence", "query {0}", "P({0} | {1} = yes)", "joint {0} {1}", "beliefs", "why {0}"),
    *("independent {0} {1}", "diagnose {0}", "next {0}", "mpe 2", "map {0}", "conflict", "show"),
    *("show {0}", "graph", "sensitivity {1}", "engine", "messages", "do {1}", "undo"),
    *("report page.html about {0}", "consult {0}", "why", "stop", "save all", "run all"),
]


@pytest.mark.parametrize("kind", ["awkward", "real", "structure"])
def test_every_command_answers_or_says_why_not(odd, kind):
    first = "Load" if kind == "real" else '"a b"'
    if kind == "structure":
        Path("bare.kb").write_text('variable "a b"\nvariable query\n"a b" -> query\n')
        odd.do("load bare.kb")
    odd.do("query = yes" if kind == "structure" else "Temp = 44")
    for line in LINES:
        exchange = odd.execute(line.format(first, "query"))
        assert json.loads(json_line(exchange.to_json()))["command"]
        shown = transcripts.output_of(exchange)
        assert shown
        assert "\x1b" not in shown
        assert max(map(len, shown.split("\n"))) <= 78


def test_names_and_labels_stay_text(odd):
    assert r"[red]\x1b[2J :smile:" in odd.text('show "a b"')
    assert r"[bold]Odd[/] \x1b[31m" in odd.text("show")


def test_long_names_give_way_to_the_numbers():
    name = "N" * 150
    Path("long.kb").write_text(f"variable {name}: {name}a, b\nprior {name}: 0.25, 0.75\n")
    result = Talk("load long.kb").execute("beliefs").outcome
    for width in (60, 80, 140):
        assert [" 25.0%" in line for line in plain_text(result, width).split("\n")] == [True, False]


def test_without_a_network_only_some_commands_work():
    shell = Talk()
    assert len(shell.do("help")["commands"]) == len(COMMANDS)
    assert shell.refusal("query X").code == shell.refusal("save x").code == "no-network"


@given(st.text(min_size=1).filter(lambda text: text.isascii()) | st.sampled_from(["not", "#", "é"]))
def test_any_name_can_be_typed(name):
    typed = notation.name(name)
    (term,) = syntax.parse("terms", f"{typed} = {typed}", "").terms
    assert (term.name, term.value) == (name, name)
    assert syntax.read_path(syntax.parse("file", syntax.spell_path(name), "").path) == name


_PIECES = [
    "Battery",
    "NoStart",
    "ok",
    "yes",
    "0.5",
    "not",
    "given",
    "likelihood",
    "!=",
    *'=,|()~"#\\',
]


@given(
    st.sampled_from([name for name, command in COMMANDS.items() if not command.endings]),
    st.lists(st.sampled_from(_PIECES), min_size=1, max_size=6),
)
def test_any_line_gets_an_answer_or_a_refusal(command, pieces):
    exchange = Talk("load car").execute(" ".join([command, *pieces]))
    assert transcripts.output_of(exchange) or command == "quit"


def test_ruling_out_adds_to_what_is_known(car):
    car.do("Battery = dead")
    known = car.do("P(Headlights = off)")["probability"]
    assert car.do("P(Headlights = off | Battery != weak)")["probability"] == known
    car.do("Battery != weak")
    assert car.case == {"Battery": "dead"}
    car.do("Battery != dead")
    assert car.case == {"Battery": {"ok": 1, "weak": 1, "dead": 0}}
    car.do("observe Battery likelihood ok = 0.2, weak = 0.5, dead = 0.9", "Battery != weak")
    assert car.case == {"Battery": {"ok": 0.2, "weak": 0, "dead": 0.9}}


@pytest.mark.parametrize("chance", ["1e-20", "1e-310", "0"])
@pytest.mark.parametrize("line", ["mpe", "map A", "conflict", "next"])
def test_only_the_certain_reads_100_percent(folder, line, chance):
    effects = "".join(f"variable {x}\nnoisy-or {x} {{ A: 0.5 }}\n" for x in "BC")
    (folder / "a.kb").write_text(f"variable A {{ fault }}\nprior A: {chance}\n{effects}")
    shell = Talk("load a.kb", "observe not B, not C" if line != "next" else "not B")
    if line == "next":
        tests = shell.do(line)["tests"]
        assert (tests[0]["outcomes"][-1]["probability"] == 1) == (chance == "0")
        assert tests[0]["bits"] < 1e-9
    else:
        assert ("100%" in shell.text(line)) == (chance == "0")


def test_a_reading_makes_nothing_certain(odd):
    assert "100%" not in odd.text("next")


@pytest.mark.parametrize(("causes", "states"), [(6, 3), (1, 30), (3, 12), (0, 30)])
def test_a_wide_table_fits_and_keeps_every_number(folder, causes, states):
    parents = [f"A_rather_long_cause_{at}" for at in range(causes)]
    text = "".join(f"variable {name}\n" for name in parents)
    text += f"variable X: {', '.join(f's{at}' for at in range(states))}\n"
    row = ", ".join([f"1/{states}"] * states)
    keys = map(", ".join, itertools.product(["yes", "no"], repeat=causes))
    body = "; ".join(f"{key}: {row}" for key in keys)
    text += f"table X given {', '.join(parents)} {{ {body} }}" if causes else f"prior X: {row}"
    (folder / "a.kb").write_text(text)
    shown = Talk("load a.kb").text("show X")
    assert shown.count(f"{1 / states:.6g}") == states * 2**causes
    numbered = [line for line in shown.splitlines() if "0.0" in line or "0.3" in line]
    assert not causes or all(line.split()[0] in ("yes", "no") for line in numbered)


def test_a_report_gets_its_ending(car, folder):
    car.do("report monday")
    assert (folder / "monday.html").is_file()
