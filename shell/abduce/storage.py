"""Loading and saving a network, in the format that its file's ending names."""

import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path

from abduce.model.network import Network
from abduce.support import files, words
from abduce.support.errors import AbduceError
from abduce.support.files import FORMATS as FORMATS
from abduce.support.files import StrPath, network_format

_OTHER_ENDINGS = {
    ".neta": "this is Netica's binary format: in Netica, save it as .dne",
    ".hkb": "this is Hugin's binary format: in Hugin, save it as .net",
    ".oobn": "this is a Hugin class: in Hugin, save the flattened network as .net",
    ".dsl": "this is GeNIe's older format: in GeNIe, save it as .xdsl",
    ".consult": "run a consultation with `abduce replay`",
    ".csv": "a file of cases goes to `abduce learn`, `score` or `evaluate`, after the network",
}


def bundled() -> list[str]:
    """The names of the knowledge bases that come with abduce."""
    return sorted(path.stem for path in files.data_folder("kb").glob("*.kb"))


def locate(path: StrPath) -> Path:
    """The file that a path, or the name of a bundled knowledge base, stands for."""
    try:
        given = Path(path).expanduser()
        is_folder = given.is_dir()
        if given.exists() and not is_folder:
            return given
    except (OSError, RuntimeError):
        # Reading it will say what is wrong with the path.
        return Path(path)
    names = bundled()
    if name := words.match(str(path), names):
        return files.data_folder("kb") / f"{name}.kb"
    if is_folder:
        raise AbduceError("unreadable", f"cannot read {path}: it is a folder")
    try:
        neighbours = sorted(each.name for each in given.parent.iterdir())
    except (OSError, ValueError):
        neighbours = []
    if close := words.nearest(given.name, [each for each in neighbours if network_format(each)]):
        remedy = f"did you mean {given.with_name(close)}?"
    elif close := words.nearest(given.stem, names):
        remedy = f"did you mean the bundled {close}?"
    else:
        remedy = f"the bundled knowledge bases are {words.listing(names, most=20)}" if names else ""
    raise AbduceError("unreadable", f"cannot read {path}: no such file", remedy)


def format_of(path: StrPath) -> str:
    """The format that the file's ending names."""
    if format := network_format(path):
        return format
    if files.is_device(path):
        return "kb"
    endings = words.listing([endings[0] for endings in FORMATS.values()], "or")
    raise AbduceError(
        "unknown-format",
        f"the ending of {path} names no network format that abduce knows",
        _OTHER_ENDINGS.get(files.ending(path), f"the name should end in {endings}"),
    )


def format_read(path: StrPath) -> str:
    """The format in which the file is read. Without an ending, it is a .kb file."""
    if known := network_format(path):
        return known
    if files.ending(path) == ".txt":
        # Notepad and browsers add that to the name that was meant.
        return network_format(Path(path).stem) or "kb"
    return format_of(path) if files.ending(path) else "kb"


def load(path: StrPath) -> Network:
    """Reads a file in any format, or a bundled knowledge base by its name."""
    return load_for_rewriting(path)[0]


def load_for_rewriting(path: StrPath) -> tuple[Network, Iterable[str]]:
    """The network, and the kinds of thing in its file that it does not hold, such as comments."""
    path = locate(path)
    format = format_read(path)
    if format == "kb":
        return _read(files.read_text(path), format, str(path))
    from abduce.io.formats import loading

    return loading.load(path, format)


def loads(text: str, format: str = "kb", file: str = "") -> Network:
    """Reads a network from text. `file` is the name that messages give it."""
    return _read(files.with_newlines(text.removeprefix("\ufeff")), _named(format), file)[0]


def dumps(network: Network, format: str = "kb") -> tuple[str, list[str]]:
    """The network's text, and notes on what the format could not hold."""
    format, notes = _named(format), []
    instances = (each.instance for each in network.variables.values() if each.instance)
    if components := dict.fromkeys(one.component for each in instances for one in each.path):
        notes.append(
            f"wrote out each instance of {words.listing(components)} in full: the instances no"
            " longer share their rows, and are not drawn as boxes"
        )
    if format == "kb":
        from abduce.io.language.writer import write

        return write(network), notes
    from abduce.io.formats import writing

    text, lost = writing.write(network, import_module(f"abduce.io.formats.{format}").FORMAT)
    return text, notes + lost


def save(network: Network, path: StrPath, *, replace: bool = False) -> list[str]:
    """Writes the file whole or not at all. Returns notes on what the format could not hold."""
    text, notes = dumps(network, format_of(path))
    files.write_text(path, text, replace)
    return notes


def _read(text: str, format: str, file: str) -> tuple[Network, Iterable[str]]:
    if format == "kb":
        from abduce.io.language.reader import read

        return read(text, file), _unread_in_kb(text)
    from abduce.io.formats import loading

    return loading.read(text, format, file)


def _unread_in_kb(text: str) -> Iterator[str]:
    bare = re.sub(r'"(?:[^"\\\n]|\\.)*"|(#).*', lambda found: found[1] or '""', text)
    if "#" in bare:
        yield "comments"
    if re.search(r'\binclude\s*"', bare):
        yield from ("the division into included files", "any comments in those")


def _named(format: str) -> str:
    if known := network_format(f"network.{format}"):
        return known
    remedy = f"choose from {words.listing(FORMATS, 'or')}"
    raise AbduceError("unknown-format", f"there is no format {format}", remedy)
