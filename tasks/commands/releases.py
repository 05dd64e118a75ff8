"""`pagemill verify` and `pagemill export`: work on a finished release, in plain processes."""

import json
import shutil
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pagemill.engine.budget.publish import card
from pagemill.engine.budget.verify import Fault, check_shard, check_whole
from pagemill.engine.checkpoint import checkpoint_folder
from pagemill.engine.errors import Outage, UserError
from pagemill.engine.exports.configs import COMMANDS, CONFIG, Setup, choose_template, write_config
from pagemill.engine.exports.rows import DATA, Format, export_shard, reserved
from pagemill.engine.recipe import Student
from pagemill.engine.release import Manifest, open_release, shard_name
from pagemill.engine.s3_path import Location
from pagemill.engine.store import Store
from pagemill.models.student import open_encoder, student_weights
from pagemill.models.whereabouts import is_url, local_model
from pagemill.tasks.jobs import CRASH_ADVICE, IN_PLACE, Crash, Workers
from pagemill.tasks.pool import local_pool
from pagemill.tasks.progress import show_progress

if TYPE_CHECKING:
    from pagemill.models.encoding import Encoder

_TEMPLATE_ROOM = 256  # tokens that a trainer's own template may add to a row
_WEIGHTS = "config.json", "generation_config.json", "*.safetensors", "*.safetensors.index.json"


def verify(path: Location, model: str | None, workers: int) -> tuple[Manifest, list[Fault]]:
    store, manifest = open_release(path)
    if not manifest.shards:
        return manifest, [Fault("manifest", "listing", "it lists no shard")]
    student, folder, _ = _open_student(manifest, model)

    def check(encoder: Any, number: int) -> Any:
        shard = manifest.shards[number]
        return check_shard(store, shard_name(store, manifest, shard), shard, encoder.tokens)

    tallies = _each_shard(
        "verify", manifest, Workers(check, lambda: open_encoder(folder, student)), workers
    )
    faults = [fault for tally in tallies for fault in tally.faults]
    return manifest, [*check_whole(store, manifest, tallies), *faults]


def export(
    path: Location, format: Format, out: Path, model: str | None, template: str | None, workers: int
) -> dict[str, Any]:
    store, manifest = open_release(path)
    if out.is_file() or any(out.glob("*")):
        raise UserError(f"{out} is not an empty folder; name a new one for --out")
    model = model or _checkpoint(store, manifest)
    student, folder, encoder = _open_student(manifest, model)
    model_type = json.loads((folder / "config.json").read_text())["model_type"]
    if model_type == "navidc":
        raise UserError("other trainers cannot load NaviDC's assembly; use pagemill train")
    template = choose_template(format, model_type, template)
    added = encoder.processor.tokenizer.added_tokens_decoder.values()
    marks = reserved(format, [token.content for token in added if token.special])

    out = out.resolve()
    with Store(out.parent).create_folder(out.name) as draft:
        (draft / DATA).mkdir()
        parts = _each_shard(
            "export",
            manifest,
            Workers(lambda _, number: export_shard(store, manifest, number, format, marks, draft)),
            workers,
        )
        rejects = [reject for part in parts for reject in part.rejects]
        if not (rows := sum(part.rows for part in parts)):
            raise UserError(f"every row holds text that {format} reserves; use pagemill train")
        name, revision = str(folder), None
        # No trainer takes a processor's options from its config, or a model from S3.
        if student.processor or is_url(model):
            name = _copy_model(folder, encoder, draft / "model")
        elif not Path(student.model).is_dir():
            name, revision = student.model, folder.name
        size = encoder.processor.image_processor.size
        is_qwen = model_type.startswith("qwen")
        setup = Setup(
            model=name,
            model_type=model_type,
            revision=revision,
            template=template,
            stage=manifest.stage,
            max_pixels=student.longest_side**2,
            pixel_range=(size["shortest_edge"], size["longest_edge"]) if is_qwen else None,
            max_tokens=max(part.longest for part in parts) + _TEMPLATE_ROOM,
        )
        write_config(draft, format, setup)
        (draft / "rejects.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in rejects))
        (draft / "RELEASE.md").write_text(card(manifest))
    return {
        "release": manifest.id,
        "rows": rows,
        "supervised_tokens": sum(part.supervised_tokens for part in parts),
        "rejected": len(rejects),
        "config": str(out / CONFIG),
        "command": COMMANDS[format],
    }


def _open_student(manifest: Manifest, model: str | None) -> tuple[Student, Path, "Encoder"]:
    named: dict[str, Any] = {"model": local_model(model) if model else manifest.tokenizer}
    if model:
        named |= {"revision": None, "vision": None}
    elif not manifest.student.get("vision"):  # an assembled student's revision is no hub's
        named["revision"] = manifest.tokenizer_revision
    try:
        student = Student.model_validate(manifest.student | named)
    except ValueError:
        raise UserError("the manifest's student is not valid; restore the manifest") from None
    try:
        folder = student_weights(student).path
    except UserError as error:
        raise error if model else UserError(f"{error}, or name the student with --model") from None
    from pagemill.models.encoding import Encoder

    encoder = Encoder(folder, student)
    if encoder.fingerprint != manifest.tokenizer_digest:
        raise UserError(
            f"{student.model} has another tokenizer or chat template than the one that counted "
            f"this release ({manifest.tokenizer}); name that one with --model"
        )
    return student, folder, encoder


def _checkpoint(store: Store, manifest: Manifest) -> str | None:
    """A Stage II release is made for the checkpoint whose errors shaped it."""
    if not (checkpoint := manifest.lineage.checkpoint):
        return None
    if not store.exists(checkpoint_folder(checkpoint)):
        raise UserError(f"this release continues the checkpoint {checkpoint}; name it with --model")
    return store.url(checkpoint_folder(checkpoint))


def _copy_model(source: Path, encoder: "Encoder", target: Path) -> str:
    from pagemill.models.vlm import save_processor

    save_processor(encoder.processor, source, target)
    for pattern in _WEIGHTS:
        for file in source.glob(pattern):
            shutil.copyfile(file, target / file.name)
    return target.name


def _each_shard(label: str, manifest: Manifest, work: Workers[int], workers: int) -> list[Any]:
    numbers, results = range(len(manifest.shards)), {}
    runner = local_pool(workers) if min(workers, len(numbers)) > 1 else IN_PLACE
    with show_progress(label, len(numbers)) as progress:
        jobs = runner.run_jobs(work, deque(numbers), progress)
        for number, result in jobs:
            if isinstance(result, Crash):
                raise Outage(f"{label}: {result.cause}; {CRASH_ADVICE}")
            results[number] = result
            progress.done += 1
    return [results[number] for number in numbers]
