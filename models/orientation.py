"""Which way up a page is, judged from a sample of its text lines.

Lines are read both ways up by RapidOCR's recogniser, which knows Latin, Chinese and Japanese. Other
scripts go to Tesseract's orientation detector, if it is installed. RapidOCR's own line classifier
is not used: it takes upright Thai, Hebrew and Devanagari to be upside down.
"""

import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.metadata import distribution, version
from typing import NamedTuple, cast

import cv2
import numpy as np

from pagemill.engine.images import Pixels, encode_png, grey, shrink
from pagemill.models.ocr import tesseract_version

_HEIGHT = 48  # pixels; of a line, as the recogniser takes it
_SIDES = (1800, 1100, 650)  # small print, body text and slides each form lines at one of these
_PIECE = 128  # pixels; a line on a bent sheet is straight over this length
_LEGIBLE = 0.9  # mean confidence; text that is upside down seldom reaches it
_IDEOGRAPH = re.compile("[\u3040-\u30ff\u4e00-\u9fff]")

_Reader = Callable[[Pixels], tuple[str, float]]


class _Line(NamedTuple):
    x: float  # of its centre, in image pixels
    y: float
    length: float
    height: float
    slant: float  # degrees clockwise that the page must turn to lay it level


@cache
def orientation_version() -> str:
    second = tesseract_version() if shutil.which("tesseract") else "no tesseract"
    return f"lines 1, rapidocr {version('rapidocr')}, {second}"


def load_orientation() -> Callable[[Pixels], int]:
    """The function gives the clockwise degrees that turn a page upright, and 0 when in doubt."""
    return partial(_judge, _load_reader())


def _judge(read: _Reader, pixels: Pixels) -> int:
    page = _dark_on_light(grey(pixels))
    level, sideways = _find_lines(page)
    # Charts and tables set labels sideways on purpose, so a bare majority is not enough.
    if len(sideways) < 2 * len(level) + 5:
        return _poll(read, page, level, 0)
    turn = _poll(read, page, sideways, 90)
    rivals = (_vote(read, _crop(page, line)) for line in level[:3])
    return 0 if turn and len(sideways) < 12 * len(level) and 0 in rivals else turn


def _poll(read: _Reader, page: Pixels, lines: list[_Line], axis: int) -> int:
    """Reads until one turn leads clearly. `axis` is the turn that lays these lines level."""
    votes: Counter[int] = Counter()
    for count, line in enumerate(lines[:14], 1):
        if (vote := _vote(read, _crop(page, line))) is not None:
            votes[turn := (axis + vote) % 360] += 1
            against = votes.total() - votes[turn]
            if votes[turn] >= (3 + 2 * against if turn else 2 + against):
                return turn
        # Given enough lines, a script that the recogniser does not know wins votes by chance.
        if count == 4 and votes.total() < 2 and (vote := _ask_tesseract(page, lines)) is not None:
            return (axis + vote) % 360
        if count == 7 and not votes:
            break
    return 0


def _vote(read: _Reader, crop: Pixels) -> int | None:
    """The turn that stands the letters of a level line upright, if that is clear."""
    turn, (text, confidence) = 0, read(crop)
    if confidence < 0.99 or not any(letter.isalpha() for letter in text):
        over, rival = read(crop[::-1, ::-1])
        # Digits often read well both ways.
        if max(confidence, rival) < _LEGIBLE or abs(confidence - rival) < 0.1:
            return None
        if rival > confidence:
            turn, text, crop = 180, over, crop[::-1, ::-1]
    # The recogniser was also trained on columns of vertical writing, laid on their left side.
    if len(_IDEOGRAPH.findall(text)) >= 2:
        stood, _ = read(_stand_up(crop))
        if len(set(_IDEOGRAPH.findall(text)) & set(stood)) >= 2:
            return turn + 90
    return turn


