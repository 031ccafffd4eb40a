"""`loadstone steps`: the reference, from the same models that check a job."""

import textwrap
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from loadstone.cli.terminal import paint, show, table
from loadstone.runtime.errors import UsageError, did_you_mean

Schema = dict[str, Any]
_WIDTH = 100


def steps(
    type: Annotated[str | None, typer.Argument(metavar="TYPE", help="Such as file_exists. Default: list them.")] = None,
) -> None:
    """List the types of step, or show one's settings."""
    from loadstone.transformation.steps import PALETTE as OF_ROWS
    from loadstone.workflow.steps import PALETTE

    kinds = {"workflow": PALETTE.described(), "transformation": OF_ROWS.described()}
    known = [each["type"] for own in kinds.values() for each in own]
    if type and type not in known:
        raise UsageError(f"There is no type of step {type}.{did_you_mean(type, known)}")
    for kind, own in kinds.items():
        if not type:
            show(paint(f"In a {kind}", "bold"))
            show(table(["type", "title", "folder"], [[each["type"], each["title"], each["folder"]] for each in own]))
        for each in (each for each in own if each["type"] == type):
            show(paint(f"{each['title']}, in a {kind}", "bold") + f"\n{textwrap.fill(each['help'], _WIDTH)}\n")
            settings = dict(_settings(each["settings"], each["settings"].get("$defs", {}), ""))
            margin = max(map(len, settings), default=0) + 4
            for key, text in settings.items():
                show(
                    textwrap.fill(text, _WIDTH, initial_indent=f"  {key}".ljust(margin), subsequent_indent=" " * margin)
                )
            show()


def _settings(schema: Schema, definitions: Schema, prefix: str) -> Iterator[tuple[str, str]]:
    for key, each in schema.get("properties", {}).items():
        inner, default = _inner(each, definitions), each.get("default")
        shown = "" if default is None or isinstance(default, list | dict) else str(default)
        shown = shown.lower() if isinstance(default, bool) else shown
        choices = f" One of: {', '.join(inner['enum'])}." if "enum" in inner else ""
        need = " Required." if key in schema.get("required", ()) else f" Default: {shown}" * bool(shown)
        yield prefix + key, (each.get("description", "") + choices + need).strip() or "-"
        yield from _settings(inner, definitions, f"{prefix}{key}.")


def _inner(schema: Schema, definitions: Schema) -> Schema:
    """What a reference, a list or an optional value holds."""
    if "$ref" in schema:
        return dict(definitions[schema["$ref"].rpartition("/")[2]])
    held = schema.get("items") or next(iter(schema.get("anyOf", ())), None)
    return _inner(held, definitions) if held else schema
