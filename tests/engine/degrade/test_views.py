import json
import os
import subprocess
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein

from pagemill.engine.degrade import views
from pagemill.engine.degrade.flat import affine_warp
from pagemill.engine.degrade.gate import losses
from pagemill.engine.degrade.mix import captures_for, draw_views
from pagemill.engine.degrade.pages import degrade_page
from pagemill.engine.degrade.shots import Assets, Shot
from pagemill.engine.degrade.views import PATHS, Rig, View, make_view, original
from pagemill.engine.document import Block, Cell, Page
from pagemill.engine.errors import Rejected
from pagemill.engine.geometry import Box
from pagemill.engine.images import decode, encode_png, grey
from pagemill.engine.recipe import Degrade
from pagemill.engine.schemas import from_table, to_table

TEXTS = (
    "The harbour reported 4,812 arrivals\nduring the quarter, most of them small.",
    "Revenue grew by seven percent\nagainst the year before, as planned.",
    "A new pier will open in the spring,\nwith room for twelve more boats.",
)
FLAT = ["scan", "copy", "transmit", "screenshot"]


def text_page(size=24, ink=0):
    image = Image.new("RGB", (600, 800), "white")
    draw = ImageDraw.Draw(image)
    font = ImageFont.truetype("LiberationSerif-Regular.ttf", size)
    blocks = []
    for index, text in enumerate(TEXTS):
        at = (60 + 50 * index, 80 + 280 * index)
        draw.text(at, text, (ink,) * 3, font)
        outline = Box(*draw.textbbox(at, text, font)).outline
        blocks.append(Block(f"b{index}", "text", text, outline=outline))
    return np.array(image), blocks


@pytest.fixture
def spoilt(monkeypatch):
    """Makes a view through a path that does nothing but spoil the bottom of the page."""

    def view(page, spoil=np.copy, hidden=None, shift=0, rig=None, in_colour=True):
        def path(pixels, rng, severity, assets):
            pixels = np.roll(pixels, shift, axis=0)
            pixels[600:] = spoil(pixels[600:])
            size = pixels.shape[1::-1]
            warp = affine_warp(np.array([[1.0, 0, 0], [0, 1, shift]]), size, size)
            return Shot(pixels, None, warp, {}, hidden, in_colour)

        monkeypatch.setitem(views.PATHS, "scan", path)
        return make_view(page, "scan", 0, 0.5, rig)

    return view


def one_word_wiped(part):
    part = part.copy()
    part[40:70, 230:290] = 255
    return part


SPOILS = {
    "shadow": lambda part: part // 20,
    "blur": lambda part: cv2.GaussianBlur(part, (0, 0), 3),
    "word": one_word_wiped,
}


@pytest.mark.parametrize("capture", FLAT)
@pytest.mark.parametrize("seed", range(6))
def test_painted_dots_land_on_their_mapped_points(capture, seed):
    page = np.full((900, 700, 3), 255, np.uint8)
    dots = np.array([(x, y) for x in (45, 350, 655) for y in (50, 470, 850)])
    for x, y in dots:
        page[y - 5 : y + 5, x - 5 : x + 5] = 0
    shot = PATHS[capture](page, np.random.default_rng(seed), 1, Assets())
    pixels, moved = grey(decode(shot.image)), shot.warp.page_to_view(dots.astype(float))
    assert pixels.shape[::-1] == shot.warp.view_size
    assert shot.warp.view_to_page(moved) == pytest.approx(dots, abs=0.05)
    for point in moved:
        x, y = point.round().astype(int)
        patch = pixels[y - 12 : y + 12, x - 12 : x + 12]
        patch = cv2.morphologyEx(cv2.blur(patch, (3, 3)), cv2.MORPH_CLOSE, np.ones((5, 5)))  # dirt
        rows, columns = np.nonzero(patch < (np.median(patch) + patch.min()) / 2)
        assert np.hypot(*(point - (x - 11.5 + columns.mean(), y - 11.5 + rows.mean()))) < 1


