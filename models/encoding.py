"""Turns a sample into the student's tokens. The budget and the trainer both count them here."""

import json
from collections.abc import Hashable
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from pagemill.engine.errors import Rejected
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Student
from pagemill.engine.samples.tasks import Tokens
from pagemill.models.vlm import conversation, encode_prompts, load_processor

_PLACEHOLDER = "\ue000"


def followed_by(prompt: Any, tokens: torch.Tensor) -> dict[str, torch.Tensor]:
    """One prompt's inputs, with an answer's tokens after them."""
    shape, answer = prompt["input_ids"].shape, tokens[None]
    tails = {"input_ids": answer, "attention_mask": torch.ones_like(answer)}
    return {  # any other per-token input marks image tokens, or none
        name: torch.cat([value, tails.get(name, torch.zeros_like(answer))], dim=1)
        if value.shape == shape
        else value
        for name, value in prompt.items()
    }


class Encoder:
    def __init__(self, path: Path, student: Student) -> None:
        self.processor = load_processor(path, student.processor)
        self.max_tokens = student.max_tokens
        self._prompt_lengths: dict[tuple[Hashable, str], int] = {}
        # What the chat template puts on either side of an answer differs from model to model.
        question = conversation("?")
        answer = {"role": "assistant", "content": [{"type": "text", "text": _PLACEHOLDER}]}
        asked = self.processor.apply_chat_template(question, add_generation_prompt=True)
        answered = self.processor.apply_chat_template([*question, answer])
        before, end = answered.split(_PLACEHOLDER)
        # Some end a prompt with more than they put before a finished answer, such as an empty
        # thought. The answer then follows the prompt directly, as it does when the model writes.
        self.lead = before.removeprefix(asked) if before.startswith(asked) else ""
        self.end: list[int] = self.processor.tokenizer.encode(
            end.rstrip(), add_special_tokens=False
        )

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides a count, which saving and fine-tuning do not change."""
        rules = json.loads(self.processor.tokenizer.backend_tokenizer.to_str())
        # Padding and truncation are state that the last call left behind.
        kept = {
            name: rules[name] for name in ("added_tokens", "normalizer", "pre_tokenizer", "model")
        }
        return digest(json.dumps(kept, sort_keys=True), self.processor.chat_template)

    def supervised(self, target: str) -> list[int]:
        """The tokens that carry loss: the target and the end token (WeVisDoc eq. 2)."""
        # A document that mentions <image> must not gain an image token.
        tokens: list[int] = self.processor.tokenizer.encode(
            self.lead + target, add_special_tokens=False, split_special_tokens=True
        )
        return tokens + self.end

    def encode(self, image: bytes, prompt: str, target: str) -> tuple[Any, torch.Tensor]:
        """The model's inputs, and the supervised tokens with which they end."""
        inputs = encode_prompts(self.processor, [image], [prompt])
        labels = torch.tensor(self.supervised(target))
        inputs.update(followed_by(inputs, labels))
        return inputs, labels

    def tokens(self, size: tuple[int, int], prompt: str, target: str) -> Tokens:
        """What `encode` would give for an image of this width and height, without its pixels."""
        key = self._image_class(size), prompt
        if key not in self._prompt_lengths:
            blank = BytesIO()
            Image.new("L", size).save(blank, "BMP")
            inputs = encode_prompts(self.processor, [blank.getvalue()], [prompt])
            self._prompt_lengths[key] = inputs["input_ids"].shape[1]
        supervised = len(self.supervised(target))
        if (total := self._prompt_lengths[key] + supervised) > self.max_tokens:
            raise Rejected("too_long", f"{total} tokens with its image, over {self.max_tokens}")
        return Tokens(supervised, total)

    def _image_class(self, size: tuple[int, int]) -> Hashable:
        """Equal for sizes that cost the same, so that the processor need see only one of them."""
        images = self.processor.image_processor
        estimate = getattr(images, "get_number_of_image_patches", None)
        patches = estimate(size[1], size[0], {}) if estimate else None
        # Qwen's tokens follow from its patches alone, but others' may also mark each row's end.
        # Idefics3 reports a grid of tiles, which for some sizes is not the one that it cuts.
        exact = isinstance(patches, int) and hasattr(images, "merge_size")
        return patches if exact or patches == (0, 0, 0) else size
