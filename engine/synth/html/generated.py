"""The text that CSS prints: list numbers, counters, quotes and `content`.

No script can read it, but the browser's layout snapshot holds it as printed, in any counter style.
"""

from typing import Any

Generated = dict[str, dict[str, str]]
"""By an element's `data-speaks`, the text of its `marker`, `before` and `after`."""


def generated_text(snapshot: dict[str, Any]) -> Generated:
    strings, document = snapshot["strings"], snapshot["documents"][0]
    nodes, layout = document["nodes"], document["layout"]
    pseudo = dict(zip(nodes["pseudoType"]["index"], nodes["pseudoType"]["value"], strict=True))
    found: Generated = {}
    for node, text in zip(layout["nodeIndex"], layout["text"], strict=True):
        if node not in pseudo or text < 0:
            continue
        attributes = [strings[index] for index in nodes["attributes"][nodes["parentIndex"][node]]]
        if speaker := dict(zip(attributes[::2], attributes[1::2], strict=True)).get("data-speaks"):
            texts, name = found.setdefault(speaker, {}), strings[pseudo[node]]
            texts[name] = texts.get(name, "") + strings[text]
    return found
