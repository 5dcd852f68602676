"""What it costs to follow `plan`, beside the optimum and beside diagnosing first; and its time.

Run as `python -m tests.benchmarks.plans [--problems N] [--failures N] [--networks NAME...]`.
`--settings` does without each setting of the search, on the first network.
"""

import argparse
import copy
import time
from functools import cache
from itertools import combinations
from unittest import mock

import numpy as np

from abduce import storage
from abduce.consult.consultation import Consultation
from abduce.consult.planning import job_of, plan
from abduce.diagnosis import futures, rollout
from abduce.diagnosis.plan import Step
from abduce.io.language.reader import read
from tests.benchmarks import tables
from tests.diagnosis.repair_bound import least_waste
from tests.diagnosis.repair_oracle import Machine, Problem

CONFIDENT = 0.9
PAID_TESTS = 16
"""The bound can search among so many. It gives the results of all cheaper ones free."""
SETTINGS = {
    "As it is": (futures, "CASES", futures.CASES),
    "1,000 cases": (futures, "CASES", 1000),
    "One first test": (rollout, "_FIRST_TESTS", 1),
    "One first repair": (rollout, "_FIRST_REPAIRS", 1),
    "Nothing remembered": (rollout._Rollout, "_weighed", property(lambda _: {}, lambda *_: None)),
}


def failures(network, count):
    """Machines that fail, and that would work with every part repaired."""
    random = np.random.default_rng(0)
    parts = [name for name, each in network.variables.items() if each.repair is not None]
    while count:
        if (machine := Machine(network, random)).fails:
            twin = twin_of(machine)
            for part in set(parts).intersection(machine.faults):
                twin.repair(part)
            if not twin.fails:
                count -= 1
                yield twin_of(machine)


def twin_of(machine):
    return copy.deepcopy(machine, {id(machine.network): machine.network})


def least_cost(machine):
    """Of the repairs, their checks and their setups, for someone who knew the faults."""
    variables, bills = machine.network.variables, []
    check = sum(each.cost for each in variables.values() if each.complaints)
    parts = [name for name in machine.faults if variables[name].repair is not None]
    for chosen in (each for size in range(len(parts)) for each in combinations(parts, size + 1)):
        twin = twin_of(machine)
        for part in chosen:
            twin.repair(part)
        setups = {setup for part in chosen for setup in variables[part].needs}
        if not twin.fails:
            repairs = sum(variables[part].repair + check for part in chosen)
            bills.append(repairs + sum(each.cost for each in setups))
    return min(bills)


def least_wastes(network, machines):
    """For each machine, what any policy must expect to pay on top of `least_cost`."""
    case = Consultation(network)
    job = job_of(case.case)
    by_price = sorted(job.tests, key=lambda name: job.take(Step("test", name), job.paid)[0])
    free = [*job.complaints, *by_price[:-PAID_TESTS]]

    @cache
    def given(results):
        case.reset()
        case.observe(dict(zip(free, results, strict=True)))
        return least_waste(case)

    return [given(tuple(machine[name] for name in free)) for machine in machines]


def by_plan(case):
    return case.plan().step


def diagnosing_first(case):
    """Tests by `next` until a fault reaches 90%, or no test tells anything; then repairs it."""
    job = job_of(case.case)
    if job.due:
        return Step("test", job.due[0])
    if not job.repairs:
        return None
    beliefs, variables = case.beliefs(*job.repairs), case.network.variables
    chance, part = max((sum(beliefs[n][s] for s in variables[n].faults), n) for n in job.repairs)
    tests = [] if chance >= CONFIDENT else [t for t in case.next().tests if t.bits > 1e-4]
    return Step("test", tests[0].variable) if tests else Step("repair", part)


def costs(network, machines, choose):
    """For each machine, the bill, whether it works, and the steps. Complaints are free at first."""
    case = Consultation(network)
    empty, chosen = case.case, cache(lambda history: choose(case))
    for machine in map(twin_of, machines):
        case.case, cost, paid, steps = empty, 0.0, set(), 0
        case.observe({n: machine[n] for n, each in network.variables.items() if each.complaints})
        while not job_of(case.case).works and (step := chosen(tuple(case.case.entries))):
            variable = network.variables[step.variable]
            cost += sum(each.cost for each in variable.needs if each not in paid)
            paid.update(variable.needs)
            steps += 1
            if step.kind == "repair":
                cost += variable.repair
                machine.repair(step.variable)
                case.repair(step.variable)
            else:
                cost += 1 if variable.cost is None else variable.cost
                case.observe(step.variable, machine[step.variable])
        yield cost, not machine.fails, steps


