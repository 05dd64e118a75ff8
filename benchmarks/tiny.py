"""Small random students and releases of mixed length, for the training benchmark and tests."""

import hashlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
import transformers as hf
from PIL import Image
from tokenizers.pre_tokenizers import ByteLevel

from pagemill.engine.recipe import Student
from pagemill.engine.release import MANIFEST, SCHEMA, Lineage, Manifest, Shard
from pagemill.models.encoding import Encoder
from pagemill.models.vlm import without_video

WORDS = "the harbour dues of each vessel are paid in full before noon on its day".split()  # noqa: SIM905
_SPECIAL = "endoftext im_start im_end vision_start vision_end image_pad video_pad"
_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{% for part in turn.content %}"
    "{{ '<|vision_start|><|image_pad|><|vision_end|>' if part.type == 'image' else part.text }}"
    "{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def save_qwen(folder: Path, kind: str, width: int = 32) -> Path:
    """A qwen3_vl, qwen2_5_vl or qwen3 in its real classes, with a vocabulary of bytes."""
    special = [f"<|{name}|>" for name in _SPECIAL.split()]
    vocabulary = {token: n for n, token in enumerate([*sorted(ByteLevel.alphabet()), *special])}
    tokenizer = hf.Qwen2Tokenizer(
        vocab=vocabulary, merges=[], eos_token="<|im_end|>", extra_special_tokens=special
    )
    text = {"vocab_size": len(vocabulary), "hidden_size": width, "intermediate_size": 2 * width}
    text |= {"num_hidden_layers": 2, "num_attention_heads": width // 16}
    text |= {"num_key_value_heads": width // 32}
    text |= {"head_dim": 16, "bos_token_id": 256, "eos_token_id": 258}
    torch.manual_seed(len(kind))
    if kind == "qwen3":
        config = hf.AutoConfig.for_model(kind, **text, tie_word_embeddings=True)
        hf.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder
    vision: dict[str, Any] = {"depth": 2, "hidden_size": width // 2, "intermediate_size": width}
    vision |= {"num_heads": 2, "out_hidden_size": width, "patch_size": 14}
    vision |= {"deepstack_visual_indexes": [0], "fullatt_block_indexes": [1]}
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 2, 2]}
    config = hf.AutoConfig.for_model(
        kind,
        text_config=text | {"rope_parameters": rope},
        vision_config=vision,
        tie_word_embeddings=True,
        vision_start_token_id=259,
        vision_end_token_id=260,
        image_token_id=261,
        video_token_id=262,
    )
    hf.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    processor = without_video(hf.PROCESSOR_MAPPING[type(config)])
    images = hf.Qwen2VLImageProcessorPil()
    processor(images, tokenizer, chat_template=_TEMPLATE).save_pretrained(folder)
    return folder


def write_release(folder: Path, model: Path, words: Sequence[int], shard_rows: int = 5) -> Path:
    """One sample for each count of words, on noise of several sizes."""
    student, random = Student(model=str(model)), np.random.default_rng(0)
    encoder, rows = Encoder(model, student), []
    for number, count in enumerate(words):
        pixels = random.integers(0, 255, (56, 56 + 28 * (number % 3), 3), np.uint8)
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
        row: dict[str, Any] = {"id": str(number), "split": "train", "task": "text"}
        row |= {"prompt": "Read.", "target": " ".join(random.choice(WORDS, count))}
        inputs, labels = encoder.encode(file.getvalue(), row["prompt"], row["target"])
        row |= {"supervised_tokens": len(labels), "total_tokens": inputs["input_ids"].shape[1]}
        rows.append(row | {"image": {"bytes": file.getvalue(), "path": None}})
    return write_rows(folder, model, encoder, rows, shard_rows)


def write_rows(
    folder: Path, model: Path, encoder: Encoder, rows: list[dict[str, Any]], shard_rows: int
) -> Path:
    folder.mkdir(parents=True)
    shards = []
    for start in range(0, len(rows), shard_rows):
        held, path = rows[start : start + shard_rows], folder / f"shard-{start:05}.parquet"
        pq.write_table(pa.Table.from_pylist(held, SCHEMA), path)
        tokens = sum(row["supervised_tokens"] for row in held)
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        shards.append(
            Shard(path=path.name, rows=len(held), supervised_tokens=tokens, sha256=sha256)
        )
    tokens = sum(shard.supervised_tokens for shard in shards)
    manifest = Manifest(
        id="mixed",
        stage=1,
        tokenizer=str(model),
        tokenizer_revision="",
        tokenizer_digest=encoder.fingerprint,
        budget_tokens=tokens,
        supervised_tokens=tokens,
        rows=len(rows),
        shortfall=None,
        shares={},
        lineage=Lineage(pool=""),
        shards=shards,
    )
    (folder / MANIFEST).write_text(manifest.model_dump_json())
    return folder
