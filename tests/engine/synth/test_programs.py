import os
import re
import subprocess
import sys
from collections import Counter

import pytest

from pagemill.engine.identity import digest, seed_of
from pagemill.engine.synth.programs import page_program


@pytest.fixture(scope="module")
def programs():
    return [page_program(seed_of("page", number)) for number in range(300)]


def test_another_process_draws_the_same_program():
    script = (
        "from pagemill.engine.identity import digest;"
        "from pagemill.engine.synth.programs import page_program;"
        "print(digest(page_program(2**60 - 1)))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == digest(page_program(2**60 - 1))


def test_high_bits_of_the_seed_count():
    assert page_program(5) != page_program(5 + 2**59)


def test_no_sentence_appears_twice(programs):
    sentences = Counter(
        sentence
        for program in programs
        for block in program.blocks
        if block.kind in ("text", "list")
        for sentence in re.split(r"(?<=[^\d]\.) ", block.text)
    )
    assert len(sentences) > 3000
    assert sentences.most_common(1)[0][1] == 1


def test_cells_tile_their_table(programs):
    tables = [b.cells for program in programs for b in program.blocks if b.kind == "table"]
    for cells in tables:
        slots = sorted(
            (cell.row + down, cell.column + across)
            for cell in cells
            for down in range(cell.rowspan)
            for across in range(cell.colspan)
        )
        last_row, last_column = slots[-1]
        assert slots == [(r, c) for r in range(last_row + 1) for c in range(last_column + 1)]
    assert any(cell.rowspan > 1 for cells in tables for cell in cells)
    assert any(cell.colspan > 1 for cells in tables for cell in cells)


def test_programs_vary(programs):
    kinds = {block.kind for program in programs for block in program.blocks}
    assert kinds == {
        "title",
        "text",
        "list",
        "table",
        "formula",
        "caption",
        "header",
        "page_number",
    }
    assert {program.style.columns for program in programs} == {1, 2}
    assert len({(program.style.width, program.style.height) for program in programs}) >= 5
