"""The text-only readers. Each returns its raw reply, which `engine.formats.ocr` parses."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from typing import Any

from pagemill.engine.errors import Outage, UserError
from pagemill.engine.images import decode


def tesseract_version() -> str:
    return _tesseract("--version").partition("\n")[0]


def require_tesseract(languages: str) -> None:
    if not shutil.which("tesseract"):
        raise UserError(
            "Tesseract was not found: run `apt install tesseract-ocr` or `brew install tesseract`"
        )
    for name in sorted(set(languages.split("+")) - set(_tesseract("--list-langs").split())):
        raise UserError(
            f"Tesseract has no language {name}: run `apt install "
            f"tesseract-ocr-{name.replace('_', '-')}` or `brew install tesseract-lang`"
        )


def read_tesseract(image: bytes, language: str) -> str:
    return _tesseract("stdin", "stdout", "-l", language, "tsv", image=image)


def _tesseract(*arguments: str, image: bytes = b"") -> str:
    # Its OpenMP threads fight each other; pages already run in parallel.
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    done = subprocess.run(
        ["tesseract", *arguments], input=image, capture_output=True, env=environment
    )
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split())
        raise Outage(f"Tesseract failed with status {done.returncode}: {cause}")
    return done.stdout.decode(errors="replace")


def load_rapidocr() -> Callable[[bytes], str]:
    from rapidocr import RapidOCR

    reader = RapidOCR(
        params={
            "Global.log_level": "critical",
            # It must read the page as the other experts see it, not turn single lines over.
            "Global.use_cls": False,
            # Lines of one batch are padded to the longest, which costs more than batching saves.
            "Rec.rec_batch_num": 1,
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
        }
    )

    def read(image: bytes) -> str:
        found: Any = reader(decode(image))
        texts = getattr(found, "txts", None) or ()
        lines = [
            {"box": found.boxes[n].tolist(), "text": text, "score": float(found.scores[n])}
            for n, text in enumerate(texts)
        ]
        return json.dumps(lines, ensure_ascii=False)

    return read
