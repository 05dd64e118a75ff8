"""The folder in which the experiment works. Whatever is finished there is never done again."""

import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl
import torch

from benchmarks.experiment.setup import Setup
from benchmarks.experiment.student import new_student
from pagemill.engine.recipe import Student
from pagemill.engine.store import Store
from pagemill.models.encoding import Encoder, followed_by
from pagemill.models.vlm import encode_prompts

AT_ONCE = 500  # crops that are encoded or read together


class CachingEncoder(Encoder):
    """Encoding a crop alone costs as much as learning from it, and many runs replay each."""

    def __init__(self, path: Path, student: Student) -> None:
        super().__init__(path, student)
        self._prompts: dict[bytes, dict[str, torch.Tensor]] = {}  # by image; the words never vary

    def prepare(self, crops: pl.DataFrame) -> None:
        new = crops.filter([image not in self._prompts for image in crops["image"]]).unique("id")
        for some in new.iter_slices(AT_ONCE):
            images = some["image"].to_list()
            inputs = encode_prompts(self.processor, images, some["prompt"].to_list())
            for n, image in enumerate(images):
                self._prompts[image] = {name: rows[n : n + 1] for name, rows in inputs.items()}

    def encode(self, image: bytes, prompt: str, target: str) -> tuple[Any, torch.Tensor]:
        labels = torch.tensor(self.supervised(target))
        return followed_by(self._prompts[image], labels), labels


class Bench:
    def __init__(self, folder: Path, setup: Setup) -> None:
        self.folder, self.store, self.setup = folder, Store(folder), setup
        if not self.store.exists("untrained"):
            with self.store.create_folder("untrained") as draft:
                new_student(draft)
        self.untrained = folder / "untrained"
        self.student = Student(model=str(self.untrained))
        self.encoder = CachingEncoder(self.untrained, self.student)

    def table(self, name: str, make: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        name += ".parquet"
        if not self.store.exists(name):
            make().write_parquet(file := io.BytesIO())
            self.store.create(name, file.getvalue())
        return pl.read_parquet(self.store.read(name))


def say(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)
