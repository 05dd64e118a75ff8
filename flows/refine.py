"""Stage II: diagnose a checkpoint, release what mends it, train again and compare."""

from dataclasses import dataclass

from prefect import flow

from pagemill.engine.budget.offers import stage_two_pool
from pagemill.engine.diagnosis.findings import Diagnosis, Score
from pagemill.engine.recipe import Recipe
from pagemill.engine.store import open_store
from pagemill.engine.upkeep.journal import attended
from pagemill.flows.train import train
from pagemill.tasks.diagnose import diagnose, evaluate
from pagemill.tasks.release import release_stage_two


@dataclass(frozen=True)
class Refined:
    diagnosis: Diagnosis
    release: str
    checkpoint: str
    scores: list[Score]  # before and after


@flow(name="refine")
@attended
def refine(recipe: Recipe, release: str, checkpoint: str) -> Refined:
    store = open_store(recipe.store)
    pool = stage_two_pool(store, release)
    diagnosis = diagnose(store, recipe, pool, checkpoint)
    second = release_stage_two(store, recipe, release, pool, diagnosis)
    refined = train(recipe, second, checkpoint)
    scores = [
        evaluate(store, recipe, pool, checkpoint, stage=1),
        evaluate(store, recipe, pool, refined, stage=2),
    ]
    return Refined(diagnosis, second, refined, scores)
