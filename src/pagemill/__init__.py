"""A data engine for document-parsing vision-language models."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if not (Path(__file__).parent / "engine").is_dir():
    raise ImportError(
        "pagemill was built from a checkout without symbolic links; "
        "clone it again with `git clone -c core.symlinks=true`"
    )

_HOMES = {"ned": "ned", "teds": "teds", "cdm": "cdm", "cdm_batch": "cdm"}
__all__ = ["cdm", "cdm_batch", "ned", "teds"]

if TYPE_CHECKING:
    from pagemill.engine.metrics.cdm import cdm, cdm_batch
    from pagemill.engine.metrics.ned import ned
    from pagemill.engine.metrics.teds import teds
else:

    def __getattr__(name: str) -> Any:
        """Each metric is imported when it is asked for, so that `pagemill --help` loads none."""
        if name not in _HOMES:
            raise AttributeError(f"module 'pagemill' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"pagemill.engine.metrics.{_HOMES[name]}"), name)
        return globals()[name]
