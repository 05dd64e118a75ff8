import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.engine.budget.accounts import account, check_plan
from pagemill.engine.budget.plans import plan_stage_one
from pagemill.engine.budget.quotas import allocate, balance
from pagemill.engine.budget.second import plan_stage_two, stock_of
from pagemill.engine.budget.settings import FirstBudget, SecondBudget
from pagemill.engine.budget.shuffle import SHARD_ROWS, cut_evenly
from pagemill.engine.diagnosis.findings import Diagnosis, Finding
from pagemill.engine.diagnosis.stock import cluster_quotas
from pagemill.engine.errors import UserError

LONGEST = {"page": 900, "region": 200, "component": 20, "table_skeleton": 60}
STREAMS = {"real": 1, "synthetic": 0.5, "degraded": 2}  # how long their samples are
TASKS = FirstBudget().tasks
FLAT = {0: 1, 1: 1, 2: 1}


def samples(count, seed=0):
    random = np.random.default_rng(seed)
    stream = random.choice(list(STREAMS), count)
    task = random.choice(list(LONGEST), count, p=[0.05, 0.1, 0.75, 0.1])
    longest = [LONGEST[t] * STREAMS[s] for t, s in zip(task, stream, strict=True)]
    source = random.choice(["big", "middling", "small"], count, p=[0.8, 0.15, 0.05])
    return pl.DataFrame(
        {
            "id": [f"s{n}" for n in range(count)],
            "family": [f"f{n % 50}" for n in range(count)],
            "split": ["train" if n % 50 < 40 else "probe" for n in range(count)],
            "stream": stream,
            "task": task,
            "collection": np.where(stream == "synthetic", "synthetic", source),
            "licence": ["CC0"] * count,
            "supervised_tokens": random.integers(5, longest),
            "cluster": random.integers(0, 3, count),
        }
    )


def tokens(rows):
    return rows["supervised_tokens"].sum()


def shares(rows, column):
    return {key: tokens(part) / tokens(rows) for (key,), part in rows.group_by(column)}


def first_stage(offered, **given):
    return offered[plan_stage_one(offered, FirstBudget(**given), 0).rows]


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


@settings(max_examples=40)
@given(st.integers(1, 300), st.integers(2000, 60_000), st.integers(1, 3))
def test_a_release_is_never_over_budget_and_says_why_it_is_short(count, budget, repeats):
    offered = samples(count + 5, seed=count)
    plan = plan_stage_one(offered, FirstBudget(budget_tokens=budget, max_repeats=repeats), 0)
    rows, eligible = (
        offered[plan.rows],
        offered.filter(pl.col("task").is_in(list(TASKS)), split="train"),
    )
    assert tokens(rows) <= budget
    assert rows["id"].value_counts()["count"].max() <= repeats
    assert set(rows["id"]) <= set(eligible["id"])
    if account(plan, offered)["shortfall"]:
        assert len(rows) == repeats * len(eligible)
    else:
        assert budget - tokens(rows) < eligible["supervised_tokens"].max()


@pytest.fixture(scope="module")
def many():
    return samples(400_000)


@pytest.mark.parametrize("rho", [0, 0.5, 1])
def test_a_hundred_thousand_samples_follow_equations_four_and_five(many, rho):
    plan = plan_stage_one(many, FirstBudget(budget_tokens=5_000_000, source_balance=rho), 0)
    rows, wanted = many[plan.rows], FirstBudget().shares
    assert len(rows) > 100_000
    assert shares(rows, "stream") == pytest.approx(wanted, rel=0.01)
    assert shares(rows, "task") == pytest.approx(TASKS, rel=0.01)

    real = many.filter(pl.col("task").is_in(list(TASKS)), split="train", stream="real")
    powers = {source: share**rho for source, share in shares(real, "collection").items()}
    omega = {source: power / sum(powers.values()) for source, power in powers.items()}
    for stream in ("real", "degraded"):  # views weigh what their originals do
        assert shares(rows.filter(stream=stream), "collection") == pytest.approx(omega, rel=0.01)

    rates = {g: v / rows.filter(stream=g)["supervised_tokens"].mean() for g, v in wanted.items()}
    alpha = {stream: rate / sum(rates.values()) for stream, rate in rates.items()}
    assert dict(rows["stream"].value_counts(normalize=True).rows()) == pytest.approx(
        alpha, rel=0.01
    )

    stated = account(plan, many)
    for kind in ("shares", "source_shares", "task_shares"):
        assert all(s.real == pytest.approx(s.planned, rel=0.01) for s in stated[kind].values())
    assert shares(rows.head(20_000), "stream") == pytest.approx(wanted, abs=0.05)


