"""Rewards in [0, 1]: 1 - NED for text, TEDS for tables, CDM for formulas (NaviDC eq. 5).

The functions that end in `_reward` take what TRL's GRPOTrainer passes (docs/training.md).
"""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any, get_args

import numpy as np

from pagemill.engine.document import Block
from pagemill.engine.formats.layout import GRID, parse_layout
from pagemill.engine.formats.markdown import block_markdown, parse_markdown
from pagemill.engine.metrics.cdm import cdm
from pagemill.engine.metrics.ned import ned
from pagemill.engine.metrics.teds import grid_teds
from pagemill.engine.samples.targets import (
    read_code,
    read_control_points,
    read_formula,
    read_table,
    strip_skeleton,
)
from pagemill.engine.samples.tasks import Task
from pagemill.engine.scoring.strict import score_blocks

Completion = str | Sequence[Mapping[str, Any]]
"""A reply, or the messages of one."""

_MISPLACED = GRID / 10  # control points this far off, on average, earn nothing
# What Markdown's reader would drop or close without a word.
_HIDDEN = re.compile(r"<!--|<style\b|<head\b|!\[", re.IGNORECASE)
_TABLE_TAG = re.compile(r"<(/?)table\b[^<>]*>", re.IGNORECASE)
_FENCE = re.compile(r"^(?:```|\$\$\s*$)", re.MULTILINE)


def score(task: Task, target: str, reply: str) -> float:
    """0 for a reply that is not in the task's format, whatever it holds. Skeletons are stripped."""
    if task not in get_args(Task):
        raise ValueError(f"no task is named {task!r}; choose from {', '.join(get_args(Task))}")
    try:
        # Elsewhere `<think>` may be what the page says.
        if not target.lstrip().startswith("<think>") or task.endswith("_skeleton"):
            target, reply = strip_skeleton(target), strip_skeleton(reply)
        target, reply = target.strip(), reply.strip()
        # Blanks and invisible commands cost nothing in CDM and TEDS, so a run of them is junk.
        if not reply or len(reply) > 4 * len(target) + 200:
            return 0.0
        return _similarity(task, target, reply)
    except ValueError:
        return 0.0


def _similarity(task: Task, target: str, reply: str) -> float:
    match task:
        case "text" | "seal":
            return 1 - ned(_spaced(target), _spaced(reply))
        case "code":
            return 1 - ned(target, block_markdown(read_code(reply)))
        case "formula" | "formula_skeleton":
            # The same source is right even where KaTeX cannot draw it.
            return 1.0 if (latex := read_formula(reply)) == target else cdm(target, latex)
        case "table" | "table_skeleton" | "figure_table":
            return grid_teds(read_table(target), read_table(reply))
        case "layout_boxes" | "layout_polygons":
            from pagemill.engine.metrics.layout import layout_iou  # SciPy is slow to import

            return layout_iou(parse_layout(target, GRID, GRID), parse_layout(reply, GRID, GRID))
        case "control_points":
            gaps = np.subtract(read_control_points(target), read_control_points(reply))
            return max(0.0, 1 - float(np.hypot(*gaps.T).mean()) / _MISPLACED)
        case _:
            found = score_blocks(parse_markdown(target), _read_markdown(reply, target))
            return 1 - found.worst_error


def _spaced(text: str) -> str:
    """No spelling is forgiven, as it is in the vote: the student would learn to drift."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _read_markdown(reply: str, target: str) -> tuple[Block, ...]:
    """Faults are counted against the target's, since a page may itself print such marks."""
    if any(ours > theirs for ours, theirs in zip(_faults(reply), _faults(target), strict=True)):
        raise ValueError("hidden text, or a table, formula or fence that is never closed")
    return parse_markdown(reply)


def _faults(markdown: str) -> tuple[int, int, int]:
    open_tables = sum(-1 if slash else 1 for slash in _TABLE_TAG.findall(markdown))
    return len(_HIDDEN.findall(markdown)), abs(open_tables), len(_FENCE.findall(markdown)) % 2


def task_reward(
    completions: Sequence[Completion],
    *,
    target: Sequence[str],
    task: Sequence[Task],
    completion_ids: Sequence[Sequence[int]] | None = None,
    end_tokens: Collection[int] | None = None,
    **_: object,
) -> list[float]:
    """Each reply's reward by its row's `task`, against its row's `target`.

    Plain text does not show that it was cut off. With `end_tokens` bound by `functools.partial`,
    a reply whose ids end in none of them scores 0.
    """
    ended = [True] * len(completions)
    if end_tokens is not None and completion_ids is not None:
        ended = [len(ids) > 0 and ids[-1] in end_tokens for ids in completion_ids]
    return [
        score(name, truth, _text(completion)) if whole else 0.0
        for name, truth, completion, whole in zip(task, target, completions, ended, strict=True)
    ]


def text_reward(completions: Sequence[Completion], **columns: Any) -> list[float]:
    """1 - NED, for rows that are all plain text."""
    return _all_as("text", completions, columns)


def table_reward(completions: Sequence[Completion], **columns: Any) -> list[float]:
    """TEDS, for rows that are all OTSL."""
    return _all_as("table_skeleton", completions, columns)


def formula_reward(completions: Sequence[Completion], **columns: Any) -> list[float]:
    """CDM, for rows that are all LaTeX. The first inexact reply starts a browser."""
    return _all_as("formula_skeleton", completions, columns)


def _all_as(task: Task, completions: Sequence[Completion], columns: dict[str, Any]) -> list[float]:
    columns["task"] = [task] * len(completions)
    return task_reward(completions, **columns)


def _text(completion: Completion) -> str:
    if isinstance(completion, str):
        return completion
    content = completion[-1].get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
