from functools import cache
from itertools import combinations

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from pagemill.engine.degrade.scan import scan
from pagemill.engine.degrade.shots import Assets
from pagemill.engine.images import decode, encode_jpeg, grey
from pagemill.engine.ingest.fingerprints import candidates, fingerprint, same_page
from pagemill.engine.ingest.neighbours import likely_pairs
from pagemill.engine.synth.fonts import require_fonts

WORDS = ("payment", "is", "due", "within", "thirty", "days", "of", "delivery", "and", "the", "tax")


@cache
def font(size):
    return ImageFont.truetype(require_fonts()["LiberationSans"].path, size)


def draw(lines, size=(1240, 1754), ink="black", paper="white"):
    page = Image.new("RGB", size, paper)
    for x, y, points, text in lines:
        ImageDraw.Draw(page).text((x, y), text, fill=ink, font=font(points))
    return np.array(page)


def sentences(seed, top, count):
    rng = np.random.default_rng(seed)
    return [(120, top + 32 * i, 22, " ".join(rng.choice(WORDS, 14))) for i in range(count)]


@cache
def prose(seed):
    return draw([(120, 90, 20, "Terms of sale"), *sentences(seed, 180, 40)])


@cache
def invoice(seed, filled=6):
    amounts = np.random.default_rng(seed).uniform(1000, 9999, filled)
    labels = [(130, 300 + 50 * i, 22, word.title()) for i, word in enumerate(WORDS)]
    values = [(950, 300 + 50 * i, 22, f"{amount:.2f}") for i, amount in enumerate(amounts)]
    page = draw([(120, 120, 56, "Invoice"), *labels, *values, *sentences(0, 1000, 14)])
    page[288:850:50, 120:1120] = 0
    return page


def slide(points):
    bullets = ["Revenue grew in all regions", "Costs were flat", "Hiring is on plan"][:points]
    lines = [(140, 330 + 100 * i, 44, text) for i, text in enumerate(bullets)]
    return draw([(100, 100, 70, "Quarterly review"), *lines], (1500, 1125), "white", "navy")


def chart(height):
    page = invoice(0).copy()
    page[1570 - height : 1570, 500:700] = 60
    return page


def rescale(page, scale):
    return cv2.resize(page, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def skew(page):
    turn = cv2.getRotationMatrix2D((500, 900), 3.5, 0.95)
    return cv2.warpAffine(page, turn, (page.shape[1] + 60, page.shape[0]), borderValue=(20, 20, 20))


def ripple(page):
    y, x = np.indices(page.shape[:2], np.float32)
    across, down = x + 2.5 * np.sin(y / 150), y + 2.5 * np.sin(y / 210)
    return cv2.remap(page, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def threshold(page):
    return cv2.cvtColor((grey(page) > 150).astype(np.uint8) * 255, cv2.COLOR_GRAY2BGR)


COPIES = {
    "half size, heavily compressed": lambda page: decode(encode_jpeg(rescale(page, 0.5), 30)),
    "double size": lambda page: rescale(page, 2),
    "cropped margins": lambda page: page[60:-120, 90:-40],
    "askew on a dark lid": skew,
    "bilevel and askew": lambda page: threshold(skew(page)),
    "through an uneven feeder": ripple,
    "scanned": lambda page: decode(scan(page, np.random.default_rng(1), 0.7, Assets()).image),
}


def same(a, b):
    a, b = fingerprint(a).detail, fingerprint(b).detail
    assert same_page(a, b) == same_page(b, a)
    return same_page(a, b)


@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize("make", [prose, invoice])
def test_a_copy_matches_its_source_and_no_other_page_of_the_template(make, copy):
    prints = [fingerprint(page) for page in (make(1), make(2), COPIES[copy](make(1)))]
    pairs = candidates([each.sketch for each in prints])
    assert [(i, j) for i, j in pairs if same_page(prints[i].detail, prints[j].detail)] == [(0, 2)]


def test_one_value_is_enough_to_tell_forms_apart():
    for a, b in combinations((invoice(1, 0), invoice(1, 1), invoice(2, 1)), 2):
        assert not same(a, b)


def test_a_slide_with_one_more_point_is_another_slide():
    assert not same(slide(2), slide(3))
    assert same(slide(3), threshold(rescale(slide(3), 0.8)))


def test_a_taller_bar_makes_another_page():
    assert not same(chart(40), chart(100))


def test_a_cutting_is_not_the_page():
    assert not same(prose(1), prose(1)[:800])


def test_a_copy_finds_its_source_in_a_pile_of_one_form():
    pages = [invoice(seed) for seed in range(24)]
    pairs = candidates([fingerprint(page).sketch for page in (*pages, COPIES["scanned"](pages[9]))])
    assert (9, 24) in pairs
    assert len(pairs) < 8 * 25


@pytest.mark.parametrize("shape", [(1, 1), (3, 5000), (5000, 3), (40, 60), (400, 300)])
def test_pages_of_any_shape_and_without_content_are_handled(shape):
    blank = fingerprint(np.full((*shape, 3), 255, np.uint8))
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    text = fingerprint(prose(1))
    assert candidates([blank.sketch, text.sketch, blank.sketch]) == [(0, 2)]
    assert not same_page(blank.detail, text.detail)
    assert not same_page(fingerprint(noise).detail, text.detail)


def test_fingerprints_are_small_and_repeatable():
    sketch, detail = fingerprint(prose(1))
    assert (sketch, detail) == fingerprint(prose(1).copy())
    assert len(sketch) <= 1100
    assert len(detail) < 90_000
    assert candidates([]) == candidates([sketch]) == []
    assert len(candidates([sketch] * 5000)) == 4999


def test_crowds_of_copies_are_connected_by_few_pairs():
    rng = np.random.default_rng(0)

    def disturb(codes, rate):
        return codes ^ np.packbits(rng.random((len(codes), 64)) < rate, axis=1).view("<u8")[:, 0]

    source = rng.integers(0, 2**64, 96, np.uint64)
    crowds = [disturb(source, 0.06) for _ in range(3)]
    pairs = likely_pairs([disturb(crowd, 0.002) for crowd in crowds for _ in range(300)])
    assert len(pairs) < 5 * 900
    reached = np.arange(900) == 0
    while (crossing := pairs[reached[pairs].sum(axis=1) == 1]).size:
        reached[crossing] = True
    assert reached.all()
