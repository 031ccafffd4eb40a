"""Matching a table's text keys as the database that it was moved from did, which may ignore case and accents."""

from loadstone.database.catalog import Table
from loadstone.database.external.dialects import TITLES, Dialect
from loadstone.runtime.documents import setting
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.transformation import decimals
from loadstone.transformation.collating_step import CollatingStep
from loadstone.transformation.context import StepContext
from loadstone.transformation.rows import ROW, Rows, quoted
from loadstone.transformation.steps.join_keys import Key
from loadstone.transformation.steps.table_input import TableInput


class WithTextKeys(CollatingStep):
    """A step that finds a table's rows by their keys."""

    database: str | None = setting("Default: the transformation's.", None, "database")
    table: str
    dialect: Dialect | None = setting("Match text keys as this database does. Default: exactly.", None, rare=True)

    def with_stored_spellings(
        self, ctx: StepContext, rows: Rows, table: Table | None, keys: dict[str, str], nulls_match: bool
    ) -> Rows:
        """Each key is spelled as the table has it, or else as its first row does, so that it then matches exactly.

        `keys` has each of the table's columns with the incoming column that it must equal.
        """
        if not self.dialect:
            return rows
        keys = {name: rows.name(own) for name, own in keys.items()}
        texts = [
            name
            for name, own in keys.items()
            if rows.type(own) == "VARCHAR" and (not table or table.column(name, "the step").type.is_text)
        ]
        if not texts:
            return rows
        workspace, stored = ctx.workspace, self._stored_keys(ctx, rows, table, keys)
        ours, theirs = [], []
        for name, own in keys.items():
            one, two = Key(column=own, other=name, convert="column").operands(rows, stored)
            if name in texts and (collated := self.collated(ctx, stored, name)):
                all_values = f"SELECT {one} FROM {rows.view} a UNION ALL SELECT {two} FROM {stored.view} b"
                one, two = collated.keys(one, two, all_values)
            ours.append(one)
            theirs.append(two)
        own_spelling = f"[{', '.join(rows.sql(keys[name], 'a') for name in texts)}]"
        spelling = f"[{', '.join(stored.sql(name, 'b') for name in texts)}]"
        has_key = "true" if nulls_match else " AND ".join(f"{rows.sql(own, 'a')} IS NOT NULL" for own in keys.values())
        found = workspace.new_name()
        workspace.run(
            f"""CREATE TABLE {found} AS
            SELECT {ROW}, coalesce(least, arg_min(own, {ROW}) OVER (PARTITION BY incoming.key)) AS spelling,
                   CASE WHEN least <> most THEN most END AS other
            FROM (SELECT {ROW}, row({", ".join(ours)}) AS key, {own_spelling} AS own
                  FROM {rows.view} a WHERE {has_key}) incoming
            LEFT JOIN (SELECT row({", ".join(theirs)}) AS key, min({spelling}) AS least, max({spelling}) AS most
                       FROM {stored.view} b GROUP BY 1) stored ON incoming.key IS NOT DISTINCT FROM stored.key"""
        )
        both = "array_to_string(spelling, ', ') || ''' and ''' || array_to_string(other, ', ')"
        if twice := workspace.value(f"SELECT arg_min({both}, {ROW}) FROM {found} WHERE other IS NOT NULL"):
            raise LoadstoneError(
                f"{table} has the keys '{twice}', which are one key to {TITLES[self.dialect]}, and an incoming row "
                "matches both. Keep one of them, or say that the original table told them apart.",
                Fix("collation", "match text keys exactly", "binary"),
            )
        places = {keys[name]: place for place, name in enumerate(texts, 1)}
        values = (f"coalesce(m.spelling[{place}], a.{quoted(own)}) AS {quoted(own)}" for own, place in places.items())
        query = f"SELECT a.* REPLACE ({', '.join(values)}) FROM {rows.view} a LEFT JOIN {found} m USING ({ROW})"
        return workspace.view(query, rows, is_in_order=False)

    def _stored_keys(self, ctx: StepContext, rows: Rows, table: Table | None, keys: dict[str, str]) -> Rows:
        if table:
            stored = TableInput(database=self.database, table=self.table).fetch_side(ctx, list(keys))
            return decimals.narrowed(ctx.workspace, stored)
        columns = ", ".join(f"{quoted(own)} AS {quoted(name)}" for name, own in keys.items())
        return ctx.workspace.view(f"SELECT {columns}, {ROW} FROM {rows.view} LIMIT 0", rows, count=0)
