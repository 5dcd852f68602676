"""`rule`: the rule Rule of the grammar."""

from functools import partial

from abduce.io.language.conditions import effect_state, read_condition, spell_condition
from abduce.io.language.formatter import inline_block
from abduce.io.language.scope import Declared, Kind, Scope, Writer, argument, spell_source
from abduce.io.language.syntax import Edit, Statement
from abduce.model.distributions import Rule
from abduce.model.distributions.conditions import Is


def _read(scope: Scope, statement: Statement, child: Declared) -> Rule | None:
    name, source = child.variable.name, scope.source
    state = effect_state(scope, statement, child)
    assert statement.condition
    condition = read_condition(scope, statement.condition, name)
    origin = scope.text(argument(scope.options(statement), "source"))
    if state is None or condition is None:
        return None
    line = source.line(statement.start)
    return Rule.of(name, state, condition, source=origin, file=source.file, line=line)


def _write(writer: Writer, rule: Rule) -> str:
    spell = partial(spell_condition, writer)
    head = f"rule {spell(Is(rule.variable, rule.state))} if {spell(rule.condition)}"
    return inline_block(head, spell_source(rule.source))


def _edit(writer: Writer, statement: Statement, old: Rule, new: Rule) -> list[Edit] | None:
    return [] if (old.state, old.condition) == (new.state, new.condition) else None


RULE = Kind(Rule, ("rule",), _read, _write, _edit)
