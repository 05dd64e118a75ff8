import shutil

import numpy as np
import pytest

from benchmarks.tiny import save_qwen
from pagemill.engine.images import encode_png
from pagemill.engine.recipe import Student
from pagemill.engine.samples.tasks import PROMPTS
from pagemill.models import encoding
from pagemill.models.encoding import Encoder

SIZES = [(200, 60), (201, 61), (60, 200), (700, 130), (130, 700), (513, 400), (30, 20)]
TILES = {"do_image_splitting": True, "size": {"longest_edge": 1000}}


def check(encoder):
    for width, height in SIZES:
        image = encode_png(np.full((height, width, 3), 200, np.uint8))
        for prompt in PROMPTS["page"], PROMPTS["seal"]:
            inputs, labels = encoder.encode(image, prompt, "<think>\n<fcel><nl>\n</think>")
            counted = encoder.tokens((width, height), prompt, "<think>\n<fcel><nl>\n</think>")
            assert counted == (len(labels), inputs["input_ids"].shape[1])


@pytest.mark.parametrize("options", [{}, TILES])
def test_a_count_by_size_is_the_trainers(tiny_student, options):
    check(Encoder(tiny_student, Student(model="tiny", processor=options)))


def test_a_count_by_patches_is_the_trainers(tmp_path):
    check(Encoder(save_qwen(tmp_path, "qwen3_vl"), Student(model="tiny")))


def test_counting_looks_at_no_sample(tiny_student, monkeypatch):
    encoder = Encoder(tiny_student, Student(model="tiny"))
    first = encoder.tokens(SIZES[0], "Read.", "dues")
    monkeypatch.delattr(encoding, "encode_prompts")
    assert {encoder.tokens(size, "Read.", "dues") for size in SIZES} == {first}


def test_the_fingerprint_survives_use_and_saving_but_not_a_new_token(tiny_student, tmp_path):
    student = Student(model="tiny")
    used = Encoder(tiny_student, student)
    check(used)
    shutil.copy(tiny_student / "config.json", tmp_path)
    used.processor.save_pretrained(tmp_path)
    assert Encoder(tmp_path, student).fingerprint == Encoder(tiny_student, student).fingerprint
    used.processor.tokenizer.add_tokens(["<fcel>"])
    assert used.fingerprint != Encoder(tmp_path, student).fingerprint