def test_an_empty_source_gets_no_share():
    assert balance({"a": 9, "b": 0, "c": 1}, 0) == {"a": 0.5, "c": 0.5}


def test_a_small_source_stops_at_the_cap_and_the_others_take_its_rest():
    offered = samples(20_000)
    rows = first_stage(offered, budget_tokens=400_000, source_balance=0, max_repeats=2)
    uses = rows.filter(stream="real", collection="small")["id"].value_counts()["count"]
    assert set(uses) == {2}
    assert shares(rows, "stream")["real"] == pytest.approx(0.4, abs=0.005)


def test_streams_that_have_a_task_make_up_for_those_that_lack_it():
    offered = samples(40_000).remove(pl.col("stream") != "degraded", task="table_skeleton")
    tasks = {"page": 0.8, "table_skeleton": 0.2}
    rows = first_stage(offered, budget_tokens=300_000, tasks=tasks)
    assert shares(rows, "task") == pytest.approx(tasks, abs=0.01)
    assert shares(rows, "stream") == pytest.approx(FirstBudget().shares, abs=0.01)


def test_shares_must_add_up():
    with pytest.raises(ValueError, match=r"add up to 0\.5"):
        FirstBudget(tasks={"page": 0.5})


def test_shards_are_even_in_tokens():
    lengths = samples(10 * SHARD_ROWS)["supervised_tokens"].to_numpy()
    sums = np.array([lengths[run].sum() for run in cut_evenly(lengths, 1)])
    assert (len(sums), sums.sum()) == (10, lengths.sum())
    assert np.abs(sums - sums.mean()).max() <= lengths.max()


