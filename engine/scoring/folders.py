"""Scores a folder of predictions, page by page."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from pagemill.engine.errors import UserError
from pagemill.engine.formats.markdown import MAX_CHARACTERS, parse_markdown
from pagemill.engine.parallel import map_pages
from pagemill.engine.scoring.pages import PageScore, Truth
from pagemill.engine.textfiles import read_text, without_front_matter

Protocol = Literal["strict", "omnidocbench"]

# What a spreadsheet does to a number, and the suffix that some parsers keep from their input.
_INCIDENTAL = re.compile(r"^0+|\.(0|pdf|png|jpe?g|tiff?|webp)$")


@dataclass(frozen=True)
class Scored:
    id: str
    score: PageScore
    note: str = ""  # why the prediction counted as empty


def score_folder(
    truths: Sequence[Truth], files: Mapping[str, Path], protocol: Protocol, workers: int
) -> Iterator[Scored]:
    _check_names({truth.id for truth in truths}, files)
    pages = [(truth, files.get(truth.id)) for truth in truths]
    return map_pages(partial(_score, protocol), pages, workers)


def _check_names(ids: set[str], files: Mapping[str, Path]) -> None:
    """A prediction under another spelling of its id would count as an empty one."""
    spare = {_INCIDENTAL.sub("", id.lower()): files[id] for id in files.keys() - ids}
    for id in sorted(ids - files.keys()):
        if path := spare.get(_INCIDENTAL.sub("", id.lower())):
            raise UserError(
                f"the truth has the page {id}, but {path} is no {id}.md; name them alike"
            )


def read_prediction(path: Path) -> str:
    if path.stat().st_size > 4 * MAX_CHARACTERS:
        raise ValueError(f"over {MAX_CHARACTERS:,} characters")
    return without_front_matter(read_text(path))


def _score(protocol: Protocol, page: tuple[Truth, Path | None]) -> Scored:
    truth, path = page
    note = "missing"
    if path:
        try:
            return Scored(truth.id, _score_markdown(protocol, truth, read_prediction(path)))
        except ValueError as error:
            note = f"refused: {error}"
    return Scored(truth.id, _score_markdown(protocol, truth, ""), note)


def _score_markdown(protocol: Protocol, truth: Truth, markdown: str) -> PageScore:
    # Each protocol imports its own libraries, which takes longer than scoring a small set.
    if protocol == "omnidocbench":
        from pagemill.engine.scoring.omnidocbench.protocol import score_page

        return score_page(truth.elements, markdown)
    from pagemill.engine.scoring.strict import score_blocks

    return score_blocks(truth.blocks, parse_markdown(markdown), truth.unordered)
