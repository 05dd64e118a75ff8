"""A training run, and what its checkpoint holds beside the model's own files."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from pagemill.engine import s3
from pagemill.engine.recipe import Student
from pagemill.engine.release import Manifest
from pagemill.engine.s3_path import Location
from pagemill.engine.store import Store, chunks
from pagemill.engine.training import Training

RECORD = "training.json"  # written last, so it marks a finished run
RESUME = "resume.pt"
LOGS = "tensorboard"


@dataclass(frozen=True)
class Upload:
    """Where a run is kept that trains in a scratch folder, because its place is on S3."""

    store: Store
    draft: str  # for what it resumes from
    final: str

    def restore(self, out: Path) -> None:
        for name, _, _ in self.store.listing(self.draft):
            (path := out / Path(name).relative_to(self.draft)).parent.mkdir(exist_ok=True)
            # In one request, since another run may replace it meanwhile, or finish and delete it.
            try:
                with path.open("wb") as file:
                    s3.download(self.store.url(name), file)
            except FileNotFoundError:
                path.unlink()

    def save(self, out: Path) -> None:
        for path in [*out.glob(f"{LOGS}/*"), out / RESUME]:
            self.store.replace(f"{self.draft}/{path.relative_to(out).as_posix()}", chunks(path))

    def finish(self, out: Path) -> None:
        with self.store.create_folder(self.final) as folder:
            for path in out.glob("[!.]*"):
                shutil.move(path, folder)
        self.store.delete([name for name, _, _ in self.store.listing(self.draft)])


@dataclass(frozen=True)
class TrainingJob:
    id: str  # a digest of all that decides the weights
    store: Store
    manifest: Manifest
    start: str  # the model or checkpoint to train further
    weights: Path  # its files
    student: Student
    training: Training
    seed: int
    out: Path
    # For workers that may share no folder with the driver. They replace `weights` and `out`.
    find_weights: Callable[[], Path] | None = None
    upload: Upload | None = None


class Step(BaseModel):
    loss: float  # for each supervised token
    samples: int
    supervised_tokens: int
    batch_tokens: int = 0  # all that the model read, with images and padding
    padding_tokens: int = 0
    gradient_norm: float = 0.0  # before clipping
    seconds: float = 0.0
    metrics: dict[str, float] = {}  # a method's own, as means over the step


class Checkpoint(BaseModel):
    id: str
    release: str
    start: str
    device: str
    workers: int = 1
    trained_parameters: int
    frozen_parameters: int
    steps: list[Step]

    @property
    def padding(self) -> float:
        read = sum(step.batch_tokens for step in self.steps)
        return sum(step.padding_tokens for step in self.steps) / max(read, 1)


def checkpoint_folder(checkpoint: str) -> str:
    return f"checkpoints/{checkpoint}"


def read_record(folder: Location) -> Checkpoint:
    return Checkpoint.model_validate_json((folder / RECORD).read_bytes())


def read_checkpoint(store: Store, checkpoint: str) -> Checkpoint:
    return read_record(store.locate(checkpoint_folder(checkpoint)))
