"""A labelled page's views as page records, in its family and its split."""

import json
import math
from dataclasses import replace

from pagemill.engine.degrade.gate import is_fine_print
from pagemill.engine.degrade.mix import captures_for, draw_views
from pagemill.engine.degrade.views import Rig, original
from pagemill.engine.document import Page, Reject
from pagemill.engine.errors import Rejected
from pagemill.engine.identity import digest, image_digest, seed_of
from pagemill.engine.images import decode
from pagemill.engine.recipe import Degrade
from pagemill.engine.shards import Outcome


def degrade_page(page: Page, image: bytes, settings: Degrade, seed: int, rig: Rig) -> Outcome:
    captures = tuple(each for each in captures_for(page.capture) if settings.weights.get(each))
    if not captures or not page.blocks or not settings.views:
        return Outcome()
    clean = original(decode(image), page.blocks, "blocks" if page.complete else "crops")
    zoom = (rig.longest_side or math.inf) / max(page.width, page.height)
    if zoom < 1 and clean.target != "page" and is_fine_print(clean.ink, zoom):
        # The student will only ever see crops of this page, which are not shrunk with it.
        clean, rig = replace(clean, target="crops"), replace(rig, longest_side=None)
        page = replace(page, complete=False)
    pages, images, rejects = [], {}, []
    for _, view in draw_views(clean, captures, seed_of(seed, page.id), settings, rig):
        if isinstance(view, Rejected):
            rejects.append(Reject(page.source, page.number, view.reason, view.detail))
            continue
        drawn = image_digest(view.image)
        child = replace(
            page,
            id=digest(page.id, drawn),
            parent=page.id,
            capture=view.capture,
            width=view.width,
            height=view.height,
            pixels=drawn,
            blocks=view.blocks,
            text="",
            control_points=view.control_points,
            cropped=view.cropped,
            seed=view.seed,
            parameters=json.dumps(view.parameters),
        )
        if child.id not in images:
            pages.append(child)
            images[child.id] = view.image
    return Outcome(pages, images, rejects)
