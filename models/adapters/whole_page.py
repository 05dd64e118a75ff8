"""The models that read a page in one request: dots.mocr, granite-docling and Markdown writers."""

import asyncio

from pagemill.engine.experts import Expert
from pagemill.engine.formats import dots
from pagemill.engine.formats.chat import asked_turn
from pagemill.engine.images import decode, encode_png
from pagemill.models.adapters.images import fitted, stretched
from pagemill.models.adapters.prompts import PAGE, steps
from pagemill.models.questions import Reply, Server


def sizes(expert: Expert) -> dict[str, object]:
    if expert.adapter == "dots":
        return {"patch": dots.PATCH, "pixels": [dots.MIN_PIXELS, dots.MAX_PIXELS]}
    return {"longest_side": expert.longest_side}


async def read(expert: Expert, page: bytes, server: Server) -> Reply:
    step = steps(expert)[PAGE]
    if expert.adapter == "dots":
        return await server.ask(step.about(await asyncio.to_thread(_for_dots, page)))
    reply = await server.ask(step.about(await asyncio.to_thread(fitted, page, expert.longest_side)))
    if expert.adapter == "markdown" and reply.stop == "stop" and (turn := asked_turn(reply.text)):
        turned = await asyncio.to_thread(fitted, page, expert.longest_side, turn)
        return await server.ask(step.about(turned))
    return reply


def _for_dots(page: bytes) -> bytes:
    """Resized here, so that the boxes are in a frame that the parser can work out."""
    pixels = decode(page)
    return encode_png(stretched(pixels, *dots.seen_size(pixels.shape[1], pixels.shape[0])))
