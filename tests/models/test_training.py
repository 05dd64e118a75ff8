import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers as hf
from safetensors.torch import load_file

from benchmarks.tiny import save_qwen, write_release
from pagemill.cli import main
from pagemill.engine.batches import read_steps
from pagemill.engine.checkpoint import RESUME, TrainingJob, read_record
from pagemill.engine.errors import UserError
from pagemill.engine.recipe import Student
from pagemill.engine.release import open_release, read_rows
from pagemill.engine.training import Training
from pagemill.models import loss, vlm
from pagemill.models.encoding import Encoder
from pagemill.models.feed import encode_row, feed
from pagemill.models.parts import load_for_training, part_of_each
from pagemill.models.sft import sft
from pagemill.models.student import student_weights
from pagemill.tasks.progress import Progress
from pagemill.tasks.train_folder import run_job

WORDS = [3, 20, 21, 8, 30, 1, 19, 70]
FAMILIES = ["idefics3", "qwen3_vl", "navidc"]


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """On models this small, torch's threads only wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def models(tmp_path_factory, tiny_student):
    root = tmp_path_factory.mktemp("models")
    found = {kind: save_qwen(root / kind, kind) for kind in ("qwen3_vl", "qwen2_5_vl", "qwen3")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pagemill.models.student.cached_assets_path", lambda *_: root / "cache")
        student = Student(model=str(found["qwen3"]), vision=str(found["qwen2_5_vl"]))
        return found | {"idefics3": tiny_student, "navidc": student_weights(student).path}


@pytest.fixture(scope="module")
def releases(tmp_path_factory, models):
    root = tmp_path_factory.mktemp("releases")
    return {family: write_release(root / family, models[family], WORDS) for family in FAMILIES}


@pytest.fixture
def job_for(models, releases, tmp_path):
    def make(family, out="out", **settings):
        (tmp_path / out).mkdir()
        path, release = models[family], open_release(releases[family])
        student, training = Student(model=str(path)), Training(**settings)
        return TrainingJob("id", *release, family, path, student, training, 0, tmp_path / out)

    return make


def quiet(_):
    pass


def weights(folder):
    return dict(vlm.load_model(folder, torch.float32).named_parameters())


def one_large_batch(job, rows, model=None):
    """The model with its gradients, and the loss, as transformers itself pads and takes them."""
    model = model or vlm.load_model(job.weights, torch.float32)
    encoder = Encoder(job.weights, job.student)
    encoded = [encoder.encode(row["image"]["bytes"], row["prompt"], row["target"]) for row in rows]
    batch = {}
    for name, first in encoded[0][0].items():
        values = [inputs[name] for inputs, _ in encoded]
        if first.shape == encoded[0][0]["input_ids"].shape:
            batch[name] = torch.nn.utils.rnn.pad_sequence([each[0] for each in values], True)
        else:
            batch[name] = torch.cat(values)
    labels = torch.full_like(batch["input_ids"], -100)
    for n, (inputs, target) in enumerate(encoded):
        length = inputs["input_ids"].shape[1]
        labels[n, length - len(target) : length] = target
    mean = model(**batch, labels=labels, use_cache=False).loss
    mean.backward()
    return model, mean.item()


def assert_same_gradients(model, reference):
    for ours, theirs in zip(model.parameters(), reference.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_accumulated_gradients_equal_one_large_batch(job_for, family, monkeypatch):
    job = job_for(family, batch_tokens=400)
    rows = list(read_rows(job.store, job.manifest))
    model = load_for_training(job.weights, job.training)
    monkeypatch.setitem(loss._LOGITS, "cpu", 50 * model.config.text_config.vocab_size)
    assert loss.choose_backward(model) is loss.backward_in_chunks
    (step,) = sft(job, model, Encoder(job.weights, job.student), iter([rows]))
    reference, mean = one_large_batch(job, rows)
    assert step.loss == pytest.approx(mean, rel=1e-5)
    assert 0 < step.padding_tokens < 0.1 * step.batch_tokens
    assert_same_gradients(model, reference)


def test_a_model_that_scales_its_logits_gets_its_own_loss(job_for):
    def scaled():
        def scale(_, given, output):
            output.logits = output.logits * 3

        model = vlm.load_model(job.weights, torch.float32)
        model.register_forward_hook(scale)
        return model

    job = job_for("qwen3_vl")
    rows, model = list(read_rows(job.store, job.manifest)), scaled()
    (step,) = sft(job, model, Encoder(job.weights, job.student), iter([rows]))
    reference = vlm.load_model(job.weights, torch.float32)
    reference.lm_head.register_forward_hook(lambda _, given, logits: logits * 3)
    assert step.loss == pytest.approx(one_large_batch(job, rows, reference)[1], rel=1e-5)
    assert_same_gradients(model, reference)


def test_bfloat16_gradients_are_close_to_exact_ones(job_for, monkeypatch):
    monkeypatch.setattr(loss, "mixed_precision", lambda _: torch.autocast("cpu", torch.bfloat16))
    job = job_for("qwen3_vl")
    rows = list(read_rows(job.store, job.manifest))
    model = load_for_training(job.weights, job.training)
    list(sft(job, model, Encoder(job.weights, job.student), iter([rows])))
    ours, exact = (
        torch.cat([parameter.grad.flatten() for parameter in each.parameters()])
        for each in (model, one_large_batch(job, rows)[0])
    )
    assert 0 < (ours - exact).norm() < 0.03 * exact.norm()


def test_two_ray_workers_equal_one_large_batch_even_when_one_is_idle(job_for):
    from pagemill.tasks.nodes import ray_for
    from pagemill.tasks.ray_train import train_on_ray

    # Far below its epsilon, Adam moves each weight in proportion to its gradient.
    linear = {"max_gradient_norm": 1e-11, "learning_rate": 100.0, "decay": "none"}
    job = job_for("qwen3_vl", samples_per_step=7, **linear)  # the second step has one sample
    with ray_for(None, "local"):
        with pytest.raises(UserError, match="999 workers do not fit"):
            train_on_ray(job, 999, Progress("train"))
        train_on_ray(job, 2, Progress("train"))

    record, model = read_record(job.out), vlm.load_model(job.weights, torch.float32)
    optimiser = torch.optim.AdamW(model.parameters(), 100.0, weight_decay=0)
    for step, rows in zip(record.steps, read_steps(job.store, job.manifest, [7, 1]), strict=True):
        assert step.loss == pytest.approx(one_large_batch(job, rows, model)[1], rel=1e-5)
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1e-11)
        assert step.gradient_norm == pytest.approx(norm.item(), rel=1e-4)
        optimiser.step()
        optimiser.zero_grad()
    before, after = weights(job.weights), weights(job.out)
    for name, wanted in model.named_parameters():
        moves = after[name] - before[name], wanted - before[name]
        torch.testing.assert_close(*moves, rtol=1e-3, atol=3e-7)
    assert record.workers == 2


def test_one_workers_mistake_is_reported_and_not_the_others_broken_connection():
    from ray.train import WorkerGroupError

    from pagemill.tasks.ray_train import _cause

    failures = {0: RuntimeError("Connection closed by peer"), 1: UserError("too long")}
    assert _cause(WorkerGroupError("failed", failures)) is failures[1]
    assert "run again to resume" in str(_cause(WorkerGroupError("failed", {0: failures[0]})))


@pytest.mark.parametrize(
    ("family", "settings", "learning"),
    [
        ("idefics3", {"freeze": ["vision", "aligner"]}, ("text_model", "lm_head")),
        ("qwen3_vl", {"freeze": ["vision", "aligner"]}, ("language_model",)),
        ("qwen3_vl", {"freeze": ["vision", "language"]}, ("merger",)),
        ("navidc", {"freeze": ["language"]}, ("visual",)),
        ("navidc", {"freeze": ["vision"], "lora": {"rank": 2}}, ("merger", "model.layers.")),
    ],
)
def test_frozen_weights_do_not_move(job_for, family, settings, learning):
    job = job_for(family, samples_per_step=4, weight_decay=0.1, learning_rate=1e-3, **settings)
    run_job(job, quiet)
    before, after = weights(job.weights), weights(job.out)
    moved = {name for name in before if not torch.equal(before[name], after[name])}
    wanted = {name for name in before if any(word in name for word in learning)}
    if "lora" in settings:  # which leaves norms alone
        wanted = {name for name in wanted if "norm" not in name}
    assert moved == wanted
    assert load_file(job.out / "model.safetensors").keys() == (
        load_file(job.weights / "model.safetensors").keys()
    )


def test_each_part_learns_at_its_own_rate(job_for):
    rates = {"aligner": 1e-3, "vision": 1e-4}
    job = job_for("navidc", learning_rate=1e-5, learning_rates=rates)
    run_job(job, quiet)
    parts = part_of_each(vlm.load_model(job.weights, torch.float32))
    before, after = weights(job.weights), weights(job.out)
    for part, rate in (rates | {"language": 1e-5}).items():  # Adam's first step is the rate itself
        moves = [(after[name] - before[name]).abs().max() for name in parts if parts[name] == part]
        assert max(moves).item() == pytest.approx(rate, rel=0.02)


def test_a_freeze_that_matches_nothing_is_an_error(models, monkeypatch):
    model = vlm.load_model(models["idefics3"], torch.float32)
    model.model.connector = torch.nn.Identity()
    monkeypatch.setattr("pagemill.models.parts.load_model", lambda *_: model)
    with pytest.raises(UserError, match="freeze: found no aligner weights"):
        load_for_training(models["idefics3"], Training(freeze=["aligner"]))


@pytest.mark.parametrize("lora", [None, {"rank": 2, "dropout": 0.3}])
def test_a_resumed_run_equals_an_unbroken_one(job_for, lora):
    def interrupt(text):
        if text.startswith("step 6"):
            raise KeyboardInterrupt

    settings = {"samples_per_step": 1, "save_steps": 3, "learning_rate": 1e-2, "lora": lora}
    whole, broken = job_for("qwen3_vl", "whole", **settings), job_for("qwen3_vl", **settings)
    run_job(whole, quiet)
    with pytest.raises(KeyboardInterrupt):
        run_job(broken, interrupt)
    run_job(broken, (notes := []).append)
    assert notes[1].startswith("step 4 of 8")
    files = [(job.out / "model.safetensors").read_bytes() for job in (whole, broken)]
    assert files[0] == files[1]
    losses = [[step.loss for step in read_record(job.out).steps] for job in (whole, broken)]
    assert losses[0] == losses[1] and losses[0][-1] < losses[0][0]
    assert not (broken.out / RESUME).exists()


def test_the_assembly_keeps_both_models_and_starts_a_new_aligner(models):
    model = vlm.load_model(models["navidc"], torch.float32)
    tokens, qwen3 = torch.arange(40)[None], hf.AutoModelForCausalLM.from_pretrained(models["qwen3"])
    torch.testing.assert_close(model(input_ids=tokens).logits, qwen3(input_ids=tokens).logits)
    ours = model.model.visual.state_dict()
    theirs = vlm.load_model(models["qwen2_5_vl"], torch.float32).model.visual.state_dict()
    new = {name for name in ours if not torch.equal(ours[name], theirs[name])}
    assert new == {"merger.mlp.0.weight", "merger.mlp.2.weight"}
    with pytest.raises(UserError, match="needs qwen2_5_vl"):
        student_weights(Student(model=str(models["qwen3"]), vision=str(models["qwen3_vl"])))


def test_navidcs_stages_run_in_turn_and_load_without_pagemill(models, releases, tmp_path, capsys):
    start = models["navidc"]
    skipping = ["--recipe", "navidc-2", "--out", str(tmp_path / "skipped")]
    assert main(["train", str(releases["navidc"]), *skipping]) == 1
    assert "continues an earlier one" in capsys.readouterr().err
    for recipe in ("navidc-1", "navidc-2", "navidc-3"):
        given = ["--recipe", recipe, "--model", str(start), "--out", str(tmp_path / recipe)]
        assert main(["train", str(releases["navidc"]), *given]) == 0
        start = tmp_path / recipe
    assert [bool(read_record(tmp_path / f"navidc-{n}").frozen_parameters) for n in "12"] == [1, 0]
    image = next(read_rows(*open_release(releases["navidc"])))["image"]["bytes"]
    inputs = dict(vlm.encode_prompts(vlm.load_processor(start, {}), [image], ["Read."]))
    torch.save(inputs, tmp_path / "inputs.pt")
    script = """if True:
        import sys, torch
        from transformers import AutoModelForImageTextToText as Auto
        model = Auto.from_pretrained(sys.argv[1], trust_remote_code=True)
        print(model.generate(**torch.load("inputs.pt"), max_new_tokens=5).tolist())"""
    found = subprocess.check_output(
        [sys.executable, "-c", script, start], cwd=tmp_path, env={"HF_HOME": str(tmp_path)}
    )
    model = vlm.load_model(start, torch.float32)
    assert json.loads(found) == model.generate(**inputs, max_new_tokens=5).tolist()


def test_the_command_trains_once_and_keeps_what_is_in_its_folder(releases, tmp_path, capsys):
    command = ["train", str(releases["qwen3_vl"]), "--json", "--out", str(out := tmp_path / "out")]
    assert main(command) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["supervised_tokens"] == open_release(releases["qwen3_vl"])[1].supervised_tokens
    (log,) = Path(summary["checkpoint"], "tensorboard").iterdir()
    assert b"learning_rate/aligner" in log.read_bytes()
    saved = (out / "model.safetensors").stat().st_mtime_ns
    assert main(command) == 0 and "reused" in capsys.readouterr().err
    assert main([*command, "--lora", "2"]) == 1 and "holds a run" in capsys.readouterr().err
    assert main([*command, "--out", str(tmp_path)]) == 1
    assert "holds other files" in capsys.readouterr().err
    (out / "model.safetensors").rename(tmp_path / "moved")
    assert main(command) == 1 and "without its weights" in capsys.readouterr().err
    (tmp_path / "moved").rename(out / "model.safetensors")
    (out / "training.json").unlink()
    assert main([*command, "--lora", "2"]) == 1 and "holds other files" in capsys.readouterr().err
    assert (out / "model.safetensors").stat().st_mtime_ns == saved


def test_images_are_scaled_as_the_release_counted_them(models, releases, tmp_path):
    path, large = models["qwen3_vl"], {"size": {"shortest_edge": 30000, "longest_edge": 40000}}
    row = next(read_rows(*open_release(releases["qwen3_vl"])))
    with pytest.raises(UserError, match="scales images another way"):
        encode_row(Encoder(path, Student(model="", processor=large)), row)
    (recipe := tmp_path / "recipe.toml").write_text(
        f'extends = "local"\n[student]\nmodel = "{path}"\nmax_tokens = 5\n'
        "processor = { size = { shortest_edge = 30000, longest_edge = 40000 } }"
    )
    given = ["--recipe", str(recipe), "--out", str(tmp_path / "out")]
    assert main(["train", str(releases["qwen3_vl"]), *given]) == 0


@pytest.mark.parametrize("family", FAMILIES)
def test_a_gpus_several_threads_feed_the_same_batches(models, releases, family):
    encoder = Encoder(models[family], Student(model=""))
    rows = list(read_rows(*open_release(releases[family])))
    one, four = ([*feed(encoder, [rows], 400, threads)][:-1] for threads in (1, 4))
    torch.testing.assert_close([each.inputs for each in four], [each.inputs for each in one])


def test_a_prompt_that_ends_in_an_empty_thought_adds_nothing_to_the_loss(models, tmp_path):
    plain, other = models["qwen3_vl"], shutil.copytree(models["qwen3_vl"], tmp_path / "other")
    with (other / "chat_template.jinja").open("a") as template:
        template.write("{% if add_generation_prompt %}<think></think>{% endif %}")
    ours, theirs = (Encoder(path, Student(model="")) for path in (plain, other))
    assert ours.fingerprint != theirs.fingerprint
    assert theirs.supervised("dues") == ours.supervised("dues")


@pytest.mark.parametrize(
    ("model", "complaint"), [("idefics3", "another tokenizer"), ("qwen3", "reads images")]
)
def test_the_wrong_model_is_refused_before_training(
    models, releases, tmp_path, capsys, model, complaint
):
    given = ["--model", str(models[model]), "--out", str(tmp_path)]
    assert main(["train", str(releases["qwen3_vl"]), *given]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert complaint in line and not any(tmp_path.glob("[!.]*"))
