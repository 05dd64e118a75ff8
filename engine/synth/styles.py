"""How a page looks, apart from what it says. Lengths are CSS pixels, 96 to the inch."""

from dataclasses import dataclass
from random import Random
from typing import Literal, get_args

from pagemill.engine.synth.fonts import FAMILIES

Rules = Literal["grid", "rows", "booktabs", "striped", "none"]


@dataclass(frozen=True, slots=True)
class Style:
    width: int
    height: int
    margin: int
    font_size: float
    font: str
    title_font: str
    columns: int = 1
    leading: float = 1.35  # in ems
    justified: bool = False
    centred: bool = False  # of the headline, the captions and the page number
    rules: Rules = "grid"
    paper: str = "#ffffff"
    accent: str = "#000000"


A4, LETTER, A5, A6 = (794, 1123), (816, 1056), (559, 794), (397, 559)
CARD, SLIDE = (576, 384), (960, 540)

# Paper, columns, margins and font sizes. On the last four, type is still 10 pixels or more when
# the page is shrunk to the single 512-pixel tile of a small model.
_LAYOUTS = (
    (A4, 1, (64, 96), (14, 16)),
    (A4, 2, (56, 72), (12, 13.5)),
    (LETTER, 1, (72, 96), (14, 16)),
    (LETTER, 2, (56, 72), (12, 13.5)),
    (A5, 1, (48, 60), (15.5, 17.5)),
    (A6, 1, (34, 42), (12.5, 14.5)),
    (CARD, 1, (36, 44), (13.5, 16)),
    (SLIDE, 1, (52, 64), (19, 23)),
)
_PAPERS = ("#ffffff", "#ffffff", "#ffffff", "#fdfaf1", "#f5f7fa")
_ACCENTS = ("#000000", "#000000", "#17365d", "#7a1f1f", "#1d5240", "#3d3d3d")


def draw_style(rng: Random) -> Style:
    (width, height), columns, margins, sizes = rng.choice(_LAYOUTS)
    proportional = [name for name in FAMILIES if "Mono" not in name]
    typed = columns == 1 and rng.random() < 0.08
    font = "Liberation Mono" if typed else rng.choice(proportional)
    return Style(
        width=width,
        height=height,
        margin=rng.randint(*margins),
        font_size=round(rng.uniform(*sizes), 1),
        font=font,
        title_font=rng.choice((font, rng.choice(proportional))),
        columns=columns,
        leading=round(rng.uniform(1.22, 1.45), 2),
        justified=not typed and height > width and rng.random() < 0.5,
        centred=rng.random() < 0.5,
        rules=rng.choice(get_args(Rules)),
        paper=rng.choice(_PAPERS),
        accent=rng.choice(_ACCENTS),
    )
