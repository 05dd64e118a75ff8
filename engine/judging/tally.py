"""What the self-judge did in one run, for its record and its report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel

from pagemill.engine.document import Case, Ref, Verdict

if TYPE_CHECKING:  # it brings the renderer, and `pagemill status` reads this record
    from pagemill.engine.judging.rulings import Heard

_EXAMPLES = {"wrong": 12, "unsure": 6, "correct": 4, "abstain": 2}


class Example(BaseModel):
    page: Ref
    pairing: Ref
    decision: str
    finding: str
    used: bool  # whether this reading is in the label now


class Tally(BaseModel):
    standing: str  # what it may promote, or why nothing
    calls: int = 0
    decisions: dict[str, dict[str, int]] = {}  # by subject
    doubted: int = 0  # blocks that the experts had accepted
    promoted: int = 0  # disputed blocks, and corrections
    unseen: int = 0  # accepted blocks that have no outline or no rendering
    pages_doubted: int = 0
    pages_promoted: int = 0
    examples: list[Example] = []

    def add(self, case: Case, before: Verdict, after: Verdict, heard: Sequence["Heard"]) -> None:
        seen = {each.pairing.place for each in heard}
        for place, (was, now) in enumerate(zip(before.accepted, after.accepted, strict=True)):
            self.doubted += was and not now
            self.promoted += now and (not was or before.blocks[place] != after.blocks[place])
            written = before.blocks[place].text or before.blocks[place].cells
            self.unseen += was and bool(written) and place not in seen
        self.pages_doubted += before.route == "accept" != after.route
        self.pages_promoted += before.route != "accept" == after.route
        for pairing, said, ref in heard:
            counts = self.decisions.setdefault(pairing.subject, {})
            counts[said.decision] = counts.get(said.decision, 0) + 1
            shown = sum(each.decision == said.decision for each in self.examples)
            if ref and shown < _EXAMPLES[said.decision]:
                used = after.route == "accept"
                if (at := pairing.place) is not None:
                    used = after.accepted[at] and after.blocks[at] == pairing.blocks[0]
                example = Example(
                    page=case.page,
                    pairing=ref,
                    decision=said.decision,
                    finding=str(said),
                    used=used,
                )
                self.examples.append(example)

    def __str__(self) -> str:
        abstained = sum(counts.get("abstain", 0) for counts in self.decisions.values())
        return (
            f"{self.doubted:,} blocks doubted, {self.promoted:,} promoted, "
            f"{abstained:,} abstentions; {self.standing}"
        )
