"""One chart to a page. With one seed, the two families give a chart and its structure-only twin."""

from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.programs import Program

_SIZES = ((560, 420), (640, 420), (720, 480), (600, 520), (800, 500))


@family(kinds=("chart",))
def chart(page: Draft) -> Program:
    return _alone(page, structure_only=False)


@family(kinds=("chart",))
def chart_structure(page: Draft) -> Program:
    return _alone(page, structure_only=True)


def _alone(page: Draft, structure_only: bool) -> Program:
    from pagemill.engine.synth.charts import draw_chart  # Matplotlib is slow to import

    page.set_style(papers=_SIZES, margin=(8, 20))
    size = page.width, page.height
    drawn = draw_chart(page.rng, page.writer, *size, structure_only=structure_only)
    return page.finish(page.body(page.picture(drawn, *size)))
