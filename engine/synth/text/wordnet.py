"""English words, definitions and examples, read in place from WordNet's database files."""

import mmap
import os
import re
from functools import cache, lru_cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from pagemill.engine.errors import UserError
from pagemill.engine.synth.grammar import read_template
from pagemill.engine.synth.text.libraries import package_file
from pagemill.engine.system import Missing

_FOLDERS = ("/usr/share/wordnet", "/opt/homebrew/opt/wordnet/dict", "/usr/local/opt/wordnet/dict")
# WordNet's subject files for acts, animals, artefacts, attributes, cognition, communication,
# events, food, natural objects, phenomena, plants, possessions, processes, quantities, relations,
# shapes, substances and times. People, groups, places, bodies and illnesses are left out.
_SUBJECTS = "04 05 06 07 09 10 11 13 17 19 20 21 22 23 24 25 27 28"
_TOPIC_BYTES = 9000  # neighbours in the file are neighbours in meaning
_WORD = re.compile(r"[a-z]+")
_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9 ,'-]+[a-z]")
_NAME = re.compile(rb" ([a-z_]{3,}) \w(?= )")
_ASIDE = re.compile(r" ?\([^()]*\)")
_EXAMPLE = re.compile(r'"([^"]{24,110})"')


class Entry(NamedTuple):
    word: str
    definition: str


class Vocabulary(NamedTuple):
    nouns: list[str]
    adjectives: list[str]
    adverbs: list[str]
    verbs: list[str]  # regular and transitive


@cache
def require_wordnet() -> Path:
    chosen = os.environ.get("WNSEARCHDIR")
    for folder in map(Path, [chosen] if chosen else _FOLDERS):
        if all((folder / name).is_file() for name in ("data.noun", "cntlist.rev", "verb.exc")):
            return folder
    if chosen:
        raise UserError(f"WNSEARCHDIR={chosen} holds no WordNet database: correct it or unset it")
    raise Missing("WordNet was not found", apt=["wordnet-base"], brew=["wordnet"])


@cache
def vocabulary() -> Vocabulary:
    """The words that were met in WordNet's tagged texts, which leaves out the obscure."""
    folder = require_wordnet()
    counts = (folder / "cntlist.rev").read_text("ascii")

    def words(senses: str, pattern: str = "[a-z]{4,13}") -> list[str]:
        found = dict.fromkeys(re.findall(rf"\n({pattern})%(?:{senses})", counts))
        return [word for word in found if _is_mild(word)]

    irregular = set((folder / "verb.exc").read_text("ascii").split())
    # Frames 8 and 11 are "Somebody ----s something" and "Something ----s something".
    frames = re.findall(rb"\n\d+ 3\d v \w\w ([a-z]+) [^|]*\+ (?:08|11) 00", _data("verb"))
    transitive = {word.decode() for word in frames} - irregular
    return Vocabulary(
        [noun for noun in words(f"1:(?:{_SUBJECTS.replace(' ', '|')})") if noun[-1] != "s"],
        words("[35]", "[a-z]{2,10}(?:al|ic|ive|ous|ble|ent|ant|ary|ar|ed|ful|ate|less)"),
        words("4", "[a-z]{4,12}ly"),
        [verb for verb in words("2") if verb in transitive],
    )


def draw_topic(rng: Random) -> list[Entry]:
    """At least a dozen related nouns."""
    while True:
        entries = []
        for line in _lines(rng, "noun", _TOPIC_BYTES):
            fields = line.split(" ", 5)
            word = fields[4].replace("_", " ")
            if not (fields[1] in _SUBJECTS and word.islower() and len(word) in range(3, 22)):
                continue
            definition = _ASIDE.sub("", line.partition("| ")[2]).partition(";")[0].strip()
            plain = _PLAIN.fullmatch(word) and _PLAIN.fullmatch(definition)
            if plain and len(definition) < 130 and word not in _doubtful() and _is_fit(line):
                entries.append(Entry(word, definition.replace("'", "’")))
        if len(entries) >= 12:
            return entries


def draw_example(rng: Random) -> str:
    """A whole clause that shows a verb in use."""
    while True:
        for line in _lines(rng, "verb", 900):
            clauses = [
                example
                for example in _EXAMPLE.findall(line)
                if example.lower().startswith(("the ", "this ", "we ", "they ", "these ", "our "))
                and _PLAIN.fullmatch(example)
            ]
            if clauses and _is_fit(line):
                clause: str = rng.choice(clauses)
                return clause[0].lower() + clause[1:].replace("'", "’")


def _lines(rng: Random, part: str, size: int) -> list[str]:
    data = _data(part)
    start = rng.randrange(2000, len(data) - size)  # past the licence
    return data[start : start + size].decode("latin-1").split("\n")[1:-1]


def _is_fit(line: str) -> bool:
    if " ;u " in line:  # a usage note, which is how WordNet marks slurs, slang and trade names
        return False
    # The pointers between the words and the gloss hold no words, and are most of a line.
    names, gloss = line[: line.find(" @")], line[line.find("|") :]
    return all(map(_is_mild, _WORD.findall((names + gloss).lower())))


@lru_cache(1 << 15)
def _is_mild(word: str) -> bool:
    return word not in _unwanted() and not word.startswith(_stems())


@cache
def _doubtful() -> frozenset[str]:
    """Nouns that in another sense have a usage note, or are a second name of a part of the body."""
    data, names = _data("noun"), []
    for note in re.finditer(rb" ;u ", data):
        names += _NAME.findall(data[data.rfind(b"\n", 0, note.start()) : note.start()])
    body = data[data.find(b" 08 n ") : data.find(b" 09 n ")]
    for synonyms in re.findall(rb" 08 n \w\w \S+ \w( [^@|]*)", body):
        names += _NAME.findall(synonyms)
    return frozenset(name.decode().replace("_", " ") for name in names)


@cache
def _stems() -> tuple[str, ...]:
    return tuple(read_template("unwanted")["english"].split())


@cache
def _unwanted() -> frozenset[str]:
    listed = package_file("better_profanity", "profanity_wordlist.txt").split("\n")
    # The list has some words only in the plural or only in the singular.
    singular = (word.removesuffix("s") for word in listed if len(word) > 5)
    return frozenset((*listed, *singular, *(word + "s" for word in listed)))


@cache
def _data(part: str) -> mmap.mmap:
    with (require_wordnet() / f"data.{part}").open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
