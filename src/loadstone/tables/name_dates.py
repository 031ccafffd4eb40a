"""Reading the dates in file names that do not sort as text, such as 31-12-2025 and Mar."""

import re

# A year, a month and a day. A part that the name lacks is 0.
Date = tuple[int, int, int]

# In English, German, French and Spanish.
_MONTHS = [
    "jan|january|januar|janvier|enero",
    "feb|february|februar|f[eé]vrier|febrero",
    "mar|march|m(?:ä|ae?)rz|mars|marzo",
    "apr|april|avril|abril",
    "may|mai|mayo",
    "jun|june|juni|juin|junio",
    "jul|july|juli|juillet|julio",
    "aug|august|ao[uû]t|agosto",
    "sept?|september|septi?embre",
    "o[ck]t|o[ck]tober|oct[ou]bre",
    "nov|november|novi?embre",
    "de[cz]|de[cz]ember|d[eé]cembre|diciembre",
]
_YEAR, _GAP = r"(?:19|20)\d\d", "[-_./ ]"
_MONTH_NAME = re.compile(
    rf"(?:(?<!\d)(?P<before>\d\d?)(?:st|nd|rd|th)?{_GAP}*)?(?:(?<![^\W\d_])|(?<=[a-z])(?=[A-Z]))"
    rf"(?P<month>(?i:{'|'.join(_MONTHS)}))(?![a-z])(?:{_GAP}*(?P<after>\d\d?)(?!\d))?"
)
_YEAR_FIRST = re.compile(rf"(?<!\d){_YEAR}(?:{_GAP}(?:0?[1-9]|1[0-2])(?!\d)|(?:0[1-9]|1[0-2])[0-3]\d)")
_WHOLE = [
    re.compile(rf"(?<!\d)(\d\d?){_GAP}(\d\d?){_GAP}({_YEAR})(?!\d)"),
    re.compile(rf"(?<!\d)(\d\d)(\d\d)({_YEAR})(?:\d\d){{0,3}}(?!\d)"),
]
_SIX_DIGITS = re.compile(r"(?<![^\W_])(\d\d)(\d\d)(\d\d)(?![^\W_])")
# These may also be pieces of a date that starts with its year.
_SHORT = [
    re.compile(rf"(?<!\d)(\d\d?){_GAP}(\d\d?){_GAP}(\d\d)(?!\d)"),
    re.compile(rf"(?<!\d)()(\d\d?){_GAP}?({_YEAR})(?!\d)"),
    _SIX_DIGITS,
    re.compile(r"(?<!\d)(\d\d)[-.](\d\d)()(?!\d)"),
]


def dates_in(paths: list[str], is_day_first: bool) -> dict[str, Date]:
    """For the paths that have one. A form of numbers counts only if it is a date in every path that has the form."""
    first, last = min(paths, default=""), max(paths, default="")
    # After the folders that all the paths share.
    start = max((slash.end() for slash in re.finditer("/", first) if last.startswith(first[: slash.end()])), default=0)
    by_form: dict[re.Pattern[str], dict[str, Date]] = {}
    for path in paths:
        name = path[start:]
        for form in [*_WHOLE, _MONTH_NAME, _YEAR_FIRST, *_SHORT]:
            if found := form.search(name):
                if form is not _YEAR_FIRST:
                    read = _with_month_name if form is _MONTH_NAME else _with_numbers
                    by_form.setdefault(form, {})[path] = read(found, is_day_first)
                break
    if any(not 2010 <= year < 2040 for year, _, _ in by_form.get(_SIX_DIGITS, {}).values()):
        # They are more likely a counter.
        del by_form[_SIX_DIGITS]
    return {
        path: date
        for dates in by_form.values()
        if all(1 <= month <= 12 and day <= 31 for _, month, day in dates.values())
        for path, date in dates.items()
    }


def _with_numbers(found: re.Match[str], is_day_first: bool) -> Date:
    day, month, year = found.groups()
    if day and not is_day_first:
        day, month = month, day
    return _year(year), int(month), int(day or 0)


def _with_month_name(found: re.Match[str], is_day_first: bool) -> Date:
    month = next(number for number, names in enumerate(_MONTHS, 1) if re.fullmatch(names, found["month"], re.I))
    before, after = (found[side] or "" for side in ("before", "after"))
    if year := re.search(rf"(?<!\d){_YEAR}(?!\d)", found.string):
        day, after = before or after, year[0]
    elif before or is_day_first or int(after or 0) > 31:
        day = before
    else:
        # Dec25 is a day to those who write the month first.
        day, after = after, ""
    return _year(after), month, min(int(day or 0), 31)


def _year(text: str) -> int:
    return int(text or 0) + 2000 * (0 < len(text) <= 2)
