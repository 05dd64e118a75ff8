"""Cuts a prediction into tables, formulas and paragraphs, each with its offset."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from pagemill.engine.scoring.omnidocbench import tabular
from pagemill.engine.scoring.omnidocbench.delimited import lift_formulas
from pagemill.engine.scoring.omnidocbench.items import Found, found
from pagemill.engine.scoring.omnidocbench.lookalikes import TAG, cell_formulas, text_formulas
from pagemill.engine.scoring.omnidocbench.pipes import pipes_to_html
from pagemill.engine.scoring.omnidocbench.spans import (
    INLINE,
    blank,
    outermost,
    rewrite,
    up_to_brace,
)

_DESCRIPTION = re.compile(r"the (?:image|figure|diagram) |\[?diagram:|\[image:|qr code ")
_CODE = re.compile(r"```\w++\n(.*?)```", re.DOTALL)


class Table(NamedTuple):
    start: int
    html: str


def extract(markdown: str) -> tuple[list[Found], list[Table]]:
    """Both in order of offset."""
    # v1.6 reads its files in text mode.
    page = markdown.replace("\r\n", "\n").replace("\r", "\n")
    images = list(_images(page))
    preds = [pred for start, end, alt in images for pred in text_formulas(alt, start, end)]
    page = _tidy(blank(page, ((start, end) for start, end, _ in images)))

    tables = []
    for begin, end in ((r"\begin{table}", r"\end{table}"), (tabular.BEGIN, tabular.END)):
        places = outermost(page, begin, end)
        tables += [Table(a, tabular.tabular_to_html(page[a:b])) for a, b in places]
        page = blank(page, places)

    page, written = _lift_tables(page, outermost(page, "<table", "</table>"))
    page, formulas = lift_formulas(page)
    page, piped = _lift_tables(*pipes_to_html(page))
    preds += formulas
    for table in written + piped:
        preds += cell_formulas(table.html, table.start)

    listings = list(_CODE.finditer(page))
    preds += [found("text", code[1].strip(), *code.span()) for code in listings]
    preds += _paragraphs(blank(page, (code.span() for code in listings)))

    preds.sort(key=lambda pred: pred.start)
    # At one offset, text or formulas come first according to which the page starts with.
    opens_with_text = next((pred.kind == "text" for pred in preds if pred.kind != "guess"), True)
    preds.sort(key=lambda pred: (pred.start, (pred.kind == "text") != opens_with_text))
    return preds, sorted(table for table in tables + written + piped if table.html)


def _images(page: str) -> Iterator[tuple[int, int, str]]:
    """Start, end and alt text. An image lies within one line."""
    for line in re.finditer(r"!\[.*", page):
        start = line.start()
        while start >= 0 and (link := page.find("](", start + 2, line.end())) >= 0:
            if (close := page.find(")", link, line.end())) < 0:
                break
            yield start, close + 1, page[start + 2 : link]
            start = page.find("![", close, line.end())


def _tidy(page: str) -> str:
    page = re.sub(r"(?m)^```(?:markdown|html|latex)\n?", "", page)
    page = re.sub(r"(?m)```\n?$", "", page)
    page = re.sub(r" {5,}|_{5,}", lambda run: run[0][:4], page)
    page = re.sub(r"</?(?:html|body)>", "", page)
    return "".join(map(_unmark_description, re.split(r"(\n\s*\n)", page)))


def _unmark_description(block: str) -> str:
    """Maths in a model's description of a picture is not offered as a formula."""
    words = " ".join(block.split()).lower()
    if len(words) >= 24 and _DESCRIPTION.match(words):
        return rewrite(block, INLINE, lambda span: span.inner)
    return block


def _lift_tables(page: str, places: list[tuple[int, int]]) -> tuple[str, list[Table]]:
    return blank(page, places), [Table(start, page[start:end]) for start, end in places]


def _paragraphs(page: str) -> Iterator[Found]:
    for command in (r"\\title\s*\{", r"\\text\s*\{", r"\\section\*?\{"):
        page = up_to_brace(command, str.strip, page)
    end = 0
    for paragraph in page.split("\n\n" if "\n\n" in page else "\n"):
        # The separators are not counted, so these offsets drift from those of tables and formulas.
        start, end = end, end + len(paragraph)
        if text := _flatten("\n".join(filter(None, map(str.strip, paragraph.split("\n"))))):
            yield found("text", text, start, end)
            yield from text_formulas(text, start, end)


def _flatten(text: str) -> str:
    if not re.match(r"(?i)<di[vr]\b", text) or "<table" in text.lower():
        return text
    shown = rewrite(text, {"<style": "</style>", "<script": "</script>"}, lambda _: "")
    shown = re.sub(r"(?i)<br\s*/?>|</(?:di[vr]|p|li)>", "\n", shown)
    return html.unescape(TAG.sub("", shown)).strip() or text
