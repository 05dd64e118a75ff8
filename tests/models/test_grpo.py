import json
from functools import partial

import pytest
import torch
from safetensors.torch import load_file

from benchmarks.tiny import save_qwen, write_release
from pagemill.cli import main
from pagemill.engine.checkpoint import TrainingJob, read_record
from pagemill.engine.recipe import Student
from pagemill.engine.release import open_release, read_rows
from pagemill.engine.training import Grpo, Training
from pagemill.models import grpo as method
from pagemill.models import vlm
from pagemill.models.encoding import Encoder, followed_by
from pagemill.models.grpo import Policy, Reply, advantages, grpo
from pagemill.models.trainer import train
from pagemill.rewards import task_reward


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """On busy cores, threads wait for each other far longer than these tiny steps take."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def student(tmp_path_factory):
    return save_qwen(tmp_path_factory.mktemp("model"), "qwen3_vl")


@pytest.fixture(scope="module")
def release(student, tmp_path_factory):
    return write_release(tmp_path_factory.mktemp("data") / "release", student, [1, 2, 1, 3, 1, 2])


@pytest.fixture
def varied(monkeypatch):
    """A random model never ends a reply, so here its tokens decide the reward."""
    scored = lambda self, row, tokens: Reply(tokens[: 3 + tokens[0] % 4], True, tokens[1] / 300)  # noqa: E731
    monkeypatch.setattr(Policy, "_scored", scored)


def job(student, release, out, **settings):
    training = Training(
        samples_per_step=2, learning_rate=1e-2, **{"grpo": Grpo(replies=3)} | settings
    )
    out.mkdir(exist_ok=True)
    given = Student(model=str(student))
    return TrainingJob("j", *open_release(release), "tiny", student, given, training, 0, out)


def test_advantages_are_standard_scores_and_equal_rewards_give_zeros():
    assert advantages([0.0, 0.5, 1.0]) == pytest.approx([-1, 0, 1], abs=1e-3)
    assert advantages([0.1] * 3) == advantages([0.0] * 3) == [0, 0, 0]


def test_a_reply_is_scored_only_if_it_ends_in_time(student):
    encoder = Encoder(student, Student(model="tiny"))
    policy = Policy(vlm.load_model(student, torch.float32), encoder, Grpo())
    row = {"task": "text", "target": "dues", "supervised_tokens": 5, "total_tokens": 40}
    whole = encoder.supervised("dues")
    assert policy._scored(row, whole + encoder.end * 3) == Reply(whole, True, 1.0)
    assert policy._scored(row, whole[:-1]) == Reply(whole[:-1], False, 0.0)
    assert not policy._scored(row, encoder.supervised("dues" + " " * 30)).ended
    assert encoder.processor.image_token_id in policy.banned


def test_the_gradient_is_that_of_each_reply_weighed_by_its_advantage(
    student, release, tmp_path, varied, monkeypatch
):
    encoder, drawn, sample = Encoder(student, Student(model="tiny")), [], Policy.sample

    def watched(self, rows):
        groups = sample(self, rows)
        drawn.extend(zip(rows, groups, strict=True))
        return groups

    monkeypatch.setattr(Policy, "sample", watched)
    model, plain = (vlm.load_model(student, torch.float32) for _ in range(2))
    rows = list(read_rows(*open_release(release)))
    settings = Grpo(replies=3, temperature=0.7)
    step = next(grpo(job(student, release, tmp_path, grpo=settings), model, encoder, iter([rows])))

    banned = torch.tensor(Policy(plain, encoder, settings).banned)
    for row, group in drawn:
        prompt = vlm.encode_prompts(encoder.processor, [row["image"]["bytes"]], [row["prompt"]])
        for reply, weight in zip(group, advantages([r.reward for r in group]), strict=True):
            tokens = torch.tensor(reply.tokens)
            logits = plain(**followed_by(prompt, tokens)).logits[0, -len(tokens) - 1 : -1] / 0.7
            chosen = logits.index_fill(1, banned, -torch.inf).log_softmax(1)[
                range(len(tokens)), tokens
            ]
            (-weight * chosen.sum() / (3 * step.supervised_tokens)).backward()
    assert len(drawn) == len(rows) and model.lm_head.weight.grad.abs().max() > 1e-4
    for ours, theirs in zip(model.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-3, atol=1e-6)


def test_a_resumed_run_equals_an_unbroken_one(student, release, tmp_path, varied):
    settings = {"save_steps": 1, "freeze": ("vision",), "grpo": Grpo(replies=3, kl=0.1)}
    whole, broken = (job(student, release, tmp_path / name, **settings) for name in "ab")

    def interrupt(text):
        if text.startswith("step 3"):
            raise KeyboardInterrupt

    train(whole, grpo, lambda _: None)
    with pytest.raises(KeyboardInterrupt):
        train(broken, grpo, interrupt)
    train(broken, grpo, lambda _: None)
    weights = [load_file(each.out / "model.safetensors") for each in (whole, broken)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    divergences = [step.metrics["kl"] for step in read_record(whole.out).steps]
    assert divergences[0] == pytest.approx(0, abs=1e-6) and divergences[-1] > 1e-4


def test_the_command_trains_through_equal_rewards(student, release, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(method, "score", lambda *_: 0.0)
    main(
        ["train", str(release), "--model", str(student), "--grpo", "--out", str(tmp_path), "--json"]
    )
    assert json.loads(capsys.readouterr().out)["steps"] == 1
    assert read_record(tmp_path).steps[0].metrics["tied"] == 1
    before, after = (load_file(each / "model.safetensors") for each in (student, tmp_path))
    torch.testing.assert_close(before, after, rtol=0, atol=0)


def test_trls_trainer_takes_the_rewards_as_they_are(tiny_student, release, tmp_path):
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer

    rows = Dataset.from_parquet(str(release / "shard-00000.parquet"), cache_dir=str(tmp_path))
    rows = rows.map(lambda row: {"prompt": [{"role": "user", "content": row["prompt"]}]})
    options = {"num_generations": 2, "per_device_train_batch_size": 2, "max_completion_length": 4}
    trainer = GRPOTrainer(
        str(tiny_student),
        [task_reward, partial(task_reward, end_tokens={49279})],
        GRPOConfig(tmp_path, max_steps=1, logging_steps=1, use_cpu=True, report_to=[], **options),
        rows,
    )
    trainer.train()
    assert 0 <= trainer.state.log_history[0]["reward"] <= 2
