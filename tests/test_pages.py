import pytest

from tests.examples import check_examples

PAGES = [
    "cases",
    "checking",
    "formats",
    "learning",
    "parameters",
    "scripting",
    "testing",
    "tutorial",
]


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_hold(page, tmp_path):
    assert check_examples(f"docs/{page}.md", tmp_path)
