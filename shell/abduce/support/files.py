"""The one place where files are opened, decoded and safely replaced."""

import gzip
import os
import re
import shutil
import signal
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple, NoReturn, TextIO

from abduce.support import limits
from abduce.support.errors import AbduceError, TooLarge

StrPath = str | os.PathLike[str]

FORMATS = {
    "kb": (".kb",),
    "bif": (".bif",),
    "xmlbif": (".xmlbif", ".bifxml", ".xbif", ".xml", ".xml03"),
    "net": (".net", ".hugin"),
    "xdsl": (".xdsl",),
    "dne": (".dne", ".dnet"),
    "uai": (".uai",),
}
"""Each format of network with its endings. Any of them may be followed by `.gz`."""
_FORMAT_OF = {each: format for format, endings in FORMATS.items() for each in endings}

_NOT_PLAIN = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": (
        "a workbook, a document or an archive",
        "save it as plain text, or a sheet as CSV",
    ),
    rb"\x1f\x8b": ("packed", "end its name in .gz"),
    rb"\{\\rtf": (
        "rich text",
        "save it as plain text: in TextEdit, choose Format, Make Plain Text",
    ),
    rb"(?i)\s*<!doctype html": ("a web page", "download the raw file that the page shows"),
}
"""By how it starts, what people save in place of a text file, and the remedy."""
_PIECE_BYTES = 2**16
_ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]

_drafts: set[Path] = set()
"""Those being written now."""


class Encoding(NamedTuple):
    """How a text was saved, so that it can be saved in the same way again."""

    codec: str = "utf_8"
    mark: str = ""
    line_end: str = "\n"

    def encode(self, text: str, name: StrPath) -> bytes:
        """The text has newlines."""
        try:
            return (self.mark + text.replace("\n", self.line_end)).encode(self.codec)
        except UnicodeEncodeError as error:
            message = f"{name} is not in UTF-8, and cannot hold `{error.object[error.start]}`"
            raise AbduceError("encoding", message, "save it as UTF-8 first") from None


def data_folder(name: str) -> Path:
    """`grammar` or `kb`: at the top of a checkout, or inside the installed package."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parents[1] / name


def is_packed(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".gz"


def is_device(path: StrPath) -> bool:
    """NUL, a terminal or a pipe, which is written to as it is."""
    with suppress(OSError):
        return Path(path).is_char_device() or Path(path).is_fifo()
    return False


def ending(path: StrPath) -> str:
    """What names the file's format: `.bif` for `Alarm.BIF.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def network_format(path: StrPath) -> str | None:
    return _FORMAT_OF.get(ending(path))


def found_in(folder: Path, suffix: str) -> list[Path]:
    """The files with this ending, in any letter case, at any depth."""
    return sorted(p for p in folder.rglob("*") if p.suffix.lower() == suffix and not p.is_dir())


@contextmanager
def reading(path: StrPath) -> Iterator[BufferedIOBase]:
    """The file's bytes as a stream, unpacked if its name ends in `.gz`."""
    path = Path(path)
    try:
        with gzip.open(path) if is_packed(path) else path.open("rb") as stream:
            yield stream
    except BrokenPipeError:
        raise
    except (OSError, EOFError, zlib.error) as error:
        raise AbduceError("unreadable", f"cannot read {path}: {_reason(error)}") from None


def read_bytes(path: StrPath) -> bytes:
    pieces: list[bytes] = []
    with reading(path) as stream:
        while piece := stream.read(_PIECE_BYTES):
            if len(pieces) * _PIECE_BYTES >= limits.FILE_BYTES:
                limit = limits.describe_bytes(limits.FILE_BYTES)
                raise TooLarge(f"{path} is over the limit of {limit}")
            pieces.append(piece)
    return b"".join(pieces)


def decode(data: bytes, name: StrPath) -> str:
    """Text from UTF-8, UTF-16 or Windows-1252, without a byte-order mark."""
    return _decoded(data, name)[0]


def decode_to_edit(data: bytes, name: StrPath) -> tuple[str, Encoding]:
    """The text with newlines, and the encoding that turns it into these bytes again.

    So Cyrillic that was taken for Windows-1252 goes back as it came.
    """
    text, codec = _decoded(data, name)
    if codec == "utf_16":
        codec += "_le" if data.startswith(b"\xff") else "_be"
    is_marked = codec != "cp1252" and data.startswith("\ufeff".encode(codec))
    line_end = re.search(r"\r\n?|\n", text)
    encoding = Encoding(codec, "\ufeff" * is_marked, line_end[0] if line_end else "\n")
    return with_newlines(text), encoding


