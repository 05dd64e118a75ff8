"""No probe or eval family reaches a release, by any road.

Every text here is made of words that no other has in that order, so a leak shows in the targets
whatever the rows say of their families. Each test first shows that its road was taken.
"""

import json
import re
import shutil
import sys
from contextlib import nullcontext
from dataclasses import replace
from itertools import count, pairwise
from pathlib import Path
from random import Random
from types import SimpleNamespace

import polars as pl
import pytest
from PIL import Image, ImageDraw, ImageFont
from prefect import Task

from pagemill.engine.document import Page
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.identity import digest, image_digest, split_of
from pagemill.engine.images import encode_png
from pagemill.engine.judging.known import store_pages
from pagemill.engine.judging.settings import SelfJudge
from pagemill.engine.recipe import Recipe, Source, Splits
from pagemill.engine.release import manifest_name
from pagemill.engine.shards import Outcome, commit
from pagemill.engine.store import open_store
from pagemill.engine.synth.fonts import require_fonts
from pagemill.engine.synth.html.pages import html_pages, open_reader
from pagemill.engine.upkeep.forgotten import Tombstone, write_tombstone
from pagemill.flows.build import build
from pagemill.flows.refine import refine
from pagemill.tasks.commands.self_judge import release_pairs
from pagemill.tasks.jobs import IN_PLACE

SPLITS = Splits(probe=0.2, eval=0.2)
HELD_OUT = "eval", "probe", "web", "chapter"
CORPUS = [f"corpus {n}" for n in range(6)]
WORD = re.compile(r"\b(?:[bdgkmprtvz][aeiou]){3}\b")


def prose(name, sentences=4):
    random = Random(name)

    def word():
        return "".join(random.choice("bdgkmprtvz") + random.choice("aeiou") for _ in range(3))

    return [" ".join(word() for _ in range(8)).capitalize() + "." for _ in range(sentences)]


def phrases(*texts):
    found = (WORD.findall(text.lower()) for text in texts)
    return {pair for words in found for pair in pairwise(words)}


def said(*names):
    return phrases(*(sentence for name in names for sentence in prose(name)))


