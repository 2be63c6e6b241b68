"""A file of Markdown with frontmatter, and the line that each key came from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from agentgen.files import KeyPath
from agentgen.findings import Finding


class Document(NamedTuple):
    path: str
    fields: dict[str, Any]
    body: str = ""
    lines: Mapping[KeyPath, int] = {}
    body_line: int = 1
    duplicates: tuple[tuple[str, int], ...] = ()

    def finding(self, code: str, message: str, *keys: str | int) -> Finding:
        """A finding at the line of the innermost of `keys` that the file has."""
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return Finding(self.path, self.lines.get(keys, 1), code, message)

    def body_finding(self, code: str, message: str, offset: int = 0) -> Finding:
        return Finding(self.path, self.body_line + self.body.count("\n", 0, offset), code, message)
