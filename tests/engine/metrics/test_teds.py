import json
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.engine.document import Cell
from pagemill.engine.formats.tables import parse_html_table
from pagemill.engine.metrics.ned import ned
from pagemill.engine.metrics.teds import grid_teds, normalise_omnidocbench_table, teds
from pagemill.engine.metrics.teds_markup import markup_forest
from pagemill.engine.metrics.tree_distance import Forest, forest_distance

PROTOCOLS = ["strict", "omnidocbench", "pubtabnet"]
WORDS = st.text("ab", max_size=3)
FORESTS = st.recursive(
    st.just(()),
    lambda below: st.lists(st.tuples(st.sampled_from("xy"), WORDS, below), max_size=4).map(tuple),
    max_leaves=12,
)
SOUP = st.lists(
    st.sampled_from(
        [
            *("<tr>", "</tr>", "<td>", "</td>", "<th rowspan=2>", "<td colspan='0'>", "<table>"),
            *("<sup>", "</sup>", "<math>", "<!--", "<", "&", "$", "\\", "{", "a", " ", "\ud800"),
        ]
    ),
    max_size=20,
).map(lambda parts: "<table>" + "".join(parts))


def table(*rows):
    cells = ("".join(f"<td>{text}</td>" for text in row) for row in rows)
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table>"


@cache
def by_definition(a, b):
    if not a or not b:
        return sum(1 + by_definition(below, ()) for _, _, below in a + b)
    (label, text, below), (other_label, other_text, other_below) = a[-1], b[-1]
    rename = ned(text, other_text) if label == other_label else 1
    return min(
        1 + by_definition(a[:-1] + below, b),
        1 + by_definition(a, b[:-1] + other_below),
        rename + by_definition(a[:-1], b[:-1]) + by_definition(below, other_below),
    )


def flatten(trees, forest):
    for label, text, below in trees:
        first = len(forest.sizes)
        flatten(below, forest)
        forest.labels.append(label)
        forest.contents.append(text)
        forest.sizes.append(len(forest.sizes) - first + 1)
    return forest


@settings(max_examples=300)
@given(FORESTS, FORESTS)
def test_the_distance_is_exact_on_any_shape(a, b):
    forests = flatten(a, Forest([], [], [])), flatten(b, Forest([], [], []))
    assert forest_distance(*forests) == pytest.approx(by_definition(a, b))


def test_a_shifted_column_is_not_scored_cell_by_cell():
    truth, pred = (
        table(*([chr(0x4E00 + n)] for n in range(200))),
        table(["x"], *([chr(0x4E00 + n)] for n in range(199))),
    )
    assert teds(truth, pred) == pytest.approx(1 - 4 / 400)


@pytest.mark.parametrize(
    ("protocol", "key"), [("omnidocbench", "omnidocbench_1_6"), ("pubtabnet", "pubtabnet")]
)
def test_every_reference_value_is_reproduced(shared, protocol, key):
    lines = (shared / "benchmarks/oracles/teds.jsonl").read_text(encoding="utf-8").splitlines()
    cases = [case for case in map(json.loads, lines) if case.get(key)]
    assert len(cases) > 30
    for case in cases:
        for name in ("teds", "teds_s"):
            expected = 0 if isinstance(case[key][name], str) else case[key][name]
            score = teds(case["gt"], case["pred"], structure_only=name != "teds", protocol=protocol)
            assert score == pytest.approx(expected, abs=1e-6), case["id"]


def test_omnidocbench_normalisation():
    html = (
        "x<table border=1>\n  <thead><TR><th rowspan=2 class=h colspan='3'> １２ </th></tr>"
        r"</thead><tbody><tr><td><span>$ \alpha $</span><br>x <sup>-</sup></td>"
        '<td style="a:b">R&amp;D</td><td><math alttext="y"><mi>z</mi></math> cut'
    )
    assert normalise_omnidocbench_table(html) == (
        '<html><body><table border="1" ><tr><td colspan="3" rowspan="2">12</td></tr>'
        "<tr><td>α<br/>x—</td><td>R&D</td><td>ycut</td></tr></table></body></html>"
    )
    assert normalise_omnidocbench_table("| a |\n|---|") == ""


@given(st.lists(st.lists(st.sampled_from(["", "a b", "1>0<br>中", "<b>a</b><i></i>"]), max_size=3)))
def test_regular_tables_are_read_as_lxml_reads_them(rows):
    document = normalise_omnidocbench_table(table(*rows).replace("<td>a", "<td rowspan=2>a"))
    assert markup_forest(document) == markup_forest(document + "\n")


