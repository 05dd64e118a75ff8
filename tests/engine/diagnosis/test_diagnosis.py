import numpy as np
import polars as pl
import pytest

from pagemill.engine.diagnosis.clusters import Clusters, fit_clusters
from pagemill.engine.diagnosis.features import NAMES
from pagemill.engine.diagnosis.findings import Diagnosis, diagnose
from pagemill.engine.diagnosis.marks import errors, mark, marks_frame
from pagemill.engine.diagnosis.paired import compare
from pagemill.engine.diagnosis.residuals import residuals
from pagemill.engine.diagnosis.scoring import choose
from pagemill.engine.diagnosis.stock import Stock
from pagemill.engine.identity import content_key

PLAIN = {"length": 6.5, "blocks": 2, "glyph_height": 2.3, "contrast": 0.9, "sharpness": 0.9}
AMPLE = Stock(1000, {0: 1, 1: 1, 2: 1}, dict.fromkeys(range(3), 99), dict.fromkeys(range(3), 9000))


def features(**given):
    return [({"columns": 1} | PLAIN | given).get(name, 0) for name in NAMES]


KINDS = [features(), features(tables=0.9), features(length=8, columns=2, chinese=1, photographed=1)]
CLUSTERS = fit_clusters(np.repeat(KINDS, [30, 20, 10], axis=0), 3, seed=0)


def probe(means, families, seed=0, split="probe"):
    random = np.random.default_rng(seed)
    rows = [
        (f"{split}{cluster}-{n}", cluster, split, min(1, random.exponential(mean)))
        for cluster, mean in enumerate(means)
        for n in range(families[cluster])
    ]
    frame = pl.DataFrame(rows, ["id", "cluster", "split", "error"], orient="row")
    return frame.with_columns(family="id")


def actions(found):
    return [each.action for each in found.clusters[:3]]


def test_clusters_say_what_they_hold_and_keep_the_unfamiliar_apart():
    assert CLUSTERS.descriptions[1] == "pages of tables"
    assert CLUSTERS.descriptions[2] == "dense two-column Chinese pages, photographed"
    stored = Clusters.model_validate_json(CLUSTERS.model_dump_json())
    assert stored.version == CLUSTERS.version
    assert list(stored.assign([*KINDS, features(code=1, columns=3)])) == [0, 1, 2, stored.novel]


def test_clusters_of_an_older_pool_take_newer_samples():
    old = fit_clusters(np.array(KINDS)[:, :8], 5, seed=0)
    assert sorted(old.assign(KINDS)) == [0, 1, 2]


def test_a_diagnosis_of_an_older_run_opens():
    old = {"cluster": 0, "description": "", "families": 2, "error": 0.5, "shrunk": 0.5, "weight": 1}
    found = Diagnosis(checkpoint="c", clusters=[old], probe_samples=2, mined_samples=0, hard=[])
    assert found.weights == {0: 1}


def test_only_a_weak_cluster_with_enough_families_gains_weight():
    found = diagnose("c", probe([0.1, 0.4, 0.9], [120, 60, 3]), CLUSTERS, AMPLE)
    assert actions(found) == ["none", "exposure", "more_probe"]
    assert [weight > 1.5 for weight in found.weights.values()] == [False, True, False, False]
    assert sum(each.planned_tokens for each in found.clusters) == 1000


def test_noise_alone_rarely_makes_a_cluster_weak():
    runs = [residuals(probe([0.2] * 10, [20] * 10, seed), 10)[1] for seed in range(30)]
    assert sum(each.weak for run in runs for each in run) <= 6


def test_intervals_cover_the_true_errors():
    means = np.linspace(0.05, 0.2, 10)
    runs = [residuals(probe(means, [30] * 10, seed), 10)[1] for seed in range(20)]
    low, high = np.array([[each.interval for each in run] for run in runs]).transpose(2, 0, 1)
    covered = (low <= means) & (means <= high)
    assert 0.88 < np.mean(covered) < 0.99


def test_more_views_of_the_same_families_change_nothing():
    scores = probe([0.1, 0.3, 0.1], [20, 20, 20])
    views = pl.concat([scores, scores.tail(33).with_columns(id=pl.col("id") + "view")])
    once, twice = (diagnose("c", each, CLUSTERS, AMPLE).clusters for each in (scores, views))
    for name in ("families", "shrunk", "interval", "action", "weight", "planned_tokens"):
        assert [getattr(f, name) for f in once] == [getattr(f, name) for f in twice]


