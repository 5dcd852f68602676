"""XMLBIF 0.2 and 0.3. It is written as 0.3, without the DTD, which pyAgrum cannot read."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from abduce.io.formats.bif import Row, add_labelled_rows, declare, from_child_slowest
from abduce.io.formats.markup import Places, escape, read_xml, text_of
from abduce.io.formats.reading import Reader
from abduce.io.formats.syntax import NOT_XML, brief
from abduce.io.formats.writing import ROLES, Export, Format, Spelling

_NAMES = Spelling(rf"(?!\s)[^{NOT_XML}\t\n\xa0]+(?<!\s)", longest=10_000)


def read(reader: Reader) -> None:
    root, lines = read_xml(reader)
    networks = [root] if root.tag == "network" else root.findall("network")
    if root.tag not in ("bif", "network") or _attribute(root, "version") >= "0.4":
        remedy = "abduce reads XMLBIF 0.2 and 0.3; from UnBBayes, save the network as .net"
        message = f"<{brief(root.tag)}> does not start a version of XMLBIF that abduce knows"
        reader.fail("unsupported", message, lines[root], remedy)
    if len(networks) != 1:
        reader.fail("syntax", f"expected one <NETWORK>, not {len(networks)}", lines[root])
    reader.name = text_of(networks[0], "name")
    for path, kind in ("property", "the network's"), ("*[for]/property", "the tables'"):
        reader.skip([f"{kind} properties" for each in networks[0].iterfind(path) if each.text])
    for element in networks[0].findall("variable"):
        _read_variable(reader, element, lines[element])
    for element in networks[0]:
        if element.tag in ("definition", "probability"):
            _read_table(reader, element, lines)
        elif element.tag not in ("variable", "name", "property") and len(element):
            reader.fail("syntax", f"<{brief(element.tag)}> is not part of XMLBIF", lines[element])


def _attribute(element: Element, name: str) -> str:
    return (element.get(name.upper()) or element.get(name, "")).strip().lower()


def _read_variable(reader: Reader, element: Element, line: int) -> None:
    name = text_of(element, "name")
    kind = _attribute(element, "type") or text_of(element, "type").lower()
    role = kind if kind in ROLES else ""
    if kind not in (role, "", "nature", "chance", "discrete"):
        reader.unsupported(name, f"a {brief(kind)} node", line)
    states = [text_of(each) for each in element if each.tag in ("outcome", "value")]
    declare(
        reader, name, states, [text_of(each) for each in element.findall("property")], line, role
    )


def _read_table(reader: Reader, element: Element, lines: Places) -> None:
    line, wholes = lines[element], element.findall("table")
    if len(element.findall("for")) != 1 or len(wholes) > 1:
        reader.fail("syntax", "a definition needs one <FOR>, and at most one <TABLE>", line)
    entries = [each for each in element if each.tag in ("entry", "default") and not wholes]
    for each in () if entries else element:
        if each.tag not in ("for", "given", "table", "property") or len(each):
            remedy = "give the parents in <GIVEN> and all the numbers in one <TABLE>"
            message = f"this <{brief(each.tag).upper()}> cannot be read"
            reader.fail("unsupported", message, lines[each], remedy)
    parents = [text_of(each) for each in element.findall("given")]
    family = reader.family(text_of(element, "for"), parents, line)
    if reader.add_role(family, written := _numbers(element)):
        return
    if entries:
        add_labelled_rows(reader, family, [_row(each, lines[each]) for each in entries])
    elif written:
        numbers = reader.table_numbers(family, written, lines[wholes[0]])
        if element.tag == "probability":
            numbers = from_child_slowest(family, numbers)
        reader.add_table(family, numbers)
    else:
        reader.links_only(family)


def _row(entry: Element, line: int) -> Row:
    """Version 0.2 can also give labelled rows and a default, as BIF does."""
    states = [text_of(each) for each in entry.findall("value")]
    return states if entry.tag == "entry" else None, _numbers(entry), line


def _numbers(element: Element) -> list[str]:
    return text_of(element, "table").replace(",", " ").split()


def _write(export: Export) -> Iterator[str]:
    network = export.network
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>'
    yield f"<NAME>{escape(network.name or 'unknown')}</NAME>"
    for name, variable in network.variables.items():
        yield f'<VARIABLE TYPE="{export.role(name) or "nature"}">\n  <NAME>{escape(name)}</NAME>'
        yield from (f"  <OUTCOME>{escape(state)}</OUTCOME>" for state in variable.states or "0")
        if export.extras[name]:
            yield f"  <PROPERTY>abduce = {escape(export.extras[name])}</PROPERTY>"
        yield "</VARIABLE>"
    for name, parents in network.parents.items():
        if export.role(name) == "decision" and not parents:
            continue
        yield f"<DEFINITION>\n  <FOR>{escape(name)}</FOR>"
        yield from (f"  <GIVEN>{escape(parent)}</GIVEN>" for parent in parents)
        if rows := export.rows(name):
            yield "\n    ".join(["  <TABLE>", *rows]) + "\n  </TABLE>"
        yield "</DEFINITION>"
    yield "</NETWORK>\n</BIF>"


FORMAT = Format("XMLBIF", _write, _NAMES, _NAMES, can_hold={"structure", "decisions"})
