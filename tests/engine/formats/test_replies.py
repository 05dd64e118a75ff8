import json

import pytest

from pagemill.engine.document import Block, Cell
from pagemill.engine.formats.doctags import parse_doctags
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.formats.ocr import parse_rapidocr
from pagemill.engine.formats.otsl import parse_otsl
from pagemill.engine.geometry import Box


def at(top):
    return f"<loc_50><loc_{top}><loc_450><loc_{top + 20}>"


def test_doctags_become_blocks_in_printed_order():
    reply = (
        f"<doctag><section_header_level_1>{at(10)}Costs  & <b></section_header_level_1>\n"
        f"<otsl>{at(100)}<ched>A<lcel><nl><fcel>1 < 2<ecel><nl>"
        f"<caption>{at(70)}Table 1</caption></otsl>"
        f"<unordered_list><list_item>{at(200)}• first</list_item></unordered_list>"
        f"<formula>{at(250)}x ^ 2</formula><code>{at(300)}<_Python_>if a:\n    b</code></doctag>"
    )
    blocks = parse_doctags(reply, 1000, 2000)
    assert blocks[0].outline == Box(100, 40, 900, 120).outline
    assert write_markdown(blocks) == (
        "# Costs \\& \\<b>\n\nTable 1\n\n"
        '<table><tr><td colspan="2">A</td></tr><tr><td>1 &lt; 2</td><td></td></tr></table>\n\n'
        "- first\n\n$$\nx ^ 2\n$$\n\n```python\nif a:\n    b\n```"
    )


@pytest.mark.parametrize(
    "reply",
    [
        f"<doctag><text>{at(10)}never closed",
        f"<doctag><text>{at(10)}one<text>{at(40)}two</text>",
        f"<doctag><new_tag>{at(10)}words</new_tag>",
        f"{at(10)}the special tokens were dropped",
        "<doctag><text><loc_9><loc_9><loc_9><loc_9>no box</text>",
    ],
)
def test_doctags_that_would_lose_text_are_refused(reply):
    with pytest.raises(ValueError):
        parse_doctags(reply, 100, 100)


def test_recorded_doctags_parse(shared):
    folder = shared / "expert-replies/granite-docling"
    kinds = {
        p.stem: [b.kind for b in parse_doctags(p.read_text(), 500, 500)]
        for p in folder.glob("*.dt")
    }
    assert kinds["chart"] == ["header", "chart"]
    assert (kinds["tables"].count("table"), kinds["formulas"].count("formula")) == (3, 3)
    assert kinds["picture_list"][2:4] == ["caption", "figure"]


def test_otsl_keeps_spans_in_both_directions():
    cells = parse_otsl("<fcel>a<lcel><fcel>b<nl><ucel><xcel><ecel><nl>")
    assert cells == (Cell(0, 0, "a", 2, 2), Cell(0, 2, "b"), Cell(1, 2, ""))


@pytest.mark.parametrize(
    "otsl",
    [
        "",
        "<fcel>a<nl><fcel>b<fcel>c<nl>",
        "<lcel><fcel>a<nl>",
        "<fcel>a<lcel><nl><ucel><fcel>b<nl>",
    ],
)
def test_a_broken_grid_is_not_padded(otsl):
    with pytest.raises(ValueError):
        parse_otsl(otsl)


def test_rapidocr_lines_are_read_column_by_column():
    lines = [("title", Box(0, 0, 400, 20))]
    for top in (40, 60, 110):  # the paragraph breaks of both columns line up
        lines += [
            (f"L{top}", Box(0, top, 190, top + 18)),
            (f"R{top}", Box(210, top, 400, top + 18)),
        ]
    reply = json.dumps([{"text": text, "box": box.outline} for text, box in lines])
    assert " ".join(b.text for b in parse_rapidocr(reply)) == "title L40 L60 L110 R40 R60 R110"


def test_prices_are_not_maths_and_prose_is_not_markup():
    assert INLINE_MATHS.findall("from $5 to $6, or $5-$6, where $x_1$ is") == ["x_1"]
    assert write_markdown([Block("a", "text", "# of items")]) == "\\# of items"
    assert write_markdown([Block("a", "code", "```")]) == "````\n```\n````"
