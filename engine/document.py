"""The document model. Targets, crops and reports are all views of these records.

Pixels are not in the records: the store keeps them in a table of their own, under the same id.
"""

from dataclasses import dataclass
from typing import Literal

Kind = Literal[
    "title",
    "text",
    "list",
    "table",
    "formula",
    "code",
    "figure",
    "chart",
    "seal",
    "caption",
    "footnote",
    "header",
    "footer",
    "page_number",
]
Split = Literal["train", "probe", "eval"]
ViewCapture = Literal["scan", "copy", "transmit", "screenshot", "photo", "screen"]
Capture = Literal["digital", ViewCapture, "unknown"]
Origin = Literal["exact", "consensus", "judged", "reviewed", "given"]
Route = Literal["accept", "review", "withhold"]
Ruling = Literal["labelled", "unusable", "unsettled"]

Point = tuple[float, float]
"""x, y in image pixels, from the top left corner of the image."""
Outline = tuple[Point, ...]
"""A polygon, clockwise from the content's top left. Empty where the position is unknown."""

FURNITURE: frozenset[Kind] = frozenset({"header", "footer", "page_number"})
PICTURES: frozenset[Kind] = frozenset({"figure", "chart"})
MASK = "■"  # stands for any text in a structure-only table, so that filled and empty cells differ


@dataclass(frozen=True, slots=True)
class Cell:
    row: int
    column: int
    text: str
    rowspan: int = 1
    colspan: int = 1


@dataclass(frozen=True, slots=True)
class Block:
    """One element of a page. A page's blocks are listed in reading order.

    A table has `cells`; a formula's `text` is bare LaTeX; a list block is one item, with its
    printed number but without its bullet. Other text is as printed, with inline maths in `$`.
    """

    id: str
    kind: Kind
    text: str = ""
    cells: tuple[Cell, ...] = ()
    outline: Outline = ()
    rotation: int = 0  # clockwise degrees from upright
    language: str = ""  # of a code block


@dataclass(frozen=True, slots=True)
class File:
    """A document that can be opened."""

    id: str
    content: str  # digest of its bytes
    format: str
    pages: int


@dataclass(frozen=True, slots=True)
class Sheet:
    """A page as drawn from its file, before it has a family or a label."""

    id: str  # digest of its image and its turn
    width: int
    height: int
    capture: Capture
    turned: int  # clockwise degrees by which its content was righted
    text: str  # a PDF's text layer
    flags: tuple[str, ...]
    look: tuple[float, ...] = ()  # for choosing varied pages
    sketch: bytes = b""  # the two parts of its fingerprint
    detail: bytes = b""


@dataclass(frozen=True, slots=True)
class Likeness:
    id: str
    same: bool  # whether two sheets show one page


@dataclass(frozen=True, slots=True)
class Member:
    """A sheet's place, for good. The store keeps one for every sheet of every document admitted."""

    sheet: str
    shard: str
    content: str  # of its document
    family: str
    split: Split


@dataclass(frozen=True, slots=True)
class Page:
    id: str
    family: str
    split: Split
    source: str
    number: int  # within the source, from 1
    capture: Capture
    width: int
    height: int
    pixels: str  # digest of the encoded image
    parent: str | None = None
    origin: Origin | None = None  # of the label; None until there is one
    blocks: tuple[Block, ...] = ()
    complete: bool = False  # whether the blocks are all that the page holds
    collection: str = "synthetic"  # the name of its source in the recipe
    licence: str | None = None
    text: str = ""  # a PDF's text layer
    flags: tuple[str, ...] = ()
    # The rest are a degraded view's.
    control_points: tuple[Point, ...] = ()  # where a 32 x 32 grid over its parent lies, row by row
    cropped: bool = False
    seed: int | None = None
    parameters: str = ""  # a JSON object, whose keys depend on the capture


