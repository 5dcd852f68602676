"""Fault trees in the Open-PSA Model Exchange Format: gates are rules, basic events are faults.

It is only read. Whatever else the format can say is refused, since it would change the answers.
"""

from math import exp, expm1, inf
from typing import NoReturn
from xml.etree.ElementTree import Element

import numpy as np

from abduce.io.formats.markup import read_xml, text_of
from abduce.io.formats.reading import DECIMAL_POINT, Reader
from abduce.io.formats.syntax import brief
from abduce.model.distributions import Table
from abduce.model.distributions.conditions import Condition, Is, Not, all_of, any_of, at_least
from abduce.model.distributions.rule import Rule
from abduce.model.variable import YES_NO
from abduce.support import words

MISSION_HOURS = 8760.0
"""The format leaves the mission time to the program. SCRAM too takes a year."""
_DEEPEST = 50
_YES = YES_NO.index("yes")
_EVENTS = ("gate", "basic-event", "house-event")
_REMARKS = ("label", "attributes")
_READ = (
    "abduce reads gates of and, or, not, xor and atleast, house events,"
    " and basic events with a float or an exponential"
)
_FEATURES = {
    "define-ccf-group": "a common-cause group",
    "define-event-tree": "an event tree",
    "define-initiating-event": "an event tree's initiating event",
    "define-substitution": "a substitution",
    "define-alignment": "a set of mission phases",
    "define-component": "a component",
    "include": "another file",
}


def read(reader: Reader) -> None:
    _Model(reader).read()


