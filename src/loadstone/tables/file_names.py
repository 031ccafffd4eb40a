"""What the names of a run's files say about how the files belong together."""

import re
from collections.abc import Iterable

from loadstone.runtime.names import NameIndex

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


def are_orders_alike(paths: Iterable[str]) -> bool:
    """Whether the order by name is also the order by number."""
    keys = list(map(by_number, sorted(paths)))
    return keys == sorted(keys)


def export_of(path: str, columns: NameIndex) -> str:
    """A text that the numbered parts of one export share, and no other file has.

    A folder such as `region=eu` is a partition if its name is among the `columns`. Otherwise it may name a version.
    """
    *folders, name = path.split("/")
    general = [key + "=" if "=" in each and columns.find(key := each.partition("=")[0]) else each for each in folders]
    if folders and "=" in folders[-1]:
        name = _NUMBER_IN_PARTITION.sub("\0", name)
    return "/".join([*general, _PART_NUMBER.sub("\0", name)])
