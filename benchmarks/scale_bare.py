"""The stage functions called in a plain loop, with no Prefect, no Ray and no store."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2

from pagemill.engine.consensus.ballots import cast_ballot
from pagemill.engine.consensus.vote import labelled, vote
from pagemill.engine.degrade.pages import degrade_page
from pagemill.engine.degrade.shots import read_assets
from pagemill.engine.degrade.views import Rig
from pagemill.engine.ingest.admitted import as_page
from pagemill.engine.ingest.fingerprints import candidates, same_page
from pagemill.engine.ingest.listing import list_files
from pagemill.engine.ingest.pages import Document, Leaf, draw_leaves, survey_file
from pagemill.engine.recipe import Recipe, Source
from pagemill.engine.samples.cut import page_samples
from pagemill.models.orientation import load_orientation
from pagemill.models.questions import Reply
from pagemill.models.served import Feed, read_served
from pagemill.models.student import open_encoder, student_weights
from pagemill.tasks.samples import wanted_tasks


class Bare(NamedTuple):
    seconds: dict[str, float]  # of CPU by stage, without imports and loading
    made: dict[tuple[str, str], float]  # by name and unit
    pairs: int  # of pages that were compared


def run_bare(recipe: Recipe, files: list[Path]) -> Bare:
    cv2.setNumThreads(1)
    spent: dict[str, float] = {}
    made: dict[tuple[str, str], float] = defaultdict(float)

    @contextmanager
    def timed(stage: str) -> Iterator[None]:
        start = time.process_time()
        yield
        spent[stage] = time.process_time() - start

    upright = load_orientation()
    with timed("draw"):
        leaves = []
        for listed in list_files(files):
            (file,) = survey_file(listed, ()).records
            document = Document(listed, file, "inputs", listed.path)
            leaves += [Leaf(document, number + 1) for number in range(file.pages)]
        drawn = list(draw_leaves(leaves, recipe.ingest.dpi, (), upright))
        sheets = [each.records[0] for each in drawn]
        images = {id: image for each in drawn for id, image in each.images.items()}
        pages = [
            as_page(leaf, sheet, (leaf.document.file.content, "train"), Source(paths=()), None)
            for leaf, sheet in zip(leaves, sheets, strict=True)
        ]
    with timed("lookup"):
        pairs = candidates([each.sketch for each in sheets])
    with timed("compare"):
        for a, b in pairs:
            same_page(sheets[a].detail, sheets[b].detail)
    made["pixels and fingerprints", "kB"] = _kb([*images.values(), *(s.detail for s in sheets)])

    replies: dict[str, dict[str, Reply]] = {name: {} for name in recipe.experts}
    with timed("annotate"):
        loads = [lambda: list(images.items())]
        feeds = [Feed(each, loads, replies[n].__setitem__) for n, each in recipe.experts.items()]
        read_served(feeds, lambda _: None)
    with timed("vote"):
        for n, page in enumerate(pages):
            ballots = [
                cast_ballot(name, each.adapter, *replies[name][page.id], (page.width, page.height))
                for name, each in recipe.experts.items()
            ]
            pages[n] = labelled(page, vote(page.id, ballots, recipe.vote))

    settings, student = recipe.degrade, recipe.student
    rig = Rig(read_assets((), ()), student.longest_side, settings.outline_points)
    with timed("degrade"):
        for page in list(pages):
            views = degrade_page(page, images[page.id], settings, recipe.seed, rig)
            pages += views.records
            images |= views.images
            made["views", "kB"] += _kb(views.images.values())
    with open_encoder(student_weights(student).path, student) as encoder, timed("samples"):
        how = wanted_tasks(recipe), recipe.samples, student, encoder.tokens
        for page in pages:
            cut = page_samples(page, images[page.id], *how)
            made["samples", "kB"] += _kb(cut.images.values())
            made["samples", "records"] += len(cut.records)
    return Bare(spent, made, len(pairs))


def _kb(blobs: Iterable[bytes]) -> float:
    return sum(map(len, blobs)) / 1000
