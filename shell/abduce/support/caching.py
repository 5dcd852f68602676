# ruff: noqa: TID251
"""`cached_property` as Python 3.12 has it.

In 3.11 it holds one lock for all objects while any is worked out, so that one user's slow question
would hold up everyone else's.
"""

import functools
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))