def test_an_empty_probe_gives_the_base_mix():
    found = diagnose("c", probe([0.1], [1]).clear(), CLUSTERS, AMPLE)
    assert [each.planned_tokens for each in found.clusters] == [334, 333, 333, 0]


@pytest.mark.parametrize(
    ("families", "supply", "seen", "action"),
    [
        (99, 9000, 0.5, "exposure"),
        (5, 9000, 0.5, "support"),
        (99, 100, 0.5, "support"),
        (99, 9000, 0.05, "support"),
    ],
)
def test_support_is_for_a_cluster_with_too_little_or_with_pages_learnt_by_heart(
    families, supply, seen, action
):
    scored = [probe([0.1, 0.1, 0.5], [40] * 3), probe([0.1, 0.1, seen], [40] * 3, split="train")]
    stock = Stock(1000, AMPLE.base, AMPLE.families | {2: families}, AMPLE.supply | {2: supply})
    assert actions(diagnose("c", pl.concat(scored), CLUSTERS, stock))[2] == action


@pytest.mark.parametrize(("kept", "third"), [(1, "model_limit"), (0.85, "exposure")])
def test_a_cluster_boosted_twice_with_no_paired_gain_loses_its_boost(kept, third):
    scored, earlier, taken = probe([0.1, 0.1, 0.6], [40] * 3), None, []
    for _ in range(4):
        earlier = diagnose("c", scored, CLUSTERS, AMPLE, earlier=earlier), scored
        taken.append(actions(earlier[0])[2])
        scored = scored.with_columns(pl.col("error") * kept)
    assert taken == ["exposure", "exposure", third, third]
    assert (earlier[0].weights[2] == 1) == (third == "model_limit")


def test_a_paired_interval_counts_families_and_not_samples():
    before = pl.DataFrame({"id": list("abcde"), "family": list("xxxyz"), "error": 0.5})
    found = compare(before, before.with_columns(error=pl.Series([0.4, 0.4, 0.4, 0.3, 0.2])))
    assert (found.families, found.gain) == (3, pytest.approx(0.2))
    assert found.interval == pytest.approx((-0.0484, 0.4484), abs=1e-4)  # t = 4.303


def test_hard_examples_are_audited_training_pages_and_their_failed_components():
    lost, kept = "Tides are given in metres.", "The harbour board met on Tuesday. " * 9
    marks = [
        mark(f"{kept}\n\n{lost}", kept, features()),  # a good page, with an omission
        mark(kept, "", features()),
        mark(kept, "", features(contrast=0.02)),
        mark(lost, "", features()),
    ]
    scored = marks_frame(marks).with_columns(
        id=pl.Series(list("abcd")), split=pl.Series(["train"] * 3 + ["probe"]), cluster=0
    )
    found = diagnose("c", scored.with_columns(family="id"), CLUSTERS)
    assert (found.hard, found.dropped, found.clusters[0].omitted) == (["b"], ["c"], 1)
    assert set(found.hard_contents) == {content_key("a", lost), content_key("b", kept.strip())}


def test_omissions_and_insertions_are_counted_by_component():
    table = "<table><tr><td>Berth</td><td>Depth</td></tr><tr><td>4</td><td>9.5</td></tr></table>"
    prose = "The northern channel is dredged before winter."
    found = errors(f"{prose}\n\n{table}", f"# Quiz 77\n\n{prose}")
    assert (found.components, found.omitted, found.inserted) == (2, 1, 1)
    assert (found.table, found.error) == (1, 1)


def test_a_loop_or_a_second_reader_who_also_fails_excuses_nothing():
    target = " ".join(f"Berth {n} is {n * 37 % 101} metres long." for n in range(200))
    assert mark(target, target[:900], features(), stop="length").fault == "decoding"
    assert mark(target, "Berth 1 is " * 200, features(), stop="length").fault is None
    assert mark(target, target[:900], features(), witness=target[:900]).fault is None
    assert mark(target, "Bath I ls", features(), witness="8er+h 7 i5").fault is None


def test_the_student_reads_from_every_cluster_and_nothing_past_its_limit():
    samples = pl.DataFrame(
        {
            "id": [str(n) for n in range(100)],
            "family": ["long document"] * 96 + list("abcd"),
            "cluster": [0] * 98 + [1, 2],
            "supervised_tokens": [10] * 99 + [500],
        }
    )
    chosen = choose(samples, 4, max_tokens=100, seed=0)
    assert set(chosen["family"]) == {"long document", "a", "b", "c"}
