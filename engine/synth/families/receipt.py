"""Till receipts and invoices. Their sums add up."""

from pagemill.engine.document import Block, Cell
from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.drawn import Drawn
from pagemill.engine.synth.families import passages
from pagemill.engine.synth.families.family import family
from pagemill.engine.synth.families.form import field_value
from pagemill.engine.synth.families.furniture import furniture
from pagemill.engine.synth.markup import bold
from pagemill.engine.synth.parts import NOTHING, Part, box, flow, join, row
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.styles import A4, B5, BLACK, BRIGHT, LETTER, SOBER


@family(kinds=("title", "text", "table", "seal", "header", "footer", "page_number"))
def receipt(page: Draft) -> Program:
    if page.needs <= {"title", "text", "table"} and page.chance(0.45):
        return _till(page)
    return _invoice(page)


def _till(page: Draft) -> Program:
    rng, writer, count = page.rng, page.writer, page.rng.randint(3, 14)
    page.set_style(
        papers=((rng.randint(330, 390), 490 + 21 * count),),
        margin=(16, 24),
        size=(12, 13.5),
        faces=("mono", "mono", "sans"),
        title_faces=("mono", "sans"),
        accents=BLACK,
        tints=("#ffffff", "#fbfaf5", "#f4f4f1"),
        rules=("none", "none", "underhead"),
        leading=(1.2, 1.3),
        bookish=0,
    )
    rule = box(css=f"margin-block:0.5em;border-top:1px {rng.choice(('dashed', 'solid', 'dotted'))}")
    time = f"{rng.randint(7, 22):02}:{rng.randint(0, 59):02}"
    parts = (
        page.title(writer.company(), size=1.3, look="centre"),
        page.text(writer.address(), look="centre tight"),
        _entry(page, "phone", "centre"),
        rule,
        _entry(page, "number"),
        row(page.text(page.labelled("date"), writer.date()), page.text(time)),
        rule,
        page.table(_bill(page, count, till=True), look="totalled", css="--head:400;--pad:0.15em"),
        rule,
        page.text(page.labelled("cashier"), writer.name(), look="tight"),
        page.text(writer.term("thank_you"), look="centre strong spaced"),
        _barcode(page),
        *(page.text(writer.sentence(), look="centre small") for _ in range(3)),
    )
    return page.finish(page.body(flow(*parts)))


def _invoice(page: Draft) -> Program:
    rng, writer = page.rng, page.writer
    style = page.set_style(
        papers=(A4, A4, LETTER, B5, (940, 720)),
        margin=(48, 68),
        size=(12.5, 14.5),
        faces=("sans", "sans", "serif"),
        title_faces=("sans", "serif", "display"),
        accents=BRIGHT + SOBER,
        rules=("grid", "striped", "rows", "banded", "uprights", "underhead"),
        bookish=0,
    )
    seller = writer.company()
    above, below = furniture(page, seller, writer.address(), headed=0.1, footed=0.6, pages=2)
    details = box(_entry(page, "number"), _entry(page, "date"), css="flex:none")
    if page.chance(0.7 if page.chinese else 0.2):
        title = page.title(writer.term("invoice"), size=2, look="centre underline")
        top = join(title, row(page.text(seller, look="strong"), details))
    else:
        title = page.title(writer.term("invoice"), size=2.4, look=rng.choice(("", "solid")))
        top = row(box(title, page.text(seller, look="strong")), details, look="middle")
    frame = rng.choice(("spaced", "framed", "washed"))
    sides = _party(page, "seller", seller, frame), _party(page, "buyer", writer.company(), frame)
    count = int((page.height - 520) / (style.size * 2.2) * rng.uniform(0.7, 1))
    bill = page.table(_bill(page, max(count - 2, 2)), look="totalled spaced", css="--pad:0.45em")
    terms = (page.text(writer.paragraph(170), look="small") for _ in range(4))
    sealed = page.chance(0.7 if page.chinese else 0.2, "seal")
    stamp = (
        passages.seal(page, 128, "inset-inline-end:26%;bottom:-14px", seller) if sealed else NOTHING
    )
    signed = (page.text(page.labelled(t), writer.name()) for t in ("prepared_by", "approved_by"))
    end = box(row(*signed, look="even overline spaced"), stamp, css="position:relative")
    matter = flow(bill, page.title(writer.term("note"), size=1), *terms)
    parties = row(*sides, look="even", css="margin-block:0.8em")
    return page.finish(above, page.body(top, parties, matter, end), below)


def _entry(page: Draft, term: str, look: str = "") -> Part:
    return page.text(page.labelled(term), field_value(page, term), look=f"tight {look}")


def _party(page: Draft, term: str, company: str, look: str) -> Part:
    name = page.text(bold(page.labelled(term)), company, look="tight")
    return box(name, *(_entry(page, each) for each in ("address", "contact", "phone")), look=look)


def _bill(page: Draft, count: int, till: bool = False) -> list[Cell]:
    rng, term = page.rng, page.writer.term
    numbered = not till and page.chance(0.5)
    heads = ["#"] * numbered + [term(key) for key in ("item", "quantity", "price", "amount")]
    lines, subtotal = [heads], 0
    for number in range(1, count + 1):
        quantity = rng.choice((1, 1, 1, 2, 3) if till else (1, 2, 4, 5, 10, 24, 60))
        cents = rng.randint(50, 4000 if till else 90000)
        subtotal += quantity * cents
        name = page.writer.phrase(2 if till else 4)
        sums = [str(quantity), _sum(cents), _sum(quantity * cents)]
        lines.append([str(number)] * numbered + [name[0].upper() + name[1:], *sums])
    cells = [Cell(r, c, text) for r, line in enumerate(lines) for c, text in enumerate(line)]
    rate, last = rng.choice((3, 5, 6, 9, 13, 20)), len(heads) - 1
    tax = (subtotal * rate + 50) // 100
    totals = {term("subtotal"): subtotal, f"{term('tax')} {rate}%": tax}
    for line, (name, cents) in enumerate([*totals.items(), (term("total"), subtotal + tax)]):
        cells.append(Cell(len(lines) + line, 0, name, colspan=last))
        cells.append(Cell(len(lines) + line, last, _sum(cents)))
    return cells


def _sum(cents: int) -> str:
    return f"{cents // 100:,}.{cents % 100:02}"


def _barcode(page: Draft) -> Part:
    bars = "".join(f"M{x} 0h{page.rng.randint(1, 4)}v40H{x}z" for x in range(0, 200, 5))
    svg = f'<svg width="200" height="40"><path d="{bars}"/></svg>'
    return page.picture(Drawn(Block("", "figure"), svg), 200, 40, css="margin-bottom:0.6em")
