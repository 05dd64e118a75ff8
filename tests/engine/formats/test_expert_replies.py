import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagemill.engine.formats.contents import printed_text, region_blocks
from pagemill.engine.formats.crops import write_crops
from pagemill.engine.formats.dots import seen_size
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.formats.replies import parse_reply
from pagemill.engine.geometry import Box

SIZE = 1120, 1400  # whole patches for dots
HTML = '<table><tr><th colspan="2">A</th></tr><tr><td>$x^2$</td><td>$ 5</td></tr></table>'
OTSL = r"<fcel>A<lcel><nl><fcel>\(x^2\)<fcel>$ 5<nl>"


def crops(*regions, adapter="mineru"):
    """Each region is a label, a box on the grid and its crop's reply, if it is read."""
    line = "<|box_start|>{1}<|box_end|><|ref_start|>{0}<|ref_end|><|rotate_up|>"
    line = line if adapter == "mineru" else "<box:{1}><label:{0}><up>"
    layout = "\n".join(line.format(*region) for region in regions) + "<|im_end|>"
    return write_crops(layout, {n: (r[2], "stop") for n, r in enumerate(regions) if len(r) > 2})


def paddle(*blocks):
    rows = [{"block_label": a, "block_bbox": b, "block_content": c} for a, b, c in blocks]
    page = {"prunedResult": {"width": 1000, "height": 1000, "parsing_res_list": rows}}
    return json.dumps({"errorCode": 0, "result": {"layoutParsingResults": [page]}})


def dots(*elements):
    return json.dumps([{"category": a, "bbox": b, "text": c} for a, b, c in elements])


def read(adapter, reply):
    return [(block.kind, block.text) for block in parse_reply(adapter, reply, *SIZE)]


def one_page(adapter):
    rows = [
        ("header", "header", "Page-header", "Annual report"),
        ("title", "doc_title", "Title", "Costs", "Costs", "# Costs"),
        ("text", "text", "Text", r"Let \(a_1\) be.", "Let  $ a_1 $ be.", "Let $a_1$ **be**."),
        ("list_item", "text", "List-item", "• one", "• one", "* one"),
        ("equation", "display_formula", "Formula", r"\[x=1\]", " $$ x=1 $$ ", "$$\nx=1\n$$"),
        ("table_caption", "figure_title", "Caption", "Table 1"),
        ("table", "table", "Table", OTSL, HTML.replace("$x^2$", " $ x^2 $"), HTML),
        ("image", "image", "Picture", ""),
        ("page_footnote", "footnote", "Footnote", "* Estimated"),
        ("footer", "footer", "Page-footer", "Acme"),
        ("page_number", "number", "Page-footer", "12"),
    ]
    column = {"paddleocr-vl": 1, "dots": 2}.get(adapter, 0)
    x, y = (1.12, 1.4) if adapter == "dots" else (1, 1)
    parts = [
        (row[column], [100 * x, n * 50 * y, 900 * x, (n * 50 + 25) * y], (row[3:] * 3)[column])
        for n, row in enumerate(rows)
    ]
    if column:
        return (dots if adapter == "dots" else paddle)(*parts)
    return crops(*((a, " ".join(map(str, b)), c) for a, b, c in parts), adapter=adapter)


@pytest.mark.parametrize("adapter", ["mineru", "navidc", "paddleocr-vl", "dots"])
def test_one_page_gives_the_same_blocks_in_every_dialect(adapter):
    blocks = parse_reply(adapter, one_page(adapter), *SIZE)
    kinds = "header title text list formula caption table figure footnote footer page_number"
    assert [block.kind for block in blocks] == kinds.split()
    assert write_markdown(blocks) == (
        "Annual report\n\n# Costs\n\nLet $a_1$ be.\n\n- one\n\n$$\nx=1\n$$\n\nTable 1\n\n"
        '<table><tr><td colspan="2">A</td></tr><tr><td>$x^2$</td><td>$ 5</td></tr></table>\n\n'
        "\\* Estimated\n\nAcme\n\n12"
    )
    assert sum(blocks[1].outline, ()) == pytest.approx(sum(Box(112, 70, 1008, 105).outline, ()))


@pytest.mark.parametrize(
    ("adapter", "reply"),
    [
        ("mineru", crops(("novelty", "1 1 90 90", "words"))),
        ("navidc", crops(("novelty", "1 1 90 90", "words"), adapter="navidc")),
        ("paddleocr-vl", paddle(("novelty", [1, 1, 90, 90], "words"))),
        ("dots", dots(("Novelty", [1, 1, 90, 90], "words"))),
    ],
)
def test_an_unknown_category_keeps_its_text(adapter, reply):
    assert read(adapter, reply) == [("text", "words")]


