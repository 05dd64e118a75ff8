"""Check that this machine has what a recipe needs, or that one expert reads a test page."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from pagemill.cli.expert_options import SETTINGS, add_expert, read_expert
from pagemill.cli.result import Result
from pagemill.engine.errors import UserError
from pagemill.flows import RECIPES

EXAMPLE = "pagemill doctor --expert granite-docling --url http://localhost:8000/v1"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", nargs="?", help="a TOML file or a shipped name (default: local)")
    parser.add_argument("--fetch", action="store_true", help="download the recipe's models first")
    add_expert(parser, required=False)


def execute(options: Namespace) -> Result:
    from pagemill.engine.recipe_files import load_recipe
    from pagemill.flows.preflight import check_models, check_tools, fetch_models
    from pagemill.models.checkup import examine
    from pagemill.tasks.progress import show_progress

    if options.expert:
        expert = read_expert(options)
        with show_progress("run the checks"):
            checks = examine(expert)
    elif given := [name for name in SETTINGS if getattr(options, name)]:
        raise UserError(f"--{given[0].replace('_', '-')} describes an expert; add --expert NAME")
    else:
        recipe = load_recipe(options.recipe or "local", RECIPES)
        if options.fetch:
            fetch_models(recipe, "refine")
        checks = [*check_tools(recipe, "refine"), *check_models(recipe)]
    healthy = not any(check.problem for check in checks)
    return Result(
        {"ok": healthy, "checks": [asdict(check) for check in checks]},
        "\n".join(f"✗ {check.problem}" if check.problem else f"✓ {check.name}" for check in checks),
        status=0 if healthy else 1,
    )
