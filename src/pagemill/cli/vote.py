"""Vote on several parsers' readings of the same pages, block by block."""

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

from pagemill.cli.options import add_thresholds, add_workers, make_folder, thresholds, user_path
from pagemill.cli.result import Result

if TYPE_CHECKING:
    from pagemill.engine.consensus.folders import Entry
    from pagemill.engine.consensus.rules import Vote

EXAMPLE = "pagemill vote ./mineru ./paddle ./dots --out ./voted"


def add_arguments(parser: ArgumentParser) -> None:
    folders = "output of `pagemill annotate`, or a parser's <id>.md files; the first wins ties"
    parser.add_argument("folders", nargs="+", type=user_path, metavar="DIR", help=folders)
    out = "write verdicts.jsonl here"
    parser.add_argument("--out", type=user_path, required=True, metavar="DIR", help=out)
    add_thresholds(parser)
    add_workers(parser)


def execute(options: Namespace) -> Result:
    from pagemill.engine.consensus.folders import gather
    from pagemill.engine.parallel import map_pages
    from pagemill.tasks.progress import show_progress

    decide, pages = partial(_verdict_row, thresholds(options)), gather(options.folders)
    path = make_folder(options.out) / "verdicts.jsonl"
    unfinished = path.with_suffix(".partial")
    routes = dict.fromkeys(("accept", "review", "withhold"), 0)
    blocks: Counter[bool] = Counter()
    faults: Counter[str] = Counter()
    with show_progress("vote", len(pages)) as progress, unfinished.open("w") as file:
        for row in map_pages(decide, list(pages.items()), options.workers):
            file.write(json.dumps(row) + "\n")
            routes[row["route"]] += 1
            blocks.update(block["accepted"] for block in row["blocks"])
            faults.update(f"{expert}: {fault}" for expert, fault in row["faults"].items())
            progress.done += 1
    unfinished.replace(path)
    lines = [
        f"{len(pages):,} pages: " + ", ".join(f"{n:,} {route}" for route, n in routes.items()),
        f"{blocks[True]:,} of {blocks.total():,} blocks accepted",
        *(f"{count:,} could not vote, from {fault}" for fault, count in faults.most_common()),
        f"Verdicts: {path}",
    ]
    summary: dict[str, object] = {"pages": len(pages), **routes, "blocks": blocks.total()}
    summary |= {"accepted_blocks": blocks[True], "faults": faults, "verdicts": str(path)}
    return Result(summary, "\n".join(lines))


def _verdict_row(rules: "Vote", page: "tuple[str, list[Entry]]") -> dict[str, Any]:
    from pagemill.engine.consensus.folders import ballot
    from pagemill.engine.consensus.vote import vote
    from pagemill.engine.formats.markdown import block_markdown

    ballots = [ballot(entry) for entry in page[1]]
    verdict = vote(page[0], ballots, rules)
    blocks = [
        {"kind": b.kind, "markdown": block_markdown(b), "accepted": good, "outline": b.outline}
        for b, good in zip(verdict.blocks, verdict.accepted, strict=True)
    ]
    return {
        "id": verdict.id,
        "route": verdict.route,
        "reason": verdict.reason,
        "expert": verdict.expert,
        "blocks": blocks,
        "pairs": [asdict(pair) for pair in verdict.pairs],
        "faults": {each.expert: each.fault for each in ballots if each.fault and not each.witness},
    }
