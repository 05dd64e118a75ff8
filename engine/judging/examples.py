"""Pairs whose right answer is known: perturbed labels (NaviDC 3.3), and parsers' real readings."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle
from random import Random

import cv2
import numpy as np

from pagemill.engine.consensus.ballots import Ballot
from pagemill.engine.degrade.effects import add_noise
from pagemill.engine.document import Page
from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.identity import seed_of
from pagemill.engine.images import Pixels, decode, encode_jpeg, encode_png
from pagemill.engine.judging.differences import findings
from pagemill.engine.judging.labels import Finding, Label, Subject
from pagemill.engine.judging.pairs import (
    Claim,
    Pair,
    drawing_side,
    frame,
    is_judged,
    pair_claims,
    pair_of,
    readings,
    testimonies,
)
from pagemill.engine.judging.perturb import PERTURBATIONS, Variant, checked, perturbed
from pagemill.engine.samples.parts import stands_alone
from pagemill.engine.synth.compile import Compiler

Guided = Callable[[Sequence[tuple[Label, bytes]], int], list[list[Variant]]]
"""Labels with their originals, and a seed, to a language model's false versions of each."""

_TURNS: tuple[Subject, ...] = "text", "table", "text", "formula", "layout"
_TRIES = 6  # perturbations of one label, in case some are skipped
_GUIDED_SHARE = 0.3


def check_skipped(names: Collection[str]) -> None:
    known = {name for each in PERTURBATIONS.values() for name in each}
    if unknown := set(names) - known:
        listed = ", ".join(sorted(known))
        raise UserError(f"self_judge.skip: no perturbation is named {min(unknown)}; see {listed}")


def choose_claims(pages: Sequence[Page], count: int, seed: int) -> list[tuple[int, list[Claim]]]:
    """Up to `count` true claims, with each page's number, the pages in a random order.

    The subjects take turns, since tables and formulas are few. Within a subject the pages do.
    """
    rng, queues = Random(seed_of("claims", seed)), defaultdict(list)
    for number, page in enumerate(pages):
        claims = list(_true_claims(page))
        rng.shuffle(claims)
        visits: dict[Subject, int] = defaultdict(int)
        for claim in claims:
            subject = Label(claim.blocks, layout=claim.place is None).subject
            visits[subject] += 1
            queues[subject].append((-visits[subject], rng.random(), number, claim))
    for queue in queues.values():
        queue.sort(key=lambda each: each[:2])
    chosen, turns = defaultdict(list), cycle(_TURNS)
    while count and any(queues.values()):
        if queue := queues[next(turns)]:
            *_, number, claim = queue.pop()
            chosen[number].append(claim)
            count -= 1
    return rng.sample(sorted(chosen.items()), len(chosen))


def _true_claims(page: Page) -> Iterator[Claim]:
    if page.complete and all(block.outline for block in page.blocks):
        yield Claim(None, page.blocks)
    for place, block in enumerate(page.blocks):
        if is_judged(block) and stands_alone(block, page.blocks):
            yield Claim(place, (block,))


def perturbed_pairs(
    compiler: Compiler,
    page: Page,
    pixels: Pixels,
    claims: Sequence[Claim],
    *,
    side: int,
    seed: int,
    skip: Collection[str] = (),
    guided: Guided | None = None,
) -> list[Pair]:
    """For each claim a true pair and a false one, of the same original."""
    rng, framed = Random(seed_of("pairs", seed, page.id)), []
    pixels = _worn(pixels, rng) if page.capture == "digital" else pixels
    for claim in claims:
        with suppress(Rejected):
            framed.append((claim.place, *frame(pixels, claim, side)))
    cases = []
    for _, original, truth in framed:
        variants = perturbed(truth, rng.getrandbits(60), _TRIES)
        variants = [each for each in variants if each.name not in skip]
        if guided and not truth.layout and rng.random() < _GUIDED_SHARE:
            variants = guided([(truth, encode_png(original))], seed)[0] + variants
        cases.append((truth, variants[:2]))
    pairs = []
    contrasts = checked(compiler, cases, drawing_side(side))
    for (place, original, truth), contrast in zip(framed, contrasts, strict=True):
        for wrong in contrast.negatives[:1]:
            true = pair_of(page.id, original, truth, contrast.rendering, side)
            false = pair_of(page.id, original, wrong.label, wrong.rendering, side)
            if true.id != false.id:  # or one question would have both answers
                pairs.append(replace(true, place=place, truth=findings(truth, truth)))
                pairs.append(replace(false, place=place, truth=wrong.findings, cause=wrong.name))
    return pairs


def _worn(pixels: Pixels, rng: Random) -> Pixels:
    """A synthetic page comes from the renderer itself, and must not be known by its clean edges."""
    soft = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, 0.7))
    noisy = add_noise(
        np.asarray(soft), np.random.default_rng(rng.getrandbits(60)), 3 * rng.random()
    )
    return decode(encode_jpeg(noisy, rng.randint(55, 95)))


def real_claims(page: Page, ballots: Sequence[Ballot], *, disputed_only: bool) -> list[Claim]:
    """The parsers' distinct readings of a known page's blocks."""
    heard = testimonies(ballots, page.blocks)
    claims: list[Claim] = []
    for place, block in enumerate(page.blocks):
        if is_judged(block) and stands_alone(block, page.blocks):
            distinct = {claim.blocks: claim for claim in readings(heard, place, block)}
            claims += distinct.values() if len(distinct) > disputed_only else []
    return claims


def real_findings(page: Page, claim: Claim, broken: bool = False) -> tuple[Finding, ...]:
    assert claim.place is not None
    return findings(Label((page.blocks[claim.place],)), Label(claim.blocks), broken)


def real_pairs(
    compiler: Compiler, page: Page, pixels: Pixels, claims: Sequence[Claim], side: int
) -> list[Pair]:
    return [
        replace(pair, truth=real_findings(page, claim, pair.broken))
        for claim, pair in pair_claims(compiler, page, pixels, claims, side)
    ]
