"""Teach and try the self-judge, which compares originals with renderings of their labels."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from pagemill.cli.options import add_workers, make_folder, positive, user_location, user_path
from pagemill.cli.result import Result, counted
from pagemill.engine.errors import UserError
from pagemill.flows import RECIPES

if TYPE_CHECKING:
    from pagemill.engine.judging.known import Known
    from pagemill.engine.judging.settings import SelfJudge
    from pagemill.engine.recipe import Recipe

EXAMPLE = "pagemill judge tune --recipe small-judge --out ./judge"
_ACTIONS = {
    "pairs": (
        "Write a release of true and false pairs, for `pagemill train`.",
        "pagemill judge pairs ./pagemill-store --recipe production --out ./pairs",
    ),
    "tune": ("Make pairs, train on them, and mark the judge on held-out families.", EXAMPLE),
    "check": (
        "Judge the labels of a page folder.",
        "pagemill judge check ./pages --recipe small-judge --model ./judge/model --out ./checked",
    ),
}


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION", dest="action")
    for name, (about, example) in _ACTIONS.items():
        own = actions.add_parser(name, help=about, description=about, epilog=f"example: {example}")
        add, pages = own.add_argument, "a page folder whose blocks have outlines, or a store"
        if name == "tune":
            pages += " (default: the recipe's synthetic pages)"
            add("pages", nargs="?", type=user_location, metavar="PAGES", help=pages)
            held = "pairs to mark it on, before and after (default: %(default)s)"
            add("--held-out", type=positive, default=160, metavar="N", help=held)
        else:
            add("pages", type=user_location, metavar="PAGES", help=pages)
        recipes = f"gives [self_judge]: a TOML file or a shipped name ({', '.join(RECIPES)})"
        add("--recipe", default="production", metavar="R", help=recipes)
        add("--model", metavar="M", help="a model id or folder, in place of the recipe's")
        out = "a folder for the results"
        out += " (default: among the releases of the store that PAGES is)" * (name == "pairs")
        add("--out", type=user_path, required=name != "pairs", metavar="DIR", help=out)
        if name != "check":
            add("--pairs", type=positive, metavar="N", help="to train on (default: the recipe's)")
        add_workers(own)
        # With a default of its own, this would undo a --json that came before the action.
        add("--json", action="store_true", default=SUPPRESS, help="print one JSON object")


def execute(options: Namespace) -> Result:
    import os

    from pagemill.engine.judging.settings import SelfJudge
    from pagemill.engine.recipe_files import load_recipe
    from pagemill.models.checkup import require_expert
    from pagemill.models.self_judge import as_server
    from pagemill.tasks.jobs import TORCH_ENVIRONMENT

    os.environ.update(TORCH_ENVIRONMENT | dict(os.environ))  # before torch is imported
    recipe = load_recipe(options.recipe, RECIPES)
    judge = recipe.self_judge or SelfJudge()
    if options.model:
        model = user_path(options.model)
        name = str(model.absolute()) if options.model.startswith((".", "~")) else options.model
        judge = judge.model_copy(update={"model": name, "revision": None, "url": None})
    if judge.url and options.action != "check":
        raise UserError(f"{judge.model} is a served name; give the model to tune with --model")
    if judge.url:
        require_expert(as_server(judge))
    if judge.guide and options.action != "check":
        require_expert(judge.guide.expert)
    if count := getattr(options, "pairs", None):
        judge = judge.model_copy(update={"pairs": max(2, count)})
    action = {"pairs": _pairs, "tune": _tune, "check": _check}[options.action]
    return action(options, recipe, judge)


def _known(options: Namespace, recipe: "Recipe") -> "list[Known]":
    from pagemill.engine.judging.known import folder_pages, store_pages
    from pagemill.engine.store import MARKER, open_store

    if isinstance(options.pages, Path) and not (options.pages / MARKER).is_file():
        return folder_pages(options.pages, recipe.splits)
    return store_pages(open_store(options.pages))


def _pairs(options: Namespace, recipe: "Recipe", judge: "SelfJudge") -> Result:
    from pagemill.engine.release import MANIFEST
    from pagemill.engine.store import MARKER, Store, open_store
    from pagemill.tasks.commands.self_judge import release_pairs

    pages = _known(options, recipe)
    if options.out:
        store, name = Store(options.out.resolve().parent), options.out.resolve().name
    elif (options.pages / MARKER).is_file():
        store, name = open_store(options.pages), None
    else:
        raise UserError(f"{options.pages} is not a store; name a folder for the release with --out")
    name, manifest = release_pairs(pages, judge, recipe.seed, store, name, options.workers)
    held = sum(each.page.split != "train" for each in pages)
    summary: dict[str, object] = {
        "release": manifest.id,
        "manifest": store.url(f"{name}/{MANIFEST}"),
        "pairs": manifest.rows,
        "pages": len(pages),
        "held_out_pages": held,
    }
    text = f"{manifest.rows:,} pairs from {len(pages):,} pages, of which {held:,} are held out"
    return Result(summary, f"{text}\nRelease in {store.url(name)}")


def _tune(options: Namespace, recipe: "Recipe", judge: "SelfJudge") -> Result:
    from pagemill.cli import train
    from pagemill.engine.formats.page_folder import METADATA
    from pagemill.engine.store import Store
    from pagemill.tasks.commands.self_judge import release_pairs
    from pagemill.tasks.commands.synth import synthesise_to_folder
    from pagemill.tasks.commands.trials import compare_judges, held_out_pairs

    out = make_folder(options.out).absolute()
    if not options.pages:
        options.pages = out / "pages"
        if not (options.pages / METADATA).exists():
            synthesise_to_folder(recipe.synth, recipe.seed, options.pages, options.workers)
    pages = _known(options, recipe)
    # First, so that nothing is trained which cannot be marked.
    held = held_out_pairs(pages, judge, options.held_out, recipe.seed, options.workers)
    _, manifest = release_pairs(pages, judge, recipe.seed, Store(out), "pairs", options.workers)
    train.add_arguments(parser := ArgumentParser())
    arguments = [str(out / "pairs"), f"--recipe={options.recipe}", f"--out={out / 'model'}"]
    trained = train.execute(parser.parse_args(arguments))
    tuned = judge.model_copy(update={"model": str(out / "model"), "revision": None})
    summary, lines = compare_judges(held, judge, tuned, out)
    summary |= {"release": manifest.id, "pairs": manifest.rows, "model": tuned.model}
    return Result(
        summary, "\n".join([trained.text, "", *lines, "", f"Report: {summary['report']}"])
    )


def _check(options: Namespace, recipe: "Recipe", judge: "SelfJudge") -> Result:
    from pagemill.tasks.commands.trials import FINDINGS, REPORT, check_pages

    pages, out = _known(options, recipe), make_folder(options.out)
    decisions: Counter[str] = Counter()
    calls = check_pages(pages, judge, out, options.workers, decisions)
    summary: dict[str, object] = {
        "pages": len(pages),
        "decisions": dict(decisions),
        "expert_calls": calls,
        "findings": str(out / FINDINGS),
        "report": str(out / REPORT),
    }
    text = f"{len(pages):,} pages: {counted(decisions)}"
    return Result(summary, f"{text}\nFindings: {out / FINDINGS}\nReport: {out / REPORT}")
