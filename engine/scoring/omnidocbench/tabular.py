"""LaTeX tables as HTML. v1.6 runs LaTeXML; this reads rows, cells and spans, and no macros."""

import html
import re

from pagemill.engine.scoring.omnidocbench.rows import split_cells, split_rows
from pagemill.engine.scoring.omnidocbench.spans import outermost

BEGIN, END = r"\begin{tabular}", r"\end{tabular}"

_LONGEST = 8000  # v1.6 does not convert a longer one
_GROUP = r"\{(?>[^{}]|\{[^{}]*\})*+\}"
_OPTION = r"(?:\[[^\[\]]*\])?"
_COLUMNS = re.compile(rf"\s*{_OPTION}\s*{_GROUP}")
_RULES = re.compile(
    rf"\\(?:hline|(?:top|mid|bottom)rule{_OPTION}|c(?:line|midrule)(?:\(\w*\))?{_GROUP})"
)
_SPAN = re.compile(rf"\\multi(column|row)\s*\{{(\d{{1,4}})\}}\s*{_GROUP}\s*\{{(.*)\}}", re.DOTALL)
_FONT = re.compile(r"\\(?:text(?:bf|it|rm|tt)?|emph)\{([^{}]*)\}")


def tabular_to_html(latex: str) -> str:
    """Empty if there is no table to read."""
    places = outermost(latex, BEGIN, END)
    if not places or len(latex) > _LONGEST:
        return ""
    body = latex[places[0][0] + len(BEGIN) : places[0][1] - len(END)]
    if columns := _COLUMNS.match(body):
        body = body[columns.end() :]
    rows = []
    covered: dict[int, int] = {}  # by column, the first row that no span reaches
    for number, row in enumerate(split_rows(_RULES.sub("", body))):
        cells, column = [], 0
        for cell in split_cells(row):
            text, spans = _read_cell(cell)
            # LaTeX keeps an empty cell under a \multirow, and HTML has none.
            if text or covered.get(column, 0) <= number:
                attributes = "".join(f' {name}="{size}"' for name, size in spans.items())
                cells.append(f"<td{attributes}>{html.escape(text)}</td>")
                covered[column] = number + spans.get("rowspan", 1)
            column += spans.get("colspan", 1)
        rows.append(f"<tr>{''.join(cells)}</tr>")
    return f"<table>{''.join(rows)}</table>"


def _read_cell(cell: str) -> tuple[str, dict[str, int]]:
    spans = {}
    while span := _SPAN.fullmatch(cell.strip()):
        spans[f"{span[1][:3]}span"], cell = int(span[2]), span[3]
    return _FONT.sub(r"\1", cell).strip(), spans
