"""Comparing each file with the count or the total that its sender states, in a trailer or in a file beside it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from decimal import Decimal, localcontext
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from loadstone.files.content import Content
from loadstone.formats.batch import Batch
from loadstone.formats.value_formats import Need
from loadstone.loading.document import Source
from loadstone.runtime.errors import LoadstoneError, UsageError
from loadstone.runtime.names import NameIndex
from loadstone.runtime.wording import counted, shortened
from loadstone.tables.checks.input_checks import input_column
from loadstone.tables.checks.results import CheckResult
from loadstone.tables.checks.settings import TRAILER, Check

_MAX_CONTROL_BYTES = 64 << 10
# Arrow's sum of these cannot overflow within a batch.
_SHORT_NUMBER = r"^[-+]?(\d{1,18}(\.\d{0,10})?|\.\d{1,10})$"
_SUM_TYPE = pa.decimal128(38, 10)
_STATED_NUMBER = r"-?\d+(?:\.\d+)?"
_PRECISION = 80


class ControlTotals:
    """Adds up each file's rows as they are read, bad and filtered ones included, since the sender counted those too."""

    def __init__(self, checks: list[Check], source: Source, find: Callable[[Source], list[Content]]) -> None:
        self._source, self._find = source, find
        self._columns = {check.column for check in checks if check.control and check.column}
        self._rows: Counter[str] = Counter()
        self._sums: defaultdict[tuple[str, str], Decimal] = defaultdict(Decimal)
        self._unreadable: Counter[tuple[str, str]] = Counter()
        self._sidecars = cache(self._list_sidecars)

    def needs(self, names: list[str]) -> list[Need]:
        """So that 1.234,50 is read as a number even if the table does not take the column as one."""
        return [(name, "number") for stated in self._columns if (name := NameIndex(names).find(stated))]

    def see(self, batch: Batch) -> None:
        """Touches no connection, so it can run on any thread."""
        path = batch.origin.file
        self._rows[path] += len(batch) + len(batch.rejects)
        for stated in self._columns:
            name = input_column(stated, list(batch.columns), path)
            total, unreadable = _sum_of(batch.normalized.get((name, "number"), batch.columns[name]))
            with localcontext(prec=_PRECISION):
                self._sums[path, stated] += total
            self._unreadable[path, stated] += unreadable + len(batch.rejects)

    def result(self, check: Check, content: Content) -> CheckResult:
        path, name = content.path, _split(content.path)[1]
        if check.control == TRAILER:
            place, text = "its trailer", self._decoded(_tail(content)).rstrip(" \t\r\n\x1a").splitlines()[-1:]
        elif sidecar := self._sidecar_of(check, content):
            place, text = _split(sidecar.path)[1], [self._decoded(_tail(sidecar))]
        else:
            return CheckResult.of(check, False, f"{name} has no control file {_sidecar_name(check, path)} beside it")
        if (stated := _stated_number(check, "".join(text))) is None:
            lack = "does not match the pattern" if check.pattern else "does not have exactly one number. Give a pattern"
            return CheckResult.of(
                check, False, f'for {name}, {place} ("{shortened("".join(text).strip(), 80)}") {lack}'
            )
        if not check.column:
            rows = self._rows[path]
            return CheckResult.of(
                check, rows == stated, f"{name} has {counted(rows, 'row')}, and {place} says {stated:,f}"
            )
        total, unreadable = self._sums[path, check.column], self._unreadable[path, check.column]
        shown = f"{total:,f}".rstrip("0").rstrip(".") if "." in f"{total:f}" else f"{total:,f}"
        without = f" without {counted(unreadable, 'bad row')}" * bool(unreadable)
        return CheckResult.of(
            check, total == stated, f"{name} adds up to {shown}{without}, and {place} says {stated:,f}"
        )

    def _decoded(self, data: bytes) -> str:
        return data.decode(self._source.encoding, errors="replace")

    def _sidecar_of(self, check: Check, content: Content) -> Content | None:
        assert check.control
        return self._sidecars(check.control).get(_split(content.path)[0] + _sidecar_name(check, content.path))

    def _list_sidecars(self, pattern: str) -> dict[str, Content]:
        # A place is a folder, or else a file or a wildcard in one.
        folders = {folder for place in self._source.path for folder in (_split(place)[0], f"{place.rstrip('/')}/")}
        paths = [folder + pattern for folder in sorted(folders)]
        login = self._source.model_dump(include={"connection", "decrypt_key"})
        found = self._find(Source(path=paths, allow_nothing=True, **login)) if paths else []
        return {content.path: content for content in found}


def _split(path: str) -> tuple[str, str]:
    folder, slash, name = path.rpartition("/")
    return folder + slash, name


def _sidecar_name(check: Check, path: str) -> str:
    assert check.control
    return check.control.replace("*", re.sub(r"\.\w+(\.(gz|bz2|zst|gpg|pgp))*$", "", _split(path)[1]))


def _tail(content: Content) -> bytes:
    tail = b""
    for chunk in content.chunks():
        tail = (tail + chunk[-_MAX_CONTROL_BYTES:])[-_MAX_CONTROL_BYTES:]
    content.release()
    return tail


def _stated_number(check: Check, text: str) -> Decimal | None:
    if check.pattern:
        try:
            # Arrow's expressions take linear time, whatever the pattern.
            whole = f"(?ms)\\A.*?(?:(?-s){check.pattern}).*\\z"
            is_found = pc.match_substring_regex(text, whole).as_py()
            numbers = [pc.replace_substring_regex(text, whole, r"\1").as_py()] * is_found
        except pa.ArrowInvalid:
            raise UsageError(
                f"The pattern {check.pattern} must be a regular expression with a group for the number, "
                r"such as rows=(\d+)."
            ) from None
    else:
        numbers = re.findall(_STATED_NUMBER, text)
    if len(numbers) != 1:
        return None
    if not re.fullmatch(rf"\+?{_STATED_NUMBER}", numbers[0].strip()):
        raise LoadstoneError(
            f'The pattern {check.pattern} finds "{shortened(numbers[0], 40)}", which is not a plain number.'
        )
    return Decimal(f"{numbers[0].strip()}E-{check.implied_decimals}")


def _sum_of(values: pa.Array) -> tuple[Decimal, int]:
    """The exact sum, and how many values are not numbers."""
    values = pc.utf8_trim_whitespace(values.drop_null())
    is_short = pc.match_substring_regex(values, _SHORT_NUMBER)
    total, unreadable = pc.sum(values.filter(is_short).cast(_SUM_TYPE), min_count=0).as_py(), 0
    with localcontext(prec=_PRECISION):
        for text in filter(None, values.filter(pc.invert(is_short)).to_pylist()):
            if re.fullmatch(r"[-+]?\d*\.?\d+([eE][-+]?\d{1,2})?", text):
                total += Decimal(text)
            else:
                unreadable += 1
    return total, unreadable
