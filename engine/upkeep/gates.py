"""Decides whether a night's release may become `latest` (docs/operations.md).

A gate looks at marks: one for each input or voted page, good or bad. The marks that arrive in a
night are a batch, and each batch is judged alone, so neither the corpus nor a later good night
dilutes it. A bad batch is judged again every night, as it then is, until it is mended or accepted.
"""

import hashlib
import io
from datetime import datetime

import polars as pl

from pagemill.engine.errors import UserError
from pagemill.engine.ledger import HARMLESS
from pagemill.engine.metrics.intervals import wilson_interval
from pagemill.engine.review.cases import read_cases
from pagemill.engine.run import Night, Run, Standard, latest_night, latest_run, read_run
from pagemill.engine.schemas import to_parquet
from pagemill.engine.store import Store
from pagemill.engine.upkeep.settings import Refresh

Z = 2.33  # 99% on one side, so that chance alone seldom wakes anyone
_OPEN = ""  # the batch of marks that are too few to judge, and wait for more
_KEY = ["gate", "key"]
_BATCHES = pl.Schema({"gate": pl.String(), "key": pl.UInt64(), "batch": pl.String()})
_LEDGER = pl.Schema(
    {"source": pl.String(), "page": pl.Int64(), "outcome": pl.String(), "reason": pl.String()}
)

# The batch of every mark so far (null once it has passed), and what a night is held to.
Past = tuple[pl.DataFrame, Standard]


def recall(store: Store, accept: str | None = None) -> Past:
    """Call this before the night's build. `accept` names a held night that a person has cleared."""
    if last := latest_night(store):
        assert last.night
        batches, standard = _read_batches(store, last), last.night.standard
    elif (last := latest_run(store)) and last.releases:  # a store that `pagemill run` filled
        marks = _marks(store, last)
        batches = marks.select(*_KEY, batch=pl.lit(None, pl.String))
        standard = _raised(Standard(), marks, last)
    else:
        batches, standard = _BATCHES.to_frame(), Standard()
    if not accept:
        return batches, standard
    held = read_run(store, accept) if accept.replace("-", "").isalnum() else None
    if not (held and held.night and held.night.held):
        raise UserError(f"accept: {accept} is not a held night; give the id from its summary")
    cleared = _read_batches(store, held).with_columns(batch=pl.lit(None, pl.String))
    batches = pl.concat([cleared, batches]).unique(_KEY, keep="first")
    accepted = min(standard.accepted, held.pages["accept"])
    return batches, standard.model_copy(update={"accepted": accepted})


def check_night(store: Store, settings: Refresh, run: Run, past: Past, started: datetime) -> Night:
    """Call this straight after the build that `run` records. It keeps tonight's batches."""
    batches, standard = past
    marks = _marks(store, run).join(batches.with_columns(seen=True), on=_KEY, how="left")
    arrived = pl.col("seen").is_null()
    marks = marks.with_columns(batch=pl.when(arrived).then(pl.lit(run.id)).otherwise("batch"))
    agreement = standard.agreed / standard.voted if standard.voted else 0
    limits = {
        "rejects": settings.max_reject_share,
        "agreement": 1 - agreement + settings.max_agreement_fall,
    }
    # Batches that prove nothing alone are judged once more together, so a trickle adds up.
    _, unsure = _judge(marks, limits)
    pooled = unsure | (pl.col("batch") == _OPEN)
    marks = marks.with_columns(batch=pl.when(pooled).then(pl.lit(_OPEN)).otherwise("batch"))
    failed, unsure = _judge(marks, limits)
    held = [
        _why(gate, batch or run.id, bad, count, agreement) for batch, gate, bad, count in failed
    ]
    lost = standard.accepted - run.pages["accept"]
    if lost > 0 and wilson_interval(lost, standard.accepted, Z)[0] > settings.max_lost_share:
        held.append(
            f"{run.pages['accept']:,} pages are accepted, where {standard.accepted:,} were "
            "(refresh.max_lost_share)"
        )

    if not held:
        standard = _raised(standard, marks.filter(pl.col("batch").is_not_null() & ~unsure), run)
    # While a night is held even its good batches stay apart, so the standard does not move.
    settled = pl.col("batch").replace(_OPEN, run.id) if held else None
    kept = marks.select(*_KEY, batch=pl.when(unsure).then("batch").otherwise(settled))
    if held:  # inputs that were out of reach tonight are not new when they come back
        kept = pl.concat([kept, batches]).unique(_KEY, keep="first")
    store.create(_name(run), to_parquet(kept.to_arrow()))
    new_pages = len(marks.filter(arrived, gate="agreement"))
    return Night(started=started, new_pages=new_pages, held=held, standard=standard)


