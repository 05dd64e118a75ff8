"""PaddleOCR-VL reads only crops, so pages go to its pipeline service, which has a layout model."""

import asyncio
from typing import Any

from pagemill.engine.experts import Expert
from pagemill.models.adapters.images import fitted
from pagemill.models.questions import Reply, Server

_FIELDS = {
    "fileType": 1,  # an image
    "useLayoutDetection": True,
    # Either would give outlines in an image other than the page.
    "useDocOrientationClassify": False,
    "useDocUnwarping": False,
    "mergeLayoutBlocks": False,  # which would put one block's text under another's outline
    "useSealRecognition": True,
    "useChartRecognition": False,
    "formatBlockContent": False,
    "temperature": 0.0,
    # Pictures would come back in base64, and be stored with the reply.
    "visualize": False,
    "returnMarkdownImages": False,
    "prettifyMarkdown": False,
}


def settings(expert: Expert) -> dict[str, object]:
    return {"longest_side": expert.longest_side, "fields": _fields(expert)}


async def read(expert: Expert, page: bytes, server: Server) -> Reply:
    image = await asyncio.to_thread(fitted, page, expert.longest_side)
    return await server.post("layout-parsing", image, "file", _fields(expert))


def _fields(expert: Expert) -> dict[str, Any]:
    return _FIELDS | {"maxNewTokens": expert.max_tokens} | expert.options
