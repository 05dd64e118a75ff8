from dataclasses import replace
from typing import get_args

import cv2
import numpy as np
import pytest

from pagemill.engine.diagnosis.marks import errors
from pagemill.engine.document import MASK, Block, Cell, Page, Verdict
from pagemill.engine.errors import Rejected
from pagemill.engine.formats.layout import parse_layout
from pagemill.engine.geometry import Box, bounds
from pagemill.engine.images import decode, encode_png
from pagemill.engine.recipe import Student
from pagemill.engine.samples.crops import crop, pad
from pagemill.engine.samples.cut import page_samples
from pagemill.engine.samples.labelled import _with_label
from pagemill.engine.samples.settings import Samples
from pagemill.engine.samples.targets import read_control_points
from pagemill.engine.samples.tasks import Task, Tokens


def block(kind, text, top, left=40, **rest):
    return Block(
        f"{kind}{top}", kind, text, outline=Box(left, top, left + 360, top + 50).outline, **rest
    )


TITLE, TEXT = block("title", "harbour dues", 60), block("text", "paid once a season", 160)
SEAL = block("seal", "PAID", 180, left=200)
CELLS = (Cell(0, 0, "ship"), Cell(0, 1, "$5"))
PAGE = Page("p", "f", "probe", "a.pdf", 1, "digital", 1200, 1600, "x", None, "exact", (), True)


def paper(blocks):
    pixels = np.full((1600, 1200, 3), 255, np.uint8)
    for each in blocks:
        if each.outline and MASK not in str(each.cells):
            box = bounds(each.outline)
            place = int(box.left) + 5, int(box.top) + 40
            cv2.putText(pixels, "harbour dues", place, cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 1)
    return pixels


def cut(blocks, *tasks, count=lambda *_: Tokens(1, 2), student=(), pixels=None, most=8, **page):
    return page_samples(
        replace(PAGE, blocks=tuple(blocks), **page),
        encode_png(paper(blocks) if pixels is None else pixels),
        tasks or get_args(Task),
        Samples(max_crops=most),
        Student(model="m", **dict(student)),
        count,
    )


def targets(*arguments, **options):
    return sorted(each.target for each in cut(*arguments, **options).records)


def test_only_the_tasks_asked_for_are_cut():
    outcome = cut([TITLE, TEXT], "page", "component")
    assert sorted((each.task, each.target) for each in outcome.records) == [
        ("component", "# harbour dues"),
        ("component", "paid once a season"),
        ("page", "# harbour dues\n\npaid once a season"),
    ]
    assert {(s.family, s.split, s.stream, s.total_tokens) for s in outcome.records} == {
        ("f", "probe", "synthetic", 2)
    }
    assert decode(outcome.images[outcome.records[1].id]).shape[:2] == (56, 366)


def test_every_task_is_a_view_of_the_same_blocks_and_diagnosis_scores_it():
    blocks = [
        TITLE,
        TEXT,
        block("formula", r"x^2 \tag{1}", 260),
        block("table", "", 360, cells=CELLS),
        block("code", "if a:\n    b()\nc()", 460, language="python"),
        block("chart", "", 560, cells=CELLS),
        block("seal", "PAID", 660),
    ]
    samples = cut(blocks).records
    found = {each.task: each.target for each in samples}
    assert set(get_args(Task)) - set(found) == {"layout_polygons", "control_points"}
    assert found["formula_skeleton"] == "<think>\n□^{□}\\tag{□}\n</think>\n\nx^2 \\tag{1}"
    assert found["table"] == found["figure_table"] == "<fcel>ship<fcel>$5<nl>"
    assert found["code"] == "```python\nif a:\n    b()\nc()\n```"
    for each in samples:
        assert np.isfinite(each.features).all()
        assert errors(each.target, each.target, each.task).error == pytest.approx(0)
        assert errors(each.target, "", each.task).error == 1


def test_a_partial_label_gives_only_single_blocks():
    three = [TITLE, TEXT, block("text", "in coin", 260)]
    found = cut(three, complete=False, origin="consensus").records
    assert {(each.task, each.stream) for each in found} == {("component", "real"), ("text", "real")}
    unplaced = cut([*three, Block("x", "text", "somewhere")]).records
    assert {each.task for each in unplaced} == {"page", "component", "text"}


def test_a_region_shows_no_other_block():
    last = block("footer", "overleaf", 1500)
    assert targets([TITLE, TEXT, last], "region") == ["# harbour dues\n\npaid once a season"]
    between = replace(last, outline=Box(40, 115, 400, 155).outline)
    assert targets([between, TITLE, TEXT], "region") != ["# harbour dues\n\npaid once a season"]
    assert targets([TITLE, TEXT, block("text", "far", 1400), between], "region") == []


def test_print_under_a_seal_gets_no_crop_even_if_the_seal_was_not_accepted():
    assert targets([TITLE, TEXT, SEAL], "text", "seal") == ["PAID", "harbour dues"]
    assert targets([TITLE, replace(SEAL, outline=())], "text") == []
    verdict = Verdict("p", "review", "", "a", (TITLE, TEXT, SEAL), (True, True, False), ())
    assert _with_label(PAGE, verdict, judged=False).blocks == (TITLE,)


@pytest.mark.parametrize(
    ("refused", "left"),
    [(block("text", "received", 180, left=200), (TITLE,)), (replace(SEAL, outline=()), ())],
)
def test_a_crop_shows_no_block_that_the_vote_refused(refused, left):
    verdict = Verdict("p", "review", "", "a", (TITLE, TEXT, refused), (True, True, False), ())
    assert _with_label(PAGE, verdict, judged=False).blocks == left


