"""Run the whole loop, from files to two releases, two checkpoints and a report."""

from argparse import ArgumentParser, Namespace

from pagemill.cli.options import add_recipe, add_store, read_recipe
from pagemill.cli.result import Result
from pagemill.flows.stages import STAGES

EXAMPLE = "pagemill run local --input ./documents --until release"


def add_arguments(parser: ArgumentParser) -> None:
    add_recipe(parser)
    add_store(parser, default=None)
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
    from pagemill.engine.run import latest_run
    from pagemill.flows.embedded import embedded
    from pagemill.flows.start import prepare

    store = prepare(recipe, options.until)
    with embedded(recipe, first_run=not latest_run(store)):
        from pagemill.flows.loop import loop

        run = loop(recipe, options.until)
    return Result(summary_object(store, run), "\n" + summary_text(store, run))
