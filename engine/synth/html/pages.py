"""An HTML file as page records, all of one family, and a reject for each inexact page."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from pagemill.engine.document import Reject
from pagemill.engine.errors import Rejected
from pagemill.engine.identity import image_digest, split_of
from pagemill.engine.ingest.listing import as_text
from pagemill.engine.recipe import Splits
from pagemill.engine.shards import Outcome
from pagemill.engine.synth.compile import exact_page
from pagemill.engine.synth.html.files import MAX_DOCUMENT_BYTES, html_family, read_inside
from pagemill.engine.synth.html.reader import Reader
from pagemill.engine.synth.html.site import Site

MISSING = "missing:"  # opens a page's flag that names a resource it was drawn without
_MOST_MISSING = 10
_CLOSED_SHADOW = re.compile(rb"<template[^<>]{0,200}shadowrootmode\W{1,4}closed", re.IGNORECASE)


@contextmanager
def open_reader() -> Iterator[Reader]:
    with closing(Reader()) as reader:
        yield reader


def html_pages(reader: Reader, path: Path, dpi: int, splits: Splits) -> Outcome:
    source = as_text(path)
    try:
        content = read_inside(path.parent, path.name, MAX_DOCUMENT_BYTES)
        if _CLOSED_SHADOW.search(content):
            raise Rejected("unsupported", "it has a closed shadow tree, whose text cannot be read")
        site = Site(path, content)
        results = reader.read(site, dpi)
    except Rejected as why:
        reject = Reject(source, None, why.reason, why.detail)
        return Outcome(rejects=[reject], final=why.reason != "browser_failed")
    family = html_family(image_digest(content))
    flags = tuple(MISSING + address for address in sorted(site.missing)[:_MOST_MISSING])
    pages, images, rejects = [], {}, []
    for number, result in enumerate(results, 1):
        if isinstance(result, Rejected):
            rejects.append(Reject(source, number, result.reason, result.detail))
            continue
        page = exact_page(result, family, split_of(family, **splits.model_dump()), source, number)
        page = replace(page, collection="html", flags=flags)
        pages.append(page)
        images[page.id] = result.image
    return Outcome(pages, images, rejects)
