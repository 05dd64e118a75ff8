"""What the student's errors say: each cluster's cause, action and weight, and the hard samples."""

from collections.abc import Mapping

import polars as pl
from pydantic import BaseModel

from pagemill.engine.budget.settings import SecondBudget
from pagemill.engine.diagnosis.actions import Evidence, choose_action
from pagemill.engine.diagnosis.causes import BOOSTS, Action, Cause
from pagemill.engine.diagnosis.clusters import Clusters
from pagemill.engine.diagnosis.paired import Gain, compare
from pagemill.engine.diagnosis.residuals import Residual, by_family, residuals
from pagemill.engine.diagnosis.stock import Stock, cluster_quotas
from pagemill.engine.identity import content_key

MAX_WEIGHT = 3.0
ELEMENTS = "text", "table", "formula", "order"
SHOWN = 4  # examples, and worst samples, of each cluster
_OPTIONAL = {
    **{name: pl.lit(None, pl.Float64) for name in ELEMENTS},
    **{name: pl.lit(0) for name in ("components", "omitted", "inserted", "distance")},
    "failed": pl.lit([], pl.List(pl.String)),
    "fault": pl.lit(None, pl.String),
    "origin": pl.lit(""),
    "seen": pl.lit(True),
}


class Finding(Residual):
    """The residual is of the probe samples in which the audit found no fault."""

    cluster: int
    description: str
    weight: float
    samples: int = 0  # in the probe
    components: dict[str, Residual] = {}
    blocks: int = 0  # in the probe's targets
    omitted: int = 0
    inserted: int = 0
    causes: dict[Cause, int] = {}  # of probe samples
    mined_causes: dict[Cause, int] = {}
    seen_error: float | None = None  # on samples that the student was trained on
    gain: Gain | None = None  # on the probe, since the round before
    stalls: int = 0  # boosts in a row that brought no clear gain
    action: Action = "none"
    reason: str = ""
    base_tokens: int = 0  # of the budget, at the Stage I mix
    wanted_tokens: int = 0  # if there were data enough
    planned_tokens: int = 0
    examples: list[str] = []
    worst: list[str] = []


class Diagnosis(BaseModel):
    checkpoint: str
    clusters: list[Finding]
    probe_samples: int
    mined_samples: int
    hard: list[str]  # audited training samples
    hard_contents: list[int] = []  # of their failed components, whose own crops are hard too
    dropped: list[str] = []  # training samples with a bad target or an unreadable image
    version: str = ""  # of the clusters
    overall: float | None = None
    budget_tokens: int = 0

    @property
    def weights(self) -> dict[int, float]:
        return {each.cluster: each.weight for each in self.clusters}

    def with_tokens(self, **fields: Mapping[int, int]) -> "Diagnosis":
        clusters = [
            each.model_copy(update={name: of.get(each.cluster, 0) for name, of in fields.items()})
            for each in self.clusters
        ]
        return self.model_copy(update={"clusters": clusters})


class Yield(BaseModel):
    """Of the support that was sought for one cluster."""

    cluster: int
    wanted_tokens: int
    tokens: int = 0  # that were kept
    samples: int = 0
    tried: dict[str, int] = {}  # pages, by stream
    landed: dict[str, int] = {}  # those of them with a sample in the cluster


class Score(BaseModel):
    checkpoint: str
    samples: int
    error: float | None  # None if no sample is in `eval`
    gain: Gain | None = None  # over the first checkpoint
    gains: dict[str, Gain] = {}  # the same, for each stream


