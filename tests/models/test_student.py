import copy

import numpy as np
import pytest
import torch

from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.images import encode_png
from pagemill.engine.recipe import Student
from pagemill.models import vlm
from pagemill.models.encoding import Encoder
from pagemill.models.sft import accumulate

IMAGE = encode_png(np.random.default_rng(0).integers(0, 255, (60, 200, 3), np.uint8))


@pytest.fixture(scope="module")
def encoder(tiny_student):
    return Encoder(tiny_student, Student(model="tiny", max_tokens=300))


def row(encoder, target):
    tokens = len(encoder.supervised(target))
    return {
        "image": {"bytes": IMAGE},
        "prompt": "Read.",
        "target": target,
        "supervised_tokens": tokens,
    }


def test_the_input_is_the_models_own_conversation_and_only_the_answer_is_supervised(encoder):
    inputs, labels = encoder.encode(IMAGE, "Read.", "# Harbour dues")
    decode = encoder.processor.decode
    assert decode(labels) == " # Harbour dues<end_of_utterance>"
    assert decode(inputs["input_ids"][0]).endswith(
        "Read.<end_of_utterance>\nAssistant:" + decode(labels)
    )
    assert inputs["attention_mask"].shape == inputs["input_ids"].shape


def test_a_document_that_names_special_tokens_stays_text(encoder):
    tokens = encoder.supervised("the <image> tag, then <end_of_utterance> and <row_1_col_1>")
    assert not set(tokens[:-1]) & set(encoder.processor.tokenizer.added_tokens_decoder)


def test_image_tokens_count_towards_the_limit(encoder):
    assert len(encoder.supervised("word " * 250)) < 300
    with pytest.raises(Rejected, match="too_long"):
        encoder.count(IMAGE, "Read.", "word " * 250)


def test_the_loss_is_per_token_across_samples_of_unequal_length(encoder, tiny_student):
    model = vlm.load_model(tiny_student, torch.float32)
    reference = copy.deepcopy(model)
    rows = [row(encoder, "short"), row(encoder, "a much longer target " * 9)]
    step = accumulate(model, encoder, rows)

    # One padded batch, with the loss as transformers itself takes it.
    encoded = [encoder.encode(IMAGE, "Read.", each["target"]) for each in rows]
    width = max(inputs["input_ids"].shape[1] for inputs, _ in encoded)
    ids, labels = torch.zeros(2, width, dtype=torch.long), torch.full((2, width), -100)
    for n, (inputs, target) in enumerate(encoded):
        length = inputs["input_ids"].shape[1]
        ids[n, :length], labels[n, length - len(target) : length] = inputs["input_ids"][0], target
    pixels = torch.cat([inputs["pixel_values"] for inputs, _ in encoded])
    batch = {"input_ids": ids, "pixel_values": pixels, "labels": labels}
    loss = reference(**{name: value.to(reference.device) for name, value in batch.items()}).loss
    loss.backward()

    assert step.loss == pytest.approx(loss.item(), rel=1e-4)
    for ours, theirs in zip(model.parameters(), reference.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-3, atol=1e-6)


def test_a_release_counted_with_another_tokenizer_is_refused(encoder, tiny_student):
    miscounted = row(encoder, "short") | {"supervised_tokens": 40}
    with pytest.raises(UserError, match="another tokenizer"):
        accumulate(vlm.load_model(tiny_student, torch.float32), encoder, [miscounted])


def test_packed_weights_read_as_plain_ones_do_and_loops_are_cut(encoder, tiny_student):
    def read(model, is_looping):
        return vlm.generate(
            model,
            encoder.processor,
            [IMAGE, IMAGE],
            ["Read.", "Read this longer prompt."],
            max_tokens=40,
            keep_special_tokens=True,
            is_looping=is_looping,
            note=lambda text: None,
        )

    packed = vlm.load_for_reading(tiny_student)
    replies = read(packed, lambda text: False)
    assert replies == read(vlm.load_model(tiny_student, torch.float32), lambda text: False)
    assert [stop for _, stop in replies] == ["length", "length"]
    for (cut, stop), (whole, _) in zip(read(packed, lambda text: True), replies, strict=True):
        assert stop == "repetition" and len(cut) < len(whole)
