"""Runs the examples in a Markdown file: `check_examples("docs/shell.md", tmp_path)`.

The blocks run in order, in one scratch folder. What a block does depends on its opening fence:

- `console`: lines after `> ` go to one shell session that lasts through the page, with their output
  indented below as in a consultation. Lines after `$ ` are `abduce ...` or `cat FILE`, with their
  output, standard error included, below. `$ abduce KB` alone starts a new session on KB.
- `python`: run in one namespace for the page; as a doctest if it has `>>>`.
- `LANGUAGE title="NAME"`: written to that file.
- `diff title="NAME"`: in that file, each line after `-` gives way to the next one, after `+`.
- Anything else, and any block with `skip` in its fence, is left alone.

A command with no output shown only has to succeed. `...` in an output stands for any text. With
ABDUCE_UPDATE=1, the outputs in `console` blocks are rewritten, where they differ or are just `???`.
"""

import contextlib
import doctest
import io
import os
import re
import shlex
import textwrap
from pathlib import Path

from abduce import cli
from abduce.shell import COMMANDS, Session, transcripts
from abduce.support.errors import AbduceError

ROOT = Path(__file__).parents[1]

_BLOCK = re.compile(r"^```(?P<info>.*)\n(?P<body>(?:.*\n)*?)```$", re.MULTILINE)
_COMMAND = re.compile(r"^(?P<sign>[>$]) (?P<line>.*)\n(?P<output>(?:(?![>$] ).*\n)*)", re.MULTILINE)


def check_examples(path, folder):
    """Asserts that the examples hold, and counts them. `path` is from the project's root."""
    path = ROOT / path
    text = path.read_text("utf-8")
    page = _Page(path)
    with contextlib.chdir(folder):
        updated = _BLOCK.sub(page.block, text)
    if os.environ.get("ABDUCE_UPDATE") and updated != text:
        path.write_text(updated, "utf-8")
    else:
        assert not page.differences, "\n\n".join(page.differences)
    assert page.count, f"{path} has no examples"
    return page.count


def _edited(text, diff):
    """Whatever the spaces in the old lines, since `abduce fmt` may have lined them up."""
    for old, new in re.findall(r"^-(.*)\n\+(.*)", diff, re.MULTILINE):
        line = " +".join(map(re.escape, old.split()))
        text, count = re.subn(f"(?m)^ *{line}$", new, text)
        assert count == 1, old
    return text


class _Page:
    def __init__(self, path):
        self.path = path
        self.session = Session(COMMANDS)
        self.names = {}
        self.differences = []
        self.count = 0

    def block(self, found):
        info, body = shlex.split(found["info"]) or [""], found["body"]
        if "skip" in info:
            return found[0]
        for name in (word[6:] for word in info if word.startswith("title=")):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            text = _edited(Path(name).read_text("utf-8"), body) if info[0] == "diff" else body
            Path(name).write_text(text, "utf-8")
            return found[0]
        if info[0] == "python":
            self._python(body)
        elif info[0] == "console":
            body = _COMMAND.sub(self._command, body)
        return f"```{found['info']}\n{body}```"

    def _python(self, code):
        self.count += 1
        if ">>>" not in code:
            exec(compile(code, str(self.path), "exec"), self.names)
            return
        test = doctest.DocTestParser().get_doctest(code, self.names, self.path.name, None, 0)
        runner, report = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS), []
        failed = runner.run(test, out=report.append, clear_globs=False).failed
        assert not failed, "".join(report)
        self.names = test.globs

    def _command(self, found):
        self.count += 1
        line, shown = found["line"], transcripts.tidied(found["output"])
        output, failed = self._shell(line) if found["sign"] == ">" else self._program(line)
        output = transcripts.tidied(output)
        assert shown or not failed, f"{self.path.name}: `{line}` failed:\n{output}"
        pattern = ".*?".join(map(re.escape, re.split(r"\s*\.\.\.\s*", shown)))
        if not shown or re.fullmatch(pattern, output, re.DOTALL):
            return found[0]
        self.differences.append(f"{self.path.name}: `{line}` gives\n{output}\nand not\n{shown}")
        indent = transcripts.INDENT * (found["sign"] == ">")
        gap = "\n" * found[0].endswith("\n\n")
        return f"{found['sign']} {line}\n{textwrap.indent(output, indent)}\n{gap}"

    def _shell(self, line):
        exchange = self.session.execute(line)
        return transcripts.output_of(exchange), isinstance(exchange.outcome, AbduceError)

    def _program(self, line):
        program, *arguments = shlex.split(line, comments=True)
        if program == "cat":
            return "".join(Path(name).read_text("utf-8") for name in arguments), False
        assert program == "abduce", f"{self.path.name}: cannot run `{line}`; mark its block `skip`"
        if len(arguments) < 2 and not any(a[0] == "-" or a in cli.SUBCOMMANDS for a in arguments):
            self.session = Session(COMMANDS)
            return self._shell(f"load {arguments[0]}") if arguments else ("", False)
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            try:
                status = cli.main(arguments)
            except SystemExit as leaving:
                status = leaving.code
        return printed.getvalue(), bool(status)
