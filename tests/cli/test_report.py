"""`pagemill report`, on a store of the first release, and its page in a real Chromium."""

import json
import shlex
import shutil
import subprocess
import sys
import tarfile
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from pagemill.cli import main
from pagemill.engine.browser import FLAGS, require_chromium
from pagemill.engine.checkpoint import Step
from pagemill.engine.diagnosis.features import NAMES
from pagemill.engine.document import Block, Case, Cell, Page, Pair, Verdict
from pagemill.engine.images import encode_png
from pagemill.engine.ledger import Fate, count_pages
from pagemill.engine.report import agreement, inputs
from pagemill.engine.report.advice import next_steps
from pagemill.engine.report.curves import MOST_POINTS, loss_curve
from pagemill.engine.report.facts import funnel, gather
from pagemill.engine.report.gallery import choose_cards
from pagemill.engine.report.html import write_report
from pagemill.engine.report.offer import read_offer
from pagemill.engine.review.cases import write_cases
from pagemill.engine.run import Made, Night, Round, Run, latest_run, record_run, write_ledger
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.shards import Outcome, commit, finished
from pagemill.engine.store import Store, open_store
from pagemill.engine.upkeep.forget import forget

MARKUP = """</style></title><script>alert(1)</script>"'><img src=x onerror=alert(1)>"""
SECTIONS = [
    "funnel",
    "inputs",
    "agreement",
    "coverage",
    "shares",
    "training",
    "diagnosis",
    "gallery",
]
BOX = (10, 10), (90, 10), (90, 40), (10, 40)


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "stores/format-1.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    return open_store(tmp_path / "store")


@pytest.fixture
def report(tmp_path, capsys):
    """The command's summary, with its page under `html`."""

    def run(store, *more):
        out = tmp_path / "out/report.html"
        assert main(["report", "--store", store.url(), "--out", str(out), "--json", *more]) == 0
        return json.loads(capsys.readouterr().out) | {"html": out.read_text()}

    return run


def finish(store, fates, **fields):
    run = Run(max_pages=9, pages=count_pages(sum(each.pages for each in fates), fates), **fields)
    write_ledger(store, run, fates)
    record_run(store, run)
    return run


def keep(store, folder, records, image=None):
    outcomes = {r.id: Outcome([r], {r.id: image} if image else {}) for r in records}
    commit(store, folder, type(records[0]), outcomes)
    done = finished(store, folder, outcomes)
    return [done[each.id].refs[0] for each in records]


def vote_on(store, *shards):
    refs = [ref for verdicts in shards for ref in keep(store, "work/vote/x", verdicts)]
    write_cases(store, [Case(each.id, "a.pdf", 1, each, each, (), "review") for each in refs])
    return refs


def sections(html):
    return [name for name in SECTIONS if f'<section id="{name}">' in html]


