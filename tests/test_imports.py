"""No module imports itself by way of others, and a short command imports only what it needs."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import abduce

COMMAND = """
import sys, numpy, textx
before = set(sys.modules)
from abduce.cli import main
assert main(sys.argv[1:]) == 0
print(*set(sys.modules) - before)
"""
LIBRARIES = ("abduce", "charset_normalizer", "numpy._typing", "numpy.typing", "rich")
NEVER_AT_START = """
    rich.console abduce.io.formats abduce.io.cases abduce.io.language.writer abduce.learning
    abduce.explain.workings abduce.io.language.mistakes
    abduce.lsp abduce.web abduce.inference.decisions abduce.inference.gaussian
    abduce.inference.sampling abduce.inference.symbolic abduce.inference.temporal
"""


@pytest.mark.parametrize(
    ("arguments", "needless"),
    [
        (["car", "-c", "query Battery given NoStart"], "authoring diagnosis explain.why"),
        (["car", "-c", "observe NoStart", "-c", "why TankEmpty"], "authoring"),
        (["check", "satellite"], "consult diagnosis explain shell"),
    ],
)
def test_a_short_command_imports_little(arguments, needless):
    """tests/benchmarks/startup.py times these."""
    command = [sys.executable, "-c", COMMAND, *arguments]
    output = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    imported = set(output.splitlines()[-1].split())
    assert imported.isdisjoint(
        [*NEVER_AT_START.split(), *(f"abduce.{e}" for e in needless.split())]
    )
    outside = [each for each in imported if each.split(".")[0] not in sys.stdlib_module_names]
    assert not [each for each in outside if not each.startswith((*LIBRARIES, "_", "cython"))]


def circle_in(package):
    """The modules round one circle, or nothing."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
    }
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}
    imports = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imports[name].update(each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                named = (f"{node.module}.{each.name}" for each in node.names)
                imports[name].update(each if each in paths else node.module for each in named)
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_there_is_no_import_circle():
    """Not even inside a function, or for types."""
    assert not (circle := circle_in(Path(abduce.__file__).parent)), " imports ".join(circle)


@pytest.mark.parametrize(
    "text", ["def f():\n  import pack.a", "if TYPE_CHECKING:\n  from pack.a import A"]
)
def test_a_hidden_circle_is_found(text, tmp_path):
    (package := tmp_path / "pack").mkdir()
    (package / "a.py").write_text("from pack import b")
    (package / "b.py").write_text(text)
    assert set(circle_in(package)) == {"pack.a", "pack.b"}
