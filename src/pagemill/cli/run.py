"""Run the whole loop, from files to two releases, two checkpoints and a report."""

from argparse import ArgumentParser, Namespace

from pagemill.cli.options import add_recipe, read_recipe, user_path
from pagemill.cli.result import Result
from pagemill.engine.errors import UserError
from pagemill.flows.stages import STAGES

EXAMPLE = "pagemill run local --input ./documents --until release"


def add_arguments(parser: ArgumentParser) -> None:
    add_recipe(parser)
    parser.add_argument(
        "--store", type=user_path, help="where work is kept (default: pagemill-store)"
    )
    parser.add_argument(
        "--until",
        choices=STAGES,
        default=STAGES[-1],
        metavar="STAGE",
        help=f"stop after one of: {', '.join(STAGES)}",
    )


def execute(options: Namespace) -> Result:
    recipe = read_recipe(options)
    recipe = recipe.model_copy(update={"store": (options.store or recipe.store).absolute()})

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
