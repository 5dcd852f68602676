"""`abduce serve satellite`: from a click to new beliefs in Chromium, and many users at once."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from time import perf_counter

import numpy as np

import abduce
from abduce.support.errors import ImpossibleEvidence
from tests.benchmarks.tables import heading, number, row
from tests.web.client import Client
from tests.web.conftest import OFFLINE

KB = "satellite"
CLICK = """async ([name, state]) => {
  const button = document.querySelector(`[aria-label^="${name} = ${state} "]`);
  const redrawn = new Promise((done) =>
    new MutationObserver(done).observe(button, { attributeFilter: ["aria-pressed"] }));
  const start = performance.now();
  button.click();
  await redrawn;
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""
SPECIAL_PATHS = {
    "Requests in order of arrival": "server._QUICK = 0",
    "Shared plans": "cases.KnowledgeBase.lend_plans = lambda *_: None",
    "Adding to the file": "cases.ServedCase._written = property(lambda _: None, lambda *_: None)",
    "Remembered places": "network._places = network._places.__wrapped__",
    "Remembered priors": "network._priors.setdefault = lambda *_: {}",
}
"""Each with the line that switches it off."""


@contextmanager
def served(kb, change="pass"):
    with tempfile.TemporaryDirectory() as folder:
        main = "import sys, abduce.cli; from abduce.web import cases, network, server;"
        main += f" {change}; sys.exit(abduce.cli.main())"
        command = [sys.executable, "-c", main, "serve", kb, "--port", "0", "--no-browser"]
        environment = {**os.environ, "XDG_STATE_HOME": folder}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as own:
            try:
                yield own.stdout.readline().strip()
            finally:
                own.kill()


def script(network, seed, length):
    """Random findings, each with all the beliefs that a consultation of its own then has."""
    draw, case, steps = random.Random(seed), abduce.Consultation(network), []
    signs = [name for name, effects in network.children.items() if not effects]
    for name in draw.sample(signs, length):
        for state in draw.sample(network.variables[name].states, network.sizes[name]):
            try:
                case.observe(name, state)
            except ImpossibleEvidence:
                continue
            steps.append((name, state, dict(case.beliefs())))
            break
    return steps


def clicks(address, steps):
    """Until the frame with the new bars is painted. Each finding is set, and later cleared."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(address + "#network")
        page.wait_for_selector(".net-node")
        times = []
        for name, state, _ in steps + steps:
            page.wait_for_timeout(250)
            times.append(page.evaluate(CLICK, [name, state]))
        return times


def crowd(address, scripts, ask):
    """All start together and never pause. Gives the milliseconds, and the wrong answers."""
    together = threading.Barrier(len(scripts))

    def consult(steps):
        user, done = Client(address), []
        drawn = user.post("/network")["key"]
        together.wait()
        for name, state, right in steps:
            start = perf_counter()
            beliefs = ask(user, f"observe {name} = {state}", drawn)
            done.append((1000 * (perf_counter() - start), beliefs, right))
        user.close()
        return done

    with ThreadPoolExecutor(len(scripts)) as pool:
        done = [each for own in pool.map(consult, scripts) for each in own]
    wrong = sum(
        any(abs(beliefs[n][s] - p) > 1e-9 for n in right for s, p in right[n].items())
        for _, beliefs, right in done
    )
    return [each[0] for each in done], wrong


def by_commands(user, line, drawn):
    user.run(line)
    return user.run("beliefs")["beliefs"]


def as_the_page(user, line, drawn):
    user.run(line)
    nodes = user.post("/network", drawn=drawn)["nodes"]
    return {node["name"]: {e["state"]: e["probability"] for e in node["states"]} for node in nodes}


def with_diagnosis(user, line, drawn):
    user.run(line)
    assert "error" not in user.run("diagnose")
    return user.run("beliefs")["beliefs"]


@contextmanager
def slow_question(address, finding):
    user = Client(address)
    user.run("observe {} = {}".format(*finding)), user.run("engine gibbs samples 100000000")
    asked = b'{"command": "beliefs"}'
    headers = {"Authorization": f"Bearer {user.token}"}
    user.connection.request("POST", f"/api/cases/{user.case}", asked, headers)
    yield
    user.close()


def report(title, times, wrong="–"):
    row(title, len(times), wrong, *map(number, np.percentile(times, [50, 95, 100])))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=50)
    parser.add_argument("--findings", type=int, default=6, help="for each user")
    parser.add_argument(
        "--kb", default=KB, help="remembered priors tell on a costly one, as barley"
    )
    parser.add_argument("--paths", action="store_true", help="also do without each special path")
    arguments = parser.parse_args()
    network, users = abduce.load(kb := arguments.kb), arguments.users
    scripts = [script(network, seed, arguments.findings) for seed in range(users)]
    finding = scripts[0][0][:2]
    columns = "", "Findings", "Wrong", "Median", "95th percentile", "Slowest"
    heading("Milliseconds from a finding to all the new beliefs", *columns)
    with served(kb) as address:
        if shutil.which("chromium"):
            report("A click in Chromium", clicks(address, script(network, -1, 15)))
        report(f"{users} users: `observe`, `beliefs`", *crowd(address, scripts, by_commands))
        report(f"{users} users: the Network screen's calls", *crowd(address, scripts, as_the_page))
        report(f"{users} users: `diagnose` as well", *crowd(address, scripts, with_diagnosis))
        with slow_question(address, finding):
            report("1 user beside an endless question", *crowd(address, scripts[:1], as_the_page))
    if arguments.paths:
        heading("The Network screen's calls, without each special path", *columns)
        for path, change in {"With all": "pass", **SPECIAL_PATHS}.items():
            with served(kb, change) as address:
                report(path, *crowd(address, scripts, as_the_page))


if __name__ == "__main__":
    main()
