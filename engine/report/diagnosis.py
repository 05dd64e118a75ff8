"""A diagnosis as one self-contained page, and its findings as sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pagemill.engine.diagnosis.actions import MIN_FAMILIES
from pagemill.engine.diagnosis.findings import Diagnosis, Finding
from pagemill.engine.document import Block
from pagemill.engine.formats.markdown import parse_markdown
from pagemill.engine.images import decode
from pagemill.engine.report.diagnosis_pages import Shown, show_page
from pagemill.engine.report.pages import many, render
from pagemill.engine.scoring.breakdown import Breakdown, Row
from pagemill.engine.scoring.conventions import Fair
from pagemill.engine.scoring.faults import Difference, Element, find_faults
from pagemill.engine.scoring.marks import mark
from pagemill.engine.scoring.pages import Truth
from pagemill.engine.scoring.strict import content

MOST_CLUSTERS = 12  # with pictures; the table has them all
COMPONENTS = {
    "text": "Paragraphs and headings",
    "caption": "Captions",
    "footnote": "Footnotes",
    "table": "Tables",
    "formula": "Display formulas",
    "order": "Reading order",
}
_FAULTS = {"as text": "read as plain text", "wrong structure": "with wrong rows or columns"}
_ACTIONS = {
    "more_probe": "Label more such pages",
    "repair_targets": "Correct the truth",
    "repair_images": "Get better images",
    "repair_decoding": "Raise the token limit",
    "none": "None",
    "model_limit": "Try another model",
    "support": "Add training pages like these",
    "exposure": "Train longer on such pages",
}
_CAUSES = {
    "weakness": "large errors of the parser's own",
    "bad_target": "wrong truth",
    "unreadable": "unreadable image",
    "decoding": "reply cut off or refused",
}
_EXCUSES = {
    "furniture": "header, footer or page number",
    "figure": "taken for text in a figure",
    "printed": "in the PDF, but not in the truth",
    "damaged": "the truth has lost characters here",
}


def verdict(finding: Finding) -> str:
    if finding.action.startswith("repair"):
        return "needs repair"
    if finding.action == "more_probe":
        return "too few to tell"
    return "weak" if finding.weak else "not clearly worse"


def ranked(diagnosis: Diagnosis) -> list[Finding]:
    """The clusters that have probe samples, with those that call for something first."""
    filled = (each for each in diagnosis.clusters if each.samples or each.families)
    return sorted(
        filled,
        key=lambda f: (f.action in ("none", "more_probe"), -(f.shrunk or 0), -(f.error or 0)),
    )


def from_weights(diagnosis: Diagnosis) -> Diagnosis:
    """A record without rounds names no actions. Its weights say what was done."""

    def decided(each: Finding) -> Finding:
        idle = "none" if each.families >= MIN_FAMILIES else "more_probe"
        weak = each.weight > 1
        return each.model_copy(update={"weak": weak, "action": "exposure" if weak else idle})

    return diagnosis.model_copy(update={"clusters": [*map(decided, diagnosis.clusters)]})


def shown_ids(diagnosis: Diagnosis) -> list[str]:
    shown = ranked(diagnosis)[:MOST_CLUSTERS]
    return list(dict.fromkeys(id for each in shown for id in (*each.worst, *each.examples)))


def conclusions(diagnosis: Diagnosis, breakdown: Breakdown | None = None) -> list[tuple[bool, str]]:
    """Sentences, each with whether the pages suffice to show it."""
    found = [(row.weak, _about(row)) for row in _notable(breakdown.rows)] if breakdown else []
    clusters = ranked(diagnosis)
    for each in clusters:
        advice = f"{_ACTIONS[each.action]}. {each.reason}"
        if verdict(each) == "weak":
            error = f"error {each.shrunk:.2f}"
            error += f", against {diagnosis.overall:.2f} overall" if diagnosis.overall else ""
            found.append((True, f"Weak on {each.description}: {error}{_where(each)}. {advice}"))
        elif verdict(each) == "needs repair":
            found.append((True, f"On {each.description}, the parser may be blameless. {advice}"))
    few = sum(verdict(each) == "too few to tell" for each in clusters)
    if few == len(clusters):
        least = f"the {MIN_FAMILIES} documents that it takes"
        found.append((False, f"No kind of page can be judged: no cluster has {least}."))
    elif not any(verdict(each) == "weak" for each in clusters):
        rest = f" Too few documents to tell: {few} of {len(clusters)} clusters." if few else ""
        found.append((False, f"No kind of page is clearly worse than the rest.{rest}"))
    unsure = [each for each in clusters if verdict(each) == "too few to tell" and each.error]
    if suspect := [f for f in unsure if (f.error or 0) > 2 * (diagnosis.overall or 0)]:
        first = max(suspect, key=lambda each: (each.families, each.error))
        error = f"{first.error:.2f} in {many(first.families, 'document')}{_where(first)}"
        found.append((False, f"Label more like “{first.description}” first: its error is {error}."))
    return sorted(found, key=lambda each: not each[0])


def _where(finding: Finding) -> str:
    """A description tells how the pages look, which need not be why they fail."""
    errors = {name: each.error or 0 for name, each in finding.components.items() if name != "order"}
    worst = max(errors, key=errors.__getitem__, default="text")
    return "" if worst == "text" else f", and highest in {worst}s"


def _notable(rows: Sequence[Row]) -> list[Row]:
    text = next((row.wrong for row in rows if row.component == "text"), None) or 0
    notable = [
        row
        for row in rows
        if row.faults and (row.component == "text" or (row.wrong or 0) > max(2 * text, 0.1))
    ]
    return sorted(notable, key=lambda row: -(row.wrong or 0))


def _about(row: Row) -> str:
    faults = sorted(row.faults.items(), key=lambda each: -each[1])
    true = {_FAULTS.get(fault, fault): count for fault, count in faults if fault != "inserted"}
    how = ", ".join(f"{count:,} {fault}" for fault, count in true.items())
    share = f"{sum(true.values()):,} of {row.count:,}"
    parts = [f"{share} {next(iter(true))}" if len(true) == 1 else f"{share} wrong"]
    parts[0] += f" ({how})" * (len(true) > 1)
    parts += [f"{count:,} inserted" for fault, count in faults if fault == "inserted"]
    where = f"{many(row.faulty_pages, 'page')} of {many(row.faulty_documents, 'document')}"
    sentence = f"{COMPONENTS[row.component]}: {' and '.join(parts)}, on {where}."
    if row.seconded:
        sentence += f" The witness reads {row.seconded:,} the same, so check the truth there."
    if row.habit:
        return f"{sentence} So regular a fault may be a setting of the parser: check that first."
    if row.weak:
        return f"{sentence} That is clearly more often than paragraphs go wrong."
    if row.component == "text":
        return sentence
    return f"{sentence} The documents are too few to say that they fare worse than paragraphs."


def overview(diagnosis: Diagnosis, breakdown: Breakdown | None = None) -> dict[str, object]:
    """What the templates' lists of findings and of clusters need."""
    clusters = ranked(diagnosis)
    ends = [end for each in clusters for end in (*(each.interval or ()), each.error or 0)]
    return {
        "diagnosis": diagnosis,
        "conclusions": conclusions(diagnosis, breakdown),
        "clusters": [(each, verdict(each)) for each in clusters],
        "scale": max([*ends, 0.01]),
        "least": MIN_FAMILIES,
        "unit": "page" if breakdown else "sample",
        "words": {**COMPONENTS, **_FAULTS, **_ACTIONS, **_CAUSES, **_EXCUSES},
    }


