from collections import Counter
from dataclasses import replace

import pytest

from pagemill.engine.document import Block
from pagemill.engine.formats.markdown import parse_markdown
from pagemill.engine.scoring.breakdown import Tally, break_down
from pagemill.engine.scoring.conventions import on_equal_terms
from pagemill.engine.scoring.documents import families
from pagemill.engine.scoring.faults import Element, find_faults
from pagemill.engine.scoring.pages import Truth

FIRST = "The harbour board agreed to dredge the northern channel before winter."
SECOND = "Pilots will be told a month ahead, and the ferry will use the old quay."
THIRD = "Fishing boats keep their berths but must leave by the southern mouth."
BODY = f"{FIRST}\n\n{SECOND}\n\n{THIRD}"
PIPES = "| Year | Tons |\n|--|--|\n| 2021 | 340 |\n| 2022 | 518 |"
FORMULA = r"v = \frac{d}{t} + \alpha x"


def table(*rows):
    cells = ("".join(c if c.startswith("<td") else f"<td>{c}</td>" for c in row) for row in rows)
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table>"


def faults(truth, pred, layer="", **known):
    page = Truth("a", (), parse_markdown(truth), {}, **known)
    fair = on_equal_terms(page, parse_markdown(pred), layer, pipes="<table" not in pred)
    return find_faults(page, fair)


def wrong(*pair, **known):
    elements = (e for each in faults(*pair, **known).differences for e in each.elements)
    return Counter(f"{e.component} {e.fault}" for e in elements if e.fault != "right")


@pytest.mark.parametrize(
    ("truth", "pred"),
    [
        ("FIGURE 1.5. A jacket.", "**Figure 1.5.** A jacket."),
        ("Name:", "Name: ____________"),
        ("Pilots 12", "Pilots . . . . . . . . 12"),
        ("Add 2 cmolc of H2O.1", "Add 2 cmol$_{c}$ of H₂O.<sup>1</sup>"),
        ("Take: · ropes · lamps", "Take:\n\n- ropes\n- lamps"),
        ("The nor-\nthern channel", "The northern channel"),
        (BODY, f"Harbour Board, 1921\n\n{BODY}\n\n17"),
        (BODY, f"{FIRST}\n\n![Logo of a ship]\n\n{SECOND}\n\n{THIRD}"),
        (BODY, f"{FIRST}\n\n![](a.png)\n\n0 20 40 Tons\n\n{PIPES}\n\n{SECOND}\n\n{THIRD}"),
        (r"$$\partialL=\alphax$$", r"$$\partial L = \alpha x$$"),
        (f"$${FORMULA}$$\n\n(4.1)", rf"$${FORMULA} \tag{{4.1}}$$"),
        (f"{FIRST}\n\n$${FORMULA}$$", f"{FIRST} ${FORMULA}$"),
        (f"Dues\n\n{PIPES}", "| Dues | Dues |\n|--|--|\n" + PIPES.replace("|--|--|\n", "")),
        (
            table(["<td colspan=2>Tons landed</td>"], ["2021", "340"]),
            "| Tons landed | Tons landed |\n|--|--|\n| 2021 | 340 |",
        ),
        (
            table(["Northern channel"], ["dredged in winter"])
            + table(["Southern mouth"], ["closed to pilots"]),
            table(
                ["Northern channel", "Southern mouth"], ["dredged in winter", "closed to pilots"]
            ),
        ),
        ("Add 10 \ufffdL of the dye.", "Add 10 μL of the dye."),
    ],
)
def test_a_convention_is_no_fault(truth, pred):
    assert wrong(truth, pred) == {}


@pytest.mark.parametrize(
    ("truth", "pred", "fault"),
    [
        (BODY, f"{FIRST}\n\n{THIRD}", "text omitted"),
        (BODY, BODY.replace("winter", "summer"), "text misread"),
        (BODY, f"{SECOND}\n\n{THIRD}\n\n{FIRST}", "order moved"),
        (BODY, f"{FIRST}\n\nIt rained for forty days.\n\n{SECOND}\n\n{THIRD}", "text inserted"),
        ("It holds 10² tons.", "It holds 102 tons.", "text misread"),
        ("The CO2 level", "The cO2 level", "text misread"),
        (PIPES, PIPES.replace("518", "999"), "table misread"),
        (PIPES, PIPES.rpartition("\n")[0], "table wrong structure"),
        (PIPES, "Year Tons 2021 340 2022 518", "table as text"),
        (f"{FIRST}\n\n$${FORMULA}$$", FIRST, "formula omitted"),
    ],
)
def test_a_fault_has_its_own_name(truth, pred, fault):
    assert wrong(truth, pred) == {fault: 1}


def test_extra_text_is_excused_only_where_the_page_may_print_it():
    extra = f"Harbour Board, 1921\n\n{BODY}"
    figure = {"annotated": True, "pictures": (Block("", "figure"),)}
    assert wrong(BODY, extra, annotated=True) == {"text inserted": 1}
    assert wrong(BODY, extra, extra, annotated=True) == wrong(BODY, extra, **figure) == {}
    assert wrong(BODY, BODY + "\n\nAnd so on, and so forth, for ever." * 40, **figure)


def test_only_the_words_that_differ_are_marked():
    pred = FIRST.replace("northern ", "").replace("winter", "wintor").replace("The", "**The** big")
    found = faults(FIRST, pred)
    ((truth,), (given,)) = found.differences[0].truth, found.differences[0].pred
    marked = [{text.strip(): mark for text, mark in side.runs if mark} for side in (truth, given)]
    assert marked == [
        {"northern": "omitted", "winter": "misread"},
        {"big": "inserted", "wintor": "misread"},
    ]
    assert found.edits == {"omitted": 8, "inserted": 3, "misread": 1}


def test_a_word_in_the_wrong_cell_is_marked():
    pred = PIPES.replace("2021 | 340", "2021 340 |")
    (shown,) = faults(PIPES, pred).differences[0].pred
    assert [text for text, mark in shown.all_runs if mark] == ["2021 340"]


def test_many_faults_in_one_document_are_not_significant():
    def tables(documents):
        def tally(n):
            elements = [Element("text", "right", 0)] * 10
            elements += [Element("table", "omitted", 1)] * 3 * (n < 6)
            family = str(n % documents if n < 6 else n)
            return Tally(str(n), family, tuple(elements), 0, Counter(), Counter())

        return break_down([tally(n) for n in range(30)]).rows[1]

    assert (tables(1).weak, tables(6).weak) == (False, True)
    assert (tables(1).wrong, tables(1).habit) == (1, "omitted")
    assert tables(6).interval == pytest.approx((0.025 ** (1 / 6), 1))


def test_pages_of_one_document_are_one_family():
    def page(id, text="", head="", **known):
        blocks = (Block("", "text", text or id), Block("", "header", head))
        return Truth(id, (), blocks, {}, **known)

    pairs = [
        (page("book_p0001"), page("book_p0007")),
        (page("flat", FIRST), page("photo", FIRST)),
        (page("x", head="Harbour Dues 3"), page("y", head="4 Harbour Dues")),
        (page("009", size=(8, 9)), page("010", size=(8, 9))),
        (page("m"), page("n", document="stated")),
    ]
    pages = [each for pair in pairs for each in pair]
    found = families([*pages, replace(page("012"), size=(8, 9))], {"m": "stated"})
    assert found[0:10:2] == found[1:10:2] and len(set(found)) == 6
