"""Cell grids as HTML."""

from collections.abc import Sequence
from html import escape

from pagemill.engine.document import Cell


def write_html_table(cells: Sequence[Cell]) -> str:
    rows: list[list[str]] = [[] for _ in range(max((c.row + c.rowspan for c in cells), default=0))]
    for cell in sorted(cells, key=lambda cell: (cell.row, cell.column)):
        spans = {"rowspan": cell.rowspan, "colspan": cell.colspan}
        attributes = "".join(f' {name}="{span}"' for name, span in spans.items() if span > 1)
        rows[cell.row].append(f"<td{attributes}>{escape(cell.text, quote=False)}</td>")
    return "<table>" + "".join(f"<tr>{''.join(row)}</tr>" for row in rows) + "</table>"
