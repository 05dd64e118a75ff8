"""Score a parser's Markdown files against the truth."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

from pagemill.cli.options import add_workers, make_folder, user_path
from pagemill.cli.result import Result
from pagemill.engine.errors import UserError

if TYPE_CHECKING:
    from pagemill.engine.scoring.averages import Average

EXAMPLE = "pagemill score --truth OmniDocBench.json --pred ./predictions --out ./scores"


def add_arguments(parser: ArgumentParser) -> None:
    truth = "OmniDocBench JSON, a page folder or a folder of <id>.md"
    parser.add_argument("--truth", type=user_path, required=True, metavar="PATH", help=truth)
    parser.add_argument(
        "--pred", type=user_path, required=True, metavar="DIR", help="holds <id>.md"
    )
    parser.add_argument(
        "--protocol",
        choices=("strict", "omnidocbench"),
        default="strict",
        help="strict (the default) also charges for invented content; omnidocbench follows v1.6",
    )
    out = "write pages.jsonl and report.html, with the worst pages, here"
    parser.add_argument("--out", type=user_path, metavar="DIR", help=out)
    add_workers(parser)


def execute(options: Namespace) -> Result:
    from pagemill.engine.filenames import markdown_files
    from pagemill.engine.scoring.averages import average, by_attribute, overall
    from pagemill.engine.scoring.folders import score_folder
    from pagemill.engine.scoring.truth import read_truth
    from pagemill.tasks.progress import show_progress

    if not options.pred.is_dir():
        raise UserError(f"no folder at {options.pred}; check --pred")
    truths, files = read_truth(options.truth), markdown_files(options.pred)
    if options.out:
        make_folder(options.out)
    scored = []
    with show_progress("score", len(truths)) as progress:
        for page in score_folder(truths, files, options.protocol, options.workers):
            scored.append(page)
            progress.done += 1

    scores = [page.score for page in scored]
    whole, groups = average(scores), by_attribute(truths, scores)
    rows = {"all": whole}
    rows |= {f"{name}: {value}": each for name in groups for value, each in groups[name].items()}
    per_page = [
        {"id": page.id, **asdict(page.score), "overall": overall(page.score), "note": page.note}
        for page in scored
    ]
    missing = [page.id for page in scored if page.note == "missing"]
    unmatched = sorted(files.keys() - {truth.id for truth in truths})
    lines = [_table(rows)]
    if missing:
        lines.append(f"{len(missing):,} missing, and counted as empty, such as {missing[0]}.md")
    if unmatched:
        lines.append(f"{len(unmatched):,} without truth, and not scored, such as {unmatched[0]}.md")
    lines += [f"{page.id}.md {page.note}" for page in scored if page.note not in ("", "missing")]
    report = None
    if options.out:
        from pagemill.engine.scoring.worst import worst_pages_html

        report = options.out / "report.html"
        page_html = worst_pages_html(options.protocol, rows, truths, scored, files)
        report.write_text(page_html, encoding="utf-8", errors="replace")
        (options.out / "pages.jsonl").write_text("".join(json.dumps(p) + "\n" for p in per_page))
        lines.append(f"Report: {report}")
    summary = _object(whole) | {
        "protocol": options.protocol,
        "missing": len(missing),
        "unmatched": len(unmatched),
        "by_attribute": {
            name: {value: _object(each) for value, each in values.items()}
            for name, values in groups.items()
        },
        "per_page": per_page,
        "report": report and str(report),
    }
    return Result(summary, "\n".join(lines))


def _object(average: "Average") -> dict[str, object]:
    return {**average.means, "pages": average.pages, "intervals": average.intervals}


def _table(rows: "dict[str, Average]") -> str:
    whole = rows["all"]

    def number(name: str, value: float | None) -> str:
        return "-" if value is None else f"{value:.{1 if name == 'overall' else 3}f}"

    lines = [["", "pages", *whole.means]]
    lines += [
        [label, f"{each.pages:,}", *(number(*item) for item in each.means.items())]
        for label, each in rows.items()
    ]
    spans = [
        "-".join(number(name, end) for end in ends or ()) for name, ends in whole.intervals.items()
    ]
    lines.insert(2, ["  95% interval", "", *spans])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in lines
    )
