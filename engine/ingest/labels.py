"""Finds the labels that users bring, and the file that each belongs to."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from pagemill.engine.document import Kind, Outline, Reject
from pagemill.engine.errors import UserError
from pagemill.engine.filenames import MARKDOWN, composed, loose_finder, relative_name
from pagemill.engine.formats.omnidocbench import KINDS, Annotated, read_annotations
from pagemill.engine.formats.page_folder import REJECTS, Row, is_metadata, read_rows
from pagemill.engine.ingest.label_texts import LabelTexts
from pagemill.engine.ingest.listing import Listed, list_files
from pagemill.engine.s3_path import Location, S3Path

Part = tuple[Kind | None, str, Outline, int]  # with its Markdown and its rotation
"""Some Markdown, with the kind and the place that its author gave it."""

_LABEL_NAME = re.compile(r"\.(md|jsonl?)(\.txt)?$", re.I)
_PAGE_NAME = re.compile(r"\.(pdf|png|jpe?g|tiff?|webp|hei[cf]|avif|jp2|bmp|gif|p[bgp]m|mpo)$", re.I)


@dataclass(frozen=True, slots=True)
class Label:
    """What is known of one file from beside it. Markdown files are read only when needed."""

    source: str  # of the file that says so
    path: Location | None = None
    markdown: str | None = None
    parts: tuple[Part, ...] = ()
    size: tuple[float, float] | None = None  # of the image that the outlines were drawn on
    complete: bool = True
    name: str | None = None
    kin: str | None = None  # files with the same kin are one document
    capture: str | None = None
    licence: str | None = None

    @property
    def has_text(self) -> bool:
        return self.path is not None or self.markdown is not None

    @property
    def has_outlines(self) -> bool:
        return any(outline for _, _, outline, _ in self.parts)


@dataclass
class Labels:
    files: dict[Location, Listed]  # all but the label files, with any image that only they name
    of: dict[Location, Label] = field(default_factory=dict)
    rejects: list[Reject] = field(default_factory=list)


def find_labels(
    listing: Sequence[Listed], plain: Container[str] = (), texts: LabelTexts | None = None
) -> Labels:
    """`plain` has the stamps of JSON files that are known to hold no labels."""
    found, texts = Labels({each.path: each for each in listing}), texts or LabelTexts()
    for sibling in _unlisted_markdown(listing):
        if sibling not in found.files and (isinstance(sibling, S3Path) or sibling.is_file()):
            (found.files[sibling],) = list_files([sibling])
    # By the text of their paths, since taking a million of them apart is slow.
    possible = [each for each in found.files.values() if _LABEL_NAME.search(each.source[-10:])]
    texts.note_files(possible)
    markdown = {_base(each.path) for each in possible if MARKDOWN.search(each.source[-7:])}
    by_name: dict[str, list[Location]] = defaultdict(list)
    beside: dict[str, list[Location]] = defaultdict(list)  # by a Markdown file's path, less ".md"
    for each in listing if possible else ():
        if bases := _bases(each):
            by_name[composed(each.path.name)].append(each.path)
            for base in markdown.intersection(map(composed, bases)):
                beside[base].append(each.path)

    unmet: list[tuple[Location, str, Label]] = []
    for each in possible:
        if is_metadata(each.path):
            claims = _page_folder(each, found.files, texts)
            found.files.pop(each.path.with_name(REJECTS), None)
        elif each.stamp not in plain and _is_omnidocbench(each, texts):
            claims = _omnidocbench(each, by_name, found.files, texts)
        elif MARKDOWN.search(each.source[-7:]) and (owners := beside.get(_base(each.path))):
            claims = iter([(each.path.stem, owners, Label(each.source, each.path))])
        else:
            continue
        del found.files[each.path]
        try:
            for name, owners, label in claims:
                if owners:
                    _attach(found, name, owners, label)
                else:
                    unmet.append((each.path.parent, name, label))
        except OSError as error:
            raise UserError(f"cannot read {each.source} ({error.strerror}); mend it") from None
    # Last, so that a name in another case cannot take a file that has a label of its own.
    alike = loose_finder(lambda: [each.path for each in listing if each.path not in found.of])
    for folder, name, label in unmet:
        _attach(found, name or "is named in file_name", alike(folder, name), label)
    texts.note_owners(
        {found.files[p].source: each.source for p, each in found.of.items() if p in found.files}
    )
    return found


def _base(markdown: Location) -> str:
    return composed(MARKDOWN.sub("", str(markdown)))


def _bases(listed: Listed) -> tuple[str, ...]:
    """The paths, less ".md", that a page's Markdown may have."""
    path = str(listed.path)
    return (path, path.rpartition(".")[0]) if _PAGE_NAME.search(path[-5:]) else ()


