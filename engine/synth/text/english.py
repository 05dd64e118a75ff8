"""Built-in English: our sentence patterns round WordNet's words and definitions."""

import re
from random import Random

from pagemill.engine.synth.grammar import Rule, read_template
from pagemill.engine.synth.text.libraries import faker_list
from pagemill.engine.synth.text.numbers import number_rules
from pagemill.engine.synth.text.terms import fixed_term
from pagemill.engine.synth.text.wordnet import draw_example, draw_topic, vocabulary
from pagemill.engine.synth.text.writers import Writer

# In the grammar, `a~` is the article and `~s`, `~ed` and `~ing` are endings.
_SPELLING = [
    (re.compile(pattern), spelling)
    for pattern, spelling in (
        (r"a~(?= [“^]?(?!uni(?![mnd])|us[eau]|uti|eu|one)(?:[aeiou]|hono|hour))", "an"),
        (r"y~s(?<![aeiou]y~s)", "ies"),
        (r"y~ed(?<![aeiou]y~ed)", "ied"),
        (r"e~(?=ed)|e~(?<![eo]e~)(?=ing)", ""),
        (r"~s(?:(?<=[sxz]~s)|(?<=[cs]h~s))", "es"),
    )
]
_CAPITAL = re.compile(r"\^(?!\{)(.)")
_SMALL_WORDS = ("a", "an", "and", "as", "at", "by", "for", "from", "in", "of", "on", "the", "to")


def english_writer(rng: Random) -> Writer:
    rules = _rules(rng)
    writer = Writer(rng, "en", rules, lambda key: fixed_term(key, "en") or key, _spell)
    if rng.random() < 0.6:
        rules["title"] = lambda: _headline(writer.say("<plain_title>"))
        rules["heading"] = lambda: _headline(writer.say("<plain_heading>"))
    return writer


def _rules(rng: Random) -> dict[str, Rule]:
    words, topic = vocabulary(), draw_topic(rng)
    terms = [entry.word for entry in topic]
    undefined = rng.sample(topic, len(topic))
    grammar = read_template("english")

    def definition() -> str:
        if not undefined:  # a page defines nothing twice
            undefined.extend(draw_topic(rng))
        word, meaning = undefined.pop()
        return f"{word} {rng.choice(grammar['means'])} {meaning}"

    return {
        **number_rules(rng),
        **grammar,
        "topic": terms[:3] * 3 + terms,
        "topic_word": [term.split()[-1] for term in terms],
        "any_noun": words.nouns,
        "any_adjective": words.adjectives,
        "any_adverb": words.adverbs,
        "any_verb": words.verbs,
        "definition": definition,
        "example": lambda: draw_example(rng),
        "cite": [rng.choice(grammar["cite"])],
        "date": [rng.choice(grammar["date"])],
        "money": [rng.choice(grammar["money"])],
        "given": lambda: rng.choice(faker_list("person.en_US", "first_names")),
        "surname": lambda: rng.choice(faker_list("person.en_US", "last_names")),
        "state": lambda: rng.choice(faker_list("address.en_US", "states_abbr")),
    }


def _spell(text: str) -> str:
    if "~" in text:
        for pattern, spelling in _SPELLING:
            text = pattern.sub(spelling, text)
        text = text.replace("~", "")
    return _CAPITAL.sub(lambda match: match[1].upper(), text) if "^" in text else text


def _headline(text: str) -> str:
    return " ".join(
        word if word in _SMALL_WORDS else word[0].upper() + word[1:] for word in text.split()
    )
