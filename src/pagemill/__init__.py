"""A data engine for document-parsing vision-language models."""

from pathlib import Path

if not (Path(__file__).parent / "engine").is_dir():
    raise ImportError(
        "pagemill was built from a checkout without symbolic links; "
        "clone it again with `git clone -c core.symlinks=true`"
    )
