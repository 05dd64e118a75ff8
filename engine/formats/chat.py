"""A chat model's Markdown, without what it wraps the page in: thoughts, a fence, front matter."""

import re

from pagemill.engine.document import Block
from pagemill.engine.formats.markdown import parse_markdown
from pagemill.engine.formats.regions import without_end_token

_OPENING = re.compile(r"(`{3,})[ \t]*(markdown|md|html|)[ \t]*\n", re.IGNORECASE)
_FENCE = re.compile(r"^[ \t]*```", re.MULTILINE)
_THOUGHT_ENDS = re.compile(r"</think>[ \t]*$", re.MULTILINE)
_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:\w+:.*\n)+)---[ \t]*(?:\n|\Z)")
_OLMOCR_KEYS = {"primary_language", "is_rotation_valid"}


def parse_chat(reply: str) -> tuple[Block, ...]:
    front_matter, markdown = _unwrap(reply)
    if front_matter.get("is_rotation_valid") == "false":
        raise ValueError("the model says that the page is turned, and so cannot be read")
    return parse_markdown(markdown)


def asked_turn(reply: str) -> int:
    """The anticlockwise degrees by which olmOCR wants the page turned before it reads it."""
    try:
        front_matter, _ = _unwrap(reply)
    except ValueError:
        return 0
    turn = front_matter.get("rotation_correction", "")
    turned = front_matter.get("is_rotation_valid") == "false" and turn in ("90", "180", "270")
    return int(turn) if turned else 0


def _unwrap(reply: str) -> tuple[dict[str, str], str]:
    text = _unfenced(_without_thoughts(without_end_token(reply.replace("\r\n", "\n")).strip()))
    if match := _FRONT_MATTER.match(text):
        lines = (line.lower().partition(":") for line in match[1].splitlines())
        fields = {key: value.strip() for key, _, value in lines}
        if _OLMOCR_KEYS & fields.keys():  # any other such lines are printed on the page
            return fields, _unfenced(text[match.end() :].strip())
    if text.startswith("---\nprimary_language:"):
        raise ValueError("the front matter is never closed")
    return {}, text


def _without_thoughts(text: str) -> str:
    if text.startswith("<think>"):
        _, closed, answer = text.partition("</think>")
        if not closed:
            raise ValueError("<think> is never closed, so the reply has no answer")
        return answer.strip()
    # Some chat templates open the thought themselves. A page that prints the tags has both.
    end = _THOUGHT_ENDS.search(text)
    return text[end.end() :].strip() if end and "<think>" not in text[: end.start()] else text


def _unfenced(text: str) -> str:
    if not (opening := _OPENING.match(text)):
        return text
    rest, language = text[opening.end() :], opening[2].lower()
    inner = rest.removesuffix(opening[1])
    if language in ("markdown", "md"):
        if inner == rest and not _FENCE.search(rest):
            raise ValueError("the fence round the reply is never closed")
        return inner.strip() if inner != rest else text
    # Under other fences it may be a page of code, or one that starts and ends with some.
    wraps = inner != rest and not _FENCE.search(inner) and (not language or "<table" in inner)
    return inner.strip() if wraps else text
