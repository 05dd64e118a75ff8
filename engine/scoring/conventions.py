"""Takes out of a comparison what a parser and a truth may each write at will.

A score must be the same for everyone, so `strict` charges for these. A diagnosis must not send
anyone to mend them.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rapidfuzz.distance import Indel, Levenshtein

from pagemill.engine.consensus.ballots import loops
from pagemill.engine.consensus.convention import conform
from pagemill.engine.document import FURNITURE, PICTURES, Block
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.formats.latex import tokenise, write_latex
from pagemill.engine.metrics.align import align
from pagemill.engine.metrics.ned import ned
from pagemill.engine.metrics.spellings import comparable_texts
from pagemill.engine.metrics.text import plain_text, printed
from pagemill.engine.scoring.pages import Truth
from pagemill.engine.scoring.strict import content
from pagemill.engine.scoring.table_conventions import merged_as, side_by_side, untitled

Excuse = Literal["furniture", "figure", "printed", "damaged"]

_ORNAMENT = re.compile(
    r"_{3,}|(?:[.·] ?){5,}|…{2,}"  # a line to write on, or a row of leaders
    r"|(?<!\S)·(?= [^\W\d])|[•▪●◦]"  # a bullet, in a list that is written as one block
    r"|!\[[^\[\]]{0,300}\]"  # a picture's description, without a link
)
_TAG = re.compile(r"\\tag\*?\{[^{}]*\}")
_SCRIPT = re.compile(r"[\^_]\{([^{}]*)\}|[\^_](?=\S)")
_LETTERS = re.compile(r"[^\W\d_]+")
_FIGURE_CAPTION = re.compile(r"(?:fig(?:ure|ura|uur)?|abb(?:ildung)?|chart|[图圖])\.? ?\d", re.I)
_FURNITURE_LENGTH, _FURNITURE_BLOCKS = 120, 3  # at each end of a page
_FIGURE_LENGTH = 1500  # characters that one figure may hold
_RUN = 8
_CLOSE = 0.2


@dataclass(frozen=True)
class Fair:
    truth: tuple[Block, ...]
    pred: tuple[Block, ...]
    excused: tuple[tuple[Excuse, Block], ...]  # predicted blocks that the truth cannot judge


def on_equal_terms(
    truth: Truth, predicted: Sequence[Block], text_layer: str = "", *, pipes: bool = False
) -> Fair:
    """`pipes` says that the prediction's tables were written as pipe tables."""
    ours = _tidy(truth.blocks)
    theirs = _displayed(_tidy(predicted), ours)
    kept: dict[int, list[Block]] = {}
    respelt: dict[int, list[Block]] = {}
    excused: dict[int, Excuse] = {}
    extra: list[int] = []
    for first, second in align(ours, theirs):
        given = [theirs[n] for n in second]
        if not first:
            extra += second
        elif not (wanted := _wanted(first, ours, given)):
            excused |= dict.fromkeys(second, "furniture")
        elif _is_damaged([ours[n] for n in wanted], given):
            excused |= dict.fromkeys(second, "damaged")
        else:
            own, other = _alike([ours[n] for n in wanted], given, pipes=pipes)
            kept |= _in_their_places(wanted, own)
            respelt |= _in_their_places(second, other)
    figures = _figures(truth, predicted)
    excused |= _excuses(extra, ours, theirs, figures, text_layer, marks_furniture=truth.annotated)
    respelt |= {n: [theirs[n]] for n in extra if n not in excused}
    return Fair(
        tuple(block for n in sorted(kept) for block in kept[n]),
        tuple(block for n in sorted(respelt) for block in respelt[n]),
        tuple((excused[n], theirs[n]) for n in sorted(excused)),
    )


def _in_their_places(places: Sequence[int], blocks: list[Block]) -> dict[int, list[Block]]:
    """The last place takes any that are over."""
    return {
        place: blocks[n : None if place == places[-1] else n + 1] for n, place in enumerate(places)
    }


def _displayed(theirs: Sequence[Block], ours: Sequence[Block]) -> list[Block]:
    """A display formula that was written inline, with the words around it, is still a formula."""
    formulas = [printed([block]) for block in ours if block.kind == "formula"]
    inline = printed(block for block in ours if block.kind != "formula")
    blocks = []
    for block in theirs:
        start = 0
        for maths in INLINE_MATHS.finditer(block.text) if formulas and block.kind == "text" else ():
            formula = replace(block, kind="formula", text=maths[1])
            text = printed([formula])
            if text not in inline and any(ned(text, each) < 2 * _CLOSE for each in formulas):
                blocks += [replace(block, text=block.text[start : maths.start()]), formula]
                start = maths.end()
        blocks.append(replace(block, text=block.text[start:]) if start else block)
    return content(blocks)


def _rewritten(block: Block, change: Callable[[str], str]) -> Block:
    if block.kind in ("formula", "code"):
        return block
    cells = tuple(replace(cell, text=change(cell.text)) for cell in block.cells)
    return replace(block, text=change(block.text), cells=cells)


def _tidy(blocks: Sequence[Block]) -> list[Block]:
    """An equation's number goes too: it may be in the formula, beside it, or left out."""
    plain = [_rewritten(block, lambda text: _ORNAMENT.sub(" ", text).strip()) for block in blocks]
    blocks = content([replace(block, text=_TAG.sub("", block.text)) for block in conform(plain)])
    return [b for b in blocks if b.kind in ("table", "formula") or any(map(str.isalnum, b.text))]


