"""Pages to sheets in the store, and which sheets show the same page."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from operator import itemgetter
from typing import Literal

from pagemill.engine.document import Likeness, Ref, Reject, Sheet
from pagemill.engine.identity import digest
from pagemill.engine.ingest.fingerprints import candidates, same_page
from pagemill.engine.ingest.pages import Leaf, Upright, draw_leaves
from pagemill.engine.recipe import Ingest
from pagemill.engine.shards import Outcome, column
from pagemill.engine.store import Store
from pagemill.engine.synth.fonts import installed_fonts
from pagemill.models.orientation import load_orientation, orientation_version
from pagemill.tasks.jobs import Runner, Workers
from pagemill.tasks.stage import Stage, run_stage
from pagemill.tasks.survey import decoders, passwords

DRAW_SECONDS = 60  # a shard that takes longer is retried page by page

Care = Literal["keep", "measure", "turn"]
"""Keep every page as it is; or also filter and fingerprint it; or also turn it upright."""

_UPRIGHT: dict[Care, Callable[[], Upright | None]] = {
    "keep": lambda: None,
    "measure": lambda: lambda pixels: 0,
    "turn": load_orientation,
}


@dataclass(frozen=True, slots=True)
class Drawing:
    leaf: Leaf
    ref: Ref  # of its sheet


def draw(
    runner: Runner, store: Store, settings: Ingest, leaves: Sequence[Leaf], care: Care
) -> tuple[list[Drawing], list[Reject]]:
    dpi, secrets, load_upright = settings.dpi, passwords(settings), _UPRIGHT[care]
    stage: Stage[Leaf] = Stage(
        name="draw",
        version=1,
        # PDFium draws with this machine's fonts where a file lacks its own.
        settings=(
            dpi,
            care,
            decoders(),
            installed_fonts(),
            care == "turn" and orientation_version(),
        ),
        record=Sheet,
        workers=Workers(
            lambda upright, batch: list(draw_leaves(batch, dpi, secrets, upright)),
            setup=lambda: nullcontext(load_upright()),
            job_seconds=DRAW_SECONDS,
        ),
        shard_size=24,
        blame=lambda leaf, cause: leaf.reject("crashed", cause),
    )
    # In page order, so that a shard opens each document once.
    ordered = sorted(leaves, key=lambda leaf: (leaf.document.listed.source, leaf.number))
    done = run_stage(runner, store, stage, {leaf.id: leaf for leaf in ordered}, "draw pages").done
    drawings, rejects = [], []
    for leaf in leaves:
        drawings += [Drawing(leaf, ref) for ref in done[leaf.id].refs]
        rejects += [leaf.reject(each.reason, each.detail) for each in done[leaf.id].rejects]
    return drawings, rejects


def near_duplicates(
    runner: Runner, store: Store, sheets: Iterable[Ref], wanted: Callable[[str, str], bool]
) -> list[tuple[str, str]]:
    """The ids of sheets that show one page, among the pairs that are `wanted`."""
    refs = sorted({ref.id: ref for ref in sheets}.values(), key=lambda ref: ref.id)
    pairs = {
        digest(refs[i].id, refs[j].id): (refs[i], refs[j])
        for i, j in candidates(column(store, Sheet, refs, "sketch"))
        if wanted(refs[i].id, refs[j].id)
    }

    def work(_: None, batch: list[tuple[Ref, Ref]]) -> list[Outcome]:
        details = iter(column(store, Sheet, [ref for pair in batch for ref in pair], "detail"))
        return [
            Outcome([Likeness(digest(a.id, b.id), same_page(next(details), next(details)))])
            for a, b in batch
        ]

    stage = Stage("compare", 1, None, Likeness, Workers(work), 256, reads=itemgetter(0))
    same = column(
        store, Likeness, run_stage(runner, store, stage, pairs, "compare pages").refs, "same"
    )
    return [(a.id, b.id) for (a, b), is_same in zip(pairs.values(), same, strict=True) if is_same]
