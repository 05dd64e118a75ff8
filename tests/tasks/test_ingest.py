"""The ingest stage of a run, on the plain pool so that it starts at once."""

import shutil
from types import SimpleNamespace

import pytest
from PIL import Image, ImageOps

from pagemill.engine.document import Page
from pagemill.engine.errors import UserError
from pagemill.engine.ledger import count_pages
from pagemill.engine.recipe_files import load_recipe
from pagemill.engine.samples.cut import page_samples
from pagemill.engine.samples.tasks import Tokens
from pagemill.engine.shards import load, load_images
from pagemill.flows import RECIPES
from pagemill.tasks import annotate
from pagemill.tasks import ingest as stage
from pagemill.tasks.pool import local_pool


@pytest.fixture
def run(tmp_path, store, monkeypatch):
    monkeypatch.setattr(stage, "RAY", local_pool(1))
    monkeypatch.setattr(annotate, "RAY", local_pool(1))
    for name in ("a", "b", "c"):
        (tmp_path / name).mkdir()

    def ingest(text, max_pages=50):
        (path := tmp_path / "recipe.toml").write_text(
            f'extends = "local"\ningest.max_pages = {max_pages}\n{text}'
        )
        recipe = load_recipe(str(path), RECIPES)
        result = stage.ingest.fn(store, recipe, recipe.all_sources)
        used = result.unlabelled + result.given
        count_pages(result.listed - len(used), result.fates)
        pages = load(store, Page, [each.ref for each in used])
        return SimpleNamespace(
            recipe=recipe,
            result=result,
            pages={key(each.source, each.number): p for each, p in zip(used, pages, strict=True)},
            fates={key(each.source, each.page): each.reason for each in result.fates},
        )

    return ingest


def key(source, number):
    return source.rpartition("/")[2] + (f"#{number}" if number and number > 1 else "")


def book(path, *pages):
    pages[0].save(path, save_all=True, append_images=pages[1:])


def smaller(image):
    return image.resize((512, 640), Image.Resampling.LANCZOS)


SPLIT = (
    'sources.a = {paths = ["a"], split = "train"}\nsources.b = {paths = ["b"], split = "eval"}\n'
)


def test_a_sources_name_licence_capture_and_split_reach_its_samples(run, tmp_path, page, store):
    page(1).save(tmp_path / "a/one.png")
    (tmp_path / "a/one.md").write_text("# Dues\n\nPaid once a season.")
    source = (
        '[sources.mine]\npaths = ["a"]\nlicence = "CC0-1.0"\ncapture = "photo"\nsplit = "probe"'
    )
    found = run(source)
    (given,) = found.result.given
    assert (found.pages["one.png"].origin, found.result.unlabelled) == ("given", [])
    (image,) = load_images(store, [given.ref])
    student = found.recipe.student.model_copy(update={"longest_side": 2000})
    asked = ["page", "component"], found.recipe.samples, student, lambda *_: Tokens(1, 2)
    (sample,) = page_samples(found.pages["one.png"], image, *asked).records
    assert (sample.task, sample.target) == ("page", "# Dues\n\nPaid once a season.")
    about = sample.collection, sample.licence, sample.capture, sample.split
    assert about == ("mine", "CC0-1.0", "photo", "probe")


def test_a_later_copy_joins_the_held_out_family_even_once_the_first_is_gone(run, tmp_path, page):
    page(1).save(tmp_path / "b/first.png")
    first = run('sources.b = {paths = ["b"], split = "eval"}').pages["first.png"]
    (tmp_path / "b/first.png").unlink()
    page(1).save(tmp_path / "c/same pixels.bmp")
    smaller(page(1)).save(tmp_path / "c/smaller.jpg", quality=60)
    page(2).save(tmp_path / "c/other.png")
    pages = run('inputs = ["c"]').pages
    for name in ("same pixels.bmp", "smaller.jpg"):
        assert (pages[name].family, pages[name].split) == (first.family, "eval")
    assert pages["other.png"].family != first.family


def test_a_file_that_bridges_two_splits_is_quarantined_whole(run, tmp_path, page):
    page(1).save(tmp_path / "a/train.png")
    page(2).save(tmp_path / "b/eval.png")
    book(tmp_path / "c/both.tiff", page(1), smaller(page(2)), page(3))
    for _ in range(2):
        found = run(SPLIT + 'inputs = ["c"]')
        assert {name: each.split for name, each in found.pages.items()} == {
            "train.png": "train",
            "eval.png": "eval",
        }
        assert list(found.fates.values()) == ["quarantined"] * 3


def test_a_rescan_of_a_held_out_page_cannot_be_asked_into_training(run, tmp_path, page):
    page(1).save(tmp_path / "b/eval.png")
    smaller(page(1)).save(tmp_path / "a/rescan.png")
    found = run(SPLIT)
    assert (list(found.pages), found.fates) == (["eval.png"], {"rescan.png": "quarantined"})


def test_a_document_with_a_benchmark_page_is_excluded(run, tmp_path, page):
    page(1).save(tmp_path / "b/benchmark.png")
    book(tmp_path / "a/book.tiff", smaller(page(1)), page(2))
    page(3).save(tmp_path / "a/clean.png")
    recipe = 'inputs = ["a"]\ningest.exclude = ["b"]'
    run('inputs = ["a"]')  # the list holds also for what was taken in before it
    found = run(recipe)
    assert (list(found.pages), set(found.fates.values())) == (["clean.png"], {"excluded"})
    page(2).save(tmp_path / "a/its other page.png")
    (tmp_path / "a/book.tiff").unlink()
    assert list(run(recipe).pages) == ["clean.png"]
    (tmp_path / "c/test.parquet").write_bytes(b"PAR1")
    with pytest.raises(UserError, match="finds no page"):
        run('inputs = ["a"]\ningest.exclude = ["c"]')
    (tmp_path / "b/broken.pdf").write_bytes(b"%PDF-1.4")
    with pytest.raises(UserError, match=r"cannot exclude .*broken\.pdf"):
        run(recipe)