def _wanted(first: Sequence[int], ours: Sequence[Block], given: Sequence[Block]) -> list[int]:
    """Of a match's true blocks: the body, and such furniture as was read along with it."""
    body = [n for n in first if ours[n].kind not in FURNITURE]
    text = printed(given)
    if not body:
        is_all = len(text) <= 1.5 * len(printed(ours[n] for n in first)) + _RUN
        return [] if is_all else list(first)
    return min(
        (body, list(first)),
        key=lambda some: Levenshtein.distance(printed(ours[n] for n in some), text),
    )


def _is_damaged(wanted: Sequence[Block], given: Sequence[Block]) -> bool:
    """The truth has lost characters, and so cannot judge a reading that is otherwise close."""
    text = printed(wanted)
    return "\ufffd" in text and ned(text.replace("\ufffd", ""), printed(given)) < _CLOSE


def _alike(
    wanted: list[Block], given: list[Block], *, pipes: bool
) -> tuple[list[Block], list[Block]]:
    wanted = [_unglued(block, given) if block.kind == "formula" else block for block in wanted]
    prose = " ".join(plain_text(block) for block in wanted if block.kind != "formula")
    if prose and not _SCRIPT.search(comparable_texts([prose])[0]):
        # Such a truth writes a footnote's mark or an index on the line, so it cannot judge them.
        given = [_rewritten(block, _level) for block in given]
    given = _small_capitals(wanted, given)
    wanted, given = (
        [part for block in side_by_side(one, other) for part in untitled(block, other)]
        for one, other in ((wanted, given), (given, wanted))
    )
    return wanted, [merged_as(block, wanted) if pipes else block for block in given]


def _level(text: str) -> str:
    def level(maths: re.Match[str]) -> str:
        return _SCRIPT.sub(r"\1", comparable_texts([maths[0]])[0])

    raised = (c for c in set(text) if unicodedata.decomposition(c).startswith(("<super", "<sub")))
    levelled = {ord(c): unicodedata.normalize("NFKC", c) for c in raised}
    return INLINE_MATHS.sub(level, text).translate(levelled)


def _unglued(formula: Block, given: Sequence[Block]) -> Block:
    r"""Some truths drop every space, and `\partialL` then draws nothing."""
    tokens = [each for block in given for each in tokenise(block.text) if not each.isspace()]
    commands = {each for each in tokens if each[1:].isalpha() and each[0] == "\\"}
    glued = "".join(tokens)

    def parted(token: str) -> list[str]:
        starts = [each for each in commands if token.startswith(each) and token in glued]
        command = max(starts, key=len, default=token)
        return [command, *token[len(command) :]]

    return replace(formula, text=write_latex(p for t in tokenise(formula.text) for p in parted(t)))


def _small_capitals(wanted: Sequence[Block], given: Sequence[Block]) -> list[Block]:
    """A word in small capitals may be written FIGURE or Figure. One wrong letter stays wrong."""
    ours, theirs = (
        _LETTERS.findall(" ".join(plain_text(b) for b in side if b.kind not in ("formula", "code")))
        for side in (wanted, given)
    )
    steps = Indel.opcodes([word.lower() for word in ours], [word.lower() for word in theirs])
    for run in steps.as_matching_blocks():
        for n in range(run.size):
            pair = ours[run.a + n], theirs[run.b + n]
            if len(pair[0]) > 1 and any(
                a.isupper() and b[1:].islower() for a, b in (pair, pair[::-1])
            ):
                theirs[run.b + n] = pair[0]
    words = iter(theirs)
    return [_rewritten(b, lambda text: _LETTERS.sub(lambda _: next(words), text)) for b in given]


def _figures(truth: Truth, predicted: Sequence[Block]) -> int:
    if truth.annotated or truth.pictures:
        return len(truth.pictures)
    captions = sum(bool(_FIGURE_CAPTION.match(block.text)) for block in truth.blocks)
    return max(captions, sum(block.kind in PICTURES for block in predicted))


def _excuses(
    extra: Sequence[int],
    ours: Sequence[Block],
    theirs: Sequence[Block],
    figures: int,
    text_layer: str,
    *,
    marks_furniture: bool,
) -> dict[int, Excuse]:
    """For the blocks that match nothing true. A repeat or a loop has none."""
    texts = {n: printed([theirs[n]]) for n in extra}
    if loops("".join(texts.values()), stretch=300):
        return {}
    true, layer = printed(ours), printed([Block("", "text", text_layer)])
    margin = set() if marks_furniture else _at_the_ends(texts, len(theirs))
    room, found = figures * _FIGURE_LENGTH, dict[int, Excuse]()
    for n, text in texts.items():
        if theirs[n].kind in FURNITURE:
            found[n] = "furniture"
        elif len(text) > _FURNITURE_LENGTH and _is_within(text, true):
            continue
        elif n in margin and theirs[n].kind not in ("table", "formula"):
            found[n] = "furniture"
        elif len(text) <= room:
            found[n], room = "figure", room - len(text)
        elif layer.count(text) > true.count(text) or (
            _is_within(text, layer) and not _is_within(text, true)
        ):
            found[n] = "printed"
    return found


def _at_the_ends(texts: dict[int, str], count: int) -> set[int]:
    """The short ones with nothing of the body before them, or nothing after."""
    found = set()
    for order in (range(count), range(count)[::-1]):
        for n in order[:_FURNITURE_BLOCKS] if len(texts) < count else ():
            if n not in texts or len(texts[n]) > _FURNITURE_LENGTH:
                break
            found.add(n)
    return found


def _is_within(text: str, whole: str) -> bool:
    runs = [text[start : start + _RUN] for start in range(0, max(1, len(text) - _RUN + 1), _RUN)]
    return sum(run in whole for run in runs) >= 0.8 * len(runs)
