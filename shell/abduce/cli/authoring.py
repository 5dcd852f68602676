"""The author's subcommands: `check`, `fmt`, `convert`, `diff` and `lsp`."""

from __future__ import annotations

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from abduce.cli import terminal
from abduce.support import files, progress, words
from abduce.support.errors import AbduceError, TooLarge
from abduce.support.extras import require

if TYPE_CHECKING:
    from abduce.authoring.checker import Report
    from abduce.model.network import Network

MOST_OF_A_KIND = 5
"""Warnings and advice with one code that are shown for a file, unless all are asked for."""


def configure_check(parser: ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", help="in any format that abduce reads")
    parser.add_argument("--json", action="store_true", help="print a JSON object for each remark")
    parser.add_argument("--strict", action="store_true", help="fail on warnings as on errors")
    parser.add_argument("--no-advice", action="store_true", help="only errors and warnings")
    parser.add_argument(
        "--all",
        action="store_true",
        help=f"show all warnings and advice, not just {MOST_OF_A_KIND} of each kind",
    )


def run_check(arguments: Namespace) -> int:
    from abduce.authoring.checker import check_file

    failing = {"error", "warning"} if arguments.strict else {"error"}
    status = 0
    for file in arguments.files:
        with progress.task("Checking"):
            report = check_file(file, advise=not arguments.no_advice)
        if any(each.severity in failing for each in report.diagnostics):
            status = 1
        if arguments.json:
            for each in report.diagnostics:
                terminal.show_json(each.to_json())
        else:
            _show_report(file, report, arguments.all)
    return status


def _show_report(file: str, report: Report, everything: bool) -> None:
    seen: Counter[str] = Counter()
    shown = []
    for each in report.diagnostics:
        seen[each.code] += each.severity != "error"
        if everything or seen[each.code] <= MOST_OF_A_KIND:
            shown.append(each)
    terminal.show_diagnostics(shown)
    summary = []
    if len(shown) < len(report.diagnostics):
        more = [f"{n - MOST_OF_A_KIND:,} {code}" for code, n in seen.items() if n > MOST_OF_A_KIND]
        summary.append(f"--all shows the rest: {words.listing(more)}")
    if network := report.network:
        variables = words.count(len(network.present), "variable")
        links = words.count(network.link_count, "link")
        summary.append(f"{file}: no errors in {variables} and {links}")
    terminal.say(*summary)


def configure_fmt(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="KB",
        help="a .kb file, a folder of them, or - for standard input and output",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="change nothing; fail if any would")
    mode.add_argument("--diff", action="store_true", help="the same, and show the changes")


def run_fmt(arguments: Namespace) -> int:
    is_sound = True
    for given in arguments.files:
        folder = Path(given)
        for name in map(str, files.found_in(folder, ".kb")) if folder.is_dir() else [given]:
            try:
                is_sound &= _format(name, arguments)
            except AbduceError as error:
                terminal.show_error(error)
                is_sound = False
    return 0 if is_sound else 1


def _format(name: str, arguments: Namespace) -> bool:
    """Returns whether the file is now laid out."""
    from difflib import unified_diff

    from abduce.io.language.formatter import format_text
    from abduce.views.text import printable

    if name == "-":
        data = terminal.rest_of_input()
    else:
        data = files.read_bytes(name)
        if files.ending(name) not in (".kb", ".txt", ""):
            remedy = "`abduce convert` turns another format into a .kb file"
            raise AbduceError("unknown-format", f"{name} is not a .kb file", remedy)
    text, encoding = files.decode_to_edit(data, name)
    formatted = format_text(text, name)
    if encoding.codec == "cp1252" and _letters(formatted) != _letters(text):
        message = f"{name} is not all in UTF-8 or in Windows-1252, and would lose part of a word"
        raise AbduceError("encoding", message, "save it as UTF-8 first")
    is_trial = arguments.check or arguments.diff
    if name == "-" and not is_trial:
        sys.stdout.buffer.write(encoding.encode(formatted, name))
    elif formatted != text and arguments.diff:
        old, new = text.splitlines(), formatted.splitlines()
        print(*map(printable, unified_diff(old, new, name, name, lineterm="")), sep="\n")
    elif formatted != text:
        if not is_trial:
            files.write_text(name, formatted, replace=True, encoding=encoding)
        print(printable(f"{'would change' if is_trial else 'formatted'} {name}"))
    return formatted == text or not is_trial


def _letters(text: str) -> list[str]:
    """The runs beyond ASCII. In other encodings, a no-break space's byte is part of a letter."""
    return [run for run in re.findall(r"[^\0-\x7f]+", text) if run.strip("\xa0")]


def configure_convert(parser: ArgumentParser) -> None:
    from abduce.authoring.gate_fitting import TOLERANCE

    parser.usage = "abduce convert IN OUT [--gates [TOLERANCE]] [--steps N] [--force]"
    endings = words.listing([endings[0] for endings in files.FORMATS.values()], "or")
    parser.add_argument("input", metavar="IN", help="a network's file, or a bundled name")
    parser.add_argument("output", metavar="OUT", help=f"the file to write: {endings}, and .gz")
    parser.add_argument(
        "--gates",
        nargs="?",
        type=_tolerance,
        const=TOLERANCE,
        metavar="TOLERANCE",
        help="write a table as a noisy-or or noisy-max if that changes none of its probabilities"
        f" by more than TOLERANCE ({TOLERANCE:g} by default)",
    )
    unroll = "unroll a network that runs through time: X_0, X_1 and so on, for N steps"
    parser.add_argument("--steps", type=int, metavar="N", help=unroll)
    parser.add_argument("--force", action="store_true", help="replace OUT if it exists")


def run_convert(arguments: Namespace) -> int:
    from abduce import storage
    from abduce.model.dynamic import unrolled
    from abduce.views.text import Lines, Wrapped

    output, format = arguments.output, storage.format_of(arguments.output)
    terminal.spare_file(output, arguments.force)
    if arguments.gates is not None and format not in ("kb", "xdsl"):
        message = f"{output} is in a format that has no gates"
        raise AbduceError("cannot-export", message, "with --gates, write a .kb or .xdsl file")
    (network, unread), notes = storage.load_for_rewriting(arguments.input), list[str]()
    terminal.show_diagnostics(network.warnings)
    if arguments.gates is not None:
        network, notes = _with_gates(network, arguments.gates)
    if arguments.steps is not None:
        if not network.is_dynamic:
            message = f"{arguments.input} does not run through time, so it has no steps"
            raise AbduceError("not-dynamic", message, "leave out --steps")
        network = unrolled(network, arguments.steps)
    if dropped := list(unread):
        notes.append(f"left out of {output}: {words.listing(dropped, most=len(dropped))}")
    if network.lacking:
        notes.append(f"there are no probabilities yet for {words.listing(network.lacking)}")
    notes += storage.save(network, output, replace=arguments.force)
    terminal.show(Lines([Wrapped([("note: ", "bold"), each], 6) for each in notes]), sys.stderr)
    terminal.say(f"Wrote {output}: {words.count(len(network.present), 'variable')}.")
    return 0


def _tolerance(typed: str) -> float:
    try:
        return float(typed)
    except ValueError:
        raise ArgumentTypeError(f"{typed} is no tolerance; put IN and OUT first") from None


def _with_gates(network: Network, tolerance: float) -> tuple[Network, list[str]]:
    from abduce.authoring.gate_fitting import as_gates

    network, fits = as_gates(network, tolerance)
    if not fits:
        return network, [f"no table is within {tolerance:g} of a gate"]
    names = words.listing([fit.gate.variable for fit in fits], most=4)
    became = words.count(len(fits), "table became a gate", "tables became gates")
    largest = max(fit.error for fit in fits)
    return network, [f"{became} ({names}); the largest change of a probability is {largest:.2g}"]


def configure_diff(parser: ArgumentParser) -> None:
    parser.epilog = "The exit code is 0 if nothing differs, 1 if something does, and 2 for trouble."
    parser.add_argument("old", metavar="OLD", help="a network's file, or a bundled name")
    parser.add_argument("new", metavar="NEW", help="another, in any format")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run_diff(arguments: Namespace) -> int:
    from abduce import storage
    from abduce.authoring.comparison import diff

    try:
        difference = diff(storage.load(arguments.old), storage.load(arguments.new))
    except (AbduceError, MemoryError) as trouble:
        lack = TooLarge("this needs more memory than the machine has free")
        error = trouble if isinstance(trouble, AbduceError) else lack
        if arguments.json:
            terminal.show_json({"command": "diff", "error": error.to_json()})
        terminal.show_error(error)
        return 2
    terminal.show_result("diff", difference, arguments.json)
    return int(bool(difference))


def configure_lsp(parser: ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="the default; some editors pass it")


def run_lsp(arguments: Namespace) -> int:
    require("pygls", "lsp", "the language server")
    from abduce.lsp.server import server

    # pygls closes the stream that it is given, and standard output is still to be flushed.
    with open(sys.stdout.fileno(), "wb", closefd=False) as replies:
        server.start_io(stdout=replies)
    return 0
