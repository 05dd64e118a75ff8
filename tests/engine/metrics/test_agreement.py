import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagemill import ned
from pagemill.engine.document import Block, Cell
from pagemill.engine.geometry import Box
from pagemill.engine.metrics.align import align
from pagemill.engine.metrics.layout import layout_iou
from pagemill.engine.metrics.text import printed


def test_ned_divides_by_the_longer_length():
    assert (ned("", ""), ned("abcd", "ab"), ned("", "a"), ned("文字", "文学")) == (0, 0.5, 1, 0.5)


def boxed(*box, kind="text"):
    return Block("", kind, outline=Box(*box).outline)


def test_layouts_match_one_to_one_in_any_order_and_omissions_cost():
    a, b = boxed(0, 0, 10, 10), boxed(0, 20, 10, 30)
    assert layout_iou([a, b], [b, a]) == 1
    assert layout_iou([a, b], [a]) == layout_iou([a], [a, a]) == 0.5
    assert layout_iou([a], [boxed(5, 0, 15, 10)]) == pytest.approx(1 / 3)
    assert layout_iou([a], [replace(a, kind="table")]) == layout_iou([a], []) == 0


def test_polygons_are_not_taken_for_their_boxes():
    diamond = Block("", "text", outline=((5, 0), (10, 5), (5, 10), (0, 5)))
    crossed = Block("", "text", outline=((0, 0), (10, 10), (10, 0), (0, 10)))
    assert layout_iou([diamond], [boxed(0, 0, 10, 10)]) == pytest.approx(0.5)
    assert layout_iou([crossed], [boxed(0, 0, 10, 10)]) == pytest.approx(0.5)


def texts(*lines):
    return [Block("", "text", line) for line in lines]


def words(count, seed):
    draw = random.Random(seed)
    return ["".join(draw.choices("etaoinshrdlu", k=draw.randint(3, 8))) for _ in range(count)]


@given(st.integers(0, 10**6))
def test_any_cutting_of_the_same_words_aligns_without_loss(seed):
    draw, text = random.Random(seed), words(150, seed)

    def cut():
        ends = [0, *sorted(draw.sample(range(4, 146, 8), draw.randint(0, 12))), 150]
        return texts(*(" ".join(text[a:b]) for a, b in zip(ends, ends[1:], strict=False)))  # noqa: RUF007

    first, second = cut(), cut()
    matches = align(first, second)
    assert [n for match in matches for n in match.first] == list(range(len(first)))
    for match in matches:
        assert printed(first[n] for n in match.first) == printed(second[n] for n in match.second)


def test_moved_missing_invented_and_short_blocks():
    a, b, c, d = (" ".join(words(30, seed)) for seed in range(4))
    matches = align(texts("2.", a, b, c, "7"), texts("7", b, d, f"2. {a}"))
    assert matches == [((0, 1), (3,)), ((2,), (1,)), ((3,), ()), ((4,), (0,)), ((), (2,))]


def test_repeated_blocks_pair_in_order_and_a_loop_matches_once():
    assert align(texts("Yes", "Yes"), texts("Yes", "Yes")) == [((0,), (0,)), ((1,), (1,))]
    line = " ".join(words(8, 0))
    matches = align(texts(line), texts(*[line] * 2000))
    assert matches[0] == ((0,), (0,)) and len(matches) == 2000


def test_a_badly_read_table_is_still_that_table():
    ours, theirs = (Block("", "table", cells=(Cell(0, 0, text),)) for text in ("1234", "wxyz"))
    assert align([ours], [theirs]) == [((0,), (0,))]


def test_maths_is_compared_by_what_it_prints():
    assert printed(texts("$( 5 7 \\% )$ of $\\mathrm{m}^{2}$ at $\\alpha$")) == "(57%)ofm^2atα"
    assert printed(texts("(57%) of m² at α")) == "(57%)ofm^2atα"


@pytest.mark.parametrize(
    "lines", [["Apple", "Pear", "Plum", "Fig", "Kiwi"], ["The same sentence again."] * 4]
)
def test_short_or_repeated_blocks_are_found_inside_a_merged_one(lines):
    assert align(texts(*lines), texts(" ".join(lines))) == [(tuple(range(len(lines))), (0,))]


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("$x_i^2 \\ne f'$", "$x^{2}_i \\neq f^{\\prime}$", True),
        ("5±2 µm（ℝ）", "5$\\pm$2 $\\mu$m($\\mathbb{R}$)", True),
        ("well-known", "well- known", True),
        ("$\\frac{1}{23}$", "$\\frac{12}{3}$", False),
        ("$e^{x+1}$", "$e^x+1$", False),
        ("2·3", "23", False),
        ("□ Yes ■ No", "□ Yes No", False),
    ],
)
def test_respelling_is_free_and_corruption_is_not(a, b, same):
    assert (printed(texts(a)) == printed(texts(b))) is same
