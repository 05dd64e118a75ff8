import pytest

from pagemill.engine.errors import UserError
from pagemill.engine.recipe_files import load_recipe
from pagemill.flows import RECIPES


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "mine.toml"
    path.write_bytes(text.encode(encoding))
    return load_recipe(str(path), RECIPES)


def test_one_setting_moves_an_expert_to_a_server(tmp_path):
    recipe = load(tmp_path, 'extends = "local"\nexperts.granite-docling.url = "http://a:8000/v1"')
    assert str(recipe.experts["granite-docling"].url) == "http://a:8000/v1"
    assert list(recipe.experts) == ["granite-docling", "tesseract", "rapidocr"]
    assert recipe.stage1 == load_recipe("local", RECIPES).stage1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    text = 'extends = "local"\n[synth]\npages = 7\n'
    assert load(tmp_path, text.replace("\n", "\r\n"), encoding) == load(tmp_path, text)


def test_paths_are_relative_to_the_file(tmp_path):
    text = 'extends = "local"\ninputs = ["scans"]\nstore = "out"\nstudent.model = "./model"'
    recipe = load(tmp_path, text)
    assert recipe.inputs == (tmp_path / "scans",)
    assert (recipe.store, recipe.student.model) == (tmp_path / "out", str(tmp_path / "model"))


def test_a_backslash_parts_a_relative_path(tmp_path):
    recipe = load(tmp_path, "extends = 'local'\n" + r"inputs = ['.\scans\new', 'a\*.pdf']")
    assert recipe.inputs == (tmp_path / "scans/new", tmp_path / "a/*.pdf")


def test_a_judges_folder_is_relative_to_the_file_but_a_served_name_is_kept(tmp_path):
    text = 'extends = "local"\n[judge.big]\nadapter = "granite-docling"\nmodel = "./big"\n'
    assert load(tmp_path, text).judge["big"].model == str(tmp_path / "big")
    assert load(tmp_path, text + 'url = "http://127.0.0.1:1"').judge["big"].model == "./big"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[synth]\npagse = 3", "unknown key synth.pagse; did you mean pages?"),
        ("[experts.tesseract]\nlang = 'deu'", "experts.tesseract.lang; did you mean language?"),
        ("[vote]\ncolour = 1", "the keys there are max_distance, min_consensus"),
        ("[synth]\npages = -1", "synth.pages = -1: it should be greater than or equal to 0"),
        ("[synth]\npages = true", "synth.pages = True"),
        ("inputs = 'scans'", "inputs must be a list"),
        ("store = 'gs://bucket'", "gs://bucket is a URL"),
        ("inputs = ['s3://me:secret@bucket/a']", "may not hold credentials"),
        ("synth.corpus = ['s3://bucket']", "s3://bucket is a URL"),
        ("[splits]\nprobe = 0.5\neval = 0.5", "nothing to train on"),
        ("[stage1]\nshares = { real = 0.5 }", "add up to 0.5"),
        ("[experts.again]\nadapter = 'tesseract'", "each a different model"),
        ("[experts.granite-docling]\nurl = 'http://me:secret@host/v1'", "api_key_env"),
        ("[experts.granite-docling]\nurl = 'me:secret@host'", "docling.url is not an address"),
        ("[judge.big]\nadapter = 'granite-docling'", "is a voter; name another model"),
        ("[judge.big]\nadapter = 'tesseract'", "a text-only reader cannot judge"),
        ("[judge.big]\nadaptor = 'dots'", "judge.big.adaptor; did you mean adapter?"),
        ("[judge]\nadapter = 'dots'", "[judge.NAME]"),
        ("[synth\npages = 3", "not valid TOML"),
        ("[self_judge]\nsidee = 3", "self_judge.sidee; did you mean side?"),
        ("[stage1.lora]\nrnk = 3", "stage1.lora.rnk; did you mean rank?"),
        ("[ingest]\ninputs = ['a']", "move inputs above the first [table]"),
        ("store = “me:secret”", "line 2, column 9); use straight quotes"),
        ("seed\xa0= 1", "not a plain space"),
        ("seed = 1\nseed = 2\n", "line 3, column 9); give each once"),
        ("store = out", "put text in quotes"),
        ("store: out", "write key = value"),
        (r'store = "C:\Users"', "write a path with /"),
        (r'store = "out\run"', r"'out\run' has a backslash that TOML took for a code"),
        (r"store = 'D:\out'", "is a Windows path"),
        ("splits.probe = nan", "splits.probe = nan"),
        pytest.param("a = " + "[" * 5000, "hundreds deep", id="deep"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(tmp_path, text, message):
    with pytest.raises(UserError) as error:
        load(tmp_path, f'extends = "local"\n{text}')
    assert message in str(error.value)
    assert "\n" not in str(error.value)
    assert "me:secret" not in str(error.value)


def test_a_missing_adapter_or_suffix_is_suggested(tmp_path):
    with pytest.raises(UserError, match=r"mine\.adapter is missing; add one of mineru, .*markdown"):
        load(tmp_path, 'extends = "local"\nexperts.mine.model = "a/b"')
    (tmp_path / "mine.toml").touch()
    with pytest.raises(UserError, match=r"did you mean .*mine\.toml\?"):
        load_recipe(str(tmp_path / "mine"), RECIPES)


def test_a_code_page_and_unknown_names_are_named(tmp_path):
    with pytest.raises(UserError, match="not UTF-8 text: line 2 has the byte 0xE9"):
        load(tmp_path, 'extends = "local"\n# café', "cp1252")
    with pytest.raises(UserError, match=r"no recipe lcoal.*local"):
        load_recipe("lcoal", RECIPES)
