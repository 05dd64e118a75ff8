import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from pagemill.engine.document import Cell
from pagemill.engine.review.studio import UNUSABLE, read_export

BOX = {"x": 10, "y": 80, "width": 50, "height": 10}


def retype(text, region="block1", kind=None):
    def edit(regions):
        regions[region]["text"]["text"] = [text]
        if kind:
            regions[region]["kind"]["labels"] = [kind]

    return edit


def add(order=25, **box):
    def edit(regions):
        regions["new"] = {"box": BOX | box, "kind": {"labels": ["text"]}, "text": {"text": ["Hi"]}}
        if order:
            regions["new"]["order"] = {"number": order}

    return edit


@pytest.fixture
def task(desk):
    desk.add("a")
    return desk.export()[0]


def test_an_export_that_label_studio_wrote(desk):
    """Made through its editor by a script, less the images and predictions."""
    for number in range(5):
        desk.add(f"p{number}")
    desk.add("p5", "withhold", placed=False)
    desk.add("p6", "accept")
    desk.export()
    found = desk.run("import", Path(__file__).with_name("label-studio-1.23.json"))
    counts = [found[key] for key in ("confirmed", "corrected", "unusable", "waiting", "status")]
    assert counts == [2, 1, 1, 1, 1]
    assert [each["reason"] for each in found["refused"]] == ["bad_table", "unconfirmed"]
    decisions = desk.decisions
    assert decisions["p0"].blocks == desk.blocks
    table, text, footnote = decisions["p1"].blocks
    assert table.cells == desk.blocks[2].cells
    assert table.outline[2] == pytest.approx((400, 380), abs=2)
    assert (text.text, footnote.kind) == ("Fees rose by <b> $5", "footnote")
    assert [block.outline for block in decisions["p5"].blocks] == [(), (), ()]
    assert (decisions["p6"].ruling, decisions["p6"].note) == ("unusable", "torn")


def test_a_turned_box_turns_in_pixels_about_its_corner(desk, task):
    desk.load(desk.answer(task, add(x=50, y=10, width=25, height=10, rotation=90)))
    corners = [(400, 50), (400, 250), (350, 250), (350, 50)]
    assert np.allclose(desk.decisions["a"].blocks[2].outline, corners)


def test_a_nudged_tab_is_still_no_outline(desk):
    desk.add("a", placed=False)
    desk.load(desk.answer(desk.export()[0], lambda regions: regions["block1"]["box"].update(x=9)))
    assert [block.outline for block in desk.decisions["a"].blocks] == [(), (), ()]


@pytest.mark.parametrize(
    "typed",
    [
        "| a | 1 |\r\n|---|---|\r\n| b | 2 |",
        "<TABLE>\n<thead><tr><th>a</th><th>1</th></tr></thead><tr><td><b>b</b><td>2</TABLE>",
    ],
)
def test_a_table_may_be_typed_in_either_form(desk, task, typed):
    desk.load(desk.answer(task, retype(typed, "block2")))
    cells = Cell(0, 0, "a"), Cell(0, 1, "1"), Cell(1, 0, "b"), Cell(1, 1, "2")
    assert desk.decisions["a"].blocks[2].cells == cells


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (retype("<table><tr><td>1</td><td>2</td></tr><tr><td>3</td></tr>", "block2"), "bad_table"),
        (retype("<table><tr><td>1</td> lost </tr></table>", "block2"), "bad_table"),
        (retype("<table><tr><td>1</td></tr></table> Source: us", "block2"), "bad_table"),
        (retype("just words", "block2"), "bad_table"),
        (retype("<table><tr><td>1</td></tr></table>"), "bad_table"),
        (retype(r"\frac{1}{2", kind="formula"), "bad_formula"),
        (retype(" "), "no_text"),
        (retype("- 5 boats\n- 7 nets", kind="list"), "bad_region"),
        (retype("x", kind="stamp"), "no_kind"),
        (lambda regions: regions["block0"].pop("kind"), "no_kind"),
        (lambda regions: regions["block0"]["text"]["text"].append("more"), "bad_region"),
        (lambda regions: regions.clear(), "no_text"),
        (add(order=None), "no_order"),
        (add(order=20), "no_order"),
        (add(x=100), "bad_region"),
    ],
)
def test_what_would_be_a_guess_is_refused_and_the_page_stays_open(desk, task, edit, reason):
    found = desk.load(desk.answer(task, edit))
    assert [(each["reason"], each["source"]) for each in found["refused"]] == [(reason, "a.pdf")]
    assert (desk.decisions["a"].ruling, desk.decisions["a"].blocks) == ("unsettled", ())
    (kept,) = desk.store.names("review/imports/*")
    bare = desk.answer(task, edit) | {"data": task["data"] | {"image": ""}}
    assert json.loads(desk.store.read(kept)) == [bare]
    assert desk.export() == [task]


