"""Rejects whose rows a later load has replaced. They are closed or refused, so that no replay brings a stale row."""

from psycopg.sql import Composable, Literal

from loadstone.database.catalog import Table
from loadstone.database.compose import expression, names, q
from loadstone.runtime import sqltext
from loadstone.tables.audit.receipts import Receipt, ReceiptStore
from loadstone.tables.target import Target
from loadstone.tables.writer.input_keys import value_hash
from loadstone.tables.writer.row_checks import Exclusion
from loadstone.tables.writer.writer import TableWriter


def close_outdated_rejects(store: ReceiptStore, target: Target, writer: TableWriter, receipts: list[Receipt]) -> None:
    """`receipts` are those of a partial replace or a snapshot, and are not stored yet."""
    is_earlier = q("rows_rejected > 0 AND number >= {} AND run <> {}", store.valid_from, Literal(str(receipts[0].run)))
    earlier = {each.number: each for each in store.receipts(is_earlier)}
    with_rejects = [each for each in receipts if each.rows_rejected]
    values = writer.replaced_values() if target.replace_by and (earlier or with_rejects) else []
    for receipt in [receipts[0], *with_rejects] if values else ():
        receipt.details["replaced_values"] = values

    def is_outdated(receipt: Receipt) -> bool:
        load = earlier.get(receipt.replay_of or receipt.number, receipt)
        if target.delete_missing:
            return True
        own, wanted = load.job.get("target", {}), target.as_data()
        if any(own.get(key) != wanted.get(key) for key in ("replace_by", "replace_where")):
            return False
        its_values = load.details.get("replaced_values")
        return not target.replace_by or bool(its_values and set(its_values) <= set(values))

    if outdated := {number for number, each in earlier.items() if is_outdated(each)}:
        numbers = (each.number for each in store.open_rejects() if each.receipt in outdated)
        receipts[0].closes = sorted({*receipts[0].closes, *numbers})


def later_loads(store: ReceiptStore, receipt: Receipt) -> list[Receipt]:
    """The first receipt of each load that has written the table since this receipt's load. The latest comes first."""
    (own,) = store.numbered([receipt.replay_of]) if receipt.replay_of else [receipt]
    is_load = q("replay_of IS NULL AND ({} -> 'counts') IS NOT NULL", store.details)
    found = store.receipts(q("number > {} AND {}", own.number, is_load))
    return [each for each in found if each.number not in store.undone]


def replaced_since(loads: list[Receipt], table: Table) -> list[Exclusion]:
    """The rows that these loads would have removed, had they been in the table."""
    found: dict[str, Exclusion] = {}
    for load in (each for each in loads if each.mode == "replace"):
        target, values = load.job["target"], load.details.get("replaced_values")
        reason = f"receipt {load.number} has since replaced the rows that it belongs to, so dismiss it"
        if text := target.get("replace_where"):
            columns = [name for name in sqltext.names_in(text) if name in table.by_name]
            found.setdefault(text, Exclusion(columns, expression(text), reason))
        elif columns := list(dict.fromkeys(filter(None, map(table.index.find, target.get("replace_by", ()))))):
            test = _has_hash(columns, values) if values else _is_stored(columns, table)
            reason = reason if values else reason.replace("has since", "may since have")
            found.setdefault(str([columns, values]), Exclusion(columns, test, reason))
    return list(found.values())


def _has_hash(columns: list[str], hashes: list[str]) -> Composable:
    return q("{} = ANY({}::text[])", value_hash(columns), Literal(hashes))


def _is_stored(columns: list[str], table: Table) -> Composable:
    """For a load that replaced too many values for its receipt to list."""
    return q("({0}) IN (SELECT {0} FROM {1} stored)", names(columns), table.content)
