"""How a page looks, apart from what it says. Lengths are CSS pixels, 96 to the inch."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal, get_args

from pagemill.engine.synth.fonts import pick_font

Paper = tuple[int, int]
Face = Literal["serif", "sans", "mono", "hand", "display"]
Rules = Literal["grid", "banded", "booktabs", "rows", "striped", "uprights", "underhead", "none"]

A3, A4, A5, B5 = (1123, 1587), (794, 1123), (559, 794), (665, 945)
LETTER, LEGAL, TABLOID, ROYAL = (816, 1056), (816, 1344), (1056, 1632), (590, 885)
RULES: tuple[Rules, ...] = get_args(Rules)
BLACK = ("#111111",)
SOBER = ("#111111", "#111111", "#17365d", "#7a1f1f", "#1d5240", "#1f4e8c", "#3d3d3d")
BRIGHT = ("#c0272d", "#0a66b2", "#00796b", "#c2500a", "#6a3d9a", "#b0205f", "#2e7d32", "#12366b")
WHITE = ("#ffffff",)
CREAM = ("#ffffff", "#ffffff", "#ffffff", "#fdfaf1", "#faf7f0", "#f8f9fa")


@dataclass(frozen=True, slots=True)
class Style:
    width: int
    height: int
    margin: int
    size: float  # of the body text
    leading: float  # in ems
    font: str
    title_font: str
    code_font: str
    gap: int  # between columns
    justified: bool
    indented: bool  # whether an indent parts paragraphs, or a space
    rules: Rules
    paper: str
    ink: str
    accent: str


def landscape(paper: Paper) -> Paper:
    return paper[1], paper[0]


def is_chinese(language: str) -> bool:
    return language == "mixed" or language.startswith("zh")


def draw_style(
    rng: Random,
    language: str,
    papers: Sequence[Paper],
    margin: tuple[int, int],
    size: tuple[float, float],
    faces: Sequence[Face],
    title_faces: Sequence[Face],
    accents: Sequence[str],
    tints: Sequence[str],
    rules: Sequence[Rules],
    leading: tuple[float, float],
    bookish: float,
) -> Style:
    width, height = rng.choice(papers)
    face, title_face = rng.choice(faces), rng.choice(title_faces)
    font = pick_font(rng, language, face)
    chinese = is_chinese(language)
    if chinese and title_face == "serif" and rng.random() < 0.8:
        title_face = "sans"  # Chinese headings are set in Hei, where English ones are bold
    # Scripts without Latin's low x-height are set more openly.
    extra = 0 if language == "en" else 0.22
    points = round(rng.uniform(*size), 1)
    return Style(
        width=width,
        height=height,
        margin=rng.randint(*margin),
        size=points,
        leading=round(rng.uniform(*leading) + extra, 2),
        font=font,
        title_font=font if title_face == face else pick_font(rng, language, title_face),
        code_font=pick_font(rng, language, "mono"),
        gap=round(points * rng.uniform(1.5, 2.4)),
        justified=rng.random() < bookish or (chinese and bookish > 0),
        indented=rng.random() < (bookish**0.25 if chinese else bookish),
        rules=rng.choice(rules),
        paper=rng.choice(tints),
        ink=rng.choice(("#000000", "#111111", "#212121")),
        accent=rng.choice(accents),
    )


def style_css(style: Style, language: str, direction: str) -> str:
    """The rule for the page's root. `templates/page.css` reads its variables."""
    chinese = is_chinese(language)
    indent = ("2em" if chinese else "1.3em") if style.indented else "0"
    return (
        f"&{{background:{style.paper};color:{style.ink};direction:{direction};"
        f"font:{style.size}px/{style.leading} {style.font};--title:{style.title_font};"
        f"--code:{style.code_font};--paper:{style.paper};--accent:{style.accent};"
        f"--wash:color-mix(in srgb,{style.accent} 10%,{style.paper});--margin:{style.margin}px;"
        f"--gap:{style.gap}px;--align:{'justify' if style.justified else 'start'};"
        f"--indent:{indent};--skip:{'0.12em' if style.indented else '0.6em'};"
        f"--slant:{'normal' if chinese or direction == 'rtl' else 'italic'}}}"
    )
