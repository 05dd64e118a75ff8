"""Estimate a recipe's pages, expert calls, GPU hours, cost and storage from a sample."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from pagemill.cli.options import add_recipe, add_workers, read_recipe
from pagemill.cli.result import Result
from pagemill.engine.errors import UserError

EXAMPLE = "pagemill estimate mine.toml --gpu-hour-price 1.9"
_ASSUMPTIONS = {
    "sample_files": (int, "files to open"),
    "sample_pages": (int, "pages to draw"),
    "pages_per_gpu_second": (float, "speed of each expert that needs a GPU"),
    "gpu_hour_price": (float, "price of a GPU for an hour"),
}


def add_arguments(parser: ArgumentParser) -> None:
    add_recipe(parser)
    for name, (kind, meaning) in _ASSUMPTIONS.items():
        help = f"{meaning} (default: the recipe's estimate.{name})"
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar="N", help=help)
    add_workers(parser)


def execute(options: Namespace) -> Result:
    from pydantic import ValidationError

    from pagemill.engine.recipe import Estimate
    from pagemill.tasks.commands.estimate import estimate

    recipe = read_recipe(options)
    if not recipe.all_sources:
        raise UserError("the recipe names no files; add inputs, or give --input")
    given = {name: value for name in _ASSUMPTIONS if (value := getattr(options, name)) is not None}
    try:
        assumed = Estimate(**recipe.estimate.model_dump() | given)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise UserError(f"--{name.replace('_', '-')} must be a number above 0") from None
    found = estimate(recipe.model_copy(update={"estimate": assumed}), options.workers)

    sampled = f"{found.sampled_files:,} files and {found.sampled_pages:,} pages"
    lines = [
        f"{'Files':<18} {found.files:,}, of which {found.unreadable_files:,} give no page",
        f"{'Pages':<18} {found.pages:,}",
        f"{'  duplicates':<18} {found.duplicates:,}",
        f"{'  near-duplicates':<18} at least {found.near_duplicates:,} (kept, in one family)",
        f"{'  unusable':<18} {found.unusable:,}",
        f"{'  with labels':<18} {found.given:,}",
        "",
        f"{'':<18} {'under the caps':>16} {'everything':>16}",
    ]
    columns = [
        (
            f"{c.pages:,}",
            f"{c.expert_calls:,}",
            f"{c.gpu_hours:,.2f}",
            f"{c.cost:,.2f}",
            f"{c.storage_bytes / 1e9:,.2f}",
        )
        for c in (found.run, found.everything)
    ]
    names = "Pages to annotate", "Expert calls", "GPU hours", "Cost", "Page images, GB"
    lines += [f"{name:<18} {a:>16} {b:>16}" for name, a, b in zip(names, *columns, strict=True)]
    judge = f"Assumes that the judge reads {assumed.judged_share:.0%} of the pages, at that speed."
    lines += [
        "",
        f"From a sample of {sampled}. Assumes {assumed.pages_per_gpu_second:g} pages a GPU second "
        f"for each vision-language expert, and {assumed.gpu_hour_price:g} a GPU hour.",
        *[judge] * len(recipe.judge),
        "Not counted: CPU time, training, synthesis, the exclusion list and finished work.",
    ]
    summary = asdict(found)
    run = summary.pop("run")
    run["selected_pages"] = run.pop("pages")
    return Result(summary | run | {"assumptions": assumed.model_dump()}, "\n".join(lines))
