"""Tasks on one table's open rejects. Each imports what it needs, since a person is waiting."""

import base64
import uuid
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loadstone.runtime.context import RunContext
from loadstone.runtime.errors import LoadstoneError
from loadstone.service.child.previews import Request

if TYPE_CHECKING:
    from loadstone.loading.review import AuditedTable, Cause, CauseCounter
    from loadstone.tables.audit.receipts import StoredReject

_LONGEST_TEXT = 20_000
_MAX_DOWNLOAD_BYTES = 64 << 20


def count_rejects(request: Request, context: RunContext) -> Any:
    from loadstone.loading import review

    table = _table(request)
    count = sum(1 for _ in review.open_rejects(table, context, None))
    return {"open_count": count, "full_name": review.full_name(table, context)}


def list_rejects(request: Request, context: RunContext) -> Any:
    from loadstone.loading.review import CauseCounter

    counter, shown, matching, last_number = CauseCounter(examples=0), [], 0, 0
    for stored in _matching(request, context, counter):
        if 0 <= matching - request["offset"] < request["limit"]:
            text = stored.reject.text
            cut = {"text": text[:_LONGEST_TEXT], "is_cut": len(text) > _LONGEST_TEXT}
            shown.append(stored.reject.as_json() | cut | {"number": stored.number})
        matching, last_number = matching + 1, max(last_number, stored.number)
    causes = [asdict(cause) | {"key": _key(cause)} for cause in counter.commonest_first()]
    whole_table = {} if request["run"] else {"open_count": sum(cause.count for cause in counter.commonest_first())}
    return {"causes": causes, "matching": matching, "rejects": shown, "last_number": last_number} | whole_table


def download_rejects(request: Request, context: RunContext) -> Any:
    from loadstone.tables.rejects_file import RejectsFile

    # The current folder is this process's own, and is removed after it.
    path = Path("rejects.csv")
    RejectsFile(path, ()).add(stored.reject for stored in _matching(request, context))
    if path.stat().st_size > _MAX_DOWNLOAD_BYTES:
        raise LoadstoneError("These rejects take more than 64 MiB, the limit for a download. Narrow the search.")
    return {"content": base64.b64encode(path.read_bytes()).decode()}


def dismiss_rejects(request: Request, context: RunContext) -> Any:
    """Those that someone else has closed meanwhile are passed over."""
    from loadstone.loading import review

    chosen = set(request["numbers"])
    still_open = (each.number for each in _matching(request, context) if each.number <= request["last_number"])
    numbers = [number for number in still_open if not chosen or number in chosen]
    count = review.dismiss(_table(request), context, numbers, None) if numbers else 0
    return {"count": count} | count_rejects(request, context)


def _table(request: Request) -> "AuditedTable":
    from loadstone.loading.review import AuditedTable

    table = request["table"]
    return AuditedTable(table["database"], table["table"], table["work_schema"] or None)


def _matching(request: Request, context: RunContext, counter: "CauseCounter | None" = None) -> Iterator["StoredReject"]:
    from loadstone.loading import review

    counter, search = counter or review.CauseCounter(examples=0), request["search"].casefold()
    of_run = uuid.UUID(request["run"]) if request["run"] else None
    for stored in review.open_rejects(_table(request), context, None, of_run):
        cause, reject = counter.add(stored), stored.reject
        texts = (reject.file.rpartition("/")[2], reject.column or "", reject.reason, reject.text)
        if request["cause"] in (None, _key(cause)) and any(search in text.casefold() for text in texts):
            yield stored


def _key(cause: "Cause") -> str:
    return f"{cause.column or ''}: {cause.reason}"


REJECT_TASKS = (count_rejects, list_rejects, download_rejects, dismiss_rejects)
