"""Pages whose labels are known to be right, from which a judge is taught and measured."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl
from PIL import Image

from pagemill.engine.budget.offers import stage_two_pool
from pagemill.engine.budget.publish import latest_release
from pagemill.engine.document import Page, Ref
from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.formats.folder_images import FolderPage, draw_page, file_digest, list_pages
from pagemill.engine.formats.page_folder import METADATA, Row, read_rows
from pagemill.engine.identity import split_of
from pagemill.engine.images import Pixels, decode
from pagemill.engine.ingest.families import read_members
from pagemill.engine.ingest.given import check_undamaged, given_blocks
from pagemill.engine.ingest.labels import row_label
from pagemill.engine.recipe import Splits
from pagemill.engine.review.cases import read_cases
from pagemill.engine.review.decisions import in_force, read_history
from pagemill.engine.samples.pool import read_pool
from pagemill.engine.shards import load_images, read_records
from pagemill.engine.store import Store, in_threads
from pagemill.engine.upkeep.forgotten import read_tombstones
from pagemill.engine.upkeep.whereabouts import read_frame

_STAGES = "pages", "synth", "html_placed", "degrade"


@dataclass(frozen=True)
class Known:
    page: Page
    pixels: Callable[[], Pixels]  # raises `Rejected`


def folder_pages(folder: Path, splits: Splits) -> list[Known]:
    """The labelled pages of a page folder. A row's own `split` outranks its family's hash."""
    if not (folder / METADATA).is_file():
        raise UserError(f"{folder} has no {METADATA}; name a page folder, such as pagemill synth's")
    found = []
    for listed, row in zip(list_pages(folder), read_rows(folder / METADATA), strict=True):
        try:
            page = _folder_page(listed, row, splits)
        except (Rejected, OSError, Image.DecompressionBombError):
            continue  # the callers say how many pages they used
        found.append(Known(page, partial(_draw, listed, page)))
    return _placed(found, str(folder))


def _folder_page(listed: FolderPage, row: Row, splits: Splits) -> Page:
    with Image.open(listed.path) as image:
        width, height = image.size
    # Without the folder's path, so that a copy of it has the same families.
    label = row_label(METADATA, row)
    check_undamaged(label, row.markdown or "")
    family, stated = label.kin or row.name, getattr(row, "split", None)
    return Page(
        id=listed.id,
        family=family,
        split=stated if stated in ("probe", "eval") else split_of(family, **splits.model_dump()),
        source=row.source or str(listed.path),
        number=row.page or 1,
        capture="digital" if row.capture == "digital" else "unknown",
        width=width,
        height=height,
        pixels=file_digest(listed) or "",
        origin="given",
        blocks=given_blocks(label, row.markdown or "", width, height),
        complete=True,
        collection="pages",
        licence=row.licence,
    )


def _draw(listed: FolderPage, page: Page) -> Pixels:
    pixels = draw_page(listed).pixels
    if pixels.shape[:2] != (page.height, page.width):
        raise Rejected("bad_label", "the image is turned or scaled when it is read")
    return pixels


def store_pages(store: Store) -> list[Known]:
    """Its exact, given and reviewed pages. The experts' labels are what a judge must doubt."""
    drawn = {member.sheet: member.shard for member in read_members(store)[0]}
    decisions, found = in_force(read_history(store)), []
    gone, current = {id for each in read_tombstones(store) for id in each.ids}, _current(store)
    for page, shard in {page.id: (page, shard) for page, shard in _records(store)}.values():
        is_stale = current is not None and page.split == "train" and page.id not in current
        if is_stale or page.id in gone:
            continue
        if decision := decisions.get(page.id):
            blocks = decision.blocks if decision.ruling == "labelled" else ()
            page = replace(page, origin="reviewed", blocks=blocks, complete=True)
        # A view of any other page keeps a label that may have been corrected since.
        if page.origin == "exact" or (page.origin in ("given", "reviewed") and not page.parent):
            ref = Ref(page.id, shard if page.origin == "exact" else drawn.get(page.id, shard), "")
            found.append(Known(page, partial(_load, store, ref)))
    return _placed(found, store.url())


def _current(store: Store) -> set[str] | None:
    """The pages on offer to the latest release, and those last voted on. None without a release.

    Any other is left from an earlier run, and may print what has since been held out or excluded.
    """
    if not (release := latest_release(store, 1)):
        return None
    pool = read_pool(store, stage_two_pool(store, release), "id", "shard")

    def pages(own: pl.DataFrame) -> list[str]:
        rows = read_frame(store, f"{own['shard'][0]}/records.parquet", ["id", "page"])
        return rows.join(own, on="id", how="semi")["page"].unique().to_list()

    voted = {case.id for case in read_cases(store)}
    return voted.union(*in_threads(pages, pool.partition_by("shard")))


def _records(store: Store) -> Iterator[tuple[Page, str]]:
    """Oldest first, so that a label which was given again replaces the one before."""
    listed = [each for stage in _STAGES for each in store.listing(f"work/{stage}")]
    for name, _, _ in sorted(listed, key=lambda each: each[2]):
        if name.endswith("/index.parquet"):
            shard = name.removesuffix("/index.parquet")
            for page in read_records(store, Page, f"{shard}/records.parquet"):
                yield page, shard


def _load(store: Store, ref: Ref) -> Pixels:
    return decode(load_images(store, [ref])[0])


def _placed(found: list[Known], where: str) -> list[Known]:
    """Those that can be cropped. One held-out page holds out its whole family."""
    held = {each.page.family: each.page.split for each in found if each.page.split != "train"}
    placed = [
        replace(each, page=replace(each.page, split=held.get(each.page.family, "train")))
        for each in sorted(found, key=lambda each: each.page.id)
        if any(block.outline for block in each.page.blocks)
    ]
    if not placed:
        raise UserError(
            f"{where} has no page with a known label and outlines; make some with pagemill synth"
        )
    return placed
