"""Networks that run through time: one more step, and smoothing beside pyAgrum and pgmpy."""

import argparse
import json
import subprocess
import sys
import timeit
from functools import partial
from time import perf_counter, process_time
from unittest import mock

import numpy as np

import abduce
from abduce.inference.gaussian import elimination
from abduce.inference.sampling import forward
from abduce.inference.temporal import chain, kalman, sequences
from abduce.io.language.reader import read
from abduce.model.dynamic import unrolled
from abduce.support.budget import DEFAULT
from tests.benchmarks.tables import heading, number, row

MODEL = """
variable X: a, b, c; variable Y: a, b, c
initial prior X: 0.6, 0.3, 0.1
table X given previous X { a: 0.9, 0.08, 0.02; b: 0.1, 0.8, 0.1; c: 0.05, 0.15, 0.8 }
table Y given X { a: 0.7, 0.2, 0.1; b: 0.2, 0.6, 0.2; c: 0.1, 0.3, 0.6 }
"""
DRIFT = """
variable Level: real; variable Y: real
initial gaussian Level: 0 sd 3
gaussian Level given previous Level: 0.9 * previous Level sd 0.3
gaussian Y given Level: Level sd 1
"""
PEERS = {
    "pyAgrum": """
import pyagrum as gum
net = gum.BayesNet()
for t in range(len(seen)):
    for name in "XY":
        net.add(gum.LabelizedVariable(f"{name}{t}", "", 3))
    net.addArc(f"X{t}", f"Y{t}")
    net.cpt(f"Y{t}")[:] = 2.7 * np.array(signs)  # Unscaled, P(findings) underflows.
    if t:
        net.addArc(f"X{t - 1}", f"X{t}")
    net.cpt(f"X{t}")[:] = moves if t else first
start = perf_counter()
engine = gum.LazyPropagation(net)
engine.setEvidence({f"Y{t}": state for t, state in enumerate(seen)})
found = [engine.posterior(f"X{t}").tolist() for t in range(len(seen))]
""",
    "pgmpy": """
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import DBNInference
from pgmpy.models import DynamicBayesianNetwork
net = DynamicBayesianNetwork([(("X", 0), ("Y", 0)), (("X", 0), ("X", 1))])
net.add_cpds(
    TabularCPD(("X", 0), 3, np.array([first]).T),
    TabularCPD(("X", 1), 3, np.array(moves).T, [("X", 0)], [3]),
    *(TabularCPD(("Y", t), 3, np.array(signs).T, [("X", t)], [3]) for t in (0, 1)),
)
start = perf_counter()
steps = [len(seen) // 2]
asked = "X", steps[0]
engine = DBNInference(net)
engine.one_and_half_junction_tree.factors[0].values *= 2.7  # As for pyAgrum.
answers = engine.query([asked], {("Y", t): state for t, state in enumerate(seen)})
found = [answers[asked].values.tolist()]
""",
}
"""Each is timed from a model in memory to every step's posterior. pgmpy is asked for the middle
step alone: in 1.1.2, a query of several steps disagrees with enumeration."""
OPENING = """
import json, sys, numpy as np
from time import perf_counter
first, moves, signs, seen = json.load(sys.stdin)
steps = list(range(len(seen)))
"""


def fed(network, seen):
    case = abduce.Consultation(network)
    case.feed({"Y": seen})
    return case


def one_more_step(case):
    start = perf_counter()
    case.step()
    case.observe("Y", "b")
    case.beliefs()
    return perf_counter() - start


def after_readings(network, names):
    case = abduce.Consultation(network)
    case.observe({name: at / 100 for at, name in enumerate(names)})
    return case.beliefs()


