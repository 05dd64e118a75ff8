"""Files as editors, Windows and macOS save them: the right value, or the cause by name."""

import json
import unicodedata

import pytest

from pagemill.engine.consensus.folders import ballot
from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.filenames import markdown_files
from pagemill.engine.formats.folder_images import list_pages
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.formats.page_folder import METADATA, read_rows
from pagemill.engine.ingest.given import check_undamaged, given_blocks, given_markdown
from pagemill.engine.ingest.labels import Label, find_labels
from pagemill.engine.ingest.listing import list_files
from pagemill.engine.scoring.documents import read_documents
from pagemill.engine.scoring.folders import score_folder
from pagemill.engine.scoring.truth import read_truth
from pagemill.engine.synth.families.family import load_family
from pagemill.engine.synth.text.corpus import read_corpus
from pagemill.engine.textfiles import read_text

TEXT = "# Düës\n\n中文 €\n"
ROWS = [{"id": "007", "markdown": "é\u2028中\x85"}, {"id": "008", "markdown": None}]
ONE, TWO = (json.dumps(row, ensure_ascii=False) for row in ROWS)
NFD = unicodedata.normalize("NFD", "café")


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_is_saved(tmp_path, encoding, newline):
    assert read_text(save(tmp_path, {"a": TEXT.replace("\n", newline).encode(encoding)})) == TEXT


@pytest.mark.parametrize(
    "data", ["a\r\ncafé".encode("cp1252"), "a\n中文".encode("gbk"), "a\n中".encode()[:-1]]
)
def test_a_code_page_is_never_guessed(tmp_path, data):
    with pytest.raises(UserError, match=r"a\.md is not UTF-8 text: line 2 .*save it as UTF-8"):
        read_text(save(tmp_path, {"a.md": data}))


@pytest.mark.parametrize(("name", "size"), [("a.md", 50_000_001), ("a.json", 1 << 42)])
def test_a_huge_file_is_refused_unread(tmp_path, name, size):
    with (tmp_path / name).open("wb") as file:
        file.truncate(size)
    with pytest.raises(UserError, match=r"is over [\d,]+ MB"):
        read_text(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        f"{ONE}\n{TWO}",
        f"\n{ONE}\r\n \r\n{TWO}\r\n\r\n",
        f"\ufeff{ONE}\ufeff{TWO}\n",
        f"{ONE}\n{TWO.replace('null', 'NaN')}",
        json.dumps(ROWS, indent=2),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
    ],
    ids=["plain", "blank lines", "joined", "pandas", "array", "jq"],
)
def test_rows_are_the_same_however_they_are_laid_out(tmp_path, text):
    rows = read_rows(save(tmp_path, {METADATA: text}))
    assert [row.model_dump(exclude_unset=True) for row in rows] == ROWS


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('{"id": "a",}', "line 2, column 12.*remove the comma"),
        (TWO.encode("utf-16-le").decode(), "line 2.*UTF-16"),
        ("// note", "line 2.*no comments"),
        ("{“id”: 1}", "line 2.*straight double quotes"),
        ('{"id": None}', "line 2.*write null"),
        (r'{"file_name": "scans\a.png"}', "line 2.*each backslash"),
        (r'{"markdown": "$\underline{a}$"}', "line 2.*each backslash"),
        ('{"markdown": "a\nb"}', "line 2.*a line break as"),
        ('{"markdown": "Paid on', "line 2.*cut short"),
        ('{"blocks": [', "line 2.*cut short"),
        ('{"markdown": "a", "markdown": "b"}', "line 2.*the key 'markdown' twice"),
        ('{"markdown": 12.50}', "line 2.*valid string at markdown"),
        (r'{"note": "\ud83d"}', "line 2.*half a character"),
        ('[{}, {"page": "iv"}]', "item 2 .*integer.* at page"),
        *(
            pytest.param(f'{{"a": {"[" * n}{"]" * n}}}', "line 2.*more than 200 deep", id=str(n))
            for n in (220, 400, 100_000)
        ),
    ],
)
def test_bad_json_is_named_with_its_line_and_its_fix(tmp_path, second, message):
    with pytest.raises(UserError, match=message):
        list(read_rows(save(tmp_path, {METADATA: f"{ONE}\n{second}"})))


