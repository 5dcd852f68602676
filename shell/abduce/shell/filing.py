"""A session and its files: the paths typed, the case written down, and its copy while unsaved."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from abduce.consult.notices import Exchange, Notice
from abduce.io.language.terminals import unquote
from abduce.model.network import Network
from abduce.shell import syntax, transcripts
from abduce.shell.journal import opening
from abduce.shell.session import Session
from abduce.shell.syntax import Arguments
from abduce.shell.transcripts import ENDING
from abduce.support import files, words
from abduce.support.errors import AbduceError

MOST_KEPT = 50
"""Unsaved cases."""

_THIS_SHELL = os.urandom(6).hex()
"""Two shells on one knowledge base must not write over each other's case."""


def reloaded(session: Session, network: Network) -> Notice:
    session.sources[network] = session.source
    lost = session.consultation.switch(network)
    session.start_afresh()
    kept, now = len(session.consultation.case.entries), session.consultation.now
    held = f"the case, at step {now:,}" if now else words.count(kept, "finding")
    loaded = loaded_notice(network)
    return Notice(
        loaded.message + (f" Kept {held}." if kept or now else ""),
        {**loaded.data, "dropped": [each.name for each in lost]},
        [f"Dropped {each}, which no longer fits; `undo` goes back." for each in lost],
        loaded.warnings,
    )


def recorded(session: Session, folder: Path) -> list[transcripts.Step]:
    """The consultation as a file in that folder would hold it."""
    loaded, journal = loaded_notice(session.consultation.case.base.declared), session.journal
    return [
        transcripts.recording(Exchange(_loading(session, folder), "load", loaded)),
        *(transcripts.Step(0, line, prompted=True) for line in journal.bare),
        *map(transcripts.recording, journal.exchanges),
    ]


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


def loaded_notice(network: Network) -> Notice:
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


def path_of(typed: Arguments, ending: str = "") -> Path:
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


def to_read(typed: Arguments, ending: str = "") -> Path:
    """The file to read. Its name may have been written with escapes, or on Windows."""
    path = path_of(typed)
    readings = (path, Path(unquote(typed.path)), Path(str(path).replace("\\", "/")))
    return next(
        (p for p in readings if any(os.path.lexists(f"{p}{e}") for e in ("", ending))), path
    )


@contextmanager
def drawing(session: Session, typed: Arguments, command: str, ending: str = "") -> Iterator[Path]:
    """Where a command may draw, and its refusal to replace a file in the shell's own words."""
    path = path_of(typed, ending)
    if real_target(session, path).suffix.lower() != path.suffix.lower():
        raise AbduceError("unwritable", f"cannot write {path}: it links to another kind of file")
    try:
        yield path
    except AbduceError as refusal:
        if refusal.code == "exists":
            refusal.help = how_to_replace(command, path)
        raise


def how_to_replace(command: str, path: Path) -> str:
    return f"choose another name, or write `{command} {syntax.spell_path(str(path))} replace`"


def real_target(session: Session, path: Path) -> Path:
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


def adopt(session: Session, path: Path) -> None:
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
