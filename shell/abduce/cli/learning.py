"""The subcommands that learn from cases, and share their options: `learn` and `evaluate`."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import fields
from os.path import realpath
from typing import Any

from abduce import storage
from abduce.cli import terminal
from abduce.io.cases.reader import CaseFile, read_cases
from abduce.io.cases.writer import write_cases
from abduce.io.language.terminals import quote
from abduce.io.language.writer import DIGITS, renumber, write
from abduce.learning.evaluation import FOLDS, evaluate
from abduce.learning.parameters import fit
from abduce.learning.sample import sample_for
from abduce.learning.settings import METHODS, SCORES, SEARCHES, Settings
from abduce.learning.structure import discover, searches, to_search
from abduce.model.network import Network
from abduce.support import files, words
from abduce.support.errors import AbduceError


def configure_learn(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("cases", metavar="CASES.csv", help="a column for each variable, a row for each case")
    add("--kb", help="keep this knowledge base's links, if any, and update its numbers")
    add("-o", "--output", required=True, metavar="OUT.kb", help="where to write the result")
    add("--force", action="store_true", help="replace OUT.kb if it exists")
    add("--target", default=SUPPRESS, metavar="X", help="for --search naive and tan")
    add("--bootstrap", type=int, default=0, metavar="N", help="resamples, for links' confidence")
    add("-j", "--jobs", type=int, metavar="N", help="processes for that (default: all cores)")
    _configure(parser)


def run_learn(arguments: Namespace) -> int:
    settings = Settings(**_settings(arguments))
    storage.format_of(arguments.output)
    terminal.spare_file(arguments.output, arguments.force)
    network, cases = _inputs(arguments)
    if searches(network, settings) or network is None:
        result = discover(*to_search(network, cases, settings), settings)
    else:
        result = fit(network, sample_for(network, cases, settings), settings)
    losses = _write(result.network, network, arguments)
    result = result.written(arguments.output, losses)
    terminal.show_result("learn", result, arguments.json)
    return 0


def _write(network: Network, before: Network | None, arguments: Namespace) -> list[str]:
    """Into the expert's own text, where there is one. Returns what the format could not hold."""
    original, output, force = arguments.kb, arguments.output, arguments.force
    if storage.format_of(output) != "kb":
        return storage.save(network, output, replace=force)
    path = original and storage.locate(original)
    if before and path and storage.format_read(path) == "kb":
        text, encoding = files.decode_to_edit(files.read_bytes(path), path)
        text = renumber(text + _additions(before, network), network, str(path), output)
    else:
        text, encoding = write(network, digits=DIGITS), None
    files.write_text(output, text, force, encoding)
    return []


def _additions(before: Network, after: Network) -> str:
    """The text of the variables and links that a search found."""
    new = [each for name, each in after.variables.items() if name not in before.variables]
    links = "".join(
        f"{', '.join(map(quote, found))} -> {quote(name)}\n"
        for name, parents in after.parents.items()
        if (found := parents[len(before.parents.get(name, ())) :])
    )
    return "".join(f"\n{part}" for part in (write(Network(new)) if new else "", links) if part)


def configure_evaluate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("kb", nargs="?", metavar="KB", help=f"without one, learns it in each of {FOLDS} folds")
    add("cases", metavar="CASES.csv", help="cases, with a column for the target")
    add("--target", required=True, action="append", metavar="X", help="a variable to diagnose")
    add(
        "--folds",
        type=int,
        metavar="K",
        help="cross-validate: judge each share, learn from the rest",
    )
    add("--positive", metavar="STATE", help="the state to detect (default: the fault, or yes)")
    add("--threshold", type=float, default=0.5, metavar="P", help="for calling it (default: 0.5)")
    add("--predictions", metavar="OUT.csv", help="write each case with its probabilities")
    add("--report", metavar="OUT.html", help="write a page with ROC and calibration plots")
    add("--force", action="store_true", help="replace those files if they exist")
    _configure(parser)


