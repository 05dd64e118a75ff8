"""One page as the diagnosis shows it: its picture, and its differences cut to a readable size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pagemill.engine.document import Block
from pagemill.engine.images import Pixels
from pagemill.engine.metrics.text import plain_text
from pagemill.engine.report.pages import jpeg
from pagemill.engine.scoring.conventions import Excuse
from pagemill.engine.scoring.faults import Difference
from pagemill.engine.scoring.marks import Marked, Runs

_PICTURE, _THUMBNAIL = 1300, 220  # pixels on the longer side
_DIFFERENCES, _BLOCKS, _RUNS, _ROWS, _COLUMNS = 25, 30, 300, 50, 25
_CONTEXT, _LONGEST_RUN = 70, 700  # characters


@dataclass(frozen=True)
class Shown:
    name: str
    width: int
    height: int
    picture: str  # a JPEG in base 64
    thumbnail: str
    differences: tuple[Difference, ...]
    right: int  # matches without a fault
    hidden: int  # those with one, past the number shown
    excused: tuple[tuple[Excuse, str], ...] = ()
    error: float | None = None
    note: str = ""


def show_page(
    name: str,
    pixels: Pixels,
    differences: Sequence[Difference],
    excused: Sequence[tuple[Excuse, Block]] = (),
) -> Shown:
    faulty = [each for each in differences if each.is_wrong]
    # What has no place in the truth is shown as one: it is often a table or a figure in pieces.
    wrong, extra = [each for each in faulty if each.truth], [e for e in faulty if not e.truth]
    if extra:
        blocks = tuple(block for each in extra for block in each.pred)
        wrong.append(Difference((), blocks, tuple(e for each in extra for e in each.elements)))
    largest = sorted(range(len(wrong)), key=lambda n: -_harm(wrong[n]))[:_DIFFERENCES]
    return Shown(
        name,
        pixels.shape[1],
        pixels.shape[0],
        jpeg(pixels, _PICTURE, 70),
        jpeg(pixels, _THUMBNAIL, 70),
        tuple(
            replace(each, truth=_cut(each.truth), pred=_cut(each.pred))
            for each in (wrong[n] for n in sorted(largest))
        ),
        right=len(differences) - len(faulty),
        hidden=len(wrong) - len(largest),
        excused=tuple((why, _ends(plain_text(b), _CONTEXT)) for why, b in excused[:_BLOCKS]),
    )


def _harm(difference: Difference) -> float:
    """A table or a formula weighs as much as a paragraph."""
    sizes = {"table": 300, "formula": 300}
    return sum(each.error * sizes.get(each.component, each.size) for each in difference.elements)


def _cut(blocks: Sequence[Marked]) -> tuple[Marked, ...]:
    kept = []
    for block in blocks[:_BLOCKS]:
        rows = tuple(
            tuple((_short(runs), spans) for runs, spans in row[:_COLUMNS])
            for row in block.rows[:_ROWS]
        )
        kept.append(Marked(block.kind, _short(block.runs), rows))
        if len(block.rows) > _ROWS or any(len(row) > _COLUMNS for row in block.rows):
            kept.append(Marked("text", (("… the rest of the table is not shown", ""),)))
    if len(blocks) > _BLOCKS:
        kept.append(Marked("text", ((f"… and {len(blocks) - _BLOCKS:,} more blocks", ""),)))
    return tuple(kept)


def _short(runs: Runs) -> Runs:
    kept = [(_ends(text, _LONGEST_RUN // 2 if mark else _CONTEXT), mark) for text, mark in runs]
    return (*kept[:_RUNS], (" …", "")) if len(kept) > _RUNS else tuple(kept)


def _ends(text: str, each: int) -> str:
    return text if len(text) <= 3 * each else f"{text[:each]} […] {text[-each:]}"
