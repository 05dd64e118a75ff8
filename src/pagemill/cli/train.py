"""Train a model on a release. The same command again resumes an interrupted run."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from pagemill.cli.options import positive, user_location
from pagemill.cli.result import Result
from pagemill.engine.errors import UserError
from pagemill.engine.s3_path import S3Path
from pagemill.flows import RECIPES

if TYPE_CHECKING:
    from pagemill.engine.checkpoint import TrainingJob
    from pagemill.engine.recipe import Recipe
    from pagemill.tasks.progress import Progress

EXAMPLE = "pagemill train pagemill-store --recipe wevisdoc --out ./checkpoint"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    release = "a manifest, its folder, or a store for its newest release"
    add("release", type=user_location, metavar="RELEASE", help=release)
    add("--out", type=user_location, required=True, metavar="DIR", help="a folder or s3:// URL")
    model = "an id, folder or s3:// URL to start from (default: the recipe's, or the release's)"
    add("--model", metavar="M", help=model)
    add("--recipe", metavar="R", help=f"a TOML file or a shipped name: {', '.join(RECIPES)}")
    add("--max-steps", type=positive, metavar="N", help="stop before the end of the release")
    add("--lora", type=positive, metavar="RANK", help="train adapters, and merge them on saving")
    add("--grpo", action="store_true", help="learn from rewards, not from the targets' tokens")
    add("--workers", type=positive, metavar="N", help="(default: one for each GPU, or else one)")
    add("--ray-address", metavar="HOST:PORT", help="train on this Ray cluster")


def execute(options: Namespace) -> Result:
    from pagemill.engine.checkpoint import read_record
    from pagemill.engine.recipe_files import load_recipe
    from pagemill.tasks.jobs import TORCH_ENVIRONMENT
    from pagemill.tasks.progress import show_progress
    from pagemill.tasks.train_folder import claim_folder

    os.environ.update(TORCH_ENVIRONMENT | dict(os.environ))  # before torch is imported
    recipe = load_recipe(options.recipe, RECIPES) if options.recipe else None
    job, out = _job(options, recipe), options.out.absolute()
    with claim_folder(job) as unfinished, show_progress("train") as progress:
        if unfinished:
            _train(job, recipe, options.ray_address, progress)
        progress.note = "" if unfinished else "reused"
    record = read_record(out)
    first, last = record.steps[0], record.steps[-1]
    tokens = sum(step.supervised_tokens for step in record.steps)
    summary = record.model_dump(exclude={"steps"}) | {
        "checkpoint": str(out),
        "steps": len(record.steps),
        "supervised_tokens": tokens,
        "first_loss": first.loss,
        "last_loss": last.loss,
        "padding": record.padding,
    }
    text = (
        f"{len(record.steps):,} step{'s' * (len(record.steps) > 1)} over {tokens:,} supervised "
        f"tokens on {record.device}: loss {first.loss:.3f} to {last.loss:.3f}\n"
        f"Checkpoint in {out}"
    )
    return Result(summary, text)


def _job(options: Namespace, recipe: "Recipe | None") -> "TrainingJob":
    from pagemill.engine.checkpoint import TrainingJob, Upload, checkpoint_folder
    from pagemill.engine.recipe import Student
    from pagemill.engine.release import open_release
    from pagemill.engine.s3_store import require_conditional_writes
    from pagemill.engine.store import Store
    from pagemill.engine.training import Grpo, Lora
    from pagemill.models.student import student_weights
    from pagemill.models.whereabouts import is_url, local_model, student_finder
    from pagemill.tasks.train_folder import checkpoint_id, stage_training, trainee

    store, manifest = open_release(options.release)
    # A recipe may name another model, but images are shown as the release was counted.
    try:
        keys = {"model", "revision", "vision"}
        named = trainee(recipe, manifest).model_dump(include=keys) if recipe else {}
        student = Student.model_validate(manifest.student | {"model": manifest.tokenizer} | named)
    except ValueError:
        raise UserError("the manifest's student is not valid; restore the manifest") from None
    model = options.model
    if not model and manifest.lineage.checkpoint:  # Stage II mends the errors of that one
        model = store.url(checkpoint_folder(manifest.lineage.checkpoint))
        if not store.exists(checkpoint_folder(manifest.lineage.checkpoint)):
            raise UserError("a Stage II release continues a checkpoint; name it with --model")
    if model:
        model = os.path.expanduser(model)
        model = os.path.abspath(model) if model.startswith(".") else model  # noqa: PTH100
        student = student.model_copy(
            update={"model": local_model(model), "revision": None, "vision": None}
        )
    training = stage_training(recipe, manifest)
    lora = options.lora and (training.lora or Lora()).model_copy(update={"rank": options.lora})
    given = {"max_steps": options.max_steps, "workers": options.workers, "lora": lora}
    given["grpo"] = options.grpo and (training.grpo or Grpo())
    training = training.model_copy(update={name: each for name, each in given.items() if each})
    seed = recipe.seed if recipe else 0
    id, out, upload = checkpoint_id(manifest, None, student, training, seed), options.out, None
    if isinstance(out, S3Path):
        if out == out.parent:
            raise UserError(f"{out} is a whole bucket; name a prefix in it for --out")
        require_conditional_writes(out)
        upload = Upload(Store(out.parent), f"{out.name}.training-{id}", out.name)
    return TrainingJob(
        id=id,
        store=store,
        manifest=manifest,
        start=model or student.model,
        weights=student_weights(student).path,
        student=student,
        training=training,
        seed=seed,
        out=Path() if upload else out.absolute(),
        find_weights=(lambda: Path(local_model(model)))
        if is_url(model)
        else student_finder(student),
        upload=upload,
    )


def _train(
    job: "TrainingJob", recipe: "Recipe | None", address: str | None, progress: "Progress"
) -> None:
    address = address or (recipe.cluster.address if recipe else None)
    import torch

    from pagemill.tasks.train_folder import run_job

    if not address and (job.training.workers or torch.cuda.device_count()) <= 1:
        run_job(job, lambda text: setattr(progress, "note", text))
        return

    from pagemill.tasks.nodes import ray_for
    from pagemill.tasks.ray_train import train_on_ray

    with ray_for(recipe, address or "local"):
        train_on_ray(job, job.training.workers, progress)
