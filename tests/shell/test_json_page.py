"""Each key that the manual lists for a command is one that the command gives."""

import re

import pytest

from abduce.shell import COMMANDS, Session
from tests.examples import ROOT

PAGE = (ROOT / "docs" / "scripting.md").read_text("utf-8")
CAR = "load car; observe NoStart, NoCrank"
REPAIRED = f"{CAR}; repair Battery; observe NoStart"
ROWS = {
    "`observe`, `do`": (f"{CAR}; undo", ""),
    "`repair`, `again`": (f"{CAR}; repair Battery", ""),
    "`evidence`": ("load station; set wear = 3e-6; LowPressure = yes; repair Burst; evidence", ""),
    "`set` alone": ("load station; set", ""),
    "`joint`": (f"{CAR}; joint Battery, TankEmpty", ""),
    "`independent`": (f"{CAR}; independent Battery, TankEmpty", ""),
    "`history`": ("load bearing; step; history Bearing", ""),
    "`importance`": ("load car; importance NoStart", ""),
    "`diagnose` |": (f"{REPAIRED}; diagnose", ""),
    "`diagnose` also": (f"{CAR}; diagnose", "searched missed_at_most"),
    "`next` | `tests": (f"{CAR}; next", ""),
    "An outcome in": (f"{CAR}; next", ""),
    "A diagnosis in": (f"{CAR}; next", ""),
    "A `conclusion`": (f"{CAR}; consult faults; stop", "diagnose"),
    "A plan's `conclusion`": (f"{CAR}; consult; done; no", "diagnose"),
    "`mpe`, `map`": ("load bearing; step; Bearing = pitted; mpe", ""),
    "`conflict`": (f"{CAR}; conflict", ""),
    "`sensitivity` | `entries": ("load station; sensitivity P2.Seized", ""),
}


def keys(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys, value.values()))
    return set().union(*map(keys, value)) if isinstance(value, list | tuple) else set()


@pytest.mark.parametrize("row", ROWS)
def test_the_keys_of(row):
    script, not_here = ROWS[row]
    session = Session(COMMANDS)
    for line in script.split("; "):
        outcome = session.execute(line).outcome
    cell = next(each for each in PAGE.splitlines() if each.startswith(f"| {row}")).split(" | ")[1]
    listed = set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", cell)))) - {"weight"}
    assert listed
    assert listed - keys(outcome.to_json()) <= set(not_here.split())
