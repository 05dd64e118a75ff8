"""What a recipe's pages are written from: its corpus, each split's own labels, and its families."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from pagemill.engine.document import Page, Split
from pagemill.engine.errors import UserError
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Synth
from pagemill.engine.synth.text import LANGUAGES, Corpus, corpus_of, read_corpus

_UNKNOWN = "NOASSERTION"  # as SPDX spells it


def split_sources(settings: Synth, labelled: Iterable[Page]) -> dict[Split, tuple[Synth, Corpus]]:
    """A split's corpus has the user's files and that split's labels, and never another's."""
    given = read_corpus(settings.corpus) if settings.corpus else corpus_of(())
    labels: dict[Split, list[Page]] = {split: [] for split in get_args(Split)}
    for page in labelled:
        labels[page.split].append(page)
    corpora = {split: _with_labels(given, pages) for split, pages in labels.items()}
    known = dict.fromkeys([*LANGUAGES, *(tag for c in corpora.values() for tag in c.languages)])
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


def families_digest(families: Sequence[str]) -> str:
    """Of the code of the user's families, wherever it lies, so that an edit makes new pages."""
    parts = []
    for family in families:
        place, _, function = family.rpartition(":")
        spec = None if place.endswith(".py") else find_spec(place)
        parts.append((Path((spec and spec.origin) or place).expanduser().read_bytes(), function))
    return digest(parts)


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
