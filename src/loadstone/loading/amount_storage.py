"""How a load stores a column's amounts, and what it stores with them that may show their currency."""

from collections.abc import Sequence
from itertools import pairwise

from loadstone.database.catalog import Table
from loadstone.formats.currencies import AmountStorage, is_currency_name
from loadstone.loading.document import Source
from loadstone.runtime import sqltext
from loadstone.runtime.names import NameIndex
from loadstone.tables.target import Target
from loadstone.tables.writer.pairing import pair

# What may stand before a bracket in a mapping that only tidies an amount.
_TIDYING = frozenset("abs cast ceil coalesce decimal floor greatest least nullif numeric round trunc".split())  # noqa: SIM905


def storage_in(
    table: Table, target: Target, source: Source, is_new: bool, name: str, columns: Sequence[str]
) -> AmountStorage:
    """For the amounts in `name`, which is one of the source's `columns`."""
    pairing, index = pair(table, target, list(columns), "The input", list(columns)), NameIndex(columns)
    inputs = {column: [each] for column, each in pairing.sources.items()} | {
        column: list(filter(None, map(index.find, sqltext.names_in(text))))
        for column, text in pairing.expressions.items()
    }
    kinds = {column: table.by_name[column].type.kind for column in sorted(inputs)}
    amounts = [column for column, kind in kinds.items() if kind in ("number", "whole") and name in inputs[column]]
    currencies = [column for column, kind in kinds.items() if kind != "number" and is_currency_name(column)]
    telling = (name, source.file_column, source.metadata_column)
    as_written = [each for column, each in pairing.sources.items() if each in telling and column not in amounts]
    # A column that takes the amounts as they are comes before any that is computed from them.
    main = min(amounts, key=lambda column: column in pairing.expressions, default=name)
    conversion = [text] if _may_convert(text := pairing.expressions.get(main, "")) else []
    return AmountStorage(
        main,
        [*as_written, *(each for column in currencies for each in inputs[column])],
        conversion + [pairing.expressions[column] for column in currencies if column in pairing.expressions],
        is_new,
    )


def _may_convert(mapping: str) -> bool:
    """Whether it may apply a rate of exchange."""
    tokens = sqltext.tokens(mapping)
    calls = {name.name for name, after in pairwise(tokens) if name.kind == "word" and after.text == "("}
    return not calls <= _TIDYING or any(token.name in ("*", "/", "select") for token in tokens)