def _stand_up(crop: Pixels) -> Pixels:
    """Turns each square character of a line clockwise, where it stands."""
    ink = (255 - crop).sum(axis=0)
    cuts = [int(ink[:36].argmin())]
    while cuts[-1] + 28 < len(ink):
        cuts.append(cuts[-1] + 26 + int(ink[cuts[-1] + 26 : cuts[-1] + 44].argmin()))
    cells = [np.rot90(cell[3:-3], -1) for cell in np.hsplit(crop, cuts)[1:-1]]
    margins = [((_HEIGHT - len(cell)) // 2, (_HEIGHT + 1 - len(cell)) // 2) for cell in cells]
    paper = np.quantile(crop, 0.75)
    return np.hstack(
        [np.pad(c, (m, (0, 0)), constant_values=paper) for c, m in zip(cells, margins, strict=True)]
    )


def _load_reader() -> _Reader:
    """The function gives a line's text and its mean confidence, which is 0 for a scrap."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    path = distribution("rapidocr").locate_file("rapidocr/models/PP-OCRv6_rec_small.onnx")
    model = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    alphabet = ["", *model.get_modelmeta().custom_metadata_map["character"].splitlines(), " "]

    def read(crop: Pixels) -> tuple[str, float]:
        batch = np.tile(crop.astype(np.float32) / 127.5 - 1, (1, 3, 1, 1))
        steps = model.run(None, {"x": batch})[0][0]
        best = steps.argmax(axis=1)
        new = np.flatnonzero(np.diff(best, prepend=0))
        letters = [n for n in new if alphabet[best[n]].strip()]
        text = "".join(alphabet[best[n]] for n in letters)
        enough = len(text) + len(_IDEOGRAPH.findall(text)) >= 4
        return text, float(steps[letters, best[letters]].mean()) if enough else 0.0

    return read


def _ask_tesseract(page: Pixels, lines: list[_Line]) -> int | None:
    """It is shown straightened lines alone, since shadows and pictures defeat it on a page."""
    if len(lines) < 8 or not shutil.which("tesseract"):
        return None
    sheet = np.full((64 * min(len(lines), 40), 500), 255, np.uint8)
    for top, line in zip(range(8, len(sheet), 64), lines, strict=False):
        _, crop = cv2.threshold(_crop(page, line, 480), 0, 255, cv2.THRESH_OTSU)
        sheet[top : top + _HEIGHT, 10 : 10 + crop.shape[1]] = crop
    # It exits with an error when it finds too few letters, which is only doubt.
    reply = subprocess.run(
        ["tesseract", "stdin", "stdout", "--psm", "0", "--dpi", "300"],
        input=encode_png(sheet),
        capture_output=True,
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
    ).stdout
    found = re.search(rb"Rotate: (\d+)\s+Orientation confidence: ([\d.]+)", reply)
    return int(found[1]) if found and float(found[2]) >= 3 else None


def _dark_on_light(page: Pixels) -> Pixels:
    """Ink is the minority, so it skews the levels away from their local median."""
    step = max(1, max(page.shape) // 300)
    sample = np.ascontiguousarray(page[::step, ::step])
    offset = sample.astype(np.float32) - cv2.medianBlur(sample, 15)
    return ~page if (offset * np.abs(offset)).sum() > 0 else page


def _find_lines(page: Pixels) -> tuple[list[_Line], list[_Line]]:
    """Pieces of the level text lines and of the sideways ones, the best first."""
    longest = max(page.shape)
    found: dict[int, list[tuple[float, _Line]]] = {0: [], 90: []}
    # Coarse maps of what is found already, so that another scale does not count it again.
    taken = {axis: np.zeros((401, 401), np.uint8) for axis in found}
    small = shrink(page, _SIDES[0]) if longest > 2 * _SIDES[0] else page
    for side in _SIDES:
        scale = side / max(longest, _SIDES[0] / 3)
        small = cast(
            Pixels, cv2.resize(small, [max(1, round(n * scale)) for n in page.shape[::-1]])
        )
        ink = _ink(small)
        for axis, mask in ((0, ink), (90, cast(Pixels, cv2.transpose(ink)))):
            for x, y, length, height, slant in _level_lines(mask):
                if axis:
                    x, y, slant = y, x, axis - slant
                spot = np.array([x, y, length, height]) * 400 / (longest * scale)
                if taken[axis][int(spot[1]), int(spot[0])]:
                    continue
                clutter = _clutter(_cut(small, _Line(x, y, length, height, slant), 64, 16))
                if clutter < 0.3:
                    line = _Line(x / scale, y / scale, length / scale, height / scale, slant)
                    found[axis].append((clutter - 0.05 * min(length / height, 7), line))
                    corners = cv2.boxPoints((tuple(spot[:2]), tuple(spot[2:]), -slant))
                    cv2.fillConvexPoly(taken[axis], corners.astype(np.int32), 1)
    return [line for _, line in sorted(found[0])], [line for _, line in sorted(found[90])]


def _ink(page: Pixels) -> Pixels:
    """The marks that could be letters or words, without rules, frames and pictures."""
    window = np.ones((11, 11), np.uint8)
    depth = cv2.morphologyEx(page, cv2.MORPH_BLACKHAT, window)
    ink = cast(Pixels, ((depth > cv2.dilate(depth, window) // 2) & (depth > 14)).view(np.uint8))
    for shape in ((1, 41), (41, 1)):
        rules = cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
        ink = ink & ~cast(Pixels, cv2.dilate(rules, np.ones((3, 3), np.uint8)))
    return ink


def _level_lines(ink: Pixels) -> Iterator[_Line]:
    smeared = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((1, 11), np.uint8))
    # Parts lines that touch only at a descender.
    smeared = cv2.morphologyEx(smeared, cv2.MORPH_OPEN, np.ones((3, 7), np.uint8))
    smeared[:, ::_PIECE] = 0
    for contour in cv2.findContours(smeared, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, wide, tall = cv2.boundingRect(contour)
        if wide < 30 or wide < 1.5 * tall:
            continue
        (x, y), (length, height), slant = cv2.minAreaRect(contour)
        if height > length:
            length, height, slant = height, length, slant + 90
        if not 5 <= height <= 26 or length < 3.5 * height:
            continue
        if cv2.contourArea(contour) < 0.45 * length * height:
            continue
        marks = ink[top : top + tall, left : left + wide]
        strokes = np.count_nonzero(marks[:, 1:] > marks[:, :-1])
        if strokes > 0.7 * length and 0 <= x < ink.shape[1] and 0 <= y < ink.shape[0]:
            yield _Line(x, y, length, height + 1, 90 - (slant + 90) % 180)


def _clutter(crop: Pixels) -> float:
    """Text has bare paper above and below it, which foliage, fabric and hatching do not."""
    busy = cv2.absdiff(crop[:, 1:], crop[:, :-1]).sum(axis=1).tolist()
    return float(6 * max(busy[0], busy[-1]) / (sum(busy[5:-5]) + 1))


def _crop(page: Pixels, line: _Line, widest: int = 192) -> Pixels:
    # Warping only samples, so large type is cut out near its own size and then averaged down.
    over = max(1, round(line.height / _HEIGHT))
    crop = _cut(page, line, widest * over, _HEIGHT * over)
    crop = cast(
        Pixels, cv2.resize(crop, (crop.shape[1] // over, _HEIGHT), None, 0, 0, cv2.INTER_AREA)
    )
    return cast(Pixels, cv2.normalize(crop, crop, 0, 255, cv2.NORM_MINMAX))


def _cut(page: Pixels, line: _Line, widest: int, height: int) -> Pixels:
    """The middle of a line, level, with a margin above and below."""
    scale = height / (1.4 * line.height)
    width = min(widest, round(line.length * scale))
    matrix = cv2.getRotationMatrix2D((line.x, line.y), -line.slant, scale)
    matrix[:, 2] += np.array([(width - 1) / 2 - line.x, (height - 1) / 2 - line.y])
    return cast(
        Pixels, cv2.warpAffine(page, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
    )
