"""Any expert's stored reply, as blocks in the pixels of the page."""

from pagemill.engine.document import Block
from pagemill.engine.experts import Adapter
from pagemill.engine.formats.doctags import parse_doctags
from pagemill.engine.formats.ocr import parse_rapidocr, parse_tesseract


def parse_reply(adapter: Adapter, reply: str, width: int, height: int) -> tuple[Block, ...]:
    """Raises ValueError, with the reason, on a reply that breaks its grammar."""
    match adapter:
        case "granite-docling":
            return parse_doctags(reply, width, height)
        case "tesseract":
            return parse_tesseract(reply)
        case "rapidocr":
            return parse_rapidocr(reply)
        case "text-layer":
            return (Block("b0", "text", reply),)
