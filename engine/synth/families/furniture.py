"""Running heads, feet and page numbers."""

from pagemill.engine.synth.draft import Draft
from pagemill.engine.synth.parts import NOTHING, Part, box, row


def _page_number(page: Draft, look: str, pages: int) -> Part:
    number = page.rng.randint(1, min(pages, page.rng.choice((12, 60, 480))))
    forms = ["{n}", "{n}", "{n}", "- {n} -", "{n} / {all}"]
    if page.writer.language == "en":
        forms += ["Page {n}", "Page {n} of {all}"]
    elif page.chinese:
        forms += ["－{n}－", f"第 {{n}} {'頁' if page.writer.language == 'zh-Hant' else '页'}"]
    text = page.rng.choice(forms).format(
        n=number, all=page.rng.randint(number, min(pages, number + 30))
    )
    return page.text(text, kind="page_number", look=look)


def furniture(
    page: Draft,
    head: str | None = None,
    foot: str | None = None,
    headed: float = 0.8,
    footed: float = 0.3,
    colourful: bool = False,
    pages: int = 500,
) -> tuple[Part, Part]:
    """What goes above the body and what goes below it, in a document of at most `pages`."""
    rng, writer = page.rng, page.writer
    above: list[Part] = []
    below: list[Part] = []
    if page.chance(headed, "header"):
        look = rng.choice(("", "slanted", "muted", "tinted strong" if colourful else ""))
        above.append(page.text(head or writer.heading(), kind="header", look=look))
        if page.width > 600 and page.chance(0.3):
            above.append(page.text(writer.date(), kind="header", css="flex:none"))
    if page.chance(footed, "footer"):
        below.append(page.text(foot or writer.company(), kind="footer", look="muted"))
    if page.chance(0.9, "page_number"):
        line = above if len(above) == 1 and page.chance(0.4) else below
        look = rng.choice(("solid", "solid rounded", "tinted strong")) if colourful else ""
        line.insert(rng.choice((0, len(line))), _page_number(page, look, pages))
    return _line(page, above, "head", "underline"), _line(page, below, "foot", "overline")


def _line(page: Draft, parts: list[Part], place: str, rule: str) -> Part:
    if not parts:
        return NOTHING
    ruled = page.chance(0.5 if place == "head" else 0.2)
    side = page.rng.choice(("center", "center", "start", "end"))
    css = f"justify-content:{side}" if len(parts) == 1 else ""
    return row(*parts, look=f"{place} {rule * ruled}", css=css)


def edge(page: Draft) -> Part:
    """A band or a thumb tab in the accent colour, at the paper's edge."""
    depth, length = page.style.margin // 4, page.rng.randint(70, 160)
    shapes = (
        f"inset:0 0 auto;height:{depth}px",
        f"inset:0 auto 0 0;width:{depth}px",
        f"right:0;top:{page.rng.randint(10, 70)}%;width:{2 * depth}px;height:{length}px",
        f"left:0;top:{depth}px;width:{3 * depth}px;height:{2 * depth}px",
    )
    return box(look="free", css=f"{page.rng.choice(shapes)};background:var(--accent)")
