"""The text-only readers. Each returns its raw reply, which `engine.formats.ocr` parses."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from typing import Any

from pagemill.engine.errors import Outage
from pagemill.engine.images import decode
from pagemill.engine.system import Missing


def tesseract_version() -> str:
    return _tesseract("--version").partition("\n")[0]


def require_tesseract(languages: str) -> None:
    """`languages` are joined by +, as Tesseract takes them."""
    wanted = set(languages.split("+"))
    found = shutil.which("tesseract")
    if lacking := sorted(wanted - set(_tesseract("--list-langs").split() if found else ())):
        packs = [f"tesseract-ocr-{name.replace('_', '-').lower()}" for name in lacking]
        raise Missing(
            f"Tesseract lacks {', '.join(lacking)}" if found else "Tesseract was not found",
            apt=["tesseract-ocr", *packs],
            brew=["tesseract", *["tesseract-lang"] * bool(set(lacking) - {"eng", "osd"})],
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
