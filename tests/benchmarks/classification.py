"""The classifier against scikit-learn's and pyAgrum's, and the bootstrap against bnlearn's.

Run as `python -m tests.benchmarks.classification FOLDER`, where FOLDER has the files below in
cases/, and networks/NAME.bif.gz. Every classifier gets the same stratified folds of one frame.
The peers take no gaps and no unseen states, so for them a gap is a state of its own, and they are
told each column's states beforehand.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
import warnings
from functools import partial
from itertools import islice, product
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.naive_bayes import CategoricalNB

import abduce
from tests.benchmarks.tables import heading, number, row

BREAST = "age menopause size nodes caps grade side quadrant irradiated recurrence"
FILES = {
    "house_votes_84.csv": ("Class", ()),
    "breast_cancer.csv": ("recurrence", BREAST.split()),
    "mushrooms.csv": ("type", ()),
    "genie_cancer_max_20k.txt": ("LungCancer", ()),
}
PARTS = [*FILES, "untuned", "defaults", "shortcuts", "bootstrap"]
UNTUNED = {
    "asia": "lung",
    "survey": "E",
    "win95pts": "PrtData",
    "water": "CKNI_12_15",
    "andes": "GOAL_84",
    "barley": "ksort",
}
"""No default was chosen with these networks in view, nor with scikit-learn's own data."""
BOOT_STRENGTH = """
suppressMessages(library(bnlearn))
given <- commandArgs(TRUE)
cases <- read.csv(given[1], colClasses = "factor", check.names = FALSE)
cluster <- if (given[3] > 1) parallel::makeCluster(as.integer(given[3]))
took <- system.time(found <- boot.strength(
  cases, cluster, R = as.integer(given[2]), algorithm = "hc", algorithm.args = list(score = "bic")))
cat(if (given[4] == "cpu") sum(took[1:2]) else took[3], t(found[found$strength >= 0.5, 1:2]))
"""


def ours(frame):
    def run(train, y, test):
        return abduce.Classifier().fit(train, y).predict_proba(test)

    return frame, run


def naive(frame):
    codes = frame.fillna("gap").apply(lambda column: pd.factorize(column)[0])
    model = CategoricalNB(min_categories=codes.max().to_numpy() + 1)
    return codes, lambda train, y, test: model.fit(train, y).predict_proba(test)


def agrum(frame, rescales=True):
    """As it comes, but with add-one smoothing: without a prior it fails, or gives zeros.

    With two classes it rescales the posterior so that its best threshold becomes one half.
    """
    from pyagrum.skbn import createBNClassifier

    frame = "s" + frame.fillna("gap")

    def run(train, y, test):
        model = createBNClassifier(prior="Smoothing", priorWeight=1)
        for name in frame:
            model.type_processor.setDiscretizationParameters(
                name, "NoDiscretization", f"{{{'|'.join(states[name])}}}"
            )
        model.fit(train, y)
        if not rescales:
            model.threshold_ = 0.5
        return model.predict_proba(test)

    frame = frame.apply(lambda column: "s" + pd.Series(pd.factorize(column)[0]).astype(str))
    states = {
        name: [*sorted(set(frame[name])), "s"][: max(2, frame[name].nunique())] for name in frame
    }
    return frame, run


def cross_validated(contestant, frame, y, folds, clock):
    """The log loss of the held-out cases, and the median seconds to fit and predict a fold."""
    frame, run = contestant(frame)
    splits = list(islice(StratifiedKFold(10, shuffle=True, random_state=0).split(frame, y), folds))
    chances, seconds = [], []
    for train, test in splits:
        given = frame.iloc[train], y.iloc[train], frame.iloc[test]
        start = clock()
        chances.append(run(*given))
        seconds.append(clock() - start)
    truth = y.iloc[np.concatenate([test for _, test in splits])]
    return log_loss(truth, np.concatenate(chances), labels=np.unique(y)), np.median(seconds)


