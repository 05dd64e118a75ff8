"""Which script a language is written in, and which language a text is in."""

import re
import unicodedata
from collections import Counter
from functools import cache

# ISO 15924 code: the first word of its letters' Unicode names, and its languages, commonest first.
_SCRIPTS = {
    "Latn": ("LATIN", "en"),
    "Cyrl": ("CYRILLIC", "ru uk bg sr mk be kk ky tg mn"),
    "Grek": ("GREEK", "el"),
    "Arab": ("ARABIC", "ar fa ur ps ug"),
    "Hebr": ("HEBREW", "he yi"),
    "Deva": ("DEVANAGARI", "hi mr ne sa"),
    "Beng": ("BENGALI", "bn as"),
    "Taml": ("TAMIL", "ta"),
    "Thai": ("THAI", "th"),
    "Armn": ("ARMENIAN", "hy"),
    "Geor": ("GEORGIAN", "ka"),
    "Kore": ("HANGUL", "ko"),
    "Jpan": ("HIRAGANA KATAKANA", "ja"),
    "Hans": ("CJK", "zh mixed"),
    "Hant": ("", ""),
}
_BY_LETTER = {name: code for code, (names, _) in _SCRIPTS.items() for name in names.split()}
_BY_LANGUAGE = {tag: code for code, (_, tags) in _SCRIPTS.items() for tag in tags.split()}
# Letters that set a language apart from the commonest one of its script.
_TELLTALES = {"ur": "ٹڈڑںے", "fa": "پچژگکی", "sr": "ђћџјљњ", "kk": "әғқңұ", "be": "ў", "uk": "іїєґ"}
_ENGLISH = re.compile(r"\b(?:the|and|of|that|with|this|from|are|were|which)\b")
_SAMPLE = 4000  # characters that settle a language

CHINESE = ("Hans", "Hant")
UNSPACED = (*CHINESE, "Jpan")
RIGHT_TO_LEFT = ("Arab", "Hebr")


def script_of(language: str) -> str:
    first, *rest = language.split("-")
    return next((part for part in rest if part in _SCRIPTS), _BY_LANGUAGE.get(first, "Latn"))


def main_script(text: str) -> str | None:
    """None for a script without fonts here. Both kinds of Chinese come out as `Hans`."""
    counts: Counter[str | None] = Counter()
    for letter, count in Counter(filter(str.isalpha, text[:_SAMPLE])).items():
        script = _letter_script(letter)
        counts[script] += count * (3 if script in (*UNSPACED, "Kore") else 1)
    script = counts.most_common(1)[0][0] if counts else None
    return "Jpan" if script == "Hans" and counts["Jpan"] > counts["Hans"] / 10 else script


def detect_language(text: str, script: str) -> str:
    """A guess from letters alone. Latin text that is not English is `und-Latn`."""
    text = text[:_SAMPLE].lower()
    if script == "Latn":
        return "en" if len(_ENGLISH.findall(text)) > len(text.split()) / 25 else "und-Latn"
    if script in CHINESE:
        hans, hant = (len(text.encode(code, "ignore")) for code in ("gb2312", "big5"))
        return "zh-Hant" if hant > hans else "zh-Hans"
    for language, letters in _TELLTALES.items():
        if _BY_LANGUAGE[language] == script and sum(map(text.count, letters)) > len(text) / 100:
            return language
    return _SCRIPTS[script][1].split()[0]


@cache
def _letter_script(letter: str) -> str | None:
    return _BY_LETTER.get(re.split("[ -]", unicodedata.name(letter, ""))[0])
