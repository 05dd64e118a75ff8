"""Strikes seeded faults in real runs, and checks that they end as an undisturbed run does."""

import json
import os
import resource
import shutil
import signal
import sys
import tempfile
import threading
from argparse import Namespace
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.chaos.disk import restart_with_private_mounts
from benchmarks.chaos.plan import KINDS, plan_faults
from pagemill.cli import Parser
from pagemill.engine.errors import Outage, UserError
from pagemill.flows.stages import STAGES

_ROUNDS = 3  # a fault that finds no moment is planned anew, for a new store


def main() -> int:
    example = 'example: make chaos ARGS="--count 10 --seed 2 --kinds worker driver"'
    parser = Parser(prog="python -m benchmarks.chaos", description=__doc__, epilog=example)
    add = parser.add_argument
    add("--count", type=int, default=50, help="how many faults must strike (default: 50)")
    add("--seed", type=int, default=0, help="decides where they strike (default: 0)")
    kinds = f"any of {', '.join(KINDS)} (default: all)"
    add("--kinds", nargs="+", choices=KINDS, default=[*KINDS], metavar="KIND", help=kinds)
    add("--until", choices=STAGES, default=STAGES[-1], metavar="STAGE", help="as for pagemill run")
    add("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    if options.count < 1:
        parser.error("--count must be at least 1")
    # A job in the background ignores Ctrl-C, and its runs would inherit that.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        if sys.platform != "linux":
            raise UserError("this needs Linux")
        if "full-disk" in options.kinds:
            restart_with_private_mounts()
        result = _in_scratch(options)
    except (UserError, Outage, OSError) as error:
        print("chaos:", error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("chaos: interrupted", file=sys.stderr)
        return 130
    print(json.dumps(result) if options.json else _as_text(result))
    return bool(result["problems"])


def _in_scratch(options: Namespace) -> dict[str, Any]:
    """The runs' logs stay if anything went wrong."""
    folder = Path(tempfile.mkdtemp(prefix="chaos-"))  # short, for Ray's sockets
    try:
        with ExitStack() as stack:
            result = _campaign(stack, folder, options)
    except (UserError, Outage, KeyboardInterrupt):
        shutil.rmtree(folder, ignore_errors=True)
        raise
    if not result["problems"]:
        shutil.rmtree(folder, ignore_errors=True)
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return result | {"cpu_seconds": round(sum(each.ru_utime + each.ru_stime for each in used))}


def _campaign(stack: ExitStack, folder: Path, options: Namespace) -> dict[str, Any]:
    from benchmarks.chaos.arena import arena
    from benchmarks.chaos.corpus import write_inputs
    from benchmarks.chaos.director import Director, Strike
    from benchmarks.chaos.processes import adopt_orphans
    from benchmarks.seaweed import seaweed
    from benchmarks.tiny import save_qwen
    from pagemill.flows.embedded import embedded

    strikes: list[Strike] = []
    directors: list[Director] = []

    def tell(strike: Strike) -> None:
        strikes.append(strike)
        line = f"{strike.kind:<15}{strike.medium:<7}{strike.stage:<15}{strike.where}"
        print(f"{len(strikes):>3} {line}", file=sys.stderr)

    def run_together(new: list[Director]) -> None:
        directors.extend(new)
        cancelled = threading.Event()
        with ThreadPoolExecutor() as pool:
            try:
                list(pool.map(lambda each: each.run_to_end(cancelled), new))
            finally:
                cancelled.set()

    if any(kind.startswith("s3-") for kind in options.kinds):
        os.environ.update(stack.enter_context(seaweed()))
    stack.enter_context(embedded())  # one Prefect server for all runs
    write_inputs(folder)
    save_qwen(folder / "student", "qwen3_vl")
    adopt_orphans()

    print("an undisturbed run", file=sys.stderr)
    run_together([calm := stack.enter_context(arena(folder, options.until, []))])
    stages = [*dict.fromkeys(each.stage for each in calm.seen)]
    known = {"tell": tell, "stages": stages, "expected": calm.expected}
    for turn in range(_ROUNDS):
        if len(strikes) >= options.count or any(each.is_lost for each in directors):
            break
        missing, seed = options.count - len(strikes), options.seed * _ROUNDS + turn
        if not (faults := plan_faults(missing, options.kinds, calm.seen, seed)):
            raise UserError(f"none of these kinds can strike before {options.until} ends")
        lots = ([each for each in faults if each.medium == medium] for medium in ("folder", "s3"))
        arenas = [arena(folder, options.until, lot, **known) for lot in lots if lot]
        run_together([*map(stack.enter_context, arenas)])

    problems = [line for each in directors for line in each.problems]
    if len(strikes) < options.count:
        problems.append(f"only {len(strikes)} of {options.count} faults struck")
    return {
        "faults": [*map(asdict, strikes)],
        "stages": stages,
        "stores": len(directors) - 1,
        "runs": sum(each.runs for each in directors),
        "expected": calm.expected,
        "longest_linger_seconds": round(max(each.longest_linger for each in directors), 1),
        "problems": problems,
    }


def _as_text(result: dict[str, Any]) -> str:
    def tally(field: str, names: list[str]) -> str:
        counts = Counter(each[field] for each in result["faults"])
        return ", ".join(f"{name} {counts[name]}" for name in names)

    expected = result["expected"] or {}
    releases = [each[0] for name, each in expected.items() if name.startswith("release")]
    verdict = "Every finished run gave the undisturbed run's releases, weights and ledger."
    return "\n".join(
        [
            f"{len(result['faults'])} faults struck {result['stores']} stores; "
            f"{result['runs']} runs took {result['cpu_seconds']} CPU seconds",
            f"Kinds     {tally('kind', [*KINDS])}",
            f"Stages    {tally('stage', result['stages'])}",
            f"Releases  {', '.join(releases) or 'none'}",
            f"Orphans   outlived their run by at most {result['longest_linger_seconds']} s",
            *([f"FAILED {each}" for each in result["problems"]] or [verdict]),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
