"""What each special path of the exact engine buys: a job that it is meant for, with and without."""

import argparse
import json
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np

import abduce
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.logic.building import _orders
from abduce.model.findings import by_name, in_state, observed
from tests import synthetic
from tests.benchmarks.decisions import KINDS, staged
from tests.benchmarks.learning import with_gaps
from tests.benchmarks.scale import cpu_seconds, every_column, fault_beliefs, opened
from tests.benchmarks.tables import heading, number, row

qmr = cache(synthetic.qmr)


def returning(value):
    return lambda *_: value


def cases_of(network, count, columns=None, blank=0.1):
    """Simulated, on so many random variables, or else on those without children."""
    rng, cases = np.random.default_rng(0), abduce.sample(network, count)
    names = [name for name, below in network.children.items() if not below]
    names = rng.permutation(network.order[1:])[:columns].tolist() if columns else names
    return {
        name: np.where(rng.random(count) < blank, None, list(cases[name])).tolist()
        for name in names
    }


def findings_on(network, count):
    case = cases_of(network, 1, count, blank=0)
    return by_name(observed(network.variables[name], state) for name, (state,) in case.items())


def consulting(network):
    findings = findings_on(network, 10).values()

    def consult():
        case = abduce.Consultation(network)
        for finding in findings:
            case.enter([finding])
            case.beliefs()

    return consult


def scoring(network, *shape):
    return partial(abduce.score, network, cases_of(network, *shape), network.order[0])


def asking(network, findings, targets=None):
    return lambda: ExactEngine(network).beliefs(findings, targets)


def top_failed(tree):
    (top,) = (name for name, children in tree.children.items() if not children)
    return {top: in_state(tree.variables[top], 0)}


def faults_again(tree):
    """One more finding on a basic event, once the diagrams are built."""
    engine, findings = ExactEngine(tree), top_failed(tree)
    faults = [name for name, each in tree.variables.items() if each.faults]
    engine.beliefs(findings, faults)
    more = [findings | {name: in_state(tree.variables[name], 0)} for name in faults[:3]]
    return lambda: [engine.beliefs(each, faults) for each in more]


def in_logarithms(job):
    return mock.patch("abduce.inference.exact.circuits.SMALLEST_PLAIN", 2)(job)


def as_what_ifs(engine, findings):
    return engine.what_if([{n: findings[n] for n in findings if n != name} for name in findings])


def jobs(folder):
    """Each makes its inputs, and returns what is timed."""

    def load(name, kind="networks"):
        return abduce.load(next((folder / kind).glob(f"{name}.*")))

    def hard(name):
        network, expected = load(name, "hard"), (folder / "hard" / "expected.json").read_text()
        (states,) = (v["evidence"] for k, v in json.loads(expected).items() if name in k)
        findings = by_name(observed(network.variables[n], s) for n, s in states.items())
        return asking(network, findings, [])

    def tree(name, targets=()):
        return asking(network := load(name, "fault_trees"), top_failed(network), targets)

    def leaving_out(network):
        findings = findings_on(network, 300)
        return lambda: ExactEngine(network).leave_one_out(findings)

    def deciding(network):
        return lambda: abduce.Consultation(network.replacing()).decide()

    return {
        "consulting, alarm": lambda: consulting(load("alarm")),
        "consulting, water": lambda: consulting(load("water")),
        "consulting, andes": lambda: consulting(load("andes")),
        "consulting, munin1": lambda: consulting(load("munin1")),
        "consulting, barley in logarithms": lambda: in_logarithms(consulting(load("barley"))),
        "300 findings left out, munin": lambda: leaving_out(load("munin")),
        "`score`, andes": lambda: scoring(load("andes"), 3000),
        "`score`, barley": lambda: scoring(load("barley"), 4000, 20),
        "`score`, munin1": lambda: scoring(load("munin1"), 100, None, 0),
        "`score`, whole records of munin1": lambda: scoring(load("munin1"), 100, 185),
        "`score`, QMR": lambda: partial(abduce.score, qmr(), every_column(qmr(), 10), "D0"),
        "EM, andes": lambda: partial(
            abduce.learn_parameters, andes := load("andes"), with_gaps(andes, 1000, 0)
        ),
        "faults, QMR": lambda: partial(fault_beliefs, qmr(), synthetic.qmr_case(qmr())),
        "60 present, QMR": lambda: partial(fault_beliefs, qmr(), synthetic.qmr_case(qmr(), 0, 60)),
        "all beliefs, QMR": lambda: lambda: opened(qmr()).beliefs(),
        "P(findings), BN_69": lambda: hard("BN_69"),
        "P(top), edf9203": lambda: tree("edf9203"),
        "all beliefs, edfpa15r": lambda: tree("edfpa15r", None),
        "more findings, edf9203": lambda: faults_again(load("edf9203", "fault_trees")),
        "`decide`, 10 stages": lambda: deciding(staged(*KINDS["seen"])[0]),
    }


