"""Switches a special path off from outside, so that the product needs no setting for it."""

import inspect
from contextlib import contextmanager
from pkgutil import resolve_name
from textwrap import dedent
from typing import NamedTuple
from unittest import mock


class Edit(NamedTuple):
    """For a path that is a few words inside a function, which is compiled again without them."""

    words: str
    instead: str = "False"


@contextmanager
def without(name, off):
    """While it lasts, what has this name under `abduce` is edited, or else replaced by `off`."""
    if not isinstance(off, Edit):
        with mock.patch(f"abduce.{name}", off):
            yield
        return
    function, made = _bare(resolve_name(f"abduce.{name}")), {}
    source, code = inspect.getsource(function), function.__code__
    assert off.words in source, f"{name} no longer has `{off.words}`"
    exec(dedent(source.replace(*off, 1)), function.__globals__, made)
    function.__code__ = _bare(made[function.__name__]).__code__
    try:
        yield
    finally:
        function.__code__ = code


def _bare(function):
    """Without its cache, whether that is a cached property's or a function's."""
    return inspect.unwrap(getattr(function, "func", function))
