"""How a page became an image, judged from its pixels."""

import numpy as np

from pagemill.engine.document import Capture
from pagemill.engine.images import Pixels, grey


def detect_capture(pixels: Pixels) -> Capture:
    levels = grey(pixels)[::4, ::4]
    if np.mean(levels > 250) > 0.4:
        return "digital"
    return "photo" if np.median(levels) < 200 else "unknown"