def _unlisted_markdown(listing: Sequence[Listed]) -> Iterator[Location]:
    """Where only the images were named, as by a glob."""

    @cache  # one request for a folder, not one for each of its files
    def in_folder(folder: Location) -> dict[str, Location]:
        return {_base(path): path for path in folder.glob("*") if MARKDOWN.search(path.name)}

    for each in listing:
        for base in () if each.with_folder else _bases(each):
            if path := in_folder(each.path.parent).get(composed(base)):
                yield path


def _attach(found: Labels, name: str, owners: list[Location], label: Label) -> None:
    if len(owners) != 1:
        detail = f"{name} could be any of {len(owners)} files" if owners else f"no file {name}"
        found.rejects.append(Reject(label.source, None, "bad_label", detail))
        return
    (path,) = owners
    if (first := found.of.get(path)) and first.has_text and label.has_text:
        raise UserError(f"{path} has a label in {first.source} and in {label.source}; remove one")
    if not first or label.has_text:
        found.of[path] = label
    if path not in found.files:
        (found.files[path],) = list_files([path])


def _inside(folder: Location, name: str, listed: Container[Location]) -> list[Location]:
    """A label file may name only what lies under its own folder."""
    if not (relative := relative_name(name)):
        return []
    path = folder / str(relative)
    return [path] if path in listed or path.is_file() else []


def _page_folder(
    listed: Listed, files: Container[Location], texts: LabelTexts
) -> Iterator[tuple[str, list[Location], Label]]:
    for row in read_rows(listed.path, texts.read):
        owners = _inside(listed.path.parent, row.file_name, files)
        yield row.file_name, owners, row_label(listed.source, row)


def row_label(source: str, row: Row) -> Label:
    document = row.family or row.source or getattr(row, "parent", None) or row.name
    return Label(
        source,
        markdown=row.markdown,
        parts=tuple((b.kind, b.markdown, b.outline or (), b.rotation) for b in row.faithful_blocks),
        name=row.name,
        kin=row.family or f"{source}: {document}",
        capture=row.capture,
        licence=row.licence,
    )


def _is_omnidocbench(listed: Listed, texts: LabelTexts) -> bool:
    if (path := listed.path).suffix.lower() not in (".json", ".jsonl") or not path.is_file():
        return False
    if listed.stamp in texts.known:  # no other JSON is ever kept
        return True
    try:
        with path.open("rb") as file:
            head = file.read(1 << 20).replace(b"\0", b"")  # as in UTF-16
    except OSError:
        return False
    return b'"layout_dets"' in head and b'"image_path"' in head


def _omnidocbench(
    listed: Listed,
    by_name: dict[str, list[Location]],
    files: Container[Location],
    texts: LabelTexts,
) -> Iterator[tuple[str, list[Location], Label]]:
    folder = listed.path.parent
    nearby: dict[str, list[Location]] = defaultdict(list)
    for path in [*folder.glob("*"), *folder.glob("*/*")]:
        if _PAGE_NAME.search(path.name):
            nearby[composed(path.stem)].append(path)
    for page in read_annotations(listed.path, texts.read):
        # By its stem too, since a set of PDFs is annotated on images that may not be kept.
        name = composed(page.image.name)
        alike = nearby.get(composed(page.id)) or by_name.get(name, [])
        named = [path for path in alike if composed(path.name) == name]
        owners = _inside(folder, page.page_info.image_path, files) or named or alike
        yield page.page_info.image_path, owners, _annotated(listed, page)


def _annotated(listed: Listed, page: Annotated) -> Label:
    elements = sorted(
        page.elements + page.ignored,
        key=lambda each: (each.category != "header", each.order is None, each.order),
    )
    width, height = page.page_info.width, page.page_info.height
    # Without a size, nothing shows that the boxes were drawn on this image.
    size = (width, height) if width and height else None
    parts = tuple(
        (each.kind, each.markdown, each.outline if size else (), 0)
        for each in elements
        if each.markdown or each.category == "figure"
    )
    return Label(
        listed.source,
        markdown="\n\n".join(text for kind, text, *_ in parts if kind != "figure"),
        parts=parts,
        size=size,
        complete=all(each.markdown or each.category in KINDS for each in elements),
        name=page.id,
    )
