"""Finds a model's files, and names their revision for shard keys."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import snapshot_download

from pagemill.engine.errors import UserError
from pagemill.engine.identity import digest

_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]


@dataclass(frozen=True)
class Weights:
    name: str  # for people: a model id or a folder
    path: Path
    revision: str


def cached_weights(model: str, revision: str | None) -> Weights | None:
    """Looks only on this machine."""
    if (folder := Path(model)).is_dir():
        if not (folder / "config.json").is_file():
            raise UserError(f"{model} has no config.json; name a transformers model folder")
        return Weights(model, folder.absolute(), _folder_digest(folder))
    if folder.is_absolute():
        raise UserError(f"no model folder at {model}; check the path")
    try:
        return _snapshot(model, revision, local_files_only=True)
    except (OSError, ValueError):
        return None


def fetch_weights(model: str, revision: str | None) -> Weights:
    """Downloads a model only if it is not here, so a run with cached models stays offline."""
    if weights := cached_weights(model, revision):
        return weights
    try:
        return _snapshot(model, revision, local_files_only=False)
    except Exception as error:  # the hub's client raises its transport's exceptions as they come
        cause = str(error).partition("\n")[0]
        raise UserError(f"cannot download {model} ({cause}); check the id and network") from error


def _snapshot(model: str, revision: str | None, *, local_files_only: bool) -> Weights:
    folder = snapshot_download(
        model, revision=revision, allow_patterns=_FILES, local_files_only=local_files_only
    )
    return Weights(model, Path(folder), Path(folder).name)


def _folder_digest(folder: Path) -> str:
    contents = {}
    for path in sorted(path for pattern in [*_FILES, "*.bin"] for path in folder.glob(pattern)):
        with path.open("rb") as file:
            contents[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(contents)
