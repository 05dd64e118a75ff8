"""The views of one page of a folder, as rows of another (docs/synthesis.md)."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast, get_args

from PIL import Image

from pagemill.engine.degrade.effects import size_of
from pagemill.engine.degrade.mix import captures_for, draw_views
from pagemill.engine.degrade.views import Original, Rig, View, original
from pagemill.engine.document import Block, Capture, Cell, Outline, Reject, ViewCapture
from pagemill.engine.errors import Rejected
from pagemill.engine.formats.folder_images import FolderPage, draw_page
from pagemill.engine.formats.markdown import parse_markdown
from pagemill.engine.formats.page_folder import Row, RowBlock
from pagemill.engine.geometry import bounds
from pagemill.engine.identity import seed_of
from pagemill.engine.ingest.capture import detect_capture
from pagemill.engine.ingest.drawn import LONGEST_SIDE
from pagemill.engine.ingest.given import given_markdown
from pagemill.engine.ingest.labels import Label
from pagemill.engine.recipe import Degrade


@dataclass(frozen=True, slots=True)
class Made:
    views: list[tuple[dict[str, object], bytes]]
    rejects: list[Reject]


def degrade_row(
    page: FolderPage, row: Row, asked: ViewCapture | None, settings: Degrade, seed: int, rig: Rig
) -> Made:
    made = Made([], [])
    try:
        row = row if row.file_name else _from_beside(page)
        clean, capture = open_original(page, row)
        captures = captures_for(capture, asked=bool(asked))
        if asked and asked not in captures:
            detail = f"its capture is {capture}; use --capture {captures[0]}, or state another"
            raise Rejected("already_captured", f"{detail} `capture` in metadata.jsonl")
    except Rejected as why:
        return Made([], [refusal(page, row, why)])
    captures = (asked,) if asked else captures
    for number, view in draw_views(clean, captures, seed_of(seed, page.id), settings, rig):
        if isinstance(view, Rejected):
            made.rejects.append(refusal(page, row, view))
        else:
            made.views.append((_view_row(page, row, number, view), view.image))
    return made


def _from_beside(page: FolderPage) -> Row:
    """The row of a plain image, whose label is the Markdown file named after it, as at ingest."""
    for path in (page.path.with_suffix(".md"), Path(f"{page.path}.md")):
        if path.is_file():
            return Row(markdown=given_markdown(Label(str(path), path), 1, 1))
    return Row()


def refusal(page: FolderPage, row: Row, why: Rejected) -> Reject:
    return Reject(row.source or str(page.path), row.page or 1, why.reason, why.detail)


def open_original(page: FolderPage, row: Row) -> tuple[Original, Capture]:
    """Blocks are named by their place in the row, since its own ids may be missing or repeat."""
    drawn = draw_page(page)
    size, scale = size_of(drawn.pixels), 1.0
    if row.blocks and max(size) == LONGEST_SIDE:  # it may have been scaled down
        with Image.open(page.path) as image:
            scale = LONGEST_SIDE / max(image.size)
    blocks = [_block(n, block, scale, size) for n, block in enumerate(row.blocks or ())]
    stated = row.capture if row.capture in get_args(Capture) else "unknown"
    capture = cast(Capture, stated if stated != "unknown" else drawn.capture)
    if capture == "unknown":
        capture = detect_capture(drawn.pixels)
    whole = row.markdown and row.faithful_blocks
    return original(
        drawn.pixels, blocks, "blocks" if whole else "page", row.markdown or ""
    ), capture


def _block(number: int, block: RowBlock, scale: float, size: tuple[int, int]) -> Block:
    cells: tuple[Cell, ...] = ()
    if block.kind == "chart" and isinstance(table := getattr(block, "table", None), str):
        with suppress(ValueError):  # then no view vouches for it
            cells = next((each.cells for each in parse_markdown(table)), ())
    outline = _placed(block, scale, size)
    return Block(str(number), block.kind, block.markdown, cells, outline, block.rotation)


def _placed(block: RowBlock, scale: float, size: tuple[int, int]) -> Outline:
    if not block.outline:
        return ()
    points = [(x * scale, y * scale) for x, y in block.outline]
    clipped = tuple((min(max(x, 0.0), size[0]), min(max(y, 0.0), size[1])) for x, y in points)
    near = all(math.dist(*pair) <= 0.02 * max(size) for pair in zip(points, clipped, strict=True))
    if not near or len(points) < 3 or not bounds(clipped).area:
        detail = f"the outline of block {block.id!r} is no polygon on the image; mend or empty it"
        raise Rejected("bad_label", detail)
    return clipped


def _view_row(page: FolderPage, row: Row, number: int, view: View) -> dict[str, object]:
    name = f"{page.id}-v{number + 1}"
    given = [(row.blocks or [])[int(block.id)] for block in view.blocks]
    rebuilt = "\n\n".join(block.markdown for block in given if block.markdown)
    # The parent's other columns are kept, but for the text layer, which no view has.
    return row.model_dump(exclude={"text_layer"}) | {
        "file_name": name + (".png" if view.image.startswith(b"\x89PNG") else ".jpg"),
        "id": name,
        "source": row.source or str(page.path),
        "page": row.page or 1,
        "markdown": rebuilt if view.cropped else row.markdown,
        "blocks": [
            block.model_dump()
            | {"outline": moved.outline, "rotation": moved.rotation}
            | ({"table": ""} if hasattr(block, "table") and not moved.cells else {})
            for block, moved in zip(given, view.blocks, strict=True)
        ],
        "parent": page.id,
        "capture": view.capture,
        "cropped": view.cropped,
        "seed": view.seed,
        "parameters": view.parameters,
        "control_points": view.control_points,
    }
