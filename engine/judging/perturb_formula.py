"""The ways in which parsers misread formulas."""

import re
from collections.abc import Callable
from dataclasses import replace
from random import Random

from pagemill.engine.document import Block
from pagemill.engine.formats.latex import tokenise, write_latex
from pagemill.engine.judging.perturb_text import how_many, lookalikes, misread, some
from pagemill.engine.metrics.spellings import comparable_texts

_GROUPS = (
    r"+ - \pm; = \equiv \approx -; < \leq >; > \geq; \le < \ge; \times x +; \cdot -; \neq =; "
    r"a \alpha; v \nu u; w \omega; p \rho q; u \mu; n \eta m; x \chi y; k \kappa h; t \tau f; "
    r"r \gamma; B \beta; d \partial \delta; \sigma \delta o; \epsilon \in e; \theta 0 \phi; "
    r"\varphi \psi; \xi \zeta; \lambda \Lambda; \pi n; i j l; b h; c e; s S; z Z; \Delta A; "
    r"\sum \prod; \int \oint; \infty \propto; \cup \cap; \sin \cos; \log \ln; \hat \bar \tilde; "
    r"\vec \bar; \to \leftarrow; E F; M N; P R; C G; T I; U V"
)
_LOOKALIKES = lookalikes(map(str.split, _GROUPS.split(";")))
_NAMED = re.compile(
    r"\\(?:begin|end|text\w*|operatorname|label|hspace)\*?\s*\{[^{}]*\}(?:\{[lcr| ]*\})?"
)
_ENVIRONMENT = re.compile(r"\\(?:begin|end)\{\w+\*?\}(?:\{[lcr| ]*\})?")
_STRUCTURES = r"^ _ \frac \dfrac \tfrac \binom \sqrt \hat \bar \vec \tilde \dot \overline \widehat"
_OPENING, _CLOSING = ("{", r"\left", r"\begin"), ("}", r"\right", r"\end")
_JOINS = r"+ - = , < > \\ \cdot \times \leq \geq \le \ge \approx \quad"


def _written(block: Block, tokens: list[str]) -> Block | None:
    latex = write_latex(token for token in tokens if token).strip()
    return replace(block, text=latex) if latex else None


def _places(tokens: list[str], wanted: Callable[[str], bool]) -> list[int]:
    return [n for n, token in enumerate(tokens) if wanted(token)]


def _argument(tokens: list[str], start: int) -> tuple[int, int]:
    """The range of the group or single token that comes next."""
    while start < len(tokens) and tokens[start].isspace():
        start += 1
    depth = 0
    for end in range(start, len(tokens)):
        depth += (tokens[end] == "{") - (tokens[end] == "}")
        if depth <= 0:
            return start, end + 1
    return start, len(tokens)


def _broken_syntax(block: Block, rng: Random, severity: float) -> Block | None:
    """One of a pair is lost, or the output stops inside a group."""
    tokens = tokenise(block.text)
    if not (places := _places(tokens, (*_OPENING, *_CLOSING).__contains__)):
        return _written(block, [*tokens, rng.choice(["}", "^{", r"\right)"])])
    place = rng.choice(places)
    if severity > 0.75 and tokens[place] == "}":
        return _written(block, tokens[:place])
    return _written(block, tokens[:place] + tokens[place + 1 :])


def _structure_lost(block: Block, rng: Random, severity: float) -> Block | None:
    """A script sinks to the line, or a fraction bar, a root or an accent goes unseen."""
    tokens = tokenise(block.text)
    for place in some(_places(tokens, _STRUCTURES.split().__contains__), rng, severity, 0.7):
        tokens[place] = ""
    return _written(block, tokens)


def _script_lost(block: Block, rng: Random, severity: float) -> Block | None:
    tokens = tokenise(block.text)
    for place in some(_places(tokens, ("^", "_").__contains__), rng, severity, 0.7):
        if tokens[place]:
            end = _argument(tokens, place + 1)[1]
            tokens[place:end] = [""] * (end - place)
    return _written(block, tokens)


def _script_moved(block: Block, rng: Random, severity: float) -> Block | None:
    """Raised for lowered. A symbol that has both swaps them, so that the formula still compiles."""
    tokens = tokenise(block.text)
    if not (places := _places(tokens, ("^", "_").__contains__)):
        return None
    place = rng.choice(places)
    after = {n: _argument(tokens, _argument(tokens, n + 1)[1])[0] for n in places}
    for n in places:
        if n == place or after[n] == place or after[place] == n:
            tokens[n] = "^" if tokens[n] == "_" else "_"
    return _written(block, tokens)


def _term_omitted(block: Block, rng: Random, severity: float) -> Block | None:
    """Whole terms or rows of one group, each from its sign to the next."""
    tokens = tokenise(block.text)
    stack, runs = [[0]], []
    for n, token in enumerate(tokens):
        if token in _OPENING:
            stack.append([])
        elif token in _CLOSING and len(stack) > 1:
            runs.append([*stack.pop(), n])
        elif token in _JOINS.split() and n:
            stack[-1].append(n)
    runs.append([*stack[0][1:], len(tokens)])
    if not (runs := [cuts for cuts in runs if len(cuts) > 1]):
        return None
    (cuts,) = rng.choices(runs, [cuts[-1] - cuts[0] for cuts in runs])
    count = how_many(len(cuts) - 1, severity, 0.8)
    first = rng.randrange(len(cuts) - count)
    return _written(block, tokens[: cuts[first]] + tokens[cuts[first + count] :])


def _wrong_symbol(block: Block, rng: Random, severity: float) -> Block | None:
    names = {n for match in _NAMED.finditer(block.text) for n in range(*match.span())}
    tokens, places, offset = tokenise(block.text), [], 0
    for n, token in enumerate(tokens):
        places += [n] * (token in _LOOKALIKES and offset not in names)
        offset += len(token)
    for place in some(places, rng, severity, 0.4):
        tokens[place] = rng.choice(_LOOKALIKES[tokens[place]])
    return _written(block, tokens)


def _wrong_digit(block: Block, rng: Random, severity: float) -> Block:
    return replace(block, text=misread(block.text, rng, severity, digits=True))


def _misclassified(block: Block, rng: Random, severity: float) -> Block:
    """As inline maths, as its bare source, or as the flat line that plain OCR gives."""
    latex = " ".join(block.text.split())
    if severity < 0.25 and not re.search(r"\\(?:tag|begin)|\$", latex):
        return replace(block, kind="text", text=f"${latex}$")
    if severity < 0.5:
        return replace(block, kind=rng.choice(["text", "code"]), text=latex)
    flat = comparable_texts([f"${_ENVIRONMENT.sub(' ', latex).strip()}$"])[0]
    return replace(block, kind="text", text=re.sub(r"\\[a-zA-Z]+|[{}^_&$\\]", "", flat))


RULES: dict[str, Callable[[Block, Random, float], Block | None]] = {
    "broken_syntax": _broken_syntax,
    "structure_lost": _structure_lost,
    "script_lost": _script_lost,
    "script_moved": _script_moved,
    "term_omitted": _term_omitted,
    "wrong_symbol": _wrong_symbol,
    "wrong_digit": _wrong_digit,
    "misclassified": _misclassified,
}
