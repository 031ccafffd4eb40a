"""Filling `${NAME}` in a job's values."""

import re
from collections.abc import Mapping

from loadstone.runtime import sqltext

_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_][\w.]*)\}")
_SAFE_AS_BARE_SQL = re.compile(r"[\w.]+|-\d[\d.]*")


def fill(text: str, values: Mapping[str, str]) -> str:
    """Raises ValueError for a parameter with no value. `$${NAME}` stands for the text `${NAME}`."""
    return _REFERENCE.sub(lambda match: match[0][1:] if match[1] else _value(match[2], values), text)


def fill_sql(text: str, values: Mapping[str, str]) -> str:
    """As `fill`, but a value can never leave the string, name or number whose place it takes."""
    spans = [(token.start, token.start + len(token.text), token.kind) for token in sqltext.tokens(text, comments=True)]

    def replace(match: re.Match[str]) -> str:
        kind = next(kind for start, end, kind in spans if start <= match.start() < end)
        if match[1] or kind == "comment":
            return match[0][len(match[1]) :]
        value = _value(match[2], values)
        if kind == "escaped":
            return value.replace("\\", "\\\\").replace("'", "''")
        if kind in ("string", "quoted"):
            quote = "'" if kind == "string" else '"'
            return value.replace(quote, quote * 2)
        if _SAFE_AS_BARE_SQL.fullmatch(value):
            # The space keeps a minus from meeting another and starting a comment.
            return f" {value}" if value.startswith("-") else value
        raise ValueError(f"outside quotes in SQL, {match[0]} must be a number or a name. Write '{match[0]}' for text")

    return _REFERENCE.sub(replace, text)


def _value(name: str, values: Mapping[str, str]) -> str:
    if name not in values:
        raise ValueError(f"the parameter {name} has no value. Pass -p {name}=VALUE")
    return values[name]
