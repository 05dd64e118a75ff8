"""Verification before any boost (WeVisDoc 3.3): is the target, the image or the limit at fault?

Every sample is audited, whatever its error: setting aside only failures would bias the means.
Legibility is judged from the pixels alone. Each test errs towards finding no fault, since a real
weakness that is set aside is never mended.
"""

import math
import re
from collections.abc import Sequence

from pagemill.engine.consensus.ballots import loops
from pagemill.engine.diagnosis.causes import Fault
from pagemill.engine.diagnosis.features import NAMES
from pagemill.engine.formats.markdown import parse_markdown
from pagemill.engine.metrics.ned import ned
from pagemill.engine.metrics.text import printed
from pagemill.engine.samples.tasks import GEOMETRY_TASKS, MARKDOWN_TASKS, Task

_LEAST_HEIGHT = 3.5  # pixels
_LEAST_CONTRAST = 0.06
_SOFT = 0.35  # sharpness; small print has few edges to its height without being blurred
_LEAST_EDGES = 3.0  # times that the width of an edge fits into a letter's height
_DISPUTED = 0.2  # NED between the witness and the target
# Unmapped glyphs, control characters, and UTF-8 that was read as Latin-1.
_GARBLED = re.compile(r"[\ufffd\x00-\x08\x0e-\x1f]|\(cid:\d+\)|Ã[\x80-\xbf]|â€.")
WITNESSED: tuple[Task, ...] = (*MARKDOWN_TASKS, "text")


def audit(
    target: str, reply: str, features: Sequence[float], task: Task, stop: str, witness: str | None
) -> tuple[Fault | None, str]:
    if task not in GEOMETRY_TASKS and target.strip() and (why := illegible(features)):
        return "unreadable", why
    if why := _wrong_target(target, reply, task, witness):
        return "bad_target", why
    if stop == "refused":
        return "decoding", "the request was refused"
    # A reply that outran its target, or that loops, would not be cured by a longer limit.
    if stop == "length" and len(reply) < len(target) and (not loops(reply) or loops(target)):
        return "decoding", "the decoding limit ends the reply before the page ends"
    return None, ""


def illegible(features: Sequence[float]) -> str:
    """Why no reader could make out the print; empty if one could."""
    named = dict(zip(NAMES, features, strict=False))
    height, contrast = math.exp(named["glyph_height"]), named["contrast"]
    if not contrast:
        return "no letters can be found in the image"
    if contrast < _LEAST_CONTRAST:
        return f"the contrast of the print is {contrast:.2f}"
    if height < _LEAST_HEIGHT:
        return f"letters are {height:.0f} px high"
    # A pool of eight features has its sharpness from before the image was shrunk.
    if len(named) > 8 and named["sharpness"] < min(_SOFT, _LEAST_EDGES / height):
        return f"edges are {1 / max(named['sharpness'], 0.01):.0f} px wide, letters {height:.0f} px"
    return ""


def _wrong_target(target: str, reply: str, task: Task, witness: str | None) -> str:
    if sum(map(len, _GARBLED.findall(target))) > 0.02 * len(target):
        return "the target is garbled"
    if witness is None or task not in WITNESSED:
        return ""
    try:
        wanted, read, heard = (printed(parse_markdown(each)) for each in (target, reply, witness))
    except ValueError:
        return ""
    # The witness alone may fail just where the parser does, but not in the same words. Two readers
    # that only leave out the same part have said nothing against it.
    doubt = ned(heard, wanted)
    unprinted = doubt * max(len(heard), len(wanted)) - max(len(wanted) - len(heard), 0)
    if doubt >= _DISPUTED and ned(heard, read) < doubt / 2 and unprinted > _DISPUTED * len(heard):
        return "the parser and a second reader agree with each other, and not with the target"
    return ""
