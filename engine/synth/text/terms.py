"""The fixed words of documents, such as "Table" and "Total"."""

from pagemill.engine.synth.grammar import read_template
from pagemill.engine.synth.scripts import CHINESE, script_of


def fixed_term(key: str, language: str) -> str | None:
    """Chinese comes in simplified characters. None if the language has no word for the key."""
    english, chinese = read_template("terms")[key]
    if script_of(language) in CHINESE:
        return str(chinese)
    if language == "en":
        return str(english)
    translations: dict[str, str] = read_template("translations").get(language.split("-")[0], {})
    return translations.get(key)
