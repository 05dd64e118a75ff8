"""A newspaper page: stories in a modular grid, read band by band and then across."""

from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families import passages
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.markup import bold
from pagemill.engine.synth.parts import NOTHING, Part, at, box, flow, join, row
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import A3, A4, BLACK, BRIGHT, LEGAL, TABLOID


@family(
    columns=(3, 4, 4, 5, 5, 6),
    kinds=("title", "text", "figure", "caption", "header", "page_number"),
)
def newspaper(page: Draft) -> Program:
    rng, columns = page.rng, page.columns
    style = page.set_style(
        papers={3: (A4, LEGAL), 4: (TABLOID, (960, 1360))}.get(columns, (A3, TABLOID)),
        margin=(30, 44),
        size=(11.2, 12.6),
        faces=("serif",),
        title_faces=("serif", "sans", "display"),
        accents=BLACK * 6 + BRIGHT[:2] * 3,
        tints=("#ffffff", "#ffffff", "#f6f3ea", "#f1f0ec", "#fdeee0"),
        leading=(1.15, 1.28),
        bookish=0.9,
    )
    depth = 128 if page.chance(0.4) else 52
    parts = [at(style.margin, style.margin, page.width, depth, _masthead(page, depth > 100))]
    weights = [rng.uniform(1, 1.6) for _ in range(2 if page.height < 1200 else 3)]
    top = style.margin + depth
    ruled = rng.choice(("", "ruled"))
    y = float(top)
    for band, weight in enumerate(weights):
        height = (page.height - depth) * weight / sum(weights)
        first = rng.randint(1, columns - 1) if page.chance(0.8) else columns
        x = float(style.margin)
        for span in filter(None, (first, columns - first)):
            width = span * (page.column_width() + style.gap) - style.gap
            lead = band == 0 and 2 * span >= columns
            story = _story(page, span, width, height - 22, lead, ruled)
            parts.append(at(x, y + 6, width, height - 14, story, look="overline" * bool(band)))
            if x > style.margin:
                divider = "border-inline-start:1px solid #777"
                parts.append(at(x - style.gap / 2, y + 10, 1, height - 22, css=divider))
            x += width + style.gap
        y += height
    return page.finish(*parts)


def _masthead(page: Draft, front: bool) -> Part:
    writer = page.writer
    name = f"{writer.phrase(1).title()}{page.space}{writer.term('daily')}"
    banner = NOTHING
    if front:
        banner = page.title(name, size=4.6, look="centre tight")
    line = row(
        page.text(writer.phrase(2) if front else name, kind="header", look="strong tinted"),
        page.text(writer.date(), kind="header"),
        page.text(
            f"{page.rng.choice(('', 'A', 'B'))}{page.rng.randint(1, 24)}", kind="page_number"
        ),
        css="font-size:1.15em;padding-block:0.3em;border-bottom:4px double var(--accent)",
    )
    return join(banner, box(css="flex:1"), line)


def _story(page: Draft, span: int, width: float, height: float, lead: bool, ruled: str) -> Part:
    rng, writer, column = page.rng, page.writer, page.column_width()
    size = min(1.1 + 0.36 * span, 2.3) * (1.25 if lead else 1)
    look = rng.choice(("plain", "plain", "", "plain centre"))
    words = writer.title() if span > 1 else writer.heading()
    head = [page.title(words, size=round(size, 2), look=look, css="line-height:1.2")]
    if span > 1 and page.chance(0.4):
        deck = "slanted muted" + " centre" * ("centre" in look)
        head.append(page.text(writer.sentence(), look=deck, css="font-size:1.15em"))
    photo = NOTHING
    if page.chance(0.7 if lead else 0.3, "figure", "caption") and span > 1:
        # Across the story, or at the head of its first column.
        across = span < 4 and height > 480
        wide = width if across else column
        shot = passages.picture(page, wide, min(wide * 0.8, height * 0.33))
        photo = join(shot, page.text(writer.title(), kind="caption", css="text-align:start"))
        if across:
            head, photo = [*head, photo], NOTHING
    byline = page.text(bold(writer.name()), look="small")
    used = passages.rough_height(page, join(*head), width) + size * page.style.size * 0.5
    room = span * (height - used) - photo.pictured
    text = passages.running(page, {passages.paragraph: 1}, column, room, _closing, needed=False)
    return join(*head, flow(photo, byline, text, columns=span, look=ruled))


def _closing(page: Draft, width: float) -> Part:
    return page.paragraph(page.writer.paragraph(80))
