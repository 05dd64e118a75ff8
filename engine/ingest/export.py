"""Writes pages and rejects as a page folder."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from pagemill.engine.document import Page, Reject
from pagemill.engine.errors import UserError
from pagemill.engine.formats.markdown import block_markdown
from pagemill.engine.formats.page_folder import METADATA, REJECTS, json_line
from pagemill.engine.identity import digest

if TYPE_CHECKING:  # it brings every decoder, which `pagemill synth` should not wait for
    from pagemill.engine.ingest.pages import Leaf

_RECEIPT = ".pagemill"  # a digest of the files as they were written
_LONGEST_NAME = 180  # bytes


def replaceable(folder: Path) -> list[Path]:
    """The files of an earlier output. Anything that somebody added or edited stops the command."""
    if folder.is_file():
        raise UserError(f"{folder} is a file; name a folder for --out")
    present = sorted(folder.glob("[!.]*"))
    receipt = folder / _RECEIPT
    if present and not (receipt.exists() and receipt.read_text() == _receipt(folder)):
        raise UserError(f"{folder} holds files that would be lost; name a new folder for --out")
    return present


def page_names(leaves: Sequence["Leaf"]) -> list[str]:
    """After the file, so that people and other tools can name their predictions."""

    def name(leaf: "Leaf") -> str:
        document = leaf.document
        stem = (document.label and document.label.name) or PurePath(document.listed.source).stem
        short = _safe(stem)
        return f"{short}_p{leaf.number:04}" if document.file.pages > 1 else short

    sources = [leaf.document.listed.source for leaf in leaves]
    return _distinct([name(leaf) for leaf in leaves], sources)


def file_stems(sources: Sequence[str]) -> list[str]:
    return _distinct([_safe(PurePath(source).stem) for source in sources], sources)


def _safe(stem: str) -> str:
    safe = "".join(c if c.isprintable() and c not in "/\\" else "_" for c in stem).lstrip(".")
    return safe.encode()[:_LONGEST_NAME].decode(errors="ignore") or "page"


def _distinct(names: Sequence[str], sources: Sequence[str]) -> list[str]:
    uses = Counter(each.casefold() for each in names)
    return [
        f"{each}-{digest(source)[:10]}" if uses[each.casefold()] > 1 else each
        for each, source in zip(names, sources, strict=True)
    ]


def page_row(name: str, page: Page, markdown: str | None, turned: int) -> dict[str, object]:
    return {
        "file_name": f"{name}.png",
        "id": name,
        "source": page.source,
        "page": page.number,
        "markdown": markdown,
        "blocks": [
            {
                "id": b.id,
                "kind": b.kind,
                "markdown": block_markdown(b),
                "outline": b.outline,
                "rotation": b.rotation,
            }
            for b in page.blocks
        ],
        "family": page.family,
        "capture": page.capture,
        "licence": page.licence,
        "turned": turned,
        "flags": page.flags,
        "text_layer": page.text,
    }


def write_folder(
    draft: Path, pages: Iterable[tuple[dict[str, object], bytes]], rejects: Iterable[Reject]
) -> None:
    with (draft / METADATA).open("w", encoding="utf-8") as metadata:
        for row, image in pages:
            (draft / str(row["file_name"])).write_bytes(image)
            metadata.write(json_line(row))
    (draft / REJECTS).write_text(
        "".join(json_line(asdict(each)) for each in rejects), encoding="utf-8"
    )
    (draft / _RECEIPT).write_text(_receipt(draft))


def replace_folder(
    out: Path,
    earlier: Iterable[Path],
    pages: Iterable[tuple[dict[str, object], bytes]],
    rejects: Iterable[Reject],
) -> None:
    """The `earlier` files stay until every page is written. `rejects` may grow until then."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=out) as draft:
        write_folder(Path(draft), pages, rejects)
        publish(Path(draft), out, earlier)


def publish(draft: Path, out: Path, earlier: Iterable[Path]) -> None:
    """Moves a written folder's files in place of the `earlier` ones, images first."""
    for path in earlier:
        path.unlink()
    for path in sorted(draft.iterdir(), key=lambda path: path.suffix not in (".png", ".jpg")):
        path.replace(out / path.name)


def _receipt(folder: Path) -> str:
    files = ((path.name, path.stat()) for path in sorted(folder.glob("[!.]*")))
    return digest([(os.fsencode(name), each.st_size, each.st_mtime_ns) for name, each in files])
