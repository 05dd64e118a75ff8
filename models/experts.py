"""Opens each expert as one function from page images to raw replies."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version

from pagemill.engine.consensus.ballots import loops
from pagemill.engine.experts import Expert
from pagemill.engine.formats.doctags import LOCATION
from pagemill.engine.images import decode, encode_png, shrink
from pagemill.models.client import ask_all, connect
from pagemill.models.ocr import load_rapidocr, read_tesseract, tesseract_version
from pagemill.models.weights import fetch_weights

DOCLING_PROMPT = "Convert this page to docling."

Read = Callable[[Sequence[bytes]], list[tuple[str, str]]]
"""Each image's reply, with the reason that the model stopped."""


def runs_in_process(expert: Expert) -> bool:
    return expert.model is not None and expert.url is None


def request_settings(expert: Expert) -> dict[str, object]:
    """All that shapes the expert's replies. A server's address does not."""
    if expert.adapter == "tesseract":
        return {"model": tesseract_version(), "language": expert.language}
    if expert.adapter == "rapidocr":
        return {"model": f"rapidocr {version('rapidocr')}"}
    assert expert.model
    in_process = runs_in_process(expert)
    revision = fetch_weights(expert.model, expert.revision).revision if in_process else None
    return {
        "model": revision or expert.model,
        "revision": revision or expert.revision,
        "prompt": DOCLING_PROMPT,
        "longest_side": expert.longest_side,
        "max_tokens": expert.max_tokens,
    }


@contextmanager
def open_expert(expert: Expert, note: Callable[[str], None]) -> Iterator[Read]:
    if expert.adapter == "tesseract":
        yield lambda images: [(read_tesseract(each, expert.language), "stop") for each in images]
    elif expert.adapter == "rapidocr":
        read = load_rapidocr()
        yield lambda images: [(read(each), "stop") for each in images]
    elif expert.url:
        with connect(expert) as client:
            yield lambda images: ask_all(client, expert, _fit(images, expert), DOCLING_PROMPT)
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
