"""What small shortcuts in reading and writing buy: `python -m tests.benchmarks.shortcuts FOLDER`.

FOLDER has networks/*.bif.gz and cases/house_votes_84.csv. Each time is the least CPU time of
several turns, taken alternately.
"""

import gzip
import sys
import tempfile
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd

import abduce
from abduce import storage
from abduce.io.cases.columns import read_numbers
from abduce.io.language.documents import Documents
from abduce.io.language.reader import build
from abduce.lsp.namespaces import namespaces
from tests import synthetic
from tests.benchmarks.components import plant
from tests.benchmarks.switches import Edit, without
from tests.benchmarks.tables import heading, number, row

TURNS = 5
CHANGES = {
    "Each cause read once": ("load qmr.kb", "io.language.scope:Scope.__init__", "cache(", "("),
    "Each row read once": (
        "load munin.kb",
        "io.language.rows:read_plain_block",
        "scope.plain_rows",
        "{}",
    ),
    "Each strength spelt once": (
        "write qmr.kb",
        "io.language.numbers:Spelling.__init__",
        "cache(",
        "(",
    ),
    "Each cause spelt once": (
        "write qmr.kb",
        "io.language.conditions:spell_labels",
        "writer.labels.get(each) or",
        "",
    ),
    "ASCII names": ("write munin.kb", "io.language.terminals:quote", "name.isascii()", "False"),
    "Variables copied whole": (
        "load plant.kb",
        "model.variable:Variable.but",
        "changed = ",
        "return replace(self, **changes); changed = ",
    ),
    "Each table's labels once": ("load munin.bif", "io.formats.bif:read", "cache(", "("),
    "Lists without quotes": ("load munin.net", "io.formats.syntax:items", "if ", "if True or "),
    "Rows checked by width": (
        "load link.bif",
        "model.network:_check_probabilities",
        "rows.shape[1]",
        "each.variable",
    ),
    "Rows rescaled by width": (
        "load link.bif",
        "io.formats.reading:_checked",
        "in by_width.items()",
        "in [(width, [each]) for width, group in by_width.items() for each in group]",
    ),
    "Plain numbers in cells": (
        "read numbers",
        "io.cases.columns:read_numbers",
        "if file_mark",
        "if False and file_mark",
    ),
    "Cells without numbers": ("classify", "io.cases.columns:read_numbers", "if all(", "if 0 and ("),
    "All pairs at once": ("classify", "learning.scores:Tally.pairs", " if self", " if 0 and self"),
}
"""For each shortcut: the job that it is for, its function, and the words to change there."""
CACHES = {
    "Names remembered": ("load link.kb", "io.language.kinds.table.plain_name"),
    "Expressions remembered": ("load plant.kb", "io.language.expressions._parse"),
}


def milliseconds(job, *switch, clock=time.process_time):
    """As it is, and then with that switch off, if one is given."""
    best = [np.inf] * (1 + bool(switch))
    for at in [*range(len(best))] * TURNS:
        with without(*switch) if at else nullcontext():
            start = clock()
            job()
            best[at] = min(best[at], 1000 * (clock() - start))
    return map(number, best)


def jobs_in(folder, scratch):
    (scratch / "plant.kb").write_text(plant(300))
    storage.save(synthetic.qmr(), scratch / "qmr.kb")
    for name in ("link", "munin"):
        packed = (folder / "networks" / f"{name}.bif.gz").read_bytes()
        (scratch / f"{name}.bif").write_bytes(gzip.decompress(packed))
        for ending in ("kb", "net"):
            storage.save(storage.load(scratch / f"{name}.bif"), scratch / f"{name}.{ending}")
    jobs = {f"load {path.name}": partial(storage.load, path) for path in scratch.iterdir()}
    for name in ("qmr.kb", "munin.kb"):
        jobs[f"write {name}"] = partial(storage.dumps, storage.load(scratch / name))
    votes = pd.read_csv(folder / "cases" / "house_votes_84.csv", dtype=str, na_values="?")
    party, cells = votes.pop("Class"), list(map(repr, np.linspace(0, 1, 30_000).tolist()))
    jobs["classify"] = lambda: [abduce.Classifier().fit(votes, party) for _ in range(10)]
    return jobs | {"read numbers": partial(read_numbers, cells)}


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        jobs = jobs_in(Path(sys.argv[1]), Path(scratch))
        heading("CPU ms with each shortcut, and without", "Shortcut", "Job", "With", "Without")
        for shortcut, (job, name, *change) in CHANGES.items():
            row(shortcut, job, *milliseconds(jobs[job], name, Edit(*change)))
        for shortcut, (job, name) in CACHES.items():
            uncached = resolve_name(f"abduce.{name}").__wrapped__
            row(shortcut, job, *milliseconds(jobs[job], name, uncached))
    documents = Documents(plant(1000))
    ways = (lambda: namespaces(documents)[0].variables()), partial(build, documents)
    times = (next(milliseconds(way)) for way in ways)
    row("The editor's namespaces", "names of 1,000 instances", *times)
    resampling = partial(abduce.bootstrap, abduce.sample(abduce.load("asia"), 1000), 20, jobs=None)
    at_once = "learning.bootstrap._WORTH_PROCESSES", 0
    times = milliseconds(resampling, *at_once, clock=time.perf_counter)
    row("No processes for little work", "20 resamples, by the clock", *times)


if __name__ == "__main__":
    main()
