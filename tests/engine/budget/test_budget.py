import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagemill.engine.budget.plans import Plan, plan_stage_one, plan_stage_two
from pagemill.engine.budget.publish import check_plan, real_shares, shortfall
from pagemill.engine.budget.quotas import allocate
from pagemill.engine.errors import UserError
from pagemill.engine.recipe import Stage, StageOne

LONGEST = {"real": 900, "synthetic": 20, "degraded": 200}


def samples(count, seed=0):
    random = np.random.default_rng(seed)
    streams = random.choice(list(LONGEST), count)
    return pl.DataFrame(
        {
            "id": [f"s{n}" for n in range(count)],
            "family": [f"f{n % 50}" for n in range(count)],
            "split": ["train" if n % 50 < 40 else "probe" for n in range(count)],
            "stream": streams,
            "supervised_tokens": [int(random.integers(5, LONGEST[each])) for each in streams],
            "cluster": random.integers(0, 3, count),
        }
    )


def tokens(rows):
    return rows["supervised_tokens"].sum()


@given(
    st.integers(0, 10**9),
    st.lists(st.tuples(st.sampled_from([0, 0.01, 0.3, 1, 3]), st.integers(0, 10**9)), max_size=8),
)
def test_quotas_spend_all_that_the_caps_allow(budget, groups):
    weights, caps = ({n: group[k] for n, group in enumerate(groups)} for k in (0, 1))
    quotas = allocate(budget, weights, caps)
    assert all(0 <= quotas[n] <= caps[n] * bool(weights[n]) for n in quotas)
    possible = min(budget, sum(caps[n] for n in caps if weights[n]))
    assert possible - len(groups) <= sum(quotas.values()) <= possible


@given(st.integers(1, 300), st.integers(1000, 60_000), st.integers(1, 3))
def test_a_release_is_never_over_budget_and_says_why_it_is_short(count, budget, repeats):
    offered = samples(count, seed=count)
    plan = plan_stage_one(offered, StageOne(budget_tokens=budget, max_repeats=repeats), 0)
    assert tokens(plan.rows) <= budget
    assert plan.rows["id"].value_counts()["count"].max() <= repeats
    assert set(plan.rows["split"]) == {"train"}
    if shortfall(plan, offered):
        assert len(plan.rows) == repeats * len(offered.filter(split="train"))
    else:
        assert budget - tokens(plan.rows) < max(LONGEST.values())


def test_shares_are_of_tokens_and_the_order_is_mixed():
    offered = samples(20_000)
    plan = plan_stage_one(offered, StageOne(budget_tokens=200_000), 0)
    assert all(abs(s.real - s.planned) < 0.005 for s in real_shares(plan).values())
    assert plan.rows["id"].n_unique() == len(plan.rows)
    assert plan.rows["stream"].head(len(plan.rows) // 10).n_unique() == 3
    assert plan.rows.equals(
        plan_stage_one(offered.reverse(), StageOne(budget_tokens=200_000), 0).rows
    )


def stage_two(weights, hard_every=10):
    offered = samples(6000)
    first = plan_stage_one(offered, StageOne(budget_tokens=200_000), 0).rows
    hard = offered["id"].to_list()[::hard_every]  # some of them are in the probe
    stage = Stage(budget_tokens=100_000)
    second = plan_stage_two(offered, first["id"].to_list(), hard, weights, stage, 0).rows
    return first, second, hard


def cluster_shares(rows):
    return [tokens(rows.filter(cluster=n)) / tokens(rows) for n in range(3)]


def test_equal_weights_give_the_first_mix_back_with_a_quarter_hard():
    first, second, hard = stage_two({0: 1, 1: 1, 2: 1})
    assert cluster_shares(second) == pytest.approx(cluster_shares(first), abs=0.015)
    assert tokens(second.filter(pl.col("id").is_in(hard))) == pytest.approx(25_000, rel=0.05)
    assert set(second["split"]) == {"train"}
    assert set(second["id"]) <= set(first["id"]) | set(hard)


def test_a_weak_cluster_gains_tokens_within_the_same_budget():
    first, second, _ = stage_two({0: 2, 1: 1, 2: 1})
    share = cluster_shares(first)[0]
    assert cluster_shares(second)[0] == pytest.approx(2 * share / (1 + share), abs=0.015)
    assert 99_000 < tokens(second) <= 100_000


def test_an_empty_or_leaking_plan_is_not_published():
    offered = samples(100)
    with pytest.raises(UserError, match="raise budget_tokens"):
        check_plan(plan_stage_one(offered, StageOne(budget_tokens=1), 0), offered)
    with pytest.raises(AssertionError, match="held-out"):
        check_plan(Plan(offered, 10**6, {}), offered)


def test_a_student_that_fails_everywhere_still_gets_its_budget():
    _, second, _ = stage_two({0: 1, 1: 1, 2: 1}, hard_every=1)
    assert 99_000 < tokens(second) <= 100_000


@pytest.mark.parametrize(("every", "whole"), [(200, True), (3, False)])
def test_resolved_disputes_enter_once_each_up_to_a_quarter(every, whole):
    offered = samples(6000)
    resolved = offered["id"].to_list()[1::every]
    is_resolved = pl.col("id").is_in(resolved)
    first = plan_stage_one(offered.filter(~is_resolved), StageOne(budget_tokens=200_000), 0).rows
    stage, weights = Stage(budget_tokens=100_000), {0: 1, 1: 1, 2: 1}
    rows = plan_stage_two(
        offered, first["id"].to_list(), resolved, weights, stage, 0, resolved
    ).rows
    assert 99_000 < tokens(rows) <= 100_000 and set(rows["split"]) == {"train"}
    if whole:
        assert set(offered.filter(is_resolved, split="train")["id"]) <= set(rows["id"])
    else:
        assert tokens(rows.filter(is_resolved)) == pytest.approx(25_000, rel=0.05)
