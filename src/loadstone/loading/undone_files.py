"""Keeping a file whose load was undone from loading again by itself."""

from dataclasses import replace

from loadstone.loading.reload import Decision, in_place_of
from loadstone.runtime.context import Reload
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.tables.audit.receipts import Receipt, ReceiptStore
from loadstone.tables.target import Target


def without_undone(
    decisions: list[Decision], store: ReceiptStore, target: Target, is_automatic: bool
) -> list[Decision]:
    """Skip each file that has the content of an undone one, unless a person has named it for this very run."""
    undone = (
        [each for each in store.numbered(store.undone) if each.content_sha256 and each.last_line]
        if store.undone
        else []
    )
    found = {
        decision.content: receipt
        for decision in decisions
        if not decision.is_skipped
        and (is_automatic or not decision.content.file.named)
        and (receipt := _same(decision, undone))
    }
    if found and target.is_snapshot and len(found) < len(decisions):
        content, receipt = next(iter(found.items()))
        raise LoadstoneError(
            f"{content.path} has the content of receipt {receipt.number}, which was undone, and this job cannot "
            "leave a file out. Correct the file or move it away.",
            Fix("reload", "load it all the same", "always"),
        )
    return [
        replace(
            each, is_skipped=True, replaces=False, reason=f"its load was undone (receipt {found[each.content].number})"
        )
        if each.content in found
        else each
        for each in decisions
    ]


def with_undone_lines(
    decisions: list[Decision], store: ReceiptStore, reload: Reload, is_automatic: bool
) -> list[Decision]:
    """A file that has grown has a receipt for each part, so its last receipt does not show that all of it is there."""

    def decided(decision: Decision) -> Decision:
        earlier = decision.earlier
        if not (earlier and (decision.is_skipped or decision.after_line) and (number := _undone_part(earlier, store))):
            return decision
        fact = f"some of its lines were undone (receipt {number})"
        if decision.is_skipped and decision.content.file.named and not is_automatic:
            if reload == "replace":
                return in_place_of(decision.content, earlier)
            if reload == "ask":
                raise LoadstoneError(
                    f"{decision.content.path} has been loaded, but {fact}. Choose one:",
                    Fix("reload", "load all of it, in place of the lines that are left", "replace"),
                    Fix("reload", "leave those lines out", "changed"),
                )
        return replace(decision, reason=f"{decision.reason}, and {fact}")

    return list(map(decided, decisions)) if store.undone else decisions


def _undone_part(latest: Receipt, store: ReceiptStore) -> int | None:
    number = latest.details.get("continues")
    continued = {each.number: each.details.get("continues") for each in store.of_files([latest.file])} if number else {}
    while number and number not in store.undone:
        number = continued.get(number)
    return number


def _same(decision: Decision, undone: list[Receipt]) -> Receipt | None:
    content, earlier = decision.content, decision.earlier
    likely = [each for each in undone if each.stored_path == content.file.path or each.size == content.file.size]
    if not likely:
        return None
    sha256 = content.fingerprint().sha256
    content.release()
    # Someone has loaded it again since, on purpose.
    if earlier and earlier.content_sha256 == sha256 and earlier.number > max(each.number for each in likely):
        return None
    same = (each for each in likely if each.content_sha256 == sha256)
    return next((each for each in same if content.sheet in (None, each.layout["sheet"])), None)
