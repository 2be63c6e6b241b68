"""Fits a diff into a reviewer's prompt, leaving out what is least worth reading."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Collection
from typing import NamedTuple

_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_HUNK_START = re.compile(r"^(?=@@ )", re.MULTILINE)
_NEW_PATH = re.compile(r'^(?:rename|copy) to (.*)|\Adiff --git "?a/(.*?)"? "?b/\2"?$', re.MULTILINE)
_GENERATED_PATH = re.compile(
    r"([.-]lock(\.json|\.ya?ml|file|b)?|(^|/)go\.sum|npm-shrinkwrap\.json|\.min\.(js|css)|\.map)$"
    r"|(^|/)(vendor|dist|generated)/"
)
_GENERATED_HEADER = re.compile(r"\A@@ -[01]\b.*(\n.*){0,5}(@generated|do not edit)", re.IGNORECASE)


class FittedDiff(NamedTuple):
    text: str
    omitted: list[str]  # The files with a hunk that `text` lacks, as the diff names them.


class _FileDiff(NamedTuple):
    path: str
    header: str
    hunks: list[str]

    @property
    def size(self) -> int:
        return len(self.header) + sum(map(len, self.hunks))

    @property
    def is_generated(self) -> bool:
        has_header = any(_GENERATED_HEADER.match(hunk) for hunk in self.hunks[:1])
        return has_header or bool(_GENERATED_PATH.search(self.path))


def fit_diff(diff: str, max_characters: int, first_paths: Collection[str] = ()) -> FittedDiff:
    """Return each hunk of `diff` that fits: of `first_paths`, then small files, generated last."""
    if len(diff) <= max_characters:
        return FittedDiff(diff, [])
    files = [_parse_file(text) for text in _FILE_START.split(f"{diff}\n") if text]
    files.sort(key=lambda file: (file.is_generated, file.path not in first_paths, file.size))
    parts, omitted, remaining = [], [], max_characters
    for file in files:
        available, hunks = remaining - len(file.header), []
        for hunk in file.hunks:
            if len(hunk) <= available:
                hunks.append(hunk)
                available -= len(hunk)
        if hunks or (not file.hunks and available >= 0):
            parts += [file.header, *hunks]
            remaining = available
        if len(hunks) < len(file.hunks) or available < 0:
            omitted.append(file.path)
    return FittedDiff("".join(parts).rstrip("\n"), sorted(set(omitted)))


def _parse_file(text: str) -> _FileDiff:
    header, *hunks = _HUNK_START.split(text)
    match = _NEW_PATH.search(header)
    quoted = (match[1] or match[2]) if match else header.partition("\n")[0]
    # git writes unusual characters as C escapes, and never a bare backslash.
    path = os.fsdecode(codecs.escape_decode(os.fsencode(quoted.strip('"')))[0])
    return _FileDiff(path, header, hunks)
