"""From pixels and replies to a plan. Only the student is simulated, and no cause is handed over."""

from collections import Counter
from functools import cache
from random import Random

import cv2
import numpy as np
import polars as pl
import pytest

from pagemill.engine.budget.second import plan_stage_two, stock_of
from pagemill.engine.budget.settings import SecondBudget
from pagemill.engine.diagnosis.clusters import fit_clusters
from pagemill.engine.diagnosis.features import features_of
from pagemill.engine.diagnosis.findings import diagnose
from pagemill.engine.diagnosis.marks import mark, marks_frame

WORDS = [
    *("harbour", "board", "agreed", "dredge", "northern", "channel"),
    *("before", "winter", "pilots", "told", "month", "ferry"),
]
STAGE = SecondBudget(budget_tokens=6000)
LIMIT = 100  # characters that the student may write
FAULTS = {
    "plain": "none",
    "withheld": "support",
    "rare": "exposure",
    "corrupt": "repair_targets",
    "blurred": "repair_images",
    "long": "repair_decoding",
}


@cache
def sample(kind, number):
    random = Random(f"{kind} {number}")
    rows = [" ".join(random.sample(WORDS, 4)) for _ in range(8 if kind == "long" else 2)]
    if kind == "rare":
        rows = [" ".join(str(random.randrange(10**6)) for _ in range(4)) for _ in rows]
    text = " ".join(rows)
    if kind == "withheld":
        text = "```\n{}\n```".format("\n".join(rows))
    pixels = np.full((26 * len(rows) + 14, 400), 130 if kind == "corrupt" else 255, np.uint8)
    for n, row in enumerate(rows):
        cv2.putText(pixels, row, (6, 26 * n + 24), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 0, 1, cv2.LINE_AA)
    if kind == "blurred":
        pixels = cv2.GaussianBlur(pixels, (0, 0), 4)
    return text, features_of(pixels, text)


def misread(text, share, random):
    return "".join("x" if each.isalnum() and random.random() < share else each for each in text)


def diagnosed(planted):
    kinds = list(FAULTS) if planted else ["plain", "rare", "corrupt", "long"]
    rows, marks, random = [], [], Random(0)
    for kind in kinds:
        for n in range(30 if kind == "withheld" else 90):
            text, features = sample(kind, n)
            target, reply, stop = text, misread(text, 0.04, random), "stop"
            if planted and kind in ("withheld", "rare", "blurred"):
                reply = misread(text, 0.7, random)
            elif planted and kind == "corrupt":
                target = sample(kind, n + 1)[0]
            elif planted and len(reply) > LIMIT:
                reply, stop = reply[:LIMIT], "length"
            second = misread(text, 0.9 if kind == "blurred" else 0.02, random)
            marks.append(mark(target, reply, features, stop=stop, witness=second))
            uses = int(n >= (75 if kind == "rare" else 30))
            rows.append((f"{kind} {n}", kind, "probe" if n < 30 else "train", uses, features))
    pool = pl.DataFrame(rows, ["id", "kind", "split", "uses", "features"], orient="row")
    trained = pool.filter(split="train")
    clusters = fit_clusters(trained["features"].to_list(), trained["kind"].n_unique(), seed=0)
    pool = pool.with_columns(
        family="id",
        task=pl.lit("page"),
        supervised_tokens=20,
        cluster=clusters.assign(pool["features"].to_list()),
        seen=pl.col("uses") > 0,
    )
    found = diagnose("c", pool.hstack(marks_frame(marks)), clusters, stock_of(pool, STAGE))
    homes = {
        kind: Counter(pool.filter(kind=kind)["cluster"]).most_common(1)[0][0] for kind in kinds
    }
    plan = pool[plan_stage_two(pool, found, STAGE, seed=0).rows]
    return {kind: found.clusters[home] for kind, home in homes.items()}, pool, plan


def share(rows, kind):
    return (rows["kind"] == kind).mean()


def test_five_planted_faults_each_reach_their_own_action():
    found, pool, plan = diagnosed(planted=True)
    assert {kind: each.action for kind, each in found.items()} == FAULTS
    assert {kind for kind, each in found.items() if each.weight > 1} == {"withheld", "rare"}
    assert found["withheld"].description.startswith("novel")
    assert found["withheld"].wanted_tokens > 0
    first = pool.filter("seen")
    assert share(plan, "rare") > 1.5 * share(first, "rare")
    assert share(plan, "blurred") == 0 and share(plan, "corrupt") < 0.02


def test_with_no_real_differences_the_base_mix_comes_back():
    found, pool, plan = diagnosed(planted=False)
    assert {each.action for each in found.values()} == {"none"}
    for kind in found:
        assert share(plan, kind) == pytest.approx(share(pool.filter("seen"), kind), abs=0.01)
