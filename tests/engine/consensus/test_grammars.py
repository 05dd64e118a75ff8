"""One page in the grammars of the production experts, voted on in every order of rank."""

import json
from itertools import permutations

import pytest

from pagemill.engine.consensus.ballots import cast_ballot
from pagemill.engine.consensus.rules import Vote
from pagemill.engine.consensus.vote import vote
from pagemill.engine.formats.crops import write_crops
from pagemill.engine.formats.markdown import block_markdown
from pagemill.engine.geometry import bounds

ADAPTERS = ("mineru", "paddleocr-vl", "dots")
PROSE = "The harbour board agreed to dredge the northern channel before winter, at a cost of"
TABLE = "<table><tr><td>Year</td><td>{}</td></tr><tr><td>2021</td><td>340</td></tr></table>"
# Each region's box, then what each adapter calls it and reads in it.
PAGE = {
    "header": ((50, 20, 400, 40), "header|Report", "header|Report", "Page-header|Report"),
    "text": (
        (50, 100, 950, 200),
        rf"text|{PROSE} \( x^{{2}} \).",
        f"text|{PROSE}  $ x^{{2}} $.",
        f"Text|{PROSE} $x^2$.",
    ),
    "figure": ((50, 220, 950, 400), "image|", "image|", "Picture|"),
    "caption": (
        (50, 410, 600, 430),
        "image_caption|Figure 1: The quay",
        "figure_title|Figure 1: The quay",
        "Caption|**Figure 1:** The quay",
    ),
    "formula": (
        (300, 450, 700, 490),
        r"equation|\[E = m c ^ {2} \tag {1}\]",
        "display_formula| $$ E=mc^{2} $$ ",
        r"Formula|$$E = mc^2 \quad (1)$$",
    ),
    "number": ((900, 460, 950, 480), "", "formula_number|(1)", ""),
    "table": (
        (50, 520, 950, 700),
        r"table|<fcel>Year<fcel>\(m^{2}\)<nl><fcel>2021<fcel>340<nl>",
        "table|" + TABLE.format(" $ m^{2} $"),
        "Table|" + TABLE.format("m<sup>2</sup>"),
    ),
    "footnote": (
        (50, 880, 950, 900),
        r"page_footnote|\(^{1}\) See the minutes.",
        "footnote| $ ^{1} $ See the minutes.",
        "Footnote|¹ See the minutes.",
    ),
    "footer": ((50, 950, 400, 970), "footer|Report", "footer|Report", "Page-footer|Report"),
    "page_number": ((900, 950, 950, 970), "page_number|7", "number|7", "Page-footer|7"),
}
KINDS = [name for name in PAGE if name != "number"]


def ballot(expert, page):
    rows = [(box, *read[expert].split("|")) for box, *read in page.values() if read[expert]]
    layout = "".join(
        f"<|box_start|>{' '.join(map(str, box))}<|box_end|><|ref_start|>{label}<|ref_end|>"
        for box, label, _ in rows
    )
    found = [{"block_label": k, "block_content": t, "block_bbox": box} for box, k, t in rows]
    replies = (
        write_crops(layout, {n: (row[2], "stop") for n, row in enumerate(rows)}),
        json.dumps({"width": 1000, "height": 1000, "parsing_res_list": found}),
        json.dumps(
            [{"bbox": [1.008 * x for x in b], "category": k, "text": t} for b, k, t in rows]
        ),
    )
    return cast_ballot(ADAPTERS[expert], ADAPTERS[expert], replies[expert], "stop", (1000, 1000))


def verdicts(*pages):
    ballots = [ballot(expert, page) for expert, page in enumerate(pages)]
    return [vote("p", ranked, Vote()) for ranked in permutations(ballots)]


def without(name):
    return {key: region for key, region in PAGE.items() if key != name}


@pytest.mark.parametrize(
    "pages",
    [
        (PAGE, PAGE, PAGE),
        (without("header"), PAGE, PAGE),
        (without("header"), without("footer"), PAGE),
        (without("footnote"), PAGE, PAGE),
        ({"footer": PAGE["footer"], **without("header"), "header": PAGE["header"]}, PAGE, PAGE),
        (PAGE | {"caption": ((50, 410, 600, 430), "footer|Figure 1: The quay")}, PAGE, PAGE),
        (PAGE | {"text": ((50, 80, 950, 219), PAGE["text"][1])}, PAGE, PAGE),
    ],
)
def test_the_page_is_accepted_whole_whoever_ranks_first(pages):
    for verdict in verdicts(*pages):
        blocks = {block.kind: block for block in verdict.blocks}
        assert (verdict.route, [block.kind for block in verdict.blocks]) == ("accept", KINDS)
        assert block_markdown(blocks["formula"]) == "$$\nE=mc^{2}\\tag{1}\n$$"
        assert block_markdown(blocks["footnote"]) == "$^{1}$ See the minutes."
        assert bounds(blocks["formula"].outline) == pytest.approx((300, 450, 950, 490))
        assert bounds(blocks["text"].outline) == pytest.approx((50, 100, 950, 200))


def test_a_footer_goes_last_although_list_items_have_no_outlines():
    items = "• Dredge the channel\n• Tell the pilots"
    region = ((50, 720, 950, 800), f"text|{items}", f"text|{items}", f"List-item|{items}")
    page = {"footer": PAGE["footer"], "text": PAGE["text"], "list": region}
    for verdict in verdicts(page, page, page):
        assert verdict.blocks[-1].kind == "footer"


def test_a_number_below_a_formula_is_not_its_tag():
    page = {"a": ((300, 450, 700, 490), "equation|x=1"), "b": ((50, 520, 90, 540), "text|(2)")}
    assert [block.text for block in ballot(0, page).blocks] == ["x=1", "(2)"]
