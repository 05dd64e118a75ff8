"""Options that several commands share."""

import os
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pagemill.engine.errors import UserError
from pagemill.engine.s3_path import Location, location
from pagemill.flows import RECIPES

if TYPE_CHECKING:
    from pagemill.engine.consensus.rules import Vote
    from pagemill.engine.recipe import Recipe


def user_path(text: str) -> Path:
    if "://" in text:
        raise ArgumentTypeError(f"{text} is a URL; give a local path")
    return Path(os.path.expanduser(text))


def user_location(text: str) -> Location:
    """A path, or an s3:// URL."""
    try:
        return location(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def make_folder(out: Path) -> Path:
    if out.is_file():
        raise UserError(f"{out} is a file; name a folder for --out")
    out.mkdir(parents=True, exist_ok=True)
    return out


_THRESHOLDS = {
    "max_distance": "two readings of a page agree below this NED",
    "min_consensus": "a text's least mean similarity to the other parsers' readings",
    "min_ocr_consensus": "the same, to text-only readers",
    "min_teds": "a table's least mean TEDS",
    "min_cdm": "a formula's least mean CDM",
    "min_iou": "least overlap of two experts' boxes for one block",
}


def add_thresholds(parser: ArgumentParser) -> None:
    for name, help in _THRESHOLDS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=share, metavar="X", help=help)


def thresholds(options: Namespace, base: "Vote | None" = None) -> "Vote":
    from pagemill.engine.consensus.rules import Vote

    given = {name: value for name in _THRESHOLDS if (value := getattr(options, name)) is not None}
    return (base or Vote()).model_copy(update=given)


def add_workers(parser: ArgumentParser) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    help = "processes to use at most (default: one for each core)"
    parser.add_argument("--workers", type=positive, default=cores, metavar="N", help=help)


def add_release(parser: ArgumentParser, model_help: str) -> None:
    help = "a manifest.json, its folder, or a store for its newest release"
    parser.add_argument("release", type=user_location, metavar="RELEASE", help=help)
    parser.add_argument("--model", metavar="ID_OR_DIR", help=model_help)


def add_page_folder(parser: ArgumentParser) -> None:
    help = "a new or empty folder, or an earlier output to replace"
    parser.add_argument("--out", type=user_path, required=True, metavar="DIR", help=help)


def add_store(parser: ArgumentParser, default: str | None = "pagemill-store") -> None:
    """Without a default, the option stands in for the recipe's store."""
    usual = default or "the recipe's, or else pagemill-store"
    help = f"a folder or s3:// URL for all work (default: {usual})"
    parser.add_argument("--store", type=user_location, default=default, help=help)


class _Inputs(Action):
    """Takes every word that follows, so a recipe that is named last would become an input."""

    def __call__(
        self, parser: ArgumentParser, options: Namespace, paths: Any, option: str | None = None
    ) -> None:
        last, unnamed = str(paths[-1]), options.recipe == parser.get_default("recipe")
        if unnamed and (last.endswith(".toml") or (last in RECIPES and not Path(last).exists())):
            parser.error(f"{last} is a recipe; name it before --input")
        options.input = [*(options.input or ()), *paths]


def add_recipe(parser: ArgumentParser, default: str | None = None) -> None:
    # argparse would show RECIPE last, where --input takes it for one more path.
    parser.usage = f"%(prog)s {'[RECIPE]' if default else 'RECIPE'} [--input PATH ...] [options]"
    help = f"a TOML file or a shipped name: {', '.join(RECIPES)}"
    help += f" (default: {default})" * bool(default)
    parser.add_argument(
        "recipe", nargs=default and "?", default=default, metavar="RECIPE", help=help
    )
    parser.add_argument(
        "--input",
        action=_Inputs,
        nargs="+",
        type=user_location,
        metavar="PATH",
        help="files, folders, archives, globs or s3:// URLs, in place of the recipe's",
    )


def read_recipe(options: Namespace) -> "Recipe":
    """The recipe that `add_recipe`'s options name, once its inputs are known to be there."""
    from pagemill.flows.start import check_paths, open_recipe

    recipe = open_recipe(options.recipe, options.input)
    check_paths(recipe)
    return recipe