def test_a_cap_is_filled_for_variety_and_keeps_its_choice(run, tmp_path, page):
    for n in range(7):
        page(n).save(tmp_path / f"a/{n}.png")
    ImageOps.invert(page(20, lines=6)).resize((1000, 500)).save(tmp_path / "a/slide.png")
    page(21, lines=2).save(tmp_path / "a/sparse.png")
    found = run('inputs = ["a"]', max_pages=3)
    assert {"slide.png", "sparse.png"} < set(found.pages) and len(found.pages) == 3
    assert list(found.fates.values()) == ["max_pages"] * 6
    for n in range(7, 16):
        page(n).save(tmp_path / f"a/{n}.png")
    assert set(found.pages) < set(run('inputs = ["a"]', max_pages=4).pages)


def test_caps_on_a_document_and_on_expert_calls(run, tmp_path, page, store):
    book(tmp_path / "a/book.tiff", *map(page, range(5)))
    found = run('inputs = ["a"]\ningest.max_pages_per_document = 3\ningest.max_expert_calls = 7')
    assert (len(found.pages), found.fates) == (3, {"book.tiff": "max_pages_per_document"})

    experts = {"tesseract": found.recipe.experts["tesseract"]}
    limits = found.recipe.ingest.model_copy(update={"max_expert_calls": 2})
    recipe = found.recipe.model_copy(update={"experts": experts, "ingest": limits})
    calls = recipe.ingest.max_expert_calls
    paid, fates = annotate.afford.fn(store, recipe.experts, found.result.unlabelled, calls)
    assert (len(paid), [each.reason for each in fates]) == (2, ["max_expert_calls"])
    annotate.annotate.fn(store, experts, [each.ref for each in paid])
    assert annotate.afford.fn(store, recipe.experts, found.result.unlabelled, calls)[1] == []


def test_a_locked_pdf_is_tried_again_once_its_password_is_given(run, tmp_path, page, shared):
    page(1).save(tmp_path / "a/open.png")
    locked = shared / "awkward-inputs/libreoffice-writer-password.pdf"
    inputs = f'inputs = ["a", "{locked}"]\n'
    assert run(inputs).fates == {locked.name: "password_required"}
    found = run(inputs + 'ingest.passwords = ["wrong", "openpassword"]')
    assert "Lorem ipsum" in found.pages[locked.name].text
    stored = (path.read_bytes() for path in (tmp_path / "store").rglob("*") if path.is_file())
    assert not any(b"openpassword" in data for data in stored)
    assert "openpassword" not in repr(found.recipe) + found.recipe.model_dump_json()


def test_held_out_pages_guard_their_copies_past_the_caps_and_with_bad_labels(run, tmp_path, page):
    book(tmp_path / "b/eval.tiff", *map(page, range(3)))
    page(3).save(tmp_path / "b/gold.png")
    (tmp_path / "b/gold.md").touch()
    for n in range(4):
        smaller(page(n)).save(tmp_path / f"a/{n}.png")
    found = run(SPLIT + "ingest.max_pages_per_document = 1")
    assert [each.split for each in found.pages.values()] == ["eval"]
    assert list(found.fates.values()).count("quarantined") == 4


def test_a_page_folders_family_is_remembered(run, tmp_path, page):
    for n, folder in enumerate("bc"):
        page(n).save(tmp_path / folder / f"{n}.png")
        (tmp_path / folder / "metadata.jsonl").write_text(
            f'{{"file_name": "{n}.png", "family": "x"}}'
        )
    first = run('sources.b = {paths = ["b"], split = "eval"}').pages["0.png"]
    later = run('inputs = ["c"]').pages["1.png"]
    assert (later.family, later.split) == (first.family, "eval")


def test_an_archive_is_unpacked_again_if_its_members_were_deleted(run, tmp_path, page, store):
    page(1).save(tmp_path / "b/one.png")
    (tmp_path / "b/bad.pdf").write_bytes(b"%PDF-1.4")
    shutil.make_archive(tmp_path / "a/first", "zip", tmp_path / "b")
    run('inputs = ["a"]')
    (tmp_path / "a/first.zip").rename(tmp_path / "a/second.zip")
    shutil.rmtree(store.path("unpacked"))
    found = run('inputs = ["a"]')
    assert list(found.pages) == ["one.png"]
    assert [each.source for each in found.result.fates] == [f"{tmp_path}/a/second.zip/bad.pdf"]


def test_pending_pages_like_a_given_one_are_taken_over_the_cap_and_displace_none(
    run, tmp_path, page, store
):
    for seed in range(6):
        page(seed, lines=(20, 4)[seed % 2]).save(tmp_path / f"a/{seed}.png")
    text = 'ingest.candidates_per_page = 6\nsources.a = {paths = ["a"], split = "train"}'
    first = run(text, max_pages=1)
    (own,) = first.result.unlabelled
    found = stage.ingest.fn(store, first.recipe, first.recipe.all_sources, [own.ref.id], 2)
    assert [each.ref.id for each in found.unlabelled] == [own.ref.id, *found.nearest]
    assert [int(each.source[-5]) % 2 for each in found.unlabelled] == [int(own.source[-5]) % 2] * 3
    count_pages(found.listed - 3, found.fates)
    assert run(text, max_pages=1).result.unlabelled == [own]
