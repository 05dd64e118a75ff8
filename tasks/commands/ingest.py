"""Files to a page folder, through the same stages as a run, in a store that is thrown away."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pagemill.engine.document import Reject, Sheet
from pagemill.engine.errors import UserError
from pagemill.engine.ingest.admitted import as_page, markdown_of
from pagemill.engine.ingest.export import page_names, page_row, publish, replaceable, write_folder
from pagemill.engine.ingest.pages import Leaf
from pagemill.engine.recipe import UNNAMED, Ingest, Source, Splits
from pagemill.engine.shards import load, load_images
from pagemill.engine.store import Store
from pagemill.tasks.admit import Placed, admit
from pagemill.tasks.corpus import (
    Corpus,
    distinct_documents,
    draw_usable,
    list_sources,
    survey_documents,
)
from pagemill.tasks.pool import local_pool
from pagemill.tasks.progress import show_progress

_BATCH = 24  # images in memory at once


def ingest_to_folder(
    source: Source, out: Path, settings: Ingest, *, keep_all: bool, workers: int
) -> tuple[int, Counter[str]]:
    """The number of pages written, and of rejects by reason."""
    earlier = replaceable(out)
    local = [path for path in source.paths if isinstance(path, Path)]
    if any(path.resolve().is_relative_to(out.resolve()) for path in local):
        raise UserError(f"{out} is both an input and the output; name another folder for --out")
    sources, stale = {UNNAMED: source}, set(earlier)
    listing = [each for each in list_sources(sources)[UNNAMED] if each.path not in stale]
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=out) as scratch:
        store, draft = Store(Path(scratch, "store")), Path(scratch, "pages")
        corpus = Corpus(
            local_pool(workers), store, settings, sources, "keep" if keep_all else "turn"
        )
        documents = survey_documents(corpus, {UNNAMED: listing})
        if not keep_all:
            documents = distinct_documents(corpus, documents)
        documents.sort(key=lambda each: each.listed.source)
        leaves = [Leaf(each, n + 1) for each in documents for n in range(each.file.pages)]
        drawings = draw_usable(corpus, leaves)
        placed: list[Placed]
        if keep_all:
            placed = [(each, (each.leaf.document.file.content, "train")) for each in drawings]
        else:
            # A page folder has families but no splits: those are for a recipe to make.
            placed = admit(corpus, drawings, Splits(probe=0.0, eval=0.0))
        fates = sorted(corpus.fates, key=lambda fate: (fate.source, fate.page or 0))
        rejects = [Reject(fate.source, fate.page, fate.reason, fate.detail) for fate in fates]
        if not placed and any(path.suffix == ".png" for path in earlier):
            raise UserError(f"no input page is usable, so {out} is left as it was; check the input")
        draft.mkdir()
        write_folder(draft, _rows(store, source, placed), rejects)
        publish(draft, out, earlier)
    return len(placed), Counter(each.reason for each in rejects)


def _rows(
    store: Store, source: Source, placed: Sequence[Placed]
) -> Iterator[tuple[dict[str, object], bytes]]:
    names = page_names([drawing.leaf for drawing, _ in placed])
    with show_progress("write pages", len(placed)) as progress:
        for start in range(0, len(placed), _BATCH):
            batch = placed[start : start + _BATCH]
            refs = [drawing.ref for drawing, _ in batch]
            loaded = zip(batch, load(store, Sheet, refs), load_images(store, refs), strict=True)
            for (drawing, place), sheet, image in loaded:
                markdown = markdown_of(drawing.leaf)
                page = as_page(drawing.leaf, sheet, place, source, markdown)
                yield page_row(names[progress.done], page, markdown, sheet.turned), image
                progress.done += 1
