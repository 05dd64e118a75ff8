"""A release to a checkpoint in a folder: all that the command and the flow share."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from pagemill.engine.checkpoint import LOGS, RECORD, RESUME, TrainingJob, Upload, read_record
from pagemill.engine.errors import UserError
from pagemill.engine.identity import digest
from pagemill.engine.judging.settings import SelfJudge
from pagemill.engine.recipe import Recipe, Student
from pagemill.engine.release import Manifest
from pagemill.engine.training import PLACEMENT, Training
from pagemill.models.student import student_settings

VERSION = 2
_OWNER, _LOCK = ".pagemill-run", ".lock"


def stage_training(recipe: Recipe | None, manifest: Manifest) -> Training:
    """The settings of the stage that the release was built for."""
    stage = getattr(recipe or Recipe.model_construct(), f"stage{manifest.stage}")
    if manifest.trains == "self_judge":
        stage = ((recipe and recipe.self_judge) or SelfJudge()).training
    return Training(**stage.model_dump(include=set(Training.model_fields)))


def trainee(recipe: Recipe, manifest: Manifest) -> Student:
    """A judge starts from the model that its release was built for, not from the student."""
    if manifest.trains == "parser":
        return recipe.student
    return Student.model_validate(manifest.student | {"model": manifest.tokenizer})


def checkpoint_id(
    manifest: Manifest, parent: str | None, student: Student, training: Training, seed: int
) -> str:
    if training.continues and student.vision and not parent:
        fix = "name its checkpoint with pagemill train --model"
        raise UserError(f"this stage continues an earlier one; {fix}")
    # By its rows, so that a release which differs only in its lineage trains nothing again.
    rows = [shard.sha256 for shard in manifest.shards]
    settings = training.model_dump(exclude=PLACEMENT)
    return digest(VERSION, rows, parent, student_settings(student), settings, seed)


def run_job(job: TrainingJob, note: Callable[[str], None]) -> None:
    """Trains in this process, alone or as one of several workers."""
    if job.find_weights:
        job = replace(job, weights=job.find_weights())
    if not job.upload:
        return _train(job, note)
    with tempfile.TemporaryDirectory(prefix="pagemill-training-") as scratch:
        job.upload.restore(out := Path(scratch))
        _train(replace(job, out=out), note)
        if (out / RECORD).exists():  # on the first worker
            note("uploading")
            job.upload.finish(out)
    return None


def _train(job: TrainingJob, note: Callable[[str], None]) -> None:
    # Only a process that trains pays for importing torch.
    from pagemill.models.sft import sft
    from pagemill.models.trainer import train

    if not job.training.grpo:
        return train(job, sft, note)
    from pagemill.models.grpo import grpo  # SFT needs none of the metrics' libraries

    return train(job, grpo, note)


def _is_free(job: str, upload: Upload) -> bool:
    store, final = upload.store, upload.final
    if not store.exists(final):
        return True
    if not store.exists(f"{final}/{RECORD}") or read_record(store.locate(final)).id != job:
        raise UserError(f"{store.url(final)} holds other files or another run; name a new --out")
    return False


@contextmanager
def claim_folder(job: TrainingJob) -> Iterator[bool]:
    """Keeps other runs out of the job's folder, and yields whether there is work left to do."""
    if job.upload:  # S3 has no locks, and of two runs the first to finish is kept
        yield _is_free(job.id, job.upload)
        return
    out, owner = job.out, job.out / _OWNER
    occupied = UserError(f"{out} holds other files; name a new folder for --out")
    if out.is_file() or (any(out.glob("[!.]*")) and not owner.exists()):
        raise occupied
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / _LOCK).acquire(blocking=False)
    except Timeout:
        raise UserError(f"another run is training into {out}; wait for it to end") from None
    with lock:
        if not owner.exists() or owner.read_text() != job.id:
            if (out / RECORD).exists() or (out / RESUME).exists():
                raise UserError(
                    f"{out} holds a run with another release, model or settings; "
                    "restore them, or name a new folder for --out"
                )
            if any(path.name != LOGS for path in out.glob("[!.]*")):
                raise occupied  # since a run that failed, or a checkpoint that lost its record
            shutil.rmtree(out / LOGS, ignore_errors=True)  # of a run that saved nothing
            owner.write_text(job.id)
        if (finished := (out / RECORD).exists()) and not any(out.glob("*.safetensors")):
            raise UserError(f"{out} holds a finished run without its weights; name a new folder")
        yield not finished
