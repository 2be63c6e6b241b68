"""Finds the changes to tests and test configuration between two commits."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

# What a change does to a file. These words are stored in the journal and shown to the user.
DELETED = "deleted"
SKIPPED = "skip added"
CHANGED = "changed"
EXTENDED = "lines added"
ADDED = "added"  # New test configuration, which affects the existing tests.
NEW_TEST = "new test"  # This weakens nothing, but may need the task's other changes to tests.

_TEST = re.compile(
    r"(^|/)(tests?|__tests__|spec|e2e|testdata|__snapshots__|__mocks__|\w+\.Tests?)/(?!.*\.md$)"
    r"|(^|/)(tests?|run[_-]?tests?|check\.sh)([_.-][^/]*)?(?<!\.md)$"
    r"|[_.-](tests?|spec)\.(?!md$)\w+$|[a-z0-9]Tests?\.\w+$"
)
_CONFIGURATION = re.compile(
    r"conftest\.py|sitecustomize\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py"
    r"|\.coveragerc|\.mocharc.*|\.nycrc.*|\.rspec|phpunit\.xml.*|nextest\.toml"
    r"|(jest|vitest|playwright|cypress|karma|ava)\.(conf|config|setup|workspace)\..*"
)
# These files also list dependencies, so only their test settings count.
_MANIFESTS = ("package.json", "pyproject.toml", "setup.cfg")
_TEST_SECTION = re.compile(r"^\[.*(?:test\b|coverage|tox).*(?:\n(?!\[).*)*", re.MULTILINE)
_SCRIPT = re.compile(r".*\.sh|(.*/)?(scripts?|\.?ci|tools)/.*")
_TEST_KEY = re.compile(r"(pre|post)?(test|check)|jest|mocha|ava\b|vitest|nyc|c8")
_SKIP = re.compile(
    r"^\+.*(\b(skip\w*|xfail|xit|xdescribe|xtest|expectedFailure)\b|\.(only|todo)\b"
    r"|@(Ignore|Disabled))",
    re.MULTILINE | re.IGNORECASE,
)
# The file that tells each of these programs what to run.
_PROGRAM_FILES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "tox": ("tox.ini",),
    "nox": ("noxfile.py",),
    "rake": ("Rakefile",),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}

RunGit = Callable[..., str]


class _ChangedFile(NamedTuple):
    run_git: RunGit
    before: str
    after: str
    path: str
    status: str  # The letter that `git diff --name-status` gives it.

    def read_versions(self) -> tuple[str, str]:
        """Return the text before and after the change, where "" means absent."""
        old = "" if self.status == "A" else self._read(self.before)
        return old, "" if self.status == "D" else self._read(self.after)

    def _read(self, commit: str) -> str:
        return self.run_git("cat-file", "blob", f"{commit}:{self.path}")


def find_test_changes(
    run_git: RunGit, before: str, after: str, prefix: str, check: str | None
) -> dict[str, str]:
    """Return the kind of each change, by its path from `prefix`, the project's directory."""
    entries = run_git("diff-tree", "-r", "-z", "--name-status", before, after).split("\0")
    words, changes = split_words(check or ""), {}
    for status, path in zip(entries[::2], entries[1::2]):
        relative_path = posixpath.relpath(path, prefix or ".")
        file = _ChangedFile(run_git, before, after, path, status)
        if _is_configuration_change(file, relative_path, words):
            if status != "A" or _has_tests(run_git, before, posixpath.dirname(path)):
                changes[relative_path] = {"A": ADDED, "D": DELETED}.get(status, CHANGED)
        elif _TEST.search(relative_path):
            changes[relative_path] = _classify_test_change(file)
    return changes


def _is_configuration_change(file: _ChangedFile, relative_path: str, words: list[str]) -> bool:
    """Return True if the change can alter which tests the check, split into `words`, runs."""
    name = posixpath.basename(file.path)
    if name in _MANIFESTS or any(relative_path in _PROGRAM_FILES.get(word, ()) for word in words):
        old, new = file.read_versions()
        return _get_test_settings(name, old, words) != _get_test_settings(name, new, words)
    is_check_script = relative_path in words and _SCRIPT.fullmatch(relative_path)
    return bool(_CONFIGURATION.fullmatch(name) or (is_check_script and file.status != "A"))


def _has_tests(run_git: RunGit, commit: str, directory: str) -> bool:
    """Return True if `commit` has a test that new configuration in `directory` could affect."""
    paths = run_git("ls-tree", "-r", "-z", "--name-only", commit, "--", f"./{directory}")
    return any(map(_TEST.search, paths.split("\0")))


def _classify_test_change(file: _ChangedFile) -> str:
    if file.status in ("A", "D"):
        return NEW_TEST if file.status == "A" else DELETED
    patch = file.run_git(
        "diff-tree", "-U0", file.before, file.after, "--", f":(literal){file.path}"
    )
    hunks = patch.partition("@@")[2]
    if _SKIP.search(hunks):
        return SKIPPED
    return EXTENDED if hunks and "\n-" not in hunks else CHANGED


def format_test_changes(changes: Mapping[str, str]) -> list[str]:
    """Return "PATH (KIND)" for each change to an existing test or to test configuration."""
    return [f"{path} ({kind})" for path, kind in changes.items() if kind != NEW_TEST]


def _get_test_settings(name: str, text: str, words: list[str]) -> object:
    """Return the part of a manifest or a task runner's file that configures tests."""
    if name.lower().endswith(("makefile", "justfile")):
        targets = "|".join(map(re.escape, ["test", "check", *words]))
        return re.findall(rf"^(?:{targets})\b.*:.*(?:\n[ \t].*)*", text, re.MULTILINE)
    if name not in _MANIFESTS:
        return text
    if name != "package.json":
        return [section.strip() for section in _TEST_SECTION.findall(text)]
    try:
        manifest = json.loads(text.lstrip("\ufeff") or "{}")
        entries = [*manifest.items(), *manifest.get("scripts", {}).items()]
    except (ValueError, AttributeError):
        return text
    return {key: value for key, value in entries if _TEST_KEY.match(key)}


def split_words(command: str) -> list[str]:
    """Return the words of a shell command, each normalized as a path."""
    quoted = re.findall(r"'([^']*)'|\"([^\"]*)\"", command)
    words = [*re.findall(r"[^\s;&|()<>'\"`=:]+", command), *map("".join, quoted)]
    return [posixpath.normpath(word) for word in words]


def list_command_files(command: str, excluded: Sequence[str]) -> set[str]:
    """Return the paths that `command` may run: its words not `excluded`, and runners' files."""
    words = split_words(command)
    paths = set(words).difference(map(posixpath.normpath, excluded))
    return paths.union(*(_PROGRAM_FILES.get(word, ()) for word in words))
