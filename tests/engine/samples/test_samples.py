from dataclasses import replace

import cv2
import numpy as np

from pagemill.engine.document import Block, Page
from pagemill.engine.errors import Rejected
from pagemill.engine.geometry import Box
from pagemill.engine.images import decode, encode_png
from pagemill.engine.recipe import Student
from pagemill.engine.samples.crops import crop, pad
from pagemill.engine.samples.markdown import page_samples

BLOCKS = (
    Block("a", "title", "harbour dues", outline=Box(40, 60, 400, 110).outline),
    Block("b", "text", "paid once a season", outline=Box(40, 160, 400, 210).outline),
)
PAGE = Page("p", "f", "probe", "a.pdf", 1, "digital", 1200, 1600, "x", None, "exact", BLOCKS, True)


def cut(page=PAGE, longest_side=2000, count=lambda image, prompt, target: len(target)):
    pixels = np.full((1600, 1200, 3), 255, np.uint8)
    for block, baseline in zip(BLOCKS, (100, 200), strict=True):
        cv2.putText(pixels, block.text, (45, baseline), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 1)
    return page_samples(
        page, encode_png(pixels), Student(model="m", longest_side=longest_side), count
    )


def test_a_whole_label_gives_the_page_and_its_components():
    outcome = cut()
    assert [(each.task, each.target) for each in outcome.records] == [
        ("page", "# harbour dues\n\npaid once a season"),
        ("component", "# harbour dues"),
        ("component", "paid once a season"),
    ]
    assert {(each.family, each.split, each.stream) for each in outcome.records} == {
        ("f", "probe", "synthetic")
    }
    assert decode(outcome.images[outcome.records[1].id]).shape[:2] == (56, 366)


def test_a_partial_label_never_gives_a_page_sample():
    partial = replace(PAGE, blocks=BLOCKS[:1], complete=False, origin="consensus")
    assert [(each.task, each.stream) for each in cut(partial).records] == [("component", "real")]


def test_what_the_student_could_not_read_or_hold_is_rejected():
    small = cut(longest_side=400)
    assert [each.task for each in small.records] == ["component", "component"]
    assert [each.reason for each in small.rejects] == ["too_small_to_read"]

    def refuse(*_):
        raise Rejected("too_long")

    assert [each.reason for each in cut(count=refuse).rejects] == ["too_long"] * 3


def test_a_tilted_crop_hides_its_neighbours():
    cutting = crop(np.full((200, 200, 3), 255, np.uint8), ((10, 10), (190, 60), (185, 90), (5, 40)))
    assert (cutting[0, -1] == 0).all() and (cutting[-1, 0] == 0).all()
    assert (cutting[43, 95] == 255).all()


def test_a_thin_strip_is_padded_with_its_own_paper():
    strip = np.full((10, 400, 3), 230, np.uint8)
    strip[4:6, 50:350] = 0
    padded = pad(strip, 4)
    assert padded.shape == (100, 400, 3) and (padded[45:55] == strip).all()
    assert (padded[:45] == 230).all()
