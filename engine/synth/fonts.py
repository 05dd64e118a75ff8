"""The typefaces of synthetic pages.

The browser gets them as files under private names, so the host's font substitutions never apply.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from PIL import ImageFont

from pagemill.engine.browser import font_url
from pagemill.engine.errors import UserError


class Family(NamedTuple):
    regular: str
    bold: str
    advance: float  # mean width of a character of English prose, in ems


FAMILIES = {
    "Liberation Serif": Family("LiberationSerif-Regular.ttf", "LiberationSerif-Bold.ttf", 0.41),
    "Liberation Sans": Family("LiberationSans-Regular.ttf", "LiberationSans-Bold.ttf", 0.455),
    "Liberation Mono": Family("LiberationMono-Regular.ttf", "LiberationMono-Bold.ttf", 0.6),
    "DejaVu Serif": Family("DejaVuSerif.ttf", "DejaVuSerif-Bold.ttf", 0.52),
    "DejaVu Sans": Family("DejaVuSans.ttf", "DejaVuSans-Bold.ttf", 0.515),
}
_FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.local/share/fonts",
    "/Library/Fonts",
    "~/Library/Fonts",
)


class Faces(NamedTuple):
    regular: Path
    bold: Path


def find_fonts() -> dict[str, Faces]:
    """The families that are installed in both weights."""
    files = {
        path.name: path
        for folder in _FOLDERS
        for path in sorted(Path(folder).expanduser().rglob("*.ttf"))
    }
    return {
        name: Faces(files[family.regular], files[family.bold])
        for name, family in FAMILIES.items()
        if family.regular in files and family.bold in files
    }


def installed_fonts() -> list[str]:
    """The name of every font file on this machine."""
    paths = (path for folder in _FOLDERS for path in Path(folder).expanduser().rglob("*"))
    return sorted(path.name for path in paths if path.suffix.lower() in (".ttf", ".ttc", ".otf"))


def require_fonts() -> dict[str, Faces]:
    fonts = find_fonts()
    if missing := [name for name in FAMILIES if name not in fonts]:
        raise UserError(
            f"Fonts were not found ({', '.join(missing)}): "
            "run `apt install fonts-liberation2 fonts-dejavu-core`, "
            "or `brew install --cask font-liberation font-dejavu`"
        )
    return fonts


def css_name(family: str) -> str:
    return f"'Pagemill {family}'"


def font_sheet(fonts: dict[str, Faces]) -> str:
    return "".join(
        f"@font-face{{font-family:{css_name(name)};font-weight:{weight};src:{font_url(path)}}}"
        for name, faces in fonts.items()
        for weight, path in (("normal", faces.regular), ("bold", faces.bold))
    )


@cache
def draws(font: Path, character: str) -> bool:
    """Whether the font has ink of its own for the character, rather than a box or nothing."""
    face = ImageFont.truetype(font, 32, layout_engine=ImageFont.Layout.BASIC)
    ink, box = (bytes(face.getmask(text)) for text in (character, "\U0010ffff"))
    return character.isprintable() and any(ink) and ink != box
