"""Networks of gates that no peer can hold, their special paths, and `abduce score`."""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter, process_time
from unittest import mock

import numpy as np

import abduce
from abduce.diagnosis import screening
from abduce.inference.sampling import adaptive
from tests import oracle, synthetic
from tests.benchmarks.tables import heading, number, row

CHECKED_FAULTS = 4
SCORED = 50


def timed(job, *arguments):
    start = perf_counter()
    result = job(*arguments)
    return perf_counter() - start, result


def quickscore(network, findings):
    """Heckerman's sum for P(e) alone: one table over the present findings, once for each fault.

    Only its time is of use. With 20 present findings, its subtractions leave few correct digits.
    """
    spared = {}
    for name in findings:
        gate = network.distributions[name]
        causes = [cause for cause, _ in gate.causes]
        for cause, chance in zip([*causes, "leak"], gate.rows[:, 1], strict=True):
            spared.setdefault(cause, {})[name] = chance
    present = [name for name, each in findings.items() if each.state == "yes"]
    table = np.ones([2] * len(present))
    for cause, chances in spared.items():
        quiet = np.prod([each for name, each in chances.items() if name not in present])
        for name in present:
            subset = [1, chances[name] * (-1 if cause == "leak" else 1)] if name in chances else [1]
            quiet = np.multiply.outer(quiet, subset)
        prior = 1 if cause == "leak" else network.distributions[cause].rows[0, 0]
        table *= prior * quiet + (1 - prior)
    return table.sum()


def fault_beliefs(network, findings):
    case = abduce.Consultation(network)
    case.enter(findings.values())
    return case, case.beliefs(*(name for name, each in network.variables.items() if each.faults))


def megabytes(case, beliefs):
    return number(case.exact.cost(case.findings, beliefs).bytes / 2**20)


def two_layers(cases):
    network = synthetic.qmr()
    title = "600 faults and 4,000 findings; 20 present and 30 absent; all fault posteriors"
    heading(title, "Case", "abduce (ms)", "Arrays (MB)", "Quickscore (ms)", "Largest error")
    for seed in range(cases):
        findings = synthetic.qmr_case(network, seed)
        seconds, (case, beliefs) = timed(fault_beliefs, network, findings)
        total = oracle.two_layer_evidence(network, findings)
        likeliest = sorted(beliefs, key=lambda name: -beliefs[name]["yes"])[:CHECKED_FAULTS]
        error = max(
            abs(beliefs[name]["yes"] - oracle.two_layer_evidence(network, findings, name) / total)
            for name in likeliest
        )
        peer = timed(quickscore, network, findings)[0]
        row(
            seed,
            number(1e3 * seconds),
            megabytes(case, beliefs),
            number(1e3 * peer),
            f"{error:.0e}",
        )


def some_present(network, present):
    """From one simulated case of three layers, with 30 absent findings."""
    cases = abduce.sample(network, 1)
    effects = [name for name in network.variables if name[0] == "F"]
    states = np.array([cases[name].codes[0] for name in effects])
    order = np.random.default_rng(0).permutation(len(effects))
    chosen = [*order[states[order] > 0][:present], *order[states[order] == 0][:30]]
    return {effects[at]: synthetic.LEVELS[states[at]] for at in chosen}


def three_layers():
    network = synthetic.three_layers()
    title = "Noisy-MAX: 600 faults, 1,000 conditions, 3,000 findings; 30 absent; all faults"
    heading(title, "Present", "abduce (ms)", "Method")
    for present in 5, 10, 15, 20:
        case = abduce.Consultation(network)
        case.observe(some_present(network, present))
        seconds, (_, beliefs) = timed(fault_beliefs, network, case.findings)
        row(present, number(1e3 * seconds), beliefs.engine)


def whole_commands(cases):
    network = synthetic.qmr()
    title = "The same network: CPU seconds for the first call on a case"
    heading(title, "Case", "`next`", "All beliefs", "Method", "60 present: faults", "Largest se")
    for seed in range(cases):
        tests = cpu_seconds(opened(network, seed).next)[0]
        seconds, beliefs = cpu_seconds(opened(network, seed).beliefs)
        slow, (_, faults) = cpu_seconds(
            partial(fault_beliefs, network, synthetic.qmr_case(network, seed, 60))
        )
        error = faults.errors.flat.max()
        row(seed, number(tests), number(seconds), beliefs.engine, number(slow), number(error))
    rate = SCORED / cpu_seconds(partial(abduce.score, network, every_column(network), "D0"))[0]
    print(f"\n`score` with all 4,000 columns, 20 present: {number(rate)} cases a second.")


def cpu_seconds(job):
    start = process_time()
    result = job()
    return process_time() - start, result


def opened(network, seed=0, present=20):
    case = abduce.Consultation(network)
    case.enter(synthetic.qmr_case(network, seed, present).values())
    return case


def every_column(network, count=SCORED):
    cases = [synthetic.qmr_case(network, seed, absent=0) for seed in range(count)]
    effects = [name for name in network.variables if name[0] == "F"]
    return {name: ["yes" if name in each else "no" for each in cases] for name in effects}


def special_paths():
    qmr = synthetic.qmr()
    jobs = {
        "`next`": lambda: opened(qmr).next(),
        "60 present": partial(fault_beliefs, qmr, synthetic.qmr_case(qmr, 0, 60)),
    }
    heading("CPU seconds with each special path, and without", "Path", "Job", "With", "Without")
    for path, job, owner, name, off in (
        ("Gates on the targets' plan", "`next`", screening, "pairs_with_gates", lambda *_: {}),
        ("Allowing for caution", "60 present", adaptive, "drawn_for_caution", lambda p: 0 * p),
    ):
        with mock.patch.object(owner, name, off):
            without = cpu_seconds(jobs[job])[0]
        row(path, job, number(cpu_seconds(jobs[job])[0]), number(without))


def file_to_file(folder):
    title = "`abduce score` from file to file, start-up included, on the variables without children"
    heading(title, "Network", "Columns", "Cases", "Seconds", "Peak (MB)")
    for name, count in ("alarm", 100_000), ("alarm", 1_000_000), ("andes", 100_000):
        network = abduce.load(path := folder / f"{name}.bif.gz")
        cases = abduce.sample(network, count)
        leaves = {leaf: cases[leaf] for leaf, below in network.children.items() if not below}
        with tempfile.TemporaryDirectory() as scratch:
            abduce.write_cases(leaves, source := Path(scratch, "cases.csv"))
            command = [Path(sys.executable).with_name("abduce"), "score", path, source]
            command += ["--target", network.order[0], "-o", Path(scratch, "scores.csv")]
            process = subprocess.Popen(command)
            seconds, (_, status, usage) = timed(os.wait4, process.pid, 0)
            assert status == 0
        row(name, len(leaves), f"{count:,}", number(seconds), usage.ru_maxrss // 1024)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with networks/ in it")
    parser.add_argument("--cases", type=int, default=5)
    arguments = parser.parse_args()
    file_to_file(arguments.folder / "networks")
    two_layers(arguments.cases)
    whole_commands(arguments.cases)
    three_layers()
    special_paths()


if __name__ == "__main__":
    main()
