"""A few pages of each group, side by side in one picture."""

from collections import Counter
from collections.abc import Mapping, Sequence

import cv2
from PIL import Image, ImageDraw, ImageFont, ImageOps

from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.formats.folder_images import FolderPage, draw_page
from pagemill.engine.images import shrink
from pagemill.engine.report.coverage import Described
from pagemill.engine.synth.fonts import font_file

MOST_PAGES = 512
_WIDTH, _GAP, _LABEL = 1800, 10, 24
_THUMBNAIL = (420, 290)


def chosen_pages(
    groups: Mapping[str, Sequence[Described]], each: int
) -> list[tuple[str, FolderPage]]:
    """Pages with their groups' names: the first in each language, before the second in any."""
    chosen = []
    for name, pages in groups.items():
        seen: Counter[tuple[str, ...]] = Counter()
        turns = []
        for page in pages:
            seen[page.values("language")] += 1
            turns.append(seen[page.values("language")])
        order = sorted(range(len(pages)), key=turns.__getitem__)
        chosen += [(name, pages[place].page) for place in order[:each]]
    if len(chosen) > MOST_PAGES:
        raise UserError(
            f"that is {len(chosen):,} pages, and a sheet holds {MOST_PAGES}; lower --each"
        )
    return chosen


def thumbnail(page: FolderPage) -> Image.Image:
    try:
        pixels = draw_page(page).pixels
    except Rejected as why:
        raise UserError(f"cannot show {page.path} ({why.detail}); mend or remove it") from why
    image = Image.fromarray(cv2.cvtColor(shrink(pixels, max(_THUMBNAIL)), cv2.COLOR_BGR2RGB))
    return ImageOps.contain(image, _THUMBNAIL, Image.Resampling.LANCZOS)


def contact_sheet(tiles: Sequence[tuple[str, Image.Image]]) -> Image.Image:
    places, x, y = [], _GAP, _GAP
    pitch = _THUMBNAIL[1] + _LABEL + _GAP
    for _, image in tiles:
        if x + image.width + _GAP > _WIDTH:
            x, y = _GAP, y + pitch
        places.append((x, y))
        x += image.width + _GAP
    width = max(x + image.width for (x, _), (_, image) in zip(places, tiles, strict=True))
    sheet = Image.new("RGB", (width + _GAP, y + pitch), "#d9dce1")
    plain = all(label.isascii() for label, _ in tiles)
    font = ImageFont.load_default(17) if plain else ImageFont.truetype(font_file("zh-Hans"), 17)
    pen = ImageDraw.Draw(sheet)
    for (x, y), (label, image) in zip(places, tiles, strict=True):
        shown = " ".join(label.split())[:60]
        while pen.textlength(shown, font) > image.width:
            shown = shown[:-1]
        pen.text((x, y), shown, "#111111", font)
        sheet.paste(image, (x, y + _LABEL))
    return sheet
