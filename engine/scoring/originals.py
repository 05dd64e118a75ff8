"""Finds and draws the image or the PDF page that each truth describes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pagemill.engine.document import Block
from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.filenames import composed
from pagemill.engine.formats.folder_images import SUFFIXES, FolderPage, draw_page, list_pages
from pagemill.engine.formats.page_folder import METADATA
from pagemill.engine.ingest.decode import open_document, survey
from pagemill.engine.ingest.drawn import Drawn
from pagemill.engine.ingest.listing import list_files, list_paths
from pagemill.engine.scoring.pages import Truth

DPI = 150
_PAGE_OF = re.compile(r"(.+)_p(\d{4,})")  # as `pagemill ingest` names the pages of a file


@dataclass(frozen=True)
class Original:
    page: FolderPage
    number: int | None = None  # in a file of several pages

    @property
    def is_image(self) -> bool:
        return self.number is None and self.page.path.suffix.lower() != ".pdf"


def find_originals(truth: Path, folder: Path | None, ids: Sequence[str]) -> dict[str, Original]:
    """In `folder`, or else in the first of the usual places that has any."""
    if folder and not folder.is_dir():
        raise UserError(f"no folder at {folder}; check --pages")
    home = truth if truth.is_dir() else truth.parent
    near = [
        above / name for above in (home, home.absolute().parent) for name in ("pages", "images")
    ]
    for place in [folder] if folder else [home, *near]:
        if place.is_dir() and (
            found := dict(_originals(place, ids, deep=place != home or bool(folder)))
        ):
            return found
    raise UserError(
        f"no image or PDF in {folder or home} is named after a page, such as {ids[0]}.png; "
        "name their folder with --pages"
    )


def _originals(folder: Path, ids: Sequence[str], *, deep: bool) -> Iterator[tuple[str, Original]]:
    named: dict[str, list[FolderPage]] = defaultdict(list)
    if (folder / METADATA).exists():
        named |= {composed(page.id): [page] for page in list_pages(folder)}
    else:
        for path in list_paths([folder]) if deep else folder.iterdir():
            if path.suffix[1:].lower() in SUFFIXES:
                named[composed(path.stem)].append(FolderPage(path.stem, path))
    for id in ids:
        part = None if id in named else _PAGE_OF.fullmatch(id)
        pages = named.get(part[1] if part else id, [])
        # Beside its PDF, an image is what the parser and the annotators saw.
        pages = [page for page in pages if Original(page).is_image and not part] or pages
        if len(pages) > 1:
            raise UserError(f"{pages[0].path} and {pages[1].path} could both be {id}; remove one")
        if pages:
            yield id, Original(replace(pages[0], id=id), int(part[2]) if part else None)


def draw_original(original: Original) -> Drawn:
    page = original.page
    if original.is_image:
        return replace(draw_page(page), text=page.text, flags=page.flags)
    (listed,) = list_files([page.path])
    file = survey(listed)
    if not 0 < (original.number or file.pages) <= (file.pages if original.number else 1):
        detail = (
            f"the file has {file.pages} pages; name the truth of the first {page.path.stem}_p0001"
        )
        raise Rejected("page_count", detail)
    with open_document(page.path, file.format) as draw:
        return draw(original.number or 1, DPI)


def placed_on(truth: Truth, drawn: Drawn) -> Truth:
    """With outlines in the pixels of this image, or with none if it has another shape."""
    if not truth.size:
        return truth
    height, width = drawn.pixels.shape[:2]
    across, down = width / truth.size[0], height / truth.size[1]
    fits = abs(across / down - 1) <= 0.02

    def placed(blocks: Sequence[Block]) -> tuple[Block, ...]:
        return tuple(
            replace(block, outline=tuple((x * across, y * down) for x, y in block.outline if fits))
            for block in blocks
        )

    return replace(truth, blocks=placed(truth.blocks), pictures=placed(truth.pictures), size=None)
