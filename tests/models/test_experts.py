"""The three real experts of the local recipe, and the vote on what they read."""

from pagemill.engine.consensus.ballots import cast_ballot
from pagemill.engine.consensus.vote import vote
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.images import decode, encode_png
from pagemill.engine.ingest.decode import open_document
from pagemill.engine.recipe_files import load_recipe
from pagemill.engine.synth.examples import write_examples
from pagemill.flows import RECIPES
from pagemill.models.experts import open_expert


def test_the_local_experts_confirm_prose_but_not_the_table(tmp_path):
    write_examples(tmp_path)
    with open_document(tmp_path / "report.pdf", "PDF") as draw:
        image = encode_png(draw(1, 150).pixels)
    height, width = decode(image).shape[:2]
    recipe, ballots = load_recipe("local", RECIPES), []
    for name, expert in recipe.experts.items():
        if expert.adapter == "text-layer":
            continue
        with open_expert(expert, lambda text: None) as read:
            ((reply, stop),) = read([image])
        ballots.append(cast_ballot(name, expert.adapter, reply, stop, (width, height)))

    verdict = vote("p", ballots, recipe.vote)
    judged = list(zip(verdict.blocks, verdict.accepted, strict=True))
    assert (verdict.route, verdict.expert) == ("review", "granite-docling")
    assert [good for block, good in judged if block.kind == "table"] == [False]
    assert len(write_markdown([block for block, good in judged if good])) > 300