def report_html(
    diagnosis: Diagnosis,
    pages: Mapping[str, Shown],
    title: str,
    breakdown: Breakdown | None = None,
    notes: Sequence[str] = (),
    cluster_of: Mapping[str, int] | None = None,
) -> str:
    """`cluster_of` places the pages that are shown as the worst of a component."""
    clusters = ranked(diagnosis)
    cards = {f.cluster: [id for id in f.worst if id in pages] for f in clusters[:MOST_CLUSTERS]}
    cards = {n: [id for id in ids if pages[id].differences] for n, ids in cards.items()}
    for id, cluster in (cluster_of or {}).items():
        if id in pages and id not in cards.setdefault(cluster, []):
            cards[cluster].append(id)
    return render(
        "diagnosis.html",
        title=title,
        breakdown=breakdown,
        notes=notes,
        pages=pages,
        cards=cards,
        anchors={id: f"page-{n}" for n, id in enumerate(i for ids in cards.values() for i in ids)},
        **overview(diagnosis, breakdown),
    )


def diagnosis_html(
    diagnosis: Diagnosis,
    cases: Mapping[str, tuple[bytes, str, str]],
    title: str = "",
    marks: Mapping[str, tuple[float, str]] | None = None,
) -> str:
    """For a student. `cases` has the image, the target and the reply of each of `shown_ids`.

    `marks` has the error of each, and any fault that the audit found in it.
    """
    pages = {}
    for id, (image, target, reply) in cases.items():
        page = show_page(id, decode(image), _differences(target, reply))
        error, why = marks[id] if marks else (None, "")
        note = why or ("" if reply.strip() else "the reply is empty")
        pages[id] = replace(page, error=error, note=note)
    return report_html(diagnosis, pages, title or f"checkpoint {diagnosis.checkpoint}")


def _differences(target: str, reply: str) -> Sequence[Difference]:
    """A student is to learn the target's conventions too, so nothing is excused."""
    try:
        ours, theirs = (tuple(content(parse_markdown(each))) for each in (target, reply))
        if ours:
            return find_faults(Truth("", (), ours, {}), Fair(ours, theirs, ())).differences
    except ValueError:
        pass  # it is shown as it was written
    left, right, edits = mark([Block("", "code", target)], [Block("", "code", reply)])
    element = Element("text", "misread" if edits else "right", float(bool(edits)))
    return [Difference(tuple(left), tuple(right), (element,))]
