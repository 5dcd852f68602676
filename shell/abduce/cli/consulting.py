"""`abduce [KB]`, with a prompt, `-c` or a pipe; and `abduce replay`."""

import codecs
import io
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from abduce import storage
from abduce.cli import terminal
from abduce.consult.notices import Exchange, Notice
from abduce.shell import COMMANDS, Session, syntax, transcripts
from abduce.shell.session import LONGEST_LINE, line_too_long
from abduce.support import files, words
from abduce.support.errors import AbduceError


def run_shell(arguments: Namespace) -> int:
    session = Session(COMMANDS)
    show = partial(_show, as_json=arguments.json)
    is_interactive = arguments.commands is None and terminal.is_keyboard(sys.stdin)
    if arguments.kb is not None:
        loaded = session.execute(f"load {syntax.spell_path(arguments.kb)}")
        if isinstance(loaded.outcome, AbduceError):
            show(loaded)
            return 1
        show(loaded, quiet=not is_interactive)
    if is_interactive:
        from abduce.shell.prompt import converse

        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(encoding="utf-8")
        converse(session, show)
        return 0
    status = 0
    given = arguments.commands
    for step in transcripts.read(_piped() if given is None else _given(given)):
        exchange = session.execute(step.text)
        show(exchange)
        status |= isinstance(exchange.outcome, AbduceError)
        if session.finished or (status and given):
            break
    return status


def _given(commands: list[str]) -> list[str]:
    """What an ASCII locale could not decode is taken as UTF-8, like all that we print."""
    data = "\n".join(commands).encode(errors="surrogateescape")
    return data.decode(errors="surrogateescape").split("\n")


def _piped() -> Iterator[str]:
    """Each line as it arrives, so that another program can hold a conversation."""
    while line := sys.stdin and sys.stdin.buffer.readline(LONGEST_LINE + 1):
        if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            # As PowerShell saves files. Its lines cannot be told apart as bytes.
            line += terminal.rest_of_input()
        elif len(line) > LONGEST_LINE:
            raise line_too_long()
        text = files.with_newlines(files.decode(line, "standard input"))
        yield from text.removesuffix("\n").split("\n")


def _show(exchange: Exchange, as_json: bool, quiet: bool = False) -> None:
    outcome = exchange.outcome
    if isinstance(outcome, Notice):
        terminal.show_diagnostics(outcome.warnings)
    failed = isinstance(outcome, AbduceError)
    if quiet or not (exchange.command or failed):
        return
    if as_json:
        terminal.show_json(exchange.to_json())
    if isinstance(outcome, AbduceError):
        terminal.show_error(outcome)
    elif not as_json:
        terminal.show(outcome)


def configure_replay(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", metavar="FILE", nargs="+", type=Path, help="a consultation, or a folder of them"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--update", action="store_true", help="record the output as it is now")
    mode.add_argument(
        "--kb", metavar="NEW", help="replay on this knowledge base, where expectations must hold"
    )
    parser.add_argument(
        "--diff", action="store_true", help="with --kb, also show how the output differs"
    )


def run_replay(arguments: Namespace) -> int:
    status = 0
    kb = None if arguments.kb is None else storage.locate(arguments.kb)
    if kb:
        terminal.show_diagnostics(storage.load(kb).warnings)
    for given in arguments.files:
        found = files.found_in(given, transcripts.ENDING) if given.is_dir() else []
        for path in found or [given]:
            try:
                if given.is_dir() and not found:
                    raise AbduceError("empty", f"there is no {transcripts.ENDING} file in {given}")
                replay = transcripts.replay(Session(COMMANDS), path, kb)
                verdict, holds = (
                    _on_another(replay, arguments.diff)
                    if kb
                    else _as_recorded(replay, arguments.update)
                )
                terminal.say(f"{path}: {verdict}")
                status |= not holds
            except AbduceError as refusal:
                terminal.show_error(refusal)
                status = 1
    return status


def _as_recorded(replay: transcripts.Replay, update: bool) -> tuple[str, bool]:
    terminal.show_diagnostics(replay.warnings)
    path, text = replay.path, transcripts.written(replay.new)
    if update and not replay.failures and text != transcripts.written(replay.old):
        _, encoding = files.decode_to_edit(files.read_bytes(path), path)
        files.write_text(path, text, replace=True, encoding=encoding)
        return "updated", True
    terminal.show_diff(changes := replay.diff())
    terminal.show_diagnostics(replay.failures)
    if replay.failures:
        return "failed, and was not updated" if update else "failed", False
    if changes:
        return "differs; --update accepts the new output", False
    return f"ok, {words.count(replay.commands, 'command')}", True


def _on_another(replay: transcripts.Replay, shows_diff: bool) -> tuple[str, bool]:
    """Other numbers give other output, so only refusals and expectations count."""
    terminal.show_diff(replay.diff() if shows_diff else [])
    terminal.show_diagnostics([*replay.warnings, *replay.failures])
    if replay.failures:
        return "failed", False
    held = words.count(replay.expectations, "expectation holds", "expectations hold")
    verdict = f"ok, {held}" if replay.expectations else "runs, but has no expectations"
    if replay.changed and not shows_diff:
        verdict += f"; --diff shows {words.count(len(replay.changed), 'changed output')}"
    return verdict, True
