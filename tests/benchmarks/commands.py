"""Every command through Python, the shell and the server, and every job, as the input grows."""

import argparse
import gc
import json
import os
import random
import re
import resource
import signal
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import chdir, contextmanager
from functools import partial
from itertools import chain
from math import inf
from pathlib import Path
from threading import Thread
from time import process_time

import uvicorn

import abduce
from abduce.shell import COMMANDS, Session, transcripts
from abduce.support.errors import AbduceError
from abduce.web import cases, server
from tests.benchmarks.tables import heading, number, row
from tests.web.client import Client

SIZES = "10", "100", "1000"
REAL = {"engine_diagnosis": "xdsl/engine_diagnosis_zh.xdsl", "tcc4e": "uai/tcc4e.uai"}
NOTICED = 200
"""Milliseconds. The commands that are always quicker share one row."""

# By kind of network, each line beside its call. F and G are faults, S is seen, and T is not.
LINES = {
    "plain": {
        "observe {T} = {t}": "observe(T, t)",
        "undo": "undo()",
        "evidence": "evidence()",
        "query {F}": "query(F)",
        "P({F} = {f}, {G} = {g})": "probability({F: f, G: g})",
        "joint {F}, {G}": "joint(F, G)",
        "beliefs": "beliefs()",
        "save s.consult replace": None,
        "run s.consult": None,
        "why {F}": "why(F)",
        "why {F} vs {G}": "why(F, vs=G)",
        "why {F} in full": "why(F).to_json()",
        "independent {F}, {T}": "independent(F, T)",
        "expect {F} = {f} >= 0": "expect_bound(F, f, '>=', 0)",
        "diagnose {about}": "diagnose(about)",
        "next {about}": "next(about)",
        "mpe 3": "mpe(3)",
        "map {F}, {G}": "map(F, G)",
        "conflict": "conflict()",
        "coverage {F} samples 10": "coverage(F, samples=10)",
        "show": "show()",
        "graph": "graph()",
        "graph g.svg replace": "graph('g.svg', replace=True)",
        "sensitivity {F} = {f}": "sensitivity(F, f)",
        "engine": "engines()",
        "report r.html replace {on}": "report('r.html', about, replace=True)",
        "retract {S}": "retract(S)",
        "reload": None,
        "reset": "reset()",
        "do {F} = {f}": "do(F, f)",
        "load {path}": None,
    },
    "repairs": {
        "importance O0": "importance('O0')",
        "formula {F}": "formula(F)",
        "bounds {F}": "bounds(F)",
        "set wear = 0.02": "set('wear', 0.02)",
        "plan": "plan()",
        "repair {F}": "repair(F)",
        "again {S} = {s}": "again(S, s)",
        "consult": "troubleshoot().question",
    },
    "tree": {"messages": "messages()"},
    "decision": {"decide": "decide()"},
    "time": {"step": "step()", "feed log.csv": "feed('log.csv')", "history A0": "history('A0')"},
}
PAGES = {"report": "/report", "save": "/consultation"}
"""The server writes no file, but offers these as downloads."""
JOBS = (
    "check plain.kb",
    "fmt plain.kb",
    "convert plain.kb n.xdsl",
    "convert n.xdsl n.kb",
    "diff plain.kb tree.kb",
    "sample plain.kb -n 10000 -o c.csv",
    "score plain.kb c.csv --target A0 -o s.csv",
    "learn c.csv --kb plain.kb -o numbers.kb",
    "learn c.csv -o links.kb",
    "evaluate plain.kb c.csv --target A0",
    "replay s.consult",
)


