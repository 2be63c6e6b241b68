"""What the generator asks git. Without git, or outside a repository, every answer is empty."""

import os
import subprocess
from collections.abc import Sequence


def ask(folder: str, *arguments: str, paths: Sequence[str] = ()) -> list[str]:
    """The fields that a command prints with -z. `paths` go to its standard input."""
    given = b"\0".join(map(os.fsencode, paths))
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, input=given, capture_output=True)
    except FileNotFoundError:
        return []
    return os.fsdecode(done.stdout).split("\0")[:-1]


def tracks(root: str, path: str) -> bool:
    return bool(ask(root, "ls-files", "-z", "--", f":(literal){path}"))


def ignore_rules(root: str, paths: Sequence[str]) -> dict[str, tuple[str, int, str]]:
    """For each of the paths that git ignores: the file, the line and the pattern that say so."""
    fields = ask(root, "check-ignore", "--verbose", "--stdin", "-z", paths=paths)
    rules = {}
    for start in range(0, len(fields), 4):
        source, line, pattern, path = fields[start : start + 4]
        if not pattern.startswith("!"):
            rules[path] = source, int(line), pattern
    return rules
