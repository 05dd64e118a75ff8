"""A training run, and what its checkpoint holds beside the model's own files."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from pagemill.engine.recipe import Student
from pagemill.engine.release import Manifest
from pagemill.engine.store import Store
from pagemill.engine.training import Training

RECORD = "training.json"  # written last, so it marks a finished run
RESUME = "resume.pt"
LOGS = "tensorboard"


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


def read_record(folder: Path) -> Checkpoint:
    return Checkpoint.model_validate_json((folder / RECORD).read_bytes())


def read_checkpoint(store: Store, checkpoint: str) -> Checkpoint:
    return read_record(store.path(checkpoint_folder(checkpoint)))