def write_pages(folder, names, suffix="png", scale=1):
    folder.mkdir()
    font, rows = ImageFont.truetype(require_fonts()["LiberationSerif"].path, 22), []
    for name in names:
        image, blocks = Image.new("L", (700, 500), "white"), []
        for n, sentence in enumerate(prose(name)):
            ImageDraw.Draw(image).text((40, top := 60 + 100 * n), sentence, "black", font)
            box = (30, top - 8), (680, top - 8), (680, top + 34), (30, top + 34)
            outline = [(x * scale, y * scale) for x, y in box]
            blocks.append({"kind": "text", "markdown": sentence, "outline": outline})
        image.resize((int(700 * scale), int(500 * scale))).save(path := folder / f"{name}.{suffix}")
        path.write_bytes(hashed_to("train", path.read_bytes()))
        markdown = "\n\n".join(prose(name))
        rows.append({"file_name": path.name, "markdown": markdown, "blocks": blocks})
    (folder / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def hashed_to(split, data, family=image_digest):
    """Padded until its own hash would put it in `split`. Held-out files are placed first."""
    padded = (data + b" " * spaces for spaces in count())
    return next(
        each
        for each in padded
        if split_of(family(each), **SPLITS.model_dump()) == split
        and (family(each) < "8") == (split != "train")
    )


def write_html(path, split, names, style=""):
    body = "".join(f"<p>{' '.join(prose(name))}</p>" for name in names)
    source = f"<!doctype html><body style='font-size:20px;{style}'>{body}".encode()
    path.write_bytes(hashed_to(split, source, lambda data: digest("html", image_digest(data))))


def write_site(folder):
    folder.mkdir()
    write_html(folder / "held.html", "eval", ["web", "more web"])
    write_html(folder / "restyled.html", "train", ["web", "more web"], "font-family:monospace")
    write_html(folder / "probed.html", "probe", ["chapter"])
    write_html(folder / "book.html", "train", ["preface", "chapter", "epilogue"])
    write_html(folder / "transcript.html", "train", ["eval"])
    write_html(folder / "benchmark.html", "train", ["benchmark"])
    write_html(folder / "free.html", "train", ["free"])
    with open_reader() as reader:
        (image,) = html_pages(reader, folder / "benchmark.html", 96, SPLITS).images.values()
    folder.with_name("benchmark.png").write_bytes(image)
    return folder


def write_recipe(folder, student, server):
    (corpus := folder / "corpus").mkdir()
    for name in [*HELD_OUT, *CORPUS]:
        (corpus / f"{name}.txt").write_text(" ".join(prose(name)))
    sources = {
        split: {"paths": [write_pages(folder / split, [split])], "split": split}
        for split in ("eval", "probe", "train")
    }
    sources["copies"] = {"paths": [write_pages(folder / "copies", ["eval"], "jpg", 1.3)]}
    return Recipe(
        sources=sources,
        store=folder / "store",
        splits=SPLITS,
        ingest={"exclude": [folder / "benchmark.png"], "max_pages": 4},
        experts={name: {"adapter": "markdown", "model": name, "url": server.url} for name in "abc"},
        synth={
            "pages": 5,
            "dpi": 96,
            "templates": ["slide"],
            "languages": ["und-Latn"],
            "corpus": [corpus],
            "labels": True,
            "html": [write_site(folder / "site")],
        },
        degrade={"weights": {"scan": 1.0}, "severity": {"scan": (0, 0.2)}},
        student={"model": str(student), "longest_side": 800},
        diagnosis={"clusters": 1, "support_pages": 1},
        # So that each release takes all that it may.
        **{f"stage{n}": {"budget_tokens": 1_000_000, "max_repeats": 1} for n in (1, 2)},
    )


def refine_with_support(recipe, release, patch):
    """The student reads nothing, its cluster is said to lack support, and no training is done."""

    def blind(*_):
        return nullcontext(lambda images, prompts: [("", "stop")] * len(images))

    def act(evidence, _):
        return "none" if evidence.novel else "support", ""

    patch.setattr("pagemill.tasks.diagnose.open_student", blind)
    patch.setattr("pagemill.engine.diagnosis.findings.choose_action", act)
    patch.setattr("pagemill.flows.refine.train", lambda recipe, release, checkpoint: checkpoint)
    (recipe.store / "checkpoints/blind").mkdir(parents=True)
    # These come too late for Stage I, and look just like its pages.
    late = write_pages(recipe.store.with_name("late"), ["late", "web"])
    copy = write_pages(recipe.store.with_name("late copy"), ["probe"], "jpg", 1.3)
    more = {"late": Source(paths=[late], split="train"), "late copy": Source(paths=[copy])}
    synth = recipe.synth.model_copy(update={"languages": ("en",)})
    grown = recipe.model_copy(update={"sources": recipe.sources | more, "synth": synth})
    return refine.fn(grown, release, "blind").rounds[0]


def write_stale_page(store):
    """As a run leaves it that quoted a text before it was held out."""
    known = next(each for each in store_pages(store) if each.page.collection == "train")
    blocks = tuple(
        replace(b, text=t) for b, t in zip(known.page.blocks, prose("eval"), strict=True)
    )
    page = replace(known.page, id=digest("stale"), origin="exact", blocks=blocks)
    made = Outcome([page], {page.id: encode_png(known.pixels())})
    commit(store, "work/synth/earlier", Page, {page.id: made})


def released(manifest):
    shards = json.loads(manifest.read_text())["shards"]
    return pl.read_parquet([manifest.parent / shard["path"] for shard in shards]).drop("image")


@pytest.fixture(scope="module")
def mill(tmp_path_factory, tiny_student, module_vllm):
    recipe = write_recipe(tmp_path_factory.mktemp("leaks"), tiny_student, module_vllm)
    store = recipe.store
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Task, "__call__", lambda task, *given, **named: task.fn(*given, **named))
        patch.setattr("pagemill.tasks.cluster.run_jobs", IN_PLACE.run_jobs)
        for name, module in list(sys.modules.items()):
            if name.startswith("pagemill.tasks.") and hasattr(module, "RAY"):
                patch.setattr(module, "RAY", IN_PLACE)
        run = build.fn(recipe)
        round = refine_with_support(recipe, run.releases[0], patch)
        write_stale_page(open_store(store))
    judge = SelfJudge(model=str(tiny_student), side=256, pairs=24)
    pages = store_pages(open_store(store))
    pairs, _ = release_pairs(pages, judge, 0, open_store(store), None, workers=1)

    samples = pl.read_parquet(store / "work/samples/*/*/records.parquet")
    first, second = (released(store / manifest_name(id)) for id in (run.releases[0], round.release))
    return SimpleNamespace(
        store=store,
        run=run,
        round=round,
        pages={each.page.id: each.page for each in pages},
        held=samples.filter(pl.col("split") != "train"),
        first=first,
        second=second,
        both=pl.concat([first, second]),
        pairs=released(store / pairs / "manifest.json"),
    )


