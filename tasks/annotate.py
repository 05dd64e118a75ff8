"""One expert's raw replies to the pages."""

from pagemill.engine.document import Reading, Ref
from pagemill.engine.experts import Expert
from pagemill.engine.identity import digest
from pagemill.engine.ledger import Fate
from pagemill.engine.recipe import Recipe
from pagemill.engine.shards import Outcome, finished, load_images
from pagemill.engine.store import Store
from pagemill.models.experts import Read, open_expert, request_settings, runs_in_process
from pagemill.tasks.cluster import RAY
from pagemill.tasks.ingest import InputPage
from pagemill.tasks.jobs import Workers
from pagemill.tasks.stage import Stage, StageResult, run_stage
from pagemill.tasks.task import stage_task
from pagemill.tasks.worker import note

BATCH_IN_PROCESS = 4


@stage_task
def annotate(store: Store, experts: dict[str, Expert], pages: list[Ref]) -> list[StageResult]:
    # A page's id is the digest of its pixels, so no other change upstream costs an expert call.
    items = {ref.id: ref for ref in pages}
    return [
        run_stage(RAY, store, _stage(store, expert), items, f"annotate: {name}")
        for name, expert in experts.items()
    ]


@stage_task
def afford(
    store: Store, recipe: Recipe, pages: list[InputPage]
) -> tuple[list[InputPage], list[Fate]]:
    """The pages that `max_expert_calls` pays for, in order, and the fates of the others."""
    if (calls := recipe.ingest.max_expert_calls) is None:
        return pages, []
    ids = {page.ref.id for page in pages}
    read = [finished(store, _stage(store, each).folder, ids) for each in recipe.experts.values()]
    paid, fates = [], []
    for page in pages:
        if (cost := sum(page.ref.id not in done for done in read)) <= calls:
            calls -= cost
            paid.append(page)
        else:
            fates.append(Fate(page.source, page.number, "pending", "max_expert_calls"))
    return paid, fates


def _stage(store: Store, expert: Expert) -> Stage[Ref]:
    settings = request_settings(expert)
    model, request = expert.model or str(settings["model"]), digest(settings)

    def work(read: Read, refs: list[Ref]) -> list[Outcome]:
        replies = read(load_images(store, refs))
        return [
            Outcome([Reading(digest(ref.id, request), ref.id, model, request, reply, stop)])
            for ref, (reply, stop) in zip(refs, replies, strict=True)
        ]

    in_process = runs_in_process(expert)
    return Stage(
        name=f"annotate-{expert.adapter}",
        version=1,
        settings=settings,
        record=Reading,
        workers=Workers(
            work,
            setup=lambda: open_expert(expert, note),
            model=in_process,
            most=1 if expert.url else None,  # so that `concurrency` bounds the whole run
        ),
        shard_size=BATCH_IN_PROCESS if in_process else 4 * expert.concurrency,
    )
