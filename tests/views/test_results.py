"""What holds of every result's views, and of the one table that they share."""

import pkgutil
import subprocess
import sys
import textwrap
from importlib import import_module

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

import abduce
from abduce.support.result import Result
from abduce.views import view
from abduce.views.text import Lines, Wrapped, plain_text, table

ODD = """
parameter p = 0.8 in 0.7 .. 0.9
variable "Oil, low"
variable "Lamp (red)": "on, bright", off
variable S: up, down
prior "Oil, low": 0.1
prior S: 0.5, 0.5
table "Lamp (red)" given "Oil, low" { yes: "on, bright" = p; no: 0.1, 0.9 }
"""


def descendants(kind):
    return [each for child in kind.__subclasses__() for each in (child, *descendants(child))]


def test_every_result_has_a_view_that_is_found_by_its_type():
    for module in pkgutil.walk_packages(abduce.__path__, "abduce."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    kinds = [each for each in descendants(Result) if each.__module__.startswith("abduce.")]
    assert len(kinds) > 25
    for kind in kinds:
        function = view.dispatch(kind)
        assert function is not view.dispatch(object), kind
        package = kind.__module__.split(".")[1]
        # A module need not be listed, but one that is must be listed for all its results.
        name, listed = function.__module__.rpartition(".")[2], abduce.views._MODULES
        assert name in listed[package] or all(name not in each for each in listed.values()), kind


def test_printing_an_answer_loads_no_other_views():
    program = (
        "import abduce, sys; str(abduce.Consultation(abduce.load('wet_grass')).query('Rain'));"
        "print(*sorted(each for each in sys.modules if each.startswith('abduce.views.')))"
    )
    found = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert found.stdout.split() == ["abduce.views.answers", "abduce.views.text"]


def test_the_json_of_a_change_has_the_beliefs_that_moved():
    case = abduce.Consultation(abduce.load("wet_grass"))
    prior = case.query("Rain")["yes"]
    moved = case.observe("Grass", "wet").to_json()["moved"]
    posterior = case.query("Rain")["yes"]
    rain = {"variable": "Rain", "state": "yes", "before": prior, "after": posterior}
    assert moved[0] == pytest.approx(rain)
    back = {**rain, "before": posterior, "after": prior}
    assert case.retract("Grass").to_json()["moved"][0] == pytest.approx(back)


@pytest.fixture
def odd(tmp_path):
    (tmp_path / "odd.kb").write_text(ODD)
    case = abduce.Consultation(abduce.load(tmp_path / "odd.kb"))
    case.observe("Lamp (red)", "off")
    return case


@pytest.mark.parametrize("question", ["formula", "bounds"])
def test_symbolic_headings_quote_names_and_show_interventions(odd, question):
    odd.do("S", "up")
    heading = 'P("Oil, low" = yes | do(S = up), "Lamp (red)" = off)'
    assert str(getattr(odd, question)("Oil, low")).startswith(heading)


def test_the_rows_of_sensitivity_quote_names(odd):
    described = {each.description for each in odd.sensitivity("Oil, low").entries}
    assert {'P("Oil, low")', 'P("Lamp (red)" = "on, bright" | "Oil, low" = no)'} <= described


WORDS = st.lists(st.text("abc", min_size=1, max_size=30), min_size=1, max_size=8).map(" ".join)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(WORDS, min_size=1, max_size=5), st.integers(40, 120))
def test_a_column_that_wraps_loses_nothing_and_keeps_the_figures_aligned(texts, width):
    rows = [[text, f"{at}%"] for at, text in enumerate(texts)]
    lines = plain_text(Lines(table(rows, "w>", width)), 1000).splitlines()
    assert " ".join(lines).split() == " ".join(map(" ".join, rows)).split()
    assert max(map(len, lines)) <= width
    assert len({len(line) for line in lines if line.endswith("%")}) == 1


@settings(max_examples=100, derandomize=True, deadline=None)
@given(WORDS, st.integers(0, 100), st.integers(36, 80), st.integers(0, 6))
def test_prose_wraps_as_the_standard_library_does(text, at, width, hang):
    shown = Lines([Wrapped([text[:at], (text[at:], "bold")], hang)])
    assert plain_text(shown, width) == textwrap.fill(text, width, subsequent_indent=" " * hang)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("a 日\u0301", max_size=80), st.integers(6, 30))
def test_wide_letters_and_long_words_fit_and_none_is_lost(text, width):
    lines = plain_text(Lines([[f"x{text}"]]), width).split("\n")
    assert max(map(cell_len, lines)) <= width
    assert "".join(lines).replace(" ", "") == f"x{text}".replace(" ", "")