@pytest.mark.parametrize(
    ("markdown", "message"),
    [
        ("Le café est fermé".encode().decode("cp1252"), "read as a code page"),
        ("Le café est fermé".encode().decode("cp437"), "read as a code page"),
        ("caf\ufffd", "a character was lost"),
        ("2024 年度报告摘要".encode("cp1252", "replace").decode(), "a character was lost"),
        ("Paid" + "\n".join("once").encode("utf-16-le").decode(), "no page prints"),
        (json.loads(r'"$\frac{a}{b}$"'), "a backslash"),
        (json.loads(r'"$a \times b$"'), "a backslash"),
        (r"{\rtf1\ansi Paid}", "rich text"),
    ],
)
def test_a_damaged_label_is_no_label(markdown, message):
    with pytest.raises(Rejected) as why:
        check_undamaged(Label("a.md"), markdown)
    assert why.value.reason == "bad_label" and message in why.value.detail


@pytest.mark.parametrize(
    "markdown",
    [
        *("B = 3.5 Å², V = 812 Å³", 'Pipe Ø½", bore Ø±0.1', "Â = 30°", "Ã e Õ", "v = √µ"),
        *("«\xa0LIBERTÉ\xa0»", "A MAÇÃ É VERDE", "XÃ HỘI ĐÃ CÓ", "PÅ ÖN", "„groß“", "2√π ≈ 3.5"),
        *("What????? No!", "The price is ????? for two nights", "One\vslide\fand another"),
        "```\n\textension{}\n```",
    ],
)
def test_what_pages_print_is_no_damage(markdown):
    check_undamaged(Label("a.md"), markdown)
    assert write_markdown(given_blocks(Label("a.md"), markdown, 9, 9)).split() == markdown.split()


def test_a_sound_label_is_kept_with_its_accents_composed():
    label, markdown = Label("a.md"), f"{NFD}\tSÃO Å ±5 µm\r\n\r\nÂge"
    check_undamaged(label, markdown)
    blocks = given_blocks(label, markdown, 9, 9)
    assert write_markdown(blocks) == "café SÃO Å ±5 µm\n\nÂge"


@pytest.mark.parametrize("name", ["img/café.png", r".\img\café.png", "IMG/Café.PNG"])
def test_a_file_name_finds_the_file_that_it_meant_on_windows_or_macos(tmp_path, name):
    row = json.dumps({"file_name": name, "markdown": "Paid"})
    image = save(tmp_path, {METADATA: row, f"img/{NFD}.png": ""})
    assert [page.path for page in list_pages(tmp_path)] == [image]
    assert find_labels(list_files([tmp_path])).of[image].markdown == "Paid"


@pytest.mark.parametrize("label", ["café.md", "café.MD", f"{NFD}.png.md", "café.md.txt"])
@pytest.mark.parametrize("given", [".", "*.png"])
def test_markdown_belongs_to_the_image_beside_it(tmp_path, label, given):
    image = save(tmp_path, {label: "Paid", f"{NFD}.png": ""})
    found = find_labels(list_files([tmp_path / given]))
    assert list(found.files) == [image] and found.of[image].path == tmp_path / label


@pytest.mark.parametrize("name", ["Metadata.JSONL", "metadata.jsonl.txt"])
@pytest.mark.parametrize(
    "read",
    [
        list_pages,
        read_truth,
        lambda at: read_corpus([at]),
        lambda at: find_labels(list_files([at])),
    ],
)
def test_misnamed_metadata_is_not_passed_over(tmp_path, name, read):
    save(tmp_path, {name: ONE, "a.png": ""})
    with pytest.raises(UserError, match=r"rename it to metadata\.jsonl"):
        read(tmp_path)


def test_a_prediction_is_found_among_what_editors_leave_behind(tmp_path):
    litter = dict.fromkeys(["._café.md", "~$café.md", "café.md~", "café.md.bak"], b"\xff")
    save(tmp_path / "truth", {"café.md": f"---\ntags: a\n---\n{TEXT}", **litter})
    save(tmp_path / "pred", {f"{NFD}.md.txt": TEXT.encode("utf-16"), **litter})
    truths, files = read_truth(tmp_path / "truth"), markdown_files(tmp_path / "pred")
    (page,) = score_folder(truths, files, "strict", 1)
    assert (page.id, page.note, page.score.text_edit) == ("café", "", 0)


