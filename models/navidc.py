"""NaviDC-OCR's architecture (section 4): Qwen2.5-VL's encoder, an MLP aligner and Qwen3.

Each checkpoint holds a copy of this file for `trust_remote_code`, so it imports no Pagemill.
"""

from typing import Any, ClassVar

from torch import nn
from transformers import (
    Qwen2_5_VLForConditionalGeneration,
    Qwen2_5_VLModel,
    Qwen2_5_VLPreTrainedModel,
    Qwen2_5_VLVisionConfig,
    Qwen3VLConfig,
    Qwen3VLTextConfig,
    Qwen3VLTextModel,
)
from transformers.models.qwen2_5_vl.modeling_qwen2_5_vl import (
    Qwen2_5_VisionTransformerPretrainedModel,
)


class NavidcConfig(Qwen3VLConfig):
    model_type = "navidc"
    sub_configs_defaults: ClassVar[Any] = {
        "vision_config": Qwen2_5_VLVisionConfig,
        "text_config": Qwen3VLTextConfig,
    }


class NavidcModel(Qwen2_5_VLModel):
    config: NavidcConfig  # type: ignore[assignment]

    def __init__(self, config: Any) -> None:
        Qwen2_5_VLPreTrainedModel.__init__(self, config)
        # The encoder ends in the aligner: its patch merger, a two-layer MLP.
        self.visual = Qwen2_5_VisionTransformerPretrainedModel._from_config(config.vision_config)
        # Qwen3's decoder, with rotary positions that also know an image's rows and columns.
        self.language_model = Qwen3VLTextModel._from_config(config.text_config)
        self.rope_deltas = None
        self.post_init()


class NavidcForConditionalGeneration(Qwen2_5_VLForConditionalGeneration):
    config: NavidcConfig  # type: ignore[assignment]

    def __init__(self, config: Any) -> None:
        Qwen2_5_VLPreTrainedModel.__init__(self, config)
        text = config.text_config
        self.model = NavidcModel(config)
        self.lm_head = nn.Linear(text.hidden_size, text.vocab_size, bias=False)
        self.post_init()
