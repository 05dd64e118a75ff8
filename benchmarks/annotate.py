"""How busy annotation keeps a server that has 64 slots and answers after a fixed time.

The share is taken from the first request's start to the last one's, since from then on no page is
left to fill a slot. Replies are streamed, and pages are A4 at 150 dpi, each one different.
"""

import asyncio
import json
import multiprocessing
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx
import numpy as np
import pyarrow as pa
from aiohttp import web
from PIL import Image, ImageDraw, ImageFont

from benchmarks.meter import measure
from benchmarks.table import PAGEMILL, Row, cpu_seconds
from pagemill.engine.document import Ref
from pagemill.engine.experts import Expert
from pagemill.engine.images import encode_png
from pagemill.engine.schemas import IMAGES, to_parquet
from pagemill.engine.store import Store
from pagemill.tasks.annotate import SHARD_PAGES, annotate

SLOTS, SECONDS, PIECES = 64, 3.0, 30
PAGES = 3 * SHARD_PAGES


def rows() -> Iterator[Row]:
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        server = multiprocessing.get_context("spawn").Process(target=_serve, args=(listener,))
        server.start()
        try:
            with tempfile.TemporaryDirectory() as scratch:
                yield from _measure(Path(scratch), f"http://127.0.0.1:{listener.getsockname()[1]}")
        finally:
            server.kill()


def _measure(scratch: Path, root: str) -> Iterator[Row]:
    store, refs = _write_pages(scratch)
    expert = Expert.model_validate({"adapter": "markdown", "model": "fixed", "url": f"{root}/v1"})
    command = [PAGEMILL, "annotate", scratch / "pages", "--out", scratch / "out"]
    command += ["--expert", "markdown", "--model", "fixed", "--url", f"{root}/v1"]
    ways: dict[str, Callable[[], float]] = {
        "the flow's stage": lambda: cpu_seconds(
            lambda: annotate.fn(store, {"fixed": expert}, refs)
        ),
        "pagemill annotate": lambda: measure(*command).cpu,
    }
    httpx.get(f"{root}/v1/models", trust_env=False, timeout=60)  # until it has started
    for name, way in ways.items():
        seconds = way()
        starts = np.array(httpx.get(f"{root}/starts", trust_env=False).json())
        assert len(starts) == PAGES, "a page was asked twice, or not at all"
        busy = np.minimum(SECONDS, starts.max() - starts).sum() / (SLOTS * np.ptp(starts))
        yield Row(f"{name}, slots busy", 100 * busy, "%")
        yield Row(f"{name}, CPU", 1000 * seconds / PAGES, "ms a page")


def _write_pages(scratch: Path) -> tuple[Store, list[Ref]]:
    sheet, font = Image.new("L", (1240, 1754), "white"), ImageFont.load_default(22)
    line = "The harbour board agreed to dredge the northern channel before winter, in year {}."
    text = "\n".join(line.format(1900 + 7 * n) for n in range(50))
    ImageDraw.Draw(sheet).multiline_text((150, 130), text, "black", font, spacing=9)
    store, refs = Store(scratch / "store"), []
    (scratch / "pages").mkdir()
    for start in range(0, PAGES, 64):
        images = {f"p{n}": encode_png(np.roll(sheet, n, axis=0)) for n in range(start, start + 64)}
        table = pa.table([list(images), list(images.values())], schema=IMAGES)
        store.create(f"{start}/images.parquet", to_parquet(table, [*map(len, images.values())]))
        refs += [Ref(id, str(start), id) for id in images]
        for id, image in images.items():
            (scratch / "pages" / f"{id}.png").write_bytes(image)
    return store, refs


def _serve(listener: socket.socket) -> None:
    slots, starts = asyncio.Semaphore(SLOTS), []

    def event(text: str, stop: str | None = None) -> bytes:
        choice = {"delta": {"content": text}, "finish_reason": stop}
        return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()

    async def complete(request: web.Request) -> web.StreamResponse:
        await request.read()
        await (response := web.StreamResponse()).prepare(request)
        async with slots:
            starts.append(start := time.monotonic())
            for n in range(1, PIECES + 1):
                await asyncio.sleep(start + SECONDS * n / PIECES - time.monotonic())
                await response.write(event(f"Sentence {n} of {start} is here. "))
        await response.write_eof(event("", "stop"))
        return response

    async def models(_: web.Request) -> web.Response:
        return web.json_response({"data": [{"id": "fixed"}]})

    async def report(_: web.Request) -> web.Response:
        response = web.json_response(starts)
        starts.clear()
        return response

    app = web.Application(client_max_size=64 << 20)
    app.router.add_post("/v1/chat/completions", complete)
    app.router.add_get("/v1/models", models)
    app.router.add_get("/starts", report)
    web.run_app(app, sock=listener, print=None)
