"""A release to a checkpoint, on a GPU if Ray has one."""

from prefect import flow

from pagemill.engine.recipe import Recipe
from pagemill.engine.store import open_store
from pagemill.engine.upkeep.journal import attended
from pagemill.tasks.train import fine_tune


@flow(name="train")
@attended
def train(recipe: Recipe, release: str, parent: str | None = None) -> str:
    """Starts from the checkpoint `parent`, or else from the recipe's student."""
    return fine_tune(open_store(recipe.store), recipe, release, parent)
