"""The smallest student that learns to read the crops: a LLaVA whose tokens are characters."""

import string
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

HEIGHT, WIDTH, STRIP = 16, 64, 8  # pixels. Each upright strip of a crop is one image token
_HIDDEN, _VISION_LAYERS, _LANGUAGE_LAYERS = 64, 1, 2
_ALPHABET = string.digits + string.ascii_lowercase
_IMAGE, _START, _END = "<image>", "<start>", "<end>"
# There is one task, so the prompt's words would only cost time.
_ANSWER = "{% for turn in messages[1:] %}{{ turn.content[0].text }}" + _END + "{% endfor %}"


def new_student(folder: Path) -> Path:
    vocabulary = {token: n for n, token in enumerate([*_ALPHABET, _IMAGE, _START, _END])}
    letters = Tokenizer(models.WordLevel(vocabulary, unk_token=_START))
    letters.pre_tokenizer = pre_tokenizers.Split(Regex("."), "isolated")
    letters.decoder = decoders.Fuse()
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=letters,
        eos_token=_END,
        pad_token=_END,
        extra_special_tokens={"image_token": _IMAGE, "start_token": _START},
    )
    # At the usual scale of weights, or on uncentred paper, so narrow a model ignores the image.
    shape: dict[str, Any] = {"hidden_size": _HIDDEN, "intermediate_size": 2 * _HIDDEN}
    shape |= {"num_attention_heads": 4, "initializer_range": 0.1}
    images = hf.ViTImageProcessorPil(
        size={"height": HEIGHT, "width": WIDTH}, image_mean=[0.75] * 3, image_std=[0.25] * 3
    )
    config = hf.LlavaConfig(
        vision_config=hf.ViTConfig(
            **shape,
            num_hidden_layers=_VISION_LAYERS,
            image_size=(HEIGHT, WIDTH),
            patch_size=(HEIGHT, STRIP),
        ),
        text_config=hf.LlamaConfig(
            **shape,
            num_hidden_layers=_LANGUAGE_LAYERS,
            vocab_size=len(vocabulary),
            bos_token_id=vocabulary[_START],
            eos_token_id=vocabulary[_END],
            pad_token_id=None,
        ),
        image_token_index=vocabulary[_IMAGE],
        vision_feature_layer=-1,
    )
    torch.manual_seed(0)
    hf.LlavaForConditionalGeneration(config).save_pretrained(folder)
    # The processor counts square patches, so it is told of the strips that make up the difference.
    hf.LlavaProcessor(
        images,
        tokenizer,
        patch_size=HEIGHT,
        num_additional_image_tokens=WIDTH // STRIP - WIDTH // HEIGHT,
        chat_template=_IMAGE + _START + _ANSWER,
    ).save_pretrained(folder)
    return folder
