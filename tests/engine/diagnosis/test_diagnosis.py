import numpy as np
import polars as pl

from pagemill.engine.diagnosis.clusters import fit_clusters
from pagemill.engine.diagnosis.findings import diagnose
from pagemill.engine.diagnosis.residuals import residuals
from pagemill.engine.diagnosis.scoring import choose


def probe(means, families, seed=0):
    random = np.random.default_rng(seed)
    rows = [
        (cluster, f"{cluster}-{n}", random.exponential(mean))
        for cluster, mean in enumerate(means)
        for n in range(families[cluster])
    ]
    return pl.DataFrame(rows, ["cluster", "family", "error"], orient="row")


def weights(scores, clusters):
    return [each.weight for each in residuals(scores, clusters)]


def test_only_a_weak_cluster_with_enough_families_gains_weight():
    found = weights(probe([0.1, 0.1, 0.4, 0.9], [60, 60, 60, 3]), 5)
    assert found[2] > 1.5
    assert found[:2] + found[3:] == [1, 1, 1, 1]


def test_noise_alone_rarely_earns_weight():
    runs = [weights(probe([0.2] * 10, [20] * 10, seed), 10) for seed in range(30)]
    assert sum(weight > 1 for run in runs for weight in run) <= 6


def test_more_views_of_the_same_families_change_nothing():
    scores = probe([0.1, 0.3], [20, 20])
    assert residuals(pl.concat([scores, scores.head(7)]), 2) == residuals(scores, 2)


def test_an_empty_probe_gives_the_base_mix():
    assert weights(probe([0.1], [1]).clear(), 2) == [1, 1]


def two_kinds():
    features = np.random.default_rng(0).normal(0, 0.0001, (40, 8))
    features[:20, 2] += 1
    return features


def test_clusters_separate_tables_from_the_rest_and_say_so():
    clusters = fit_clusters(two_kinds(), 2, seed=0)
    labels = clusters.assign(two_kinds())
    assert list(labels) == [labels[0]] * 20 + [1 - labels[0]] * 20
    assert clusters.description(labels[0]) == "tables"
    assert len(fit_clusters(two_kinds()[:1], 5, seed=0).centres) == 1


def test_hard_examples_come_from_training_and_weights_from_the_probe():
    scored = pl.DataFrame(
        {
            "id": list("abcd"),
            "family": list("abcd"),
            "split": ["probe", "train", "train", "eval"],
            "cluster": [0, 0, 0, 0],
            "error": [0.7, 0.9, 0.1, 1.0],
        }
    )
    found = diagnose("c", scored, fit_clusters(two_kinds(), 1, seed=0), hard_error=0.2)
    assert (found.hard, found.clusters[0].error) == (["b"], 0.7)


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
