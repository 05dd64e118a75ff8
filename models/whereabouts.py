"""Finds a model on this machine, which may share no folder with the one that named it."""

from collections.abc import Callable
from pathlib import Path

from pagemill.engine.errors import UserError
from pagemill.engine.recipe import Student
from pagemill.engine.s3_path import location
from pagemill.engine.store import Store
from pagemill.models.student import student_weights


def is_url(model: str | None) -> bool:
    return "://" in (model or "")


def local_model(model: str) -> str:
    """A checkpoint on S3 as a folder on this machine. An id or a folder stays as it is."""
    if not is_url(model):
        return model
    try:
        place = location(model)
        return str(Store(place.parent).fetch(place.name))
    except ValueError as error:
        raise UserError(str(error)) from None
    except FileNotFoundError:
        raise UserError(f"no model folder at {model}; check the URL") from None


def student_finder(student: Student) -> Callable[[], Path]:
    """Call this on the driver, and what it returns on the worker."""
    weights, is_folder = student_weights(student), Path(student.model).is_dir()

    def find() -> Path:
        if (weights.path / "config.json").exists():
            return weights.path
        if is_folder:
            fix = "put it at that path on every node, or name a model id"
            raise UserError(f"a worker cannot see the model in {weights.path}; {fix}")
        # An assembled student's revision is no hub's.
        pinned = {} if student.vision else {"revision": weights.revision}
        found = student_weights(student.model_copy(update=pinned))
        if found.revision != weights.revision:
            fix = "give every node the same downloads"
            raise UserError(f"a worker has another revision of {student.model}; {fix}")
        return found.path

    return find