def test_the_references_keep_their_faults_and_strict_does_not():
    def scores(truth, pred):
        return [teds(truth, pred, protocol=protocol) for protocol in PROTOCOLS]

    assert scores(table("aaaaaa"), table("b", "b", "b")) == pytest.approx([0, -3 / 7, -3 / 7])
    assert scores("<table><tr><th>a", "<table><tr><th>b") == [0.5, 0.5, 1]
    assert scores(table(["10<sup>2</sup>"]), table(["102"]))[:2] == [0.875, 1]
    assert scores("<table></table>", "<table></table>") == [1, 0, 0]
    assert scores(table("a"), "<table><tr><td colspan=x>a") == [1, 0, 0]
    assert scores(table("a"), "a") == scores("", "") == [0, 0, 0]


@pytest.mark.parametrize(
    "spellings",
    [
        ("10<sup>2</sup>", "10$^{2}$", "10²", "$10^2$", r"\( 1 0 ^ { 2 } \)"),
        ("m s<sup>−12</sup>", "m s⁻¹²", r"$\text{m s}^{-12}$", "m s<sup>-</sup><sup>12</sup>"),
        ("H<sub>2</sub>O", "H₂O", r"$\mathrm{H_2O}$"),
        ("-5 ± 1", "−5±1", r"-5$\pm$1", r"–5 $ \pm $ 1"),
        ("a &amp; b c", "<b>a</b>&nbsp;&#38;\n<i>b</i><br/>c"),
        ("高原沟壑（5%）", "高原<br>沟壑(5%)", r"高原沟壑($5\%$)"),
        ("5 °C", r"$5^\circ$C", "5℃"),
        ("$5<sup>a</sup>", "$5ᵃ"),
        (r"$\frac12\alpha$", r"$\dfrac{1}{2}$ α"),
    ],
)
def test_strict_is_blind_to_spelling(spellings):
    assert {teds(table(spellings[:1]), table([other])) for other in spellings[1:]} == {1}


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("10²", "102"),
        ("x<sup>2</sup>", "x<sub>2</sub>"),
        ("$x^{12}$", "$x^12$"),
        ("-5", "5"),
        ("1.5", "15"),
        ("1 1/2", "11/2"),
        ("$5-$6", "5-6"),
        (r"$\frac{1}{23}$", r"$\frac{12}{3}$"),
    ],
)
def test_strict_keeps_what_changes_the_meaning(a, b):
    assert teds(table([a]), table([b])) < 1
    assert teds(table([a]), table([b]), structure_only=True) == 1


def test_strict_is_blind_to_the_format():
    html = '<table class="t"><thead><tr><th colspan="1">a</th></tr></thead><tr><td>x²</td></table>'
    assert teds(html, "| **a** |\n|:-:|\n| x<sup>2</sup> |") == 1
    assert grid_teds([Cell(0, 0, "a", colspan=2)], [Cell(0, 0, "a")]) == 0.5


@given(SOUP, SOUP)
def test_any_markup_gets_a_score(a, b):
    score = teds(a, b)
    assert 0 <= score <= 1 and teds(a, a) == 1
    assert score == pytest.approx(grid_teds(parse_html_table(b), parse_html_table(a)))
    assert all(-1 <= teds(a, b, protocol=protocol) <= 1 for protocol in PROTOCOLS)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    "loop",
    [
        "<tr><td>1</td></tr>",
        "<td>",
        "<table><tr><td>",
        "x<sup>",
        "<a ",
        "$\\{",
        "<td colspan=9999999>",
    ],
)
def test_a_looping_reply_gets_a_score(protocol, loop):
    reply = "<table><tr><td>" + loop * (100_000 // len(loop))
    # The references count tags inside a cell in the size, so there a loop can score highly.
    ceiling = 0.5 if protocol == "strict" else 1
    assert -1 <= teds(table("abc", "def"), reply, protocol=protocol) < ceiling


@pytest.mark.parametrize(
    ("rows", "message"),
    [([["a"] * 9] * 800, "rows and cells"), ([["a" * 400_000]], "characters")],
)
def test_a_pair_past_the_limits_is_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        teds(table(*rows), table(*rows, ["b"]))


def test_an_unknown_protocol_is_refused():
    with pytest.raises(ValueError, match="strict, omnidocbench or pubtabnet"):
        teds("", "", protocol="v1.6")
