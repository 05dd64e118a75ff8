"""Runs a vision-language model in this process: an expert, or the student."""

from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

_STEPS_BETWEEN_CHECKS = 32


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def load_processor(path: Path, options: Mapping[str, Any]) -> Any:
    return transformers.AutoProcessor.from_pretrained(path, padding_side="left", **options)


def load_model(path: Path, dtype: torch.dtype) -> Any:
    model: Any = transformers.AutoModelForImageTextToText.from_pretrained(path, dtype=dtype)
    return model.to(device())


def load_for_reading(path: Path) -> Any:
    if device().type == "cuda":
        return load_model(path, torch.bfloat16).eval()
    model = load_model(path, torch.float32).eval()
    if "fbgemm" in torch.backends.quantized.supported_engines:
        for module in [*model.get_decoder().modules(), model.get_output_embeddings()]:
            if isinstance(module, torch.nn.Linear):
                _store_in_half(module)
    return model


def _store_in_half(layer: torch.nn.Linear) -> None:
    """On a CPU, decoding waits on memory: 16-bit weights with 32-bit arithmetic halve the wait."""
    packed = torch.ops.quantized.linear_prepack_fp16(layer.weight.detach(), layer.bias)
    layer.weight = torch.nn.Parameter(torch.empty(0), requires_grad=False)
    layer.forward = lambda input: torch.ops.quantized.linear_dynamic_fp16(input, packed)  # type: ignore[method-assign]


def conversation(prompt: str) -> list[dict[str, Any]]:
    return [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}]


def encode_prompts(processor: Any, images: Sequence[bytes], prompts: Sequence[str]) -> Any:
    texts = [
        processor.apply_chat_template(conversation(prompt), add_generation_prompt=True)
        for prompt in prompts
    ]
    opened = [[Image.open(BytesIO(image)).convert("RGB")] for image in images]
    return processor(text=texts, images=opened, padding=True, return_tensors="pt")


def generate(
    model: Any,
    processor: Any,
    images: Sequence[bytes],
    prompts: Sequence[str],
    *,
    max_tokens: int,
    keep_special_tokens: bool,
    is_looping: Callable[[str], bool],
    note: Callable[[str], None],
) -> list[tuple[str, str]]:
    """Greedy replies, each with the reason that it stopped. A loop is cut short."""
    inputs = encode_prompts(processor, images, prompts).to(model.device)
    start = inputs["input_ids"].shape[1]
    ends = torch.tensor(model.generation_config.eos_token_id, device=model.device)
    looped: dict[int, int] = {}

    def decode(tokens: torch.Tensor) -> str:
        return str(processor.decode(tokens, skip_special_tokens=not keep_special_tokens))

    def watch(sequences: torch.Tensor, scores: object, **_: object) -> torch.Tensor:
        made = sequences.shape[1] - start
        if made % _STEPS_BETWEEN_CHECKS == 0:
            note(f"token {made}")
            for row, tokens in enumerate(sequences[:, start:]):
                writing = row not in looped and not torch.isin(tokens, ends).any()
                if writing and is_looping(decode(tokens)):
                    looped[row] = made
        return torch.tensor([row in looped for row in range(len(images))], device=model.device)

    note("looking at the images")
    with torch.inference_mode():
        sequences = model.generate(
            **inputs,
            max_new_tokens=max_tokens,
            do_sample=False,
            use_cache=True,  # granite-docling's own setting is off, which is twelve times slower
            stopping_criteria=[watch],
        )
    replies = []
    for row, tokens in enumerate(sequences[:, start:]):
        if row in looped:
            replies.append((decode(tokens[: looped[row]]), "repetition"))
        elif len(found := torch.isin(tokens, ends).nonzero()):
            replies.append((decode(tokens[: found[0]]), "stop"))
        else:
            replies.append((decode(tokens), "length"))
    return replies
