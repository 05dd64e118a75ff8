"""Runs a vision-language model in this process: an expert, or the student."""

import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from pagemill.engine.errors import UserError
from pagemill.models.kv_cache import growing_cache

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

_STEPS_BETWEEN_CHECKS = 32
_VIDEO = "video_preprocessor_config.json"


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def load_processor(path: Path, options: Mapping[str, Any]) -> Any:
    config = _read_config(path)
    try:
        kind: Any = transformers.PROCESSOR_MAPPING.get(type(config), None)
        filming = kind is not None and "video_processor" in kind.get_attributes()
        loader = without_video(kind) if filming else transformers.AutoProcessor
        return loader.from_pretrained(path, padding_side="left", **options)
    except ImportError as error:
        needs = " ".join(str(error).split()).partition(". ")[0]
        raise UserError(f"cannot load the processor of {path} ({needs}); install that") from None


def without_video(kind: Any) -> Any:
    """A video processor needs torchvision, which must be built for the installed torch."""
    attributes = [name for name in kind.get_attributes() if name != "video_processor"]
    return type(kind.__name__, (kind,), {"get_attributes": classmethod(lambda _: attributes)})


def save_processor(processor: Any, source: Path, folder: Path) -> None:
    """With the video settings of `source`, since transformers and vLLM load those too."""
    processor.save_pretrained(folder)
    processor.image_processor.save_pretrained(folder)  # the file that older versions read
    if (source / _VIDEO).exists():
        shutil.copyfile(source / _VIDEO, folder / _VIDEO)
    elif (nested := source / "processor_config.json").exists() and (
        video := json.loads(nested.read_bytes()).get("video_processor")
    ):
        (folder / _VIDEO).write_text(json.dumps(video))


def _read_config(path: Path) -> Any:
    try:
        if json.loads((path / "config.json").read_bytes()).get("model_type") == "navidc":
            import_module("pagemill.models.assembly")  # which makes it known to transformers
        config = transformers.AutoConfig.from_pretrained(path, trust_remote_code=False)
    except ValueError:
        fix = "name a model whose architecture is part of transformers"
        raise UserError(f"transformers cannot read {path / 'config.json'}; {fix}") from None
    if type(config) not in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        raise UserError(f"{path} is a {config.model_type} model; name one that reads images")
    return config


def load_model(path: Path, dtype: torch.dtype) -> Any:
    _read_config(path)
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
            cache=growing_cache(model),
            cache_implementation=None,  # a model's own choice would be refused beside a cache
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
