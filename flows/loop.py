"""The whole loop: build, train, refine and report."""

from prefect import flow

from pagemill.engine.recipe import Recipe
from pagemill.engine.run import Run
from pagemill.engine.store import open_store
from pagemill.engine.upkeep.journal import attended
from pagemill.flows.build import build
from pagemill.flows.refine import refine
from pagemill.flows.stages import Until, reaches
from pagemill.flows.train import train
from pagemill.tasks.report import report


@flow(name="loop")
@attended
def loop(recipe: Recipe, until: Until = "refine") -> Run:
    run = build(recipe, until)
    if reaches(until, "train"):
        run.checkpoints.append(train(recipe, run.releases[0]))
    if reaches(until, "refine"):
        refine(recipe, run.releases[0], run.checkpoints[0], run).add_to(run)
    report(open_store(recipe.store), run)
    return run
