import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from pagemill.engine.geometry import Box
from pagemill.engine.legibility import is_blank, measure

LINE = "seven harbour masters counted every vessel at noon"


def sheet(width=900, height=600):
    return np.full((height, width, 3), 255, np.uint8)


def write(pixels, text, size, at=(30, 30), ink=0):
    image = Image.fromarray(pixels)
    font = ImageFont.truetype("DejaVuSans.ttf", size)
    ImageDraw.Draw(image).multiline_text(at, text, (ink,) * 3, font, spacing=size)
    return np.array(image)


def paragraph(size=22, ink=0):
    return write(sheet(), "\n".join([LINE] * 8), size, ink=ink)


def noisy(pixels, deviation=10):
    noise = np.random.default_rng(0).normal(0, deviation, (*pixels.shape[:2], 1))
    return (pixels * 0.9 + noise).clip(0, 255).astype(np.uint8)


def shaded(pixels):
    across = np.linspace(-6, 6, pixels.shape[1])[:, None]
    return (pixels * (0.7 + 0.3 * np.tanh(across))).astype(np.uint8)


def ruled(pixels):
    pixels = pixels.copy()
    pixels[22::43] = 0
    pixels[:, [20, 21, 700, 800]] = 0
    return pixels


def on_desk(pixels):
    height, width = pixels.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), 3, 0.85)
    return cv2.warpAffine(pixels, turn, (width, height), borderValue=(60, 90, 120))


@pytest.mark.parametrize("size", [12, 22, 60])
def test_glyph_height_is_about_the_x_height(size):
    x_height = 0.55 * size  # DejaVu Sans
    assert measure(paragraph(size)).glyph_height == pytest.approx(x_height, rel=0.1)


@pytest.mark.parametrize("spoil", [noisy, shaded, ruled, np.invert])
def test_glyph_height_ignores_what_is_not_a_letter(spoil):
    clean = measure(paragraph()).glyph_height
    assert measure(spoil(paragraph())).glyph_height == pytest.approx(clean, abs=1)


def test_letters_outvote_dot_leaders():
    contents = write(sheet(), "\n".join(["summaries " + ". " * 50] * 8), 22)
    assert measure(contents).glyph_height >= 11


def test_an_outline_selects_its_own_text():
    page = write(write(sheet(), LINE, 14), "enormous", 80, at=(30, 200))
    assert measure(page, Box(30, 30, 500, 48).outline).glyph_height == pytest.approx(8, abs=1)
    assert measure(page, Box(30, 225, 450, 280).outline).glyph_height == pytest.approx(45, abs=2)


def test_contrast_is_the_gap_between_ink_and_paper():
    assert measure(paragraph()).contrast > 0.95
    assert measure(paragraph(ink=191)).contrast == pytest.approx(0.25, abs=0.03)


def test_sharpness_falls_with_blur_but_not_with_fading():
    sharp = measure(paragraph()).sharpness
    soft, softer = (measure(cv2.GaussianBlur(paragraph(), (0, 0), s)).sharpness for s in (1, 2))
    assert sharp > soft + 0.2 > softer + 0.3
    assert measure(paragraph(ink=191)).sharpness == pytest.approx(sharp, abs=0.05)


@pytest.mark.parametrize(
    ("pixels", "outline"),
    [
        (sheet(), ()),
        (sheet(1, 1), ()),
        (noisy(shaded(sheet()), 5), ()),
        (paragraph(), Box(2000, 2000, 2100, 2100).outline),
        (paragraph(), Box(-300, -300, -100, -100).outline),
    ],
)
def test_no_ink_measures_zero(pixels, outline):
    assert measure(pixels, outline) == (0, 0, 0)


@pytest.mark.parametrize(
    "capture",
    [np.copy, np.invert, noisy, lambda pixels: noisy(shaded(on_desk(pixels)), 4)],
    ids=["digital", "dark", "scan", "photo"],
)
def test_one_digit_tells_a_page_from_a_blank(capture):
    assert is_blank(capture(sheet(1240, 1754)))
    assert not is_blank(capture(write(sheet(1240, 1754), "7", 20, at=(600, 1680))))


def test_dust_is_blank_but_faint_writing_and_solid_shapes_are_not():
    dusty, solid = sheet(), sheet()
    dusty[100:102, 300:302] = 0
    solid[50:550, 250:650] = 0
    assert is_blank(dusty)
    assert not is_blank(solid)
    assert not is_blank(write(sheet(), "draft", 22, ink=230))


def test_grain_beside_the_sheet_is_blank_but_a_heading_above_an_empty_frame_is_not():
    desk, framed = np.full((600, 900, 3), 90, np.uint8), sheet()
    desk[:, np.arange(900) % 40 < 4] = 110
    desk[70:540, 80:820] = 255
    cv2.rectangle(framed, (80, 70), (820, 540), (0, 0, 0))
    assert is_blank(desk)
    assert not is_blank(write(framed, "Notes", 18, ink=100))
