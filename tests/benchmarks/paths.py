"""What each special path of exact inference buys: a job that it is meant for, with and without."""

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
from abduce.support.errors import TooLarge
from tests import synthetic
from tests.benchmarks import diagnosis, explanations, repairs, troubleshooting
from tests.benchmarks.decisions import KINDS, staged
from tests.benchmarks.learning import with_gaps
from tests.benchmarks.scale import cpu_seconds, every_column, fault_beliefs, opened, some_present
from tests.benchmarks.switches import Edit, without
from tests.benchmarks.tables import heading, number, row

qmr = cache(synthetic.qmr)


def returning(value):
    return lambda *_, **__: value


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


def consulting(network, times=1):
    """The same ten findings, so many times in one consultation, each with all beliefs read."""
    findings = findings_on(network, 10).values()

    def consult():
        case = abduce.Consultation(network)
        for _ in range(times):
            case.reset()
            for finding in findings:
                case.enter([finding])
                dict(case.beliefs())

    return consult


def commanding(network, command, findings=None):
    """The first command on a case, about the faults where it needs a subject."""
    findings = findings or diagnosis.ten_findings(network, 0)
    names = diagnosis.subjects(network) if command == "next" else ()

    def run():
        case = abduce.Consultation(network)
        case.enter(findings.values())
        getattr(case, command)(*names)

    return run


def explaining(network):
    """`why` of a suspect, in ten fresh cases."""
    cases = [diagnosis.ten_findings(network, seed) for seed in range(10)]
    asked = [(each, explanations.suspects(network, each)[0]) for each in cases]
    return lambda: [explanations.consultation(network, each).why(*of) for each, of in asked]


def interviewing(network):
    worlds = troubleshooting.complaints(network, 5)
    return lambda: [troubleshooting.interview(abduce.Consultation(network), w) for w in worlds]


def corner_of(grid):
    return asking(grid, {(last := grid.order[-1]): in_state(grid.variables[last], 0)}, [])


def layered(present):
    case = abduce.Consultation(network := synthetic.three_layers())
    case.observe(some_present(network, present))
    return partial(fault_beliefs, network, case.findings)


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

    def querying(network, count):
        """So many variables, one at a time."""
        findings, names = findings_on(network, 10), network.order[:count]
        return lambda: [*map(partial(ExactEngine(network).beliefs, findings), zip(names))]

    def deciding(network):
        return lambda: abduce.Consultation(network.replacing()).decide()

    return {
        "consulting, alarm": lambda: consulting(load("alarm")),
        "20 cases, asia": lambda: consulting(load("asia"), 20),
        "20 cases, alarm": lambda: consulting(load("alarm"), 20),
        "20 cases, hepar2": lambda: consulting(load("hepar2"), 20),
        "20 cases, pathfinder": lambda: consulting(load("pathfinder"), 20),
        "one query, andes": lambda: querying(load("andes"), 1),
        "20 queries, alarm": lambda: querying(load("alarm"), 20),
        "consulting, water": lambda: consulting(load("water")),
        "consulting, andes": lambda: consulting(load("andes")),
        "consulting, munin1": lambda: consulting(load("munin1")),
        "consulting, barley in logarithms": lambda: in_logarithms(consulting(load("barley"))),
        "300 findings left out, munin": lambda: leaving_out(load("munin")),
        "`score`, andes": lambda: scoring(load("andes"), 3000),
        "`score`, 70,000 of pathfinder": lambda: scoring(load("pathfinder"), 70_000, 20),
        "`score`, diabetes": lambda: scoring(load("diabetes"), 600, 20),
        "`score`, barley": lambda: scoring(load("barley"), 4000, 20),
        "`score`, munin1": lambda: scoring(load("munin1"), 100, None, 0),
        "`score`, whole records of munin1": lambda: scoring(load("munin1"), 100, 185),
        "`score`, QMR": lambda: partial(abduce.score, qmr(), every_column(qmr(), 10), "D0"),
        "EM, andes": lambda: partial(
            abduce.learn_parameters, andes := load("andes"), with_gaps(andes, 1000, 0)
        ),
        "faults, QMR": lambda: partial(fault_beliefs, qmr(), synthetic.qmr_case(qmr())),
        "60 present, QMR": lambda: partial(fault_beliefs, qmr(), synthetic.qmr_case(qmr(), 0, 60)),
        "one finding's belief, QMR": lambda: asking(qmr(), synthetic.qmr_case(qmr()), ["F7"]),
        "`conflict`, QMR": lambda: commanding(qmr(), "conflict", synthetic.qmr_case(qmr(), 4)),
        "`conflict`, hepar2": lambda: commanding(load("hepar2"), "conflict"),
        "`why`, satellite": lambda: explaining(abduce.load("satellite")),
        "`why`, water": lambda: explaining(load("water")),
        "`next`, satellite": lambda: commanding(abduce.load("satellite"), "next"),
        "`consult`, satellite": lambda: interviewing(abduce.load("satellite")),
        "10 repairs, satellite": lambda: partial(
            repairs.repair_in_turn, abduce.load("satellite"), {"Service": "down"}, 10, False
        ),
        "15 present, three layers": lambda: layered(15),
        "a grid of 16 by 40": lambda: corner_of(synthetic.grid(16, rows=40)),
        "P(top), das9208": lambda: tree("das9208"),
        "all beliefs, QMR": lambda: lambda: opened(qmr()).beliefs(),
        "P(findings), linkage_20": lambda: hard("linkage_20"),
        "P(findings), BN_69": lambda: hard("BN_69"),
        "P(top), edf9203": lambda: tree("edf9203"),
        "all beliefs, edfpa15r": lambda: tree("edfpa15r", None),
        "more findings, edf9203": lambda: faults_again(load("edf9203", "fault_trees")),
        "`decide`, 10 stages": lambda: deciding(staged(*KINDS["seen"])[0]),
    }


