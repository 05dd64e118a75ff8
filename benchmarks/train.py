"""Supervised tokens a CPU second, and padding, beside TRL's SFTTrainer.

Both train every weight of one small model on one release, in float32 with gradient checkpointing,
on one thread. Ours also loads and saves the model within its time. TRL's loss is a GPU kernel
with a slow stand-in on a CPU, so transformers' own Trainer runs on the same batches too.
"""

import io
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as hf
from PIL import Image

from benchmarks.table import Row, cpu_seconds
from benchmarks.tiny import write_release
from pagemill.engine.checkpoint import TrainingJob, read_record
from pagemill.engine.recipe import Student
from pagemill.engine.release import open_release, read_rows
from pagemill.engine.training import Training
from pagemill.models.sft import sft
from pagemill.models.trainer import train
from pagemill.models.vlm import conversation, load_processor
from pagemill.models.weights import fetch_weights

SAMPLES, SAMPLES_PER_STEP = 16, 16
PEERS = ("Trainer on TRL's batches", "SFTTrainer")


def rows() -> Iterator[Row]:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        model, out = _save_student(Path(name, "model")), Path(name, "out")
        release = write_release(Path(name, "release"), model, mixed_lengths(SAMPLES), 16)
        store, manifest = open_release(release)
        student, training = Student(model=name), Training(samples_per_step=SAMPLES_PER_STEP)
        job = TrainingJob("", store, manifest, name, model, student, training, 0, out)
        ours = manifest.supervised_tokens / cpu_seconds(lambda: train(job, sft, lambda _: None))
        for peer in PEERS:
            seconds, padding = train_with_trl(release, model, peer)
            theirs = manifest.supervised_tokens / seconds
            yield Row("SFT, supervised tokens", ours, "a CPU second", peer, theirs)
        yield Row("SFT, padding", 100 * read_record(out).padding, "% of tokens", "TRL", padding)


def mixed_lengths(samples: int) -> list[int]:
    """In words. Most samples are crops of a few lines, and a few are pages."""
    return list(np.random.default_rng(0).lognormal(4, 1.2, samples).clip(2, 1000).astype(int))


def _save_student(folder: Path) -> Path:
    """SmolVLM's architecture and vocabulary, with 64 tokens for an image and random weights."""
    real = fetch_weights("HuggingFaceTB/SmolVLM-256M-Instruct", None).path
    config: Any = hf.AutoConfig.from_pretrained(real)
    small = {"hidden_size": 128, "intermediate_size": 512, "num_attention_heads": 2}
    config.vision_config.update(small | {"num_hidden_layers": 2, "image_size": 256})
    config.text_config.update(small | {"num_hidden_layers": 8, "num_key_value_heads": 1})
    config.scale_factor = 2
    torch.manual_seed(0)
    hf.AutoModelForImageTextToText.from_config(config, dtype=torch.float32).save_pretrained(folder)
    tile = {"longest_edge": 256}
    options = {"do_image_splitting": False, "size": tile, "max_image_size": tile}
    hf.AutoProcessor.from_pretrained(real, **options).save_pretrained(folder)
    return folder


def train_with_trl(release: Path, weights: Path, peer: str) -> tuple[float, float]:
    """Its CPU seconds, and the percentage of padding in its batches."""
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    samples = [
        {
            "images": [Image.open(io.BytesIO(row["image"]["bytes"]))],
            "prompt": conversation(row["prompt"]),
            "completion": [
                {"role": "assistant", "content": [{"type": "text", "text": row["target"]}]}
            ],
        }
        for row in read_rows(*open_release(release))
    ]
    settings = SFTConfig(
        output_dir=str(release.with_name("trl")),
        per_device_train_batch_size=8,  # its default
        gradient_accumulation_steps=SAMPLES_PER_STEP // 8,
        remove_unused_columns=False,
        activation_checkpointing=True,
        num_train_epochs=1,
        max_length=None,
        use_cpu=True,
        bf16=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trainer: Any = SFTTrainer(
        str(weights),
        settings,
        train_dataset=Dataset.from_list(samples),
        processing_class=load_processor(weights, {}),
    )
    collate, masks = trainer.data_collator, []

    def watch(samples: Any) -> Any:
        inputs = collate(samples)
        masks.append(inputs["attention_mask"].flatten())
        return inputs

    if peer != "SFTTrainer":
        model = hf.AutoModelForImageTextToText.from_pretrained(weights)
        trainer = hf.Trainer(model, settings, train_dataset=trainer.train_dataset)
    trainer.data_collator = watch
    with redirect_stdout(sys.stderr):
        seconds = cpu_seconds(trainer.train)
    return seconds, 100 * (1 - torch.cat(masks).float().mean().item())