def stage_two(weights=FLAT, hard_every=10, resolved_every=None, columns=None, **given):
    number = pl.int_range(pl.len())
    offered = samples(30_000).with_columns(
        hard=(number + number // 50) % hard_every == 0,  # some of them are in the probe
        resolved=number % resolved_every == 1 if resolved_every else False,
        **{"added": False} | (columns or {}),
    )
    first = first_stage(offered.remove(pl.col("resolved") | pl.col("added")), budget_tokens=400_000)
    uses = first.group_by("id").len("uses")
    offered = offered.join(uses, "id", "left", maintain_order="left").fill_null(0)
    found = Diagnosis(
        checkpoint="",
        clusters=[Finding(cluster=n, description="", weight=w) for n, w in weights.items()],
        probe_samples=0,
        mined_samples=0,
        hard=offered.filter("hard")["id"].to_list(),
        dropped=first["id"].head(20).to_list(),
    )
    stage = SecondBudget(budget_tokens=200_000, **given)
    second = offered[plan_stage_two(offered, found, stage, 0, TASKS).rows]
    assert 198_000 < tokens(second) <= 200_000 and set(second["split"]) == {"train"}
    assert not set(found.dropped) & set(second["id"])
    return offered, first, second


@given(
    st.lists(st.tuples(st.integers(0, 100), st.floats(1, 3), st.integers(0, 9000)), min_size=1),
    st.floats(0, 2),
)
def test_cluster_quotas_keep_their_bounds_and_rise_with_their_weight(groups, more):
    base, weights, supply = ({n: group[k] for n, group in enumerate(groups)} for k in range(3))
    base[0] += 1
    quotas = cluster_quotas(10_000, base, weights, supply)
    floor = {n: max(base[n] / sum(base.values()), 0.01 * (weights[n] > 1)) for n in base}
    even = {n: 10_000 * share / sum(floor.values()) for n, share in floor.items()}
    high = {n: min(3 * even[n], supply[n]) for n in base}
    assert all(min(even[n] / 2, high[n]) - 1 <= quotas[n] <= high[n] + 1 for n in base)
    assert sum(quotas.values()) == 10_000 or all(quotas[n] >= high[n] - 1 for n in base)
    raised = cluster_quotas(10_000, base, weights | {0: weights[0] + more}, supply)
    assert raised[0] >= quotas[0]


def test_additions_come_before_replay_but_leave_it_half_of_the_budget():
    added = pl.int_range(pl.len()) % 3 == 0
    _, _, second = stage_two({0: 3, 1: 1, 2: 1}, columns={"added": added})
    plain = second.remove("hard")
    assert tokens(plain.filter(pl.col("uses") > 0)) == pytest.approx(100_000, rel=0.02)
    assert tokens(plain.filter("added")) > 20_000


def test_the_views_of_one_text_share_its_repeats():
    content = pl.int_range(pl.len()) // 12
    offered, _, second = stage_two({0: 3, 1: 1, 2: 1}, columns={"content": content}, max_repeats=3)
    assert second["content"].value_counts()["count"].max() == 3
    one = offered.with_columns(content=0, supervised_tokens=10, cluster=0)
    assert stock_of(one, SecondBudget(), TASKS).supply == {0: 40}


def test_equal_weights_give_the_first_mix_back_with_a_quarter_hard():
    _, first, second = stage_two()
    for column in ("cluster", "task"):
        assert shares(second, column) == pytest.approx(shares(first, column), abs=0.015)
    assert shares(second, "hard")[True] == pytest.approx(0.25, rel=0.05)
    for column in ("stream", "collection"):
        assert shares(second.remove("hard"), column) == pytest.approx(
            shares(first, column), abs=0.02
        )
    assert set(second.remove("hard")["id"]) <= set(first["id"])


def test_a_weak_cluster_gains_tokens_within_the_same_budget():
    _, first, second = stage_two({0: 2, 1: 1, 2: 1})
    share = shares(first, "cluster")[0]
    assert shares(second, "cluster")[0] == pytest.approx(2 * share / (1 + share), abs=0.015)


def test_a_student_that_fails_everywhere_still_gets_its_budget():
    assert stage_two(hard_every=1)[2]["hard"].all()


def test_stage_two_may_add_a_task():
    tasks = {"page": 0.5, "component": 0.3, "table_skeleton": 0.2}
    assert shares(stage_two(tasks=tasks)[2], "task") == pytest.approx(tasks, abs=0.015)


@pytest.mark.parametrize(("every", "whole"), [(200, True), (3, False)])
def test_resolved_disputes_enter_once_each_up_to_a_quarter(every, whole):
    offered, _, second = stage_two(resolved_every=every)
    if whole:
        due = offered.filter("resolved", pl.col("task").is_in(list(TASKS)), split="train")
        assert set(due["id"]) <= set(second["id"])
    else:
        assert shares(second, "resolved")[True] == pytest.approx(0.25, rel=0.05)


def test_an_empty_or_leaking_plan_is_not_published():
    offered = samples(100)
    for given_, advice in (
        ({"budget_tokens": 1}, "raise budget"),
        ({"tasks": {"seal": 1}}, "seal"),
    ):
        with pytest.raises(UserError, match=advice):
            check_plan(plan_stage_one(offered, FirstBudget(**given_), 0), offered)
    leaking = offered.with_columns(family=pl.lit("one"))
    with pytest.raises(AssertionError, match="held-out"):
        check_plan(plan_stage_one(leaking, FirstBudget(), 0), leaking)
