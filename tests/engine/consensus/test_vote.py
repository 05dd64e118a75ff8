from dataclasses import replace

import pytest

from pagemill.engine.consensus.ballots import Ballot, cast_ballot, loops
from pagemill.engine.consensus.rules import Vote
from pagemill.engine.consensus.vote import labelled, vote
from pagemill.engine.document import Block, Cell, Page
from pagemill.engine.geometry import Box, bounds
from pagemill.engine.metrics.text import comparable

PAGE = Page("p", "f", "train", "a.pdf", 1, "digital", 1000, 1000, "x")
FIRST = (
    "The harbour board met on 12 March and agreed to dredge the northern channel before winter, "
    "although two members asked that the survey be repeated at low water."
)
SECOND = (
    "Pilots will be told a month ahead, and the ferry will use the old quay while work goes on. "
    "Fishing boats keep their berths, but must leave by the southern mouth after dark."
)
CELLS = (Cell(0, 0, "Year"), Cell(0, 1, "Tons"), Cell(1, 0, "2021"), Cell(1, 1, "340"))


def block(row, text="", kind="text", **more):
    return Block(
        f"b{row}", kind, text, outline=Box(50, 100 * row, 950, 100 * row + 60).outline, **more
    )


def numbered(*blocks):
    return tuple(replace(each, id=f"b{n}") for n, each in enumerate(blocks))


BODY = numbered(block(1, FIRST), block(2, SECOND))


def decide(parser, *readers, text_only=True):
    others = [Ballot(f"other{n}", text_only, tuple(each)) for n, each in enumerate(readers)]
    return vote("p", [Ballot("parser", False, tuple(parser)), *others], Vote())


def edited(old, new):
    return [replace(each, text=each.text.replace(old, new)) for each in BODY]


def test_agreement_accepts_the_page_despite_one_readers_slip():
    verdict = decide(BODY, edited("dredge", "dredqe"), edited("channel", "chan- nel"))
    assert (verdict.route, verdict.expert, verdict.blocks) == ("accept", "parser", BODY)
    assert labelled(PAGE, verdict).complete


def test_two_against_one_is_reviewed_and_three_ways_is_withheld():
    other, third = edited(SECOND, "something else"), edited(FIRST, "and another")
    assert decide(BODY, BODY, other).route == "review"
    assert decide(BODY, third, other).route == "withhold"


def test_agreement_is_not_transitive():
    a, c = edited("The harbour", "x" * 11), edited("after dark.", "y" * 11)
    verdict = decide(BODY, a, c)
    assert [pair.distance < 0.05 for pair in verdict.pairs] == [True, True, False]
    assert verdict.route == "review"


def test_the_most_central_parser_supplies_the_label():
    verdict = decide(edited("12", "17"), BODY, edited("quay", "quey"), text_only=False)
    assert (verdict.route, verdict.expert) == ("accept", "other0")


@pytest.mark.parametrize(("old", "new"), [("12", "17"), ("two ", ""), ("water.", "water")])
def test_a_small_error_that_both_readers_saw_is_never_a_label(old, new):
    verdict = decide(edited(old, new), BODY, BODY)
    assert max(pair.distance for pair in verdict.pairs) < 0.05
    assert (verdict.route, verdict.accepted) == ("review", (False, True))
    page = labelled(PAGE, verdict)
    assert (page.blocks, page.complete) == (BODY[1:], False)


def test_a_missed_block_keeps_the_page_from_being_accepted():
    read = [*BODY, block(8, "7")]
    verdict = decide(BODY, read, read)
    assert (verdict.route, verdict.reason) == ("review", "text missing from the label")


def test_a_small_block_out_of_order_is_noticed():
    read = [block(0, "Dues", "title"), *BODY]
    verdict = decide([*BODY, read[0]], read, read)
    assert (verdict.route, verdict.reason) == ("review", "reading order")


