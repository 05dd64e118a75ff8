"""What comes before any run, whether it is typed or deployed. Free of Prefect."""

import os
from collections.abc import Sequence
from pathlib import Path

from pagemill.engine.errors import UserError
from pagemill.engine.ingest.listing import check_inputs
from pagemill.engine.recipe import Recipe
from pagemill.engine.recipe_files import load_recipe
from pagemill.engine.s3_path import Location, location
from pagemill.engine.store import Store, prepare_store
from pagemill.engine.synth.html.files import list_documents
from pagemill.flows import RECIPES
from pagemill.flows.preflight import fetch_models, machine_needs, require_all, server_needs
from pagemill.flows.stages import Until

FOLDER = "PAGEMILL_FOLDER"  # on a worker: what relative paths in parameters are relative to


def open_recipe(name: str, inputs: Sequence[Location] | None = None) -> Recipe:
    """`inputs` take the place of the recipe's own inputs and sources."""
    if name not in RECIPES and (Path(name).is_dir() or name.lower().endswith(".pdf")):
        raise UserError(f"{name} is no recipe; name one, such as local, and give this as --input")
    recipe = load_recipe(name, RECIPES)
    return recipe.model_copy(update={"inputs": tuple(inputs), "sources": {}}) if inputs else recipe


def read_parameters(
    recipe: str, inputs: Sequence[str] | None = None, store: str | None = None
) -> Recipe:
    """The recipe that a deployment's parameters describe."""
    found = open_recipe(
        recipe if recipe in RECIPES else str(anchored(recipe)),
        [anchored(each) for each in inputs or ()],
    )
    return found.model_copy(update={"store": anchored(store or str(found.store))})


def anchored(text: str, folder: Path | str | None = None) -> Location:
    """A run's working directory is deleted when it ends, so nothing may be relative to it."""
    try:
        place = location(text)
    except ValueError as error:
        raise UserError(str(error)) from None
    if not isinstance(place, Path) or place.is_absolute():
        return place
    if not (folder := folder or os.environ.get(FOLDER)):
        raise UserError(f"{text} is a relative path; give an absolute one, or an s3:// address")
    return Path(folder, place)


def check_paths(recipe: Recipe) -> None:
    for paths in (recipe.ingest.exclude, *(each.paths for each in recipe.all_sources.values())):
        check_inputs(paths)
    list_documents(recipe.synth.html)


def prepare(recipe: Recipe, until: Until) -> Store:
    require_all(machine_needs(recipe, until))
    require_all(server_needs(recipe, until))
    fetch_models(recipe, until)
    return prepare_store(recipe.store, recipe.splits.model_dump())
