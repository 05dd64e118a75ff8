from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagemill.engine.batches import group_by_length, share_of
from pagemill.engine.recipe_files import load_recipe
from pagemill.engine.training import Training, rate_factor
from pagemill.flows import RECIPES

LENGTHS = st.lists(st.integers(1, 3000), max_size=80)


@given(LENGTHS, st.integers(1, 9000))
def test_batches_hold_each_sample_once_with_little_padding(lengths, limit):
    groups = group_by_length(lengths, limit)
    assert sorted(index for group in groups for index in group) == list(range(len(lengths)))
    for group in groups:
        held = [lengths[index] for index in group]
        padded = max(held) * len(held)
        assert padded <= limit or len(held) == 1
        assert sum(held) >= 0.95 * padded - 1e-6


def test_samples_of_like_length_share_a_batch():
    assert group_by_length([100, 10, 99, 10, 98], 250) == [[0, 2], [4], [1, 3]]


@given(LENGTHS, st.integers(1, 9))
def test_workers_share_a_step_evenly(lengths, workers):
    rows = [{"id": n, "total_tokens": length} for n, length in enumerate(lengths)]
    shares = [share_of(rows, rank, workers) for rank in range(workers)]
    assert sorted(row["id"] for share in shares for row in share) == list(range(len(rows)))
    loads = [sum(row["total_tokens"] for row in share) for share in shares]
    assert max(loads) - min(loads) <= max(lengths, default=0)


@pytest.mark.parametrize("decay", ["cosine", "linear"])
def test_the_rate_warms_up_and_decays_without_reaching_zero(decay):
    factors = [rate_factor(Training(warmup=0.2, decay=decay), step, 20) for step in range(20)]
    assert factors[:5] == [0.25, 0.5, 0.75, 1, 1] and factors[12] == pytest.approx(0.5)
    assert all(0 < after < before for before, after in pairwise(factors[4:]))


def test_the_shipped_recipes_freeze_and_learn_as_the_papers_do():
    first, second, *_ = (load_recipe(f"navidc-{n}", RECIPES).stage1 for n in "1234")
    assert (first.freeze, first.samples_per_step) == (("language",), 256)
    assert first.learning_rates == {"aligner": 1e-3, "vision": 1e-4}
    assert (second.freeze, second.samples_per_step, second.learning_rate) == ((), 128, 1e-5)
    assert second.learning_rates["vision"] == 1e-6 and "page" not in second.tasks
    wevisdoc = load_recipe("wevisdoc", RECIPES)
    assert (wevisdoc.stage1.freeze, wevisdoc.stage2.freeze) == ((), ("vision", "aligner"))
