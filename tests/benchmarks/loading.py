"""Loading, beside pyAgrum: `python -m tests.benchmarks.loading FOLDER`.

FOLDER has networks/*.bif.gz in it. Each time is the least CPU time of several turns, taken
alternately in one process, from an unpacked file to a network. The last table shows what each
special path for networks and case files buys.
"""

import gzip
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from math import inf
from pathlib import Path
from timeit import repeat
from unittest import mock
from unittest.mock import patch

import numpy as np
import pyagrum

import abduce
from abduce import storage
from abduce.io.cases import columns, grid, reader, writer
from abduce.io.formats import bif as bif_reader
from abduce.io.language import labels, parser
from abduce.io.language.kinds import gate as gates
from abduce.io.language.kinds import table as tables
from tests import oracle, synthetic
from tests.benchmarks.tables import heading, number, row

LARGE = ["munin", "barley", "diabetes"]
"""For the other formats, beside a random network whose 17-digit numbers never repeat."""
QMR_YARDSTICK = "diabetes"


def by_pyagrum(path):
    pyagrum.loadBN(str(path))


def race(*entries):
    """Milliseconds for each pair of a loader and a file; infinite if the file is refused."""
    best = [inf] * len(entries)
    turns = 3 if entries[0][1].stat().st_size > 100_000 else 40
    for _ in range(turns):
        for at, (load, path) in enumerate(entries):
            start = time.process_time()
            try:
                load(path)
            except pyagrum.GumException:
                continue
            best[at] = min(best[at], 1000 * (time.process_time() - start))
    return best


def kilobytes(path):
    return number(path.stat().st_size / 1000)


def bif_and_kb(files):
    title = "BIF, and the same network as .kb (ms; ratios are our time over pyAgrum's for the BIF)"
    heading(title, "network", "kB", "pyAgrum", "BIF", "ratio", ".kb", "ratio")
    for bif in files:
        storage.save(storage.load(bif), kb := bif.with_suffix(".kb"))
        theirs, *ours = race((by_pyagrum, bif), (storage.load, bif), (storage.load, kb))
        cells = [number(each) for time_taken in ours for each in (time_taken, time_taken / theirs)]
        row(bif.stem, kilobytes(bif), number(theirs), *cells)


def other_formats(files):
    title = "The other formats, as abduce writes them (ms; pyAgrum reads NET in place of DNE)"
    heading(title, "file", "kB", "pyAgrum", "abduce", "ratio")
    for bif in files:
        network = storage.load(bif)
        for ending in (".bifxml", ".net", ".xdsl", ".uai", ".dne"):
            storage.save(network, path := bif.with_suffix(ending))
            twin = path.with_suffix(".net") if ending == ".dne" else path
            theirs, ours = race((by_pyagrum, twin), (storage.load, path))
            row(path.name, kilobytes(path), *map(number, (theirs, ours, ours / theirs)))


def qmr_sized(yardstick):
    title = f"The QMR-sized knowledge base (ms; pyAgrum reads {yardstick.name})"
    heading(title, "file", "kB", "pyAgrum", "abduce", "ratio")
    storage.save(synthetic.qmr(), path := yardstick.with_name("qmr.kb"))
    theirs, ours = race((by_pyagrum, yardstick), (storage.load, path))
    row(path.name, kilobytes(path), *map(number, (theirs, ours, ours / theirs)))


def by_sorting(keys):
    return np.unique(keys, return_index=True, return_inverse=True)[:0:-1]


def column_by_column(given):
    return (np.array([*each.states, ""], object).take(each.codes).tolist() for each in given)


