"""How many pages of a folder have each attribute, empty cells included (WeVisDoc 3.2)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from pagemill.engine.document import Kind
from pagemill.engine.errors import UserError
from pagemill.engine.formats.folder_images import FolderPage, list_pages
from pagemill.engine.formats.page_folder import METADATA, read_rows
from pagemill.engine.synth.families import COLUMNS, NAMES
from pagemill.engine.synth.text import LANGUAGES

MOST_VALUES = 64
_NONE = "(none)"
_NOT_FIELDS = {"markdown", "text_layer"}
_EXPECTED: dict[str, Sequence[str]] = {
    "template": NAMES,
    "language": LANGUAGES,
    "columns": [str(count) for count in COLUMNS],
    "element": get_args(Kind),
}

Coverage = dict[str, dict[str, dict[str, int]]]
"""Counts of pages by field, then by group, then by the field's value."""


@dataclass(frozen=True, slots=True)
class Described:
    page: FolderPage
    fields: Mapping[str, tuple[str, ...]]  # `element` has a value for each kind of block

    def values(self, field: str) -> tuple[str, ...]:
        return self.fields.get(field) or (_NONE,)


def describe(folder: Path) -> list[Described]:
    pages = list_pages(folder)  # which refuses a row that is not a page
    if not (folder / METADATA).exists():
        return [Described(page, {}) for page in pages]
    rows = zip(pages, read_rows(folder / METADATA), strict=True)
    return [Described(page, _fields(row.model_dump(exclude_unset=True))) for page, row in rows]


def known_fields(pages: Sequence[Described]) -> list[str]:
    return sorted({field for each in pages for field, values in each.fields.items() if values})


def grouped(pages: Sequence[Described], field: str | None) -> dict[str, list[Described]]:
    """The pages of each value that the field has, or is expected to have."""
    if field is None:
        return {"all": list(pages)}
    if field not in (known := known_fields(pages)):
        raise UserError(f"no page has a field called {field}; choose from: {', '.join(known)}")
    found = sorted({value for each in pages for value in each.values(field)})
    if len(found) > MOST_VALUES:
        raise UserError(
            f"{field} has {len(found):,} values; name a field of {MOST_VALUES} or fewer"
        )
    groups: dict[str, list[Described]] = {v: [] for v in (*_EXPECTED.get(field, ()), *found)}
    for each in pages:
        for value in each.values(field):
            groups[value].append(each)
    return groups


def coverage(pages: Sequence[Described], by: str | None, fields: Sequence[str]) -> Coverage:
    groups = grouped(pages, by)
    counts: Coverage = {"pages": {name: {"pages": len(group)} for name, group in groups.items()}}
    for field in fields:
        values = grouped(pages, field)
        counts[field] = {
            name: {value: sum(value in each.values(field) for each in group) for value in values}
            for name, group in groups.items()
        }
    return counts


def coverage_tables(counts: Coverage) -> Iterator[tuple[list[str], dict[str, list[int]]]]:
    """The heads and the rows of one table, and of a second for elements, which are many."""
    for fields in ([f for f in counts if f != "element"], [f for f in counts if f == "element"]):
        if columns := [(f, value) for f in fields for value in next(iter(counts[f].values()), ())]:
            heads = [f"{v} col." if f == "columns" else v for f, v in columns]
            yield (
                heads,
                {name: [counts[f][name][v] for f, v in columns] for name in counts["pages"]},
            )


def coverage_markdown(counts: Coverage, by: str | None) -> str:
    tables = []
    for heads, groups in coverage_tables(counts):
        rows = [[by or "", *heads], ["---", *["--:"] * len(heads)]]
        rows += [[name, *map(str, own)] for name, own in groups.items()]
        tables.append("\n".join(f"| {' | '.join(map(_cell, row))} |" for row in rows))
    return "\n\n".join(tables)


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def _fields(row: dict[str, Any]) -> dict[str, tuple[str, ...]]:
    """A row's plain values, with those of any object in it, such as `attributes`."""
    nested = [value for value in row.values() if isinstance(value, dict)]
    fields = {}
    for name, value in (pair for each in (*nested, row) for pair in each.items()):
        plain = [v for v in (value if isinstance(value, list) else [value]) if _is_plain(v)]
        if plain and name not in _NOT_FIELDS:
            fields[name] = tuple(dict.fromkeys(map(str, plain)))
    return fields | {"element": tuple({block["kind"] for block in row.get("blocks") or ()})}


def _is_plain(value: object) -> bool:
    return isinstance(value, str | int | float) and value != ""
