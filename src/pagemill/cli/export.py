"""Write a release for TRL, ms-swift or LLaMA-Factory, with a config to train on it."""

import shlex
from argparse import ArgumentParser, Namespace

from pagemill.cli.options import add_release, add_workers, user_path
from pagemill.cli.result import Result

EXAMPLE = "pagemill export ./pagemill-store --format trl --out ./for-trl"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_release(parser, "the model to train (default: the student, or for Stage II its checkpoint)")
    add("--format", required=True, choices=("trl", "swift", "llamafactory"), help="the trainer")
    add("--out", required=True, type=user_path, metavar="DIR", help="a new or empty folder")
    add("--template", metavar="NAME", help="ms-swift's or LLaMA-Factory's template for the model")
    add_workers(parser)


def execute(options: Namespace) -> Result:
    from pagemill.tasks.commands.releases import export

    out = options.out
    done = export(
        options.release, options.format, out, options.model, options.template, options.workers
    )
    lines = [f"{done['rows']:,} rows, {done['supervised_tokens']:,} supervised tokens in {out}"]
    if done["rejected"]:
        lines.append(
            f"{done['rejected']:,} left out, whose text {options.format} would take for its own "
            f"markup: {out / 'rejects.jsonl'}"
        )
    if options.format == "trl":  # plain trl lacks torchvision, which Qwen's processors need
        lines.append("The trainer's environment needs: pip install 'trl[vlm]'")
    lines.append(f"To train: cd {shlex.quote(str(out))} && {done['command']}")
    return Result(done, "\n".join(lines))
