"""A financial statement, or a page of the notes to one."""

from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families import passages
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.families.furniture import furniture
from pagemill.engine.synth.parts import NOTHING, Part, box, flow, group, join, row
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import A4, LETTER, landscape


@family(columns=(1, 1, 1, 1, 2), kinds=(*passages.COMMON, "footnote"))
def financial(page: Draft) -> Program:
    rng, writer, columns = page.rng, page.writer, page.columns
    page.set_style(
        papers=(landscape(A4),) if columns == 2 else (A4, A4, A4, LETTER, landscape(A4)),
        margin=(52, 80),
        size=(12, 13.8),
        rules=("grid", "grid", "banded", "uprights", "booktabs")
        if page.chinese
        else ("underhead", "underhead", "booktabs", "rows", "striped", "none"),
        bookish=0.3,
    )
    page.add_css(f"&{{--pad:{rng.uniform(0.15, 0.3):.2f}em}}")
    company, width = writer.company(), page.column_width()
    head = f"{company} {rng.randint(2009, 2025)} {writer.term('annual_report')}"
    above, below = furniture(page, head, writer.phrase(6))
    whole = columns == 1 and page.needs <= {"table", "title", "text"} and page.chance(0.5)
    top = _statement(page, company) if whole else NOTHING
    opening, notes = passages.footnoted(page, 0 if whole else 0.2)
    room = columns * (page.height - passages.rough_height(page, join(top, notes), page.width))
    mix: dict[passages.Passage, float] = {_note: 20, passages.paragraph: 0.7, passages.listed: 0.3}
    matter = passages.running(page, {} if whole else mix, width, room)
    return page.finish(above, page.body(flow(top, opening, matter, columns=columns), notes), below)


def _statement(page: Draft, company: str) -> Part:
    rng, writer = page.rng, page.writer
    look = "centre" if page.chinese or page.chance(0.5) else ""
    name = writer.term("statement")
    rows = int(page.height * rng.uniform(0.9, 1) / (page.style.size * 1.85)) - 8
    signed = (page.text(page.labelled(t), writer.name()) for t in ("prepared_by", "approved_by"))
    return join(
        page.title(name, size=1.5, look=look),
        page.text(writer.date(), look=look),
        row(page.text(company, look="strong"), page.text(writer.term("in_thousands"))),
        passages.bare_table(page, min(page.width, 720), rows, "financial", "totalled"),
        row(*signed, look="spaced") if page.chance(0.6) else box(look="spaced"),
    )


def _note(page: Draft, width: float) -> Part:
    rng, writer = page.rng, page.writer
    title = page.title(f"{page.next_number('note') + 10}. {writer.heading()}", size=1.05)
    words = page.paragraph(writer.paragraph(rng.randint(80, 300)))
    unit = page.text(writer.term("in_thousands"), kind="caption", css="text-align:end")
    figures = passages.bare_table(page, width, rng.randint(2, 9), "financial", "totalled")
    return join(title, words, group(unit, figures, css="padding-bottom:0.6em"))
