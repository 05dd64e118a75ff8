"""`pagemill judge`: pairs, their release and the answers to them, in plain processes."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from pagemill.engine.budget.publish import card
from pagemill.engine.errors import Outage, Rejected, UserError
from pagemill.engine.identity import digest
from pagemill.engine.images import Pixels
from pagemill.engine.judging import composite
from pagemill.engine.judging.examples import (
    Guided,
    check_skipped,
    choose_claims,
    perturbed_pairs,
    real_pairs,
)
from pagemill.engine.judging.known import Known
from pagemill.engine.judging.marks import Answered
from pagemill.engine.judging.pairs import Claim, Pair
from pagemill.engine.judging.release import account, as_student, pair_row, write_shards
from pagemill.engine.judging.settings import SelfJudge
from pagemill.engine.release import CARD, MANIFEST, Lineage, Manifest
from pagemill.engine.store import Store
from pagemill.engine.synth.compile import Compiler, open_compiler
from pagemill.models.student import open_encoder, student_weights
from pagemill.tasks.jobs import CRASH_ADVICE, IN_PLACE, Crash, Workers
from pagemill.tasks.pool import run_in_order
from pagemill.tasks.progress import show_progress
from pagemill.tasks.self_judge_asking import ask_self_judge

Made = TypeVar("Made")
Plan = Sequence[tuple[Known, Sequence[Claim]]]

_ANSWERS = ".answers"  # in a command's --out


def each_page(
    plan: Plan,
    work: Callable[[Compiler, Known, Pixels, Sequence[Claim]], Sequence[Made]],
    workers: int,
) -> Iterator[tuple[Known, Made]]:
    """In the plan's order. A page that cannot be read gives nothing."""

    def job(compiler: Compiler, number: int) -> Sequence[Made]:
        known, claims = plan[number]
        try:
            return work(compiler, known, known.pixels(), claims)
        except Rejected:
            return []

    with show_progress("render labels", len(plan)) as progress:
        results = run_in_order(Workers(job, open_compiler), min(workers, len(plan) // 8), progress)
        for number, made in enumerate(results):
            if isinstance(made, Crash):
                raise Outage(f"{plan[number][0].page.source}: {made.cause}; {CRASH_ADVICE}")
            yield from ((plan[number][0], each) for each in made)


def perturb_pages(
    pages: Sequence[Known], judge: SelfJudge, count: int, seed: int, workers: int
) -> Iterator[tuple[Known, Pair]]:
    """Up to `count` pairs, of which half are false."""
    check_skipped(judge.skip)
    chosen = choose_claims([each.page for each in pages], count // 2, seed)
    guided = _guided(judge)

    def work(
        compiler: Compiler, known: Known, pixels: Pixels, claims: Sequence[Claim]
    ) -> list[Pair]:
        return perturbed_pairs(
            compiler,
            known.page,
            pixels,
            claims,
            side=judge.side,
            seed=seed,
            skip=judge.skip,
            guided=guided,
        )

    return each_page([(pages[number], claims) for number, claims in chosen], work, workers)


def _guided(judge: SelfJudge) -> Guided | None:
    if not (guide := judge.guide):
        return None
    from pagemill.models.guided import guided_variants

    return lambda cases, seed: guided_variants(guide, cases, seed, 2)


def read_pages(plan: Plan, side: int, workers: int) -> list[Pair]:
    """Pairs of parsers' real readings."""

    def work(
        compiler: Compiler, known: Known, pixels: Pixels, claims: Sequence[Claim]
    ) -> list[Pair]:
        return real_pairs(compiler, known.page, pixels, claims, side)

    return [pair for _, pair in each_page([each for each in plan if each[1]], work, workers)]


def answer(
    pairs: Sequence[Pair], judge: SelfJudge, out: Path, cap: int | None = None
) -> tuple[list[Answered], int]:
    """With the calls made. Answers are kept in `out`, so that a second run asks nothing again."""
    opinions, calls = ask_self_judge(
        IN_PLACE,
        Store(out.absolute() / _ANSWERS),
        judge,
        [(pair, None) for pair in pairs],
        lambda lot: [pair.image for pair, _ in lot],
        cap,
    )
    if waiting := len({pair.id for pair in pairs} - opinions.keys()):
        raise UserError(
            f"ingest.max_expert_calls leaves {waiting:,} pairs unanswered; "
            "run again to go on from here, or raise it"
        )
    return [Answered(pair, opinions[pair.id]) for pair in pairs], calls


def release_pairs(
    pages: Sequence[Known], judge: SelfJudge, seed: int, into: Store, name: str | None, workers: int
) -> tuple[str, Manifest]:
    """The release's folder in `into`: `name`, or else its place among a store's releases."""
    if not (taught := [each for each in pages if each.page.split == "train"]):
        raise UserError("every page is of a held-out family; give more pages")
    student = as_student(judge)
    weights = student_weights(student)
    shaping = judge.model_dump(include={"side", "processor", "pairs", "explains", "skip"})
    guide = judge.guide and judge.guide.model
    shown = [digest(each.page) for each in taught]
    id = digest("judge", composite.VERSION, weights.revision, shaping, guide, seed, shown)
    name = name or f"releases/{id}"
    if (
        into.exists(f"{name}/{MANIFEST}")
        and json.loads(found := into.read(f"{name}/{MANIFEST}")).get("id") == id
    ):
        return name, Manifest.model_validate_json(found)
    if into.names(f"{name}/*") or into.locate(name).is_file():
        raise UserError(f"{into.url(name)} holds other files; name a new folder for --out")

    with into.create_folder(name) as folder, open_encoder(weights.path, student) as encoder:
        pairs = perturb_pages(taught, judge, judge.pairs, seed, workers)
        rows = (pair_row(known.page, pair, judge, encoder.tokens) for known, pair in pairs)
        if not (shards := list(write_shards(folder, rows))):
            raise UserError("no label of these pages can be drawn and perturbed; give other pages")
        manifest = Manifest(
            id=id,
            stage=1,
            trains="self_judge",
            tokenizer=weights.name,
            tokenizer_revision=weights.revision,
            tokenizer_digest=encoder.fingerprint,
            student=student.model_dump(mode="json", exclude={"model"}),
            lineage=Lineage(pool=id),  # which names no pool: its pairs are made for it alone
            shards=shards,
            **account(folder, shards),
        )
        (folder / CARD).write_text(card(manifest), encoding="utf-8")
        (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
    return name, manifest
