"""Group relative policy optimisation (Shao et al., arXiv 2402.03300) with NaviDC's rewards (eq. 5).

Each step samples from the current weights and updates them once, so the policy ratio is 1 and its
clipping never acts. It is a method of the shared loop, not TRL's trainer, so that it freezes,
resumes and spreads over workers as SFT does.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from pagemill.engine.batches import Row, group_by_length, share_of
from pagemill.engine.checkpoint import Step, TrainingJob
from pagemill.engine.rewards import score
from pagemill.engine.training import Grpo
from pagemill.models.encoding import Encoder, followed_by
from pagemill.models.feed import Batch, collate, encode_row
from pagemill.models.loss import mixed_precision, supervised_logits
from pagemill.models.trainer import rank_and_workers, sum_over_workers
from pagemill.models.vlm import encode_prompts, load_model

# Every sampled token's logits are held until the backward pass.
_BATCH_TOKENS = {"cuda": 4096, "cpu": 2048}
_FIGURES = ("reward", "cut_off", "tied", "reply_tokens", "kl", "read", "padding")


@dataclass(frozen=True)
class Reply:
    tokens: list[int]  # with the end token, if it came
    ended: bool
    reward: float


def advantages(rewards: Sequence[float]) -> list[float]:
    """Standard scores within one sample's replies. Equal rewards teach nothing, and give zeros."""
    values = torch.tensor(rewards, dtype=torch.float64)
    if max(rewards) == min(rewards):
        return [0.0] * len(rewards)
    return list(((values - values.mean()) / (values.std() + 1e-4)).tolist())


def grpo(
    job: TrainingJob, model: Any, encoder: Encoder, steps: Iterator[list[Row]]
) -> Generator[Step, None, None]:
    """Divides by the tokens of the step's targets, once for each reply.

    Dividing each reply by its own length would punish a long wrong reply less than a short one.
    """
    settings = job.training.grpo
    assert settings
    with torch.random.fork_rng():  # a resumed run must draw what an unbroken one does
        reference = load_model(job.weights, model.dtype).eval() if settings.kl else None
    policy = Policy(model, encoder, settings, reference)
    batch_tokens = job.training.batch_tokens or _BATCH_TOKENS[model.device.type]
    for rows in steps:
        replies, tokens = len(rows) * settings.replies, sum(r["supervised_tokens"] for r in rows)
        totals = dict.fromkeys(_FIGURES, 0.0)
        mine = sorted(share_of(rows, *rank_and_workers()), key=lambda row: row["total_tokens"])
        for start in range(0, len(mine), settings.samples_at_once):
            some = mine[start : start + settings.samples_at_once]
            prompts = [_prompt(encoder, row) for row in some]
            groups = policy.sample(some)
            for group in groups:
                totals["reward"] += sum(reply.reward for reply in group)
                totals["cut_off"] += sum(not reply.ended for reply in group)
                totals["tied"] += len(group) * (len({reply.reward for reply in group}) == 1)
                totals["reply_tokens"] += sum(len(reply.tokens) for reply in group)
            for batch, weights in _batches(prompts, groups, batch_tokens, bool(reference)):
                totals["kl"] += policy.backward(batch, weights, 1 / (tokens * settings.replies))
                totals["read"] += batch.predicts.numel()
                totals["padding"] += batch.padding
        summed = torch.tensor(list(totals.values()), dtype=torch.float64, device=model.device)
        sum_over_workers([summed])
        totals = dict(zip(_FIGURES, summed.tolist(), strict=True))
        read, padding = int(totals.pop("read")), int(totals.pop("padding"))
        metrics = {name: total / replies for name, total in totals.items()}
        metrics["kl"] = totals["kl"] / totals["reply_tokens"]
        yield Step(
            loss=1 - metrics["reward"],  # the objective's own value says nothing of progress
            samples=len(rows),
            supervised_tokens=tokens,
            batch_tokens=read,
            padding_tokens=padding,
            metrics=metrics,
        )


def _prompt(encoder: Encoder, row: Row) -> dict[str, torch.Tensor]:
    """The row as SFT checks and encodes it, without its target."""
    inputs, labels = encode_row(encoder, row)
    shape = inputs["input_ids"].shape
    return {
        name: value[:, : -len(labels)] if value.shape == shape else value
        for name, value in inputs.items()
    }


