"""Asks a served language model for false labels, through the experts' client."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from pagemill.engine.errors import Rejected
from pagemill.engine.identity import seed_of
from pagemill.engine.judging.guided import guided_label, guiding_prompts
from pagemill.engine.judging.labels import Label
from pagemill.engine.judging.perturb import Variant
from pagemill.engine.judging.settings import Guide
from pagemill.models.client import open_client
from pagemill.models.questions import Question, Reply
from pagemill.models.served import together


def guided_variants(
    guide: Guide,
    truths: Sequence[tuple[Label, bytes]],
    seed: int,
    count: int,
    dropped: Counter[str] | None = None,
) -> list[list[Variant]]:
    """Up to `count` for each true label and its original, still to be `checked` on their pixels.

    A useless reply is counted in `dropped`, by its reason. Raises `Outage` or `UserError`.
    """
    asked = [
        (number, _question(guide, prompt, original))
        for number, (truth, original) in enumerate(truths)
        for prompt in guiding_prompts(truth, seed_of(seed, repr(truth)), count)
    ]
    replies = asyncio.run(_ask_all(guide, [question for _, question in asked]))
    variants: list[list[Variant]] = [[] for _ in truths]
    for (number, _), reply in zip(asked, replies, strict=True):
        try:
            variant = Variant("guided", guided_label(truths[number][0], *reply))
            if variant in variants[number]:
                raise Rejected("duplicate")
            variants[number].append(variant)
        except Rejected as why:
            if dropped is not None:
                dropped[why.reason] += 1
    return variants


def _question(guide: Guide, prompt: str, original: bytes) -> Question:
    # A model that reads only text refuses any message with an image, so its own takes that place.
    words_only = {} if guide.sees_images else {"messages": [{"role": "user", "content": prompt}]}
    return Question(original, prompt, options={**guide.options, **words_only})


async def _ask_all(guide: Guide, questions: Sequence[Question]) -> list[Reply]:
    replies: dict[int, Reply] = {}
    waiting = iter(enumerate(questions))
    async with open_client(guide.expert) as client:

        async def ask() -> None:
            for number, question in waiting:
                replies[number] = await client.ask(question)

        await together(ask() for _ in range(guide.concurrency * len(client.replicas.all)))
    return [replies[number] for number in range(len(questions))]
