"""Compares Stage II with plain replay and with shuffled cluster weights, at equal tokens.

Example: make experiment ARGS="--split probe". Run it again to go on from where it stopped.
"""

import argparse
import tomllib
from collections.abc import Sequence
from pathlib import Path

import cv2
import polars as pl
import torch

from benchmarks.experiment.arms import run_arms
from benchmarks.experiment.bench import Bench, say
from benchmarks.experiment.crops import natural_crops
from benchmarks.experiment.first import stage_one
from benchmarks.experiment.results import draw_curves, markdown, summarise
from benchmarks.experiment.runs import scored
from benchmarks.experiment.setup import Setup
from pagemill.engine.errors import UserError


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.experiment", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("pagemill-experiment"), help="its folder")
    parser.add_argument(
        "--split", choices=("eval", "probe"), default="eval", help="to score on; develop on probe"
    )
    parser.add_argument("--setup", type=Path, help="a TOML file of the keys of setup.py to change")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    given = parser.parse_args(arguments)
    try:
        setup = Setup().changed(tomllib.loads(given.setup.read_text()) if given.setup else {})
    except (OSError, ValueError) as error:
        parser.exit(2, f"cannot use {given.setup}: {' '.join(str(error).split())}\n")

    bench = Bench(given.out.absolute(), setup)
    first = stage_one(bench)
    held_out = natural_crops(bench, given.split, setup.pages[given.split])
    start = scored(bench, first.checkpoint, held_out)
    runs = pl.concat(run_arms(bench, first, held_out))
    results = summarise(given.split, first.diagnosis, start, runs)
    bench.store.replace(f"{given.split}.json", results.model_dump_json(indent=1).encode())
    draw_curves(results, picture := given.out / f"{given.split}.png")
    print(results.model_dump_json() if given.json else markdown(results))
    say(f"curves: {picture}")


if __name__ == "__main__":
    torch.set_num_threads(1)  # more only wait for each other at this size
    cv2.setNumThreads(1)
    try:
        main()
    except UserError as error:
        raise SystemExit(str(error)) from None
    except KeyboardInterrupt:
        raise SystemExit("stopped; run it again to go on") from None
