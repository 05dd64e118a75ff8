"""Joins a Qwen2.5-VL's vision encoder to a Qwen3 language model, through a new aligner."""

from pathlib import Path
from typing import Any

import torch
import transformers as hf

from pagemill.engine.errors import UserError
from pagemill.models.navidc import NavidcConfig, NavidcForConditionalGeneration, NavidcModel
from pagemill.models.vlm import load_processor, save_processor
from pagemill.models.weights import Weights

hf.AutoConfig.register("navidc", NavidcConfig)
hf.AutoModel.register(NavidcConfig, NavidcModel)
hf.AutoModelForImageTextToText.register(NavidcConfig, NavidcForConditionalGeneration)
hf.AutoProcessor.register(NavidcConfig, hf.Qwen2_5_VLProcessor)
NavidcConfig.register_for_auto_class()
NavidcForConditionalGeneration.register_for_auto_class("AutoModelForImageTextToText")

_MARKERS = {
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
}


def assemble(vision: Weights, language: Weights, folder: Path) -> None:
    """Saves the model, with Qwen3's tokenizer and Qwen2.5-VL's image settings and chat template."""
    seeing = _config(vision, "vision", "qwen2_5_vl")
    text = _config(language, "model", "qwen3")
    processor = load_processor(vision.path, {})
    processor.tokenizer = hf.AutoTokenizer.from_pretrained(language.path)
    known = processor.tokenizer.get_vocab()
    if missing := set(_MARKERS.values()) - set(known):
        raise UserError(f"the tokenizer of {language.name} lacks {min(missing)}; name a Qwen3")

    # Pairs of channels for time, rows and columns, in Qwen3-VL's proportion of 24, 20 and 20.
    side = text.head_dim // 2 * 5 // 16
    rope = {"mrope_section": [text.head_dim // 2 - 2 * side, side, side], "mrope_interleaved": True}
    labels = ("model_type", "architectures", "_name_or_path")
    decoder = {name: each for name, each in text.to_dict().items() if name not in labels}
    config: Any = NavidcConfig(
        vision_config=seeing.vision_config.to_dict() | {"out_hidden_size": text.hidden_size},
        text_config=decoder | {"rope_parameters": text.rope_parameters | rope},
        tie_word_embeddings=text.tie_word_embeddings,
        **{name: known[token] for name, token in _MARKERS.items()},
    )
    config.auto_map = {"AutoModel": "navidc.NavidcModel"}  # for vLLM's transformers backend
    with torch.random.fork_rng():
        torch.manual_seed(0)  # the same two models always give the same aligner
        model = NavidcForConditionalGeneration._from_config(config, dtype=torch.float32)

    encoder = hf.AutoModelForImageTextToText.from_pretrained(vision.path).get_encoder("image")
    encoder.merger = model.model.visual.merger
    model.model.visual.load_state_dict(encoder.state_dict())
    qwen3 = hf.AutoModelForCausalLM.from_pretrained(language.path)
    model.model.language_model.load_state_dict(qwen3.model.state_dict())
    model.lm_head.load_state_dict(qwen3.lm_head.state_dict())
    # A base model stops at the end of a text, and the template ends an answer with <|im_end|>.
    ends = [known["<|im_end|>"], processor.tokenizer.eos_token_id]
    model.generation_config.eos_token_id = list(dict.fromkeys(ends))
    model.generation_config.pad_token_id = processor.tokenizer.pad_token_id
    model.save_pretrained(folder)
    save_processor(processor, vision.path, folder)


def _config(weights: Weights, key: str, kind: str) -> Any:
    found = hf.PreTrainedConfig.get_config_dict(weights.path)[0].get("model_type")
    if found != kind:
        raise UserError(
            f"student.{key}: {weights.name} is a {found} model, and NaviDC's assembly needs {kind}"
            '; name one, or set vision = "" to train student.model as it is'
        )
    return hf.AutoConfig.from_pretrained(weights.path)