@pytest.mark.parametrize(("top", "left"), [(160, 1000), (160, -100), (-200, 40), (1600, 40)])
def test_a_block_that_is_not_all_on_the_page_gets_no_crop(top, left):
    outcome = cut([block("text", "paid once a season", top, left)], "text")
    assert not outcome.records and [each.reason for each in outcome.rejects] == ["bad_label"]


def test_nothing_has_an_empty_target_and_a_masked_chart_needs_no_letters():
    masked = block("chart", "", 60, cells=(Cell(0, 0, ""), Cell(0, 1, MASK)))
    outcome = cut([masked])
    assert [each.task for each in outcome.records] == ["layout_boxes", "figure_table"]
    assert outcome.records[1].target == "<ecel><fcel>■<nl>" and not outcome.rejects
    empty = [replace(masked, cells=()), block("text", " ", 160), block("table", "", 260)]
    assert targets(empty, "component", "text", "table", "figure_table") == []


def test_a_language_that_the_picture_cannot_show_is_not_asked_for():
    assert targets([block("code", "x = 1", 60, language="ruby")], "code", "component") == []
    assert targets([block("code", "a\nb\nc", 60)], "code") == []


def test_coordinates_are_in_the_frame_of_the_stored_image():
    pixels = np.full((1600, 1200, 3), 255, np.uint8)
    pixels[160:210, 40:400] = 0
    student = {"longest_side": 800, "max_aspect": 1}
    outcome = cut([TEXT], "layout_boxes", student=student, pixels=pixels)
    stored = decode(outcome.images[outcome.records[0].id])
    x, y, width, height = cv2.boundingRect((stored[..., 0] < 128).astype(np.uint8))
    (found,) = parse_layout(outcome.records[0].target, 800, 800)
    assert stored.shape[:2] == (800, 800) and x == 120
    assert bounds(found.outline) == pytest.approx((x, y, x + width, y + height), abs=1)


def test_a_photograph_gives_polygons_and_control_points_that_are_all_in_view():
    bent = replace(TEXT, outline=((40, 160), (220, 150), (400, 165), (400, 215), (40, 210)))
    grid = tuple((100.0 + 30 * x + y, 50.0 + 45 * y) for y in range(32) for x in range(32))
    asked = [bent], "layout_boxes", "layout_polygons", "control_points"
    view = {"capture": "photo", "parent": "o", "student": {"max_aspect": 1}}
    layout, points = cut(*asked, control_points=grid, **view).records
    (found,) = parse_layout(layout.target, 1600, 1600)
    assert np.allclose(found.outline, np.add(bent.outline, (200, 0)), atol=1)
    read = read_control_points(points.target, (1600, 1600))
    assert np.allclose(read, np.add(grid, (200, 0)), atol=1)
    off = cut(*asked, control_points=((-9.0, 50.0), *grid[1:]), **view).records
    assert [each.task for each in off] == ["layout_polygons"]


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_rotated_block_is_cut_upright(turns):
    upright = paper([TEXT])
    mask = np.zeros((1600, 1200), np.uint8)
    mask[160:210, 40:400] = 1
    x, y, width, height = cv2.boundingRect(np.rot90(mask, -turns).copy())
    turned = replace(TEXT, outline=Box(x, y, x + width, y + height).outline, rotation=90 * turns)
    (image,) = cut([turned], "text", pixels=np.rot90(upright, -turns).copy()).images.values()
    assert np.array_equal(decode(image), crop(upright, TEXT.outline))


def test_crops_are_capped_without_losing_the_rare_kind():
    blocks = [block("text", f"line {n}", 60 * n) for n in range(20)]
    found = targets([*blocks, block("table", "", 1300, cells=CELLS)], "component", most=3)
    assert len(found) == 3 and found[0].startswith("<table>")


def test_what_the_student_could_not_read_or_hold_is_rejected():
    small = cut([TITLE, TEXT], "page", "component", "layout_boxes", student={"longest_side": 400})
    assert [each.task for each in small.records] == ["component", "component", "layout_boxes"]
    assert [each.reason for each in small.rejects] == ["too_small_to_read"]

    def refuse(*_):
        raise Rejected("too_long")

    assert [each.reason for each in cut([TEXT], "text", count=refuse).rejects] == ["too_long"]
    broken = cut([block("formula", r"\frac{a}{b", 60)], "formula")
    assert [each.reason for each in broken.rejects] == ["bad_target"]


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


@pytest.mark.parametrize("seed", range(4))
def test_the_paper_around_a_crop_is_the_median_colour_and_the_crop_is_untouched(seed):
    pixels = np.random.default_rng(seed).integers(1, 256, (9 + seed, 60, 3), np.uint8)
    edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    padded, top = pad(pixels, 2), (21 - seed) // 2
    assert np.array_equal(padded[top : top + len(pixels)], pixels)
    assert (padded[[0, -1]] == np.median(edge, axis=0).astype(int)).all()

    outline = ((5, 1), (55, 7), (30, 8))
    masked, on_paper = crop(pixels, outline), crop(pixels, outline, on_paper=True)
    inside = masked.any(axis=2)
    assert not inside.all() and np.array_equal(masked[inside], on_paper[inside])
    assert (on_paper[~inside] == np.median(masked[inside], axis=0).astype(int)).all()
