"""A release to a checkpoint in the store."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from pagemill.engine.checkpoint import (
    RECORD,
    TrainingJob,
    Upload,
    checkpoint_folder,
    read_checkpoint,
)
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import read_manifest
from pagemill.engine.store import FolderStore, Store
from pagemill.models.whereabouts import student_finder
from pagemill.tasks.cluster import run_each
from pagemill.tasks.jobs import Workers
from pagemill.tasks.nodes import capacity
from pagemill.tasks.progress import Progress, show_progress
from pagemill.tasks.task import stage_task
from pagemill.tasks.train_folder import checkpoint_id, run_job, stage_training, trainee
from pagemill.tasks.worker import note


@stage_task
def fine_tune(store: Store, recipe: Recipe, release: str, parent: str | None) -> str:
    manifest, seed = read_manifest(store, release), recipe.seed
    student, training = trainee(recipe, manifest), stage_training(recipe, manifest)
    checkpoint = checkpoint_id(manifest, parent, student, training, seed)
    find = partial(store.fetch, checkpoint_folder(parent)) if parent else student_finder(student)
    # An unfinished run keeps its own place, where the next one finds it and resumes.
    draft, final = f"training/{checkpoint}", checkpoint_folder(checkpoint)
    start, unset = parent or student.model, Path()  # each worker finds its own folders
    job = TrainingJob(
        checkpoint, store, manifest, start, unset, student, training, seed, unset, find
    )

    with show_progress(f"train stage {manifest.stage}") as progress:
        if store.exists(final):
            progress.note = "reused"
            return checkpoint
        if isinstance(store, FolderStore):
            _train_in_place(replace(job, out=store.fetch(draft)), store.fetch(final), progress)
        else:
            _train(replace(job, upload=Upload(store, draft, final)), progress)
        record = read_checkpoint(store, checkpoint)
        progress.note = f"{len(record.steps)} steps on {record.device}"
    return checkpoint


def _train_in_place(job: TrainingJob, final: Path, progress: Progress) -> None:
    with FileLock(job.out.with_suffix(".lock")):
        if final.exists():  # another run made it meanwhile
            return
        if not (job.out / RECORD).exists():  # or a run ended just before it could move the folder
            job.out.mkdir(exist_ok=True)
            _train(job, progress)
        final.parent.mkdir(exist_ok=True)
        job.out.rename(final)


def _train(job: TrainingJob, progress: Progress) -> None:
    each: Workers[TrainingJob] = Workers(lambda _, j: run_job(j, note), model=True, stage="train")
    count, shape = capacity(each)
    if (job.training.workers or (count if shape.gpus else 1)) == 1:
        run_each(replace(each, most=1), [job], progress)
    else:
        from pagemill.tasks.ray_train import train_on_ray  # Ray Train imports torch

        train_on_ray(job, job.training.workers, progress)
