"""What a run tells whoever watches it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    file: str
    bytes_read: int
    bytes_total: int | None
    rows: int
    rejected: int


@dataclass(frozen=True)
class Phase:
    """Work that has no measurable progress has begun."""

    text: str


@dataclass(frozen=True)
class Notice:
    """Something that cannot wait for the report, such as who holds a lock."""

    text: str


Event = Progress | Phase | Notice
