"""What shapes an expert's replies, and the experts that run on this machine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version

from pagemill.engine.consensus.ballots import loops
from pagemill.engine.experts import WITNESS, Expert
from pagemill.engine.formats.doctags import LOCATION
from pagemill.engine.images import decode, encode_png, shrink
from pagemill.models import adapters
from pagemill.models.adapters.prompts import DOCLING_PROMPT
from pagemill.models.ocr import load_rapidocr, read_tesseract, tesseract_version
from pagemill.models.weights import fetch_weights

Read = Callable[[Sequence[bytes]], Sequence[tuple[str, str]]]
"""Each image's reply, with the reason that the model stopped."""


def runs_in_process(expert: Expert) -> bool:
    return expert.model is not None and not expert.urls


def batch_size(expert: Expert) -> int:
    """Pages in one shard, for an expert that has no server."""
    return 4 if runs_in_process(expert) else 64


def request_settings(expert: Expert) -> dict[str, object]:
    """All that shapes the expert's replies. A server's address does not."""
    if expert.adapter == "tesseract":
        return {"model": tesseract_version(), "language": expert.language}
    if expert.adapter == "rapidocr":
        return {"model": f"rapidocr {version('rapidocr')}"}
    if expert.adapter == WITNESS:
        return {"model": WITNESS}
    assert expert.model
    in_process = runs_in_process(expert)
    revision = fetch_weights(expert.model, expert.revision).revision if in_process else None
    named = {"model": revision or expert.model, "revision": revision or expert.revision}
    return named | adapters.request_settings(expert)


@contextmanager
def open_expert(expert: Expert, note: Callable[[str], None]) -> Iterator[Read]:
    if expert.adapter == "tesseract":
        yield lambda images: [(read_tesseract(each, expert.language), "stop") for each in images]
    elif expert.adapter == "rapidocr":
        read = load_rapidocr()
        yield lambda images: [(read(each), "stop") for each in images]
    else:
        yield _load_in_process(expert, note)


def _fit(images: Sequence[bytes], expert: Expert) -> list[bytes]:
    return [encode_png(shrink(decode(image), expert.longest_side)) for image in images]


def _load_in_process(expert: Expert, note: Callable[[str], None]) -> Read:
    from pagemill.models import vlm  # torch takes seconds to import

    assert expert.model
    path = fetch_weights(expert.model, expert.revision).path
    model = vlm.load_for_reading(path)
    processor = vlm.load_processor(path, {"size": {"longest_edge": expert.longest_side}})
    return lambda images: vlm.generate(
        model,
        processor,
        _fit(images, expert),
        [DOCLING_PROMPT] * len(images),
        max_tokens=expert.max_tokens,
        keep_special_tokens=True,
        is_looping=lambda reply: loops(LOCATION.sub("", reply)),
        note=note,
    )
