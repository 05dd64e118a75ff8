import re
import subprocess
import sys
from decimal import Decimal
from itertools import accumulate, combinations
from random import Random

import numpy as np
import pytest
from lxml import html

from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.formats.tables import full_grid
from pagemill.engine.geometry import bounds, share_inside
from pagemill.engine.synth import charts, figures, seals, text
from pagemill.engine.synth.charts.canvas import Canvas
from pagemill.engine.synth.charts.spreads import FIVE_NUMBERS

NUMBER = re.compile(r"-?[\d.]+(–[\d.]+)?")
ALL_PRINTED = {"pie", "donut", "rose", "treemap", "funnel", "heatmap", "sankey"}


def draw(kind, seed=0, language="en", size=(420, 300), **options):
    rng = Random(f"{kind}{seed}")
    return charts.draw_chart(rng, text.writer(rng, language), *size, kind, **options)


@pytest.fixture
def seen(monkeypatch):
    """Draws a chart, and returns its table with the marks that went into its picture."""
    canvases = []
    monkeypatch.setattr(Canvas, "svg", lambda canvas, masked: canvases.append(canvas))

    def run(*arguments, **options):
        cells = draw(*arguments, **options).block.cells
        return [[cell.text for cell in row] for row in full_grid(cells)], canvases[-1]

    return run


@pytest.mark.parametrize("kind", charts.KINDS)
def test_words_of_the_table_are_printed_apart_and_inside(kind, seen):
    for seed, language in enumerate(text.LANGUAGES):
        rows, canvas = seen(kind, seed, language, size=(240, 170) if seed % 2 else (520, 280))
        printed = {label.text for label in canvas.labels}
        for cell in {cell for row in rows for cell in row} - printed - {"", *FIVE_NUMBERS}:
            assert NUMBER.fullmatch(cell) and kind not in ALL_PRINTED
        boxes = [label.box for label in canvas.labels]
        assert all(share_inside(box, canvas.whole) > 0.999 for box in boxes)
        assert not any(share_inside(*pair) for pair in combinations(boxes, 2))


def read_off(canvas, y):
    """The value at a height, from the numbers at the left of the plot alone."""
    left = canvas.free.left
    ticks = [each for each in canvas.labels if left - 7 < each.box.right < left - 5]
    heights = [(each.box.top + each.box.bottom) / 2 for each in ticks]
    return np.polyval(np.polyfit(heights, [float(each.text) for each in ticks], 1), y)


@pytest.mark.parametrize("seed", range(6))
def test_lines_and_stacks_lie_at_their_values_and_on_the_grid(seed, seen):
    for kind in ("multi_line", "stacked_line"):
        (_, *rows), canvas = seen(kind, seed)
        grid = [s for s in canvas.shapes if s.stroke == canvas.look.grid]
        ruled = [run[0][1] for shape in grid for run in shape.runs if run[0][1] == run[1][1]]
        lines = [s for s in canvas.shapes if not s.fill and len(s.runs[0]) == len(rows)]
        runs = [
            run
            for shape in lines
            if shape.runs[0][0][0] < shape.runs[0][1][0]
            for run in shape.runs
        ]
        for index, (_, *values) in enumerate(rows):
            wanted = list(map(float, values))
            heights = [run[index][1] for run in runs]
            wanted = list(accumulate(wanted)) if kind == "stacked_line" else wanted
            assert read_off(canvas, heights) == pytest.approx(wanted, abs=1e-6)
            assert all(min(abs(y - line) for line in ruled) < 1e-6 for y in heights)


@pytest.mark.parametrize("seed", range(6))
def test_boxes_span_their_quartiles(seed, seen):
    (_, *rows), canvas = seen("box", seed)
    boxes = [bounds(shape.runs[0]) for shape in canvas.shapes if shape.opacity < 1]
    for row, box in zip(rows, boxes, strict=True):
        assert read_off(canvas, [box.bottom, box.top]) == pytest.approx(
            [float(row[2]), float(row[4])]
        )


def test_shares_and_densities_add_up(seen):
    for seed in range(6):
        assert sum(Decimal(share[:-1]) for _, share in seen("pie", seed)[0]) == 100
        xs, *curves = zip(*seen("density", seed)[0][1:], strict=True)
        step = Decimal(xs[1]) - Decimal(xs[0])
        assert all(step * sum(map(Decimal, curve)) == 1 for curve in curves)


@pytest.mark.parametrize("kind", charts.KINDS)
def test_the_twin_keeps_the_geometry_and_loses_the_text(kind):
    full, twin = draw(kind), draw(kind, structure_only=True)
    assert full == draw(kind)
    assert [(c.row, c.column, charts.MASK * bool(c.text)) for c in full.block.cells] == [
        (c.row, c.column, c.text) for c in twin.block.cells
    ]
    shapes, masked = (html.fromstring(d.html).xpath("/html/body/svg/path/@d") for d in (full, twin))
    assert len(shapes) > 3 and shapes == masked[:-1]
    assert "<use" in full.html and "<use" not in twin.html and "<!--" not in twin.html


def test_impossible_requests_are_refused():
    with pytest.raises(UserError, match="sankey"):
        draw("gantt")
    with pytest.raises(Rejected, match="crowded_chart"):
        draw("radar", size=(60, 40))
    with pytest.raises(Rejected, match="crowded_seal"):
        seals.draw_seal(Random(0), text.writer(Random(0), "en"), 100, "Long Name " * 30)


def test_matplotlib_waits_for_the_first_chart():
    check = "import sys, pagemill.engine.synth.charts; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"


@pytest.mark.parametrize("shape", seals.SHAPES)
@pytest.mark.parametrize("owner", ["R&D <Works> Ltd", "北京恒远科技有限公司"])
def test_a_seal_prints_its_text_in_order(shape, owner):
    rng = Random(1)
    seal = seals.draw_seal(rng, text.writer(rng, "mixed"), 140, owner, shape)
    assert seal.block.text.startswith(owner)
    assert "".join(html.fromstring(seal.html).text_content().split()) == seal.block.text.replace(
        " ", ""
    )


@pytest.mark.parametrize("look", figures.LOOKS)
def test_figures_have_no_text_and_vary(look):
    drawn = [figures.draw_figure(Random(seed), 200, 90, look).html for seed in (0, 0, 1)]
    assert drawn[0] == drawn[1] != drawn[2]
    assert not html.fromstring(drawn[0]).text_content()
