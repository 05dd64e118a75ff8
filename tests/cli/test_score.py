import json
import subprocess
import sys

import pytest

from benchmarks.browser import open_page
from pagemill.cli import main

FIRST = "The harbour board agreed to dredge the northern channel before winter."
SECOND = "Pilots will be told a month ahead, and the ferry will use the old quay."
TABLE = "<table><tr><td>Year</td><td>Tons</td></tr><tr><td>2021</td><td>340</td></tr></table>"
FORMULA = "$$\nv = \\frac{d}{t}\n$$"
PAGE = "\n\n".join(["# Dues", FIRST, TABLE, FORMULA, SECOND])
PERFECT = {
    "text_edit": 0,
    "formula_cdm": 1,
    "table_teds": 1,
    "table_teds_s": 1,
    "order_edit": 0,
    "overall": 100,
}


@pytest.fixture
def score(tmp_path, capsys):
    def folder(name, pages):
        (tmp_path / name).mkdir(exist_ok=True)
        for id, markdown in pages.items():
            data = markdown if isinstance(markdown, bytes) else markdown.encode()
            (tmp_path / name / f"{id}.md").write_bytes(data)
        return tmp_path / name

    def run(truth, pred, *options):
        paths = [folder(n, p) if isinstance(p, dict) else p for n, p in (("t", truth), ("p", pred))]
        status = main(
            ["score", "--truth", str(paths[0]), "--pred", str(paths[1]), "--json", *options]
        )
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return run


def metrics(summary):
    return {name: summary[name] for name in PERFECT}


def test_the_same_content_in_another_dialect_is_perfect(score):
    pipes = "| Year | Tons |\n|--|--|\n| 2021 | **340** |"
    parts = ["\ufeff## Dues", FIRST[:30], FIRST[30:], pipes, f"\\[ v=\\frac d t \\]\r\n{SECOND}"]
    other = "\r\n\r\n".join(parts)
    assert metrics(score({"a": PAGE}, {"a": other})) == PERFECT


@pytest.mark.parametrize(
    ("pred", "worse"),
    [
        (PAGE + "\n\nAn invented remark about the weather.", {"text_edit"}),
        (PAGE.replace("winter.", "winter!"), {"text_edit"}),
        (PAGE + "\n\n<table><tr><td>x</td></tr></table>", {"table_teds", "table_teds_s"}),
        (PAGE + "\n\n$$ y = 2 $$", {"formula_cdm"}),
        (PAGE.replace("340", "840"), {"table_teds"}),
        (PAGE.replace("{d}", "{q}"), {"formula_cdm"}),
        (PAGE.replace(TABLE, "Year Tons 2021 340"), {"table_teds", "table_teds_s"}),
        ("\n\n".join(["# Dues", SECOND, TABLE, FORMULA, FIRST]), {"order_edit"}),
    ],
)
def test_each_fault_is_charged_to_its_own_metric(score, pred, worse):
    found = metrics(score({"a": PAGE}, {"a": pred}))
    assert {name for name in PERFECT if found[name] != PERFECT[name]} - {"overall"} == worse


def test_a_missing_prediction_is_empty_and_an_absent_kind_is_null(score):
    summary = score({"a": FIRST, "b": SECOND}, {"a": FIRST, "stray": "x"})
    assert metrics(summary) == dict.fromkeys(PERFECT) | {"text_edit": 0.5, "order_edit": 0.5}
    assert (summary["missing"], summary["unmatched"]) == (1, 1)
    assert summary["intervals"]["text_edit"] == [0, 1]
    assert [page["text_edit"] for page in summary["per_page"]] == [0, 1]


def annotated(tmp_path):
    def page(name, language):
        elements = [
            {"category_type": "text_block", "anno_id": 1, "order": 3, "text": FIRST[30:]},
            {"category_type": "text_block", "anno_id": 2, "order": 1, "text": FIRST[:30]},
            {"category_type": "table", "anno_id": 3, "order": 4, "html": TABLE},
            {"category_type": "figure_caption", "anno_id": 4, "order": None, "text": "The quay"},
            {"category_type": "header", "anno_id": 5, "order": None, "text": "Annual report"},
        ]
        link = {"source_anno_id": 2, "target_anno_id": 1, "relation_type": "truncated"}
        info = {"image_path": f"images/{name}.jpg", "page_attribute": {"language": language}}
        return {"page_info": info, "layout_dets": elements, "extra": {"relation": [link]}}

    (tmp_path / "truth.json").write_text(json.dumps([page("a.pdf_1", "en"), page("b", "de")]))
    return tmp_path / "truth.json"


