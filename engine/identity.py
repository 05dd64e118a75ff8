"""Names, seeds and splits, all derived from content so that every run agrees on them."""

import hashlib

from pydantic_core import to_json

from pagemill.engine.document import Split


def digest(*parts: object) -> str:
    """A 96-bit name for anything JSON can spell, bytes, dataclasses and settings included."""
    return hashlib.sha256(to_json(parts, bytes_mode="hex")).hexdigest()[:24]


def image_digest(image: bytes) -> str:
    return hashlib.sha256(image).hexdigest()[:24]


def sheet_id(image: bytes, turn: int) -> str:
    """With its turn: pages that differ in the file are near-duplicates, and none is dropped."""
    return digest(image_digest(image), turn)


def sample_id(page: str, image: bytes, prompt: str, target: str) -> str:
    return digest(page, image_digest(image), prompt, target)


def seed_of(*parts: object) -> int:
    return int(digest(*parts)[:15], 16)


def content_key(family: str, target: str) -> int:
    """The same for every view of one text, which is no new content however different it looks."""
    return seed_of("content", family, target)


def split_of(family: str, *, salt: str, probe: float, eval: float) -> Split:
    place = seed_of("split", salt, family) / 16**15
    if place < eval:
        return "eval"
    return "probe" if place < eval + probe else "train"
