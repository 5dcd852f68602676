"""Learning against R's bnlearn and pyAgrum, and its memory on a million cases.

Run as `python -m tests.benchmarks.learning FOLDER`, where FOLDER has networks/NAME.bif.gz.
Every learner starts from cases that it has already loaded. One scorer judges all their graphs.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

from abduce import learn_parameters, learn_structure, storage
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.sampling.forward import sample, stream
from abduce.io.cases.writer import write_cases
from abduce.model.cases import MISSING, Cases, Column
from abduce.model.distributions import Distribution, Gaussian, Table
from abduce.model.variable import Variable
from abduce.support import files
from tests.benchmarks.tables import heading, row

NETWORKS = ["alarm", "hepar2", "win95pts", "andes"]
CASES = 20_000
SLICES = {"alarm": 300, "hepar2": 80, "win95pts": 80, "andes": 20}
"""The cases that pyAgrum's EM gets through in a few seconds."""

BNLEARN = """
suppressMessages(library(bnlearn))
cases <- read.csv(commandArgs(TRUE), colClasses = "factor", na.strings = "", check.names = FALSE)
seconds <- sum(system.time(graph <- hc(cases, score = "bic"))[1:2])
cat(seconds, t(arcs(graph)))
"""


def timed(job):
    wall, cpu = time.perf_counter(), time.process_time()
    result = job()
    return min(time.perf_counter() - wall, time.process_time() - cpu), result


def output_of(*command):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=True
    ).stdout


def pyagrum(options, *arguments):
    script = Path(__file__).with_name("learning_pyagrum.py")
    return json.loads(output_of(options.python, script, *arguments))


def bic(cases, links):
    total = 0.0
    for child, column in cases.items():
        family = [cases[parent] for parent, other in links if other == child] + [column]
        counts = np.zeros([len(each.states) for each in family])
        np.add.at(counts, tuple(each.codes for each in family), 1)
        shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
        total += counts[counts > 0] @ np.log(shares[counts > 0])
        total -= math.log(cases.count) / 2 * counts[..., 1:].size
    return total


def searches(name, network, options):
    cases, path = sample(network, CASES, options.seed), options.scratch / "cases.csv"
    if options.shuffle:
        order = np.random.default_rng(options.seed).permutation(list(cases)).tolist()
        cases = Cases((each, cases[each]) for each in order)
    write_cases([cases], path, replace=True)
    seconds, links = {}, {}
    for search, tries in ("hill-climbing", 3), ("tabu", 1):
        runs = [timed(lambda s=search: learn_structure(cases, search=s)) for _ in range(tries)]
        seconds[search], parents = min(run[0] for run in runs), runs[0][1].parents
        links[search] = [(parent, child) for child in parents for parent in parents[child]]
    (options.scratch / "climb.R").write_text(BNLEARN)
    taken, *ends = output_of(options.rscript, options.scratch / "climb.R", path).split()
    seconds["bnlearn"], links["bnlearn"] = float(taken), [*zip(ends[::2], ends[1::2], strict=True)]
    found = pyagrum(options, "climb", path, 1)
    # More threads get a try wherever they could make pyAgrum the faster peer.
    if options.threads > 1 and found["seconds"] / options.threads < seconds["bnlearn"]:
        threaded = pyagrum(options, "climb", path, options.threads)
        found["seconds"] = min(found["seconds"], threaded["seconds"])
    seconds["pyAgrum"], links["pyAgrum"] = found["seconds"], found["links"]
    scores = {each: bic(cases, links[each]) for each in links}
    theirs = max(scores["bnlearn"], scores["pyAgrum"])
    row(
        name,
        *(f"{each:.2f}" for each in seconds.values()),
        f"{min(seconds['bnlearn'], seconds['pyAgrum']) / seconds['hill-climbing']:.1f}",
        f"{theirs:,.1f}",
        *(f"{round(scores[each] - theirs, 1) + 0:+,.1f}" for each in ("hill-climbing", "tabu")),
    )


def with_gaps(network, count, seed, share=0.2):
    rng = np.random.default_rng(seed)
    return Cases(
        (name, Column(each.states, np.where(rng.random(count) < share, MISSING, each.codes)))
        for name, each in sample(network, count, seed).items()
    )


def held_out(network, cases):
    """The mean log-likelihood of complete cases."""
    columns = {name: column.codes for name, column in cases.items()}
    return ExactEngine(network).batch(columns).log_evidence.mean()


def our_em(network, cases):
    links = network.replacing(Distribution(*family) for family in network.parents.items())
    return timed(lambda: learn_parameters(links, cases))


def their_em(name, network, cases, steps, options):
    path, bif = options.scratch / "gaps.csv", options.scratch / "network.bif"
    write_cases([cases], path, replace=True)
    bif.write_bytes(files.read_bytes(options.folder / "networks" / f"{name}.bif.gz"))
    found, tables = pyagrum(options, "em", path, bif, steps), []
    for child, (axes, values) in found["tables"].items():
        order = [axes.index(each) for each in (*network.parents[child], child)]
        tables.append(Table.of(child, network.parents[child], np.transpose(values, order)))
    return found["seconds"], network.replacing(tables), found["steps"]


def whole_em(name, network, count, options):
    cases, unseen = with_gaps(network, count, options.seed), sample(network, CASES, 10**6)
    ours, theirs = our_em(network, cases), their_em(name, network, cases, 1000, options)
    seconds = f"{ours[0]:.2f}", f"{theirs[0]:.1f} ({theirs[2]} steps)", f"{theirs[0] / ours[0]:.0f}"
    row(name, f"{count:,}", *seconds, *(f"{held_out(x[1], unseen):.4f}" for x in (ours, theirs)))


