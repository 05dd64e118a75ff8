"""The pages that most need a person, as a folder for Label Studio."""

import json
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pagemill.engine.document import Case, Decision, Page, Question, Verdict
from pagemill.engine.errors import UserError
from pagemill.engine.identity import digest
from pagemill.engine.images import decode, encode_jpeg, encode_png
from pagemill.engine.review.cases import load_cases, read_cases
from pagemill.engine.review.decisions import (
    in_force,
    read_history,
    read_questions,
    record_questions,
)
from pagemill.engine.review.priority import in_random_order, most_valuable_first
from pagemill.engine.review.regions import write_regions
from pagemill.engine.review.rivals import describe_readings
from pagemill.engine.review.studio import CONFIG
from pagemill.engine.store import Store

TASKS, CONFIG_FILE, IMAGES = "tasks.json", "config.xml", "images"
_BATCH = 32


@dataclass(frozen=True)
class Exported:
    disputed: int
    audit: int
    left: int  # disputed pages beyond the cap


def export_tasks(
    store: Store,
    out: Path,
    *,
    limit: int,
    audit: int | None = None,
    seed: int = 0,
    only_new: bool = False,
    image_url: str | None = None,
) -> Exported:
    """`limit` caps all tasks. `audit` of them, by default a tenth, are accepted pages."""
    audit = round(limit / 10) if audit is None else audit
    if audit > limit:
        raise UserError(
            f"--audit {audit} is over --limit {limit}, which counts all tasks; raise it"
        )
    if out.is_file() or any(out.glob("[!.]*")):
        raise UserError(f"{out} is not empty; name a new folder")
    decisions = in_force(read_history(store))
    disputed, accepted = _open_cases(store, decisions, only_new)
    drawn = in_random_order(accepted, seed)[:audit]
    chosen = most_valuable_first(store, disputed)[: limit - len(drawn)]
    # An unsettled audit page stays one, or the rate would lose the pages likeliest to be wrong.
    audited = {case.id for case in drawn} | {page for page, d in decisions.items() if d.audit}
    if cases := _spread(chosen, drawn):
        out.mkdir(parents=True, exist_ok=True)
        questions: list[Question] = []
        with (draft := out / f".{TASKS}").open("w", encoding="utf-8") as file:
            for question, task in _tasks(store, cases, audited, out, image_url):
                file.write((",\n" if questions else "[\n") + json.dumps(task))
                questions.append(question)
            file.write("\n]\n")
        record_questions(store, questions)  # first, or a task could be out that cannot come back
        (out / CONFIG_FILE).write_text(CONFIG, encoding="utf-8")
        draft.replace(out / TASKS)
    return Exported(len(chosen), len(drawn), len(disputed) - len(chosen))


def _open_cases(
    store: Store, decisions: Mapping[str, Decision], only_new: bool
) -> tuple[list[Case], list[Case]]:
    closed = {page for page, each in decisions.items() if each.ruling != "unsettled"}
    if only_new:
        closed |= {question.page for question in read_questions(store).values()}
    disputed: list[Case] = []
    accepted: list[Case] = []
    for case in read_cases(store):
        if case.id not in closed:
            in_use = case.whole and case.id not in decisions
            (accepted if in_use else disputed).append(case)
    return disputed, accepted


def _spread(chosen: Sequence[Case], drawn: Sequence[Case]) -> list[Case]:
    """Audit pages go evenly among the others, so that a batch left half done has its share."""
    places = [((n + 0.5) / len(c), case) for c in (chosen, drawn) for n, case in enumerate(c)]
    return [case for _, case in sorted(places, key=lambda each: each[0])]


def _tasks(
    store: Store, cases: Sequence[Case], audited: set[str], out: Path, image_url: str | None
) -> Iterator[tuple[Question, dict[str, Any]]]:
    for start in range(0, len(cases), _BATCH):
        batch = cases[start : start + _BATCH]
        loaded = load_cases(store, batch)
        for case, (page, image, verdict, ballots) in zip(batch, loaded, strict=True):
            question = _question(case, page, verdict, case.id in audited)
            disputed = {index for index, good in enumerate(verdict.accepted) if not good}
            data = {
                "image": _publish_image(page.id, image, out, image_url),
                "task": _brief(question, verdict),
                "readings": describe_readings(verdict, ballots, case.findings),
                "route": "audit" if question.audit else "review" if case.doubted else case.route,
                "source": case.source,
                "page": case.number,
                "question": question.id,
            }
            # One version for all: a project fills annotations from a single model version.
            result = list(write_regions(question, disputed))
            prediction = {"model_version": "pagemill", "result": result}
            yield question, {"data": data, "predictions": [prediction]}


def _question(case: Case, page: Page, verdict: Verdict, audit: bool) -> Question:
    id = digest(page.id, case.route, audit, verdict.blocks)
    where = case.source, case.number, page.width, page.height
    return Question(id, page.id, *where, case.route, audit, verdict.blocks)


def _brief(question: Question, verdict: Verdict) -> str:
    if verdict.route == "accept":
        brief = "Check all of this page against the image."
    elif not verdict.blocks:
        brief = f"No expert could read this page ({verdict.reason}). Draw and type its blocks."
    else:
        brief = (
            f"Disputed ({verdict.reason}). Correct or delete the red blocks, "
            "then check the order and look for omissions."
        )
    if not all(block.outline for block in question.blocks):
        brief += " Blocks of unknown position are tabs down the left edge; leave them there."
    return brief


def _publish_image(name: str, image: bytes, out: Path, image_url: str | None) -> str:
    pixels = decode(image)
    encodings = ("png", encode_png(pixels)), ("jpeg", encode_jpeg(pixels, 92))
    suffix, data = min(encodings, key=lambda each: len(each[1]))
    if image_url is None:
        return f"data:image/{suffix};base64,{b64encode(data).decode()}"
    (out / IMAGES).mkdir(exist_ok=True)
    (out / IMAGES / f"{name}.{suffix}").write_bytes(data)
    return f"{image_url.removesuffix('/')}/{name}.{suffix}"