@pytest.mark.parametrize("capture", PATHS)
def test_the_seed_alone_decides_the_view_and_only_geometry_changes(capture):
    pixels, blocks = text_page()
    blocks.append(Block("unplaced", "text", "Somewhere on the page"))
    page = original(pixels, blocks)
    view = make_view(page, capture, 2**60 - 1, 0.1)
    assert view == make_view(page, capture, 2**60 - 1, 0.1)
    assert view.image != make_view(page, capture, 1, 0.1).image
    assert np.array_equal(pixels, text_page()[0])
    assert decode(view.image).shape == (view.height, view.width, 3)
    assert [(b.id, b.text) for b in view.blocks] == [(b.id, b.text) for b in blocks]
    assert view.blocks[-1].outline == ()
    assert json.loads(json.dumps(view.parameters))["severity"] == 0.1


@pytest.mark.parametrize("capture", FLAT)
@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (600, 40), (200, 150)])
def test_every_severity_works_on_any_shape(capture, shape):
    page = original(np.full((*shape, 3), (255, 240, 200), np.uint8))
    for seed, severity in enumerate(np.linspace(0, 1, 12)):
        view = make_view(page, capture, seed, severity)
        assert decode(view.image).shape == (view.height, view.width, 3)


@pytest.mark.parametrize("severity", [-0.1, 1.1, float("nan")])
def test_severity_out_of_range_is_an_error(severity):
    with pytest.raises(ValueError, match="severity"):
        make_view(original(*text_page()), "scan", 0, severity)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("style", [{"size": 7}, {"ink": 238}], ids=["tiny", "faint"])
def test_tiny_and_faint_print_is_refused(spoilt, labelled, style):
    pixels, blocks = text_page(**style)
    with pytest.raises(Rejected, match="illegible"):
        spoilt(original(pixels, blocks if labelled else ()))


def test_glyphs_are_judged_at_the_students_size(spoilt):
    page = original(*text_page())
    assert not spoilt(page, rig=Rig(longest_side=600)).cropped
    with pytest.raises(Rejected, match="px high"):
        spoilt(page, rig=Rig(longest_side=280))


def test_chinese_needs_taller_glyphs_than_latin(spoilt):
    pixels, blocks = text_page(size=13)
    rig = Rig(longest_side=700)
    assert not spoilt(original(pixels, blocks), rig=rig).cropped
    with pytest.raises(Rejected, match="px high"):
        spoilt(original(pixels, [replace(block, text="港口本季度") for block in blocks]), rig=rig)


@pytest.mark.parametrize("spoil", SPOILS.values(), ids=SPOILS)
@pytest.mark.parametrize("placed", [0, 2])
def test_a_page_without_outlines_is_refused_for_any_loss(spoilt, spoil, placed):
    pixels, blocks = text_page()
    page = original(pixels, blocks[:placed] + [replace(b, outline=()) for b in blocks[placed:]])
    assert len(spoilt(page).blocks) == 3
    with pytest.raises(Rejected, match="illegible"):
        spoilt(page, spoil)


@pytest.mark.parametrize("spoil", SPOILS.values(), ids=SPOILS)
def test_a_lost_block_is_cropped_away(spoilt, spoil):
    pixels, blocks = text_page()
    view = spoilt(original(pixels, blocks), spoil)
    assert view.cropped and [block.id for block in view.blocks] == ["b0", "b1"]
    left, top = (-round(each) for each in view.control_points[0])
    assert top + view.height < 600
    shown = pixels[top : top + view.height, left : left + view.width]
    assert np.array_equal(decode(view.image), shown)
    assert np.array_equal(np.add(view.blocks[1].outline, (left, top)), blocks[1].outline)


def test_hard_but_readable_print_is_kept(spoilt):
    def dim_and_soft(part):
        return cv2.GaussianBlur(part, (0, 0), 0.9) // 3

    assert not spoilt(original(*text_page()), dim_and_soft).cropped


def test_a_crop_never_shows_print_that_its_target_lacks(spoilt):
    pixels, blocks = text_page()
    cv2.putText(pixels, "a note in no block", (120, 250), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (0, 0, 0))
    with pytest.raises(Rejected, match="illegible"):
        spoilt(original(pixels, blocks), SPOILS["blur"])


