import asyncio
import json

import numpy as np
import pytest

from pagemill.engine.errors import Outage
from pagemill.engine.experts import Expert
from pagemill.engine.formats.replies import parse_reply
from pagemill.engine.images import decode, encode_png
from pagemill.models import adapters
from pagemill.models.questions import Reply

URL = "http://127.0.0.1:1/v1"


class Server:
    """`answer` maps a question to a text, a Reply or an error."""

    def __init__(self, answer):
        self.answer, self.asked, self.busy, self.most_busy = answer, [], 0, 0

    async def ask(self, question):
        self.asked.append(question)
        self.busy += 1
        self.most_busy = max(self.most_busy, self.busy)
        try:
            await asyncio.sleep(0)
            if (answer := self.answer(question)) is None:
                await asyncio.Event().wait()
        finally:
            self.busy -= 1
        if isinstance(answer, Exception):
            raise answer
        return answer if isinstance(answer, Reply) else Reply(answer, "stop")

    async def post(self, *request):
        self.asked.append(request)
        return Reply("{}", "stop")


def page():
    """White, 1000 by 2000, with a black mark in the corner of the region at 100, 200."""
    pixels = np.full((2000, 1000, 3), 255, np.uint8)
    pixels[200:220, 100:120] = 0
    return encode_png(pixels)


def read(adapter, answer, **settings):
    server = Server(answer)
    expert = Expert(adapter=adapter, url=URL, **settings)
    return asyncio.run(adapters.read(expert, page(), server)), server


def region(label, box, turn="up"):
    return f"<|box_start|>{box}<|box_end|><|ref_start|>{label}<|ref_end|><|rotate_{turn}|>\n"


MINERU = {
    "\nLayout Detection:": region("table", "100 100 300 300", "right")
    + region("image", "100 400 300 500")
    + region("text", "000 600 999 602")
    + region("equation", "100 700 300 750"),
    "\nTable Recognition:": "<fcel>a<nl><|im_end|>",
    "\nText Recognition:": "words",
    "\nFormula Recognition:": r"\[x\]",
}


def test_mineru_reads_the_layout_and_then_every_crop_at_once():
    reply, server = read("mineru", lambda question: MINERU[question.prompt])
    assert [question.prompt for question in server.asked] == list(MINERU)
    assert server.most_busy == 3
    layout, table, line, _ = (decode(question.image) for question in server.asked)
    assert layout.shape[:2] == (1036, 1036)
    assert table.shape[:2] == (200, 400) and table[-1, 0, 0] == 0  # turned anticlockwise
    assert line.shape[0] == 28 and line.shape[1] <= 50 * 28
    assert [each.options["frequency_penalty"] for each in server.asked] == [0, 0.005, 0.05, 0.05]
    assert not any(each.options["skip_special_tokens"] for each in server.asked)

    assert reply.stop == "stop"
    assert json.loads(reply.text)["crops"][0]["reply"] == MINERU["\nTable Recognition:"]
    blocks = parse_reply("mineru", reply.text, 1000, 2000)
    assert [block.kind for block in blocks] == ["table", "figure", "text", "formula"]
    assert (blocks[0].outline[0], blocks[0].rotation) == ((100, 200), 90)


@pytest.mark.parametrize("prompt", ["\nLayout Detection:", "\nText Recognition:"])
def test_one_cut_off_part_cuts_off_the_page(prompt):
    answers = MINERU | {prompt: Reply(MINERU[prompt], "length")}
    reply, _ = read("mineru", lambda question: answers[question.prompt])
    assert reply.stop == "length"
    with pytest.raises(ValueError):
        parse_reply("mineru", reply.text, 1000, 2000)


def test_a_broken_layout_is_kept_and_is_not_a_blank_page():
    reply, server = read("mineru", lambda question: "!!!!")
    assert len(server.asked) == 1
    with pytest.raises(ValueError, match="!!!!"):
        parse_reply("mineru", reply.text, 1000, 2000)


