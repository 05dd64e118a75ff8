"""A program as HTML. Every printed character comes from a block, list bullets aside."""

from collections.abc import Sequence
from html import escape

from pagemill.engine.document import FURNITURE, Block, Cell
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.formats.markdown import block_markdown
from pagemill.engine.synth.fonts import css_name
from pagemill.engine.synth.programs import Program


def page_html(program: Program) -> str:
    style = program.style
    variables = {
        "width": f"{style.width}px",
        "height": f"{style.height}px",
        "margin": f"{style.margin}px",
        "font-size": f"{style.font_size}px",
        "font": css_name(style.font),
        "title-font": css_name(style.title_font),
        "columns": style.columns,
        "leading": style.leading,
        "text-align": "justify" if style.justified else "left",
        "title-align": "center" if style.centred else "left",
        "number-align": "center" if style.centred else "right",
        "paper": style.paper,
        "accent": style.accent,
    }
    inline = escape(";".join(f"--{name}:{value}" for name, value in variables.items()))
    body = "".join(_block_html(b) for b in program.blocks if b.kind not in FURNITURE)
    furniture = "".join(_block_html(b) for b in program.blocks if b.kind in FURNITURE)
    return (
        f'<article class="rules-{style.rules}" style="{inline}">'
        f"<main>{body}</main>{furniture}</article>"
    )


def _block_html(block: Block) -> str:
    classes = f"kind-{block.kind}"
    match block.kind:
        case "table":
            content = _table_html(block.cells)
        case "formula":
            content = f'<div data-maths="display">{escape(block.text)}</div>'
        case "title" | "text" | "list" | "caption" | "header" | "page_number":
            content = _text_html(block.text)
        case kind:
            raise ValueError(f"page programs cannot hold a {kind} block")
    # The target's spelling decides, so that the two cannot disagree about a bullet.
    if block.kind == "list" and block_markdown(block).startswith("- "):
        classes += " bulleted"
    return f'<div data-block="{escape(block.id)}" class="{classes}">{content}</div>'


def _text_html(text: str) -> str:
    return "".join(
        f'<span data-maths="inline">{escape(part)}</span>' if index % 2 else escape(part)
        for index, part in enumerate(INLINE_MATHS.split(text))
    )


def _table_html(cells: Sequence[Cell]) -> str:
    rows = [""] * max((cell.row + cell.rowspan for cell in cells), default=0)
    corner = next((cell for cell in cells if cell.row == cell.column == 0), Cell(0, 0, ""))
    for cell in sorted(cells, key=lambda cell: (cell.row, cell.column)):
        label = ' class="label"' if cell.column < corner.colspan else ""
        rows[cell.row] += (
            f'<td rowspan="{cell.rowspan}" colspan="{cell.colspan}"{label}>'
            f"{_text_html(cell.text)}</td>"
        )
    # A row span cannot leave its section, so the head is as deep as the first row's deepest cell.
    depth = max((cell.rowspan for cell in cells if cell.row == 0), default=0)
    head, body = (
        "".join(f"<tr>{row}</tr>" for row in part) for part in (rows[:depth], rows[depth:])
    )
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
