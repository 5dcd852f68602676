import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import textx

from abduce import storage
from abduce.io.language.grammar import RESERVED
from abduce.io.language.terminals import token_pattern

ROOT = Path(__file__).parents[2]
TEXTMATE = json.loads((ROOT / "editors/abduce.tmLanguage.json").read_text())
RULES = {each["name"]: each["match"] for each in TEXTMATE["patterns"] if "match" in each}


def test_the_textmate_keywords_are_those_of_the_grammar():
    lists = [re.fullmatch(r"\\b\(\?:(.*)\)\\b", pattern) for pattern in RULES.values()]
    highlighted = {word for found in lists if found for word in found[1].split("|")}
    in_rules = set(re.findall(r"/([a-z-]+)\\b/", (ROOT / "grammar/kb.tx").read_text()))
    assert highlighted == RESERVED
    # The others are names too, so they are keywords only by what is around them.
    patterns = re.sub(r"\\\\[a-z]", " ", (ROOT / "editors/abduce.tmLanguage.json").read_text())
    assert in_rules <= set(re.findall("[a-z][a-z-]*", patterns))


def test_textmate_finds_the_numbers_that_the_grammar_does():
    text = "0.03, .03, 3e-2, 3%, 3 %, 3/100 in 0.6..0.9 in 0..1 sd 5."
    expected = [each[0] for each in token_pattern().finditer(text) if each.lastgroup == "number"]
    assert re.findall(RULES["constant.numeric.abduce"], text) == expected


def test_the_extension_names_files_that_exist():
    parts = json.loads((ROOT / "editors/package.json").read_text())["contributes"]
    assert json.loads((ROOT / "editors" / parts["languages"][0]["configuration"]).read_text())
    assert json.loads((ROOT / "editors" / parts["grammars"][0]["path"]).read_text()) == TEXTMATE
    assert parts["grammars"][0]["scopeName"] == TEXTMATE["scopeName"]


@pytest.mark.parametrize("name", storage.bundled())
def test_textx_finds_the_language_by_its_entry_point(name):
    path = str(storage.locate(name))
    assert textx.language_for_file(path).name == "abduce"
    statements = textx.metamodel_for_file(path).model_from_file(path).statements
    declared = [each for each in statements if type(each).__name__ in ("Variable", "Decision")]
    own = [each for each in storage.load(path).variables.values() if not each.instance]
    assert len(declared) == sum(each.is_present for each in own)


@pytest.mark.skipif(not (ROOT / "editors/node_modules").exists(), reason="needs `npm install`")
def test_the_extension_starts_the_server():
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    ran = subprocess.run(
        ["node", "--test", "activation.test.js"],
        cwd=ROOT / "editors",
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout
