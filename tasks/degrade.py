"""Labelled pages to their scanned and photographed views."""

import cv2

from pagemill.engine.degrade.pages import degrade_page
from pagemill.engine.document import Page
from pagemill.engine.recipe import Recipe
from pagemill.engine.samples.labelled import Labelled, load_labelled
from pagemill.engine.shards import Outcome
from pagemill.engine.store import Store
from pagemill.tasks.cluster import RAY
from pagemill.tasks.jobs import Workers
from pagemill.tasks.stage import Stage, StageResult, run_stage
from pagemill.tasks.task import stage_task


@stage_task
def degrade(store: Store, recipe: Recipe, pages: list[Labelled]) -> StageResult:
    views, seed = recipe.degrade.views, recipe.seed

    def work(_: None, items: list[Labelled]) -> list[Outcome]:
        return [degrade_page(*each, views, seed) for each in load_labelled(store, items)]

    stage = Stage("degrade", 1, (views, seed, cv2.__version__), Page, Workers(work), shard_size=32)
    return run_stage(RAY, store, stage, {page.key: page for page in pages}, "degrade")
