"""Page and component samples, both with Markdown as the target (WeVisDoc 3.1)."""

from collections.abc import Callable, Iterator

from pagemill.engine.diagnosis.features import describe
from pagemill.engine.document import Block, Kind, Outline, Page, Reject, Sample
from pagemill.engine.errors import Rejected
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.identity import digest, image_digest
from pagemill.engine.images import Pixels, decode, encode_png, shrink
from pagemill.engine.legibility import MIN_GLYPH_HEIGHT, measure
from pagemill.engine.recipe import Stream, Student
from pagemill.engine.samples.crops import crop, pad
from pagemill.engine.shards import Outcome

PROMPT = "Convert this document image to Markdown."

# Not list items, whose bullet may lie outside the outline, nor furniture, which is all alike.
_COMPONENTS: set[Kind] = {"title", "text", "table", "formula", "code", "caption", "footnote"}

CountTokens = Callable[[bytes, str, str], int]
"""Supervised tokens of an image, prompt and target. Rejects what the student cannot hold."""


def page_samples(page: Page, image: bytes, student: Student, count: CountTokens) -> Outcome:
    pixels = decode(image)
    samples, images, rejects = [], {}, []
    for task, blocks, outline in _parts(page):
        try:
            sample, png = _sample(page, pixels, task, blocks, outline, student, count)
        except Rejected as why:
            rejects.append(Reject(page.source, page.number, why.reason, f"{task}: {why.detail}"))
            continue
        if sample.id not in images:
            samples.append(sample)
            images[sample.id] = png
    return Outcome(samples, images, rejects)


def stream_of(page: Page) -> Stream:
    if page.parent:
        return "degraded"
    return "synthetic" if page.origin == "exact" else "real"


def _parts(page: Page) -> Iterator[tuple[str, tuple[Block, ...], Outline]]:
    if page.complete:
        yield "page", page.blocks, ()
    for block in page.blocks:
        if block.kind in _COMPONENTS and block.outline:
            yield "component", (block,), block.outline


def _sample(
    page: Page,
    pixels: Pixels,
    task: str,
    blocks: tuple[Block, ...],
    outline: Outline,
    student: Student,
    count: CountTokens,
) -> tuple[Sample, bytes]:
    whole = crop(pixels, outline) if outline else pixels
    seen = shrink(whole, student.longest_side)
    look = measure(pixels, outline)
    look = look._replace(glyph_height=look.glyph_height * max(seen.shape) / max(whole.shape))
    if look.glyph_height < MIN_GLYPH_HEIGHT:
        detail = f"letters are {look.glyph_height:.1f} px high at the student's input size"
        raise Rejected("too_small_to_read", detail)
    png, target = encode_png(pad(seen, student.max_aspect)), write_markdown(blocks)
    sample = Sample(
        id=digest(page.id, image_digest(png), PROMPT, target),
        page=page.id,
        family=page.family,
        split=page.split,
        task=task,
        stream=stream_of(page),
        prompt=PROMPT,
        target=target,
        supervised_tokens=count(png, PROMPT, target),
        features=describe(blocks, look, seen),
        collection=page.collection,
        licence=page.licence,
        capture=page.capture,
    )
    return sample, png
