"""Rewrites a release's shards as conversations, without the rows that a trainer would misread."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from pagemill.engine.release import IMAGE, Manifest, image_features, read_rows
from pagemill.engine.schemas import to_parquet
from pagemill.engine.store import Store

Format = Literal["trl", "swift", "llamafactory"]
DATA = "data"

_PARTS = pa.list_(pa.struct({"type": pa.string(), "text": pa.string()}))
_TURNS = pa.list_(pa.struct({"role": pa.string(), "content": _PARTS}))
_TRL = pa.schema(
    {
        "prompt": _TURNS,
        "completion": _TURNS,
        "image": IMAGE,
        "id": pa.string(),
        "task": pa.string(),
    },
    image_features("image"),
)
# No other column: ms-swift takes one named `target` or `text` for the reply.
_MESSAGES = pa.schema(
    {
        "messages": pa.list_(pa.struct({"role": pa.string(), "content": pa.string()})),
        "images": pa.list_(IMAGE),
    }
)

# What each trainer acts on wherever it stands in a message. None has a way to escape it.
_THINKING = "<think>", "</think>"
_MEDIA = "<image>", "<video>", "<audio>"
_MARKERS: dict[Format, tuple[str, ...]] = {
    "trl": _THINKING,
    "swift": (
        *_THINKING,
        *_MEDIA,
        "<bbox>",
        "<ref-object>",
        "<cot-process>",
        "<start-image>",
        "</img>",
    ),
    "llamafactory": (*_THINKING, *_MEDIA),
}


@dataclass(frozen=True)
class Exported:
    rows: int
    supervised_tokens: int
    longest: int  # in tokens, with the prompt and the image
    rejects: list[dict[str, str]]


def reserved(format: Format, control_tokens: Collection[str]) -> re.Pattern[str]:
    """These trainers also turn the spelling of a control token into the token itself."""
    return re.compile("|".join(map(re.escape, sorted({*_MARKERS[format], *control_tokens}))))


def export_shard(
    store: Store, manifest: Manifest, number: int, format: Format, marks: re.Pattern[str], out: Path
) -> Exported:
    """A target is never reworded to suit a trainer: its row is left out, and listed."""
    kept, rejects = [], []
    one = manifest.model_copy(update={"shards": [manifest.shards[number]]})
    for row in read_rows(store, one):
        if found := marks.search(row["target"]) or marks.search(row["prompt"]):
            rejects.append({"id": row["id"], "reason": "reserved_text", "detail": found[0]})
        else:
            kept.append(row)
    if kept:
        convert, schema = (_for_trl, _TRL) if format == "trl" else (_as_messages, _MESSAGES)
        table = pa.Table.from_pylist([*map(convert, kept)], schema)
        data = to_parquet(table, [len(row["image"]["bytes"]) for row in kept])
        (out / DATA / f"train-{number:05}.parquet").write_bytes(data)
    return Exported(
        rows=len(kept),
        supervised_tokens=sum(row["supervised_tokens"] for row in kept),
        longest=max((row["total_tokens"] for row in kept), default=0),
        rejects=rejects,
    )


def _for_trl(row: Mapping[str, Any]) -> dict[str, Any]:
    """Only with `prompt` and `completion` apart does TRL keep the loss off the prompt."""
    question = [{"type": "image"}, {"type": "text", "text": row["prompt"]}]
    return {
        **row,
        "prompt": [{"role": "user", "content": question}],
        "completion": [{"role": "assistant", "content": [{"type": "text", "text": row["target"]}]}],
    }


def _as_messages(row: Mapping[str, Any]) -> dict[str, Any]:
    messages = [
        {"role": "user", "content": f"<image>{row['prompt']}"},
        {"role": "assistant", "content": row["target"]},
    ]
    return {"messages": messages, "images": [{"bytes": row["image"]["bytes"], "path": None}]}
