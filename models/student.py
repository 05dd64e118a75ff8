"""The student as the stages need it. Only a worker that opens it pays for importing torch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from huggingface_hub import cached_assets_path

from pagemill.engine.identity import digest
from pagemill.engine.recipe import Student
from pagemill.engine.store import Store
from pagemill.models.weights import Weights, fetch_weights

if TYPE_CHECKING:
    from pagemill.models.encoding import Encoder

Predict = Callable[[Sequence[bytes], Sequence[str]], list[tuple[str, str]]]
"""Images and prompts to replies, each with the reason that it stopped."""


def student_weights(student: Student) -> Weights:
    weights = fetch_weights(student.model, student.revision)
    if not student.vision:
        return weights
    vision = fetch_weights(student.vision, None)
    revision = digest("navidc", weights.revision, vision.revision)
    cache = Store(cached_assets_path("pagemill", "navidc"))
    if not cache.exists(revision):
        from pagemill.models.assembly import assemble

        with cache.create_folder(revision) as folder:
            assemble(vision, weights, folder)
    return Weights(weights.name, cache.fetch(revision), revision)


def student_settings(student: Student) -> dict[str, object]:
    """All that shapes the student's tokens, without the place where its files are."""
    settings = student.model_dump(exclude={"model", "vision"})
    return settings | {"revision": student_weights(student).revision}


@contextmanager
def open_encoder(path: Path, student: Student) -> Iterator["Encoder"]:
    from pagemill.models.encoding import Encoder

    yield Encoder(path, student)


@contextmanager
def open_student(
    path: Path, student: Student, max_tokens: int, note: Callable[[str], None]
) -> Iterator[Predict]:
    from pagemill.models import vlm

    model, processor = vlm.load_for_reading(path), vlm.load_processor(path, student.processor)
    yield lambda images, prompts: vlm.generate(
        model,
        processor,
        images,
        prompts,
        max_tokens=max_tokens,
        keep_special_tokens=False,
        is_looping=_answer_loops,
        note=note,
    )


def _answer_loops(reply: str) -> bool:
    """A large table's skeleton repeats itself by right."""
    from pagemill.engine.consensus.ballots import loops  # which the trainer need not install

    thinking = reply.lstrip().startswith("<think>")
    return loops(reply.partition("</think>")[2] if thinking else reply)
