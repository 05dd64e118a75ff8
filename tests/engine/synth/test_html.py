import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pagemill.engine.errors import UserError
from pagemill.engine.formats.markdown import block_markdown
from pagemill.engine.images import decode, grey
from pagemill.engine.recipe import Splits
from pagemill.engine.synth import fonts
from pagemill.engine.synth.html import pages as html
from pagemill.engine.synth.html import reader as reading
from pagemill.engine.synth.html.files import document_keys, list_documents

MIXED = r"""<!doctype html><title>Unprinted</title>
<style>h2{text-transform:uppercase;counter-increment:h} h2::before{content:counter(h) ". "}</style>
<header>Café notes</header><h2>Water</h2><script>document.write("script")</script>
<p>H<sub>2</sub>O<sup>5%</sup> costs $5, and \(a &lt; b\)<span hidden>no</span>
<span style="visibility:hidden">no</span><span style="opacity:0">no</span> so $$x^2$$ holds.</p>
<div>Bare <b>text</b><p style="position:absolute;left:-999px">no</p><p>inner</p></div>
<ol start=3><li>three<ul><li>nested</ul><li value=9>nine<ol type=i><li>roman</ol></ol>
<table border=1><caption>Sizes</caption><tfoot><tr><td colspan=2>sum</tfoot>
<tr><th rowspan=2>A<td>1<tr><td><tr hidden><td>no</table>
<pre><code class=language-python>if x:
    <b>go</b>()
    <b>stop</b>()</code></pre>
<div style="display:flex;flex-direction:row-reverse"><div><p>R1<p>R2</div><div><p>L1<p>L2</div>
</div>
<p><math display=block><semantics><mi>y</mi>
<annotation encoding="application/x-tex">\frac12</annotation></semantics></math>
<footer>7</footer>"""


@pytest.fixture(scope="module")
def reader():
    with html.open_reader() as opened:
        yield opened


@pytest.fixture
def run(reader, tmp_path):
    (tmp_path / "own").mkdir()

    def compile_source(source):
        path = tmp_path / "own" / "page.html"
        path.write_bytes(source if isinstance(source, bytes) else source.encode())
        return html.html_pages(reader, path, 96, Splits())

    return compile_source


def said(outcome):
    assert not outcome.rejects
    return [(b.kind, block_markdown(b)) for page in outcome.records for b in page.blocks]


def test_the_target_is_what_is_printed_and_outlines_hold_all_ink(run):
    outcome = run(MIXED)
    table = '<tr><td rowspan="2">A</td><td>1</td></tr><tr><td></td></tr>'
    assert said(outcome) == [
        ("header", "Café notes"),
        ("title", "# 1. WATER"),
        ("text", r"H$_{2}$O$^{5\%}$ costs $5, and $a < b$ so"),
        ("formula", "$$\nx^2\n$$"),
        *(("text", text) for text in ("holds.", "Bare text", "inner")),
        *(("list", text) for text in ("3. three", "- nested", "9. nine", "i. roman")),
        ("caption", "Sizes"),
        ("table", f'<table>{table}<tr><td colspan="2">sum</td></tr></table>'),
        ("code", "```python\nif x:\n    go()\n    stop()\n```"),
        *(("text", text) for text in ("L1", "L2", "R1", "R2")),
        ("formula", "$$\n\\frac12\n$$"),
        ("page_number", "7"),
    ]
    (page,) = outcome.records
    levels = grey(decode(outcome.images[page.id]))
    for block in page.blocks:
        (left, top), _, (right, bottom), _ = np.int32(block.outline)
        levels[top:bottom, left:right] = 255
    assert levels.min() > 200
    assert run(MIXED).images == outcome.images


def test_a_long_document_keeps_every_block_once_and_loses_only_a_bad_page(run):
    texts = [f"Paragraph {number} " + "goes on " * 70 + "and ends." for number in range(45)]
    outcome = run("".join(f"<p>{text}" for text in texts))
    assert [text for _, text in said(outcome)] == texts
    assert len(outcome.records) > 2 and len({page.family for page in outcome.records}) == 1

    outcome = run("<p>first<pre>" + "line\n" * 400 + "</pre><p>last")
    assert [page.blocks[0].text for page in outcome.records] == ["first", "last"]
    assert [(each.page, each.reason) for each in outcome.rejects] == [(2, "too_tall")]


