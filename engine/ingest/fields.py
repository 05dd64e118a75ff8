"""Codes for the short runs of text that stand alone on a page: names, dates, amounts.

Landmarks are too coarse to tell one number from another, so every filled copy of a form has the
same ones. These codes follow the strokes, and let a copy find its source among the rest.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.images import Pixels

_GAP = 13  # pixels; wider than a space, narrower than a gutter
_WIDTHS = 16, 200
_THICKNESSES = 1.2, 8  # standard deviation of the ink across the line, in pixels
_REACH = 1.9  # half the side of the patch that is coded, in standard deviations
_COLUMNS, _ROWS = 96, 12

_ALONG = (np.arange(_COLUMNS) + 0.5) / _COLUMNS
_ACROSS = (np.arange(_ROWS) + 0.5) / _ROWS
_WAVES_ALONG = np.cos(np.pi * np.arange(2, 18)[:, None] * _ALONG)
_WAVES_ACROSS = np.cos(np.pi * np.arange(4)[:, None] * _ACROSS)


def field_codes(ink: Pixels, most: int) -> NDArray[np.uint64]:
    """Of the fields that are nearest to the length of a date or an amount."""
    strong = cv2.threshold(ink, 80, 1, cv2.THRESH_BINARY)[1]
    runs = cv2.dilate(strong, np.ones((1, _GAP), np.uint8))
    outlines = cv2.findContours(runs, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    boxes = [box for box in map(cv2.boundingRect, outlines) if _is_field(*box[2:])]
    boxes.sort(key=lambda box: abs(np.log(box[2] / 64)))
    codes = [
        _code(ink[max(y - 1, 0) : y + height + 1, x : x + width])
        for x, y, width, height in boxes[:most]
    ]
    return np.array([code for code in codes if code is not None], "<u8")


def _is_field(width: int, height: int) -> bool:
    return _WIDTHS[0] <= width - _GAP <= _WIDTHS[1] and 5 <= height <= 32


def _code(field: Pixels) -> int | None:
    """Framed by the moments of the ink, which blur and thresholds move less than its outline."""
    moments = cv2.moments(field)
    mass = moments["m00"]
    if not moments["mu20"]:
        return None
    slope = moments["mu11"] / moments["mu20"]
    length = (moments["mu20"] / mass) ** 0.5
    thickness = (max(moments["mu02"] - slope * moments["mu11"], 0) / mass) ** 0.5
    if not _THICKNESSES[0] <= thickness <= _THICKNESSES[1]:
        return None
    along, across = np.meshgrid(
        (2 * _ALONG - 1) * _REACH * length, (2 * _ACROSS - 1) * _REACH * thickness
    )
    x = (moments["m10"] / mass + along - slope * across).astype(np.float32)
    y = (moments["m01"] / mass + across + slope * along).astype(np.float32)
    patch = cv2.remap(field, x, y, cv2.INTER_LINEAR).astype(float)
    # What every line of text has, a band of ink with ends, says nothing about this one.
    patch -= patch.mean(axis=1, keepdims=True)
    return int.from_bytes(np.packbits(_WAVES_ACROSS @ patch @ _WAVES_ALONG.T > 0), "little")
