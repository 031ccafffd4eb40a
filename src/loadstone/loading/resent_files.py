"""`reload: replace`: a file that is sent again takes the place of its earlier rows."""

from loadstone.database.compose import q
from loadstone.loading.reload import Decision
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.tables.audit.receipts import Receipt
from loadstone.tables.destination import Destination
from loadstone.tables.undo.choice import with_dependents
from loadstone.tables.undo.later_changes import find_later_changes
from loadstone.tables.undo.records import RowsRecord, WriteRecord
from loadstone.tables.undo.undo import require_lineage

_RELOAD_FIX = Fix("reload", "load the file again, once you have deleted its earlier rows", "always")


def replaced_receipts(destination: Destination, decisions: list[Decision]) -> list[Receipt]:
    """The receipts of each file's last version: its load, the lines that were added to it, and its replays."""
    if not (earlier := [decision.earlier for decision in decisions if decision.replaces]):
        return []
    store, found = destination.receipt_store, []
    for receipt in earlier:
        while receipt:
            require_lineage(receipt, destination, "be replaced", _RELOAD_FIX)
            _require_own_rows(destination, receipt)
            found.append(receipt)
            receipt = next(iter(store.numbered([receipt.details.get("continues", 0)])), None)
    return with_dependents(store, found)


def require_untouched(destination: Destination, receipts: list[Receipt]) -> None:
    """A row that a later load has changed is that load's now, and would stay beside its new version."""
    store = destination.receipt_store
    for receipt in (each for each in receipts if each.mode != "insert"):
        raise LoadstoneError(f"{receipt.file} was loaded in {receipt.mode} mode. Undo receipt {receipt.number} first.")
    records = {each.number: record for each in receipts if (record := RowsRecord.of(each))}
    later = store.receipts(q("number > {} AND mode <> 'insert'", min(records))) if records else []
    if any((record := RowsRecord.of(each)) and record.images for each in later):
        write = WriteRecord([])
        changes = find_later_changes(destination, destination.require_table(), write, records, set(store.undone), False)
        for load, _ in (each for each in changes.loads if each[0].number not in records):
            raise LoadstoneError(
                f"The earlier rows of {receipts[0].file} cannot be replaced, because receipt {load.number} "
                f"({load.file}) has changed some of them. Undo that load first.",
                Fix("mode", "update the stored rows in place", "merge"),
            )


def _require_own_rows(destination: Destination, receipt: Receipt) -> None:
    if "recipe" not in receipt.details:
        return
    for other in destination.receipt_store.of_run(receipt.run):
        if not other.content_sha256 and (record := RowsRecord.of(other)) and record.rows:
            raise LoadstoneError(
                f"The earlier rows of {receipt.file} cannot be replaced, because the transformation made them in "
                f"{other.file} and they are no single file's. Undo the run {receipt.run}, and then run it again."
            )
