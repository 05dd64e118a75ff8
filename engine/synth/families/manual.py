"""A page of a technical manual: listings, steps, option tables and warnings."""

from functools import partial

from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families import passages
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.families.furniture import edge, furniture
from pagemill.engine.synth.markup import coloured
from pagemill.engine.synth.parts import NOTHING, Part, flow, group, join
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import A4, B5, BRIGHT, LETTER, SOBER, landscape

# A Pygments style, and the box that suits it.
_THEMES = (
    ("default", "background:#f6f6f6"),
    ("tango", "background:#f8f8f8;border:1px solid #ccc"),
    ("vs", "border:1px solid #888"),
    ("xcode", "background:#f4f6fa;border-left:3px solid var(--accent)"),
    ("bw", "border-block:1px solid"),
    ("bw", ""),
    ("github-dark", "background:#161b22;color:#e6edf3;border-radius:4px"),
)


@family(columns=(1, 1, 1, 2), kinds=(*passages.COMMON, "code", "figure", "footnote"))
def manual(page: Draft) -> Program:
    rng, writer, columns = page.rng, page.writer, page.columns
    page.set_style(
        papers=(landscape(A4), landscape(LETTER)) if columns == 2 else (A4, A4, LETTER, B5),
        margin=(52, 80),
        size=(12.5, 14.5),
        title_faces=("sans",),
        accents=SOBER + BRIGHT[:3],
        bookish=0.15,
    )
    version = f"{writer.heading()} {rng.randint(1, 12)}.{rng.randint(0, 9)}"
    above, below = furniture(page, version, footed=0.5, colourful=page.chance(0.3))
    width = page.column_width()
    theme, css = rng.choice(_THEMES)

    def example(page: Draft, width: float) -> Part:
        lead = page.paragraph(writer.paragraph(rng.randint(60, 200)))
        return join(lead, passages.listing(page, width, theme, css))

    section = passages.sections(page, rng.choice(("", "underline", "plain")), 1.3, numbered=0.8)
    first = join(rng.choice((section, passages.brief))(page, width), example(page, width))
    opening, notes = passages.footnoted(page, 0.08)
    mix: dict[passages.Passage, float] = {
        example: 4,
        section: 3,
        _steps: 1.5,
        passages.text_table: 1,
        passages.figure: 0.4,
        partial(_notice, look=rng.choice(("washed barred", "framed", "washed rounded"))): 1.2,
    }
    room = columns * page.height - passages.rough_height(page, join(first, notes), width)
    text = flow(opening, first, passages.running(page, mix, width, room), columns=columns)
    band = edge(page) if page.chance(0.25) else NOTHING
    return page.finish(band, above, page.body(text, notes), below)


def _steps(page: Draft, width: float) -> Part:
    steps = (page.item(f"{n}. {page.writer.sentence()}") for n in range(1, page.rng.randint(4, 6)))
    return join(page.title(page.writer.heading(), size=1.05), *steps)


def _notice(page: Draft, width: float, look: str) -> Part:
    label = coloured(page.labelled(page.rng.choice(("note", "warning"))))
    return group(page.text(label, page.writer.paragraph(150), look="tight"), look=look)
