"""What each special path of the Python API, the shell and the drawings buys."""

import argparse
import random
from contextlib import suppress
from functools import partial
from json import dumps
from pathlib import Path
from time import process_time
from unittest import mock

import numpy as np

import abduce
from abduce.consult import case as cases
from abduce.consult import changes
from abduce.consult.record import Record
from abduce.explain import doubts
from abduce.inference.beliefs import Marginals
from abduce.inference.temporal import steps
from abduce.model.findings import observed
from abduce.shell import journal
from abduce.support import result
from abduce.views import layout, text
from tests.benchmarks.tables import heading, number, row


def milliseconds(job):
    """The least of several rounds, each long enough for the clock."""
    least = float("inf")
    for _ in range(3):
        start, count = process_time(), 0
        while not count or process_time() < start + 0.05:
            job()
            count += 1
        least = min(least, (process_time() - start) / count)
    return 1e3 * least


def findings_on(network):
    """On half of the variables."""
    drawn, names = abduce.sample(network, 1), list(network.variables)
    names = random.Random(0).sample(names, len(names) // 2)
    return {name: network.variables[name].states[drawn[name].codes[0]] for name in names}


def one_by_one(network):
    case, findings = abduce.Consultation(network), findings_on(network)

    def job():
        case.reset()
        for each in findings.items():
            case.observe(*each)
        case.beliefs()

    return job


def clash(network):
    """Half of the variables are seen, and then something that cannot be."""
    case = abduce.Consultation(network)
    case.observe(findings_on(network))
    beliefs = case.beliefs()
    name, state = next(
        (n, s) for n in beliefs if n not in case.findings for s, p in beliefs[n].items() if not p
    )

    def job():
        with suppress(abduce.ImpossibleEvidence):
            case.observe(name, state)

    return job


def all_is_well(units=500):
    """`why`, where each of many parts was tested and one test failed."""
    unit = "variable F# { fault }; prior F#: 0.01; variable T#"
    unit += "; table T# given F# { yes: 0.9; no: 0.05 }"
    network = abduce.loads("\n".join(unit.replace("#", str(at)) for at in range(units)))
    case = abduce.Consultation(network)
    case.observe({f"T{at}": not at for at in range(units)})
    return case.why


# What would be done without each special path


def dropping_each(kept, suspects, clashes):
    for each in suspects:
        if clashes(rest := [other for other in suspects if other is not each]):
            suspects = rest
    return suspects


def entering(self, name, state):
    return self.enter([observed(self.case.base.variable(name), state)])


def rebuilding(self, name):
    kept = [each for each in self.case.entries if each.finding.name != name]
    return self._become(self.case.entered(kept))


def all_distinct(columns, count):
    return range(count), np.arange(count)


def all_stirred(layout, gaps):
    return Marginals(layout, gaps + 1)


def converting(data):
    return dumps(result._plain(data))


def special_paths(folder):
    hepar2, link = (abduce.load(folder / f"{name}.bif.gz") for name in ("hepar2", "link"))
    bearing, long = abduce.load("bearing"), abduce.Consultation(abduce.load("bearing"))
    long.feed({"Vibration": abduce.sample(bearing, 1000)["Vibration"]})
    seen = abduce.Consultation(hepar2)
    seen.observe(findings_on(hepar2))
    first, overview = next(iter(seen.findings.values())), seen.overview()
    data, picture, layers = overview.to_json(), seen.graph(), layout._layers

    def retracting():
        seen.retract(first.name), seen.beliefs(), seen.undo(), seen.beliefs()

    andes = abduce.Consultation(abduce.load(folder / "andes.bif.gz"))
    sign = andes.network.variables[andes.network.order[-1]]

    def moving():
        andes.observe(sign.name, sign.states[0]).moves(), andes.undo()

    def drawing(picture=picture):
        layers.cache_clear()
        picture.document(".svg")

    def as_json():
        result.json_line(data)

    reloading, keeping = (
        partial(long.case.carried_to, bearing),
        partial(journal.commands, long.case),
    )
    alarm = partial(drawing, abduce.Consultation(abduce.load(folder / "alarm.bif.gz")).graph())
    uncached = text._length.__wrapped__
    observing = "35 times `observe`, hepar2", one_by_one(hepar2)
    forgotten = property(lambda self: None, lambda self, case: None)
    paths = {
        "One plain finding": (*observing, Record, "observe", entering),
        "Findings that cannot clash": (*observing, Record, "_unconstrained", forgotten),
        "Retracting in place": ("`retract`, `beliefs`", retracting, Record, "retract", rebuilding),
        "Passing over the unmoved": ("`observe`, andes", moving, changes, "Marginals", all_stirred),
        "Halving the suspects": ("a clash, link", clash(link), cases, "_minimal", dropping_each),
        "Keeping a log's columns": ("`reload`", reloading, cases, "_is_alike", lambda *_: False),
        "Spelling like rows once": ("`save`", keeping, steps, "distinct_rows", all_distinct),
        "Remembered layers": ("`graph`, SVG", drawing, layout, "_layers", layers.__wrapped__),
        "Giving up a start": ("SVG, alarm", alarm, layout, "_PATIENCE", layout._SWEEPS),
        "Passing over the expected": ("`why`", all_is_well(), doubts, "exp", lambda _: 0),
        "Remembered widths": ("`beliefs`", overview.__str__, text, "_length", uncached),
        "Trying plain JSON first": ("`beliefs`", as_json, result, "json_line", converting),
    }
    heading("CPU ms with each special path, and without", "Path", "Job", "With", "Without")
    for path, (title, job, owner, name, off) in paths.items():
        with mock.patch.object(owner, name, off, create=True):
            without = milliseconds(job)
        row(path, title, number(milliseconds(job)), number(without))


def crossings(network):
    place = {name: at for at, name in enumerate(network.variables)}
    links = [(place[cause], place[name]) for name in place for cause in network.parents[name]]
    return layout.Layers(len(place), links, {}).crossings


def drawings(folder):
    heading("Links that cross in a drawing", "Network", "As drawn", "One start", "No swaps")
    for name in "child", "alarm", "hepar2", "win95pts":
        network = abduce.load(folder / f"{name}.bif.gz")
        with mock.patch.object(layout, "_STARTS", 1):
            once = crossings(network)
        with mock.patch.object(layout.Layers, "_swap_neighbours", lambda *_: None):
            unswapped = crossings(network)
        row(name, crossings(network), once, unswapped)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with networks/ in it")
    folder = parser.parse_args().folder / "networks"
    special_paths(folder)
    drawings(folder)


if __name__ == "__main__":
    main()
