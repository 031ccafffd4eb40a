"""Which source column, or which expression, fills each column of the table."""

from dataclasses import dataclass, field

from loadstone.database.catalog import LINEAGE_COLUMNS, Table
from loadstone.runtime import sqltext
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.names import NameIndex
from loadstone.runtime.wording import listed
from loadstone.tables.naming import table_names
from loadstone.tables.target import Target


class UnpairedError(LoadstoneError):
    """No column of the source would be loaded."""


@dataclass
class Pairing:
    # By the table's column.
    sources: dict[str, str] = field(default_factory=dict)
    expressions: dict[str, str] = field(default_factory=dict)
    # Source columns that nothing reads.
    unpaired: list[str] = field(default_factory=list)


def pair(table: Table, target: Target, sources: list[str], origin: str, optional: list[str]) -> Pairing:
    """`optional` source columns are there for expressions, and need no column in the table."""
    index, pairing = NameIndex(sources), Pairing()
    stated = {name: (text or "").strip() for name, text in target.mapping.items()}
    # A table that the job has made lacks the columns that it leaves out.
    absent = [name for name, text in stated.items() if target.create and not text and not table.index.find(name)]
    mapping = {table.column(name, "the mapping").name: text for name, text in stated.items() if name not in absent}
    for name, text in mapping.items():
        if text and table.by_name[name].generated:
            raise LoadstoneError(f"The column {name} of {table} is generated, so it cannot be mapped. Leave it out.")
        if source := _lone_source(text, index):
            pairing.sources[name] = source
        elif text:
            pairing.expressions[name] = text
    ignored = {index.find(name) for name in [*target.ignore, *absent, *LINEAGE_COLUMNS]}
    pairs = pairs_by_name(table, [source for source in sources if source not in ignored], origin)
    if target.pair_by_name:
        pairing.sources |= {
            name: source for name, source in pairs.items() if name not in mapping and not table.by_name[name].generated
        }
    if not pairing.sources and not pairing.expressions and not target.add_columns:
        raise UnpairedError(
            f"No column of {origin} ({listed(sources, 6)}) pairs with one of {table} ({listed(table.by_name, 6)}).",
            Fix("header", "read the first line as data", False),
            Fix("mapping", "pair the columns", None, "COLUMN=SOURCE"),
        )
    mentioned = [*(name for text in target.expressions for name in sqltext.names_in(text)), *target.order_by]
    used = {*pairs.values(), *pairing.sources.values(), *ignored, *optional, *map(index.find, mentioned)}
    if target.pair_by_name:
        pairing.unpaired = [source for source in sources if source not in used]
        own = [*version_columns(table, target), *version_marks(table, target)]
        _refuse_renamed(table, target, pairing, sources, {*mapping, *own}, origin)
    return pairing


def version_columns(table: Table, target: Target) -> list[str]:
    """The table's columns that history mode fills by itself."""
    stated = (target.valid_from, target.valid_to, target.current_flag) if target.mode == "history" else ()
    return [name for each in stated if each and (name := table.index.find(each))]


def version_marks(table: Table, target: Target) -> list[str]:
    """The table's columns that history mode fills by their names, unless the input does."""
    if target.mode != "history":
        return []
    from loadstone.tables.version_marks import named_counter, named_flags

    flags = [] if target.current_flag else named_flags(table.columns)
    return [each.name for each in [*flags, named_counter(table.columns)] if each]


def source_of(column: str, target: Target, sources: NameIndex) -> str | None:
    """The source column that fills a column of the table as it is, by a mapping or by its name."""
    text = (target.mapping.get(NameIndex(target.mapping).find(column) or "") or "").strip()
    return _lone_source(text, sources) if text else sources.find(column)


def _lone_source(text: str, index: NameIndex) -> str | None:
    """The source column, if the expression is only its name. A header's exact text needs no quotes."""
    if text in index.candidates(text) and not text[0].isdigit() and text.lower() not in sqltext.RESERVED:
        return text
    names = sqltext.names_in(text)
    return index.find(names[0]) if len(sqltext.tokens(text)) == len(names) == 1 else None


def pairs_by_name(table: Table, sources: list[str], origin: str) -> dict[str, str]:
    """For each of the table's columns that has one, the source column with its name."""
    pairs = {source: source for source in sources if source in table.by_name}
    made, claims = table_names(sources), dict[str, list[str]]()
    for source in sources:
        if source not in table.by_name:
            name = made[source] if made[source] in table.by_name else table.index.find(source)
            if name and name not in pairs:
                claims.setdefault(name, []).append(source)
    for name, rivals in claims.items():
        if len(rivals) > 1:
            raise LoadstoneError(
                f"{origin} has {len(rivals)} columns that could be {name} of {table}: {listed(rivals)}. "
                "Leave all but one out.",
                Fix("ignore", "leave out these columns", None, "COLUMN"),
            )
        pairs[name] = rivals[0]
    return pairs


def _refuse_renamed(
    table: Table, target: Target, pairing: Pairing, sources: list[str], mapped: set[str], origin: str
) -> None:
    wanted = table.columns
    if target.mode == "update" and target.update_columns:
        wanted = [table.column(name, "the update columns") for name in target.update_columns]
    unfilled = [
        column
        for column in wanted
        if not (column.is_serial or column.generated or column.name in mapped or column.name in pairing.sources)
    ]
    if not unfilled or not pairing.unpaired:
        return
    from loadstone.tables.writer import renamed_columns

    bare = [column.name for column in unfilled if not column.has_default]
    found = renamed_columns.by_name(unfilled, pairing.unpaired)
    if not found and bare:
        found = bare[0], pairing.unpaired[0]
    if not found and len(pairing.unpaired) == 1:
        found = renamed_columns.by_position(
            table, unfilled, sources, pairing.unpaired[0], pairing.sources, target.add_columns
        )
    if not found:
        return
    name, source = found
    own_column = Fix("mapping", f"add it as a new column, and leave {name} unfilled", f"{name}=")
    raise LoadstoneError(
        f"{origin} has {listed(pairing.unpaired)}, which {table} lacks, and lacks "
        f"{listed(dict.fromkeys([name, *bare]))}, which the table has. A column may have been renamed.",
        Fix("mapping", "pair the renamed column", f"{name}={sqltext.quoted(source)}"),
        Fix("ignore", "leave it out", source),
        *[own_column] * target.add_columns,
    )
