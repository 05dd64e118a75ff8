"""A contract: its parties, numbered clauses, and signatures with seals printed over them."""

from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families import passages
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.families.furniture import furniture
from pagemill.engine.synth.markup import bold, underlined
from pagemill.engine.synth.parts import NOTHING, Part, box, flow, join, row
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import A4, BLACK, CREAM, LEGAL, LETTER


@family(columns=(1, 1, 1, 1, 2), kinds=(*passages.COMMON, "seal"))
def contract(page: Draft) -> Program:
    rng, writer, columns = page.rng, page.writer, page.columns
    page.set_style(
        papers=(A4, A4, A4, LETTER, LEGAL),
        margin=(68, 96) if columns == 1 else (52, 64),
        size=(13, 15.5) if columns == 1 else (11.5, 12.5),
        faces=("serif", "serif", "serif", "sans"),
        accents=BLACK,
        tints=CREAM,
        rules=("grid", "grid", "rows"),
        leading=(1.3, 1.6),
        bookish=0.5,
    )
    parties = {"party_a": writer.company(), "party_b": writer.company()}
    number = f"{page.labelled('number')}{rng.randint(2010, 2025)}-{rng.randint(1, 9999):04}"
    above, below = furniture(page, number, parties["party_a"], headed=0.5, footed=0.2, pages=24)
    top = NOTHING
    if page.chance(0.5):
        page.first_number = 1
        name = f"{writer.phrase(2).title()}{page.space}{writer.term('contract')}"
        named = (
            page.text(bold(page.labelled(term)), underlined(company))
            for term, company in parties.items()
        )
        title = page.title(name, size=1.7, look="centre", css="margin-bottom:1em")
        top = join(title, *named, page.paragraph(writer.paragraph(200), look="spaced"))
    first = page.chance(0.95, "seal")
    sides = (
        _signature(page, term, company, sealed)
        for (term, company), sealed in zip(parties.items(), (first, page.chance(0.7)), strict=True)
    )
    end = row(*sides, look="even", css="margin-top:1.5em;min-height:160px")
    room = columns * (page.height - 180 - passages.rough_height(page, top, page.width))
    mix: dict[passages.Passage, float] = {_clause: 1, passages.table: 0.008}
    matter = passages.running(page, mix, page.column_width(), room)
    return page.finish(above, page.body(top, flow(matter, columns=columns), end), below)


def _clause(page: Draft, width: float) -> Part:
    rng, writer, number = page.rng, page.writer, page.next_number("clause")
    parts = [page.title(passages.numeral(page, number) + writer.heading(), size=1.03)]
    for sub in range(1, rng.randint(2, 4)):
        parts.append(page.paragraph(f"{number}.{sub} ", writer.paragraph(rng.randint(90, 300))))
    if page.chance(0.25):
        inset = "margin-inline-start:1.5em"
        parts += [page.item(f"({mark}) {writer.sentence()}", css=inset) for mark in "ab"]
    return join(*parts)


def _signature(page: Draft, term: str, company: str, sealed: bool) -> Part:
    rng, writer = page.rng, page.writer
    spacing = "margin-top:0.9em"
    lines = (
        page.text(bold(page.labelled(term)), company, css=spacing),
        page.text(page.labelled("signature"), rng.choice((writer.name(), "_" * 12)), css=spacing),
        page.text(page.labelled("date"), writer.date(), css=spacing),
    )
    place = f"inset-inline-start:{rng.randint(15, 42)}%;top:{rng.randint(0, 12)}px"
    stamp = passages.seal(page, rng.randint(118, 146), place, company) if sealed else NOTHING
    return box(*lines, stamp, css="position:relative")
