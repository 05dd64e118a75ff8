"""Built-in Chinese: our sentence patterns round the words of jieba's tagged dictionary."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from random import Random

from pagemill.engine.synth.grammar import Rule, read_template
from pagemill.engine.synth.text.english import english_writer
from pagemill.engine.synth.text.libraries import faker_list, package_file
from pagemill.engine.synth.text.numbers import number_rules
from pagemill.engine.synth.text.terms import fixed_term
from pagemill.engine.synth.text.writers import Writer

# A word, how often it was met (30 times or more), and its part of speech.
_ENTRY = re.compile(r"\n(\w{2,4}) ([3-9]\d|\d{3,}) (n|v|vn|a|i)(?=\n)")
_CORNER_QUOTES = str.maketrans("“”‘’", "「」『』")


def chinese_writer(rng: Random, language: str) -> Writer:
    grammar, words = read_template("chinese"), _dictionary()
    topic = rng.sample(_field(rng.choice(grammar["fields"])), 30)
    rules: dict[str, Rule] = {
        **number_rules(rng),
        **grammar,
        "topic": topic[:3] * 3 + topic,
        "any_noun": words["n"],
        "any_verb": words["v"],
        "any_adjective": words["a"],
        "action": words["vn"],
        "idiom": words["i"],
        "date": [rng.choice(grammar["date"])],
        "money": [rng.choice(grammar["money"])],
        "surname": lambda: rng.choice(_names("person", "last_names")),
        "given": lambda: rng.choice(_names("person", "first_names")),
        "city": lambda: rng.choice(_names("address", "cities")).removesuffix("市") + "市",
        "district": lambda: rng.choice(_names("address", "districts")),
        "province": lambda: rng.choice(_names("address", "provinces")),
    }
    if language == "mixed":
        rules |= _english_parts(rng, topic, grammar["sentence"])
    finish = traditional if language == "zh-Hant" else str
    return Writer(rng, language, rules, lambda key: fixed_term(key, language) or key, finish)


def traditional(text: str) -> str:
    return _converter()(text).translate(_CORNER_QUOTES)


def _english_parts(rng: Random, topic: list[str], sentences: list[str]) -> dict[str, Rule]:
    """English terms, glosses and whole sentences among the Chinese."""
    english = english_writer(rng)
    return {
        "term": lambda: english.say("<phrase2>"),
        "english": lambda: english.label("<brief>."),
        "topic": topic + ["<acronym>", "<any_noun>（<term>）"] * 4,
        "sentence": [
            *sentences,
            *["<clause>，即“<english>”", "<nominal>又称<term>，<sequel>。"] * 4,
        ],
    }


@cache
def _dictionary() -> dict[str, list[str]]:
    words: dict[str, list[str]] = defaultdict(list)
    entries = _ENTRY.findall(package_file("jieba", "dict.txt"))
    short = {word for word, _, _ in entries if len(word) == 2}
    for word, count, part in entries:
        # A long noun that no common word starts is apt to be a name, slang or a pun on its sound.
        if (word[:2] in short if part == "n" else len(word) == 2 or part == "i") and _is_fit(word):
            # Common words are listed more often: a text of rare ones reads like a dictionary.
            words[part] += [word] * min(1 + int(count) // 150, 12)
    return words


@cache
def _field(characters: str) -> list[str]:
    return list(filter(re.compile(f"[{characters}]").search, dict.fromkeys(_dictionary()["n"])))


@cache
def _names(provider: str, name: str) -> list[str]:
    return list(filter(_is_fit, faker_list(f"{provider}.zh_CN", name)))


def _is_fit(word: str) -> bool:
    # Every Chinese font has the characters of GB 2312, which take two bytes each.
    return _unwanted().isdisjoint(word) and len(word.encode("gb2312", "ignore")) == 2 * len(word)


@cache
def _unwanted() -> frozenset[str]:
    return frozenset(read_template("unwanted")["chinese"])


@cache
def _converter() -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("s2tw").convert
    return convert