@pytest.mark.parametrize(
    ("structured", "words"),
    [
        (block(3, kind="table", cells=CELLS), "Year Tons 2021 340"),
        (block(3, "x + 1", "formula"), "x + 1"),
        (block(3, "where $n$ is even"), "where $n$ is even"),
    ],
)
def test_text_only_readers_confirm_no_table_or_formula(structured, words):
    read = [*BODY, block(3, words)]
    verdict = decide([*BODY, structured], read, read)
    assert (verdict.route, verdict.accepted) == ("review", (True, True, False))


def test_parsers_confirm_a_table_only_if_every_cell_agrees():
    page = [*BODY, block(3, kind="table", cells=CELLS)]
    wrong = [*BODY, block(3, kind="table", cells=(*CELLS[:3], Cell(1, 1, "840")))]
    assert decide(page, page, page, text_only=False).route == "accept"
    assert decide(page, page, wrong, text_only=False).accepted == (True, True, False)


def test_a_table_row_read_as_prose_is_not_confirmed():
    cells = [
        Block("a", "text", "Tons", outline=Box(50, 300, 120, 320).outline),
        Block("b", "text", "340", outline=Box(800, 300, 850, 320).outline),
    ]
    verdict = decide([*BODY, block(3, "Tons 340")], [*BODY, *cells], [*BODY, *cells])
    assert verdict.accepted == (True, True, False)


def test_paragraphs_hidden_in_a_picture_are_not_accepted():
    picture = Block("b", "figure", outline=Box(0, 90, 1000, 300).outline)
    read = [block(0, "Dues"), *BODY]
    assert decide([read[0], picture], read, read).route == "review"


def test_an_accepted_outline_covers_the_words_that_confirm_it():
    tight = replace(BODY[0], outline=Box(60, 105, 940, 155).outline)
    assert bounds(decide([tight, BODY[1]], BODY, BODY).blocks[0].outline) == (50, 100, 950, 160)


def test_two_agreeing_text_readers_supply_no_label():
    readers = [Ballot("a", True, BODY), Ballot("b", True, BODY)]
    verdict = vote("p", [Ballot("parser", False, fault="cut_off"), *readers], Vote())
    assert (verdict.route, verdict.reason, verdict.blocks) == ("review", "parser: cut_off", ())


def test_two_of_three_is_not_all_and_failures_do_not_agree():
    ballots = [
        Ballot("a", False, BODY),
        Ballot("b", False, BODY),
        Ballot("c", False, fault="empty"),
    ]
    verdict = vote("p", ballots, Vote())
    assert (verdict.route, any(verdict.accepted)) == ("review", False)
    assert vote("p", [Ballot(n, False, fault="empty") for n in "abc"], Vote()).route == "withhold"


ELEMENT = "<text><loc_10><loc_10><loc_400><loc_90>{}</text>"


@pytest.mark.parametrize(
    ("reply", "stop", "fault"),
    [
        (ELEMENT.format(FIRST), "stop", ""),
        (ELEMENT.format(FIRST), "length", "cut_off"),
        ("<doctag></doctag>", "stop", "empty"),
        (ELEMENT.format(" "), "stop", "empty"),
        (ELEMENT.format("." * 400), "stop", "looping"),
        (ELEMENT.format(FIRST + SECOND) * 5, "stop", "looping"),
        ("I cannot read this page.", "stop", "malformed"),
    ],
)
def test_which_replies_can_vote(reply, stop, fault):
    assert cast_ballot("e", "granite-docling", reply, stop, (1000, 1000)).fault == fault


def test_a_table_of_contents_is_not_a_loop():
    assert not loops(" ".join(f"Chapter {n} {'.' * 60} {7 * n}" for n in range(40)), stretch=300)


def test_comparison_ignores_typography_but_not_meaning():
    assert comparable("“ﬁne”  ex-\nample – 文 字") == comparable("'fine' example - 文字")
    assert comparable("10²") != comparable("102")
    assert comparable("-5") != comparable("5")


def test_parsers_that_split_or_merge_paragraphs_still_confirm_them():
    merged = [Block("m", "text", f"{FIRST} {SECOND}", outline=Box(50, 100, 950, 260).outline)]
    split = [
        Block("a", "text", FIRST[:47], outline=Box(50, 100, 950, 130).outline),
        Block("b", "text", FIRST[48:], outline=Box(50, 130, 950, 160).outline),
        BODY[1],
    ]
    verdict = decide(BODY, merged, split, text_only=False)
    assert (verdict.route, verdict.blocks) == ("accept", BODY)


