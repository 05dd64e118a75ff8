"""Check that this machine has what a recipe needs, and say how to get what it lacks."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from pagemill.cli.result import Result
from pagemill.flows import RECIPES

EXAMPLE = "pagemill doctor local --fetch"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", nargs="?", default="local", help="default: %(default)s")
    parser.add_argument("--fetch", action="store_true", help="download the recipe's models first")


def execute(options: Namespace) -> Result:
    from pagemill.engine.recipe_files import load_recipe
    from pagemill.flows.preflight import check_models, check_tools, fetch_models

    recipe = load_recipe(options.recipe, RECIPES)
    if options.fetch:
        fetch_models(recipe, "refine")
    checks = [*check_tools(recipe, "refine"), *check_models(recipe)]
    healthy = not any(check.problem for check in checks)
    return Result(
        {"ok": healthy, "checks": [asdict(check) for check in checks]},
        "\n".join(f"✗ {check.problem}" if check.problem else f"✓ {check.name}" for check in checks),
        status=0 if healthy else 1,
    )