@pytest.mark.parametrize("protocol", ["strict", "omnidocbench"])
def test_annotations_join_cut_paragraphs_and_leave_headers_optional(score, tmp_path, protocol):
    pred = {
        "a.pdf_1": f"Annual report\n\nThe quay\n\n{FIRST}\n\n{TABLE}",
        "b": f"{FIRST}\n\n{TABLE.replace('340', '')}\n\nThe quay",
    }
    summary = score(annotated(tmp_path), pred, "--protocol", protocol)
    assert summary["text_edit"] == 0
    assert summary["order_edit"] == 0 or protocol == "omnidocbench"  # whose offsets drift
    languages = summary["by_attribute"]["language"]
    assert languages["en"]["table_teds"] == 1 > languages["de"]["table_teds"]


def test_a_page_folder_is_truth_where_it_has_labels(score, tmp_path):
    blocks = [{"kind": "text", "markdown": FIRST}, {"kind": "page_number", "markdown": "12"}]
    rows = [
        {"id": "a", "markdown": f"{FIRST}\n\n12", "blocks": blocks, "capture": "photo"},
        {"id": "b", "markdown": None, "blocks": []},
    ]
    (tmp_path / "metadata.jsonl").write_text("\r\n".join(map(json.dumps, rows)) + "\r\n\r\n")
    summary = score(tmp_path, {"a": FIRST})
    assert (summary["pages"], summary["text_edit"]) == (1, 0)
    assert list(summary["by_attribute"]["capture"]) == ["photo"]


def test_text_invented_beside_a_header_is_charged(score, tmp_path):
    page = f"Annual report {SECOND}\n\nThe quay\n\n{FIRST}\n\n{TABLE}"
    assert score(annotated(tmp_path), {"a.pdf_1": page, "b": page})["text_edit"] > 0.4


@pytest.mark.parametrize(
    "unit",
    [
        "again and ",
        "again\n\n",
        "$$",
        "$x$ ",
        "\\[",
        "\\(",
        "<table>",
        "<tr><td>1",
        "| a |\n|-|\n",
        "[",
        "*a ",
        "> ",
        "<!--",
    ],
)
def test_a_looping_reply_gets_a_bad_score(score, unit):
    assert score({"a": PAGE}, {"a": unit * (100_000 // len(unit))})["overall"] < 25


def test_bad_files_are_named(score, tmp_path):
    (tmp_path / "truth.json").write_text('[{"page_info": {}}]')
    assert "is not a page of OmniDocBench JSON: Field required at page_info" in score(
        tmp_path / "truth.json", {}
    )
    assert "no folder at" in score({"a": PAGE}, tmp_path / "nowhere")
    assert "a.md is not UTF-8" in score({"a": PAGE}, {"a": "café".encode("cp1252")})


def test_the_report_marks_differences_and_keeps_markup_as_text(score, tmp_path):
    name, reply = "<img src=x>", FIRST.replace("northern", "&lt;script&gt;")
    summary = score(
        {name: FIRST, "good": FIRST}, {name: reply, "good": FIRST}, "--out", str(tmp_path)
    )
    assert len((tmp_path / "pages.jsonl").read_text().splitlines()) == summary["pages"] == 2
    with open_page() as page:
        page.set_content((tmp_path / "report.html").read_text())
        assert page.locator("script, img").count() == 0
        assert page.locator(".page h3").all_inner_texts() == [name]
        assert page.inner_text("del") == "northern" and "<script>" in page.inner_text("ins")


def test_workers_do_not_change_the_scores(score):
    truth = {str(n): f"{FIRST} {n}" for n in range(400)}
    pred = {id: text[: int(id) % 70] for id, text in truth.items()}
    assert score(truth, pred, "--workers", "2") == score(truth, pred, "--workers", "1")


@pytest.mark.parametrize("name", ["dpbench", "mdpbench", "omnidocbench"])
def test_the_benchmarks_own_truth_scores_perfectly(score, shared, name):
    folder = shared / "benchmarks" / name
    found = metrics(score(folder / "omnidocbench.json", folder / "truth"))
    assert all(found[name] in (None, PERFECT[name]) for name in PERFECT), found


def test_the_metrics_import_without_the_heavy_libraries():
    script = (
        "import sys; from pagemill import ned, teds, cdm\n"
        "print(cdm('x^2', 'x ^ {2}'), {'prefect', 'ray', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1.0 set()\n"
