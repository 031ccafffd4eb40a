"""What the names of a run's files say about how the files belong together."""

import re
from collections.abc import Iterable, Mapping

from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.names import NameIndex
from loadstone.tables.name_dates import Date, dates_in

# Not a value of `file_order`: dates with no year, taken as running from one year into the next.
OVER_NEW_YEAR = "over_new_year"
ORDER_FIXES = {
    order: Fix("file_order", f"take the files in the order {effect}", order)
    for order, effect in {
        "listed": "in which their paths are listed",
        "date": "of the dates in their names",
        "day_first": "of their dates, with the day before the month",
        "month_first": "of their dates, with the month before the day",
        "number": "of their numbers, 9 before 10",
        "name": "of their names",
    }.items()
}

# No number in a name is longer.
_DIGITS = 40
_SHEET = re.compile(r"(?i)(\.(?:xls[xmb]?|ods))#.*")
# With Spark's counter of a part's files.
_PART_NUMBER = re.compile(r"(?i)(?<![a-z])(part|chunk|shard)[-_. ]?\d+|-c\d{3}(?=\.)")
# As DuckDB and Hive name the files of a partition.
_NUMBER_IN_PARTITION = re.compile(r"^data_\d+(?=\.)|^\d{6}_\d+")


def by_number(path: str) -> str:
    """A sort key that puts d9.csv before d10.csv. The sheets of a workbook share one, and so keep their order."""
    return re.sub(r"\d+", lambda number: number[0].zfill(_DIGITS), _SHEET.sub(r"\1", path))


def in_file_order(paths: list[str], order: str, listed: Mapping[str, int] | None = None) -> list[str]:
    """Sorted as that value of `file_order` says. `listed` has the place in the job's list that found each path."""
    if order == "number":
        return sorted(paths, key=by_number)
    if order == "listed" and listed:
        return sorted(paths, key=listed.__getitem__)
    if order in ("day_first", "month_first"):
        return _by_date(paths, dates_in(paths, order == "day_first"))
    if order != "date":
        return paths
    orders = _date_orders(paths, _readings(paths))
    if "date" not in orders:
        raise LoadstoneError(
            "The dates in the files' names may start with the day or with the month, and their order depends on it.",
            *(ORDER_FIXES[each] for each in orders),
        )
    return orders["date"]


def other_orders(paths: Iterable[str], listed: Mapping[str, int] | None = None) -> dict[str, list[str]]:
    """Each order that may be meant and is not the order by name, under its value of `file_order`."""
    by_name = sorted(paths)
    readings = _readings(by_name)
    orders = {"listed": in_file_order(by_name, "listed", listed), **_date_orders(by_name, readings)}
    orders["number"] = in_file_order(by_name, "number")
    for dates in readings.values():
        months = [month for year, month, _ in dates.values() if not year]
        if months and max(months) - min(months) > 6:
            shifted = {path: (year or int(month <= 6), month, day) for path, (year, month, day) in dates.items()}
            orders[OVER_NEW_YEAR] = _by_date(by_name, shifted)
    return {order: each for order, each in orders.items() if each != by_name}


def _readings(paths: list[str]) -> dict[str, dict[str, Date]]:
    """A name such as 31-12-2025 rules out one of the two."""
    readings = {order: dates_in(paths, order == "day_first") for order in ("day_first", "month_first")}
    most = max(map(len, readings.values()))
    return {order: dates for order, dates in readings.items() if len(dates) == most}


def _date_orders(paths: list[str], readings: dict[str, dict[str, Date]]) -> dict[str, list[str]]:
    orders = {order: _by_date(paths, dates) for order, dates in readings.items()}
    first, *others = orders.values()
    return orders if others and others != [first] else {"date": first}


def _by_date(paths: list[str], dates: dict[str, Date]) -> list[str]:
    """A path with no date keeps its place."""
    dated = iter(sorted((path for path in paths if path in dates), key=lambda path: (dates[path], by_number(path))))
    return [next(dated) if path in dates else path for path in paths]


def export_of(path: str, columns: NameIndex) -> str:
    """A text that the numbered parts of one export share, and no other file has.

    A folder such as `region=eu` is a partition if its name is among the `columns`. Otherwise it may name a version.
    """
    *folders, name = path.split("/")
    general = [key + "=" if "=" in each and columns.find(key := each.partition("=")[0]) else each for each in folders]
    if folders and "=" in folders[-1]:
        name = _NUMBER_IN_PARTITION.sub("\0", name)
    return "/".join([*general, _PART_NUMBER.sub("\0", name)])
