"""Claims about a page to pairs of an original and a rendering, as a judge is shown them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from pagemill.engine.consensus.ballots import Ballot
from pagemill.engine.consensus.measures import STRUCTURED, letters
from pagemill.engine.consensus.testimony import Testimony, hear
from pagemill.engine.document import PICTURES, Block, Page
from pagemill.engine.errors import Rejected
from pagemill.engine.identity import digest, image_digest
from pagemill.engine.images import Pixels, encode_png
from pagemill.engine.judging.answers import prompt_for
from pagemill.engine.judging.composite import block_composite, layout_composite
from pagemill.engine.judging.labels import Finding, Label, Subject, layout_label
from pagemill.engine.judging.regions import block_label, region
from pagemill.engine.judging.render import Rendering, overlaid, render
from pagemill.engine.synth.compile import Compiler

_LEAST_SIDE = 1280  # of a crop or a rendering: close-ups are cut from them, however small the tile


class Claim(NamedTuple):
    place: int | None  # among the page's blocks; None for its layout
    blocks: tuple[Block, ...]
    reader: str = ""  # empty for the label's own reading


@dataclass(frozen=True, slots=True)
class Pair:
    page: str
    label: Label
    image: bytes  # the composite
    broken: bool = False  # whether its LaTeX fails to compile
    truth: tuple[Finding, ...] = ()  # where the right answer is known
    place: int | None = None  # as in its claim
    cause: str = ""  # the perturbation or the parser that gave this label

    @property
    def subject(self) -> Subject:
        return self.label.subject

    @property
    def prompt(self) -> str:
        return prompt_for(self.label)

    @property
    def id(self) -> str:
        return digest(self.page, image_digest(self.image), self.prompt)


def is_judged(block: Block) -> bool:
    """A block without an outline has no original, and a picture or a seal no rendering."""
    return bool(block.outline) and block.kind not in PICTURES | {"seal"}


def drawing_side(side: int) -> int:
    return max(side, _LEAST_SIDE)


def frame(pixels: Pixels, claim: Claim, side: int) -> tuple[Pixels, Label]:
    """The original that a claim is about, and the claim as a label. Raises `Rejected`."""
    if claim.place is None:
        return pixels, layout_label(claim.blocks, pixels.shape[1], pixels.shape[0])
    original = region(pixels, claim.blocks[0], drawing_side(side))
    return original, block_label(claim.blocks, original)


def pair_of(page: str, original: Pixels, label: Label, drawn: Rendering, side: int) -> Pair:
    if label.layout:
        picture = layout_composite(original, overlaid(original, drawn.pixels), label, side)
    else:
        picture = block_composite(original, drawn.body, label, side)
    return Pair(page, label, encode_png(picture), drawn.broken)


def draw_claims(
    compiler: Compiler, pixels: Pixels, claims: Sequence[Claim], side: int
) -> list[tuple[Claim, Pixels, Label, Rendering]]:
    """Each with its original. One that cannot be cropped, or drawn faithfully, is left out."""
    framed = []
    for claim in claims:
        with suppress(Rejected):
            framed.append((claim, *frame(pixels, claim, side)))
    drawn = render(compiler, [label for _, _, label in framed], drawing_side(side))
    return [(*each, made) for each, made in zip(framed, drawn, strict=True) if not made.flaw]


def pair_claims(
    compiler: Compiler, page: Page, pixels: Pixels, claims: Sequence[Claim], side: int
) -> list[tuple[Claim, Pair]]:
    """Readings that give one picture are one claim, the first."""
    pairs: dict[str, tuple[Claim, Pair]] = {}
    for claim, original, label, drawn in draw_claims(compiler, pixels, claims, side):
        pair = pair_of(page.id, original, label, drawn, side)
        pair = replace(pair, place=claim.place, cause=claim.reader)
        pairs.setdefault(digest(claim.place, pair.id), (claim, pair))
    return list(pairs.values())


def testimonies(ballots: Sequence[Ballot], blocks: Sequence[Block]) -> list[Testimony]:
    able = [each for each in ballots if not each.fault and not each.witness]
    return [hear(ballot, blocks, min_iou=0.5) for ballot in able]


def readings(heard: Sequence[Testimony], place: int, block: Block) -> list[Claim]:
    """What each parser read in this block's place, where it read one block there."""
    claims = []
    for each in (each for each in heard if not each.ballot.text_only):
        if len(each.within[place]) == 1 and place not in each.cut | each.misplaced:
            (read,) = each.within[place]
            # Markdown has no word for a caption or a footer, so prose keeps the class that it has.
            kind = read.kind if {read.kind, block.kind} & STRUCTURED else block.kind
            placed = replace(block, kind=kind, text=read.text, cells=read.cells)
            if letters([placed]):
                own = replace(placed, language=read.language)
                claims.append(Claim(place, (own,), each.ballot.expert))
    return claims