def _judge(
    marks: pl.DataFrame, limits: dict[str, float]
) -> tuple[list[tuple[str, str, int, int]], pl.Expr]:
    """The batches that are surely past their limit, and which marks' batches may or may not be."""
    failed, unsure = [], pl.lit(False)
    tally = marks.drop_nulls("batch").group_by("batch", "gate").agg(pl.col("bad").sum(), pl.len())
    for batch, gate, bad, count in tally.sort("batch", "gate").iter_rows():
        low, high = wilson_interval(bad, count, Z)
        if bad and low > limits[gate]:
            failed.append((batch, gate, bad, count))
        elif high > limits[gate]:
            unsure |= (pl.col("gate") == gate) & (pl.col("batch") == batch)
    return failed, unsure


def _why(gate: str, batch: str, bad: int, count: int, agreement: float) -> str:
    if gate == "rejects":
        return (
            f"{bad:,} of the {count:,} inputs new by night {batch} are damaged "
            "(refresh.max_reject_share)"
        )
    return (
        f"the experts agree on {1 - bad / count:.0%} of the {count:,} pages new by night {batch}, "
        f"and on {agreement:.0%} before (refresh.max_agreement_fall)"
    )


def _raised(standard: Standard, passed: pl.DataFrame, run: Run) -> Standard:
    # Counted as pages pass: people later take the disputed ones out of the vote.
    voted = passed.filter(gate="agreement")
    return Standard(
        voted=standard.voted + len(voted),
        agreed=standard.agreed + len(voted.filter(~pl.col("bad"))),
        accepted=run.pages["accept"],
    )


def _marks(store: Store, run: Run) -> pl.DataFrame:
    """A voted page is known by its readings, so it is not new when moved, and is when read anew."""
    cases = pl.DataFrame(
        [
            (
                case.source,
                case.number,
                " ".join(each.reading.key for each in case.voters),
                case.route,
            )
            for case in read_cases(store)
        ],
        {"source": pl.String, "page": pl.Int64, "readings": pl.String, "route": pl.String},
        orient="row",
    )
    ledger = pl.read_ndjson(io.BytesIO(store.read(run.ledger)), schema=_LEDGER)
    # What people ruled on says nothing about the night's files.
    inputs = ledger.filter(~pl.col("reason").is_in([*HARMLESS, "reviewed", "unusable"])).join(
        cases, on=["source", "page"], how="left"
    )
    place = pl.concat_str("outcome", "page", "source", separator=" ", ignore_nulls=True)
    marks = pl.concat(
        [
            inputs.select(
                gate=pl.lit("rejects"),
                key=pl.coalesce("readings", place),
                bad=pl.col("outcome") == "rejected",
            ),
            inputs.drop_nulls("readings").select(
                gate=pl.lit("agreement"), key="readings", bad=pl.col("route") != "accept"
            ),
        ]
    )
    # Polars' own hash may change with its version. And no file's name is kept, to be forgotten.
    keys = [int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]) for key in marks["key"]]
    return marks.with_columns(key=pl.Series(keys, dtype=pl.UInt64)).unique(_KEY)


def _read_batches(store: Store, run: Run) -> pl.DataFrame:
    return pl.read_parquet(io.BytesIO(store.read(_name(run))))


def _name(run: Run) -> str:
    return f"runs/{run.id}/gates.parquet"