def test_a_partial_label_only_drops_the_block(spoilt):
    view = spoilt(original(*text_page(), "crops"), SPOILS["blur"])
    assert (view.cropped, view.height, len(view.blocks)) == (False, 800, 2)


def test_print_that_is_covered_or_out_of_frame_is_lost(spoilt):
    page, finger = original(*text_page(), "page"), np.zeros((80, 60), np.uint8)
    finger[:, :3] = 255
    assert len(spoilt(page, hidden=finger).blocks) == 3
    finger[:, :12] = 255
    with pytest.raises(Rejected, match="hidden"):
        spoilt(page, hidden=finger)
    with pytest.raises(Rejected, match="out_of_frame"):
        spoilt(page, shift=-100)


def chart_page(colours):
    pixels, blocks = text_page()
    pixels[600:] = 255
    pixels[620:780:30, 100:500] = 215
    for n, colour in enumerate(colours):
        cv2.rectangle(pixels, (170 + 120 * n, 650), (210 + 120 * n, 770), colour, -1)
    for n in range(6):
        cv2.putText(pixels, str(50 - 10 * n), (66, 626 + 30 * n), 0, 0.6, (0, 0, 0))
    outline = Box(60, 605, 505, 785).outline
    return original(pixels, [*blocks[:2], Block("c", "chart", "", (Cell(0, 0, "40"),), outline)])


def without_labels(part):
    return np.hstack([cv2.GaussianBlur(part[:, :98], (0, 0), 4), part[:, 98:]])


def without_grid(part):
    return np.where(part == 215, 255, part)


@pytest.mark.parametrize("spoil", [without_labels, without_grid])
def test_a_chart_keeps_its_table_only_while_its_values_can_be_read(spoilt, spoil):
    page = chart_page([(150, 80, 0)] * 3)
    assert spoilt(page, in_colour=False).blocks[2].cells
    view = spoilt(page, spoil)
    assert (view.cropped, view.blocks[2].cells) == (False, ())


def test_a_chart_of_several_colours_loses_its_table_in_grey(spoilt):
    page = chart_page([(150, 80, 0), (0, 0, 220), (0, 130, 0)])
    assert spoilt(page).blocks[2].cells
    assert not spoilt(page, in_colour=False).blocks[2].cells


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("size", [40, 160])
def test_a_nearly_empty_page_gets_views(labelled, size):
    image, blocks = Image.new("RGB", (1240, 1754), "white"), []
    draw = ImageDraw.Draw(image)
    for text, top, height in (("Annual Report", 300, size), ("For the harbour board", 600, 26)):
        font = ImageFont.truetype("LiberationSerif-Regular.ttf", height)
        draw.text((150, top), text, "black", font)
        outline = Box(*draw.textbbox((150, top), text, font)).outline
        blocks.append(Block(text, "text", text, outline=outline))
    page = original(np.array(image), blocks if labelled else ())
    for capture in PATHS:
        assert not make_view(page, capture, 0, 0.1, Rig(longest_side=1280)).cropped


def test_large_type_is_judged_at_its_own_scale(spoilt):
    pixels, blocks = text_page(size=44)
    page = original(pixels, [replace(b, outline=Box(0, 70, 600, 180).outline) for b in blocks[:1]])
    assert not spoilt(page, rig=Rig(longest_side=280)).cropped
    with pytest.raises(Rejected, match="px high"):
        spoilt(page, rig=Rig(longest_side=150))


@pytest.mark.parametrize("capture", PATHS)
def test_a_harsh_jpeg_is_judged_as_decoded_and_a_mild_one_as_if_it_were(capture):
    page = original(*text_page(size=15, ink=150))
    for seed in range(6):
        shot = PATHS[capture](page.pixels, np.random.default_rng(seed), 1, Assets())
        decoded = replace(shot, pixels=decode(shot.image), quality=None)
        lost, truly = ([loss.block for loss in losses(page.ink, s, None)] for s in (shot, decoded))
        assert lost == truly