def plant(size, kind, seed):
    """Units of two faults, three conditions and five tests. Each is fed by an earlier one."""
    draw, count = random.Random(seed), size // 10
    lines = ["parameter wear = 0.01 in 0.005 .. 0.03", "variable Down { complaint; cost 1 }"]

    def gate(name, causes, options="", low=0.6):
        links = "".join(f"{each}: {draw.uniform(low, 0.99):.2f}; " for each in causes)
        lines.extend([f"variable {name} {options}", f"noisy-or {name} {{ {links}leak: 0.002 }}"])

    for at in range(count):
        a, b, x, y, out = (f"{letter}{at}" for letter in "ABXYO")
        for fault, prior in (a, "wear"), (b, f"{draw.uniform(0.002, 0.02):.4f}"):
            lines.append(f"variable {fault} {{ fault; repair {draw.randint(10, 200)} }}")
            lasts = kind == "time" and fault in ("A0", "B0")
            lines.append(f"{'initial ' * lasts}prior {fault}: {prior}")
            lines += [f"table {fault} given previous {fault} {{ yes: 0.99; no: 0.01 }}"] * lasts
        gate(x, [a, f"O{draw.randrange(at)}"] if at else [a])
        gate(y, [b] if kind == "tree" else [a, b])
        gate(out, [x, y])
        for n, cause in enumerate((a, b, x, y, out)):
            causes = [cause] if kind == "tree" or n < 3 else [cause, draw.choice((a, b, x))]
            gate(f"T{at}_{n}", causes, f"{{ cost {draw.randint(1, 30)} }}")
    outputs = "; ".join(f"O{at}: 0.9" for at in range(count)[-1 if kind == "tree" else 0 :: 3])
    lines.append(f"noisy-or Down {{ {outputs}; leak: 0.001 }}")
    if kind == "decision":
        lines.append("decision Swap: yes, no")
        lines.append("utility Loss given Swap, A0 { yes, *: -9; no, yes: -99; no, no: 0 }")
    return "\n".join(lines) + "\n"