def require_plain(start: bytes, name: StrPath) -> None:
    for pattern, (kind, remedy) in _NOT_PLAIN.items():
        if re.match(pattern, start):
            raise AbduceError("not-text", f"{name} is {kind}, and not a text file", remedy)


def _decoded(data: bytes, name: StrPath) -> tuple[str, str]:
    from charset_normalizer import from_bytes

    require_plain(data, name)
    # With no sample to score, the first encoding that fits wins, so valid UTF-8 always does.
    # Scored, `α` and `≥65` lose to their Windows-1252 readings.
    match = from_bytes(
        data,
        steps=1,
        chunk_size=0,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise AbduceError("not-text", f"{name} is not a text file", "save it as UTF-8 text")
    return str(match).removeprefix("\ufeff"), match.encoding


def read_text(path: StrPath) -> str:
    """A whole text file, with every line end as a newline."""
    return with_newlines(decode(read_bytes(path), path))


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def require_new(path: StrPath, remedy: str = "pass replace=True to replace it") -> None:
    """Refuses a name that a file already has. Long work asks before it starts."""
    if os.path.isfile(path):  # noqa: PTH113 (it never raises)
        raise AbduceError("exists", f"{path} already exists", remedy)


@contextmanager
def writing(path: StrPath, replace: bool = False) -> Iterator[TextIO]:
    """A UTF-8 stream, packed for `.gz`, to a file that appears only once it is complete.

    It takes the place of a file that holds anything only if `replace` is set.
    """
    opener = gzip.open if is_packed(path) else open
    with _drafted(path, replace) as draft, opener(draft, "wt", encoding="utf-8", newline="") as out:
        yield out


def write_text(
    path: StrPath, text: str, replace: bool = False, encoding: Encoding | None = None
) -> None:
    """As `writing`. To write what the file already holds loses nothing, and needs no `replace`."""
    data = encoding.encode(text, path) if encoding else text.encode()
    if not replace and os.path.isfile(path):  # noqa: PTH113
        with suppress(AbduceError):
            replace = read_bytes(path) == data
    with _drafted(path, replace) as draft:
        draft.write_bytes(gzip.compress(data, mtime=0) if is_packed(path) else data)


@contextmanager
def _drafted(path: StrPath, replace: bool) -> Iterator[Path]:
    """Where to write: a draft that then becomes the file, or a device such as NUL itself."""
    try:
        if is_device(path):
            yield Path(path)
            return
        target = Path(os.path.realpath(path))
        draft = target.parent / f".{target.name[:50]}.{os.urandom(4).hex()}.part"
        _require_replaceable(path, replace)
        with _removed_at_last(draft):
            draft.touch()
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            # Another program may have taken the name meanwhile.
            _require_replaceable(path, replace)
            draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise AbduceError("unwritable", f"cannot write {path}: {_reason(error)}") from None


@contextmanager
def _removed_at_last(draft: Path) -> Iterator[None]:
    """Even if a signal ends the process. A program's own handlers, and nohup's, are left alone."""
    is_main = threading.current_thread() is threading.main_thread()
    fatal = [s for s in _ENDING_SIGNALS if is_main and signal.getsignal(s) == signal.SIG_DFL]
    try:
        _drafts.add(draft)
        for each in fatal:
            signal.signal(each, _end)
        yield
    finally:
        draft.unlink(missing_ok=True)
        _drafts.discard(draft)
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)


def _end(number: int, frame: object) -> NoReturn:
    for draft in list(_drafts):
        with suppress(OSError):
            draft.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    # A container's first process outlives its own signals.
    raise SystemExit(128 + number)


def _require_replaceable(path: StrPath, replace: bool) -> None:
    """Renaming over a file needs no permission on the file itself, so that is checked here."""
    if not os.path.lexists(target := Path(os.path.realpath(path))):
        return
    if not target.is_file():
        raise OSError("it is not an ordinary file")
    if not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise OSError("it is read-only")
    if not replace and target.stat().st_size:
        require_new(path)


def _reason(error: Exception) -> str:
    reason = getattr(error, "strerror", None) or str(error)
    return reason[:1].lower() + reason[1:]
