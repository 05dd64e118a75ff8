"""Turns an image of any depth, colour space or transparency into what a viewer shows."""

from functools import lru_cache
from io import BytesIO
from typing import cast

import cv2
import numpy as np
from PIL import Image, ImageCms, TiffImagePlugin

from pagemill.engine.images import Pixels

_PALE, _DARK = 215, 60  # greys that are lost on white, and on black
_MIN_IS_WHITE, _SIGNED = 0, 2


def in_8_bits(image: Image.Image) -> Image.Image:
    """The image in one of the modes L, LA, RGB, RGBA and CMYK."""
    image.load()
    if image.mode.startswith("I") or image.mode == "F":
        return _deep_grey(image)
    if image.has_transparency_data:
        mode = "LA" if image.mode in ("1", "L", "LA") else "RGBA"
    else:
        mode = {"1": "L", "L": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
    return image if image.mode == mode else image.convert(mode)


def as_pixels(image: Image.Image, profile: object) -> Pixels:
    """Opaque sRGB pixels, from what `in_8_bits` gives and the file's ICC profile."""
    alpha = image.getchannel("A") if image.mode in ("LA", "RGBA") else None
    if alpha:
        image = image.convert(image.mode.removesuffix("A"))
    if isinstance(profile, bytes) and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    if image.mode == "CMYK":
        image = image.convert("RGB")
    if alpha and alpha.getextrema() != (255, 255):
        shade = _backdrop(np.asarray(image.convert("L")), np.asarray(alpha))
        image = Image.composite(image, Image.new("L", image.size, shade).convert(image.mode), alpha)
    order = cv2.COLOR_GRAY2BGR if image.mode == "L" else cv2.COLOR_RGB2BGR
    return cast(Pixels, cv2.cvtColor(np.asarray(image), order))


def _deep_grey(image: Image.Image) -> Image.Image:
    """Scales where Pillow's own conversion would clip to white."""
    values = np.asarray(image)
    tags = dict(image.tag_v2) if isinstance(image, TiffImagePlugin.TiffImageFile) else {}
    bits = tags.get(TiffImagePlugin.BITSPERSAMPLE, (32 if image.mode == "F" else 16,))[0]
    signed = tags.get(TiffImagePlugin.SAMPLEFORMAT, (1,))[0] == _SIGNED
    if bits <= 16:
        white = 2 ** (bits - signed) - 1
    else:  # wider samples have no agreed white
        if image.mode == "I" and not signed:
            values = values.view(np.uint32)
        values = np.nan_to_num(values, posinf=0, neginf=0)
        white = next((top for top in (1, 255, 65535) if values.max() <= top * 1.5), values.max())
    shades = np.empty(values.shape, np.uint8)
    for row in range(0, len(values), 256):  # in bands, or a large scan takes gigabytes
        shades[row : row + 256] = (values[row : row + 256] * (255 / white)).round().clip(0, 255)
    if tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == _MIN_IS_WHITE:
        shades = 255 - shades
    if (clear := image.info.get("transparency")) is not None:
        return Image.fromarray(np.dstack([shades, (values != clear).astype(np.uint8) * 255]))
    return Image.fromarray(shades)


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None  # viewers ignore a profile that is damaged or meant for other channels


def _backdrop(shades: Pixels, alpha: Pixels) -> int:
    """White, unless lettering would vanish on it: then black, or grey if that loses some too.

    A shape vanishes when all of it is pale. A white sheet with print on it does not.
    """
    solid = alpha > alpha.max() // 4
    if solid.mean() > 0.9:
        return 255
    count, labels = cv2.connectedComponents(solid.astype(np.uint8))

    def areas(where: np.ndarray) -> np.ndarray:
        return np.bincount(labels[solid & where], minlength=count)

    whole, pale, dark = areas(solid), areas(shades > _PALE), areas(shades < _DARK)
    lost_on_white = whole[pale > 0.999 * whole].sum()
    if lost_on_white <= 0.05 * whole.sum():
        return 255
    return 128 if whole[dark > 0.9 * whole].sum() > 0.05 * whole.sum() else 0
