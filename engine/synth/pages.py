"""A compiled program as a page record."""

from pagemill.engine.document import Page, Reject
from pagemill.engine.errors import Rejected
from pagemill.engine.identity import digest, image_digest, split_of
from pagemill.engine.recipe import Splits
from pagemill.engine.shards import Outcome
from pagemill.engine.synth.compile import Compiler, compile_page
from pagemill.engine.synth.programs import page_program


def synthetic_page(compiler: Compiler, seed: int, dpi: int, splits: Splits) -> Outcome:
    source = f"program {seed}"
    try:
        compiled = compile_page(compiler, page_program(seed), dpi)
    except Rejected as why:
        return Outcome(rejects=[Reject(source, 1, why.reason, why.detail)])
    family, pixels = digest("program", seed), image_digest(compiled.image)
    page = Page(
        id=digest(family, pixels),
        family=family,
        split=split_of(family, **splits.model_dump()),
        source=source,
        number=1,
        capture="digital",
        width=compiled.width,
        height=compiled.height,
        pixels=pixels,
        origin="exact",
        blocks=compiled.blocks,
        complete=True,
    )
    return Outcome([page], {page.id: compiled.image})
