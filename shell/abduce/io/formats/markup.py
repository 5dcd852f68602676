"""The XML that XMLBIF, XDSL and Open-PSA share."""

import re
import unicodedata
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from abduce.io.formats.reading import Reader
from abduce.io.formats.syntax import NOT_XML, PROLOG

Places = dict[Element, int]
"""The line of each element."""


def read_xml(reader: Reader) -> tuple[Element, Places]:
    """The root, with every tag in lower case and without a prefix.

    A document type is skipped unread, so no entity is ever expanded.
    """
    text = reader.text
    prolog = found[0] if (found := re.match(PROLOG, text)) else ""
    if (entity := prolog.upper().find("<!ENTITY")) >= 0:
        line = prolog.count("\n", 0, entity) + 1
        reader.fail("xml-entity", "XML entity declarations are not accepted", line)
    if len(prolog) == len(text):
        reader.fail("syntax", "there is no XML element in this file", 0)
    builder, parser, lines = TreeBuilder(), expat.ParserCreate(), {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        lines[builder.start(tag.rpartition(":")[2].lower(), attributes)] = parser.CurrentLineNumber

    reader.skip(["comments"] * ("<!--" in text))
    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    body = ("\n" * prolog.count("\n") + text[len(prolog) :]).encode(errors="replace")
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        reason = expat.ErrorString(error.code)
        if reason in ("no element found", "unclosed token"):
            reader.cut_short("inside an element", error.lineno)
        if "invalid token" in reason:
            culprit = body[parser.ErrorByteIndex :][:4].decode(errors="replace")[:1] or " "
            reason = (
                f"a character is out of place: {unicodedata.name(culprit, 'control code').lower()}"
            )
        reader.fail("syntax", f"this is not well-formed XML: {reason}", error.lineno)
    return builder.close(), lines


def text_of(element: Element | None, tag: str = "") -> str:
    """The trimmed text of the element, or of its first child with that tag."""
    if element is None:
        return ""
    return ((element.findtext(tag) if tag else element.text) or "").strip()


def escape(text: str) -> str:
    """As XML's text, or the value of an attribute."""
    text = re.sub(f"[{NOT_XML}]", " ", text).replace("&", "&amp;").replace('"', "&quot;")
    return text.replace("<", "&lt;").replace(">", "&gt;")
