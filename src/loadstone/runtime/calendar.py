"""The calendar as regular expressions, which check a whole column in one pass."""

_LEAP_YEAR = r"(?:\d\d(?:0[48]|[2468][048]|[13579][26])|(?:0[48]|[2468][048]|[13579][26])00)"
_YEAR = r"(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"

# Exactly the days from 0001-01-01 to 9999-12-31.
ISO_DATE = (
    rf"(?:{_YEAR}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    rf"|{_LEAP_YEAR}-02-29)"
)
CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d"

_DAYS_AND_THEIR_MONTHS = [
    (r"0?[1-9]|[12]\d", r"0?[1-9]|1[0-2]"),
    ("30", r"0?[13-9]|1[0-2]"),
    ("31", r"0?[13578]|1[02]"),
]
DAY_AND_MONTH = "(?:" + "|".join(f"(?:{day})[-/.](?:{month})" for day, month in _DAYS_AND_THEIR_MONTHS) + ")"
MONTH_AND_DAY = "(?:" + "|".join(f"(?:{month})[-/.](?:{day})" for day, month in _DAYS_AND_THEIR_MONTHS) + ")"
