"""Answers, what they do to a verdict, and the proof that a judge needs before it may promote."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from pagemill.engine.consensus.ballots import Ballot
from pagemill.engine.document import Block, Cell, Opinion, Pairing, Verdict
from pagemill.engine.geometry import Box
from pagemill.engine.judging.answers import Judgement, corrected, read_answer, write_answer
from pagemill.engine.judging.calibration import Calibration, identity, licence
from pagemill.engine.judging.composite import block_composite
from pagemill.engine.judging.labels import CRITERIA, Finding, Label
from pagemill.engine.judging.marks import Marks, rank
from pagemill.engine.judging.pairs import Claim
from pagemill.engine.judging.ribbons import align
from pagemill.engine.judging.rulings import Heard, claims_of, corrections, revise, undecidable
from pagemill.engine.judging.settings import SelfJudge
from pagemill.engine.synth.fonts import require_fonts

CLEAN = "Yes\nclass: ok\ncompleteness: ok\ncharacters: ok"
BLOCKS = tuple(
    Block(f"b{n}", "text", text, outline=Box(10, 50 * n, 400, 50 * n + 40).outline)
    for n, text in enumerate(["The harbour dues rose.", "Pilots wait at the quay."])
)
RIVAL = replace(BLOCKS[1], text="Pilots wait at the bay.")


@pytest.mark.parametrize(
    ("reply", "stop", "yes", "decision"),
    [
        (CLEAN, "stop", 0.95, "correct"),
        (" yes.\n- **Class**: OK\n- completeness: ok.\ncharacters: ok", "stop", 0.95, "correct"),
        (CLEAN, "stop", 0.8, "unsure"),
        (CLEAN, "length", 0.95, "abstain"),
        ("Yes", "stop", 0.99, "abstain"),
        ("Yes\nclass: ok", "stop", 0.99, "abstain"),
        ("Nothing is amiss.\nclass: ok", "stop", 0.01, "abstain"),
        (CLEAN.replace("characters: ok", "characters: a typo"), "stop", 0.99, "unsure"),
        ("No\nclass: ok\ncompleteness: lacks the the the", "length", 0.02, "wrong"),
        ("No\nclass: wrong", "stop", 0.4, "unsure"),
    ],
)
def test_an_answer_is_read_strictly(reply, stop, yes, decision):
    assert read_answer(Opinion("", "", reply, stop, yes, 1 - yes), "text", 0.9).decision == decision


@pytest.mark.parametrize("subject", CRITERIA)
def test_what_it_is_taught_reads_back(subject):
    *passed, failed = CRITERIA[subject]
    found = [*(Finding(name, "") for name in passed), Finding(failed, '"a: b" should be "c"')]
    reply = write_answer(found, explains=True)
    assert read_answer(Opinion("", "", reply, "stop", 0, 1), subject, 0.9).errors == (found[-1],)


def test_a_correction_needs_its_one_place():
    def mend(block, error):
        return corrected(block, Judgement("wrong", 1, (Finding("content", error),)))

    table = Block("", "table", cells=(Cell(0, 0, "17"), Cell(0, 1, "17")))
    assert mend(BLOCKS[1], '"quay" should be "bay"') == RIVAL
    assert mend(table, 'row 1 column 2: "17" should be "11"').cells[1].text == "11"
    assert mend(table, '"17" should be "11"') is None
    assert mend(BLOCKS[1], '"quay" should be "quay and then…"') is None
    assert mend(BLOCKS[1], 'lacks "north"') is None


def verdict(route="accept"):
    return Verdict("p", route, "", "a", BLOCKS, (True, route == "accept"), ())


def heard(place, decision, block=None, *errors):
    blocks = BLOCKS if place is None else (block or BLOCKS[place],)
    subject = "layout" if place is None else "text"
    pairing = Pairing("", "p", place, subject, "", "b" if block else "", blocks)
    return Heard(pairing, Judgement(decision, 1, errors))


@pytest.mark.parametrize("decision", ["wrong", "unsure"])
def test_any_judge_may_doubt(decision):
    after = revise(verdict(), [heard(0, "correct"), heard(1, decision)], ())
    assert (after.route, after.accepted) == ("review", (True, False))
    assert revise(verdict(), [heard(None, decision)], ()).route == "review"


@pytest.mark.parametrize("route", ["accept", "review"])
def test_an_abstention_changes_nothing(route):
    said = [heard(place, "abstain") for place in (0, 1, None)]
    assert revise(verdict(route), said, CRITERIA) == verdict(route)


def test_promotion_needs_proof_for_that_subject_and_a_single_winner():
    disputed = verdict("review")
    said = [heard(1, "wrong"), heard(1, "correct", RIVAL), heard(None, "correct")]
    assert revise(disputed, said, ["table", "layout"]) == disputed
    block = revise(disputed, said, ["text"])
    assert (block.route, block.blocks[1], block.accepted) == ("review", RIVAL, (True, True))
    assert revise(disputed, said, ["text", "layout"]).route == "accept"
    for other in ("correct", "unsure", "abstain"):
        assert revise(disputed, [heard(1, other), *said[1:]], CRITERIA) == disputed


def test_a_correction_counts_only_once_it_is_judged():
    doubt = heard(1, "wrong", None, Finding("characters", '"quay" should be "bay"'))
    assert [claim.blocks for claim in corrections([doubt])] == [(RIVAL,)]
    assert revise(verdict(), [doubt], CRITERIA).accepted == (True, False)
    assert revise(verdict(), [doubt, heard(1, "wrong", RIVAL)], CRITERIA).route == "review"
    mended = revise(verdict(), [doubt, heard(1, "correct", RIVAL)], CRITERIA)
    assert (mended.route, mended.blocks[1]) == ("accept", RIVAL)


def test_a_page_that_lacks_an_experts_text_is_not_offered_whole():
    def places(*more):
        ballot = Ballot("b", False, (BLOCKS[0], RIVAL, *more))
        return [claim.place for claim in claims_of(verdict("review"), [ballot])]

    assert places() == [0, 1, 1, None]
    assert None not in places(Block("", "formula", "E = mc^2 + 1234567"))


def test_a_text_only_reader_keeps_a_page_from_being_offered_whole():
    def places(text):
        line = Block("", "text", text, outline=Box(10, 300, 400, 340).outline)
        ballots = [Ballot("a", False, BLOCKS), Ballot("ocr", True, (BLOCKS[0], RIVAL, line))]
        return [claim.place for claim in claims_of(verdict("review"), ballots)]

    assert places("l") == [0, 1, None]  # a speck, and its words are no rival
    assert places("The ferry leaves at noon.") == [0, 1]


def test_a_figure_in_which_an_expert_read_text_is_not_promoted_with_its_page():
    blocks = BLOCKS[0], replace(BLOCKS[1], kind="figure", text="")
    disputed = replace(verdict("review"), blocks=blocks)
    assert revise(disputed, [heard(None, "correct")], CRITERIA) == disputed


def test_no_reading_wins_over_a_rival_that_was_not_shown():
    def rival(text):
        return Claim(1, (replace(BLOCKS[1], text=text),), "b")

    shown = [Claim(0, BLOCKS[:1]), Claim(1, BLOCKS[1:])]
    assert undecidable([*shown, rival("Pilots wait at the qu\u0430y.")], shown) == {1}
    assert undecidable([*shown, rival("Pilots  wait at the quay.")], shown) == set()


def test_a_calibration_holds_for_one_judge_and_by_its_lower_bound(tmp_path):
    def marks(passed):
        counts = dict.fromkeys(Marks.model_fields, 0)
        return Marks(**counts | {"passed": passed, "rightly_passed": passed})

    judge = SelfJudge(calibration=tmp_path / "c.json")
    perturbed = {
        "text": marks(500),
        "table": marks(20),
        "formula": marks(500),
        "layout": marks(500),
    }
    real = {"text": marks(500), "table": marks(500)}
    found = Calibration(judge=identity(judge, "v1"), families=9, perturbed=perturbed, real=real)
    judge.calibration.write_text(found.model_dump_json())
    assert licence(judge, "v1")[0] == ["layout", "text"]
    assert licence(judge, "v2")[0] == []
    for change in ({"min_confidence": 0.8}, {"side": 512}, {"min_precision": 0.999}):
        assert licence(judge.model_copy(update=change), "v1")[0] == []


def test_ranking_counts_ties_as_half():
    assert rank([True, True, False, False], [3, 1, 1, 0]) == (0.875, 0.5)
    assert rank([True], [1]) == (None, None)


def test_an_omission_stands_out_from_another_font_and_other_line_breaks():
    def drawn(text, font):
        image = Image.new("RGB", (640, 120), "white")
        face = ImageFont.truetype(require_fonts()[font].path, 24)
        ImageDraw.Draw(image).multiline_text((8, 8), text, "black", face, spacing=8)
        return np.asarray(image)

    text = "The harbour board agreed to dredge the northern channel before the winter storms."
    original = drawn(text.replace("the northern", "the\nnorthern"), "LiberationSerif")
    broken = text.replace("agreed ", "agreed\n").replace("before ", "before\n")
    same, less = (drawn(t, "LiberationSans") for t in (broken, broken.replace("northern ", "")))
    assert (
        align(original, less, "text").misfit.max() > 2 * align(original, same, "text").misfit.max()
    )


@pytest.mark.parametrize("kind", ["text", "list", "table", "formula"])
@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (700, 2), (40, 40)])
def test_any_crop_gives_a_square(kind, shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    label, blank = Label((Block("", kind),)), np.full_like(noise, 255)
    for pictures in ((noise, blank), (blank, noise), (blank, blank)):
        assert block_composite(*pictures, label, 256).shape == (256, 256, 3)
