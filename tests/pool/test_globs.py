import fnmatch
import itertools
import random

import pytest

from agentgen.runtime.pool.globs import overlap


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("src/**", "src/api/x.py", True),
        ("src", "./src/api/x.py", True),
        ("v1.2", "v1.2/x.py", True),
        ("src/", "**/*.py", True),
        ("src/a*.py", "src/*b.py", True),
        ("src/*.{ts,tsx}", "src/App.tsx", True),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
        ("SRC\\X.py", "docs/../src/x.py", True),
        (".", "x.py", True),
        ("src/**.py", "src/a/b.py", True),
        ("src/**", "src2/**", False),
        ("src/*.py", "src/api/x.py", False),
        ("**/*.py", "**/*.md", False),
        ("x.py", "**/*.md", False),
        ("src/a*.py", "src/b*.py", False),
    ],
)
def test_overlap(first, second, expected):
    assert overlap(first, second) == overlap(second, first) == expected


def test_globs_that_match_one_name_always_overlap():
    rng = random.Random(1)
    names = ["".join(word) for n in (1, 2, 3, 4) for word in itertools.product("ab", repeat=n)]
    met = 0
    for _ in range(500):
        first, second = ("".join(rng.choices(["a", "b", "*", "?", "[ab]"], k=3)) for _ in "12")
        if set(fnmatch.filter(names, first)) & set(fnmatch.filter(names, second)):
            met += 1
            assert overlap(first, second), (first, second)
    assert met > 100
