"""Choosing which files load into a table, so that no input is added twice."""

import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from loadstone.database.constraints import Constraints, UniqueKey
from loadstone.files.content import Content
from loadstone.formats.batch import Reader
from loadstone.formats.parts import Part
from loadstone.formats.value_formats import Currencies, currencies_of
from loadstone.loading import reload
from loadstone.loading.overlaps import Overlap, check_overlaps, find_overlaps, first_samples, receipts_sharing_rows
from loadstone.loading.reading import FileRead
from loadstone.loading.reload import Decision, ReloadChoiceError, when_loaded
from loadstone.loading.undone_files import with_undone_lines, without_undone
from loadstone.runtime import sqltext
from loadstone.runtime.context import Reload, SameContent
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.frozen import frozen
from loadstone.runtime.names import loose
from loadstone.tables.audit.receipts import Receipt, ReceiptStore
from loadstone.tables.destination import Destination
from loadstone.tables.related_tables import RelatedReceipt, RelatedReceipts
from loadstone.tables.target import Target

# A larger file is hashed before it loads if a receipt has its size, so that a copy is not written in vain.
_LARGE_BYTES = 1 << 20


@frozen
class ReloadPolicy:
    """A job's rules for files that the table has had before."""

    reload: Reload
    same_content: SameContent
    keeps_receipts: bool
    part: Part
    # For a workbook, whose hash shows neither which sheet is meant nor whether that has changed.
    open: Callable[[Content], Reader]
    # Whether equal content under another name gives other rows, because the name is stored.
    stores_file_name: bool
    # Whether the job that wrote a receipt makes the same rows from a file as this job does.
    makes_same_rows: Callable[[Receipt], bool]
    # Whether a schedule or a watch has started the run, and no person.
    is_automatic: bool = False
    is_incremental: bool = False
    # Whether the caller looks in the table for the rows of `open_overlaps`.
    checks_table: bool = False
    # Whether the job has SQL of its own, which may take out the rows that a new file repeats.
    has_own_sql: bool = False