@dataclass(frozen=True, slots=True)
class Reading:
    """What one model said about one image, before any parsing."""

    id: str
    subject: str  # id of the page, or of the sample, that was read
    model: str
    request: str  # digest of all that shaped the reply, the image aside
    reply: str
    stop: str  # "stop" if the model finished; else "length", "repetition" or "refused"


@dataclass(frozen=True, slots=True)
class Pair:
    first: str
    second: str
    distance: float


@dataclass(frozen=True, slots=True)
class Verdict:
    id: str  # the page's
    route: Route
    reason: str
    expert: str | None  # whose blocks were chosen
    blocks: tuple[Block, ...]
    accepted: tuple[bool, ...]  # one for each block
    pairs: tuple[Pair, ...]


@dataclass(frozen=True, slots=True)
class Sample:
    id: str
    page: str
    family: str
    split: Split
    task: str
    stream: str
    prompt: str
    target: str
    supervised_tokens: int
    total_tokens: int  # with the prompt and the image
    features: tuple[float, ...]  # see `diagnosis.features`
    collection: str
    licence: str | None
    capture: Capture
    origin: Origin | None = None  # of its page's label
    content: int | None = None  # see `identity.content_key`


@dataclass(frozen=True, slots=True)
class Reject:
    source: str
    page: int | None  # None for a whole file
    reason: str
    detail: str


@dataclass(frozen=True, slots=True)
class Entry:
    """A shard's account of one item of work: the ids of the records made, and what was refused."""

    item: str
    records: tuple[str, ...]
    rejects: tuple[Reject, ...]


@dataclass(frozen=True, slots=True)
class Ref:
    """Where a record is. Stages hand each other these, not rows."""

    id: str
    shard: str
    key: str  # digest of every setting and input that made the record
    images: str | None = None  # the shard that has its image, if another

    @property
    def home(self) -> str:
        """The shard that has its image."""
        return self.images or self.shard


@dataclass(frozen=True, slots=True)
class Voter:
    name: str
    adapter: str
    reading: Ref


@dataclass(frozen=True, slots=True)
class Case:
    """A voted page, with all that a person needs to review it."""

    id: str  # the page's
    source: str
    number: int
    page: Ref
    verdict: Ref
    voters: tuple[Voter, ...]
    route: Route  # the experts', whatever the judge said
    judged: bool = False  # whether a judge resolved it; `verdict` is then that judge's
    doubted: bool = False  # whether the self-judge keeps it from being used whole all the same
    findings: tuple[str, ...] = ()  # the self-judge's, for people

    @property
    def whole(self) -> bool:
        return (self.route == "accept" or self.judged) and not self.doubted


@dataclass(frozen=True, slots=True)
class Pairing:
    """One reading of a block, or a page's layout, as it is shown to the self-judge."""

    id: str  # digest of its page, place, picture and prompt
    page: str
    place: int | None  # among the verdict's blocks; None for the layout
    subject: str
    prompt: str
    reader: str  # who read it so; empty for the verdict's own reading
    blocks: tuple[Block, ...]


@dataclass(frozen=True, slots=True)
class Opinion:
    """What the self-judge said of one pairing, before any parsing."""

    id: str  # the pairing's
    page: str
    reply: str
    stop: str
    yes: float  # the probabilities of the two decisions, as the reply's first token
    no: float


@dataclass(frozen=True, slots=True)
class Question:
    """A page as it was put to people. Their answer is read against this, not against their file."""

    id: str
    page: str
    source: str
    number: int
    width: int
    height: int
    route: Route
    audit: bool
    blocks: tuple[Block, ...]


@dataclass(frozen=True, slots=True)
class Decision:
    """What people said in answer to one question. An unsettled page has no label at all."""

    id: str
    page: str
    question: str
    ruling: Ruling
    blocks: tuple[Block, ...]
    note: str
    route: Route
    audit: bool
    corrected: bool  # whether the target differs from the one that they were shown
    by: tuple[str, ...]
    at: float  # of the last annotation, in seconds since the epoch
    revised: float  # of the last change to the task, which may be the removal of an annotation
