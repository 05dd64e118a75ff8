"""Blocks that belong together, such as a table and its caption, and running matter made of them."""

from collections.abc import Callable, Mapping
from math import ceil

from pagemill.engine.document import Block, Kind
from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.figures import draw_figure
from pagemill.engine.synth.fonts import mean_advance
from pagemill.engine.synth.formulas import draw_formula
from pagemill.engine.synth.listings import draw_listing
from pagemill.engine.synth.markup import Run, bold, italic, raised
from pagemill.engine.synth.parts import NOTHING, Part, box, group, join
from pagemill.engine.synth.seals import draw_seal
from pagemill.engine.synth.tables import TableKind, draw_cells

Passage = Callable[[Draft, float], Part]
"""Writes for a column of that width."""

COMMON: tuple[Kind, ...] = (
    *("title", "text", "list", "table", "caption"),
    *("header", "footer", "page_number"),
)
"""What any family can promise if it calls `running` and `furniture`."""

_OVERFILL = 1.04  # since `rough_height` is only a guess
_REPEAT = 0.1  # of its weight, for a passage to follow its like
_SLACK = 0.04  # of a flow, lost at the feet of its columns
_RAG = 1  # ems that a line leaves unused
_MISSES = 4  # passages too long for the room that is left, before the filler takes over
_LAST_LINES = 9  # of a flow, kept for short paragraphs, so that what is dropped leaves no hole


def paragraph(page: Draft, width: float, maths: bool = False) -> Part:
    """Now and then it ends on a stressed sentence."""
    rng, writer = page.rng, page.writer
    line = min(max(2.1 * width / page.style.size, 45), 85)
    words = writer.paragraph(int(line * rng.uniform(3, 8)), maths)
    if "$" in words or page.chance(0.93):
        return page.paragraph(words)
    return page.paragraph(words, page.space, rng.choice((bold, italic))(_unpriced(page)))


def citing(page: Draft, width: float) -> Part:
    """A paragraph with raised citations."""
    runs: list[str | Run] = []
    for _ in range(page.rng.randint(1, 3)):
        runs += [_unpriced(page), raised(f"[{page.rng.randint(1, 48)}]"), page.space]
    return page.paragraph(*runs, _unpriced(page))


def maths_paragraph(page: Draft, width: float) -> Part:
    return paragraph(page, width, maths=True)


def brief(page: Draft, width: float) -> Part:
    return page.paragraph(page.writer.paragraph(int(min(max(width / page.style.size, 24), 40) * 5)))


def numeral(page: Draft, number: int) -> str:
    """What precedes a main heading."""
    return "一二三四五六七八九十"[(number - 1) % 10] + "、" if page.chinese else f"{number}. "


def sections(page: Draft, look: str = "", size: float = 1.15, numbered: float = 0.7) -> Passage:
    """A passage that opens a section, in one manner for the whole page."""
    chapter = page.rng.randint(2, 9)
    manner = page.rng.choice(("main", "sub")) if page.chance(numbered) else "bare"

    def section(page: Draft, width: float) -> Part:
        number = page.next_number("section")
        marks = {"main": numeral(page, number), "sub": f"{chapter}.{number} ", "bare": ""}
        title = page.title(marks[manner] + page.writer.heading(), size=size, look=look)
        return join(title, paragraph(page, width))

    return section


def items(page: Draft, count: int, look: str = "") -> Part:
    marker = page.rng.choice(("", "", "", "{n}. ", "({n}) ", "({a}) ", "{n}) "))
    marks = (marker.format(n=n + 1, a=chr(ord("a") + n)) for n in range(count))
    return join(*(page.item(mark + page.writer.sentence(), look=look) for mark in marks))


def listed(page: Draft, width: float) -> Part:
    return join(page.paragraph(page.writer.sentence()), items(page, page.rng.randint(2, 5)))


def formula(page: Draft, width: float, numbered: bool = False) -> Part:
    # A number takes room that a narrow column lacks.
    tagged = numbered and width > 24 * page.style.size
    tag = rf" \tag{{{page.next_number('formula')}}}" if tagged else ""
    return page.formula(draw_formula(page.rng) + tag)


def equation(page: Draft, width: float) -> Part:
    lead = page.paragraph(page.writer.paragraph(page.rng.randint(80, 240), maths=True))
    return join(lead, formula(page, width, numbered=True))


def caption(page: Draft, term: str, words: str = "") -> Part:
    label = f"{page.writer.term(term)}{page.space}{page.next_number(term)}"
    words = words or (page.writer.title() if page.chance(0.8) else page.writer.sentence())
    return page.text(bold(label if page.chinese else f"{label}."), " ", words, kind="caption")


def bare_table(
    page: Draft, width: float, rows: int, kind: TableKind = "data", look: str = ""
) -> Part:
    ems = width / page.style.size
    most = min(7, int((ems - 10) / {"text": 11, "data": 5.5}.get(kind, 7.5)))
    columns = page.rng.randint(max(2, most - 2), max(2, most)) if ems > 21 else 1
    return page.table(draw_cells(page.rng, page.writer, rows, columns, kind), look=look)


def table(page: Draft, width: float, kind: TableKind = "data") -> Part:
    rows = page.rng.randint(2, 4) if kind == "text" else page.rng.randint(3, 8)
    look = "centred" if kind != "text" and page.style.rules == "grid" else ""
    parts = [caption(page, "table"), bare_table(page, width, rows, kind, look)]
    if page.chance(0.25):
        parts.append(page.text(page.labelled("note"), page.writer.sentence(), kind="footnote"))
    return group(*parts, look="spaced")


def text_table(page: Draft, width: float) -> Part:
    return table(page, width, "text")


