"""Listed files to documents: labels are paired off, archives unpacked and pages counted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import compress

from pagemill.engine.document import File, Reject
from pagemill.engine.errors import Rejected
from pagemill.engine.identity import digest
from pagemill.engine.ingest.archives import unpack
from pagemill.engine.ingest.decode import ARCHIVES
from pagemill.engine.ingest.label_texts import LabelTexts
from pagemill.engine.ingest.labels import Labels, find_labels
from pagemill.engine.ingest.listing import Listed, changed, let_settle, list_unpacked, stamp
from pagemill.engine.ingest.pages import Document, survey_file
from pagemill.engine.ingest.surveyed import recall, remember
from pagemill.engine.recipe import Ingest
from pagemill.engine.s3_path import Location
from pagemill.engine.schemas import to_parquet, to_table
from pagemill.engine.shards import Outcome, load, read_records
from pagemill.engine.store import Store
from pagemill.tasks.jobs import Runner, Workers
from pagemill.tasks.stage import Stage, run_stage

MAX_NESTING = 4  # archives inside archives
SURVEY_SECONDS = 90
UNPACK_SECONDS = 6 * 3600
_VERSION = 1
_LOST = "rejects.parquet"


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
    texts: LabelTexts | None = None,
) -> Surveyed:
    found = Surveyed()
    tops: dict[Location, Location] = {}  # of what was unpacked
    for depth in range(MAX_NESTING + 1):
        if not listing:
            break
        if labels:  # an archive's labels are in the store already
            paired = _pair(store, listing, None if depth else texts)
        else:
            paired = Labels({each.path: each for each in listing})
        found.rejects += paired.rejects
        archives = []
        files = [*paired.files.values()]
        for listed, file in _count_pages(runner, store, settings, files, _key(labels), found):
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


def _key(labels: bool) -> str:
    return digest(_VERSION, decoders(), labels)


def _pair(store: Store, listing: Sequence[Listed], texts: LabelTexts | None) -> Labels:
    """A JSON file that was surveyed before was first searched for labels, and had none."""
    stamps = [each.stamp for each in listing if each.source.endswith(".json")]
    known = recall(store, _key(True), stamps) if stamps else []
    return find_labels(listing, set(compress(stamps, known)), texts)


def _count_pages(
    runner: Runner, store: Store, settings: Ingest, listing: list[Listed], key: str, found: Surveyed
) -> list[tuple[Listed, File]]:
    secrets = passwords(settings)
    stage: Stage[Listed] = Stage(
        name="survey",
        version=_VERSION,
        settings=decoders(),
        record=File,
        workers=Workers(
            lambda _, files: [survey_file(each, secrets) for each in files],
            job_seconds=SURVEY_SECONDS,
        ),
        shard_size=256,
        blame=lambda listed, cause: Reject(listed.source, None, "crashed", cause),
    )
    known = recall(store, key, [each.stamp for each in listing])
    new = {each.stamp: each for each, old in zip(listing, known, strict=True) if not old}
    let_settle(new.values())
    result = run_stage(runner, store, stage, new, "count pages")
    read: dict[str, File | Reject] = {file.id: file for file in load(store, File, result.refs)}
    read |= {stamp: done.rejects[0] for stamp, done in result.done.items() if done.rejects}
    if final := {stamp: each for stamp, each in read.items() if result.done[stamp].shard}:
        remember(store, key, final)
    files = []
    for listed, old in zip(listing, known, strict=True):
        if isinstance(outcome := old or read[listed.stamp], File):
            files.append((listed, outcome))
        else:
            found.rejects.append(replace(outcome, source=listed.source))
    return files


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
                (folder / "members").mkdir()
                lost = unpack(archive.listed, archive.file.format, folder / "members")
                if (
                    archive.listed.path == archive.top
                    and stamp(archive.top) != archive.listed.stamp
                ):
                    raise changed(archive.listed)
                # Without the archive's own path, which may be another on the next run.
                inner = [replace(each, source=each.source.removeprefix(source)) for each in lost]
                (folder / _LOST).write_bytes(to_parquet(to_table(Reject, inner)))
        except Rejected as why:
            return [Outcome(rejects=[Reject(source, None, why.reason, why.detail)], final=False)]
        return [Outcome(final=False)]  # the folder is the record, so it may be deleted for room

    stage: Stage[Document] = Stage(
        name="unpack",
        version=1,
        settings=None,
        record=File,
        workers=Workers(work, job_seconds=UNPACK_SECONDS),
        shard_size=1,
        blame=lambda archive, cause: Reject(archive.listed.source, None, "crashed", cause),
    )
    packed = {key: each for key, each in distinct.items() if not store.exists(f"unpacked/{key}")}
    found.rejects += run_stage(runner, store, stage, packed, "unpack").rejects
    members = []
    for content, archive in distinct.items():
        if store.exists(folder := f"unpacked/{content}"):
            source, lost = archive.listed.source, read_records(store, Reject, f"{folder}/{_LOST}")
            listing = list_unpacked(archive.listed, store.locate(f"{folder}/members"))
            found.rejects += [replace(each, source=source + each.source) for each in lost]
            if not listing and not lost:
                found.rejects.append(Reject(source, None, "unsupported", "the archive is empty"))
            members += [(listed, archive) for listed in listing]
    return members
