"""Scores a folder of predictions, page by page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from pagemill.engine.formats.markdown import MAX_CHARACTERS, parse_markdown
from pagemill.engine.parallel import map_pages
from pagemill.engine.scoring.pages import PageScore, Truth
from pagemill.engine.textfiles import read_text, without_front_matter

Protocol = Literal["strict", "omnidocbench"]


@dataclass(frozen=True)
class Scored:
    id: str
    score: PageScore
    note: str = ""  # why the prediction counted as empty


def score_folder(
    truths: Sequence[Truth], files: Mapping[str, Path], protocol: Protocol, workers: int
) -> Iterator[Scored]:
    pages = [(truth, files.get(truth.id)) for truth in truths]
    return map_pages(partial(_score, protocol), pages, workers)


def read_prediction(path: Path) -> str:
    if path.stat().st_size > 4 * MAX_CHARACTERS:
        raise ValueError(f"over {MAX_CHARACTERS:,} characters")
    return read_text(path)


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

    blocks = parse_markdown(without_front_matter(markdown))
    return score_blocks(truth.blocks, blocks, truth.unordered)
