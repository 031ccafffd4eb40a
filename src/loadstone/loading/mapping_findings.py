"""The results of a mapping's preview. They have their own module so that the server need not import the engine."""

from dataclasses import dataclass

from loadstone.runtime.errors import Fix


@dataclass
class MappedColumn:
    name: str
    type: str
    is_required: bool
    is_generated: bool
    # History mode fills it: with a version's start, end, number or current flag.
    is_set_by_history: bool
    is_key: bool
    # The expression that pairing by name gives it.
    partner: str | None
    error: str | None
    values: list[str | None]


@dataclass
class MappingPreview:
    columns: list[MappedColumn]
    source_columns: list[str]
    # What would stop the load, or reject one of these rows.
    problems: list[str]
    fixes: list[Fix]
