"""A table's tree as PubTabNet and OmniDocBench see it: every element, with `td` as a leaf."""

import re

from lxml import etree

from pagemill.engine.metrics.tree_distance import Forest

_PARSER = etree.HTMLParser(remove_comments=True, remove_pis=True, encoding="utf-8")

# Nearly every normalised table is this regular, and lxml reads it more slowly than these do.
_TEXT = r"[^<&\x00-\x1f\ud800-\udfff]*+"
_REGULAR = re.compile(
    r'<html><body><table border="1" > ?+(?><tr> ?+'
    r'(?><td(?> colspan="\d{1,9}")?+(?> rowspan="\d{1,9}")?+>'
    rf"{_TEXT}(?>(?:<br/>|<b>{_TEXT}</b>|<i>{_TEXT}</i>){_TEXT})*+"
    r"</td> ?+)*+</tr> ?+)*+</table></body></html>"
)
_NODE = re.compile(
    r'<(?:td(?:>|(?> colspan="(\d+)")?+(?> rowspan="(\d+)")?+>)'
    r"([^<]*+(?><(?!/td)[^<]*+)*+)</td>|(/)tr>)"
)
_TOKEN = re.compile(r"<[^>]*>|.")


def markup_forest(document: str) -> tuple[Forest, int]:
    """The nodes under the first `body/table`, and the count of elements, in cells or not.

    Raises ValueError if there is no such table, or if a span is not an integer.
    """
    forest = Forest([], [], [])
    if _REGULAR.fullmatch(document):
        inline = _add_regular_rows(document, forest)
    else:
        root = etree.fromstring(document.encode(errors="replace"), _PARSER) if document else None
        if root is None or (table := root.find("body/table")) is None:
            raise ValueError("there is no table in the document's body")
        inline = _add_children(table, forest)
    return forest, len(forest.sizes) + inline


def _add_regular_rows(document: str, forest: Forest) -> int:
    labels, contents, sizes = forest
    first = 0
    for across, down, content, row_end in _NODE.findall(document.replace("<br/>", "<br></br>")):
        if row_end:
            labels.append("tr")
            sizes += *[1] * (len(labels) - 1 - first), len(labels) - first
            first = len(labels)
        else:
            labels.append((int(across or 1), int(down or 1)) if across or down else (1, 1))
        contents.append(_TOKEN.findall(content) if "<" in content else content)
    return document.count("<br/>") + document.count("<b>") + document.count("<i>")


def _add_children(parent: etree._Element, forest: Forest) -> int:
    """Returns how many elements lie inside the cells. lxml bounds the depth of this recursion."""
    labels, contents, sizes = forest
    inline = 0
    for element in parent:
        first = len(sizes)
        if element.tag != "td":
            inline += _add_children(element, forest)
            labels.append(element.tag)
            contents.append("")
        else:
            labels.append((int(element.get("colspan", 1)), int(element.get("rowspan", 1))))
            if len(element):
                inline += sum(1 for _ in element.iterdescendants())
            contents.append(_tokens(element) if len(element) else element.text or "")
        sizes.append(len(sizes) - first + 1)
    return inline


def _tokens(element: etree._Element) -> list[str]:
    """One for each character and each tag. `unk` was the PubTabNet model's unknown character."""
    tokens = list(element.text or "")
    for child in element:
        tokens += f"<{child.tag}>", *_tokens(child)
        if child.tag != "unk":
            tokens.append(f"</{child.tag}>")
        if child.tag != "td":
            tokens += child.tail or ""
    return tokens
