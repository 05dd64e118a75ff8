"""What people were asked and what they decided. Records are only ever added."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from pagemill.engine.document import Decision, Question
from pagemill.engine.identity import digest
from pagemill.engine.schemas import to_parquet, to_table
from pagemill.engine.shards import read_records
from pagemill.engine.store import Store

_QUESTIONS, _DECISIONS = "review/questions", "review/decisions"


def record_questions(store: Store, questions: Sequence[Question]) -> None:
    name = f"{_QUESTIONS}/{digest([each.id for each in questions])}.parquet"
    store.create(name, to_parquet(to_table(Question, questions)))


def read_questions(store: Store) -> dict[str, Question]:
    names = store.names(f"{_QUESTIONS}/*.parquet")
    return {each.id: each for name in names for each in read_records(store, Question, name)}


def record_decisions(store: Store, decisions: Sequence[Decision]) -> None:
    number = len(store.names(f"{_DECISIONS}/*.parquet"))
    name = f"{_DECISIONS}/{number:06}-{digest([each.id for each in decisions])}.parquet"
    store.create(name, to_parquet(to_table(Decision, decisions)))


def read_history(store: Store) -> list[Decision]:
    """Every decision, in the order of import."""
    names = store.names(f"{_DECISIONS}/*.parquet")
    return [each for name in names for each in read_records(store, Decision, name)]


def in_force(history: Iterable[Decision]) -> dict[str, Decision]:
    """The decision on each page, by when it was made: importing an old file undoes nothing."""
    answers = {each.question: each for each in sorted(history, key=attrgetter("revised"))}
    return {each.page: each for each in sorted(answers.values(), key=attrgetter("at"))}
