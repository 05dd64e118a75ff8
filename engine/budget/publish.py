"""Makes a written release visible: its dataset card, its manifest, then the `latest` pointer."""

import re
from collections.abc import Iterable, Iterator

from pagemill.engine.release import CARD, SHARDS, Manifest, manifest_name
from pagemill.engine.store import Store

# Without `data_files`, `datasets` would take the manifest for data.
_FRONT_MATTER = f"""---
license: other
task_categories:
- image-text-to-text
configs:
- config_name: default
  data_files:
  - split: train
    path: {SHARDS}
---"""


def publish(store: Store, manifest: Manifest, latest: bool = True) -> None:
    store.create(f"releases/{manifest.id}/{CARD}", card(manifest).encode())
    store.create(manifest_name(manifest.id), manifest.model_dump_json(indent=2).encode())
    if latest:
        make_latest(store, manifest)


def make_latest(store: Store, manifest: Manifest) -> None:
    store.replace(f"releases/latest-stage{manifest.stage}", manifest.id.encode())


def latest_release(store: Store, stage: int) -> str | None:
    """None also if the release that the pointer names has been deleted."""
    pointer = f"releases/latest-stage{stage}"
    release = store.read(pointer).decode() if store.exists(pointer) else None
    return release if release and store.exists(manifest_name(release)) else None


def card(manifest: Manifest) -> str:
    return "\n\n".join(_paragraphs(manifest)) + "\n"


def _paragraphs(manifest: Manifest) -> Iterator[str]:
    yield _FRONT_MATTER
    yield f"# Pagemill release {manifest.id}"
    purpose = f"Stage {'I' * manifest.stage} training data for a document-parsing model"
    if manifest.trains == "self_judge":
        purpose = "Training data for a judge that compares originals with renderings of labels"
    yield (
        f"{purpose}: "
        f"{manifest.rows:,} rows of an `image`, a `prompt` and a `target`. They hold "
        f"{manifest.supervised_tokens:,} supervised tokens of a budget of "
        f"{manifest.budget_tokens:,}, as counted by the tokenizer of {_plain(manifest.tokenizer)}. "
        "The rows are shuffled, and a repeated sample has one for each use. Train on them once, "
        "and do not cut a validation split from them: rows share pages."
    )
    if manifest.shortfall:
        yield f"The release is {manifest.shortfall}."
    yield 'Load it with `datasets.load_dataset(FOLDER, split="train")`.'
    yield "## Shares of supervised tokens"
    for name, shares in (
        ("Stream" if manifest.stage == 1 else "Group", manifest.shares),
        ("Source", manifest.source_shares),
        ("Task", manifest.task_shares),
    ):
        if shares:
            rows = (
                (_plain(key), f"{s.planned:.2%}", f"{s.real:.2%}", f"{s.supervised_tokens:,}")
                for key, s in shares.items()
            )
            yield _table((name, "Planned", "Real", "Tokens"), rows)
    yield "## Licences"
    yield "Each row keeps the licence that its source was declared with, in its `licence` column."
    licences = (
        (_plain(each.source), _plain(each.licence or "not stated"), f"{each.rows:,}")
        for each in manifest.licences
    )
    yield _table(("Source", "Licence", "Rows"), licences)


def _table(head: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ("---",) * len(head), *rows))


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", " ".join(text.split()))
