"""A business or research report: a plain page, or a broker's note with a side panel."""

from pagemill.engine.document import Cell
from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families import passages
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.families.furniture import edge, furniture
from pagemill.engine.synth.markup import bold, coloured
from pagemill.engine.synth.parts import NOTHING, Part, box, flow, group, join, row, stack
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import A4, BRIGHT, LETTER, SOBER, landscape


@family(columns=(1, 1, 1, 2, 2, 3), kinds=(*passages.COMMON, "chart", "figure", "footnote"))
def report(page: Draft) -> Program:
    rng, writer, columns = page.rng, page.writer, page.columns
    page.set_style(
        papers=(landscape(A4),) if columns == 3 else (A4, A4, LETTER),
        margin=(50, 80),
        size=(12, 14),
        faces=("sans", "sans", "serif"),
        title_faces=("sans", "sans", "serif"),
        accents=BRIGHT + SOBER[2:],
        rules=("striped", "striped", "banded", "rows", "booktabs", "grid"),
        bookish=0.25,
    )
    page.add_css(f"&{{--caption:{rng.choice(('start', 'center'))};--bullet:var(--accent)}}")
    above, below = furniture(page, writer.company(), writer.phrase(6), footed=0.6, colourful=True)
    panelled = columns == 1 and page.chance(0.35)
    top = NOTHING
    if panelled or page.chance(0.3):
        look = rng.choice(("", "underline", "solid"))
        byline = page.text(f"{writer.name()} | {writer.date()}", look="muted")
        top = box(page.title(writer.title(), size=1.8, look=look), byline, look="spaced")
        if page.chance(0.4) and len(page.needs) < 3:
            top = join(top, _highlights(page))
    opening, notes = passages.footnoted(page, 0.25)
    width = page.width * 0.68 - page.style.gap if panelled else page.column_width()
    plot = NOTHING
    if page.chance(0.2):
        plot = join(passages.paragraph(page, width), passages.chart(page, width))
    look = rng.choice(("", "", "underline", "barred", "solid"))
    mix: dict[passages.Passage, float] = {
        passages.sections(page, look, size=rng.uniform(1.1, 1.35), numbered=0.5): 3,
        passages.paragraph: 2,
        _point: 2,
        passages.listed: 1.5,
        passages.table: 1.5,
        passages.text_table: 0.5,
        passages.figure: 0.4,
        _callout: 0.7,
    }
    room = columns * (page.height - passages.rough_height(page, join(top, notes), page.width))
    room -= passages.rough_height(page, plot, width)
    text = flow(opening, plot, passages.running(page, mix, width, room), columns=columns)
    if panelled:
        text = row(*rng.sample([text, _panel(page, page.width * 0.32)], 2), look="grow")
    band = edge(page) if page.chance(0.5) else NOTHING
    return page.finish(band, above, page.body(top, text, notes), below)


def _point(page: Draft, width: float) -> Part:
    lead = page.rng.choice((bold, coloured))(page.writer.heading() + page.colon)
    return page.paragraph(lead, page.writer.paragraph(300))


def _callout(page: Draft, width: float) -> Part:
    title = page.title(page.writer.heading(), size=1)
    look = page.rng.choice(("washed", "framed", "washed barred"))
    return group(title, passages.items(page, page.rng.randint(2, 3)), look=look)


def _highlights(page: Draft) -> Part:
    rng, cards = page.rng, []
    for _ in range(rng.randint(3, 4)):
        figure = rng.choice((f"{rng.uniform(1, 99):.1f}%", f"{rng.randint(120, 90000):,}"))
        value = page.text(figure, look="tinted strong tight", css="font-size:1.8em")
        cards.append(box(value, page.text(page.writer.phrase(3)), look="washed centre"))
    return row(*cards, look="even", css="gap:0.8em")


def _panel(page: Draft, width: float) -> Part:
    def entry(page: Draft, width: float) -> Part:
        title = page.title(page.writer.phrase(3), size=1, look="underline")
        if page.chance(0.5):
            return group(title, page.text(page.writer.paragraph(140)))
        cells = [
            cell
            for n in range(page.rng.randint(3, 6))
            for cell in (
                Cell(n, 0, page.writer.phrase(2)),
                Cell(n, 1, f"{page.rng.uniform(1, 3000):,.2f}"),
            )
        ]
        return group(title, page.table(cells, "none", head=0))

    entries = passages.running(page, {}, width, page.height * 0.7, entry, needed=False)
    inside = flow(entries, look="small")
    return stack(inside, look="washed", css=f"width:{width:.0f}px;margin:0")
