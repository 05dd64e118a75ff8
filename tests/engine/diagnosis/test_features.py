import cv2
import numpy as np
import pytest

from pagemill.engine.diagnosis.audit import illegible
from pagemill.engine.diagnosis.features import NAMES, features_of
from pagemill.engine.document import Block, Page
from pagemill.engine.images import decode, encode_png
from pagemill.engine.recipe import Student
from pagemill.engine.samples.cut import page_samples
from pagemill.engine.samples.settings import Samples
from pagemill.engine.samples.tasks import Tokens

TOKENS = Tokens(1, 1)
TEXT = "The harbour board will dredge the channel"


def line(size=0.7, stroke=1):
    pixels = np.full((60, 760), 235, np.uint8)
    return cv2.putText(pixels, TEXT, (8, 40), cv2.FONT_HERSHEY_SIMPLEX, size, 20, stroke)


def named(pixels, label=TEXT):
    return dict(zip(NAMES, features_of(pixels, label), strict=True))


def noisy(pixels):
    noise = np.random.default_rng(0).normal(0, 12, pixels.shape)
    return (pixels + noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "less", "more"),
    [
        ("weight", line(), cv2.erode(line(), np.ones((1, 3), np.uint8))),
        ("glyph_height", line(), line(size=1.1)),
        ("sharpness", cv2.GaussianBlur(line(), (0, 0), 1.5), line()),
        ("noise", line(), noisy(line())),
    ],
)
def test_crops_are_told_apart_by_their_type_and_their_capture(name, less, more):
    assert named(more)[name] > named(less)[name] + 0.2
    assert not illegible(features_of(less, TEXT)) and not illegible(features_of(more, TEXT))


def test_the_script_is_the_labels():
    assert [named(line(), label)["chinese"] for label in (TEXT, "港口委员会")] == [0, 1]


def test_columns_are_found_in_the_pixels_where_the_label_has_no_outlines():
    column = np.vstack([line(size=0.5)[26:46, :350]] * 30)
    pages = column, np.hstack([column, np.full((600, 30), 235, np.uint8), column])
    assert [named(page, f"{TEXT}\n\n{TEXT}")["columns"] for page in pages] == [1, 2]


def test_the_black_around_a_tilted_crop_is_not_its_paper():
    tilted = cv2.warpAffine(line(), np.array([[1, 0, 0], [0.1, 1, 0]]), (760, 140))
    for name in ("glyph_height", "contrast", "brightness"):
        assert named(tilted)[name] == pytest.approx(named(line())[name], abs=0.15)


def test_a_tilted_sample_is_described_by_its_paper_and_stored_with_its_mask():
    def sample(slope):
        shear = np.array([[1, 0, 0], [slope, 1, 20.0]])
        pixels = cv2.warpAffine(line(), shear, (760, 260), borderValue=235)
        outline = tuple(
            (x, y + 20 + slope * x) for x, y in ((4, 15), (500, 15), (500, 52), (4, 52))
        )
        block = Block("0", "text", TEXT, outline=outline)
        page = Page("p", "f", "train", "", 1, "photo", 760, 260, "", blocks=(block,))
        image = encode_png(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB))
        made = page_samples(page, image, ["text"], Samples(), Student(model="m"), lambda *_: TOKENS)
        (record,) = made.records
        return dict(zip(NAMES, record.features, strict=True)), decode(made.images[record.id])

    (level, _), (tilted, stored) = sample(0), sample(0.1)
    assert stored.mean() < 128
    for name in ("brightness", "weight", "lighting"):
        assert tilted[name] == pytest.approx(level[name], abs=0.15)
