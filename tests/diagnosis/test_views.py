"""Every command on every kind of network: it answers in text and JSON, or says why not."""

import json

import pytest
from rich.cells import cell_len

from abduce.consult.consultation import Consultation
from abduce.diagnosis.interview import Interview
from abduce.storage import loads
from abduce.support.errors import AbduceError
from abduce.support.result import json_line
from abduce.views.text import plain_text

FAULT = '"F[bold]\x1b[2J 故障"'
DECLARED = f"""
    variable {FAULT} "A label\x07 that goes on {"and on " * 30}" {{ fault }}
    variable G: ok, worn, "very badly broken indeed" {{ fault worn }}
    variable S {{ ask "Is it\x1b]0;x {"really " * 30}so?" }}
    variable U {{ cost 2 }}; variable V {{ cost 0 }}
"""
NUMBERS = f"""
    parameter p = 0.8
    prior {FAULT}: 0.1; prior G: 0.8, 0.15, 0.05
    noisy-or S {{ {FAULT}: p; G = worn: 0.5; leak: 0.01 }}
    noisy-or U {{ {FAULT}: p; leak: 0.1 }}
    table V given G, {FAULT}, U {{ ok, no, no: 0.1; otherwise: 0.7 }}
"""
REALS = """
    variable T: real { cost 1 }; variable R: real { cost 1 }
    gaussian T given G { ok: 20 sd 2; otherwise: 26 sd 3 }
    gaussian R given T: 2 * T sd 4
"""
COMMANDS = {
    "diagnose": (lambda case: case.diagnose(), "faults", {"variable", "state", "probability"}),
    "next": (lambda case: case.next(), "tests", {"variable", "bits", "cost"}),
    "mpe": (lambda case: case.mpe(3), "explanations", {"states", "probability"}),
    "map": (lambda case: case.map("G", "S"), "explanations", {"states", "probability"}),
    "conflict": (lambda case: case.conflict(), "findings", {"variable", "bits"}),
    "sensitivity": (
        lambda case: case.sensitivity("G", "worn"),
        "entries",
        {"variable", "line", "value", "derivative"},
    ),
    "question": (
        lambda case: Interview(case.exact).question(case.findings).reason(),
        "outcomes",
        {"state", "probability"},
    ),
    "conclusion": (
        lambda case: Interview(case.exact).conclusion(case.findings),
        "faults",
        {"variable", "state", "probability"},
    ),
}


def consultation(text):
    case = Consultation(loads(text))
    case.observe("U")
    case.likelihood("V", {"yes": 0.6, "no": 0.3})
    if case.network.reals:
        case.observe("R", 47)
    return case


@pytest.mark.parametrize("reals", ["", REALS], ids=["discrete", "reals"])
@pytest.mark.parametrize("command", COMMANDS)
def test_text_fits_and_stays_text_and_json_has_its_keys(command, reals):
    call, key, fields = COMMANDS[command]
    result = call(consultation(DECLARED + NUMBERS + reals))
    for width in (40, 80, 140):
        lines = plain_text(result, width).splitlines()
        assert max(map(cell_len, lines)) <= width
        assert all(line.isprintable() for line in lines)
    assert fields <= set(json.loads(json_line(result.to_json()))[key][0])


@pytest.mark.parametrize("command", COMMANDS)
def test_a_bare_structure_is_refused(command):
    with pytest.raises(AbduceError, match="no probabilities"):
        COMMANDS[command][0](consultation(DECLARED + f"{FAULT}, G -> S, U, V"))


@pytest.mark.parametrize("command", ["diagnose", "next", "map", "sensitivity"])
def test_a_real_target_is_refused(command):
    with pytest.raises(AbduceError, match=r"none for T|T is a real"):
        getattr(consultation(DECLARED + NUMBERS + REALS), command)("T")


def test_a_reading_counts_in_the_slopes():
    def answer(p):
        case = consultation(DECLARED + NUMBERS.replace("p = 0.8", f"p = {p}") + REALS)
        case.observe("S")
        return case, case.query("G")["worn"]

    case, _ = answer(0.8)
    (entry,) = [each for each in case.sensitivity("G", "worn").entries if each.parameter]
    assert entry.derivative == pytest.approx((answer(0.8001)[1] - answer(0.7999)[1]) / 2e-4, 1e-5)
