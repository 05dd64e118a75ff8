"""Each task's target, written from blocks and read back strictly (docs/targets.md).

Experts' replies are read leniently elsewhere. These readers refuse whatever is not in the format,
since a reward that overlooked junk would teach it.
"""

import re
from collections.abc import Sequence

import numpy as np

from pagemill.engine.degrade.outlines import CONTROL_GRID
from pagemill.engine.document import Block, Cell, Outline
from pagemill.engine.formats.latex import strip_delimiters
from pagemill.engine.formats.layout import GRID, write_layout
from pagemill.engine.formats.markdown import block_markdown, write_markdown
from pagemill.engine.formats.otsl import parse_otsl, write_otsl
from pagemill.engine.samples.skeletons import formula_skeleton, table_skeleton
from pagemill.engine.samples.tasks import Task

_THINKING = re.compile(r"\s*<think>.*?</think>", re.DOTALL)
_FENCED = re.compile(r"(`{3,}+)([^\s`]*)[ \t]*\n(.*)\n\1", re.DOTALL)
_POINT_ROW = re.compile(rf"[0-9]{{1,3}}(?: [0-9]{{1,3}}){{{2 * CONTROL_GRID - 1}}}")


def write_target(task: Task, blocks: Sequence[Block], size: tuple[int, int]) -> str:
    """For every task but `control_points`. Outlines are in an image of `size`, width first.

    Raises ValueError for a label that the format cannot hold.
    """
    first = blocks[0]
    match task:
        case "layout_boxes" | "layout_polygons":
            return write_layout(blocks, *size, polygons=task == "layout_polygons")
        case "text" | "seal":
            return " ".join(first.text.split())
        case "formula":
            return read_formula(first.text)
        case "table" | "figure_table":
            return write_otsl(first.cells)
        case "code":
            return block_markdown(first)
        case "formula_skeleton":
            latex = read_formula(first.text)
            return _decoupled(formula_skeleton(latex), latex)
        case "table_skeleton":
            return _decoupled(table_skeleton(first.cells), write_otsl(first.cells))
        case _:
            return write_markdown(blocks)


def _decoupled(skeleton: str, answer: str) -> str:
    # NaviDC's figure 3, spaced as Qwen3's chat templates would respace it.
    return f"<think>\n{skeleton}\n</think>\n\n{answer}"


def strip_skeleton(reply: str) -> str:
    """Raises ValueError if the skeleton is never closed."""
    if thinking := _THINKING.match(reply):
        return reply[thinking.end() :].strip()
    if reply.lstrip().startswith("<think>"):
        raise ValueError("the skeleton is never closed")
    return reply.strip()


def read_formula(reply: str) -> str:
    """Bare LaTeX. Raises ValueError unless it is one well-formed formula, delimited or not."""
    latex = strip_delimiters(reply)
    if not formula_skeleton(latex) or "```" in latex:
        raise ValueError("not one formula")
    return latex


def read_table(reply: str) -> tuple[Cell, ...]:
    """Raises ValueError unless the reply is whole rows of OTSL and nothing else."""
    cells = parse_otsl(reply)
    if "".join(write_otsl(cells).split()) != "".join(reply.split()):
        raise ValueError("the table has text outside its cells, or its last row is not ended")
    return cells


def read_code(reply: str) -> Block:
    """Raises ValueError unless the reply is one closed fence and nothing else."""
    fenced = _FENCED.fullmatch(reply.strip())
    if not fenced or f"\n{fenced[1]}" in f"\n{fenced[3]}":
        raise ValueError("not one fenced block of code")
    return Block("", "code", fenced[3], language=fenced[2])


def write_control_points(points: Outline, size: tuple[int, int]) -> str:
    """A line of `x y` pairs for each row of the grid, on the layout's 0-999 scale."""
    scaled = np.rint(np.array(points) * GRID / size).astype(int)
    if scaled.min() < 0 or scaled.max() > GRID:
        raise ValueError("a control point is outside the image")
    rows = scaled.clip(max=GRID - 1).reshape(CONTROL_GRID, 2 * CONTROL_GRID)
    return "\n".join(" ".join(map(str, row)) for row in rows.tolist())


def read_control_points(reply: str, size: tuple[int, int] = (GRID, GRID)) -> Outline:
    rows = reply.strip().split("\n")
    if len(rows) != CONTROL_GRID or not all(map(_POINT_ROW.fullmatch, rows)):
        raise ValueError(f"not {CONTROL_GRID} rows of {CONTROL_GRID} points")
    points = np.array(reply.split(), float).reshape(-1, 2) * size / GRID
    return tuple(map(tuple, points.tolist()))