@pytest.mark.parametrize(
    ("head", "encoding"),
    [
        ("", "utf-8"),
        ("", "utf-16"),
        ("<meta charset=gb2312>", "gbk"),
        ("<meta charset=windows-1252>", "utf-8"),  # Word's page, saved again by an editor
    ],
)
def test_encodings(run, head, encoding):
    assert said(run(f"{head}<p>中文 café".encode(encoding))) == [("text", "中文 café")]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("<div style='height:25px;width:90px;overflow:hidden'>" + "word " * 30, "clipped"),
        ("<p>low</p><div style='position:absolute;inset:0;background:red'></div>", "covered"),
        ("<p>seen<p style='color:#fff'>white", "invisible"),
        ("<p>\u0378", "missing_glyph"),
        (b"<meta charset=utf-8><p>caf\xe9 au lait", "encoding"),
        (r"<p>\(\frac{a\)", "maths_error"),
        ("<p><math><mi>y</mi></math>", "maths_without_tex"),
        ("<p>echo $x$ now", "text_mismatch"),
        ("<p><bdo dir=rtl>backwards</bdo>", "reordered"),
        ("<p>a<iframe srcdoc=inside></iframe>", "unsupported"),
        ("<script>document.write('a')</script>", "empty"),
        ("<p style='height:1200px'>a" * 210, "too_many_pages"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_inexact_pages_are_rejected(run, source, reason):
    outcome = run(source)
    assert not outcome.records and [each.reason for each in outcome.rejects] == [reason]


def test_a_file_is_found_under_the_name_that_windows_knew_it_by(run, tmp_path):
    (tmp_path / "own" / "cafe\u0301_files").mkdir()
    (tmp_path / "own" / "cafe\u0301_files" / "Style.CSS").write_text(
        "p:after{content:'é'}", "utf-16"
    )
    source = r'<link rel=stylesheet href="café_files\style.css"><p>caf'
    assert said(run(source)) == [("text", "café")]


def test_a_page_saved_by_word_keeps_its_lists(run):
    item = (
        "<p style='margin-left:.5in;text-indent:-.25in'><![if !supportLists]>"
        "<span style='font-family:{}'><span style='mso-list:Ignore'>{}<span style='font:7pt serif'>"
        "&nbsp;&nbsp; </span></span></span><![endif]>{}<o:p></o:p></p>\r\n"
    ).format
    items = item("Symbol", "·", "Café"), item("Wingdings", "§", "5 €"), item("serif", "1.", "One")
    source = "<meta charset=windows-1252><p class=MsoTitle>Dues<p><o:p>&nbsp;</o:p></p>" + "".join(
        items
    )
    assert [text for _, text in said(run(source.encode("cp1252")))] == [
        "# Dues",
        "- Café",
        "- 5 €",
        "1. One",
    ]


def test_a_page_saved_by_a_browser_keeps_its_style(run, tmp_path):
    (sheet := tmp_path / "own" / "page_files" / "load.php").parent.mkdir()
    sheet.write_text("nav{display:none}")
    source = "<link rel=stylesheet href='./page_files/load.php'><nav>menu</nav><p>text"
    assert said(run(source)) == [("text", "text")]
    before = document_keys([page := tmp_path / "own" / "page.html"])
    sheet.write_text("")
    assert document_keys([page]) != before


def test_its_own_files_load_and_no_others(run, tmp_path):
    own = tmp_path / "own"
    for folder in (own, tmp_path):
        Image.new("RGB", (90, 90), "blue").save(folder / "a b.png")
    (tmp_path / "secret.css").write_text("p::after{content:'secret'}")
    (own / "link.css").symlink_to(tmp_path / "secret.css")
    shutil.copy(font := fonts.font_file("en"), own / f"own{font.suffix}")
    face = f"@font-face{{font-family:Own;src:url(own{font.suffix})}}"
    (own / "own.css").write_text(face + "p{font-family:Own;text-transform:uppercase}")
    with socket.create_server(("127.0.0.1", 0)) as server:
        remote = f"http://127.0.0.1:{server.getsockname()[1]}/a.css"
        barred = ["../secret.css", "link.css", "..%2Fsecret.css", remote]
        sheets = ["own.css", (tmp_path / "secret.css").as_uri(), *barred]
        links = "".join(f"<link rel=stylesheet href='{sheet}'>" for sheet in sheets)
        early = f"<link rel=preconnect href={remote}><meta http-equiv=refresh content='0;{remote}'>"
        outcome = run(f"{early}{links}<p>text</p><img src='a b.png'>")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert said(outcome) == [("text", "TEXT"), ("figure", "")]
    missing = {flag.removeprefix(html.MISSING) for flag in outcome.records[0].flags}
    assert missing >= {"../secret.css", "link.css", remote}
    (reject,) = run("<p>text</p><img src='../a b.png'>").rejects
    assert reject.reason == "missing_image" and "../a b.png" in reject.detail


def test_a_file_that_hangs_costs_only_itself(run, reader, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(reading, "PATIENCE_S", 0.5)
        patch.setattr(reading, "_SCRIPT", "for (;;);")
        reader.close()
        hung = run("<p>one")
    assert [each.reason for each in hung.rejects] == ["browser_failed"] and not hung.final
    assert said(run("<p>two")) == [("text", "two")]


def test_a_key_follows_the_files_that_a_document_may_load(tmp_path):
    with pytest.raises(UserError, match="no HTML"):
        list_documents([tmp_path])
    (tmp_path / "a.html").write_text("<p>a")
    before = document_keys(paths := list_documents([tmp_path]))
    (tmp_path / "b.html").write_text("<p>b")
    assert document_keys(paths) == before
    (tmp_path / "a.css").write_text("p{color:red}")
    assert document_keys(paths) != before


def test_the_command_accounts_for_every_file(tmp_path):
    for name, source in {"x/a": "<p>one", "y/a": "<p>two", "y/b": ""}.items():
        (path := tmp_path / "in" / f"{name}.html").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    command = [Path(sys.executable).with_name("pagemill"), "synth", "--json", "--dpi", "96"]
    printed = subprocess.check_output([*command, "--html", "in", "--out", "out"], cwd=tmp_path)
    assert json.loads(printed)["reasons"] == {"empty": 1}
    rows = list(map(json.loads, (tmp_path / "out" / "metadata.jsonl").read_text().splitlines()))
    assert [row["markdown"] for row in rows] == ["one", "two"]
    assert len(list((tmp_path / "out").glob("*.png"))) == 2