def picture(
    page: Draft, width: float, height: float, css: str = "", shows: str | None = "photo"
) -> Part:
    drawn = draw_figure(page.rng, int(width), int(height), shows)
    return page.picture(drawn, int(width), int(height), css=css)


def figure(page: Draft, width: float) -> Part:
    width = min(width, 460) * page.rng.uniform(0.75, 1)
    height = min(width * page.rng.uniform(0.45, 0.7), page.height / 4)
    return group(picture(page, width, height, shows=None), caption(page, "figure"), look="spaced")


def bare_chart(page: Draft, width: float, height: float) -> Part:
    # Matplotlib is slow to import, and most pages have no chart.
    from pagemill.engine.synth.charts import draw_chart

    drawn = draw_chart(page.rng, page.writer, int(width), int(height))
    return page.picture(drawn, int(width), int(height))


def chart(page: Draft, width: float) -> Part:
    width = min(width, 520)
    plot = bare_chart(page, width, min(max(width * 0.6, 230), 280))
    return group(plot, caption(page, "figure"), look="spaced")


def listing(
    page: Draft, width: float, theme: str = "default", css: str = "", most: float = 14
) -> Part:
    language, source = draw_listing(page.rng, page.rng.randint(4, max(4, int(most))))
    longest = max(len(line) + sum(ord(c) > 0x2E7F for c in line) for line in source.split("\n"))
    size = max(8.5, min(0.86 * page.style.size, width / (0.61 * longest + 3)))
    return page.code(language, source, theme, css=f"font-size:{size:.1f}px;{css}")


def seal(page: Draft, size: int, css: str, text: str | None = None) -> Part:
    """Goes in a box with `position:relative`; `css` says where."""
    return page.picture(draw_seal(page.rng, page.writer, size, text), size, size, css=css)


def footnoted(page: Draft, probability: float) -> tuple[Part, Part]:
    """A paragraph with raised marks and the notes that they point to, or nothing twice."""
    if not page.chance(probability, "footnote"):
        return NOTHING, NOTHING
    runs: list[str | Run] = []
    notes = [box(css="width:28%;margin-top:0.6em;border-top:1px solid")]
    for _ in range(page.rng.randint(1, 3)):
        mark = raised(str(page.next_number("footnote")))
        runs += [_unpriced(page), mark, page.space]
        notes.append(page.text(mark, " ", _unpriced(page), kind="footnote"))
    return page.paragraph(*runs, _unpriced(page)), join(*notes)


def _unpriced(page: Draft) -> str:
    """A sentence that can stand beside maths."""
    return page.writer.sentence().replace("$", "")


_NEEDED: dict[Kind, Passage] = {
    "chart": chart,
    "table": table,
    "figure": figure,
    "code": listing,
    "formula": lambda page, width: join(equation(page, width), formula(page, width)),
    "list": listed,
    "caption": table,
    "title": lambda page, width: sections(page)(page, width),
}


def running(
    page: Draft,
    mix: Mapping[Passage, float],
    width: float,
    height: float,
    filler: Passage = brief,
    needed: bool = True,
) -> Part:
    """Passages, drawn by weight, that overfill a flow whose columns add up to `height`.

    One that weighs under 1 is drawn at most once. Kinds that the page still needs come first,
    where they are not dropped, and `filler` comes last.
    """
    parts = [make(page, width) for kind, make in _NEEDED.items() if needed and kind in page.needs]
    left = height - sum(rough_height(page, part, width) for part in parts)
    last = min(_LAST_LINES * page.style.size * page.style.leading, height / 4)
    weights, previous, misses = dict(mix), None, 0
    while weights and left > last and misses < _MISSES:
        odds = [weight * (_REPEAT if each is previous else 1) for each, weight in weights.items()]
        [passage] = page.rng.choices([*weights], odds)
        counts = page.counts.copy()
        part = passage(page, width)
        # One that does not fit would take all that follows with it.
        if 1.15 * (depth := rough_height(page, part, width)) > left - height * _SLACK:
            page.counts, misses = counts, misses + 1
            continue
        parts.append(part)
        left -= depth
        previous = None if passage in (paragraph, maths_paragraph) else passage
        if weights[passage] < 1:
            del weights[passage]
    while left > (1 - _OVERFILL) * height:
        parts.append(filler(page, width))
        left -= rough_height(page, parts[-1], width)
    return join(*parts)


def rough_height(page: Draft, part: Part, width: float) -> float:
    """Says only how much to write. The browser decides what fits."""
    ems = width / page.style.size
    stacked = (block for block in part.blocks if block.id not in part.beside)
    lines = sum(_rough_lines(page, block, ems) for block in stacked)
    return part.pictured + lines * page.style.size * page.style.leading


def _rough_lines(page: Draft, block: Block, ems: float) -> float:
    leading = page.style.leading
    match block.kind:
        case "figure" | "chart" | "seal":
            return 0
        case "table":
            return 1.6 / leading * (1 + max(cell.row for cell in block.cells))
        case "formula":
            # Half of them are too wide for a narrow column, and are dropped.
            return (2.8 + block.text.count("\\\\")) / leading * (0.5 if ems < 30 else 1)
        case "code":
            return (2.5 + block.text.count("\n")) / leading
    wide = (len(block.text.encode("utf-8")) - len(block.text)) / 2  # a Chinese character counts 1
    advance = mean_advance(page.style.font) if page.writer.language == "en" else 0.44
    length = advance * len(block.text) + 0.56 * (wide and wide * (max(block.text) > "\u2e7f"))
    skip = 1.3 if block.kind == "title" else 0.12 if page.style.indented else 0.5
    return ceil(length / (ems - _RAG)) + skip / leading
