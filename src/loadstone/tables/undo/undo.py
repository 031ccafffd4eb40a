"""Taking back some of a table's receipts, inside a unit of work."""

from dataclasses import asdict, replace
from itertools import groupby

from psycopg.sql import Literal

from loadstone.database.compose import q
from loadstone.database.constraints import Constraints
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.wording import counted, listed, sentence
from loadstone.tables.audit.receipts import UNDO, Receipt
from loadstone.tables.destination import Destination
from loadstone.tables.lineage import has_receipt
from loadstone.tables.report import FileReport, FileStatus, TableReport
from loadstone.tables.sink import TableSink
from loadstone.tables.target import Target
from loadstone.tables.undo.later_changes import LaterChanges, find_later_changes
from loadstone.tables.undo.records import RowsRecord, WriteRecord
from loadstone.tables.undo.restoration import Restoration, Scope
from loadstone.tables.undo.row_search import xids_so_far
from loadstone.tables.unit_of_work import UnitOfWork

_FORCE = Fix(
    "force", "undo it all the same, leaving alone the rows that later loads wrote", True, is_command_option=True
)


class Undo:
    """Takes back writes, the latest first, and gives each undone receipt an undo receipt. The table must be locked.

    It raises, naming the cause, wherever the table would not be as it was. In a dry run the earliest write is only
    examined. Any later ones are undone in the transaction, since the earlier ones can be judged only after them.
    """

    def __init__(self, unit: UnitOfWork, destination: Destination, force: bool | None = False) -> None:
        """`force` is None where a resent file takes the place of the loads, and the user cannot give it."""
        self._unit, self._destination, self._force = unit, destination, force
        self._session, self._store, self._table = (
            destination.session,
            destination.receipt_store,
            destination.require_table(),
        )
        self._undo_table = destination.audit_tables.undo
        self._constraints = Constraints(self._session, self._table)
        self._undone, self._has_restored = set(self._store.undone), False
        self.report = TableReport(str(destination), UNDO)

    def run(self, receipts: list[Receipt]) -> None:
        writes = self._writes(receipts)
        if not self._unit.dry_run:
            # Readers go on; a writer, or a new row that would refer to this table, waits.
            self._session.run(q("LOCK {} IN EXCLUSIVE MODE", self._table.identifier))
        for write, records in writes[::-1]:
            self._unit.context.raise_if_stopped()
            self._undo_write(write, records, is_earliest=write is writes[0][0])
            self._undone |= set(records)
        self.report.files = [FileReport(each.file, FileStatus.UNDONE, f"receipt {each.number}") for each in receipts]
        self._note_later_loads(receipts)
        if not self._unit.dry_run:
            self._record(receipts)

    def _writes(self, receipts: list[Receipt]) -> list[tuple[WriteRecord, dict[int, RowsRecord]]]:
        """The earliest first, each with the records of its receipts that are to be undone."""
        for receipt in receipts:
            require_lineage(receipt, self._destination, "be undone")
        records = [(record, each.number) for each in receipts if (record := RowsRecord.of(each))]
        records.sort(key=lambda pair: pair[0].first_receipt)
        writes = []
        for first, group in groupby(records, lambda pair: pair[0].first_receipt):
            write = WriteRecord.from_json(self._store.numbered([first])[0].details["write"])
            own = {number: record for record, number in group}
            if obstacle := write.obstacle or self._missing_images(write, own):
                raise LoadstoneError(f"Receipt {min(own)} cannot be undone, because {obstacle}.")
            if write.took_place_of and self._force is not None:
                raise LoadstoneError(
                    f"Receipt {min(own)} cannot be undone, because receipt {write.took_place_of} was undone for it.",
                    Fix("reload", "load the right version of the file in its place", "replace"),
                )
            writes.append((write, own))
        return writes

    def _missing_images(self, write: WriteRecord, records: dict[int, RowsRecord]) -> str | None:
        if not (expected := sum(record.images for record in records.values())):
            return None
        query = "SELECT count(*) FROM {} WHERE {} AND receipt = ANY({}::bigint[]) AND expires_at > now()"
        if self._session.value(q(query, self._undo_table, write.images, Literal(list(records)))) == expected:
            return None
        until = (write.expires_at or "")[:16].replace("T", " at ")
        return f"the {counted(expected, 'row')} that it changed or removed could be put back only until {until}"

    def _undo_write(self, write: WriteRecord, records: dict[int, RowsRecord], is_earliest: bool) -> None:
        arguments = self._destination, self._table, write, records, self._undone, self._has_restored
        changes = find_later_changes(*arguments)
        numbers, has_images = sorted(records), any(record.images for record in records.values())
        self._refuse_or_note(numbers, changes.in_words, is_by_loads=bool(changes.loads))
        scopes = [Scope(write, numbers, changes.is_own, has_images)]
        query = (
            "SELECT 1 FROM {0} WHERE {1} AND receipt = ANY({2}::bigint[]) AND old_receipt = ANY({2}::bigint[]) LIMIT 1"
        )
        if has_images and self._session.value(q(query, self._undo_table, write.images, Literal(numbers))):
            # One of its files changed the rows of another.
            scopes = [Scope(write, [each], has_receipt([each]), True) for each in numbers[::-1]]
        for scope in scopes:
            self._restore(scope, changes, applies=not (self._unit.dry_run and is_earliest and scope is scopes[-1]))

    def _restore(self, scope: Scope, changes: LaterChanges, applies: bool) -> None:
        restoration = Restoration(self._session, self._table, self._constraints, self._undo_table, scope)
        problems = []
        if edited := restoration.count_edited_versions():
            problems.append(f"{counted(edited, 'version')} that it closed changed")
        # What a later replace took out would have gone with it.
        if any(load.mode == "replace" for load, _ in changes.loads) and (dropped := restoration.drop_deleted_rows()):
            problems.append(f"a later replace keeps {counted(dropped, 'row')} from coming back")
        if taken := restoration.drop_taken_keys():
            problems.append(f"other rows have the keys of {counted(taken, 'row')} that would come back")
        restoration.check_unique_values()
        self._refuse_or_note(scope.numbers, problems)
        restoration.check_references()
        removed, restored = restoration.count_removed(), restoration.count_restored()
        self.report.removed += removed
        self.report.restored += restored
        if self._unit.dry_run:
            self.report.samples += restoration.samples(self.report.samples)
        if applies:
            restoration.apply(removed)
            self._has_restored |= bool(restored)
        elif restored and (self._constraints.outgoing or self._table.has_triggers):
            self.report.unpredicted = ["whether the table's foreign keys and triggers take the rows that come back"]

    def _refuse_or_note(self, numbers: list[int], problems: list[str], is_by_loads: bool = False) -> None:
        if not problems:
            return
        since = f"since receipt {listed(map(str, numbers), 5)} of {self._table}, {'; '.join(problems[:8])}"
        if not self._force:
            advice = "Undo the later loads first." if is_by_loads else "An undo would lose those changes."
            raise LoadstoneError(f"{sentence(since)} {advice}", *[_FORCE] * (self._force is not None))
        self.report.notes.append(f"Forced: {since}.")

    def _note_later_loads(self, receipts: list[Receipt]) -> None:
        """A merge leaves its mark only on the rows that it changes."""
        later = self._store.receipts(q("number > {}", receipts[-1].number))
        unchanged = [
            each
            for each in later
            if each.number not in self._undone and each.details.get("counts", {}).get("unchanged")
        ]
        if unchanged and (self.report.removed or self.report.restored):
            numbers = listed((str(each.number) for each in unchanged[::-1]), 5)
            found = f"The later receipt {numbers} found some rows unchanged, which the undo may take back too."
            if self._force is False:
                raise LoadstoneError(f"{found} Undo the later loads first, or force it and load them again.", _FORCE)
            self.report.notes.append(f"{found} To be sure of them, load that file again, with reload set to always.")
        if self.report.restored and self._table.has_before_triggers:
            self.report.notes.append("The table's triggers also act on the rows that come back.")

    def _record(self, receipts: list[Receipt]) -> None:
        rejects = self._store.reject_numbers(
            [each.number for each in receipts if each.rows_rejected and not each.replay_of]
        )
        made = [
            Receipt(self._unit.run, each.file, UNDO, each.job, each.layout, 0, 0, replay_of=each.number)
            for each in receipts
        ]
        for own, undone in zip(made, receipts, strict=True):
            own.number, own.closes = self._store.reserve_number(), rejects.get(undone.number, [])
            # The receipts before a replace hold again once their rows are back.
            own.details = (
                {"revives": True} if undone.voids_earlier and undone.mode == "replace" and self.report.restored else {}
            )
        xids = xids_so_far(self._session, self._undo_table) if self._has_restored else None
        made[0].details |= {
            "removed": self.report.removed,
            "restored": self.report.restored,
            "xids": xids and asdict(xids),
        }
        sink = TableSink(self._destination, Target(table=self._table.name), lambda reject: None, self._unit.context)
        sink.record(made)
        self._unit.add(sink)


def require_lineage(receipt: Receipt, destination: Destination, doing: str, *fixes: Fix) -> None:
    has_columns = destination.table and destination.table.lineage
    if receipt.rows_read and not (has_columns and RowsRecord.of(receipt)):
        cause = "that load had no lineage" if has_columns else f"{destination} has no lineage columns"
        raise LoadstoneError(
            f"Receipt {receipt.number} ({receipt.file}) cannot {doing}: {cause}, "
            "so nothing says which rows came from it.",
            *fixes,
            *[Fix("lineage", f"add the lineage columns, so that later loads can {doing}", True)] * (not has_columns),
        )


def report_of_undo(table: str, receipts: list[Receipt]) -> TableReport:
    """What an earlier attempt at the undo committed."""
    files = [FileReport(each.file, FileStatus.UNDONE, f"receipt {each.replay_of}") for each in receipts]
    report = TableReport(table, UNDO, files=files)
    return replace(report, removed=receipts[0].details["removed"], restored=receipts[0].details["restored"])
