"""The typefaces of synthetic pages.

The browser gets each face by its exact PostScript name under a private family name, so the host's
substitution rules never apply. `lacking` finds the characters that it would look for elsewhere.
"""

import logging
import subprocess
import sys
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from pathlib import Path
from random import Random
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ImageFont

from pagemill.engine.identity import digest
from pagemill.engine.synth.grammar import read_template
from pagemill.engine.synth.scripts import UNSPACED, script_of
from pagemill.engine.system import Missing, system

Look = Literal["serif", "sans", "mono", "hand", "display"]

_PREFIX = "Pagemill "
_SYMBOLS = "DejaVu Sans"  # ends every stack: arrows, check boxes, currency signs
_STYLES = ((400, "normal"), (700, "normal"), (400, "italic"), (700, "italic"))
_ALPHABETS = ("Latn", "Cyrl", "Grek")
_FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.local/share/fonts",
    "/Library/Fonts",
    "~/Library/Fonts",
)
_PROSE = "The second measurement, which is reported in the appendix, confirms their estimate. "
_JOINERS = "\u200c\u200d"  # they steer shaping and need no glyph


class Family(NamedTuple):
    scripts: Sequence[str]
    looks: Sequence[Look]
    faces: Sequence[str]
    package: str


class Face(NamedTuple):
    path: Path
    number: int  # within a collection


class _Coverage(NamedTuple):
    """A flag for each code point. Sets would hold megabytes for every Chinese font."""

    inked: NDArray[np.bool_]
    blank: NDArray[np.bool_]  # mapped to an empty glyph, so the browser looks no further


def pick_font(rng: Random, language: str, look: Look = "serif") -> str:
    """A CSS font-family value: a face of that look, then those that fill its gaps."""
    script = script_of(language)
    names = [rng.choice(_choices(script, look))]
    if script not in _ALPHABETS:
        latin = rng.choice(_choices("Latn", look))
        # Chinese is set both ways: with a Western face for Latin letters, or with its own.
        western = look == "mono" or language == "mixed" or rng.random() < 0.5
        names.insert(0 if script in UNSPACED and western else 1, latin)
    return _stack([*names, *_backups(script)])


def backup_font(language: str) -> str:
    """What every `pick_font` ends with. Text that this can print, any of them can."""
    return _stack(_backups(script_of(language)))


@cache
def any_script_font(first: str) -> str:
    """The family named `first`, then one for every script, for text in an unknown language."""
    scripts = dict.fromkeys(script for each in _families().values() for script in each.scripts)
    return _stack([first, *(_choices(script, None)[0] for script in scripts), _SYMBOLS])


def font_file(language: str) -> Path:
    """One file for the language's script. Outside Europe and East Asia it lacks Latin letters."""
    return require_fonts()[_families()[_backups(script_of(language))[0]].faces[0]].path


def font_sheet() -> str:
    require_fonts()
    return "".join(
        f"@font-face{{font-family:{_stack([name])};font-weight:{weight};font-style:{style};"
        f"src:local('{face}')}}"
        for name, family in _families().items()
        for face, (weight, style) in zip(family.faces, _STYLES, strict=False)
    )


def lacking(font_family: str, text: str) -> set[str]:
    """The characters that no font of the stack has ink for. The host's fonts count for nothing."""
    left = {character for character in set(text) if not character.isspace()} - set(_JOINERS)
    blank: set[str] = set()
    for entry in font_family.split(","):
        name = entry.strip(" '\"")
        if left and name.startswith(_PREFIX) and name.removeprefix(_PREFIX) in _families():
            coverage = _coverage(name.removeprefix(_PREFIX))
            left = {each for each in left if not coverage.inked[ord(each)]}
            blank |= {each for each in left if coverage.blank[ord(each)]}
            left -= blank
    return left | blank