PATHS = (
    ("One plan for a consultation", "consulting, alarm", "exact.single.SingleCase.whole", None),
    ("Fusing small tables", "consulting, alarm", "exact.ordering.FUSED_ENTRIES", 0),
    ("Impossible states", "consulting, water", "exact.factors.possible_states", returning({})),
    ("Peeling first", "consulting, andes", "exact.ordering._QUICK_DEGREE", -1),
    ("Annealing", "consulting, munin1", "exact.planning.Tree.improve", returning(None)),
    (
        "Logarithms by BLAS",
        "consulting, barley in logarithms",
        "exact.arithmetic._FEW_TERMS",
        np.inf,
    ),
    (
        "One sweep for all",
        "300 findings left out, munin",
        "exact.engine.ExactEngine.leave_one_out",
        as_what_ifs,
    ),
    ("Transposing by lists", "`score`, andes", "exact.contraction._FEWEST_ENTRIES", np.inf),
    ("Separating cases by gaps", "`score`, barley", "exact.many._COSTLY_CASE", np.inf),
    ("Separating on a rough plan", "`score`, barley", "exact.many._CASES_SEARCHED_FOR", np.inf),
    ("Reduction", "`score`, munin1", "exact.queries._WORTH_REDUCING", 1e9),
    (
        "Each case's own gaps",
        "`score`, whole records of munin1",
        "exact.gaps.Gaps.if_quicker",
        returning(None),
    ),
    ("Harmless underflow", "`score`, QMR", "exact.single._TINY_WEIGHT", 0),
    ("Each case's own gaps", "EM, andes", "exact.gaps.Gaps.if_quicker", returning(None)),
    ("Folding shared causes", "faults, QMR", "exact.ordering._FOLDED_LINKS", 0),
    ("Refusing early", "60 present, QMR", "exact.queries._refuse_hopeless", returning(None)),
    ("One plan for all gates", "all beliefs, QMR", "exact.prediction._SHARE_OF_MEMORY", 0),
    (
        "Replacing copies",
        "P(findings), BN_69",
        "exact.reduction._Product._replace_copy",
        returning(None),
    ),
    ("Bundling inputs", "P(top), edf9203", "logic.formulas.Formula._bundles", returning(set())),
    (
        "Racing three orders",
        "P(top), edf9203",
        "logic.building._orders",
        lambda *a: _orders(*a)[:1],
    ),
    (
        "A gate's other state by subtraction",
        "all beliefs, edfpa15r",
        "logic.solver._LARGEST_SHARE",
        0,
    ),
    ("Diagrams in plain numbers", "more findings, edf9203", "logic.diagrams.LOGARITHMS", None),
    ("Small products unplanned", "`decide`, 10 stages", "decisions._UNPLANNED_ENTRIES", 0),
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with networks/, hard/ and fault_trees/ in it")
    parser.add_argument("--only", nargs="+", default=[""], help="words in the names of paths")
    arguments = parser.parse_args()
    makers = jobs(arguments.folder)
    heading("CPU ms with each special path, and without", "Path", "Job", "With", "Without", "Ratio")
    for path, title, name, off in PATHS:
        if any(word in path for word in arguments.only):
            job, ours, without = makers[title](), [], []
            while len(ours) < 5 and sum(ours + without) < 1.5:
                with mock.patch(f"abduce.inference.{name}", off):
                    without.append(cpu_seconds(job)[0])
                ours.append(cpu_seconds(job)[0])
            ours, without = 1e3 * min(ours), 1e3 * min(without)
            row(path, title, number(ours), number(without), number(without / ours))


if __name__ == "__main__":
    main()
