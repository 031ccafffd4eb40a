"""Finding two files of one load that both claim a day, or a key of a snapshot. They may be two versions of one file."""

from psycopg.sql import Identifier

from loadstone.database.compose import equal, joined, names, q
from loadstone.database.session import Session
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.wording import listed, shortened
from loadstone.tables.writer.bisection import ROW
from loadstone.tables.writer.plan import WritePlan
from loadstone.tables.writer.stage import Stage


def refuse_shared_keys(session: Session, plan: WritePlan, stage: Stage, earlier: list[Stage]) -> None:
    """Compares the stage's files with each other, and with those of the earlier stages."""
    key = plan.removal_key
    has_key = joined((q("{} IS NOT NULL", Identifier(name)) for name in key), " AND ")
    # A file's rows are numbered in one run, so a key is in two files if its first and last rows are.
    repeated = "SELECT min({0}), max({0}) FROM {1} WHERE {2} GROUP BY {3} HAVING count(*) > 1"
    searches = [(stage, q(repeated, ROW, stage.table, has_key, names(key)))]
    for other in earlier:
        shared = "SELECT old.{0}, new.{0} FROM {1} old JOIN {2} new ON {3} LIMIT 1"
        searches.append((other, q(shared, ROW, other.table, stage.table, equal("old", "new", key))))
    for other, query in searches:
        for first, last in session.paged(query):
            if (files := (other.file_of(first), stage.file_of(last)))[0] != files[1]:
                texts = joined(q("{}::text", Identifier(name)) for name in key)
                (values,) = session.rows(q("SELECT {} FROM {} WHERE {} = {}", texts, stage.table, ROW, last))
                raise _question(plan, files, values)


def _question(plan: WritePlan, files: tuple[str, str], values: list[str]) -> LoadstoneError:
    value = listed(f"{name} {shortened(text, 60)}" for name, text in zip(plan.removal_key, values, strict=True))
    result = (
        "so they may be two snapshots, and rows that only the older one has would stay"
        if plan.target.delete_missing
        else "so if one is a newer version of the other, those rows would be there twice"
    )
    return LoadstoneError(
        f"{files[0]} and {files[1]} both have {value}, {result}. Name only the file that is right.",
        Fix("combine_files", "take the files as parts of one input, and load them all", True),
    )