@pytest.mark.parametrize(
    ("adapter", "reply", "reason"),
    [
        ("mineru", "plain text", "not a layout"),
        ("mineru", write_crops("100 100 200 200text", {}), "no region"),
        ("mineru", crops(("text", "1 1 90 90")), "never read"),
        ("mineru", crops(("text", "1 1 90 90", "a")).replace('"stop"}', '"length"}'), "length"),
        ("mineru", crops(("text", "1 1 1 90", "a")), "empty box"),
        ("mineru", crops(*[("image", "1 1 9 9")] * 1001), "more than"),
        ("navidc", crops(("text", "1 1 90 1900", "a"), adapter="navidc"), "on the grid"),
        ("paddleocr-vl", '{"errorCode": 500, "errorMsg": "Broken"}', "Broken"),
        ("paddleocr-vl", "[]", "not a reply"),
        ("paddleocr-vl", '{"width": 1, "height": 1}', "parsing_res_list"),
        ("paddleocr-vl", paddle(("display_formula", [1, 1, 9, 9], r"\[a+")), "never closed"),
        ("dots", dots(("Text", [1, 1, 9, 9], "a"))[:-1], "never closed"),
        ("dots", dots(("Text", [1, 1, 9, 9], None)), "no text"),
        ("dots", dots(("Text", [5000, 1, 6000, 9], "a")), "off the page"),
        ("dots", '{"text": "a"}', "not a list"),
        ("markdown", "<think>Let me see", "never closed"),
        ("markdown", "```markdown\nHalf", "never closed"),
        ("markdown", "---\nprimary_language: en\nWords", "never closed"),
        ("markdown", "---\nis_rotation_valid: False\n---\nsdroW", "turned"),
    ],
)
def test_a_broken_reply_is_refused_with_the_reason(adapter, reply, reason):
    with pytest.raises(ValueError, match=reason):
        parse_reply(adapter, reply, *SIZE)


def test_no_content_is_in_two_blocks_and_none_is_lost():
    reply = crops(
        ("list", "100 100 900 200"),
        ("text", "100 100 900 150", "first"),
        ("text", "100 150 900 200", "second"),
        ("text", "100 150 900 201"),
        ("inline_formula", "200 160 300 190"),
        ("table", "100 300 900 400", "<fcel>a<nl>"),
        ("text", "150 310 300 340"),
        ("equation_block", "100 500 900 600", "x"),
        ("list", "100 700 900 800", "1. a\nb\n2. c"),
        ("header", "100 900 200 950", "[Non-Text]"),
    )
    assert read("mineru", reply) == [
        ("list", "first"),
        ("list", "second"),
        ("table", ""),
        ("formula", "x"),
        ("list", "1. a b"),
        ("list", "2. c"),
        ("figure", ""),
    ]
    assert parse_reply("mineru", reply, *SIZE)[4].outline == ()


def test_a_number_joins_the_formula_of_its_own_column():
    reply = paddle(
        ("display_formula", [100, 100, 200, 140], "$$a$$"),
        ("formula_number", [450, 110, 490, 130], "(1)"),
        ("text", [100, 200, 490, 300], "so"),
        ("display_formula", [510, 100, 800, 140], "$$b$$"),
        ("formula_number", [900, 700, 950, 720], "(9)"),
    )
    assert read("paddleocr-vl", reply) == [
        ("formula", r"a \tag{1}"),
        ("text", "so"),
        ("formula", "b"),
        ("text", "(9)"),
    ]


@pytest.mark.parametrize(
    "table", ["", "words", "<fcel>a<nl><fcel>b<fcel>c<nl>", "lost<fcel>a<nl>", "<table><tr><td>a"]
)
def test_a_broken_table_has_no_cells(table):
    assert [(b.kind, b.cells) for b in region_blocks("table", table, ())] == [("table", ())]


@pytest.mark.parametrize(
    "text",
    ["__init__ and *args*", "from $5 to $6 a_b_", r"C:\dir\.x [a](b) `c` ~~d~~", "a < b & c"],
)
def test_the_text_of_a_crop_is_not_markdown(text):
    assert printed_text(text) == text


