"""Runs one store to its end, again and again, and strikes its faults as their moments come."""

import json
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import psutil

from benchmarks.chaos import disk
from benchmarks.chaos.outcome import Outcome, differences, read_outcome
from benchmarks.chaos.plan import ANNOTATE, Act, Fault, Moment, stage_of
from benchmarks.chaos.processes import Run
from pagemill.engine.s3_path import Location

SILENT_SECONDS = 300  # after which a run has hung
# The status with which each may end a run. A run must get over any other kind.
_STOPS = {
    "driver": -9,
    "ctrl-c": 130,
    "worker": 1,
    "s3-outage": 1,
    "full-disk": 1,
    "expert-outage": 1,
}
# In one stage of one run. Past these, Pagemill may rightly blame the page or give up.
_MOST = {"worker": 1, "browser": 3}
_ROOM = 0, 0, 8 << 10, 128 << 10


@dataclass(frozen=True)
class Strike:
    kind: str
    medium: str
    stage: str
    where: str


@dataclass
class _Siege:
    """A fault that lasts. It counts only once a run has met it, and no other starts meanwhile."""

    fault: Fault
    moment: Moment
    left: float = float("inf")  # requests to spoil
    is_met: bool = False
    twin: Run | None = None


@dataclass
class Director:
    launch: Callable[[], Run]
    store: Location
    inputs: Location
    tell: Callable[[Strike], None] = print
    waiting: list[Fault] = field(default_factory=list)
    stages: Sequence[str] = ()  # in order
    expected: Outcome | None = None  # or else that of its first run

    def __post_init__(self) -> None:
        self.seen: list[Moment] = []
        self.problems: list[str] = []
        self.runs, self.longest_linger = 0, 0.0
        self._live: dict[str, Run] = {}
        self._may_stop: dict[Run, set[int]] = {}
        self._struck: Counter[tuple[Run, str, str]] = Counter()
        self._siege: _Siege | None = None
        self.is_lost = False  # a run has failed for no reason, so another would too
        self._heard = time.monotonic()
        self._turn = threading.Condition()

    def run_to_end(self, cancelled: threading.Event) -> None:
        """Until a run has finished with no fault at all, or something has gone wrong."""
        is_clean = False
        try:
            while self._live or not (is_clean or self.is_lost):
                with self._turn:
                    if not self._live:
                        self._start()
                if cancelled.wait(0.2):
                    return
                if time.monotonic() - self._heard > SILENT_SECONDS:
                    self._fail(next(iter(self._live.values())), "it hung")
                    self.is_lost = True
                    return
                for run in [*self._live.values()]:
                    if run.driver.poll() is not None:
                        is_clean = self._end(run)
        finally:
            for run in self._live.values():
                run.driver.kill()
                run.driver.wait()
                run.clear_up()

    def before_step(self, run_id: str, pid: int, name: str, act: Act) -> None:
        """The process waits until this returns."""
        with self._turn, suppress(psutil.NoSuchProcess):
            self._heard = time.monotonic()
            if (run := self._live.get(run_id)) and (stage := stage_of(name, run.is_in_stage_two)):
                moment = Moment(stage, act, pid != run.driver.pid, name)
                if fault := self._due(run, moment):
                    self._strike(fault, run, run.process(pid), moment)
                self._race(run, moment)

    def before_reply(self) -> Fault | None:
        """What an expert is to suffer in place of its answer."""
        with self._turn:
            moment = Moment(ANNOTATE, "ask")
            if self._live and (fault := self._due(next(iter(self._live.values())), moment)):
                self._besiege(fault, moment, 2)
            return self._spoil("expert-", "a request for a reading")

    def before_request(self, method: str, path: str) -> str | None:
        """The kind of fault that S3 is to suffer."""
        with self._turn:
            if not (siege := self._siege):
                return None
            name = unquote(path).removeprefix(f"{str(self.store).removeprefix('s3:/')}/")
            is_read = method == "GET" and "?" not in name and not name.endswith(".folder")
            is_awaited = method == "PUT" and name == siege.moment.name
            wants_read = siege.fault.variant % 3 == 0 and siege.moment.stage != "report"
            suits = {"s3-cut-read": is_read, "s3-lost-answer": is_awaited, "s3-outage": True}
            if suits.get(siege.fault.kind, is_read if wants_read else is_awaited):
                return fault.kind if (fault := self._spoil("s3-", f"{method} {name}")) else None
            return None

    def _due(self, run: Run, moment: Moment) -> Fault | None:
        self.seen.append(moment)
        siege = self._siege
        if siege and siege.twin and siege.is_met and self._rank(moment) > self._rank(siege.moment):
            self._siege = None  # the race through that stage is over
        if self._siege or self._may_stop[run] & {_STOPS["driver"], _STOPS["ctrl-c"]}:
            return None
        # A race lasts as long as its stage, so it comes after that stage's other faults.
        for fault in sorted(self.waiting, key=lambda each: each.kind == "two-runs"):
            late = self._rank(moment) - self.stages.index(fault.stage)
            tired = self._struck[run, fault.kind, moment.stage] >= _MOST.get(fault.kind, 1)
            if late >= 0 and fault.suits(moment) and not tired:
                if late or not fault.skip:
                    self.waiting.remove(fault)
                    self._struck[run, fault.kind, moment.stage] += 1
                    return fault
                fault.skip -= 1
        return None

    def _rank(self, moment: Moment) -> int:
        return self.stages.index(moment.stage) if moment.stage in self.stages else -1

    def _strike(self, fault: Fault, run: Run, process: psutil.Process, moment: Moment) -> None:
        where = f"as {'a worker' if moment.by_worker else 'the driver'} writes {moment.name}"
        match fault.kind:
            case "worker":
                process.kill()
            case "driver":
                run.driver.kill()
            case "ctrl-c":
                run.interrupt()
            case "browser":
                where = f"{_kill_browser(process, fault.variant)}, as it is asked for a page"
            case _:
                return self._besiege(fault, moment, 1 + fault.variant % 2)
        self._may_stop[run].add(_STOPS.get(fault.kind, 0))
        return self.tell(Strike(fault.kind, fault.medium, moment.stage, where))

    def _besiege(self, fault: Fault, moment: Moment, requests: int) -> None:
        self._siege = siege = _Siege(fault, moment)
        if fault.kind == "two-runs":
            siege.twin = self._start()
        elif fault.kind == "full-disk":
            disk.fill(Path(self.store).parent, _ROOM[fault.variant % len(_ROOM)])
        elif fault.kind not in _STOPS:
            siege.left = requests
        for run in self._live.values():
            self._may_stop[run].add(_STOPS.get(fault.kind, 0))

    def _spoil(self, family: str, where: str) -> Fault | None:
        if not (siege := self._siege) or not siege.fault.kind.startswith(family):
            return None
        self._meet(siege, where)
        siege.left -= 1
        if not siege.left:
            self._siege = None
        return siege.fault

    def _meet(self, siege: _Siege, where: str) -> None:
        if not siege.is_met:
            siege.is_met = True
            self.tell(Strike(siege.fault.kind, siege.fault.medium, siege.moment.stage, where))

    def _race(self, run: Run, moment: Moment) -> None:
        """Holds the first run until the second has caught up, so that they really collide."""
        if not (siege := self._siege) or not siege.twin or siege.is_met:
            return
        if run is not siege.twin:
            self._turn.wait_for(lambda: siege.is_met or self._siege is not siege, SILENT_SECONDS)
        elif moment.act == "write" and self._rank(moment) >= self._rank(siege.moment):
            self._meet(siege, f"one writes {siege.moment.name}, the other {moment.name}")
            self._turn.notify_all()

    def _start(self) -> Run:
        run = self.launch()
        self._live[run.id], self._may_stop[run] = run, set()
        self.runs, self._heard = self.runs + 1, time.monotonic()
        return run

    def _end(self, run: Run) -> bool:
        """Checks how it ended. True if it finished and nothing had disturbed it."""
        lingered, left = run.clear_up()
        status, said = run.driver.returncode, run.complaints()
        with self._turn:
            del self._live[run.id]
            allowed = self._may_stop.pop(run)
            self._lift(run, bool(re.search("No space left|disk filled up", "".join(said))))
        problems = [f"it left {name} running" for name in left]
        if status not in allowed | {0}:
            problems.append(f"it ended with status {status}: {''.join(said[-1:])}")
            self.is_lost = not allowed
        elif len(said) != (status > 0) or not all(each.startswith("pagemill: ") for each in said):
            problems.append(f"it said {len(said)} lines, the last: {''.join(said[-1:])}")
        printed = run.out.read_text().splitlines()
        if stray := [line for line in printed if not line.startswith("{")]:
            problems.append(f"its standard output is not all JSON: {stray[0][:100]}")
        if not status:
            outcome = read_outcome(json.loads(printed[-1]), self.inputs)
            self.expected = self.expected or outcome
            problems += differences(self.expected, outcome)
        for problem in problems:
            self._fail(run, problem)
        self.longest_linger = max(self.longest_linger, lingered)
        return not status and not allowed

    def _fail(self, run: Run, problem: str) -> None:
        self.problems.append(f"{run.log}: {problem}")
        print("FAILED", self.problems[-1], file=sys.stderr)

    def _lift(self, run: Run, ran_out_of_room: bool) -> None:
        if not (siege := self._siege):
            return
        if siege.fault.kind == "full-disk" and ran_out_of_room:
            self._meet(siege, f"from the write of {siege.moment.name}")
        if not self._live or run is siege.twin:
            if siege.fault.kind == "full-disk":
                disk.empty(Path(self.store).parent)
            self._siege = None
            self._turn.notify_all()


def _kill_browser(owner: psutil.Process, variant: int) -> str:
    below = owner.children(recursive=True)
    renderers = [each for each in below if "--type=renderer" in " ".join(each.cmdline())]
    victims = renderers if variant % 2 else {each.parent() for each in renderers}
    if not victims:
        raise psutil.NoSuchProcess(owner.pid)
    for each in victims:
        each.kill()
    return "its renderer" if variant % 2 else "its main process"
