"""Damaged GPSS and gpload files give a job or a message, and never a crash."""

import random
import re
from pathlib import Path

import pytest

from loadstone.importers.jobs import Overrides, convert, open_job
from loadstone.runtime.errors import LoadstoneError
from tests.support.fuzzing import ROUNDS
from tests.support.loadstone import SHARED, needs_shared

ODD_VALUES = [
    *("", "''", "~", "[]", "{}", "[[]]", "[~]", "[{}]", "{a: ~}", "{a: [b]}", "[a, a]", "[a: b]", "true", "OFF"),
    *("0", "-1", "1.5", "1e999", "nan", "9" * 5000, "²", "٣", "5%", "1x", "'.'", "a.b.c", "'\"'", "' '", "é"),
    *("E'\\x'", "E'\\777'", "E'\\uD800'", "'\\u110000'", "'\\'", '"\\0"', '"\\n"', '"\\ud800"', "*a", "&a b", "!x y"),
    *("{{x}}", "'${x}'", "'${'", "'s3://'", "'s3://['", "'file://'", "'file://['", "'a;b'", "'('", "'count(*'"),
]


def damaged(text, chance):
    lines = [line for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    for _ in range(chance.choice([1, 1, 2, 3])):
        at, other = chance.randrange(len(lines)), chance.choice(lines)
        line, cut = lines[at], chance.randint(0, len(lines[at]))
        key, indent = line.partition(":")[0], re.match(r" *", line)[0]
        match chance.randrange(10):
            case 0:
                lines[at] = ""
            case 1:
                lines.insert(at, indent + other.lstrip())
            case 2:
                lines[at] = line[:cut] + chance.choice("'\"[]{}:-#&*|>\\\t\0 ,") + line[cut + chance.randint(0, 1) :]
            case 3:
                lines[at] = f"{key}:{other.partition(':')[2]}"
            case 4 | 5:
                end = at + 1
                while end < len(lines) and lines[end].startswith((f"{indent} ", f"{indent}-")):
                    end += 1
                lines[at:end] = [f"{key}: {chance.choice(ODD_VALUES)}"]
            case _:
                lines[at] = f"{key}: {chance.choice(ODD_VALUES)}"
    return "\n".join(lines) + "\n"


@needs_shared
@pytest.mark.parametrize("kind", ["gpss", "gpload"])
def test_a_damaged_file_gives_a_job_or_says_what_is_wrong(kind):
    originals = [path.read_text() for path in sorted((SHARED / kind).iterdir())]
    path, outcomes = Path("job.yaml"), set()
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        path.write_text(text := damaged(chance.choice(originals), chance))
        print(f"Seed {seed}")
        parameters = dict.fromkeys(re.findall(r"\{(\w+)\}", text), "1")
        overrides = Overrides(parameters, {}, is_database_replaced=True, may_open_files=False)
        conversion = convert(path, parameters)
        outcomes.add(conversion.text is None)
        if conversion.text is None:
            assert any(problem.blocks and str(problem) for problem in conversion.problems)
        else:
            # What it calls runnable, Loadstone must then accept.
            assert open_job(conversion.text, path, overrides)
        try:
            open_job(text, path, overrides)
        except LoadstoneError as error:
            assert str(error)  # noqa: PT017
    assert outcomes == {True, False}
