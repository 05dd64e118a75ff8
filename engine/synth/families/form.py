"""An application form, blank or filled in: ruled grids, lines to write on and boxes to tick."""

from dataclasses import replace

from pagemill.engine.document import Cell
from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.families import passages
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.families.furniture import furniture
from pagemill.engine.synth.fonts import lacking, pick_font
from pagemill.engine.synth.markup import Run, text_html
from pagemill.engine.synth.parts import NOTHING, Part, box, flow, group, join, row
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import A4, B5, CREAM, LEGAL, LETTER, landscape

_FIELDS = ("name", "date", "company", "phone", "number", "amount", "department", "contact")


@family(columns=(1, 1, 1, 1, 2), kinds=(*passages.COMMON, "seal"))
def form(page: Draft) -> Program:
    rng, writer, columns = page.rng, page.writer, page.columns
    page.set_style(
        papers=(landscape(A4),) if columns == 2 else (A4, A4, LETTER, LEGAL, B5),
        margin=(46, 66),
        size=(12.5, 14.5),
        tints=(*CREAM, "#fffde8", "#f1f7fd"),
        rules=("grid", "grid", "banded"),
        bookish=0,
    )
    pen = pick_font(rng, writer.language, rng.choice(("hand", "hand", "mono")))
    page.add_css(f".entry{{font-family:{pen};color:{rng.choice(('#1a2f8a', '#111'))}}}")
    filled, width = rng.choice((0, 0.6, 0.95, 0.95)), page.column_width()
    above, below = furniture(
        page, writer.company(), writer.address(), headed=0.4, footed=0.4, pages=4
    )
    page.first_number = 1
    name = f"{writer.phrase(3)}{page.space}{writer.term('application_form')}"
    top = join(
        page.title(name[0].upper() + name[1:], size=1.6, look=rng.choice(("centre", "underline"))),
        page.text(page.labelled("number"), field_value(page, "number"), look="end"),
    )
    look = rng.choice(("", "solid", "washed", "underline"))
    ruled = page.chance(0.8 if page.chinese else 0.4)
    makers = {_grid: 5 if ruled else 0.3, _lines: 0.5 if ruled else 5, _ticks: 2, _register: 1.5}

    def part(page: Draft, width: float) -> Part:
        [make] = rng.choices([*makers], [*makers.values()])
        heading = passages.numeral(page, page.next_number("part")) + writer.heading()
        return join(page.title(heading, size=1, look=look), make(page, width, filled))

    sealed = page.chance(0.3, "seal")
    stamp = passages.seal(page, 112, "inset-inline-end:22%;bottom:0") if sealed else NOTHING
    signed = (_field(page, term, filled) for term in ("signature", "date"))
    declaration = page.text(writer.paragraph(140), look="small overline")
    end = box(
        declaration, row(*signed, look="even spaced"), stamp, css="position:relative;margin-top:1em"
    )
    room = columns * (page.height - 190)
    matter = passages.running(page, {part: 1}, width, room, _question)
    return page.finish(above, page.body(top, flow(matter, columns=columns), end), below)


def field_value(page: Draft, term: str) -> str:
    rng, writer = page.rng, page.writer
    match term:
        case "name" | "contact" | "signature":
            return writer.name()
        case "date":
            return writer.date()
        case "company":
            return writer.company()
        case "address":
            return writer.address()
        case "amount":
            return writer.money()
        case "phone":
            # After right-to-left letters, groups of digits would be shown last to first.
            between = rng.choice(("-", " ", "")) if writer.direction == "ltr" else ""
            return between.join(str(rng.randrange(least, 10 * least)) for least in (100, 100, 1000))
        case "number":
            return f"{''.join(rng.choices('ABCDFHKMNRSTX', k=2))}{rng.randint(10**5, 10**8)}"
    return writer.phrase(2)


def _field(page: Draft, term: str, filled: float) -> Part:
    label = page.labelled(term)
    if not page.chance(filled):
        return page.text(label, "_" * 14, css="padding-top:0.5em")
    value = field_value(page, term)
    written = Run(value, f'<span class="entry">{text_html(value)}</span>')
    return page.text(label, written, css="padding-top:0.5em;border-bottom:1px solid #666")


def _lines(page: Draft, width: float, filled: float) -> Part:
    terms = page.rng.sample(_FIELDS, page.rng.choice((2, 4, 6)))
    fields = [_field(page, term, filled) for term in terms]
    pairs = (group(row(*fields[n : n + 2], look="even")) for n in range(0, len(fields), 2))
    return join(*pairs, _field(page, "address", filled))


def _grid(page: Draft, width: float, filled: float) -> Part:
    rng, writer = page.rng, page.writer
    rows, stub = rng.randint(2, 4), int(width > 560 and page.chance(0.4))
    cells = [Cell(0, 0, writer.phrase(2), rowspan=rows + 1)] * stub

    def pair(row: int, column: int, term: str, span: int) -> list[Cell]:
        value = field_value(page, term) if page.chance(filled) else ""
        return [Cell(row, column, writer.term(term)), Cell(row, column + 1, value, colspan=span)]

    for place, term in enumerate(rng.sample(_FIELDS, 2 * rows)):
        cells += pair(place // 2, stub + place % 2 * 2, term, 1)
    cells += pair(rows, stub, rng.choice(("address", "note")), 3)
    page.add_css(".fields table{table-layout:fixed}.fields td.short{white-space:normal}")
    return _roomy(page, cells, head=0, look="fields")


def _register(page: Draft, width: float, filled: float) -> Part:
    terms = page.rng.sample(_FIELDS, 4 if width > 560 else 3)
    cells = [Cell(0, column, page.writer.term(term)) for column, term in enumerate(terms)]
    for line in range(1, page.rng.randint(3, 6)):
        used = line < 3 and page.chance(filled)
        values = (field_value(page, term) if used else "" for term in terms)
        cells += [Cell(line, column, value) for column, value in enumerate(values)]
    return _roomy(page, cells, head=1, look="")


def _roomy(page: Draft, cells: list[Cell], head: int, look: str) -> Part:
    """A table with rows deep enough to write in."""
    table = page.table(cells, head=head, look=f"centred {look}", css="--row:2.4em")
    return replace(table, pictured=0.8 * page.style.size * (cells[-1].row + 1))


def _ticks(page: Draft, width: float, filled: float) -> Part:
    return join(*(_question(page, width, filled) for _ in range(page.rng.randint(1, 3))))


def _question(page: Draft, width: float, filled: float = 0) -> Part:
    # Not a filled square, which Markdown readers take for a bullet and drop.
    empty, ticked = ("( )", "(x)") if lacking(page.style.font, "□☑") else ("□", "☑")
    chosen = page.rng.randrange(3) if page.chance(filled) else None
    options = (
        page.text(f"{ticked if n == chosen else empty} {page.writer.phrase(3)}") for n in range(3)
    )
    return group(page.text(page.writer.question()), row(*options, look="even"), look="spaced")
