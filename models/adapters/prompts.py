"""What each model was trained to be asked, and how its makers sample it.

Every sampling field is sent, since vLLM fills in the others from the checkpoint.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from pagemill.engine.experts import Adapter, Expert
from pagemill.models.questions import Question

DOCLING_PROMPT = "Convert this page to docling."
PAGE = "page"  # the other steps are named after the kind of block that they read

# The image's placeholder comes first, or vLLM adds it with a newline that the model never saw.
_DOTS_PROMPT = (
    "<|img|><|imgpad|><|endofimg|>"
    "Please output the layout information from the PDF image, including each layout element's"
    " bbox, its category, and the corresponding text content within the bbox.\n\n"
    "1. Bbox format: [x1, y1, x2, y2]\n\n"
    "2. Layout Categories: The possible categories are ['Caption', 'Footnote', 'Formula', "
    "'List-item', 'Page-footer', 'Page-header', 'Picture', 'Section-header', 'Table', 'Text',"
    " 'Title'].\n\n"
    "3. Text Extraction & Formatting Rules:\n"
    "    - Picture: For the 'Picture' category, the text field should be omitted.\n"
    "    - Formula: Format its text as LaTeX.\n"
    "    - Table: Format its text as HTML.\n"
    "    - All Others (Text, Title, etc.): Format their text as Markdown.\n\n"
    "4. Constraints:\n"
    "    - The output text must be the original text from the image, with no translation.\n"
    "    - All layout elements must be sorted according to human reading order.\n\n"
    "5. Final Output: The entire output must be a single JSON object.\n"
)


@dataclass(frozen=True)
class Step:
    """A question, but for its image."""

    prompt: str
    system: str | None = None
    prompt_first: bool = False
    options: dict[str, Any] = field(default_factory=dict)

    def about(self, image: bytes) -> Question:
        return Question(image, self.prompt, self.system, self.prompt_first, self.options)


def _two_step(prompt: str, presence: float = 1.0, frequency: float = 0.05) -> Step:
    options = {
        "temperature": 0.0,
        "top_p": 0.01,
        "top_k": 1,
        "presence_penalty": presence,
        "frequency_penalty": frequency,
        "repetition_penalty": 1.0,
        "skip_special_tokens": False,  # boxes and OTSL are special tokens
        "vllm_xargs": {"no_repeat_ngram_size": 100},
    }
    return Step(f"\n{prompt}", "You are a helpful assistant.", options=options)


_STEPS: dict[Adapter, dict[str, Step]] = {
    "mineru": {
        PAGE: _two_step("Layout Detection:", 0.0, 0.0),
        "text": _two_step("Text Recognition:"),
        "table": _two_step("Table Recognition:", frequency=0.005),
        "formula": _two_step("Formula Recognition:"),
    },
    "navidc": {
        PAGE: _two_step("Analyze the image layout.", 0.0, 0.0),
        "text": _two_step("Please output the text content from the image."),
        "table": _two_step(
            "This is the image of a table. Please output the table in OTSL format.", frequency=0.005
        ),
        # NaviDC's client files this under a label that no layout has, and so never sends it.
        "formula": _two_step(
            "Please write out the expression of the formula in the image using LaTeX format."
        ),
        "code": _two_step("The image contains a code snippet, please output the parsing result."),
        "seal": _two_step("Seal Recognition:", frequency=0.005),
    },
    "dots": {PAGE: Step(_DOTS_PROMPT, options={"temperature": 0.1, "top_p": 1.0, "seed": 0})},
    "granite-docling": {
        PAGE: Step(DOCLING_PROMPT, options={"temperature": 0.0, "skip_special_tokens": False})
    },
    "markdown": {
        PAGE: Step("Convert this document image to Markdown.", options={"temperature": 0.0})
    },
}


def steps(expert: Expert) -> dict[str, Step]:
    """The adapter's steps, under the recipe's changes."""
    return {
        name: replace(
            step,
            prompt=expert.prompt if name == PAGE and expert.prompt is not None else step.prompt,
            system=step.system if expert.system is None else expert.system or None,
            prompt_first=expert.prompt_first,
            options=step.options | {"max_tokens": expert.max_tokens} | expert.options,
        )
        for name, step in _STEPS[expert.adapter].items()
    }