def test_markup_stays_text_and_the_page_asks_for_nothing(old, report):
    def said(where):
        return f"{where} {MARKUP}"

    latex = r"\href{http://a.invalid}{x}\includegraphics{a.png}\text{<script>alert(1)</script>}"
    blocks = (
        Block("b0", "text", said("label") + r" and $\frac{a}{b}$", outline=BOX),
        Block("b1", "table", cells=(Cell(0, 0, said("cell"), 2, 2), Cell(2, 0, "$x^2$"))),
        Block("b2", "code", said("code"), language=MARKUP),
        Block("b3", "formula", latex),
        Block("b4", "formula", r"\broken{" + said("formula")),
    )
    page = Page("0" * 24, "f", "train", f"/in/{MARKUP.replace('/', '')}", 1, "scan", 99, 99, "p")
    (ref,) = keep(old, "work/pages/x", [page], encode_png(np.zeros((99, 99, 3), np.uint8)))
    pairs = (Pair(said("expert"), "b", 1.0),)
    accepted = True, True, True, True, False
    verdict = Verdict(page.id, "review", said("expert") + ": cut_off", "b", blocks, accepted, pairs)
    (voted,) = vote_on(old, [verdict])
    first = latest_run(old)
    for path in old.root.glob("pools/*/*.parquet"):
        rows = pl.read_parquet(path).with_columns(collection=pl.lit(said("source"), pl.Categorical))
        rows.write_parquet(path)
    first.diagnosis.clusters[0].description = said("cluster")
    fates = [
        Fate(said("file"), None, "rejected", "unreadable", said("detail")),
        Fate(page.source, 1, "review", said("reason")),
    ]
    finish(
        old,
        fates,
        examples=[Labelled(ref, voted)],
        made={"samples": Made(kept=1, refused={said("refusal"): 1})},
        night=Night(started=datetime.now(UTC), held=[said("gate")]),
        **{name: getattr(first, name) for name in ("releases", "checkpoints", "diagnosis")},
    )
    address = Path(report(old)["report"]).as_uri()

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=require_chromium(), args=FLAGS) as browser,
    ):
        # With its policy off, so that the escaping alone is on trial.
        tab = browser.new_page(bypass_csp=True, viewport={"width": 375, "height": 700})
        heard = []
        tab.on("request", lambda request: heard.append(request.url))
        tab.on("dialog", lambda dialog: (heard.append("a script ran"), dialog.dismiss()))
        tab.goto(address)
        tab.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
        text = tab.inner_text("body")
        places = "label cell code formula expert source cluster file detail reason refusal gate"
        assert [where for where in places.split() if said(where) not in text] == []
        assert MARKUP.replace("/", "") in tab.inner_text(".example h3")
        assert tab.locator("script, img, [onerror], .example a").count() == 0
        assert [url for url in heard if not url.startswith("data:")] == [address]
        assert tab.locator(".katex").count() == 3 and tab.locator(".mfrac").count() == 1
        assert tab.locator(".label td[rowspan='2'][colspan='2']").count() == 1
        assert tab.locator(".label tr").count() == 3
        assert tab.evaluate("document.documentElement.scrollWidth") == 375
        assert tab.locator("body > section").count() == len(SECTIONS)


def test_a_store_of_the_first_release_has_every_section_and_stays_as_it_is(old, tmp_path):
    before = sorted(old.listing(""))
    script = "import sys, pagemill.cli as c; c.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "report", "--store", "store"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"prefect", "ray", "torch"} & set(done.stdout.split())
    html = (tmp_path / f"report-{latest_run(old).id}.html").read_text()
    assert sections(html) == SECTIONS and 'href="store/runs/' in html
    assert sorted(old.listing("")) == before


def test_the_funnel_adds_up_to_the_stores_own_tables(old):
    steps = funnel(facts := gather(old, latest_run(old)))
    samples = pl.read_parquet(old.root / "work/samples/*/*/records.parquet")
    train, totals = samples.filter(split="train"), {k: sum(p.size for p in steps[k]) for k in steps}
    released = pl.read_parquet(old.root / f"releases/{facts.release.id}/*.parquet")
    assert (totals["files"], totals["pages in them"]) == (3, 3)
    assert sum(part.size for part in steps["samples cut"] if part.name != "refused") == len(samples)
    assert totals["tokens on offer"] == train["supervised_tokens"].sum()
    assert totals["tokens released"] == released["supervised_tokens"].sum()


def test_coverage_counts_only_training_samples_and_names_what_is_lacking(store):
    def sample(split, stream, task="page", **held):
        features = [float(held.get(name, 0)) for name in NAMES]
        return split, task, stream, "mine", "given", 7, features

    rows = [sample("train", "real", tables=0.4), sample("train", "real", tables=1, columns=1.2)]
    rows += [sample("train", "degraded", photographed=1), sample("eval", "real", formulas=1)]
    rows += [sample("train", "real", "formula", formulas=1)]  # a task of Stage II only
    names = "split", "task", "stream", "collection", "origin", "supervised_tokens", "features"
    pool = pl.DataFrame(rows, names, orient="row").cast(
        {"features": pl.Array(pl.Float32, len(NAMES))}
    )
    with store.create_folder("pools/p") as folder:
        pool.write_parquet(folder / "00000.parquet")
    offer = read_offer(store, "p", ["page"])
    held = {name: +Counter(counts) for name, counts in offer.coverage["element"].items()}
    assert held == {"real: mine": {"tables": 2}, "degraded: mine": {"photographed": 1}}
    assert offer.tokens == {"real": 14, "degraded": 7}
    assert offer.coverage["origin"]["real: mine"] == {"given": 2}
    assert "formulas" in offer.lacking and "tables" not in offer.lacking


