import re

from abduce.io.language import documents, labels, reader, scope, syntax
from abduce.io.language.formatter import format_text
from abduce.io.language.grammar import RESERVED
from tests.examples import ROOT, check_examples
from tests.language.texts import mistakes

PAGE = (ROOT / "docs/language.md").read_text("utf-8")


def test_the_examples(tmp_path):
    check_examples("docs/language.md", tmp_path)
    for path in tmp_path.glob("*.kb"):
        text = path.read_text("utf-8")
        if path.name != "wrong.kb":
            assert not mistakes(text, str(path))
            assert format_text(text) == text


def test_the_reserved_words_and_the_limits_are_current():
    assert set(re.search(r"```text\n(.*?)```", PAGE, re.DOTALL)[1].split()) == RESERVED
    for limit in (
        documents.MOST_FILES,
        syntax.MOST_MISTAKES,
        reader.MOST_LINKS,
        scope.MOST_NUMBERS,
        labels.MOST_MATCHES,
    ):
        assert f"| {limit:,} " in PAGE