STEPS, ONE = "exact.contraction.Contraction", "exact.single.SingleCase"
PAIRS = "diagnosis.information._pairs"
ROUNDS = "explain.grouping._Sorter._turncoats", Edit("each.section != CAUSES")
PATHS = (
    ("One plan for a consultation", "consulting, alarm", "exact.single.SingleCase.whole", None),
    ("Fusing small tables", "consulting, alarm", "exact.ordering.FUSED_ENTRIES", 0),
    (
        "Fusing siblings",
        "20 cases, hepar2",
        "exact.ordering.clusters",
        Edit("bucket, sibling:", "[bucket]:"),
    ),
    (
        "Fusing more in small networks",
        "20 cases, alarm",
        "exact.ordering.clusters",
        Edit("len(scopes) <= 200"),
    ),
    ("Single products by `dot`", "20 cases, alarm", f"{STEPS}._product", Edit("len(out) == 1")),
    ("Tiny products by einsum", "20 cases, pathfinder", "exact.contraction.lay_out", Edit("b > 1")),
    (
        "Results in their consumer's order",
        "`score`, andes",
        "exact.contraction.lay_out",
        Edit("bool(rows and columns)"),
    ),
    (
        "Transposed products",
        "faults, QMR",
        f"{STEPS}._product",
        Edit("out.strides[1] < out.strides[2]"),
    ),
    (
        "Sharing arrays between steps",
        "`score`, andes",
        f"{STEPS}._compile_forward",
        Edit("CASE in step.scope"),
    ),
    ("One thread for BLAS", "`score`, andes", "exact.contraction._LARGE_ENTRIES", np.inf),
    ("Chunks that fit the cache", "`score`, andes", "exact.queries._CHUNK_BYTES", np.inf),
    (
        "A ready-made trap",
        "20 cases, asia",
        f"{ONE}._run",
        Edit(
            "copy_context().run(_underflow_raises, self._run_in, PLAIN, evidence, read)",
            "trapping(partial(self._run_in, PLAIN, evidence, read), under='raise')",
        ),
    ),
    (
        "Small beliefs spelt out",
        "20 cases, hepar2",
        "beliefs.Marginals.__getitem__",
        Edit("len(keys)", "0"),
    ),
    ("A pruned plan for one query", "one query, andes", "exact.single._SMALL_NETWORK", np.inf),
    ("None in a small network", "20 queries, alarm", "exact.single._SMALL_NETWORK", 0),
    (
        "Keeping to the whole plan",
        "consulting, munin1",
        f"{ONE}.log_evidence",
        Edit("self._swept_whole"),
    ),
    ("No whole plan for many gates", "all beliefs, QMR", "exact.single._CHAINED_LOOPS", np.inf),
    (
        "Nor after many repairs",
        "10 repairs, satellite",
        f"{ONE}.whole",
        Edit("3 * len(network.present) < len(network.variables)"),
    ),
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
    ("The declared order", "a grid of 16 by 40", "exact.planning.plan", Edit("not trial")),
    (
        "Trusting the hint",
        "15 present, three layers",
        "exact.planning.plan",
        Edit("best is hinted"),
    ),
    (
        "A longer search as a last resort",
        "P(findings), linkage_20",
        "exact.queries._plan",
        Edit("has_time and bool(reduced)"),
    ),
    (
        "A shorter search for many cases",
        "`score`, diabetes",
        "exact.many.ManyCases.__init__",
        Edit("query.passes / 3", "query.passes"),
    ),
    (
        "More annealing for many cases",
        "`score`, 70,000 of pathfinder",
        "exact.queries._ORDERS_FOR_MANY",
        1 / 2,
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
    ("Absent gates as weights", "`conflict`, QMR", "exact.many._absorb_lowest", returning(0.0)),
    ("A case for each gate", "`conflict`, QMR", "exact.prediction._FEW_GATES", np.inf),
    ("None for a few gates", "one finding's belief, QMR", "exact.prediction._FEW_GATES", 0),
    ("Cheap sweeps unsplit", "`conflict`, hepar2", "exact.prediction._WORTH_SPLITTING", 0),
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
    ("A head start for one order", "P(top), das9208", "logic.building._HEAD_START", 0),
    (
        "A gate's other state by subtraction",
        "all beliefs, edfpa15r",
        "logic.solver._LARGEST_SHARE",
        0,
    ),
    ("Diagrams in plain numbers", "more findings, edf9203", "logic.diagrams.LOGARITHMS", None),
    ("Small products unplanned", "`decide`, 10 stages", "decisions._UNPLANNED_ENTRIES", 0),
    (
        "One sweep for each finding alone",
        "`conflict`, hepar2",
        "diagnosis.conflict.SMALLEST_PLAIN",
        1,
    ),
    (
        "Supposing the fewer states",
        "`next`, satellite",
        PAIRS,
        Edit("is_turned = ", "is_turned = False and "),
    ),
    ("One batch to sort the findings", "`why`, satellite", *ROUNDS),
    ("One batch to sort the findings", "`why`, water", *ROUNDS),
    ("Supposing nothing impossible", "`consult`, satellite", PAIRS, Edit("> 0", ">= 0")),
    (
        "One plan, whatever is asked",
        "`consult`, satellite",
        "exact.queries.Compiler.plan",
        Edit("if query.whole_axes", "if False"),
    ),
)


def seconds_unless_refused(job):
    try:
        return cpu_seconds(job)[0]
    except TooLarge:
        return np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with networks/, hard/ and fault_trees/ in it")
    parser.add_argument("--only", nargs="+", default=[""], help="words in the names of paths")
    arguments = parser.parse_args()
    makers = jobs(arguments.folder)
    title = "CPU ms with each special path, and without; a dash is a refusal"
    heading(title, "Path", "Job", "With", "Without", "Ratio")
    for path, title, name, off in PATHS:
        if any(word in path for word in arguments.only):
            job, ours, others = makers[title](), [], []
            while len(ours) < 50 and sum(ours + others) < 1.5:
                is_whole = name.startswith(("diagnosis", "explain"))
                with without(name if is_whole else f"inference.{name}", off):
                    others.append(seconds_unless_refused(job))
                ours.append(cpu_seconds(job)[0])
            ours, others = 1e3 * min(ours), 1e3 * min(others)
            row(path, title, number(ours), number(others), number(others / ours))


if __name__ == "__main__":
    main()
