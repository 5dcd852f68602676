"""Text to network, with all of the text's mistakes found in one pass.

A new statement is a rule in grammar/kb.tx and a module that reads and writes it: in `kinds/` if it
gives a variable its numbers, or else with an entry in `_DECLARATIONS`.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from abduce.io.language.components import NODES
from abduce.io.language.declarations import (
    amend_variable,
    declare_imported,
    declare_setup,
    declare_title,
    declare_variable,
)
from abduce.io.language.documents import Documents
from abduce.io.language.instances import InstanceReader, in_full
from abduce.io.language.kinds import KINDS
from abduce.io.language.parameters import check_names, declare_parameters
from abduce.io.language.scope import Scope
from abduce.io.language.syntax import Source, Statement, Timed, Token, without_collections
from abduce.io.language.terminals import quote
from abduce.model import dynamic
from abduce.model.distributions import Distribution
from abduce.model.network import Network
from abduce.support import words
from abduce.support.errors import Cycle, Diagnostic, InvalidFile, Severity

_DECLARATIONS = {
    "setup": declare_setup,
    "variable": declare_variable,
    "amend": amend_variable,
    "network": declare_title,
}
"""Read just after the parameters, and in this order, so that statements may come in any."""

MOST_LINKS = 2_000_000
"""Those written with arrows."""
_MOST_CYCLES = 10
Mentions = dict[str, tuple[Source, Token]]
"""Each parent of a variable, with the place where it is named as one."""


@without_collections()
def read(text: str, file: str = "") -> Network:
    """Raises InvalidFile with every mistake. Includes are relative to the folder of `file`."""
    network = build(Documents(text, file, defer_blocks=True))
    if not network.variables:
        raise InvalidFile([no_variables(file, "error")])
    return network


def no_variables(file: str, severity: Severity) -> Diagnostic:
    remedy = "begin with a line such as `variable Rain`"
    return Diagnostic("empty", "there are no variables", file, help=remedy, severity=severity)


def build(documents: Documents) -> Network:
    """The network of files that have been parsed."""
    excused = [name for parser in documents.parsers.values() for name in parser.excused]
    scope = Scope(documents.main, excused, documents.complete)
    instances = InstanceReader(scope, documents.statements)
    documents.expanded = instances.statements
    for source, imported in documents.imported.items():
        declare_imported(scope, source, imported.variables.values())
    _declare(scope, instances)
    links = _Links(scope)
    distributions = []
    for scope.source, statement in instances.statements:
        if statement.keyword == "links":
            links.add(statement)
        elif statement.keyword == "argument":
            instances.check(statement.name)
        elif statement.keyword in KINDS:
            if distribution := _distribution(instances, links, statement):
                distributions.append(distribution)
            else:
                statement.finish()
    distributions += links.join(documents)
    links.check()
    distributions += [
        Distribution(child, tuple(parents), file=source.file, line=source.line(token.start))
        for child, parents in links.written.items()
        if child not in links.defined and child not in links.imported
        for source, token in list(parents.values())[:1]
    ]
    instances.finish(distributions, links.written)
    if not any(source.mistakes for source in documents.parsers):
        links.check_time(distributions)
    title = scope.titles.get(documents.main)
    if not any(source.mistakes for source in documents.parsers):
        # A cycle is reported below, at the place of one of its links.
        with suppress(Cycle):
            return Network(
                [declared.variable for declared in scope.variables.values()],
                distributions,
                name=title.name.text if title else "",
                parameters=scope.parameters.values(),
                setups=scope.setups.values(),
                file=documents.main.file,
                warnings=documents.diagnostics(),
            ).from_diagram()
    links.report_cycles()
    raise InvalidFile(documents.diagnostics())


def _declare(scope: Scope, instances: InstanceReader) -> None:
    kinds = defaultdict(list)
    for each in instances.statements:
        kinds["variable" if each[1].keyword in NODES else each[1].keyword].append(each)
    declare_parameters(scope, kinds["parameter"])
    for keyword, declare in _DECLARATIONS.items():
        for scope.source, statement in kinds[keyword]:
            instances.declare(declare, statement)
    check_names(scope)


def _distribution(
    instances: InstanceReader, links: "_Links", statement: Statement
) -> Distribution | None:
    scope = instances.scope
    source, name, keyword = scope.source, statement.name.text, statement.keyword
    child = scope.variable(statement.name)
    if child is None:
        return None
    home, first = links.defined.setdefault(name, (source, statement))
    if first is not statement and keyword in NODES and first.keyword in NODES:
        return None  # It is declared twice, as has been reported.
    if first is not statement:
        place = scope.where(home.file, home.line(first.start))
        message = f"{name} already has a {first.keyword}, {place}"
        source.error("duplicate-distribution", message, statement.name, "keep one of them")
    if child.variable.is_real == KINDS[keyword].is_real:
        return instances.distribution(KINDS[keyword].read, statement, child)
    if child.variable.is_real:
        remedy = f"write it like `gaussian {quote(name)}: 50 sd 10`"
        message = f"{name} is real, so it cannot have a {keyword}"
        source.error("real-variable", message, statement.name, remedy)
    else:
        remedy = f"declare it: variable {quote(name)}: real"
        message = f"{name} has states, so it cannot have a {keyword}"
        source.error("not-real", message, statement.name, remedy)
    return None


class _Links:
    """The links that are written, those that distributions imply, and their agreement."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.written: dict[str, Mentions] = {}
        self.defined: dict[str, tuple[Source, Statement]] = {}
        """The statement that gives each variable its numbers."""
        self.imported: set[str] = set()
        """The variables that have their numbers from a file in another format."""
        self._doubtful: set[str] = set()
        """Variables with a link from a name that is unknown."""
        self._count = 0

    def add(self, statement: Statement) -> None:
        scope = self.scope
        groups = [group.names for group in statement.groups]
        known = [[token for token in group if scope.variable(token)] for group in groups]
        count = sum(len(parents) * len(children) for parents, children in pairwise(known))
        if self._count + count > MOST_LINKS:
            message = f"with these, there are over {MOST_LINKS:,} links"
            scope.source.error("too-large", message, statement, "link fewer variables")
            return
        self._count += count
        for typed, (parents, children) in zip(groups, pairwise(known), strict=False):
            mentions = {parent.text: (scope.source, parent) for parent in parents}
            for child in children:
                self.written.setdefault(child.text, {}).update(mentions)
                if len(parents) < len(typed):
                    self._doubtful.add(child.text)

    def join(self, documents: Documents) -> Iterator[Distribution]:
        """The numbers in other programs' files. Their links count as written at the `include`."""
        for source, statement in documents.statements if documents.imported else ():
            other = documents.included.get((source, statement.start))
            if other in documents.imported:
                for child, each in documents.imported[other].distributions.items():
                    if each.has_numbers or each.is_decision:
                        self._leave_alone(each, other.file)
                        self.imported.add(child)
                        yield each
                    for parent in each.parents:
                        mention = source, statement.name._replace(text=parent)
                        self.written.setdefault(child, {})[parent] = mention

    def _leave_alone(self, imported: Distribution, file: str) -> None:
        child = imported.variable
        remedy = f"change it there, or turn {file} into a .kb file with `abduce convert`"
        if child in self.defined:
            source, statement = self.defined.pop(child)
            message = f"{child} already has its numbers, in {file}"
            source.error("duplicate-distribution", message, statement.name, remedy)
        for parent, (source, token) in self.written.pop(child, {}).items():
            if parent not in imported.parents:
                message = f"{parent} is linked to {child}, whose numbers do not depend on it"
                source.error("link-mismatch", message, token, remedy)

    def check(self) -> None:
        scope = self.scope
        for child, written in self.written.items():
            if child in self.defined:
                self._compare(child, written)
            elif scope.variables[child].positions:
                for scope.source, token in written.values():
                    scope.may_be_parent(token, child)

    def check_time(self, distributions: list[Distribution]) -> None:
        """A variable that has only links gets its `initial`, which has no numbers either."""
        scope = self.scope
        variables = {name: each.variable for name, each in scope.variables.items()}
        if all(each.is_present for each in variables.values()):
            return
        earlier = dynamic.with_role(variables.values(), "previous")
        for each in [each for each in distributions if each.variable not in self.defined]:
            now = tuple(parent for parent in each.parents if parent not in earlier)
            first = dynamic.shifted("initial", variables[each.variable])
            if now != each.parents and variables.setdefault(first.name, first) is first:
                scope.variables[first.name] = scope.variables[each.variable]._replace(
                    variable=first
                )
                distributions.append(
                    Distribution(first.name, now, tie=each.tie and f"initial {each.tie}")
                )
        flaws = list(dynamic.flaws(variables, {e.variable: e.parents for e in distributions}))
        for name, flaw in flaws:
            if name in self.defined:
                source, token = self.defined[name][0], self.defined[name][1].name
            else:
                source, token = next(iter(self.written[name].values()))
            source.error(flaw.code, flaw.message, token, flaw.help)
        for source, statement in self.defined.values():
            if statement.keyword in ("decision", "utility"):
                message = f"a network that runs through time cannot have a {statement.keyword}"
                source.error("time", message, statement.name, "make it a variable, and `do` it")

    def report_cycles(self) -> None:
        parents = {
            child: self._implied(child) if child in self.defined else dict(self.written[child])
            for child in self.scope.variables
            if child in self.defined or child in self.written
        }
        for _ in range(_MOST_CYCLES):
            try:
                TopologicalSorter(parents).prepare()
            except CycleError as error:
                cycle = error.args[1]
            else:
                return
            places = [parents[child].pop(parent) for parent, child in pairwise(cycle)]
            source, token = max(places, key=lambda place: place[1].start)
            message = Cycle(cycle).message
            source.error("cycle", message, token, "nothing can cause itself: remove one of them")

    def _implied(self, child: str) -> Mentions:
        source, statement = self.defined[child]
        named = in_full(statement, statement.named_parents())
        return {each.text: (source, each) for each in named}

    def _compare(self, child: str, written: Mentions) -> None:
        home, statement = self.defined[child]
        implied, kind = self._implied(child), statement.keyword
        if not statement.damaged and all(parent in self.scope.variables for parent in implied):
            for parent, (self.scope.source, token) in written.items():
                if parent not in implied:
                    place = self.scope.where(home.file, home.line(statement.start))
                    message = f"{parent} is linked to {child}, whose {kind} does not depend on it"
                    remedy = f"remove this link, or make {parent} a parent {place}"
                    self.scope.source.error("link-mismatch", message, token, remedy)
        unlinked = [
            each
            for each in implied
            if each not in written and each in self.scope.variables
            if not isinstance(implied[each][1], Timed)
        ]
        if unlinked and child not in self._doubtful:
            message = f"the links into {child} leave out {words.listing(unlinked)}"
            remedy = f"add {', '.join(map(quote, unlinked))} -> {quote(child)}"
            home.error("link-mismatch", message, implied[unlinked[0]][1], remedy)
