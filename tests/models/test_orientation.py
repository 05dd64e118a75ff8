import cv2
import numpy as np
import pypdfium2
import pytest

from pagemill.engine.degrade.photo import photograph
from pagemill.engine.degrade.shots import Assets
from pagemill.engine.images import decode
from pagemill.models.orientation import load_orientation, orientation_version

ENGLISH = "the river carried barges of grain past every mill and bridge before winter".split()  # noqa: SIM905
RUSSIAN = "река несла баржи с зерном мимо каждой мельницы прежде чем пришла зима".split()  # noqa: SIM905
# Strokes as x, y, x, y on a grid of ten, so that no Chinese font is needed.
IDEOGRAPHS = {
    "正": "1090 5059 5484 2429 0999",
    "上": "4049 4484 0999",
    "下": "0090 4049 5385",
    "山": "5059 1319 9399 1999",
    "出": "5059 2124 8184 2484 1619 9699 1999",
    "生": "2104 2292 5059 2585 0999",
    "止": "5059 5484 2329 0999",
}


@pytest.fixture(scope="module")
def judge():
    return load_orientation()


def blank():
    return np.full((1100, 850, 3), 255, np.uint8)


def write(page, text, x, y):
    cv2.putText(page, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 0), 1, cv2.LINE_AA)


def prose(words=ENGLISH, lines=24):
    page, rng = blank(), np.random.default_rng(0)
    for n in range(lines):
        write(page, " ".join(rng.choice(words, 9)), 60, 90 + 38 * n)
    return page


def chinese(vertical):
    page, rng = blank(), np.random.default_rng(0)
    for line in range(12):
        for place in range(24):
            along, across = 60 + 30 * place, 60 + 58 * line
            corner = (across, along) if vertical else (along, across)
            for stroke in rng.choice(list(IDEOGRAPHS.values())).split():
                ends = np.array([int(digit) for digit in stroke]).reshape(2, 2) * 2.7 + corner
                cv2.polylines(page, [ends.astype(np.int32)], False, (0, 0, 0), 2)
    return page


def turned(page, degrees):
    """The page that a clockwise turn of so many degrees sets upright."""
    return np.ascontiguousarray(np.rot90(page, degrees // 90))


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_finds_each_turn(judge, degrees):
    assert judge(turned(prose(), degrees)) == degrees


def test_reads_a_photo_and_light_type_on_dark(judge):
    photo = photograph(prose(), np.random.default_rng(1), 0.6, Assets()).image
    assert judge(turned(decode(photo), 270)) == 270
    assert judge(turned(~prose(), 180)) == 180


@pytest.mark.parametrize("degrees", [0, 270])
@pytest.mark.parametrize("vertical", [False, True])
def test_tells_vertical_writing_from_a_sideways_page(judge, vertical, degrees):
    assert judge(turned(chinese(vertical), degrees)) == degrees


@pytest.mark.parametrize("degrees", [0, 90])
def test_a_script_that_the_recogniser_lacks(judge, degrees):
    assert judge(turned(prose(RUSSIAN), degrees)) == degrees


def test_without_tesseract_other_scripts_stay_and_the_version_says_so(judge, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert judge(turned(prose(RUSSIAN), 90)) == 0
    assert judge(turned(prose(), 90)) == 90
    assert orientation_version.__wrapped__().endswith("no tesseract")


def test_a_chart_with_sideways_labels_stays(judge):
    chart = turned(blank(), 90)
    for n, word in enumerate(ENGLISH):
        write(chart, f"{word} district", 60, 120 + 50 * n)
        cv2.rectangle(chart, (300, 100 + 50 * n), (400 + 40 * n, 125 + 50 * n), (160, 90, 30), -1)
    chart = turned(chart, 90)
    write(chart, "Grain carried by district", 250, 60)
    assert judge(chart) == 0


def test_a_lone_sideways_stamp_stays(judge):
    page = blank()
    write(page, "Received in March", 300, 60)
    assert judge(turned(page, 90)) == 0


def test_a_table_of_digits_stays(judge):
    page, rng = blank(), np.random.default_rng(0)
    for y in range(80, 1000, 30):
        for x in range(60, 750, 110):
            write(page, "".join(rng.choice(list("01689"), 5)), x, y)
    assert judge(page) == 0


@pytest.mark.parametrize("shape", [(1, 1), (2, 5000), (5000, 2), (600, 800)])
def test_images_without_text_stay(judge, shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert judge(cv2.blur(noise, (3, 9))) == 0
    assert judge(np.zeros_like(noise)) == 0


def test_the_four_pages_of_a_real_scan(judge, shared):
    with pypdfium2.PdfDocument(shared / "awkward-inputs" / "cardinal.pdf") as document:
        turns = [judge(page.render(150 / 72).to_numpy()[..., :3].copy()) for page in document]
    assert turns == [0, 270, 180, 90]