class _Model:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.root, self.lines = read_xml(reader)
        self.events: dict[str, Element] = {}
        self.parameters: dict[str, Element] = {}
        self.is_timed = False

    def read(self) -> None:
        trees = self.root.findall("define-fault-tree")
        self.reader.name = (trees[0] if len(trees) == 1 else self.root).get("name", "")
        for element in self.root:
            is_group = element.tag in ("define-fault-tree", "model-data")
            for each in element if is_group else [element]:
                self._declare(each)
        self.reader.skip(["attributes of events"] * (self.root.find(".//attributes") is not None))
        for name, element in self.events.items():
            self._define(name, element)

    def _declare(self, element: Element) -> None:
        name, kind = element.get("name", "").strip(), element.tag.removeprefix("define-")
        if kind == element.tag or kind not in (*_EVENTS, "parameter"):
            if element.tag not in _REMARKS:
                self._refuse(element)
        elif kind == "parameter":
            if self.parameters.setdefault(name, element) is not element:
                self._fail("duplicate-parameter", f"{brief(name)} is defined twice", element)
        else:
            label = " ".join(text_of(element, "label").split())
            faults = ("yes",) * (kind == "basic-event")
            self.reader.declare(name, YES_NO, self.lines[element], label=label, faults=faults)
            self.events[name] = element

    def _define(self, name: str, element: Element) -> None:
        reader, line = self.reader, self.lines[element]
        if element.tag == "define-gate":
            condition = self._condition(self._content(element), 0)
            name = reader.variable(name, line).name
            rule = Rule.of(name, _YES, condition, file=reader.file, line=line)
            reader.family(name, rule.parents, line)
            reader.distributions.append(rule)
            return
        family = reader.family(name, (), line)
        if element.tag == "define-house-event":
            is_on = any(each.tag not in _REMARKS for each in element) and self._is_on(element)
            chances = float(is_on), float(not is_on)
        elif all(each.tag in _REMARKS for each in element):
            reader.links_only(family)
            return
        else:
            chances = self._chances(name, self._content(element))
        reader.add(Table, family, np.array(chances[:: -1 if _YES else 1]), row_of=np.array(0))

    def _content(self, element: Element) -> Element:
        inside = [each for each in element if each.tag not in _REMARKS]
        if len(inside) != 1:
            message = f"{brief(element.get('name', ''))} needs one definition, not {len(inside)}"
            self._fail("syntax", message, element)
        return inside[0]

    def _is_on(self, house: Element) -> bool:
        constant = self._content(house)
        if constant.tag != "constant" or constant.get("value") not in ("true", "false"):
            self._fail("syntax", 'a house event is <constant value="true"/> or "false"', constant)
        return constant.get("value") == "true"

    def _condition(self, element: Element, depth: int) -> Condition:
        tag = element.tag
        if tag in (*_EVENTS, "event"):
            name = element.get("name", "").strip()
            return Is(self.reader.variable(name, self.lines[element]).name, _YES)
        if tag not in ("and", "or", "not", "xor", "atleast"):
            self._refuse(element)
        if depth > _DEEPEST:
            self._fail("too-large", f"formulas are nested over {_DEEPEST} deep", element)
        terms = [self._condition(each, depth + 1) for each in element]
        exactly = {"not": 1, "xor": 2}.get(tag)
        if not terms or len(terms) != (exactly or len(terms)):
            needs = words.count(exactly, "argument") if exactly else "arguments"
            self._fail("syntax", f"<{tag}> needs {needs}, and has {len(terms)}", element)
        if tag == "not":
            return Not(terms[0])
        if tag == "xor":
            if any(len(each) and each.find(".//xor") is not None for each in element):
                self._fail("unsupported", "an <xor> inside another needs its own gate", element)
            return all_of([any_of(terms), Not(all_of(terms))])
        needed = words.number({"and": len(terms), "or": 1}.get(tag) or element.get("min", ""))
        if needed not in range(1, len(terms) + 1):
            self._fail("out-of-range", f"<atleast> needs a min from 1 to {len(terms)}", element)
        return at_least(int(needed or 0), terms)

    def _chances(self, name: str, element: Element) -> tuple[float, float]:
        """Of failing, and of not failing."""
        element = self._resolved(element)
        if element.tag != "exponential":
            if (chance := self._number(element)) > 1:
                message = f"the probability of {name} is {chance:g}, which is not from 0 to 1"
                self._fail("not-a-probability", message, element)
            return chance, 1 - chance
        if len(element) != 2:
            self._fail("syntax", "<exponential> needs a failure rate and a time", element)
        rate, time = (self._number(self._resolved(each)) for each in element)
        return -expm1(-rate * time), exp(-rate * time)

    def _resolved(self, element: Element) -> Element:
        """What a parameter stands for."""
        seen = set()
        while element.tag == "parameter":
            name = element.get("name", "").strip()
            if name not in self.parameters:
                remedy = words.suggest(name, self.parameters)
                message = f"there is no parameter {brief(name)}"
                self._fail("unknown-parameter", message, element, remedy)
            if name in seen:
                self._fail("cycle", f"the parameter {brief(name)} is defined by itself", element)
            seen.add(name)
            element = self._content(self.parameters[name])
        return element

    def _number(self, element: Element) -> float:
        if element.tag == "system-mission-time":
            if not self.is_timed:
                message = f"the mission time is taken as one year, {MISSION_HOURS:,g} hours"
                remedy = 'for another, write <float value="..."/> in its place'
                self.reader.warn("mission-time", message, self.lines[element], remedy)
            self.is_timed = True
            return MISSION_HOURS
        if element.tag not in ("float", "int"):
            self._refuse(element)
        value = words.number(written := element.get("value", ""))
        if value is None or not 0 <= value < inf:
            message = f"expected a number of 0 or more, not `{brief(written)}`"
            self._fail("not-a-number", message, element, DECIMAL_POINT * ("," in written))
        return value

    def _refuse(self, element: Element) -> NoReturn:
        what = f", {_FEATURES[element.tag]}," if element.tag in _FEATURES else ""
        message = f"Open-PSA's <{brief(element.tag)}>{what} cannot be read"
        self._fail("unsupported", message, element, _READ)

    def _fail(self, code: str, message: str, element: Element, help: str = "") -> NoReturn:
        self.reader.fail(code, message, self.lines[element], help)
