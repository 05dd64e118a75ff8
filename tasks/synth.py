"""Page programs to pages with exact targets, and the sample documents."""

from pathlib import Path

from pagemill.engine.document import Page
from pagemill.engine.identity import digest, seed_of
from pagemill.engine.recipe import Recipe
from pagemill.engine.store import Store
from pagemill.engine.synth.compile import open_compiler, toolchain
from pagemill.engine.synth.examples import write_examples
from pagemill.engine.synth.pages import synthetic_page
from pagemill.tasks.cluster import RAY
from pagemill.tasks.jobs import Workers
from pagemill.tasks.progress import show_progress
from pagemill.tasks.stage import Stage, StageResult, run_stage
from pagemill.tasks.task import stage_task

SHARD_SECONDS = 300  # after this, the browser is taken to have hung


@stage_task
def synthesise(store: Store, recipe: Recipe) -> StageResult:
    dpi, splits = recipe.synth.dpi, recipe.splits
    stage: Stage[int] = Stage(
        name="synth",
        version=1,
        settings=(dpi, splits, toolchain()),
        record=Page,
        workers=Workers(
            lambda compiler, seeds: [synthetic_page(compiler, seed, dpi, splits) for seed in seeds],
            setup=open_compiler,
            job_seconds=SHARD_SECONDS,
        ),
    )
    seeds = [seed_of("program", recipe.seed, number) for number in range(recipe.synth.pages)]
    return run_stage(RAY, store, stage, {digest(seed): seed for seed in seeds}, "synthesise")


@stage_task
def make_examples(store: Store) -> Path:
    """The input of a run that names none."""
    if not store.exists("examples"):
        with show_progress("make sample documents"), store.create_folder("examples") as folder:
            write_examples(folder)
    return store.path("examples")
