"""Any number of different articles as PDFs, and a server that answers for experts at once.

A page is A4, with a heading and six paragraphs in two columns: about 500 words. The server cannot
read, so its reply has the page's layout and other words, which costs the later stages the same.
"""

import json
import socket
import textwrap
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from random import Random

from aiohttp import web

PAGES_A_FILE = 10
_WIDTH, _HEIGHT, _LEADING, _LINES = 595, 842, 15, 13
_WORDS = """
harbour board agreed to dredge the northern channel before winter although members asked for a
survey repeated at low water pilots will be told one month ahead of any change ferry times quay
fishing boats keep their berths but must leave by southern mouth after dark lamps anchor tide
costs rose in spring and fell again when new crane came council has no objection if work ends
within budget engineers report
"""
_BOXES = [(left, top) for left in (56, 312) for top in (120, 340, 560)]


def write_articles(folder: Path, pages: int) -> None:
    folder.mkdir()
    for first in range(0, pages, PAGES_A_FILE):
        numbers = range(first, min(first + PAGES_A_FILE, pages))
        (folder / f"{first:07}.pdf").write_bytes(_pdf([_drawing(number) for number in numbers]))


@contextmanager
def mock_expert() -> Iterator[str]:
    """Its URL."""
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        (server := get_context("spawn").Process(target=_serve, args=(listener,))).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            server.kill()


def _serve(listener: socket.socket) -> None:
    async def complete(request: web.Request) -> web.Response:
        body = await request.read()
        start = body.index(b"base64,")
        heading, paragraphs = _article(zlib.crc32(body[start : start + 20_000]))
        blocks = [_tagged("section_header_level_1", heading, 54, 60, 480, 26)]
        for (left, top), lines in zip(_BOXES, paragraphs, strict=True):
            blocks.append(
                _tagged("text", " ".join(lines), left - 2, top, 240, _LINES * _LEADING + 6)
            )
        message = {"content": f"<doctag>{''.join(blocks)}</doctag>"}
        reply = {"choices": [{"message": message, "finish_reason": "stop"}]}
        return web.Response(text=json.dumps(reply))

    app = web.Application(client_max_size=64 << 20)
    app.router.add_post("/v1/chat/completions", complete)
    web.run_app(app, sock=listener, print=None)


def _article(seed: int) -> tuple[str, list[list[str]]]:
    rng, words = Random(seed), _WORDS.split()

    def prose() -> str:
        sentences = (rng.choices(words, k=rng.randint(8, 20)) for _ in range(16))
        return " ".join(f"{' '.join(each).capitalize()}." for each in sentences)

    paragraphs = [textwrap.wrap(prose(), 48)[: rng.randint(10, _LINES)] for _ in _BOXES]
    return " ".join(rng.sample(words, 5)).title(), paragraphs


def _tagged(tag: str, text: str, left: int, top: int, width: int, height: int) -> str:
    box = left / _WIDTH, top / _HEIGHT, (left + width) / _WIDTH, (top + height) / _HEIGHT
    return f"<{tag}>{''.join(f'<loc_{round(500 * each)}>' for each in box)}{text}</{tag}>"


def _drawing(seed: int) -> str:
    heading, paragraphs = _article(seed)
    parts = [f"BT /F 18 Tf 56 {_HEIGHT - 80} Td ({heading}) Tj ET"]
    for (left, top), lines in zip(_BOXES, paragraphs, strict=True):
        shown = " ".join(f"({line}) '" for line in lines)
        parts.append(f"BT /F 11 Tf {_LEADING} TL {left} {_HEIGHT - top} Td {shown} ET")
    return "\n".join(parts)


def _pdf(drawings: list[str]) -> bytes:
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(drawings)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(drawings)}/Kids[{kids}]/MediaBox[0 0 {_WIDTH} {_HEIGHT}]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Times-Roman>>",
    ]
    for drawing in drawings:
        contents = f"/Contents {len(objects) + 2} 0 R"
        objects.append(f"<</Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R>>>>{contents}>>")
        objects.append(f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream")
    text, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{each}\nendobj\n"
    trailer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(text)}\n%%EOF\n"
    return (text + table + trailer).encode()
