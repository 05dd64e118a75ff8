"""A model's vision encoder, aligner and language model, and which of their weights learn."""

import re
from pathlib import Path
from typing import Any

import torch

from pagemill.engine.errors import UserError
from pagemill.engine.training import PARTS, Part, Training
from pagemill.models.vlm import load_model

# Qwen and its relatives keep the aligner inside the vision encoder.
_INNER_ALIGNER = re.compile(r"merger|projector|connector|aligner|resampler")


def part_of_each(model: Any) -> dict[str, Part]:
    """By the parameter's name. What is neither encoder nor language model lies between them."""

    def held_by(*modules: Any) -> set[int]:
        # Where it finds no such module, transformers answers with the whole model.
        found = [each for each in modules if each not in (None, model, model.base_model)]
        return {id(parameter) for module in found for parameter in module.parameters()}

    vision = held_by(model.get_encoder("image"))
    language = held_by(model.get_decoder(), model.get_output_embeddings())
    parts: dict[str, Part] = {}
    for name, parameter in model.named_parameters():
        if id(parameter) in language:
            parts[name] = "language"
        elif id(parameter) in vision:
            parts[name] = "aligner" if _INNER_ALIGNER.search(name) else "vision"
        else:  # an encoder under a name that transformers does not know must not pass as aligner
            parts[name] = "aligner" if vision else "vision"
    return parts


def load_for_training(path: Path, training: Training) -> Any:
    """The model with its frozen parts frozen, and with its adapters if it trains by LoRA."""
    # Updates of a small learning rate vanish in 16-bit weights.
    model = load_model(path, torch.float32).train()
    parts = part_of_each(model)
    for setting in ("freeze", "learning_rates"):
        if missing := set(getattr(training, setting)) - set(parts.values()):
            kind = type(model).__name__
            raise UserError(f"{setting}: found no {min(missing)} weights in {kind}; leave it out")
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(parts[name] not in training.freeze)
    if training.lora:
        _add_adapters(model, training, parts)
    if training.gradient_checkpointing and model.supports_gradient_checkpointing:
        model.activation_checkpointing_enable({"use_reentrant": False})
        # Its hooks would send the backward pass through a frozen encoder.
        model.disable_input_require_grads()
    return model


def _add_adapters(model: Any, training: Training, parts: dict[str, Part]) -> None:
    from peft import LoraConfig, LoraModel  # slow to import

    assert training.lora
    targets = [
        name
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear)
        and module is not model.get_output_embeddings()
        and module.weight.requires_grad
        and parts[f"{name}.weight"] != "aligner"
    ]
    aligner = [
        parameter
        for name, parameter in model.named_parameters()
        if parts[name] == "aligner" and parameter.requires_grad
    ]
    if not targets:
        raise UserError("lora: only the aligner learns, and it learns in full; leave lora out")
    rank = training.lora.rank
    config = LoraConfig(
        r=rank,
        lora_alpha=training.lora.alpha or 2 * rank,  # type: ignore[arg-type]
        lora_dropout=training.lora.dropout,
        target_modules=targets,
    )
    # The adapters go in in place, so the model keeps its own class and methods.
    tuner = LoraModel(model, config, "default")
    object.__setattr__(model, "merge_adapters", tuner.merge_and_unload)
    model.train()
    for parameter in aligner:  # it is small, and in a new assembly it is random
        parameter.requires_grad_(True)


def parameter_groups(model: Any, training: Training) -> list[dict[str, Any]]:
    """For the optimiser. Biases and norms take no weight decay."""
    parts = part_of_each(model)
    learning = [
        (parts[name], each) for name, each in model.named_parameters() if each.requires_grad
    ]
    groups = [
        {
            "part": part,
            "params": [each for its, each in learning if its == part and (each.ndim > 1) == matrix],
            "peak": training.learning_rates.get(part, training.learning_rate),
            "weight_decay": training.weight_decay * matrix,
        }
        for part in PARTS
        for matrix in (True, False)
    ]
    return [group for group in groups if group["params"]]


def save_model(model: Any, folder: Path) -> None:
    """As plain weights, with any adapters merged in for good."""
    if merge := model.__dict__.pop("merge_adapters", None):
        merge()
    model.save_pretrained(folder)
