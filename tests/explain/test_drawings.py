"""`graph` and `report`: what they show, and that users' text stays text."""

import random
import re
from html.parser import HTMLParser
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abduce
from abduce.explain.trails import Trails
from abduce.model.distributions import Table
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.shell import COMMANDS
from abduce.shell.session import Session
from abduce.views.account import told
from abduce.views.layout import layout
from tests import oracle, synthetic
from tests.explain.worked import ASIA, SENSORS

SVG = "{http://www.w3.org/2000/svg}"
ODD = '<script>alert("&amp;")</script>\\ {{ 1 }} \x1b[31m'
SPELLED = ODD.replace("\x1b", "\\x1b")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.pieces = set(), [], []
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.pieces.append(data)


def case_of(network, **findings):
    case = abduce.Consultation(abduce.load(network) if isinstance(network, str) else network)
    case.observe(findings)
    return case


@pytest.fixture
def page(tmp_path):
    def written(case, *names):
        case.report(tmp_path / "page.html", *names, replace=True)
        return Page(tmp_path / "page.html")

    return written


@pytest.fixture
def odd_case():
    cause, effect = f"A{ODD}", f"B{ODD}"
    states = (ODD, "other")
    network = Network(
        [
            Variable(cause, states, label=ODD, faults=(ODD,)),
            Variable(effect, states, ask=ODD),
            Variable(ODD, states, ask=ODD),
        ],
        [
            Table.of(cause, (), np.array([0.3, 0.7])),
            *(Table.of(n, [cause], np.array([[0.9, 0.1], [0.2, 0.8]])) for n in (effect, ODD)),
        ],
        name=ODD,
    )
    return case_of(network, **{effect: ODD})


def test_the_page_has_every_part_and_needs_nothing_else(page):
    shown = page(case_of("car", NoStart="yes", GaugeEmpty="yes", Headlights="off"))
    for part in (
        "Findings The car does not start NoStart",
        "Differential",
        "The full workings",
        "What to test next",
        "Is the engine silent when you turn the key?",
    ):
        assert part in shown.text
    assert not shown.tags & {"script", "link", "img", "iframe"}
    assert not {"src", "href"} & dict(shown.attributes).keys()


def test_the_page_leads_with_the_account_and_folds_the_workings(page):
    case = case_of("car", NoStart="yes", GaugeEmpty="yes", Headlights="off")
    shown, account = page(case, "TankEmpty"), told(case.why("TankEmpty"))
    parts = [account.headline, *(f"{row.value} {row.text}" for row in account.rows)]
    parts += [*account.closing, "Findings The", "The network", "The full workings", "(prior)"]
    places = [shown.text.index(part) for part in parts]
    assert places == sorted(places)
    assert "details" in shown.tags
    assert "open" not in dict(shown.attributes)


def test_the_page_has_the_surprises_that_still_hold(page):
    case = case_of("satellite", RxLight="dark", LnbCurrentAlarm="yes", EsN0="12 dB")
    shown = page(case).text
    assert "12 dB (normal)" in shown
    assert "EsN0 = normal is surprising" in shown
    case.retract("RxLight", "LnbCurrentAlarm")
    assert "surprising" not in page(case).text


def test_the_page_has_the_comments_of_this_case_only(tmp_path):
    session = Session(COMMANDS)
    path = tmp_path / "page.html"
    lines = ["load car", "# The blue van", "reset", "# <b>Red</b> saloon", "NoStart = yes # twice"]
    for line in (*lines, f"report {path}"):
        session.execute(line)
    shown = Page(path).text
    assert "Notes on the case <b>Red</b> saloon NoStart = yes: twice" in shown
    assert "blue van" not in shown


def test_the_route_of_the_named_variable_is_highlighted(page):
    shown = page(case_of("wet_grass", Grass="wet", Neighbour="wet"), "sprinkler")
    assert "Partly explained away by Rain, through Grass" in shown.text
    assert shown.attributes.count(("class", "link route")) == 3


def test_without_marked_faults_nothing_is_called_a_fault(page):
    case = case_of(ASIA, xray="yes")
    shown = page(case)
    assert "What the findings moved most" in shown.text
    assert "marks no faults" in shown.text
    assert "Differential" not in shown.text
    assert "What to test next" in page(case, "lung", "tub").text


def test_real_variables_and_interventions(page):
    case = case_of(abduce.loads(SENSORS))
    case.do("Fan", "on")
    case.observe("Temp", 41)
    shown = page(case, "Load")
    assert "Load = 66.00 ± 4.47" in shown.text
    assert "set to on" in shown.text


