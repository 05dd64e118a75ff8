"""A labelled page's views as page records, in its family and its split."""

from dataclasses import replace

from pagemill.engine.degrade.views import captures_for, make_view
from pagemill.engine.document import Page, Reject
from pagemill.engine.errors import Rejected
from pagemill.engine.identity import digest, image_digest, seed_of
from pagemill.engine.images import decode
from pagemill.engine.shards import Outcome


def degrade_page(page: Page, image: bytes, count: int, seed: int) -> Outcome:
    captures = captures_for(page.capture)
    if not captures or not page.blocks:
        return Outcome()
    pixels, first = decode(image), seed_of(seed, page.id)
    pages, images, rejects = [], {}, []
    for number in range(count):
        capture = captures[(first + number) % len(captures)]
        try:
            view = make_view(pixels, page.blocks, capture, seed_of(first, number))
        except Rejected as why:
            rejects.append(Reject(page.source, page.number, why.reason, why.detail))
            continue
        drawn = image_digest(view.image)
        child = replace(
            page,
            id=digest(page.id, drawn),
            parent=page.id,
            capture=capture,
            width=view.width,
            height=view.height,
            pixels=drawn,
            blocks=view.blocks,
            text="",
        )
        pages.append(child)
        images[child.id] = view.image
    return Outcome(pages, images, rejects)
