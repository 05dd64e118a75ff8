"""MinerU2.5 and NaviDC-OCR: one request finds the layout, then one reads each region's crop."""

import asyncio

from pagemill.engine.document import PICTURES
from pagemill.engine.experts import Expert
from pagemill.engine.formats.crops import write_crops
from pagemill.engine.formats.regions import INSIDE, parse_regions
from pagemill.engine.images import decode, encode_png, shrink
from pagemill.models.adapters.images import MAX_ASPECT, MIN_SIDE, crop, stretched
from pagemill.models.adapters.prompts import PAGE, steps
from pagemill.models.questions import Question, Reply, Server

LAYOUT_SIDE = 1036
CROPS_VERSION = 1  # raise it when `parse_regions` wants crops that stored replies lack


def sizes(expert: Expert) -> dict[str, object]:
    crops = {"version": CROPS_VERSION, "side": MIN_SIDE, "aspect": MAX_ASPECT, "inside": INSIDE}
    return {"longest_side": expert.longest_side, "layout_side": LAYOUT_SIDE, "crops": crops}


async def read(expert: Expert, page: bytes, server: Server) -> Reply:
    layout = await server.ask(steps(expert)[PAGE].about(await asyncio.to_thread(_square, page)))
    if layout.stop != "stop":
        return Reply(write_crops(layout.text, {}), layout.stop)
    questions = await asyncio.to_thread(_crop_questions, expert, page, layout.text)
    asked = [asyncio.ensure_future(server.ask(question)) for question in questions.values()]
    try:
        replies = await asyncio.gather(*asked)
    finally:  # not a TaskGroup, which would wrap an Outage in a group that callers do not catch
        for each in asked:
            each.cancel()
        await asyncio.gather(*asked, return_exceptions=True)
    stop = next((reply.stop for reply in replies if reply.stop != "stop"), "stop")
    return Reply(write_crops(layout.text, dict(zip(questions, replies, strict=True))), stop)


def _square(page: bytes) -> bytes:
    return encode_png(stretched(decode(page), LAYOUT_SIDE, LAYOUT_SIDE))


def _crop_questions(expert: Expert, page: bytes, layout: str) -> dict[int, Question]:
    # Decoded a second time, since hundreds of pages wait for their layouts at once.
    pixels = shrink(decode(page), expert.longest_side)
    try:
        regions = parse_regions(expert.adapter, layout, pixels.shape[1], pixels.shape[0])
    except ValueError:
        return {}  # the layout is stored, and its parser gives the reason
    by_kind = steps(expert)
    return {
        region.number: by_kind.get(region.kind, by_kind["text"]).about(
            encode_png(crop(pixels, region.outline, region.rotation))
        )
        for region in regions
        if region.kind not in PICTURES
    }
