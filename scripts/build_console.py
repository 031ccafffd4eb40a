"""Builds the console into a wheel, so that an install from a git URL has it too."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ConsoleHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # In a checkout, make builds it whenever it changes.
        if version == "editable":
            return
        if not (npm := shutil.which("npm")):
            raise RuntimeError("Building Loadstone's console needs Node.js 20.19 or later. Install it, or use a wheel.")
        for arguments in (["ci"], ["run", "build"]):
            subprocess.run([npm, *arguments], cwd=Path(self.root) / "console", check=True)