def _batches(
    prompts: Sequence[Any], groups: Sequence[list[Reply]], batch_tokens: int, keep_all: bool
) -> Iterator[tuple[Batch, torch.Tensor]]:
    """The replies that have a gradient, with the advantage of each of their tokens."""
    alike: dict[object, list[tuple[Any, torch.Tensor, float]]] = {}
    for prompt, group in zip(prompts, groups, strict=True):
        shape = prompt["input_ids"].shape
        images = tuple(value.shape[1:] for value in prompt.values() if value.shape != shape)
        for reply, advantage in zip(group, advantages([r.reward for r in group]), strict=True):
            if advantage or keep_all:
                tokens = torch.tensor(reply.tokens)
                alike.setdefault(images, []).append(
                    (followed_by(prompt, tokens), tokens, advantage)
                )
    for replies in alike.values():
        lengths = [inputs["input_ids"].shape[1] for inputs, _, _ in replies]
        for indices in group_by_length(lengths, batch_tokens):
            chosen = [replies[index] for index in indices]
            weights = [torch.full(tokens.shape, advantage) for _, tokens, advantage in chosen]
            yield collate([(inputs, tokens) for inputs, tokens, _ in chosen]), torch.cat(weights)


class Policy:
    """The distribution that replies are drawn from, and that the gradient is taken of."""

    def __init__(self, model: Any, encoder: Encoder, settings: Grpo, reference: Any = None) -> None:
        self.model, self.encoder, self.settings = model, encoder, settings
        self.reference = reference
        # No target has a special token, and an image token in a reply would have no image.
        tokenizer = encoder.processor.tokenizer
        special = {n for n, token in tokenizer.added_tokens_decoder.items() if token.special}
        unnamed = range(len(tokenizer), model.get_output_embeddings().out_features)
        self.banned = sorted({*special, *unnamed} - set(encoder.end))

    def sample(self, rows: Sequence[Row]) -> list[list[Reply]]:
        """Scored replies to each row."""
        count, end = self.settings.replies, self.encoder.end[-1]
        asked = [row for row in rows for _ in range(count)]
        images, prompts = [row["image"]["bytes"] for row in asked], [row["prompt"] for row in asked]
        inputs = encode_prompts(self.encoder.processor, images, prompts).to(self.model.device)
        self.model.eval()
        with torch.no_grad(), mixed_precision(self.model):
            sequences = self.model.generate(
                **inputs,
                max_new_tokens=max(map(self._limit, rows)),
                do_sample=True,
                temperature=self.settings.temperature,
                # Or the checkpoint's own values would narrow the distribution.
                top_k=0,
                top_p=1.0,
                min_p=None,
                repetition_penalty=1.0,
                suppress_tokens=self.banned,
                eos_token_id=end,
                pad_token_id=end,
                use_cache=True,
            )
        self.model.train()
        drawn = sequences[:, inputs["input_ids"].shape[1] :].tolist()
        replies = [self._scored(row, tokens) for row, tokens in zip(asked, drawn, strict=True)]
        return [replies[start : start + count] for start in range(0, len(replies), count)]

    def _limit(self, row: Row) -> int:
        """A reply of twice its target's length is looping, and the rest need not wait for it."""
        room = self.encoder.max_tokens - row["total_tokens"] + row["supervised_tokens"]
        return int(min(2 * row["supervised_tokens"] + 16, room))

    def _scored(self, row: Row, tokens: list[int]) -> Reply:
        tokens, end = tokens[: self._limit(row)], self.encoder.end
        if end[-1] not in tokens:
            return Reply(tokens, ended=False, reward=0.0)
        tokens = tokens[: tokens.index(end[-1]) + 1]
        text = self.encoder.processor.tokenizer.decode(
            tokens[: -len(end)], clean_up_tokenization_spaces=False
        )
        return Reply(tokens, ended=True, reward=score(row["task"], row["target"], text))

    def log_probabilities(self, model: Any, batch: Batch) -> torch.Tensor:
        logits = supervised_logits(model, batch).float() / self.settings.temperature
        logits[:, self.banned] = -torch.inf
        labels = batch.labels.to(logits.device)
        return -torch.nn.functional.cross_entropy(logits, labels, reduction="none")

    def backward(self, batch: Batch, weights: torch.Tensor, scale: float) -> float:
        """Adds the batch's gradient to the model's, and returns its summed KL from the start."""
        ours = self.log_probabilities(self.model, batch)
        loss, divergence = -(weights.to(ours.device) * ours).sum(), ours.new_zeros(())
        if self.reference:
            with torch.no_grad():
                theirs = self.log_probabilities(self.reference, batch)
            divergence = ((theirs - ours).exp() - (theirs - ours) - 1).sum()  # Shao's eq. 4
        ((loss + self.settings.kl * divergence) * scale).backward()
        return divergence.item()
