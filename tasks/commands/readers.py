"""Has an expert or a checkpoint read the pages to diagnose. Replies are kept, and paid for once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pagemill.engine.document import Reject
from pagemill.engine.errors import Rejected
from pagemill.engine.experts import Expert
from pagemill.engine.formats.folder_images import FolderPage
from pagemill.engine.identity import digest
from pagemill.engine.images import decode, encode_png, shrink
from pagemill.engine.parallel import map_pages
from pagemill.engine.recipe import Student
from pagemill.engine.samples.tasks import PROMPTS
from pagemill.engine.scoring.originals import Original, draw_original
from pagemill.models.questions import Reply
from pagemill.models.student import open_student
from pagemill.models.weights import Weights
from pagemill.tasks.commands.annotate import Annotated, Keep, annotate_pages, open_pages, read_pages
from pagemill.tasks.progress import Progress, show_progress

MAX_TOKENS = 4096
_BATCH = 4


@dataclass(frozen=True)
class Checkpoint:
    weights: Weights
    student: Student
    max_tokens: int


def read_originals(
    parser: Expert | Checkpoint, originals: Sequence[Original], out: Path, workers: int
) -> Annotated:
    """Into `out`, as `pagemill annotate` writes it."""
    pages = [each.page for each in originals if each.is_image]
    if undrawn := [each for each in originals if not each.is_image]:
        (folder := out.with_name(f"{out.name}-images")).mkdir(parents=True, exist_ok=True)
        with show_progress("draw pages", len(undrawn)) as progress:
            for page in map_pages(partial(_as_image, folder), undrawn, workers):
                pages += [page] if page else []
                progress.done += 1
    if isinstance(parser, Expert):
        return annotate_pages(pages, parser, out, workers)
    shape = parser.student.model_dump(include={"processor", "longest_side"})
    request = digest(parser.weights.revision, shape, parser.max_tokens, PROMPTS["page"])
    read = partial(_by_checkpoint, parser)
    return read_pages(pages, read, "markdown", parser.weights.name, request, out)


def _as_image(folder: Path, original: Original) -> FolderPage | None:
    """None for a page that cannot be drawn, which the diagnosis names."""
    try:
        drawn = draw_original(original)
    except Rejected:
        return None
    (path := folder / f"{original.page.id}.png").write_bytes(encode_png(drawn.pixels))
    return replace(original.page, path=path, text=drawn.text, flags=drawn.flags)


def _by_checkpoint(
    checkpoint: Checkpoint, pages: list[FolderPage], keep: Keep, progress: Progress
) -> list[Reject]:
    student, rejects = checkpoint.student, list[Reject]()
    note: Callable[[str], None] = partial(setattr, progress, "note")
    with open_student(checkpoint.weights.path, student, checkpoint.max_tokens, note) as predict:
        for start in range(0, len(pages), _BATCH):
            opened = open_pages(pages[start : start + _BATCH], rejects)
            images = [encode_png(shrink(decode(png), student.longest_side)) for _, png in opened]
            replies = predict(images, [PROMPTS["page"]] * len(images)) if images else []
            for (seen, _), reply in zip(opened, replies, strict=True):
                keep(seen, Reply(*reply))
    return rejects
