"""The self-judge's findings, each beside the original and the rendering that it is about."""

from collections.abc import Sequence
from dataclasses import dataclass

from pagemill.engine.document import Page, Pairing
from pagemill.engine.images import Pixels, decode
from pagemill.engine.judging.pairs import Claim, draw_claims
from pagemill.engine.judging.render import overlaid
from pagemill.engine.judging.tally import Example
from pagemill.engine.report.pages import jpeg
from pagemill.engine.shards import load, load_images
from pagemill.engine.store import Store
from pagemill.engine.synth.compile import Compiler, open_compiler

_SIDE = 900
_ORDER = "wrong", "unsure", "abstain", "correct"


@dataclass(frozen=True)
class Exhibit:
    title: str
    decision: str
    finding: str
    outcome: str
    original: str  # each a JPEG in base64
    rendering: str
    seen: str  # the composite


def exhibit(
    compiler: Compiler, page: Page, pixels: Pixels, claim: Claim, seen: bytes, *said: str
) -> list[Exhibit]:
    """Drawn again, since only the composite is kept. `said` is decision, finding, outcome."""
    what = "layout" if claim.place is None else f"{claim.blocks[0].kind} {claim.place + 1}"
    whose = f", as read by {claim.reader}" * bool(claim.reader)
    title = f"{page.source.rpartition('/')[2]}, page {page.number}: {what}{whose}"
    decision, finding, outcome = said
    return [
        Exhibit(title, decision, finding, outcome, *map(_jpeg, (original, shown, decode(seen))))
        for _, original, label, drawn in draw_claims(compiler, pixels, [claim], _SIDE)
        for shown in [overlaid(original, drawn.pixels) if label.layout else drawn.pixels]
    ]


def run_exhibits(store: Store, examples: Sequence[Example]) -> list[Exhibit]:
    if not examples:
        return []
    found = []
    with open_compiler() as compiler:
        for each in sorted(examples, key=lambda each: _ORDER.index(each.decision)):
            (page,), (pairing,) = (
                load(store, Page, [each.page]),
                load(store, Pairing, [each.pairing]),
            )
            image, seen = load_images(store, [each.page, each.pairing])
            claim = Claim(pairing.place, pairing.blocks, pairing.reader)
            said = each.decision, each.finding, "in the label" if each.used else "not trained on"
            found += exhibit(compiler, page, decode(image), claim, seen, *said)
    return found


def _jpeg(pixels: Pixels) -> str:
    return jpeg(pixels, _SIDE, 85)
