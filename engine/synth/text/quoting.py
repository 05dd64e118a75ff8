"""A writer whose every word comes from a corpus."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import groupby, islice
from random import Random

from pagemill.engine.synth.grammar import Rule, expand
from pagemill.engine.synth.scripts import UNSPACED, script_of
from pagemill.engine.synth.text.chinese import traditional
from pagemill.engine.synth.text.corpus import Passage
from pagemill.engine.synth.text.numbers import number_rules
from pagemill.engine.synth.text.terms import fixed_term
from pagemill.engine.synth.text.writers import Writer, width

_LABELS: dict[str, Rule] = {
    "title": ["<phrase4>", "<phrase5>"],
    "heading": ["<phrase2>", "<phrase3>"],
    "name": ["<phrase2>"],
    "company": ["<phrase3>"],
    "address": ["<phrase2> <1-299>, <phrase1>"],
    "date": ["<01-28>.<01-12>.<year>"],
    "money": ["<amount>"],
    "column_label": ["<phrase1>", "<phrase2>"],
    "row_label": ["<phrase1>", "<phrase2>"],
    "group_label": ["<phrase1>", "<year>"],
    "stub_label": ["<phrase1>"],
}
_TRIES = 8


def corpus_writer(rng: Random, language: str, passages: Sequence[Passage]) -> Writer:
    script = script_of(language)
    gap = "" if script in (*UNSPACED, "Thai") else " "
    stream = _read_on(passages, rng.randrange(len(passages)))

    def some_sentences() -> Iterator[str]:
        return (rng.choice(rng.choice(passages)) for _ in range(_TRIES))

    def phrase(count: int) -> str:
        """Neighbouring words with no punctuation between them, or as many as there are."""
        best: list[str] = []
        for sentence in some_sentences():
            words = max(_runs(sentence, script), key=len)
            start = rng.randint(0, max(0, len(words) - count)) if gap else 0
            found = words[start : start + count]
            best = max(best, found, key=lambda each: len("".join(each)))
            if len(found) == count and width(found[-1]) > 3:
                return gap.join(found)
        return gap.join(best)

    def maths_sentence() -> str:
        first, space, rest = next(stream).partition(" ")
        maths = expand(rng, rules, "<maths>")
        return f"{first} {maths} {rest}" if space else f"{maths} {first}"

    def question() -> str:
        asked = (each for each in some_sentences() if each.endswith(("?", "？", "؟")))
        return next(asked, None) or next(stream)

    @cache
    def word_for(key: str) -> str:
        word = fixed_term(key, language)
        return traditional(word) if word and script == "Hant" else word or phrase(1)

    rules: dict[str, Rule] = {
        **number_rules(rng),
        **_LABELS,
        **{f"phrase{count}": partial(phrase, count) for count in range(1, 6)},
        "sentence": partial(next, stream),
        "short": lambda: min(islice(stream, 3), key=len),
        "maths_sentence": maths_sentence,
        "question": question,
    }
    return Writer(rng, language, rules, word_for)


def _read_on(passages: Sequence[Passage], start: int) -> Iterator[str]:
    """A page repeats a sentence only once it has been through the whole corpus."""
    while True:
        yield from passages[start]
        start = (start + 1) % len(passages)


def _runs(sentence: str, script: str) -> Iterator[list[str]]:
    """The words of each stretch of letters. Without spaces, a word is a few characters."""
    for lettered, characters in groupby(sentence, _in_phrase):
        run = "".join(characters)
        if not lettered:
            continue
        if script not in (*UNSPACED, "Thai"):
            yield [word for each in run.split() if (word := each.strip("-'’"))]
            continue
        words = [""]
        for character in run.strip():
            # A mark stays with its letter, and a Latin word stays whole.
            joined = unicodedata.category(character) == "Mn" or character.isascii()
            if len(words[-1]) >= (5 if script == "Thai" else 2) and not joined:
                words.append("")
            words[-1] += character
        yield [word.strip() for word in words]


@cache
def _in_phrase(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM" or character in " -'’\u200c\u200d"
