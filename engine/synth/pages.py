"""Seeds to page records. A page depends on its seed and its settings, and on nothing else."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count

from pagemill.engine.document import Page, Reject, Split
from pagemill.engine.errors import Outage, Rejected, UserError
from pagemill.engine.identity import digest, seed_of
from pagemill.engine.recipe import Synth
from pagemill.engine.synth.compile import Compiler, compile_page, exact_page
from pagemill.engine.synth.families import Wanted, check_wanted, page_program
from pagemill.engine.synth.text import Corpus

_MOST_SEEDS = 30  # for one page
_MOST_FAILURES = 3  # of the browser, for one page


@dataclass(frozen=True, slots=True)
class Synthetic:
    page: Page
    image: bytes
    attributes: Mapping[str, str]
    rejects: tuple[Reject, ...]  # of the seeds that it replaced


def page_seeds(seed: int, pages: int) -> list[int]:
    return [seed_of("program", seed, number) for number in range(pages)]


def family_of(seed: int) -> str:
    return digest("program", seed)


def check_settings(settings: Synth, corpus: Corpus | None) -> None:
    """Raises for an unknown template, language or family before any worker starts."""
    check_wanted(_wanted(settings), corpus, settings.families)


def synthetic_page(
    compiler: Compiler, seed: int, settings: Synth, corpus: Corpus | None, split: Split = "train"
) -> Synthetic:
    """The page of this seed or, if that is rejected, of the first good seed derived from it."""
    rejects: list[Reject] = []
    for attempt in count():
        tried = seed_of("instead", seed, attempt) if attempt else seed
        source = f"program {tried}"
        try:
            program = page_program(tried, _wanted(settings), corpus, settings.families)
            compiled = compile_page(compiler, program, settings.dpi)
            if lost := set(settings.elements) - {block.kind for block in compiled.blocks}:
                raise Rejected("element_dropped", f"no {min(lost)} fitted")
            break
        except Rejected as why:
            rejects.append(Reject(source, 1, why.reason, why.detail))
            _give_up_if_hopeless(rejects)
    quoted = corpus if corpus and program.attributes.get("language") in corpus.passages else None
    page = exact_page(compiled, family_of(seed), split, source)
    page = replace(page, licence=quoted.licence if quoted else None)
    return Synthetic(page, compiled.image, program.attributes, tuple(rejects))


def _give_up_if_hopeless(rejects: list[Reject]) -> None:
    reasons = Counter(each.reason for each in rejects)
    if reasons["browser_failed"] >= _MOST_FAILURES:
        raise Outage(f"{rejects[-1].detail}, page after page; free some memory and run again")
    if len(rejects) >= _MOST_SEEDS:
        commonest = max(rejects, key=lambda each: reasons[each.reason])
        raise UserError(
            f"{len(rejects)} seeds in a row were rejected, most for {commonest.reason} "
            f"({commonest.detail}); mend the family or the corpus, or ask for other pages"
        )


def _wanted(settings: Synth) -> Wanted:
    return Wanted(settings.templates, settings.languages, settings.columns, settings.elements)
