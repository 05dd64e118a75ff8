"""Whether a worker on another machine sees the store and the files that the driver sees."""

import os
import socket
from collections.abc import Callable

from pagemill.engine.errors import Outage, UserError
from pagemill.engine.ingest.listing import first_file
from pagemill.engine.recipe import Recipe
from pagemill.engine.s3_path import Location, S3Path, written
from pagemill.engine.store import MARKER


def sight_check(recipe: Recipe) -> Callable[[], None]:
    """Call this on the driver, and what it returns on the worker.

    Without it, a worker would reject files that it cannot see, and commit to a disk of its own.
    """
    store = recipe.store.absolute()
    made = written(store / MARKER)  # which tells it from another store at that path
    inputs = [*recipe.ingest.exclude, *(p for s in recipe.all_sources.values() for p in s.paths)]
    # One from each folder, since a shell may have spelt out a pattern as thousands of files.
    inputs = list({each.parent if each.suffix else each: each for each in inputs}.values())
    files = [found.path for found in map(first_file, inputs) if found and found.size]
    synth, degrade = recipe.synth, recipe.degrade
    assets = [*synth.corpus, *synth.html, *degrade.backgrounds, *degrade.maps]
    assets = [each.absolute() for each in assets if each.exists()]

    def check() -> None:
        worker = f"a worker on {socket.gethostname()}"
        try:
            if not _is_there(store / MARKER) or written(store / MARKER) != made:
                raise UserError(f"{worker} cannot see the store {store}; {_fix(store)}")
            for file in files:
                if not _is_there(file):
                    raise UserError(f"{worker} cannot see the input {file}; {_fix(file)}")
        except Outage as error:
            raise Outage(f"{worker}: {error}") from None
        for asset in assets:
            if not _is_there(asset):
                raise UserError(f"{worker} cannot see {asset}; put it at that path on every node")

    return check


def _is_there(place: Location) -> bool:
    return place.is_file() if isinstance(place, S3Path) else os.path.exists(place)  # noqa: PTH110


def _fix(place: Location) -> str:
    if isinstance(place, S3Path):
        return "give every node the same AWS settings"
    return "move it to S3, or mount it at that path on every node"
