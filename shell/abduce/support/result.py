"""What all results share: they are data that can show themselves."""

from importlib import import_module
from typing import Any


class Result:
    """An answer, with a text view for terminals and notebooks and a JSON view for scripts."""

    __slots__ = ()

    def to_json(self) -> dict[str, Any]:
        """The keys that `--json` adds to `command`."""
        return {}

    def document(self, suffix: str) -> str:
        """The text of a file with that ending, for a result that has such a form."""
        return str(_views().document(self, suffix))

    def __rich__(self) -> Any:
        return _views().drawn(self)

    def __str__(self) -> str:
        return str(_views(".text").plain_text(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return str(_views(".text").html_text(self))


def _views(module: str = "") -> Any:
    """The one reach up the layers. Named, not imported: most callers never print."""
    return import_module(f"abduce.views{module}")
