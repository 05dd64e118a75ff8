"""A release to a checkpoint."""

from pagemill.engine.checkpoint import checkpoint_folder, read_checkpoint
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Recipe, Training
from pagemill.engine.release import read_manifest
from pagemill.engine.store import Store
from pagemill.models.student import student_settings, student_weights
from pagemill.tasks.cluster import run_each
from pagemill.tasks.jobs import Workers
from pagemill.tasks.progress import show_progress
from pagemill.tasks.task import stage_task
from pagemill.tasks.worker import note

VERSION = 1


@stage_task
def fine_tune(store: Store, recipe: Recipe, release: str, parent: str | None) -> str:
    manifest, student, seed = read_manifest(store, release), recipe.student, recipe.seed
    stage = recipe.stage1 if manifest.stage == 1 else recipe.stage2
    training = Training(**stage.model_dump(include=set(Training.model_fields)))
    if parent:
        start = parent, store.path(checkpoint_folder(parent))
    else:
        start = student.model, student_weights(student).path
    # By its rows, so that a release which differs only in its lineage trains nothing again.
    rows = manifest.stage, [shard.sha256 for shard in manifest.shards]
    checkpoint = digest(VERSION, rows, parent, student_settings(student), training, seed)

    def work(_: None, checkpoint: str) -> None:
        from pagemill.models.sft import train  # only the worker pays for importing torch

        train(store, checkpoint, start, manifest, student, training, seed, note)

    with show_progress(f"train stage {manifest.stage}") as progress:
        if store.exists(checkpoint_folder(checkpoint)):
            progress.note = "reused"
        else:
            run_each(Workers(work, model=True, most=1), [checkpoint], progress)
            record = read_checkpoint(store, checkpoint)
            progress.note = f"{len(record.steps)} steps on {record.device}"
    return checkpoint
