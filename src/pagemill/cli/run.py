"""Run the whole loop, from files to two releases, two checkpoints and a report."""

from argparse import ArgumentParser, Namespace
from os.path import expanduser
from pathlib import Path

from pagemill.cli.result import Result
from pagemill.engine.errors import UserError
from pagemill.flows import RECIPES
from pagemill.flows.stages import STAGES

EXAMPLE = "pagemill run local --input ./documents --until release"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", help=f"a TOML file or a shipped name: {', '.join(RECIPES)}")
    parser.add_argument(
        "--input",
        action="extend",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="files or folders, in place of the recipe's (with neither: sample documents)",
    )
    parser.add_argument("--store", type=Path, help="where work is kept (default: pagemill-store)")
    parser.add_argument(
        "--until",
        choices=STAGES,
        default=STAGES[-1],
        metavar="STAGE",
        help=f"stop after one of: {', '.join(STAGES)}",
    )


def execute(options: Namespace) -> Result:
    from pagemill.engine.ingest.listing import check_inputs
    from pagemill.engine.recipe import load_recipe

    recipe = load_recipe(options.recipe, RECIPES)
    inputs = tuple(Path(expanduser(path)) for path in options.input or recipe.inputs)
    root = Path(expanduser(options.store or recipe.store))
    if root.parts and root.parts[0].endswith(":"):
        raise UserError("the store must be a local folder; give a path, not a URL")
    check_inputs(inputs)
    recipe = recipe.model_copy(
        update={"inputs": tuple(path.absolute() for path in inputs), "store": root.absolute()}
    )

    from pagemill.engine.report.summary import summary_object, summary_text
    from pagemill.engine.store import prepare_store
    from pagemill.flows.embedded import embedded
    from pagemill.flows.preflight import check_tools, fetch_models

    for check in check_tools(recipe, options.until):
        if check.problem:
            raise UserError(check.problem)
    fetch_models(recipe, options.until)
    store = prepare_store(recipe.store, recipe.splits.model_dump())
    with embedded():
        from pagemill.flows.loop import loop

        run = loop(recipe, options.until)
    return Result(summary_object(store, run), "\n" + summary_text(store, run))
