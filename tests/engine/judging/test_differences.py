from dataclasses import replace

import pytest

from pagemill.engine.document import Block
from pagemill.engine.formats.markdown import parse_markdown
from pagemill.engine.geometry import Box
from pagemill.engine.judging.differences import findings
from pagemill.engine.judging.labels import CRITERIA, Label, layout_label

TABLE = "|Port|2021|2022|\n|-|-|-|\n|North|12|15|\n|South|9|-|"
CODE = "```\nif a:\n    b\nc\n```"


def errors(truth, label, broken=False):
    if isinstance(truth, str):
        truth, label = Label(parse_markdown(truth)), Label(parse_markdown(label))
    found = findings(truth, label, broken)
    assert tuple(finding.criterion for finding in found) == CRITERIA[label.subject]
    return {criterion: error for criterion, error in found if error}


@pytest.mark.parametrize(
    ("truth", "label"),
    [
        ("It’s 10 m² — “ﬁne”", 'It\'s 10 $m^{2}$ - "fine"'),
        ("an exam-ple of 港口 吞吐", "an example of 港口吞吐"),
        ("one two\n\nthree", "one two three"),
        (r"$$\dfrac12 \leq \left( x_{i}^{2} \right)$$", r"$$\frac{1}{2}\le(x^2_i)$$"),
        (r"$$\begin{pmatrix}a&b\end{pmatrix}$$", r"$$(\begin{array}{cc}a&b\end{array})$$"),
        (r"$$\operatorname*{max} f^{\prime} \tag{2}$$", "$$\\max f'$$\n\n(2)"),
        ("<table><tr><td colspan=2>a<tr><td colspan=2>½</table>", "|a|\n|-|\n|½|"),
        (CODE, CODE.replace("    ", "  ")),
    ],
)
def test_another_spelling_is_no_error(truth, label):
    assert errors(truth, label) == errors(label, truth) == {}


@pytest.mark.parametrize(
    ("truth", "label", "criterion", "error"),
    [
        ("3 of 5 boats", "5 of 5 boats", "characters", '"5 of" should be "3 of"'),
        ("so $a-b$ is", "so $ab$ is", "characters", '"ab" should be "a-b"'),
        ("the old ferry sails", "the sails", "completeness", 'lacks "old ferry"'),
        ("red green blue", "green red blue", "characters", '"green" is out of order'),
        ("# Ports", "Ports", "class", "is title, not text"),
        ("$$x+1$$", "x+1", "class", "is formula, not text"),
        (CODE, CODE.replace("\nc", "\n    c"), "characters", "line 3 is wrongly indented"),
        (r"$$\alpha + 1$$", "$$a + 1$$", "symbols", '"a" should be "\\alpha"'),
        ("$$x^2$$", "$$x_2$$", "structure", '"_" should be "^"'),
        (r"$$\mathbf{x}$$", "$$x$$", "symbols", "a symbol is in the wrong typeface"),
        (r"$$\frac{a}{b}$$", r"$$\frac{a}{b$$", "syntax", 'unmatched "{"'),
        (TABLE, TABLE.replace("|North|12|15|\n", ""), "grid", "row 2 is missing"),
        (TABLE, TABLE.replace("12|15", "15|12"), "cells", '"15" does not belong in row 2 column 2'),
        (TABLE, TABLE.replace("15", "16"), "content", 'row 2 column 3: "16" should be "15"'),
        (TABLE, TABLE.replace("9|-", "9| "), "content", 'row 3 column 3: lacks "-"'),
        (
            "<table><tr><td colspan=2>a<tr><td>b<td>c</table>",
            "|a| |\n|-|-|\n|b|c|",
            "cells",
            "row 1 column 1 is 1 wide, not 2",
        ),
    ],
)
def test_an_error_is_named_under_its_criterion_alone(truth, label, criterion, error):
    assert errors(truth, label) == {criterion: error}


def test_what_only_katex_finds_is_an_error():
    assert errors(r"$$\foo$$", r"$$\foo$$", broken=True) == {"syntax": "does not compile"}
    assert errors("a $x^2$", "a $x^2$", broken=True) == {"characters": "its maths does not compile"}


def test_a_layout_may_differ_by_margins_and_by_where_it_lists_a_header():
    def block(kind, top, bottom, grown=0):
        return Block("", kind, outline=Box(100 - grown, top - grown, 900, bottom + grown).outline)

    def against(*blocks):
        return errors(layout_label([head, a, b], 1000, 1000), layout_label(blocks, 1000, 1000))

    head, a, b = block("header", 10, 40), block("text", 100, 300), block("text", 320, 600)
    assert against(block("list", 100, 300, 6), replace(b, rotation=358), head) == {}
    assert against(head, b, a) == {"order": "box 3 should come before box 2"}
    assert against(a, b) == {"coverage": "no box for the header at the top"}
    assert against(head, block("text", 100, 600)) == {"grouping": "box 2 merges 2 regions"}
    assert against(head, a, block("text", 350, 630)) == {"position": "box 3 is shifted down"}
    assert against(head, block("text", 100, 420), b) == {"position": "box 2 overlaps box 3"}
    assert list(against()) == ["coverage"]
