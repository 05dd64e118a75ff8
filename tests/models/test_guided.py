import json
from collections import Counter

import numpy as np
import pytest
from pydantic import ValidationError

from pagemill.engine.document import Block, Cell
from pagemill.engine.errors import Outage, Rejected, UserError
from pagemill.engine.geometry import Box
from pagemill.engine.images import encode_png
from pagemill.engine.judging.guided import guided_label, guiding_prompts
from pagemill.engine.judging.labels import Label, layout_label
from pagemill.engine.judging.settings import Guide
from pagemill.models.guided import guided_variants

pytestmark = pytest.mark.usefixtures("quick_retries")
TRUTH = Label((Block("b", "text", "The ferry's first trip is on 14 March."),), 300, 20)
WRONG = "<label>The ferry's first trip is on 14 May.</label>"
ORIGINAL = encode_png(np.full((20, 300, 3), 200, np.uint8))


def ask(vllm, count=1, dropped=None, **changes):
    guide = Guide(url=vllm.url, model=vllm.model, concurrency=1, **changes)
    return guided_variants(guide, [(TRUTH, ORIGINAL)], 0, count, dropped)[0]


@pytest.mark.parametrize("sees_images", [False, True])
def test_a_guide_is_asked_for_different_mistakes_and_its_repeats_are_dropped(vllm, sees_images):
    answers, dropped = iter([503, (WRONG, "stop"), ("No.", "stop"), (WRONG, "stop")]), Counter()
    vllm.answer = lambda image: next(answers)
    (variant,) = ask(vllm, 3, dropped, sees_images=sees_images)
    assert (variant.name, variant.label.blocks[0].text[-7:]) == ("guided", "14 May.")
    assert dropped == {"unreadable": 1, "duplicate": 1}
    asked = {json.dumps(request["messages"]) for request in vllm.requests}
    assert len(asked) == 3
    assert all("14 March" in each and ("image_url" in each) == sees_images for each in asked)


def test_keys_and_outages_are_handled_as_an_experts_are(vllm, monkeypatch):
    vllm.key, vllm.answer = "sesame", lambda image: (WRONG, "stop")
    with pytest.raises(UserError, match="api_key_env"):
        ask(vllm)
    monkeypatch.setenv("GUIDE_KEY", "sesame")
    assert ask(vllm, api_key_env="GUIDE_KEY")
    vllm.answer = lambda image: 503
    with pytest.raises(Outage):
        ask(vllm, api_key_env="GUIDE_KEY", outage_seconds=0.1)
    with pytest.raises(ValidationError, match="url holds a secret"):
        Guide(url=f"{vllm.url}?key=sesame", model="m")


@pytest.mark.parametrize(
    ("reply", "stop", "reason"),
    [
        (WRONG, "length", "length"),
        ("I changed March to May.", "stop", "unreadable"),
        ("<label>The ferry’s first trip is on 14  March.</label>", "stop", "unchanged"),
        ("<label>Sorry, I cannot help with that.</label>", "stop", "unrelated"),
    ],
)
def test_a_useless_reply_is_rejected_with_its_reason(reply, stop, reason):
    with pytest.raises(Rejected) as rejected:
        guided_label(TRUTH, reply, stop)
    assert rejected.value.reason == reason


def edited(truth, old, new):
    (prompt,) = guiding_prompts(truth, 0, 1)
    label = prompt[prompt.index("<label>") :]
    return guided_label(truth, f"Given {label} I write {label.replace(old, new)}", "stop").blocks


def test_each_subject_is_read_back_from_the_form_in_which_it_was_asked():
    table = Label((Block("b", "table", cells=(Cell(0, 0, "a<b", 1, 2), Cell(1, 0, "12"))),))
    assert edited(table, "12", "13")[0].cells == (Cell(0, 0, "a<b", 1, 2), Cell(1, 0, "13"))
    assert edited(Label((Block("b", "formula", "x^2+y"),)), "x^2+y", "$x^3+y$")[0].text == "x^3+y"
    slanted = Block("a", "title", outline=((10.5, 12.0), (90.0, 10.0), (90.0, 30.0), (11.0, 33.0)))
    page = layout_label([slanted, Block("b", "text", outline=Box(10, 40, 90, 60).outline)], 99, 99)
    assert edited(page, "title", "header")[0] == Block("a", "header", outline=slanted.outline)
    assert edited(page, "90, 60", "90, 80")[1].outline == Box(10, 40, 90, 80).outline
    with pytest.raises(Rejected):
        edited(page, "title", "banner")
    assert not guiding_prompts(Label((Block("b", "text", "long " * 2000),)), 0, 1)
