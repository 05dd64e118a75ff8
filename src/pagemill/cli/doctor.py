"""Check that this machine has what a recipe needs, or that one expert reads a test page."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

from pagemill.cli.expert_options import SETTINGS, add_expert, read_expert
from pagemill.cli.result import Result
from pagemill.engine.errors import UserError, one_line

if TYPE_CHECKING:
    from pagemill.engine.system import Missing
    from pagemill.models.checkup import Check

EXAMPLE = "pagemill doctor mine.toml --fetch"


def add_arguments(parser: ArgumentParser) -> None:
    recipe = "a TOML file or a shipped name (default: local)"
    parser.add_argument("recipe", nargs="?", metavar="RECIPE", help=recipe)
    parser.add_argument("--fetch", action="store_true", help="download the recipe's models first")
    add_expert(parser, required=False)


def execute(options: Namespace) -> Result:
    from pagemill.engine.system import by_hand, install_command
    from pagemill.models.checkup import examine
    from pagemill.tasks.progress import show_progress

    missing: list[Missing] = []
    if options.expert:
        expert = read_expert(options)
        with show_progress("run the checks"):
            checks = examine(expert)
    elif given := [name for name in SETTINGS if getattr(options, name)]:
        raise UserError(f"--{given[0].replace('_', '-')} describes an expert; add --expert NAME")
    else:
        checks, missing = _check_recipe(options.recipe or "local", options.fetch)
    lines = [f"✗ {check.problem}" if check.problem else f"✓ {check.name}" for check in checks]
    if rest := by_hand(missing):
        lines.append(f"\nThere is no apt or Homebrew here, so {rest}")
    if install := install_command(missing):
        lines.append(f"\nTo install what is missing:\n\n  {install}")
    healthy = not any(check.problem for check in checks)
    summary = {"ok": healthy, "checks": [*map(asdict, checks)], "install": install or None}
    return Result(summary, "\n".join(lines), status=0 if healthy else 1)


def _check_recipe(name: str, fetch: bool) -> tuple[list["Check"], list["Missing"]]:
    from pagemill.engine.system import Missing
    from pagemill.flows.packages import failure
    from pagemill.flows.preflight import fetch_models, machine_needs, model_needs, server_needs
    from pagemill.flows.start import open_recipe
    from pagemill.models.checkup import Check

    recipe = open_recipe(name)
    if fetch:
        fetch_models(recipe, "refine")
    wanted = machine_needs(recipe, "refine") | server_needs(recipe, "refine") | model_needs(recipe)
    checks, missing = [], []
    for what, require in wanted.items():
        if isinstance(error := failure(require), Missing):
            missing.append(error)
            checks.append(Check(what, error.cause))
        else:
            checks.append(Check(what, one_line(error) if error else ""))
    return checks, missing
