"""An exam paper or a worksheet: choices, blanks and problems with room for the answer."""

import re
from functools import partial

from pagemill.engine.document import Cell
from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families import passages
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.families.furniture import furniture
from pagemill.engine.synth.parts import NOTHING, Part, box, flow, group, join, row
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import A3, A4, B5, BLACK, BRIGHT, CREAM, LETTER, landscape

_PAPERS = {1: (A4, A4, LETTER, B5), 2: (A4, landscape(A4), landscape(A3)), 3: (landscape(A3),)}


@family(columns=(1, 1, 1, 2, 2, 3), kinds=(*passages.COMMON, "formula", "figure"))
def exam(page: Draft) -> Program:
    rng, writer, columns = page.rng, page.writer, page.columns
    page.set_style(
        papers=_PAPERS[columns],
        margin=(50, 76),
        size=(13, 15),
        faces=("serif", "serif", "sans"),
        accents=BLACK * 16 + BRIGHT,
        tints=CREAM,
        rules=("grid",),
        leading=(1.35, 1.6),
        bookish=0,
    )
    width, maths = page.column_width(), page.chance(0.6)
    above, below = furniture(page, foot=writer.phrase(4), headed=0.35, footed=0.4, pages=12)
    top = _heading(page, width) if page.chance(0.45) else NOTHING
    room = columns * page.height - passages.rough_height(page, top, width)
    choice = partial(_choice, maths=maths)
    problem = partial(_problem, maths=maths, lines=rng.choice((0, 0, 2, 3)))
    kinds: list[tuple[str, passages.Passage]] = [
        ("multiple_choice", choice),
        ("fill_in", _blank),
        ("problems", problem),
    ]
    chosen = rng.choice((kinds, kinds, kinds[1:], kinds[::2], kinds[:1]))
    # A page without the choices continues an earlier one.
    first = 2 if top is NOTHING and chosen[0] is not kinds[0] else 1
    page.first_number = rng.randint(7, 15) if first > 1 else 1
    parts = [top]
    for number, (term, question) in enumerate(chosen, first):
        parts.append(page.title(passages.numeral(page, number) + writer.term(term), size=1.08))
        share = 0.2 if term == "fill_in" else 0.35
        last = question is chosen[-1][1]
        height = room if last else room * share
        parts.append(passages.running(page, {}, width, height, question))
        room -= passages.rough_height(page, parts[-1], width)
    # Answer lines are not blocks, so the flow does not drop those that pass its end.
    clip = "overflow:clip;overflow-clip-margin:6px"
    text = flow(*parts, columns=columns, look=rng.choice(("", "ruled")), css=clip)
    binding = NOTHING
    if page.chinese and page.chance(0.4):
        place = f"inset:3% auto 3% {page.style.margin // 2}px"
        binding = box(look="free", css=f"{place};border-left:1px dashed")
    return page.finish(binding, above, page.body(text), below)


def _heading(page: Draft, width: float) -> Part:
    rng, writer = page.rng, page.writer
    year = rng.randint(2008, 2025)
    blanks = " ".join(page.labelled(term) + "_" * 8 for term in ("name", "class", "score"))
    parts = [
        page.title(f"{year}-{year + 1} {writer.term('examination')}", size=1.25, look="centre"),
        page.title(writer.heading(), size=1.6, look="centre tight"),
        page.text(blanks, look="centre spaced"),
    ]
    if page.chance(0.5):
        count = 4 if width < 400 else rng.randint(4, 7)
        heads = [writer.term("number"), *map(str, range(1, count)), writer.term("total")]
        cells = [Cell(0, n, head) for n, head in enumerate(heads)]
        cells += [Cell(1, n, "" if n else writer.term("score")) for n in range(len(heads))]
        parts.append(page.table(cells, look="centred", css="--span:85%;--row:2em"))
    if page.chance(0.5):
        parts.append(box(passages.items(page, 2, "small"), look=rng.choice(("framed", "spaced"))))
    return join(*parts)


def _stem(page: Draft, maths: bool, ending: str) -> Part:
    given = page.writer.paragraph(70, maths=True) + page.space if maths and page.chance(0.7) else ""
    number = page.next_number("question")
    asked = page.writer.question()
    return page.item(f"{number}. ", given, asked.replace("$", "") if given else asked, ending)


def _choice(page: Draft, width: float, maths: bool) -> Part:
    rng = page.rng
    if maths and page.chance(0.6):
        form = rng.choice((r"$\frac{{{}}}{{{}}}$", r"${}\sqrt{{{}}}$", "${}x^{{{}}}$", "{}.{}"))
        answers = [form.format(n, rng.choice((2, 3, 5, 7))) for n in rng.sample((4, 8, 9, 11), 4)]
        across = 4
    else:
        across = rng.choice((1, 2, 2, 4) if width > 550 else (1, 2))
        answers = [page.writer.phrase(8 // across) for _ in range(4)]
    options = [page.text(f"{mark}. {text}") for mark, text in zip("ABCD", answers, strict=True)]
    lines = (row(*options[n : n + across], look="even") for n in range(0, 4, across))
    stem = _stem(page, maths, "（ ）" if page.chinese else "")
    return group(stem, box(*lines, css="padding-inline-start:1.9em"), css="padding-bottom:0.4em")


def _blank(page: Draft, width: float) -> Part:
    sentence, gap = page.writer.sentence(), "_" * page.rng.randint(6, 12)
    # The gap takes the place of a word, or of two characters where no spaces part the words.
    words = sentence.split() if page.space else re.findall(r"[ -~]+|[^ -~]{1,2}", sentence)
    words[page.rng.randrange(len(words))] = gap
    return page.item(f"{page.next_number('question')}. ", page.space.join(words))


def _problem(page: Draft, width: float, maths: bool, lines: int) -> Part:
    rng = page.rng
    marks = f"({rng.randint(4, 15)}{page.space}{page.writer.term('marks')})"
    parts = [_stem(page, maths, f" {marks}")]
    if page.chance(0.12):
        parts.append(passages.bare_table(page, width * 0.9, 2, look="centred spaced"))
    elif maths and page.chance(0.5):
        parts.append(passages.formula(page, width))
    numbers = range(1, rng.choice((1, 3, 4)))
    steps = [
        page.item(f"({n}) {page.writer.question()}", css="margin-inline:1.4em") for n in numbers
    ]
    if steps and page.chance(0.35):
        drawing = passages.picture(page, min(180, width * 0.4), 120, shows="geometry")
        steps = [group(row(box(*steps, css="flex:1"), drawing))]
    ruling = box(css="height:1.9em;margin-inline-start:1.9em;border-bottom:1px dotted")
    return join(*parts, *steps, *[ruling] * lines, box(css="height:0.9em"))
