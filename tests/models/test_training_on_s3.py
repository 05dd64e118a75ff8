import json

import pytest
from safetensors.torch import load_file

from benchmarks.tiny import save_qwen, write_release
from pagemill.cli import main
from pagemill.engine.checkpoint import Upload
from pagemill.engine.errors import Outage
from pagemill.engine.store import Store


def test_a_run_on_s3_resumes_without_its_disk(bucket, tmp_path, monkeypatch, capsys):
    model = save_qwen(tmp_path / "model", "qwen3_vl")
    release, store = write_release(tmp_path / "release", model, [3, 9, 5]), Store(bucket)
    for path in release.iterdir():
        store.create(f"release/{path.name}", path.read_bytes())
    (recipe := tmp_path / "recipe.toml").write_text(
        f'extends = "local"\nstudent.model = "{model}"\n'
        "[stage1]\ntokens_per_step = 1\nsave_steps = 1"
    )

    def train(release, out, *more):
        return main(["train", *map(str, (release, "--recipe", recipe, "--out", out, *more))])

    saves, save = [], Upload.save

    def save_and_fail_once(upload, out):
        saves.append(save(upload, out))
        if len(saves) == 1:
            raise Outage("the node is lost")

    monkeypatch.setattr(Upload, "save", save_and_fail_once)
    assert train(bucket / "release", bucket / "out") == 1
    assert not store.exists("out")
    assert train(bucket / "release", bucket / "out", "--json") == 0
    assert json.loads(capsys.readouterr().out)["steps"] == len(saves) == 3
    assert store.names("*") == ["out", "release"]

    assert train(release, tmp_path / "out") == 0
    ours, plain = (
        load_file(f / "model.safetensors") for f in (store.fetch("out"), tmp_path / "out")
    )
    for name, weights in plain.items():
        assert ours[name].float().numpy() == pytest.approx(weights.float().numpy())

    assert train(release, bucket / "out", "--max-steps", 1) == 1
    assert "another run" in capsys.readouterr().err
    assert train(release, tmp_path / "next", "--model", bucket / "out", "--json") == 0
    assert json.loads(capsys.readouterr().out)["start"] == bucket / "out"
