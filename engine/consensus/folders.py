"""Ballots from folders: the output of `pagemill annotate`, or any parser's `<id>.md` files."""

from collections.abc import Sequence
from pathlib import Path

from pagemill.engine.consensus.ballots import Ballot, cast_ballot
from pagemill.engine.errors import UserError
from pagemill.engine.experts import TEXT_ONLY, WITNESS, Adapter
from pagemill.engine.filenames import composed, markdown_files
from pagemill.engine.formats.reading_folder import READINGS, Bookmark, mark_readings, read_readings
from pagemill.engine.scoring.folders import read_prediction

Entry = tuple[str, Adapter, Bookmark | Path | None]
"""An expert's name and adapter, and its reading of one page if it has one."""


def gather(folders: Sequence[Path]) -> dict[str, list[Entry]]:
    """Every page that any folder has, with an entry for each folder."""
    if missing := [folder for folder in folders if not folder.is_dir()]:
        raise UserError(f"no folder at {missing[0]}; check the path")
    names = [folder.resolve().name for folder in folders]
    names = names if len(set(names)) == len(names) else [str(folder) for folder in folders]
    adapters, models, readings = zip(*map(_read_folder, folders), strict=True)
    for place, model in enumerate(models):
        if (first := models.index(model)) != place:  # it would confirm its own mistakes
            raise UserError(f"{folders[first]} and {folders[place]} are one expert; leave one out")
    if sum(adapter != WITNESS for adapter in adapters) < 2:
        raise UserError("a vote needs two experts or more; give a folder for each")
    if all(adapter in TEXT_ONLY for adapter in adapters):
        raise UserError("text-only readers supply no label; add an expert that reads structure")
    for folder, own in zip(folders, readings, strict=True):
        if all(own.keys().isdisjoint(other) for other in readings if other is not own):
            raise UserError(f"{folder} shares no page with the others; name the files alike")
    pages = {}
    for id in sorted(set().union(*readings)):
        found = [own.get(id) for own in readings]
        if len({each.pixels for each in found if isinstance(each, Bookmark)}) > 1:
            raise UserError(f"the experts read different images as {id}; annotate one folder")
        pages[id] = list(zip(names, adapters, found, strict=True))
    return pages


def _read_folder(folder: Path) -> tuple[Adapter, object, dict[str, Bookmark | Path]]:
    if (path := folder / READINGS).is_file() and (first := next(read_readings(path), None)):
        marks = (mark for _, mark in mark_readings(path))
        return first.adapter, (first.adapter, first.model), {composed(m.id): m for m in marks}
    if not (files := markdown_files(folder)):
        raise UserError(f"{folder} has no {READINGS} and no <id>.md; give a parser's output")
    return "markdown", folder.resolve(), dict(files)


def ballot(entry: Entry) -> Ballot:
    name, adapter, reading = entry
    if isinstance(reading, Bookmark):
        row = reading.read()
        return cast_ballot(name, row.adapter, row.reply, row.stop, (row.width, row.height))
    reply, stop = "", "missing"
    if reading:
        try:
            reply, stop = read_prediction(reading), "stop"
        except ValueError as error:
            stop = str(error)
        except UserError:
            stop = "not UTF-8 text"
    return cast_ballot(name, adapter, reply, stop, (0, 0))
