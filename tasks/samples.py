"""Labelled pages to samples, counted with the student's tokenizer."""

from typing import Any

from pagemill.engine.budget.settings import Budget
from pagemill.engine.document import Sample
from pagemill.engine.recipe import Recipe
from pagemill.engine.samples.cut import page_samples
from pagemill.engine.samples.labelled import Labelled, load_labelled
from pagemill.engine.samples.tasks import Task
from pagemill.engine.shards import Outcome
from pagemill.engine.store import Store
from pagemill.models.student import open_encoder, student_settings
from pagemill.models.whereabouts import student_finder
from pagemill.tasks.cluster import RAY
from pagemill.tasks.jobs import Workers
from pagemill.tasks.stage import Stage, StageResult, run_stage
from pagemill.tasks.task import stage_task


def wanted_tasks(recipe: Recipe) -> list[Task]:
    """Those with a share in any stage."""
    stages = [table for _, table in recipe if isinstance(table, Budget)]
    shares = [getattr(stage, "tasks", None) or {} for stage in stages]
    return sorted({task for each in shares for task, share in each.items() if share})


@stage_task
def make_samples(store: Store, recipe: Recipe, pages: list[Labelled]) -> StageResult:
    student, find = recipe.student, student_finder(recipe.student)
    tasks, settings = wanted_tasks(recipe), recipe.samples

    def work(encoder: Any, items: list[Labelled]) -> list[Outcome]:
        loaded = load_labelled(store, items)
        return [page_samples(*each, tasks, settings, student, encoder.tokens) for each in loaded]

    workers = Workers(work, setup=lambda: open_encoder(find(), student), most=8)
    shaping = student_settings(student), tasks, settings
    stage = Stage("samples", 4, shaping, Sample, workers, 16, reads=lambda each: each.page)
    return run_stage(RAY, store, stage, {page.key: page for page in pages}, "cut samples")