def is_clean(mill, rows, targets=None):
    held = phrases(*mill.held["target"]) | said(*HELD_OUT)
    shared = set(rows["family"]) & set(mill.held["family"])
    return len(rows) and not shared and not held & phrases(*(targets or rows["target"]))


@pytest.mark.parametrize(
    "road", [pl.col("task") != "page", pl.col("stream") == "degraded"], ids=["crop", "view"]
)
def test_nothing_derived_from_a_held_out_page_is_released(mill, road):
    for split in ("probe", "eval"):
        assert said(split) & phrases(*mill.held.filter(road, split=split)["target"])
    assert is_clean(mill, mill.first.filter(road)) and is_clean(mill, mill.second.filter(road))


def test_a_near_duplicate_is_held_out_with_its_original(mill):
    members = pl.read_parquet(mill.store / "families/*.parquet")
    for copy, split in (("copies/eval.jpg", "eval"), ("late copy/probe.jpg", "probe")):
        content = image_digest((mill.store.parent / copy).read_bytes())
        assert set(members.filter(content=content)["split"]) == {split}
    assert set(mill.held.filter(collection="copies")["split"]) == {"eval"}
    assert is_clean(mill, mill.both.filter(stream="real"))


def test_html_keeps_to_one_split_and_to_the_exclusion_list(mill):
    html = [page for page in mill.pages.values() if page.collection == "html"]
    splits = {Path(page.source).stem: page.split for page in html}
    assert splits.pop("held") == splits.pop("restyled") == "eval"
    assert splits == {"probed": "probe", "free": "train"}
    assert mill.run.made["pages from HTML"].refused == {"shared_text": 2, "excluded": 1}
    rows = mill.both.filter(collection="html")
    assert said("free") <= phrases(*rows["target"]) and is_clean(mill, rows)
    assert not said("benchmark") & phrases(*mill.both["target"])


def test_synthetic_pages_quote_only_their_own_split(mill):
    taught = phrases(*mill.first.filter(collection="synthetic")["target"])
    held = phrases(*mill.held.filter(collection="synthetic")["target"])
    assert taught & said("train") and held & said("probe", "eval")  # labels
    assert taught & said(*CORPUS) and held & said(*CORPUS)
    assert is_clean(mill, mill.both.filter(collection="synthetic"))


def test_stage_two_adds_and_mines_only_training_families(mill):
    added = mill.second.filter(~pl.col("family").is_in(mill.first["family"].implode()))
    assert set(added["collection"]) == {"late", "synthetic"}
    taken = pl.read_parquet(mill.store / "work/pages/*/*/records.parquet").filter(collection="late")
    assert len(taken) == 2  # one of which prints the text of a held-out HTML page
    assert mill.round.diagnosis.probe_samples and mill.round.diagnosis.hard
    assert set(mill.round.diagnosis.hard) <= set(mill.first["id"])
    assert is_clean(mill, mill.second)


def test_the_judge_is_taught_on_no_held_out_page(mill):
    assert {page.split for page in mill.pages.values()} == {"train", "probe", "eval"}
    shown = [write_markdown(mill.pages[id].blocks) for id in mill.pairs["page"]]
    offered = [write_markdown(p.blocks) for p in mill.pages.values() if p.split == "train"]
    assert is_clean(mill, mill.pairs, shown + offered)


def test_the_judge_is_taught_nothing_that_an_interrupted_forget_has_left(mill, tmp_path):
    store = open_store(shutil.copytree(mill.store, tmp_path / "store"))
    id = mill.pairs["page"][0]
    write_tombstone(store, Tombstone(sources=[], contents=[], pages=[id], ids=[id]))
    assert {each.page.id for each in store_pages(store)} == mill.pages.keys() - {id}