def frame_of(cases):
    return pd.DataFrame({name: list(column) for name, column in cases.items()})


def from_file(folder, name):
    target, header = FILES[name]
    frame = frame_of(abduce.read_cases(folder / "cases" / name, header=header))
    return name, frame.drop(columns=target), frame[target]


def untuned(folder):
    """Samples of a target, its blanket and others up to 15 columns; numbers cut into thirds."""
    for (name, target), count in product(UNTUNED.items(), (300, 3000)):
        network = abduce.load(folder / "networks" / f"{name}.bif.gz")
        frame = frame_of(abduce.sample(network, count))
        frame = frame[frame.groupby(target)[target].transform("size") >= 10]
        others = [*dict.fromkeys([target, *network.blanket(target), *network.variables])][1:16]
        yield f"{name}, {count:,}", frame[others], frame[target]
    for name in "iris", "wine", "breast_cancer", "digits":
        frame, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        frame = frame.iloc[:, :: 1 + frame.shape[1] // 16]  # pyAgrum takes minutes on 64.
        thirds = frame.apply(lambda column: column.quantile([1 / 3, 2 / 3]).searchsorted(column))
        thirds.columns = [f"x{at}" for at in range(thirds.shape[1])]
        yield f"scikit-learn's {name}", "s" + thirds.astype(str), "c" + y.astype(str)


def classifiers(problems, folds, clock):
    title = f"Log loss in {folds} of 10 folds, and milliseconds to fit and predict one"
    peers = "abduce", "CategoricalNB", "pyAgrum"
    times = [f"{each}, ms" for each in peers]
    heading(title, "Cases", *peers, "The same, not rescaled", *times, "pyAgrum / abduce")
    for name, frame, y in problems:
        contestants = ours, naive, agrum, partial(agrum, rescales=False)
        found = [cross_validated(each, frame, y, folds, clock) for each in contestants]
        losses, seconds = zip(*found, strict=True)
        times = (number(1000 * each) for each in seconds[:3])
        row(name, *(f"{each:.5f}" for each in losses), *times, number(seconds[2] / seconds[0]))


def shortcuts(folder):
    """What each special path buys the classifier."""
    title = "Milliseconds to fit / predict a fold, at best of 20"
    heading(title, "Path", "File", "With", "Without")
    votes, breast, mushrooms, _ = FILES
    for path, name, constant, off in (
        ("Tables as one vector", breast, "learning.tables._MOST_CODES", 1),
        ("Tables as one vector", mushrooms, "learning.tables._MOST_CODES", 1),
        ("Few words all at once", votes, "learning.scores._FEW_WORDS", 0),
        ("Counting by bits", mushrooms, "learning.scores._MOST_CELLS", 0),
        ("A few cells spelt as states", votes, "io.cases.coding._FEW_CELLS", 0),
        ("Looking up n log n", votes, "learning.scores._MOST_LOOKED_UP", 0),
        ("A least gain", votes, "consult.classifier._LEAST_GAIN", 0),
    ):
        _, frame, y = from_file(folder, name)
        train, test, labels, _ = train_test_split(frame, y, test_size=0.1, random_state=0)
        found = []
        for _ in range(20):
            with mock.patch(f"abduce.{constant}", off):
                without = fit_and_predict(train, labels, test)
            found.append([fit_and_predict(train, labels, test), without])
        row(path, name, *(" / ".join(map(number, each)) for each in 1000 * np.min(found, axis=0)))


def fit_and_predict(train, labels, test):
    start = time.process_time()
    model = abduce.Classifier().fit(train, labels)
    fitted = time.process_time()
    model.predict_proba(test)
    return fitted - start, time.process_time() - fitted


def defaults(folder):
    """What the classifier's own choices gain, on samples of known networks."""
    choices = [("bic", False), ("aic", False), ("aic", True), (None, True)]
    names = "BIC", "AIC", "AIC, shrunk", "The default"
    title = "Mean log loss on 2,000 new cases (and links) after 8 samples of 250"
    heading(title, "Network", "Columns", *names)
    for name, target in ("child", "Disease"), ("alarm", "CATECHOL"), ("hepar2", "Cirrhosis"):
        network = abduce.load(folder / "networks" / f"{name}.bif.gz")
        others = [*dict.fromkeys([target, *network.blanket(target), *network.variables])][1:]
        test, *samples = (abduce.sample(network, 250 if n else 2000, n) for n in range(9))
        truth = np.array(test[target])
        for columns in others[:12], others:
            found = np.zeros((len(choices), 2))
            for (at, (score, shrink)), cases in product(enumerate(choices), samples):
                model = abduce.Classifier(criterion=score, shrink=shrink)
                model.fit({each: cases[each] for each in columns}, np.array(cases[target]))
                chances = model.predict_proba({each: test[each] for each in columns})
                loss = -np.log(chances[truth[:, None] == model.classes_]).mean()
                found[at] += loss / 8, sum(map(len, model.network_.parents.values())) / 8
            row(name, len(columns), *(f"{loss:.4f} ({links:.0f})" for loss, links in found))


def bootstraps(folder, resamples, jobs, rscript, clock):
    alarm = abduce.load(folder / "networks" / "alarm.bif.gz")
    cases = abduce.sample(alarm, 20_000)
    true = {frozenset([each, name]) for name, own in alarm.parents.items() for each in own}
    title = f"{resamples} searches on 20,000 cases of alarm, {jobs} at a time"
    heading(title, "Program", "Seconds", "Links in half or more", "True ones, of 46", "/ abduce")

    def report(program, seconds, links):
        links = set(map(frozenset, links))
        row(program, number(seconds), len(links), len(links & true), number(seconds / own))

    start = clock()
    found = abduce.bootstrap(cases, resamples, jobs=jobs).confidence
    own = clock() - start
    report("abduce", own, [each[:2] for each in found if each.confidence >= 0.5])
    if not rscript:
        return print("\nThere is no Rscript, so bnlearn was left out.")
    with tempfile.TemporaryDirectory() as scratch:
        abduce.write_cases(cases, path := Path(scratch, "cases.csv"))
        (script := Path(scratch, "boot.R")).write_text(BOOT_STRENGTH)
        kind = "cpu" if clock is time.process_time else "wall"
        command = map(str, [rscript, script, path, resamples, jobs, kind])
        seconds, *ends = subprocess.check_output(list(command), text=True).split()
    return report("bnlearn", float(seconds), zip(ends[::2], ends[1::2], strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path)
    add("--only", nargs="+", choices=PARTS, default=PARTS)
    add("--short", action="store_true", help="3 folds and 10 resamples, by processor time")
    add("--folds", type=int, help="how many of the 10 to run")
    add("--jobs", type=int, default=2, help="processes for each program's bootstrap")
    add("--rscript", default=shutil.which("Rscript"), help="one that has bnlearn")
    given = parser.parse_args()
    warnings.simplefilter("ignore", abduce.LearningWarning)
    warnings.filterwarnings("ignore", module="pyagrum")
    clock = time.process_time if given.short else time.perf_counter
    folds = given.folds or (3 if given.short else 10)
    if names := [name for name in given.only if name in FILES]:
        classifiers((from_file(given.folder, name) for name in names), folds, clock)
    if "untuned" in given.only:
        classifiers(untuned(given.folder), folds, clock)
    if "shortcuts" in given.only:
        shortcuts(given.folder)
    if "defaults" in given.only:
        defaults(given.folder)
    if "bootstrap" in given.only:
        size = (10, 1) if given.short else (200, given.jobs)
        bootstraps(given.folder, *size, given.rscript, clock)


if __name__ == "__main__":
    main()
