"""This tree beside another release, on the jobs that the first release's benchmarks time.

RELEASE is a folder with that release's source, as from `git archive`. The inputs are made once.
A worker for each tree takes every job in turn, and the least CPU time of several rounds counts.
"""

import argparse
import compileall
import gc
import gzip
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import chdir
from functools import cache, partial
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from statistics import median
from time import perf_counter, process_time

import numpy as np

import abduce
from tests import oracle, synthetic
from tests.benchmarks import diagnosis, inference, learning, sampling, scale, troubleshooting
from tests.benchmarks.tables import heading, number, row

ALLOWED = 1.1
SMALL_KB_SECONDS = 0.1
"""What a .kb file may take to load, whatever the other release takes."""
SCORED = {"barley": 1500, "munin1": 1000, "diabetes": 2000, "link": 4000, "pathfinder": 70_000}
"""As many cases as take a second, where that is not all of them."""

# What the workers run, each with its own tree's `abduce` and `tests`. A job yields labels,
# each with a time, or with the times of its parts.


def timed(job, *arguments, **settings):
    def clock():
        return process_time() + sum(getrusage(RUSAGE_CHILDREN)[:2])

    start = clock()
    job(*arguments, **settings)
    return clock() - start


@cache
def loaded(source):
    made = {"QMR": synthetic.qmr, "layers": synthetic.three_layers}
    made["grid"] = partial(synthetic.grid, 40)
    return made.get(source, partial(abduce.load, source))()


def opened(source, findings, *engine):
    case = abduce.Consultation(loaded(source))
    case.use_engine(*engine)
    case.observe(findings)
    return case


def consulting(path, findings):
    def step(finding):
        case.observe(*finding)
        beliefs = case.beliefs()
        return [beliefs[name] for name in network.variables]

    network, start = abduce.load(path), process_time()
    case = abduce.Consultation(network)
    planning, steps = process_time() - start, [timed(step, each) for each in findings.items()]
    yield ", one more finding", median(steps)
    yield ", plan and ten findings", [planning, *steps]


def scoring(path, columns, target):
    yield "", timed(abduce.score, abduce.load(path), columns, [target])


def asking(source, cases, command):
    """Each call is the first on its case, and is shown as text."""

    def shown(case, arguments):
        return str(getattr(case, command)(*arguments))

    yield "", [timed(shown, opened(source, seen), names) for seen, names in cases]


def computing(source, findings, command, names, *engine):
    yield "", timed(getattr(opened(source, findings, *engine), command), *names)


def explaining_in_full(source, cases):
    """The first release has no short account, and no `full`."""

    def shown(case, subject):
        return str(case.why(*subject, **{"full": True} if has_account else {}))

    has_account = "full" in abduce.Consultation.why.__code__.co_varnames
    yield "", [timed(shown, opened(source, seen), subject) for seen, subject in cases]


def observing(source, findings):
    """The first release works out the beliefs that moved for the text, but not for JSON."""

    def shown(finding):
        change = case.observe(*finding)
        return str(change), change.to_json()

    case = abduce.Consultation(loaded(source))
    yield "", [timed(shown, each) for each in findings.items()]


def troubleshooting_by(order, path, worlds):
    case = abduce.Consultation(loaded(path))
    trial = partial(troubleshooting.troubleshoot, choose=troubleshooting.by_next, rng=None)
    trial = troubleshooting.interview if order == "consult" else trial
    yield "", [timed(trial, case, world) for world in worlds]


def loading(path):
    yield "", timed(abduce.load, path)


def saving(source, path):
    yield "", timed(abduce.save, loaded(source), path)


def drawing(path, count):
    yield "", timed(abduce.sample, loaded(path), count)


def searching(cases, search):
    yield "", timed(abduce.learn_structure, cases_in(cases), search=search)


def fitting(path, cases):
    yield "", learning.our_em(loaded(path), cases_in(cases))[0]


def running(*arguments):
    command = [sys.executable, "-c", "import sys, abduce.cli; sys.exit(abduce.cli.main())"]
    yield "", timed(subprocess.run, [*command, *arguments], check=True, capture_output=True)


cases_in = cache(abduce.read_cases)


def serve():
    while sys.stdin.buffer.peek():
        job, arguments = pickle.load(sys.stdin.buffer)
        gc.freeze()  # what earlier jobs left is not this one's to search
        with tempfile.TemporaryDirectory() as outputs, chdir(outputs):
            pickle.dump(dict(globals()[job](*arguments)), sys.stdout.buffer)
        sys.stdout.flush()
        gc.collect()


# The inputs, as files and plain data. Each part yields a title, a job and its arguments.


def states(findings):
    return {name: finding.state for name, finding in findings.items()}


def written(cases, path):
    abduce.write_cases(cases, path)
    return path


