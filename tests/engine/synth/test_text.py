import json
import os
import re
import subprocess
import sys
from collections import Counter
from random import Random

import pytest

from pagemill.engine.consensus.convention import conform
from pagemill.engine.document import Block
from pagemill.engine.errors import UserError
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.synth import fonts
from pagemill.engine.synth.tables import draw_cells
from pagemill.engine.synth.text import LANGUAGES, chinese, corpus_of, read_corpus, wordnet, writer
from pagemill.engine.synth.text import corpus as corpus_module
from pagemill.engine.synth.text.writers import width

PROSE = {
    "ar": "ذهب الطالب إلى المكتبة في الصباح. قرأ كتابا عن تاريخ المدينة القديمة.",
    "he": "התלמיד הלך לספרייה בבוקר. הוא קרא ספר על תולדות העיר העתיקה.",
    "ru": "Утром студент пошёл в библиотеку. Он читал книгу об истории города.",
    "el": "Ο μαθητής πήγε στη βιβλιοθήκη το πρωί. Διάβασε ένα βιβλίο για την πόλη.",
    "ja": "学生は朝、図書館へ行きました。そこで町の歴史についての本を読みました。",
    "ko": "학생은 아침에 도서관에 갔습니다. 그곳에서 도시의 역사에 관한 책을 읽었습니다.",
    "hi": "छात्र सुबह पुस्तकालय गया। उसने शहर के इतिहास पर एक किताब पढ़ी।",
    "th": "นักเรียนไปห้องสมุดในตอนเช้า เขาอ่านหนังสือเกี่ยวกับประวัติของเมือง",
    "zh-Hans": "学生早上去了图书馆。他读了一本关于这座城市历史的书。",
    "zh-Hant": "學生早上去了圖書館。他讀了一本關於這座城市歷史的書。",
}
FRENCH = "Un élève est allé à la bibliothèque. Il a lu un livre sur la vieille ville."


def everything(page):
    parts = [page.title(), page.heading(), page.phrase(4), page.question(), page.name()]
    parts += [page.company(), page.address(), page.date(), page.money(), page.paragraph(900)]
    parts += [page.term("table"), page.term("abstract")]
    return parts + [cell.text for cell in draw_cells(page.rng, page, 12, 2, "financial")]


@pytest.mark.parametrize("language", LANGUAGES)
def test_built_in_text_is_finished_and_printable(language):
    for seed in range(60):
        rng = Random(seed)
        text = " ".join(everything(writer(rng, language)))
        assert not re.search(r"[<>~^]", text)
        for look in ("serif", "sans", "hand", "display"):
            assert not fonts.lacking(fonts.pick_font(rng, language, look), text)


@pytest.mark.parametrize("language", LANGUAGES)
def test_paragraphs_have_their_size_and_their_maths_in_the_convention(language):
    page = writer(Random(1), language)
    assert 570 < sum(width(page.paragraph(600)) for _ in range(50)) / 50 < 680
    for _ in range(100):
        block = Block("1", "text", page.paragraph(300, maths=True))
        assert "$" in block.text and "$" not in INLINE_MATHS.sub("", block.text)
        assert conform([block]) == (block,)


def test_pages_do_not_repeat_each_other():
    shingles, words = Counter(), set()
    for seed in range(200):
        page = re.findall(r"[a-z]+", writer(Random(seed), "en").paragraph(3000).lower())
        words.update(page)
        shingles.update({tuple(page[start : start + 8]) for start in range(len(page) - 8)})
    assert len(words) > 8000
    assert sum(count for count in shingles.values() if count > 1) < shingles.total() / 100


def test_text_depends_on_the_seed_alone():
    script = (
        "from random import Random; from pagemill.engine.synth.text import *\n"
        "for tag in LANGUAGES: w = writer(Random(5), tag); print(w.paragraph(900), w.address())"
    )
    pages = [writer(Random(5), language) for language in LANGUAGES]
    here = "".join(f"{page.paragraph(900)} {page.address()}\n" for page in pages)
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONUTF8": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).decode() == here


@pytest.mark.parametrize("language", PROSE)
def test_a_corpus_page_is_in_its_language_alone(language):
    corpus = corpus_of([PROSE[language]])
    assert corpus.languages == (language,)
    assert [len(passage) for passage in corpus.passages[language]] == [2]
    for seed in range(10):
        page = writer(Random(seed), language, corpus)
        parts = everything(page)
        assert all(parts[:12]) and not re.search("[A-Za-z]", "".join(parts))
        assert not fonts.lacking(fonts.pick_font(page.rng, language), "".join(parts))
    assert page.direction == ("rtl" if language in ("ar", "he") else "ltr")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_gives_the_same_corpus_however_it_is_saved(tmp_path, encoding, newline):
    wrapped = PROSE["ru"].replace(" в ", f" в{newline}").replace("книгу", "кни\xadгу")
    (tmp_path / "Notes.TXT").write_bytes(wrapped.encode(encoding))
    (tmp_path / "._Notes.TXT").write_bytes(b"\x00\x05\x16\x07\xff")
    assert read_corpus([tmp_path]).digest == corpus_of([PROSE["ru"]]).digest


def test_a_page_folder_gives_its_prose_without_markup(tmp_path):
    label = f"# Titre\n\n**{FRENCH}**\n\n```\ncode goes here\n```\n\nSoit $x^2$ le carré voulu."
    (tmp_path / "metadata.jsonl").write_text(json.dumps({"file_name": "a.png", "markdown": label}))
    assert [" ".join(each) for each in read_corpus([tmp_path], "fr").passages["fr"]] == [FRENCH]


def test_a_folder_names_a_language_where_the_text_bears_it_out(tmp_path):
    texts = {"fr_FR": FRENCH, "hr": "The staff of the firm are paid monthly.", "it": PROSE["el"]}
    for folder, text in texts.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.md").write_text(text, "utf-8")
    assert read_corpus([tmp_path]).languages == ("el", "en", "fr")


def test_a_large_corpus_is_sampled_whatever_its_order(monkeypatch):
    monkeypatch.setattr(corpus_module, "MOST_PASSAGES", 25)
    labels = [f"The reading of the meter was {number} that day." for number in range(200)]
    corpus = corpus_of(labels)
    assert len(corpus.passages["en"]) == 25
    assert corpus.digest == corpus_of(labels[::-1] * 2).digest != corpus_of(labels[:50]).digest


def test_corpus_text_is_never_read_as_a_rule():
    text = "The <sentence> tag and the a~ sign are kept."
    corpus = corpus_of([text.replace("<", r"\<")])
    assert writer(Random(0), "en", corpus).sentence() == text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", PROSE["ru"].encode("cp1251"), "save it as UTF-8"),
        ("a.txt", b"", "holds no sentences"),
        ("a.pdf", b"%PDF", "is not a corpus"),
        ("a.txt", None, "does not exist"),
    ],
)
def test_a_bad_corpus_is_refused(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_corpus([tmp_path / name])


def test_puns_and_words_with_a_coarse_sense_are_no_topics():
    assert "bollock" in wordnet._doubtful()
    nouns = set(chinese._dictionary()["n"])
    assert "计算机" in nouns and "草泥马" not in nouns
