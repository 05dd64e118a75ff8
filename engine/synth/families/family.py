"""What a family is: a function that writes a page, and the wishes that it can grant."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from pagemill.engine.document import Kind
from pagemill.engine.errors import UserError
from pagemill.engine.identity import digest
from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.programs import Program
from pagemill.engine.textfiles import read_text

Build = Callable[[Draft], Program]


@dataclass(frozen=True, slots=True)
class Family:
    name: str
    build: Build
    columns: tuple[int, ...] = (1,)  # a count that is repeated is drawn more often
    kinds: frozenset[Kind] = frozenset()  # that it puts on the page when asked


def family(columns: Iterable[int] = (1,), kinds: Iterable[Kind] = ()) -> Callable[[Build], Family]:
    return lambda build: Family(
        build.__name__.replace("_", "-"), build, tuple(columns), frozenset(kinds)
    )


class Carried(str):
    """A reference to a family in a file, with that file's code, so that no worker needs a copy."""

    code: str


def carry(reference: str) -> str:
    source, _ = _parts(reference)
    if isinstance(reference, Carried) or not source.endswith(".py"):
        return reference
    carried = Carried(reference)
    try:
        carried.code = read_text(Path(source).expanduser())
    except OSError as error:
        raise UserError(f"cannot load {source}: {error.strerror}; check the path") from None
    return carried


def load_family(reference: str) -> Family:
    """A user's family, from `path/to/file.py:function` or `module:function`."""
    reference = carry(reference)
    source, name = _parts(reference)
    try:
        if isinstance(reference, Carried):
            module = _run(source, reference.code)
        else:
            module = import_module(source)
    except Exception as error:
        raise UserError(f"cannot load {source}: {type(error).__name__}: {error}") from error
    found = getattr(module, name, None)
    if isinstance(found, Family):
        return found
    if not callable(found):
        raise UserError(f"{source} has no function called {name}")
    return Family(name.replace("_", "-"), found)


def _parts(reference: str) -> tuple[str, str]:
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise UserError(f"{reference} names no family; write file.py:function or module:function")
    return source, name


@cache
def _run(source: str, code: str) -> ModuleType:
    name = f"pagemill_family_{digest(source, code)}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(Path(source).expanduser().absolute())
    exec(compile(code, module.__file__, "exec"), vars(module))
    return module
