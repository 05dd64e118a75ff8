"""Diagnoses any parser on labelled pages, with neither a store, Prefect nor Ray."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from pagemill.engine.budget.second import stock_of
from pagemill.engine.budget.settings import SecondBudget
from pagemill.engine.diagnosis.clusters import Clusters, cluster_count, fit_clusters
from pagemill.engine.diagnosis.findings import Diagnosis, diagnose
from pagemill.engine.diagnosis.kmeans import Floats
from pagemill.engine.diagnosis.marks import marks_frame
from pagemill.engine.diagnosis.stock import Stock
from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.identity import digest
from pagemill.engine.parallel import map_pages
from pagemill.engine.report.diagnosis import report_html, shown_ids
from pagemill.engine.report.diagnosis_pages import Shown, show_page
from pagemill.engine.scoring.breakdown import Breakdown, break_down
from pagemill.engine.scoring.documents import families
from pagemill.engine.scoring.examine import (
    Examined,
    Prediction,
    Subject,
    compare,
    describe,
    examine,
)
from pagemill.engine.scoring.originals import find_originals
from pagemill.engine.scoring.truth import read_truth
from pagemill.tasks.progress import show_progress

T = TypeVar("T")
TRAINING_PAGES = 5000  # that are opened; they stand for the rest
_BYTES_PER_TOKEN = 4
_SMALL_CLUSTERS, _SMALL_CLUSTER = 6, 12  # and pages in each, where usual ones would be too few
_LEAST_PAGES, _REFITS = 4, 3
_PAGES_FOR_A_WORKER = 30


@dataclass
class Inputs:
    probe: list[Subject]
    train: list[Subject] = field(default_factory=list)
    train_scale: float = 1  # training pages for each one in `train`
    notes: list[str] = field(default_factory=list)

    def note(self, ids: Sequence[str], what: str) -> None:
        if ids:
            self.notes.append(f"{what}: {len(ids):,}, such as {ids[0]}.")


@dataclass(frozen=True)
class Diagnosed:
    diagnosis: Diagnosis
    breakdown: Breakdown
    per_page: list[dict[str, object]]
    html: str


def gather(
    truth: Path, pages: Path | None, train: Path | None, documents: Mapping[str, str]
) -> Inputs:
    """The labelled pages that have an image, and of the probe those that were not trained on."""
    held, taught = read_truth(truth), read_truth(train, "--train") if train else []
    kin = families([*held, *taught], documents)
    found = find_originals(truth, pages, [each.id for each in held])
    inputs, trained = Inputs([]), set(kin[len(held) :])
    inputs.note([t.id for t in held if t.id not in found], "Left out for want of an image")
    ours = [Subject(t, f, found[t.id]) for t, f in zip(held, kin, strict=False) if t.id in found]
    guessed = [s.truth.id for s in ours if not (s.truth.document or s.truth.id in documents)]
    inputs.note(guessed, "Pages whose document is guessed, for want of --documents")
    inputs.probe = [each for each in ours if each.family not in trained]
    if not inputs.probe:
        raise UserError(f"{train} has every document of {truth}; diagnose on held-out pages")
    seen = [each.truth.id for each in ours if each.family in trained]
    inputs.note(seen, "Left out, as their documents are in the training pages")
    if train:
        found = find_originals(train, None, [each.id for each in taught])
        pairs = zip(taught, kin[len(held) :], strict=True)
        theirs = [Subject(t, f, found[t.id]) for t, f in pairs if t.id in found]
        inputs.train = sorted(theirs, key=lambda each: digest(each.truth.id))[:TRAINING_PAGES]
        inputs.train_scale = len(theirs) / len(inputs.train)
    return inputs


def with_predictions(
    subjects: Sequence[Subject],
    predictions: Mapping[str, Prediction],
    witness: Mapping[str, Prediction] | None = None,
) -> list[Subject]:
    return [
        replace(s, prediction=predictions.get(s.truth.id), witness=(witness or {}).get(s.truth.id))
        for s in subjects
    ]


def diagnose_pages(
    inputs: Inputs, title: str, count: int | None, budget: int | None, workers: int
) -> Diagnosed:
    """Training pages that have a prediction are mined."""
    probe = _each(inputs, "compare", examine, inputs.probe, workers)
    if not probe:
        raise UserError(f"no page can be opened. {inputs.notes[-1]} Check --pages")
    read = [each for each in inputs.train if each.prediction]
    unread = [each for each in inputs.train if not each.prediction]
    mined = _each(inputs, "compare training pages", examine, read, workers)
    train = _each(inputs, "describe training pages", describe, unread, workers)
    train += [(subject, each.features) for subject, each in mined]

    documents = len({subject.family for subject, _ in probe})
    small = min(len(probe) // _SMALL_CLUSTER, _SMALL_CLUSTERS)
    count = count or max(cluster_count(documents), small)
    if train:
        clusters = fit_clusters([features for _, features in train], count, seed=0)
    else:
        clusters = _fit(np.array([each.features for _, each in probe]), count)
    frames = [
        _scored(each, clusters, s) for s, each in (("probe", probe), ("train", mined)) if each
    ]
    scored = pl.concat(frames)
    if train:
        stock = _stock(train, clusters, inputs.train_scale, budget)
        inputs.notes.append(f"Training tokens are estimated, at {_BYTES_PER_TOKEN} bytes each.")
    else:
        shares = Counter(scored["cluster"])
        stock = Stock.nominal(budget or SecondBudget().budget_tokens, shares)
    diagnosis = diagnose(title, scored, clusters, stock)
    breakdown = break_down([each.tally for _, each in probe])

    for note in sorted({each.note for _, each in probe} - {""}):
        noted = [subject.truth.id for subject, each in probe if each.note == note]
        inputs.note(noted, f"Predictions {note}" + ", counted as empty" * (note == "missing"))
    ids = frames[0]["id"]
    placed = dict(zip(ids, frames[0]["cluster"], strict=True))
    worst = {id: placed[id] for row in breakdown.rows for id in row.worst}
    subjects = dict(zip(scored["id"], (subject for subject, _ in probe + mined), strict=True))
    wanted = list(dict.fromkeys([*shown_ids(diagnosis), *worst]))
    with show_progress("report"):
        shown = map_pages(_show, [subjects[id] for id in wanted], workers, _PAGES_FOR_A_WORKER)
        pages = dict(zip(wanted, shown, strict=True))
        html = report_html(diagnosis, pages, title, breakdown, inputs.notes, worst)
    rows = (
        frames[0]
        .drop("split", "failed", "distance")
        .with_columns(note=pl.Series([each.note for _, each in probe]))
    )
    return Diagnosed(diagnosis, breakdown, rows.to_dicts(), html)


def _each(
    inputs: Inputs,
    label: str,
    work: Callable[[Subject], T | Rejected],
    subjects: Sequence[Subject],
    workers: int,
) -> list[tuple[Subject, T]]:
    if not subjects:
        return []
    done, failed = [], []
    with show_progress(label, len(subjects)) as progress:
        results = map_pages(work, subjects, workers, _PAGES_FOR_A_WORKER)
        for subject, result in zip(subjects, results, strict=True):
            if isinstance(result, Rejected):
                failed.append(f"{subject.original.page.path.name} ({result.detail})")
            else:
                done.append((subject, result))
            progress.done += 1
    inputs.note(failed, "Left out, as they cannot be opened")
    return done


def _fit(features: Floats, count: int) -> Clusters:
    """Among few pages, k-means spends its centres on oddities. They go to the novel bucket."""
    for _ in range(_REFITS):
        clusters = fit_clusters(features, count, seed=0)
        labels = clusters.assign(features)
        usual = (np.bincount(labels)[labels] >= _LEAST_PAGES) | (labels == clusters.novel)
        if usual.all() or usual.sum() < _LEAST_PAGES * count:
            break
        features = features[usual]
    return clusters


def _scored(pages: list[tuple[Subject, Examined]], clusters: Clusters, split: str) -> pl.DataFrame:
    features = [each.features for _, each in pages]
    # No id has a slash, so a training page cannot take a probe page's.
    ids = [
        subject.truth.id if split == "probe" else f"train/{subject.truth.id}"
        for subject, _ in pages
    ]
    about = pl.DataFrame(
        {
            "id": ids,
            "family": [subject.family for subject, _ in pages],
            "split": split,
            "cluster": clusters.assign(features),
            "distance": clusters.distances(features),
        }
    )
    return about.hstack(marks_frame([each.marks for _, each in pages]))


def _stock(
    train: list[tuple[Subject, tuple[float, ...]]],
    clusters: Clusters,
    scale: float,
    budget: int | None,
) -> Stock:
    """By default, the budget is one pass over the training pages."""
    texts = [write_markdown(subject.truth.blocks).encode(errors="replace") for subject, _ in train]
    tokens = [round(scale * len(text) / _BYTES_PER_TOKEN) + 1 for text in texts]
    pool = pl.DataFrame(
        {
            "family": [subject.family for subject, _ in train],
            "supervised_tokens": tokens,
            "cluster": clusters.assign([features for _, features in train]),
            "content": pl.Series(texts).hash(),
            "split": "train",
            "task": "page",
            "uses": 1,
        }
    )
    return stock_of(pool, SecondBudget(budget_tokens=budget or sum(tokens)))


def _show(subject: Subject) -> Shown:
    drawn, fair, faults, examined = compare(subject)
    page = show_page(subject.truth.id, drawn.pixels, faults.differences, fair.excused)
    note = "; ".join(filter(None, [examined.note, examined.marks.why]))
    return replace(page, error=examined.marks.error, note=note)
