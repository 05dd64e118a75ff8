"""`pagemill annotate`, and `pagemill doctor` on one expert."""

import json
import signal
import subprocess
import sys
import time
from codecs import BOM_UTF8
from itertools import repeat
from operator import itemgetter
from pathlib import Path
from unittest.mock import ANY

import pytest
from PIL import Image, ImageDraw, ImageFont

from pagemill.cli import main
from pagemill.engine.errors import UserError
from pagemill.engine.formats.reading_folder import mark_readings, read_readings
from pagemill.engine.images import decode
from pagemill.models.checkup import TEST_LINES


@pytest.fixture(autouse=True)
def pages(tmp_path, monkeypatch, quick_retries):
    monkeypatch.chdir(tmp_path)
    Path("pages").mkdir()
    for n in range(6):
        Image.new("L", (40 + n, 40), "white").save(f"pages/p{n}.png")


@pytest.fixture
def served(vllm):
    vllm.answer = lambda image: (f"Page {decode(image).shape[1] - 40}", "stop")
    return ["--expert", "markdown", "--url", vllm.url, "--model", vllm.model]


@pytest.fixture
def annotate(capsys):
    def run(*arguments):
        assert main(["annotate", "pages", "--out", "out", "--json", *arguments]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def readings():
    return [(row.id, row.reply, row.stop) for row in read_readings(Path("out/readings.jsonl"))]


def test_a_folder_of_images_gives_readings_markdown_and_rejects(annotate, served, vllm):
    (exif := Image.Exif())[274] = 6  # stored on its side
    Image.new("RGB", (40, 50)).save("pages/turned.jpg", exif=exif)
    Path("pages/torn.png").write_bytes(Path("pages/p0.png").read_bytes()[:50])
    Path("pages/notes.txt").write_text("no page")
    usual = vllm.answer
    vllm.answer = lambda image: ("cut", "length") if decode(image).shape[1] == 41 else usual(image)

    summary = annotate(*served)
    assert (summary["pages"], summary["expert_calls"], summary["usable"]) == (8, 7, 6)
    assert (summary["faults"], summary["rejects"]) == ({"cut_off": 1}, {"unreadable": 1})
    assert readings()[1] == ("p1", "cut", "length") and not Path("out/p1.md").exists()
    assert Path("out/turned.md").read_text() == "Page 10\n"

    Image.new("L", (60, 40)).save("pages/p2.png")
    assert (annotate(*served)["expert_calls"], len(vllm.requests), len(readings())) == (1, 8, 7)
    assert Path("out/p2.md").read_text() == "Page 20\n"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_command_resumes_without_repeating_a_call(annotate, served, vllm, stop):
    usual, journal = vllm.answer, Path("out/readings.jsonl")
    vllm.answer = lambda image: (
        usual(image) if decode(image).shape[1] < 44 else vllm.released.wait()
    )
    command = [Path(sys.executable).with_name("pagemill"), "annotate", "pages", "--out", "out"]
    with subprocess.Popen([*command, *served], stderr=subprocess.PIPE, text=True) as process:
        while len(vllm.requests) < 6 or journal.read_text().count("\n") < 4:
            assert process.poll() is None
            time.sleep(0.05)
        assert main([*command[1:], *served]) == 1  # the folder is taken
        process.send_signal(stop)
        assert process.communicate()[1].splitlines()[-1:] in ([], ["pagemill: interrupted"])
    with journal.open("a") as file:
        file.write('{"id": "p4", "ada')
    vllm.answer, vllm.requests = usual, []
    assert (annotate(*served)["reused"], len(vllm.requests)) == (4, 2)
    assert readings() == [(f"p{n}", f"Page {n}", "stop") for n in range(6)]
    assert len(list(Path("out").glob("*.md"))) == 6


def test_a_page_folder_gives_its_ids_and_text_layers(annotate):
    def describe(text):
        rows = [
            {"file_name": "p0.png", "id": "one", "text_layer": text},
            {"file_name": "p1.png", "text_layer": "a guess", "flags": ["hidden_text"]},
        ]
        Path("pages/metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))

    for text in ("Rain", "Snow"):
        describe(text)
        assert annotate("--expert", "text-layer")["expert_calls"] == 0
        assert readings() == [("one", text, "stop"), ("p1", "", "absent")]


def test_an_expert_of_a_recipe_runs_in_worker_processes(annotate):
    image = Image.new("L", (700, 100), "white")
    ImageDraw.Draw(image).text(
        (30, 30), "The harbour board met", "black", ImageFont.load_default(32)
    )
    image.save("pages/words.png")
    summary = annotate("--recipe", "local", "--expert", "tesseract", "--workers", "2")
    assert (summary["usable"], summary["faults"]) == (1, {"empty": 6})
    assert Path("out/words.md").read_text() == "The harbour board met\n"


@pytest.mark.parametrize(
    ("row", "arguments", "message"),
    [
        (None, ["--expert", "nobody"], "no expert nobody; choose from"),
        (None, ["--model", "other"], "serves served-model, not other"),
        (None, ["--url", "localhost"], "--url is not an address"),
        (None, ["--out", "pages"], "holds other files"),
        ({"file_name": "p0.png", "id": "../p0"}, [], "cannot name a file"),
        ({"file_name": "../p0.png"}, [], "make file_name relative"),
    ],
)
def test_a_mistake_gets_one_line_and_costs_no_call(capsys, served, vllm, row, arguments, message):
    if row:
        Path("pages/metadata.jsonl").write_text(json.dumps(row))
    assert main(["annotate", "pages", "--out", "out", *served, *arguments]) == 1
    error = capsys.readouterr().err
    assert (message in error, error.count("\n"), vllm.requests) == (True, 1, [])
    assert not Path("out").exists()


def test_readings_under_other_settings_are_not_mixed_in(annotate, served, capsys):
    annotate(*served)
    assert main(["annotate", "pages", "--out", "out", *served, "--max-tokens", "9"]) == 1
    assert "under other settings" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ((" ".join(TEST_LINES), "stop"), ""),
        (("I see no image.", "stop"), "misread"),
        (("The", "length"), "stopped with length"),
        (("", "stop"), "the reply is empty"),
        (400, "HTTP 400"),
    ],
)
def test_doctor_has_a_server_read_a_page_with_known_text(capsys, served, vllm, answer, problem):
    vllm.answer = lambda image: answer
    assert main(["doctor", *served, "--json"]) == bool(problem)
    *passed, last = json.loads(capsys.readouterr().out)["checks"]
    assert problem in last["problem"] and not any(check["problem"] for check in passed)


