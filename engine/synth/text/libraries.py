"""Word lists that installed libraries carry."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from pagemill.engine.errors import UserError


def package_file(package: str, name: str) -> str:
    """A library's data file, without the time that importing the library takes."""
    spec = find_spec(package)
    if not spec or not spec.origin:
        raise UserError(f"The Python package {package} was not found: install Pagemill again")
    return Path(spec.origin).with_name(name).read_text("utf-8")


@cache
def faker_list(provider: str, name: str) -> tuple[str, ...]:
    """Only Faker's lists are used: its generators are slow to build, and some read the clock."""
    return tuple(sorted(getattr(import_module(f"faker.providers.{provider}").Provider, name)))