@pytest.mark.parametrize(
    ("held", "fixes"),
    [
        ({"real": "train", "synthetic": "eval"}, ["Raise stage1.budget", "Raise diagnosis.max"]),
        ({"real": "probe", "synthetic": "train"}, ["Add or settle pages", "Add documents"]),
    ],
)
def test_the_advice_tells_too_few_samples_from_too_long_ones(old, held, fixes):
    facts = gather(old, latest_run(old))
    facts.run.scores[0].samples = 0
    tokens = {stream: 900 for stream, split in held.items() if split == "train"}
    offer = replace(facts.offer, samples=dict.fromkeys(held.values(), 1), tokens=tokens)
    texts = [each.text for each in next_steps(old, replace(facts, offer=offer))]
    assert [fix for fix in fixes if not any(text.startswith(fix) for text in texts)] == []


def test_it_reads_a_store_on_s3(old, bucket, report):
    remote = Store(bucket / "store")
    for name, _, _ in old.listing(""):
        remote.create(name, old.read(name))
    html = report(remote)["html"]
    assert sections(html) == SECTIONS and remote.url(latest_run(old).ledger) in html


def test_what_was_deleted_or_collected_since_is_left_out(old, report):
    run = latest_run(old)
    finish(old, [])
    shutil.rmtree(old.root / "work")
    shutil.rmtree(old.root / "checkpoints")
    html = report(old, "--run", run.id)["html"]
    assert sections(html) == [each for each in SECTIONS if each not in ("agreement", "gallery")]
    shutil.rmtree(old.root / "releases")
    assert "Its release has been deleted since." in report(old, "--run", run.id)["html"]


@pytest.mark.parametrize(
    ("fates", "shown", "outcome"),
    [
        ([], ["funnel"], "0 pages in 0 files, and stopped before a release."),
        (
            [Fate("a", 1, "pending", "not voted"), Fate("a", None, "pending", "max_pages", "", 6)],
            ["funnel", "inputs"],
            "7 pages in 1 file, and stopped before the vote.",
        ),
    ],
)
def test_a_run_that_stopped_early_says_so(old, report, fates, shown, outcome):
    finish(old, fates)
    done = report(old)
    assert sections(done["html"]) == shown and outcome in done["html"]
    assert "without --until" in done["next"][-1]["text"]


def test_each_round_has_its_release_its_curve_and_its_diagnosis(old, report):
    run = latest_run(old)
    release, checkpoint = run.releases[1], run.checkpoints[1]
    rounds = [
        Round(diagnosis=run.diagnosis, support=[], release=release, checkpoint=checkpoint, report=n)
        for n in ("first.html", "second.html")
    ]
    fields = {"releases": [*run.releases, release], "checkpoints": [*run.checkpoints, checkpoint]}
    finish(old, [], rounds=rounds, diagnosis=run.diagnosis, **fields)
    html = report(old)["html"]
    assert html.count("<polyline") == 3 and html.count("<h3>Round 2 ") == 2
    assert "The student after Stage II" in html and 'href="../store/second.html"' in html


