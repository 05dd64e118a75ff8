"""Labelled pages to their degraded views."""

import cv2

from pagemill.engine.degrade.pages import degrade_page
from pagemill.engine.degrade.shots import read_assets
from pagemill.engine.degrade.views import Rig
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
    settings, seed = recipe.degrade, recipe.seed
    assets = read_assets(settings.backgrounds, settings.maps)
    rig = Rig(assets, recipe.student.longest_side, settings.outline_points)

    def work(_: None, items: list[Labelled]) -> list[Outcome]:
        return [degrade_page(*each, settings, seed, rig) for each in load_labelled(store, items)]

    shaping = settings, seed, assets.digest, rig.longest_side, cv2.__version__
    stage = Stage("degrade", 3, shaping, Page, Workers(work), 32, reads=lambda each: each.page)
    return run_stage(RAY, store, stage, {page.key: page for page in pages}, "degrade")
