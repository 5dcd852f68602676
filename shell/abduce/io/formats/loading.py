"""Other programs' files, read in the format that is named."""

import re
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module

from abduce.io.formats.reading import Reader
from abduce.io.formats.syntax import PROLOG
from abduce.model.network import Network
from abduce.support import files
from abduce.support.files import StrPath


def load(path: StrPath, format: str) -> tuple[Network, Iterable[str]]:
    text = _xml_text(path) if format in ("xdsl", "xmlbif") else files.read_text(path)
    return read(text, format, str(path))


def read(text: str, format: str, file: str) -> tuple[Network, Iterable[str]]:
    """The network, and the kinds of thing in the text that it does not hold."""
    if format in ("bif", "xmlbif") and text[:1000].lstrip().startswith("<"):
        # Weka's XML may end in .bif, and GeNIe's in .xml.
        format = "xdsl" if re.search(r"(?i)<(\w+:)?smile\b", text[:4000]) else "xmlbif"
        format = "openpsa" if re.match(rf"(?i){PROLOG}<(\w+:)?opsa-mef\b", text) else format
    reader = Reader(text, file)
    import_module(f"abduce.io.formats.{format}").read(reader)
    return reader.network(), reader.unread()


def _xml_text(path: StrPath) -> str:
    """The file's text, in the encoding that it declares unless an editor has made it UTF-8."""
    data = files.read_bytes(path)
    if declared := re.match(rb"(?i)<\?xml[^>]*encoding=[\"'](?!utf|puny|idna)([-\w]+)", data[:200]):
        named = declared[1].decode()
        # Windows programs say ISO-8859-1, and write its superset.
        for encoding in ("utf-8", "cp1252" if named.upper() == "ISO-8859-1" else named, named):
            with suppress(LookupError, ValueError):
                return files.with_newlines(data.decode(encoding))
    return files.with_newlines(files.decode(data, path))