@pytest.mark.parametrize("greetings", [repeat(404), repeat(429), iter([503, 502])])
def test_a_plain_or_busy_server_will_do(annotate, served, vllm, greetings):
    vllm.streams, vllm.greetings = False, greetings
    vllm.answer = lambda image: (" ".join(TEST_LINES), "stop")
    assert annotate(*served)["usable"] == 6
    assert main(["doctor", *served]) == 0


def test_four_grammars_go_through_the_client_to_one_vote(annotate, vllm):
    words, box = " ".join(TEST_LINES), [0, 0, 40, 20]

    def answer(image):
        request = json.dumps(vllm.requests[-1])
        width = decode(image).shape[1]
        if "Layout Detection" in request:
            label = "<|ref_start|>text<|ref_end|><|rotate_up|>"
            return f"<|box_start|>000 000 999 500<|box_end|>{label}", "stop"
        if "Analyze the image" in request:
            return "<box:0 0 999 500><label:text><up>", "stop"
        if "imgpad" in request:
            whole = [0, 0, width, len(decode(image)) // 2]
            return json.dumps([{"bbox": whole, "category": "Text", "text": words}]), "stop"
        if "fileType" in request:
            block = {"block_label": "text", "block_content": words, "block_bbox": box}
            return json.dumps({"width": 40, "height": 40, "parsing_res_list": [block]}), "stop"
        return words, "stop"

    for path in Path("pages").glob("p[1-5].png"):
        path.unlink()
    vllm.answer, names = answer, ["mineru", "dots", "navidc", "paddleocr-vl"]
    for name in names:
        annotate("--expert", name, "--url", vllm.url, "--model", vllm.model, "--out", name)
    assert main(["vote", *names, "--out", "voted", "--workers", "1"]) == 0
    verdict = json.loads(Path("voted/verdicts.jsonl").read_text())
    assert (verdict["route"], verdict["faults"]) == ("accept", {})
    assert [block["markdown"] for block in verdict["blocks"]] == [words]


def test_a_real_reader_passes_the_doctors_test_page():
    assert main(["doctor", "--expert", "tesseract"]) == 0


def test_calibration_keeps_to_the_cap_and_goes_on_where_it_stopped(
    served, vllm, capsys, monkeypatch
):
    monkeypatch.setattr("pagemill.tasks.commands.annotate.require_expert", lambda expert: None)
    vllm.model = ANY
    rows = [{"file_name": f"p{n}.png", "id": f"p{n}", "markdown": f"Page {n}"} for n in range(6)]
    Path("pages/metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("pages/p0.png").write_text("torn")
    expert = '[experts.{0}]\nadapter = "markdown"\nmodel = "{0}"\nurl = "{1}"\n'
    recipe = "".join(expert.format(name, vllm.url) for name in "abc") + '[student]\nmodel = "s"\n'

    def calibrate(cap):
        Path("r.toml").write_text(f"{recipe}[ingest]\nmax_expert_calls = {cap}\n")
        main(["calibrate", "--truth", "pages", "--recipe", "r.toml", "--out", "out", "--json"])
        out, err = capsys.readouterr()
        return itemgetter("pages", "expert_calls", "pending")(json.loads(out)) if out else err

    assert "pays for no page" in calibrate(2)
    assert [calibrate(7), calibrate(7), calibrate(7)] == [(2, 6, 3), (4, 6, 1), (5, 3, 0)]
    recipe = recipe.replace("[experts.c]", "[experts.d]")  # the others have read every page
    assert calibrate(3) == (3, 3, 2)


def test_a_vote_reads_each_reply_where_it_lies(annotate, served):
    annotate(*served)
    path = Path("out/readings.jsonl")
    path.write_bytes(BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    marks = [mark for _, mark in mark_readings(path)]
    assert [mark.read().reply for mark in marks] == [f"Page {n}" for n in range(6)]
    path.write_bytes(path.read_bytes().replace(b"\n", b""))
    before = path.read_bytes()
    with pytest.raises(UserError, match="changed while"):
        marks[1].read()
    assert main(["annotate", "pages", "--out", "out", *served]) and path.read_bytes() == before
