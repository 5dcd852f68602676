"""Runs benchmarks one after another, each in its own process, and prints Markdown tables.

Each is also a module with options of its own: `python -m tests.benchmarks.inference --help`.
"""

import argparse
import subprocess
import sys

NAMES = (
    "inference",
    "scale",
    "paths",
    "diagnosis",
    "explanations",
    "repairs",
    "time",
    "hard",
    "plans",
    "fault_trees",
    "decisions",
    "loading",
    "shortcuts",
    "startup",
    "sampling",
    "logs",
    "calibration",
    "learning",
    "classification",
    "commands",
    "interfaces",
    "serving",
)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("folder", help="with the bnlearn repository's networks in networks/")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--python", default=sys.executable, help="a Python that has the peers")
    arguments = parser.parse_args()
    failures = 0
    for name in arguments.only:
        print(f"\n## {name.capitalize().replace('_', ' ')}", flush=True)
        command = [sys.executable, "-m", f"tests.benchmarks.{name}"]
        command += [arguments.folder] * (name not in ("calibration", "serving", "logs"))
        command += ["--python", arguments.python] * (name in ("inference", "logs", "time"))
        failures += subprocess.run(command).returncode != 0
    return failures


if __name__ == "__main__":
    sys.exit(main())
