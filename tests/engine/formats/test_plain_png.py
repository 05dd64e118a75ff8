import cv2
import numpy as np
import pytest

from pagemill.engine.formats.plain_png import read_plain_png
from pagemill.engine.images import encode_png, grey
from pagemill.engine.synth.png import page_png

PIXELS = np.random.default_rng(0).integers(0, 256, (90, 70, 3), np.uint8)


@pytest.mark.parametrize("write", [encode_png, lambda pixels: page_png(pixels, grey(pixels))])
@pytest.mark.parametrize("pixels", [PIXELS, PIXELS[..., [0, 0, 0]].copy()])
def test_our_own_pngs_are_read_exactly(write, pixels):
    assert np.array_equal(read_plain_png(write(pixels), 100), pixels)


def test_other_large_and_damaged_files_are_left_to_a_general_decoder():
    png = encode_png(PIXELS)
    paeth = cv2.imencode(".png", PIXELS, [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_PAETH])[1]
    flipped = png[:500] + bytes([png[500] ^ 1]) + png[501:]
    for file in (paeth.tobytes(), png[:-40], png[:20], flipped, b""):
        assert read_plain_png(file, 100) is None
    assert read_plain_png(png, 80) is None
