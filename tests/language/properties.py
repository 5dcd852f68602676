"""What must hold of any text at all. The tests and the fuzzer share these."""

import numpy as np
from textx import TextXSyntaxError, get_children

from abduce.io.language.documents import Documents
from abduce.io.language.formatter import format_text
from abduce.io.language.grammar import metamodel
from abduce.io.language.parser import Parser
from abduce.io.language.reader import build
from abduce.io.language.syntax import Node, Source, Timed, Token
from abduce.io.language.terminals import token_pattern
from abduce.lsp.symbols import references
from abduce.model.distributions import Gate, Gaussian, Table
from abduce.support.errors import InvalidFile
from tests.language.texts import meaning, read, write


def outcome(reading, places=True):
    try:
        network = reading()
    except InvalidFile as error:
        return [each if places else each.code for each in error.diagnostics]
    return meaning(network, places), [each if places else each.code for each in network.warnings]


def parsed(text):
    """The statements and the syntax errors."""
    source = Source(text)
    return Parser(source).statements(), source.remarks


def the_grammar_defines_the_syntax(text):
    statements, errors = parsed(text)
    try:
        whole = metamodel().model_from_str(text)
    except TextXSyntaxError:
        assert errors
    else:
        assert not errors
        assert len(statements) == len(getattr(whole, "statements", ()))
        words = get_children(lambda node: hasattr(node, "text"), whole) if statements else []
        theirs = {(each._tx_position, each._tx_position_end) for each in words}
        # `previous X` is one token to us, and its name alone is a word to textX.
        start_of = {end: start for start, end in theirs}
        mine = {
            (start_of.get(each.end) if isinstance(each, Timed) else each.start, each.end)
            for each in _tokens(statements)
        }
        assert mine == theirs


def _tokens(tree):
    """All but the keywords that start options, which textX keeps no object for."""
    if isinstance(tree, Token):
        yield from [tree] * (tree.kind != "condition")
    elif isinstance(tree, Node):
        yield from _tokens([part for name, part in vars(tree).items() if name != "keyword"])
    elif isinstance(tree, list | tuple):
        for part in tree:
            yield from _tokens(part)


def bulk_reading_changes_nothing(text):
    in_bulk = outcome(lambda: build(Documents(text, defer_blocks=True)))
    assert in_bulk == outcome(lambda: build(Documents(text)))


def references_mark_their_words(text):
    for each in references(Documents(text)):
        assert each.source.typed(each.token).strip()


def formatting_changes_only_space(text):
    if parsed(text)[1]:
        return
    formatted = format_text(text)
    assert format_text(formatted) == formatted
    assert _words(formatted, comments=True) == _words(text, comments=True)
    assert "".join(_words(formatted)) == "".join(_words(text))
    before, after = (outcome(lambda each=each: read(each), False) for each in (text, formatted))
    assert sorted(before) == sorted(after) if isinstance(before, list) else before == after


def writing_keeps_the_network(text):
    try:
        network = read(text)
    except InvalidFile:
        return
    written = write(network)
    assert_same_network(read(written), network)
    assert format_text(written) == written


def assert_same_network(actual, expected, tolerance=0.0):
    """Tables agree to the last bit. A gate's rows may differ by rounding, as only part is typed."""
    count = len(expected.variables)
    mine, theirs = meaning(actual), meaning(expected)
    assert (mine[0], mine[2], actual.present) == (theirs[0], theirs[2], expected.present)
    # `previous X` and `initial X` stand in the order in which they were first mentioned.
    assert sorted(mine[1][:count], key=repr) == sorted(theirs[1][:count], key=repr)
    for name, old in expected.distributions.items():
        new = actual.distributions[name]
        assert (type(new), new.parents, new.source) == (type(old), old.parents, old.source)
        close = max(tolerance, 2e-12 * bool(isinstance(old, Gate) or getattr(old, "uses", ())))
        for mine, theirs in zip(_arrays(new), _arrays(old), strict=True):
            np.testing.assert_allclose(mine, theirs, rtol=close)
        if isinstance(old, Gate):
            kept = ("causes", "levels", "kind", "compound")
            assert [getattr(new, each) for each in kept] == [getattr(old, each) for each in kept]
            assert set(new.uses) == set(old.uses)


def _arrays(distribution):
    if isinstance(distribution, Gaussian):
        rows = np.column_stack([distribution.intercepts, distribution.weights, distribution.sds])
    elif isinstance(distribution, Table | Gate):
        rows = distribution.rows
    else:
        return []
    cases = np.full(len(rows), np.nan) if distribution.cases is None else distribution.cases
    row_of = getattr(distribution, "row_of", slice(None))
    return [rows[row_of], cases[row_of]]


def _words(text, comments=False):
    found = token_pattern().finditer(text)
    words = [each[0].rstrip() for each in found if (each.lastgroup == "comment") == comments]
    return [word for word in words if word != ";"]


ALL = (
    the_grammar_defines_the_syntax,
    bulk_reading_changes_nothing,
    references_mark_their_words,
    formatting_changes_only_space,
    writing_keeps_the_network,
)
