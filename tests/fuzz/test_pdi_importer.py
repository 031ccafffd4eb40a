"""Damaged .kjb and .ktr files give a job or a message, and never a crash."""

import random
from pathlib import Path
from xml.etree import ElementTree

import pytest

from loadstone.importers.conversion import convert_all
from loadstone.importers.jobs import Overrides, open_job
from tests.support.fuzzing import ROUNDS
from tests.support.loadstone import SHARED, needs_shared

ODD_TEXTS = [
    *("", " ", "Y", "N", "0", "-1", "1.5", "1e999", "nan", "9" * 5000, "²", "٣", "'", '"', "\\", "(", "[", "a;b", "\n"),
    *(
        "${",
        "${x}",
        "%%x%%",
        "$[41]",
        "$[",
        "$[D800]",
        "#,##0.00",
        "yyyy-'",
        "#.#.#",
        "file://[",
        "s3://",
        "C:\\",
        "..",
    ),
    *(
        "Encrypted ",
        "Encrypted zz",
        "Date",
        "Integer",
        "Number",
        "Boolean",
        "Binary",
        "a -> b",
        "[a]+",
        "IF(",
        "$..",
        "*",
    ),
]
_LARGEST = 60_000


def damaged(content, chance):
    root = ElementTree.fromstring(content)
    parts = [each for tag in ("step", "entry", "hop", "connection", "parameter") for each in root.iter(tag)]
    pairs = [(parent, child) for part in parts for parent in part.iter() for child in parent]
    for parent, child in chance.sample(pairs, min(len(pairs), chance.choice([1, 3, 12]))):
        match chance.randrange(8):
            case 0:
                parent.remove(child)
            case 1:
                parent.append(ElementTree.fromstring(ElementTree.tostring(child)))
            case 2:
                child.text = chance.choice(pairs)[1].text
            case _:
                child.text = chance.choice(ODD_TEXTS)
    text = ElementTree.tostring(root, "utf-8")
    return text[: chance.randrange(len(text))] if chance.random() < 0.03 else text


@needs_shared
@pytest.mark.parametrize("suffix", [".kjb", ".ktr"])
def test_a_damaged_file_gives_a_job_or_says_what_is_wrong(suffix):
    originals = [path.read_bytes() for path in sorted(SHARED.rglob(f"*{suffix}")) if path.stat().st_size < _LARGEST]
    path, outcomes = Path(f"job{suffix}"), set()
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        path.write_bytes(damaged(chance.choice(originals), chance))
        print(f"Seed {seed}")
        (conversion,) = convert_all([path], {})
        outcomes.add(conversion.is_runnable)
        assert conversion.is_runnable or any(problem.blocks and str(problem) for problem in conversion.problems)
        if conversion.text is not None:
            assert open_job(conversion.text, Path("job.yaml"), Overrides({}, {}, may_open_files=False))
    assert outcomes == {True, False}
