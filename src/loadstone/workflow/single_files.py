"""Finding the one file that a setting names, and reading a small one as text."""

from loadstone.files.source import SourceFile
from loadstone.runtime.addresses import without_secrets
from loadstone.runtime.errors import LoadstoneError
from loadstone.workflow.step import StepRun

_MAX_TEXT_BYTES = 16 << 20


def one_file(run: StepRun, place: str, connection: str | None = None) -> SourceFile:
    if not (file := run.stores.location(place, connection).file()):
        raise LoadstoneError(f"There is no file {without_secrets(place)}. Check the path.")
    return file


def small_text(run: StepRun, place: str) -> str:
    file = one_file(run, place)
    if file.size is None or file.size > _MAX_TEXT_BYTES:
        raise LoadstoneError(f"{file.path} must be a plain file of at most {_MAX_TEXT_BYTES >> 20} MiB. Split it.")
    try:
        return b"".join(file.chunks()).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise LoadstoneError(f"{file.path} is not UTF-8. Save it as UTF-8.") from None
