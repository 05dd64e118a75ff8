"""A full page of a journal article or a preprint: its first, a middle one or its last."""

from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families import passages
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.families.furniture import furniture
from pagemill.engine.synth.markup import Run, bold, italic, raised
from pagemill.engine.synth.parts import NOTHING, Part, box, flow, join, row
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import A4, BLACK, LETTER, SOBER


@family(
    columns=(1, 1, 1, 1, 2, 2, 2, 2, 2, 3),
    kinds=(*passages.COMMON, "formula", "figure", "footnote", "code"),
)
def article(page: Draft) -> Program:
    rng, columns = page.rng, page.columns
    page.set_style(
        papers=(*[A4] * 7, LETTER),
        margin=(76, 100) if columns == 1 else (56, 76),
        size=(13.3, 14.7) if columns == 1 else (12.4, 13.4),
        faces=("serif", "serif", "serif", "sans"),
        rules=("booktabs", "booktabs", "booktabs", "grid", "rows", "underhead", "none"),
        accents=BLACK * 5 + SOBER,
        leading=(1.2, 1.45) if columns == 1 else (1.2, 1.36),
        bookish=0.8,
    )
    width = page.column_width()
    above, below = furniture(page, head=_citation(page))
    top = NOTHING
    if page.chance(0.25) and len(page.needs) < 4:
        top, page.first_number = _front(page), 1
    elif columns > 1 and page.chance(0.2, "table"):
        top = passages.table(page, page.width)
    opening, notes = passages.footnoted(page, 0.25)
    look = rng.choice(("", "", "plain", "plain slanted", "plain centre"))
    section = passages.sections(page, look, size=rng.uniform(1, 1.2), numbered=0.8)
    mix: dict[passages.Passage, float] = {passages.paragraph: 3, section: 1.5}
    mix |= {passages.listed: 0.2, passages.citing: rng.choice((0.1, 0.1, 1))}
    # One kind of exhibit to a page, so that it is always mostly text.
    exhibits: list[dict[passages.Passage, float]] = [
        {passages.figure: 0.9},
        {passages.table: 1.2},
        {passages.equation: 2, passages.maths_paragraph: 1},
    ]
    mix |= rng.choice(exhibits[: 1 if columns == 3 else 3]) if top is NOTHING else {}
    room = columns * (page.height - passages.rough_height(page, join(top, notes), page.width))
    if top is NOTHING and page.chance(0.15) and not page.needs - {"text"}:
        closing = passages.running(page, {section: 1, passages.paragraph: 3}, width, room * 0.3)
        references = passages.running(page, {}, width, room * 0.75, _reference)
        matter = join(closing, page.title(page.writer.term("references"), look=look), references)
    else:
        matter = passages.running(page, mix, width, room)
    text = flow(opening, matter, columns=columns)
    return page.finish(above, page.body(top, text, notes), below)


def _citation(page: Draft) -> str:
    rng, first = page.rng, page.rng.randint(1, 900)
    issue = f"{rng.randint(3, 88)} ({rng.randint(1994, 2025)}) {first}-{first + rng.randint(6, 24)}"
    return f"{page.writer.name()} / {page.writer.phrase(3)} {issue}"


def _front(page: Draft) -> Part:
    rng, writer = page.rng, page.writer
    look = rng.choice(("centre", "centre", ""))
    comma = "，" if page.chinese else ", "
    places = rng.randint(1, 2)
    authors: list[str | Run] = []
    for _ in range(rng.randint(2, 5)):
        authors += [comma, writer.name(), raised(str(rng.randint(1, places)))]
    parts = [
        page.title(writer.title(), size=rng.uniform(1.5, 1.9), look=look),
        page.text(*authors[1:], look=look, css="font-size:1.08em"),
    ]
    for place in range(1, places + 1):
        address = f" {writer.company()}{comma}{writer.address()}"
        parts.append(page.text(raised(str(place)), address, look=f"{look} tight slanted"))
    summary = writer.paragraph(rng.randint(500, 900))
    abstract = page.paragraph(bold(page.labelled("abstract")), summary, look="flush")
    terms = ("；" if page.chinese else "; ").join(writer.phrase(3) for _ in range(4))
    keywords = page.text(bold(page.labelled("keywords")), terms)
    if not look and page.chance(0.5):
        sides = box(keywords, css="flex:1"), box(abstract, css="flex:2.6")
        return join(*parts, row(*sides, look="overline underline", css="margin-block:1em"))
    framing = rng.choice(("", "overline underline", "washed"))
    inset = rng.choice((0, 0, 3))
    return join(*parts, box(abstract, keywords, look=framing, css=f"margin:1em {inset}em 1.2em"))


def _reference(page: Draft, width: float) -> Part:
    rng, writer = page.rng, page.writer
    page.counts["reference"] += 1
    authors = ", ".join(writer.name() for _ in range(rng.randint(1, 3)))
    first = rng.randint(1, 1500)
    where = f", {rng.randint(1985, 2025)}, {rng.randint(2, 90)}: {first}-{first + 11}."
    start = f"[{page.counts['reference']}] {authors}. {writer.title()}. "
    hanging = "padding-inline-start:1.8em;text-indent:-1.8em"
    return page.text(start, italic(writer.phrase(4)), where, css=hanging)
