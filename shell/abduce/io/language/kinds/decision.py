"""`decision` and `utility`. Each both declares a name and says what it depends on."""

from abduce.io.language.declarations import write_variable
from abduce.io.language.expressions import spell_amount
from abduce.io.language.formatter import inline_block
from abduce.io.language.labels import fits, read_labels, read_parents, spell_labelled
from abduce.io.language.scope import Declared, Kind, Scope, Writer, argument, spell_source
from abduce.io.language.syntax import Statement
from abduce.io.language.terminals import quote_text
from abduce.model.distributions.decision import Decision, Utility


def _parents(scope: Scope, statement: Statement) -> list[Declared] | None:
    parents = read_parents(scope, statement)
    for token, parent in zip(statement.parents, parents or (), strict=False):
        if not parent.positions:
            message = f"a {statement.keyword} depends on states, and {token.text} has none"
            remedy = "a reading can have states with `cuts`; utilities add up by themselves"
            scope.source.error("real-parent", message, token, remedy)
            parents = None
    return parents


def _read_decision(scope: Scope, statement: Statement, child: Declared) -> Decision | None:
    if (parents := _parents(scope, statement)) is None:
        return None
    names, own = tuple(each.variable.name for each in parents), child.variable
    return Decision(own.name, names, file=own.file, line=own.line)


def _write_decision(writer: Writer, decision: Decision) -> str:
    variable = writer.network.variables[decision.variable]
    bare = type(variable)(variable.name, variable.states, variable.label)
    head, mark, comment = write_variable(bare).removeprefix("variable").partition("  # label")
    knowing = f" knowing {writer.listed(decision.parents)}" * bool(decision.parents)
    return inline_block(f"decision{head}{knowing}", spell_source(variable.source)) + mark + comment


def _read_utility(scope: Scope, statement: Statement, child: Declared) -> Utility | None:
    statement.finish()
    source, before, lines = scope.source, scope.source.mistakes, statement.lines
    parents = _parents(scope, statement)
    for line in lines:
        if line.values[1:] or line.values[0].state or line.cases:
            message = "a line of a utility has one number, and nothing else"
            source.error("row-length", message, line, "write it like `yes, dry: -70`")
    amounts = [scope.quantity(line.values[0].value) for line in lines]
    if parents and statement.row:
        message = f"{statement.name.text} needs a line for each combination of what it is given"
        source.error("missing-row", message, statement.name, "write a block: { yes: 5; no: 0 }")
    if parents is None or not fits(scope, statement, [*(len(p.positions) for p in parents), 1]):
        return None
    row_of = read_labels(scope, statement, parents, amounts)
    if row_of is None or None in amounts or source.mistakes > before:
        return None
    return Utility(
        child.variable.name,
        tuple(each.variable.name for each in parents),
        scope.text(argument(scope.options(statement), "source")),
        source.file,
        child.variable.line,
        amounts=[each for each in amounts if each is not None],
        row_of=row_of,
        row_lines=[source.line(line.start) for line in lines],
    )


def _write_utility(writer: Writer, utility: Utility) -> str:
    variable = writer.network.variables[utility.variable]
    head = f"utility {writer.names[variable.name]}"
    head += f" {quote_text(variable.label)}" * bool(variable.label)
    head += f" given {writer.listed(utility.parents)}" * bool(utility.parents)
    rows = [[spell_amount(each)] for each in utility.amounts]
    states = [writer.states[parent] for parent in utility.parents]
    source = variable.source or utility.source
    return spell_labelled(head, utility.row_of, states, rows, [""] * len(rows), source)


DECISION = Kind(Decision, ("decision",), _read_decision, _write_decision, lambda *_: [])
UTILITY = Kind(Utility, ("utility",), _read_utility, _write_utility, lambda *_: [], is_real=True)
