"""Reading just enough of users' SQL to tell names from strings and comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z))
      | (?P<escaped>[eE]'(?:[^'\\]|\\.|'')*'?)
      | (?P<string>'(?:[^']|'')*'?)
      | (?P<dollar>\$(?P<tag>[^\W\d]\w*|)\$.*?(?:\$(?P=tag)\$|\Z))
      | (?P<quoted>"(?:[^"]|"")*"?)
      | (?P<number>\d[\w.]*)
      | (?P<word>[^\W\d][\w$]*)
      | (?P<mark>::|\S)""",
    re.VERBOSE | re.DOTALL,
)

# The words that PostgreSQL never takes for a column's name.
RESERVED = frozenset(
    """all analyse analyze and any array as asc asymmetric authorization binary both case cast check collate collation
    column concurrently constraint create cross current_catalog current_date current_role current_schema current_time
    current_timestamp current_user default deferrable desc distinct do else end except false fetch for foreign freeze
    from full grant group having ilike in initially inner intersect into is isnull join lateral leading left like limit
    localtime localtimestamp natural not notnull null offset on only or order outer overlaps placing primary references
    returning right select session_user similar some symmetric system_user table tablesample then to trailing true
    union unique user using variadic verbose when where window with""".split()  # noqa: SIM905
)

_ASCII_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


@dataclass(frozen=True)
class Token:
    kind: str
    text: str
    start: int

    @property
    def name(self) -> str:
        """The identifier as the server reads it."""
        return self.text[1:-1].replace('""', '"') if self.kind == "quoted" else self.text.translate(_ASCII_LOWER)


def tokens(text: str, comments: bool = False) -> list[Token]:
    found = (Token(match.lastgroup or "", match[0], match.start()) for match in _TOKEN.finditer(text))
    return [token for token in found if comments or token.kind != "comment"]


def column_references(text: str) -> Iterator[tuple[str | None, Token]]:
    """Each name that may be a column's, with the alias that qualifies it."""
    edge = Token("mark", "", 0)
    padded = [edge, edge, *tokens(text), edge]
    for index in range(2, len(padded) - 1):
        before, token, after = padded[index - 1 : index + 2]
        if token.kind not in ("word", "quoted") or after.text in ("(", ".") or before.name in ("::", "as"):
            continue
        if before.text == ".":
            yield padded[index - 2].name, token
        elif token.kind == "quoted" or not (token.name in RESERVED or after.kind == "string"):
            yield None, token


def names_in(text: str) -> list[str]:
    return list(dict.fromkeys(token.name for _, token in column_references(text)))


def replace_tokens(text: str, replacements: list[tuple[Token, str]]) -> str:
    for token, replacement in reversed(replacements):
        text = text[: token.start] + replacement + text[token.start + len(token.text) :]
    return text


def is_one_expression(text: str) -> bool:
    depth = 0
    for token in tokens(text):
        depth += (token.text == "(") - (token.text == ")")
        if depth < 0 or token.text == ";":
            return False
    return depth == 0


def transaction_command(script: str) -> str | None:
    """The first statement of a script that would begin or end a transaction."""
    for before, token in pairwise([Token("mark", ";", 0), *tokens(script)]):
        if before.text == ";" and token.name in ("begin", "start", "commit", "end", "rollback", "abort"):
            return token.text.upper()
    return None


def statements(script: str) -> list[str]:
    found, start, depth, has_words = [], 0, 0, False
    for token in [*tokens(script), Token("end", "", len(script))]:
        depth += (token.text == "(") - (token.text == ")")
        if token.kind == "end" or (token.text == ";" and depth <= 0):
            found += [script[start : token.start].strip()] * has_words
            start, has_words = token.start + 1, False
        else:
            has_words = True
    return found


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def split_name(text: str) -> list[str]:
    """The parts of `schema.table`, each with its quotes if it has them."""
    return re.findall(r'(?:"(?:[^"]|"")*"|[^."])+', text)


def folded(part: str) -> str:
    return Token("quoted" if part.startswith('"') else "word", part, 0).name


def quoted(name: str) -> str:
    """The name as one would type it in SQL."""
    plain = re.fullmatch(r"[a-z_\x80-\U0010ffff][a-z0-9_\x80-\U0010ffff]*", name) and name not in RESERVED
    return name if plain else '"' + name.replace('"', '""') + '"'
