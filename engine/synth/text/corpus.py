"""The user's text, as a bounded sample of passages in each language."""

import heapq
import locale
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

from pagemill.engine.errors import UserError
from pagemill.engine.formats.markdown import segment_blocks
from pagemill.engine.formats.segments import segments
from pagemill.engine.identity import digest
from pagemill.engine.synth.fonts import backup_font, lacking
from pagemill.engine.synth.scripts import CHINESE, detect_language, main_script, script_of
from pagemill.engine.synth.text.corpus_files import Source, read_sources

Passage = tuple[str, ...]  # sentences that follow each other

MOST_PASSAGES = 20_000  # of one language
_PASSAGE_SENTENCES = 6
_SENTENCE_LENGTHS = range(8, 401)
_END = re.compile(
    r"(?:(?<=[。！？])|(?<=[。！？][”」』）]))(?![”」』）。！？])\s*"
    r"|(?:(?<=[^\W\d]{3}[.!?])|(?<=\W[.!?])|(?<=\d\d\.)|(?<=[؟۔।։])|(?<=[.!?][”\"»]))\s+(?![a-z])"
)
# Thai marks the end of a clause with a space alone.
_THAI_END = re.compile(r"(?<=[ก-๛]{12}) (?=[ก-๛])")
_WRAPPED = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef]) (?=[\u3000-\u9fff\uff00-\uffef])")
# They leave no ink, so no reader could put them in a label.
_INVISIBLE = re.compile(
    "[\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
)
_TAG = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}))?", re.IGNORECASE)


@dataclass(frozen=True)
class Corpus:
    passages: Mapping[str, Sequence[Passage]] = field(repr=False)
    digest: str  # of the passages, whatever the names and the order of their files
    licence: str | None = None

    @property
    def languages(self) -> tuple[str, ...]:
        return tuple(self.passages)


def read_corpus(paths: Iterable[Path | str], language: str | None = None) -> Corpus:
    """From text and Markdown files, page folders, and folders of those."""
    places = [Path(path) for path in paths]
    corpus = _sample(read_sources(places), language)
    if not corpus.languages:
        raise UserError(
            f"{', '.join(map(str, places))} holds no sentences in a script that has fonts here: "
            "give .txt or .md files of prose, or a page folder with labels"
        )
    return corpus


def corpus_of(labels: Iterable[str], language: str | None = None) -> Corpus:
    """From Markdown strings. It has no languages if they hold no prose."""
    return _sample((Source(label, True, ()) for label in labels), language)


def _sample(sources: Iterable[Source], language: str | None) -> Corpus:
    """Keeps the passages with the greatest hashes: a fair sample that ignores order and repeats."""
    if language is not None and not _TAG.fullmatch(language):
        raise UserError(f"{language!r} is not a language tag: write it like fr, ar or zh-Hant")
    heaps: dict[str, list[tuple[bytes, Passage]]] = defaultdict(list)
    kept: set[tuple[str, bytes]] = set()
    for source in sources:
        for tag, passage in _passages(source, language):
            key = blake2b("\n".join(passage).encode(), digest_size=12).digest()
            if (tag, key) not in kept:
                kept.add((tag, key))
                heapq.heappush(heaps[tag], (key, passage))
                if len(heaps[tag]) > MOST_PASSAGES:
                    kept.remove((tag, heapq.heappop(heaps[tag])[0]))
    # A few quotations in another language are too little to write pages from.
    least = min(20, max(map(len, heaps.values()), default=0) / 20)
    passages = {
        tag: tuple(passage for _, passage in sorted(heap))
        for tag, heap in sorted(heaps.items())
        if len(heap) >= least
    }
    return Corpus(passages, digest(passages))


def _passages(source: Source, named: str | None) -> Iterator[tuple[str, Passage]]:
    by_script = defaultdict(list)
    for paragraph in _paragraphs(source):
        if script := main_script(paragraph[:300]):
            by_script[script].append(paragraph)
    for script, paragraphs in by_script.items():
        detected = detect_language(" ".join(paragraphs[:200]), script)
        language = _language(detected, named, source.folders)
        font = backup_font(language)
        sentences = [
            sentence
            for paragraph in paragraphs
            for sentence in (_THAI_END if script == "Thai" else _END).split(paragraph)
            if _is_prose(sentence) and not lacking(font, sentence)
        ]
        for start in range(0, len(sentences), _PASSAGE_SENTENCES):
            yield language, tuple(sentences[start : start + _PASSAGE_SENTENCES])


def _paragraphs(source: Source) -> Iterator[str]:
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", source.text))
    if source.markdown:
        prose = ("text", "list", "caption", "footnote")
        try:  # by segments, since a book may be longer than a page is allowed to be
            blocks = [block for each in segments(text) for block in segment_blocks(each)]
        except ValueError as error:
            raise UserError(f"{source.name} cannot be read: {error}; mend or move it") from None
        paragraphs = [block.text for block in blocks if block.kind in prose]
    else:
        # Lines are either wrapped within paragraphs, or each one a paragraph.
        paragraphs = re.split(r"\n\s*\n|(?<=[.!?。！？؟।])\s*\n", text)
    return (_WRAPPED.sub("", " ".join(paragraph.split())) for paragraph in paragraphs)


def _is_prose(sentence: str) -> bool:
    """Maths is left out: it may not render, and its dollars could pair with those of ours."""
    if len(sentence) not in _SENTENCE_LENGTHS or re.search(r"[$\\\ufffd]|[!-~]{32}", sentence):
        return False
    return sum(map(str.isalpha, sentence)) > len(sentence) * 0.35


def _language(detected: str, named: str | None, folders: Sequence[str]) -> str:
    """A name counts where the script bears it out: a folder `hr` may hold English on staffing."""
    script = script_of(detected)
    if script in CHINESE:
        return detected
    names = [] if detected == "en" else [name for name in folders if _is_language(name)]
    for name in [named] if named else names:
        if script_of(tag := _primary(name)) == script:
            return tag
    return detected


def _is_language(folder: str) -> bool:
    return bool(_TAG.fullmatch(folder)) and _primary(folder) in locale.locale_alias


def _primary(tag: str) -> str:
    return re.split("[-_]", tag)[0].lower()
