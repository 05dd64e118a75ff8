"""The scores and the worst pages as one HTML page, with the differences marked."""

import heapq
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rapidfuzz.distance import Indel

from pagemill.engine.document import FURNITURE
from pagemill.engine.formats.markdown import parse_markdown, write_markdown
from pagemill.engine.metrics.align import align
from pagemill.engine.report.pages import render
from pagemill.engine.scoring.averages import COLUMNS, Average
from pagemill.engine.scoring.folders import Scored, read_prediction
from pagemill.engine.scoring.pages import METRICS, Truth
from pagemill.engine.textfiles import without_front_matter

WORST_PAGES = 25
_SHOWN_CHARACTERS = 20_000  # of one prediction
_PIECE = re.compile(r"[^\W\u3000-\u9fff]+|\s+|.")

Marked = list[tuple[str, bool]]
"""Runs of text, each with whether the other side lacks it."""


def worst_pages_html(
    protocol: str,
    averages: Mapping[str, Average],
    truths: Sequence[Truth],
    scored: Sequence[Scored],
    files: Mapping[str, Path],
) -> str:
    def as_scored(id: str) -> str:
        markdown = read_prediction(files[id])
        return without_front_matter(markdown) if protocol == "strict" else markdown

    pages = zip(scored, truths, strict=True)
    worst = heapq.nlargest(WORST_PAGES, pages, key=lambda page: page[0].score.worst_error)
    return render(
        "scores.html",
        protocol=protocol,
        columns=COLUMNS,
        metrics=METRICS,
        averages=averages,
        pages=[
            (each, [*_differences(truth, "" if each.note else as_scored(truth.id))])
            for each, truth in worst
            if each.score.worst_error
        ],
    )


def _differences(truth: Truth, markdown: str) -> Iterator[tuple[Marked, Marked]]:
    try:
        pred = parse_markdown(markdown[:_SHOWN_CHARACTERS])
    except ValueError as error:
        yield [], [(f"(not shown: {error})", True)]
        return
    for match in align(truth.blocks, pred):
        ours = [truth.blocks[n] for n in match.first]
        if ours and all(block.kind in FURNITURE for block in ours):
            continue
        a = _PIECE.findall(write_markdown(ours))
        b = _PIECE.findall(write_markdown([pred[n] for n in match.second]))
        if steps := Indel.opcodes(a, b).as_list():
            yield (
                [("".join(a[start:end]), tag != "equal") for tag, start, end, _, _ in steps],
                [("".join(b[start:end]), tag != "equal") for tag, _, _, start, end in steps],
            )
