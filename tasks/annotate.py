"""One expert's raw replies to the pages."""

from pagemill.engine.document import Reading, Ref
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Expert
from pagemill.engine.shards import Outcome, load_images
from pagemill.engine.store import Store
from pagemill.models.experts import Read, open_expert, request_settings, runs_in_process
from pagemill.tasks.cluster import Workers
from pagemill.tasks.stage import Stage, StageResult, run_stage, stage_task
from pagemill.tasks.worker import note

BATCH_IN_PROCESS = 4


@stage_task
def annotate(store: Store, name: str, expert: Expert, pages: list[Ref]) -> StageResult:
    settings = request_settings(expert)
    model, request = expert.model or str(settings["model"]), digest(settings)

    def work(read: Read, refs: list[Ref]) -> list[Outcome]:
        replies = read(load_images(store, refs))
        return [
            Outcome([Reading(digest(ref.id, request), ref.id, model, request, reply, stop)])
            for ref, (reply, stop) in zip(refs, replies, strict=True)
        ]

    in_process = runs_in_process(expert)
    stage: Stage[Ref] = Stage(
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
    # A page's id covers its pixels, so no other change upstream costs an expert call.
    return run_stage(store, stage, {ref.id: ref for ref in pages}, f"annotate: {name}")
