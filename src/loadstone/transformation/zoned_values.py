"""Looking over the values that a step turns into timestamptz, as a load looks over such a column."""

from loadstone.runtime import sqltext
from loadstone.tables.writer.time_check import repeated_hour_note
from loadstone.transformation import sql_types
from loadstone.transformation.context import StepContext
from loadstone.transformation.rows import ROW, Rows
from loadstone.transformation.time_zone import IS_UTC
from loadstone.transformation.workspace import Workspace, sources_of

_DAY = 86_400_000_000


def require_zone(workspace: Workspace, rows: Rows, column: str, value: str, own: list[str] | None = None) -> None:
    """Call this before `value`, a timestamptz, becomes a timestamp. It no longer shows the offsets that it had.

    `own` are the offset queries for the texts that the value itself converts.
    """
    zone = workspace.zone
    read = set(zoned_columns_in(rows, value))
    text = zone.other_offset(own or [])
    if not text and read and (text := zone.other_offset(zone.offset_queries)):
        text = text if read - _without_other_offsets(workspace, rows.view) else None
    if text:
        raise zone.error(f'{column} is to become a timestamp, but the input\'s "{text}" has')


def zoned_columns_in(rows: Rows, value: str) -> list[str]:
    names = (rows.find(name) or "" for name in sqltext.names_in(value))
    return [name for name in names if sql_types.ZONED in rows.columns.get(name, "")]


def _without_other_offsets(workspace: Workspace, last_view: str) -> set[str]:
    """The timestamptz columns that surely come from no time with another zone's offset.

    Each view's query is bound as if such columns were timestamps. What has any other part is still a timestamptz.
    """
    zone, found = workspace.zone, dict[str, set[str]]()
    for view, query in workspace.queries.items():
        changes = {name: dict.fromkeys(found[name], "TIMESTAMP") for name in sources_of(query) if found.get(name)}
        pairs = zip(workspace.columns_of(view) if changes else [], workspace.types_if(query, changes), strict=False)
        found[view] = {name for (name, type), other in pairs if (type, other) == (sql_types.ZONED, "TIMESTAMP")}
        made = zone.made_columns.get(view, {})
        found[view] |= {name for name, queries in made.items() if not zone.other_offset(queries)}
        if view == last_view:
            break
    return found.get(last_view, set())


def inspect(ctx: StepContext, rows: Rows, column: str, value: str, type: str, date_format: str | None = None) -> None:
    """Report the times in a repeated hour, and note the offsets. `value` is SQL for text or for a timestamp."""
    workspace = ctx.workspace
    moment = f"TRY({sql_types.converted(value, type, sql_types.ZONED, date_format)})"
    written = f"TRY({sql_types.as_written(value, type, date_format)})"
    if type == "VARCHAR":
        has_other_offset = f"CAST({moment} AS TIMESTAMP) <> {written}"
        workspace.zone.note_offsets(f"SELECT TRY({value}) FROM {rows.view} WHERE {has_other_offset} LIMIT 1")
    if workspace.value(f"SELECT {IS_UTC}"):
        return
    # Clocks change on the minute, and asking the zone about each row would be slow.
    minutes = f"""
        SELECT date_trunc('minute', {written}) AS clock, count(*) AS times, min({ROW}) AS first FROM {rows.view}
        WHERE TRY({sql_types.has_no_offset(value, type, date_format)}) GROUP BY 1"""
    # `shift` is how far the clocks went back in the last day.
    ((count, first),) = workspace.run(f"""
        WITH minutes AS MATERIALIZED ({minutes})
        SELECT sum(times), min(first) FROM (
            SELECT *, TRY(epoch_us(CAST(clock AS TIMESTAMPTZ))) AS moment,
                   TRY(CAST(make_timestamptz(moment - {_DAY}) AS TIMESTAMP)) AS day_before,
                   epoch_us(day_before) + {_DAY} - epoch_us(clock) AS shift
            FROM minutes)
        WHERE shift > 0 AND CAST(make_timestamptz(moment - shift) AS TIMESTAMP) = clock""")
    if count:
        workspace.zone.has_repeated_times = True
        ctx.log(repeated_hour_note(column, count, workspace.zone.name, *rows.place(first)))