class FileSelection:
    """Holds files against one table's receipts, and raises a question wherever a guess could double or lose rows.

    Call `decide` while the table is locked. Content that came under another name is known only by its hash, so call
    `check_copies` once the files have been read.
    """

    def __init__(self, destination: Destination, target: Target, policy: ReloadPolicy) -> None:
        self._destination, self._target, self._policy = destination, target, policy
        # Whether the table's earlier receipts become void when this run commits.
        self.voids_earlier = target.replaces_all
        has_tables = policy.keeps_receipts and destination.audit_tables.exist()
        self.store = destination.receipt_store if has_tables else None
        self._related: RelatedReceipts | None = None
        self._was_empty = False
        # Those that a key or the job's own SQL may keep from doubling rows.
        self.open_overlaps: list[Overlap] = []

    def decide(self, contents: list[Content], raise_if_stopped: Callable[[], None]) -> list[Decision]:
        if self._policy.is_incremental:
            return [self._increment_of(contents[0])]
        earlier, decisions = self.earlier_receipts(contents), []
        rule = "always" if self._target.is_snapshot else self._policy.reload
        for content in contents:
            raise_if_stopped()
            decisions.append(reload.decide(content, earlier.get(content.path), rule, self._target, self._policy.open))
            content.release()
        if self._policy.reload == "replace" and self._target.is_snapshot:
            decisions = [reload.in_place_of(each.content, each.earlier) if each.earlier else each for each in decisions]
        if self.store and self._policy.reload != "always":
            decisions = without_undone(decisions, self.store, self._target, self._policy.is_automatic)
            decisions = with_undone_lines(decisions, self.store, self._policy.reload, self._policy.is_automatic)
        wanted = [each.content for each in decisions if not each.is_skipped]
        if wanted and self._policy.keeps_receipts and not (self._target.is_keyed or self._target.is_snapshot):
            paths, sizes = [each.path for each in wanted], [each.file.size or 0 for each in wanted]
            self._related = RelatedReceipts(self._destination, paths, sizes)
        if self._policy.same_content == "ask":
            self.check_copies([content for content in wanted if self._is_likely_copy(content)])
        copies = self._copies(wanted) if self._policy.same_content == "skip" else {}
        return [_as_copy(each, copies[each.content]) if each.content in copies else each for each in decisions]

    def stored_currencies(self, decisions: list[Decision]) -> Currencies:
        """Of the loaded files whose rows stay in the table beside this run's."""
        removes_all = self.voids_earlier or (self._target.delete_missing and self._target.mode == "merge")
        if not self.store or removes_all or not self._destination.has_rows():
            return {}
        replaced = {each.content.path for each in decisions if each.replaces}
        return currencies_of(each for each in self.store.value_formats(only_valid=True) if each[0] not in replaced)

    def _increment_of(self, content: Content) -> Decision:
        from loadstone.loading import incremental
        from loadstone.loading.database_source import QueryFile

        assert isinstance(content.file, QueryFile)
        database, policy, destination = content.file.database, self._policy, self._destination
        # So that an emptied table is asked about: its rows may have been moved on by design.
        content.file.named = False
        own, start = self.earlier_receipts([content]).get(content.path), None
        if self.store and policy.reload != "always":
            other = self.store.latest_with_mark() if not own and destination.table else None
            start = incremental.starting_receipt(database, own, other, self._target, policy.same_content)
        return incremental.decide(database, start, destination, self._target, policy.reload)

    def earlier_receipts(self, contents: list[Content]) -> dict[str, Receipt]:
        """The latest valid receipt of each path. Asks if the table was emptied or replaced since."""
        store, policy, table = self.store, self._policy, self._destination
        latest = store.receipts(most=1) if store and not self.voids_earlier else []
        if not store or not latest:
            return {}
        if policy.reload != "ask":
            store.settle_inherited(still_hold=policy.reload != "always")
        by_file: dict[str, list[Receipt]] = {}
        for receipt in store.latest_for([content.file.path for content in contents]):
            by_file.setdefault(receipt.stored_path, []).append(receipt)
        earlier = {
            content.path: receipt
            for content in contents
            for receipt in by_file.get(content.file.path, ())
            if self._is_for(content, receipt)
        }
        if self._target.is_snapshot:
            return earlier
        self._was_empty = not table.has_rows()
        if not self._was_empty:
            self._check_inherited(list(earlier.values()))
        elif latest[0].left_rows:
            self._check_emptied(
                [earlier[each.path] for each in contents if not each.file.named and each.path in earlier]
            )
            is_named = any(content.file.named for content in contents)
            self.voids_earlier = policy.reload == "always" or (policy.reload == "ask" and is_named)
        return {} if self.voids_earlier else earlier

    def _is_for(self, content: Content, receipt: Receipt) -> bool:
        """Whether a receipt of this file is for the part that the job reads."""
        part = part_of(content, self._policy.part)
        if receipt.layout["sheet"] and not part.sheet and not receipt.layout["is_first_sheet"]:
            # That sheet was named then, and may be the one that is found behind a cover.
            part = replace(part, sheet=self._policy.open(content).layout.sheet)
            content.release()
        return part.is_in(receipt.layout)

    def check_copies(self, contents: list[Content]) -> None:
        """Asks if one of these files, which have rows, repeats another of them or a file that was loaded before."""
        for content, original in self._copies(contents).items() if self._policy.same_content == "ask" else ():
            raise LoadstoneError(
                f"{content.path} has the same content as {_described(original)}, so its rows would be there twice. "
                "Choose one:",
                Fix("same_content", "skip a file whose content has been loaded before", "skip"),
                Fix("same_content", "load it all the same", "load"),
            )

    def check_overlaps(self, reads: list[FileRead]) -> None:
        """Asks if a file under a new name has the rows of another, in other bytes or with more lines at its end."""
        policy, target = self._policy, self._target
        if target.is_keyed or policy.stores_file_name or policy.reload == "always" or policy.same_content == "load":
            return
        edited = [each for each in reads if each.layout.traits.has_lines or each.layout.traits.has_sheets]
        new = [each for each in edited if not each.decision.earlier and each.samples]
        store = None if self.voids_earlier or target.is_snapshot or not new else self.store
        samples = [sample for each in new for sample in first_samples(each)]
        found = [each for each in store.starting_with(samples) if not store.is_undecided(each)] if store else []
        found += self._in_related_tables(lambda other: other.starting_with(samples)) if new else []
        check_overlaps(new, [each for each in found if policy.makes_same_rows(each)])
        self._check_shared_rows(reads)

    def skipped_receipt(self, decisions: list[Decision]) -> Receipt | None:
        """The first whose rows the run counts on being in the table, unless the job has said how to reload."""
        skipped = (each.earlier for each in decisions if each.is_skipped or each.after_line)
        return next(skipped, None) if self._policy.reload == "ask" else None

    def note_sql_before(self, decisions: list[Decision], has_deleted: bool) -> None:
        """Asks if that SQL has taken rows out of the table, which a file that is skipped would not bring back."""
        if self._was_empty or self.voids_earlier or self._target.is_snapshot or not self.store:
            return
        self._was_empty = not self._destination.has_rows()
        if (earlier := self.skipped_receipt(decisions)) and (has_deleted or self._was_empty):
            raise LoadstoneError(
                f"The SQL before the load deletes rows of {self._destination}, but the rows that {earlier.file} gave "
                f"{when_loaded(earlier)} would not be loaded again. Choose one:",
                Fix("reload", "those rows are replaced by new files, or expire: load only what is new", "changed"),
                Fix("reload", "that SQL deletes all the rows of all the files: load every file, every time", "always"),
            )

    def _check_shared_rows(self, reads: list[FileRead]) -> None:
        if not (new := [each for each in reads if each.row_hashes.kept and not each.decision.earlier]):
            return
        store = None if self.voids_earlier or self._target.is_snapshot or self._was_empty else self.store
        found = [each for each in receipts_sharing_rows(store, new) if not store.is_undecided(each)] if store else []
        found += self._in_related_tables(lambda other: receipts_sharing_rows(other, new))
        replaced = {each.content.path for each in reads if each.decision.replaces}
        found = [each for each in found if each.file not in replaced and self._policy.makes_same_rows(each)]
        for overlap in find_overlaps(reads, found):
            keys = self._keys_among(overlap.read.layout.columns)
            if any(map(self._refuses_nulls, keys)):
                continue
            if not (self._policy.checks_table and (keys or self._policy.has_own_sql)):
                raise overlap.question()
            self.open_overlaps.append(overlap)

    @cached_property
    def _unique_keys(self) -> list[UniqueKey]:
        session, table = self._destination.session, self._destination.table
        return Constraints(session, table).unique if table else []

    def _keys_among(self, columns: list[str]) -> list[UniqueKey]:
        """Such a key makes a reject of a repeated row, unless the row has NULL in it."""
        names = set(map(loose, columns))
        return [key for key in self._unique_keys if not key.predicate and names.issuperset(map(loose, key.parts))]

    def _refuses_nulls(self, key: UniqueKey) -> bool:
        required = {sqltext.quoted(each.name) for each in self._destination.require_table().columns if each.not_null}
        return key.nulls_are_equal or required.issuperset(key.parts)

    def _in_related_tables(self, search: Callable[[ReceiptStore], list[Receipt]]) -> list[Receipt]:
        return self._related.found_by(search) if self._related else []

    def _copies(self, contents: list[Content]) -> dict[Content, Receipt | str]:
        """Each file that is a copy, with the receipt or the path of its original."""
        policy = self._policy
        if (
            self._target.is_keyed
            or policy.stores_file_name
            or policy.is_incremental
            or (policy.reload, policy.same_content) == ("always", "ask")
        ):
            return {}
        hashes = {content: _hash_of(content) for content in contents}
        uses_receipts = hashes and not self.voids_earlier and not self._target.is_snapshot and policy.reload != "always"
        wanted = list(hashes.values())
        stored = self._in_related_tables(lambda other: other.with_content(wanted)) if uses_receipts else []
        stored += self.store.with_content(wanted) if self.store and uses_receipts else []
        by_hash: dict[str | None, list[Receipt]] = {}
        for each in stored:
            by_hash.setdefault(each.content_sha256, []).append(each)
        originals: dict[tuple[str | None, str | None], Receipt | str] = {
            (sha256, content.sheet): each
            for content, sha256 in hashes.items()
            for each in by_hash.get(sha256, ())
            if self._is_for(content, each) and policy.makes_same_rows(each)
        }
        copies: dict[Content, Receipt | str] = {}
        for content, sha256 in hashes.items():
            original = originals.setdefault((sha256, content.sheet), content.path)
            is_own = type(original) is Receipt and original.stored_path == content.file.path
            # A path that goes back to an earlier content has changed, which is all that `reload: changed` asks.
            if original != content.path and not (is_own and policy.reload in ("changed", "replace")):
                copies[content] = original
        if copies and self._destination.has_rows():
            self._check_inherited([each for each in copies.values() if type(each) is Receipt])
        return copies

    def _is_likely_copy(self, content: Content) -> bool:
        size = content.file.size or 0
        return size > _LARGE_BYTES and self.store is not None and self.store.has_file_of_size(size)

    def _check_inherited(self, receipts: list[Receipt]) -> None:
        for receipt in filter(self.store.is_undecided, receipts) if self.store else ():
            raise ReloadChoiceError(
                f"{receipt.file} was loaded {when_loaded(receipt)} into an earlier table named {self._destination}, "
                "which has since been dropped or renamed. Does the new table have that file's rows?",
                "it does not: load every file, and forget the earlier table's receipts",
                "it does: keep those receipts, and load only new and changed files",
            )

    def _check_emptied(self, receipts: list[Receipt]) -> None:
        """A wildcard does not say whether the table was reset, or its rows were moved on by design."""
        if not receipts or self._policy.reload != "ask":
            return
        state = "is empty" if self._destination.table else "has been dropped or renamed"
        question = (
            f"{self._destination} {state}, but {receipts[0].file} was loaded into it {when_loaded(receipts[0])}. "
            "Was the table reset, or drained on purpose?"
        )
        if self._policy.is_incremental:
            raise LoadstoneError(
                f"{question} Choose one:",
                Fix("reload", "it was reset: read the source from its start", "always"),
                Fix("reload", "it was drained: continue from the mark", "changed"),
            )
        raise ReloadChoiceError(
            question, "it was reset: load every file", "it was drained: load only new and changed files"
        )


