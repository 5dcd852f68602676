"""Sampling speed against R's bnlearn, and `adaptive` against likelihood weighting.

Run as `python -m tests.benchmarks.sampling FOLDER`, where FOLDER has networks/NAME.bif.gz.
Times are CPU times, except that `abduce sample` is timed by the clock.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

from abduce import Consultation, storage
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.methods import Unreliable, choose, scope_of
from abduce.inference.sampling import adaptive, classic, importance, proposals
from abduce.inference.sampling import forward as drawing
from abduce.inference.sampling.forward import forward, sample
from abduce.inference.sampling.importance import Simulation
from abduce.io.language.reader import read
from abduce.model.findings import by_name, in_state
from abduce.support import files
from tests import synthetic
from tests.benchmarks.tables import heading, number, row

SPEED = ("alarm", "hepar2", "andes", "munin1")
CASES = 1_000_000
REPEATS = 2
UNLIKELY = {"andes": 25, "munin1": 20}
"""How many findings each case has."""

BNLEARN = """
suppressMessages(library(bnlearn))
given <- commandArgs(TRUE)
network <- read.bif(given[1]); n <- as.integer(given[2])
pairs <- matrix(given[-(1:2)], 2)
evidence <- setNames(as.list(pairs[2, ]), pairs[1, ])
best <- function(job) min(replicate(%d, sum(system.time(job())[1:2])))
cat(best(function() rbn(network, n)),
    best(function() cpdist(network, nodes = names(network), evidence, method = "lw", n = n)))
