"""The `abduce` command. Only what the subcommand that is called needs gets imported."""

import atexit
import gc
import io
import os
import sys
from argparse import Action, ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

SUBCOMMANDS = {
    "check": ("authoring", "list every mistake in knowledge bases"),
    "replay": ("consulting", "replay consultations, and show what changed"),
    "score": ("cases", "give the posteriors for each case in a CSV file"),
    "sample": ("cases", "simulate cases"),
    "learn": ("learning", "learn a knowledge base's numbers, or its structure too, from cases"),
    "evaluate": ("learning", "measure how well a knowledge base diagnoses known cases"),
    "convert": ("authoring", "convert a network between file formats"),
    "diff": ("authoring", "show what differs in meaning between two networks"),
    "fmt": ("authoring", "lay out knowledge bases in the standard way"),
    "serve": ("serving", "give a knowledge base a page in the browser"),
    "lsp": ("authoring", "run the language server, for editors"),
}
"""Each with its module here, which has `configure_NAME(parser)` and `run_NAME(arguments)`."""

FAILED, INTERRUPTED, PIPE_CLOSED = 1, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        # The process is ours. Imports leave no garbage, and nothing need be collected at the end.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed by the caller, as with `>&-`.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115, PTH123
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
    except OSError as error:
        # Otherwise Python tries again to flush what is left, and complains, as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return PIPE_CLOSED
        place = f"{error.filename!r}: " if error.filename else ""
        print(f"error[system]: {place}{(error.strerror or str(error)).lower()}", file=sys.stderr)
        return FAILED
    return status


def _run(argv: list[str]) -> int:
    if argv and argv[0] in SUBCOMMANDS:
        name = argv.pop(0)
        home, summary = SUBCOMMANDS[name]
        parser = ArgumentParser(f"abduce {name}", description=f"{summary[0].upper()}{summary[1:]}.")
        getattr(import_module(f"abduce.cli.{home}"), f"configure_{name}")(parser)
    else:
        home, name, parser = "consulting", "shell", _main_parser()
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        parser.error(_complaint(unknown, arguments.kb if name == "shell" else None))

    from abduce.cli import terminal
    from abduce.support import progress
    from abduce.support.errors import AbduceError, TooLarge

    run = getattr(import_module(f"abduce.cli.{home}"), f"run_{name}")
    try:
        with progress.shown_by(terminal.progress_display):
            return int(run(arguments))
    except AbduceError as error:
        terminal.show_error(error)
    except MemoryError:
        terminal.show_error(TooLarge("this needs more memory than the machine has free"))
    return FAILED


def _complaint(unknown: list[str], first: str | None) -> str:
    from abduce.support import words

    if first and (close := words.nearest(first, SUBCOMMANDS)) and first.isalpha():
        return f"there is no subcommand {first}; did you mean {close}?"
    hint = '; to run a command, write -c "COMMAND"' if first and unknown[0][:1] != "-" else ""
    return f"unrecognized arguments: {' '.join(unknown)}{hint}"


def _main_parser() -> ArgumentParser:
    listed = "\n".join(f"  {name:<9} {summary}" for name, (_, summary) in SUBCOMMANDS.items())
    parser = ArgumentParser(
        "abduce",
        usage="abduce [KB] [-c COMMAND]... [--json]\n       abduce SUBCOMMAND ...",
        description="An expert-system shell for Bayesian networks. To try it: abduce wet_grass",
        epilog=f"subcommands, each with its own --help:\n{listed}",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "kb", metavar="KB", nargs="?", help="a network's file, or a bundled knowledge base's name"
    )
    parser.add_argument(
        "-c",
        dest="commands",
        metavar="COMMAND",
        action="append",
        help="run this and leave; repeat it for several, which stop at the first that fails",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object per command")
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    return parser


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib.metadata import version

        print(f"abduce {version('abduce')}")
        parser.exit()