@pytest.mark.parametrize("capture", FLAT)
def test_kept_views_are_readable_at_full_severity(capture):
    settings = Degrade(views=2, severity={capture: (1, 1)})
    tries = draw_views(original(*text_page()), (capture,), 0, settings, Rig())
    kept = [view for _, view in tries if isinstance(view, View)]
    assert len(kept) == 2
    for view in kept:
        pixels = cv2.resize(grey(decode(view.image)), None, fx=2, fy=2)
        shown = np.zeros_like(pixels)
        cv2.fillPoly(shown, [np.int32(np.multiply(b.outline, 2)) for b in view.blocks], 1)
        even = cv2.divide(pixels, cv2.medianBlur(pixels, 61), scale=255)
        read = subprocess.run(
            ["tesseract", "-", "-", "--psm", "6"],
            input=encode_png(np.where(cv2.dilate(shown, np.ones((9, 9))), even, 255)),
            capture_output=True,
            check=True,
            env={**os.environ, "OMP_THREAD_LIMIT": "1"},
        ).stdout.decode()
        target = " ".join(block.text for block in view.blocks)
        assert Levenshtein.normalized_distance(*("".join(s.split()) for s in (read, target))) < 0.1


def test_what_may_be_a_photograph_is_not_photographed():
    assert set(captures_for("digital")) == set(captures_for("scan", asked=True)) == set(PATHS)
    assert captures_for("photo") == captures_for("photo", asked=True) == ("transmit",)
    assert not {"photo", "screen"} & set(captures_for("unknown"))


def test_views_are_stored_in_their_parents_family_and_rebuilt_from_their_records():
    pixels, blocks = text_page()
    page = Page("p", "f", "eval", "a.pdf", 1, "digital", 600, 800, "x", blocks=tuple(blocks))
    settings = Degrade(views=3, weights={"scan": 1, "photo": 0}, severity={"scan": (0.2, 0.4)})
    outcome = degrade_page(replace(page, complete=True), encode_png(pixels), settings, 0, Rig())
    stored = from_table(Page, to_table(Page, outcome.records))
    assert stored == list(outcome.records) and len(stored) == 3
    for view in stored:
        severity = json.loads(view.parameters)["severity"]
        assert (view.family, view.split, view.parent, view.capture) == ("f", "eval", "p", "scan")
        assert 0.2 <= severity <= 0.4 and len(view.control_points) == 1024
        again = make_view(original(pixels, blocks), view.capture, view.seed, severity)
        assert again.image == outcome.images[view.id]


@pytest.mark.parametrize(("longest_side", "whole"), [(800, True), (150, False)])
def test_a_page_too_small_for_the_student_still_gives_views_to_crop(longest_side, whole):
    pixels, blocks = text_page()
    page = Page("p", "f", "train", "a.pdf", 1, "digital", 600, 800, "x", blocks=tuple(blocks))
    settings = Degrade(weights={"scan": 1}, severity={"scan": (0.1, 0.2)})
    rig = Rig(longest_side=longest_side)
    outcome = degrade_page(replace(page, complete=True), encode_png(pixels), settings, 0, rig)
    assert [(view.complete, len(view.blocks)) for view in outcome.records] == [(whole, len(blocks))]


@pytest.mark.parametrize(
    "wrong", [{"weights": {"scan": 0}}, {"severity": {"scan": [1, 0]}}, {"outline_points": 3}]
)
def test_settings_that_could_make_no_view_are_refused(wrong):
    with pytest.raises(ValueError, match="1 validation error"):
        Degrade(**wrong)


def test_a_badge_does_not_pass_for_the_letters_that_it_has_lost(spoilt):
    image = Image.new("RGB", (600, 800), "white")
    draw, box = ImageDraw.Draw(image), Box(280, 700, 330, 728)
    draw.rounded_rectangle(box, 12, "navy")
    draw.text((305, 714), "8", "white", ImageFont.truetype("LiberationSerif-Regular.ttf", 14), "mm")
    page = original(np.array(image), [Block("b", "page_number", "8", outline=box.outline)])
    assert len(spoilt(page).blocks) == 1
    with pytest.raises(Rejected):
        spoilt(page, lambda part: cv2.morphologyEx(part, cv2.MORPH_OPEN, np.ones((3, 3))))
