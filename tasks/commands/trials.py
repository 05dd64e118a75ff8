"""Tries a self-judge outside a run: on held-out pairs, to calibrate it, or on a page folder."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pagemill.engine.checkpoint import RECORD, read_record
from pagemill.engine.consensus.ballots import Ballot
from pagemill.engine.document import Verdict
from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.identity import sheet_id
from pagemill.engine.images import Pixels, encode_png
from pagemill.engine.judging.answers import read_answer
from pagemill.engine.judging.calibration import Calibration, identity
from pagemill.engine.judging.examples import real_claims
from pagemill.engine.judging.known import Known
from pagemill.engine.judging.marks import Answered, mark, mark_subjects
from pagemill.engine.judging.pairs import Claim, Pair, pair_claims
from pagemill.engine.judging.rulings import claims_of
from pagemill.engine.judging.settings import SelfJudge
from pagemill.engine.release import open_release, read_columns
from pagemill.engine.report.judged import exhibit
from pagemill.engine.report.pages import render
from pagemill.engine.s3_path import Location
from pagemill.engine.synth.compile import Compiler, open_compiler
from pagemill.models.self_judge import request_settings
from pagemill.tasks.commands.self_judge import answer, each_page, perturb_pages, read_pages

FINDINGS, REPORT, MARKS = "findings.jsonl", "report.html", "marks.json"
CALIBRATION_PAIRS = 4000

_PAGES_AT_ONCE = 256
_EXHIBITS = 40


def held_out_pairs(
    pages: Sequence[Known], judge: SelfJudge, count: int, seed: int, workers: int
) -> list[tuple[Known, Pair]]:
    """With every perturbation, also those that the judge is not taught."""
    held = [each for each in pages if each.page.split != "train"]
    every = judge.model_copy(update={"skip": ()})
    if not (pairs := list(perturb_pages(held, every, max(count, 2), seed, workers))):
        raise UserError("no page is of a held-out family; give more pages, or raise splits.eval")
    return pairs


def untuned(judge: SelfJudge) -> SelfJudge:
    """It has not learnt the form of an answer, so only its first token is worth waiting for."""
    return judge.model_copy(update={"max_tokens": 1})


def compare_judges(
    held: Sequence[tuple[Known, Pair]], base: SelfJudge, tuned: SelfJudge, out: Path
) -> tuple[dict[str, Any], list[str]]:
    pairs, lines = [pair for _, pair in held], []
    summary: dict[str, Any] = {"report": str(out / REPORT)}
    for name, judge in (("before", untuned(base)), ("after", tuned)):
        answered, _ = answer(pairs, judge, out)
        twins = zip(answered[::2], answered[1::2], strict=True)
        taught = [each for both in twins if both[1].pair.cause not in judge.skip for each in both]
        sets = {"all": answered} | ({"taught": taught} if judge.skip and taught else {})
        summary[name] = {}
        for errors, chosen in sets.items():
            marks = mark_subjects(chosen, judge.min_confidence)
            marks["any"] = mark(chosen, judge.min_confidence)
            summary[name][errors] = {subject: each.model_dump() for subject, each in marks.items()}
            lines += [(f"{name}, {errors} errors, {s}", str(each)) for s, each in marks.items()]
    (out / MARKS).write_text(json.dumps(summary, indent=1))
    shown = [(known, each) for (known, _), each in zip(held, answered, strict=True)]
    _write_report(out, tuned, lines, shown[:_EXHIBITS])
    return summary, [f"{name:<32}{figures}" for name, figures in lines]


def unseen_pages(
    pages: Sequence[Known], judge: SelfJudge, releases: Sequence[Location]
) -> list[Known]:
    """Of families that are in none of the releases which the judge was tuned on."""
    opened = [open_release(each) for each in releases]
    starts = [manifest.tokenizer for _, manifest in opened] + [judge.model] * (not judge.url)
    lineage = {release for model in starts for release in _tuned_on(model)}
    if unnamed := lineage - {manifest.id for _, manifest in opened}:
        raise UserError(
            f"{judge.model} was tuned on release {min(unnamed)}; name it with --tuned-on"
        )
    # A folder's splits are not its store's, so only a release says what a judge has seen.
    if not any(manifest.trains == "self_judge" for _, manifest in opened):
        raise UserError(
            "only a tuned judge can be calibrated; name its release of pairs with --tuned-on"
        )
    tables = (read_columns(*each, ["family", "page"]) for each in opened)
    taught = {name for table in tables for names in table.columns for name in names.to_pylist()}
    seen = {each.page.family for each in pages if not taught.isdisjoint(_names(each))}
    if not (unseen := [each for each in pages if each.page.family not in seen]):
        raise UserError("the judge was tuned on the family of every page; give other pages")
    return unseen


def _tuned_on(model: str) -> set[str]:
    """The releases of a checkpoint, and of those that it started from."""
    releases: dict[str, str] = {}
    while model not in releases and (Path(model) / RECORD).is_file():
        record = read_record(Path(model))
        releases[model], model = record.release, record.start
    return set(releases.values())


def _names(known: Known) -> Iterator[str]:
    """A store names a family by one of its files, and a page by its pixels."""
    yield from (known.page.family, known.page.pixels)
    with suppress(Rejected):
        yield sheet_id(encode_png(known.pixels()), 0)


def calibrate(
    pages: Sequence[Known],
    ballots: Mapping[str, Sequence[Ballot]] | None,
    judge: SelfJudge,
    seed: int,
    out: Path,
    workers: int,
    cap: int | None = None,
) -> tuple[Calibration, int]:
    """With the calls made. Only disputed readings count, since only those are ever promoted."""
    every = judge.model_copy(update={"skip": ()})
    pairs = [pair for _, pair in perturb_pages(pages, every, CALIBRATION_PAIRS, seed, workers)]
    heard = [(each, own) for each in pages if (own := (ballots or {}).get(each.page.id))]
    plan = [(each, real_claims(each.page, own, disputed_only=True)) for each, own in heard]
    answered, calls = answer([*pairs, *read_pages(plan, judge.side, workers)], judge, out, cap)
    perturbed, real = (
        mark_subjects(part, judge.min_confidence)
        for part in (answered[: len(pairs)], answered[len(pairs) :])
    )
    return Calibration(
        judge=identity(judge, request_settings(judge)),
        families=len({each.page.family for each in pages}),
        perturbed=perturbed,
        real=None if ballots is None else real,
    ), calls


def check_pages(
    pages: Sequence[Known], judge: SelfJudge, out: Path, workers: int, decisions: Counter[str]
) -> int:
    """Counts its decisions in `decisions`, and returns the calls made."""

    def work(
        compiler: Compiler, known: Known, pixels: Pixels, claims: Sequence[Claim]
    ) -> list[Pair]:
        return [pair for _, pair in pair_claims(compiler, known.page, pixels, claims, judge.side)]

    calls = 0
    doubts: list[tuple[Known, Answered]] = []
    passes: list[tuple[Known, Answered]] = []
    with (draft := out / f".{FINDINGS}").open("w", encoding="utf-8") as file:
        for start in range(0, len(pages), _PAGES_AT_ONCE):
            plan = [(each, _label_claims(each)) for each in pages[start : start + _PAGES_AT_ONCE]]
            made = list(each_page(plan, work, workers))
            answered, asked = answer([pair for _, pair in made], judge, out)
            calls += asked
            for (known, pair), each in zip(made, answered, strict=True):
                said = read_answer(each.opinion, pair.subject, judge.min_confidence)
                decisions[said.decision] += 1
                row = {
                    "id": known.page.id,
                    "block": pair.place,
                    "subject": pair.subject,
                    "decision": said.decision,
                    "confidence": said.confidence,
                    "errors": dict(said.errors),
                }
                file.write(json.dumps(row) + "\n")
                kept = passes if said.decision == "correct" else doubts
                kept += [(known, each)] * (len(kept) < _EXHIBITS)
    draft.replace(out / FINDINGS)
    counts = [(decision, f"{count:,}") for decision, count in decisions.most_common()]
    _write_report(out, judge, counts, (doubts + passes)[:_EXHIBITS])
    return calls


def _label_claims(known: Known) -> list[Claim]:
    blocks = known.page.blocks
    return claims_of(Verdict("", "accept", "", None, blocks, (True,) * len(blocks), ()), [])


def _write_report(
    out: Path,
    judge: SelfJudge,
    summary: Sequence[tuple[str, str]],
    shown: Sequence[tuple[Known, Answered]],
) -> None:
    exhibits = []
    with open_compiler() as compiler:
        for known, (pair, opinion) in shown:
            said = read_answer(opinion, pair.subject, judge.min_confidence)
            errors = "; ".join(f"{name}: {error}" for name, error in pair.truth if error)
            truth = f"In truth: {errors or 'correct'}" if pair.truth else ""
            page, pixels = known.page, known.pixels()
            claim = Claim(pair.place, pair.label.blocks)
            about = said.decision, str(said), truth
            exhibits += exhibit(compiler, page, pixels, claim, pair.image, *about)
    page_html = render("judged.html", model=judge.model, summary=summary, exhibits=exhibits)
    (out / REPORT).write_text(page_html, encoding="utf-8")
