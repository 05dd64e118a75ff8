"""Draws docs/degrade.jpg: python -m benchmarks.degrade_sheet PAGE.png OUT.jpg"""

import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from pagemill.engine.degrade.shots import Assets
from pagemill.engine.degrade.views import PATHS
from pagemill.engine.images import decode

_SEVERITIES = 0.1, 0.5, 0.9
_WIDTH, _HEIGHT, _DETAIL, _CAPTION, _GAP = 270, 370, 80, 22, 8


def draw_sheet(page: Path, out: Path) -> None:
    """A column for each path. Under each view is a part of it at full size."""
    pixels, down = cv2.imread(str(page)), _CAPTION + _HEIGHT + _DETAIL + _GAP
    sheet = Image.new("RGB", (len(PATHS) * (_WIDTH + _GAP), len(_SEVERITIES) * down), "#d8d8d8")
    spot = np.array([pixels.shape[1::-1]]) * (0.3, 0.53)
    for column, (capture, path) in enumerate(PATHS.items()):
        for row, severity in enumerate(_SEVERITIES):
            shot = path(pixels, np.random.default_rng(row + 2), severity, Assets())
            view = Image.fromarray(decode(shot.image)[..., ::-1])
            x, y = (shot.warp.page_to_view(spot)[0] - (_WIDTH / 2, _DETAIL / 2)).astype(int)
            left, top = column * (_WIDTH + _GAP) + _GAP // 2, row * down + _CAPTION
            caption = f"{capture} {severity}"
            ImageDraw.Draw(sheet).text((left, top - 4), caption, "black", anchor="ls", font_size=15)
            sheet.paste(ImageOps.pad(view, (_WIDTH, _HEIGHT), color="#d8d8d8"), (left, top))
            sheet.paste(view.crop((x, y, x + _WIDTH, y + _DETAIL)), (left, top + _HEIGHT + 3))
    sheet.save(out, quality=65, optimize=True)


if __name__ == "__main__":
    draw_sheet(*map(Path, sys.argv[1:]))
