"""The commands that read and write files."""

import os
from dataclasses import replace
from pathlib import Path

from abduce import storage
from abduce.consult.notices import Exchanges, Notice
from abduce.shell import filing, transcripts
from abduce.shell.session import FILES, NEEDS_TIME, Command, Session
from abduce.shell.syntax import Arguments
from abduce.shell.transcripts import ENDING
from abduce.support import files, words
from abduce.support.errors import AbduceError
from abduce.support.result import Result


@Command(
    "load KB",
    FILES,
    "open a file, or a bundled knowledge base",
    "file",
    examples=("load wet_grass",),
    detail="It starts a new case. `undo` goes back to the old one.",
    endings=tuple(ending for each in storage.FORMATS.values() for ending in each),
)
def load(session: Session, typed: Arguments) -> Result:
    path = storage.locate(filing.to_read(typed))
    network = storage.load(path)
    loaded = filing.loaded_notice(network)
    if session.opened and not session.opened.case.is_empty:
        cleared = "This is a new case; `undo` goes back to the old one."
        loaded = replace(loaded, cautions=[*loaded.cautions, cleared])
    session.open(network, path)
    return loaded


@Command(
    "reload",
    FILES,
    "read the file again, and keep the case",
    detail="If the file now has mistakes, they are listed and the old network stays.",
    uses_files=True,
)
def reload(session: Session, typed: Arguments) -> Result:
    return filing.reloaded(session, storage.load(session.source))


@Command(
    "save FILE [replace]",
    FILES,
    "write this consultation, with its output",
    "save",
    examples=("save tuesday.consult", "save monday.consult replace"),
    detail="`run` brings the case back, and `abduce replay` checks that the answers still hold."
    " A file is only added to, unless you write `replace`.",
    endings=(ENDING,),
)
def save(session: Session, typed: Arguments) -> Result:
    path = filing.path_of(typed, ENDING)
    case, journal = session.consultation.case, session.journal
    if filing.real_target(session, path).suffix.lower() != ENDING:
        raise AbduceError(
            "unknown-format",
            f"cannot save a consultation as {path}",
            f"give a name that ends in {ENDING}; `abduce convert` writes networks",
        )
    steps = filing.recorded(session, path.absolute().parent)
    text = transcripts.written(steps)
    if os.path.isfile(path) and "replaces" not in typed.options and not _continues(text, path):  # noqa: PTH113
        raise AbduceError(
            "exists",
            f"{path} already exists, and holds lines that this would lose",
            filing.how_to_replace("save", path),
        )
    files.write_text(path, text, replace=True)
    journal.saved = case
    count = sum(step.is_command for step in steps)
    data = {"file": str(path), "commands": count}
    cautions = []
    if journal.left_out:
        first = "command" if journal.left_out == 1 else f"{journal.left_out:,} commands"
        cautions.append(f"It holds every finding, but omits the output of your first {first}.")
    return Notice(f"Saved {words.count(count, 'command')} in {path}.", data, cautions)


@Command(
    "run FILE",
    FILES,
    "run a saved consultation or a script",
    "file",
    examples=("run monday.consult",),
    endings=(ENDING,),
)
def run(session: Session, typed: Arguments) -> Result:
    path = filing.to_read(typed, ENDING)
    if not path.suffix and not os.path.lexists(path):
        path = Path(f"{path}{ENDING}")
    return Exchanges(transcripts.run(session, path))


@Command(
    "resume",
    FILES,
    "bring back a case that was left unsaved",
    detail="The latest on this knowledge base, or on any if none is loaded.",
    uses_files=True,
)
def resume(session: Session, typed: Arguments) -> Result:
    if session.scripts:
        raise AbduceError("outside-folder", "a script cannot resume a case from elsewhere")
    path = filing.latest_unsaved(session)
    if path is None:
        raise AbduceError("nothing-to-resume", "no unsaved case was left to resume")
    done = transcripts.run(session, path)
    filing.adopt(session, path)
    return Exchanges(done)


@Command(
    "report FILE.html [replace] [about X, Y]",
    FILES,
    "write the case and its reasoning as a page",
    "report",
    examples=("report monday.html", "report monday.html replace about Battery"),
    detail="It is about the faults, unless variables are named. The first of those is explained."
    " A file that holds something else is kept, unless you write `replace`.",
    endings=(".html",),
)
def report(session: Session, typed: Arguments) -> Result:
    case, about, replaces = session.consultation, list(typed.names), "replaces" in typed.options
    # The word may also come last, unless a variable has that name.
    last = about[-1] if about else ""
    if last.lower() == "replace" and not words.match(last, case.network.variables):
        about, replaces = about[:-1], True
    with filing.drawing(session, typed, "report", ".html") as path:
        return case.report(path, *about, notes=filing.comments(session), replace=replaces)


@Command(
    "feed FILE.csv",
    FILES,
    "enter a log, a row for each step",
    "file",
    detail="The first row is about the present, and the last becomes the present. An empty cell is"
    " no finding." + NEEDS_TIME,
    endings=(".csv", ".tsv", ".txt"),
)
def feed(session: Session, typed: Arguments) -> Result:
    return session.consultation.feed(filing.to_read(typed))


def _continues(text: str, path: Path) -> bool:
    try:
        return text.startswith(files.read_text(path))
    except AbduceError:
        return False
