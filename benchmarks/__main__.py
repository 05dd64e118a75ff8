"""python -m benchmarks prints the table of costs, and `table ROW...` some of its rows.

python -m benchmarks STUDY... runs the longer studies of quality, speed and scale.
"""

import sys
from importlib import import_module

from benchmarks.table import print_rows

STUDIES = """teds cdm score ingest duplicates upright annotate vote synth degrade realism budget
learning train judge night scale report loop cluster"""

names = sys.argv[1:] or ["table"]
if names[0] == "table":
    from benchmarks.costs.rows import print_table

    sys.exit(print_table(names[1:]))
if unknown := [name for name in names if name not in STUDIES.split()]:
    sys.exit(f"no benchmark {unknown[0]}; name `table [ROW]...` or {', '.join(STUDIES.split())}")
for name in names:
    print_rows(import_module(f"benchmarks.{name}").rows())
