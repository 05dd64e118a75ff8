"""Label Studio's side: the labelling config, and its JSON export as far as we read it."""

import re
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

from pydantic import AwareDatetime, ConfigDict
from pydantic_core import to_json

from pagemill.engine.document import Kind
from pagemill.engine.errors import UserError
from pagemill.engine.textfiles import Json, json_records, parse_records, read_text

# The names of the controls, by which each result says what it is.
IMAGE, BOX, KIND, DOUBT, TEXT, ORDER = "image", "box", "kind", "doubt", "text", "order"
RULING, NOTE = "ruling", "note"
CORRECT, UNUSABLE, DISPUTED = "Correct as it now stands", "Unusable page", "disputed"
ORDER_STEP = 10  # leaves room to put a block between two others

_EMBEDDED = re.compile(rb'("image"\s*:\s*")data:image(?>[\w+/=;,]++|\\/)*+(?=")')
_CHUNK_BYTES = 1 << 20

_KINDS = "\n".join(
    f'        <Label value="{kind}" background="#2b6cb0"/>' for kind in get_args(Kind)
)
# Text and TextArea show a document's words as they are. HyperText would run them as markup.
CONFIG = f"""\
<View>
  <Text name="task" value="$task"/>
  <View style="display: flex; gap: 16px; align-items: flex-start">
    <View style="flex: 3; min-width: 0">
      <Image name="{IMAGE}" value="$image" zoom="true" zoomControl="true" rotateControl="false"/>
      <Rectangle name="{BOX}" toName="{IMAGE}" strokeWidth="2" opacity="0.1"/>
    </View>
    <View style="flex: 2; min-width: 0">
      <Labels name="{DOUBT}" toName="{IMAGE}">
        <Label value="{DISPUTED}" background="#e53e3e"/>
      </Labels>
      <Labels name="{KIND}" toName="{IMAGE}">
{_KINDS}
      </Labels>
      <View visibleWhen="region-selected">
        <Header value="Place in the reading order, and content" size="5"/>
        <Number name="{ORDER}" toName="{IMAGE}" perRegion="true"/>
        <TextArea name="{TEXT}" toName="{IMAGE}" perRegion="true" editable="true"
                  maxSubmissions="1" rows="6"/>
      </View>
      <Header value="The page" size="5"/>
      <Choices name="{RULING}" toName="{IMAGE}" required="true"
               requiredMessage="Say whether the page is now correct, or unusable.">
        <Choice value="{CORRECT}"/>
        <Choice value="{UNUSABLE}"/>
      </Choices>
      <TextArea name="{NOTE}" toName="{IMAGE}" placeholder="Note (optional)" maxSubmissions="1"/>
      <Header value="Readings" size="5"/>
      <Text name="readings" value="$readings"/>
    </View>
  </View>
</View>
"""


class Value(Json):
    # In percent of the image. A box turns clockwise about (x, y), in degrees.
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    rotation: float = 0
    labels: list[str] = []
    choices: list[str] = []
    text: list[str] | str = []
    number: float | None = None

    @property
    def texts(self) -> list[str]:
        return [self.text] if isinstance(self.text, str) else self.text


class Result(Json):
    id: str = ""  # shared by all the results of one region
    from_name: str = ""  # a relation has none
    value: Value = Value()
    original_width: float | None = None
    original_height: float | None = None
    image_rotation: float | None = None


class Annotation(Json):
    result: list[Result]
    updated_at: AwareDatetime
    was_cancelled: bool = False
    ground_truth: bool = False
    completed_by: int | str | dict[str, Any] | None = None

    @property
    def author(self) -> str:
        who = self.completed_by
        return str(who.get("email") or who.get("id") if isinstance(who, dict) else who)


class Task(Json):
    model_config = ConfigDict(extra="ignore")  # its predictions are as large as its answers

    id: str = "?"
    data: dict[str, Any] | None = None
    annotations: list[Annotation] = []
    created_at: AwareDatetime | None = None
    updated_at: AwareDatetime | None = None

    @property
    def revised(self) -> datetime | None:
        times = [self.updated_at, *(each.updated_at for each in self.annotations)]
        return max(filter(None, times), default=None)


def read_export(path: Path) -> tuple[list[Task], bytes]:
    """Its tasks, and all that it holds but for embedded images, as one array in UTF-8."""
    problem = f"{path} is not Label Studio's JSON export"
    text = "" if path.suffix.lower() == ".zip" else read_text(path, lambda: _without_images(path))
    if not re.match(r"\s*[\[{]", text):
        raise UserError(f"{problem}; export the project in the format JSON")
    found = list(parse_records(Task, text, path, "a task of Label Studio's JSON export"))
    if any(task.data is None for task in found):
        raise UserError(f"{problem}: a task has no data; choose the format JSON, not JSON-MIN")
    return found, b"[%b]" % b",".join(to_json(task) for _, task in json_records(text, path))


def _without_images(path: Path) -> bytes:
    """They are nine tenths of the file, and the store has them. None spans a closing brace."""
    parts, held = [], bytearray()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            head, brace, tail = chunk.rpartition(b"}")
            if brace:
                parts.append(_EMBEDDED.sub(rb"\1", bytes(held) + head + brace))
                held.clear()
            held += tail
    return b"".join([*parts, held])
