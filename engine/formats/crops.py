"""The stored reply of a model that finds the layout first and then reads each region's crop.

It is one JSON object of raw replies: `layout`, and `crops` with `region`, `reply` and `stop`.
"""

import json
from collections.abc import Mapping

from pydantic import BaseModel, ValidationError

from pagemill.engine.document import PICTURES, Block
from pagemill.engine.experts import Adapter
from pagemill.engine.formats.contents import numbered, region_blocks, with_formula_numbers
from pagemill.engine.formats.regions import parse_regions, without_end_token

_NOT_TEXT = "[Non-Text]"  # MinerU's reading of a logo or a rule


class _Crop(BaseModel):
    region: int
    reply: str
    stop: str


class _Stored(BaseModel):
    layout: str
    crops: list[_Crop]


def write_crops(layout: str, crops: Mapping[int, tuple[str, str]]) -> str:
    """`crops` has the reply and the reason that it stopped, by the number of the region."""
    rows = [{"region": n, "reply": reply, "stop": stop} for n, (reply, stop) in crops.items()]
    return json.dumps({"layout": layout, "crops": rows}, ensure_ascii=False)


def parse_crops(adapter: Adapter, reply: str, width: int, height: int) -> tuple[Block, ...]:
    try:
        stored = _Stored.model_validate_json(reply)
    except ValidationError:
        raise ValueError("not a layout with the replies to its crops") from None
    crops = {crop.region: crop for crop in stored.crops}
    blocks: list[Block] = []
    numbers = []
    for region in parse_regions(adapter, stored.layout, width, height):
        kind, content = region.kind, ""
        if kind not in PICTURES:
            if not (crop := crops.get(region.number)):
                raise ValueError(f"region {region.number} ({region.label}) was never read")
            if crop.stop != "stop":
                raise ValueError(f"region {region.number} ({region.label}) ended in {crop.stop}")
            content = without_end_token(crop.reply)
        if content.strip() == _NOT_TEXT:
            kind = "figure"
        found = region_blocks(kind, content, region.outline, region.rotation)
        if region.label == "formula_number" and found and found[0].text:
            numbers.append(len(blocks))
        blocks += found
    return numbered(with_formula_numbers(blocks, numbers))
