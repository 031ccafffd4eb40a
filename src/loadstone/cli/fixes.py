"""How each command writes the settings that would fix an error."""

import shlex

from loadstone.runtime.errors import Fix, FixStyle, as_job_key

# Where a flag is not simply its key with hyphens.
_FLAGS = {"mapping": "--map", "connection": "--source-connection", "connections": "--connection", "parameters": "-p"}
# The keys of a job that `loadstone run` can override.
_RUN_OPTIONS = ("reload", "same_content", "error_limit", "create", "encoding")
# Those that `loadstone rejects replay` can.
_REPLAY_OPTIONS = (
    "mapping",
    "where",
    "encoding",
    "null",
    "date_format",
    "decimal",
    "percent",
    "mixed_currencies",
    "error_limit",
)
_AUDIT_COMMANDS = ("receipts", "rejects", "trace", "undo")
_JOB_FILE_COMMANDS = ("kitchen", "pan", "start", "status", "wait", "logs", "schedule", "notify")


def flag_for(key: str) -> str:
    return _FLAGS.get(key) or f"--{key.replace('_', '-')}"


def as_flag(fix: Fix) -> str:
    if fix.is_connection_setting:
        return str(as_job_key(fix))
    flag = flag_for(fix.key)
    if isinstance(fix.value, bool):
        return flag if fix.value else f"--no-{flag[2:]}"
    return f"{flag} {fix.placeholder if fix.value is None else shlex.quote(fix.value)}"


def as_run_option(fix: Fix) -> str | None:
    """A flag if `loadstone run` has one, and otherwise the key in the job file."""
    return as_flag(fix) if fix.is_command_option or fix.key in _RUN_OPTIONS else as_job_key(fix)


def as_submit_option(fix: Fix) -> str | None:
    return as_flag(fix) if fix.key in ("replace", "allow_commands", "parameters") else as_job_key(fix)


def as_audit_option(fix: Fix) -> str | None:
    """For a command that works on earlier loads, and has few of their flags."""
    if fix.is_command_option or fix.is_connection_setting or fix.key == "work_schema":
        return as_flag(fix)
    return f"loadstone load {as_flag(fix)}" if fix.key in ("create", "lineage", "reload") else None


def as_replay_option(fix: Fix) -> str:
    if fix.key in _REPLAY_OPTIONS:
        return as_flag(fix)
    return as_audit_option(fix) or f"--job FILE, with {as_job_key(fix)}"


def style_of(command: str) -> FixStyle:
    if command in _AUDIT_COMMANDS:
        return as_audit_option
    if command == "submit":
        return as_submit_option
    return as_run_option if command in ("run", "convert") else as_job_key if command in _JOB_FILE_COMMANDS else as_flag
