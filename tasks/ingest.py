"""Files to page shards."""

from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice

from pagemill.engine.document import File, Page, Ref, Reject
from pagemill.engine.ingest.listing import Listed, list_files
from pagemill.engine.ingest.pages import Leaf, in_turn, ingest_page, survey_file
from pagemill.engine.ledger import Fate, check_rejects, rejected
from pagemill.engine.recipe import Recipe
from pagemill.engine.shards import load, scan
from pagemill.engine.store import Store
from pagemill.tasks.cluster import Workers
from pagemill.tasks.progress import show_progress
from pagemill.tasks.stage import Stage, run_stage, stage_task

SHARD_SECONDS = 300  # after this, a decoder is taken to have hung


@dataclass(frozen=True)
class InputPage:
    ref: Ref
    source: str  # where the file is now, which may not be where it was first seen
    number: int


@dataclass(frozen=True)
class Ingested:
    listed: int
    pages: list[InputPage]
    fates: list[Fate]  # of all that is not in `pages`


@stage_task
def ingest(store: Store, recipe: Recipe, inputs: list[str]) -> Ingested:
    files, fates = _survey(store, inputs)
    listed = sum(file.pages for _, file in files) + sum(fate.pages for fate in fates)
    opened = len(fates)
    dpi, splits = recipe.ingest.dpi, recipe.splits
    stage: Stage[Leaf] = Stage(
        name="ingest",
        version=1,
        settings=(dpi, splits, _decoders()),
        record=Page,
        workers=Workers(
            lambda _, leaves: [ingest_page(leaf, dpi, splits) for leaf in leaves],
            job_seconds=SHARD_SECONDS,
        ),
        shard_size=32,
        blame=lambda leaf, cause: Reject(leaf.listed.source, leaf.number, "crashed", cause),
    )
    kept: dict[str, InputPage] = {}  # by the digest of their pixels
    drawn: Counter[Listed] = Counter()
    queue = in_turn(files)
    # A rejected page gives up its place under the cap to the next.
    while leaves := list(islice(queue, recipe.ingest.max_pages - len(kept))):
        result = run_stage(store, stage, {leaf.id: leaf for leaf in leaves}, "ingest")
        pixels = dict(scan(store, Page, result.refs, "pixels").iter_rows())
        for leaf in leaves:
            done, source = result.done[leaf.id], leaf.listed.source
            drawn[leaf.listed] += 1
            fates += [
                Fate(source, leaf.number, "rejected", r.reason, r.detail) for r in done.rejects
            ]
            for ref in done.refs:
                page = InputPage(ref, source, leaf.number)
                if (first := kept.setdefault(pixels[ref.id], page)) is not page:
                    detail = f"the same as page {first.number} of {first.source}"
                    fates.append(Fate(source, leaf.number, "rejected", "duplicate", detail))
    check_rejects(fates, opened + drawn.total(), len(kept), recipe.ingest.max_reject_share)
    cap = f"over the cap of {recipe.ingest.max_pages} pages"
    fates += [
        Fate(each.source, None, "pending", "max_pages", cap, file.pages - drawn[each])
        for each, file in files
        if file.pages > drawn[each]
    ]
    return Ingested(listed, list(kept.values()), fates)


def _survey(store: Store, inputs: list[str]) -> tuple[list[tuple[Listed, File]], list[Fate]]:
    """The distinct documents, and the fates of the other files."""
    with show_progress("list files") as progress:
        listing = {each.stamp: each for each in list_files(inputs)}
        progress.note = f"{len(listing)} found"
    stage: Stage[Listed] = Stage(
        name="survey",
        version=1,
        settings=_decoders(),
        record=File,
        workers=Workers(lambda _, files: [*map(survey_file, files)], job_seconds=SHARD_SECONDS),
        shard_size=256,
        blame=lambda listed, cause: Reject(listed.source, None, "crashed", cause),
    )
    result = run_stage(store, stage, listing, "count pages")
    fates = [rejected(reject) for reject in result.rejects]
    distinct: dict[str, tuple[Listed, File]] = {}
    for file in load(store, File, result.refs):
        listed = listing[file.id]
        if (first := distinct.setdefault(file.content, (listed, file))[0]) is not listed:
            copy = Reject(listed.source, None, "duplicate", f"the same as {first.source}")
            fates.append(rejected(copy, file.pages))
    return list(distinct.values()), fates


def _decoders() -> dict[str, str]:
    return {name: version(name) for name in ("pypdfium2", "pillow")}
