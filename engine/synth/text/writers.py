"""The text of one page, whether its rules come from a built-in grammar or from a corpus."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Literal

from pagemill.engine.synth.grammar import Rules, capitalised, expand
from pagemill.engine.synth.scripts import RIGHT_TO_LEFT, UNSPACED, script_of

_SHORT = 70  # the room below which a paragraph ends on a short sentence
_LONGEST_PHRASE = 5


@dataclass(frozen=True)
class Writer:
    rng: Random
    language: str
    rules: Rules
    word_for: Callable[[str], str]
    finish: Callable[[str], str] = str  # spelling that depends on the neighbouring words

    @property
    def direction(self) -> Literal["ltr", "rtl"]:
        return "rtl" if script_of(self.language) in RIGHT_TO_LEFT else "ltr"

    def say(self, template: str) -> str:
        """Expands rules such as `<measure>`. Document text must never be passed as a template."""
        return self.finish(expand(self.rng, self.rules, template))

    def label(self, template: str) -> str:
        text = self.say(template)
        # Georgian has capitals in Unicode, but starts no sentence with one.
        return text if script_of(self.language) == "Geor" else capitalised(text)

    def sentence(self) -> str:
        return self.label("<sentence>")

    def paragraph(self, size: int, maths: bool = False) -> str:
        """Whole sentences, about as wide as `size` Latin characters."""
        sentences: list[str] = []
        room = size
        while not sentences or room > _SHORT / 3:
            if maths and (not sentences or self.rng.random() < 0.3):
                sentences.append(self.label("<maths_sentence>"))
            else:
                sentences.append(self.label("<short>" if room < _SHORT else "<sentence>"))
            room -= width(sentences[-1]) + 1
        return ("" if script_of(self.language) in UNSPACED else " ").join(sentences)

    def title(self) -> str:
        return self.label("<title>")

    def heading(self) -> str:
        return self.label("<heading>")

    def phrase(self, most_words: int = 3) -> str:
        most = max(1, min(most_words, _LONGEST_PHRASE))
        return self.label(f"<phrase{self.rng.randint((most + 1) // 2, most)}>")

    def question(self) -> str:
        return self.label("<question>")

    def term(self, key: str) -> str:
        """A fixed word of documents, by its key in `templates/terms.toml`."""
        return self.finish(self.word_for(key))

    def name(self) -> str:
        return self.label("<name>")

    def company(self) -> str:
        return self.label("<company>")

    def address(self) -> str:
        return self.label("<address>")

    def date(self) -> str:
        return self.say("<date>")

    def money(self) -> str:
        return self.say("<money>")


def width(text: str) -> int:
    """In Latin characters, of which an East Asian one takes two."""
    return len(text) if text.isascii() else len(text) + sum(map("\u2e80".__le__, text))