def inference_jobs(paths, scratch, release):
    for name, path in paths.items():
        job, variables = inference.make_job(path, 0), list(loaded(path).variables.values())
        findings = {variables[at].name: variables[at].states[s] for at, s in job["findings"]}
        yield name, consulting, path, findings
        codes = np.frombuffer(job["cases"], np.int16).reshape(-1, len(job["observed"]))
        columns = {
            variables[at].name: np.array([*variables[at].states, None])[column].tolist()
            for at, column in zip(job["observed"], codes[: SCORED.get(name)].T, strict=True)
        }
        yield f"{name}, `score`", scoring, path, columns, variables[job["target"]].name
        target = variables[job["target"]].name
        yield f"{name}, one query", computing, path, findings, "query", [target]


def diagnosis_jobs(paths, scratch, release):
    satellite = scratch / "kb" / "satellite.kb"
    sources = {"satellite": satellite, **{name: paths[name] for name in diagnosis.PUBLIC}}
    for name, source in {**sources, "QMR": "QMR"}.items():
        network, is_large = loaded(source), source == "QMR"
        draw = synthetic.qmr_case if is_large else diagnosis.ten_findings
        cases = [states(draw(network, seed)) for seed in range(2 if is_large else diagnosis.CASES)]
        targets = diagnosis.subjects(network)
        risen = [diagnosis.most_risen(opened(source, seen), targets) for seen in cases]
        for command in diagnosis.COMMANDS[: -1 if is_large else None]:
            names = [targets if command in ("next", "diagnose") else ()] * len(cases)
            names = risen if command in ("why", "sensitivity") else names
            yield f"{name}, `{command}`", asking, source, [*zip(cases, names, strict=True)], command
        yield (
            f"{name}, `why in full`",
            explaining_in_full,
            source,
            [*zip(cases, risen, strict=True)],
        )
        if not is_large:
            yield f"{name}, `observe`, as text and JSON", observing, source, cases[0]
            yield f"{name}, `report`", computing, source, cases[0], "report", ["report.html"]
    worlds = troubleshooting.complaints(loaded(satellite), 5)
    for order in "next", "consult":
        yield f"troubleshooting by `{order}`", troubleshooting_by, order, satellite, worlds


def loading_jobs(paths, scratch, release):
    dense = oracle.random_network(1, 300, gates=0, zeros=0, most_parents=5, most_states=5)
    abduce.save(dense, scratch / "random.bif")
    for name in *paths, "random", "QMR":
        bif, endings = scratch / f"{name}.bif", [".kb"] * (name != "random")
        if name in paths:
            bif.write_bytes(gzip.decompress(paths[name].read_bytes()))
            yield bif.name, loading, bif
        if name in ("munin", "barley", "diabetes", "random"):
            endings += [".bifxml", ".net", ".xdsl", ".uai", ".dne"]
        for path in map(bif.with_suffix, endings):
            release(saving, name if name == "QMR" else bif, path)
            yield path.name, loading, path


def sampling_jobs(paths, scratch, release):
    for name in sampling.SPEED:
        path, count = paths[name], sampling.CASES
        yield f"{name}, `sample`", drawing, path, count
        query = states(sampling.typical_findings(loaded(path))), "beliefs", []
        yield f"{name}, weighting", computing, path, *query, "likelihood-weighting", count
    for name, count in ("alarm", 1000), ("alarm", 10**6), ("andes", 10**5):
        command = "sample", paths[name], "-n", str(count), "-o", "out.csv"
        yield f"{name}, `abduce sample -n {count}`", running, *command
    for name, count in sampling.UNLIKELY.items():
        query = states(sampling.unlikely_findings(loaded(paths[name]), count, 0)), "beliefs", []
        yield f"{name}, adaptive", computing, paths[name], *query, "adaptive", 500_000
    corner = {name: loaded("grid").variables[name].states[0] for name in ("X20_20", "X39_39")}
    many = states(synthetic.qmr_case(loaded("QMR"), 0, 40))
    for source, findings, asked in ("grid", corner, ["X38_38"]), ("QMR", many, ["D0"]):
        commands = {"query": asked, "beliefs": [], "diagnose": asked * (source == "grid")}
        for command, names in commands.items():
            yield f"{source}, `{command}` estimated", computing, source, findings, command, names


def learning_jobs(paths, scratch, release):
    for name in learning.NETWORKS:
        path, network = paths[name], loaded(paths[name])
        cases = written(abduce.sample(network, learning.CASES, 1), scratch / f"{name}.csv")
        for search in "hill-climbing", "tabu":
            yield f"{name}, {search}", searching, cases, search
        for count in [500] * (name == "alarm") + [learning.CASES]:
            cases = written(learning.with_gaps(network, count, 1), scratch / f"{name}{count}.csv")
            yield f"{name}, EM on {count:,}", fitting, path, cases
    cases = written(abduce.sample(loaded(paths["alarm"]), 10**6, 1), scratch / "million.csv")
    command = "learn", cases, "-o", "out.kb"
    yield "`abduce learn`, links and numbers", running, *command
    yield "`abduce learn`, numbers", running, *command, "--kb", paths["alarm"]


