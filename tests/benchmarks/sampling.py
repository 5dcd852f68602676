"""Sampling speed against R's bnlearn, and `adaptive` against likelihood weighting.

Run as `python -m tests.benchmarks.sampling FOLDER`, where FOLDER has networks/ and hard/.
Times are CPU times, except that `abduce sample` is timed by the clock.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np

from abduce import Consultation, storage
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.methods import Unreliable, choose, scope_of
from abduce.inference.polytree import Propagation
from abduce.inference.sampling import adaptive, classic, gibbs, importance, proposals
from abduce.inference.sampling import forward as drawing
from abduce.inference.sampling.forward import forward, sample
from abduce.inference.sampling.importance import Simulation
from abduce.io.language.reader import read
from abduce.model.findings import by_name, in_state, observed
from abduce.model.worlds import Worlds
from abduce.support import files
from tests import oracle, synthetic
from tests.benchmarks import calibration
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
        times = []
        for command, names in (("query", [asked]), ("beliefs", []), ("diagnose", [])):
            case = Consultation(network)
            case.enter(findings.values())
            names = [asked] if network is grid and command == "diagnose" else names
            times.append(seconds(getattr(case, command), *names))
        row(label, *times)


def risk_factors(count):
    """A very rare effect E, whose odds each of R0, R1, ... multiplies by 4."""
    names = [f"R{at}" for at in range(count)]
    causes = "".join(f"variable {name}; prior {name}: 0.1\n" for name in names)
    lines = "".join(f"; {name}: odds * 4" for name in names)
    return read(f"{causes}variable E; logistic E {{ base: 1e-12{lines} }}")


def estimate(network, findings, name="adaptive", samples=None, targets=None, seed=0):
    """CPU seconds, and the effective sample size."""
    method = choose(ExactEngine(network), name, samples, seed)
    try:
        seconds, beliefs = timed(partial(method.beliefs, findings, targets))
    except Unreliable:
        return "refused"
    return f"{number(seconds)} ({number(beliefs.accuracy.effective_samples)})"


def seconds(job, *arguments):
    return number(timed(partial(job, *arguments))[0])


def megabytes(job, *arguments):
    tracemalloc.start()
    job(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak >> 20} MB"


def sweeps(network, findings):
    method = choose(ExactEngine(network), "gibbs")
    scope = method.scope(findings, ())
    starts = method._starts(findings, scope, 500)
    chains = gibbs.Chains(network, findings, scope._replace(targets=scope.core), starts)
    return seconds(chains.run, 10, lambda _: None)


def pedigree(folder):
    case = json.loads((folder / "hard" / "expected.json").read_text())["linkage_23.uai.gz"]
    network = storage.load(folder / "hard" / case["name"])
    return network, by_name(observed(network.variables[n], s) for n, s in case["evidence"].items())


def path_jobs(folder):
    alarm, andes, munin = (
        storage.load(folder / "networks" / f"{name}.bif.gz") for name in ("alarm", *UNLIKELY)
    )
    on_alarm = partial(estimate, alarm, typical_findings(alarm))
    on_andes = partial(estimate, andes, unlikely_findings(andes, 25, 0), "adaptive")
    on_munin = [partial(estimate, munin, unlikely_findings(munin, 20, at)) for at in range(3)]
    grid, qmr = synthetic.grid(40), synthetic.qmr()
    corner = by_name([in_state(grid.variables["X39_39"], 0)])
    tangle, looser = (
        oracle.random_network(seed, 1500, gates=0, zeros=0, most_states=2) for seed in (1, 3)
    )
    rng = np.random.default_rng
    jobs = {
        "sample, alarm": partial(seconds, sample, alarm, CASES),
        "sample, QMR-sized": partial(seconds, sample, qmr, 30_000),
        "weighting, alarm": partial(on_alarm, "likelihood-weighting", CASES),
        "weighting, QMR-sized": partial(megabytes, estimate, qmr, {}, "likelihood-weighting", 9999),
        "backward-forward, alarm": partial(on_alarm, "backward-forward"),
        "gibbs, QMR-sized": partial(sweeps, qmr, synthetic.qmr_case(qmr, 0, 10, 0)),
        "a corner of a grid": partial(estimate, grid, corner),
        "a tangle": partial(estimate, tangle, typical_findings(tangle, 500), "adaptive", 20_000),
        "a loose tangle": partial(
            estimate, looser, typical_findings(looser, 200), "adaptive", 20_000
        ),
        "andes": on_andes,
        "andes, 500,000": partial(on_andes, 500_000),
        "munin1, case 0": partial(on_munin[0], "adaptive", 500_000),
        "munin1, case 1": on_munin[1],
        "munin1, case 2": on_munin[2],
        "QMR-sized": partial(estimate, qmr, synthetic.qmr_case(qmr, 0, 40), targets=["D0"]),
        "a pedigree": partial(estimate, *pedigree(folder), "adaptive", 20_000, ["737"]),
        "a rare pair": partial(estimate, *calibration.rare_pairs(rng(0))[:2]),
        "six rare faults": partial(estimate, *calibration.behind_wide_gates(rng(0), 6, 1)[:2]),
    }
    for count in 12, 40:
        risks = risk_factors(count)
        seen = {"E": in_state(risks.variables["E"], 0)}
        jobs[f"{count} risk factors"] = partial(estimate, risks, seen)
    return jobs


def special_paths(folder):
    stratum, reduced, hinted = adaptive.Stratum, proposals.Reduced, proposals.HintedDraw
    order, probe, draw, probed = reduced._order, stratum._probe, hinted.__call__, {}

    def every_order(self, enough):
        return order(self, 0)

    def probing_once(self, *arguments):
        if self not in probed:
            probed[self] = probe(self, *arguments)
        return probed[self]

    def every_row(self, batch):
        return self._whole(batch) if self.entries < 2**22 else draw(self, batch)

    def both_ways(self, tables, rounds):
        self.visit([*tables, *reversed(tables)] * rounds)

    def plain_index(self, names, room=1):
        index = np.zeros(
            self.count, np.min_scalar_type(proposals.entries(self.sizes, names) * room)
        )
        for name in names:
            index *= self.sizes[name]
            index += self.values[name]
        return index

    def searching(self, name, state):
        return np.flatnonzero(self.values[name] == state)

    def nothing(*_):
        return None

    paths = {
        "Drawing by the first byte": ("sample, alarm", drawing, "_WORLDS_A_ROW", np.inf),
        "Remembering where causes act": ("sample, QMR-sized", Worlds, "where", searching),
        "Indexing in bytes": ("andes, 500,000", Worlds, "index", plain_index),
        "Large batches": ("weighting, alarm", importance, "_LARGEST_BATCH", 2**14),
        "Counting in joint tables": ("weighting, alarm", importance, "_CELLS", 1),
        "Smaller ones for many": (
            "weighting, QMR-sized",
            importance,
            "_CELLS_TIMES_VARIABLES",
            1e12,
        ),
        "No check of likely findings": ("backward-forward, alarm", classic, "is_thorough", nothing),
        "A cursor on a chain": ("gibbs, QMR-sized", gibbs, "chain_of", nothing),
        "No proposal for likely findings": ("a corner of a grid", adaptive, "_LIKELY", 1),
        "Messages one way": ("andes", Propagation, "sweep", both_ways),
        "Damped messages": ("QMR-sized", proposals, "_DAMPED_ROUNDS", 0),
        "Resumed messages": ("QMR-sized", Propagation, "resume", nothing),
        "Caution": ("QMR-sized", proposals, "_CAUTION", 0),
        "Small chains as tables": ("a rare pair", proposals, "_LARGEST_CHAIN", 0),
        "Tables for what makes no chain": ("12 risk factors", proposals, "_LARGEST_STAND_IN", 2),
        "Several orders": ("munin1, case 1", proposals, "_ORDERS_TRIED_TIMES_VARIABLES", 0),
        "Stopping at a good order": ("andes", reduced, "_order", every_order),
        "Giving up on an order": ("a loose tangle", proposals, "_HOPELESS", np.inf),
        "What giving up can cost": ("a tangle", proposals, "_HOPELESS", np.inf),
        "Whole buckets": ("andes", adaptive, "_CAPS", adaptive._CAPS[:3]),
        "Larger mini-buckets": ("munin1, case 1", adaptive, "_CAPS", adaptive._CAPS[:1]),
        "An end to them": ("a pedigree", adaptive, "_MOST_ENTRIES", np.inf),
        "A doubting pilot": ("a pedigree", adaptive, "_DOUBT", 0.9),
        "Only the rows reached": ("munin1, case 2", hinted, "__call__", every_row),
        "All rows, once they pay": ("andes, 500,000", proposals, "_LARGEST_DRAW", 0),
        "Weighing with the draw": ("andes, 500,000", reduced, "weighed", {}),
        "Lessons": ("40 risk factors", adaptive, "_LESSONS", 0),
        "Probing twice": ("munin1, case 0", stratum, "_probe", probing_once),
        "Leaning to many suspects": ("six rare faults", stratum, "_taught", nothing),
    }
    title = "CPU seconds (and effective samples) with each special path, and without:"
    heading(title, "Path", "Job", "With", "Without")
    jobs = path_jobs(folder)
    usual = cache(lambda job: jobs[job]())
    for path, (job, owner, name, off) in paths.items():
        with mock.patch.object(owner, name, off):
            without = jobs[job]()
        row(path, job, usual(job), without)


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
