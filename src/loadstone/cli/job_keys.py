"""The engine's messages name the options of `loadstone load`. In a job file, the same settings are keys."""

import re

from loadstone.cli.terminal import paint, say
from loadstone.runtime.errors import LoadstoneError

_ALIKE = ("columns", "date_format", "decimal", "delimiter", "ignore", "match", "mode", "skip", "work_schema")
_SWITCHES = ("add_columns", "allow_empty", "allow_nothing", "header")
_KEYS = {
    **{f"--{key.replace('_', '-')}": key for key in _ALIKE},
    **{f"--{key.replace('_', '-')}": f"{key}: true" for key in _SWITCHES},
    "--map": "mapping",
    "--no-header": "header: false",
    "--no-receipts": "receipts: false",
    "--source-connection": "connection",
}


def explain_options(error: LoadstoneError | None) -> None:
    named = dict.fromkeys(re.findall(r"--[a-z-]+", str(error)))
    if pairs := [f"{option} is `{_KEYS[option]}`" for option in named if option in _KEYS]:
        say(paint(f"In a job file, {', and '.join(pairs)}.", "dim"))