def scale_jobs(paths, scratch, release):
    for name, count in ("alarm", 10**5), ("alarm", 10**6), ("andes", 10**4):
        network, path = loaded(paths[name]), scratch / f"leaves{count}.csv"
        cases = abduce.sample(network, count)
        written({leaf: cases[leaf] for leaf in sampling.leaves(network, 0)}, path)
        command = "score", paths[name], path, "--target", network.order[0]
        yield f"{name}, `abduce score` of {count:,}", running, *command, "-o", "out.csv"
    faults = diagnosis.subjects(loaded("QMR"))
    for seed in range(5):
        findings = states(synthetic.qmr_case(loaded("QMR"), seed))
        yield f"QMR, faults of case {seed}", computing, "QMR", findings, "beliefs", faults
    yield "QMR, one query", computing, "QMR", findings, "query", ["D0"]
    for present in 5, 10, 15:
        findings = scale.some_present(loaded("layers"), present)
        yield f"three layers, {present} present", computing, "layers", findings, "beliefs", faults


def startup_jobs(paths, scratch, release):
    car, satellite = scratch / "kb" / "car.kb", scratch / "kb" / "satellite.kb"
    yield "a query on `car`", running, car, "-c", "query Battery given NoStart"
    yield "`why` on `car`", running, car, "-c", "observe NoStart", "-c", "why TankEmpty"
    yield "`check` on `satellite`", running, "check", satellite
    yield "all beliefs of munin, as JSON", running, paths["munin"], "--json", "-c", "beliefs"


PARTS = {
    name.removesuffix("_jobs"): part for name, part in globals().items() if name.endswith("_jobs")
}


def worker(tree):
    compileall.compile_dir(tree / "shell", quiet=1)
    settings = {"PYTHONPATH": f"{tree / 'shell'}{os.pathsep}{tree}", "PYTHONHASHSEED": "0"}
    process = subprocess.Popen(
        [sys.executable, "-P", __file__, "--serve"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | settings | {"OPENBLAS_NUM_THREADS": "1"},
    )

    def run(job, *arguments):
        pickle.dump((job.__name__, arguments), process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)

    run(loading, "car")  # Its own start is no part of the first job.
    return run


def race(workers, job, arguments, seconds):
    """Each tree's least times. A job that seems too slow gets more rounds, for both."""
    least, rounds, start = defaultdict(lambda: [np.inf, np.inf]), 0, perf_counter()
    while True:
        rounds += 1
        for at in (0, 1) if rounds % 2 else (1, 0):
            for label, taken in workers[at](job, *arguments).items():
                least[label][at] = np.minimum(least[label][at], taken)
        totals = {label: [np.sum(each) for each in both] for label, both in least.items()}
        effort = 3 if any(ours > ALLOWED * theirs for theirs, ours in totals.values()) else 1
        # A long job has one round, and the rest at least two: the first pays for imports.
        if perf_counter() - start > effort * seconds * (1 if rounds > effort else 6):
            return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with networks/ in it")
    parser.add_argument("release", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--only", nargs="+", default=[""], help="words in the names of jobs")
    parser.add_argument("--seconds", type=float, default=0.4, help="of rounds for each job")
    options = parser.parse_args()
    files = sorted(
        options.folder.resolve().glob("networks/*.bif.gz"), key=lambda path: path.stat().st_size
    )
    paths = {path.name.partition(".")[0]: path for path in files}
    workers, slower = [worker(options.release.resolve()), worker(Path(__file__).parents[2])], []
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(options.release / "kb", Path(scratch, "kb"))
        for part in options.parts:
            heading(f"{part.capitalize()}, in CPU ms", "Job", "Release", "This tree", "Ratio")
            for title, job, *arguments in PARTS[part](paths, Path(scratch), workers[0]):
                if not any(word in title for word in options.only):
                    continue
                for label, (theirs, ours) in race(workers, job, arguments, options.seconds).items():
                    row(
                        title + label,
                        number(1e3 * theirs),
                        number(1e3 * ours),
                        f"{ours / theirs:.2f}",
                    )
                    if ours > max(ALLOWED * theirs, SMALL_KB_SECONDS * title.endswith(".kb")):
                        slower.append(f"{title}{label} {ours / theirs:.2f}")
    print(f"\nOver {ALLOWED}:", "; ".join(slower) or "none")


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main()