def story(path, seed):
    """A simulated case, with the complaint if there is one: a finding for each ten variables."""
    network, draw = abduce.load(path), random.Random(seed)
    drawn = abduce.sample(abduce.load("plain.kb") if path.suffix == ".kb" else network, 500, seed)
    variables, names = network.variables, [n for n in network.present if n != "Swap"]
    at = list(drawn["Down"].codes).index(0) if "Down" in names else 0
    truth = {name: variables[name].states[drawn[name].codes[at]] for name in names}
    tests = [name for name in names if not network.children[name] and name != "Down"]
    unseen, *seen = draw.sample(tests, min(len(tests), 1 + len(names) // 10))
    faults = [name for name in names if variables[name].faults]
    suspects = faults or [name for name in names if not network.parents[name]]
    first, second, *_ = sorted(suspects, key=lambda name: truth[name] != "yes")
    cast = {"F": first, "G": second, "S": seen[0], "T": unseen}
    cast |= {letter.lower(): truth[name] for letter, name in cast.items()}
    Path("log.csv").write_text(f"{unseen}\n" + "no\n?\nyes\n?\n" * 25)
    findings = {name: truth[name] for name in ["Down"] * ("Down" in names) + seen}
    return findings, cast | {"about": [] if faults else suspects, "path": path}


def spelt(line, cast):
    about = ", ".join(f'"{name}"' for name in cast["about"])
    quoted = {key: f'"{each}"' for key, each in cast.items()}
    return line.format_map(quoted | {"about": about, "on": about and f"about {about}"})


def in_python(path, findings, cast, calls):
    case = abduce.Consultation(abduce.load(path))
    case.observe(findings), case.beliefs()
    yield from (
        (line, partial(eval, f"case.{call}", {"case": case, **cast}))
        for line, call in calls.items()
        if call
    )


def entering(findings):
    return "observe " + ", ".join(f'"{name}" = "{state}"' for name, state in findings.items())


def in_shell(path, findings, cast, lines):
    session = Session(COMMANDS)

    def say(line):
        exchange = session.execute(line)
        if isinstance(exchange.outcome, AbduceError):
            raise exchange.outcome
        transcripts.output_of(exchange)

    say(f'load "{path}"'), say(entering(findings))
    yield from ((line, partial(say, spelt(line, cast))) for line in lines)


def in_server(path, findings, cast, lines):
    def ask(route, **asked):
        body = json.dumps(asked).encode() if asked else None
        _, reply = user.send(f"/api/cases/{user.case}{route}", body)
        if reply.startswith(b"{") and (error := json.loads(reply).get("error")):
            raise AbduceError(error["code"], error["message"])

    with served(path) as user:
        ask("", command=entering(findings))
        if "beliefs" in lines:
            yield "the Network screen", partial(ask, "/network", around="")
        for line in lines:
            if (name := command(line)) in PAGES:
                yield line, partial(ask, PAGES[name])
            elif "replace" not in line and name not in ("run", "reload", "load", "feed"):
                yield line, partial(ask, "", command=spelt(line, cast))
        if "plan" in lines:
            yield "the Guided screen", partial(ask, "/guide")


@contextmanager
def served(path):
    """In a thread, so that this process's clock counts its work."""
    app = server.application(cases.Cases(cases.KnowledgeBase(path)), "token", "127.0.0.1")
    own = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        (thread := Thread(target=own.run, args=[[listener]], daemon=True)).start()
        user = Client(f"http://127.0.0.1:{listener.getsockname()[1]}/?token=token")
        yield user
        user.close()
        own.should_exit = True
        thread.join()


def milliseconds(call, cap):
    """Of CPU; or `over` the cap, or `refused`."""
    gc.collect()  # Or what earlier calls left lands on some quick one.
    start = process_time()
    signal.setitimer(signal.ITIMER_REAL, cap)
    try:
        call()
    except KeyboardInterrupt:
        return inf
    except AbduceError as refusal:
        return inf if "seconds" in refusal.message else -1
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return 1e3 * (process_time() - start)


def job_milliseconds(line, cap):
    main = "import sys, abduce.cli; sys.exit(abduce.cli.main())"
    start = sum(os.times()[2:4])
    done = subprocess.run(
        [sys.executable, "-c", main, *line.split()],
        capture_output=True,
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_CPU, (cap, cap)),
    )
    if done.returncode < 0:
        return inf
    return -1 if b"error" in done.stderr else 1e3 * (sum(os.times()[2:4]) - start)


def consultations(name, folder, seed, cap):
    """For each line, its times in the three interfaces."""
    times = defaultdict(lambda: [None] * 3)
    for kind in ["plain"] if name in REAL else LINES:
        path = folder / "formats" / REAL[name] if name in REAL else Path(f"{kind}.kb")
        if name not in REAL:
            path.write_text(plant(int(name), kind, seed))
        findings, cast = story(path, seed)
        for at, interface in enumerate((in_python, in_shell, in_server)):
            gc.set_threshold(700 if interface is in_python else 500_000)  # As `abduce` sets it.
            for line, call in interface(path, findings, cast, LINES[kind]):
                # The server keeps to the cap by itself.
                times[line][at] = milliseconds(call, cap * (interface is not in_server))
    return times


def cell(times):
    words = {inf: "over", -1: "refused", None: "–"}
    return " / ".join(words.get(each) or number(max(round(each), 1)) for each in times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with formats/ in it")
    parser.add_argument("--inputs", nargs="+", default=[*SIZES, *REAL])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cap", type=int, default=20, help="seconds for each call")
    parser.add_argument("--all", action="store_true", help="a row for every command")
    arguments = parser.parse_args()
    untimed = COMMANDS.keys() - set(map(command, chain(*LINES.values())))
    assert untimed == {"help", "quit", "resume"}, untimed
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    cases.LONGEST_WORK = cap = arguments.cap
    folder, times, jobs = arguments.folder.absolute(), {}, {}
    for at, name in enumerate([SIZES[0], *arguments.inputs]):  # The first pays for the imports.
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            os.environ["XDG_STATE_HOME"] = scratch
            found = consultations(name, folder, arguments.seed, cap)
            gc.freeze()  # That keeps the collections short.
            if at:
                times[name] = found
            if name in SIZES[1:]:
                jobs[name] = {line: job_milliseconds(line, 3 * cap) for line in JOBS}
    lines = dict.fromkeys(line for each in times.values() for line in each)
    heading("CPU ms in Python / shell / server, by the number of variables", "Command", *times)
    quick = []
    for line in lines:
        own = [each[line] for each in times.values()]
        if arguments.all or any(not 0 <= (each or 0) < NOTICED for each in chain(*own)):
            row(title(line), *map(cell, own))
        else:
            quick.append(line)
    if quick:
        slowest = (
            [max(each[line][at] or 0 for line in quick) for at in range(3)]
            for each in times.values()
        )
        row(f"The slowest of {len(quick)} others", *map(cell, slowest))
    heading("CPU ms from start to exit", "Job", *jobs)
    for line in JOBS if jobs else ():
        row(f"`{line}`", *(cell([each[line]]) for each in jobs.values()))


def command(line):
    return re.match(r"\w+", line)[0]


def title(line):
    plain = re.sub(r" replace| = {.}| {[a-z]+}|[{}]", "", line)
    return line if line.startswith("the ") else f"`{plain}`"


if __name__ == "__main__":
    main()
