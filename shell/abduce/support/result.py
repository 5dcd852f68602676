"""What all results share: they are data that can show themselves."""

import math
from collections.abc import Mapping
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


def json_line(data: Mapping[str, Any]) -> str:
    """Strict JSON: infinity becomes the string `inf`, and an undefined number null."""
    import json

    try:
        return json.dumps(data, allow_nan=False)
    except (TypeError, ValueError):
        return json.dumps(_plain(data), allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return _plain(value.tolist()) if hasattr(value, "tolist") else value


def _views(module: str = "") -> Any:
    """The one reach up the layers. Named, not imported: most callers never print."""
    return import_module(f"abduce.views{module}")
