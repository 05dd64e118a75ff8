"""False labels made from true ones by rule, and the checks that any false label must pass.

A negative is wrong by `findings`, and its picture differs from the truth's. Otherwise the judge
would be taught to call one picture both right and wrong.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from pagemill.engine.document import Block
from pagemill.engine.images import Pixels
from pagemill.engine.judging import perturb_formula, perturb_layout, perturb_table, perturb_text
from pagemill.engine.judging.differences import findings, is_wrong
from pagemill.engine.judging.labels import Finding, Label, Subject
from pagemill.engine.judging.regions import LONGEST_SIDE
from pagemill.engine.judging.render import Rendering, render
from pagemill.engine.judging.render_blocks import too_large
from pagemill.engine.synth.compile import Compiler

Perturbation = Callable[[Label, Random, float], Label | None]
"""Takes a severity, from 0 for one slip to 1 for a gross error. None where it does not apply."""

_TRIES = 4  # of each rule, for each variant that is asked of it
_LEAST_CHANGE, _LEAST_PIXELS = 64, 2  # grey levels, and pixels: a full stop in the smallest type


def _of_a_block(
    rules: dict[str, Callable[[Block, Random, float], Block | None]], subject: Subject
) -> dict[str, Perturbation]:
    def lifted(rule: Callable[[Block, Random, float], Block | None]) -> Perturbation:
        def perturb(label: Label, rng: Random, severity: float) -> Label | None:
            blocks = list(label.blocks)
            able = [n for n, block in enumerate(blocks) if Label((block,)).subject == subject]
            if not able or not (changed := rule(blocks[n := rng.choice(able)], rng, severity)):
                return None
            blocks[n] = changed
            return replace(label, blocks=tuple(blocks))

        return perturb

    return {name: lifted(rule) for name, rule in rules.items()}


PERTURBATIONS: dict[Subject, dict[str, Perturbation]] = {
    "layout": perturb_layout.RULES,
    "text": _of_a_block(perturb_text.RULES, "text"),
    "table": _of_a_block(perturb_table.RULES, "table"),
    "formula": _of_a_block(perturb_formula.RULES, "formula"),
}


class Variant(NamedTuple):
    name: str  # of the rule, or "guided"
    label: Label


@dataclass(frozen=True, slots=True)
class Negative:
    name: str
    label: Label
    rendering: Rendering
    findings: tuple[Finding, ...]


@dataclass(frozen=True, slots=True)
class Contrast:
    truth: Label
    rendering: Rendering
    negatives: tuple[Negative, ...]


def perturbed(truth: Label, seed: int, count: int) -> list[Variant]:
    """Up to `count` different wrong labels. No rule is used twice until each has been tried."""
    if not truth.blocks or (not truth.layout and too_large(truth.blocks)):
        return []
    rng = Random(seed)
    rules = list(PERTURBATIONS[truth.subject].items())
    rng.shuffle(rules)
    variants: dict[Label, Variant] = {}
    for name, rule in islice(cycle(rules), len(rules) + _TRIES * count):
        if len(variants) == count:
            break
        for _ in range(_TRIES):
            label = rule(truth, rng, rng.random())
            if label and label not in variants and is_wrong(findings(truth, label)):
                variants[label] = Variant(name, label)
                break
    return list(variants.values())


def checked(
    compiler: Compiler,
    groups: Sequence[tuple[Label, Sequence[Variant]]],
    longest_side: int = LONGEST_SIDE,
) -> list[Contrast]:
    """Each truth with those of its variants that are wrong and look it, all drawn in one batch.

    A truth that cannot be drawn whole, or does not compile, has no negatives.
    """
    labels = [each for truth, variants in groups for each in (truth, *(v.label for v in variants))]
    drawn = iter(render(compiler, labels, longest_side))
    contrasts = []
    for truth, variants in groups:
        right, *others = islice(drawn, 1 + len(variants))
        negatives = [
            Negative(name, label, other, found)
            for (name, label), other in zip(variants, others, strict=True)
            if not (right.flaw or right.broken or other.flaw)
            and look_different(right.pixels, other.pixels)
            and is_wrong(found := findings(truth, label, other.broken))
        ]
        contrasts.append(Contrast(truth, right, tuple(negatives)))
    return contrasts


def look_different(first: Pixels, second: Pixels) -> bool:
    if first.shape != second.shape:
        return True
    changed = cv2.absdiff(first, second).reshape(-1) >= _LEAST_CHANGE
    return int(np.count_nonzero(changed)) >= 3 * _LEAST_PIXELS