def against_the_optimum(count):
    problems = map(Problem, range(count))
    ratios = [p.cost_of_following(p.case(), p.start) / p.optimum(p.start) for p in problems]
    tables.heading("The cost of following `plan`, over the optimum.", "Problems", "Mean", "Worst")
    tables.row(f"{count}, of 5 faults and 3 tests", f"{np.mean(ratios):.4f}", f"{max(ratios):.4f}")


def against_diagnosis(names, count):
    policies = "Faults known", "No policy under", "Diagnosing first", "`plan`"
    headings = "Network", "With several faults", *policies, "Saved", "At most", "Left failing"
    tables.heading(f"The mean cost to get it working, over {count} failures.", *headings)
    for name in names:
        network = storage.load(name)
        machines = list(failures(network, count))
        floor = np.array([*map(least_cost, machines)])
        bound = floor + least_wastes(network, machines)
        old, new = (np.array([*costs(network, machines, by)]) for by in (diagnosing_first, by_plan))
        bills = floor, bound, old[:, 0], new[:, 0]
        means = (f"{each.mean():.1f} ± {each.std(ddof=1) / count**0.5:.1f}" for each in bills)
        savings = (f"{1 - each.sum() / old[:, 0].sum():.0%}" for each in (new[:, 0], bound))
        several = sum(len(each.faults) > 1 for each in machines)
        left = " and ".join(f"{count - each[:, 1].sum():.0f}" for each in (old, new))
        tables.row(name, several, *means, *savings, left)


def speed():
    tables.heading("One `plan` on satellite, the median of five.", "Case", "Seconds")
    network = storage.load("satellite")
    for service, parts in (
        ("down", ()),
        ("slow", ()),
        ("down", ("NoPower", "Pointing", "LnbDead")),
    ):
        seconds = []
        for _ in range(5):
            case = Consultation(network)
            case.observe("Service", service)
            for part in parts:
                case.repair(part)
                case.observe("Service", service)
            start = time.perf_counter()
            case.plan()
            seconds.append(time.perf_counter() - start)
        tables.row(f"Service = {service}, after {len(parts)} repairs", f"{np.median(seconds):.2f}")


def many_tests(faults=20, tests=400):
    """With too many tests to choose among, branches end early and their cost is overrated."""
    names = [f"F{at}" for at in range(faults)]
    lines = [f"variable {name} {{ fault; repair 30 }}\nprior {name}: 0.01" for name in names]
    lines.append(f"variable Down {{ complaint }}\nnoisy-or Down {{ {': 1; '.join(names)}: 1 }}")
    for at in range(tests):
        lines.append(f"variable T{at} {{ cost {1 + at % 7} }}")
        lines.append(f"noisy-or T{at} {{ F{at % faults}: 0.9; leak: 0.05 }}")
    case = Consultation(read("\n".join(lines)))
    case.observe("Down")
    tables.heading(f"The best plan found among {tests} tests.", "Tests kept", "Expected cost")
    for kept in rollout._MOST_TESTS, tests:
        with mock.patch.object(rollout, "_MOST_TESTS", kept):
            tables.row(kept, f"{plan(case.case).expected_cost:.0f}")


def settings(problems, name, count):
    """Each setting of the simulated search, beside a plainer one."""
    network = storage.load(name)
    machines, small = list(failures(network, count)), list(map(Problem, range(problems)))
    optima = [each.optimum(each.start) for each in small]
    headings = "Setting", "Over the optimum", f"Cost on {name}", "Change", "Steps", "CPU s"
    tables.heading(f"Following `plan` on {problems} problems and {count} failures.", *headings)
    usual = None
    for title, (owner, setting, value) in SETTINGS.items():
        with mock.patch.object(owner, setting, value, create=True):
            paid = [each.cost_of_following(each.case(), each.start) for each in small]
            start = time.process_time()
            bills, _, steps = np.array([*costs(network, machines, by_plan)]).T
        seconds, usual = time.process_time() - start, bills if usual is None else usual
        change = f"{(bills - usual).mean():+.1f} ± {(bills - usual).std(ddof=1) / count**0.5:.1f}"
        ratio = f"{np.divide(paid, optima).mean():.4f}"
        tables.row(
            title, ratio, f"{bills.mean():.1f}", change, f"{steps.mean():.1f}", f"{seconds:.0f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="not needed; every benchmark takes one")
    parser.add_argument("--problems", type=int, default=100)
    parser.add_argument("--failures", type=int, default=300)
    parser.add_argument("--networks", nargs="+", default=["satellite", "station"])
    parser.add_argument("--settings", action="store_true", help="only do without each setting")
    arguments = parser.parse_args()
    if arguments.settings:
        settings(arguments.problems, arguments.networks[0], arguments.failures)
        return
    speed()
    many_tests()
    if arguments.problems:
        against_the_optimum(arguments.problems)
    if arguments.failures:
        against_diagnosis(arguments.networks, arguments.failures)


if __name__ == "__main__":
    main()
