"""Listed files to documents: labels are paired off, archives unpacked and pages counted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from pagemill.engine.document import File, Reject
from pagemill.engine.errors import Rejected
from pagemill.engine.ingest.archives import unpack
from pagemill.engine.ingest.decode import ARCHIVES
from pagemill.engine.ingest.labels import Labels, find_labels
from pagemill.engine.ingest.listing import Listed, list_unpacked
from pagemill.engine.ingest.pages import Document, survey_file
from pagemill.engine.recipe import Ingest
from pagemill.engine.shards import Outcome, load
from pagemill.engine.store import Store
from pagemill.tasks.jobs import Runner, Workers
from pagemill.tasks.stage import Stage, run_stage

MAX_NESTING = 4  # archives inside archives
SURVEY_SECONDS = 90
UNPACK_SECONDS = 6 * 3600


@dataclass
class Surveyed:
    documents: list[Document] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)


def decoders() -> dict[str, str]:
    return {name: version(name) for name in ("pypdfium2", "pillow", "pi-heif")}


def passwords(settings: Ingest) -> list[str]:
    return [each.get_secret_value() for each in settings.passwords]


def survey_source(
    runner: Runner,
    store: Store,
    settings: Ingest,
    name: str,
    listing: Sequence[Listed],
    labels: bool,
) -> Surveyed:
    found = Surveyed()
    tops: dict[Path, Path] = {}  # of what was unpacked
    for depth in range(MAX_NESTING + 1):
        paired = find_labels(listing) if labels else Labels({each.path: each for each in listing})
        found.rejects += paired.rejects
        archives = []
        for listed, file in _count_pages(runner, store, settings, [*paired.files.values()], found):
            top = tops.get(listed.path, listed.path)
            document = Document(listed, file, name, top, paired.of.get(listed.path))
            if file.format not in ARCHIVES:
                found.documents.append(document)
            elif depth < MAX_NESTING:
                archives.append(document)
            else:
                detail = f"archives may be nested {MAX_NESTING} deep"
                found.rejects.append(Reject(listed.source, None, "too_deep", detail))
        members = _unpack(runner, store, archives, found)
        tops = {listed.path: archive.top for listed, archive in members}
        listing = [listed for listed, _ in members]
    return found


def _count_pages(
    runner: Runner, store: Store, settings: Ingest, listing: list[Listed], found: Surveyed
) -> list[tuple[Listed, File]]:
    secrets = passwords(settings)
    stage: Stage[Listed] = Stage(
        name="survey",
        version=1,
        settings=decoders(),
        record=File,
        workers=Workers(
            lambda _, files: [survey_file(each, secrets) for each in files],
            job_seconds=SURVEY_SECONDS,
        ),
        shard_size=256,
        blame=lambda listed, cause: Reject(listed.source, None, "crashed", cause),
    )
    items = {each.stamp: each for each in listing}
    result = run_stage(runner, store, stage, items, "count pages")
    found.rejects += result.rejects
    return [(items[file.id], file) for file in load(store, File, result.refs)]


def _unpack(
    runner: Runner, store: Store, archives: list[Document], found: Surveyed
) -> list[tuple[Listed, Document]]:
    """Into the store, once: a compressed tar can only be read from its start."""
    distinct: dict[str, Document] = {}
    for archive in archives:
        if (first := distinct.setdefault(archive.file.content, archive)) is not archive:
            detail = f"the same as {first.listed.source}"
            found.rejects.append(Reject(archive.listed.source, None, "duplicate", detail))

    def work(_: None, batch: list[Document]) -> list[Outcome]:
        (archive,) = batch
        source = archive.listed.source
        try:
            with store.create_folder(f"unpacked/{archive.file.content}") as folder:
                lost = unpack(archive.listed, archive.file.format, folder)
        except Rejected as why:
            lost = [Reject(source, None, why.reason, why.detail)]
        # Without the archive's own path, which may be another on the next run.
        return [Outcome(rejects=[replace(r, source=r.source.removeprefix(source)) for r in lost])]

    stage: Stage[Document] = Stage(
        name="unpack",
        version=1,
        settings=None,
        record=File,
        workers=Workers(work, job_seconds=UNPACK_SECONDS),
        shard_size=1,
        blame=lambda archive, cause: Reject("", None, "crashed", cause),
    )
    members = []
    for content, done in run_stage(runner, store, stage, distinct, "unpack").done.items():
        archive, folder = distinct[content], store.path(f"unpacked/{content}")
        source = archive.listed.source
        listing = list_unpacked(archive.listed, folder) if folder.exists() else []
        found.rejects += [replace(each, source=source + each.source) for each in done.rejects]
        if not listing and not done.rejects:
            found.rejects.append(Reject(source, None, "unsupported", "the archive has no files"))
        members += [(listed, archive) for listed in listing]
    return members
