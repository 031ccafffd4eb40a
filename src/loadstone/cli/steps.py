"""`loadstone steps`: the reference, from the same models that check a job."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from loadstone.cli.terminal import paint, show, table
from loadstone.runtime.errors import UsageError, did_you_mean

Schema = dict[str, Any]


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
            show(f"{paint(each['title'], 'bold')}, in a {kind}. {each['help']}")
            rows = list(_settings(each["settings"], each["settings"].get("$defs", {}), ""))
            show(table(["key", "default", "meaning"], rows, most=300) + "\n" if rows else "")


def _settings(schema: Schema, definitions: Schema, prefix: str) -> Iterator[list[str]]:
    for key, each in schema.get("properties", {}).items():
        inner, default = _inner(each, definitions), each.get("default")
        shown = "" if default is None or isinstance(default, list | dict) else str(default)
        shown = shown.lower() if isinstance(default, bool) else shown
        choices = f" One of: {', '.join(inner['enum'])}." if "enum" in inner else ""
        meaning = (each.get("description", "") + choices).strip()
        yield [prefix + key, "required" if key in schema.get("required", ()) else shown, meaning]
        yield from _settings(inner, definitions, f"{prefix}{key}.")


def _inner(schema: Schema, definitions: Schema) -> Schema:
    """What a reference, a list or an optional value holds."""
    if "$ref" in schema:
        return dict(definitions[schema["$ref"].rpartition("/")[2]])
    held = schema.get("items") or next(iter(schema.get("anyOf", ())), None)
    return _inner(held, definitions) if held else schema
