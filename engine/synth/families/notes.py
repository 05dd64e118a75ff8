"""Handwritten notes on ruled, squared or plain paper."""

from dataclasses import replace

from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families import passages
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.markup import coloured, underlined
from pagemill.engine.synth.parts import NOTHING, Part, flow, join, row
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import A4, A5, B5, LETTER, landscape


@family(columns=(1, 1, 1, 2), kinds=("title", "text", "list", "table", "header"))
def notes(page: Draft) -> Program:
    rng, writer, columns = page.rng, page.writer, page.columns
    style = page.set_style(
        papers=(A4, landscape(A4)) if columns == 2 else (A4, B5, B5, A5, LETTER),
        margin=(50, 66),
        size=(16, 19.5),
        faces=("hand",),
        title_faces=("hand",),
        accents=("#b3202a", "#b3202a", "#15308f", "#111111", "#1b6b3a"),
        tints=("#ffffff", "#fdfbf0", "#fbf5d5", "#f7f7f2"),
        rules=("grid", "underhead"),
        bookish=0,
    )
    # Every block is a whole number of lines deep, so that the writing stays on the ruling.
    pitch = round(style.size * rng.uniform(1.75, 2))
    ink = rng.choice(("#15308f", "#1b2559", "#1c1c1c", "#333333"))
    page.style = replace(style, ink=ink, leading=pitch / style.size)
    page.add_css(
        f".flow>[data-block]{{margin-block:0;line-height:{pitch}px}}.title,em{{font-weight:400}}"
        f".table td{{height:{pitch}px;padding-block:0}}&{{--head:400;--span:85%;--line:{ink}}}"
    )
    header = NOTHING
    if page.chance(0.6, "header"):
        header = row(
            page.text(writer.date(), kind="header"), look="head", css="justify-content:end"
        )
    width = page.column_width()
    mix: dict[passages.Passage, float] = {_topic: 4, _jotting: 3, _points: 2, _table: 0.4}
    first = [_topic(page, width)]
    first += [make(page, width) for kind, make in _NEEDED.items() if kind in page.needs]
    room = columns * page.height - passages.rough_height(page, join(*first), width)
    matter = passages.running(page, mix, width, room, _jotting, needed=False)
    text = flow(*first, matter, columns=columns)
    return page.finish(_ruling(page, pitch), header, page.body(text))


def _ruling(page: Draft, pitch: int) -> Part:
    style = page.style
    pattern = page.rng.choice(("lines", "lines", "lines", "squares", "plain"))
    if pattern == "plain":
        return NOTHING
    rows = range(style.margin - 2, style.height - 20, pitch)
    path = "".join(f"M0 {y}H{style.width}" for y in rows)
    edge = f'<path d="M{style.margin - 12} 0V{style.height}" stroke="#e9a3a3"/>'
    if pattern == "squares":
        path += "".join(f"M{x} 0V{style.height}" for x in range(pitch // 2, style.width, pitch))
        edge = ""
    colour = page.rng.choice(("#c3d5ea", "#d3d3d3", "#c9dfd2"))
    size = f'width="{style.width}" height="{style.height}"'
    return Part(f'<svg class="free" {size}><path d="{path}" stroke="{colour}"/>{edge}</svg>')


def _wander(page: Draft) -> str:
    """No two lines of a hand start at quite the same place, or are quite the same size."""
    rng = page.rng
    return (
        f"margin-inline:{rng.uniform(0, 0.9):.1f}em {rng.uniform(0, 2):.1f}em;"
        f"word-spacing:{rng.uniform(0, 0.25):.2f}em;font-size:{rng.uniform(0.95, 1.05):.2f}em"
    )


def _topic(page: Draft, width: float) -> Part:
    number, words = passages.numeral(page, page.next_number("topic")), page.writer.heading()
    title = page.title(number, underlined(words) if page.chance(0.4) else words, size=1.12)
    return join(title, _jotting(page, width))


def _jotting(page: Draft, width: float) -> Part:
    lead = coloured(page.writer.phrase(2) + page.colon) if page.chance(0.35) else ""
    return page.text(lead, page.writer.paragraph(page.rng.randint(40, 150)), css=_wander(page))


def _points(page: Draft, width: float) -> Part:
    numbered, count = page.chance(0.6), page.rng.randint(2, 4)
    marks = (f"{n + 1}) " * numbered for n in range(count))
    return join(*(page.item(mark + page.writer.title(), css=_wander(page)) for mark in marks))


def _table(page: Draft, width: float) -> Part:
    return passages.bare_table(page, width * 0.85, page.rng.randint(2, 3), look="centred")


_NEEDED = {"table": _table, "list": _points}
