"""Recount a release's tokens, and check its digests, totals and splits."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from pagemill.cli.options import add_release, add_workers
from pagemill.cli.result import Result

EXAMPLE = "pagemill verify ./pagemill-store"


def add_arguments(parser: ArgumentParser) -> None:
    add_release(parser, "the model to count with (default: the one that the manifest names)")
    add_workers(parser)


def execute(options: Namespace) -> Result:
    from pagemill.tasks.commands.releases import verify

    manifest, faults = verify(options.release, options.model, options.workers)
    lines = [f"{fault.where}: {fault.detail}" for fault in faults]
    sound = f"is sound: {manifest.rows:,} rows, {manifest.supervised_tokens:,} supervised tokens"
    faulty = f"has {len(faults):,} fault{'s' * (len(faults) > 1)}"
    lines.append(f"Release {manifest.id} {faulty if faults else sound}.")
    summary: dict[str, object] = {
        "release": manifest.id,
        "rows": manifest.rows,
        "supervised_tokens": manifest.supervised_tokens,
        "faults": [asdict(fault) for fault in faults],
    }
    return Result(summary, "\n".join(lines), status=int(bool(faults)))