"""


def timed(job):
    start = time.process_time()
    result = job()
    return time.process_time() - start, result


def leaves(network, seed):
    names = [name for name, children in network.children.items() if not children]
    return np.random.default_rng(seed).permutation(names).tolist()


def typical_findings(network, count=3):
    case = sample(network, 1, seed=1)
    names = leaves(network, 1)[:count]
    return by_name(in_state(network.variables[name], int(case[name].codes[0])) for name in names)


def unlikely_findings(network, count, seed):
    """Some leaves, in the states of the simulated case in which they are rarest of 10,000."""
    cases, names = sample(network, 10_000, seed), leaves(network, seed)[:count]
    codes = [cases[name].codes for name in names]
    rarest = sum(np.log(np.bincount(column)[column]) for column in codes).argmin()
    return by_name(
        in_state(network.variables[name], int(cases[name].codes[rarest])) for name in names
    )


def bnlearn_seconds(rscript, path, n, findings):
    pairs = [word for finding in findings.values() for word in (finding.name, finding.state)]
    with tempfile.TemporaryDirectory() as folder:
        plain, script = Path(folder, "network.bif"), Path(folder, "time.R")
        plain.write_bytes(files.read_bytes(path))
        script.write_text(BNLEARN % REPEATS)
        done = subprocess.run(
            [rscript, script, plain, str(n), *pairs], capture_output=True, text=True, check=True
        )
    return [float(word) for word in done.stdout.split()]


def speed(path, n, rscript):
    network = storage.load(path)
    findings = typical_findings(network)
    method = choose(ExactEngine(network), "likelihood-weighting", n)
    jobs = {"sample": lambda: sample(network, n), method.name: lambda: method.beliefs(findings)}
    peers = bnlearn_seconds(rscript, path, n, findings) if rscript else [np.nan] * 2
    for (label, job), peer in zip(jobs.items(), peers, strict=True):
        ours = min(timed(job)[0] for _ in range(REPEATS))
        name = path.name.partition(".")[0]
        row(name, label, *map(number, (n / ours / 1e6, n / peer / 1e6, peer / ours)))


def to_file(path, n):
    with tempfile.TemporaryDirectory() as folder:
        output, start = Path(folder, "cases.csv"), time.perf_counter()
        program = Path(sys.executable).with_name("abduce")
        subprocess.run([program, "sample", path, "-n", str(n), "-o", output], check=True)
        seconds, size = time.perf_counter() - start, output.stat().st_size
    row(path.name.partition(".")[0], f"{n:,}", number(size / 1e6), number(seconds))


def unchecked_weighting(network, findings, seconds, seed):
    """Likelihood weighting for at least that long, without the checks that would refuse it."""
    scope = scope_of(network, findings, None)
    steps = classic.likelihood_weighting(network, findings, scope.core)
    rest = [forward(network, name) for name in scope.rest]
    simulation, count = Simulation(network, scope, seed), 50_000
    while True:
        taken, tally = timed(lambda count=count: simulation.tally(steps, rest, count))
        if taken >= seconds:
            return tally
        count = int(1.05 * count * seconds / taken)


def accuracy(path, count, cases):
    network = storage.load(path)
    engine = ExactEngine(network)
    for seed in range(cases):
        findings = unlikely_findings(network, count, seed)
        exact = engine.beliefs(findings)
        method = choose(engine, "adaptive", 500_000, seed)
        seconds, fitted = timed(lambda method=method, seen=findings: method.beliefs(seen))
        tally = unchecked_weighting(network, findings, seconds, seed)
        # With no sample that fits, all that likelihood weighting knows is the prior.
        weighting = tally.beliefs("", findings) if tally.kept else engine.beliefs({})
        ours, theirs = (
            np.sqrt(np.mean((each.flat - exact.flat) ** 2)) for each in (fitted, weighting)
        )
        sizes = fitted.accuracy.effective_samples, tally.effective
        figures = map(number, (seconds, *sizes, ours, theirs, theirs / ours))
        row(path.name.partition(".")[0], f"{np.exp(exact.log_evidence):.0e}", *figures)


def beyond_exact():
    """A fresh consultation for each, so that none profits from the one before."""
    grid, qmr = synthetic.grid(40), synthetic.qmr()
    corner = by_name(in_state(grid.variables[name], 0) for name in ("X20_20", "X39_39"))
    for label, network, findings, asked in (
        ("40 by 40 grid", grid, corner, "X38_38"),
        ("QMR-sized, 40 present", qmr, synthetic.qmr_case(qmr, 0, 40), "D0"),
    ):
        seconds = []
        for command, names in (("query", [asked]), ("beliefs", []), ("diagnose", [])):
            case = Consultation(network)
            case.enter(findings.values())
            names = [asked] if network is grid and command == "diagnose" else names
            seconds.append(timed(partial(getattr(case, command), *names))[0])
        row(label, *map(number, seconds))


def risk_factors(count):
    """A very rare effect E, whose odds each of R0, R1, ... multiplies by 4."""
    names = [f"R{at}" for at in range(count)]
    causes = "".join(f"variable {name}; prior {name}: 0.1\n" for name in names)
    lines = "".join(f"; {name}: odds * 4" for name in names)
    return read(f"{causes}variable E; logistic E {{ base: 1e-12{lines} }}")


def estimate(network, findings, name="adaptive", samples=None):
    """CPU seconds, and the effective sample size."""
    method = choose(ExactEngine(network), name, samples)
    try:
        seconds, beliefs = timed(partial(method.beliefs, findings))
    except Unreliable:
        return "refused"
    return f"{number(seconds)} ({number(beliefs.accuracy.effective_samples)})"


def special_paths(folder):
    alarm, munin = (storage.load(folder / "networks" / f"{n}.bif.gz") for n in ("alarm", "munin1"))
    weighting = partial(estimate, alarm, typical_findings(alarm), "likelihood-weighting")
    grid, risks = synthetic.grid(40), risk_factors(40)
    corner = by_name([in_state(grid.variables["X39_39"], 0)])
    jobs = {
        "sample, alarm": lambda: number(timed(partial(sample, alarm, CASES))[0]),
        "weighting, alarm": weighting,
        "a corner of a grid": partial(estimate, grid, corner),
        "unlikely, munin1": partial(estimate, munin, unlikely_findings(munin, 20, 1)),
        "40 risk factors": partial(estimate, risks, {"E": in_state(risks.variables["E"], 0)}),
    }
    title = "CPU seconds (and effective samples) with each special path, and without:"
    heading(title, "Path", "Job", "With", "Without")
    for path, job, owner, name, off in (
        ("Drawing by the first byte", "sample, alarm", drawing, "_WORLDS_A_ROW", np.inf),
        ("Counting in joint tables", "weighting, alarm", importance, "_CELLS", 1),
        (
            "No check of likely findings",
            "weighting, alarm",
            classic,
            "is_thorough",
            lambda *_: False,
        ),
        ("No proposal for likely findings", "a corner of a grid", adaptive, "_LIKELY", 1),
        ("Several orders", "unlikely, munin1", proposals, "_ORDERS_TRIED_TIMES_VARIABLES", 0),
        ("Larger mini-buckets", "unlikely, munin1", adaptive, "_CAPS", adaptive._CAPS[:1]),
        ("Lessons", "40 risk factors", adaptive, "_LESSONS", 0),
    ):
        with mock.patch.object(owner, name, off):
            without = jobs[job]()
        row(path, job, jobs[job](), without)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="an R with bnlearn")
    parser.add_argument("--cases", type=int, default=5, help="unlikely cases for each network")
    arguments = parser.parse_args()
    networks = arguments.folder / "networks"
    if not arguments.rscript:
        print("Rscript is not on the PATH, so bnlearn is left out; see --rscript.")
    title = f"Millions of cases a second, drawing {CASES:,}; against `rbn` and `cpdist`:"
    heading(title, "Network", "Job", "abduce", "bnlearn", "Ratio")
    for name in SPEED:
        speed(networks / f"{name}.bif.gz", CASES, arguments.rscript)
    heading("`abduce sample`, from file to file:", "Network", "Cases", "MB", "Seconds")
    for name, n in (("alarm", 1000), ("alarm", CASES), ("andes", CASES // 10)):
        to_file(networks / f"{name}.bif.gz", n)
    sizes, errors = ("Adaptive ESS", "Weighting ESS"), ("Adaptive RMSE", "Weighting RMSE")
    title = "`adaptive` and likelihood weighting, in the same time, over all posteriors:"
    heading(title, "Network", "P(findings)", "Seconds", *sizes, *errors, "Ratio")
    for name, count in UNLIKELY.items():
        accuracy(networks / f"{name}.bif.gz", count, arguments.cases)
    heading("Seconds for `auto` to estimate:", "Network", "query", "beliefs", "diagnose")
    beyond_exact()
    special_paths(arguments.folder)


if __name__ == "__main__":
    main()
