import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont

from benchmarks.browser import open_page
from pagemill.cli import main
from pagemill.engine.diagnosis.findings import Diagnosis, Finding
from pagemill.engine.images import decode
from pagemill.engine.report.diagnosis import diagnosis_html, shown_ids
from pagemill.engine.synth.fonts import require_fonts

WORDS = "harbour board dredge northern channel winter pilots ferry quay berths mouth anchor tide"
HOSTILE = '<img src=x onerror=alert(1)> & "it\'s" {{ 7*7 }}'
MARKUP = r"\<script>alert(1)\</script> \<b>"


def write_pages(folder, seeds, dark=()):
    """A page folder. Each page's width tells its seed."""
    folder.mkdir()
    font, rows = ImageFont.truetype(require_fonts()["LiberationSerif"].path, 18), []
    for seed in seeds:
        lines = [" ".join(random.Random(seed * 9 + n).sample(WORDS.split(), 5)) for n in range(3)]
        image = Image.new("L", (340 + seed, 120), 110 if seed in dark else 255)
        ImageDraw.Draw(image).multiline_text((10, 15), "\n".join(lines), 0, font, spacing=12)
        image.save(folder / f"p{seed}.png")
        rows.append({"file_name": f"p{seed}.png", "markdown": " ".join(lines), "family": seed})
    (folder / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return {seed: row["markdown"] for seed, row in zip(seeds, rows, strict=True)}


def write_markdown(folder, pages):
    folder.mkdir(exist_ok=True)
    for id, text in pages.items():
        (folder / f"{id}.md").write_text(text)
    return folder


@pytest.fixture
def diagnose(tmp_path, capsys):
    def run(*options):
        fixed = ["--out", tmp_path / "out", "--workers", "1", "--json"]
        status = main(["diagnose", *map(str, [*options, *fixed])])
        out, err = capsys.readouterr()
        return err.splitlines()[-1] if status else json.loads(out)

    return run


def test_a_weak_kind_of_page_gets_tokens_unless_its_truth_is_to_blame(tmp_path, diagnose):
    dark = {*range(12), *range(100, 103)}
    texts = write_pages(tmp_path / "probe", range(30), dark)
    write_pages(tmp_path / "train", [29, *range(100, 120)], dark)
    read = {f"p{n}": text.upper()[::-1] if n in dark else text for n, text in texts.items()}
    options = "--truth", tmp_path / "probe", "--pred", write_markdown(tmp_path / "pred", read)
    options += "--clusters", 2

    found = diagnose(*options, "--train", tmp_path / "train", "--budget-tokens", 500)
    weak, *rest = found["clusters"]
    assert (weak["verdict"], weak["action"], weak["samples"]) == ("weak", "support", 12)
    assert "dark" in weak["description"] and "Only 3 training families" in weak["reason"]
    assert weak["planned_tokens"] > weak["base_tokens"]
    assert "weak" not in {each["verdict"] for each in rest}
    assert sum(each["planned_tokens"] for each in found["clusters"]) == 500
    assert found["pages"] == 29 and "p29" in found["notes"][0]
    assert found["findings"][0]["significant"]

    witness = shutil.copytree(tmp_path / "pred", tmp_path / "witness")
    weak, *_ = diagnose(*options, "--witness", witness)["clusters"]
    assert (weak["action"], weak["causes"]) == ("repair_targets", {"bad_target": 12})
    assert weak["planned_tokens"] == weak["base_tokens"]


def test_an_endpoint_reads_each_page_once_and_a_short_limit_is_no_weakness(
    tmp_path, diagnose, vllm
):
    texts = write_pages(tmp_path / "probe", range(12)) | write_pages(tmp_path / "train", [50, 51])

    def answer(image):
        seed = decode(image).shape[1] - 340
        return (texts[seed][:20], "length") if seed < 6 else (texts[seed % 50], "stop")

    vllm.answer = answer
    options = "--truth", tmp_path / "probe", "--url", vllm.url, "--model", vllm.model
    options += "--clusters", 1, "--train", tmp_path / "train", "--mine", 2
    found = diagnose(*options)
    assert sum(each["causes"].get("decoding", 0) for each in found["clusters"]) == 6
    assert (found["expert_calls"], found["hard"], found["error"]) == (14, ["p50", "p51"], 0)
    assert diagnose(*options) == found | {"expert_calls": 0}


def test_a_checkpoint_reads_the_pages_of_a_pdf(tmp_path, diagnose, tiny_student):
    texts = write_pages(tmp_path / "drawn", range(2))
    truth = write_markdown(tmp_path / "truth", {f"book_p{n + 1:04}": texts[n] for n in texts})
    first, second = (Image.open(tmp_path / "drawn" / f"p{n}.png") for n in texts)
    first.save(truth / "book.pdf", save_all=True, append_images=[second])
    found = diagnose("--truth", truth, "--checkpoint", tiny_student, "--max-tokens", 4)
    assert (found["pages"], found["documents"], found["expert_calls"]) == (2, 1, 2)
    assert not any(each["significant"] for each in found["findings"])
    assert len((tmp_path / "out/readings/readings.jsonl").read_text().splitlines()) == 2


def test_the_report_shows_names_and_labels_as_text(tmp_path):
    texts = write_pages(tmp_path / "drawn", range(4))
    cell = "<table><tr><td>&lt;img src=x&gt;</td><td>{}</td></tr></table>"
    labels = {HOSTILE: f"{texts[0]} {MARKUP}\n\n{cell.format(1)}", "b": texts[1], "c": texts[2]}
    truth = write_markdown(tmp_path / "truth", labels | {"imageless": texts[3]})
    for n, id in enumerate(labels):
        (tmp_path / "drawn" / f"p{n}.png").rename(truth / f"{id}.png")
    (truth / "c.png").write_text("no image")
    pred = write_markdown(tmp_path / "<i>pred", {HOSTILE: f"{texts[0]}\n\n{cell.format(22)}"})
    command = ["diagnose", "--truth", str(truth), "--pred", str(pred), "--out", str(tmp_path / "o")]
    script = f"from pagemill.cli import main; import sys; main({command!r}); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert not {"prefect", "ray", "torch"} & set(done.stdout.split()), done.stderr

    finding = Finding(cluster=0, description=HOSTILE, weight=1, samples=1, worst=["a"])
    student = Diagnosis(
        checkpoint="c", clusters=[finding], probe_samples=1, mined_samples=0, hard=[]
    )
    case = (truth / "b.png").read_bytes(), "<fcel>1<nl>", "<fcel>2<nl>"
    with open_page() as page:
        page.set_content((tmp_path / "o/report.html").read_text())
        assert page.locator("script, i, img:not([src^='data:'])").count() == 0
        assert page.inner_text("h1") == "Diagnosis of <i>pred"
        card = page.locator(".page", has_text=HOSTILE)
        assert card.locator("mark.omitted").inner_text() == "<script>alert(1)</script> <b>"
        assert card.locator(".grid td").all_inner_texts()[2:] == ["<img src=x>", "22"]
        assert all(word in page.inner_text("#notes") for word in ("imageless", "c.png", "missing"))
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        links = page.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))")
        assert links and all(page.locator(link).count() == 1 for link in links)

        page.set_content(diagnosis_html(student, dict.fromkeys(shown_ids(student), case)))
        assert HOSTILE in page.inner_text("#clusters")
        assert page.locator(".difference mark").all_inner_texts() == ["1", "2"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("", "name one parser"),
        ("--pred pred --expert tesseract", "name one parser"),
        ("--pred pred --max-tokens 9", "--max-tokens is for an expert"),
        ("--pred pred --witness ./pred", "name another parser"),
        ("--checkpoint ./absent", "check --checkpoint"),
        ("--pred pred --recipe local", "--recipe is for a parser to run"),
        ("--pred absent", "check --pred"),
        ("--pred probe", "name them like p0.md"),
        ("--pred pred --pages pred", "name their folder with --pages"),
        ("--pred pred --train probe", "diagnose on held-out pages"),
        ("--pred pred --documents probe/metadata.jsonl", "not an id with its document"),
        ("--checkpoint pred", "no config.json"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, diagnose, monkeypatch, options, complaint):
    monkeypatch.chdir(tmp_path)
    write_markdown(tmp_path / "pred", {"p0": write_pages(tmp_path / "probe", [0])[0]})
    assert complaint in diagnose("--truth", "probe", *options.split())
    assert not (tmp_path / "out").exists()


def test_a_real_parser_s_habit_is_found_and_its_dialect_is_not(shared, tmp_path, diagnose):
    bench = shared / "benchmarks/dpbench"
    pages = json.loads((bench / "omnidocbench.json").read_text())
    notes = [
        p for p in pages if any(e["category_type"] == "page_footnote" for e in p["layout_dets"])
    ]
    (truth := tmp_path / "truth.json").write_text(json.dumps(notes[:6]))
    found = diagnose(
        "--truth", truth, "--pages", bench / "pages", "--pred", bench / "predictions/mineru"
    )
    assert found["components"]["footnote"]["habit"] == "omitted"
    assert found["components"]["text"]["wrong"] < 0.1
    assert Path(found["report"]).stat().st_size < 3_000_000
