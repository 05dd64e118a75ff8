"""The gradient of a batch's summed loss (WeVisDoc eq. 1-2), with logits only at its targets."""

from collections.abc import Callable
from typing import Any

import torch

from pagemill.models.feed import Batch

# Logits held at once. A 16,000-token page would otherwise take 10 GB, three times over.
_LOGITS = {"cuda": 1 << 28, "cpu": 1 << 23}

Backward = Callable[[Any, Batch, float], torch.Tensor]
"""Adds the scaled gradient of a batch's summed loss to the model's, and returns that sum."""


def mixed_precision(model: Any) -> torch.autocast:
    """bfloat16 arithmetic, on a GPU that has it."""
    kind = model.device.type
    able = kind == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(kind, torch.bfloat16, enabled=able)


def choose_backward(model: Any) -> Backward:
    """Some models scale or cap their logits after the head, and must take the loss as a whole."""
    head = model.get_output_embeddings()
    if type(head) is not torch.nn.Linear or head.bias is not None:
        return backward_whole
    planted = torch.linspace(-50, 50, head.out_features, device=model.device).view(1, 1, -1)
    with torch.no_grad(), head.register_forward_hook(lambda *_: planted.clone()):
        token = torch.zeros(1, 1, dtype=torch.long, device=model.device)
        logits = model(input_ids=token, use_cache=False).logits
    return backward_in_chunks if torch.equal(logits, planted) else backward_whole


def _forward(model: Any, batch: Batch, to_head: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """`to_head` is given the hidden states that carry loss, and returns those to make logits of."""
    inputs = {name: value.to(model.device) for name, value in batch.inputs.items()}
    predicts = batch.predicts.to(model.device)
    hook = model.get_output_embeddings().register_forward_pre_hook(
        lambda _, given: to_head(given[0][predicts])[None]
    )
    with hook, mixed_precision(model):
        return model(**inputs, use_cache=False).logits[0]


def supervised_logits(model: Any, batch: Batch) -> Any:
    return _forward(model, batch, lambda hidden: hidden)


def backward_whole(model: Any, batch: Batch, scale: float) -> torch.Tensor:
    logits = supervised_logits(model, batch).float()
    loss = torch.nn.functional.cross_entropy(logits, batch.labels.to(model.device), reduction="sum")
    (loss * scale).backward()
    return loss.detach()


def backward_in_chunks(model: Any, batch: Batch, scale: float) -> torch.Tensor:
    """The logits' gradient is softmax minus one-hot, so each chunk is used once and dropped."""
    kept = []

    def keep(hidden: torch.Tensor) -> torch.Tensor:
        kept.append(hidden)
        return hidden[:0]

    _forward(model, batch, keep)
    (hidden,), weight = kept, model.get_output_embeddings().weight
    if weight.requires_grad and weight.grad is None:
        weight.grad = torch.zeros_like(weight)
    size = max(1, _LOGITS[model.device.type] // len(weight))
    loss, gradients = torch.zeros((), device=model.device), []
    with torch.no_grad():
        with mixed_precision(model):
            low = (hidden[:0] @ weight[:0].T).dtype
        matrix, labels = weight.to(low), batch.labels.to(model.device)[:, None]
        for states, wanted in zip(hidden.to(low).split(size), labels.split(size), strict=True):
            logits = (states @ matrix.T).float()
            torch.log_softmax(logits, 1, out=logits)
            loss -= logits.gather(1, wanted).sum()
            minus_one = logits.new_full(wanted.shape, -1)
            errors = logits.exp_().scatter_add_(1, wanted, minus_one).to(low)
            gradients.append(errors @ matrix)
            if not weight.requires_grad:
                continue
            if low == weight.dtype:
                weight.grad.addmm_(errors.T, states, alpha=scale)
            else:
                weight.grad.add_(errors.T @ states, alpha=scale)
    hidden.backward(torch.cat(gradients).to(hidden.dtype) * scale)
    return loss
