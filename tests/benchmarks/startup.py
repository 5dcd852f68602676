"""Whole commands, from start to exit, beside importing the two libraries that they need."""

import argparse
import compileall
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

import abduce
from tests.benchmarks.tables import heading, number, row

RUNS = 15
WITH_EVERY_RULE = """
import sys
from abduce.cli import main
from abduce.io.language import grammar
compiled = grammar._compiled
grammar.Statements.SMALL = 0
grammar._compiled = lambda rules, needed, **settings: compiled(
    rules, list(dict.fromkeys([*needed, *rules])), **settings
)
sys.exit(main())
"""
QUERY = ["car", "-c", "query Battery given NoStart"]


def seconds(command):
    start = perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with networks/ in it")
    munin = parser.parse_args().folder / "networks" / "munin.bif.gz"
    compileall.compile_dir(Path(abduce.__file__).parent, quiet=1)
    ours = Path(sys.executable).with_name("abduce")
    commands = {
        "`import numpy, textx`": [sys.executable, "-c", "import numpy, textx"],
        "A query on `car`": [ours, *QUERY],
        "The same, with the whole grammars compiled": [
            sys.executable,
            "-c",
            WITH_EVERY_RULE,
            *QUERY,
        ],
        "`why` on `car`": [ours, "car", "-c", "observe NoStart", "-c", "why TankEmpty"],
        "`check` on `satellite`": [ours, "check", "satellite"],
        "All beliefs of munin, as JSON": [ours, munin, "--json", "-c", "beliefs"],
    }
    rounds = [[seconds(command) for command in commands.values()] for _ in range(RUNS)]
    medians = [median(times) for times in zip(*rounds, strict=True)]
    heading(f"From start to exit, median of {RUNS}", "Command", "ms", "Ratio")
    for label, each in zip(commands, medians, strict=True):
        row(label, number(1e3 * each), f"{each / medians[0]:.1f}")


if __name__ == "__main__":
    main()
