"""A few pages of every kind, what the fake experts say of them, and a recipe that runs quickly."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw

from benchmarks.tiny import WORDS

EXPERTS = 3
_WIDTH = 800  # plus its number, which tells the experts what a page says
_OUTVOTED, _DISPUTED = 1, 2  # the pages on which one expert differs, and all do


def write_inputs(folder: Path) -> None:
    """Images, an archive, a PDF, a copy and a damaged file."""
    (inputs := folder / "inputs").mkdir()
    for number in range(4):
        _page(number).save(inputs / f"{number}.png")
    _page(0).save(inputs / "copy.png")
    with zipfile.ZipFile(inputs / "packed.zip", "w") as archive:
        for number in (4, 5):
            with archive.open(zipfile.ZipInfo(f"{number}.png"), "w") as member:
                _page(number).save(member, "PNG")
    dated = dict.fromkeys(("creationDate", "modDate"), "D:20000101000000Z")
    _page(6).save(
        inputs / "two.pdf", save_all=True, append_images=[_page(7)], resolution=200, **dated
    )
    (inputs / "damaged.pdf").write_bytes(b"%PDF-1.7 and nothing more")
    (folder / "html").mkdir()
    for number in (8, 9):
        (folder / f"html/{number}.html").write_text(f"<p>{_sentence(number)}</p>" * (number - 7))


def reading(rank: int, image: bytes) -> str:
    number = Image.open(io.BytesIO(image)).width - _WIDTH
    differs = number == _DISPUTED or (number == _OUTVOTED and rank == 0)
    text = _sentence(number + 100 * (rank + 1) * differs)
    return f"<doctag><text><loc_10><loc_190><loc_490><loc_280>{text}</text></doctag>"


def recipe_text(folder: Path, urls: Sequence[str]) -> str:
    experts = "".join(
        f'experts.e{rank} = {{ adapter = "granite-docling", model = "e{rank}", url = "{url}", '
        "outage_seconds = 10 }\n"
        for rank, url in enumerate(urls)
    )
    training = "tokens_per_step = 64, max_steps = 3, save_steps = 1"
    return f"""{experts}
ingest.dpi = 200
splits = {{ probe = 0.15, eval = 0.15 }}
synth = {{ pages = 4, dpi = 96, languages = ["en"], html = ["{folder / "html"}"] }}
student = {{ model = "{folder / "student"}", longest_side = 256 }}
stage1 = {{ budget_tokens = 8000, {training} }}
stage2 = {{ budget_tokens = 2000, {training} }}
[diagnosis]
probe_samples = 8
mining_samples = 8
eval_samples = 4
max_tokens = 80
support_pages = 4
"""


def _sentence(number: int) -> str:
    return " ".join(Random(number).sample(WORDS, 9)).capitalize()


def _page(number: int) -> Image.Image:
    image = Image.new("RGB", (_WIDTH + number, 250), "white")
    ImageDraw.Draw(image).text((30, 100), _sentence(number), "black", font_size=28)
    return image
