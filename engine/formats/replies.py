"""Any expert's stored reply, as blocks in the pixels of the page."""

from pagemill.engine.document import Block
from pagemill.engine.experts import Adapter
from pagemill.engine.formats.chat import parse_chat
from pagemill.engine.formats.crops import parse_crops
from pagemill.engine.formats.doctags import parse_doctags
from pagemill.engine.formats.dots import parse_dots
from pagemill.engine.formats.ocr import parse_rapidocr, parse_tesseract
from pagemill.engine.formats.paddle import parse_paddle


def parse_reply(adapter: Adapter, reply: str, width: int, height: int) -> tuple[Block, ...]:
    """Raises ValueError, with the reason, on a reply that breaks its grammar."""
    match adapter:
        case "mineru" | "navidc":
            return parse_crops(adapter, reply, width, height)
        case "paddleocr-vl":
            return parse_paddle(reply, width, height)
        case "dots":
            return parse_dots(reply, width, height)
        case "markdown":
            return parse_chat(reply)
        case "granite-docling":
            return parse_doctags(reply, width, height)
        case "tesseract":
            return parse_tesseract(reply)
        case "rapidocr":
            return parse_rapidocr(reply)
        case "text-layer":
            return (Block("b0", "text", reply),)
