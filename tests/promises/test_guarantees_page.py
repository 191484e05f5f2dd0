"""docs/guarantees.md names real tests."""

import re
from pathlib import Path

TESTS = Path(__file__).parent.parent
PAGE = (TESTS.parent / "docs/guarantees.md").read_text()
NAMED = re.compile(r"`([\w/]+\.py)::(\w+)`")


def test_every_test_that_it_names_exists():
    named = NAMED.findall(PAGE)
    assert len(named) == PAGE.count("::")
    missing = [name for file, name in named if f"\ndef {name}(" not in (TESTS / file).read_text()]
    assert missing == []


def test_each_of_the_eight_promises_names_a_test():
    promises = [part for part in PAGE.split("\n## ") if part[0].isdigit()]
    assert len(promises) == 8
    assert all(map(NAMED.search, promises))