def special_paths(network_file):
    folder, network = network_file.parent, storage.load(network_file)
    cases, rng = abduce.sample(network, 30_000), np.random.default_rng(0)
    level = abduce.loads("variable A: real\ngaussian A: 0 sd 1\nvariable B\nprior B: 0.5")
    for name, table in {
        "cases": cases,
        "readings": {"A": rng.normal(size=30_000)},
        "notes": {"A": [f"{'so and so ' * (at % 30)}x" for at in range(30_000)]},
        "wide": {f"V{at}": ["yes", "no"] * 600 for at in range(1500)},
    }.items():
        abduce.write_cases(table, folder / f"{name}.csv")
    out, target = folder / "out.csv", network.order[0]
    score = partial(abduce.score_file, output=out, replace=True)
    lists = {name: list(column) for name, column in cases.items()}
    jobs = {
        "load": partial(storage.load, network_file),
        "read cases": partial(abduce.read_cases, folder / "cases.csv"),
        "read long cells": partial(abduce.read_cases, folder / "notes.csv"),
        "read 1,500 columns": partial(abduce.read_cases, folder / "wide.csv"),
        "write cases": partial(abduce.write_cases, cases, out, replace=True),
        "score cases": partial(score, network, folder / "cases.csv", target),
        "score readings": partial(score, level, folder / "readings.csv", "B"),
        "score lists": partial(abduce.score, network, lists, target),
    }

    def milliseconds(job):
        return number(1000 * min(repeat(jobs[job], timer=time.process_time, number=1)))

    title = f"CPU ms with each special path, and without ({network_file.stem}, 30,000 cases)"
    heading(title, "Path", "Job", "With", "Without")
    for path, job, owner, name, off in (
        ("Regular BIF rows", "load", bif_reader, "_read_regular", lambda *_: False),
        ("Splitting with arrays", "read cases", grid, "_split_regular", lambda *_: None),
        ("Comparing cells as words", "read cases", grid, "_LONGEST_BY_WORDS", -1),
        ("Long cells as bytes", "read long cells", grid, "_LONGEST_BY_WORDS", inf),
        ("Hashing, not sorting", "read cases", grid, "distinct", by_sorting),
        ("Searching by words", "read cases", grid.Grid, "holds", lambda g, text: text in g.data),
        ("Larger chunks", "read 1,500 columns", reader, "_BYTES_A_COLUMN", 0),
        ("Neighbours joined once", "write cases", writer, "_pieces", column_by_column),
        ("Rows as written", "score cases", grid.Grid, "as_written", lambda _: None),
        ("Plain numbers", "score readings", grid.Grid, "numbers", lambda *_: None),
        ("Objects by address", "score lists", columns, "_SAMPLE", 1),
    ):
        with mock.patch.object(owner, name, off):
            without = milliseconds(job)
        row(path, job, milliseconds(job), without)


def with_patches(*patches):
    def load(path):
        with ExitStack() as stack:
            for each in patches:
                stack.enter_context(each)
            storage.load(path)

    return load


def shortcuts(files):
    no_bulk = (
        patch.object(each, "read_plain_block", side_effect=ValueError) for each in (tables, gates)
    )
    uncached = (
        patch.object(parser, name, getattr(parser, name).__wrapped__)
        for name in ("_head_builder", "_entry_builder")
    )
    ways = {
        "as it is": storage.load,
        "no block read in bulk": with_patches(*no_bulk),
        "each statement given to textX": with_patches(*uncached),
        "garbage collected meanwhile": with_patches(patch("gc.disable")),
    }
    heading("What the .kb reader's shortcuts buy (ms)", "file", *ways)
    for path in files:
        row(path.name, *map(number, race(*((load, path) for load in ways.values()))))


def general_lines(files):
    """The writer nests lines with `*`, where a single `otherwise` would be simpler."""
    heading("Lines of tables, as .kb", "network", "combinations", "one `otherwise`", "as written")
    for path in files:
        with patch.object(labels, "few", wraps=labels.few) as few:
            storage.dumps(storage.load(path))
        blocks = [call.args[0] for call in few.call_args_list]
        counts = [
            (each.size, each.size + 1 - np.bincount(each.ravel()).max(), len(labels.few(each)))
            for each in blocks
        ]
        row(path.stem, *(f"{total:,}" for total in np.sum(counts, axis=0)))


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        files = []
        for packed in Path(sys.argv[1], "networks").glob("*.bif.gz"):
            files.append(Path(scratch, packed.stem))
            files[-1].write_bytes(gzip.decompress(packed.read_bytes()))
        if not files:
            sys.exit(__doc__)
        files.sort(key=lambda path: path.stat().st_size)
        named = {path.stem: path for path in files}
        bif_and_kb(files)
        dense = oracle.random_network(1, 300, gates=0, zeros=0, most_parents=5, most_states=5)
        storage.save(dense, random := Path(scratch, "random.bif"))
        other_formats([*(named[name] for name in LARGE if name in named), random])
        qmr_sized(named.get(QMR_YARDSTICK, files[-1]))
        large = [named[name].with_suffix(".kb") for name in ("munin", "link") if name in named]
        shortcuts([*large, Path(scratch, "qmr.kb")])
        general_lines(named[name] for name in ("link", "pathfinder") if name in named)
        special_paths(named.get("alarm", files[0]))


if __name__ == "__main__":
    main()
