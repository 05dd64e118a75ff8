import os
import subprocess
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein

from pagemill.engine.degrade.gate import check_legible
from pagemill.engine.degrade.views import captures_for, make_view
from pagemill.engine.degrade.warp import Warp
from pagemill.engine.document import Block
from pagemill.engine.errors import Rejected
from pagemill.engine.geometry import Box, bounds
from pagemill.engine.images import decode, encode_png, grey

TEXTS = (
    "The harbour reported 4,812 arrivals\nduring the quarter, most of them small.",
    "Revenue grew by seven percent\nagainst the year before, as planned.",
)

both_paths = pytest.mark.parametrize("capture", ["scan", "photo"])


def text_page(size=22, ink=0):
    image = Image.new("RGB", (600, 800), "white")
    draw = ImageDraw.Draw(image)
    font = ImageFont.truetype("LiberationSerif-Regular.ttf", size)
    blocks = []
    for index, text in enumerate(TEXTS):
        at = (60 + 100 * index, 80 + 560 * index)
        draw.text(at, text, (ink,) * 3, font)
        blocks.append(
            Block(f"b{index}", "text", text, outline=Box(*draw.textbbox(at, text, font)).outline)
        )
    return np.array(image), blocks


def read(view, outline):
    pixels = grey(decode(view.image))
    # Tesseract wants even light and level lines.
    even = cv2.divide(pixels, cv2.medianBlur(pixels, 31), scale=230)
    run, rise = np.subtract(max(outline, key=lambda point: point[0] - point[1]), outline[0])
    turn = cv2.getRotationMatrix2D(outline[0], np.degrees(np.arctan2(rise, run)), 2)
    left, top, right, bottom = bounds(cv2.transform(np.array([outline]), turn)[0])
    turn[:, 2] -= (left - 12, top - 12)
    crop = cv2.warpAffine(even, turn, (round(right - left + 24), round(bottom - top + 24)))
    reply = subprocess.run(
        ["tesseract", "-", "-", "--psm", "6"],
        input=encode_png(crop),
        capture_output=True,
        check=True,
        env={**os.environ, "OMP_THREAD_LIMIT": "1"},
    )
    return reply.stdout.decode().strip()


@both_paths
@pytest.mark.parametrize("seed", range(4))
def test_painted_dots_land_on_their_moved_points(capture, seed):
    page = np.full((1200, 900, 3), 255, np.uint8)
    blocks = []
    for left, top in [(40, 50), (480, 130), (110, 640), (520, 800)]:
        outline = Box(left, top, left + 330, top + 350).outline
        # Each corner leads one outline, as only the first point is sure to keep its index.
        for turn, (x, y) in enumerate(np.int32(outline)):
            page[y - 4 : y + 4, x - 4 : x + 4] = 0
            blocks.append(Block(f"{x},{y}", "figure", outline=outline[turn:] + outline[:turn]))
    view = make_view(page, blocks, capture, seed, severity=1)
    pixels = grey(decode(view.image))
    for block in view.blocks:
        x, y = map(round, block.outline[0])
        patch = pixels[y - 12 : y + 12, x - 12 : x + 12]
        rows, columns = np.nonzero(patch < (np.median(patch) + patch.min()) / 2)
        dot = (x - 11.5 + columns.mean(), y - 11.5 + rows.mean())
        assert np.hypot(*np.subtract(dot, block.outline[0])) < 0.75


@both_paths
def test_only_outlines_change_and_they_stay_clockwise(capture):
    page, blocks = text_page()
    blocks.append(Block("unplaced", "text", "Somewhere on the page"))
    view = make_view(page, blocks, capture, 1, severity=0.5)
    assert decode(view.image).shape == (view.height, view.width, 3)
    assert [replace(b, outline=()) for b in view.blocks] == [replace(b, outline=()) for b in blocks]
    assert view.blocks[-1].outline == ()
    for block in view.blocks[:-1]:
        assert cv2.contourArea(np.float32(block.outline), oriented=True) > 0
        assert block.outline[0] == min(block.outline, key=sum)


@both_paths
def test_the_seed_alone_decides_the_view(capture):
    page, blocks = text_page()
    seed = 2**60 - 1
    view = make_view(page, blocks, capture, seed)
    assert view == make_view(page, blocks, capture, seed)
    assert view.image != make_view(page, blocks, capture, seed - 2**59).image
    assert np.array_equal(page, text_page()[0])


@both_paths
@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (600, 40), (200, 150)])
def test_every_severity_works_on_any_shape(capture, shape):
    page = np.full((*shape, 3), 255, np.uint8)
    for seed, severity in enumerate(np.linspace(0, 1, 6)):
        assert make_view(page, (), capture, seed, severity).image.startswith(b"\xff\xd8")


@pytest.mark.parametrize("severity", [-0.1, 1.1, float("nan")])
def test_severity_out_of_range_is_an_error(severity):
    with pytest.raises(ValueError, match="severity"):
        make_view(*text_page(), "scan", 0, severity)


@both_paths
@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("style", [{"size": 7}, {"ink": 220}], ids=["tiny", "faint"])
def test_illegible_views_are_refused(capture, labelled, style):
    page, blocks = text_page(**style)
    with pytest.raises(Rejected) as refusal:
        make_view(page, blocks if labelled else (), capture, 0, severity=1)
    assert refusal.value.reason == "illegible"


@pytest.mark.parametrize("labelled", [0, 1, 2])
@pytest.mark.parametrize(
    "spoil",
    [lambda part: part // 10, lambda part: cv2.GaussianBlur(part, (0, 0), 3)],
    ids=["shadow", "blur"],
)
def test_one_spoilt_corner_is_refused_whether_or_not_a_block_covers_it(labelled, spoil):
    page, blocks = text_page()
    still = Warp((600, 800), (600, 800), np.copy, np.copy)
    view = page.copy()
    check_legible(page, view, blocks[:labelled], still)
    view[500:] = spoil(view[500:])
    with pytest.raises(Rejected, match="illegible"):
        check_legible(page, view, blocks[:labelled], still)


def test_a_block_beyond_the_frame_is_refused():
    page, _ = text_page()
    with pytest.raises(Rejected, match="out_of_frame"):
        make_view(page, [Block("wide", "text", outline=Box(60, 80, 900, 130).outline)], "scan", 0)


@both_paths
def test_kept_views_are_readable_at_full_severity(capture):
    page, blocks = text_page()
    for seed in range(3):
        view = make_view(page, blocks, capture, seed, severity=1)
        for block in view.blocks:
            assert Levenshtein.normalized_distance(read(view, block.outline), block.text) < 0.1


def test_what_may_be_a_photograph_is_not_photographed():
    assert captures_for("digital") == ("scan", "photo")
    assert captures_for("photo") == ()
    assert "photo" not in captures_for("unknown")