def test_embedded_images_are_never_held_and_text_like_them_stays(desk, task):
    quoted = '{"image": "data:image/png;base64,AAAA"}'
    answer = desk.answer(task, retype(quoted))
    answer["data"]["image"] = "data:image/jpeg;base64," + "A/b+" * 50_000
    text = json.dumps([answer] * 200).replace("/", "\\/")  # as Label Studio writes it
    (path := desk.folder / "export.json").write_text(text)
    tracemalloc.start()
    tasks, _ = read_export(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(tasks) == 200 and peak < len(text) / 3
    desk.run("import", path)
    assert desk.decisions["a"].blocks[1].text == quoted


def test_nobody_has_decided_a_skipped_unopened_or_bulk_made_task(desk, task):
    assert desk.load(task)["waiting"] == 1
    assert desk.load(desk.answer(task, was_cancelled=True))["waiting"] == 1
    assert desk.load(desk.answer(task, ruling=None))["refused"][0]["reason"] == "unconfirmed"
    assert desk.decisions == {}


def test_a_second_opinion_unsettles_a_page_until_the_two_are_reconciled(desk, task):
    first = desk.answer(task, retype("One"))
    assert desk.load(first)["corrected"] == 1
    both = desk.answer(first, retype("Two"), by={"id": 2, "email": "b@example.com"}, day=2)
    assert "1, b@example.com disagree" in desk.load(both)["refused"][0]["detail"]
    assert desk.decisions["a"].ruling == "unsettled"
    desk.load(first | {"updated_at": "2026-03-03T00:00:00Z"})  # the second one is deleted
    assert desk.decisions["a"].blocks[1].text == "One"
    desk.load(desk.answer(both, retype("Three"), by=3, day=4, ground_truth=True))
    assert desk.decisions["a"].blocks[1].text == "Three"


def test_an_old_export_beside_a_new_one_revives_no_deleted_annotation(desk, task):
    task["created_at"] = "2026-02-01T00:00:00Z"
    old = desk.answer(task, retype("Wrong"), ground_truth=True)
    desk.load(desk.answer(task, retype("Right"), by=2, day=2), old)
    assert desk.decisions["a"].blocks[1].text == "Right"


def test_a_page_that_is_twice_in_a_project_is_one_question(desk, task):
    found = desk.load(desk.answer(task), desk.answer(task, ruling=UNUSABLE, by=2))
    assert (found["pages"], found["refused"][0]["reason"]) == (1, "disagreement")
    assert desk.load(desk.answer(task, day=2), desk.answer(task, by=2))["confirmed"] == 1


def test_the_later_decision_wins_in_any_order_and_a_repeat_writes_nothing(desk, task):
    old, new = desk.answer(task, ruling=UNUSABLE), desk.answer(task, retype("New"), day=5)
    desk.load(new)
    assert desk.load(old)["unchanged"] == 1
    before = desk.store.names("**/*")
    assert [desk.load(each)["unchanged"] for each in (new, old)] == [1, 1]
    assert desk.store.names("**/*") == before
    assert desk.decisions["a"].blocks[1].text == "New"


def test_the_audit_counts_changed_targets_and_not_moved_boxes(desk):
    for number in range(11):
        desk.add(f"ok{number}", "accept")
    desk.add("disputed")
    tasks = sorted(desk.export("--audit", 11), key=lambda task: task["data"]["source"])
    edits = [retype("x"), retype("y"), retype(""), lambda r: r["block1"]["box"].update(x=9)]
    audit = desk.load(*map(desk.answer, tasks, edits + [None] * 8))["audit"]
    assert (audit["pages"], audit["wrong"], audit["unsettled"]) == (10, 1, 1)
    assert audit["interval"] == pytest.approx([0.0179, 0.4042], abs=1e-4)


def test_other_files_are_named(desk, task):
    path = desk.folder / "other"
    for text, fix in [("id,image\n1,x", "format JSON"), ('[{"id": 1}]', "not JSON-MIN")]:
        path.write_text(text)
        assert fix in desk.run("import", path)
    stranger = desk.answer(task) | {"data": {"question": "0"}}
    assert "--store" in desk.load(stranger)
    path.write_text(json.dumps([stranger, desk.answer(task)], indent=1), "utf-16", None, "\r\n")
    found = desk.run("import", path)
    assert (found["confirmed"], found["refused"][0]["reason"]) == (1, "unknown_task")
