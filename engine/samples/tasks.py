"""What the student is asked: WeVisDoc's three scales (3.1) and NaviDC's tasks (A.1-A.8, 4.3)."""

from typing import Literal, NamedTuple

Task = Literal[
    "page",
    "region",
    "component",
    "layout_boxes",
    "layout_polygons",
    "text",
    "formula",
    "table",
    "code",
    "figure_table",
    "seal",
    "control_points",
    "formula_skeleton",
    "table_skeleton",
]

MARKDOWN_TASKS: tuple[Task, ...] = ("page", "region", "component")
GEOMETRY_TASKS: tuple[Task, ...] = ("layout_boxes", "layout_polygons", "control_points")

# NaviDC's eight are those of its released client, leading newline included. It publishes none for
# the last three, which are ours.
PROMPTS: dict[Task, str] = {
    **dict.fromkeys(MARKDOWN_TASKS, "Convert this document image to Markdown."),
    "layout_boxes": "\nAnalyze the image layout.",
    "layout_polygons": "\nMulti-point Layout Segmentation Analysis.",
    "text": "\nPlease output the text content from the image.",
    "formula": "\nPlease write out the expression of the formula in the image using LaTeX format.",
    "table": "\nThis is the image of a table. Please output the table in OTSL format.",
    "code": "\nThe image contains a code snippet, please output the parsing result.",
    "figure_table": (
        "\nThis is a scientific figure. Please extract the table implied by this figure."
    ),
    "seal": "\nSeal Recognition:",
    "control_points": "\nOutput the 32x32 control points of the page, row by row.",
    "formula_skeleton": "\nGive the structure of the formula, then write it out in LaTeX format.",
    "table_skeleton": "\nGive the structure of the table, then output the table in OTSL format.",
}


class Tokens(NamedTuple):
    supervised: int
    total: int  # with the prompt and the image
