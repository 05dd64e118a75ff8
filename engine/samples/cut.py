"""A labelled page to samples: each part's picture as the student sees it, and its target."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache
from typing import get_args

import numpy as np

from pagemill.engine.budget.settings import Stream
from pagemill.engine.diagnosis.features import describe
from pagemill.engine.document import MASK, Outline, Page, Reject, Sample
from pagemill.engine.errors import Rejected
from pagemill.engine.geometry import bounds
from pagemill.engine.identity import content_key, sample_id
from pagemill.engine.images import Pixels, decode, grey, shrink
from pagemill.engine.legibility import MIN_GLYPH_HEIGHT, Legibility, measure
from pagemill.engine.png import quick_png
from pagemill.engine.recipe import Student
from pagemill.engine.samples.crops import crop, pad
from pagemill.engine.samples.parts import Part, parts
from pagemill.engine.samples.settings import Samples
from pagemill.engine.samples.targets import write_control_points, write_target
from pagemill.engine.samples.tasks import GEOMETRY_TASKS, PROMPTS, Task, Tokens
from pagemill.engine.shards import Outcome

CountTokens = Callable[[tuple[int, int], str, str], Tokens]
"""Of an image's width and height, a prompt and a target. Rejects what the student cannot hold."""


@dataclass(frozen=True, slots=True)
class _Picture:
    png: bytes
    size: tuple[int, int]  # as stored
    seen: Pixels  # without the padding, and with paper in place of the mask
    scale: tuple[float, float]
    look: Legibility

    def place(self, outline: Outline) -> Outline:
        """From the page's frame to the stored image's, for a picture of the whole page."""
        offset = np.subtract(self.size, self.seen.shape[1::-1]) // 2
        return tuple(map(tuple, (np.multiply(outline, self.scale) + offset).tolist()))


def page_samples(
    page: Page,
    image: bytes,
    tasks: Collection[Task],
    settings: Samples,
    student: Student,
    count: CountTokens,
) -> Outcome:
    pixels = decode(image)

    @cache  # several tasks ask about one crop
    def picture(outline: Outline, turns: int) -> _Picture:
        return _picture(pixels, outline, turns, student, page.capture != "digital")

    samples, images, rejects = [], {}, []
    for task in (task for task in get_args(Task) if task in tasks):
        room = settings.max_crops
        for part in parts(page, task, settings.region_blocks):
            try:
                shown = picture(part.outline, part.turns)
                sample = _sample(page, task, part, shown, count)
            except Rejected as why:
                detail = f"{task}: {why.detail}"
                rejects.append(Reject(page.source, page.number, why.reason, detail))
                continue
            if sample.id not in images:
                samples.append(sample)
                images[sample.id] = shown.png
                if not (room := room - 1):
                    break
    return Outcome(samples, images, rejects)


def stream_of(page: Page) -> Stream:
    if page.parent:
        return "degraded"
    return "synthetic" if page.origin == "exact" else "real"


def _picture(
    pixels: Pixels, outline: Outline, turns: int, student: Student, shaded: bool
) -> _Picture:
    def turned(cut: Pixels) -> Pixels:
        # NaviDC's client also turns a crop by the direction that its layout gives.
        return np.ascontiguousarray(np.rot90(cut, turns))

    whole = turned(crop(pixels, outline) if outline else pixels)
    seen = shrink(whole, student.longest_side)
    stored = pad(seen, student.max_aspect)
    if outline and outline != bounds(outline).outline:  # black would pass for dark paper and ink
        seen = shrink(turned(crop(pixels, outline, on_paper=True)), student.longest_side)
    scale = seen.shape[1] / whole.shape[1], seen.shape[0] / whole.shape[0]
    look = measure(pixels, outline)
    zoom = min(scale)
    look = Legibility(look.glyph_height * zoom, look.contrast, min(1.0, look.sharpness / zoom))
    png = quick_png(stored, grey(stored), shaded)
    return _Picture(png, (stored.shape[1], stored.shape[0]), seen, scale, look)


def _sample(page: Page, task: Task, part: Part, shown: _Picture, count: CountTokens) -> Sample:
    if _needs_reading(task, part) and (height := shown.look.glyph_height) < MIN_GLYPH_HEIGHT:
        detail = f"letters are {height:.1f} px high at the student's input size"
        raise Rejected("too_small_to_read", detail)
    try:
        prompt, target = PROMPTS[task], _target(page, task, part, shown)
    except ValueError as error:
        raise Rejected("bad_target", str(error)) from None
    tokens = count(shown.size, prompt, target)
    return Sample(
        id=sample_id(page.id, shown.png, prompt, target),
        page=page.id,
        family=page.family,
        split=page.split,
        task=task,
        stream=stream_of(page),
        prompt=prompt,
        target=target,
        supervised_tokens=tokens.supervised,
        total_tokens=tokens.total,
        features=describe(part.blocks, shown.look, shown.seen, page.capture),
        collection=page.collection,
        licence=page.licence,
        capture=page.capture,
        origin=page.origin,
        content=content_key(page.family, target),
    )


def _needs_reading(task: Task, part: Part) -> bool:
    if task == "figure_table":  # a structure-only chart has no letters
        return any(cell.text not in ("", MASK) for cell in part.blocks[0].cells)
    return task not in GEOMETRY_TASKS


def _target(page: Page, task: Task, part: Part, shown: _Picture) -> str:
    if task == "control_points":
        return write_control_points(shown.place(page.control_points), shown.size)
    blocks = part.blocks
    if task in GEOMETRY_TASKS:
        blocks = tuple(replace(block, outline=shown.place(block.outline)) for block in blocks)
    return write_target(task, blocks, shown.size)