def test_a_bare_structure_and_an_empty_case(page):
    bare = abduce.Consultation(abduce.loads("variable A\nvariable B\nA -> B"))
    assert "No probabilities yet: A and B." in page(bare).text
    assert bare.graph().to_json()["links"] == [["A", "B"]]
    assert "every belief is a prior" in page(case_of("car")).text


def test_of_a_large_network_the_part_that_matters_is_drawn(page):
    shown = page(case_of(synthetic.chain(400), X200="yes", X203="no"), "X201")
    boxes = [value for _, value in shown.attributes if value and value.startswith("variable")]
    assert 4 <= len(boxes) <= 18
    assert (boxes.count("variable observed"), boxes.count("variable target")) == (2, 1)
    assert "that matter most here, of 400." in shown.text


def test_users_text_stays_text_in_the_page(page, odd_case):
    shown = page(odd_case)
    assert "script" not in shown.tags
    assert shown.text.count(SPELLED) > 10
    assert "\x1b" not in shown.text + str(odd_case.graph()) + str(odd_case.why(f"A{ODD}"))


def test_users_text_stays_text_in_svg_and_dot(tmp_path, odd_case):
    odd_case.graph(tmp_path / "odd.svg")
    drawing = ElementTree.parse(tmp_path / "odd.svg")
    assert drawing.findtext(f"{SVG}title") == SPELLED
    assert len(drawing.findall(f"{SVG}g")) == 3

    odd_case.graph(tmp_path / "odd.dot")
    outside_strings = re.sub(r'"(\\.|[^"\\])*"', "S", (tmp_path / "odd.dot").read_text("utf-8"))
    assert outside_strings.count("S -> S;") == 2
    assert not set('"<&\\\x1b') & set(outside_strings)


@pytest.mark.parametrize("command", ["graph", "report"])
def test_another_ending_is_refused_and_the_file_is_kept(tmp_path, command):
    (path := tmp_path / "mine.kb").write_text("variable A")
    with pytest.raises(abduce.AbduceError, match="ends in"):
        getattr(case_of("car"), command)(path)
    assert path.read_text() == "variable A"


@given(st.integers(0, 10**6))
def test_the_lanes_can_be_read_back_as_the_links(seed):
    network = oracle.random_network(seed, 9)
    owners, parents = {}, {}
    for line in str(abduce.Consultation(network).graph()).splitlines()[:9]:
        margin, name = re.match(r"(.*?) +(V\d)", line).groups()
        lanes = margin[::2]
        own = lanes.index("○")
        causes = {owners[at] for at, mark in enumerate(lanes) if mark in "├┤┼╰╯┴"}
        parents[name] = causes | ({owners[own]} if own in owners else set())
        owners = {at: who for at, who in owners.items() if lanes[at] not in "╰╯┴○"}
        if network.children[name]:
            owners[own] = name
    assert parents == {name: set(each) for name, each in network.parents.items()}


@given(st.integers(0, 10**6))
def test_boxes_never_overlap_and_every_link_is_drawn(seed):
    network = oracle.random_network(seed, 20)
    sizes = {name: (130.0, 30.0 + 18 * size) for name, size in network.sizes.items()}
    links = [(parent, name) for name, each in network.parents.items() for parent in each]
    placed = layout(sizes, links)
    assert placed.paths.keys() == set(links)
    for pair in combinations(sizes, 2):
        (first, second), (one, other) = map(placed.corners.get, pair), map(sizes.get, pair)
        assert any(
            first[axis] + one[axis] <= second[axis] or second[axis] + other[axis] <= first[axis]
            for axis in (0, 1)
        )
    assert layout(sizes, links) == placed


@pytest.mark.parametrize("seed", range(5))
def test_a_tree_is_drawn_without_crossings_or_long_links(seed):
    chance = random.Random(seed)
    names = [str(at) for at in range(40)]
    links = [(chance.choice(names[:at]), names[at]) for at in range(1, 40)]
    chance.shuffle(names)
    placed = layout(dict.fromkeys(names, (20.0, 30.0)), links)
    assert not placed.sideways
    ends = [(way[0], way[-1]) for way in placed.paths.values()]
    assert {end[1] - start[1] for start, end in ends} == {40}
    for (a, b), (c, d) in combinations(ends, 2):
        assert a[1] != c[1] or (a[0] - c[0]) * (b[0] - d[0]) >= 0


def test_a_search_that_is_taken_up_again_finds_the_same_trails():
    case = abduce.Consultation(network := abduce.load("satellite"))
    case.observe("Service", "slow")
    names, findings = list(network.variables), case.findings.values()
    shared = Trails(network, findings, names)
    for start in names[::9]:
        for goal in names[::-1]:
            alone = Trails(network, findings, names).shortest(start, goal)
            assert shared.shortest(start, goal) == alone
            assert bool(alone) == (goal in shared.reach([start]))
