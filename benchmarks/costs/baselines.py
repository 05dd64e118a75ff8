"""The least that any tool must do with the same files. Each imports only what it uses."""

import hashlib
import io
import json
from pathlib import Path


def nothing() -> None:
    pass


def import_student() -> None:
    from transformers import AutoProcessor  # noqa: F401


def recode(folder: Path, format: str, longest_side: int = 10_000) -> None:
    from PIL import Image

    for path in folder.glob("*.png"):
        with Image.open(path) as image:
            image.thumbnail((longest_side, longest_side))
            image.convert("RGB").save(io.BytesIO(), format)


def recode_stored(folder: Path, name: str, format: str) -> None:
    """Of shards of work or of a release. A PNG is encoded at Pillow's quickest setting."""
    import pyarrow.parquet as pq
    from PIL import Image

    for path in folder.rglob(name):
        for image in pq.ParquetFile(path).read()["image"].to_pylist():
            file = io.BytesIO(image["bytes"] if isinstance(image, dict) else image)
            Image.open(file).save(io.BytesIO(), format, compress_level=1)


def draw_pdfs(folder: Path, format: str | None) -> None:
    import pypdfium2

    for path in folder.glob("*.pdf"):
        for page in pypdfium2.PdfDocument(path):
            bitmap = page.render(150 / 72)
            if format:
                bitmap.to_pil().save(io.BytesIO(), format, compress_level=1)


def post_images(folder: Path, url: str) -> None:
    from base64 import b64encode
    from urllib.request import ProxyHandler, build_opener

    opener = build_opener(ProxyHandler({}))
    for path in folder.glob("*.png"):
        body = json.dumps({"url": f"data:image/png;base64,{b64encode(path.read_bytes()).decode()}"})
        json.load(opener.open(f"{url}/chat/completions", body.encode()))


def compare_texts(*folders: Path) -> None:
    from itertools import combinations

    from rapidfuzz.distance import Levenshtein

    for path in folders[0].glob("*.md"):
        texts = [(folder / path.name).read_text("utf-8") for folder in folders]
        for pair in combinations(texts, 2):
            Levenshtein.distance(*pair)


def compare_and_look(truth: Path, pred: Path, pages: Path) -> None:
    from PIL import Image

    compare_texts(pred, truth)
    for path in pages.glob("*.png"):
        Image.open(path).load()


def parse_json(path: Path) -> None:
    json.loads(path.read_bytes())


def list_files(folder: Path) -> None:
    for path in folder.rglob("*"):
        path.stat()


def read_parquet(folder: Path, *names: str) -> None:
    import pyarrow.parquet as pq

    for path in (path for name in names for path in folder.rglob(name)):
        pq.ParquetFile(path).read(use_threads=False)


def sort_parquet(folder: Path) -> None:
    import polars as pl

    pl.read_parquet(folder / "*/*.parquet").sort("supervised_tokens")


def copy_parquet(folder: Path, name: str) -> None:
    import pyarrow.parquet as pq

    for path in folder.rglob(name):
        table, file = pq.ParquetFile(path).read(), io.BytesIO()
        pq.write_table(table, file, use_dictionary=False, write_statistics=False)
        hashlib.sha256(file.getbuffer())


def recount(store: Path, student: Path) -> None:
    import pyarrow.parquet as pq
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(student / "tokenizer.json"))
    for path in store.glob("releases/*/shard-*.parquet"):
        hashlib.sha256(path.read_bytes())
        for target in pq.ParquetFile(path).read()["target"].to_pylist():
            tokenizer.encode(target)


def screenshots(documents: Path, chromium: str, flags: list[str], scale: float) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        for html, width, height in json.loads(documents.read_text()):
            size = {"width": width, "height": height}
            page = browser.new_page(viewport=size, device_scale_factor=scale)
            page.set_content(html)
            page.screenshot()
            page.close()
        browser.close()
