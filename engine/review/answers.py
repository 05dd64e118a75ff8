"""All the annotations on one question, to one decision."""

from collections.abc import Sequence
from dataclasses import replace

from pagemill.engine.document import Block, Decision, Question, Ruling
from pagemill.engine.errors import Rejected
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.identity import digest
from pagemill.engine.review.regions import read_regions
from pagemill.engine.review.studio import CORRECT, NOTE, RULING, UNUSABLE, Annotation, Task


def decide(question: Question, tasks: Sequence[Task]) -> tuple[Decision | None, Rejected | None]:
    """The decision, if anybody made one, and why it was refused, if it was.

    An answer that cannot be used still casts doubt on the page, which is left unsettled.
    """
    tasks = [task for task in tasks if not any(_outdates(other, task) for other in tasks)]
    submitted = [each for task in tasks for each in task.annotations if not each.was_cancelled]
    if not submitted:
        return None, None
    # Label Studio can turn predictions into annotations in bulk. Those have no ruling.
    if not (ruled := [each for each in submitted if _choices(each)]):
        fix = f'open it, check it and choose "{CORRECT}" or "{UNUSABLE}"'
        return None, Rejected("unconfirmed", f"nobody has ruled on the page; {fix}")
    heard = _last_words(ruled)
    ruling: Ruling
    try:
        blocks, refusal = _agreed(question, heard), None
        ruling = "labelled" if blocks else "unusable"
        note = "; ".join(text for each in heard for text in _notes(each))
    except Rejected as why:
        ruling, blocks, note, refusal = "unsettled", (), why.detail, why
    decision = Decision(
        id="",
        page=question.page,
        question=question.id,
        ruling=ruling,
        blocks=blocks,
        note=note,
        route=question.route,
        audit=question.audit,
        corrected=bool(blocks) and write_markdown(blocks) != write_markdown(question.blocks),
        by=tuple(each.author for each in heard),
        at=max(each.updated_at for each in ruled).timestamp(),
        revised=max(filter(None, (task.revised for task in tasks))).timestamp(),
    )
    return replace(decision, id=digest(decision)), refusal


def _outdates(new: Task, old: Task) -> bool:
    """An older export of one task may hold annotations that were since deleted or demoted."""
    same = new.created_at and (new.id, new.created_at) == (old.id, old.created_at)
    return bool(same and new.revised and old.revised and new.revised > old.revised)


def _last_words(annotations: Sequence[Annotation]) -> list[Annotation]:
    """Each person's latest, oldest first. Those marked as ground truth silence the others."""
    counted = [each for each in annotations if each.ground_truth] or annotations
    latest = {each.author: each for each in sorted(counted, key=lambda each: each.updated_at)}
    return sorted(latest.values(), key=lambda each: each.updated_at)


def _agreed(question: Question, heard: Sequence[Annotation]) -> tuple[Block, ...]:
    """No two people draw the same boxes, so they need only agree on the target."""
    labels = [_label(question, each) for each in heard]
    if len({write_markdown(label) for label in labels}) > 1:
        people = ", ".join(each.author for each in heard)
        fix = "correct or delete the wrong annotation, or mark the right one as ground truth"
        raise Rejected("disagreement", f"annotators {people} disagree; {fix}")
    return labels[-1]


def _label(question: Question, annotation: Annotation) -> tuple[Block, ...]:
    """Empty for an unusable page."""
    choices = _choices(annotation)
    if choices not in ([CORRECT], [UNUSABLE]):
        detail = f'the ruling is {", ".join(choices)}; choose "{CORRECT}" or "{UNUSABLE}"'
        raise Rejected("bad_ruling", detail)
    return read_regions(question, annotation.result) if choices == [CORRECT] else ()


def _choices(annotation: Annotation) -> list[str]:
    return [c for each in annotation.result if each.from_name == RULING for c in each.value.choices]


def _notes(annotation: Annotation) -> list[str]:
    return [t for each in annotation.result if each.from_name == NOTE for t in each.value.texts]
