"""Asks the self-judge, on a server or in this process, and takes the odds of its decision."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from pagemill.engine.errors import UserError
from pagemill.engine.experts import Expert
from pagemill.engine.judging.answers import NO, YES
from pagemill.engine.judging.settings import SelfJudge
from pagemill.models.client import open_client
from pagemill.models.completions import first_token_odds, parse_completion
from pagemill.models.questions import Question
from pagemill.models.weights import fetch_weights

_RIVALS = 5  # first tokens whose probabilities are read


class Answer(NamedTuple):
    reply: str
    stop: str
    yes: float
    no: float


Ask = Callable[[Sequence[bytes], Sequence[str]], list[Answer]]


def as_server(judge: SelfJudge) -> Expert:
    """For the client, which is the experts'."""
    shared = {"model", "url", "api_key_env", "concurrency", "max_tokens"}
    return Expert(adapter="markdown", **judge.model_dump(include=shared))


def request_settings(judge: SelfJudge) -> dict[str, object]:
    """All that shapes its answer to a given picture and prompt. A server's address does not."""
    if judge.url:
        return judge.model_dump(include={"model", "revision", "max_tokens"})
    weights = fetch_weights(judge.model, judge.revision)
    return judge.model_dump(include={"processor", "max_tokens"}) | {"model": weights.revision}


@contextmanager
def open_self_judge(judge: SelfJudge) -> Iterator[Ask]:
    def served(images: Sequence[bytes], prompts: Sequence[str]) -> list[Answer]:
        return asyncio.run(_ask_server(judge, images, prompts))

    yield served if judge.url else _load(judge)


def _answer(reply: str, stop: str, odds: Mapping[str, float]) -> Answer:
    yes, no = (
        min(1.0, sum(p for token, p in odds.items() if token.strip().capitalize() == word))
        for word in (YES, NO)
    )
    return Answer(reply, stop, yes, no)


async def _ask_server(
    judge: SelfJudge, images: Sequence[bytes], prompts: Sequence[str]
) -> list[Answer]:
    options = {"logprobs": True, "top_logprobs": _RIVALS}
    async with open_client(as_server(judge)) as client:
        ask = partial(client.ask, raw=True)
        asked = zip(images, prompts, strict=True)
        sent = await asyncio.gather(*(ask(Question(*each, options=options)) for each in asked))
    answers = []
    for body, stop in sent:
        reply = "" if stop == "refused" else parse_completion(body.encode()).text
        odds = first_token_odds(body.encode()) if reply.strip() else {}
        if odds is None:
            raise UserError(
                f"the server of {judge.model} gives no logprobs, from which the self-judge's "
                "confidence is read; serve it with vLLM"
            )
        answers.append(_answer(reply, stop, odds))
    return answers


def _load(judge: SelfJudge) -> Ask:
    from pagemill.models import vlm  # torch takes seconds to import

    path = fetch_weights(judge.model, judge.revision).path
    model, processor = vlm.load_for_reading(path), vlm.load_processor(path, judge.processor)

    def ask(images: Sequence[bytes], prompts: Sequence[str]) -> list[Answer]:
        first: list[Any] = []

        def keep(_: object, __: object, output: Any) -> None:
            if not first:
                first.extend(output.logits[:, -1].float().softmax(-1).topk(_RIVALS))

        with model.register_forward_hook(keep):
            replies = vlm.generate(
                model,
                processor,
                images,
                prompts,
                max_tokens=judge.max_tokens,
                keep_special_tokens=False,
                is_looping=lambda _: False,
                note=lambda _: None,
            )
        return [
            _answer(
                reply, stop, dict(zip(map(processor.decode, tokens), odds.tolist(), strict=True))
            )
            for (reply, stop), odds, tokens in zip(replies, first[0], first[1], strict=True)
        ]

    return ask
