"""The commands, in a module for each subject; and how a handler gets at the case.

A command is a `Command(...)` in any module here, with a handler below it if it needs one.
"""

from collections.abc import Callable

from abduce.consult.case import as_entered
from abduce.consult.consultation import Consultation
from abduce.consult.record import Record, Value, one_each
from abduce.model.findings import Finding
from abduce.shell import syntax
from abduce.shell.session import Command, Handler, Session
from abduce.shell.syntax import Arguments, Term
from abduce.support import words
from abduce.support.errors import AbduceError
from abduce.support.result import Result


def on_case(ask: Callable[[Consultation, Arguments], Result]) -> Handler:
    """Hands a command the case, or a copy of it after the question's own `do(...)`."""

    def handler(session: Session, typed: Arguments) -> Result:
        case = session.consultation
        for count, noun in typed.tallies:
            held = len(getattr(case, f"{noun}s"))
            if count != held:
                message = f"the case has {words.count(held, noun)}, not {count}"
                raise AbduceError("no-finding", message, f"name the {noun}s that you mean")
        if typed.settings:
            case = case.intervened(settings_of(case, typed.settings))
        return ask(case, typed)

    return handler


def method_call(command: Command) -> Handler:
    """For a command that only hands its names, or its event, to the method of its own name."""

    def ask(case: Consultation, typed: Arguments) -> Result:
        method: Callable[..., Result] = getattr(case, command.name)
        given = {"given": findings_of(case, typed.given)} if command.takes_given else {}
        return method(*(event_of(case, typed) if typed.terms else typed.names), **given)

    return on_case(ask)


def event_of(case: Consultation, typed: Arguments) -> tuple[str, str | None]:
    return syntax.focus(case.network, typed.terms[0])


def settings_of(case: Consultation, said: tuple[Term, ...]) -> dict[str, Value]:
    settings = one_each(findings_of(case, said))
    if any(each.kind not in ("state", "reading") for each in settings.values()):
        raise AbduceError("syntax", "an intervention sets one state", "write `do X = STATE`")
    return {name: as_entered(each) for name, each in settings.items()}


def findings_of(case: Record, said: tuple[Term, ...]) -> list[Finding]:
    return syntax.findings(case.network, said, case.findings)
