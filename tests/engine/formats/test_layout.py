from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagemill.engine.document import Block, Kind
from pagemill.engine.formats.layout import parse_layout, write_layout
from pagemill.engine.geometry import Box

WIDTH, HEIGHT = 1240, 1754
boxes = st.builds(
    lambda x, y, w, h: Box(x, y, min(x + w, WIDTH), min(y + h, HEIGHT)).outline,
    st.floats(0, WIDTH),
    st.floats(0, HEIGHT),
    st.floats(0, WIDTH),
    st.floats(0, HEIGHT),
)
blocks = st.builds(
    Block,
    st.just(""),
    st.from_type(Kind),
    outline=boxes,
    rotation=st.sampled_from([0, 90, 180, 270]),
)


@given(st.lists(blocks, max_size=5))
def test_a_layout_survives_to_within_the_grid(page):
    parsed = parse_layout(write_layout(page, WIDTH, HEIGHT), WIDTH, HEIGHT)
    assert [(b.kind, b.rotation) for b in parsed] == [(b.kind, b.rotation) for b in page]
    for before, after in zip(page, parsed, strict=True):
        steps = np.abs(np.subtract(before.outline, after.outline)) * 1000 / (WIDTH, HEIGHT)
        assert steps.max() <= 2.001


def test_the_spelling_is_navidcs():
    table = Block("", "table", outline=Box(0, 200, 2000, 1000).outline, rotation=90)
    caption = Block("", "caption", outline=Box(100, 150, 900, 180).outline)
    assert write_layout([caption, table], 2000, 1000) == (
        "<box:50 150 450 180><label:table_caption><up>\n<box:0 200 999 999><label:table><right>"
    )


def test_a_polygon_loses_doubled_vertices_but_may_not_collapse():
    bent = Block("b0", "text", outline=((10, 10), (10.2, 10.1), (500, 30), (490, 90), (10, 80)))
    (parsed,) = parse_layout(write_layout([bent], 1000, 1000, polygons=True), 1000, 1000)
    assert parsed == replace(bent, outline=((10, 10), (500, 30), (490, 90), (10, 80)))
    with pytest.raises(ValueError, match="collapses"):
        write_layout([bent], 10**6, 10**6, polygons=True)


@pytest.mark.parametrize(
    "line",
    [
        "<box:1 2 3><label:text><up>",
        "<box:1 2 3 4000><label:text><up>",
        "<box:9 9 1 1><label:text><up>",
        "<box:1 2 3 4><label:sonnet><up>",
        "<box:1 2 3 4><label:te",
    ],
)
def test_a_bad_line_is_refused_and_not_skipped(line):
    with pytest.raises(ValueError):
        parse_layout(f"<box:1 2 3 4><label:text><up>\n{line}", 100, 100)
