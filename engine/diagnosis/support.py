"""More support for a weak cluster: what to make, and which of it to keep (WeVisDoc 3.3).

Nothing can be made to order in the space of features. So a cluster's members give wishes, a trial
of every template shows which of them land in it, and only samples that land there are kept.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import get_args

import numpy as np
import polars as pl

from pagemill.engine.budget.quotas import allocate
from pagemill.engine.diagnosis.clusters import Clusters
from pagemill.engine.diagnosis.features import NAMES
from pagemill.engine.diagnosis.findings import Diagnosis
from pagemill.engine.diagnosis.kmeans import Floats, nearest
from pagemill.engine.document import Kind, Sample, ViewCapture
from pagemill.engine.identity import seed_of, split_of
from pagemill.engine.recipe import Degrade, Splits, Synth
from pagemill.engine.synth.families import Wanted, able_templates
from pagemill.engine.synth.pages import family_of
from pagemill.engine.synth.text import LANGUAGES

TRIAL_SHARE = 0.25  # of a cluster's pages
_ELEMENTS: dict[str, Kind] = {"tables": "table", "formulas": "formula", "code": "code"}
_TELLING = 0.15  # the share of the members' text from which an element is asked for
_VIEWS = 2  # of each new page, where the members are views


@dataclass(frozen=True)
class Order:
    """What one cluster needs."""

    cluster: int
    tokens: int
    pages: int  # the most to synthesise
    templates: dict[str, Synth]  # each with the wishes that it can grant
    degrade: Degrade | None  # None if the members are clean
    like: list[str]  # ids of real pages
    features: Floats  # of the members


def orders(
    diagnosis: Diagnosis,
    members: Mapping[int, Sequence[Sample]],
    pages: int,
    synth: Synth,
    degrade: Degrade,
) -> list[Order]:
    """One for each cluster that lacks support. They share `pages`, and keep within the recipe."""
    wanted = {f.cluster: f.wanted_tokens for f in diagnosis.clusters if f.action == "support"}
    shares = allocate(pages if synth.pages else 0, wanted, dict.fromkeys(wanted, pages))
    found = []
    for cluster, tokens in wanted.items():
        features = np.array([each.features for each in members[cluster]])
        found.append(
            Order(
                cluster=cluster,
                tokens=tokens,
                pages=shares[cluster],
                templates=_templates(dict(zip(NAMES, features.mean(axis=0), strict=False)), synth),
                degrade=_degrade(members[cluster], degrade),
                like=sorted({each.page for each in members[cluster] if each.stream == "real"}),
                features=features,
            )
        )
    return found


def trial(order: Order) -> list[str]:
    """The template of each page that is made first: all of them in turn."""
    size = min(max(round(TRIAL_SHARE * order.pages), len(order.templates)), order.pages)
    # No more than would be enough if each page gave a hundred tokens.
    size = min(size, max(order.tokens // 100, 2 * len(order.templates)))
    names = list(order.templates)
    return [names[n % len(names)] for n in range(size if names else 0)]


def follow_up(order: Order, tried: Sequence[str], landed: Mapping[str, int], has: int) -> list[str]:
    """The templates of the rest, by the tokens that each `landed` in the trial.

    As many as should bring the cluster from the tokens that it `has` to those that it wants.
    """
    rates = {name: landed.get(name, 0) / uses for name, uses in Counter(tried).items()}
    if not (total := sum(rates.values())) or has >= order.tokens:
        return []
    per_page = sum(rate**2 for rate in rates.values()) / total
    size = min(int((order.tokens - has) / per_page) + 1, order.pages - len(tried))
    shares = allocate(size, rates, dict.fromkeys(rates, size))
    return [name for name, pages in shares.items() for _ in range(pages)]


def training_seeds(splits: Splits, *salt: object) -> Iterator[int]:
    """Of page programs whose families are for training."""
    shares = splits.model_dump()
    seeds = (seed_of("support", *salt, number) for number in count())
    return (seed for seed in seeds if split_of(family_of(seed), **shares) == "train")


def with_seeds(templates: Sequence[str], seeds: Iterator[int]) -> list[tuple[int, str]]:
    return list(zip(islice(seeds, len(templates)), templates, strict=True))


def landing(samples: pl.DataFrame, order: Order, clusters: Clusters) -> pl.DataFrame:
    """Those of the `samples`, by their `features` and `split`, that may join the cluster."""
    if samples.is_empty():
        return samples
    features = np.array(samples["features"].to_list())
    lands = clusters.assign(features) == order.cluster
    if order.cluster == clusters.novel:  # which holds whatever is odd, in any direction
        distances = nearest(clusters.place(features), clusters.place(order.features))[1]
        lands &= distances <= clusters.reach
    return samples.filter(lands, split="train")


def _templates(typical: Mapping[str, float], synth: Synth) -> dict[str, Synth]:
    """The text is the built-in one, which can hold nothing of a held-out page."""
    allowed = [tag for tag in synth.languages or LANGUAGES if tag in LANGUAGES]
    if not allowed:
        return {}
    chinese = typical.get("chinese")
    suited = [
        tag
        for tag in allowed
        if chinese is None or 0.1 < chinese < 0.4 or (tag == "en") == (chinese <= 0.1)
    ]
    kinds = [kind for name, kind in _ELEMENTS.items() if typical.get(name, 0) >= _TELLING]
    elements = tuple(dict.fromkeys((*synth.elements, *kinds)))
    seen = round(typical.get("columns", 1))
    columns = synth.columns or (seen if seen > 1 else None)  # a crop of any page has one
    for wish in ((columns, elements), (synth.columns, elements), (synth.columns, synth.elements)):
        if names := able_templates(Wanted(synth.templates, (), *wish), synth.families):
            break
    update = {"languages": tuple(suited or allowed), "columns": wish[0], "elements": wish[1]}
    return {name: synth.model_copy(update=update | {"templates": (name,)}) for name in names}


def _degrade(members: Sequence[Sample], settings: Degrade) -> Degrade | None:
    counts = Counter(each.capture for each in members)
    weights = {
        capture: counts[capture] / len(members)
        for capture in get_args(ViewCapture)
        if counts[capture] and settings.weights.get(capture)
    }
    if not settings.views or sum(weights.values()) < _TELLING:
        return None
    return settings.model_copy(update={"weights": weights, "views": _VIEWS})
