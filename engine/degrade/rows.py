"""The views of one page of a folder, as rows of another (docs/degrade.md)."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast, get_args

import numpy as np
from PIL import Image

from pagemill.engine.degrade.effects import size_of
from pagemill.engine.degrade.mix import captures_for, draw_views
from pagemill.engine.degrade.outlines import as_outline
from pagemill.engine.degrade.views import Original, Rig, View, original
from pagemill.engine.document import Block, Capture, Outline, Reject, ViewCapture
from pagemill.engine.errors import Rejected
from pagemill.engine.formats.folder_images import FolderPage, draw_page
from pagemill.engine.formats.page_folder import Row, RowBlock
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
    blocks = [
        Block(str(n), b.kind, b.markdown, outline=_placed(b, scale, size), rotation=b.rotation)
        for n, b in enumerate(row.blocks or ())
    ]
    stated = row.capture if row.capture in get_args(Capture) else "unknown"
    capture = cast(Capture, stated if stated != "unknown" else drawn.capture)
    if capture == "unknown":
        capture = detect_capture(drawn.pixels)
    whole = row.markdown and row.faithful_blocks
    return original(
        drawn.pixels, blocks, "blocks" if whole else "page", row.markdown or ""
    ), capture


def _placed(block: RowBlock, scale: float, size: tuple[int, int]) -> Outline:
    if not block.outline:
        return ()
    points = np.array(block.outline) * scale
    clipped = points.clip(0, size)
    astray = np.abs(points - clipped).max() > 0.02 * max(size)
    if astray or len(points) < 3 or not np.ptp(clipped, axis=0).all():
        detail = f"the outline of block {block.id!r} is no polygon on the image; mend or empty it"
        raise Rejected("bad_label", detail)
    return as_outline(clipped)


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
            # `table` has a chart's values, which `make_view` does not vouch for.
            block.model_dump(exclude={"table"})
            | {"outline": moved.outline, "rotation": moved.rotation}
            for block, moved in zip(given, view.blocks, strict=True)
        ],
        "parent": page.id,
        "capture": view.capture,
        "cropped": view.cropped,
        "seed": view.seed,
        "parameters": view.parameters,
        "control_points": view.control_points,
    }
