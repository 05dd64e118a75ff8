"""What a recipe would cost, from a sample of its files and without any model."""

import filecmp
import tempfile
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from random import Random
from statistics import fmean

from pagemill.engine import s3
from pagemill.engine.experts import TEXT_ONLY
from pagemill.engine.ingest.labels import find_labels
from pagemill.engine.ingest.listing import Listed
from pagemill.engine.ingest.pages import Document, Leaf
from pagemill.engine.recipe import Recipe
from pagemill.engine.s3_path import Location
from pagemill.engine.store import Store
from pagemill.tasks.corpus import Corpus, draw_usable, list_sources, survey_documents
from pagemill.tasks.draw import near_duplicates
from pagemill.tasks.pool import local_pool

_MOST_COMPARED = 50  # files of one size, for each sampled file

# Guesses, for the self-judge: a page's blocks and layout, and how many cost as much as reading it.
_PAIRS_A_PAGE, _PAIRS_A_READING = 15, 5


@dataclass(frozen=True)
class Cost:
    pages: int
    expert_calls: int
    gpu_hours: float
    cost: float
    storage_bytes: int


@dataclass(frozen=True)
class Estimated:
    files: int
    sampled_files: int
    sampled_pages: int
    pages: int
    unreadable_files: int
    duplicates: int
    near_duplicates: int
    unusable: int
    given: int
    run: Cost  # under the recipe's caps
    everything: Cost


def estimate(recipe: Recipe, workers: int) -> Estimated:
    sources, random = recipe.all_sources, Random(recipe.seed)
    listings = list_sources(sources)
    given: set[Location] = set()
    for name, listing in listings.items():
        if sources[name].labels:  # over all files, since a sample would part them from their labels
            paired = find_labels(listing)
            listings[name] = list(paired.files.values())
            given |= {path for path, label in paired.of.items() if label.has_text}
    files = [(name, each) for name, listing in listings.items() for each in listing]
    sample = random.sample(files, min(len(files), recipe.estimate.sample_files))
    scale = len(files) / max(1, len(sample))

    with tempfile.TemporaryDirectory(prefix="pagemill-estimate-") as scratch:
        store = Store(Path(scratch))
        corpus = Corpus(local_pool(workers), store, recipe.ingest, sources, "measure")
        chosen = {name: [each for owner, each in sample if owner == name] for name in sources}
        documents = survey_documents(corpus, chosen)
        unreadable = len(corpus.fates)
        distinct = list({each.file.content: each for each in documents}.values())
        leaves = _some_pages(distinct, recipe.estimate.sample_pages, random)
        drawings = draw_usable(corpus, leaves)
        sheets = {each.ref.id: each.ref for each in drawings}
        twins = near_duplicates(corpus.runner, store, sheets.values(), lambda a, b: True)
        stored = sum(size for _, size, _ in store.listing("work/draw"))

    copies = _copies([each for _, each in files], random)
    weights = [(each, scale / copies(each.top)) for each in documents]

    def total(pages: Callable[[Document], int]) -> float:
        return sum(weight * pages(document) for document, weight in weights)

    def is_given(document: Document) -> bool:
        return document.top in given or Leaf(document, 1).is_given

    listed = scale * sum(each.file.pages for each in documents)
    unique, drawn = total(lambda each: each.file.pages), max(1, len(leaves))
    usable, most = len(sheets) / drawn, recipe.ingest.max_pages_per_document
    labelled = usable * total(lambda each: each.file.pages * is_given(each))
    allowed = usable * total(lambda each: min(most, each.file.pages) * (not is_given(each)))
    selected = min(allowed, recipe.ingest.max_pages)
    if (cap := recipe.ingest.max_expert_calls) is not None:
        selected = min(selected, cap // recipe.calls_per_page)
    candidates = min(allowed, recipe.ingest.max_pages * recipe.ingest.candidates_per_page)
    kept = candidates + min(labelled, recipe.ingest.max_pages)
    page_bytes = stored / max(1, len(drawings))
    return Estimated(
        files=len(files),
        sampled_files=len(sample),
        sampled_pages=len(leaves),
        pages=round(listed),
        unreadable_files=round(scale * unreadable),
        duplicates=round(listed - unique + unique * (len(drawings) - len(sheets)) / drawn),
        near_duplicates=round(unique * len({b for _, b in twins}) / drawn),
        unusable=round(unique * (len(leaves) - len(drawings)) / drawn),
        given=round(labelled),
        run=_cost(recipe, selected, kept * page_bytes, cap),
        everything=_cost(recipe, usable * unique - labelled, usable * unique * page_bytes, None),
    )


def _some_pages(documents: Sequence[Document], count: int, random: Random) -> list[Leaf]:
    """Every page is as likely as any other."""
    ends = list(accumulate((each.file.pages for each in documents), initial=0))
    places = random.sample(range(ends[-1]), min(count, ends[-1]))
    owners = [bisect_right(ends, place) - 1 for place in places]
    return [Leaf(documents[n], p - ends[n] + 1) for n, p in zip(owners, places, strict=True)]


def _copies(files: Sequence[Listed], random: Random) -> Callable[[Location], float]:
    """How many listed files have a file's bytes. Within the sample alone, few would meet."""
    sizes = {each.path: each.size for each in files}
    by_size: dict[int, list[Location]] = defaultdict(list)
    for each in files:
        by_size[each.size].append(each.path)

    @cache
    def copies(path: Location) -> float:
        others = by_size[sizes[path]].copy()
        others.remove(path)  # once, since two sources may list it
        some = random.sample(others, min(len(others), _MOST_COMPARED))
        return 1 + len(others) * fmean([_same(path, each) for each in some] or [0])

    return copies


def _same(a: Location, b: Location) -> bool:
    """Objects by their ETags, which miss copies that were uploaded in other parts."""
    if isinstance(a, Path) or isinstance(b, Path):
        return isinstance(a, Path) and isinstance(b, Path) and filecmp.cmp(a, b, False)
    return len({found and found.etag for found in map(s3.head, (a, b))}) == 1


def _cost(recipe: Recipe, annotated: float, stored_bytes: float, cap: int | None) -> Cost:
    pages, assumed = round(annotated), recipe.estimate
    on_gpu: float = sum(expert.adapter not in TEXT_ONLY for expert in recipe.experts.values())
    calls = pages * recipe.calls_per_page
    judged = round(pages * assumed.judged_share) if recipe.judge else 0
    pairs = pages * _PAIRS_A_PAGE if recipe.self_judge else 0
    if cap is not None:  # the judges spend what the experts leave
        judged = min(judged, cap - calls)
        pairs = min(pairs, cap - calls - judged)
    calls, on_gpu = calls + pairs, on_gpu + pairs / max(pages, 1) / _PAIRS_A_READING
    hours = (pages * on_gpu + judged) / assumed.pages_per_gpu_second / 3600
    return Cost(pages, calls + judged, hours, hours * assumed.gpu_hour_price, round(stored_bytes))
