"""A PDF's own text as a reading, where it can be trusted to say what the page shows."""

import unicodedata
from collections import Counter
from collections.abc import Collection

from pagemill.models.questions import Reply

# A scan's hidden layer is an unknown OCR's guess. Without its fonts, a page shows other glyphs.
_UNTRUSTED = frozenset({"hidden_text", "missing_fonts"})
_MOST_UNMAPPED = 0.05  # bullets and large brackets are often unmapped in a sound layer


def read_text_layer(text: str, flags: Collection[str]) -> Reply:
    printed = "".join(text.split())
    unmapped = sum(
        count
        for each, count in Counter(printed).items()
        if each == "\ufffd" or unicodedata.category(each) in ("Cc", "Cn", "Co")
    )
    if not printed or _UNTRUSTED.intersection(flags) or unmapped > _MOST_UNMAPPED * len(printed):
        return Reply("", "absent")
    return Reply(text, "stop")