def test_an_outage_on_one_crop_is_raised_and_ends_the_others():
    answers = MINERU | {"\nTable Recognition:": None, "\nText Recognition:": Outage("down")}
    server = Server(lambda question: answers[question.prompt])

    async def fail():
        with pytest.raises(Outage):
            await adapters.read(Expert(adapter="mineru", url=URL), page(), server)
        assert server.busy == 0

    asyncio.run(fail())


def test_navidc_crops_are_black_outside_their_polygons():
    prompt = "\nMulti-point Layout Segmentation Analysis."
    layout = "<box:500 500 900 500 500 900><label:equation><up>"
    reply, server = read("navidc", lambda q: layout if q.prompt == prompt else "x", prompt=prompt)
    crop = decode(server.asked[1].image)
    assert (crop[5, 5, 0], crop[-5, -5, 0]) == (255, 0)
    assert "LaTeX" in server.asked[1].prompt
    assert len(parse_reply("navidc", reply.text, 1000, 2000)[0].outline) == 3


def test_dots_boxes_come_back_in_the_pixels_of_the_page():
    def whole_image(question):
        height, width = decode(question.image).shape[:2]
        assert (width, height) == (1008, 1988)
        return json.dumps([{"bbox": [0, 0, width // 2, height // 2], "category": "Picture"}])

    reply, _ = read("dots", whole_image)
    assert parse_reply("dots", reply.text, 1000, 2000)[0].outline[2] == (500, 1000)


def test_the_dots_prompt_is_the_makers(shared):
    prompt = (shared / "expert-replies/dots-ocr/prompt_layout_all_en.txt").read_text()
    _, server = read("dots", lambda question: "[]")
    assert server.asked[0].prompt == "<|img|><|imgpad|><|endofimg|>" + prompt


def test_paddle_posts_the_page_to_its_pipeline():
    _, server = read("paddleocr-vl", None, options={"layoutThreshold": 0.5})
    [(path, image, field, body)] = server.asked
    assert (path, image, field) == ("layout-parsing", page(), "file")
    assert (body["fileType"], body["layoutThreshold"], body["visualize"]) == (1, 0.5, False)


def test_a_markdown_expert_is_made_by_its_recipe_and_may_ask_for_a_turn():
    def answer(question):
        upright = decode(question.image).shape[:2] == (500, 1000)
        return f"---\nis_rotation_valid: {upright}\nrotation_correction: 90\n---\nWords"

    settings = {"prompt": "Read.", "system": "Be exact.", "prompt_first": True}
    options = {"temperature": 0.1, "top_k": 5}
    reply, server = read(
        "markdown", answer, model="m", longest_side=1000, options=options, **settings
    )
    _, again = server.asked
    assert (again.prompt, again.system, again.prompt_first) == tuple(settings.values())
    assert again.options == options | {"max_tokens": 8192}
    assert decode(again.image)[445, 105, 0] == 0
    assert parse_reply("markdown", reply.text, 1000, 2000)[0].text == "Words"


@pytest.mark.parametrize("adapter", ["mineru", "navidc", "granite-docling", "markdown"])
def test_only_what_shapes_a_reply_is_in_its_settings(adapter):
    def settings(**changes):
        expert = Expert(**{"adapter": adapter, "url": URL, "model": "m"} | changes)
        return json.dumps(adapters.request_settings(expert))

    shaping = {"prompt": "p", "system": "s", "prompt_first": True, "options": {"seed": 1}}
    shaping |= {"longest_side": 99, "max_tokens": 99}
    assert len({settings(), *(settings(**{key: value}) for key, value in shaping.items())}) == 7
    assert settings(url="http://127.0.0.1:2/v1", concurrency=1) == settings()


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"adapter": "mineru"}, "url is missing"),
        ({"adapter": "markdown", "url": URL}, "model is missing"),
        ({"adapter": "granite-docling", "prompt": "p"}, "need a url"),
        ({"adapter": "paddleocr-vl", "url": URL, "system": "s"}, "its own prompts"),
        ({"adapter": "dots", "url": URL, "longest_side": 1000}, "remove longest_side"),
        ({"adapter": "dots", "url": URL, "options": {"messages": []}}, "options.messages"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(settings, fix):
    with pytest.raises(ValueError, match=fix):
        Expert(**settings)
