import numpy as np
import pytest
import torch

from pagemill.engine.errors import Rejected
from pagemill.engine.images import encode_png
from pagemill.engine.recipe import Student
from pagemill.models import vlm
from pagemill.models.encoding import Encoder
from pagemill.models.kv_cache import growing_cache

IMAGE = encode_png(np.random.default_rng(0).integers(0, 255, (60, 200, 3), np.uint8))


@pytest.fixture(scope="module")
def encoder(tiny_student):
    return Encoder(tiny_student, Student(model="tiny", max_tokens=300))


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
        encoder.tokens((512, 512), "Read.", "word " * 250)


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
    packed.generation_config.cache_implementation = "dynamic"  # as some models are saved
    replies = read(packed, lambda text: False)
    assert replies == read(vlm.load_model(tiny_student, torch.float32), lambda text: False)
    assert [stop for _, stop in replies] == ["length", "length"]
    for (cut, stop), (whole, _) in zip(read(packed, lambda text: True), replies, strict=True):
        assert stop == "repetition" and len(cut) < len(whole)


def test_the_growing_cache_gives_the_logits_of_the_plain_one(encoder, tiny_student):
    model = vlm.load_model(tiny_student, torch.float32)
    inputs = vlm.encode_prompts(encoder.processor, [IMAGE, IMAGE], ["Read.", "Read this one."])

    def logits(**options):
        past_a_copy = {"min_new_tokens": 270, "max_new_tokens": 270, "do_sample": False}
        asked = {"return_dict_in_generate": True, "output_logits": True, "use_cache": True}
        return torch.stack(model.generate(**inputs, **past_a_copy, **asked, **options).logits)

    torch.testing.assert_close(logits(cache=growing_cache(model)), logits())
