"""Pipe tables as v1.6 reads them, which is not as Markdown defines them.

A row runs from any `|` to the next `|` that ends a line, whatever lies between. A cell holding
`:` or `---` is taken for part of the rule under the header and is lost, and so is the line above
a table. The HTML's exact length matters, because later offsets count it.
"""

import re

from pagemill.engine.scoring.omnidocbench.spans import enclosed, rewrite

_ROW = {"|": "|\n"}
_RULE = re.compile(r":|---")


def pipes_to_html(page: str) -> tuple[str, list[tuple[int, int]]]:
    """The page with its pipe tables as HTML, and where they are."""
    text = page.replace("\r", "") + "\n"
    if len(list(enclosed(page + "\n", _ROW))) < 2:
        return page, []
    text = "\n" + text
    tables: list[tuple[str, list[str]]] = []  # the text before each, and its lines of HTML
    cursor = 0
    for span in enclosed(text, _ROW):
        *lines, lead = text[cursor : span.start].split("\n")
        if lines:
            tables.append(("".join(line + "\n" for line in lines[:-1]), []))
        if not _RULE.search(lead):
            tables[-1][1].extend(_rows(f"|{span.inner}|"))
        cursor = span.end

    parts, places, length = [], [], 0
    for before, lines in tables:
        table = '<table border="1" >\n' + "\n".join(lines) + "\n</table>"
        start = length + len(before) + 2
        places.append((start, start + len(table)))
        parts.append(f"{before}\n\n{table}\n\n\n")
        length += len(parts[-1])
    return "".join([*parts, text[cursor:]]).removesuffix("\n"), places


def _rows(source: str) -> list[str]:
    first, *others = source.split("\n")
    lines = []
    for row in [first, *others[1:]]:
        cells = [cell.strip() for cell in row.split("|")[1:-1] if not _RULE.search(cell)]
        lines += ["    <tr>", *map(_cell, cells), "    </tr>"]
    return lines if len(lines) > 2 else []


def _cell(text: str) -> str:
    if "<!--" in text:
        text = rewrite(text, {"<!--": "-->"}, lambda _: "")
    return f'      <td colspan="1" rowspan="1">{text}</td>'
