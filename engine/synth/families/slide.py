"""A presentation slide: a title over panels of points, tables, pictures, formulas or code."""

from dataclasses import replace

from pagemill.engine.document import Kind
from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families import passages
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.families.furniture import edge, furniture
from pagemill.engine.synth.markup import coloured
from pagemill.engine.synth.parts import NOTHING, Part, flow, join, row, stack
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import BRIGHT, CREAM

_PANELS: dict[Kind, float] = {
    "chart": 0.7,
    "table": 2,
    "figure": 2,
    "code": 0.5,
    "formula": 1,
    "list": 2,
}
_NIGHTS = (("#14213d", "#fcbf49"), ("#1e2226", "#6fd3f7"), ("#0d3b36", "#b7ef8a"))


@family(
    columns=(1, 1, 2, 2, 2, 3),
    kinds=("title", "text", "footer", "page_number", *_PANELS),
)
def slide(page: Draft) -> Program:
    rng, writer, columns = page.rng, page.writer, page.columns
    style = page.set_style(
        papers=((1120, 630), (1280, 720), (960, 720)) if columns < 3 else ((1280, 720),),
        margin=(48, 62),
        size=(19, 24) if columns == 1 else (16.5, 20),
        faces=("sans", "sans", "sans", "serif"),
        title_faces=("sans", "sans", "display"),
        accents=BRIGHT,
        tints=(*CREAM, "#eef3f9"),
        rules=("striped", "striped", "banded", "rows", "grid"),
        bookish=0,
    )
    # Exhibits that must be there get a panel each, even if that takes a second row.
    kinds = [kind for kind in _PANELS if kind in page.needs]
    while len(kinds) < columns:
        [kind] = rng.choices([*_PANELS], [*_PANELS.values()])
        kinds.append("list" if (not kinds and page.chance(0.55)) or kind in kinds else kind)
    if columns == 3 and not page.needs & {*_PANELS} and page.chance(0.6):
        kinds = ["text"] * 3
    if page.chance(0.2) and not {"chart", "code"} & {*kinds}:
        paper, accent = rng.choice(_NIGHTS)
        page.style = style = replace(style, paper=paper, accent=accent, ink="#f4f4f4")
        page.add_css("&{--line:#ccc}.footer.muted{color:#ccc}")
    page.add_css(f"&{{--bullet:var(--accent);--round:{rng.choice(('0', '50%'))}}}")
    page.add_css(".list{margin-bottom:0.65em}.foot{font-size:13px}")
    _, below = furniture(page, headed=0, footed=0.5, pages=60)
    look = rng.choice(("", "underline", "solid", "barred", "centre", "plain"))
    top = page.title(writer.heading(), size=1.7, look=look)
    if page.chance(0.4, "text") or kinds in (["figure"], ["chart"]):
        top = join(top, page.text(writer.paragraph(90), css="margin-bottom:0.8em"))
    lines = [kinds[n : n + columns] for n in range(0, len(kinds), columns)]
    if len(lines) > 1:
        page.style = style = replace(style, height=style.height + 380 * (len(lines) - 1))
    height = (page.height - style.size * (3.6 + 4.4 * (len(top.blocks) - 1))) / len(lines) - 8
    rows = [row(*(_panel(page, kind, height) for kind in line), look="grow even") for line in lines]
    band = edge(page) if page.chance(0.6) else NOTHING
    return page.finish(band, page.body(top, *rows), below)


def _panel(page: Draft, kind: Kind, height: float) -> Part:
    width, size = page.column_width(), page.style.size
    match kind:
        case "chart":
            return stack(passages.bare_chart(page, min(width, 1.9 * height), height))
        case "figure":
            return stack(passages.picture(page, min(width, 1.9 * height), height, shows=None))
        case "text":
            title = page.title(page.writer.phrase(3), size=1.15, look="underline")
            points = passages.running(page, {}, width, height, _point, needed=False)
            return stack(title, flow(points), look="washed rounded")
        case "table":
            rows = max(2, min(9, int(height / size / 2.3) - 3))
            exhibit = passages.bare_table(page, width, rows, look="spaced")
        case "code":
            exhibit = passages.listing(
                page, width, css="background:#f1f2f4", most=height / size - 4
            )
        case "formula":
            pairs = (join(_point(page, width), passages.formula(page, width)) for _ in range(3))
            exhibit = join(*pairs)
        case _:
            exhibit = NOTHING
    left = height - passages.rough_height(page, exhibit, width)
    return flow(exhibit, passages.running(page, {}, width, left * 0.8, _point, needed=False))


def _point(page: Draft, width: float) -> Part:
    writer = page.writer
    if page.chance(0.3):
        return page.item(coloured(writer.heading() + page.colon), writer.sentence())
    return page.item(writer.sentence() if page.chance(0.7) else writer.title())
