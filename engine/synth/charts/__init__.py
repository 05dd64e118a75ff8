"""Charts in NaviDC's 19 classes (N A.7), each with the table that can be read from it (N app. B).

Values are chosen at the precision that the picture shows, then plotted. docs/targets.md has the
table conventions.
"""

from collections.abc import Callable
from random import Random

from pagemill.engine.document import MASK, Block, Cell
from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.synth.charts import bars, curves, networks, radial, spreads, tiles
from pagemill.engine.synth.charts.canvas import Canvas, Crowded, Table
from pagemill.engine.synth.charts.labels import add_title
from pagemill.engine.synth.charts.looks import pick_look
from pagemill.engine.synth.drawn import Drawn
from pagemill.engine.synth.text import Writer

KINDS: dict[str, Callable[[Canvas], Table]] = {
    "histogram": bars.histogram,
    "pie": radial.pie,
    "donut": radial.donut,
    "rose": radial.rose,
    "treemap": tiles.treemap,
    "funnel": tiles.funnel,
    "bar": bars.bar,
    "grouped_bar": bars.grouped_bar,
    "stacked_bar": bars.stacked_bar,
    "density": curves.density,
    "stacked_line": curves.stacked_line,
    "multi_line": curves.multi_line,
    "radar": radial.radar,
    "box": spreads.box,
    "heatmap": tiles.heatmap,
    "directed_graph": networks.directed_graph,
    "undirected_graph": networks.undirected_graph,
    "bubble": spreads.bubble,
    "sankey": networks.sankey,
}
_ATTEMPTS = 40


def draw_chart(
    rng: Random,
    writer: Writer,
    width: float,
    height: float,
    kind: str | None = None,
    structure_only: bool = False,
) -> Drawn:
    """From equal states of `rng` and `writer`, `structure_only` gives the same chart, masked.

    Every class fits in 240 x 170 CSS px. Raises Rejected if no legible chart fits.
    """
    if kind is not None and kind not in KINDS:
        raise UserError(f"There is no chart class {kind!r}: choose from {', '.join(KINDS)}")
    chosen = kind or rng.choice(list(KINDS))
    for attempt in range(_ATTEMPTS):
        if kind is None and attempt >= _ATTEMPTS // 2:
            chosen = rng.choice(list(KINDS))
        room = 0.85**attempt  # each failure asks for fewer items and smaller type
        look = pick_look(rng, writer.language, width, height, room)
        canvas = Canvas(rng, writer, look, width, height, room)
        try:
            add_title(canvas)
            table = KINDS[chosen](canvas)
        except Crowded:
            continue
        cells = tuple(
            Cell(row, column, MASK if structure_only and text else text)
            for row, texts in enumerate(table)
            for column, text in enumerate(texts)
        )
        return Drawn(Block("chart", "chart", cells=cells), canvas.svg(structure_only))
    raise Rejected("crowded_chart", f"no {kind or 'chart'} fits in {width:g} x {height:g} px")
