"""What the store knows of a checkpoint, beside the model's own files."""

from pydantic import BaseModel

from pagemill.engine.store import Store

RECORD = "training.json"


class Step(BaseModel):
    loss: float  # for each supervised token
    samples: int
    supervised_tokens: int


class Checkpoint(BaseModel):
    id: str
    release: str
    start: str  # the model or checkpoint that was trained further
    device: str
    trained_parameters: int
    frozen_parameters: int
    steps: list[Step]


def checkpoint_folder(checkpoint: str) -> str:
    return f"checkpoints/{checkpoint}"


def read_checkpoint(store: Store, checkpoint: str) -> Checkpoint:
    return Checkpoint.model_validate_json(store.read(f"{checkpoint_folder(checkpoint)}/{RECORD}"))