def capped_em(name, network, options):
    """pyAgrum's first step, from the time that further cases add to it, against our whole fit."""
    seconds, fitted = our_em(network, with_gaps(network, CASES, options.seed))
    few, more = (
        their_em(name, network, with_gaps(network, count, options.seed), 1, options)[0]
        for count in (SLICES[name], 2 * SLICES[name])
    )
    step, unseen = (more - few) * CASES / SLICES[name], sample(network, CASES, 10**6)
    fits = (f"{held_out(each, unseen):.4f}" for each in (fitted, network))
    row(name, f"{seconds:.2f}", f"{step:,.0f}", f"{step / seconds:,.0f}", *fits)


def memory(path, options):
    cases = options.scratch / "million.csv"
    write_cases(stream(storage.load(path), 10**6, options.seed), cases, replace=True)
    for job, more in ("links and numbers", []), ("numbers", ["--kb", path]):
        command = ["learn", cases, *more, "-o", options.scratch / "out.kb", "--force"]
        program = Path(sys.executable).with_name("abduce")
        with subprocess.Popen([program, *command], stdout=subprocess.DEVNULL) as child:
            _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        row(job, f"{usage.ru_utime + usage.ru_stime:.1f}", f"{usage.ru_maxrss / 1024:,.0f}")


def special_paths(load, options):
    """What each buys, on the input that it is meant for."""
    alarm, asia, dense = map(load, ["alarm", "asia", "barley"])
    whole, gappy = sample(alarm, CASES, options.seed), with_gaps(alarm, 2000, options.seed)
    repeated = with_gaps(asia, 10 * CASES, options.seed)
    few = with_gaps(dense, 100, options.seed, 0.05) | {"Meter": np.arange(100.0)}
    dense = dense.replacing([Gaussian.of("Meter", {}, 0, 1)], [Variable("Meter", ())])
    jobs = {
        "Hill climbing, alarm": lambda: learn_structure(whole),
        "EM, alarm": lambda: learn_parameters(alarm, gappy),
        "EM, asia": lambda: learn_parameters(asia, repeated),
        "EM, barley with a reading": lambda: learn_parameters(dense, few, tolerance=1e9),
    }
    climb, on_alarm, on_asia, on_barley = jobs
    no_room = property(lambda _: 0, lambda *_: None)
    heading("Special paths, in seconds", "Path", "Job", "With", "Without")
    for path, job, name, off in (
        ("Counting by bits", climb, "scores._MOST_CELLS", 0),
        ("First states from earlier counts", climb, "scores.Tally._room", no_room),
        ("Each distinct case once", on_asia, "expectation.distinct_lines", lambda a, w: (..., w)),
        ("Well-seen rows unprobed", on_alarm, "information._FEW_NUMBERS", math.inf),
        ("A few cases at a time", on_barley, "expectation._PLANNING_WORK", math.inf),
    ):
        with mock.patch(f"abduce.learning.{name}", off, create=True):
            without = timed(jobs[job])[0]
        row(path, job, f"{timed(jobs[job])[0]:.3f}", f"{without:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add, parts = parser.add_argument, ["memory", "search", "em", "capped-em", "paths"]
    add("folder", type=Path)
    add("--rscript", default=shutil.which("Rscript") or "Rscript", help="an R with bnlearn")
    add("--python", default=sys.executable, help="a Python with pyAgrum")
    add("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    add("--parts", nargs="+", choices=parts, default=parts)
    add("--em-cases", type=int, default=500, help="for the whole runs of EM on the first network")
    add("--shuffle", action="store_true", help="the columns in random order, not the file's")
    add("--threads", type=int, default=os.cpu_count(), help="the most for pyAgrum's search")
    add("--seed", type=int, default=1)
    options = parser.parse_args()
    paths = {each.name.split(".")[0]: each for each in options.folder.glob("networks/*.bif.gz")}
    networks = {name: storage.load(paths[name]) for name in options.networks}
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        # First, as a child's peak memory is never reported below its parent's.
        if "memory" in options.parts:
            heading("`abduce learn` on a million cases of alarm", "Job", "Seconds", "Peak MB")
            memory(paths["alarm"], options)
        if "search" in options.parts:
            times = "Hill climbing", "Tabu", "bnlearn", "pyAgrum", "Ratio"
            scores = "Peers' best BIC", "Hill climbing", "Tabu"
            heading(f"Links from {CASES:,} cases: seconds, then BIC", "Network", *times, *scores)
            for name, network in networks.items():
                searches(name, network, options)
        if "em" in options.parts:
            cells = "Cases", "Seconds", "pyAgrum", "Ratio", "Held-out", "pyAgrum's"
            heading("EM with a fifth missing, both to convergence", "Network", *cells)
            whole_em(*next(iter(networks.items())), options.em_cases, options)
        if "capped-em" in options.parts:
            cells = "Seconds", "pyAgrum's first step (estimate)", "Ratio, at least"
            title = f"EM on {CASES:,} cases with a fifth missing, pyAgrum capped at one step"
            heading(title, "Network", *cells, "Held-out", "True network's")
            for name, network in networks.items():
                capped_em(name, network, options)
        if "paths" in options.parts:
            special_paths(lambda name: storage.load(paths[name]), options)


if __name__ == "__main__":
    main()
