"""The choice between repair, more support and more exposure. The first rule that applies wins.

WeVisDoc 3.3 tells support from exposure. The evidence that decides between them is ours.
"""

import math
from dataclasses import dataclass

import polars as pl

from pagemill.engine.diagnosis.causes import Action, Fault
from pagemill.engine.diagnosis.residuals import by_family
from pagemill.engine.diagnosis.stock import Stock

MIN_FAMILIES = 10  # in the probe
AMPLE_FAMILIES = 30  # for training
MOST_STALLS = 2
_LEAST_FAULTY = 3  # families, before a whole cluster is said to need repair
_Z_CLEARLY = 1.645
_REPAIRS: dict[Fault, tuple[Action, str]] = {
    "bad_target": ("repair_targets", "wrong targets; correct them"),
    "unreadable": ("repair_images", "unreadable images; capture them again, or show them larger"),
    "decoding": ("repair_decoding", "replies that were cut off or refused; raise the limit"),
}


@dataclass(frozen=True)
class Evidence:
    cluster: int
    weak: bool
    stalls: int
    novel: bool
    wanted_tokens: int
    probe: pl.DataFrame
    mined: pl.DataFrame


def choose_action(evidence: Evidence, stock: Stock) -> tuple[Action, str]:
    """The action, and the reason for it as a sentence."""
    probe = evidence.probe
    if (families := probe["family"].n_unique()) < MIN_FAMILIES:
        return "more_probe", f"The probe has {families} of the {MIN_FAMILIES} families it takes."
    if fault := _main_fault(probe):
        action, advice = _REPAIRS[fault]
        return action, f"Most of the error comes from {advice}."
    # More of such training data would teach its mistakes.
    if _main_fault(evidence.mined) == "bad_target":
        return "repair_targets", "Most of the error in training comes from wrong targets."
    if (families := _sound(probe)["family"].n_unique()) < MIN_FAMILIES:
        return "more_probe", f"Only {families} probe families pass the audit, of {MIN_FAMILIES}."
    if not evidence.weak:
        return "none", "Not clearly worse than the probe as a whole."
    if evidence.stalls >= MOST_STALLS:
        return "model_limit", "Boosted twice with no paired gain: likely a limit of the model."
    if reason := _lack_of_support(evidence, stock):
        return "support", reason
    return "exposure", "There is data enough, and the student does no better on what it has seen."


def _main_fault(samples: pl.DataFrame) -> Fault | None:
    """The commonest fault, if faults account for most of the error. Each family has one say."""
    shares = samples.with_columns(pl.col("error") / pl.len().over("family"))
    faulty = shares.drop_nulls("fault")
    if faulty.filter("failing")["family"].n_unique() < _LEAST_FAULTY:
        return None
    if 2 * faulty["error"].sum() <= shares["error"].sum():
        return None
    worst: Fault = faulty.group_by("fault").agg(pl.col("error").sum()).sort("error", "fault")[-1, 0]
    return worst


def _lack_of_support(evidence: Evidence, stock: Stock) -> str:
    if stock.families is None or stock.supply is None:
        return "A real weakness. Its training data is not known, so add pages like these."
    if evidence.novel:
        return "Next to nothing in the training data is like these pages."
    if (families := stock.families.get(evidence.cluster, 0)) < AMPLE_FAMILIES:
        return f"Only {families} training families are like these pages."
    if (supply := stock.supply.get(evidence.cluster, 0)) < evidence.wanted_tokens:
        return f"Its data gives {supply:,} of {evidence.wanted_tokens:,} tokens, repeats included."
    if _seen_is_clearly_better(_sound(evidence.probe), _sound(evidence.mined).filter("seen")):
        return "The student reads the pages that it trained on clearly better than new ones."
    return ""


def _seen_is_clearly_better(probe: pl.DataFrame, seen: pl.DataFrame) -> bool:
    """Among labels of the same origins, or the gap might be one between their conventions."""
    new, old = (
        by_family(ours.join(theirs, on="origin", how="semi"))["error"].to_numpy()
        for ours, theirs in ((probe, seen), (seen, probe))
    )
    if min(len(new), len(old)) < MIN_FAMILIES:
        return False
    doubt = math.sqrt(new.var(ddof=1) / len(new) + old.var(ddof=1) / len(old))
    return bool(new.mean() - old.mean() > max(_Z_CLEARLY * doubt, new.mean() / 4))


def _sound(samples: pl.DataFrame) -> pl.DataFrame:
    return samples.filter(pl.col("fault").is_null())
