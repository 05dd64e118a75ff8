"""What a family is: a function that writes a page, and the wishes that it can grant."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from pagemill.engine.document import Kind
from pagemill.engine.errors import UserError
from pagemill.engine.identity import digest
from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.programs import Program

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


@cache
def load_family(reference: str) -> Family:
    """A user's family, from `path/to/file.py:function` or `module:function`."""
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise UserError(f"{reference} names no family; write file.py:function or module:function")
    try:
        module = _run_file(Path(source)) if source.endswith(".py") else import_module(source)
    except Exception as error:
        raise UserError(f"cannot load {source}: {type(error).__name__}: {error}") from error
    found = getattr(module, name, None)
    if isinstance(found, Family):
        return found
    if not callable(found):
        raise UserError(f"{source} has no function called {name}")
    return Family(name.replace("_", "-"), found)


def _run_file(path: Path) -> ModuleType:
    path = path.expanduser().resolve()
    spec = spec_from_file_location(f"pagemill_family_{digest(str(path))}", path)
    assert spec and spec.loader  # as for any name that ends in .py
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
