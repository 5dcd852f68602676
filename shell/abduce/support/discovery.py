"""Packages that are their own lists: a module in one of them needs no mention anywhere else."""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import TypeVar

_Kind = TypeVar("_Kind")


def modules_of(package: str) -> Iterator[ModuleType]:
    """In alphabetical order, each imported when its turn comes."""
    for each in iter_modules(import_module(package).__path__, f"{package}."):
        yield import_module(each.name)


def defined_in(package: str, kind: type[_Kind]) -> list[_Kind]:
    """The objects of this type that its modules have at their top level, as they are written."""
    named = (each for module in modules_of(package) for each in vars(module).values())
    return [each for each in named if isinstance(each, kind)]
