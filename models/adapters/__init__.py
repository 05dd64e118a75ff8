"""How each served model is asked about a page (docs/labelling.md).

The replies come back raw. `engine.formats.replies` turns them into blocks.
"""

from dataclasses import asdict

from pagemill.engine.experts import Expert
from pagemill.models.adapters import paddle, two_step, whole_page
from pagemill.models.adapters.prompts import steps
from pagemill.models.questions import Reply, Server


async def read(expert: Expert, page: bytes, server: Server) -> Reply:
    """All that the expert says about one page. It stops with "stop" only if every part did."""
    match expert.adapter:
        case "mineru" | "navidc":
            return await two_step.read(expert, page, server)
        case "paddleocr-vl":
            return await paddle.read(expert, page, server)
        case _:
            return await whole_page.read(expert, page, server)


def request_settings(expert: Expert) -> dict[str, object]:
    """Every prompt, option and size that shapes the expert's replies."""
    if expert.adapter == "paddleocr-vl":
        return {"adapter": expert.adapter, **paddle.settings(expert)}
    reader = two_step if expert.adapter in ("mineru", "navidc") else whole_page
    asked = {name: asdict(step) for name, step in steps(expert).items()}
    return {"adapter": expert.adapter, "steps": asked, **reader.sizes(expert)}