@cache
def mean_advance(font_family: str) -> float:
    """The width in ems of a character of English prose, in the first font of a stack."""
    name = font_family.split(",")[0].strip("'").removeprefix(_PREFIX)
    face = require_fonts()[_families()[name].faces[0]]
    font = ImageFont.truetype(face.path, 100, face.number, layout_engine=ImageFont.Layout.BASIC)
    return font.getlength(_PROSE) / 100 / len(_PROSE)


def require_fonts() -> dict[str, Face]:
    """Every face by its PostScript name. All are needed, or a seed would give another page."""
    installed, families = _installed(), _families()
    missing = [name for name, each in families.items() if set(each.faces) - installed.keys()]
    if missing:
        names = ", ".join(missing[:4]) + (f" and {len(missing) - 4} more" if missing[4:] else "")
        packages = _packages(missing)
        raise Missing(f"Fonts were not found ({names})", packages, packages)
    return {face: installed[face] for family in families.values() for face in family.faces}


def fonts_digest() -> str:
    """Changes with the set of faces or, by their sizes, with their versions."""
    return digest({name: face.path.stat().st_size for name, face in require_fonts().items()})


def installed_fonts() -> list[str]:
    """The name of every font file on this machine."""
    paths = (path for folder in _FOLDERS for path in Path(folder).expanduser().rglob("*"))
    return sorted(path.name for path in paths if path.suffix.lower() in (".ttf", ".ttc", ".otf"))


def _packages(families: Iterable[str]) -> list[str]:
    return sorted({_families()[name].package for name in families} - {"system"})


def _stack(names: Sequence[str]) -> str:
    return ",".join(f"'{_PREFIX}{name}'" for name in dict.fromkeys(names))


@cache
def _families() -> dict[str, Family]:
    source = "brew" if system() == "brew" else "apt"
    return {
        name: Family(entry["scripts"], entry["looks"], entry["faces"], entry[source])
        for name, entry in read_template("fonts").items()
        if source in entry
    }


@cache
def _choices(script: str, look: Look | None) -> list[str]:
    """All the script's families where it has none of that look."""
    able = [name for name, family in _families().items() if script in family.scripts]
    return [name for name in able if look in _families()[name].looks] or able


def _backups(script: str) -> list[str]:
    return [_choices(script, None)[0], _SYMBOLS]


@cache
def _installed() -> dict[str, Face]:
    command = ["fc-list", "--format", "%{postscriptname}\t%{index}\t%{file}\n"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    except FileNotFoundError:
        packages = ["fontconfig", *_packages(_families())]  # without it, no font can be seen
        raise Missing("fontconfig was not found", packages, packages) from None
    rows = sorted(line.split("\t", 2) for line in listing.splitlines())
    # The upper half of an index numbers the instances of a variable font.
    return {name: Face(Path(file), int(index) & 0xFFFF) for name, index, file in rows}


@cache
def _coverage(family: str) -> _Coverage:
    """What holds in all of a family's faces, since any run of text may be bold or italic."""
    installed = require_fonts()
    faces = [_read_glyphs(installed[face]) for face in _families()[family].faces]
    # Zeroed memory costs nothing until it is written.
    coverage = _Coverage(np.zeros(sys.maxunicode + 1, bool), np.zeros(sys.maxunicode + 1, bool))
    coverage.inked[reduce(np.intersect1d, (codes[~empty] for codes, empty in faces))] = True
    for codes, empty in faces:
        coverage.blank[codes[empty]] = True
    return coverage


def _read_glyphs(face: Face) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The code points that a face maps, and whether the glyph of each is empty."""
    from fontTools.ttLib import TTFont

    logging.getLogger("fontTools.ttLib").setLevel(logging.ERROR)  # it warns of odd dates
    with TTFont(face.path, fontNumber=face.number, lazy=True) as font:
        # Glyphs are named by number, because reading their real names takes most of the time.
        font.setGlyphOrder(list(range(count := font["maxp"].numGlyphs)))
        glyphs = font.getBestCmap()
        sizes = np.diff(font["loca"].locations) if "loca" in font else np.ones(count)
    return np.fromiter(glyphs, np.intp), sizes[np.fromiter(glyphs.values(), np.intp)] == 0
