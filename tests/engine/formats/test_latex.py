import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagemill.engine.formats.latex import strip_delimiters, tokenise, write_latex

TOKENS = [r"\left", r"\leftarrow", r"\a", r"\{", r"\$", r"\[", r"\]", "\\\\", "\\ ", *"{}$^_ab1é中"]
tokens = st.lists(st.sampled_from(TOKENS))
latex = st.lists(st.sampled_from([*TOKENS, "\\", " ", "\n"]) | st.text(max_size=3)).map("".join)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"\left(\leftarrow", [r"\left", "(", r"\leftarrow"]),
        (r"\{{a}\}", [r"\{", "{", "a", "}", r"\}"]),
        (r"\\{a}", ["\\\\", "{", "a", "}"]),
        (r"\alpha2\betaé", [r"\alpha", "2", r"\beta", "é"]),
        ("a \n b\\  c\\", ["a", " \n ", "b", "\\ ", " ", "c", "\\"]),
    ],
)
def test_tokens_end_where_tex_ends_them(source, expected):
    assert tokenise(source) == expected


@given(latex)
def test_any_string_survives_its_tokens(source):
    assert write_latex(tokenise(source)) == source


@given(tokens)
def test_tokens_survive_writing(given_tokens):
    assert [token for token in tokenise(write_latex(given_tokens)) if token != " "] == given_tokens


def test_the_writer_adds_only_the_spaces_it_must():
    assert write_latex([r"\alpha", "x", r"\beta", "2", r"\,", "y"]) == r"\alpha x\beta2\,y"


@pytest.mark.parametrize(
    ("source", "bare"),
    [
        ("$x$", "x"),
        (" $$\n x \n$$\n", "x"),
        (r"\[ x \]", "x"),
        (r"\(x\)", "x"),
        ("```latex\n$$ \\(x\\) $$\n```", "x"),
        ("```x+1```", "x+1"),
        (r"$\text{if $x$}$", r"\text{if $x$}"),
        (r"\[a \\[2pt] b\]", r"a \\[2pt] b"),
        (r"$5\$$", r"5\$"),
        (r"$x\ $", "x\\ "),
        ("$$ $$", ""),
    ],
)
def test_enclosing_delimiters_are_stripped(source, bare):
    assert strip_delimiters(source) == bare


@pytest.mark.parametrize("source", ["$a$, $b$", "$$a$$ $$b$$", r"\(a\)+\(b\)", r"$5\$", "$$x", "$"])
def test_delimiters_that_enclose_only_a_part_stay(source):
    assert strip_delimiters(source) == source


@given(latex)
def test_stripping_twice_changes_nothing(source):
    assert strip_delimiters(strip_delimiters(source)) == strip_delimiters(source)