def diagnose(
    checkpoint: str,
    scored: pl.DataFrame,
    clusters: Clusters,
    stock: Stock | None = None,
    hard_error: float = 0.2,
    earlier: tuple[Diagnosis, pl.DataFrame] | None = None,
) -> Diagnosis:
    """The probe weighs the clusters; hard examples come only from `train` (WeVisDoc 3.3).

    `scored` has `id`, `family`, `split`, `cluster` and `error`, and may have the other columns of
    `marks_frame`, `seen`, `origin` and `distance`. `earlier` is the round before, with its scores.
    """
    scored = _with_causes(scored, hard_error)
    probe, mined = scored.filter(split="probe"), scored.filter(split="train")
    if stock is None:
        counts = dict(probe.group_by("cluster").len().rows())
        stock = Stock.nominal(SecondBudget().budget_tokens, counts)
    overall, findings = _measure(probe, mined, clusters)
    if earlier and earlier[0].version == clusters.version:
        before = _with_causes(earlier[1], hard_error)
        findings = [
            _since(now, then, before, probe)
            for now, then in zip(findings, earlier[0].clusters, strict=True)
        ]

    def decide(finding: Finding, wanted: int) -> Finding:
        own = (each.filter(cluster=finding.cluster) for each in (probe, mined))
        novel = finding.cluster == clusters.novel
        action, reason = choose_action(
            Evidence(finding.cluster, finding.weak, finding.stalls, novel, wanted, *own), stock
        )
        weight = min(finding.shrunk / overall, MAX_WEIGHT) if finding.shrunk and overall else 1.0
        update = {"action": action, "reason": reason, "weight": weight if action in BOOSTS else 1.0}
        return finding.model_copy(update=update)

    # Which clusters are boosted does not depend on the supply. How they are boosted does.
    budget, base = stock.budget_tokens, stock.base
    weights = {each.cluster: decide(each, 0).weight for each in findings}
    wanted = cluster_quotas(budget, base, weights)
    sound = mined.filter(pl.col("fault").is_null())
    failed = sound.select("family", "failed").explode("failed").drop_nulls()
    return Diagnosis(
        checkpoint=checkpoint,
        clusters=[decide(each, wanted[each.cluster]) for each in findings],
        probe_samples=len(probe),
        mined_samples=len(mined),
        hard=sorted(mined.filter(cause="weakness")["id"]),
        hard_contents=sorted({content_key(*row) for row in failed.rows()}),
        dropped=sorted(mined.filter(pl.col("fault").is_in(["bad_target", "unreadable"]))["id"]),
        version=clusters.version,
        overall=overall,
        budget_tokens=budget,
    ).with_tokens(
        base_tokens=cluster_quotas(budget, base, dict.fromkeys(weights, 1)),
        wanted_tokens=wanted,
        planned_tokens=cluster_quotas(budget, base, weights, stock.supply),
    )


def _with_causes(scored: pl.DataFrame, hard_error: float) -> pl.DataFrame:
    absent = {name: value for name, value in _OPTIONAL.items() if name not in scored.columns}
    failing = pl.col("error") >= hard_error
    return (
        scored.unique("id", keep="first")
        .sort("id")
        .with_columns(**absent)
        .with_columns(
            pl.col("origin").cast(pl.String).fill_null(""),
            failing=failing,
            cause=pl.coalesce("fault", pl.when(failing).then(pl.lit("weakness"))),
        )
    )


def _measure(
    probe: pl.DataFrame, mined: pl.DataFrame, clusters: Clusters
) -> tuple[float | None, list[Finding]]:
    sound, count = probe.filter(pl.col("fault").is_null()), len(clusters.descriptions)
    overall, pages = residuals(sound, count)
    elements = {name: residuals(sound, count, name)[1] for name in ELEMENTS}
    findings = []
    for n, description in enumerate(clusters.descriptions):
        own, trained, counted = (each.filter(cluster=n) for each in (probe, mined, sound))
        seen = by_family(trained.filter("seen", pl.col("fault").is_null()))
        wrong = own.filter(pl.col("error") > 0)
        findings.append(
            Finding(
                **dict(pages[n]),
                cluster=n,
                description=description,
                weight=1,
                samples=len(own),
                components={name: of[n] for name, of in elements.items() if of[n].families},
                blocks=int(counted["components"].sum()),
                omitted=int(counted["omitted"].sum()),
                inserted=int(counted["inserted"].sum()),
                causes=_count_causes(own),
                mined_causes=_count_causes(trained),
                seen_error=seen.select(pl.col("error").mean()).item(),
                examples=_of_different_families(pl.concat([own, trained]).sort("distance", "id")),
                worst=_of_different_families(wrong.sort(-pl.col("error"), "id")),
            )
        )
    return overall, findings


def _since(now: Finding, then: Finding, before: pl.DataFrame, probe: pl.DataFrame) -> Finding:
    """On the probe: `eval` must steer nothing."""
    sound = pl.col("fault").is_null() & (pl.col("cluster") == now.cluster)
    gain = compare(before.filter(sound, split="probe"), probe.filter(sound))
    stalls = 0 if gain.clear else then.stalls + (then.action in BOOSTS)
    return now.model_copy(update={"gain": gain, "stalls": stalls})


def _count_causes(samples: pl.DataFrame) -> dict[Cause, int]:
    return dict(sorted(samples.drop_nulls("cause").group_by("cause").len().rows()))


def _of_different_families(samples: pl.DataFrame) -> list[str]:
    """The first few, taking a second from any family only after a first from each."""
    turn = pl.int_range(pl.len()).over("family")
    return samples.sort(turn, maintain_order=True)["id"].head(SHOWN).to_list()
