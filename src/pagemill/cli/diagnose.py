"""Find where a parser is weak, and why: a checkpoint, an endpoint or a folder of predictions."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING

from pagemill.cli.expert_options import SETTINGS, add_expert, read_expert
from pagemill.cli.options import add_workers, make_folder, positive, user_path
from pagemill.cli.result import Result
from pagemill.engine.errors import UserError
from pagemill.flows import RECIPES

if TYPE_CHECKING:
    from pagemill.engine.experts import Expert
    from pagemill.engine.scoring.examine import Prediction
    from pagemill.tasks.commands.diagnose import Inputs
    from pagemill.tasks.commands.readers import Checkpoint

EXAMPLE = "pagemill diagnose --truth OmniDocBench.json --pages ./images --pred ./predictions"
MOST_CLUSTERS = 256


def add_arguments(parser: ArgumentParser) -> None:
    def path(name: str, metavar: str, help: str, required: bool = False) -> None:
        parser.add_argument(name, type=user_path, metavar=metavar, help=help, required=required)

    path("--truth", "PATH", "OmniDocBench JSON, a page folder or a folder of <id>.md", True)
    path("--pages", "DIR", "holds <id>.png, <id>.pdf or the like (default: beside the truth)")
    path("--pred", "DIR", "holds the parser's <id>.md; or give --checkpoint, --expert or --url")
    checkpoint = "a transformers model that writes a page's Markdown, run on this machine"
    parser.add_argument("--checkpoint", metavar="ID_OR_DIR", help=checkpoint)
    add_expert(parser, required=False)
    parser.add_argument(
        "--recipe", help="a TOML file or a shipped name, for its experts or student"
    )
    path("--witness", "DIR", "a second parser's <id>.md, which helps to find mistakes in the truth")
    path("--documents", "FILE", "JSON lines of id and document, if the truth does not tell")
    path("--train", "DIR", "the parser's training pages, to tell too few from too little training")
    mine = "training pages for the checkpoint or the expert to read too"
    parser.add_argument("--mine", type=positive, metavar="N", help=mine)
    budget = "tokens to divide among the clusters"
    parser.add_argument("--budget-tokens", type=positive, metavar="N", help=budget)
    clusters = "kinds of page (default: as many as the documents can support)"
    parser.add_argument("--clusters", type=positive, metavar="N", help=clusters)
    out = "for report.html, diagnosis.json, pages.jsonl and any replies (default: %(default)s)"
    parser.add_argument("--out", type=user_path, default="diagnosis", metavar="DIR", help=out)
    add_workers(parser)


def execute(options: Namespace) -> Result:
    _check(options)
    from pagemill.engine.report.diagnosis import conclusions, ranked, verdict
    from pagemill.engine.scoring.documents import read_documents
    from pagemill.tasks.commands.diagnose import diagnose_pages, gather

    documents = read_documents(options.documents) if options.documents else {}
    inputs = gather(options.truth, options.pages, options.train, documents)
    title, calls = _predict(options, inputs)
    done = diagnose_pages(inputs, title, options.clusters, options.budget_tokens, options.workers)

    diagnosis, breakdown = done.diagnosis, done.breakdown
    found, report = conclusions(diagnosis, breakdown), make_folder(options.out) / "report.html"
    summary = {
        "parser": title,
        "pages": breakdown.pages,
        "documents": breakdown.documents,
        "error": diagnosis.overall,
        "findings": [{"significant": sure, "text": text} for sure, text in found],
        "components": {row.component: asdict(row) for row in breakdown.rows},
        "characters": breakdown.characters,
        "edits": breakdown.edits,
        "not_counted": breakdown.excused,
        "clusters": [f.model_dump() | {"verdict": verdict(f)} for f in ranked(diagnosis)],
        "budget_tokens": diagnosis.budget_tokens,
        "hard": [id.removeprefix("train/") for id in diagnosis.hard],
        "expert_calls": calls,
        "notes": inputs.notes,
        "report": str(report),
    }
    report.write_text(done.html, encoding="utf-8", errors="replace")
    (options.out / "diagnosis.json").write_text(json.dumps(summary, indent=1))
    (options.out / "pages.jsonl").write_text("".join(json.dumps(p) + "\n" for p in done.per_page))
    error = "" if diagnosis.overall is None else f", mean error {diagnosis.overall:.3f}"
    lines = [f"Pages {breakdown.pages:,}, documents {breakdown.documents:,}{error}"]
    lines += [f"- {'Significant. ' * sure}{text}" for sure, text in found]
    return Result(summary, "\n".join([*lines, *inputs.notes, f"Report: {report}"]))


def _check(options: Namespace) -> None:
    served = options.expert or options.url
    if [bool(each) for each in (options.pred, options.checkpoint, served)].count(True) != 1:
        raise UserError("name one parser, with --pred, --checkpoint, or --expert or --url")
    heeded = SETTINGS if served else ("max_tokens",) if options.checkpoint else ()
    for name in SETTINGS:
        if getattr(options, name) and name not in heeded:
            raise UserError(f"--{name.replace('_', '-')} is for an expert; remove it")
    if options.mine and (options.pred or not options.train):
        raise UserError("--mine needs --train and a parser to run; --pred may hold those pages too")
    if (options.clusters or 0) > MOST_CLUSTERS:
        raise UserError(f"--clusters is {MOST_CLUSTERS} at most; lower it")
    for name in ("pred", "witness"):
        if (folder := getattr(options, name)) and not folder.is_dir():
            raise UserError(f"no folder at {folder}; check --{name}")
    if (model := options.checkpoint or "").startswith(tuple("./~")) and not user_path(
        model
    ).is_dir():
        raise UserError(f"no folder at {model}; check --checkpoint")
    if options.recipe and options.pred:
        raise UserError("--recipe is for a parser to run; remove it")
    if options.witness and options.pred and options.witness.samefile(options.pred):
        raise UserError("--witness is --pred, so it would blame the truth; name another parser's")
    if options.out.is_file():
        make_folder(options.out)


def _predict(options: Namespace, inputs: "Inputs") -> tuple[str, int]:
    """Gives the pages their predictions. Returns the parser's name, and the calls made."""
    from pagemill.engine.scoring.examine import read_predictions
    from pagemill.tasks.commands.diagnose import with_predictions

    ids = [each.truth.id for each in inputs.probe]
    witness = _matching(options.witness, ids) if options.witness else {}
    if options.pred:
        title, calls = options.pred.resolve().name, 0
        predictions = _matching(options.pred, ids)
        mined = {id: predictions[id] for id in predictions.keys() - set(ids)}
    else:
        from pagemill.tasks.commands.readers import read_originals

        title, parser = _parser(options)
        asked = {"readings": inputs.probe, "training-readings": inputs.train[: options.mine or 0]}
        calls, read = 0, {}
        for name, subjects in asked.items():
            if originals := [each.original for each in subjects]:
                folder = options.out / name
                calls += read_originals(parser, originals, folder, options.workers).expert_calls
                read[name] = read_predictions(folder)
        predictions, mined = (read.get(name, {}) for name in asked)
    inputs.probe = with_predictions(inputs.probe, predictions, witness)
    inputs.train = with_predictions(inputs.train, mined)
    return title, calls


def _matching(folder: Path, ids: list[str]) -> "dict[str, Prediction]":
    from pagemill.engine.scoring.examine import read_predictions

    if (found := read_predictions(folder)).keys().isdisjoint(ids):
        raise UserError(f"{folder} has no prediction of any page; name them like {ids[0]}.md")
    return found


def _parser(options: Namespace) -> "tuple[str, Expert | Checkpoint]":
    from pagemill.engine.recipe import Student
    from pagemill.engine.recipe_files import load_recipe
    from pagemill.models.weights import fetch_weights
    from pagemill.tasks.commands.readers import MAX_TOKENS, Checkpoint

    if not options.checkpoint:
        options.expert = options.expert or "markdown"
        expert = read_expert(options)
        return expert.model or options.expert, expert
    weights = fetch_weights(expanduser(options.checkpoint), None)
    student = Student(model=weights.name)
    if options.recipe:
        student = load_recipe(options.recipe, RECIPES).student
    return weights.name, Checkpoint(weights, student, options.max_tokens or MAX_TOKENS)
