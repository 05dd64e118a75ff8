"""NaviDC's layout strings (A.1, A.2): a line for each block, with its outline on a 0-999 grid."""

import re
from collections.abc import Sequence

from shapely import Polygon

from pagemill.engine.document import Block, Kind, Outline
from pagemill.engine.geometry import Box, bounds

GRID = 1000  # NaviDC's code divides by this, so the far edge is clipped to 999

_LABELS: dict[Kind, str] = {
    "title": "title",
    "text": "text",
    "list": "list",
    "table": "table",
    "formula": "equation",
    "code": "code",
    "figure": "image",
    "chart": "char",
    "seal": "seal",
    "caption": "image_caption",
    "footnote": "page_footnote",
    "header": "header",
    "footer": "footer",
    "page_number": "page_number",
}
KINDS: dict[str, Kind] = {  # of NaviDC's labels, and of MinerU's, from which they descend
    **{label: kind for kind, label in _LABELS.items()},
    "algorithm": "code",
    "aside_text": "text",
    "caption": "caption",
    "chart": "chart",
    "code_caption": "caption",
    "doc_title": "title",
    "equation_block": "formula",
    "footnote": "footnote",
    "formula_number": "text",
    "image_block": "figure",
    "image_footnote": "footnote",
    "index": "text",
    "inline_formula": "formula",
    "list_item": "list",
    "paragraph_title": "title",
    "phonetic": "text",
    "ref_text": "text",
    "table_caption": "caption",
    "table_footnote": "footnote",
    "unknown": "text",
}
DIRECTIONS = ("up", "right", "down", "left")  # 0, 90, 180 and 270 degrees
LINE = re.compile(rf"<box:([\d ]+)><label:(\w+)><({'|'.join(DIRECTIONS)})>")


def write_layout(
    blocks: Sequence[Block], width: int, height: int, *, polygons: bool = False
) -> str:
    """Raises ValueError if the grid is too coarse to keep an outline a polygon."""
    lines = []
    for place, block in enumerate(blocks):
        points = [(_to_grid(x, width), _to_grid(y, height)) for x, y in block.outline]
        numbers = _polygon(points) if polygons else _box(points)
        direction = DIRECTIONS[round(block.rotation / 90) % 4]
        lines.append(
            f"<box:{' '.join(map(str, numbers))}><label:{_label(blocks, place)}><{direction}>"
        )
    return "\n".join(lines)


def parse_layout(layout: str, width: int, height: int) -> tuple[Block, ...]:
    """Raises ValueError on a line that it does not understand: skipping it would lose a block."""
    blocks: list[Block] = []
    for line in filter(None, map(str.strip, layout.splitlines())):
        match = LINE.fullmatch(line)
        if not match or match[2] not in KINDS:
            raise ValueError(f"not a layout line: {line[:80]!r}")
        outline = grid_outline(match[1], width, height)
        rotation = 90 * DIRECTIONS.index(match[3])
        blocks.append(Block(f"b{len(blocks)}", KINDS[match[2]], outline=outline, rotation=rotation))
    return tuple(blocks)


def grid_outline(written: str, width: int, height: int) -> Outline:
    """In pixels, from two corners or a polygon's points. Raises ValueError if it has no area."""
    numbers = [int(number) for number in written.split()]
    if len(numbers) < 4 or len(numbers) % 2 or max(numbers) > GRID:
        raise ValueError(f"not a box or a polygon on the grid: {written[:80]!r}")
    pairs = zip(numbers[::2], numbers[1::2], strict=True)
    outline: Outline = tuple((x * width / GRID, y * height / GRID) for x, y in pairs)
    box = Box(*outline[0], *outline[1]) if len(outline) == 2 else bounds(outline)
    if box.width <= 0 or box.height <= 0:
        raise ValueError(f"an empty box: {written[:80]!r}")
    return box.outline if len(outline) == 2 else outline


def _label(blocks: Sequence[Block], place: int) -> str:
    """NaviDC names a caption after what it describes."""
    if blocks[place].kind == "caption":
        own = bounds(blocks[place].outline)

        def gap(block: Block) -> float:
            box = bounds(block.outline)
            return max(box.top - own.bottom, own.top - box.bottom)

        near = blocks[max(0, place - 1) : place + 2]
        subjects = [block for block in near if block.kind in ("table", "code", "figure", "chart")]
        if subjects and (kind := min(subjects, key=gap).kind) in ("table", "code"):
            return f"{kind}_caption"
    return _LABELS[blocks[place].kind]


def _to_grid(value: float, size: int) -> int:
    return min(GRID - 1, max(0, round(value * GRID / size)))


def _box(points: list[tuple[int, int]]) -> list[int]:
    left, top, right, bottom = map(int, bounds(points))
    left, top = min(left, GRID - 2), min(top, GRID - 2)  # a thin box keeps one step
    return [left, top, max(right, left + 1), max(bottom, top + 1)]


def _polygon(points: list[tuple[int, int]]) -> list[int]:
    ring = [
        point
        for point, after in zip(points, [*points[1:], points[0]], strict=True)
        if point != after
    ]
    if len(ring) < 3 or not Polygon(ring).is_valid:
        raise ValueError("an outline collapses or crosses itself on the 0-999 grid")
    return [number for point in ring for number in point]
