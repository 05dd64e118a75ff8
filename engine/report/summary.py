"""A run in a few lines for people, and as one object for programs."""

from collections.abc import Iterator
from itertools import chain, count

from pagemill.engine.checkpoint import checkpoint_folder, read_checkpoint
from pagemill.engine.diagnosis.findings import Diagnosis, Yield
from pagemill.engine.release import Manifest, manifest_name, read_manifest
from pagemill.engine.run import Run
from pagemill.engine.store import Store


def summary_object(store: Store, run: Run) -> dict[str, object]:
    return {
        "pages": run.pages,
        "expert_calls": run.expert_calls,
        "releases": [store.url(manifest_name(each)) for each in run.releases],
        "checkpoints": [store.url(checkpoint_folder(each)) for each in run.checkpoints],
        "eval": [score.model_dump() for score in run.scores],
        "report": store.url(run.report),
        "diagnoses": [store.url(each.report) for each in run.rounds],
        **(
            {"self_judge": run.self_judge.model_dump(exclude={"examples"})}
            if run.self_judge
            else {}
        ),
    } | ({"night": run.night.model_dump(mode="json")} if run.night else {})


def summary_rows(store: Store, run: Run) -> list[tuple[str, str]]:
    outcomes = ", ".join(f"{n:,} {name}" for name, n in list(run.pages.items())[1:])
    rows = [("Pages", f"{run.pages['listed']:,} listed: {outcomes}")]
    if run.pages.get("rejected"):
        rows.append(("", "pagemill status --outcome rejected lists the rejected, and why"))
    for cap in run.caps:
        pages = "more pages" if run.night else "pages"
        size = f" to {run.max_pages:,} {pages}" if cap == "max_pages" else ""
        rows.append(("Input", f"sampled down{size}; the rest are pending (ingest.{cap})"))
    if run.given:
        rows.append(("Your labels", f"{run.given:,} of the accepted pages came with one"))
    if run.flagged:
        rows.append(("Flagged", ", ".join(f"{n:,} {flag}" for flag, n in run.flagged.items())))
    rows.append(("Expert calls", f"{run.expert_calls:,}"))
    if run.self_judge:
        rows.append(("Self-judge", str(run.self_judge)))
    if run.made:
        rows.append(("Made", ", ".join(f"{made.kept:,} {name}" for name, made in run.made.items())))
    return [*rows, *model_rows(store, run), *night_rows(store, run)]


def model_rows(store: Store, run: Run) -> list[tuple[str, str]]:
    """All from the releases on."""
    rows = []
    for stage, release in zip(stage_names(), run.releases, strict=False):
        manifest = read_manifest(store, release)
        size = f"{manifest.supervised_tokens:,} of {manifest.budget_tokens:,} tokens"
        short = f" ({manifest.shortfall})" if manifest.shortfall else ""
        rows.append((f"{stage} release", f"{manifest.rows:,} rows, {size}{short}"))
        if manifest.stage == 1:
            mix = ", ".join(f"{each.real:.0%} {name}" for name, each in manifest.shares.items())
            rows.append(("Stage I mix", mix))
        if shortage := real_shortage(manifest):
            rows.append(("", f"{shortage}; the report says why"))
    for stage, checkpoint in zip(stage_names(), run.checkpoints, strict=False):
        record = read_checkpoint(store, checkpoint)
        tokens = sum(step.supervised_tokens for step in record.steps)
        steps = f"{len(record.steps):,} steps over {tokens:,} tokens on {record.device}"
        rows.append((f"{stage} training", steps))
    if found := run.diagnosis:
        weak = sum(cluster.weight > 1 for cluster in found.clusters)
        mined = f"{len(found.hard):,} hard of {found.mined_samples:,} training samples read"
        rows.append(("Diagnosis", f"{weak} weak of {len(found.clusters)} clusters; {mined}"))
    for each in run.rounds:
        rows += [("Support", support_text(each.diagnosis, found)) for found in each.support]
        rows.append(("Diagnosis report", store.url(each.report)))
    if run.scores and run.scores[0].samples:
        errors = " → ".join(f"{score.error:.3f}" for score in run.scores)
        rows.append(
            ("Eval error", f"{errors} on {run.scores[0].samples:,} samples (lower is better)")
        )
        if (gain := run.scores[-1].gain) and gain.interval:
            bounds = " to ".join(f"{end:+.3f}" for end in gain.interval)
            paired = f"95% interval {bounds}, paired over {gain.families:,} families"
            rows.append(("Eval gain", f"{gain.gain:+.3f} ({paired})"))
    elif run.scores:
        rows.append(("Eval error", "not measured: eval has no sample within diagnosis.max_tokens"))
    return rows


def real_shortage(manifest: Manifest) -> str:
    if not (real := manifest.shares.get("real")) or real.real >= real.planned / 2:
        return ""
    return f"real is {real.real:.0%} of the tokens, and {real.planned:.0%} was planned"


def stage_names() -> Iterator[str]:
    return chain(("Stage I", "Stage II"), (f"Round {number}" for number in count(2)))


def support_text(diagnosis: Diagnosis, found: Yield) -> str:
    pages = [f"{found.landed.get(name, 0):,} of {n:,} {name}" for name, n in found.tried.items()]
    made = f"{', '.join(pages)} pages landed" if pages else "the recipe offers no page to try"
    tokens = f"{found.tokens:,} of {found.wanted_tokens:,} tokens"
    return f"{diagnosis.clusters[found.cluster].description}: {made}; {tokens}"


def night_rows(store: Store, run: Run) -> Iterator[tuple[str, str]]:
    if not (night := run.night):
        return
    yield "New pages", f"{night.new_pages:,} voted on"
    if diff := night.diff:
        yield "Change", str(diff)
        if diff.old != diff.new:
            yield "Diff", store.url(diff.name)
    for why in night.held:
        yield "Held", why
    if night.held:
        yield "", f"mend the cause, or accept it: run the refresh with -p accept={run.id}"
    else:
        accepted = f", with night {night.overridden} accepted" if night.overridden else ""
        yield "Gates", f"passed{accepted}; the release is latest"
    if night.training:
        yield "Training", night.training


def summary_text(store: Store, run: Run) -> str:
    rows = summary_rows(store, run)
    rows += [("Release", store.url(manifest_name(each))) for each in run.releases]
    rows += [("Checkpoint", store.url(checkpoint_folder(each))) for each in run.checkpoints]
    rows.append(("Report", store.url(run.report)))
    return aligned(rows)


def aligned(rows: list[tuple[str, str]]) -> str:
    return "\n".join(f"{name:<18} {value}" for name, value in rows)
