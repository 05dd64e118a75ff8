"""A release to a checkpoint in the store."""

from filelock import FileLock

from pagemill.engine.checkpoint import RECORD, TrainingJob, checkpoint_folder, read_checkpoint
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import read_manifest
from pagemill.engine.store import Store
from pagemill.models.student import student_weights
from pagemill.tasks.cluster import capacity, run_each
from pagemill.tasks.jobs import Workers
from pagemill.tasks.progress import Progress, show_progress
from pagemill.tasks.task import stage_task
from pagemill.tasks.train_folder import checkpoint_id, run_job, stage_training
from pagemill.tasks.worker import note


@stage_task
def fine_tune(store: Store, recipe: Recipe, release: str, parent: str | None) -> str:
    manifest, student, seed = read_manifest(store, release), recipe.student, recipe.seed
    training = stage_training(recipe, manifest)
    checkpoint = checkpoint_id(manifest, parent, student, training, seed)
    weights = store.path(checkpoint_folder(parent)) if parent else student_weights(student).path
    # An unfinished run keeps its own place, where the next one finds it and resumes.
    draft, final = store.path(f"training/{checkpoint}"), store.path(checkpoint_folder(checkpoint))
    start = parent or student.model
    job = TrainingJob(checkpoint, store, manifest, start, weights, student, training, seed, draft)

    with show_progress(f"train stage {manifest.stage}") as progress:
        if final.exists():
            progress.note = "reused"
            return checkpoint
        with FileLock(draft.with_suffix(".lock")):
            if not final.exists():  # another run may have made it meanwhile
                _train(job, progress)
                final.parent.mkdir(exist_ok=True)
                draft.rename(final)
        record = read_checkpoint(store, checkpoint)
        progress.note = f"{len(record.steps)} steps on {record.device}"
    return checkpoint


def _train(job: TrainingJob, progress: Progress) -> None:
    if (job.out / RECORD).exists():  # a run ended just before it could move the folder
        return
    job.out.mkdir(exist_ok=True)
    alone: Workers[TrainingJob] = Workers(lambda _, job: run_job(job, note), model=True)
    if (workers := job.training.workers or capacity(alone)[0]) == 1:
        run_each(Workers(alone.work, model=True, most=1), [job], progress)
    else:
        from pagemill.tasks.ray_train import train_on_ray  # Ray Train imports torch

        train_on_ray(job, workers, progress)
