"""Figures without text, which a parser must learn to pass over: scenes, diagrams and geometry."""

from base64 import b64encode
from colorsys import hls_to_rgb
from io import BytesIO
from itertools import pairwise
from math import cos, pi, sin
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pagemill.engine.document import Block, Point
from pagemill.engine.synth.drawn import Drawn

LOOKS = ("photo", "diagram", "geometry")
_PHOTO_SIDE = 240  # the browser enlarges it, which is as soft as a photograph in print


def draw_figure(rng: Random, width: float, height: float, look: str | None = None) -> Drawn:
    look = look or rng.choices(LOOKS, (5, 3, 2))[0]
    draw = {"photo": _photo, "diagram": _diagram, "geometry": _geometry}[look]
    return Drawn(Block("figure", "figure"), draw(rng, width, height))


def _photo(rng: Random, width: float, height: float) -> str:
    """A landscape or a micrograph."""
    noise = np.random.default_rng(rng.getrandbits(64))
    across, down = (max(8, round(_PHOTO_SIDE * s / max(width, height))) for s in (width, height))
    grain = _clouds(noise, across, down)
    if rng.random() < 0.7:
        y = np.linspace(0, 1, down, dtype=np.float32)[:, None]
        haze = np.clip(y * 1.2 + 1.3 * (grain - 0.5), 0, 1)
        sky = rng.choice((0.58, 0.6, 0.55, 0.07))
        pixels = _blend(_colour(sky, 0.6, 0.6), _colour(sky, 0.93, 0.5), haze)
        hue, ridges = rng.uniform(0.07, 0.42), rng.randint(2, 4)
        for ridge in range(ridges):
            near = (ridge + 1) / ridges
            line = 0.25 + 0.5 * near + 0.7 * (grain[rng.randrange(down)] - 0.5)
            ground, light = y > line, 0.62 - 0.36 * near
            dark, lit = (
                _colour(hue, light - 0.2, 0.35 * near),
                _colour(hue, light + 0.2, 0.4 * near),
            )
            pixels[ground] = _blend(dark, lit, grain[::-1][ground])
    else:
        cells = 0.5 + 0.5 * np.sin(grain * rng.uniform(12, 40))
        hue, strength = rng.random(), rng.choice((0, 0.5))
        pixels = _blend(_colour(hue, 0.15, strength), _colour(hue + 0.1, 0.85, strength), cells)
    out = BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(out, "JPEG", quality=82)
    source = f"data:image/jpeg;base64,{b64encode(out.getvalue()).decode()}"
    return f'<img style="display:block;width:{width:g}px;height:{height:g}px" src="{source}">'


def _clouds(noise: np.random.Generator, across: int, down: int) -> NDArray[np.float32]:
    """Noise about 0.5, with finer octaves fainter."""
    total: NDArray[np.float32] = np.zeros((2, 3), np.float32)
    for octave in range(6):
        size = (4 << octave, 3 << octave)
        total = np.asarray(Image.fromarray(total).resize(size, Image.Resampling.BICUBIC))
        total = total + (noise.random(total.shape, np.float32) - 0.5) * np.float32(
            0.55 * 0.6**octave
        )
    whole = Image.fromarray(total).resize((across, down), Image.Resampling.BILINEAR)
    return np.asarray(np.clip(np.asarray(whole) + 0.5, 0, 1), np.float32)


def _colour(hue: float, light: float, strength: float) -> NDArray[np.float32]:
    return 255 * np.array(hls_to_rgb(hue % 1, light, strength), np.float32)


def _blend(
    low: NDArray[np.float32], high: NDArray[np.float32], share: NDArray[np.float32]
) -> NDArray[np.float32]:
    return low + (high - low) * share[..., None]


def _diagram(rng: Random, width: float, height: float) -> str:
    """Layers of boxes or discs, each joined to the layer before."""
    count, hue = max(2, min(rng.randint(3, 5), int(width / 50))), rng.randrange(360)
    most = max(1, min(4, int(height / 40)))
    across, down = 0.28 * width / count, 0.3 * height / most
    if discs := rng.random() < 0.4:
        across = down = min(across, down)
    layers = [
        [(width * (column + 0.5) / count, height * (row + 0.5) / rows) for row in range(rows)]
        for column, rows in enumerate(rng.choices(range(1, most + 1), k=count))
    ]
    marks = ""
    for before, layer in pairwise(layers):
        for x, y in layer:
            for left, top in before if discs else [rng.choice(before)]:
                bend = [] if discs else [((left + x) / 2, top), ((left + x) / 2, y)]
                marks += _line([(left, top), *bend, (x, y)])
            if not discs:
                marks += _line([(x - across - 5, y - 3), (x - across, y), (x - across - 5, y + 3)])
    corner = across if discs else rng.choice((0, 3, 8))
    for column, layer in enumerate(layers):
        for x, y in layer:
            marks += (
                f'<rect x="{x - across:.1f}" y="{y - down:.1f}" width="{2 * across:.1f}" '
                f'height="{2 * down:.1f}" rx="{corner:.1f}" '
                f'fill="hsl({hue + 35 * column} 55% 82%)"/>'
            )
    return _svg(width, height, marks)


def _geometry(rng: Random, width: float, height: float) -> str:
    """A polygon in a circle, with construction lines, as in an exam paper."""
    radius, sides = 0.44 * min(width, height), rng.randint(3, 6)
    centre, start = (width / 2, height / 2), rng.uniform(0, 2 * pi)
    turns = (start + 2 * pi * (side + rng.uniform(-0.25, 0.25)) / sides for side in range(sides))
    corners = [(centre[0] + radius * cos(turn), centre[1] + radius * sin(turn)) for turn in turns]
    fill = rng.choice(("none", "none", "#e4e4e4", f"hsl({rng.randrange(360)} 60% 88%)"))
    marks = _line([*corners, corners[0]], f'fill="{fill}"')
    if rng.random() < 0.6:
        marks += f'<circle cx="{centre[0]:g}" cy="{centre[1]:g}" r="{radius:.1f}"/>'
    for index in rng.sample(range(sides), rng.randint(1, 3)):
        (x, y), (next_x, next_y) = corners[index - 1], corners[index - 2]
        foot = rng.choice((centre, ((x + next_x) / 2, (y + next_y) / 2)))
        marks += _line([corners[index], foot], rng.choice(("", 'stroke-dasharray="4 3"')))
    for x, y in corners:
        marks += f'<circle cx="{x:.1f}" cy="{y:.1f}" r="1.5" fill="#222"/>'
    return _svg(width, height, marks)


def _line(points: list[Point], attributes: str = "") -> str:
    return f'<polyline points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}" {attributes}/>'


def _svg(width: float, height: float, marks: str) -> str:
    return (
        f'<svg width="{width:g}" height="{height:g}" style="display:block;background:#fff" '
        f'fill="none" stroke="#222" stroke-width="1.2">{marks}</svg>'
    )
