"""The gate against Tesseract, on text blocks that it reads well from the clean page."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from rapidfuzz.distance import Levenshtein

from benchmarks.table import Row
from pagemill.engine.degrade.gate import Look, looks, losses
from pagemill.engine.degrade.rows import open_original
from pagemill.engine.degrade.shots import Assets
from pagemill.engine.degrade.views import PATHS
from pagemill.engine.degrade.warp import Map
from pagemill.engine.document import Block
from pagemill.engine.formats.folder_images import list_pages
from pagemill.engine.formats.page_folder import METADATA, read_rows
from pagemill.engine.geometry import bounds
from pagemill.engine.images import Pixels, decode, grey, shrink

_LONGEST_SIDES = 2048, 1024  # the default student's, and one that makes small print fail
_READ, _UNREADABLE = 0.05, 0.2  # edit distances from the label: when clean, and in a view
_BLOCKS_A_PAGE = 2


@dataclass(frozen=True)
class Trial:
    capture: str
    look: Look
    kept: bool
    error: float
    crop: Pixels


def gate_rows(name: str, folder: Path, language: str) -> Iterator[Row]:
    known = subprocess.run(["tesseract", "--list-langs"], capture_output=True, check=True)
    if language not in known.stdout.decode().split():
        return
    trials = list(try_blocks(folder, language))
    kept = [each.error > _UNREADABLE for each in trials if each.kept]
    readable = [not each.kept for each in trials if each.error <= _UNREADABLE]
    for subject, flags in (
        (f"unreadable of {len(kept)} kept", kept),
        (f"unreadable of all {len(trials)}", [each.error > _UNREADABLE for each in trials]),
        (f"refused of {len(readable)} readable", readable),
    ):
        yield Row(f"gate, {name} blocks, {subject}", 100 * np.mean(flags), "%")


def try_blocks(folder: Path, language: str, seed: int = 0) -> Iterator[Trial]:
    """Every path on every page, at the upper half of the severities, where the gate has work."""
    rng = np.random.default_rng(seed)
    for page, row in zip(list_pages(folder), read_rows(folder / METADATA), strict=True):
        clean, _ = open_original(page, row)
        texts = [
            b for b in clean.blocks if b.outline and b.kind != "table" and 25 < len(b.text) < 250
        ]
        texts = [texts[n] for n in rng.permutation(len(texts))[: 2 * _BLOCKS_A_PAGE]]
        crops = [_unwarped(grey(clean.pixels), block, lambda points: points) for block in texts]
        errors = _errors(crops, texts, language)
        texts = [b for b, error in zip(texts, errors, strict=True) if error <= _READ][
            :_BLOCKS_A_PAGE
        ]
        found, crops, blocks = [], [], []
        for capture, path in PATHS.items() if texts else ():
            shot = path(clean.pixels, rng, rng.uniform(0.5, 1), Assets())
            side = int(rng.choice(_LONGEST_SIDES))
            lost = {loss.block for loss in losses(clean.ink, shot, side)}
            seen = grey(shrink(decode(shot.image), side))
            scale = np.divide(seen.shape[::-1], shot.warp.view_size)

            def to_seen(points, shot=shot, scale=scale):
                return shot.warp.page_to_view(points) * scale

            for region, look in looks(clean.ink, shot, side):
                if region.block is not None and (block := clean.blocks[region.block]) in texts:
                    found.append((capture, look, region.block not in lost))
                    crops.append(_unwarped(seen, block, to_seen))
                    blocks.append(block)
        for each, error, crop in zip(found, _errors(crops, blocks, language), crops, strict=True):
            yield Trial(*each, error, crop)


def _unwarped(levels: Pixels, block: Block, to_view: Map) -> Pixels:
    """Flat, evenly lit and half as large again, as Tesseract wants it."""
    left, top, right, bottom = bounds(block.outline)
    xs, ys = np.arange(left - 3, right + 3, 2 / 3), np.arange(top - 3, bottom + 3, 2 / 3)
    points = np.stack(np.meshgrid(xs, ys), axis=-1)
    places = to_view(points.reshape(-1, 2)).reshape(points.shape).astype(np.float32) - 0.5
    flat = cv2.remap(levels, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    paper = cv2.morphologyEx(cv2.blur(flat, (3, 3)), cv2.MORPH_CLOSE, np.ones((21, 21), np.uint8))
    even = cv2.normalize(cv2.divide(flat, paper, scale=255), None, 0, 255, cv2.NORM_MINMAX)
    return np.pad(even, 12, constant_values=int(np.median(even)))


def _errors(crops: list[Pixels], blocks: list[Block], language: str) -> list[float]:
    if not crops:
        return []
    with tempfile.TemporaryDirectory() as folder:
        cv2.imwritemulti(path := f"{folder}/crops.tiff", crops)
        command = ["tesseract", path, "-", "--psm", "6", "-l", language]
        alone = os.environ | {"OMP_THREAD_LIMIT": "1"}
        read = subprocess.run(command, capture_output=True, check=True, env=alone).stdout.decode()
    return [
        Levenshtein.normalized_distance(*("".join(filter(str.isalnum, s)) for s in (text, b.text)))
        for text, b in zip(read.split("\f"), blocks, strict=True)
    ]
