"""The shell: `Session(COMMANDS).execute(line)` serves every way in."""

from abduce.consult.notices import Manual, Notice, Topic
from abduce.shell.commands import method_call
from abduce.shell.session import FILES, GROUPS, Command, Session, find, unknown
from abduce.shell.syntax import Arguments
from abduce.support.discovery import defined_in
from abduce.support.result import Result

__all__ = ["COMMANDS", "Session"]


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
    found = defined_in("abduce.shell.commands", Command)
    ordered = sorted([*found, _help, _quit], key=lambda command: GROUPS.index(command.group))
    return {
        each.name: each(method_call(each)) if each.handler is NotImplemented else each
        for each in ordered
    }


COMMANDS: dict[str, Command] = _table()
