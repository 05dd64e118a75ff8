"""The typefaces of synthetic pages.

The browser gets each face by its exact PostScript name under a private family name, so the host's
substitution rules never apply. `lacking` finds the characters that it would look for elsewhere.
"""

import logging
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from random import Random
from typing import Literal, NamedTuple

from PIL import ImageFont

from pagemill.engine.errors import UserError
from pagemill.engine.identity import digest
from pagemill.engine.synth.grammar import read_template
from pagemill.engine.synth.scripts import UNSPACED, script_of

Look = Literal["serif", "sans", "mono", "hand", "display"]

_MAC = sys.platform == "darwin"
_INSTALL = "brew install" if _MAC else "apt install"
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
    inked: frozenset[str]
    blank: frozenset[str]  # mapped to an empty glyph, so the browser looks no further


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
            blank |= left & coverage.blank
            left = left - coverage.inked - blank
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
        packages = sorted({families[name].package for name in missing} - {"system"})
        names = ", ".join(missing[:4]) + (f" and {len(missing) - 4} more" if missing[4:] else "")
        raise UserError(f"Fonts were not found ({names}): run `{_INSTALL} {' '.join(packages)}`")
    return {face: installed[face] for family in families.values() for face in family.faces}


def fonts_digest() -> str:
    """Changes with the set of faces or, by their sizes, with their versions."""
    return digest({name: face.path.stat().st_size for name, face in require_fonts().items()})


def installed_fonts() -> list[str]:
    """The name of every font file on this machine."""
    paths = (path for folder in _FOLDERS for path in Path(folder).expanduser().rglob("*"))
    return sorted(path.name for path in paths if path.suffix.lower() in (".ttf", ".ttc", ".otf"))


def _stack(names: Sequence[str]) -> str:
    return ",".join(f"'{_PREFIX}{name}'" for name in dict.fromkeys(names))


@cache
def _families() -> dict[str, Family]:
    source = "brew" if _MAC else "apt"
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
        raise UserError(f"fc-list was not found: run `{_INSTALL} fontconfig`") from None
    rows = sorted(line.split("\t", 2) for line in listing.splitlines())
    # The upper half of an index numbers the instances of a variable font.
    return {name: Face(Path(file), int(index) & 0xFFFF) for name, index, file in rows}


@cache
def _coverage(family: str) -> _Coverage:
    """What holds in all of a family's faces, since any run of text may be bold or italic."""
    installed = require_fonts()
    faces = [_read_coverage(installed[face]) for face in _families()[family].faces]
    blank = frozenset().union(*(face.blank for face in faces))
    return _Coverage(frozenset.intersection(*(face.inked for face in faces)), blank)


def _read_coverage(face: Face) -> _Coverage:
    from fontTools.ttLib import TTFont

    logging.getLogger("fontTools.ttLib").setLevel(logging.ERROR)  # it warns of odd dates
    with TTFont(face.path, fontNumber=face.number, lazy=True) as font:
        # Glyphs are named by number, because reading their real names takes most of the time.
        font.setGlyphOrder([str(number) for number in range(font["maxp"].numGlyphs)])
        glyphs = {chr(code): int(glyph) for code, glyph in font.getBestCmap().items()}
        starts = font["loca"].locations if "loca" in font else None
    blank = {key for key, glyph in glyphs.items() if starts and starts[glyph] == starts[glyph + 1]}
    return _Coverage(frozenset(glyphs.keys() - blank), frozenset(blank))
