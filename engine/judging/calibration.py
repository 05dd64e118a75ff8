"""What `pagemill calibrate` measured of one judge, and which subjects that lets it promote."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from pagemill.engine.document import Block
from pagemill.engine.errors import UserError
from pagemill.engine.identity import digest
from pagemill.engine.judging import composite
from pagemill.engine.judging.answers import prompt_for
from pagemill.engine.judging.labels import CRITERIA, Label
from pagemill.engine.judging.marks import Marks
from pagemill.engine.judging.settings import SelfJudge

FILE = "self-judge.json"


class Calibration(BaseModel):
    judge: str  # see `identity`
    families: int
    perturbed: dict[str, Marks]
    real: dict[str, Marks] | None  # on the experts' disputed readings, unless that was waived

    def least_precision(self, subject: str) -> float:
        """Perturbations are what it was taught, so it must also be right about real readings."""
        # No rule says which of two real layouts is right, so a layout has perturbations only.
        sets = [self.perturbed, *([self.real] * (self.real is not None and subject != "layout"))]
        return min(e[subject].least_pass_precision if e and subject in e else 0 for e in sets)

    def promotes(self, min_precision: float) -> list[str]:
        return [subject for subject in CRITERIA if self.least_precision(subject) > min_precision]


def identity(judge: SelfJudge, request: object) -> str:
    """Of all that decides whether a label passes. `request` has the model's revision."""
    asked = prompt_for(Label((Block("", "text"),))), CRITERIA
    return digest(request, asked, composite.VERSION, judge.side, judge.min_confidence)


def read_calibration(path: Path) -> Calibration:
    fix = "make it with pagemill calibrate --self-judge, or remove self_judge.calibration"
    try:
        return Calibration.model_validate_json(
            (path / FILE if path.is_dir() else path).read_bytes()
        )
    except OSError:
        raise UserError(f"no calibration at {path}; {fix}") from None
    except ValidationError:
        raise UserError(f"{path} is not a self-judge's calibration; {fix}") from None


def licence(judge: SelfJudge, request: object) -> tuple[list[str], str]:
    """The subjects that it may promote, and that in words."""
    if judge.calibration is None:
        return [], "promotes nothing: it is not calibrated"
    found = read_calibration(judge.calibration)
    if found.judge != identity(judge, request):
        return [], "promotes nothing: its calibration is of another model, picture or threshold"
    if not (subjects := found.promotes(judge.min_precision)):
        return [], f"promotes nothing: no precision is proved above {judge.min_precision:.1%}"
    return subjects, f"may promote {', '.join(subjects)}"
