"""A page of a school book in colour, or of a monograph that is mostly mathematics."""

from functools import partial

from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families import passages
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.families.furniture import edge, furniture
from pagemill.engine.synth.markup import bold, coloured, italic
from pagemill.engine.synth.parts import NOTHING, Part, box, flow, group, join, row
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import A4, B5, BLACK, BRIGHT, CREAM, LETTER, ROYAL


@family(columns=(1, 1, 1, 2), kinds=(*passages.COMMON, "formula", "figure", "footnote"))
def textbook(page: Draft) -> Program:
    rng, writer, columns = page.rng, page.writer, page.columns
    school = page.chance(0.6)
    page.set_style(
        papers=(A4, LETTER) if columns == 2 or len(page.needs) > 2 else (B5, B5, ROYAL, A4, LETTER),
        margin=(52, 72),
        size=(12.5, 14.5),
        faces=("serif", "serif", "sans") if school else ("serif",),
        title_faces=("sans", "display") if school else ("serif",),
        accents=BRIGHT if school else BLACK,
        tints=CREAM,
        bookish=0.75,
    )
    number = rng.randint(2, 9)
    chapter = f"第{number}章" if page.chinese else f"{writer.term('chapter')} {number}"
    above, below = furniture(page, f"{chapter} {writer.heading()}", footed=0.1, colourful=school)
    top = NOTHING
    if page.chance(0.25):
        label = page.text(chapter, look="solid snug strong" if school else "strong")
        top = join(label, page.title(writer.title(), size=1.8, look="underline"))
    opening, notes = passages.footnoted(page, 0.15)
    look = rng.choice(("", "barred", "underline", "solid snug rounded")) if school else ""
    frame = rng.choice(("washed", "framed", "washed rounded", "washed barred")) if school else ""
    mix: dict[passages.Passage, float] = {
        passages.sections(page, look, size=1.2, numbered=0.9): 2,
        passages.paragraph: 3 if school else 0.5,
        passages.maths_paragraph: 1 if school else 3,
        passages.equation: 1.5 if school else 5,
        partial(_statement, frame=frame): 2,
        _exercises: 1,
        passages.figure: 1 if school else 0.3,
        partial(passages.table, kind=rng.choice(("data", "maths"))): 0.6,
    }
    aside = school and columns == 1 and page.width > 600 and page.chance(0.7)
    width = page.width * 0.72 - page.style.gap if aside else page.column_width()
    if columns == 1 and school:
        mix[_illustrated] = 1.5
    room = columns * (page.height - passages.rough_height(page, join(top, notes), page.width))
    text = flow(opening, passages.running(page, mix, width, room), columns=columns)
    if aside:
        text = row(text, _margin(page, page.width * 0.28, frame), look="grow")
    tab = edge(page) if school and page.chance(0.6) else NOTHING
    return page.finish(tab, above, page.body(top, text, notes), below)


def _statement(page: Draft, width: float, frame: str) -> Part:
    term = page.rng.choice(("theorem", "definition", "example", "example"))
    name = f"{page.writer.term(term)} {page.next_number(term)}"
    claim = page.writer.paragraph(page.rng.randint(100, 220), maths=True)
    parts = [page.paragraph(coloured(name), " ", claim, look="flush")]
    if page.chance(0.5):
        parts.append(passages.formula(page, width))
    stated = group(*parts, look=frame or "spaced")
    if term == "definition":
        return stated
    lead = page.labelled("proof" if term == "theorem" else "solution")
    working = page.writer.paragraph(160, maths=True)
    answer = page.paragraph((bold if frame else italic)(lead), working, look="flush")
    return join(stated, answer, passages.formula(page, width))


def _exercises(page: Draft, width: float) -> Part:
    asked = (page.item(f"{n}. {page.writer.question()}") for n in range(1, page.rng.randint(3, 6)))
    return join(page.title(page.writer.term("exercise"), size=1.05), *asked)


def _illustrated(page: Draft, width: float) -> Part:
    words = box(page.paragraph(page.writer.paragraph(int(width * 0.7))), css="flex:1")
    drawing = passages.picture(page, width * 0.36, width * 0.26, shows=None)
    beside = box(
        drawing,
        passages.caption(page, "figure", page.writer.phrase(2)),
        css=f"width:{width * 0.36:.0f}px",
    )
    return group(row(*page.rng.sample([words, beside], 2)), look="spaced")


def _margin(page: Draft, width: float, frame: str) -> Part:
    notes = []
    for _ in range(page.rng.randint(2, 3)):
        title = page.title(page.writer.phrase(3), size=1)
        words = page.text(page.writer.paragraph(110), look="small")
        notes.append(group(title, words, look=frame, css="margin-bottom:3em"))
    notes.insert(1, passages.picture(page, width, width * 0.8, css="margin-bottom:3em"))
    return flow(*notes, css=f"flex:none;width:{width:.0f}px")
