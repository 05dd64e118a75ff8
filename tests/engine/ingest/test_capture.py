import cv2
import numpy as np
import pytest

from pagemill.engine.degrade.photo import photograph
from pagemill.engine.degrade.scan import scan
from pagemill.engine.degrade.shots import Assets
from pagemill.engine.images import decode, encode_jpeg
from pagemill.engine.ingest.capture import detect_capture

WORDS = ["river", "carried", "barges", "of", "grain", "past", "every", "mill", "and", "bridge"]


def printed(paper=(255, 255, 255), ink=(0, 0, 0)):
    """Two columns whose baselines do not meet."""
    page, rng = np.full((1100, 850, 3), paper, np.uint8), np.random.default_rng(0)
    for x, top in ((70, 90), (450, 96)):
        for y in range(top, 1000, 26):
            text = " ".join(rng.choice(WORDS, 6))
            cv2.putText(page, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, ink, 1, cv2.LINE_AA)
    return page


@pytest.mark.parametrize("quality", [95, 50])
@pytest.mark.parametrize(
    "colours", [(), ((220, 240, 250), (60, 20, 20)), ((70, 30, 10), (255, 255, 255))]
)
def test_a_digital_page_stays_digital_as_jpeg(colours, quality):
    assert detect_capture(decode(encode_jpeg(printed(*colours), quality))) == "digital"


def test_a_bilevel_page_is_a_scan():
    assert detect_capture(np.where(printed() > 128, 255, 0).astype(np.uint8)) == "scan"


@pytest.mark.parametrize("quarters", [0, 1])
def test_a_whitened_scan_is_known_by_its_skew(quarters):
    matrix = cv2.getRotationMatrix2D((425, 550), 0.8, 1)
    page = cv2.warpAffine(printed(), matrix, (850, 1100), borderValue=(255, 255, 255))
    assert detect_capture(np.ascontiguousarray(np.rot90(page, quarters))) == "scan"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("path", "capture"), [(scan, "scan"), (photograph, "photo")])
def test_simulated_captures(path, capture, seed):
    image = path(printed(), np.random.default_rng(seed), 0.2 + 0.3 * seed, Assets()).image
    assert detect_capture(decode(image)) == capture


def test_an_overexposed_sheet_on_a_desk_is_not_taken_for_a_flat_page():
    desk = np.random.default_rng(0).integers(60, 90, (1400, 1100, 3), np.uint8)
    desk[150:1250, 125:975] = printed()
    assert detect_capture(desk) == "unknown"


@pytest.mark.parametrize("shape", [(1, 1), (2, 5000), (600, 800)])
def test_an_empty_image_is_unknown(shape):
    assert detect_capture(np.full((*shape, 3), 255, np.uint8)) == "unknown"


def test_real_camera_photos(shared):
    photos = sorted((shared / "benchmarks" / "mdpbench" / "pages").glob("*door*"))
    assert {detect_capture(decode(path.read_bytes())) for path in photos} == {"photo"}