def special_paths(network, seen):
    """Those of real variables too, as a network of reals through time has them all."""
    names, drift = np.array(list("abc"))[seen[:10_000]].tolist(), read(DRIFT)
    states, even = ", ".join(f"s{at}" for at in range(12)), ", ".join(["1/12"] * 12)
    wide = read(
        f"variable X: {states}; variable Y: a, b, c; initial prior X: {even}\n"
        f"table X given previous X {{ otherwise: {even} }}; prior Y: 0.2, 0.3, 0.5"
    )
    terms = [f"X{at}" for at in range(200)]
    total = read(
        "".join(f"variable {name}: real; gaussian {name}: 0 sd 1\n" for name in terms)
        + f"variable T: real; gaussian T given {', '.join(terms)}: {' + '.join(terms)} sd 1"
    )
    readings, long = (seen[:2000] + 0.0).tolist(), unrolled(drift, 200)
    jobs = {
        "drawing 10,000 steps": partial(abduce.sample, network, 10_000),
        "smoothing 10,000 steps": lambda: fed(network, names).history("X"),
        "200 logs, 12 states": lambda: sequences.Chains(wide, DEFAULT).apart(
            {"Y": seen[:4000]}, np.arange(4000) % 20 == 0
        ),
        "2,000 readings": lambda: fed(drift, readings),
        "200 steps of readings, unrolled": partial(after_readings, long, long.reals[1::2]),
        "a sum of 200 terms": partial(after_readings, total, ["T"]),
    }
    heading("CPU seconds with each special path, and without", "Path", "Job", "With", "Without")
    for path, job, owner, name, off in (
        ("Every past at once", "drawing 10,000 steps", forward, "_WORLDS_A_CALL", 0),
        ("Steps in blocks", "smoothing 10,000 steps", chain, "_IN_BLOCKS", 0),
        ("Logs side by side", "200 logs, 12 states", sequences, "_SIDE_BY_SIDE", np.inf),
        ("Keeping the gains", "2,000 readings", kalman, "lru_cache", lambda _: partial),
        ("Floats for arrays", "200 steps of readings, unrolled", elimination, "_plain", np.array),
        ("Running totals", "a sum of 200 terms", elimination, "_LONG_SUM", np.inf),
    ):
        with mock.patch.object(owner, name, off):
            without = cpu_seconds(jobs[job])
        row(path, job, number(cpu_seconds(jobs[job])), number(without))


def cpu_seconds(job):
    return min(timeit.repeat(job, timer=process_time, number=1, repeat=3))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="not used")
    parser.add_argument("--python", default=sys.executable, help="a Python that has the peers")
    python, network = parser.parse_args().python, read(MODEL)
    seen = np.random.default_rng(0).integers(0, 3, 100_000)
    names = np.array(list("abc"))[seen].tolist()

    heading("One more step, its finding and all beliefs", "At step", "Median, ms")
    cases = {count: fed(network, names[:count]) for count in (10, 100_000)}
    times = np.median([list(map(one_more_step, cases.values())) for _ in range(50)], axis=0)
    for count, seconds in zip(cases, times, strict=True):
        row(f"{count:,}", number(1000 * seconds))

    heading("Smoothing 1,000 steps", "Program", "ms", "Times abduce's", "Largest difference")
    runs = []
    for _ in range(5):
        start = perf_counter()
        ours = fed(network, names[:1000]).history("X").array
        runs.append(perf_counter() - start)
    row("abduce", number(1000 * (own := float(np.median(runs)))), "", "")
    tables = [network.table(name).tolist() for name in ("initial X", "X", "Y")]
    for peer, script in PEERS.items():
        code = f"{OPENING}{script}print(json.dumps([perf_counter() - start, steps, found]))"
        given = json.dumps([*tables, seen[:1000].tolist()])
        done = subprocess.run([python, "-c", code], input=given, capture_output=True, text=True)
        if done.returncode:
            row(peer, "", "", done.stderr.splitlines()[-1][:80])
            continue
        seconds, steps, found = json.loads(done.stdout.splitlines()[-1])
        row(
            peer,
            number(1000 * seconds),
            number(seconds / own),
            f"{np.abs(ours[steps] - found).max():.1g}",
        )
    special_paths(network, seen)


if __name__ == "__main__":
    main()
