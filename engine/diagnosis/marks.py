"""Marks one reply: its errors by page and by component, and whether the fault is the parser's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from pagemill.engine.diagnosis.audit import audit
from pagemill.engine.diagnosis.causes import Fault
from pagemill.engine.document import FURNITURE, PICTURES, Block
from pagemill.engine.formats.markdown import parse_markdown, write_markdown
from pagemill.engine.metrics.align import align
from pagemill.engine.metrics.ned import ned
from pagemill.engine.metrics.text import printed
from pagemill.engine.rewards import score
from pagemill.engine.samples.tasks import MARKDOWN_TASKS, Task
from pagemill.engine.scoring.strict import score_blocks

FAILED = 0.2  # a component's error, from which it is mined
_ELEMENTS: dict[Task, str] = {
    "text": "text",
    "seal": "text",
    "code": "text",
    "formula": "formula",
    "formula_skeleton": "formula",
    "table": "table",
    "table_skeleton": "table",
    "figure_table": "table",
}


@dataclass(frozen=True, slots=True)
class Marks:
    error: float  # of the worst kind of element
    text: float | None = None
    table: float | None = None
    formula: float | None = None
    order: float | None = None
    components: int = 0  # in the target
    omitted: int = 0
    inserted: int = 0
    failed: tuple[str, ...] = ()  # the Markdown of the components that were misread or omitted
    fault: Fault | None = None
    why: str = ""


_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(["error", "text", "table", "formula", "order"], pl.Float64()),
        **dict.fromkeys(["components", "omitted", "inserted"], pl.Int64()),
        "failed": pl.List(pl.String),
        **dict.fromkeys(["fault", "why"], pl.String()),
    }
)


def mark(
    target: str | Sequence[Block],
    reply: str,
    features: Sequence[float],
    task: Task = "page",
    stop: str = "stop",
    witness: str | None = None,
) -> Marks:
    """`witness` is a reading of the same image that owes nothing to the target or the parser."""
    written = target if isinstance(target, str) else write_markdown(target)
    fault, why = audit(written, reply, features, task, stop, witness)
    return replace(errors(target, reply, task), fault=fault, why=why)


def errors(target: str | Sequence[Block], reply: str, task: Task = "page") -> Marks:
    """An empty or looping reply stays in, and earns its error."""
    if isinstance(target, str) and task not in MARKDOWN_TASKS:
        error = 1 - score(task, target, reply)
        text, table, formula = (
            error if _ELEMENTS.get(task) == each else None for each in ("text", "table", "formula")
        )
        return Marks(error, text, table, formula, components=1, omitted=int(not reply.strip()))
    try:
        return _by_component(
            parse_markdown(target) if isinstance(target, str) else target, parse_markdown(reply)
        )
    except ValueError:
        return Marks(1.0)


def marks_frame(marks: Sequence[Marks]) -> pl.DataFrame:
    columns = {name: [getattr(each, name) for each in marks] for name in _SCHEMA}
    return pl.DataFrame(columns | {"failed": [list(each.failed) for each in marks]}, _SCHEMA)


def _by_component(truth: Sequence[Block], pred: Sequence[Block]) -> Marks:
    page = score_blocks(truth, pred)
    truth, pred = ([b for b in each if b.kind not in PICTURES] for each in (truth, pred))
    components = omitted = inserted = 0
    failed: list[Block] = []
    for match in align(truth, pred):
        ours, theirs = [truth[n] for n in match.first], [pred[n] for n in match.second]
        wanted = [block for block in ours if block.kind not in FURNITURE and printed([block])]
        components += len(wanted)
        if not ours:
            inserted += sum(bool(printed([block])) for block in theirs)
        elif not theirs:
            omitted += len(wanted)
        if wanted and _error(ours, theirs) >= FAILED:
            failed += wanted
    return Marks(
        error=page.worst_error,
        text=page.text_edit,
        table=None if page.table_teds is None else 1 - page.table_teds,
        formula=None if page.formula_cdm is None else 1 - page.formula_cdm,
        order=page.order_edit,
        components=components,
        omitted=omitted,
        inserted=inserted,
        failed=tuple(write_markdown([block]) for block in failed),
    )


def _error(ours: list[Block], theirs: list[Block]) -> float:
    if not theirs:
        return 1.0
    if any(block.kind in ("table", "formula") for block in ours):
        return score_blocks(ours, theirs).worst_error
    return ned(printed(ours), printed(theirs))
