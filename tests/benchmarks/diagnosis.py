"""How long the diagnostic commands take, each with its text.

Run as `python -m tests.benchmarks.diagnosis [FOLDER]`, where FOLDER has networks/ and fault_trees/.
Each command is the first on its case, so its planning counts. Times are CPU times.
"""

import argparse
import statistics
import time
from pathlib import Path
from unittest import mock

import numpy as np

from abduce import storage
from abduce.consult.consultation import Consultation
from abduce.diagnosis import coverage, information, screening
from abduce.inference.logic.choice import Logic
from abduce.inference.sampling.forward import sample
from abduce.model.findings import by_name, observed
from tests import synthetic
from tests.benchmarks import tables
from tests.diagnosis.cases import chain

PUBLIC = ("alarm", "hepar2", "win95pts")
COMMANDS = ("why", "next", "diagnose", "sensitivity", "conflict", "mpe")
CASES = 5


def ten_findings(network, seed):
    """Ten variables without children, from one simulated case."""
    leaves = [name for name, children in network.children.items() if not children]
    world = sample(network, 1, seed=seed)
    chosen = np.random.default_rng(seed).permutation(leaves)[:10].tolist()
    return by_name(observed(network.variables[name], world[name][0]) for name in chosen)


def subjects(network):
    """The faults; in a file that marks none, the variables without parents."""
    faults = [name for name, variable in network.variables.items() if variable.faults]
    return faults or [name for name, parents in network.parents.items() if not parents]


def most_risen(case, targets):
    priors, beliefs = Consultation(case.network).beliefs(*targets), case.beliefs(*targets)
    pairs = [(name, state) for name in targets for state in beliefs[name]]
    return max(pairs, key=lambda pair: beliefs[pair[0]][pair[1]] - priors[pair[0]][pair[1]])


def milliseconds(network, findings, command):
    targets = subjects(network)
    scout = Consultation(network)
    scout.enter(findings.values())
    risen = most_risen(scout, targets)
    arguments = {"why": risen, "sensitivity": risen, "next": targets, "diagnose": targets}
    case = Consultation(network)
    case.enter(findings.values())
    start = time.process_time()
    str(getattr(case, command)(*arguments.get(command, ())))
    return 1000 * (time.process_time() - start)


def row(title, network, cases, commands=COMMANDS):
    cells = dict.fromkeys(COMMANDS, "")
    for command in commands:
        times = [milliseconds(network, findings, command) for findings in cases]
        cells[command] = f"{statistics.median(times):,.0f} ({max(times):,.0f})"
    tables.row(title, len(subjects(network)), *cells.values())


def special_paths(folder):
    satellite, qmr = storage.load("satellite"), synthetic.qmr()
    case = synthetic.qmr_case(qmr, 0)
    jobs = {
        "`coverage`, satellite": (satellite, {}, Consultation.coverage),
        "`next`, QMR-sized": (qmr, case, Consultation.next),
        "`next`, 200 readings": (chain(200), {}, Consultation.next),
    }
    paths = [
        ("One plan for an interview", "`coverage`, satellite", information, "SMALL_VARIABLES", 0),
        ("Eight questions at once", "`coverage`, satellite", coverage, "AT_ONCE", 1),
        (
            "Gates as weights on parents",
            "`next`, QMR-sized",
            screening,
            "_is_gate",
            lambda *_: False,
        ),
        ("One case for linked reals", "`next`, 200 readings", information, "_GAUSSIAN_BYTES", 1e99),
    ]
    if folder:
        tree = storage.load(folder / "fault_trees" / "edf9203.xml.gz")
        top = tree.variables[tree.order[-1]]
        jobs["`next`, edf9203"] = tree, by_name([observed(top, "yes")]), Consultation.next
        paths.append(("Simulating a tree", "`next`, edf9203", Logic, "at_hand", lambda *a: a[-1]))

    def seconds(network, findings, command):
        case = Consultation(network)
        case.enter(findings.values())
        start = time.process_time()
        command(case)
        return f"{time.process_time() - start:.2f}"

    tables.heading(
        "CPU seconds with each special path, and without.", "Path", "Job", "With", "Without"
    )
    for path, job, owner, name, off in paths:
        with mock.patch.object(owner, name, off):
            without = seconds(*jobs[job])
        tables.row(path, job, seconds(*jobs[job]), without)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    networks = {"satellite": storage.load("satellite")}
    for command in COMMANDS:  # imports are not timed
        milliseconds(networks["satellite"], ten_findings(networks["satellite"], 0), command)
    for name in PUBLIC if folder else ():
        networks[name] = storage.load(folder / "networks" / f"{name}.bif.gz")
    title = f"Diagnosis, in ms: the median of {CASES} cases, and in brackets the slowest."
    tables.heading(title, "Network and findings", "Targets", *(f"`{each}`" for each in COMMANDS))
    for name, network in networks.items():
        row(f"{name}, 10", network, [ten_findings(network, seed) for seed in range(CASES)])
    network = synthetic.qmr()
    cases = [synthetic.qmr_case(network, seed) for seed in range(CASES)]
    # Its widest gates are past what a complete explanation can take.
    row("QMR-sized, 20 present and 30 absent", network, cases, COMMANDS[:-1])
    for length in 500, 1000, 2000:
        row(f"A chain of {length:,} readings, none", chain(length), [{}], ["next"])
    special_paths(folder)


if __name__ == "__main__":
    main()
