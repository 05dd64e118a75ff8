"""Text for synthetic pages: built-in English and Chinese, or any language from a corpus."""

from random import Random

from pagemill.engine.errors import UserError
from pagemill.engine.synth.text.chinese import chinese_writer
from pagemill.engine.synth.text.corpus import Corpus, corpus_of, read_corpus
from pagemill.engine.synth.text.english import english_writer
from pagemill.engine.synth.text.quoting import corpus_writer
from pagemill.engine.synth.text.writers import Writer

__all__ = ["LANGUAGES", "Corpus", "Writer", "corpus_of", "read_corpus", "writer"]

LANGUAGES = ("en", "zh-Hans", "zh-Hant", "mixed")


def writer(rng: Random, language: str, corpus: Corpus | None = None) -> Writer:
    """A writer on one topic. The corpus is used for every language that it has."""
    if corpus and language in corpus.passages:
        return corpus_writer(rng, language, corpus.passages[language])
    if language not in LANGUAGES:
        known = ", ".join(dict.fromkeys((*LANGUAGES, *(corpus.languages if corpus else ()))))
        raise UserError(f"There is no text in {language!r}: choose from {known}, or add a corpus")
    return english_writer(rng) if language == "en" else chinese_writer(rng, language)
