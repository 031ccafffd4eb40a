"""NAME=VALUE lines, as Java's properties files have them."""

import re

_CONTINUED = re.compile(r"(?m)^[ \t\f]*[#!].*|((?<!\\)(?:\\\\)*+)\\\n[ \t\f]*")
_ENTRY = re.compile(r"[ \t\f]*((?:[^\\=: \t\f]|\\.)*+)[ \t\f]*[=:]?[ \t\f]*(.*)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
_LETTERS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}


def read_properties(text: str) -> dict[str, str]:
    lines = _CONTINUED.sub(lambda match: match[1] or "", re.sub(r"\r\n?", "\n", text)).split("\n")
    entries = (_ENTRY.fullmatch(line) for line in lines if line.strip())
    return {_unescaped(entry[1]): _unescaped(entry[2]) for entry in entries if entry}


def _unescaped(text: str) -> str:
    plain = _ESCAPE.sub(
        lambda match: chr(int(match[1][1:], 16)) if match[1][1:] else _LETTERS.get(match[1], match[1]), text
    )
    # Two escapes may be the halves of one character.
    return plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
