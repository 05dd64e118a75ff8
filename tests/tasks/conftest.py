import random

import pytest
from PIL import Image, ImageDraw, ImageFont

from pagemill.engine.synth.fonts import require_fonts

WORDS = """
harbour board agreed dredge northern channel before winter although members asked survey repeated
water pilots month ahead ferry quay fishing boats berths southern mouth after dark lamps anchor tide
"""


@pytest.fixture(scope="session")
def page():
    """Draws a page of prose that depends only on its seed."""
    font = ImageFont.truetype(require_fonts()["LiberationSerif"].path, 22)

    def draw(seed, lines=20):
        words, image = random.Random(seed), Image.new("L", (640, 800), "white")
        text = "\n".join(
            " ".join(words.choices(WORDS.split(), k=words.randint(5, 7))) for _ in range(lines)
        )
        ImageDraw.Draw(image).multiline_text((50, 60), text, "black", font, spacing=12)
        return image

    return draw
