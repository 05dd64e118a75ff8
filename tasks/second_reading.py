"""An independent reading of samples, against which their labels can be doubted."""

from pagemill.engine.document import Reading, Ref
from pagemill.engine.experts import TEXT_ONLY, WITNESS
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.formats.replies import parse_reply
from pagemill.engine.recipe import Recipe
from pagemill.engine.shards import load
from pagemill.engine.store import Store
from pagemill.tasks.annotate import annotate


def second_readings(store: Store, recipe: Recipe, samples: list[Ref]) -> dict[str, str]:
    """By the recipe's first OCR engine, which costs nothing. Without one there are none."""
    local = [(n, e) for n, e in recipe.experts.items() if e.adapter in TEXT_ONLY - {WITNESS}]
    if not local or not samples:
        return {}
    name, expert = local[0]
    (result,) = annotate(store, {name: expert}, samples)
    return {
        each.subject: write_markdown(parse_reply(expert.adapter, each.reply, 1, 1))
        for each in load(store, Reading, result.refs)
        if each.stop == "stop"
    }
