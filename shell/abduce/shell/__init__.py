"""The shell: `Session(COMMANDS).execute(line)` serves every way in.

A command is a `Command(...)` in the module of its subject, with a handler below it if it needs one.
"""

from abduce.consult.notices import Manual, Notice, Topic
from abduce.shell import diagnosing, filing, inspecting, reasoning
from abduce.shell.session import FILES, GROUPS, Command, Session, find, unknown
from abduce.shell.syntax import Arguments
from abduce.support.result import Result

__all__ = ["COMMANDS", "Session"]

_SUBJECTS = (reasoning, diagnosing, inspecting, filing)


@Command(
    "help [COMMAND]", FILES, "this list, or examples", choices=lambda: COMMANDS, is_saved=False
)
def _help(session: Session, typed: Arguments) -> Result:
    commands = list(session.commands.values())
    for name in typed.names:
        if not (command := find(name, session.commands)):
            raise unknown(name, session.commands)
        commands = [command]
    return Manual(
        [Topic(c.name, c.group, c.usage, c.summary, c.detail, c.examples) for c in commands]
    )


@Command("quit", FILES, "leave; so does Ctrl-D", is_saved=False)
def _quit(session: Session, typed: Arguments) -> Result:
    session.finished = True
    return Notice("")


def _table() -> dict[str, Command]:
    """By group, and within one in the order in which they are written."""
    found = [
        each for part in _SUBJECTS for each in vars(part).values() if isinstance(each, Command)
    ]
    ordered = sorted([*found, _help, _quit], key=lambda command: GROUPS.index(command.group))
    return {
        each.name: each(reasoning.method_call(each)) if each.handler is NotImplemented else each
        for each in ordered
    }


COMMANDS: dict[str, Command] = _table()
