"""Reads one page's given label into blocks on the drawn image."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from pagemill.engine.document import PICTURES, Block, Outline
from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.filenames import composed
from pagemill.engine.formats.markdown import parse_markdown, write_markdown
from pagemill.engine.geometry import bounds
from pagemill.engine.ingest.drawn import LONGEST_SIDE
from pagemill.engine.ingest.label_texts import read_label
from pagemill.engine.ingest.labels import Label
from pagemill.engine.metrics.text import printed
from pagemill.engine.s3_path import Location
from pagemill.engine.textfiles import without_front_matter

# In JSON, \frac, \beta, \right and \times with one backslash each open with a control code.
_UNPRINTED = re.compile(
    r"[\0-\x08\x0e-\x1f]|\f(?:rac|orall)|\r(?:ight|ho\b)|\t(?:imes\b|heta\b|ext(?:\w\w)?\{)"
)
_LOST = re.compile(r"(?<![\w?!])\?{2,}")  # as saving in a code page leaves Chinese or Russian
_MOST_LOST = 20
# Areas in ångströms, diameters and roots, which happen to be some code page's reading of UTF-8.
_MEASURES = re.compile("[ÅØ][²³°±¼½¾]|√µ")
_ENOUGH_TEXT = 200
_LEAST_IN_COMMON = 0.2


def given_markdown(
    label: Label, number: int, pages: int, read: Callable[[Location], str] = read_label
) -> str:
    try:
        texts = _pages(read(label.path)) if label.path else [label.markdown or ""]
    except (UserError, OSError) as error:
        raise Rejected("bad_label", str(error)) from None
    if len(texts) != pages:
        raise Rejected(
            "bad_label",
            f"{label.source} labels {len(texts)} of {pages} pages; part them with form feeds, "
            "or set labels = false",
        )
    return texts[number - 1].strip()


@lru_cache(maxsize=2)
def _pages(text: str) -> list[str]:
    return without_front_matter(text, any_case=True).rstrip("\n").removesuffix("\f").split("\f")


def given_blocks(label: Label, markdown: str, width: int, height: int) -> tuple[Block, ...]:
    blocks: list[Block] = []
    for kind, text, outline, rotation in label.parts or [(None, markdown, (), 0)]:
        text = composed(text)
        try:
            parsed = [Block("", kind)] if kind in PICTURES and kind else parse_markdown(text)
        except ValueError as error:
            raise Rejected("bad_label", f"{label.source}: {error}") from None
        # An outline around several blocks is no one block's, and its crop would show the others.
        placed = _scaled(outline, label, width, height) if len(parsed) == 1 else ()
        turn = rotation % 360 if outline else 0  # a page without outlines may be turned upright
        for block in parsed:
            keeps_kind = block.kind != "text" or kind in (None, "table", "formula", "code")
            own = block.kind if keeps_kind or not kind else kind
            id = f"b{len(blocks)}"
            blocks.append(replace(block, id=id, kind=own, outline=placed, rotation=turn))
    if not write_markdown(blocks):
        raise Rejected("bad_label", f"{label.source} has no text for this page")
    return tuple(blocks)


def check_undamaged(label: Label, markdown: str) -> None:
    """A file that was once decoded wrongly is valid UTF-8 ever after."""
    from ftfy import TextFixerConfig, fix_encoding  # slow to import, and most runs have no labels

    # With these guesses, ftfy would take the angle "Â = 30°" for damage.
    exact = TextFixerConfig(restore_byte_a0=False, decode_inconsistent_utf8=False)

    def is_garbled(line: str) -> bool:
        return not line.isascii() and fix_encoding(rest := _MEASURES.sub("", line), exact) != rest

    lost = sum(map(len, _LOST.findall(markdown)))
    if markdown.startswith("{\\rtf"):
        fault = "is rich text; save it as plain text"
    elif "\ufffd" in markdown or lost > min(_MOST_LOST, len(markdown) / 3):
        fault = "has U+FFFD or runs of ?, where a character was lost; type what the page prints"
    elif found := _UNPRINTED.search(markdown):
        shown = markdown[found.start() :][:12]
        fault = rf"has {shown!r}, which no page prints; mend it (in JSON, a backslash is \\)"
    elif garbled := [line for line in markdown.split("\n") if is_garbled(line)]:
        fault = f"has UTF-8 that was read as a code page ({garbled[0][:40]!r}); convert it again"
    else:
        return
    raise Rejected("bad_label", f"{label.source} {fault}")


def check_against_layer(label: Label, blocks: tuple[Block, ...], text_layer: str) -> None:
    """Notes about a PDF are often named after it, and must not become its label."""
    layer = printed([Block("", "text", text_layer)]).casefold()
    if label.path and len(layer) >= _ENOUGH_TEXT:
        text = printed(blocks).casefold()
        runs = {text[start : start + 5] for start in range(len(text))}
        found = sum(layer[start : start + 5] in runs for start in range(len(layer)))
        if found < _LEAST_IN_COMMON * len(layer):
            detail = f"{label.source} is not this page's text; move it, or set labels = false"
            raise Rejected("bad_label", detail)


def _scaled(outline: Outline, label: Label, width: int, height: int) -> Outline:
    """No outline at all, rather than one that may be in the wrong place."""
    if label.size is None and max(width, height) >= LONGEST_SIDE:
        return ()  # the image may have been scaled down
    drawn_width, drawn_height = label.size or (width, height)
    across, down = width / drawn_width, height / drawn_height
    if len(outline) < 3 or abs(across / down - 1) > 0.02:
        return ()
    points = tuple((x * across, y * down) for x, y in outline)
    box, slack = bounds(points), 0.02 * max(width, height)
    inside = min(box) >= -slack and box.right <= width + slack and box.bottom <= height + slack
    clipped = tuple((min(max(x, 0.0), width), min(max(y, 0.0), height)) for x, y in points)
    return clipped if inside and bounds(clipped).area else ()
