"""The Network screen, in Chromium. The wet grass's figures are those of Wiegerinck and Heskes."""

import re
import shutil

import pytest

from abduce import storage
from abduce.web import network
from abduce.web.cases import KnowledgeBase, ServedCase
from tests.web.conftest import PHONE

expect = pytest.importorskip("playwright.sync_api").expect


def box(page, name):
    return page.get_by_role("group", name=name, exact=True)


def state(page, name, state):
    return box(page, name).get_by_role("button", name=f"{name} = {state} ")


def command(page, line):
    page.get_by_label("Shell command").fill(line)
    page.keyboard.press("Enter")
    expect(page.get_by_role("log")).to_contain_text(f"> {line}")


def test_clicks_move_the_bars_and_the_account_lights_its_paths(serve, visit, tmp_path):
    kb = shutil.copyfile(storage.locate("wet_grass"), tmp_path / "lawn.kb")
    page = visit(serve(kb).address + "#network")
    sprinkler = state(page, "Sprinkler", "on")
    state(page, "Grass", "wet").click()
    expect(sprinkler).to_contain_text("38.0%")
    state(page, "Neighbour", "wet").click()
    expect(sprinkler).to_contain_text("25.0%")
    expect(sprinkler.locator("i")).to_have_attribute("style", re.compile(r"scaleX\(0.25\)"))

    box(page, "Sprinkler").locator(".net-name").click()
    expect(page.locator(".net-account h3")).to_contain_text("explains that away")
    expect(box(page, "Rain")).to_have_attribute("data-rival", "")
    expect(page.locator(".net-links .away")).to_have_count(1)
    expect(page.locator(".net-links .lowers")).to_have_count(2)
    page.locator(".net-account li.raises[tabindex]").focus()
    expect(page.locator(".net-links .raises")).to_have_count(1)
    expect(page.locator(".net-links .plain")).to_have_count(2)

    state(page, "Neighbour", "wet").click()
    expect(page.locator(".net-account h3")).to_contain_text("38.0%")
    page.get_by_role("button", name="Paths only").click()
    expect(page.locator(".net-node")).to_have_count(2)
    page.get_by_role("button", name="Paths only").click()
    expect(page.locator(".net-node")).to_have_count(4)

    # A drag that starts on a state pans, and enters nothing.
    before = state(page, "Rain", "yes").bounding_box()
    page.mouse.move(before["x"] + 20, before["y"] + 10)
    page.mouse.down()
    page.mouse.move(before["x"] + 80, before["y"] + 10, steps=3)
    page.mouse.up()
    assert state(page, "Rain", "yes").bounding_box()["x"] == pytest.approx(before["x"] + 60, abs=1)
    page.get_by_label("Zoom in").click()
    assert state(page, "Rain", "yes").bounding_box()["width"] > 1.2 * before["width"]
    command(page, "query Sprinkler")
    expect(page.get_by_role("log")).to_contain_text("0.3800")

    text = kb.read_text()
    kb.write_text(text.replace("Rain: 0.3", "Rain: 3"))
    expect(page.get_by_role("alert")).to_contain_text("lawn.kb:26")
    expect(sprinkler).to_contain_text("38.0%")
    kb.write_text(text.replace("Rain: 0.3", "Rain: 0.5") + "variable Fog\nprior Fog: 0.1\n")
    expect(state(page, "Rain", "yes")).to_contain_text("78.8%")  # 0.82 / (0.82 + 0.22)
    expect(state(page, "Fog", "yes")).to_contain_text("10.0%")


def test_the_keyboard_alone_reaches_all_of_a_large_network(serve, visit, tmp_path):
    lines = ['variable V0 "<img src=x> first"', "prior V0: 0.5"]
    for at in range(1, 1000):
        lines += [f"variable V{at}", f"table V{at} given V{at - 1} {{ yes: 0.9; no: 0.1 }}"]
    (kb := tmp_path / "chain.kb").write_text("\n".join(lines))
    page = visit(serve(kb).address + "#network", size=PHONE, color_scheme="dark")
    expect(page.locator(".net-notes")).to_contain_text("28 of 1,000 variables")
    page.keyboard.type("/v700\n")
    expect(box(page, "V700").locator(".net-name")).to_be_focused()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(state(page, "V700", "yes")).to_have_attribute("aria-pressed", "true")
    expect(state(page, "V700", "yes")).to_be_focused()
    expect(state(page, "V702", "yes")).to_contain_text("82.0%")  # 0.9² + 0.1²
    expect(page.get_by_role("status")).to_contain_text("V700 = yes")
    page.keyboard.type("/first\n")
    expect(page.locator(".net-subject")).to_contain_text("<img src=x> first")
    assert page.locator("#network img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE[0]


def test_a_reading_is_entered_and_an_estimate_is_labelled(serve, visit, tmp_path):
    (kb := tmp_path / "gauge.kb").write_text(
        'variable Level: real { unit "m" }\nvariable Gauge: real { unit "m" }\n'
        "gaussian Level: 10 sd 3\ngaussian Gauge given Level: Level sd 4\n"
        "variable Rain\nprior Rain: 0.3\n"
        "variable Wet\ntable Wet given Rain { yes: 0.9; no: 0.2 }\n"
    )
    page = visit(serve(kb).address + "#network")
    box(page, "Gauge").get_by_role("button", name="10.00 ± 5.00 m").click()
    expect(page.get_by_label("Reading of Gauge")).to_be_focused()
    page.keyboard.type("15\n")
    expect(box(page, "Level")).to_contain_text("11.80 ± 2.40 m")  # 10 + 5 × 9/25, and 3 × 4/5
    command(page, "engine likelihood-weighting samples 1000")
    expect(state(page, "Wet", "yes")).to_contain_text("≈")
    expect(page.locator(".net-notes")).to_contain_text("estimates")


@pytest.mark.parametrize(
    ("kb", "steps"),
    [
        ("throat", lambda case: (case.observe("Fever"), case.observe("Swab"))),
        ("bearing", lambda case: (case.observe("Hot"), case.step(), case.observe("Growl"))),
        ("station", lambda case: (case.do("TankLow", "no"), case.observe("Trip"))),
        ("car", lambda case: (case.observe("NoStart"), case.repair("Battery"))),
    ],
)
def test_every_kind_of_variable_has_its_beliefs_and_an_account(kb, steps, tmp_path):
    served = ServedCase(KnowledgeBase(storage.locate(kb)), tmp_path / "case.consult")
    steps(case := served.session.consultation)
    picture, beliefs, base = network.picture(served, {}), case.beliefs(), case.case.base
    assert [node["name"] for node in picture["nodes"]] == [*base.present, *base.utilities]
    assert bool(picture["places"]["frames"]) == bool(picture["cut"]) == (kb == "station")
    assert picture["step"] == (1 if kb == "bearing" else None)
    links = {tuple(link[:2]) for link in picture["places"]["links"]}
    for node in picture["nodes"]:
        shown = {each["state"]: each["probability"] for each in node["states"]}
        assert shown == pytest.approx(beliefs[node["name"]] if shown else {})
        told = network.explained(served, {"variable": node["name"]})
        assert told.get("headline") or told["text"]
        assert all(links.issuperset(row.get("links", ())) for row in told.get("rows", ()))