@pytest.mark.parametrize(
    ("more", "cause"),
    [(["--run", "../x"], "the newest are 2027"), (["--out", "x.pdf"], "name an .html file")],
)
def test_a_mistake_gets_one_line(old, capsys, more, cause):
    assert main(["report", "--store", old.url(), *more]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_outcome_counts_only_the_pages_that_were_taken(old, capsys, tmp_path):
    releases = latest_run(old).releases[:1]
    moved = open_store(old.root.rename(tmp_path / "it's $(a) store"))
    fates = [Fate("a", 1, "review"), Fate("a", None, "pending", "max_pages", "", 998)]
    made = {"synthetic pages": Made(kept=5, refused={}), "samples": Made(kept=70, refused={})}
    fates.append(Fate("b", 1, "rejected", "blank"))
    finish(moved, fates, releases=releases, made=made, caps=["max_pages"])
    assert main(["report", "--store", moved.url(), "--out", str(tmp_path / "r.html")]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "This run took 1 of 1,000 pages in 2 files, and made 5 more."
    assert "sampled down to 9 pages. Raise ingest.max_pages, to take 998 pending" in lines[2]
    assert shlex.split(next(each for each in lines if "review export" in each))[-1] == moved.url()


def test_an_older_run_has_no_agreement_if_a_judge_replaced_its_verdicts(old, report):
    finish(old, [Fate("a", n, "accept", "judged" * (n == 1)) for n in (1, 2, 3)])
    assert "agreement" not in sections(report(old)["html"])


def test_a_damaged_picture_costs_only_the_gallery(old, report):
    for path in old.root.glob("work/*/*/*/images.parquet"):
        pl.read_parquet(path).with_columns(image=pl.lit(b"no PNG")).write_parquet(path)
    page = report(old)["html"]
    assert sections(page) == SECTIONS and "could not be shown" in page and "<image" not in page


def test_any_other_fault_leaves_a_notice_and_not_a_failed_run(old):
    run = latest_run(old).model_copy(update={"id": "without-a-ledger"})
    assert "pagemill report --run without-a-ledger" in write_report(old, run)
    assert b"The report failed (FileNotFoundError" in old.read(run.report)


def test_forget_withdraws_a_report_that_shows_the_page_and_a_new_one_lacks_it(old, report):
    run = finish(old, [], examples=latest_run(old).examples)
    assert write_report(old, run) == ""
    page = choose_cards(old, run.examples)[0].page
    assert page.id.encode() in old.read(run.report)
    forget(old, [page.source], dry_run=False, workers=1)
    assert b"since forgotten" in old.read(run.report)
    again = report(old)["html"]
    assert page.id not in again and page.source not in again and "<image" in again


def test_a_long_ledger_is_counted_whole_and_shown_in_part(store, monkeypatch):
    monkeypatch.setattr(inputs, "_PIECE_BYTES", 999)
    fates = [Fate(f"{n:03}.pdf", 1, "rejected", "blank") for n in range(300)]
    fates += [Fate(f"{n:03}.pdf", 2, "review", f"reason {n % 20}") for n in range(100)]
    fates += [Fate(f"{n:03}.pdf", None, "pending", "max_pages", "", 5) for n in range(50, 150)]
    found = inputs.read_inputs(store, finish(store, fates))
    assert found.files == {"taken": 100, "pending": 50, "rejected": 150}
    assert [found.count(each) for each in ("rejected", "review", "pending")] == [300, 100, 500]
    assert found.reasons("rejected")[0].rows == fates[: inputs.ROWS_PER_REASON]
    assert found.reasons("review")[-1] == inputs.Reason("8 rarer reasons", 40, [])


def test_agreement_counts_the_runs_verdicts_and_samples_a_large_vote(store, monkeypatch):
    blocks = Block("b0", "text"), Block("b1", "table")
    near = Verdict("1", "review", "", "a", blocks, (True, False), (Pair("a", "aa", 0.02),))
    cut = Verdict("3", "withhold", "aa: cut_off", None, (), (), (Pair("a", "aa", 1.0),))
    voted = vote_on(store, [near, replace(near, id="2")], [cut, replace(cut, id="4")])
    found = agreement.measure_agreement(store, voted)
    assert (found.voted, found.measured, found.pairs[0].bands) == (4, 4, [0, 2, 0, 0, 0, 2])
    assert (found.chosen, found.failed) == ({"a": 2, "aa": 0}, {"a": 0, "aa": 2})
    assert found.confirmed == {"table": (0, 2), "text": (2, 2)}
    monkeypatch.setattr(agreement, "MOST_SHARDS", 1)
    sampled = agreement.measure_agreement(store, voted)
    assert (sampled.voted, sampled.measured) == (4, 2)
    assert agreement.measure_agreement(store, []) is None


def test_a_long_training_is_thinned_by_its_tokens():
    pair = (
        Step(loss=4, samples=1, supervised_tokens=1),
        Step(loss=0, samples=1, supervised_tokens=3),
    )
    curve = loss_curve(pair * 10 * MOST_POINTS)
    assert (len(curve.line), curve.steps_per_point, curve.first) == (MOST_POINTS, 20, 1)
    assert loss_curve(pair[1:]).line == [(50, 100)] and loss_curve([]) is None
