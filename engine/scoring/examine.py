"""Draws one page, and holds a parser's reading of it against the truth."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, cast, get_args

from pagemill.engine.diagnosis.features import features_of
from pagemill.engine.diagnosis.marks import Marks, mark
from pagemill.engine.document import Block, Capture
from pagemill.engine.errors import Rejected
from pagemill.engine.filenames import composed, markdown_files
from pagemill.engine.formats.markdown import parse_markdown, write_markdown
from pagemill.engine.formats.reading_folder import READINGS, ReadingRow, read_readings
from pagemill.engine.formats.replies import parse_reply
from pagemill.engine.ingest.drawn import Drawn
from pagemill.engine.scoring.breakdown import Tally
from pagemill.engine.scoring.conventions import Fair, on_equal_terms
from pagemill.engine.scoring.faults import Faults, find_faults, seconded
from pagemill.engine.scoring.folders import read_prediction
from pagemill.engine.scoring.originals import Original, draw_original, placed_on
from pagemill.engine.scoring.pages import Truth
from pagemill.engine.textfiles import without_front_matter

Prediction = Path | ReadingRow
_STOPS = {"length": "cut off by the token limit", "repetition": "stopped in a loop"}


@dataclass(frozen=True)
class Subject:
    truth: Truth
    family: str
    original: Original
    prediction: Prediction | None = None
    witness: Prediction | None = None  # another parser's


@dataclass(frozen=True)
class Examined:
    features: tuple[float, ...]
    marks: Marks
    tally: Tally
    note: str  # what is amiss with the prediction as a whole


class Compared(NamedTuple):
    drawn: Drawn
    fair: Fair
    faults: Faults
    examined: Examined


class _Read(NamedTuple):
    blocks: tuple[Block, ...] = ()
    pipes: bool = False
    stop: str = "stop"
    note: str = ""


def read_predictions(folder: Path) -> dict[str, Prediction]:
    """`pagemill annotate` writes no Markdown for an unusable reply, but the reply tells why."""
    rows = read_readings(folder / READINGS) if (folder / READINGS).exists() else ()
    return {**{composed(row.id): row for row in rows}, **markdown_files(folder)}


def describe(subject: Subject) -> tuple[float, ...] | Rejected:
    try:
        drawn = draw_original(subject.original)
    except Rejected as why:
        return why
    return _features(placed_on(subject.truth, drawn), drawn)


def examine(subject: Subject) -> Examined | Rejected:
    try:
        return compare(subject).examined
    except Rejected as why:
        return why


def compare(subject: Subject) -> Compared:
    drawn = draw_original(subject.original)
    truth = placed_on(subject.truth, drawn)
    read = _read(subject.prediction)
    stop, note = read.stop, read.note
    try:
        fair, faults = _faults(truth, read, drawn)
    except ValueError as error:
        (fair, faults), note = _faults(truth, _Read(), drawn), f"refused: {error}"
    witness = None
    if (heard := _read(subject.witness)).blocks:
        try:
            other, its_faults = _faults(truth, heard, drawn)
            witness, faults = write_markdown(other.pred), seconded(faults, its_faults)
        except ValueError:
            pass  # a witness past the limits has nothing to say
    features = _features(truth, drawn)
    marks = mark(fair.truth, write_markdown(fair.pred), features, stop=stop, witness=witness)
    tally = Tally(
        truth.id,
        subject.family,
        tuple(element for each in faults.differences for element in each.elements),
        faults.characters,
        faults.edits,
        Counter(why for why, _ in fair.excused),
    )
    return Compared(drawn, fair, faults, Examined(features, replace(marks, failed=()), tally, note))


def _faults(truth: Truth, read: _Read, drawn: Drawn) -> tuple[Fair, Faults]:
    fair = on_equal_terms(truth, read.blocks, drawn.text, pipes=read.pipes)
    return fair, find_faults(truth, fair)


def _features(truth: Truth, drawn: Drawn) -> tuple[float, ...]:
    stated = [*truth.attributes.get("capture", ()), drawn.capture]
    known = next((each for each in stated if each in set(get_args(Capture)) - {"unknown"}), None)
    return features_of(drawn.pixels, truth.blocks, cast(Capture | None, known))


def _read(prediction: Prediction | None) -> _Read:
    if prediction is None:
        return _Read(note="missing")
    stop = "stop" if isinstance(prediction, Path) else prediction.stop
    read = _Read(stop=stop, note="" if stop == "stop" else _STOPS.get(stop, stop))
    try:
        if isinstance(prediction, Path):
            markdown = without_front_matter(read_prediction(prediction))
            return read._replace(
                blocks=parse_markdown(markdown), pipes="<table" not in markdown.lower()
            )
        if stop in ("stop", *_STOPS):
            size = prediction.width, prediction.height
            return read._replace(blocks=parse_reply(prediction.adapter, prediction.reply, *size))
    except ValueError as error:
        return read._replace(note=read.note or f"refused: {error}")
    return read
