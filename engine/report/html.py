"""A run as one self-contained page."""

import base64
import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from pagemill.engine.checkpoint import read_checkpoint
from pagemill.engine.document import Block, Page, Verdict
from pagemill.engine.images import decode, encode_jpeg, shrink
from pagemill.engine.release import read_manifest
from pagemill.engine.report.judged import run_exhibits
from pagemill.engine.report.pages import render
from pagemill.engine.report.summary import stage_names, summary_rows
from pagemill.engine.run import Run
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.shards import load, load_images
from pagemill.engine.store import Store

ROWS_PER_OUTCOME = 200  # the ledger beside the report has them all
_PICTURE_SIDE = 1100


@dataclass(frozen=True)
class Example:
    page: Page
    verdict: Verdict | None
    blocks: list[tuple[Block, bool]]  # each with whether it is part of the label
    jpeg: str


def write_report(store: Store, run: Run) -> None:
    fates, reasons, hidden = _read_ledger(store, run)
    page = render(
        "report.html",
        run=run,
        summary=summary_rows(store, run),
        fates=fates,
        reasons=reasons,
        hidden=hidden,
        stage_names=[name for name, _ in zip(stage_names(), run.releases, strict=False)],
        releases=[read_manifest(store, each) for each in run.releases],
        checkpoints=[read_checkpoint(store, each) for each in run.checkpoints],
        examples=[_example(store, each) for each in run.examples],
        exhibits=run_exhibits(store, run.self_judge.examples if run.self_judge else ()),
    )
    store.create(run.report, page.encode())


def _read_ledger(store: Store, run: Run) -> tuple[list[Any], list[Any], int]:
    shown = []
    rows: Counter[str] = Counter()
    reasons: Counter[tuple[str, str]] = Counter()
    with store.open(run.ledger) as lines:
        for fate in map(json.loads, lines):
            rows[fate["outcome"]] += 1
            reasons[fate["outcome"], fate["reason"]] += fate["pages"]
            if rows[fate["outcome"]] <= ROWS_PER_OUTCOME:
                shown.append(fate)
    return shown, sorted(reasons.items()), rows.total() - len(shown)


def _example(store: Store, item: Labelled) -> Example:
    (page,), (image,) = load(store, Page, [item.page]), load_images(store, [item.page])
    jpeg = base64.b64encode(encode_jpeg(shrink(decode(image), _PICTURE_SIDE), 80)).decode()
    if item.verdict is None:
        return Example(page, None, [(block, True) for block in page.blocks], jpeg)
    (verdict,) = load(store, Verdict, [item.verdict])
    return Example(page, verdict, list(zip(verdict.blocks, verdict.accepted, strict=True)), jpeg)
