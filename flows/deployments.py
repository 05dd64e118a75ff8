"""The flows that workers run (docs/operations.md).

They take a recipe's name and not a Recipe, whose paths and secrets Prefect must not record.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, ParamSpec

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.states import Completed, Failed

from pagemill.engine.budget.publish import latest_release
from pagemill.engine.checkpoint import RECORD, checkpoint_folder
from pagemill.engine.errors import EXPECTED, UserError, one_line
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import manifest_name, read_manifest
from pagemill.engine.report.summary import aligned, model_rows
from pagemill.engine.run import Run, latest_night
from pagemill.engine.store import Store, open_store
from pagemill.engine.upkeep.journal import visiting
from pagemill.flows.build import build as build_flow
from pagemill.flows.preflight import fetch_models
from pagemill.flows.refine import refine as refine_flow
from pagemill.flows.refresh import refresh as run_night
from pagemill.flows.start import check_paths, prepare, read_parameters
from pagemill.flows.train import train as train_flow
from pagemill.tasks.artifacts import publish_summary
from pagemill.tasks.handover import Trainer, finished_checkpoint
from pagemill.tasks.nodes import ray_for
from pagemill.tasks.report import report

P = ParamSpec("P")
BuildUntil = Literal["ingest", "annotate", "vote", "synth", "degrade", "release"]


def _in_one_line(work: Callable[P, State[Any]]) -> Callable[P, State[Any]]:
    """As on the command line, a mistake or an outage gets no traceback."""

    @wraps(work)
    def run(*arguments: P.args, **named: P.kwargs) -> State[Any]:
        try:
            return work(*arguments, **named)
        except EXPECTED as error:
            return Failed(message=one_line(error))

    return run


@flow(name="build")
@_in_one_line
def build(
    recipe: str,
    inputs: list[str] | None = None,
    store: str | None = None,
    until: BuildUntil = "release",
) -> State[Any]:
    """Files to a Stage I release, which becomes `latest` without the nightly gates.

    Args:
        recipe: A shipped recipe's name, or the path of a TOML file on the worker.
        inputs: Paths or s3:// addresses, in place of the recipe's inputs and sources.
        store: A folder or an s3:// address, in place of the recipe's.
        until: The last stage to run.
    """
    settings = read_parameters(recipe, inputs, store)
    check_paths(settings)
    opened = prepare(settings, until)
    with visiting(opened, "run"), ray_for(settings):
        run = build_flow.fn(settings, until)
        report(opened, run)
    return Completed(message=opened.url(run.report))


@flow(name="refresh")
@_in_one_line
def refresh(
    recipe: str,
    inputs: list[str] | None = None,
    store: str | None = None,
    accept: str | None = None,
    trainer: str | None = None,
) -> State[Any]:
    """One night: new pages and decisions to a gated release, which goes to training.

    Args:
        recipe: A shipped recipe's name, or the path of a TOML file on the worker.
        inputs: Paths or s3:// addresses, in place of the recipe's inputs and sources.
        store: A folder or an s3:// address, in place of the recipe's.
        accept: The id of a held night, to let its pages through the gates.
        trainer: The deployment that trains on the release.
    """
    settings = read_parameters(recipe, inputs, store)
    check_paths(settings)
    opened = prepare(settings, "release")
    if _is_overtaken(latest_night(opened)):
        return Completed(name="Skipped", message="a refresh has run since this one was due")
    with visiting(opened, "run"), ray_for(settings):
        run = run_night(opened, settings, accept, Trainer(trainer, recipe) if trainer else None)
    assert run.night
    if run.night.held:
        why = "; ".join(run.night.held)
        return Failed(name="Held", message=f"{why}; mend the cause, or run with -p accept={run.id}")
    return Completed(message=f"release {run.releases[0]} is latest")


@flow(name="train")
@_in_one_line
def train(
    recipe: str, store: str | None = None, release: str | None = None, parent: str | None = None
) -> State[Any]:
    """A release to a checkpoint. An unfinished training resumes.

    Args:
        recipe: A shipped recipe's name, or the path of a TOML file on the worker.
        store: A folder or an s3:// address, in place of the recipe's.
        release: A release's id. By default the latest of Stage I.
        parent: The id of the checkpoint to start from. By default a Stage I release starts from
            the recipe's student, and a Stage II release from the checkpoint that shaped it.
    """
    settings, opened, release = _for_model(recipe, store, release)
    parent = parent or read_manifest(opened, release).lineage.checkpoint
    with visiting(opened, "run"), ray_for(settings):
        checkpoint = train_flow.fn(settings, release, parent and _checked(opened, parent))
    return _summarise(opened, Run(max_pages=0, releases=[release], checkpoints=[checkpoint]))


@flow(name="refine")
@_in_one_line
def refine(
    recipe: str, store: str | None = None, release: str | None = None, checkpoint: str | None = None
) -> State[Any]:
    """Stage II: diagnoses a checkpoint, releases what mends it and trains again.

    Args:
        recipe: A shipped recipe's name, or the path of a TOML file on the worker.
        store: A folder or an s3:// address, in place of the recipe's.
        release: The id of a Stage I release. By default the latest.
        checkpoint: The id of the checkpoint to diagnose. By default the one of that release.
    """
    settings, opened, release = _for_model(recipe, store, release)
    manifest = read_manifest(opened, release)
    if manifest.stage != 1:
        raise UserError(f"release {release} is of Stage II; name the Stage I release before it")
    if not (checkpoint := checkpoint or finished_checkpoint(opened, settings, manifest)):
        raise UserError(f"release {release} has no checkpoint; run the train deployment first")
    run = Run(max_pages=0, releases=[release], checkpoints=[_checked(opened, checkpoint)])
    prepare(settings, "refine")
    with visiting(opened, "run"), ray_for(settings):
        refine_flow.fn(settings, release, checkpoint).add_to(run)
    return _summarise(opened, run)


def _is_overtaken(last: Run | None) -> bool:
    """After days without a worker, every night that was missed is due, each with a cap to spend."""
    context = FlowRunContext.get()
    if not (last and last.night and context and (run := context.flow_run) and run.auto_scheduled):
        return False
    return bool(run.expected_start_time and run.expected_start_time < last.night.started)


def _for_model(recipe: str, store: str | None, release: str | None) -> tuple[Recipe, Store, str]:
    settings = read_parameters(recipe, None, store)
    opened = open_store(settings.store)
    if not (release := release or latest_release(opened, 1)):
        raise UserError(f"the store at {opened.url()} has no release; run a build or a refresh")
    if not release.isalnum() or not opened.exists(manifest_name(release)):
        raise UserError(f"no release {release} in {opened.url()}; give an id from releases/")
    no_readers: dict[str, object] = {"experts": {}, "judge": {}, "self_judge": None}
    fetch_models(settings.model_copy(update=no_readers), "train")
    return settings, opened, release


def _checked(store: Store, checkpoint: str) -> str:
    if not checkpoint.isalnum() or not store.exists(f"{checkpoint_folder(checkpoint)}/{RECORD}"):
        raise UserError(
            f"no checkpoint {checkpoint} in {store.url()}; give an id from checkpoints/"
        )
    return checkpoint


def _summarise(store: Store, run: Run) -> State[Any]:
    last = store.url(checkpoint_folder(run.checkpoints[-1]))
    publish_summary(aligned([*model_rows(store, run), ("Checkpoint", last)]))
    return Completed(message=last)