def part_of(content: Content, stated: Part) -> Part:
    return replace(stated, sheet=content.sheet) if content.sheet else stated


def copy_receipts(decisions: list[Decision], receipts: list[Receipt], run: uuid.UUID) -> list[Receipt]:
    """A skipped copy gets a receipt of its own, so that later runs skip it with no question."""
    by_path, made = {receipt.file: receipt for receipt in receipts}, []
    for decision in decisions:
        if original := by_path.get(decision.copy_of) if isinstance(decision.copy_of, str) else decision.copy_of:
            file = decision.content.file
            own = replace(
                original, run=run, file=decision.content.path, size=file.size, version=file.version, closes=[]
            )
            made.append(
                replace(
                    own,
                    number=0,
                    row_hashes=[],
                    rows_read=0,
                    rows_rejected=0,
                    voids_earlier=False,
                    details={"same_as": original.file},
                )
            )
    return made


def _as_copy(decision: Decision, original: Receipt | str) -> Decision:
    # A receipt for the copy would outlive an undo in the other table.
    copy_of = None if isinstance(original, RelatedReceipt) else original
    return Decision(decision.content, None, True, f"it is a copy of {_described(original)}", copy_of=copy_of)


def _described(original: Receipt | str) -> str:
    return original if isinstance(original, str) else f"{original.file}, which was loaded {when_loaded(original)}"


def _hash_of(content: Content) -> str:
    sha256 = content.fingerprint().sha256
    content.release()
    return sha256
