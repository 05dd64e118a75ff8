"""What is decided about a cluster. `python -m benchmarks cluster` runs a real one."""

import shutil
import socket

import pytest

from pagemill.engine.errors import Outage, UserError
from pagemill.engine.recipe_files import load_recipe
from pagemill.engine.sight import sight_check
from pagemill.flows import RECIPES
from pagemill.tasks import nodes
from pagemill.tasks.jobs import Workers
from pagemill.tasks.nodes import Shape, capacity, ray_for, start_ray

MIXED = [Shape(0, 0), Shape(16, 0), Shape(32, 4), Shape(8, 2)]


@pytest.fixture
def recipe_of(tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)

    def load(text):
        (path := tmp_path / "recipe.toml").write_text(f'extends = "local"\n{text}')
        return load_recipe(str(path), RECIPES)

    return load


@pytest.mark.parametrize(
    ("live", "table", "model", "wanted"),
    [
        (MIXED, "", False, (56, (1, 0))),
        (MIXED, "annotate = { cpus = 5 }", False, (10, (5, 0))),
        (MIXED, "", True, (6, (4, 1))),
        (MIXED, "annotate.gpus = 2\nannotate-dots.gpus = 0.5", True, (12, (2, 0.5))),
        (MIXED[:2], "", True, (1, (16, 0))),
        (MIXED[:1], "", False, (1, (1, 0))),
        (MIXED[:1], "annotate = { gpus = 1, workers = 9 }", True, (9, (1, 1))),
    ],
)
def test_workers_are_cut_to_fit_the_nodes(recipe_of, monkeypatch, live, table, model, wanted):
    monkeypatch.setattr(nodes, "start_ray", lambda: None)
    monkeypatch.setattr(nodes, "live_nodes", lambda: dict(enumerate(live)))
    with ray_for(recipe_of(f'cluster.address = "head:1"\n[cluster.stages]\n{table}')):
        assert capacity(Workers(print, model=model, stage="annotate-dots")) == wanted


def test_a_misspelt_stage_is_refused(recipe_of):
    with pytest.raises(UserError, match="no stage is called drew"):
        recipe_of("cluster.stages.drew.cpus = 2")


def test_an_address_that_cannot_be_joined_gets_one_line(recipe_of):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with ray_for(None, address), pytest.raises(Outage, match="no Ray cluster answers"):
            start_ray()
        with ray_for(None, f"ray://{address}"), pytest.raises(UserError, match="HOST:PORT"):
            start_ray()


def test_a_worker_must_see_the_inputs_and_the_same_store(recipe_of, store, tmp_path):
    (inputs := tmp_path / "in").mkdir()
    (inputs / "a.pdf").write_text("a")
    check = sight_check(recipe_of('inputs = ["in"]\nstore = "store"'))
    check()
    (inputs / "a.pdf").unlink()
    with pytest.raises(UserError, match=r"cannot see the input .*a\.pdf"):
        check()
    shutil.copytree(store.root.rename(tmp_path / "old"), store.root, copy_function=shutil.copy)
    with pytest.raises(UserError, match="cannot see the store"):
        check()
