"""Voted pages to the verdicts that the self-judge leaves them with."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from pagemill.engine.document import Case, Pairing, Ref, Verdict
from pagemill.engine.identity import digest
from pagemill.engine.images import decode
from pagemill.engine.judging import composite
from pagemill.engine.judging.answers import read_answer
from pagemill.engine.judging.calibration import licence
from pagemill.engine.judging.labels import Subject
from pagemill.engine.judging.pairs import Claim, pair_claims
from pagemill.engine.judging.rulings import (
    Heard,
    claims_of,
    corrections,
    notes,
    revise,
    undecidable,
)
from pagemill.engine.judging.settings import SelfJudge
from pagemill.engine.judging.tally import Tally
from pagemill.engine.review.cases import load_cases
from pagemill.engine.shards import Outcome, load, load_images
from pagemill.engine.store import Store
from pagemill.engine.synth.compile import Compiler, open_compiler
from pagemill.models.self_judge import request_settings
from pagemill.tasks.cluster import RAY
from pagemill.tasks.jobs import IN_PLACE, Workers
from pagemill.tasks.self_judge_asking import ask_self_judge
from pagemill.tasks.stage import Stage, run_stage
from pagemill.tasks.task import stage_task

_PAGES_AT_ONCE = 20_000  # whose pairings the driver holds

Asked = tuple[Case, tuple[Claim, ...] | None]
"""A page with its corrections, or with None for all that its verdict claims."""


@dataclass(frozen=True)
class Judged:
    cases: list[Case]
    unpaid: list[Case]  # not judged in full, so none of their labels may be used yet
    tally: Tally


@stage_task
def self_judge(store: Store, judge: SelfJudge, cases: list[Case], calls: int | None) -> Judged:
    """`calls` is what the cap has left."""
    promotes, standing = licence(judge, request_settings(judge))
    result = Judged([], [], tally := Tally(standing=standing))

    def hear(asked: Sequence[Asked]) -> tuple[dict[str, list[Heard]], set[str]]:
        pairings = _pair(store, judge, asked)
        opinions, made = ask_self_judge(
            RAY,
            store,
            judge,
            pairings,
            lambda lot: load_images(store, [ref for _, ref in lot if ref]),
            None if calls is None else calls - tally.calls,
        )
        tally.calls += made
        heard, unpaid = defaultdict(list), set()
        for pairing, ref in pairings:
            if opinion := opinions.get(pairing.id):
                said = read_answer(opinion, cast(Subject, pairing.subject), judge.min_confidence)
                heard[pairing.page].append(Heard(pairing, said, ref))
            else:
                unpaid.add(pairing.page)
        return heard, unpaid

    for start in range(0, len(cases), _PAGES_AT_ONCE):
        lot = cases[start : start + _PAGES_AT_ONCE]
        heard, unpaid = hear([(case, None) for case in lot])
        mended = [(c, tuple(corrections(heard[c.id]))) for c in lot if c.id not in unpaid]
        again, late = hear([each for each in mended if each[1]])
        unpaid |= late
        result.unpaid.extend(case for case in lot if case.id in unpaid)
        paid = [case for case in lot if case.id not in unpaid]
        heard = {case.id: heard[case.id] + again[case.id] for case in paid}
        result.cases.extend(_rule(store, paid, heard, promotes, tally))
    return result


def _pair(store: Store, judge: SelfJudge, asked: Sequence[Asked]) -> list[tuple[Pairing, Ref]]:
    side = judge.side

    def work(compiler: Compiler, lot: list[Asked]) -> list[Outcome]:
        loaded, outcomes = load_cases(store, [case for case, _ in lot]), []
        for (_, given), (page, image, verdict, ballots) in zip(lot, loaded, strict=True):
            claims, records, images = given or claims_of(verdict, ballots), [], {}
            paired = pair_claims(compiler, page, decode(image), claims, side)
            for_people = undecidable(claims, [claim for claim, _ in paired])
            for (place, blocks, reader), pair in paired:
                if place in for_people:
                    continue
                # What does not compile may be doubted, but is never offered for promotion.
                if not pair.broken or (not reader and (place is None or verdict.accepted[place])):
                    id = digest(pair.id, place)  # a page may print the same block twice
                    about = pair.subject, pair.prompt, reader, blocks
                    records.append(Pairing(id, page.id, place, *about))
                    images[id] = pair.image
            outcomes.append(Outcome(records, images))
        return outcomes

    # A verdict's key covers the readings that it was made of.
    items = {digest(c.page.key, c.verdict.key, given): (c, given) for c, given in asked}
    settings = composite.VERSION, side
    workers = Workers(work, open_compiler)
    stage = Stage("self-judge-pairs", 2, settings, Pairing, workers, 16, reads=lambda a: a[0].page)
    refs = run_stage(RAY, store, stage, items, "render labels").refs
    return list(zip(load(store, Pairing, refs), refs, strict=True))


def _rule(
    store: Store,
    cases: list[Case],
    heard: Mapping[str, list[Heard]],
    promotes: Collection[str],
    tally: Tally,
) -> list[Case]:
    """A verdict that does not change keeps its key, and so do all the samples made from it."""
    ruled, changed = [], {}
    for case, before in zip(cases, load(store, Verdict, [c.verdict for c in cases]), strict=True):
        after = revise(before, heard[case.id], promotes)
        tally.add(case, before, after, heard[case.id])
        whole = after.route == "accept"
        ruled.append(
            replace(
                case,
                judged=case.judged or (whole and after != before),
                doubted=case.whole and not whole,
                findings=tuple(notes(after, heard[case.id])),
            )
        )
        if after != before:
            changed[digest(after)] = after
    keep: Workers[list[Verdict]] = Workers(lambda _, lot: [Outcome([each]) for each in lot])
    stage = Stage("self-judge-verdicts", 1, None, Verdict, keep, shard_size=256)
    refs = {ref.id: ref for ref in run_stage(IN_PLACE, store, stage, changed, "rule").refs}
    return [replace(case, verdict=refs.get(case.id, case.verdict)) for case in ruled]