def test_prices_survive_paddles_padded_maths():
    reply = paddle(("text", [1, 1, 9, 9], "pay $ 5 or $ 6 for ( $ 2x $)"))
    assert read("paddleocr-vl", reply) == [("text", "pay $ 5 or $ 6 for ($2x$)")]


FRONT = "---\nprimary_language: en\nis_rotation_valid: True\nrotation_correction: 0\n---\n"


@pytest.mark.parametrize(
    "wrapper",
    ["{}", "```markdown\n{}\n```", "```\n{}\n```", "<think>a\nb</think>{}", "a\n</think>\n\n{}"],
)
@pytest.mark.parametrize("front", ["", FRONT])
def test_what_wraps_a_page_of_markdown_is_not_on_it(wrapper, front):
    reply = wrapper.format(front + "# Costs\n\nWords")
    assert read("markdown", reply) == [("title", "Costs"), ("text", "Words")]


def test_what_only_looks_like_a_wrapper_stays():
    assert read("markdown", "```python\nx\n```") == [("code", "x")]
    assert read("markdown", "```\na\n```\nb\n```\nc\n```")[1] == ("text", "b")
    assert read("markdown", "```markdown\nb\n```c\nx\n```\n```") == [("text", "b"), ("code", "x")]
    assert "Name: Ann" in read("markdown", "---\nName: Ann\n---\nWords")[0][1]


def test_dots_sees_whole_patches_within_its_limits():
    assert seen_size(1240, 1754) == (1232, 1764)
    assert seen_size(6000, 8000) == (2884, 3864)
    assert seen_size(20, 20) == (56, 56)


PIECES = ["$", "$$", r"\[", r"\]", r"\(", r"\)", "\\", "\n", " ", "(1)", "• ", "a", "```", "---"]
PIECES += ["<fcel>", "<nl>", "<table>", "<td>", "</table>", "<think>", "</think>", "#"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_content_parses_or_raises_value_error(content):
    labels = ["text", "table", "code", "equation", "display_formula", "formula_number", "Formula"]
    for adapter, reply in [
        ("mineru", crops(*((each, f"{n}0 1 {n}9 90", content) for n, each in enumerate(labels)))),
        ("paddleocr-vl", paddle(*((each, [1, 1, 9, 9], content) for each in labels))),
        ("dots", dots(*((each, [1, 1, 9, 9], content) for each in labels))),
        ("markdown", content),
    ]:
        try:
            write_markdown(parse_reply(adapter, reply, *SIZE))
        except ValueError as error:
            assert str(error)


def recorded(path):
    """The adapter, and the stored reply that a recorded file is, or is a part of."""
    text = path.read_text()
    match path.parent.name, path.stem:
        case "mineru2.5", "layout_raw":
            return "mineru", write_crops(text, dict.fromkeys(range(6), ("words", "stop")))
        case "navidc-ocr", stem:
            return "navidc", crops((stem.split("_")[0], "1 1 900 900", text), adapter="navidc")
        case folder, _:
            names = {"mineru2.5": "mineru", "dots-ocr": "dots", "olmocr": "markdown"}
            return names.get(folder, folder), text


def test_every_recorded_reply_parses_or_is_refused_for_its_reason(shared):
    refused = {
        "page_list": "the list is never closed",
        "blocks_doc_excerpt": "not a layout",  # the output of MinerU's client, not of its model
    }
    parsed = {}
    for path in sorted((shared / "expert-replies").glob("*/*")):
        without_adapter = path.parent.name in ("deepseek-ocr", "glm-ocr")
        if without_adapter or path.name.startswith(("SOURCES", "prompt")):
            continue
        if path.stem in refused:
            with pytest.raises(ValueError, match=refused[path.stem]):
                parse_reply(*recorded(path), *SIZE)
        else:
            parsed[path.stem] = parse_reply(*recorded(path), *SIZE)
            assert parsed[path.stem], path
    assert len(parsed) >= 10
    assert [block.kind for block in parsed["layout_raw"]][2::3] == ["title", "page_number"]
    assert max(cell.rowspan for cell in parsed["table_otsl"][0].cells) == 4
    page = parsed["pipeline_1.6_pruned_result"]
    kinds = "header title text text table caption title list list"
    assert [block.kind for block in page] == kinds.split()
    assert (page[1].text, page[5].text[:8], len(page[4].cells)) == (
        "Quarterly Metrics",
        "Table 1.",
        12,
    )

    closed = (shared / "expert-replies/dots-ocr/page_list.txt").read_text() + "]"
    assert {kind for kind, _ in read("dots", closed)} == {"title", "text", "list"}
