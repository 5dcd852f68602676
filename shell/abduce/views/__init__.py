"""Text and documents as functions of a result, found by its type.

A view takes a result and a width, and yields lines. Mark it `@view.register`, in any module here.
"""

from collections.abc import Iterable
from functools import partial, singledispatch
from importlib import import_module
from itertools import chain
from typing import TYPE_CHECKING, Any

from abduce.support.discovery import modules_of

if TYPE_CHECKING:  # A run that prints only JSON does not load rich.
    from abduce.views.text import Line, Lines

_MODULES = {
    "consult": ("answers", "notices", "description", "drawing", "report", "testing", "time"),
    "inference": ("answers", "inference"),
    "explain": ("explanation", "time"),
    "diagnosis": ("diagnosis", "importance", "interview", "plan", "decisions", "testing"),
    "authoring": ("testing",),
    "learning": ("learning",),
}
"""By a result's package, the modules to look in first, so that a short run imports few."""


@singledispatch
def view(result: object, width: int) -> Iterable["Line"]:
    """The result as lines for a terminal."""
    yield from _found(view, type(result))(result, width)


@singledispatch
def document(result: object, suffix: str) -> str:
    """The result as the text of a file with that ending."""
    return str(_found(document, type(result))(result, suffix))


def drawn(result: object) -> "Lines":
    from abduce.views.text import Lines

    return Lines(partial(view, result))


def _found(generic: Any, kind: type) -> Any:
    likely = _MODULES.get(kind.__module__.removeprefix("abduce.").partition(".")[0], ())
    for _ in chain((import_module(f"{__name__}.{each}") for each in likely), modules_of(__name__)):
        if (function := generic.dispatch(kind)) is not generic.dispatch(object):
            return function
    raise NotImplementedError(f"no {generic.__name__} is registered for {kind.__name__}")
