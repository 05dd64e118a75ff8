"""Which way up a page is, judged from a sample of its text lines.

RapidOCR's small line classifier clears most upright pages. It never turns one alone: a turn needs
lines that its recogniser reads one way up and not the other.
"""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import distribution, version
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.images import Pixels, grey, shrink

_HEIGHT, _WIDTH = 48, 192  # of a line, as the classifier takes it
_SAMPLE = 12  # lines classified on each axis
_SIDES = (1800, 1100, 650)  # small print, body text and slides each form lines at one of these
_PIECE = 128  # pixels; a line on a bent sheet is straight over this length


class _Line(NamedTuple):
    x: float  # of its centre, in image pixels
    y: float
    length: float
    height: float
    slant: float  # degrees clockwise


def orientation_version() -> str:
    return f"lines 1, rapidocr {version('rapidocr')}"


def load_orientation() -> Callable[[Pixels], int]:
    """The function gives the clockwise degrees that turn a page upright, and 0 when in doubt."""
    return partial(
        _judge, _load("ch_ppocr_mobile_v2.0_cls_mobile.onnx"), _load("PP-OCRv6_rec_small.onnx")
    )


def _load(name: str) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    path = distribution("rapidocr").locate_file(f"rapidocr/models/{name}")
    return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])


def _run(model: Any, crops: list[Pixels]) -> NDArray[np.float32]:
    batch = np.stack(crops)[:, None].repeat(3, axis=1).astype(np.float32) / 127.5 - 1
    return cast(NDArray[np.float32], model.run(None, {"x": batch})[0])


def _judge(classifier: Any, recogniser: Any, pixels: Pixels) -> int:
    page = _dark_on_light(grey(pixels))
    found = _find_lines(page)
    turn = max(found, key=lambda t: len(found[t]))
    if len(found[turn]) < 4:
        return 0
    crops = _sample(page, found[turn], turn)
    if _votes(classifier, crops).mean() < 0:
        turn, crops = turn + 180, [crop[::-1, ::-1] for crop in crops]
    if not turn:
        return 0
    lead = sum(_read(recogniser, c)[0] - _read(recogniser, c[::-1, ::-1])[0] for c in crops[:3])
    return turn if lead > 6 else 0


def _votes(classifier: Any, crops: list[Pixels]) -> NDArray[np.float32]:
    """From 1 for upright to -1 for upside down. Asking both ways cancels the model's bias."""
    filled = [np.tile(crop, _WIDTH // crop.shape[1] + 1)[:, :_WIDTH] for crop in crops]
    upright = _run(classifier, filled + [crop[::-1, ::-1] for crop in filled])[:, 0]
    return upright[: len(crops)] - upright[len(crops) :]


def _read(recogniser: Any, crop: Pixels) -> tuple[float, NDArray[np.intp]]:
    steps = _run(recogniser, [crop])[0]
    best = steps.argmax(axis=1)
    new = (best > 0) & (best < steps.shape[1] - 1) & (np.diff(best, prepend=0) != 0)
    return float((steps.max(axis=1)[new] ** 4).sum()), best[new]


def _dark_on_light(page: Pixels) -> Pixels:
    """Ink is the minority, so it skews the levels away from their local median."""
    step = max(1, max(page.shape) // 300)
    sample = np.ascontiguousarray(page[::step, ::step])
    offset = sample.astype(np.float32) - cv2.medianBlur(sample, 15)
    return ~page if (offset * np.abs(offset)).sum() > 0 else page


def _find_lines(page: Pixels) -> dict[int, list[_Line]]:
    """Pieces of text lines, by the turn that lays them level."""
    found: dict[int, list[_Line]] = {0: [], 90: []}
    level = shrink(page, 2 * _SIDES[0]) if max(page.shape) > 4 * _SIDES[0] else page
    taken = {turn: np.zeros((400, 400), np.uint8) for turn in found}
    for side in _SIDES:
        scale = min(side / max(page.shape), 3 * side / _SIDES[0])
        size = [max(1, round(n * scale)) for n in page.shape[::-1]]
        halved = level.shape[1] > 2 * size[0]
        level = cast(
            Pixels,
            cv2.resize(level, size, interpolation=cv2.INTER_AREA if halved else cv2.INTER_LINEAR),
        )
        ink = _ink(level)
        for turn, mask in ((0, ink), (90, cast(Pixels, cv2.transpose(ink)))):
            for x, y, length, height, slant in _level_lines(mask):
                if turn:
                    x, y, slant = y, x, -slant
                line = _Line(x / scale, y / scale, length / scale, height / scale, slant)
                spot = np.array([line.x, line.y]) * 399 / max(page.shape)
                if not taken[turn][int(spot[1]), int(spot[0])]:
                    found[turn].append(line)
                    extent = np.array([line.length, line.height]) * 399 / max(page.shape)
                    corners = cv2.boxPoints((tuple(spot), tuple(extent), slant + turn))
                    cv2.fillConvexPoly(taken[turn], corners.astype(np.int32), 1)
    return found


def _ink(page: Pixels) -> Pixels:
    """The marks that could be letters or words, without rules, frames and pictures."""
    window = np.ones((11, 11), np.uint8)
    depth = cv2.morphologyEx(page, cv2.MORPH_BLACKHAT, window)
    ink = cast(Pixels, ((depth > cv2.dilate(depth, window) // 2) & (depth > 14)).view(np.uint8))
    for shape in ((1, 41), (41, 1)):
        rules = cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
        ink = ink & ~cv2.dilate(rules, np.ones((3, 3), np.uint8))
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
            yield _Line(x, y, length, height + 1, (slant + 90) % 180 - 90)


def _sample(page: Pixels, lines: list[_Line], turn: int) -> list[Pixels]:
    """Crops of the longer lines, from all over the page, as they look after the turn."""
    longer = sorted(lines, key=lambda line: -min(line.length / line.height, 6))
    longer = longer[: max(_SAMPLE, len(lines) * 2 // 3)]
    order = np.random.default_rng(0).permutation(len(longer))[:_SAMPLE]
    return [_crop(page, longer[n], turn) for n in order]


def _crop(page: Pixels, line: _Line, turn: int) -> Pixels:
    scale = _HEIGHT / (1.4 * line.height)
    width = min(_WIDTH, round(line.length * scale))
    # Warping only samples, so large type is cut out near its own size and then averaged down.
    over = max(1, round(1 / scale))
    size = width * over, _HEIGHT * over
    matrix = cv2.getRotationMatrix2D((line.x, line.y), line.slant - turn, scale * over)
    matrix[:, 2] += (size[0] / 2 - line.x, size[1] / 2 - line.y)
    crop = cv2.warpAffine(page, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    crop = cv2.resize(crop, (width, _HEIGHT), interpolation=cv2.INTER_AREA)
    return cast(Pixels, cv2.normalize(crop, crop, 0, 255, cv2.NORM_MINMAX))
