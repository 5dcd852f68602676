"""The commands that read and write files, and the copy that is kept of an unsaved case."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from abduce import storage
from abduce.consult.notices import Exchange, Exchanges, Notice
from abduce.io.language.terminals import unquote
from abduce.model.network import Network
from abduce.shell import syntax, transcripts
from abduce.shell.journal import opening
from abduce.shell.session import FILES, NEEDS_TIME, Command, Session
from abduce.shell.syntax import Arguments
from abduce.shell.transcripts import ENDING
from abduce.support import files, words
from abduce.support.errors import AbduceError
from abduce.support.result import Result

MOST_KEPT = 50
"""Unsaved cases."""

_THIS_SHELL = os.urandom(6).hex()
"""Two shells on one knowledge base must not write over each other's case."""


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
    path = storage.locate(_found(typed))
    network = storage.load(path)
    loaded = _loaded(network)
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
    return reloaded(session, storage.load(session.source))


def reloaded(session: Session, network: Network) -> Notice:
    session.sources[network] = session.source
    lost = session.consultation.switch(network)
    session.start_afresh()
    kept, now = len(session.consultation.case.entries), session.consultation.now
    held = f"the case, at step {now:,}" if now else words.count(kept, "finding")
    loaded = _loaded(network)
    return Notice(
        loaded.message + (f" Kept {held}." if kept or now else ""),
        {**loaded.data, "dropped": [each.name for each in lost]},
        [f"Dropped {each}, which no longer fits; `undo` goes back." for each in lost],
        loaded.warnings,
    )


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
    path = _path(typed, ENDING)
    case, journal = session.consultation.case, session.journal
    if _target(session, path).suffix.lower() != ENDING:
        raise AbduceError(
            "unknown-format",
            f"cannot save a consultation as {path}",
            f"give a name that ends in {ENDING}; `abduce convert` writes networks",
        )
    steps = recorded(session, path.absolute().parent)
    text = transcripts.written(steps)
    if os.path.isfile(path) and "replaces" not in typed.options and not _continues(text, path):  # noqa: PTH113
        raise AbduceError(
            "exists",
            f"{path} already exists, and holds lines that this would lose",
            _how_to_replace("save", path),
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


def recorded(session: Session, folder: Path) -> list[transcripts.Step]:
    """The consultation as a file in that folder would hold it."""
    loaded, journal = _loaded(session.consultation.case.base.declared), session.journal
    return [
        transcripts.recording(Exchange(_loading(session, folder), "load", loaded)),
        *(transcripts.Step(0, line, prompted=True) for line in journal.bare),
        *map(transcripts.recording, journal.exchanges),
    ]


@Command(
    "run FILE",
    FILES,
    "run a saved consultation or a script",
    "file",
    examples=("run monday.consult",),
    endings=(ENDING,),
)
def run(session: Session, typed: Arguments) -> Result:
    path = _found(typed, ENDING)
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
    path = latest_unsaved(session)
    if path is None:
        raise AbduceError("nothing-to-resume", "no unsaved case was left to resume")
    done = transcripts.run(session, path)
    _adopt(session, path)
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
    with drawing(session, typed, "report", ".html") as path:
        return case.report(path, *about, notes=comments(session), replace=replaces)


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
    return session.consultation.feed(_found(typed))


def comments(session: Session) -> list[str]:
    """Those typed since the case was last cleared: earlier ones may be about someone else."""
    notes: list[str] = []
    for line in (*session.journal.bare, *(each.line for each in session.journal.exchanges)):
        said = syntax.without_comment(line)
        if said.lower() == "reset":
            notes.clear()
        if comment := line[len(said) :].strip().lstrip("#").strip():
            notes.append(f"{said}: {comment}" if said else comment)
    return notes


def _loading(session: Session, folder: Path | None = None) -> str:
    return f"load {syntax.spell_path(_name_of(session.source, folder))}"


def _name_of(source: Path, folder: Path | None = None) -> str:
    """What `load` must be given in that folder, or anywhere, to find the source."""
    source = source.parent.resolve() / source.name
    is_bundled = source.parent == files.data_folder("kb").resolve() and source.suffix == ".kb"
    if is_bundled and not (folder and (folder / source.stem).is_file()):
        return source.stem
    if folder is None or folder.resolve().anchor != source.anchor:
        return str(source)
    relative = Path(os.path.relpath(source, folder.resolve())).as_posix()
    return f"./{relative}" if relative.startswith("~") else relative


def _loaded(network: Network) -> Notice:
    links, count = network.link_count, len(network.present)
    size = f"{words.count(count, 'variable')}, {words.count(links, 'link')}."
    size += " It runs through time." * network.is_dynamic
    if tops := network.top_events:
        size += f" The top {'events are' if tops[1:] else 'event is'} {words.listing(tops)}."
    lacking = network.lacking
    return Notice(
        f"{network.name}: {size}" if network.name else size,
        {"name": network.name, "variables": count, "links": links},
        [f"There are no probabilities for {words.listing(lacking)}."] if lacking else [],
        network.warnings,
    )


def _continues(text: str, path: Path) -> bool:
    try:
        return text.startswith(files.read_text(path))
    except AbduceError:
        return False


def _path(typed: Arguments, ending: str = "") -> Path:
    """The `ending` goes on a name that has none."""
    name = syntax.read_path(typed.path)
    if not name or "\0" in name or any("\ud800" <= each < "\udc80" for each in name):
        raise AbduceError("syntax", "that is not the name of a file")
    try:
        os.fsencode(name)
    except UnicodeEncodeError:  # An ASCII locale, where names on disk are still UTF-8.
        name = os.fsdecode(name.encode(errors="surrogateescape"))
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (it leaves an unknown ~name alone)
    if ending and not path.suffix and not os.path.isdir(path):  # noqa: PTH112 (it never raises)
        return path.with_name(path.name + ending)
    return path


def _found(typed: Arguments, ending: str = "") -> Path:
    """The file to read. Its name may have been written with escapes, or on Windows."""
    path = _path(typed)
    readings = (path, Path(unquote(typed.path)), Path(str(path).replace("\\", "/")))
    return next(
        (p for p in readings if any(os.path.lexists(f"{p}{e}") for e in ("", ending))), path
    )


@contextmanager
def drawing(session: Session, typed: Arguments, command: str, ending: str = "") -> Iterator[Path]:
    """Where a command may draw, and its refusal to replace a file in the shell's own words."""
    path = _path(typed, ending)
    if _target(session, path).suffix.lower() != path.suffix.lower():
        raise AbduceError("unwritable", f"cannot write {path}: it links to another kind of file")
    try:
        yield path
    except AbduceError as refusal:
        if refusal.code == "exists":
            refusal.help = _how_to_replace(command, path)
        raise


def _how_to_replace(command: str, path: Path) -> str:
    return f"choose another name, or write `{command} {syntax.spell_path(str(path))} replace`"


def _target(session: Session, path: Path) -> Path:
    """The file that would really be written, which a script must keep within its own folder."""
    target = Path(os.path.realpath(path))
    for script in session.scripts:
        if not target.is_relative_to(script.parent):
            raise AbduceError("outside-folder", f"{path} is outside the consultation's own folder")
        if target == script:
            raise AbduceError("unwritable", f"cannot write {path}: it is being run")
    return target


# An unsaved case is kept in the user's state folder, so that leaving does not lose it.


def state_folder(create: bool = False) -> Path:
    home = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    folder = Path(home).absolute() / "abduce"
    if create:
        try:
            # Findings may be a patient's.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise AbduceError("unwritable", f"cannot create {folder}: {error.strerror}") from None
    return folder


def is_unsaved(session: Session) -> bool:
    case = session.opened and session.opened.case
    return bool(case and case is not session.journal.saved and not case.is_empty)


def keep_unsaved(session: Session) -> None:
    """Writes the case down if it is unsaved, and otherwise drops what was written."""
    if is_unsaved(session):
        state_folder(create=True)
        lines = [_loading(session), *opening(session.consultation)]
        files.write_text(_own(session), "".join(f"> {line}\n" for line in lines), replace=True)
    with suppress(OSError):
        if session.opened and not is_unsaved(session):
            _own(session).unlink(missing_ok=True)
        for old in _kept("*")[MOST_KEPT:]:
            old.unlink()


def latest_unsaved(session: Session) -> Path | None:
    """The newest case that was left on this knowledge base, or on any if none is loaded."""
    left = _kept(_key(session) if session.opened else "*")
    is_current = is_unsaved(session)
    return next((path for path in left if not (is_current and path == _own(session))), None)


def _adopt(session: Session, path: Path) -> None:
    """A resumed case is this shell's from now on, and is not offered again once it is saved."""
    if session.opened:
        with suppress(OSError):
            own = _own(session)
            if own != path and own.exists():
                own.rename(own.with_stem(f"{_key(session)}-{os.urandom(6).hex()}"))
            path.replace(own)


def _own(session: Session) -> Path:
    return state_folder() / f"{_key(session)}-{_THIS_SHELL}{ENDING}"


def _key(session: Session) -> str:
    return f"{zlib.crc32(os.fsencode(_name_of(session.source))):08x}"


def _kept(key: str) -> list[Path]:
    try:
        return sorted(state_folder().glob(f"{key}-*{ENDING}"), key=os.path.getmtime, reverse=True)
    except OSError:
        return []
