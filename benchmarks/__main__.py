"""Runs the named benchmarks, or all of them: python -m benchmarks [NAME]..."""

import sys
from importlib import import_module

from benchmarks.table import print_rows

NAMES = (
    "teds",
    "cdm",
    "score",
    "ingest",
    "duplicates",
    "upright",
    "annotate",
    "vote",
    "synth",
    "degrade",
    "realism",
    "budget",
    "learning",
    "train",
    "judge",
    "night",
    "scale",
    "loop",
)

for name in sys.argv[1:] or NAMES:
    print_rows(import_module(f"benchmarks.{name}").rows())
