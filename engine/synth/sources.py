"""What a recipe's pages are written from: its corpus, each split's own labels, and its families."""

from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import get_args

from pagemill.engine.document import Page, Split
from pagemill.engine.errors import UserError
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.identity import digest, split_of
from pagemill.engine.overlap import found_in, pieces, texts_of
from pagemill.engine.recipe import Splits, Synth
from pagemill.engine.synth.families.family import carry
from pagemill.engine.synth.text import LANGUAGES, Corpus, corpus_of, read_corpus
from pagemill.engine.synth.text.corpus import Passage

_UNKNOWN = "NOASSERTION"  # as SPDX spells it


def split_sources(
    settings: Synth, splits: Splits, labelled: Iterable[Page], others: Iterable[Page] = ()
) -> dict[Split, tuple[Synth, Corpus]]:
    """A split's corpus has its share of the user's files and its own labels, and never another's.

    `others` are the pages that are not to be quoted. The user's files may hold their text too.
    """
    settings = with_families(settings)
    given = read_corpus(settings.corpus) if settings.corpus else corpus_of(())
    labels: dict[Split, list[Page]] = {split: [] for split in get_args(Split)}
    for page in labelled:
        labels[page.split].append(page)
    printed = {split: [t for page in labels[split] for t in texts_of(page)] for split in labels}
    for page in others:
        printed[page.split] += texts_of(page)
    corpora: dict[Split, Corpus] = {}
    barred: list[str] = []
    for split in reversed(labels):  # text that two splits have stays with the one held further out
        own = printed.pop(split)
        share = _without(_share(given, split, splits), [*chain(*printed.values())])
        corpora[split] = corpus = _without(_with_labels(share, labels[split]), barred)
        barred += [*own, *(" ".join(each) for some in corpus.passages.values() for each in some)]
    known = dict.fromkeys(
        [*LANGUAGES, *given.languages, *(tag for c in corpora.values() for tag in c.languages)]
    )
    if unknown := set(settings.languages) - known.keys():
        raise UserError(
            f"synth.languages: there is no text in {min(unknown)}; "
            f"choose from {', '.join(known)}, or add a corpus"
        )
    sources = {}
    for split, corpus in corpora.items():
        # A small split may have no label in a language that the others have.
        able = tuple(tag for tag in settings.languages if tag in (*LANGUAGES, *corpus.languages))
        sources[split] = settings.model_copy(update={"languages": able}), corpus
    return sources


def with_families(settings: Synth) -> Synth:
    """For workers, which may not see the files of the user's families, or see other versions."""
    return settings.model_copy(update={"families": tuple(map(carry, settings.families))})


def families_digest(families: Sequence[str]) -> str:
    """Of the code of the user's families, wherever it lies, so that an edit makes new pages."""
    parts = []
    for family in families:
        place, _, function = family.rpartition(":")
        spec = None if place.endswith(".py") else find_spec(place)
        parts.append((Path((spec and spec.origin) or place).expanduser().read_bytes(), function))
    return digest(parts)


def _share(corpus: Corpus, split: Split, splits: Splits) -> Corpus:
    """By a hash of each passage, so that none changes sides when the corpus grows."""
    shares = splits.model_dump()
    return _kept(corpus, lambda each: each if split_of(digest(each), **shares) == split else ())


def _without(corpus: Corpus, texts: Sequence[str]) -> Corpus:
    """A sentence goes if half of it is in the texts: a stock phrase is no quotation."""
    cut = {
        s: pieces(s) for some in corpus.passages.values() for each in some for s in each if texts
    }
    found = found_in({piece for each in cut.values() for piece in each}, texts)
    quoted = {s for s, own in cut.items() if own and 2 * sum(p in found for p in own) >= len(own)}
    return _kept(corpus, lambda passage: tuple(each for each in passage if each not in quoted))


def _kept(corpus: Corpus, cut: Callable[[Passage], Passage]) -> Corpus:
    left = {tag: tuple(filter(None, map(cut, some))) for tag, some in corpus.passages.items()}
    if left == corpus.passages:
        return corpus
    passages = {tag: some for tag, some in left.items() if some}
    return Corpus(passages, digest(passages, corpus.licence), corpus.licence)


def _with_labels(first: Corpus, pages: Sequence[Page]) -> Corpus:
    """A page may quote any of the labels, so it is bound by the licences of them all."""
    second = corpus_of(write_markdown(page.blocks) for page in pages)
    passages = {
        tag: (*first.passages.get(tag, ()), *second.passages.get(tag, ()))
        for tag in sorted({*first.languages, *second.languages})
    }
    licences = {page.licence or _UNKNOWN for page in pages} | {_UNKNOWN for _ in first.languages}
    terms = sorted(f"({each})" if " " in each and len(licences) > 1 else each for each in licences)
    licence = " AND ".join(terms) if licences - {_UNKNOWN} else None
    return Corpus(passages, digest(first.digest, second.digest, licence), licence)
