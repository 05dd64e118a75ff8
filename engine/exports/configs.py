"""Each trainer's settings, where its defaults would cut, shrink or mislabel a release's rows.

Paths are relative to the export, so that it can be moved.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from pagemill.engine.errors import UserError
from pagemill.engine.exports.rows import DATA, Format

CONFIG = "config.yaml"
COMMANDS: dict[Format, str] = {
    "trl": f"trl sft --config {CONFIG}",
    "swift": f"swift sft {CONFIG}",
    "llamafactory": f"llamafactory-cli train {CONFIG}",
}

# By a model's type. Those without `_nothink` put an empty thought before every target.
_LLAMAFACTORY_TEMPLATES = {
    "qwen2_vl": "qwen2_vl",
    "qwen2_5_vl": "qwen2_vl",
    "qwen3_vl": "qwen3_vl_nothink",
    "qwen3_vl_moe": "qwen3_vl_nothink",
}
# ms-swift cannot tell a folder's model from its embedding and reranking variants. It has a model
# type of each of these names, and a template of each without `_moe`.
_SWIFT_NAMES = "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe"
_DATASET_INFO = {
    "file_name": DATA,
    "formatting": "sharegpt",
    "columns": {"messages": "messages", "images": "images"},
    "tags": {
        "role_tag": "role",
        "content_tag": "content",
        "user_tag": "user",
        "assistant_tag": "assistant",
    },
}
# The repeats are in the rows already, so one epoch spends the budget.
_SHARED = {"num_train_epochs": 1, "learning_rate": 1e-5, "output_dir": "output"}


@dataclass(frozen=True)
class Setup:
    model: str
    model_type: str
    revision: str | None
    template: str | None
    stage: int
    max_pixels: int  # no image has more
    pixel_range: tuple[int, int] | None  # into which Qwen's processor scales an image
    max_tokens: int  # no row has more, even under a template with some of its own


def choose_template(format: Format, model_type: str, given: str | None) -> str | None:
    if format == "trl" and given:
        raise UserError("TRL uses the model's own chat template; leave out --template")
    if format != "llamafactory" or given:
        return given
    if model_type not in _LLAMAFACTORY_TEMPLATES:
        raise UserError(
            f"no LLaMA-Factory template is known for {model_type} models; "
            "name one with --template, or export for trl"
        )
    return _LLAMAFACTORY_TEMPLATES[model_type]


def write_config(out: Path, format: Format, setup: Setup) -> None:
    if format == "trl":
        config = _trl(setup)
    elif format == "swift":
        config = _swift(setup, sorted(f"{DATA}/{file.name}" for file in (out / DATA).iterdir()))
    else:
        config = _llamafactory(setup)
        (out / "dataset_info.json").write_text(json.dumps({"release": _DATASET_INFO}, indent=2))
    if setup.revision:
        config["model_revision"] = setup.revision
    text = yaml.safe_dump(config | _SHARED, sort_keys=False)
    (out / CONFIG).write_text(f"# In this folder: {COMMANDS[format]}\n{text}")


def _trl(setup: Setup) -> dict[str, object]:
    return {
        "model_name_or_path": setup.model,
        "dataset_name": DATA,
        "max_length": None,
        "completion_only_loss": True,
        "packing": False,
        "eval_strategy": "no",
    }


def _swift(setup: Setup, files: Sequence[str]) -> dict[str, object]:
    known = setup.model_type if setup.model_type in _SWIFT_NAMES else None
    names = {
        "model": setup.model,
        "model_type": known,
        "template": setup.template or (known and known.removesuffix("_moe")),
    }
    return {
        **{key: name for key, name in names.items() if name},
        "use_hf": True,
        "dataset": list(files),
        "split_dataset_ratio": 0,
        "strict": True,  # or a row that fails is replaced by another, silently
        "max_length": setup.max_tokens,
        "truncation_strategy": "delete",
        "max_pixels": setup.max_pixels,
        # It scales Qwen's images itself, to limits other than the processor's.
        "ENV": dict(zip(("MIN_PIXELS", "MAX_PIXELS"), setup.pixel_range or (), strict=False)),
        "loss_scale": "default",
        "enable_thinking": False,
        "add_non_thinking_prefix": False,
        "tuner_type": "full",
        "freeze_vit": setup.stage == 2,
        "freeze_aligner": setup.stage == 2,
    }


def _llamafactory(setup: Setup) -> dict[str, object]:
    return {
        "model_name_or_path": setup.model,
        "template": setup.template,
        "stage": "sft",
        "do_train": True,
        "dataset": "release",
        "dataset_dir": ".",
        "val_size": 0,
        "cutoff_len": setup.max_tokens,
        "image_max_pixels": setup.max_pixels,
        "image_min_pixels": 1,
        "train_on_prompt": False,
        "packing": False,
        "enable_thinking": False,
        "finetuning_type": "full",
        "freeze_vision_tower": setup.stage == 2,
        "freeze_multi_modal_projector": setup.stage == 2,
    }