def test_the_right_words_in_the_wrong_place_are_not_confirmed():
    assert decide([BODY[0], block(7, SECOND)], BODY, BODY, text_only=False).accepted == (
        True,
        False,
    )


@pytest.mark.parametrize(("wrong", "right"), [("100000", "1000000"), ("0 0 0", "0 0 0 0")])
def test_a_dropped_zero_is_caught_whatever_else_the_readers_slip_on(wrong, right):
    read = edited("12", right)
    slipped = [replace(read[0], text=read[0].text.replace("The", "Tne")), read[1]]
    assert decide(edited("12", wrong), read, slipped).accepted == (False, True)


def test_an_outline_that_holds_another_paragraph_is_not_confirmed():
    oversized = replace(BODY[1], outline=Box(50, 100, 950, 260).outline)
    assert decide([BODY[0], oversized], BODY, BODY).accepted == (True, False)


def test_furniture_goes_where_it_is_printed():
    header, footer = block(0, "Annual report", "header"), block(9, "Page 12", "footer")
    read = [header, *BODY, footer]
    verdict = decide([footer, *BODY, header], read, read)
    assert (verdict.route, verdict.blocks) == ("accept", numbered(*read))
    read = [BODY[0], block(2, "An aside"), block(3, SECOND)]
    verdict = decide([replace(read[1], kind="footer"), read[0], read[2]], read, read)
    assert verdict.reason == "reading order"


def test_a_short_paragraph_is_no_picture_but_axis_labels_are():
    picture = Block("p", "figure", outline=Box(0, 300, 1000, 900).outline)
    label = Block("a", "text", "Tons", outline=Box(10, 500, 60, 520).outline)
    for inside, route in ((label, "accept"), (block(4, FIRST[:80]), "review")):
        assert decide([*BODY, picture], [*BODY, inside], [*BODY, inside]).route == route


def test_a_broken_table_costs_only_itself_and_never_agrees():
    reply = ELEMENT.format(FIRST) + "<otsl><loc_10><loc_200><loc_400><loc_300><lcel></otsl>"
    ballots = [cast_ballot(name, "granite-docling", reply, "stop", (1000, 1000)) for name in "abc"]
    assert vote("p", ballots, Vote()).accepted == (True, False)


def witnessed(layer, *readings):
    ballots = [Ballot(f"e{n}", False, tuple(each)) for n, each in enumerate(readings)]
    witness = cast_ballot("layer", "text-layer", layer, "stop" if layer else "absent", (0, 0))
    return vote("p", [*ballots, witness], Vote())


def test_a_text_layer_exposes_a_digit_that_all_experts_misread():
    wrong = edited("12", "17")
    assert witnessed(f"{SECOND}\n{FIRST}", wrong, wrong, wrong).accepted == (False, True)
    for layer in (f"{SECOND}\n{FIRST}", "Other words entirely", ""):
        verdict = witnessed(layer, BODY, BODY, BODY)
        assert (verdict.route, len(verdict.pairs)) == ("accept", 3)


def test_furniture_and_footnotes_that_a_dialect_omits_are_no_dispute():
    whole = numbered(block(0, "Annual report", "header"), *BODY, block(8, SECOND[::-1], "footnote"))
    plain = [replace(each, kind="text", outline=()) for each in whole]
    verdict = decide(whole, plain, plain[1:3], text_only=False)
    assert (verdict.route, verdict.blocks) == ("accept", whole)
    assert decide(plain[1:3], whole[:3], plain[1:3], text_only=False).route == "review"
    assert witnessed("Annual report", plain[1:3], whole[:3], plain[1:3]).blocks == whole[:3]


def test_text_only_readers_confirm_a_parser_that_gives_no_positions():
    plain = [replace(each, outline=()) for each in BODY]
    assert decide(plain, BODY, BODY).route == "accept"
    assert decide(plain, edited("12", "17"), edited("12", "17")).accepted == (False, True)