@pytest.mark.parametrize(("protocol", "counts"), [("strict", False), ("omnidocbench", True)])
def test_front_matter_counts_only_where_the_reference_counts_it(tmp_path, protocol, counts):
    save(tmp_path, {"truth/a.md": "language: en", "a.md": "---\nlanguage: en\n---\n"})
    (page,) = score_folder(read_truth(tmp_path / "truth"), markdown_files(tmp_path), protocol, 1)
    assert (page.score.text_edit == 0) is counts


def test_a_page_may_open_with_a_rule(tmp_path):
    save(tmp_path, {"a.md": "---\nDate: 3 May\n---\nPaid", "b.md": "---\n日期: 三\n---\nPaid"})
    assert [each.blocks[0].text for each in read_truth(tmp_path)] == ["Date: 3 May", "日期: 三"]
    memo = "---\nDate: 3 May\n\n# Memo\n\n---\nPaid"
    for text, label in [(memo, memo), ("---\nTags: a\n---\nPaid", "Paid")]:
        assert given_markdown(Label("a.md", tmp_path), 1, 1, lambda _, text=text: text) == label


def test_the_vote_hears_front_matter_that_disowns_the_reading(tmp_path):
    path = save(tmp_path, {"a.md": "---\nis_rotation_valid: false\n---\nPaid"})
    assert not ballot(("olmocr", "markdown", path)).blocks


def test_a_page_number_may_be_a_number(tmp_path):
    (row,) = read_rows(save(tmp_path, {METADATA: '{"blocks": [{"kind": "text", "markdown": 12}]}'}))
    assert row.blocks[0].markdown == "12"


def test_another_case_takes_neither_a_named_image_nor_one_in_another_folder(tmp_path):
    rows = [{"id": ord(name), "file_name": f"{name}.png", "markdown": name} for name in "Aab"]
    save(tmp_path, {f"set/{METADATA}": json.dumps(rows), "set/a.png": "", "Set/b.png": ""})
    found = find_labels(list_files([tmp_path]))
    assert {path.name: label.markdown for path, label in found.of.items()} == {"a.png": "a"}
    assert [each.detail for each in found.rejects] == ["no file A.png", "no file b.png"]
    assert [page.path.name for page in list_pages(tmp_path / "set")] == ["A.png", "a.png", "b.png"]


def test_a_page_may_not_be_given_twice(tmp_path):
    rows = json.dumps([{"id": "a", "document": each} for each in "xy"])
    with pytest.raises(UserError, match="the page a in two documents"):
        read_documents(save(tmp_path, {"a.md": "", "a.md.txt": "", "documents.jsonl": rows}))
    with pytest.raises(UserError, match="both the page a"):
        markdown_files(tmp_path)


def test_omnidocbench_may_be_saved_as_lines(tmp_path):
    element = {"category_type": "text_block", "text": "Düës"}
    pages = [{"page_info": {"image_path": f"{n}.png"}, "layout_dets": [element]} for n in "ab"]
    lines = "\r\n".join(map(json.dumps, pages)).encode("utf-16")
    path = save(tmp_path, {"a.png": "", "b.png": "", "truth.jsonl": lines})
    assert [(each.id, each.blocks[0].text) for each in read_truth(path)] == [
        ("a", "Düës"),
        ("b", "Düës"),
    ]
    assert [each.markdown for each in find_labels(list_files([tmp_path])).of.values()] == [
        "Düës"
    ] * 2


def test_a_corpus_file_may_be_longer_than_a_page_but_not_nested_past_reading(tmp_path):
    sentence = "The meter was read that day."
    book = save(tmp_path, {"book.md": f"<!--{' ' * 2_000_000}-->\n\n{sentence}"})
    assert read_corpus([book]).passages == {"en": ((sentence,),)}
    with pytest.raises(UserError, match=r"deep\.md cannot be read: .*nested too deeply"):
        read_corpus([save(tmp_path, {"deep.md": "> " * 200 + sentence})])


def test_a_page_family_may_be_saved_by_powershell(tmp_path):
    path = save(tmp_path, {"own.py": "def own(page):\r\n    'Düës'\r\n".encode("utf-16")})
    assert load_family(f"{path}:own").build.__doc__ == "Düës"
