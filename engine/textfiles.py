"""Reads the text files that users write."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from pagemill.engine.errors import UserError
from pagemill.engine.s3_path import Location

T = TypeVar("T")


class Json(BaseModel):
    """An object in somebody else's file, which may hold more than we read."""

    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow", allow_inf_nan=False)


def parse_json(adapter: TypeAdapter[T], text: str, problem: str) -> T:
    try:
        return adapter.validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = f" at {'.'.join(map(str, first['loc']))}" if first["loc"] else ""
        raise UserError(f"{problem}: {first['msg']}{place}; mend it") from None


def read_text(path: Location) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def markdown_files(folder: Path) -> dict[str, Path]:
    files = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    return {path.stem: path for path in files if path.suffix.lower() == ".md" and path.is_file()}
