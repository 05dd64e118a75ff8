"""Words for a cluster's centre, such as "dense two-column Chinese pages, photographed"."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from pagemill.engine.diagnosis.features import FEATURES, NAMES
from pagemill.engine.diagnosis.kmeans import Floats

NOVEL = "novel: unlike the pages that the clusters were fitted on"
_MARKED = 0.7  # deviations from the mean of all samples
_TRAITS = 2
_DENSE, _SHORT = 2500, 120  # characters


def describe_clusters(centres: Floats, mean: Floats, spread: Floats) -> list[str]:
    """What each holds, then how it most differs from the rest. No two are the same."""
    heads = [_head(dict(zip(NAMES, centre, strict=False))) for centre in centres]
    traits = [
        _traits((centre - mean) / spread, said, _MARKED)[:_TRAITS]
        for centre, (_, said) in zip(centres, heads, strict=True)
    ]

    def words(n: int) -> str:
        phrase = ", ".join([heads[n][0], *traits[n]])
        return f"typical {phrase}" if phrase in ("pages", "text") else phrase

    first = [words(n) for n in range(len(centres))]
    for n, (_, said) in enumerate(heads):
        if len(twins := [m for m, each in enumerate(first) if each == first[n]]) > 1:
            apart = _traits((centres[n] - centres[twins].mean(axis=0)) / spread, said, 0.1)
            traits[n] += [each for each in apart if each not in traits[n]][:1]
    found, uses = [], Counter[str]()
    for name in map(words, range(len(centres))):
        uses[name] += 1
        found.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return found


def _head(centre: Mapping[str, float]) -> tuple[str, set[str]]:
    """The noun phrase and the capture, and the features that they speak for."""
    said: set[str] = set()

    def first(*choices: tuple[str, float, str]) -> str:
        for name, least, word in choices:
            if centre.get(name, 0) >= least:
                said.add(name)
                return word
        return ""

    paged = bool(centre["blocks"] > math.log(4.5))
    noun = first(
        ("tables", 0.6, "pages of tables" if paged else "tables"),
        ("formulas", 0.6, "formulas"),
        ("code", 0.6, "code"),
        ("lists", 0.6, "lists"),
    )
    # A Chinese character says as much as about three letters.
    length = centre["length"] + math.log1p(2 * centre.get("chinese", 0))
    size = "dense" if length > math.log(_DENSE) else "short" if length < math.log(_SHORT) else ""
    said.update(["length"] * bool(size), ["blocks"] * paged)
    phrase = (
        size,
        first(("columns", 2.5, "multi-column"), ("columns", 1.5, "two-column")),
        first(("chinese", 0.4, "Chinese"), ("other_script", 0.4, "non-Latin")),
        noun or ("pages" if paged else "text"),
    )
    capture = first(("photographed", 0.6, "photographed"), ("scanned", 0.6, "scanned"))
    return ", ".join(filter(None, [" ".join(filter(None, phrase)), capture])), said


def _traits(deviations: Floats, said: set[str], least: float) -> list[str]:
    marked = [n for n in np.argsort(-np.abs(deviations)) if abs(deviations[n]) >= least]
    words = [
        FEATURES[n].high if deviations[n] > 0 else FEATURES[n].low
        for n in marked
        if NAMES[n] not in said
    ]
    return list(filter(None, words))
