"""A magazine page: a feature under or beside a large picture, or a page of short pieces."""

from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families import passages
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.families.furniture import edge, furniture
from pagemill.engine.synth.markup import bold, coloured
from pagemill.engine.synth.parts import NOTHING, Part, at, box, flow, group, join, row, stack
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import A4, BRIGHT, CREAM, LETTER, landscape

_SPREAD = (1400, 940)


@family(columns=(2, 2, 3, 3, 4), kinds=(*passages.COMMON, "figure"))
def magazine(page: Draft) -> Program:
    rng, columns = page.rng, page.columns
    style = page.set_style(
        papers=(_SPREAD, landscape(A4)) if columns == 4 else (A4, LETTER, (794, 1040)),
        margin=(46, 62),
        size=(11.8, 13.4),
        title_faces=("display", "display", "sans", "serif"),
        accents=BRIGHT,
        tints=(*CREAM, "#f3efe6", "#eef4f3"),
        rules=("rows", "striped", "underhead"),
        bookish=0.6,
    )
    if page.column_width() < 21 * style.size and not page.chinese:
        page.add_css("&{--align:start}")  # a short line cannot be justified without hyphens
    layout = rng.choice(("bleed", "bleed", "beside", "beside", "plain", "plain", "cards"))
    if page.needs & {"header", "page_number", "table", "list", "caption"}:
        layout = "plain"
    above, below = furniture(
        page, page.writer.phrase(2), headed=0.9 * (layout != "bleed"), footed=0.6, colourful=True
    )
    if layout == "cards":
        cards = (row(*(_card(page) for _ in range(columns)), look="grow even") for _ in range(2))
        title = page.title(page.writer.heading(), size=2.6, look="underline")
        return page.finish(edge(page), above, page.body(title, *cards, css="gap:1em"), below)
    hero, top, taken = NOTHING, NOTHING, 0
    if layout == "bleed":
        depth = int(style.height * rng.uniform(0.26, 0.42))
        hero = at(0, 0, style.width, depth, passages.picture(page, style.width, depth))
        taken = depth - style.margin + 16
        top = _opening(page)
    elif layout == "beside":
        shot = passages.picture(page, page.width * 0.48, page.height * rng.uniform(0.26, 0.36))
        sides = rng.sample([box(_opening(page), css="flex:1;min-width:0"), shot], 2)
        top = row(*sides, look="middle", css="margin-bottom:1.4em")
    elif page.chance(0.5):
        top = _opening(page)
    mix: dict[passages.Passage, float] = {
        passages.paragraph: 6,
        passages.sections(page, numbered=0): 2,
        _quote: 0.8,
        _interview: rng.choice((0.1, 3)),
        _photo: 1.5 if layout == "plain" else 0.3,
        _facts: 0.5,
    }
    room = columns * (page.height - taken - passages.rough_height(page, top, page.width))
    matter = passages.running(page, mix, page.column_width(), room)
    text = flow(matter, columns=columns, look=rng.choice(("", "", "ruled")))
    return page.finish(hero, above, page.body(top, text, css=f"padding-top:{taken}px"), below)


def _opening(page: Draft) -> Part:
    rng, writer = page.rng, page.writer
    look = rng.choice(("", "", "centre"))
    size = round(rng.uniform(2.2, 3), 1)
    return box(
        page.text(writer.phrase(2), look=f"{look or 'solid snug'} strong"),
        page.title(writer.heading(), size=size, look=f"{look} tight {rng.choice(('', 'plain'))}"),
        page.text(writer.sentence(), look=f"{look} muted spaced", css="font-size:1.25em"),
        page.text(bold(writer.name()), look=f"{look} small"),
        css="margin-bottom:1em",
    )


def _quote(page: Draft, width: float) -> Part:
    css = "font:1.3em/1.4 var(--title);padding-block:0.5em;margin-block:0.6em;break-inside:avoid"
    return page.text(f"“{page.writer.sentence()}”", look="tinted overline underline", css=css)


def _interview(page: Draft, width: float) -> Part:
    question = page.text(coloured(page.writer.question()), css="margin-top:0.6em", keep=True)
    return join(question, passages.paragraph(page, width))


def _photo(page: Draft, width: float) -> Part:
    shot = passages.picture(page, width, width * page.rng.uniform(0.55, 0.9))
    return group(shot, page.text(page.writer.sentence(), kind="caption"), look="spaced")


def _facts(page: Draft, width: float) -> Part:
    return group(page.title(page.writer.phrase(3), size=1), passages.items(page, 2), look="washed")


def _card(page: Draft) -> Part:
    width = page.column_width()
    shot = passages.picture(page, width - 1, page.height * page.rng.uniform(0.12, 0.18))
    text = passages.running(page, {}, width, page.height * 0.3, needed=False)
    return stack(shot, page.title(page.writer.heading(), size=1.2), flow(text))