def run_evaluate(arguments: Namespace) -> int:
    settings = _settings(arguments) | {
        name: getattr(arguments, name) for name in ("folds", "positive", "threshold")
    }
    targets = dict.fromkeys(settings.pop("target"))
    outputs = _outputs(arguments, len(targets))
    network, cases = _inputs(arguments)
    results = [evaluate(network, cases, each, **settings) for each in targets]
    if arguments.predictions:
        write_cases(results[0].predictions(), arguments.predictions, replace=arguments.force)
    if arguments.report:
        files.write_text(arguments.report, results[0].document(".html"), arguments.force)
    for result in results:
        if result is not results[0] and not arguments.json:
            print()
        terminal.show_result("evaluate", result, arguments.json)
    if outputs and not arguments.json:
        terminal.say("", f"Wrote {words.listing(outputs)}")
    return 0


def _outputs(arguments: Namespace, targets: int) -> list[str]:
    """Refuses before the work what could not be written after it."""
    outputs = [each for each in (arguments.predictions, arguments.report) if each]
    if outputs and targets > 1:
        message = "predictions and a report are about one target"
        raise AbduceError("bad-setting", message, "run it once for each")
    if arguments.report and not arguments.report.lower().endswith((".html", ".htm")):
        message = f"cannot write a report to {arguments.report}"
        raise AbduceError("unknown-format", message, "give a file name that ends in .html")
    taken = {realpath(arguments.cases): "the cases"}
    for each in outputs:
        if what := taken.get(realpath(each)):
            raise AbduceError("would-overwrite", f"{each} holds {what}", "name another file")
        taken[realpath(each)] = "the predictions"
        terminal.spare_file(each, arguments.force)
    return outputs


def _configure(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    # Options that are not given stay out of the namespace, so the defaults stand in one place.
    add = parser.add_argument_group("the cases", argument_default=SUPPRESS).add_argument
    lists: dict[str, Any] = {"type": _names, "action": "extend", "metavar": "A,B"}
    add("--header", **lists, help="the columns' names, for a file that has none")
    add("--ignore", **lists, help="columns to leave out")
    add("--weight", metavar="COLUMN", help="says how many cases each row stands for")
    add("--sequence", metavar="COLUMN", help="says which unit a row of a log is about")
    add = parser.add_argument_group("learning numbers", argument_default=SUPPRESS).add_argument
    add("--prior-cases", type=float, metavar="N", help="what a row is worth if it does not say")
    add("--maximum-likelihood", action="store_true", help="plain frequencies, without a prior")
    add("--shrink", action="store_true", help="rows with few cases borrow from their neighbours")
    add("--method", choices=METHODS, help="for gaps, hidden variables and gates (default: em)")
    add("--iterations", type=int, metavar="N", help=f"at most (default: {Settings.iterations})")
    add("--tolerance", type=float, metavar="T", help="stop below this gain a case (default: 1e-7)")
    add("--restarts", type=int, metavar="N", help="further tries, for links or hidden variables")
    add("--seed", type=int, metavar="S", help="for restarts and folds (default: 0)")
    add = parser.add_argument_group("learning links", argument_default=SUPPRESS).add_argument
    add("--search", choices=SEARCHES, help="(default: hill-climbing)")
    add("--score", choices=SCORES, help="(default: bic)")
    add("--require", action="append", metavar="'A -> B'", help="a link that must be there")
    add("--forbid", action="append", metavar="'A -> B'", help="one that must not; * is anything")
    add("--max-parents", type=int, metavar="N", help="for any one variable")
    add("--order", **lists, help="links may only point forwards in this order")
    add("--tiers", action="append", metavar="'A,B < C'", help="the same, for groups; * is the rest")
    add("--bins", type=int, metavar="N", help="ranges for a numeric column (default: 3 or 5)")


def _settings(arguments: Namespace) -> dict[str, Any]:
    names = [field.name for field in fields(Settings)]
    return {name: getattr(arguments, name) for name in names if name in arguments}


def _inputs(arguments: Namespace) -> tuple[Network | None, CaseFile]:
    network = None if arguments.kb is None else storage.load(arguments.kb)
    terminal.show_diagnostics(network.warnings if network else ())
    expected = network.variables if network else ()
    try:
        return network, read_cases(
            arguments.cases,
            expected,
            header=getattr(arguments, "header", ()),
            log=bool(network and network.is_dynamic),
        )
    except AbduceError as error:
        if error.code == "no-header" and "--header" not in error.help:
            error.help += ", or name them with --header A,B,..."
        raise


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]
