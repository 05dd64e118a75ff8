"""A tiny Qwen3-VL learns to read numbers by SFT, then by GRPO, through `pagemill train`.

The settings were chosen on numbers drawn with the seed `DEVELOPMENT`, and then left alone.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import cv2
import numpy as np
import torch
from transformers import AutoConfig, AutoModelForImageTextToText

from benchmarks.table import PAGEMILL, Row
from benchmarks.tiny import save_qwen, write_rows
from pagemill.engine.images import encode_png
from pagemill.engine.recipe import Student
from pagemill.engine.training import Grpo
from pagemill.models import vlm
from pagemill.models.encoding import Encoder
from pagemill.models.grpo import Policy
from pagemill.rewards import score

SFT, GRPO, DEVELOPMENT, HELD_OUT = range(4)  # seeds
SAMPLES = {SFT: 4800, GRPO: 480, DEVELOPMENT: 300, HELD_OUT: 1000}
SETTINGS = {
    SFT: 'learning_rate = 2e-3\nsamples_per_step = 16\nwarmup = 0.1\ndecay = "none"',
    GRPO: "learning_rate = 2e-4\nsamples_per_step = 16\ngrpo = { samples_at_once = 16 }",
}
_RECIPE = """extends = "production"
[student]
model = "{model}"
[stage1]
gradient_checkpointing = false
batch_tokens = 4096
{settings}
"""
_ONE_THREAD = {"OMP_NUM_THREADS": "1"}  # more only wait for each other at this size
_HEIGHT, _PITCH, _MOST_DIGITS = 28, 28, 5
_FONTS = cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_COMPLEX, cv2.FONT_HERSHEY_TRIPLEX


def rows() -> Iterator[Row]:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        start = new_student(folder / "start")
        tuned = train(folder, start, SFT)
        reinforced = train(folder, tuned, GRPO)
        (untrained, _), before, after = (
            read(each, HELD_OUT) for each in (start, tuned, reinforced)
        )
    yield Row("held-out error before SFT", 100 * (1 - fmean(untrained)), "%")
    yield Row("held-out error after SFT", 100 * (1 - fmean(before[0])), "%")
    for way, old, new in zip(("greedy", "sampled"), before, after, strict=True):
        gains = [b - a for a, b in zip(old, new, strict=True)]
        yield Row(f"held-out reward before GRPO, {way}", 100 * fmean(old), "%")
        yield Row(f"held-out reward after GRPO, {way}", 100 * fmean(new), "%")
        margin = 1.96 * stdev(gains) / len(gains) ** 0.5
        yield Row(f"gain under GRPO, {way}", 100 * fmean(gains), f"± {100 * margin:.2f} points")


def new_student(folder: Path) -> Path:
    """At the usual scale of weights, or on uncentred paper, so narrow a model ignores the image."""
    config = AutoConfig.from_pretrained(save_qwen(folder, "qwen3_vl", width=64))
    for part in config, config.text_config, config.vision_config:
        part.initializer_range = 0.1
    torch.manual_seed(0)
    AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    vlm.load_processor(folder, {"image_mean": [0.88] * 3}).save_pretrained(folder)
    return folder


def samples(encoder: Encoder, seed: int) -> list[dict[str, Any]]:
    """Numbers of 3 to 5 digits on noisy paper. Held-out ones have a digit sum that 5 divides."""
    random, made = np.random.default_rng(seed), []
    size, prompt = (_PITCH * _MOST_DIGITS, _HEIGHT), "Read."  # each byte is a token
    while len(made) < SAMPLES[seed]:
        target = "".join(map(str, random.integers(0, 10, random.integers(3, _MOST_DIGITS + 1))))
        if (sum(map(int, target)) % 5 == 0) == (seed in (SFT, GRPO)):
            continue
        paper = np.full((_HEIGHT, size[0], 3), random.integers(200, 256), np.uint8)
        font, ink = int(random.choice(_FONTS)), (int(random.integers(0, 80)),) * 3
        for place, digit in enumerate(target):
            x, y = random.integers(-2, 3, 2) + np.array([_PITCH * place + 5, 22])
            cv2.putText(paper, digit, (int(x), int(y)), font, 0.8, ink, 2, cv2.LINE_AA)
        noisy = (paper + random.normal(0, 12, (*paper.shape[:2], 1))).clip(0, 255)
        tokens = encoder.tokens(size, prompt, target)
        made.append(
            {"id": f"{seed}-{len(made)}", "split": "train", "task": "text", "prompt": prompt}
            | {"target": target, "image": {"bytes": encode_png(noisy.astype(np.uint8))}}
            | {"supervised_tokens": tokens.supervised, "total_tokens": tokens.total}
        )
    return made


def train(folder: Path, model: Path, method: int) -> Path:
    encoder = Encoder(model, Student(model=str(model)))
    release = write_rows(
        folder / f"release-{method}", model, encoder, samples(encoder, method), 2000
    )
    recipe, out = folder / f"recipe-{method}.toml", folder / f"checkpoint-{method}"
    recipe.write_text(_RECIPE.format(model=model, settings=SETTINGS[method]))
    command = [PAGEMILL, "train", release, "--recipe", recipe, "--out", out]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | _ONE_THREAD)
    return out


def read(path: Path, seed: int) -> tuple[list[float], list[float]]:
    """Each sample's reward when decoded greedily, and its mean over replies drawn as GRPO draws."""
    model, encoder = vlm.load_model(path, torch.float32), Encoder(path, Student(model=str(path)))
    policy, asked = Policy(model, encoder, Grpo(replies=2)), samples(encoder, seed)
    greedy, sampled = [], []
    torch.manual_seed(seed)
    for start in range(0, len(asked), 100):
        some = asked[start : start + 100]
        replies = vlm.generate(
            model.eval(),
            encoder.processor,
            [row["image"]["bytes"] for row in some],
            [row["prompt"] for row in some],
            max_tokens=2 * _MOST_DIGITS,
            keep_special_tokens=False,
            is_looping=lambda _: False,
            note=lambda _: None,
        )
        greedy += [
            score("text", row["target"], reply) * (stop == "stop")
            for row, (reply, stop) in zip(some, replies, strict=True)
        ]
        sampled += [fmean(reply.reward for reply in group) for group in policy.sample(some)]
    return greedy, sampled
