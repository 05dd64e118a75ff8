"""Label Studio's export, to decisions in the store."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pagemill.engine.document import Decision
from pagemill.engine.errors import UserError
from pagemill.engine.identity import image_digest
from pagemill.engine.review.answers import decide
from pagemill.engine.review.audit import Audit, audit
from pagemill.engine.review.decisions import (
    in_force,
    read_history,
    read_questions,
    record_decisions,
)
from pagemill.engine.review.studio import Task, read_export
from pagemill.engine.store import Store


@dataclass(frozen=True)
class Refusal:
    task: str  # Label Studio's id
    source: str | None
    page: int | None
    reason: str
    detail: str


@dataclass(frozen=True)
class Imported:
    """Tasks that ask the same question count once. `pages` is the sum of the others."""

    pages: int
    confirmed: int
    corrected: int
    unusable: int
    unchanged: int  # known already, or older than the decision in force
    waiting: int  # not opened, left as a draft, or skipped
    refused: list[Refusal]
    audit: Audit  # over the whole store


def import_decisions(store: Store, paths: Sequence[Path]) -> Imported:
    questions, history = read_questions(store), read_history(store)
    asked: dict[str, list[Task]] = defaultdict(list)
    exports, refused = [read_export(path) for path in paths], []
    for task in (task for tasks, _ in exports for task in tasks):
        if (id := str((task.data or {}).get("question"))) in questions:
            asked[id].append(task)
        else:
            detail = "it was not exported from this store; name the right one with --store"
            refused.append(Refusal(task.id, None, None, "unknown_task", detail))
    if refused and not asked:
        raise UserError(f"no task was exported from {store.url()}; name its store with --store")

    pages, waiting = len(asked) + len(refused), 0
    decisions = []
    for id, tasks in asked.items():
        question = questions[id]
        decision, why = decide(question, tasks)
        decisions += [decision] if decision else []
        waiting += not decision and not why
        if why:
            where = tasks[0].id, question.source, question.number
            refused.append(Refusal(*where, why.reason, why.detail))

    known = {each.id for each in history}
    new = [each for each in decisions if each.id not in known]
    # The files hold more than is read from them: refused work, drafts, other controls.
    for _, data in exports:
        store.create(f"review/imports/{image_digest(data)}.json", data)
    if new:
        record_decisions(store, new)
    before, after = in_force(history), in_force(history + new)
    counts = Counter(
        _effect(each, before.get(each.page), after[each.page])
        for each in decisions
        if each.ruling != "unsettled"
    )
    return Imported(
        pages=pages,
        confirmed=counts["confirmed"],
        corrected=counts["corrected"],
        unusable=counts["unusable"],
        unchanged=counts["unchanged"],
        waiting=waiting,
        refused=refused,
        audit=audit(after.values()),
    )


def _effect(decision: Decision, before: Decision | None, after: Decision) -> str:
    same = before and (before.ruling, before.blocks) == (after.ruling, after.blocks)
    if same or after.id != decision.id:
        return "unchanged"
    if decision.ruling == "unusable":
        return "unusable"
    return "corrected" if decision.corrected else "confirmed"
