"""Train a model on a release. The same command again resumes an interrupted run."""

import logging
import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from pagemill.cli.options import positive, user_path
from pagemill.cli.result import Result
from pagemill.engine.errors import Outage, UserError
from pagemill.flows import RECIPES

if TYPE_CHECKING:
    from pagemill.engine.checkpoint import TrainingJob
    from pagemill.tasks.progress import Progress

EXAMPLE = "pagemill train pagemill-store --recipe wevisdoc --out ./checkpoint"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("release", type=user_path, help="a manifest, its folder, or a store for its newest release")
    add("--out", type=user_path, required=True, metavar="DIR")
    model = "a model id or folder to start from (default: the recipe's, or else the release's)"
    add("--model", metavar="M", help=model)
    add("--recipe", metavar="R", help=f"a TOML file or a shipped name: {', '.join(RECIPES)}")
    add("--max-steps", type=positive, metavar="N", help="stop before the end of the release")
    add("--lora", type=positive, metavar="RANK", help="train adapters, and merge them on saving")
    add("--grpo", action="store_true", help="learn from rewards, not from the targets' tokens")
    add("--workers", type=positive, metavar="N", help="(default: one for each GPU, or else one)")
    add("--ray-address", metavar="HOST:PORT", help="train on this Ray cluster")


def execute(options: Namespace) -> Result:
    from pagemill.engine.checkpoint import read_record
    from pagemill.tasks.jobs import TORCH_ENVIRONMENT
    from pagemill.tasks.progress import show_progress
    from pagemill.tasks.train_folder import claim_folder

    os.environ.update(TORCH_ENVIRONMENT | dict(os.environ))  # before torch is imported
    job = _job(options)
    with claim_folder(job) as unfinished, show_progress("train") as progress:
        if unfinished:
            _train(job, options.ray_address, progress)
        progress.note = "" if unfinished else "reused"
    record = read_record(job.out)
    first, last = record.steps[0], record.steps[-1]
    tokens = sum(step.supervised_tokens for step in record.steps)
    summary = record.model_dump(exclude={"steps"}) | {
        "checkpoint": str(job.out),
        "steps": len(record.steps),
        "supervised_tokens": tokens,
        "first_loss": first.loss,
        "last_loss": last.loss,
        "padding": record.padding,
    }
    text = (
        f"{len(record.steps):,} step{'s' * (len(record.steps) > 1)} over {tokens:,} supervised "
        f"tokens on {record.device}: loss {first.loss:.3f} to {last.loss:.3f}\n"
        f"Checkpoint in {job.out}"
    )
    return Result(summary, text)


def _job(options: Namespace) -> "TrainingJob":
    from pagemill.engine.checkpoint import TrainingJob, checkpoint_folder
    from pagemill.engine.recipe import Student
    from pagemill.engine.recipe_files import load_recipe
    from pagemill.engine.release import open_release
    from pagemill.engine.training import Grpo, Lora
    from pagemill.models.student import student_weights
    from pagemill.tasks.train_folder import checkpoint_id, stage_training

    store, manifest = open_release(options.release)
    recipe = load_recipe(options.recipe, RECIPES) if options.recipe else None
    # A recipe may name another model, but images are shown as the release was counted.
    named = recipe.student.model_dump(include={"model", "revision", "vision"}) if recipe else {}
    try:
        student = Student.model_validate(manifest.student | {"model": manifest.tokenizer} | named)
    except ValueError:
        raise UserError("the manifest's student is not valid; restore the manifest") from None
    model = options.model
    if not model and manifest.lineage.checkpoint:  # Stage II mends the errors of that one
        model = str(store.path(checkpoint_folder(manifest.lineage.checkpoint)))
        if not store.exists(checkpoint_folder(manifest.lineage.checkpoint)):
            raise UserError("a Stage II release continues a checkpoint; name it with --model")
    if model:
        model = os.path.expanduser(model)
        model = os.path.abspath(model) if model.startswith(".") else model  # noqa: PTH100
        student = student.model_copy(update={"model": model, "revision": None, "vision": None})
    training = stage_training(recipe, manifest)
    lora = options.lora and (training.lora or Lora()).model_copy(update={"rank": options.lora})
    given = {"max_steps": options.max_steps, "workers": options.workers, "lora": lora}
    given["grpo"] = options.grpo and (training.grpo or Grpo())
    training = training.model_copy(update={name: each for name, each in given.items() if each})
    seed = recipe.seed if recipe else 0
    return TrainingJob(
        id=checkpoint_id(manifest, None, student, training, seed),
        store=store,
        manifest=manifest,
        start=student.model,
        weights=student_weights(student).path,
        student=student,
        training=training,
        seed=seed,
        out=options.out.absolute(),
    )


def _train(job: "TrainingJob", address: str | None, progress: "Progress") -> None:
    if address:  # before Ray is imported, or it takes every node to be this one
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "1"
    import torch

    from pagemill.tasks.train_folder import run_job

    if not address and (job.training.workers or torch.cuda.device_count()) <= 1:
        run_job(job, lambda text: setattr(progress, "note", text))
        return

    import ray

    from pagemill.tasks.cluster import local_ray
    from pagemill.tasks.ray_train import train_on_ray

    with local_ray():
        if address:
            try:
                ray.init(address=address, log_to_driver=False, logging_level=logging.CRITICAL)
            except (ConnectionError, ValueError):
                raise Outage(f"no Ray cluster answers at {address}; check the address") from None
        train_on_ray(job, job.training.workers, progress)
