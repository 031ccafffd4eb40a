"""Keeping exact numbers exact.

Where two decimals together would need more than 38 digits, DuckDB drops decimal places without a word. So each column
is held no wider than its values need, and an expression that would still be rounded is refused.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from loadstone.runtime import sqltext
from loadstone.runtime.errors import LoadstoneError, UsageError
from loadstone.transformation.rows import ROW, Rows, quoted
from loadstone.transformation.sql_types import MOST_DIGITS
from loadstone.transformation.workspace import Workspace

_DIGITS = r"^\s*[-+]?(\d*)\.?(\d*)(?:[eE]([-+]?\d{1,4}))?\s*$"
_DECIMAL = re.compile(r"DECIMAL\((\d+),(\d+)\)")
_CHOSEN_SCALE = re.compile(rf"(?i)(?<!NULL AS )(?:decimal|numeric) *\( *{MOST_DIGITS}, *(\d+)\)")
# Up to this many digits, DuckDB multiplies in 64 bits and may overflow.
_NARROW = 18


def type_for(space: Workspace, rows: Rows, name: str, value: str) -> str:
    """The narrowest that holds the value of every row exactly."""
    parts = f"regexp_extract(CAST({value} AS VARCHAR), '{_DIGITS}', ['whole', 'part', 'power'])"
    power = "coalesce(TRY_CAST(p.power AS INTEGER), 0)"
    sizes = f"max(length(ltrim(p.whole, '0')) + {power}), max(length(p.part) - {power})"
    query = f"SELECT {sizes} FROM (SELECT {parts} AS p FROM {rows.view})"
    whole, scale = (max(each or 0, 0) for each in space.run(query)[0])
    if whole + scale > MOST_DIGITS:
        raise LoadstoneError(
            f"The values of {name} need {whole + scale} digits, and an exact number may have {MOST_DIGITS}. "
            "Give it a type such as numeric(38, 10), double precision or text."
        )
    return _decimal(whole, scale)


def narrowed(space: Workspace, rows: Rows) -> Rows:
    """A sum or a product has a far wider type than its values need."""
    wide = {name: scale for name, (width, scale) in _sizes(rows).items() if width > _NARROW}
    if not wide:
        return rows
    digits = (f"max(length(ltrim(split_part(CAST({quoted(name)} AS VARCHAR), '.', 1), '-0')))" for name in wide)
    wholes = space.run(f"SELECT {', '.join(digits)} FROM {rows.view}")[0]
    casts = (
        f"CAST({quoted(name)} AS {_decimal(whole or 0, scale)}) AS {quoted(name)}"
        for (name, scale), whole in zip(wide.items(), wholes, strict=True)
    )
    return space.view(f"SELECT * REPLACE ({', '.join(casts)}) FROM {rows.view}", rows)


def kept_exact(space: Workspace, rows: Rows, expression: str) -> str:
    """With room to multiply in, where that rounds nothing."""
    scales = {name.lower(): scale for name, (width, scale) in _sizes(rows).items() if width <= _NARROW}
    widened = [
        (token, f"CAST({token.text} AS DECIMAL({_NARROW + 1},{scales[token.name.lower()]}))")
        for alias, token in sqltext.column_references(expression)
        if "*" in expression and not alias and token.name.lower() in scales
    ]
    roomy = sqltext.replace_tokens(expression, widened)
    if widened and not _rounds(space, f"SELECT {roomy} FROM {shape_of(rows)}"):
        return roomy
    refuse_rounding(space, f"SELECT {expression} FROM {shape_of(rows)}")
    return expression


def refuse_rounding(space: Workspace, query: str) -> None:
    """The query reads only from `shape_of`, so that the casts in its plan are its own."""
    if _rounds(space, query):
        raise UsageError(
            f"Its numbers together need more than {MOST_DIGITS} digits, and some would be rounded. "
            "Cast the widest to fewer, such as CAST(sum(x) AS numeric(20, 4))."
        )


def shape_of(rows: Rows) -> str:
    """A table with the rows' columns, and no history."""
    nulls = (f"CAST(NULL AS {type}) AS {quoted(name)}" for name, type in rows.columns.items())
    return f"(SELECT {', '.join([*nulls, f'0 AS {ROW}'])})"


def _rounds(space: Workspace, query: str) -> bool:
    # Whoever casts to the full width has chosen the scale.
    chosen = set(map(int, _CHOSEN_SCALE.findall(query)))
    for cast in _casts(json.loads(space.value(f"SELECT json_serialize_plan({sqltext.literal(query)})"))):
        source, target = (each.get("type_info") or {} for each in (cast["arguments"][0], cast["return_type"]))
        is_lossy = target.get("width") == MOST_DIGITS and source.get("scale", 0) > target.get("scale", 0)
        if is_lossy and target.get("scale", 0) not in chosen:
            return True
    return False


def _casts(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict) and node.get("type") == "OPERATOR_CAST":
        yield node
    for below in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _casts(below)


def _sizes(rows: Rows) -> dict[str, tuple[int, int]]:
    found = {name: _DECIMAL.fullmatch(type) for name, type in rows.columns.items()}
    return {name: (int(match[1]), int(match[2])) for name, match in found.items() if match}


def _decimal(whole: int, scale: int) -> str:
    # With a digit before the point, or 0.5 would be written .5.
    return f"DECIMAL({min(max(whole, 1) + scale, MOST_DIGITS)},{scale})"
